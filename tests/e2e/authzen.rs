//! The optional `authzen` plugin, against a decision point on loopback.

use std::io::Write;
use std::net::TcpListener;
use std::sync::{LazyLock, mpsc};

use serde_json::{Value, json};

use crate::hooks_stand_in::StandIn;
use crate::plugins_probe::{assert_has, build};
use crate::support::{PATIENCE, TestServer, read_request};

static AUTHZEN: LazyLock<Vec<u8>> = LazyLock::new(|| build(&["authzen".into()]).remove(0));

/// The command that it is asked about, and the status and body of its answer.
const ANSWERS: [(&str, u16, &str); 9] = [
    ("echo permit", 200, r#"{"decision": true, "unknown": 1}"#),
    ("echo forbid", 200, r#"{"decision": false, "context": {"reason": "not on Fridays"}}"#),
    ("echo bare", 200, r#"{"decision": false}"#),
    ("echo unsure", 200, r#"{"decision": false, "context": {"verdict": "ask", "reason": "needs a second look"}}"#),
    ("echo broken", 500, r#"{"decision": true}"#),
    ("echo moved", 302, ""),
    ("echo page", 200, "<html>"),
    ("echo string", 200, r#"{"decision": "true"}"#),
    ("echo list", 200, "[true]"),
];

/// Returns its address, and each request's head and body. It is silent about a command that it does not know.
fn decision_point() -> (String, mpsc::Receiver<(String, Value)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, requests)) = (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    std::thread::spawn(move || {
        let mut unanswered = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let (head, body) = read_request(&stream);
            let request: Value = serde_json::from_str(&body).unwrap();
            match ANSWERS.iter().find(|(command, ..)| request["resource"]["id"] == *command) {
                Some((_, status, body)) => {
                    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}", body.len());
                    write!(stream, "{head}\r\n\r\n{body}").unwrap();
                }
                None => unanswered.push(stream),
            }
            sender.send((head, request)).ok();
        }
    });
    (url, requests)
}

fn session(settings: &str) -> TestServer {
    let server = TestServer::new().config(&format!("[plugins.authzen]\n{settings}"));
    server.install(&AUTHZEN, &["policy", "http"]);
    server.started()
}

#[track_caller]
fn assert_verdict(server: &TestServer, command: &str, verdict: &str, reason: &str) {
    let judged = server.json(&["policy", "check", "--", command]);
    assert_eq!(judged["verdict"], verdict, "{command}: {judged}");
    assert_has(&judged["reason"], reason);
}

#[test]
fn only_a_clear_yes_allows_and_only_a_clear_no_denies() {
    let (url, _requests) = decision_point();
    let server = session(&format!("url = '{url}/'"));
    let cases = [
        ("echo permit", "allow", ""),
        ("echo forbid", "deny", "not on Fridays"),
        ("echo bare", "deny", "the decision point forbids this"),
        ("echo unsure", "ask", "needs a second look"),
        ("echo broken", "ask", "status 500"),
        ("echo moved", "ask", "status 302"),
        ("echo page", "ask", "gave no decision"),
        ("echo string", "ask", "gave no decision"),
        ("echo list", "ask", "gave no decision"),
        ("echo silent", "ask", ""),
    ];
    cases.into_iter().for_each(|(command, verdict, reason)| assert_verdict(&server, command, verdict, reason));
    server.ok(&["plugin", "revoke", "authzen", "http"]);
    assert_verdict(&server, "echo permit", "ask", "no http grant");
}

#[test]
fn an_agents_call_reaches_the_decision_point_and_its_reason_reaches_the_agent() {
    let (url, requests) = decision_point();
    let server = session(&format!("url = '{url}'\ntoken = 'made-up'"));
    let ran = StandIn::start(&server, "claude").shell("tool", "echo forbid").finish();
    assert_eq!(ran.status, 2);
    assert_has(ran.stderr, "not on Fridays");

    let (head, request) = requests.recv_timeout(PATIENCE).unwrap();
    assert!(
        head.starts_with("POST /access/v1/evaluation ") && head.contains("authorization: Bearer made-up"),
        "{head}"
    );
    assert_eq!(request["subject"], json!({ "type": "agent", "id": "claude", "properties": { "pane": "2" } }));
    assert_eq!((&request["action"]["name"], &request["resource"]["type"]), (&json!("execute"), &json!("command")));
    assert_eq!(request["context"]["cwd"], json!(server.path("home/project")));
}

#[test]
fn with_no_url_everything_is_asked_about() {
    assert_verdict(&session(""), "echo permit", "ask", "no usable `url`");
}
