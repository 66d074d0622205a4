//! The list of live and past conversations, with scripts that stand in for agents.

use std::fs;

use serde_json::{Value, json};

use crate::detect_sources::{OBEDIENT, claude_says};
use crate::support::{TestServer, eventually};

/// The folder and the arguments that the stand-in in this pane got.
fn launch_of(server: &TestServer, pane: u32) -> Vec<String> {
    server.wait_for(pane, "ready");
    let launch = fs::read_to_string(server.path(&format!("home/launch.{pane}"))).unwrap();
    launch.replace(server.path("home/").to_str().unwrap(), "").lines().map(String::from).collect()
}

#[track_caller]
pub fn listed(server: &TestServer, id: &str, pane: Value) -> Value {
    eventually(&format!("{id} in pane {pane}"), || {
        let rows = server.json(&["conversations"]);
        rows.as_array().unwrap().iter().find(|row| row["id"] == id && row["pane"] == pane).cloned()
    })
}

fn with_past_conversations() -> TestServer {
    let (server, lines) =
        (TestServer::new(), |lines: &[Value]| lines.iter().map(|it| format!("{it}\n")).collect::<String>());
    let cwd = server.write("home/shop/file", "").parent().unwrap().to_owned();
    server.write("home/.claude/projects/p/c1.jsonl", claude_says("c1", &cwd, "Mend the \x1b[31m basket") + "{\"half");
    server.write("home/.claude/projects/p/junk.jsonl", b"\xff\xfe\n[]\n");
    server.write("home/.claude/projects/p/gone.jsonl", claude_says("gone", &server.path("home/gone"), "Lost folder"));
    let codex = [
        json!({ "type": "session_meta", "payload": { "id": "x1", "cwd": cwd } }),
        json!({ "payload": { "type": "user_message", "message": "Speed up the basket" } }),
    ];
    server.write("home/.codex/sessions/2026/01/02/rollout-2026-x1.jsonl", lines(&codex));
    let copilot = [
        json!({ "type": "session.start", "data": { "sessionId": "p1", "context": { "cwd": cwd } } }),
        json!({ "type": "user.message", "data": { "content": "Write the docs" } }),
    ];
    server.write("home/.copilot/session-state/p1/events.jsonl", lines(&copilot));
    let gemini =
        [json!({ "sessionId": "g1234567-89" }), json!({ "type": "user", "content": [{ "text": "Draw a logo" }] })];
    server.write("home/.gemini/tmp/shop/chats/session-2026-g1234567.jsonl", lines(&gemini));
    server.write("home/.gemini/tmp/shop/.project_root", cwd.to_str().unwrap());
    ["claude", "codex", "copilot", "gemini"].iter().for_each(|name| drop(server.script(name, OBEDIENT)));
    server.started()
}

#[test]
fn past_conversations_of_each_agent_are_searched_and_resumed_in_their_folder() {
    let server = with_past_conversations();
    server.write("home/.local/share/opencode/opencode.db", "no database");
    let ran = server.run(&["sessions", "BASKET", "shop"]);
    assert!(ran.stderr.contains("opencode.db is damaged"), "{ran:?}");
    assert!(ran.stdout.lines().count() == 3 && !ran.stdout.contains('\x1b'), "{ran:?}");
    assert!(server.fails(1, &["conversations", "--open", "basket"]).contains("2 conversations match"));
    assert!(server.fails(1, &["conversations", "--open", "nothing"]).contains("no conversation matches"));
    assert!(server.run(&["conversations", "--open", "lost"]).stderr.contains("home/gone"));

    let cases: [(_, _, &[_]); 4] = [
        ("mend", "c1", &["shop", "--resume", "c1"]),
        ("speed", "x1", &["shop", "resume", "x1"]),
        ("docs", "p1", &["shop", "--resume=p1"]),
        ("logo", "g1234567-89", &["shop", "--resume", "g1234567-89"]),
    ];
    for (word, id, launch) in cases {
        let pane = server.open(&["conversations", "--open", word]);
        assert_eq!(launch_of(&server, pane), launch);
        listed(&server, id, json!(pane));
        server.ok(&["focus-pane", "-t", "1"]);
        assert_eq!(server.open(&["conversations", "--open", id]), pane);
        assert_eq!(server.pane(pane)["focused"], true);
    }
}

