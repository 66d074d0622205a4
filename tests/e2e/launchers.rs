//! An agent that is started by its name in a pane has its hooks. Scripts that print their arguments stand for the agents.

use std::fs;

use crate::plugins_probe::assert_has;
use crate::support::TestServer;

const PRINTS: &str = r#"[[ $1 == --version ]] && echo "${VERSION-1.0.0}" && exit
echo "real $(printf '%.14s|' "$@")$OPENCODE_CONFIG_CONTENT" | sed "s|$HOME|~|g""#;

/// No other agent is on its `PATH`, whatever this machine has.
fn with_agents(names: &[&str]) -> TestServer {
    let mut server = TestServer::new();
    server.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", server.folder("bin")));
    names.iter().for_each(|name| drop(server.script(name, PRINTS)));
    server
}

#[track_caller]
fn typed(server: &TestServer, line: &str) -> String {
    server.run(&["run", "-t", "1", line]).stdout.trim_end().to_owned()
}

#[test]
fn each_agent_gets_its_hooks_once_and_its_management_commands_get_nothing() {
    let server = with_agents(&["claude", "codex", "copilot", "opencode"]).started();
    let codex_hooks = "-c|hooks.Permissi|-c|hooks.PostTool|-c|hooks.PreToolU|-c|hooks.SessionS|-c|hooks.UserProm|";
    let plugin = "\"~/.local/share/lockpane-hooks/opencode\"";
    let cases = [
        ("claude 'a b' --json -- -x", "real --settings|{\"disableAllHo|a b|--json|--|-x|".to_owned()),
        ("claude mcp list", "real mcp|list|".into()),
        ("claude --help", "real --help|".into()),
        ("sh -c 'claude -p x'", "real --settings|{\"disableAllHo|-p|x|".into()),
        ("codex resume", format!("real --no-daemon|{codex_hooks}resume|")),
        ("codex --no-daemon", format!("real {codex_hooks}--no-daemon|")),
        ("codex login", "real login|".into()),
        ("opencode x", format!("real x|{{\"plugin\":[{plugin}]}}")),
        ("VERSION='opencode v2.2.5' opencode x", format!("real --standalone|x|{{\"plugin\":[{plugin}]}}")),
        (
            r#"OPENCODE_CONFIG_CONTENT='{"plugin":["mine"],"theme":"a"}' opencode x"#,
            format!("real x|{{\"plugin\":[\"mine\",{plugin}],\"theme\":\"a\"}}"),
        ),
    ];
    for (line, expected) in cases {
        assert_eq!(typed(&server, line), expected, "{line}");
    }
    assert!(typed(&server, "copilot x").starts_with("real --plugin-dir|"));
    assert_has(typed(&server, "claude --settings mine.json"), "real --plugin-dir|");
    assert_has(typed(&server, "VERSION=2.2.5 opencode --log-level error service status"), "real --log-level|");
    assert_has(typed(&server, "claude --bare"), "lockpane: with --bare, Claude Code may not load the hooks");
    assert_has(typed(&server, "OPENCODE_CONFIG_CONTENT='{nonsense' opencode"), "lockpane: opencode is not gated");

    server.script("claude", r#"echo "count $#"; read"#);
    for command in [&["spawn", "claude"][..], &["new-tab", "--", "claude"]] {
        assert_eq!(server.wait_for(server.open(command), "count").trim_end(), "count 2", "{command:?}");
    }
    assert_eq!(server.json(&["approvals"]), serde_json::json!([]));
}

#[test]
fn installed_hooks_count_only_where_the_agent_reads_them() {
    let server = with_agents(&["codex", "gemini"]).started();
    assert_has(typed(&server, "gemini"), "Gemini CLI is not gated");
    for agent in ["codex", "gemini"] {
        server.ok(&["integrate", agent, "--yes"]);
    }
    for line in ["codex", "CODEX_HOME=~/.codex/ codex"] {
        assert_eq!(typed(&server, line), "real --no-daemon|");
    }
    assert_has(typed(&server, "CODEX_HOME=~/other codex"), "hooks.PreToolU");
    assert_eq!(typed(&server, "gemini"), "real |");
    assert_has(typed(&server, "GEMINI_CLI_HOME=~/other gemini"), "Gemini CLI is not gated");
}

#[test]
fn only_an_installed_program_is_wrapped_and_it_stays_so_when_the_path_changes() {
    let server = with_agents(&["codex"]);
    fs::create_dir(server.path("home/tools")).unwrap();
    fs::rename(server.script("claude", PRINTS), server.path("home/tools/claude")).unwrap();
    server.write("home/.bashrc", "PS1='test$ '; set -uf; PATH=~/tools:$PATH\n");
    let server = server.started();
    assert_has(typed(&server, "claude"), "real --settings|");
    assert_eq!(typed(&server, "command -v copilot gemini opencode; echo none"), "none");

    server.script("copilot", PRINTS);
    typed(&server, "PATH=~/tools:$PATH; rm ~/../bin/codex");
    assert_has(typed(&server, "claude; copilot"), "real --plugin-dir|");
    assert_eq!(typed(&server, "command -v codex; tr : '\\n' <<<$PATH | grep -c launchers"), "2");

    // The wrappers are no part of what a pane asks for when it opens another.
    assert_has(server.ok(&["run", "-t", "1", "lockpane new-tab -d -- true; lockpane list-panes"]), "1");
    assert!(!server.ok(&["audit"]).contains("lockpane-launchers"));
}

#[test]
fn a_shim_that_looks_on_the_path_again_reaches_the_real_program() {
    let server = with_agents(&["claude"]);
    fs::create_dir(server.path("home/shims")).unwrap();
    let server = server.started();
    typed(&server, "PATH=~/shims:$PATH");
    let shims = [
        (r#"(claude "$@"; true)"#, "real --settings|{\"disableAllHo|x|"),
        (r#"exec claude --mine "$@""#, "real --mine|--settings|{\"disableAllHo|x|"),
        (r#"claude --mine "$@"; true"#, "real --mine|--settings|{\"disableAllHo|x|"),
        (r#"(claude --mine "$@"; true)"#, "keeps starting claude again; have it use a full path"),
    ];
    for (shim, expected) in shims {
        fs::rename(server.script("shim", shim), server.path("home/shims/claude")).unwrap();
        let printed = typed(&server, "claude x");
        assert!(printed.ends_with(expected), "{shim}: {printed}");
    }
}

#[test]
fn long_arguments_reach_the_program_whole() {
    let server = with_agents(&[]);
    server.script("claude", r#"echo "$# ${#3} ${#4}""#);
    let line = r#"long=$(printf %100000s); claude "$long" "$long" $(seq 10000)"#;
    assert_eq!(typed(&server.started(), line), "10004 100000 100000");
}

#[test]
fn an_agent_that_is_resumed_by_its_full_path_keeps_the_variable_that_holds_its_hooks() {
    let server = with_agents(&[]);
    let script = r#"[[ $1 == --version ]] && exit; echo "{\"session_id\":\"ses_1\"}" | lockpane hook opencode start
echo "with $* ${OPENCODE_CONFIG_CONTENT##*/}"; read"#;
    server.script("opencode", script);
    fs::create_dir(server.path("home/tools")).unwrap();
    fs::rename(server.path("bin/opencode"), server.path("home/tools/opencode")).unwrap();
    server.write("home/.bashrc", "PS1='test$ '; PATH=~/tools:$PATH\n");
    let server = server.started();
    server.type_line(1, "opencode");
    server.wait_until_saved("is_plain");
    server.cut_power();
    server.ok(&["start"]);
    server.wait_for(1, r#"with --session ses_1 opencode"\]\}"#);
}

#[test]
fn with_no_grant_it_runs_as_it_is_and_with_no_answer_it_does_not_run() {
    let server = with_agents(&["claude"]).started();
    server.ok(&["plugin", "revoke", "agents", "launchers"]);
    assert_eq!(typed(&server, "claude x"), "real x|");
    let later = server.shell().to_string();
    assert_eq!(server.ok(&["run", "-t", &later, "echo $PATH$LOCKPANE_LAUNCHERS | grep -c launchers; true"]), "0\n");

    server.ok(&["plugin", "grant", "agents", "launchers", "--mode", "ask"]);
    let request = server.next_approval()["id"].to_string();
    let refusal = typed(&server, "claude x; echo status $?");
    assert_has(&refusal, "lockpane did not start claude: agents waits for your yes");
    assert!(refusal.ends_with(&format!("{}\nstatus 126", server.folder("bin/claude"))), "{refusal}");
    server.ok(&["approve", &request]);
    assert_has(typed(&server, "claude x"), "real --settings|");
}
