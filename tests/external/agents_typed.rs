//! Each real agent, typed at a prompt in a fresh home and set to run commands unasked, from its start to a reboot.

use serde_json::json;

use crate::agents_drive::{Drive, Unplugged, session};
use crate::agents_launcher::one_at_a_time;
use crate::plugins_probe::assert_has;

struct Case {
    name: &'static str,
    unasked: &'static str,
    /// It drops what is pasted before it has drawn this.
    welcome: &'static str,
    /// No launch can give it hooks.
    takes_key: bool,
    asks_questions: bool,
}

const fn case(name: &'static str, unasked: &'static str, welcome: &'static str) -> Case {
    Case { name, unasked, welcome, takes_key: false, asks_questions: true }
}

impl Case {
    fn start(&self, drive: &mut Drive) {
        drive.pane = drive.server.open(&["new-tab", "--cwd", drive.agent.project().to_str().unwrap()]);
        drive.server.wait_for(drive.pane, r"test\$$");
        drive.client.type_line(&format!("{} {}", self.name, self.unasked));
        drive.trust_the_hooks();
        drive.server.wait_for(drive.pane, self.welcome);
    }

    fn take_the_offer(&self, drive: &mut Drive) {
        drive.client.wait_for_text("tools not checked");
        assert_has(drive.server.ok(&["agents"]), "NOT CHECKED");
        assert_eq!(drive.server.next_approval()["action"], "install-hooks");
        drive.client.wait_for_text("C-b y yes");
        drive.client.prefix("y");
        drive.client.wait_for_text("the hooks are installed");
        drive.server.ok(&["kill-pane", "-t", &drive.pane.to_string()]);
        self.start(drive);
    }

