//! Agents' tool calls and permission prompts, from the hook commands to the queue. No command here is ever run.

use std::process::Command;

use serde_json::{Value, json};

use crate::hooks_stand_in::StandIn;
use crate::plugins_probe::assert_has;
use crate::support::{Ran, TestServer, eventually};

const RISKY: &str = "rm -rf ~/scratch";

/// Answers the oldest request, and returns it.
#[track_caller]
pub fn answer(server: &TestServer, words: &[&str]) -> Value {
    let request = server.next_approval();
    server.ok(&[&words[..1], &[&request["id"].to_string()], &words[1..]].concat());
    request
}

#[track_caller]
fn queue_empties(server: &TestServer) {
    eventually("an empty queue", || (server.json(&["approvals"]) == json!([])).then_some(()));
}

#[test]
fn a_risky_call_is_held_and_a_refusal_reaches_the_agent_with_its_reason() {
    let server = TestServer::start();
    for name in ["claude", "codex", "gemini", "copilot"] {
        let agent = StandIn::start(&server, name);
        agent.shell("tool", "ls").says_nothing();

        let call = agent.shell("tool", RISKY);
        server.wait(agent.pane, &["--until", "needs-approval"]);
        assert_has(&agent.listed()["summary"], RISKY);
        let request = answer(&server, &["deny", "--reason", "keep my scratch"]);
        assert_eq!((&request["action"], &request["resource"]), (&json!("execute"), &json!(RISKY)));
        let ran = call.finish();
        if name == "copilot" {
            let reply: Value = serde_json::from_str(&ran.stdout).unwrap();
            assert_eq!(reply["permissionDecision"], "deny");
            assert_has(&reply["permissionDecisionReason"], "keep my scratch");
        } else {
            assert_eq!((ran.status, ran.stdout.as_str()), (2, ""));
            assert_has(ran.stderr, "keep my scratch");
        }
        assert_ne!(agent.listed()["state"], "needs-approval");

        let call = agent.shell("tool", RISKY);
        answer(&server, &["approve"]);
        call.says_nothing();
    }
}

#[test]
fn every_file_of_a_call_is_judged_where_the_tool_works() {
    let server = TestServer::start();
    let codex = StandIn::start(&server, "codex");
    let patch = "*** Begin Patch\n*** Add File: fine.txt\n+x\n*** Update File: ../.bashrc\n*** Delete File: ../.zshrc";
    let call = codex.tool("tool", "apply_patch", json!({ "command": patch }));
    assert_has(&answer(&server, &["approve"])["resource"], ".bashrc");
    assert_has(&answer(&server, &["deny"])["resource"], ".zshrc");
    assert_eq!(call.finish().status, 2);

    let call = codex.shell("tool", "bash");
    assert_has(&answer(&server, &["approve"])["reason"], "type into this shell");
    call.says_nothing();

    let gemini = StandIn::start(&server, "gemini");
    let call =
        gemini.tool("tool", "run_shell_command", json!({ "command": "rm -rf *", "dir_path": server.path("home") }));
    assert_eq!(answer(&server, &["deny"])["cwd"], json!(server.path("home")));
    assert_eq!(call.finish().status, 2);
    let call = gemini.tool("tool", "read_file", json!({ "file_path": "~/.ssh/id_ed25519" }));
    assert_eq!(answer(&server, &["deny"])["action"], "read");
    assert_eq!(call.finish().status, 2);
}

