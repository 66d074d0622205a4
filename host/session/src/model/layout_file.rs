//! Layout files: a workspace's tabs, splits and commands, written down in TOML.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use crate::model::layout::{Axis, Layout};
use crate::{Launch, PaneId, Preset};
use lockpane_base::error::{Error, Result};
use lockpane_system::config::{self, FileError, FormatVersion, Paths, between, parse_toml, read_text};

/// This is more panes than fit on any screen.
const MAX_PANES_IN_TAB: usize = 100;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default, rename = "version")]
    _version: FormatVersion<1>,
    name: Option<String>,
    cwd: Option<PathBuf>,
    tabs: Vec<Spanned<Node>>,
}

/// A tab, a split or a pane.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Node {
    name: Option<String>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "config::command")]
    command: Vec<String>,
    #[serde(default)]
    keep: bool,
    #[serde(default)]
    confine: bool,
    #[serde(default)]
    writable: Vec<PathBuf>,
    #[serde(default)]
    readable: Vec<PathBuf>,
    #[serde(default)]
    allow: Vec<String>,
    #[serde(default)]
    publish: Vec<u16>,
    #[serde(default)]
    focus: bool,
    /// Its room, in proportion to its siblings'.
    #[serde(default = "one", deserialize_with = "between::<_, 1, 1000>")]
    size: u64,
    split: Option<Axis>,
    preset: Option<Preset>,
    #[serde(default)]
    panes: Vec<Spanned<Node>>,
}

fn one() -> u64 {
    1
}

/// A layout that has been read and checked, with its folders resolved.
#[derive(Clone, Debug, PartialEq)]
pub struct LayoutFile {
    pub(crate) name: Option<String>,
    pub(crate) tabs: Vec<PlannedTab>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PlannedTab {
    pub name: Option<String>,
    /// Its panes are numbered by their place in `launches`.
    pub layout: Option<Layout>,
    pub launches: Vec<Launch>,
    pub focus: Option<usize>,
}

impl LayoutFile {
    /// Lists the layouts in the config folder, sorted. This reads the disk.
    pub fn names(paths: &Paths) -> Vec<String> {
        let entries = std::fs::read_dir(paths.config.join("layouts")).into_iter().flatten().flatten();
        let name = |entry: std::fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".toml")?.to_owned());
        let mut names: Vec<String> = entries.filter_map(name).filter(|name| !name.is_empty()).collect();
        names.sort();
        names
    }

    /// `name` is a path, or the name of a file in the config folder's `layouts`. Folders are relative to `cwd`.
    pub fn load(name: &str, cwd: &Path, paths: &Paths) -> Result<Self> {
        let path = Some(cwd.join(name)).filter(|path| path.exists() && !path.is_dir());
        path.map_or_else(|| Self::load_named(name, cwd, paths), |path| Self::read(name, &path, cwd))
    }

    /// Looks only in the config folder's `layouts`.
    pub fn load_named(name: &str, cwd: &Path, paths: &Paths) -> Result<Self> {
        Self::read(name, &paths.config.join("layouts").join(format!("{name}.toml")), cwd)
    }

    fn read(name: &str, path: &Path, cwd: &Path) -> Result<Self> {
        let missing = || Error::not_found(format!("there is no layout file `{name}`, and no {}", path.display()));
        Ok(Self::parse(&read_text(path)?.ok_or_else(missing)?, path, cwd)?)
    }

    pub fn parse(text: &str, file: &Path, cwd: &Path) -> Result<Self, FileError> {
        let document: Document = parse_toml(text, file.display())?;
        let inherited = Launch { cwd: Some(resolve(cwd, document.cwd.as_deref())), ..Launch::default() };
        let plan_tab = |node: &Spanned<Node>| {
            let mut tab = PlannedTab { name: node.get_ref().name.clone(), ..PlannedTab::default() };
            let refuse = |(offset, key, why)| FileError::new(file.display(), why).at(text, offset, key);
            tab.layout = plan(node, &inherited, &mut tab).map_err(refuse)?;
            Ok(tab)
        };
        let tabs = document.tabs.iter().map(plan_tab).collect::<Result<Vec<_>, FileError>>()?;
        if tabs.is_empty() {
            return Err(FileError::new(file.display(), "it has no tabs; add a `[[tabs]]` table"));
        }
        Ok(Self { name: document.name, tabs })
    }

    pub fn launches(&self) -> impl Iterator<Item = &Launch> {
        self.tabs.iter().flat_map(|tab| &tab.launches)
    }

    pub fn launches_mut(&mut self) -> impl Iterator<Item = &mut Launch> {
        self.tabs.iter_mut().flat_map(|tab| &mut tab.launches)
    }
}

