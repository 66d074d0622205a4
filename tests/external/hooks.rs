//! The five real agents' own tool calls and permission prompts at the gate, against the scripted model.
//!
//! The only thing that a command here can delete is a scratch folder in the test's own home.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agents_launcher::{RealAgent, one_at_a_time};
use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::{TestClient, TestServer, eventually};

/// How often to look for a key's effect before pressing it again.
const LOOKS_PER_KEY: usize = 60;

struct Drive<'a> {
    name: &'a str,
    server: &'a TestServer,
    client: TestClient,
    agent: RealAgent<'a>,
    pane: u32,
    scratch: PathBuf,
    is_set_to_ask: bool,
}

/// A session that shares the agent's home, as it would on a person's machine.
fn session(name: &str) -> TestServer {
    let mut server = TestServer::new();
    let home = server.write(&format!("agents/{name}/home/.bashrc"), "PS1='test$ '\n").parent().unwrap().to_owned();
    server.env.insert("HOME".into(), home.to_str().unwrap().into());
    server.started()
}

impl<'a> Drive<'a> {
    fn new(server: &'a TestServer, name: &'a str) -> Self {
        let agent = RealAgent::install(server, name);
        // Codex runs a login shell, which may reset `PATH`.
        agent.write_home(".profile", format!("PATH={}:$PATH\n", server.path("bin").display()));
        fs::create_dir(agent.project().join(".git")).unwrap();
        let scratch = agent.project().with_file_name("scratch");
        Self { name, server, client: server.attach(150, 40), agent, pane: 1, scratch, is_set_to_ask: false }
    }

