//! The list of conversations, when records are huge or very many.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::detect_sources::{OBEDIENT, claude_says};
use crate::plugins_probe::assert_has;
use crate::support::{TestServer, eventually};

fn lines(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn picture(bytes: usize) -> Value {
    json!({ "type": "image", "source": { "type": "base64", "data": "A".repeat(bytes) } })
}

#[test]
fn a_conversation_that_begins_with_a_huge_record_is_listed_by_its_first_prompt() {
    let server = TestServer::new();
    let (cwd, data) = (server.path("home/project"), "A".repeat(1_500_000));
    let text = |text: &str| json!({ "type": "text", "text": text });
    let says = |id: &str, content: Value| json!({ "type": "user", "message": { "content": content }, "cwd": cwd, "sessionId": id });
    let answer =
        json!({ "type": "assistant", "message": { "content": [text("That is a cat")], "stop_reason": "end_turn" } });
    let many = Value::from_iter(vec![picture(300_000); 60].into_iter().chain([text("Compare these")]));
    let preamble = vec![json!({ "type": "progress", "data": "x".repeat(1000) }); 3000];
    let claude = [
        (
            "before",
            vec![says("before", json!([text("Why is it red"), picture(1_500_000)])), says("before", json!("Go on"))],
        ),
        ("after", vec![says("after", json!([picture(1_500_000), text("Why is it blue")]))]),
        ("many", vec![says("many", many)]),
        ("paste", vec![says("paste", json!(format!("Read this log{}", "\n世".repeat(1 << 20))))]),
        ("late", [preamble, vec![says("late", json!("At last"))]].concat()),
        ("wordless", vec![says("wordless", json!([picture(1_500_000)])), answer]),
    ];
    for (id, records) in claude {
        server.write(&format!("home/.claude/projects/p/{id}.jsonl"), lines(&records));
    }
    let codex = [
        json!({ "type": "session_meta", "payload": { "instructions": data, "id": "x1", "cwd": cwd } }),
        json!({ "payload": { "type": "user_message", "images": [data], "message": "Match the design" } }),
    ];
    server.write("home/.codex/sessions/2026/01/02/rollout-2026-x1.jsonl", lines(&codex));
    let gemini = [
        json!({ "sessionId": "g1234567" }),
        json!({ "type": "user", "content": [{ "text": "Trace it" }, { "inlineData": { "data": data } }] }),
    ];
    server.write("home/.gemini/tmp/shop/chats/session-2026-g1234567.jsonl", lines(&gemini));

    let rows = server.started().json(&["conversations"]);
    let titles = [
        ("before", "Why is it red"),
        ("after", "Why is it blue"),
        ("many", "Compare these"),
        ("paste", "Read this log 世 世"),
        ("late", "At last"),
        ("wordless", "That is a cat"),
        ("x1", "Match the design"),
        ("g1234567", "Trace it"),
    ];
    for (id, title) in titles {
        let row = rows.as_array().unwrap().iter().find(|row| row["id"] == id);
        assert!(row.is_some_and(|row| row["title"].as_str().unwrap().starts_with(title)), "{id}: {rows}");
    }
}

#[test]
fn a_live_agents_state_is_read_from_a_prompt_with_a_screenshot() {
    let server = TestServer::start();
    server.script("claude", OBEDIENT);
    let pane = server.open(&["new-tab", "--", "claude", "--resume", "s1"]);
    let earlier = claude_says("s1", &server.path("home/project"), "Hello");
    server.write("home/.claude/projects/p/s1.jsonl", &earlier);
    eventually("the transcript to be found", || {
        server.type_line(pane, ":");
        server.ok(&["explain", "-t", &pane.to_string()]).contains("holds only earlier turns").then_some(())
    });
    let prompt = json!({ "type": "user", "message": { "content": [{ "text": "Why is it red" }, picture(1_500_000)] } });
    let whole = server.write("whole", earlier + &lines(&[prompt]));
    fs::rename(whole, server.path("home/.claude/projects/p/s1.jsonl")).unwrap();
    server.type_line(pane, ":");
    eventually("the prompt", || (server.json(&["agents"])[0]["summary"] == "Why is it red").then_some(()));
}

#[test]
fn tens_of_thousands_in_one_folder_are_all_listed_and_searched() {
    const COUNT: usize = 20_001;
    let server = TestServer::new();
    let (cwd, folder) = (server.path("home/project"), server.path("home/.claude/projects/p"));
    fs::create_dir_all(&folder).unwrap();
    for number in 0..COUNT {
        let (id, title) = (format!("{number:036}"), format!("Task {number}. {}", "And so on. ".repeat(30)));
        fs::write(folder.join(format!("{id}.jsonl")), claude_says(&id, &cwd, &title)).unwrap();
    }
    let oldest = server.write("home/.claude/projects/p/first.jsonl", claude_says("first", &cwd, "Zebras"));
    fs::File::open(oldest).unwrap().set_modified(SystemTime::now() - Duration::from_secs(1 << 24)).unwrap();
    let server = server.started();

    let rows = server.json(&["conversations"]);
    assert_eq!((rows.as_array().unwrap().len(), &rows[COUNT]["id"]), (COUNT + 1, &json!("first")));
    assert_has(server.ok(&["conversations", "zebras"]), "first");
    let client = server.attach_to_prompt(80, 24);
    client.prefix("H");
    client.wait_for_text("Search:");
    client.send("zebras");
    client.wait_for("the one match", |screen| screen.contains("1 of 20002") && screen.contains("Zebras"));
    assert_eq!(server.plugin("conversations")["fault"], Value::Null);
}

#[test]
fn records_that_cannot_be_read_are_not_taken_for_none() {
    let server = TestServer::start();
    fs::create_dir_all(server.path("home/.gemini/tmp/shop")).unwrap();
    std::os::unix::fs::symlink("chats", server.path("home/.gemini/tmp/shop/chats")).unwrap();
    let ran = server.run(&["conversations"]);
    assert_eq!(ran.stdout, "No conversation could be read.\n");
    assert_has(ran.stderr, ".gemini/tmp/shop/chats");
}
