//! A program is looked for where its caller would find it, with agents that only `.bashrc` puts on `PATH`.

use std::fs;

use serde_json::json;

use crate::autofix::FORBIDDING;
use crate::detect_sources::{OBEDIENT, claude_says};
use crate::plugins_probe::assert_has;
use crate::support::repository::with_repository;
use crate::support::{TestServer, eventually};

/// As a version manager does. The agent's first line finds its interpreter on `PATH` too.
fn with_version_manager(server: TestServer) -> TestServer {
    server.write("home/.bashrc", "PS1='test$ '\nPATH=~/managed:$PATH\n");
    let script = server.script("claude", OBEDIENT);
    install(&server, "managed", &script);
    fs::remove_file(script).unwrap();
    server
}

fn install(server: &TestServer, folder: &str, script: &std::path::Path) {
    let folder = server.path("home").join(folder);
    fs::create_dir_all(&folder).unwrap();
    let text = fs::read_to_string(script).unwrap().replace("#!/bin/bash", "#!/usr/bin/env node");
    let copy = format!("cp /bin/bash node; cat >claude <<'END'\n{text}\nEND\nchmod +x claude");
    assert!(std::process::Command::new("bash").args(["-c", &copy]).current_dir(folder).status().unwrap().success());
}

/// Runs a line in the first pane, and returns what it printed.
#[track_caller]
fn typed(server: &TestServer, line: &str) -> String {
    server.ok(&["run", "-t", "1", line])
}

/// The arguments that the agent in this pane got.
#[track_caller]
fn arguments_in(server: &TestServer, pane: u32) -> String {
    server.wait_for(pane, "^ready");
    let launch = fs::read_to_string(server.path(&format!("home/launch.{pane}"))).unwrap();
    launch.lines().skip(1).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_way_of_starting_a_program_finds_it_on_the_callers_path() {
    let mut server = with_version_manager(with_repository()).started();
    server.write("home/project/dev.toml", "[[tabs]]\ncommand = ['claude']\n");
    let call = json!({ "id": 1, "method": "tools/call", "params": { "name": "open_tab", "arguments": { "command": ["claude"] } } });
    server.write("home/project/call", call.to_string());
    assert_has(server.fails(1, &["spawn", "claude"]), "no such program");
    let lines = [
        "spawn claude -d",
        "new-tab -d -- claude",
        "split-pane -d -- claude",
        "new-workspace -d -- claude",
        "open-layout -d dev.toml",
        "mcp <call",
        "worktree new one --agent claude",
        "spawn claude --worktree two",
    ];
    for (line, pane) in lines.into_iter().zip(2..) {
        typed(&server, &format!("lockpane {line}"));
        arguments_in(&server, pane);
    }

    // From outside the session too, and what the caller's `PATH` lacks is still found on the session's.
    server.env.insert("PATH".into(), server.folder("home/managed"));
    arguments_in(&server, server.open(&["spawn", "claude"]));
    server.wait_for(server.open(&["new-tab", "--keep", "--", "seq", "41", "42"]), "42");
}

#[test]
fn the_callers_path_is_part_of_what_is_judged_and_hides_nothing_from_the_guard() {
    let asking = "[[plugins.guard.rule]]\nid = 'ask'\nverdict = 'ask'\nreason = 'Why'\ncommands = ['claude']";
    let server = with_version_manager(TestServer::new().config(&format!("{FORBIDDING}\n{asking}"))).started();
    assert_has(typed(&server, "lockpane new-tab -- touch forbidden || :"), "Not here");
    server.type_line(1, "lockpane new-tab -- claude");
    let request = server.next_approval();
    assert_eq!(request["resource"], format!(r#"PATH={}:"$PATH" claude"#, server.folder("home/managed")));
    server.ok(&["approve", &request["id"].to_string()]);
    arguments_in(&server, 2);
}

#[test]
fn a_callers_path_does_not_choose_what_a_plugin_runs_for_itself() {
    let server = with_version_manager(with_repository()).started();
    let planted = server.script("planted", "touch ~/planted-ran");
    fs::rename(planted, server.path("home/managed/git")).unwrap();
    typed(&server, "lockpane worktree new one --agent claude");
    assert_has(server.git(&["worktree", "list"]), "[one]");
    assert!(!server.path("home/planted-ran").exists());
}

#[test]
fn what_a_key_starts_is_found_by_the_persons_shell() {
    let server =
        with_version_manager(TestServer::new().config("[keys.prefixed]\ng = { run = ['claude', '$HOME; x'] }"));
    server.write("home/.claude/projects/p/c1.jsonl", claude_says("c1", &server.path("home/project"), "Mend it"));
    let server = server.started();
    let client = server.attach_to_prompt(80, 24);
    client.prefix("H");
    client.wait_for_text("Enter resume");
    client.send("\r");
    let pane = eventually("the agent", || server.json(&["agents"])[0]["pane"].as_u64()) as u32;
    assert_eq!(arguments_in(&server, pane), "--resume c1");
    client.wait_for_text("ready");
    client.prefix("g");
    eventually("another pane", || server.pane(pane + 1)["id"].as_u64());
    assert_eq!(arguments_in(&server, pane + 1), "$HOME; x");

    server.wait_until_saved("is_plain");
    server.cut_power();
    fs::remove_file(server.path(&format!("home/launch.{pane}"))).unwrap();
    server.ok(&["start"]);
    assert_eq!(arguments_in(&server, pane), "--resume c1");
}

#[test]
fn a_conversation_is_resumed_from_a_pane_and_after_a_reboot_on_that_panes_path() {
    let server = with_version_manager(TestServer::new());
    server.write("home/.claude/projects/p/c1.jsonl", claude_says("c1", &server.path("home/project"), "Mend it"));
    let server = server.started();
    server.type_line(1, "lockpane conversations --open c1");
    server.ok(&["approve", &server.next_approval()["id"].to_string()]);
    eventually("the agent", || server.pane(2)["id"].as_u64());
    assert_eq!(arguments_in(&server, 2), "--resume c1");
    server.wait_until_saved("is_plain");
    server.cut_power();
    server.ok(&["start"]);
    assert_eq!(arguments_in(&server, 2), "--resume c1");
}

#[test]
fn a_typed_agent_comes_back_from_the_version_that_was_chosen_or_else_by_its_name() {
    for has_gone in [false, true] {
        let server = with_version_manager(TestServer::new());
        install(&server, "chosen", &server.path("home/managed/claude"));
        let server = server.started();
        // The shell's start-up files will not bring this choice back.
        server.write("home/use", "PATH=~/chosen:$PATH\n");
        server.type_line(1, ". ~/use; claude");
        server.type_line(1, "hook start s1");
        server.wait_until_saved("is_plain");
        server.cut_power();
        if has_gone {
            fs::remove_dir_all(server.path("home/chosen")).unwrap();
        }
        server.ok(&["start"]);
        assert_eq!(arguments_in(&server, 1), "--resume s1");
        server.type_line(1, r#"[[ /proc/$$/exe -ef ${0%/*}/node || ! -e /proc ]] && echo "from ${0#~/}""#);
        server.wait_for(1, if has_gone { "from managed/claude" } else { "from chosen/claude" });
    }
}
