//! `prompt --wait` and resuming, with the five real agents and their own transcripts.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::agents_launcher::{RealAgent, one_at_a_time};
use crate::support::{TestServer, eventually};

/// `records` is where the agent keeps its conversations. It has no hooks, so nothing tells lockpane which is open.
fn prompted_and_resumed(name: &str, records: &str, flags: &[&str], welcome: &str) {
    let _turn = one_at_a_time();
    let server = TestServer::new();
    let project = RealAgent::install(&server, name).project();
    let (theirs, ours) = (project.with_file_name(records), server.path("home").join(records));
    [&theirs, ours.parent().unwrap()].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    symlink(theirs, ours).unwrap();
    let server = server.started();
    if name == "codex" {
        // With hooks, it would first stop to ask whether to trust them.
        server.ok(&["plugin", "revoke", "agents", "launchers"]);
    }
    let pane = server.open(&[&["new-tab", "--cwd", project.to_str().unwrap(), "--", name], flags].concat());
    let prompt = |pane: u32, text: &str| {
        let ran = server.run(&["prompt", "-t", &pane.to_string(), "--wait", "--timeout", "90", text]);
        format!("{}{}", ran.stdout, ran.stderr).trim().to_owned()
    };
    let why = |pane: u32| server.screen(pane) + &server.ok(&["explain", "-t", &pane.to_string()]);
    server.wait_for(pane, welcome);
    server.wait(pane, &["--until", "idle"]);

    assert_eq!(prompt(pane, "first line\nslow: 1"), "done", "{}", why(pane));
    server.wait_for(pane, "word4");
    let live = eventually("its conversation", || {
        Some(server.json(&["conversations"])[0].clone()).filter(|row| row["pane"] == pane && row["id"].is_string())
    });
    if name != "opencode" {
        assert_eq!(live["title"], "first line slow: 1");
        eventually("the transcript's word", || why(pane).contains("ends in an answer").then_some(()));
    }
    server.ok(&["send-keys", "-t", &pane.to_string(), "-l", "half a thought"]);
    server.wait_for(pane, "half a thought");
    assert!(prompt(pane, "say: joined").contains("unsent draft"), "{}", why(pane));
    server.ok(&["send-keys", "-t", &pane.to_string(), "C-u"]);
    assert_eq!(prompt(pane, "fail: out of credit"), "error", "{}", why(pane));
    eventually("the screen's word", || why(pane).contains("rule `failed`").then_some(()));
    server.ok(&["kill-pane", "-t", &pane.to_string()]);
    assert_eq!(server.json(&["conversations"])[0]["pane"], Value::Null);

    let again = server.open(&["conversations", "--open", live["id"].as_str().unwrap()]);
    let argv = server.pane(again)["argv"].to_string();
    assert!(flags.iter().all(|flag| argv.contains(flag)), "{argv}");
    server.wait_for(again, "word4");
    server.wait(again, &["--until", "idle,error"]);
    assert_eq!(prompt(again, "run: touch ran"), "needs-approval", "{}", why(again));
}

#[test]
fn claude_code_is_prompted_and_resumed() {
    prompted_and_resumed("claude", ".claude/projects", &["--model", "opus"], "manual mode");
}

#[test]
fn codex_is_prompted_and_resumed() {
    prompted_and_resumed("codex", ".codex/sessions", &["--no-daemon", "--model", "mock"], "mock default");
}

#[test]
fn gemini_is_prompted_and_resumed() {
    prompted_and_resumed("gemini", ".gemini/tmp", &["--model", "gemini-2.5-flash"], "Type your message");
}

#[test]
fn opencode_is_prompted_and_resumed() {
    prompted_and_resumed("opencode", ".local/share/opencode", &["--model", "mock/mock"], "Ask anything");
}

#[test]
fn copilot_is_prompted_and_resumed() {
    prompted_and_resumed("copilot", ".copilot/session-state", &["--no-mouse"], "Interactive");
}
