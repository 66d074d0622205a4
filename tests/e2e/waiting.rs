//! Waiting on panes, running commands in them, and the event stream.

use serde_json::{Value, json};

use crate::support::TestServer;

#[test]
fn a_wait_ends_on_text_even_if_it_has_scrolled_away_and_otherwise_says_why() {
    let server = TestServer::start();
    server.type_line(1, "echo old-$((1 + 1))");
    server.wait_for(1, "^old-2$");
    assert!(
        server.fails(124, &["wait", "--match", "old-2", "--new", "--timeout", "0.2"]).contains("gave up after 0.2 s")
    );
    assert!(server.fails(2, &["wait", "--match", "("]).contains("not a regular expression"));
    assert!(
        server
            .fails(2, &["wait", "--until", "sleepy"])
            .contains("needs-input, error, done, working, idle, unknown, blocked")
    );

    let pane = server.open(&["new-tab", "--", "sh", "-c", "while echo needle && seq 500; do sleep 0.05; done"]);
    assert_eq!(server.wait(pane, &["--match", "ne+dle"]), "needle\n");

    let failed = server.open(&["new-tab", "--", "false"]);
    assert!(server.fails(1, &["wait", "-t", &failed.to_string(), "--match", "never"]).contains("ended first"));
}

#[test]
fn run_returns_a_commands_own_output_and_status() {
    let server = TestServer::new();
    server.ok(&["start"]);
    let ran = server.run(&["run", "-t", "1", "echo one; echo two >&2; cd /; (exit 7)"]);
    assert_eq!((ran.status, ran.stdout.as_str()), (7, "one\ntwo\n"), "{}", ran.stderr);
    let last = server.json(&["capture-pane", "--last-command"]);
    assert_eq!(
        (&last["command"], &last["output"]),
        (&json!("echo one; echo two >&2; cd /; (exit 7)"), &json!("one\ntwo"))
    );
    assert_eq!((&last["exit_code"], &last["has_marks"]), (&json!(7), &json!(true)));
    assert_eq!(server.ok(&["run", "--", "printf", "%s|", "a b", "$c"]), "a b|$c|\n");
    assert_eq!((&server.pane(1)["cwd"], &server.pane(1)["shell"]), (&json!("/"), &json!("bash")));
    assert_eq!(server.ok(&["run", "seq 5000"]).lines().count(), 5000);
    server.wait_for(1, r"^5000\ntest\$$");

    server.ok(&["send-keys", "half"]);
    server.wait_for(1, "half$");
    assert!(server.fails(1, &["run", "ls"]).contains("something is typed"));
    server.ok(&["send-keys", "C-u"]);
    server.wait_for(1, r"test\$\s*\z");
    server.fails(124, &["run", "--timeout", "0.2", "cat"]);
}

#[test]
fn a_respawned_shell_is_not_taken_to_be_at_its_old_prompt() {
    let server = TestServer::start();
    server.ok(&["send-keys", "half"]);
    server.wait_for(1, "half$");
    server.ok(&["respawn-pane"]);
    assert_eq!(server.ok(&["run", "echo fresh"]), "fresh\n");
}

#[test]
fn a_report_sets_the_state_and_a_wait_is_pinned_to_that_agent() {
    let server = TestServer::start();
    server.script(
        "stand-in",
        r#"while read -r state; do lockpane report --agent stand-in --state "$state" --summary "at $state"; done"#,
    );
    server.type_line(1, "stand-in");
    server.type_line(1, "needs-input");
    assert_eq!(server.wait(1, &["--until", "blocked"]), "needs-input\n");
    let agent = &server.json(&["agents"])[0];
    assert_eq!(
        (&agent["pane"], &agent["agent"], &agent["summary"]),
        (&json!(1), &json!("stand-in"), &json!("at needs-input"))
    );
    assert!(server.ok(&["explain"]).contains("reported by pane 1"));

    server.type_line(1, "done");
    server.wait(1, &["--until", "done"]);
    server.ok(&["focus-pane", "-t", "1"]);
    assert_eq!(server.pane(1)["state"], "idle", "done has been seen");

    // The second call on a connection starts when the first has been answered, so the wait is in place by then.
    let mut socket = server.socket();
    socket.send(json!({ "method": "info" }));
    socket.send(json!({ "method": "wait", "params": { "pane": 1, "until": ["working"] } }));
    socket.next();
    server.ok(&["send-keys", "C-d"]);
    server.type_line(1, "echo working | stand-in");
    assert!(socket.next()["error"]["message"].as_str().unwrap().contains("ended first"));
}

#[test]
fn a_listener_gets_every_new_event_in_order_and_can_resume() {
    let server = TestServer::start();
    let rename = |names: std::ops::Range<u32>| {
        let mut socket = server.socket();
        for name in names {
            socket.send(json!({ "method": "rename-pane", "params": { "name": name.to_string() } }));
            assert_eq!(socket.next().get("result"), Some(&Value::Null));
        }
    };
    rename(0..5);
    let mut listener = server.socket();
    listener.send(json!({ "method": "info" }));
    listener.send(json!({ "method": "listen", "params": { "events": ["pane.ren*"] } }));
    listener.next();
    rename(5..605);
    let events: Vec<Value> = (0..600).map(|_| listener.next()["item"].take()).collect();
    assert!(events.iter().zip(5..).all(|(event, name)| event["data"]["name"] == json!(name.to_string())));
    assert!(events.is_sorted_by(|a, b| a["seq"].as_u64() < b["seq"].as_u64()));

    let resumed = server.spawn(&["listen", "--event", "pane.renamed", "--after", &events[597]["seq"].to_string()]);
    assert_eq!([resumed.next_json(), resumed.next_json()], events[598..]);

    rename(0..2100);
    let late = server.spawn(&["listen", "--after", "0"]);
    let (gap, first) = (late.next_json(), late.next_json());
    assert_eq!((&gap["event"], gap["missed"].as_u64().unwrap() + 1), (&json!("gap"), first["seq"].as_u64().unwrap()));
}

#[test]
fn a_custom_event_names_its_sender_and_cannot_pass_for_the_hosts() {
    let server = TestServer::start();
    let listener = server.spawn(&["listen", "--event", "build.*", "--after", "0"]);
    server.type_line(1, r#"lockpane send-event -e build.done '{"ok":true}'"#);
    let event = listener.next_json();
    assert_eq!((&event["event"], &event["pane"]), (&json!("build.done"), &json!(1)));
    assert_eq!((&event["sender"], &event["data"]), (&json!("pane:1"), &json!({ "ok": true })));
    assert!(server.fails(2, &["send-event", "-e", "pane.exited"]).contains("only lockpane sends"));
    assert!(server.fails(1, &["send-event", "-e", "big", &json!("x".repeat(20_000)).to_string()]).contains("16 KiB"));
}

#[test]
fn a_long_command_that_ends_out_of_sight_raises_a_notice() {
    let server = TestServer::new().config("[terminal]\nlong-command-seconds = 1").started();
    server.shell();
    let client = server.attach(120, 30);
    client.wait_for_text("test$");
    server.type_line(1, "sleep 2; false");
    client.wait_for_text("`sleep 2; false` failed");
}
