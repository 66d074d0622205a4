//! Builds the components in `tests/plugins`, and gives orders to the probe. See its `lib.rs` for what an order is.

#[path = "../../host/cli/build_components.rs"]
mod build_components;

use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{TestServer, eventually};

pub const MANIFEST: &str = include_str!("../plugins/probe/plugin.toml");

pub const CAPABILITIES: [&str; 21] = [
    "workspace",
    "pane-read",
    "events",
    "pane-input",
    "pane-control",
    "status",
    "ui",
    "commands",
    "policy",
    "process",
    "files",
    "http",
    "pane-suggest",
    "assistant",
    "market",
    "services",
    "clipboard",
    "secrets",
    "launchers",
    "inspect",
    "snapshots",
];

static BUILT: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| build(&["probe".into(), "panel".into()]));

/// The component of the package `lockpane-NAME` for each of `names`.
pub fn build(names: &[String]) -> Vec<Vec<u8>> {
    let (root, scratch) = (Path::new(env!("CARGO_MANIFEST_DIR")), Path::new(env!("LOCKPANE_PLUGIN_SCRATCH")));
    build_components::build(root, scratch, names).unwrap()
}

pub fn probe() -> &'static [u8] {
    &BUILT[0]
}

pub fn panel() -> &'static [u8] {
    &BUILT[1]
}

/// The component with another manifest: the old section gets another name of the same length, and a new one is added.
pub fn with_manifest(component: &[u8], manifest: &str) -> Vec<u8> {
    let name = b"\x11lockpane-manifest";
    let mut bytes = component.to_vec();
    let at = memchr::memmem::find(&bytes, name).unwrap();
    bytes[at + 1] = b'_';
    let size = name.len() + manifest.len();
    // A custom section, with its size in three bytes of LEB128.
    bytes.extend([0, size as u8 | 0x80, (size >> 7) as u8 | 0x80, (size >> 14) as u8]);
    bytes.extend([&name[..], manifest.as_bytes()].concat());
    bytes
}

/// The probe under another name, which is also that of its subcommand. It serves no service.
pub fn probe_named(name: &str) -> Vec<u8> {
    let manifest = MANIFEST.replace("\"probe\"", &format!("{name:?}")).replace("\"serve:probe.echo\", ", "");
    with_manifest(probe(), &manifest)
}

impl TestServer {
    /// Each grant is `CAPABILITY[:SCOPE]`.
    #[track_caller]
    pub fn install(&self, component: &[u8], grants: &[&str]) -> String {
        let file = self.write("plugin.wasm", component);
        let grants = grants.iter().flat_map(|grant| ["--grant", grant]);
        self.ok(&["plugin", "install", file.to_str().unwrap()].into_iter().chain(grants).collect::<Vec<_>>())
    }

    /// Installs the probe, with the grants that it takes orders through and `more`.
    #[track_caller]
    pub fn with_probe(self, more: &[&str]) -> Self {
        self.install(probe(), &[&["commands", "events"], more].concat());
        self
    }

    /// Leaves the probe as the only plugin that could serve questions.
    pub fn without_other_servers(self) -> Self {
        let plugins = self.json(&["plugin", "list"]);
        let serves = |plugin: &&Value| plugin["grants"].to_string().contains("\"serve\"") && plugin["name"] != "probe";
        for plugin in plugins.as_array().unwrap().iter().filter(serves) {
            self.ok(&["plugin", "disable", plugin["name"].as_str().unwrap()]);
        }
        self
    }

    /// Gives an order as the person, and returns the answer.
    #[track_caller]
    pub fn order(&self, order: &str) -> String {
        self.ok(&["probe"].into_iter().chain(order.split(' ')).collect::<Vec<_>>()).trim_end().to_owned()
    }

    /// Gives an order as an event, without waiting. The answer goes to the log.
    #[track_caller]
    pub fn post(&self, order: &str) {
        self.ok(&["send-event", "-e", "probe.order", &json!(order.split(' ').collect::<Vec<_>>()).to_string()]);
    }

    /// The answers in the log, once there are at least `count`.
    #[track_caller]
    pub fn answers(&self, count: usize) -> Vec<String> {
        eventually("the probe's answer", || {
            let log = self.probe_log();
            let answers: Vec<_> = log.lines().filter_map(|line| Some(line.split_once(" answer ")?.1.into())).collect();
            (answers.len() >= count).then_some(answers)
        })
    }

    #[track_caller]
    pub fn probe_log(&self) -> String {
        self.ok(&["plugin", "logs", "probe"])
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        eventually(&format!("`{text}` in the probe's log"), || Some(self.probe_log()).filter(|log| log.contains(text)))
    }

    /// Its row of `plugin list`, or null.
    #[track_caller]
    pub fn plugin(&self, name: &str) -> Value {
        let plugins = self.json(&["plugin", "list"]);
        plugins.as_array().unwrap().iter().find(|plugin| plugin["name"] == name).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for_plugin(&self, name: &str, what: &str, ready: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || Some(self.plugin(name)).filter(&ready))
    }

    /// As `--grant` spells them.
    #[track_caller]
    pub fn grants(&self, name: &str) -> Vec<String> {
        let spelled = |grant: &Value| format!("{}:{}", grant["capability"], grant["scope"]).replace('"', "");
        self.plugin(name)["grants"].as_array().unwrap().iter().map(spelled).collect()
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "expected `{part}` in:\n{text}");
}