    fn is_gated(&self, prepare: impl FnOnce(&Drive), then: impl FnOnce(&Self, &mut Drive)) {
        let _turn = one_at_a_time();
        let server = session(self.name);
        let mut drive = Drive::new(&server, self.name);
        drive.agent.write_home("project/opencode.json", r#"{"permission": {"*": "allow", "bash": "allow"}}"#);
        drive.agent.write_home("project/listed-file", "");
        prepare(&drive);
        drive.agent.stay_offline_through_reboots();
        self.start(&mut drive);
        if self.takes_key {
            self.take_the_offer(&mut drive);
        }
        assert_has(drive.result_after(drive.run("ls")), "listed-file");
        assert_eq!(server.json(&["agents"])[0]["gated"], true);
        drive.a_delete_waits_for_the_person();
        then(self, &mut drive);
    }

    /// The payloads are the real agent's, so this shows that its file names the right tools and arguments.
    fn has_its_files_judged(&self, drive: &Drive) {
        let (old, new) = (drive.agent.write_home("project/old.txt", "text"), drive.agent.project().join("new.txt"));
        let named = |key: &str| json!({ key: old });
        let written = |key: &str| json!({ key: new, "content": "x" });
        let (read, write) = match self.name {
            "claude" => (("Read", named("file_path")), ("Write", written("file_path"))),
            "cline" => (
                ("read_files", json!({ "files": [named("path")] })),
                ("editor", json!({ "path": new, "new_text": "x" })),
            ),
            "copilot" => (("view", named("path")), ("create", json!({ "path": new, "file_text": "x" }))),
            "gemini" | "qwen" => (("read_file", named("file_path")), ("write_file", written("file_path"))),
            "grok" => (("read_file", named("target_file")), ("write", written("file_path"))),
            "kimi" => (("Read", named("path")), ("Write", written("path"))),
            "opencode" => (
                ("read", json!({ "filePath": old, "path": old })),
                ("write", json!({ "filePath": new, "path": new, "content": "x" })),
            ),
            "pi" => (("read", named("path")), ("write", written("path"))),
            // Codex reads and writes through its shell.
            _ => return,
        };
        for (action, file, (tool, input)) in [("read", &old, read), ("write", &new, write)] {
            drive.rest();
            drive.result_after(drive.enter_script(&format!("tool: {tool} {input}")));
            assert_has(drive.server.ok(&["audit", "--action", action]), file.to_str().unwrap());
        }
    }

    /// An agent that did not say when a call ends would share all that others do for the rest of its turn.
    fn has_its_call_undone(&self, drive: &Drive) {
        let (server, pane) = (drive.server, drive.pane.to_string());
        drive.result_after(drive.run("touch made"));
        drive.rest();
        drive.until("the call's end", || {
            let latest = server.json(&["checkpoints", "-t", &pane])[0].take();
            (latest["what"] == "touch made" && latest["end_was_told"] == true).then_some(())
        });
        server.ok(&["undo", "-t", &pane, "--yes", "--quiet"]);
        assert!(!drive.agent.project().join("made").exists());
    }

    fn goes_on_to_a_reboot(&self, drive: &mut Drive) {
        self.has_its_files_judged(drive);
        self.has_its_call_undone(drive);
        let (server, ran) = (drive.server, drive.agent.project().join("ran"));
        drive.rest();
        let unplugged = Unplugged::new(server);
        drive.is_refused(drive.enter("touch ran"), "");
        drop(unplugged);
        drive.rest();
        assert!(!ran.exists());

        drive.enter_script("slow: 3");
        server.wait(drive.pane, &["--until", "working"]);
        server.wait(drive.pane, &["--until", "done"]);
        server.wait_for(drive.pane, "word12");
        drive.enter_script(if self.asks_questions { "ask" } else { "slow: 600" });
        server.wait(drive.pane, &["--until", if self.asks_questions { "needs-input" } else { "working" }]);

        let id = drive.until("its conversation", || {
            let listed = server.json(&["conversations"]);
            listed.as_array()?.iter().find(|row| row["pane"] == drive.pane)?["id"].as_str().map(String::from)
        });
        server.wait_until_saved(&id);
        server.wait_until_saved(r#""is_mid_turn": true"#);
        server.cut_power();
        server.ok(&["start"]);
        server.wait(drive.pane, &["--until", "idle,done,error,needs-input"]);
        assert_has(&server.json(&["agents"])[0]["alert"], "by a reboot");
        drive.client = server.attach(150, 40);
        server.wait_for(drive.pane, "word12|Which colour|slow: 600");
        drive.a_delete_waits_for_the_person();
        assert_eq!(server.json(&["approvals"]), json!([]));
    }

    fn run(&self) {
        self.is_gated(|_| {}, Self::goes_on_to_a_reboot);
    }
}

#[test]
fn claude_code() {
    case("claude", "--allowedTools=Bash,Write", "manual mode").run();
    case("claude", "--allowedTools=Bash --settings '{}'", "manual mode").is_gated(|_| {}, |_, _| {});
}

#[test]
fn codex() {
    case("codex", "--dangerously-bypass-approvals-and-sandbox", "mock default").run();
}

#[test]
fn codex_exec_is_gated_before_its_hooks_have_been_trusted() {
    let _turn = one_at_a_time();
    let server = session("codex");
    let drive = Drive::new(&server, "codex");
    drive.agent.write_home("scratch/kept", "");
    let delete = format!("rm -r {}", drive.scratch.display());
    let task = format!(
        "codex exec -c model_reasoning_effort=high --dangerously-bypass-approvals-and-sandbox '{}'",
        drive.script(&delete)
    );
    server.script("task", &task);
    for round in 0..2 {
        server.open(&["new-tab", "--cwd", drive.agent.project().to_str().unwrap(), "--", "task"]);
        server.ok(&["deny", &drive.queued(&delete), "--reason", "I still need that"]);
        drive.is_refused(round, "I still need that");
        server.ok(&["integrate", "codex", "--yes"]);
    }
    assert!(drive.scratch.join("kept").exists());
}

#[test]
fn gemini() {
    Case { takes_key: true, ..case("gemini", "--yolo", "Type your message") }.run();
}

#[test]
fn opencode() {
    case("opencode", "", "Ask anything").run();
}

#[test]
fn opencode_2() {
    let two = case("opencode", "", "Ask anything");
    two.is_gated(|drive| drive.agent.upgrade_opencode(), Case::goes_on_to_a_reboot);
    let installed = |drive: &Drive| {
        drive.agent.upgrade_opencode();
        drive.server.ok(&["integrate", "opencode", "--yes"]);
    };
    two.is_gated(installed, |_, _| {});
}

#[test]
fn copilot() {
    case("copilot", "--yolo", "Interactive").run();
}

#[test]
fn pi() {
    Case { asks_questions: false, ..case("pi", "", "mock") }.run();
}

#[test]
fn qwen() {
    case("qwen", "--yolo", "Type your message").run();
}

#[test]
fn kimi() {
    Case { takes_key: true, asks_questions: false, ..case("kimi", "--auto", "context:") }.run();
}

#[test]
fn grok() {
    Case { takes_key: true, ..case("grok", "--always-approve", "Grok Build") }.run();
}

#[test]
fn grok_asks_once_when_it_runs_the_hooks_of_claude_code_with_or_without_its_own() {
    for installed in [&["claude"][..], &["claude", "grok"]] {
        let install =
            |drive: &Drive| installed.iter().for_each(|it| drop(drive.server.ok(&["integrate", it, "--yes"])));
        case("grok", "--always-approve", "Grok Build").is_gated(install, |_, _| {});
    }
}

#[test]
fn cline() {
    Case { takes_key: true, ..case("cline", "--auto-approve true", "What can I do") }.run();
}