/// An error holds the mistake's offset in the file, its key and what is wrong.
fn plan(
    spanned: &Spanned<Node>,
    inherited: &Launch,
    tab: &mut PlannedTab,
) -> Result<Option<Layout>, (usize, &'static str, String)> {
    let (node, offset) = (spanned.get_ref(), spanned.span().start);
    let mut launch = inherited.clone();
    launch.cwd = inherited.cwd.as_deref().map(|cwd| resolve(cwd, node.cwd.as_deref()));
    launch.env.extend(node.env.clone());
    launch.keep |= node.keep;
    let base = launch.cwd.clone().unwrap_or_default();
    let resolved = |paths: &[PathBuf]| paths.iter().map(|path| resolve(&base, Some(path))).collect();
    let (writable, readable) = (resolved(&node.writable), resolved(&node.readable));
    let (allow, publish) = (node.allow.clone(), node.publish.clone());
    let wishes = crate::confine::Wishes { writable, readable, allow, publish, ..Default::default() };
    launch.confine.ask(node.confine, wishes).map_err(|error| (offset, "writable", error.message))?;
    if node.focus {
        tab.focus = Some(tab.launches.len());
    }
    if node.panes.is_empty() {
        if tab.launches.len() == MAX_PANES_IN_TAB {
            return Err((offset, "panes", format!("a tab holds at most {MAX_PANES_IN_TAB} panes")));
        }
        tab.launches.push(Launch { command: node.command.clone(), name: node.name.clone(), ..launch });
        return Ok(Some(Layout::Pane(PaneId(tab.launches.len() as u32 - 1))));
    }
    if !node.command.is_empty() {
        return Err((
            offset,
            "command",
            "this holds `panes`, so it runs nothing itself; move `command` to one of them".into(),
        ));
    }
    let mut parts = Vec::new();
    for part in &node.panes {
        parts.extend(plan(part, &launch, tab)?.map(|layout| (layout, part.get_ref().size as f64)));
    }
    match (node.preset, node.split) {
        (Some(_), Some(_)) => Err((offset, "preset", "give `preset` or `split`, not both".into())),
        (Some(preset), None) => {
            Ok(Layout::preset(preset, &parts.iter().flat_map(|(part, _)| part.panes()).collect::<Vec<_>>()))
        }
        (None, split) => Ok(Layout::weighted(split.unwrap_or(Axis::Columns), parts)),
    }
}

fn resolve(base: &Path, folder: Option<&Path>) -> PathBuf {
    let Some(folder) = folder else { return base.to_owned() };
    match folder.strip_prefix("~").ok().zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => base.join(folder),
    }
}

#[cfg(test)]
mod tests {
    use ratatui::layout::Rect;

    use super::*;

    fn parse(text: &str) -> Result<LayoutFile, FileError> {
        LayoutFile::parse(text, Path::new("dev.toml"), Path::new("/project"))
    }

    #[test]
    fn nested_panes_inherit_folders_and_share_room_by_size() {
        let file = parse(
            r#"[[tabs]]
            cwd = "web"
            panes = [{ command = "vim 'a b'", size = 3 }, { split = "Rows", cwd = "src", panes = [{}, { focus = true }] }]"#,
        );
        let tab = &file.unwrap().tabs[0];
        let folders: Vec<_> =
            tab.launches.iter().map(|launch| launch.cwd.as_ref().unwrap().to_str().unwrap()).collect();
        assert_eq!(folders, ["/project/web", "/project/web/src", "/project/web/src"]);
        assert_eq!((&tab.launches[0].command[..], tab.focus), (&["vim".into(), "a b".into()][..], Some(2)));
        let (frames, _) = tab.layout.as_ref().unwrap().arrange(Rect::new(0, 0, 101, 40));
        assert_eq!(
            frames.iter().map(|(_, frame)| (frame.width, frame.height)).collect::<Vec<_>>(),
            [(75, 40), (25, 20), (25, 20)]
        );
    }

    #[test]
    fn a_mistake_is_named_by_file_line_and_key() {
        let cases = [
            (
                "[[tabs]]\nsplit = 'sideways'",
                "dev.toml, line 2, key `tabs[0].split`: `sideways` is not one of: columns, rows",
            ),
            ("[[tabs]]\n[[tabs]]\ncommand = 'ls'\npanes = [{}]", "dev.toml, line 2, key `command`: this holds `panes`"),
            ("[[tabs]]\npanes = [{ size = 0 }]", "line 2, key `tabs[0].panes[0].size`: 0 is out of range"),
            ("tabs = []", "dev.toml: it has no tabs"),
        ];
        for (text, expected) in cases {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
