//! The `undo` plugin, with stand-ins that call the real hooks around real commands.
//!
//! Every command here runs in the test's own project.

mod limits;
mod seeded;
mod timeline;

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::{Value, json};

use crate::hooks_stand_in::{Call, StandIn};
use crate::plugins_probe::assert_has;
use crate::support::repository::with_repository;
use crate::support::tree::tree;
use crate::support::{TestServer, eventually};

pub struct Agent<'a> {
    server: &'a TestServer,
    stand_in: StandIn<'a>,
    /// Its pane's number, as an argument.
    id: String,
}

impl<'a> Agent<'a> {
    pub fn spawn(server: &'a TestServer, args: &[&str]) -> Self {
        let stand_in = StandIn::spawn(server, "claude", args);
        Self { server, id: stand_in.pane.to_string(), stand_in }
    }

    fn hook(&self, moment: &str, payload: Value) -> Call {
        self.stand_in.run(&format!("lockpane hook claude {moment}"), payload.to_string())
    }

    pub fn call(&self, moment: &str, command: &str) -> Call {
        self.hook(moment, self.stand_in.shell_payload(command))
    }

    fn prompted(&self, prompt: &str) {
        self.hook("prompt", json!({ "prompt": prompt })).says_nothing();
    }

    /// Runs a command, which must raise no question.
    #[track_caller]
    fn runs(&self, command: &str) {
        self.call("tool", command).says_nothing();
        sh(self.server, command);
        self.call("done", command).says_nothing();
    }

    #[track_caller]
    fn turn(&self, prompt: &str, commands: &[&str]) {
        self.prompted(prompt);
        commands.iter().for_each(|command| self.runs(command));
        self.hook("stop", json!({})).says_nothing();
    }

    /// The stand-in would run what it is told as a command, so it is not told.
    #[track_caller]
    fn undo(&self, args: &[&str]) -> String {
        self.server.ok(&[&["undo", "-t", &self.id, "--yes", "--quiet"], args].concat())
    }

    #[track_caller]
    fn changes(&self, args: &[&str]) -> String {
        self.server.ok(&[&["changes", "-t", &self.id], args].concat())
    }
}

#[track_caller]
fn sh(server: &TestServer, command: &str) {
    let mut sh = Command::new("sh");
    let status =
        sh.args(["-ec", command]).env_clear().envs(&server.env).current_dir(server.path("home/project")).status();
    assert!(status.unwrap().success(), "{command}");
}

#[track_caller]
fn read(server: &TestServer, name: &str) -> String {
    fs::read_to_string(server.path("home/project").join(name)).unwrap()
}

/// A repository with work of every kind that git does not have.
fn with_unsaved_work() -> TestServer {
    let server = with_repository();
    sh(&server, "echo shop >README.md; printf '.env\\nbuild/\\n' >.gitignore; git add -A; git commit -qm More");
    sh(&server, "echo edited >>README.md; echo staged >>notes; git add notes; echo todo >notes.txt");
    sh(&server, "echo KEY=made-up-value >.env; chmod 600 .env; mkdir -p newmod/empty build; echo out >build/out");
    sh(&server, "echo 'echo hi' >newmod/run; chmod 750 newmod/run newmod; ln -s ../notes newmod/link");
    server.started()
}

const ACCIDENT: &str = "rm -rf newmod notes.txt .env && echo oops > README.md";

#[test]
fn an_accident_runs_unasked_and_one_undo_restores_every_byte_and_mode() {
    let server = with_unsaved_work();
    let (project, agent) = (server.path("home/project"), Agent::spawn(&server, &["--no-focus"]));
    let before = tree(&project);
    agent.turn("Tidy up", &["ls", ACCIDENT]);
    let after = tree(&project);
    let alert = eventually("the row's warning", || agent.stand_in.listed()["alert"].as_str().map(String::from));
    assert_has(alert, "removed work that existed nowhere else: .env, README.md, newmod/run and 1 more");

    assert_has(agent.changes(&[]), "--- a/README.md\n+++ b/README.md\n@@ -1,2 +1 @@\n-shop\n-edited\n+oops\n");
    assert_has(agent.changes(&["--stat"]), "6 files, +1 -6");
    assert_has(server.ok(&["undo", "-t", &agent.id, "--dry-run"]), "bring back  newmod/empty/");
    assert_has(server.run(&["undo", "-t", &agent.id]).stderr, "add --yes");
    assert_eq!(tree(&project), after);

    assert_has(agent.undo(&[]), "Undid 7 changes");
    assert_eq!(tree(&project), before, "git's own folder is compared too");
    assert_has(agent.undo(&[]), "Nothing to undo");
    agent.undo(&["--redo"]);
    assert_eq!(tree(&project), after);
    assert_has(agent.undo(&["--redo"]), "Nothing to redo");
    agent.undo(&[]);
    assert_eq!(tree(&project), before);
}

