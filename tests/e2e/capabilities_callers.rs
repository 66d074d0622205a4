//! Caller handles, grants set to `ask`, and the order and death of tickets.

use crate::plugins_probe::assert_has;
use crate::support::{TestServer, eventually};

impl TestServer {
    fn answer_next(&self, answer: &str) {
        self.ok(&[answer, &self.next_approval()["id"].to_string()]);
    }

    fn wait_for_empty_queue(&self) {
        eventually("an empty queue", || self.json(&["approvals"]).get(0).is_none().then_some(()));
    }

    fn with_input_set_to_ask() -> Self {
        let server = Self::start().with_probe(&[]);
        server.ok(&["plugin", "grant", "probe", "pane-input", "--mode", "ask"]);
        server
    }

    /// Anything typed into the pane earlier would be on the screen that this returns.
    fn screen_after_more_typing(&self, pane: u32) -> String {
        self.type_line(pane, "echo later-$((6 * 7))");
        self.wait_for(pane, "later-42")
    }
}

#[test]
fn a_caller_handle_says_who_asked() {
    let server = TestServer::start().with_probe(&[]);
    assert_eq!(server.order("types.caller"), r#"ok ("the person", Some(1), true)"#);
    server.type_line(1, "lockpane probe types.caller");
    server.wait_for(1, r#"ok \("pane 1", Some\(1\), false\)"#);
}

#[test]
fn a_pane_cannot_borrow_a_plugins_right_to_read() {
    let server = TestServer::start().with_probe(&["pane-read"]);
    let other = server.shell();
    server.type_line(1, "echo secret-$((6 * 7))");
    server.wait_for(1, "secret-42");
    assert_has(server.order("for-caller pane-read.read-screen 1"), "secret-42");

    server.type_line(other, "lockpane probe for-caller pane-read.read-screen 1");
    assert_eq!(server.next_approval()["subject"], format!("pane:{other}"));
    server.answer_next("deny");
    assert!(!server.wait_for(other, r"pending\s+denied: ").contains("secret-42"));

    server.type_line(other, &format!("lockpane probe for-caller pane-read.read-screen {other}"));
    server.wait_for(other, "ok Screen");
}

#[test]
fn a_caller_lends_a_plugin_none_of_its_own_rights() {
    let server = TestServer::start().with_probe(&["pane-read:own"]);
    assert_has(server.order("for-caller pane-read.read-screen 1"), "denied: pane 1 is outside");
}

#[test]
fn a_read_set_to_ask_is_allowed_once_for_each_yes() {
    let server = TestServer::start().with_probe(&[]);
    server.ok(&["plugin", "grant", "probe", "pane-read", "--mode", "ask"]);
    server.post("pane-read.read-screen 1");
    server.answer_next("approve");
    assert_eq!(server.answers(2), ["pending", "ok null"]);
    server.post("pane-read.read-screen 1 ; pane-read.read-screen 1");
    let answers = server.answers(4);
    assert!(answers[2].starts_with("ok Screen") && answers[3] == "pending", "{answers:?}");
}

#[test]
fn tickets_for_one_pane_run_in_the_order_issued() {
    let server = TestServer::start().with_probe(&["pane-input"]);
    let pane = server.open(&["new-tab", "--", "cat"]);
    let steps: Vec<String> = (0..30).map(|n| format!("pane-input.send {pane} word{n}")).collect();
    assert_eq!(server.order(&steps.join(" ; ")).matches("ok null").count(), 30);
    server.wait_for(pane, r"(?s)word29.*word29");
    let history = server.ok(&["capture-pane", "-t", &pane.to_string(), "--scrollback"]);
    let first_seen: Vec<_> = (0..30).map(|n| history.find(&format!("word{n}\n")).unwrap()).collect();
    assert!(first_seen.is_sorted(), "{history}");
}

#[test]
fn a_later_ticket_waits_behind_one_that_waits_for_the_person() {
    let server = TestServer::with_input_set_to_ask();
    server.post("pane-input.send 1 first ; pane-input.send 1 second");
    server.wait_for_log("issued pane-input.send 1 second");
    assert_eq!(server.json(&["approvals"]).as_array().unwrap().len(), 1);
    assert_has(server.next_approval(), "first");
    server.answer_next("deny");
    assert_has(server.next_approval(), "second");
    server.answer_next("approve");
    let answers = server.answers(2);
    assert!(answers[0].starts_with("denied: ") && answers[1] == "ok null", "{answers:?}");
    assert!(!server.wait_for(1, "second").contains("first"));
}

#[test]
fn a_ticket_dies_with_its_grant_its_instance_or_the_panes_occupant() {
    type End = fn(&TestServer);
    let ends: [(&str, End); 4] = [
        ("the grant", |server| drop(server.ok(&["plugin", "revoke", "probe", "pane-input"]))),
        ("the instance", |server| server.post("panic on-purpose")),
        ("the plugin", |server| drop(server.ok(&["plugin", "disable", "probe"]))),
        ("the occupant", |server| server.type_line(1, "sh")),
    ];
    for (case, end) in ends {
        let server = TestServer::with_input_set_to_ask();
        server.post("pane-input.send 1 withdrawn");
        let id = server.next_approval()["id"].to_string();
        end(&server);
        server.wait_for_empty_queue();
        server.fails(1, &["approve", &id]);
        assert!(!server.screen_after_more_typing(1).contains("withdrawn"), "{case}");
    }
}

#[test]
fn a_ticket_and_a_handle_die_with_their_caller() {
    let server = TestServer::with_input_set_to_ask();
    let run = server.spawn(&["probe", "hold"]);
    server.wait_for_log("holding");
    server.post("for-held pane-input.send 1 withdrawn");
    server.next_approval();
    drop(run);
    server.wait_for_log("cancelled");
    server.wait_for_empty_queue();
    server.post("for-held pane-input.send 1 withdrawn");
    assert!(server.answers(2).iter().all(|answer| answer == "denied: the person has gone"));
    assert!(!server.screen_after_more_typing(1).contains("withdrawn"));
}
