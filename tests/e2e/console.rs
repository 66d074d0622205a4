//! The attention queue, the peek, liveness and the bell.

use lockpane_term::Event;

use crate::support::{TestServer, eventually};
use crate::ui::declare;

/// A pane in a tab of its own that shows `inside NAME`, and answers each line.
fn listener(server: &TestServer, name: &str) -> u32 {
    let script = format!("echo inside {name}; while read -r line; do echo {name} took $line; done");
    let pane = server.open(&["new-tab", "--no-focus", "--", "sh", "-c", &script]);
    server.wait_for(pane, "inside");
    pane
}

#[test]
fn one_key_goes_through_agents_and_the_gates_requests_by_longest_wait() {
    let server = TestServer::start().config("[ui]\nnotify = []");
    let client = server.attach_to_prompt(120, 40);
    declare(&server, listener(&server, "ended"), "ended", "done", "");
    declare(&server, listener(&server, "early"), "early", "needs-input", "");
    server.open(&[
        "new-tab",
        "--no-focus",
        "--",
        "sh",
        "-c",
        "echo inside asker; lockpane send-keys -t 1 knock; read x",
    ]);
    server.next_approval();
    declare(&server, listener(&server, "late"), "late", "needs-approval", "");
    client.wait_for_text("▲ late");

    for shown in ["inside early", "knock", "inside late", "inside ended", "inside early"] {
        client.prefix("a");
        client.wait_for_text(shown);
    }
    assert_eq!(server.json(&["approvals"]).as_array().unwrap().len(), 1);
}

#[test]
fn from_a_waiting_pane_that_was_reached_otherwise_the_key_goes_to_the_longest_wait() {
    let server = TestServer::start().config("[ui]\nnotify = []");
    let client = server.attach_to_prompt(120, 40);
    for (name, state) in [("early", "needs-input"), ("late", "needs-input"), ("ended", "done")] {
        declare(&server, listener(&server, name), name, state, "Which one?");
    }
    server.ok(&["focus-pane", "-t", "3"]);
    client.wait_for_text("inside late");
    client.prefix("a");
    client.wait_for_text("inside early");

    let listed = server.ok(&["approvals"]);
    assert!(listed.contains("early in pane 2 is at a dialog of its own: Which one?"), "{listed}");
    assert!(listed.contains("late in pane 3") && !listed.contains("ended") && !listed.contains("Nothing"), "{listed}");
}

#[test]
fn a_peek_shows_an_agent_and_sends_it_keys_while_the_focus_stays() {
    let server = TestServer::start();
    let client = server.attach_to_prompt(80, 24);
    client.prefix("v");
    client.wait_for_text("no agent to peek at");
    let (calm, asking) = (listener(&server, "calm"), listener(&server, "asking"));
    declare(&server, calm, "calm", "done", "");
    declare(&server, asking, "asking", "needs-input", "");

    client.prefix("v");
    client.wait_for_text("inside asking");
    client.send("blue\r");
    client.wait_for_text("asking took blue");
    client.send("\t");
    client.wait_for_text("inside calm");
    server.wait(calm, &["--until", "idle"]);
    client.send("\x03");
    client.wait_for_absence("Peek");
    client.type_line("echo still-$((6 * 7))");
    assert!(!server.wait_for(1, "still-42").contains("blue"));
    assert!(!server.screen(calm).contains("took"));
}

#[test]
fn liveness_is_told_apart_from_state() {
    let server = TestServer::start();
    let client = server.attach_to_prompt(120, 40);
    let script = "lockpane report --agent frozen --state working; read x; kill -STOP $$; exit 9";
    let pane = server.open(&["new-tab", "--no-focus", "--", "sh", "-c", script]);
    server.wait(pane, &["--until", "working"]);
    assert_eq!(server.json(&["agents"])[0]["liveness"], "active");
    server.type_line(pane, "");
    let row =
        eventually("a stop", || Some(server.json(&["agents"])[0].clone()).filter(|row| row["liveness"] == "stopped"));
    assert_eq!(row["state"], "working");
    client.resize(121, 40);
    client.wait_for_text("stopped by a signal");
    server.type_line(1, &format!("kill -CONT {}", server.pane(pane)["pid"]));
    assert!(client.wait_for_text("exited 9").contains("■ frozen"));
}

#[test]
fn the_bell_rings_for_an_agent_out_of_sight() {
    let server = TestServer::new().config("[ui]\nnotify = ['bell']").started();
    let client = server.attach_to_prompt(80, 24);
    declare(&server, listener(&server, "hidden"), "hidden", "needs-input", "Which?");
    client.wait_until("the bell", |outer| outer.terminal.take_events().contains(&Event::Bell).then_some(()));
    assert!(!client.text().contains("Which?"));
}

#[test]
fn without_detect_the_list_says_why_it_is_empty_and_a_seen_turn_stays_seen() {
    let server = TestServer::start();
    let client = server.attach_to_prompt(120, 40);
    server.open(&["new-tab", "--no-focus", "--", "sh", "-c", r"printf '\033]7501;state=done:app=a\007'; read x"]);
    server.wait(2, &["--until", "done"]);
    client.prefix("a");
    server.wait(2, &["--until", "idle"]);
    client.prefix("p");
    client.wait_for_text("test$");

    server.ok(&["plugin", "disable", "detect"]);
    client.wait_for_text("The detect plugin is");
    assert!(server.ok(&["agents"]).contains("lockpane plugin enable detect"));
    server.ok(&["plugin", "enable", "detect"]);
    assert_eq!(eventually("a state", || server.pane(2)["state"].as_str().map(String::from)), "idle");
}
