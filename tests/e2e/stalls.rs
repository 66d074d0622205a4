//! While one caller's work is slow or stuck, the person's keys still echo in another pane.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::process::Signal;
use serde_json::json;

use crate::hooks_stand_in::StandIn;
use crate::plugins_probe::assert_has;
use crate::support::outage::signal;
use crate::support::{TestClient, TestServer, eventually};

/// A client that shows pane 1, where a shell waits for a line.
struct Typist {
    client: TestClient,
    words: Cell<u32>,
}

impl Typist {
    fn at(server: &TestServer) -> Self {
        server.ok(&["focus-pane", "-t", "1"]);
        Self { client: server.attach_to_prompt(100, 30), words: Cell::new(0) }
    }

    /// Each word waits for the last one's echo, so that the later ones are typed after the slow work has begun.
    #[track_caller]
    fn assert_echoes(&self) {
        for _ in 0..20 {
            let word = format!("word-{}.", self.words.replace(self.words.get() + 1));
            self.client.send(format!("\x15{word}"));
            self.client.wait_for_text(&word);
        }
    }
}

fn make_pipe(path: &Path) {
    let _ = fs::remove_file(path);
    mknodat(CWD, path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0).unwrap();
}

fn pane_count(server: &TestServer) -> u64 {
    server.json(&["info"])["panes"].as_u64().unwrap()
}

#[test]
fn a_pattern_that_takes_long_to_match_holds_up_only_its_caller() {
    let server = TestServer::start();
    let file = server.write("letters", "ab".repeat(9_000));
    let pane = server.open(&["new-tab", "-d", "--size", "200x100", "--", "cat", file.to_str().unwrap(), "-"]);
    server.wait_for(pane, "abab");
    let typist = Typist::at(&server);
    let mut slow = server.socket();
    slow.send(
        json!({ "id": 1, "method": "wait", "params": { "pane": pane, "match": r"(?:[ab\n]?){50000}[0-9]{40}" } }),
    );
    typist.assert_echoes();
    assert!(!slow.has_answer());
    assert_has(server.wait(pane, &["--match", "ba"]), "ba");
}

#[test]
fn many_waits_on_a_busy_pane_leave_room_for_keys_and_are_all_answered() {
    let server = TestServer::start();
    let script = "while [ ! -e ~/stop ]; do seq 2000; done; echo finished; cat";
    let pane = server.open(&["new-tab", "-d", "--", "sh", "-c", script]);
    let typist = Typist::at(&server);
    let mut waits = Vec::from_iter((0..250).map(|_| server.socket()));
    for wait in &mut waits {
        wait.send(json!({ "id": 1, "method": "wait", "params": { "pane": pane, "match": "finished" } }));
    }
    typist.assert_echoes();
    server.write("home/stop", "");
    for wait in &mut waits {
        assert_has(wait.next()["result"].to_string(), "finished");
    }
}

#[test]
fn a_hook_whose_folder_is_absurdly_long_is_blocked_with_the_reason() {
    let server = TestServer::start();
    let agent = StandIn::start(&server, "claude");
    let typist = Typist::at(&server);
    let payload = json!({ "tool_name": "Bash", "tool_input": { "command": "ls" }, "cwd": "/a".repeat(128 << 10) });
    let call = agent.run(&agent.command("tool"), payload.to_string());
    typist.assert_echoes();
    let ran = call.finish();
    assert_eq!(ran.status, 2);
    assert_has(ran.stderr, "is over the limit of 4096 bytes");

    // The host has a limit of its own, for plugins that have none.
    let mut socket = server.socket();
    let resource = json!({ "type": "command", "id": "ls" });
    let (subject, context) = (json!({ "type": "agent", "id": "any" }), json!({ "cwd": "/a".repeat(128 << 10) }));
    let params =
        json!({ "subject": subject, "action": { "name": "execute" }, "resource": resource, "context": context });
    socket.send(json!({ "method": "evaluate", "params": params }));
    assert_has(&socket.next()["error"]["message"], "a folder's path is limited to 4 KiB");
}

#[test]
fn a_pipe_in_place_of_a_layout_or_the_config_is_refused() {
    let server = TestServer::start();
    let typist = Typist::at(&server);
    let mut socket = server.socket();
    make_pipe(&server.path("layout.toml"));
    make_pipe(&server.path("lp/config.toml"));
    let layout = json!({ "method": "open-layout", "params": { "layout": server.path("layout.toml") } });
    for call in [layout, json!({ "method": "reload-config", "params": {} })] {
        socket.send(call);
        typist.assert_echoes();
        assert_has(&socket.next()["error"]["message"], "pipe");
    }
    assert_has(server.fails(1, &["-s", "other", "start"]), "pipe");
    fs::remove_file(server.path("lp/config.toml")).unwrap();
}

