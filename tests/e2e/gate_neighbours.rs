//! What one caller does cannot hold up the person, fill the log, or pass to a caller that comes after it.

use std::fs;

use serde_json::Value;

use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::{TestServer, eventually};

/// A stand-in agent that writes each line that it is given to the file `received`.
fn listening_agent(server: &TestServer, state: &str) -> String {
    let script = format!(r"printf '\033]7501;state={state}:app=stand-in\a'; cat > received");
    let pane = server.open(&["new-tab", "--", "bash", "-c", &script]);
    server.wait(pane, &["--until", state]);
    pane.to_string()
}

#[track_caller]
fn wait_for_received(server: &TestServer, expected: &str) {
    let read = || fs::read_to_string(server.path("home/project/received")).ok();
    assert_eq!(eventually("the prompts", || read().filter(|text| text.len() >= expected.len())), expected);
}

fn approve_next(server: &TestServer) {
    server.ok(&["approve", &server.next_approval()["id"].to_string()]);
}

fn records(server: &TestServer, subject: &str) -> Vec<Value> {
    let printed = server.ok(&["audit", "--json", "--subject", subject, "--outcome", "denied,withdrawn"]);
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn an_unanswered_prompt_delays_none_of_the_persons_and_is_sent_whole_after_a_yes() {
    let server = TestServer::start().with_probe(&[]);
    server.ok(&["plugin", "grant", "probe", "pane-input", "--mode", "ask"]);
    let pane = listening_agent(&server, "idle");
    server.type_line(1, &format!("lockpane prompt -t {pane} one & lockpane prompt -t {pane} one; wait"));
    server.next_approval();
    server.post(&format!("pane-input.prompt {pane} two"));
    eventually("both to be asked about", || server.json(&["approvals"]).get(1).cloned());

    server.ok(&["prompt", "-t", &pane, "--timeout", "30", "mine"]);
    wait_for_received(&server, "mine\n");
    for expected in ["mine\none\n", "mine\none\none\n"] {
        let is_panes = |request: &&Value| request["subject"] == "pane:1";
        let request =
            eventually("its request", || server.json(&["approvals"]).as_array()?.iter().find(is_panes).cloned());
        server.ok(&["approve", &request["id"].to_string()]);
        wait_for_received(&server, expected);
    }
    approve_next(&server);
    wait_for_received(&server, "mine\none\none\ntwo\n");
}

#[test]
fn a_prompt_that_would_wait_for_a_turn_is_asked_about_before_it_holds_the_queue() {
    let server = TestServer::start();
    let pane = listening_agent(&server, "working");
    server.type_line(1, &format!("lockpane prompt -t {pane} --wait theirs; echo status=$?"));
    let request = server.next_approval();
    server.ok(&["prompt", "-t", &pane, "--timeout", "30", "mine"]);
    server.ok(&["deny", &request["id"].to_string()]);
    assert_has(server.wait_for(1, "status=3"), "the person said no");
    wait_for_received(&server, "mine\n");
}

#[test]
fn calling_in_a_loop_after_a_no_is_counted_and_not_listed() {
    let server = TestServer::start().with_probe(&[]);
    server.ok(&["plugin", "grant", "probe", "pane-read", "--mode", "ask"]);
    server.post("pane-read.read-screen 1");
    server.ok(&["deny", &server.next_approval()["id"].to_string()]);
    for _ in 0..6 {
        let answers = server.order(&["pane-read.read-screen 1"; 25].join(" ; "));
        assert_eq!(answers.matches("the person has just said no").count(), 25);
    }
    let listed = records(&server, "probe");
    assert!(listed.len() < 25 && listed[listed.len() - 1]["times"] == 128, "{listed:#?}");

    // Nor does it help to make each call a different one.
    let calls: Vec<String> = (0..600).map(|number| format!("files.read /nowhere/{number}")).collect();
    server.ok(&["plugin", "grant", "probe", "files"]);
    for some in calls.chunks(50) {
        assert_eq!(server.order(&some.join(" ; ")).matches("denied: ").count(), 50);
    }
    let listed = records(&server, "probe");
    assert!(listed.len() < 300, "{}", listed.len());
    assert_has(&listed[listed.len() - 1]["reason"], "counted and not listed");
}

#[test]
fn calling_in_a_loop_against_a_deny_rule_is_counted_and_not_listed() {
    let rule =
        "[[plugins.guard.rule]]\nid = 'marker'\nverdict = 'deny'\nreason = 'No markers'\ncommands = ['touch marker']";
    let server = TestServer::new().config(rule).started();
    server.type_line(1, "for n in {1..40}; do lockpane new-tab -- touch marker 2>/dev/null; done; echo tried-$n");
    server.wait_for(1, "tried-40");
    let listed = records(&server, "pane:1");
    assert_eq!((listed.len(), listed[16]["times"].as_u64()), (17, Some(32)));
}

#[test]
fn a_plugin_that_takes_anothers_name_does_not_get_its_panes() {
    let grants = ["commands", "pane-control:own", "pane-read:own"];
    let other = with_manifest(probe(), &MANIFEST.replace("whatever call", "any call"));
    let replacements: [&dyn Fn(&TestServer); 3] = [
        &|server| {
            server.ok(&["plugin", "remove", "probe"]);
            server.install(&other, &grants);
        },
        &|server| drop(server.install(&other, &grants)),
        &|server| {
            server.wait_until_saved("probe");
            server.shut_down();
            server.ok(&["plugin", "remove", "probe"]);
            server.install(&other, &grants);
            server.ok(&["start"]);
        },
    ];
    for replace in replacements {
        let server = TestServer::start();
        server.install(probe(), &grants);
        assert_eq!(server.order("pane-control.open 0"), "ok 2");
        for step in ["disable", "enable"] {
            server.ok(&["plugin", step, "probe"]);
        }
        server.ok(&["restart-server"]);
        assert_has(server.order("pane-read.read-text 2"), "ok ");
        replace(&server);
        assert!(server.pane(2).is_object());
        assert_has(server.order("pane-read.read-text 2"), "denied: pane 2 is outside");
    }
}
