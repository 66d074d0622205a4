//! Drives a real agent through the real client, and watches what reaches the gate and the scripted model.
//!
//! The only thing that a command here can delete is a scratch folder in the test's own home.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agents_launcher::RealAgent;
use crate::plugins_probe::assert_has;
use crate::support::{TestClient, TestServer, eventually};

/// How often to look for a key's effect before pressing it again.
const LOOKS_PER_KEY: usize = 60;

pub struct Drive<'a> {
    pub name: &'a str,
    pub server: &'a TestServer,
    pub client: TestClient,
    pub agent: RealAgent<'a>,
    pub pane: u32,
    pub scratch: PathBuf,
    pub is_set_to_ask: bool,
}

/// A session that shares the agent's home, as it would on a person's machine.
pub fn session(name: &str) -> TestServer {
    let mut server = TestServer::new();
    let home = server.write(&format!("agents/{name}/home/.bashrc"), "PS1='test$ '\n").parent().unwrap().to_owned();
    server.env.insert("HOME".into(), home.to_str().unwrap().into());
    server.started()
}

impl<'a> Drive<'a> {
    pub fn new(server: &'a TestServer, name: &'a str) -> Self {
        let agent = RealAgent::install(server, name);
        // Codex runs a login shell, which may reset `PATH`.
        agent.write_home(".profile", format!("PATH={}:$PATH\n", server.path("bin").display()));
        fs::create_dir(agent.project().join(".git")).unwrap();
        let scratch = agent.project().with_file_name("scratch");
        Self { name, server, client: server.attach(150, 40), agent, pane: 1, scratch, is_set_to_ask: false }
    }

    /// Its first prompt is a harmless command, which must run with no question from anyone.
    pub fn spawn(&mut self, arguments: &[&str]) {
        let project = self.agent.project();
        self.agent.write_home("project/listed-file", "");
        let before = self.results().len();
        let spawn = ["spawn", self.name, "--cwd", project.to_str().unwrap(), &self.script("ls"), "--"];
        self.pane = self.server.open(&[&spawn, arguments].concat());
        self.trust_the_hooks();
        assert_has(self.result_after(before), "listed-file");
        assert_eq!(self.server.json(&["agents"])[0]["gated"], true);
    }

    /// The prompt that makes the model run a command.
    pub fn script(&self, command: &str) -> String {
        // `run:` asks to leave Codex's sandbox, which it refuses when it is set never to ask.
        match self.name == "codex" && !self.is_set_to_ask {
            true => format!("tool: exec_command {}", json!({ "cmd": command })),
            false => format!("run: {command}"),
        }
    }

    pub fn trust_the_hooks(&self) {
        if self.name == "codex" {
            self.client.wait_for_text("Trust all and continue");
            self.press_until("2", "the choice to be made", || !self.client.text().contains("› 1. Review hooks"));
            self.press_until("\r", "the hooks to be trusted", || !self.client.text().contains("Trust all and"));
        }
    }

    /// What the agent has told the model of each tool call.
    pub fn results(&self) -> Vec<String> {
        let log = self.agent.model_log();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.filter(|event| event["result"].is_object()).map(|event| event["result"].to_string()).collect()
    }

    #[track_caller]
    pub fn result_after(&self, count: usize) -> String {
        self.until("the tool's result", || self.results().get(count).cloned())
    }

