//! A session that comes back from the disk: its layout, its shells, its agents, and the commands that wait for a key.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::plugins_probe::assert_has;
use crate::support::outage::{Outage, signal};
use crate::support::{TestServer, eventually};

/// Adds a line to `~/runs` each time that it starts.
const RECORDER: &str =
    r#"echo "${PWD##*/} ${FLAVOUR-plain} $*" >> ~/runs; echo "started $*"; while read -r; do :; done"#;

fn runs(server: &TestServer) -> Vec<String> {
    fs::read_to_string(server.path("home/runs")).unwrap_or_default().lines().map(String::from).collect()
}

#[track_caller]
fn nth_run(server: &TestServer, index: usize) -> String {
    eventually("the program to start again", || runs(server).get(index).cloned())
}

/// All of the listings that a reboot should leave alone.
pub fn shape(server: &TestServer) -> Value {
    let keys = ["id", "tab", "workspace", "name", "cols", "rows", "cwd", "focused", "floating"];
    let panes = server.json(&["list-panes"]);
    let panes = panes.as_array().unwrap().iter().map(|pane| json!(keys.map(|key| &pane[key])));
    let tabs = server.json(&["list-tabs"]);
    let tabs = tabs.as_array().unwrap().iter().map(|tab| json!([tab["id"], tab["panes"], tab["zoomed"]]));
    json!([Value::from_iter(panes), Value::from_iter(tabs), server.json(&["list-workspaces"])])
}

/// Pane 2 runs `agent --model x` in `sub`, and the probe has said how to resume it.
fn with_agent(resume: &str) -> TestServer {
    let server = TestServer::start().with_probe(&["status", "workspace"]);
    server.script("agent", RECORDER);
    server.write("home/project/sub/file", "");
    server.open(&["new-tab", "--cwd", "sub", "--env", "FLAVOUR=mint", "--", "agent", "--model", "x"]);
    server.wait_for(2, "started");
    assert_eq!(server.order(&format!("status.set-resume 2 {resume}")), "ok ()");
    server.wait_until_saved("is_plain");
    server
}

#[test]
fn layout_names_and_folders_come_back_and_commands_wait_for_a_key() {
    let server = TestServer::start();
    server.script("deploy", RECORDER);
    server.ok(&["run", "mkdir 'sub folder'; cd 'sub folder'; echo secret-$((6 * 7))"]);
    server.open(&["split-pane", "-v", "-p", "25", "--name", "below", "--cwd", "/usr"]);
    server.open(&["new-workspace", "--", "deploy", "to production"]);
    server.wait_for(3, "started");
    server.ok(&["kill-pane", "-t", &server.open(&["new-tab"]).to_string()]);
    server.ok(&["rename-workspace", "-t", "2", "ops"]);
    server.ok(&["rename-tab", "-t", "1", "the last change"]);
    let before = shape(&server);
    server.wait_until_saved("the last change");
    server.cut_power();

    assert_eq!(server.ok(&["start"]), "1\n");
    assert!(!server.wait_for(1, r"test\$$").contains("secret"));
    assert_eq!(shape(&server), before);
    assert_eq!(server.json(&["list-tabs"])[0]["name"], "the last change");
    assert_has(server.screen(3), "deploy 'to production'");
    assert_has(server.fails(1, &["send-keys", "-t", "3", "y"]), "respawn-pane");

    server.suffer(Outage::Kill);
    let client = server.attach(100, 30);
    client.wait_for_text("Press Enter to run this again");
    assert_eq!(runs(&server).len(), 1);
    client.send("\r");
    assert_eq!(nth_run(&server, 1), "project plain to production");
    assert_eq!(server.open(&["new-tab"]), 5);
}

#[test]
fn an_agent_resumes_with_its_flags_variables_and_folder_after_each_reboot() {
    let server = with_agent("agent --model x --resume s1");
    server.cut_power();
    server.ok(&["start"]);
    assert_eq!(nth_run(&server, 1), "sub mint --model x --resume s1");
    assert_has(server.ok(&["audit", "--json", "--action", "resume-agent"]), "allowed");
    server.shut_down();
    server.ok(&["start"]);
    assert_eq!(nth_run(&server, 2), "sub mint --model x --resume s1");
}

#[test]
fn detect_has_an_agent_resume_the_conversation_that_it_reported() {
    let reports = [
        r"printf '\e]26;CodeAgent=claude;Status=idle;SessionId=s1\a'",
        r#"echo '{"session_id":"s1"}' | lockpane hook claude start"#,
    ];
    for report in reports {
        let server = TestServer::start();
        server.script("claude", &format!("{report}; {RECORDER}"));
        server.type_line(1, "mkdir sub; cd sub; claude --model x 'a first prompt'");
        server.wait_until_saved("--resume");
        nth_run(&server, 0);
        server.cut_power();
        server.ok(&["start"]);
        assert_eq!(nth_run(&server, 1), "sub plain --model x --resume s1");
    }
}

