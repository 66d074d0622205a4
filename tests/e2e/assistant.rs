//! The `assistant` capability. The probe serves, and a second copy of it, `asker`, asks.

use crate::plugins_probe::{assert_has, probe_named};
use crate::support::{TestServer, eventually};

fn with_both(asker_grants: &[&str]) -> TestServer {
    let server = TestServer::start().without_other_servers().with_probe(&["assistant:serve", "pane-read"]);
    server.install(&probe_named("asker"), &[&["commands", "assistant:ask"], asker_grants].concat());
    server
}

#[track_caller]
fn ask(server: &TestServer, order: &str) -> String {
    server.ok(&["asker"].into_iter().chain(order.split(' ')).collect::<Vec<_>>()).trim_end().to_owned()
}

#[track_caller]
fn wait_for_asker(server: &TestServer, text: &str) -> String {
    eventually(text, || Some(server.ok(&["plugin", "logs", "asker"])).filter(|log| log.contains(text)))
}

#[test]
fn an_answer_comes_in_pieces_and_then_whole_and_the_log_holds_no_secret() {
    let server = with_both(&[]);
    let text = "one,two,PASSWORD=hunter2";
    assert_eq!(ask(&server, &format!("assistant.ask 0 {text}")), format!("ok \"{text}\""));
    let log = wait_for_asker(&server, "answer ok");
    let before_outcome = log.split("answer ok").next().unwrap().lines();
    let pieces: String = before_outcome.filter_map(|line| Some(line.split_once(" piece ")?.1)).collect();
    assert_eq!(pieces, "one,two,PASSWORD=[masked]");

    let audit = server.ok(&["audit", "--json"]);
    assert_has(&audit, "chat: one,two,PASSWORD=[masked]");
    assert!(!audit.contains("hunter2"), "{audit}");
}

#[test]
fn a_question_is_one_trace_from_the_caller_through_both_plugins() {
    let server = with_both(&[]);
    ask(&server, "assistant.ask 0 hello");
    let steps = [
        "server: the person calls invoke asker",
        "plugin: asker is called: on-run",
        "to probe: chat, 5 bytes",
        "plugin: probe is called: on-ask",
        "is answered",
        "plugin: asker says: answer ok",
        "server: invoke asker ends",
    ];
    crate::diagnosis::assert_last_trace(&server, &steps);
}

#[test]
fn each_role_needs_its_own_name_and_exactly_one_plugin_serves() {
    let server = with_both(&[]);
    assert_has(server.order("assistant.ask 0 hello"), "denied: `ask` is outside probe's assistant grant");
    assert_has(ask(&server, "assistant.finish 0 hello"), "denied: `serve` is outside asker's assistant grant");

    server.ok(&["plugin", "grant", "asker", "assistant", "--scope", "ask,serve"]);
    assert_has(ask(&server, "assistant.ask 0 hello"), "failed: asker and probe both serve questions");
    server.ok(&["plugin", "grant", "asker", "assistant", "--scope", "ask"]);
    server.ok(&["plugin", "disable", "probe"]);
    assert_has(ask(&server, "assistant.ask 0 hello"), "failed: no plugin is enabled and granted to reach your agent");
}

#[test]
fn a_pane_is_read_only_if_the_asking_plugin_and_its_caller_both_may() {
    let server = with_both(&[]);
    let other = server.shell();
    server.type_line(1, "echo said-$((6 * 7))");
    server.wait_for(1, r"said-42\s+test\$$");
    assert_has(ask(&server, "assistant.ask 1 hello"), "denied: asker has no pane-read grant");
    assert_eq!(ask(&server, "assistant.ask 0 later"), "ok issued");
    assert_has(server.order("for-asker pane-read.read-screen 1"), "denied: asker has no pane-read grant");

    server.ok(&["plugin", "grant", "asker", "pane-read"]);
    assert_has(ask(&server, "for-caller assistant.ask 1 hello"), "said-42");
    for (answer, expected) in [("deny", "denied: the person said no"), ("approve", "ok \"said-42")] {
        server.type_line(other, "clear; lockpane asker for-caller assistant.ask 1 hello");
        let request = server.next_approval();
        assert_eq!((&request["subject"], &request["action"]), (&format!("pane:{other}").into(), &"assistant".into()));
        server.ok(&[answer, &request["id"].to_string()]);
        server.wait_for(other, &format!(r"(?s){expected}.*test\$$"));
    }
}

#[test]
fn a_question_is_settled_when_either_side_goes() {
    let cases: [(&[&str], &str); 4] = [
        (&["asker", "runtime.withdraw", "0"], "denied: the question was cancelled"),
        (&["plugin", "revoke", "asker", "assistant"], "denied: asker has no assistant grant"),
        (&["plugin", "revoke", "probe", "assistant"], "failed: probe lost its assistant grant"),
        (&["probe", "panic", "on", "purpose"], "failed: probe stopped before it answered"),
    ];
    for (ending, outcome) in cases {
        let server = with_both(&[]);
        ask(&server, "assistant.ask 0 later");
        server.wait_for_log("asked");
        server.run(ending);
        wait_for_asker(&server, outcome);
        if ending.contains(&"asker") {
            server.wait_for_log("question cancelled");
            assert_has(server.order("assistant.finish 0 late"), "not-found: ");
        }
    }
}

#[test]
fn a_question_goes_with_the_run_that_it_was_asked_for() {
    let server = with_both(&[]);
    ask(&server, "for-caller assistant.ask 0 later");
    wait_for_asker(&server, "denied: the person has gone");
}

#[test]
fn questions_and_answers_are_bounded() {
    let server = with_both(&[]);
    assert_has(ask(&server, "assistant.ask 0 x 262145"), "limit: a question is limited to 256 KiB");
    ask(&server, "assistant.ask 0 later");
    assert_eq!(server.order("assistant.reply 0 x 262144"), "ok ()");
    assert_has(server.order("assistant.reply 0 x"), "limit: an answer is limited");
    assert_has(server.order("assistant.finish 0 x 262145"), "limit: an answer is limited");
    wait_for_asker(&server, "answer limit: an answer is limited");

    let many = vec!["assistant.ask 0 later"; 32].join(" ; ");
    (0..2).for_each(|_| assert!(!ask(&server, &many).contains("limit")));
    assert_has(ask(&server, "assistant.ask 0 later"), "limit: plugin asker has 64 questions unanswered");
}

#[test]
fn secrets_are_masked_and_found_with_no_grant() {
    let server = TestServer::start().with_probe(&[]);
    assert_eq!(server.order("runtime.mask-secrets é,API_KEY=abcdef123"), "ok \"é,API_KEY=[masked]\"");
    assert_eq!(server.order("runtime.find-secrets é,API_KEY=abcdef123"), "ok [11..20]");
}