#[test]
fn an_action_waits_for_a_stalled_audit_log_and_nothing_else_does() {
    let server = TestServer::start();
    let asker = server.shell();
    server.type_line(asker, "lockpane new-tab -d -- cat; echo first=$?");
    server.wait_for(asker, "first=0");
    let typist = Typist::at(&server);

    // With no head, the writer opens the newest file to read it. Opening a pipe blocks, as a stalled disk does.
    make_pipe(&fs::read_dir(server.path("lp/state/audit")).unwrap().next().unwrap().unwrap().path());
    fs::remove_file(server.path("lp/data/audit.head")).unwrap();
    let before = pane_count(&server);
    server.type_line(asker, "lockpane new-tab -d -- cat; echo second=$?");
    server.wait_for(asker, r"second=\$\?");
    typist.assert_echoes();
    assert_eq!(pane_count(&server), before);
    assert!(!server.screen(asker).contains("\nsecond="), "it must still be waiting");
    server.cut_power();
}

#[test]
fn an_action_is_refused_while_another_session_holds_the_audit_lock_and_keys_still_echo() {
    let server = TestServer::start();
    let asker = server.shell();
    server.type_line(asker, "lockpane new-tab -d -- cat; echo first=$?");
    server.wait_for(asker, "first=0");
    let typist = Typist::at(&server);
    let head = File::open(server.path("lp/data/audit.head")).unwrap();
    head.lock().unwrap();
    let before = pane_count(&server);
    server.type_line(asker, "lockpane new-tab -d -- cat; echo second=$?");
    typist.assert_echoes();
    assert_has(server.wait_for(asker, "second=[1-9]"), "audit log");
    assert_eq!(pane_count(&server), before);
}

#[test]
fn a_stalled_log_holds_up_nothing() {
    let server = TestServer::new().config("[log]\nlevel = \"debug\"\n").started();
    let typist = Typist::at(&server);
    for log in fs::read_dir(server.path("lp/state/logs/sessions/default")).unwrap() {
        make_pipe(&log.unwrap().path());
    }
    server.attach(80, 24).wait_for_text("test$");
    let pane = server.open(&["new-tab", "-d", "--", "echo", "logged"]);
    assert_eq!(pane, 2);
    typist.assert_echoes();
    server.cut_power();
}

#[test]
fn a_new_tab_waits_for_a_stopped_keeper_by_itself() {
    let server = TestServer::start();
    let typist = Typist::at(&server);
    let keeper = server.json(&["info"])["keeper_pid"].clone();
    let mut opening = server.socket();
    signal(&keeper, Signal::STOP);
    opening.send(json!({ "method": "new-tab", "params": { "command": ["cat"], "no_focus": true } }));
    typist.assert_echoes();
    let answer = opening.next();
    signal(&keeper, Signal::CONT);
    assert_has(&answer["error"]["message"], "has been stopped by a signal");
    assert_eq!(server.open(&["new-tab"]), 2);
}

#[test]
fn keys_that_follow_a_new_tab_wait_for_it() {
    let server = TestServer::start();
    let client = server.attach_to_prompt(100, 30);
    client.send("\x02cecho in-pane-$LOCKPANE_PANE\r");
    client.wait_for_text("in-pane-2");
    assert_eq!(server.screen(1).trim(), "test$");
}

#[test]
fn keys_echo_between_the_tabs_of_a_large_layout() {
    let server = TestServer::start();
    let typist = Typist::at(&server);
    let tabs = |count: usize| server.write("many.toml", "[[tabs]]\ncommand = ['cat']\n".repeat(count));
    assert_has(server.fails(1, &["open-layout", "-d", tabs(1000).to_str().unwrap()]), "900");
    assert_eq!(pane_count(&server), 1);

    let opening = server.spawn(&["open-layout", "-d", tabs(300).to_str().unwrap()]);
    let keeper = server.json(&["info"])["keeper_pid"].clone();
    let children = format!("/proc/{keeper}/task/{keeper}/children");
    let started = || fs::read_to_string(&children).unwrap().split_whitespace().count();
    eventually("the layout's first programs", || (started() > 5).then_some(()));
    signal(&keeper, Signal::STOP);
    typist.assert_echoes();
    signal(&keeper, Signal::CONT);
    assert_eq!(opening.finish().status, 0);
    assert_eq!(pane_count(&server), 301);
}