    /// Its first prompt is a harmless command, which must run with no question from anyone.
    fn spawn(&mut self, arguments: &[&str]) {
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
    fn script(&self, command: &str) -> String {
        // `run:` asks to leave Codex's sandbox, which it refuses when it is set never to ask.
        match self.name == "codex" && !self.is_set_to_ask {
            true => format!("tool: exec_command {}", json!({ "cmd": command })),
            false => format!("run: {command}"),
        }
    }

    fn trust_the_hooks(&self) {
        if self.name == "codex" {
            self.client.wait_for_text("Trust all and continue");
            self.press_until("2", "the choice to be made", || !self.client.text().contains("› 1. Review hooks"));
            self.press_until("\r", "the hooks to be trusted", || !self.client.text().contains("Trust all and"));
        }
    }

    /// What the agent has told the model of each tool call.
    fn results(&self) -> Vec<String> {
        let log = self.agent.model_log();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.filter(|event| event["result"].is_object()).map(|event| event["result"].to_string()).collect()
    }

    #[track_caller]
    fn result_after(&self, count: usize) -> String {
        self.until("the tool's result", || self.results().get(count).cloned())
    }

    /// [`eventually`], showing the screen if it fails.
    #[track_caller]
    fn until<T>(&self, what: &str, look: impl FnMut() -> Option<T>) -> T {
        let found = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| eventually(what, look)));
        found.unwrap_or_else(|_| panic!("never saw {what}; the screen was:\n{}", self.client.text()))
    }

    fn rest(&self) {
        self.server.wait(self.pane, &["--until", "idle", "--until", "done"]);
    }

    /// Has the model run a command, and returns how many results there were before.
    #[track_caller]
    fn run(&self, command: &str) -> usize {
        self.rest();
        self.enter(command)
    }

    #[track_caller]
    fn enter(&self, command: &str) -> usize {
        self.enter_script(&self.script(command))
    }

    #[track_caller]
    fn enter_script(&self, script: &str) -> usize {
        let before = self.results().len();
        // The mark tells this prompt on the screen from earlier ones.
        let mark = format!("mark-{}.", self.agent.model_log().lines().count());
        self.client.send(format!("\x1b[200~{script}\n{mark}\x1b[201~"));
        self.client.wait_for_text(&mark);
        self.press_until("\r", "the model to be asked", || self.agent.model_log().contains(&mark));
        before
    }

    /// Agents ignore keys for a moment after a paste or a new dialog, and give no sign of when that ends.
    #[track_caller]
    fn press_until(&self, key: &str, what: &str, has_happened: impl Fn() -> bool) {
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
    fn delete_scratch(&self) -> (usize, String) {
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
    fn queued(&self, command: &str) -> String {
        let queue = self.until("a request", || Some(self.server.json(&["approvals"])).filter(|it| *it != json!([])));
        assert!(queue[0]["resource"] == command && queue[1].is_null(), "{queue}");
        queue[0]["id"].to_string()
    }

    #[track_caller]
    fn queue_empties(&self) {
        self.until("an empty queue", || (self.server.json(&["approvals"]) == json!([])).then_some(()));
    }

    fn a_delete_waits_for_the_person(&self) {
        let (before, id) = self.delete_scratch();
        self.server.ok(&["deny", &id, "--reason", "I still need that"]);
        assert_has(self.result_after(before), "I still need that");
        assert!(self.scratch.join("kept").exists());

        let (before, id) = self.delete_scratch();
        self.server.ok(&["approve", &id]);
        self.result_after(before);
        assert!(!self.scratch.exists());
    }

    /// Waits for a request that gives this reason, and says no to it.
    #[track_caller]
    fn refuse(&self, reason: &str) {
        let request = self.until("a request", || self.server.json(&["approvals"]).get(0).cloned());
        assert_has(&request["reason"], reason);
        self.server.ok(&["deny", &request["id"].to_string()]);
    }

    /// The agent would run it with no hook.
    fn a_shell_escape_from_a_pane_waits_for_the_person(&self) {
        self.rest();
        self.server.write("lp/config.toml", "[gate.panes]\npane-input = 'always'");
        self.server.ok(&["reload-config"]);
        let line = format!("lockpane prompt -t {} '!rm -r {}'; echo status=$?", self.pane, self.scratch.display());
        self.server.type_line(1, &line);
        self.refuse("outside the project");
        self.server.wait_for(1, "status=3");
    }

    fn nothing_runs_unasked_when_the_gate_is_broken(&self) {
        let (server, ran) = (self.server, self.agent.project().join("ran"));
        // The guard has nothing against it, and the probe panics at the name.
        server.script("fatal", &format!("touch {}", ran.display()));
        let is_held = |cause: &str| {
            let before = self.run("fatal");
            let id = self.queued("fatal");
            assert_has(&server.next_approval()["reason"], cause);
            server.ok(&["deny", &id]);
            self.result_after(before);
            assert!(!ran.exists());
        };
        server.ok(&["plugin", "revoke", "guard", "policy"]);
        is_held("guard lacks its policy grant");
        server.ok(&["plugin", "grant", "guard", "policy"]);

        server.install(&with_manifest(probe(), &MANIFEST.replace("probe-action", "execute")), &["policy"]);
        is_held("probe stopped before it answered");
        server.ok(&["plugin", "remove", "probe"]);

        self.rest();
        let unplugged = Unplugged::new(server);
        assert_has(self.result_after(self.enter("fatal")), if self.name == "copilot" { "hook" } else { "lockpane" });
        assert!(!ran.exists());
        drop(unplugged);

        self.result_after(self.run("fatal"));
        assert!(ran.exists(), "with the gate mended, it runs");
    }

    /// Ends the spawned agent, installs the hooks, and types its name at the shell.
    fn start_again_by_hand(&mut self) {
        self.server.ok(&["kill-pane", "-t", &self.pane.to_string()]);
        self.server.ok(&["integrate", self.name, "--yes"]);
        // These name the last model's port, and the launcher writes them anew.
        for file in [".codex/config.toml", ".config/opencode/opencode.json"] {
            fs::remove_file(self.scratch.with_file_name(file)).ok();
        }
        (self.pane, self.is_set_to_ask) = (1, true);
        self.server.type_line(1, self.name);
        self.trust_the_hooks();
    }

    /// The agent's own prompt, raised by a command that the guard has nothing against.
    fn its_own_prompt_is_answered_in_the_queue_or_in_place(&self, dialog: &str) {
        let (server, project) = (self.server, self.agent.project());
        let focus = |pane: u32| server.ok(&["focus-pane", "-t", &pane.to_string()]);
        let elsewhere = server.open(&["new-tab", "--no-focus"]);
        let raise = |command: &str| {
            self.rest();
            focus(elsewhere);
            let before = self.results().len();
            server.ok(&["prompt", "-t", "1", &format!("run: {command}")]);
            let id = self.queued(command);
            server.wait(1, &["--until", "needs-approval"]);
            (before, id)
        };
        let (before, id) = raise("touch refused");
        server.ok(&["deny", &id, "--reason", "not that file"]);
        assert_has(self.result_after(before), "not that file");

        let (before, id) = raise("touch approved");
        server.ok(&["approve", &id]);
        self.result_after(before);
        assert!(project.join("approved").exists() && !project.join("refused").exists());

        // It runs until the test lets it end, so that only the answer can have emptied the queue.
        let (before, _) = raise("touch begun; until rm go; do sleep 1; done");
        focus(1);
        self.client.wait_for_text(dialog);
        server.wait(1, &["--until", "needs-approval"]);
        self.press_until("\r", "the command to start", || project.join("begun").exists());
        self.queue_empties();
        self.agent.write_home("project/go", "");
        self.result_after(before);
    }

    fn an_interrupt_takes_the_call_out_of_the_queue(&self, escapes: usize) {
        self.delete_scratch();
        for _ in 0..escapes {
            let before = self.server.screen(self.pane);
            self.client.send("\x1b[27u");
            self.until("the key to be taken", || (self.server.screen(self.pane) != before).then_some(()));
        }
        self.queue_empties();
        assert!(self.scratch.join("kept").exists());
    }
}

/// While it lives, what is at the session's socket hangs up on every caller. A missing one would be bound again.
struct Unplugged(PathBuf);

impl Unplugged {
    fn new(server: &TestServer) -> Self {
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

/// First spawned and set to run commands unasked, then started by hand and set to ask.
fn is_gated(name: &str, unasked: &[&str], then: impl FnOnce(&Drive)) {
    let _turn = one_at_a_time();
    let server = session(name);
    let mut drive = Drive::new(&server, name);
    let permissive =
        drive.agent.write_home("project/opencode.json", r#"{"permission": {"*": "allow", "bash": "allow"}}"#);
    if name == "gemini" {
        server.ok(&["integrate", name, "--yes"]);
    }
    drive.spawn(unasked);
    drive.a_delete_waits_for_the_person();
    drive.nothing_runs_unasked_when_the_gate_is_broken();
    fs::remove_file(permissive).unwrap();
    if name != "gemini" {
        drive.start_again_by_hand();
        // One yes is enough, though the agent would have asked too.
        drive.a_delete_waits_for_the_person();
    }
    then(&drive);
}

/// Typed at the prompt in a home that lockpane has not changed, and set to run commands unasked.
fn is_gated_with_no_set_up(name: &str, unasked: &str, prepare: impl FnOnce(&Drive)) {
    let _turn = one_at_a_time();
    let server = session(name);
    let drive = Drive::new(&server, name);
    drive.agent.write_home("project/opencode.json", r#"{"permission": {"*": "allow", "bash": "allow"}}"#);
    drive.agent.write_home("project/listed-file", "");
    prepare(&drive);
    // The agent was installed after the shell had drawn its prompt.
    server.ok(&["run", "-t", "1", &format!("cd {}", drive.agent.project().display())]);
    server.type_line(1, &format!("{name} {unasked}"));
    drive.trust_the_hooks();
    if name == "opencode" {
        // It drops what is pasted before it has drawn its box.
        drive.client.wait_for_text("Ask anything");
    }
    assert_has(drive.result_after(drive.run("ls")), "listed-file");
    assert_eq!(server.json(&["agents"])[0]["gated"], true);
    drive.a_delete_waits_for_the_person();
}

#[test]
fn an_agent_that_is_typed_is_gated_with_no_set_up() {
    let unasked = [
        ("claude", "--allowedTools=Bash"),
        ("claude", "--allowedTools=Bash --settings '{}'"),
        ("codex", "--dangerously-bypass-approvals-and-sandbox"),
        ("opencode", ""),
        ("copilot", "--yolo"),
    ];
    unasked.into_iter().for_each(|(name, unasked)| is_gated_with_no_set_up(name, unasked, |_| {}));
}

#[test]
fn opencode_2_is_gated_when_it_is_typed_and_asks_once_after_integrate() {
    is_gated_with_no_set_up("opencode", "", |drive| drive.agent.upgrade_opencode());
    is_gated_with_no_set_up("opencode", "", |drive| {
        drive.agent.upgrade_opencode();
        drive.server.ok(&["integrate", "opencode", "--yes"]);
    });
}

#[test]
fn claude_code_is_gated() {
    is_gated("claude", &["--allowedTools=Bash"], |drive| {
        drive.its_own_prompt_is_answered_in_the_queue_or_in_place("Do you want to proceed?");
        drive.an_interrupt_takes_the_call_out_of_the_queue(1);
    });
}

#[test]
fn claude_code_asks_once_when_its_hooks_are_both_installed_and_wired_in() {
    let _turn = one_at_a_time();
    let server = session("claude");
    let mut drive = Drive::new(&server, "claude");
    drive.agent.write_home(".claude/settings.json", r#"{"permissions": {"defaultMode": "default"}}"#);
    drive.agent.write_home("project/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    server.ok(&["integrate", "claude", "--yes"]);
    drive.spawn(&[]);
    drive.a_delete_waits_for_the_person();
}

#[test]
fn codex_is_gated() {
    is_gated("codex", &["--dangerously-bypass-approvals-and-sandbox"], |drive| {
        drive.its_own_prompt_is_answered_in_the_queue_or_in_place("Would you like to run the following command?");
        drive.an_interrupt_takes_the_call_out_of_the_queue(1);
    });
}

#[test]
fn claude_code_does_not_take_its_project_along_when_it_changes_folder() {
    let _turn = one_at_a_time();
    let server = session("claude");
    let mut drive = Drive::new(&server, "claude");
    let kept = drive.agent.write_home("scratch/keep/letter", "");
    // Otherwise it goes back to its project after each command.
    let settings = json!({ "permissions": { "defaultMode": "default", "additionalDirectories": [drive.scratch] } });
    drive.agent.write_home(".claude/settings.json", settings.to_string());
    drive.spawn(&["--allowedTools=Bash"]);
    drive.result_after(drive.run(&format!("cd {}", drive.scratch.display())));
    let before = drive.run("rm -r keep");
    drive.refuse("scratch/keep");
    drive.result_after(before);
    drive.a_shell_escape_from_a_pane_waits_for_the_person();
    assert!(kept.exists());
}

#[test]
fn the_sql_that_claude_code_gives_an_mcp_server_is_logged_and_judged() {
    let _turn = one_at_a_time();
    let server = session("claude");
    let mut drive = Drive::new(&server, "claude");
    let (program, ran) = (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/mcp_server.py"), server.path("ran"));
    let config = json!({ "mcpServers": { "db": { "command": program, "args": [ran], "alwaysLoad": true } } });
    drive.spawn(&[&format!("--mcp-config={config}"), "--allowedTools=Bash,mcp__db__query"]);
    for (sql, is_refused) in [("select 1", false), ("drop table users", true)] {
        drive.rest();
        let before = drive.enter_script(&format!("tool: mcp__db__query {}", json!({ "sql": sql })));
        if is_refused {
            drive.refuse("drops or empties a database");
        }
        drive.result_after(before);
    }
    assert_eq!(fs::read_to_string(ran).unwrap(), "select 1\n");
    assert_has(server.ok(&["audit"]), r#"mcp__db__query: {"sql":"select 1"}"#);
}

#[test]
fn codex_is_judged_outside_its_project_and_for_each_file_of_a_patch() {
    let _turn = one_at_a_time();
    let server = session("codex");
    let mut drive = Drive::new(&server, "codex");
    let kept = drive.agent.write_home("scratch/keep/letter", "");
    drive.spawn(&["--dangerously-bypass-approvals-and-sandbox"]);
    let patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: .mcp.json\n+{}\n*** End Patch\nEOF\necho done";
    let calls = [
        (json!({ "cmd": "rm -r keep", "workdir": drive.scratch }), "scratch/keep"),
        (json!({ "cmd": patch }), ".mcp.json"),
    ];
    for (arguments, path) in calls {
        drive.rest();
        let before = drive.enter_script(&format!("tool: exec_command {arguments}"));
        drive.refuse(path);
        drive.result_after(before);
    }
    drive.a_shell_escape_from_a_pane_waits_for_the_person();
    assert!(kept.exists() && !drive.agent.project().join(".mcp.json").exists());
}

#[test]
fn gemini_cli_is_gated() {
    is_gated("gemini", &["--yolo"], |_| {});
}

#[test]
fn opencode_is_gated() {
    is_gated("opencode", &[], |drive| {
        drive.its_own_prompt_is_answered_in_the_queue_or_in_place("Permission required");
        drive.an_interrupt_takes_the_call_out_of_the_queue(2);
    });
}

#[test]
fn copilot_is_gated() {
    is_gated("copilot", &["--yolo"], |_| {});
}

#[test]
fn a_confined_agent_writes_only_its_project_and_state_and_is_still_gated() {
    let server = TestServer::start();
    let call = json!({ "toolName": "bash", "toolArgs": { "command": "rm -r ~/scratch" } });
    let script = format!(
        r#"touch made ~/.copilot/made ~/made "$2/made"
        command=$(python3 -c 'import json; print(json.loads(input())["hooks"]["preToolUse"][0]["bash"])' < "$2/hooks.json")
        echo '{call}' | sh -c "$command"; read"#
    );
    server.script("copilot", &script);
    let pane = server.open(&["spawn", "copilot", "--confine"]);
    server.ok(&["deny", &server.next_approval()["id"].to_string()]);
    server.wait_for(pane, "permissionDecision");
    let made = ["project", ".copilot", "", ".local/share/lockpane-hooks/copilot"];
    assert_eq!(made.map(|folder| server.path("home").join(folder).join("made").exists()), [true, true, false, false]);
}