#[test]
fn an_agent_that_was_typed_at_a_prompt_is_typed_again_without_its_secrets() {
    let server = TestServer::start().with_probe(&["status", "workspace"]);
    server.script("agent", RECORDER);
    server.type_line(1, "mkdir sub; cd sub; FLAVOUR='sea salt' API_TOKEN=hunter2hunter2 agent --model x");
    server.wait_for(1, "started");
    assert_eq!(server.order("status.set-resume 1 agent --model x --resume s1"), "ok ()");
    server.shut_down();
    assert!(!fs::read_to_string(server.saved_file("session.json")).unwrap().contains("hunter2"));

    server.ok(&["start"]);
    assert_eq!(nth_run(&server, 1), "sub sea salt --model x --resume s1");
    server.ok(&["send-keys", "-t", "1", "C-d"]);
    server.wait_for(1, r"test\$$");
    server.shut_down();
    server.ok(&["start"]);
    server.ok(&["run", "true"]);
    assert_eq!(runs(&server).len(), 2, "one that the person has left stays ended");
}

#[test]
fn an_agent_that_a_shutdown_ends_first_still_resumes() {
    for first in [Signal::HUP, Signal::TERM] {
        let server = with_agent("agent --model x --resume s1");
        signal(&server.pane(2)["pid"], first);
        server.wait(2, &["--exit"]);
        server.shut_down();
        server.ok(&["start"]);
        assert_eq!(nth_run(&server, 1), "sub mint --model x --resume s1");
    }
}

#[test]
fn a_resume_that_is_in_doubt_is_shown_and_waits_for_a_key() {
    type Doubt = fn(&TestServer);
    let cases: [(&str, Doubt, &str); 3] = [
        ("agent --resume s1 --yes-to-all", |_| {}, "differs from what was running"),
        ("agent --resume s1", |server| drop(server.ok(&["plugin", "disable", "probe"])), "is no longer enabled"),
        (
            "agent --resume s1",
            |server| {
                fs::remove_dir_all(server.path("lp/state/audit")).unwrap();
                server.write("lp/state/audit", "a file where the folder should be");
            },
            "cannot write the audit log",
        ),
    ];
    for (resume, doubt, why) in cases {
        let server = with_agent(resume);
        server.cut_power();
        doubt(&server);
        server.ok(&["start"]);
        let screen = server.ok(&["capture-pane", "-t", "2", "-J"]);
        assert!(screen.contains(why) && screen.contains(resume), "{screen}");
        assert_eq!(server.pane(2)["alive"], false);
        server.ok(&["respawn-pane", "-t", "2"]);
        assert_eq!(nth_run(&server, 1), resume.replace("agent", "sub mint"));
    }
}

#[test]
fn a_resume_starts_by_itself_only_with_a_word_that_was_shown_and_granted() {
    let server = with_agent("agent --model x --resume s1");
    assert_has(server.ok(&["plugin", "inspect", "probe"]), "with `--resume` and an id added");
    server.ok(&["plugin", "revoke", "probe", "status", "--scope", "resume:--resume"]);
    assert_eq!(server.order("status.set-resume 2 agent --model x --resume second"), "ok ()");
    server.wait_until_saved("second");
    server.cut_power();
    server.ok(&["start"]);
    assert_has(server.ok(&["capture-pane", "-t", "2", "-J"]), "differs from what was running");
    assert_eq!(server.pane(2)["alive"], false);
}

#[test]
fn a_plugin_can_resume_only_what_is_running() {
    let server = with_agent("agent --resume s1");
    assert_has(server.order("status.set-resume 2 reboot --resume s1"), "denied: `reboot` is not running in pane 2");
}

#[test]
fn shells_that_are_hung_up_on_before_the_server_is_told_come_back() {
    let server = TestServer::start();
    for opening in [&["split-pane"][..], &["new-tab"], &["new-workspace"]] {
        let pane = server.open(opening).to_string();
        server.ok(&["run", "-t", &pane, "cd /usr"]);
    }
    let before = shape(&server);
    (1..=4).for_each(|pane| signal(&server.pane(pane)["pid"], Signal::HUP));
    server.ok(&["wait", "--exit", "-t", "1,2,3,4"]);
    server.shut_down();
    server.ok(&["start"]);
    (1..=4).for_each(|pane| drop(server.wait_for(pane, r"test\$$")));
    assert_eq!(shape(&server), before);
}

#[test]
fn a_shell_whose_folder_has_gone_starts_above_it_and_a_new_command_joins_what_came_back() {
    let server = TestServer::start();
    server.ok(&["run", "mkdir -p gone/deeper; cd gone/deeper"]);
    server.shut_down();
    fs::remove_dir_all(server.path("home/project/gone")).unwrap();
    assert_eq!(server.open(&["start", "--", "cat"]), 2);
    assert_has(server.wait_for(1, r"test\$$"), "gone/deeper has gone");
    assert_eq!(server.pane(1)["cwd"], json!(server.path("home/project")));
}

#[test]
fn a_session_that_was_ended_on_purpose_does_not_come_back() {
    type End = fn(&TestServer);
    let endings: [End; 4] = [
        |server| drop(server.ok(&["kill-server"])),
        |server| {
            server.shut_down();
            assert_has(server.ok(&["kill-server"]), "what was saved of it is discarded");
        },
        |server| {
            server.type_line(1, "exit");
            eventually("the session to end", || server.paths().session_names().is_empty().then_some(()));
        },
        |server| {
            server.write("lp/config.toml", "[recovery]\nrestore = false");
            server.ok(&["reload-config"]);
            server.shut_down();
        },
    ];
    for end in endings {
        let server = TestServer::start();
        server.ok(&["rename-pane", "old"]);
        server.wait_until_saved("\"old\"");
        end(&server);
        assert!(!server.saved_file("").exists());
        server.ok(&["start"]);
        assert_eq!(server.pane(1)["name"], Value::Null);
    }
}