#[test]
fn a_conversation_is_resumed_with_its_original_flags_however_it_was_named() {
    let server = TestServer::start();
    assert!(server.ok(&["conversations"]).contains("No conversations yet"));
    server.script("claude", OBEDIENT);
    server.write("home/project/sub/file", "");
    let namings = [
        ("s1", "hook start s1"),
        ("s2", r"printf '\e]26;SessionId=s2\a'"),
        ("s3", r#"printf '\e]777;notify;warp://cli-agent;{"event":"session_start","session_id":"s3"}\a'"#),
    ];
    server.type_line(1, "cd sub");
    for (id, naming) in namings {
        server.type_line(1, &format!("claude --model {id} --verbose 'the first prompt'"));
        server.type_line(1, naming);
        listed(&server, id, json!(1));
        server.type_line(1, "exit");
        listed(&server, id, Value::Null);
    }
    server.ok(&["kill-server"]);
    let server = server.started();
    for (id, _) in namings {
        let pane = server.open(&["conversations", "--open", id]);
        assert_eq!(launch_of(&server, pane), ["project/sub", "--model", id, "--verbose", "--resume", id]);
    }
}

#[test]
fn an_agent_that_named_its_conversation_comes_back_with_it_after_a_reboot() {
    let server = TestServer::start();
    server.script("claude", OBEDIENT);
    server.write("home/project/sub/file", "");
    let pane = server.open(&["new-tab", "--cwd", "sub", "--", "claude", "--model", "x", "the first prompt"]);
    server.type_line(pane, "hook start s1");
    server.wait_until_saved("is_plain");
    server.cut_power();
    server.ok(&["start"]);
    listed(&server, "s1", json!(pane));
    assert_eq!(launch_of(&server, pane), ["project/sub", "--model", "x", "--resume", "s1"]);
}

#[test]
fn a_hook_that_comes_before_its_agent_has_been_seen_still_names_the_conversation() {
    let server = TestServer::start();
    server.script("claude", OBEDIENT);
    server.script("launcher", r#"echo '{"session_id":"s1"}' | lockpane hook claude start; exec claude"#);
    let pane = server.open(&["new-tab", "--", "launcher"]);
    listed(&server, "s1", json!(pane));
}

#[test]
fn the_list_is_searched_by_typing_and_enter_resumes_or_goes_there() {
    let server = with_past_conversations();
    let client = server.attach_to_prompt(80, 24);
    client.prefix("H");
    client.wait_for_text("5 of 5");
    client.send("lost\r");
    client.wait_for_text("✗");
    client.send("\x15logo");
    assert!(
        client
            .wait_for("one match", |screen| screen.contains("1 of 5") && screen.contains("Draw a logo"))
            .contains("Enter resume")
    );
    client.send("\r\r");
    client.wait_for_text("ready");
    let pane = eventually("the agent", || server.json(&["agents"])[0]["pane"].as_u64());
    listed(&server, "g1234567-89", json!(pane));

    server.ok(&["focus-pane", "-t", "1"]);
    client.wait_for_text("test$");
    client.prefix("H");
    client.wait_for_text("Enter go there");
    client.send("\r");
    client.wait_for_text("ready");
    eventually("the list to close", || (server.json(&["list-panes"]).as_array().unwrap().len() == 2).then_some(()));
}

#[test]
fn a_pane_needs_the_persons_yes_to_see_the_list() {
    let server = with_past_conversations();
    server.type_line(1, "lockpane conversations; echo status=$?");
    server.ok(&["deny", &server.next_approval()["id"].to_string()]);
    assert!(!server.wait_for(1, "status=3").contains("basket"));
}
