//! The `[plugins.navigate]` table.

use lockpane_sdk::Direction;
use lockpane_sdk::workspace::Process;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    left: String,
    down: String,
    up: String,
    right: String,
    /// These programs get the keys themselves.
    programs: Vec<String>,
    pub at_edge: AtEdge,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AtEdge {
    /// This is the default, because to a shell Ctrl-j is Enter.
    Stay,
    Pass,
    Wrap,
}

impl Default for Settings {
    fn default() -> Self {
        let [left, down, up, right] = ["C-h", "C-j", "C-k", "C-l"].map(String::from);
        let programs = ["vi", "vim", "view", "vimdiff", "vimx", "nvim", "lvim", "fzf", "sk"].map(String::from).into();
        Self { left, down, up, right, programs, at_edge: AtEdge::Stay }
    }
}

impl Settings {
    /// A direction whose key is empty has none.
    pub fn keys(&self) -> impl Iterator<Item = (&str, Direction)> {
        use Direction::*;
        let keys = [(&self.left, Left), (&self.down, Down), (&self.up, Up), (&self.right, Right)];
        keys.into_iter().filter(|(key, _)| !key.is_empty()).map(|(key, toward)| (key.as_str(), toward))
    }

    /// Systems install vim under names such as `vim.basic` and `.nvim-wrapped`.
    pub fn wants_keys(&self, process: &Process) -> bool {
        process.argv.first().into_iter().chain([&process.executable]).any(|path| {
            let name = path.rsplit('/').next().unwrap_or_default().trim_start_matches('.').trim_end_matches("-wrapped");
            let stem = name.split('.').next().unwrap_or_default();
            self.programs.iter().any(|program| [name, stem].iter().any(|it| program.eq_ignore_ascii_case(it)))
        })
    }
}

#[test]
fn an_editor_is_known_by_its_name_or_its_file_and_not_by_its_arguments() {
    let cases = [
        ("vim a.txt", "", true),
        ("editor a.txt", "/usr/bin/vim.basic", true),
        ("x", "/nix/store/abc/bin/.nvim-wrapped", true),
        ("/opt/Vim", "", true),
        ("man vim", "/usr/bin/man", false),
        ("vite", "/opt/vim/node", false),
        ("", "", false),
    ];
    for (command, executable, expected) in cases {
        let argv = command.split_whitespace().map(String::from).collect();
        let process = Process { pid: 1, argv, executable: executable.into() };
        assert_eq!(Settings::default().wants_keys(&process), expected, "{command} {executable}");
    }
}