#[test]
fn later_edits_are_merged_where_they_can_be_and_named_where_they_cannot() {
    let server = TestServer::start();
    sh(&server, "seq 9 >far; seq 9 >same; echo a >gone");
    let (agent, other) = (Agent::spawn(&server, &[]), Agent::spawn(&server, &[]));
    agent.turn("Edit", &["sed -i.old s/2/two/ far same; rm *.old gone; mkdir new; echo a >new/a; echo b >made"]);
    sh(&server, "sed -i.old s/two/deux/ same; rm *.old; echo mine >new/mine; echo more >>made; chmod 700 far");
    other.turn("Add", &["echo ten >>far; echo theirs >theirs"]);

    let done: Value = serde_json::from_str(&agent.undo(&["--json"])).unwrap();
    let listed = |key: &str, what: &str| {
        let each = done[key].as_array().unwrap().iter();
        each.map(|it| format!("{} {}", it[what].as_str().unwrap(), it["path"].as_str().unwrap())).collect::<Vec<_>>()
    };
    assert_eq!(listed("files", "action"), ["merge far", "bring back gone", "remove new/a"]);
    assert_eq!(listed("kept", "reason"), ["conflict made", "conflict same", "not-empty new"]);
    assert_eq!(read(&server, "far"), "1\n2\n3\n4\n5\n6\n7\n8\n9\nten\n");
    assert!(read(&server, "same").contains("deux") && read(&server, "theirs") == "theirs\n");
    sh(&server, "test -x far && test -f new/mine");

    assert_has(agent.undo(&["--force"]), "restore     same: a later change goes too");
    assert_eq!(read(&server, "same"), "1\n2\n3\n4\n5\n6\n7\n8\n9\n");
    assert_has(agent.undo(&["--force"]), "Nothing to undo");
    sh(&server, "sed -i.old s/2/zwei/ same; rm same.old");
    assert_has(agent.undo(&["--redo"]), "keep        same: conflicts");
    agent.undo(&["--redo", "--force"]);
    assert!(read(&server, "same").contains("deux"));
}

#[test]
fn a_change_made_while_two_calls_overlap_is_undone_only_when_named() {
    let server = TestServer::start();
    let (agent, other) = (Agent::spawn(&server, &[]), Agent::spawn(&server, &[]));
    agent.call("tool", "make").says_nothing();
    sh(&server, "echo 1 >alone");
    other.runs("echo 2 >both");
    agent.call("done", "make").says_nothing();

    assert_has(agent.changes(&["--stat"]), "both   added     +1 -0  shared");
    assert_has(agent.undo(&[]), "keep        both: shared");
    assert_has(other.undo(&[]), "keep        both: shared");
    sh(&server, "test ! -e alone && test -e both");
    let blamed = server.json(&["blame", "both"]);
    assert_eq!(
        [&blamed[0]["what"], &blamed[1]["what"], &blamed[1]["shared"]],
        [&json!("make"), &json!("echo 2 >both"), &json!(true)]
    );
    assert_has(other.undo(&["--", "both"]), "remove      both: shared");
    assert_has(agent.undo(&["--redo"]), "bring back  alone");
    sh(&server, "test ! -e both");
}

