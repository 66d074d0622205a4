//! `lockpane demo`, followed as its tour says.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{TestClient, TestServer};

fn demo(cols: u16, rows: u16) -> (TestServer, TestClient) {
    let mut server = TestServer::new();
    fs::create_dir(server.path("tmp")).unwrap();
    server.env.insert("TMPDIR".into(), server.path("tmp").to_str().unwrap().into());
    let client = server.in_terminal(cols, rows, &["demo"]);
    client.wait_for_text("scripted stand-ins");
    (server, client)
}

fn is_gone(server: &TestServer) -> bool {
    fs::read_dir(server.path("tmp")).unwrap().next().is_none()
}

#[test]
fn the_tour_drives_the_detector_the_queue_the_guard_and_the_fix_card() {
    let (server, mut client) = demo(80, 24);
    client.wait_for("both to be blocked", |screen| screen.contains("needs-input") && screen.contains("needs-approval"));

    client.type_line("./run-tests");
    client.wait_for_text("fix it?");
    client.prefix("E");
    assert!(client.wait_for_text("Enter run").contains("bash run-tests"));
    client.send("\r");
    client.wait_for_text("3 sample tests passed");

    client.prefix("i");
    client.wait_for_text("Ask about pane 1");
    client.type_line("why?");
    client.wait_for_text("I am a scripted stand-in");

    client.prefix("2");
    client.wait_for_text("Update the snapshot? [y/n]");
    client.send("y");
    client.wait_for_text("You said yes");

    client.prefix("3");
    client.wait_for_text("C-b y yes");
    client.prefix("y");
    client.wait_for_text("You allowed it");

    client.prefix("d");
    client.wait_for_text("The demo and its folder are gone");
    assert_eq!(client.wait_for_exit(), 0);
    assert!(is_gone(&server) && !server.path("lp/state").exists());
}

#[test]
fn a_signal_ends_the_demo_and_leaves_nothing() {
    let (server, mut client) = demo(200, 50);
    kill_process(Pid::from_raw(client.pid() as i32).unwrap(), Signal::HUP).unwrap();
    assert_eq!(client.wait_for_exit(), 129);
    assert!(is_gone(&server));
}

#[test]
fn the_demo_needs_a_terminal() {
    assert!(TestServer::new().fails(2, &["demo"]).contains("needs a terminal"));
}
