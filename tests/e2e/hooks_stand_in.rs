//! A script with an agent's name, which runs the hook commands that lockpane wires in, as that agent would.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Ran, TestServer, eventually};

/// Keeps its arguments, then runs each line that is typed at it.
const SCRIPT: &str = r#"for word; do printf '%s\0' "$word"; done > ~/argv.$LOCKPANE_PANE
echo "ready in $PWD"
while read -r line; do eval "$line"; done"#;

pub struct StandIn<'a> {
    server: &'a TestServer,
    name: &'a str,
    pub pane: u32,
    calls: Cell<u32>,
}

impl<'a> StandIn<'a> {
    pub fn install(server: &TestServer, name: &str) {
        if server.path("bin").join(name).exists() {
            return;
        }
        server.script(name, SCRIPT);
    }

    /// In a new tab, with the hooks installed.
    pub fn start(server: &'a TestServer, name: &'a str) -> Self {
        server.ok(&["integrate", name, "--yes"]);
        let agent = Self::open(server, name, &["new-tab", "--", name]);
        eventually("it to be known as an agent", || server.pane(agent.pane)["agent"].as_str().map(drop));
        agent
    }

    #[track_caller]
    pub fn spawn(server: &'a TestServer, name: &'a str, args: &[&str]) -> Self {
        Self::open(server, name, &[&["spawn", name], args].concat())
    }

    #[track_caller]
    fn open(server: &'a TestServer, name: &'a str, command: &[&str]) -> Self {
        Self::install(server, name);
        Self::in_pane(server, name, server.open(command))
    }

    /// For one that is being started there in some other way.
    #[track_caller]
    pub fn in_pane(server: &'a TestServer, name: &'a str, pane: u32) -> Self {
        server.wait_for(pane, "ready in");
        Self { server, name, pane, calls: Cell::new(0) }
    }

    pub fn arguments(&self) -> Vec<String> {
        let written = fs::read_to_string(self.server.path(&format!("home/argv.{}", self.pane))).unwrap();
        written.split_terminator('\0').map(String::from).collect()
    }

    /// The installed command for a moment such as `tool`.
    pub fn command(&self, moment: &str) -> String {
        let listed = self.server.json(&["integrate"]);
        let row = listed.as_array().unwrap().iter().find(|row| row["agent"] == self.name).unwrap();
        let file = self.server.path(&row["files"][0].as_str().unwrap().replace('~', "home"));
        let settings: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        let mut commands = settings["hooks"]
            .as_object()
            .unwrap()
            .values()
            .filter_map(|entries| entries[0]["bash"].as_str().or(entries[0]["hooks"][0]["command"].as_str()));
        commands.find(|command| command.contains(&format!("{} {moment}", self.name))).unwrap().to_owned()
    }

    /// The hook for its shell tool.
    pub fn shell(&self, moment: &str, command: &str) -> Call {
        let recorded = self.recorded();
        let tool = recorded["tool_name"].as_str().or(recorded["toolName"].as_str()).unwrap();
        self.tool(moment, tool, json!({ "command": command }))
    }

    /// The recorded payload, with this command and the test's project in it.
    pub fn shell_payload(&self, command: &str) -> Value {
        let mut payload = self.recorded();
        (payload["tool_input"]["command"], payload["cwd"]) = (json!(command), json!(self.server.path("home/project")));
        payload
    }

    /// Returns what the real agent sent to its hook before a shell command.
    fn recorded(&self) -> Value {
        let file = format!("{}/plugins/agents/tests/payloads/{}.jsonl", env!("CARGO_MANIFEST_DIR"), self.name);
        let text = fs::read_to_string(file).unwrap();
        let mut lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.find(|line| line["case"] == "shell").unwrap()["payload"].take()
    }

    /// Sends the recorded payload, with this call and the test's project in it.
    pub fn tool(&self, moment: &str, tool: &str, input: Value) -> Call {
        let mut payload = self.recorded();
        let (name, arguments) =
            if self.name == "copilot" { ("toolName", "toolArgs") } else { ("tool_name", "tool_input") };
        payload[name] = json!(tool);
        payload[arguments] = input;
        payload["cwd"] = json!(self.server.path("home/project"));
        self.run(&self.command(moment), payload.to_string())
    }

    /// Runs a shell line in the background of its pane.
    pub fn run(&self, line: &str, input: impl AsRef<[u8]>) -> Call {
        let folder = format!("calls/{}-{}", self.pane, self.calls.replace(self.calls.get() + 1));
        self.server.write(&format!("{folder}/in"), input);
        self.server.write(&format!("{folder}/line"), line);
        let call = Call(self.server.path(&folder));
        let start = format!("(cd {}; sh line <in >out 2>err; echo $? >status) &", call.0.display());
        self.server.type_line(self.pane, &start);
        call
    }

    /// Says what it is doing with OSC 7501, and waits until that shows.
    pub fn declare(&self, report: &str, state: &str) {
        self.server.type_line(self.pane, &format!(r"printf '\e]7501;{report}\a'"));
        self.server.wait(self.pane, &["--until", state]);
    }

    pub fn listed(&self) -> Value {
        self.server.json(&["agents"]).as_array().unwrap().iter().find(|row| row["pane"] == self.pane).unwrap().clone()
    }
}

pub struct Call(PathBuf);

impl Call {
    #[track_caller]
    pub fn finish(self) -> Ran {
        let read = |name: &str| fs::read_to_string(self.0.join(name)).unwrap_or_default();
        let status = eventually("the hook to end", || read("status").trim().parse().ok());
        Ran { status, stdout: read("out"), stderr: read("err") }
    }

    /// No objection, and no answer to a prompt.
    #[track_caller]
    pub fn says_nothing(self) {
        let ran = self.finish();
        assert_eq!((ran.status, ran.stdout.as_str(), ran.stderr.as_str()), (0, "", ""));
    }

    /// Its answer to a permission prompt.
    #[track_caller]
    pub fn decision(self) -> Value {
        let reply: Value = serde_json::from_str(&self.finish().stdout).unwrap();
        reply.pointer("/hookSpecificOutput/decision").unwrap_or(&reply).clone()
    }
}
