//! Installs a starter plugin in the way that its own README gives.

use std::fs;

use serde_json::json;

use super::{TestServer, eventually};

/// On a busy machine a plugin can take longer over a key than the default allows.
pub const PATIENT_KEYS: &str = "[ui]\nplugin-wait-ms = 10000\n";

/// The first block of code in this language in a starter's README.
pub fn readme_block(name: &str, language: &str) -> String {
    let readme =
        fs::read_to_string(format!("{}/registry/plugins/{name}/README.md", env!("CARGO_MANIFEST_DIR"))).unwrap();
    readme.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.to_owned()
}

impl TestServer {
    /// Returns once the plugin has started. The session must be running.
    #[track_caller]
    pub fn install_as_its_readme_says(&self, name: &str) {
        let commands = readme_block(name, "sh");
        self.ok(&commands.lines().next().unwrap().split(' ').skip(1).collect::<Vec<_>>());
        self.settle_plugin(name);
    }

    /// Waits until the plugin has handled all that has happened so far.
    #[track_caller]
    pub fn settle_plugin(&self, name: &str) {
        let mut socket = self.socket();
        socket.send(json!({ "method": "settle-plugin", "params": { "plugin": name } }));
        let answer = socket.next();
        assert!(answer.get("error").is_none(), "{answer}");
    }

    #[track_caller]
    pub fn wait_for_focus(&self, pane: u32) {
        eventually(&format!("pane {pane} to have the focus"), || (self.pane(pane)["focused"] == true).then_some(()));
    }
}
