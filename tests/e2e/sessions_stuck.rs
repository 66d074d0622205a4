//! A session that is killed, stopped or out of descriptors says so, and can always be ended.

use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use crate::plugins_probe::assert_has;
use crate::support::outage::{is_running, signal};
use crate::support::{BINARY, TestServer, eventually};

#[test]
fn everyone_is_told_when_the_keeper_is_killed() {
    let server = TestServer::start();
    server.ok(&["rename-pane", "precious"]);
    let mut client = server.attach_to_prompt(300, 24);
    let listener = server.spawn(&["listen", "--after", "0"]);
    listener.next_line();
    signal(&server.json(&["info"])["keeper_pid"], Signal::KILL);

    let cause = "its keeper process was killed";
    assert_eq!(client.wait_for_exit(), 1);
    assert_has(client.text(), cause);
    let listened = listener.finish();
    assert!(listened.status == 1 && listened.stderr.contains(cause), "{listened:?}");
    assert_has(server.fails(1, &["info"]), "start it with `lockpane`, which brings back what was saved");
    server.ok(&["start"]);
    assert_eq!(server.pane(1)["name"], "precious");
}

#[test]
fn every_command_names_a_stopped_server_and_the_cure() {
    let server = TestServer::start();
    let pid = server.json(&["info"])["server_pid"].clone();
    let mut attached = server.attach_to_prompt(300, 24);
    let listener = server.spawn(&["listen", "--after", "0"]);
    listener.next_line();
    signal(&pid, Signal::STOP);

    let (cure, long) = (format!("stopped by a signal; `kill -CONT {pid}`"), "x".repeat(100_000));
    let commands: [&[&str]; 9] = [
        &["info"],
        &["start"],
        &["wait", "--match", "never", "--timeout", "2"],
        &["send-keys", "-l", &long, &long, &long, &long, &long, &long],
        &["restart-server"],
        &["worktree", "list"],
        &["plugin", "list"],
        &["policy", "check", "ls"],
        &["record"],
    ];
    for ran in commands.map(|args| server.spawn(args)).into_iter().chain([listener]).map(|command| command.finish()) {
        assert!(ran.status == 1 && ran.stderr.contains(&cure), "{ran:?}");
    }
    let hook = server.command(&["hook", "claude", "tool"]).env("LOCKPANE_PANE", "1").output().unwrap();
    assert!(hook.status.code() == Some(2) && String::from_utf8_lossy(&hook.stderr).contains(&cure), "{hook:?}");
    let listed = server.run(&["list-sessions"]);
    assert!(listed.stdout.contains("default") && listed.stderr.contains(&cure), "{listed:?}");
    attached.send("x");
    let mut late = server.attach(300, 24);
    [&attached, &late].iter().for_each(|client| drop(client.wait_for_text(&cure)));

    signal(&pid, Signal::CONT);
    assert_eq!([attached.wait_for_exit(), late.wait_for_exit()], [1, 1]);
    assert_eq!(server.json(&["info"])["server_pid"], pid);
}

#[test]
fn a_call_that_needs_a_stopped_keeper_names_it() {
    let server = TestServer::start();
    let pid = server.json(&["info"])["keeper_pid"].clone();
    signal(&pid, Signal::STOP);
    assert_has(server.fails(1, &["new-tab"]), "keeper of session `default` has been stopped by a signal");
    signal(&pid, Signal::CONT);
    server.ok(&["info"]);
}

#[test]
fn kill_server_works_whatever_is_stopped() {
    for stopped in [&["server_pid"][..], &["keeper_pid"], &["server_pid", "keeper_pid"]] {
        let server = TestServer::start();
        server.wait_until_saved("panes");
        let (info, shell) = (server.json(&["info"]), server.pane(1)["pid"].clone());
        stopped.iter().for_each(|key| signal(&info[key], Signal::STOP));
        server.ok(&["kill-server"]);
        assert!(![&info["server_pid"], &info["keeper_pid"], &shell].into_iter().any(is_running), "{stopped:?}");
        assert!(!server.saved_file("").exists() && server.json(&["list-sessions"]) == json!([]));
        assert_has(server.ok(&["audit"]), "kill-server");
    }
}

#[test]
fn a_pane_cannot_end_a_session_whose_server_cannot_ask_the_person() {
    let server = TestServer::start();
    let info = server.json(&["info"]);
    let pid = &info["server_pid"];
    let wait = "until [ -e go ]; do read -t 0.02; done";
    server.type_line(1, &format!("{wait}; kill -STOP {pid}; lockpane kill-server; echo status-$?; kill -CONT {pid}"));
    server.write("home/project/go", "");
    eventually("the refusal", || server.run(&["capture-pane"]).stdout.contains("status-1").then_some(()));
    assert!(is_running(&info["keeper_pid"]));
}

#[test]
fn a_server_out_of_descriptors_says_so_and_can_be_ended() {
    let server = TestServer::new();
    let mut start = Command::new("bash");
    start.args(["-c", "ulimit -n 128; exec \"$0\" start", BINARY]).env_clear().envs(&server.env);
    assert!(start.current_dir(server.path("home")).output().unwrap().status.success());
    let refused = (0..128).map(|_| server.run(&["new-tab", "--", "cat"])).find(|ran| ran.status != 0).unwrap();
    assert_has(refused.stderr, "too many files open; close a pane");
    server.ok(&["kill-pane", "-t", "2"]);

    let keeper = server.json(&["info"])["keeper_pid"].clone();
    let mut hogs = Vec::new();
    let refused = eventually("a refusal", || {
        hogs.push(UnixStream::connect(server.paths().socket("default")).unwrap());
        Some(server.run(&["info"])).filter(|ran| ran.status != 0)
    });
    assert_has(refused.stderr, "too many files open (`ulimit -n` gives it 128)");
    server.ok(&["kill-server"]);
    assert!(!is_running(&keeper));
}
