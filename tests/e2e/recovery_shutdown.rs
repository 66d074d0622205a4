//! A shutdown reaches the panes' programs before the server, and some of them then exit with status 0.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::outage::{signal, wait_until_gone};
use crate::support::{TestServer, eventually};

const POLITE: &str = "trap 'exit 0' TERM; echo ready; while true; do read -r -t 0.02; done";

/// Panes 1 to `count`, each with a program that ends well when it is told to.
fn polite_panes(count: u32) -> TestServer {
    let server = TestServer::new();
    server.script("polite", POLITE);
    server.ok(&["start", "--", "polite"]);
    (2..=count).for_each(|_| drop(server.ok(&["new-tab", "--", "polite"])));
    (1..=count).for_each(|pane| drop(server.wait_for(pane, "ready")));
    server
}

fn ids(server: &TestServer) -> Value {
    server.json(&["list-panes"]).as_array().unwrap().iter().map(|pane| pane["id"].clone()).collect()
}

fn end_programs(server: &TestServer, panes: &[u32]) {
    let pids: Vec<Value> = panes.iter().map(|&pane| server.pane(pane)["pid"].clone()).collect();
    pids.iter().for_each(|pid| signal(pid, Signal::TERM));
    eventually("the panes to close", || panes.iter().all(|&pane| server.pane(pane).is_null()).then_some(()));
}

#[test]
fn panes_that_end_well_just_before_the_server_is_told_come_back() {
    let cases: [(u32, &[u32], bool, &str); 5] = [
        // (panes, those that end first, whether they have just been typed into, who is told next)
        (1, &[1], true, "server_pid"),
        (3, &[1, 2, 3], false, "server_pid"),
        (3, &[1, 2, 3], true, "server_pid"),
        (3, &[2], false, "server_pid"),
        (2, &[1, 2], false, "keeper_pid"),
    ];
    for case @ (count, ending, is_typed_into, next) in cases {
        let server = polite_panes(count);
        let (before, info) = (ids(&server), server.json(&["info"]));
        ending.iter().filter(|_| is_typed_into).for_each(|&pane| server.type_line(pane, "go on"));
        end_programs(&server, ending);
        signal(&info[next], Signal::TERM);
        wait_until_gone(&info["keeper_pid"]);
        server.ok(&["start"]);
        assert_eq!(ids(&server), before, "{case:?}");
        assert!(server.screen(ending[0]).contains("Press Enter to run this again"), "{case:?}");
    }
}

#[test]
fn a_shell_that_a_shutdown_ends_comes_back_and_one_that_was_told_to_exit_does_not() {
    let server = TestServer::start();
    let (info, shell) = (server.json(&["info"]), server.pane(1)["pid"].clone());
    server.ok(&["rename-pane", "precious"]);
    server.ok(&["run", "trap 'exit 0' TERM"]);
    // Bash puts a trap off if the signal comes just before it starts to read a line.
    eventually("the pane to close", || {
        signal(&shell, Signal::TERM);
        server.pane(1).is_null().then_some(())
    });
    signal(&info["server_pid"], Signal::TERM);
    wait_until_gone(&info["keeper_pid"]);
    server.ok(&["start"]);
    assert_eq!(server.pane(1)["name"], "precious");

    let other = server.shell();
    server.type_line(other, "exit");
    eventually("the pane to close", || server.pane(other).is_null().then_some(()));
    server.shut_down();
    server.ok(&["start"]);
    assert_eq!(ids(&server), json!([1]));
}

#[test]
fn with_no_shutdown_the_session_ends_and_is_discarded() {
    let server = polite_panes(1);
    let keeper = server.json(&["info"])["keeper_pid"].clone();
    end_programs(&server, &[1]);
    wait_until_gone(&keeper);
    assert!(!server.saved_file("").exists());
}

#[test]
fn a_start_does_not_wait_to_see_whether_a_shutdown_follows() {
    let server = polite_panes(2);
    end_programs(&server, &[1, 2]);
    assert_eq!(server.ok(&["start"]), "1\n");
    server.wait_for(1, r"test\$$");
    assert_eq!(ids(&server), json!([1]));
}