#[test]
fn every_other_call_is_logged_with_its_arguments_and_one_that_destroys_is_asked_about_once() {
    let server = TestServer::start();
    let claude = StandIn::start(&server, "claude");
    claude.tool("tool", "WebFetch", json!({ "url": "https://example.test/page" })).says_nothing();
    assert_has(server.ok(&["audit"]), r#"WebFetch: {"url":"https://example.test/page"}"#);
    claude.tool("tool", "browser_type", json!({ "element": "Password field", "text": "plainly" })).says_nothing();
    claude.tool("tool", "post_page", json!({ "body": "word ".repeat(40_000) })).says_nothing();
    let log = server.ok(&["audit"]);
    assert!(log.contains("Password field") && !log.contains("plainly"), "{log}");

    let risky = [
        ("mcp__db__query", json!({ "sql": "drop table users" }), "drops or empties a database"),
        ("mcp__hub__delete_repository", json!({ "name": "app" }), "This tool deletes something"),
        ("mcp__edit__search_and_replace", json!({ "path": "~/.bashrc" }), ".bashrc"),
    ];
    for (tool, input, reason) in risky {
        let call = claude.tool("tool", tool, input.clone());
        assert_has(&answer(&server, &["approve"])["reason"], reason);
        call.says_nothing();
        assert_eq!(claude.tool("permission", tool, input).decision()["behavior"], "allow");
    }
}

#[test]
fn input_that_cannot_be_understood_blocks_a_call_and_leaves_a_prompt_alone() {
    let server = TestServer::start();
    let agent = StandIn::start(&server, "claude");
    let with_command =
        |bytes| json!({ "tool_name": "Bash", "tool_input": { "command": "x".repeat(bytes) } }).to_string();
    let cases = [
        (String::new(), "not a tool call"),
        ("{\"tool_name\": \"Bash\", \"tool_inp".into(), "not a tool call"),
        (json!({ "tool_name": "Bash", "tool_input": {} }).to_string(), "no text in `command`"),
        (format!("{{\"tool_name\": \"Bash\", \"tool_input\": {}", "[".repeat(100_000)), "recursion limit"),
        (with_command(2 << 20), "over the limit of 1022 KiB"),
        (with_command(9 << 20), "over the limit of 8 MiB"),
    ];
    for (payload, cause) in cases {
        let ran = agent.run(&agent.command("tool"), &payload).finish();
        assert_eq!((ran.status, ran.stdout.as_str()), (2, ""), "{cause}");
        assert_has(ran.stderr, cause);
        agent.run(&agent.command("permission"), &payload).says_nothing();
    }
    assert_eq!(agent.run("lockpane hook nobody tool", "{}").finish().status, 2);

    let call = agent.run(&agent.command("tool"), with_command(1_000_000));
    assert_has(&answer(&server, &["deny"])["reason"], "256 KiB");
    assert_eq!(call.finish().status, 2);
    agent.tool("tool", "Write", json!({ "file_path": "big", "content": "x".repeat(3 << 20) })).says_nothing();
}

#[test]
fn each_file_in_a_patch_within_a_shell_line_is_judged() {
    let server = TestServer::start();
    let codex = StandIn::start(&server, "codex");
    let line = |file| {
        format!("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {file}\n+{{}}\n*** End Patch\nEOF\necho done")
    };
    codex.shell("tool", &line("notes.json")).says_nothing();
    let call = codex.shell("tool", &line(".mcp.json"));
    assert_has(&answer(&server, &["deny"])["reason"], "project/.mcp.json");
    assert_eq!(call.finish().status, 2);
}

#[test]
fn no_caller_can_stop_the_plugin_that_holds_other_agents_calls() {
    let server = TestServer::start();
    let (patient, noisy) = (StandIn::start(&server, "codex"), StandIn::start(&server, "gemini"));
    let held = patient.shell("tool", RISKY);
    server.next_approval();

    let word = "x".repeat(120_000);
    let ten_words = [&["spawn", "gemini", "--"][..], &[word.as_str(); 10]].concat();
    assert_has(server.fails(1, &ten_words), "at most 8192 arguments");
    assert_has(server.fails(1, &[&["spawn", "gemini", "--"][..], &["x"; 60_000]].concat()), "at most 8192 arguments");
    server.fails(2, &["spawn", "gemini", "a prompt", &"\x7f".repeat(130_000)]);

    let (huge, many) = ("x".repeat(3 << 20), vec!["a"; 100_000]);
    let calls = [
        json!({ "tool_name": huge, "tool_input": 1 }),
        json!({ "tool_name": "x", "tool_input": {}, "cwd": [huge] }),
        json!({ "tool_name": "x", "tool_input": { "list": vec![0; 3_500_000] } }),
        json!({ "tool_name": "x", "tool_input": json!(vec![0; 3_500_000]).to_string() }),
        json!({ "tool_name": "read_many_files", "tool_input": { "include": many }, "cwd": "/a".repeat(2000) }),
        json!({ "tool_name": "read_many_files", "tool_input": { "include": many[..900] }, "cwd": huge }),
        json!({ "tool_name": "grep_search", "tool_input": { "dir_path": many[..900], "include_pattern": huge } }),
    ];
    for call in calls {
        let ran = noisy.run(&noisy.command("tool"), call.to_string()).finish();
        assert!(ran.status == 2 && !ran.stderr.contains("stopped"), "{}", ran.stderr);
    }
    noisy.run(&noisy.command("start"), json!({ "session_id": huge }).to_string()).says_nothing();
    let large =
        json!({ "tool_name": "write_file", "tool_input": { "file_path": "a", "content": "x".repeat(7 << 20) } });
    let (command, large) = (noisy.command("tool"), large.to_string());
    for call in [(); 10].map(|()| noisy.run(&command, &large)) {
        let ran = call.finish();
        assert!(ran.status == 0 || ran.stderr.contains("too many large calls"), "{}", ran.stderr);
    }

    assert_eq!(server.plugin("agents")["restarts"], 0);
    answer(&server, &["approve"]);
    held.says_nothing();
}

#[test]
fn the_hook_fails_closed_in_a_pane_and_does_nothing_outside() {
    let server = TestServer::start();
    let agent = StandIn::start(&server, "claude");
    let (command, ls) = (agent.command("tool"), r#"{"tool_name": "Bash", "tool_input": {"command": "ls"}}"#);
    let crashes = server.script("crashes", "kill -KILL $$");
    let cases = [
        ("PATH=/nowhere".into(), 0),
        ("LOCKPANE_BIN=/nowhere".into(), 0),
        ("PATH=/nowhere LOCKPANE_BIN=/nowhere".into(), 2),
        (format!("LOCKPANE_BIN={}", crashes.display()), 2),
    ];
    for (variables, status) in cases {
        assert_eq!(agent.run(&format!("{variables} {command}"), ls).finish().status, status, "{variables}");
    }
    assert_eq!(agent.run(&format!("env -i PATH=\"$PATH\" {command}"), "nonsense").finish().status, 2);

    for path in [server.path("bin"), "/nowhere".into()] {
        let outside = Command::new("/bin/sh").args(["-c", &command]).env_clear().env("PATH", path).output().unwrap();
        let ran = Ran::from(outside);
        assert_eq!((ran.status, ran.stdout.as_str(), ran.stderr.as_str()), (0, "", ""));
    }

    let call = agent.run("lockpane hook --timeout 1 claude tool", ls.replace("ls", RISKY));
    assert_has(call.finish().stderr, "nobody answered in time");
    queue_empties(&server);

    for breakage in [&["plugin", "revoke", "agents", "policy"][..], &["plugin", "disable", "agents"]] {
        server.ok(breakage);
        assert_eq!(agent.run(&command, ls).finish().status, 2, "{breakage:?}");
    }
}

#[test]
fn an_agent_is_gated_once_a_hook_has_run_and_no_longer_than_the_grant() {
    let server = TestServer::start();
    for moment in ["start", "prompt"] {
        let agent = StandIn::start(&server, "claude");
        assert_eq!(agent.listed()["gated"], false);
        agent.run(&agent.command(moment), "{}").says_nothing();
        assert_eq!(agent.listed()["gated"], true);
    }
    server.ok(&["plugin", "revoke", "agents", "policy"]);
    assert!(server.json(&["agents"]).as_array().unwrap().iter().all(|agent| agent["gated"] == false));
}

#[test]
fn an_agents_own_prompt_is_answered_from_the_queue() {
    let server = TestServer::start();
    let agent = StandIn::start(&server, "claude");
    let call = agent.shell("permission", "touch x");
    assert_eq!(answer(&server, &["approve"])["reason"], "Claude Code asks your permission");
    assert_eq!(call.decision(), json!({ "behavior": "allow" }));

    let call = agent.tool("permission", "WebFetch", json!({ "url": "https://example.com" }));
    assert_has(&answer(&server, &["deny", "--reason", "stay offline"])["resource"], "WebFetch: ");
    let decision = call.decision();
    assert_eq!(decision["behavior"], "deny");
    assert_has(&decision["message"], "stay offline");

    agent.tool("permission", "AskUserQuestion", json!({ "questions": [] })).says_nothing();
    // Its hook also runs for commands that it would not ask about.
    StandIn::start(&server, "copilot").shell("permission", "ls").says_nothing();
}

#[test]
fn a_yes_in_the_queue_also_answers_the_agents_prompt_for_that_call_alone() {
    let server = TestServer::new().config("[plugins.agents]\nqueue-prompts = false").started();
    let other = StandIn::start(&server, "claude");
    for name in ["claude", "codex", "copilot"] {
        let agent = StandIn::start(&server, name);
        agent.shell("tool", "touch x").says_nothing();
        agent.shell("permission", "touch x").says_nothing();

        let call = agent.shell("tool", RISKY);
        answer(&server, &["approve"]);
        call.says_nothing();
        other.shell("permission", RISKY).says_nothing();
        assert_eq!(agent.shell("permission", RISKY).decision()["behavior"], "allow");

        let call = agent.shell("tool", RISKY);
        answer(&server, &["deny"]);
        call.finish();
        agent.shell("permission", RISKY).says_nothing();
    }
}

#[test]
fn a_prompt_leaves_the_queue_when_the_person_turns_to_the_dialog() {
    let server = TestServer::start();
    let claude = StandIn::start(&server, "claude");
    let call = claude.shell("permission", "touch x");
    server.next_approval();
    claude.shell("done", "touch another").says_nothing();
    server.next_approval();
    claude.shell("done", "touch x").says_nothing();
    call.says_nothing();
    queue_empties(&server);

    let call = claude.shell("permission", "make");
    server.next_approval();
    claude.declare("state=blocked:kind=permission", "needs-approval");
    claude.declare("state=working", "working");
    call.says_nothing();
    queue_empties(&server);

    let codex = StandIn::start(&server, "codex");
    codex.shell("permission", "touch x").says_nothing();
    server.ok(&["focus-pane", "-t", "1"]);
    let call = codex.shell("permission", "touch x");
    server.wait(codex.pane, &["--until", "needs-approval"]);
    server.ok(&["focus-pane", "-t", &codex.pane.to_string()]);
    call.says_nothing();
    queue_empties(&server);
}

#[test]
fn with_no_answer_a_call_is_blocked_and_a_prompt_is_left_to_the_dialog() {
    let server = TestServer::new().config("[gate]\napproval-seconds = 1").started();
    let agent = StandIn::start(&server, "claude");
    let (call, prompt) = (agent.shell("tool", RISKY), agent.shell("permission", "touch x"));
    assert_has(call.finish().stderr, "nobody answered in time");
    prompt.says_nothing();
}
