//! Real agents' own tool calls and permission prompts at the gate, against the scripted model.
//!
//! The only thing that a command here can delete is a scratch folder in the test's own home.

use std::fs;

use serde_json::json;

use crate::agents_drive::{Drive, Unplugged, session};
use crate::agents_launcher::one_at_a_time;
use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::TestServer;

impl Drive<'_> {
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
fn an_agent_whose_hooks_cannot_start_without_its_folder_is_paused_until_that_is_back() {
    let _turn = one_at_a_time();
    for (name, unasked) in [("codex", "--dangerously-bypass-approvals-and-sandbox"), ("gemini", "--yolo")] {
        let server = session(name);
        let mut drive = Drive::new(&server, name);
        if name == "gemini" {
            server.ok(&["integrate", name, "--yes"]);
        }
        drive.spawn(&[unasked]);
        drive.rest();
        server.ok(&["restart-server"]);
        let kept = drive.agent.write_home("scratch/kept", "");
        let (project, command) = (drive.agent.project(), format!("rm -r {}", drive.scratch.display()));
        fs::remove_dir_all(&project).unwrap();
        let alert =
            drive.until("the row to say so", || server.json(&["agents"])[0]["alert"].as_str().map(String::from));
        assert_has(alert, "paused until its folder is back");
        let root = server.pane(drive.pane)["pid"].as_u64().unwrap() as u32;
        let job = lockpane_system::os::family(root, 24, |_| true);
        drive.until("the agent to stop", || {
            job.iter().filter_map(|&pid| lockpane_system::os::process_entry(pid)).find(|entry| entry.is_stopped)
        });

        fs::create_dir(&project).unwrap();
        let before = drive.enter(&command);
        server.ok(&["deny", &drive.queued(&command)]);
        drive.result_after(before);
        assert!(kept.exists());
    }
}

#[test]
fn gemini_cli_is_gated_and_so_is_a_file_that_its_prompt_names() {
    is_gated("gemini", &["--yolo"], |drive| {
        drive.agent.write_home("project/privkey.pem", "the-private-key");
        drive.rest();
        drive.client.send("\x1b[200~say: see @privkey.pem now\x1b[201~");
        drive.client.wait_for_text("@privkey.pem now");
        drive.press_until("\r", "a request", || drive.server.json(&["approvals"]) != json!([]));
        drive.refuse("privkey.pem");
        drive.client.wait_for_text("lockpane did not allow");
        assert!(!drive.agent.model_log().contains("the-private-key"));
    });
}

#[test]
fn opencode_is_gated() {
    is_gated("opencode", &[], |drive| {
        drive.its_own_prompt_is_answered_in_the_queue_or_in_place("Permission required");
        drive.an_interrupt_takes_the_call_out_of_the_queue(2);
    });
}

#[test]
fn copilot_is_gated_and_so_is_what_it_views() {
    is_gated("copilot", &["--yolo"], |drive| {
        let key = drive.agent.write_home(".ssh/id_ed25519", "the-private-key");
        drive.rest();
        let before = drive.enter_script(&format!("tool: view {}", json!({ "path": key })));
        assert_eq!(drive.server.next_approval()["action"], "read");
        drive.refuse("id_ed25519");
        assert!(!drive.result_after(before).contains("the-private-key"));
    });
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
    assert_eq!(made.map(|folder| server.path("home").join(folder).join("made").exists()), [true, false, false, false]);
    let stores = std::fs::read_dir(server.path("home/.copilot/.lockpane")).unwrap().flatten();
    assert_eq!(stores.filter(|store| store.path().join("made").exists()).count(), 1);
}