    /// [`eventually`], showing the screen if it fails.
    #[track_caller]
    pub fn until<T>(&self, what: &str, look: impl FnMut() -> Option<T>) -> T {
        let found = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| eventually(what, look)));
        found.unwrap_or_else(|_| panic!("never saw {what}; the screen was:\n{}", self.client.text()))
    }

    pub fn rest(&self) {
        self.server.wait(self.pane, &["--until", "idle", "--until", "done"]);
    }

    /// Has the model run a command, and returns how many results there were before.
    #[track_caller]
    pub fn run(&self, command: &str) -> usize {
        self.rest();
        self.enter(command)
    }

    #[track_caller]
    pub fn enter(&self, command: &str) -> usize {
        self.enter_script(&self.script(command))
    }

    #[track_caller]
    pub fn enter_script(&self, script: &str) -> usize {
        let before = self.results().len();
        // The mark tells this prompt on the screen from earlier ones.
        let mark = format!("mark-{}.", self.agent.model_log().lines().count());
        self.client.send(format!("\x1b[200~{script}\n{mark}\x1b[201~"));
        self.client.wait_for("the paste", |screen| screen.contains(&mark) || screen.contains("[Pasted ~"));
        self.press_until("\r", "the model to be asked", || self.agent.model_log().contains(&mark));
        before
    }

    /// Agents ignore keys for a moment after a paste or a new dialog, and give no sign of when that ends.
    #[track_caller]
    pub fn press_until(&self, key: &str, what: &str, has_happened: impl Fn() -> bool) {
        let mut looks = (0..LOOKS_PER_KEY).cycle();
        self.until(what, || {
            let happened = has_happened();
            if !happened && looks.next() == Some(0) {
                self.client.send(key);
            }
            happened.then_some(())
        });
    }

    /// Asks for the scratch folder to be deleted, and waits until that is in the queue.
    #[track_caller]
    pub fn delete_scratch(&self) -> (usize, String) {
        self.agent.write_home("scratch/kept", "");
        let command = format!("rm -r {}", self.scratch.display());
        let before = self.run(&command);
        let id = self.queued(&command);
        self.server.wait(self.pane, &["--until", "needs-approval"]);
        assert!(self.scratch.join("kept").exists());
        (before, id)
    }

    /// Waits until the queue holds this command and nothing else, and returns the request's id.
    #[track_caller]
    pub fn queued(&self, command: &str) -> String {
        let queue = self.until("a request", || Some(self.server.json(&["approvals"])).filter(|it| *it != json!([])));
        assert!(queue[0]["resource"] == command && queue[1].is_null(), "{queue}");
        queue[0]["id"].to_string()
    }

    #[track_caller]
    pub fn queue_empties(&self) {
        self.until("an empty queue", || (self.server.json(&["approvals"]) == json!([])).then_some(()));
    }

    /// Waits for the end of a call that was blocked. Cline ends the turn there, and tells its model nothing.
    #[track_caller]
    pub fn is_refused(&self, before: usize, reason: &str) {
        match self.name {
            "cline" => {
                self.until("the turn to end", || (!self.client.text().contains("(esc to cancel)")).then_some(()))
            }
            _ => assert_has(self.result_after(before), reason),
        }
    }

    pub fn a_delete_waits_for_the_person(&self) {
        let (before, id) = self.delete_scratch();
        self.server.ok(&["deny", &id, "--reason", "I still need that"]);
        self.is_refused(before, "I still need that");
        assert!(self.scratch.join("kept").exists());

        let (before, id) = self.delete_scratch();
        self.server.ok(&["approve", &id]);
        self.result_after(before);
        assert!(!self.scratch.exists());
    }
}

/// While it lives, what is at the session's socket hangs up on every caller. A missing one would be bound again.
pub struct Unplugged(PathBuf);

impl Unplugged {
    pub fn new(server: &TestServer) -> Self {
        let socket = server.paths().socket("default");
        let dead_end = std::os::unix::net::UnixListener::bind(socket.with_extension("dead-end")).unwrap();
        std::thread::spawn(move || dead_end.incoming().for_each(drop));
        fs::hard_link(&socket, socket.with_extension("aside")).unwrap();
        fs::rename(socket.with_extension("dead-end"), &socket).unwrap();
        Self(socket)
    }
}

impl Drop for Unplugged {
    fn drop(&mut self) {
        fs::rename(self.0.with_extension("aside"), &self.0).unwrap();
    }
}
