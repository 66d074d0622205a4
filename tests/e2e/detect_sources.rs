//! Hooks and transcripts as sources of an agent's state, and trying rules on a recording.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};

use crate::support::{TestServer, eventually};

/// Runs each line that is typed at it. Until it calls `box`, no rule knows its screen.
pub const OBEDIENT: &str = r#"# The hooks that a wrapper adds are for `launchers.rs` to check.
while [[ $1 == --no-daemon ]] || { [[ $2 == *LOCKPANE_BIN* || $2 == */lockpane-hooks/* ]] && shift; }; do shift; done
stty -echo; printf '%s\n' "$PWD" "$@" > ~/launch.$LOCKPANE_PANE; rule=────────────────────
box() { printf '\e[H\e[2J%b\n%s\n❯ \n%s\n  ? for shortcuts' "$1" $rule $rule; }
hook() { echo "{\"session_id\":\"$2\"}" | lockpane hook "${0##*/}" $1; }
echo ready; while read -r line; do eval "$line"; printf '\e]2;%s\a' $((++count)); done"#;

const TRANSCRIPT: &str = "home/.claude/projects/p/s1.jsonl";

fn obedient(name: &str) -> TestServer {
    let server = TestServer::start();
    server.script(name, OBEDIENT);
    server.open(&["new-tab", "--no-focus", "--", name]);
    server.wait_for(2, "ready");
    server
}

#[track_caller]
fn listed_as(server: &TestServer, state: &str, source: &str) -> Value {
    eventually(&format!("`{state}` from the source `{source}`"), || {
        Some(server.json(&["agents"])[0].clone()).filter(|row| row["state"] == state && row["source"] == source)
    })
}

#[track_caller]
fn explained(server: &TestServer, words: &str) -> String {
    eventually(words, || Some(server.ok(&["explain", "-t", "2"])).filter(|text| text.contains(words)))
}

/// The agent draws something too, as a real one does.
fn append(server: &TestServer, text: &str) {
    fs::create_dir_all(server.path(TRANSCRIPT).parent().unwrap()).unwrap();
    let mut file = fs::File::options().create(true).append(true).open(server.path(TRANSCRIPT)).unwrap();
    file.write_all(text.as_bytes()).unwrap();
    server.type_line(2, ":");
}

pub fn claude_says(id: &str, cwd: &std::path::Path, prompt: &str) -> String {
    format!("{}\n", json!({ "type": "user", "sessionId": id, "cwd": cwd, "message": { "content": prompt } }))
}

#[test]
fn hooks_declare_a_turn_until_the_screen_or_a_sequence_says_otherwise() {
    let server = obedient("gemini");
    server.type_line(2, "hook prompt s1");
    listed_as(&server, "working", "declared");
    server.type_line(2, "hook stop s1");
    listed_as(&server, "done", "declared");

    // No hook runs when the person interrupts.
    server.type_line(2, "hook prompt s1; box 'ℹ Request cancelled.'");
    listed_as(&server, "idle", "screen");
    explained(&server, "a hook said that a prompt was submitted, which is stale");

    server.type_line(2, r"printf '\e[2J\e]7501;state=blocked\a'; hook stop s1");
    explained(&server, "OSC 7501 said state=blocked; a hook said that the turn ended");
    listed_as(&server, "needs-input", "declared");
}

#[test]
fn only_the_agents_plugin_speaks_for_hooks() {
    let server = obedient("gemini");
    let forged = r#"lockpane send-event -e agents.hook '{"agent":"gemini","says":"prompted","conversation":"forged"}'"#;
    server.type_line(2, &format!("{forged}; hook stop s1"));
    listed_as(&server, "done", "declared");
    let events = server.spawn(&["listen", "--event", "detect.conversation", "--after", "0"]);
    assert_eq!(events.next_json()["data"]["id"], "s1");
}

#[test]
fn a_transcript_gives_the_state_and_any_trouble_with_it_costs_only_that_source() {
    let server = obedient("claude");
    server.type_line(2, "box; hook start s1");
    explained(&server, "there is no transcript of conversation s1");
    listed_as(&server, "idle", "screen");
    append(&server, "\u{0}not JSON\n{\"format\":99}\n");
    explained(&server, "holds no turn in a format that is known");
    listed_as(&server, "idle", "screen");

    server.type_line(2, "clear; echo redesigned");
    append(&server, &claude_says("s1", &server.path("home/project"), "Fix the tests"));
    assert_eq!(listed_as(&server, "working", "transcript")["summary"], "Fix the tests");
    append(&server, r#"{"type":"assistant","message":{"stop_reason":"end_turn","#);
    server.type_line(2, "box");
    explained(&server, "ends in a prompt, ");
    listed_as(&server, "idle", "screen");
    append(&server, "\"content\":\"All green\"}}\n");
    // A transcript is read only after its agent has drawn, and typing would count as having seen the answer.
    fs::write(format!("/proc/{}/fd/1", server.pane(2)["pid"]), " ").ok();
    assert_eq!(listed_as(&server, "done", "transcript")["summary"], "All green");
    assert!(explained(&server, "ends in an answer").contains("rule `shortcuts-hint`"));

    fs::remove_file(server.path(TRANSCRIPT)).unwrap();
    server.type_line(2, ":");
    listed_as(&server, "idle", "screen");
    server.ok(&["plugin", "revoke", "detect", "files"]);
    server.type_line(2, "hook start s1");
    explained(&server, "has no files grant");
    listed_as(&server, "idle", "screen");
}

#[test]
fn an_agent_with_no_hooks_is_tied_to_the_transcript_whose_prompt_it_shows() {
    let server = obedient("claude");
    let (here, elsewhere) = (server.path("home/project"), server.path("home"));
    for (id, cwd, prompt) in
        [("s1", &here, "Fix the tests"), ("s2", &here, "Another"), ("s3", &elsewhere, "Fix the tests")]
    {
        server.write(&format!("home/.claude/projects/p/{id}.jsonl"), claude_says(id, cwd, prompt));
    }
    server.type_line(2, r"box '❯ Fix the\n  tests\n✻ Twisting…'");
    listed_as(&server, "working", "transcript");
    explained(&server, "s1.jsonl ends in a prompt");
}

#[test]
fn a_rule_file_is_tried_on_a_recording_without_being_installed() {
    let server = TestServer::start();
    let frames = [(0.5, "wren> "), (2.0, "\r\nMay I run make?"), (3.0, "\x1b]7501;state=error\x07")];
    let lines = frames.map(|(at, text)| format!("{}\r\n", json!([at, "o", text])));
    server.write(
        "home/project/a.cast",
        format!("\u{feff}{{\"version\":2,\"width\":40,\"height\":5}}\r\n{}", lines.concat()),
    );
    let rules = "[[input]]\nprompt = '^wren>'\ncursor = 'shown'\n\
                 [[rule]]\nid = 'may'\nstate = 'needs-approval'\nregion = 'dialog'\nmatch = '^May I'\nsummary = 'I (.*)'\n";
    server.write("home/project/wren.toml", rules);
    let states = |args: &[&str]| {
        let rows = server.json(&[&["try-rules"], args].concat());
        let known = rows.as_array().unwrap().iter().filter(|row| row["state"] != "unknown");
        known.map(|row| format!("{} {}", row["seconds"], row["state"].as_str().unwrap())).collect::<Vec<_>>()
    };
    assert_eq!(states(&["wren.toml", "a.cast"]), ["0.75 idle", "2.07 needs-approval", "3.0 error"]);
    assert_eq!(states(&["wren.toml", "a.cast", "--screen-only"]), ["0.75 idle", "2.07 needs-approval"]);
    assert_eq!(states(&["claude", "a.cast"]), ["3.0 error"]);
    let table = server.ok(&["try-rules", "wren.toml", "a.cast"]);
    assert!(table.contains("your rule `may`") && table.contains("summary: run make?"), "{table}");

    server.write("home/project/wren.toml", rules.replace("^May I", "("));
    let mistakes = [
        (["wren.toml", "a.cast"], "wren.toml:8: rule[0].match"),
        (["wren", "a.cast"], "no agent is called wren"),
        (["none.toml", "a.cast"], "there is no file none.toml"),
        (["claude", "wren.toml"], "lockpane record"),
    ];
    for ([rules, recording], expected) in mistakes {
        let error = server.fails(1, &["try-rules", rules, recording]);
        assert!(error.contains(expected), "{error}");
    }
}
