//! A registry in a test's own folder, and plugins for it that are a manifest and nothing else, so they compile at once.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::TestServer;

pub const READS_OWN: &str = "pane-read = { scope = 'own', reason = 'To read' }";

/// `capabilities` are lines of that table.
pub fn manifest(name: &str, version: &str, capabilities: &str) -> String {
    format!("name = '{name}'\nversion = '{version}'\ndescription = 'Keeps notes'\n[capabilities]\n{capabilities}\n")
}

pub fn bare_component(manifest: &str) -> Vec<u8> {
    let mut component = wasm_encoder::Component::new();
    component
        .section(&wasm_encoder::CustomSection { name: "lockpane-manifest".into(), data: manifest.as_bytes().into() });
    component.finish()
}

impl TestServer {
    /// Makes a registry in the folder `name`, and adds it under that name.
    #[track_caller]
    pub fn with_registry(self, name: &str) -> Self {
        self.ok(&["registry", "init", &self.folder(name)]);
        self.ok(&["registry", "add", name, &self.folder(name)]);
        self
    }

    pub fn folder(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().into()
    }

    /// The file of a version of the plugin `notes`.
    pub fn notes(&self, version: &str, capabilities: &str) -> String {
        self.write("notes.wasm", bare_component(&manifest("notes", version, capabilities)));
        self.folder("notes.wasm")
    }

    #[track_caller]
    pub fn publish_notes(&self, registry: &str, version: &str, capabilities: &str) {
        self.ok(&["plugin", "publish", &self.notes(version, capabilities), "--registry", &self.folder(registry)]);
    }

    #[track_caller]
    pub fn publish(&self, registry: &str, component: &[u8]) {
        self.write("published.wasm", component);
        self.ok(&["plugin", "publish", &self.folder("published.wasm"), "--registry", &self.folder(registry)]);
    }

    /// The last written file in `part` of a registry's folder whose name ends so.
    pub fn registry_file(&self, part: &str, ending: &str) -> PathBuf {
        let files = fs::read_dir(self.path(part)).unwrap().map(|entry| entry.unwrap().path());
        let number = |path: &PathBuf| path.file_name()?.to_str()?.split('.').next()?.parse::<u64>().ok();
        files.filter(|path| path.to_str().unwrap().ends_with(ending)).max_by_key(number).unwrap()
    }

    /// The names that a search gives, in order.
    #[track_caller]
    pub fn found(&self, text: &str) -> Vec<String> {
        let offers = self.json(&["plugin", "search", text]);
        let name = |offer: &Value| format!("{}/{}", offer["registry"], offer["name"]).replace('"', "");
        offers.as_array().unwrap().iter().map(name).collect()
    }
}
