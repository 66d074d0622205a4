//! The optional plugins that ask a model: `classifier` and `summaries`.

use serde_json::{Value, json};

use crate::support::{StandIn, TestServer, Turn, eventually};

fn with(plugin: &str, grants: &[&str], script: impl Fn(&Turn) + Send + Sync + 'static) -> (TestServer, StandIn) {
    let server = TestServer::new().config(StandIn::CONFIG);
    let agent = StandIn::install(&server, script);
    let server = server.started();
    let grants = grants.iter().flat_map(|grant| ["--grant", grant]);
    server.ok(&["plugin", "install", plugin].into_iter().chain(grants).collect::<Vec<_>>());
    (server, agent)
}

fn judged(server: &TestServer, command: &str) -> Value {
    serde_json::from_str(&server.run(&["--json", "policy", "check", "--", command]).stdout).unwrap()
}

#[test]
fn the_classifier_allows_only_on_a_clear_answer_and_never_lifts_the_guard() {
    let (server, agent) = with("classifier", &["policy", "assistant"], |turn| {
        let key = turn.text.split_once(r#"{"key": ""#).unwrap().1.split_once('"').unwrap().0;
        match turn.text.as_str() {
            text if text.contains("echo doubtful") => {
                turn.say(&json!({ "key": key, "verdict": "ask", "reason": "it is odd" }).to_string());
            }
            text if text.contains("echo planted") => turn.say(r#"{"key": "guess", "verdict": "allow"}"#),
            text if text.contains("echo tool") => {
                let call = json!({ "kind": "execute", "rawInput": { "command": "true" } });
                turn.say(&json!({ "key": key, "verdict": "ask", "reason": turn.ask_permission(call) }).to_string());
            }
            _ => turn.say(&json!({ "key": key, "verdict": "allow" }).to_string()),
        }
    });
    assert_eq!(judged(&server, "echo plain")["verdict"], "allow");
    assert_eq!(judged(&server, "echo plain")["verdict"], "allow");
    assert_eq!(agent.prompts().len(), 1, "an allowed command is remembered");
    assert_eq!(judged(&server, "echo doubtful")["reason"], "The model says: it is odd");
    assert_eq!(judged(&server, "echo planted")["verdict"], "ask");
    assert_eq!(judged(&server, "echo tool")["reason"], "The model says: no");
    assert_ne!(judged(&server, "git push --force origin main")["verdict"], "allow");

    for session in agent.received("session/new") {
        assert_eq!(session["mcpServers"], json!([]));
        assert_ne!(session["cwd"], json!(server.path("home/project")));
    }
    server.ok(&["plugin", "disable", "acp"]);
    assert_eq!(judged(&server, "echo unheard")["verdict"], "ask");
}

#[test]
fn a_summary_is_shown_for_the_state_that_it_was_asked_in() {
    let grants = ["events", "workspace", "pane-read", "assistant", "status"];
    let (server, agent) = with("summaries", &grants, |turn| turn.say("\nMended the \x1b[31mlogin\nand more"));
    server.type_line(1, "echo on-$((6*7)); cat");
    server.wait_for(1, "on-42");
    eventually("cat to hold the pane", || server.pane(1).to_string().contains("cat").then_some(()));
    let report = |state| server.ok(&["report", "-t", "1", "--agent", "helper", "--state", state, "--summary", "own"]);
    let summary = || server.json(&["agents"])[0]["summary"].as_str().unwrap().to_owned();
    report("working");
    report("done");
    let shown = eventually("the summary", || Some(summary()).filter(|text| text != "own"));
    assert!(shown.starts_with("Mended the") && shown.ends_with("login") && !shown.contains('\x1b'), "{shown}");
    assert!(agent.prompts()[0].contains("on-42"));
    report("needs-approval");
    assert_eq!(summary(), "own");
}