#[test]
fn undo_goes_back_by_turns_by_a_call_or_by_a_file_and_lists_what_cannot_come_back() {
    let server = with_repository().started();
    let agent = Agent::spawn(&server, &[]);
    agent.turn("First", &["echo 1 >one"]);
    agent.turn(
        "Second, with TOKEN=ghp_0123456789abcdefghijklmnopqrstuvwxyzAB",
        &["echo 2 >two", "mkdir sub; echo 3 >sub/three"],
    );
    server.script("save", "git add -A; git commit -qm Saved");
    agent.turn("Third", &["save; echo 4 >four", "true || curl -s localhost"]);
    agent.turn("A question", &["ls"]);

    let listed = server.json(&["checkpoints", "-t", &agent.id]);
    let turns: Vec<_> = listed.as_array().unwrap().iter().map(|row| row["turn"].as_u64().unwrap()).collect();
    assert_eq!(turns, [3, 2, 2, 1]);
    assert_eq!(listed[1]["prompt"], "Second, with TOKEN=[masked]");
    assert_has(server.ok(&["blame", "sub/three"]), &format!("claude in pane {}  2", agent.id));

    let head = server.git(&["rev-parse", "HEAD"]);
    let said = agent.undo(&[]);
    assert_has(&said, "git's commits, branches and index: save; echo 4 >four\n  the network: true || curl");
    assert_eq!(server.git(&["rev-parse", "HEAD"]), head);
    agent.undo(&["--call", &listed[2]["call"].to_string()]);
    sh(&server, "test ! -e four && test ! -e two && test -e sub/three");
    agent.undo(&["--", "one"]);
    sh(&server, "test ! -e one && test -e sub/three");
    assert_has(agent.undo(&["--turns", "5"]), "Undo turn 2 of claude");
    sh(&server, "test \"$(ls)\" = notes");
    assert_has(server.fails(1, &["undo", "-t", "99"]), "99");
    assert_has(server.fails(1, &["undo", "-t", &agent.id, "--", "../elsewhere"]), "outside the project");
    assert_has(server.fails(2, &["undo", "--turns", "0"]), "--help");
}

#[test]
fn what_the_person_does_while_an_agent_waits_for_them_is_not_the_agents() {
    let server = TestServer::start();
    let agent = Agent::spawn(&server, &["--no-focus"]);
    agent.prompted("Plan it");
    agent.hook("tool", json!({ "tool_name": "ExitPlanMode", "tool_input": {} })).says_nothing();
    sh(&server, "echo 1 >at-the-question");
    agent.call("tool", "touch its").says_nothing();
    let (prompt, request) = (agent.call("permission", "touch its"), server.next_approval());
    sh(&server, "echo 2 >at-the-prompt");
    server.ok(&["approve", &request["id"].to_string()]);
    prompt.decision();
    sh(&server, "touch its");
    agent.call("done", "touch its").says_nothing();
    assert_has(agent.undo(&[]), "Undid 1 change");
    sh(&server, "test ! -e its && test -e at-the-question && test -e at-the-prompt");
}

#[test]
fn an_agent_with_no_hooks_gets_a_checkpoint_at_each_turn() {
    let server = TestServer::start();
    server.ok(&["plugin", "revoke", "agents", "launchers"]);
    StandIn::install(&server, "claude");
    let agent = StandIn::in_pane(&server, "claude", server.open(&["new-tab", "--", "claude"]));
    let id = agent.pane.to_string();
    let has_changes = || !server.ok(&["changes", "-t", &id]).is_empty();
    agent.declare("state=idle", "idle");
    sh(&server, "echo mine >before");
    agent.declare("state=working", "working");
    // The checkpoint follows the state, so a change is made until one comes after it.
    eventually("the turn's checkpoint", || {
        sh(&server, "echo its >>during");
        has_changes().then_some(())
    });
    sh(&server, "rm before");
    agent.declare("state=idle", "idle");
    server.ok(&["undo", "-t", &id, "--yes", "--quiet"]);
    assert_eq!(read(&server, "before"), "mine\n");
}

#[test]
fn an_agent_is_told_and_can_neither_undo_nor_read_secrets_through_changes() {
    let server = with_unsaved_work();
    let (agent, other) = (Agent::spawn(&server, &[]), Agent::spawn(&server, &[]));
    agent.turn("Tidy up", &[ACCIDENT]);
    assert_has(agent.stand_in.run("lockpane changes --stat", "").finish().stdout, "README.md");
    for (asker, command) in [(&agent, "changes"), (&other, "changes --stat"), (&agent, "undo --yes")] {
        let asked = asker.stand_in.run(&format!("lockpane {command} -t {}", agent.id), "");
        server.ok(&["deny", &server.next_approval()["id"].to_string()]);
        assert_eq!(asked.finish().status, 3);
    }
    assert_eq!(read(&server, "README.md"), "oops\n");

    server.type_line(agent.stand_in.pane, r"printf '\e]7501;state=idle\a'; cat >~/told");
    server.wait(agent.stand_in.pane, &["--until", "idle", "--until", "done"]);
    server.ok(&["undo", "-t", &agent.id, "--yes"]);
    let told =
        eventually("the note", || fs::read_to_string(server.path("home/told")).ok().filter(|it| it.contains('\n')));
    assert_has(told, r#"has undone your changes to these files, and they should stay undone: ".env", "README.md""#);
}

#[test]
fn no_write_follows_a_link_that_has_taken_a_folders_place() {
    let server = TestServer::start();
    let outside = server.write("home/outside/kept", "theirs").with_file_name("");
    sh(&server, "mkdir sub; echo a >sub/a; echo mine >sub/kept");
    let agent = Agent::spawn(&server, &[]);
    agent.turn("Empty it", &["rm sub/a sub/kept; echo b >sub/b"]);
    sh(&server, "rm -r sub");
    symlink(&outside, server.path("home/project/sub")).unwrap();
    let before = tree(&outside);
    for _ in 0..2 {
        let ran = server.run(&["undo", "-t", &agent.id, "--yes", "--quiet", "--force"]);
        assert!(ran.status == 1 && ran.stdout.contains("Kept sub/a"), "what failed is tried again: {ran:?}");
    }
    assert_eq!(tree(&outside), before);
}

#[test]
fn an_undo_that_a_crash_cuts_short_is_finished_and_is_not_taken_for_the_next() {
    let server = TestServer::start();
    sh(&server, "mkdir many; cd many; for n in $(seq 4000); do echo $n >$n; done");
    let (project, agent) = (server.path("home/project"), Agent::spawn(&server, &[]));
    agent.turn("Earlier", &["echo kept >earlier"]);
    let before = tree(&project);
    agent.turn("Remove", &["rm -r many"]);
    let pid = rustix::process::Pid::from_raw(server.json(&["info"])["server_pid"].as_i64().unwrap() as i32).unwrap();
    let undoing = server.spawn(&["undo", "-t", &agent.id, "--yes", "--quiet", "--json"]);
    let (first, patience) = (project.join("many/1"), std::time::Instant::now() + crate::support::PATIENCE);
    while !first.exists() {
        assert!(std::time::Instant::now() < patience, "the undo never began");
    }
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    assert_ne!(undoing.finish().status, 0, "it was not cut short");

    eventually("the next server to finish it", || project.join("many/999").exists().then_some(()));
    let again = server.run(&["undo", "-t", &agent.id, "--yes", "--quiet"]);
    assert_has(again.stderr, "was interrupted, and has now been finished");
    assert_eq!(tree(&project), before);
    agent.undo(&["--redo"]);
    sh(&server, "test \"$(ls)\" = earlier");
}

#[test]
fn a_new_session_does_not_take_an_old_ones_panes_for_its_own() {
    let server = TestServer::start();
    Agent::spawn(&server, &[]).turn("Old", &["echo old >old"]);
    server.ok(&["restart-server"]);
    assert_has(server.ok(&["changes", "-t", "2"]), "+old");
    server.ok(&["kill-server"]);
    let server = server.started();
    let agent = Agent::spawn(&server, &[]);
    assert_has(agent.undo(&[]), "Nothing to undo");
    let listed = server.json(&["checkpoints"]);
    assert_eq!([&listed[0]["session"], &listed[0]["pane"]], [&json!("default"), &json!(2)]);
    server.ok(&["undo", "--call", &listed[0]["call"].to_string(), "--yes"]);
    sh(&server, "test ! -e old");
}
