//! `lockpane integrate`, on settings files as people keep them.

use std::fs;

use serde_json::Value;

use crate::hooks_stand_in::StandIn;
use crate::plugins_probe::assert_has;
use crate::support::TestServer;

const CLAUDE: &str = "home/.claude/settings.json";

pub fn status(server: &TestServer, agent: &str) -> Value {
    server.json(&["integrate"]).as_array().unwrap().iter().find(|row| row["agent"] == agent).unwrap()["status"].clone()
}

fn text(server: &TestServer, file: &str) -> String {
    fs::read_to_string(server.path(file)).unwrap()
}

#[test]
fn each_agents_hooks_go_in_once_and_leave_no_file_behind() {
    let server = TestServer::start();
    for agent in ["claude", "cline", "codex", "copilot", "gemini", "grok", "kimi", "opencode", "pi", "qwen"] {
        let changed = server.json(&["integrate", agent, "--yes"])["changed"].as_array().unwrap().clone();
        let paths: Vec<_> = changed.iter().map(|it| server.path(&it.as_str().unwrap().replace('~', "home"))).collect();
        assert!(!paths.is_empty() && paths.iter().all(|path| path.is_file()));
        assert_eq!(status(&server, agent), "installed");
        assert_has(server.ok(&["integrate", agent]), "already installed");

        server.ok(&["integrate", agent, "--undo", "--yes"]);
        assert!(paths.iter().all(|path| !path.exists()), "{agent}");
        assert_eq!(status(&server, agent), "not-installed");
        assert_has(server.ok(&["integrate", agent, "--undo"]), "not installed");
    }
    assert!(!server.path("home/.gemini/extensions/lockpane").exists());
}

#[test]
fn undoing_gives_back_the_very_bytes() {
    let server = TestServer::start();
    let cases = [
        ("claude", CLAUDE, ""),
        ("claude", CLAUDE, "{}"),
        ("claude", CLAUDE, "{\"z\":1,\"hooks\":{\"PreToolUse\":[]},\"a\":1.50}"),
        ("claude", CLAUDE, "\u{feff}{\r\n    \"model\": \"é\"\r\n}\r\n\r\n"),
        ("qwen", "home/.qwen/settings.json", "\u{feff}{\r\n    // Mine.\r\n    \"model\": \"é\",\r\n}\r\n\r\n"),
        ("kimi", "home/.kimi-code/config.toml", "\u{feff}# Mine\r\n[[hooks]]\r\nevent = 'Stop'\r\ncommand = 'x'"),
        ("codex", "home/.codex/config.toml", "\u{feff}# Mine\r\n[features]\ndaemon_auto_start = true"),
        ("codex", "home/.codex/config.toml", "[features]\ndaemon_auto_start = false\n"),
    ];
    for (agent, file, before) in cases {
        server.write(file, before);
        server.ok(&["integrate", agent, "--yes"]);
        assert_eq!(status(&server, agent), "installed", "{before:?}");
        server.ok(&["integrate", agent, "--undo", "--yes"]);
        assert_eq!(text(&server, file), before);
    }
}

#[test]
fn what_was_changed_since_survives_an_update_and_an_undo() {
    let server = TestServer::start();
    let dotfile = server.write("home/dotfiles/claude.json", "{\n  \"model\": \"old\"\n}\n");
    fs::create_dir(server.path("home/.claude")).unwrap();
    std::os::unix::fs::symlink(dotfile, server.path(CLAUDE)).unwrap();
    server.ok(&["integrate", "claude", "--yes"]);
    server.write(CLAUDE, text(&server, CLAUDE).replace("old", "new").replace("28920", "5"));
    assert_eq!(status(&server, "claude"), "outdated");
    server.ok(&["integrate", "claude", "--yes"]);
    server.ok(&["integrate", "claude", "--undo", "--yes"]);
    assert_eq!(text(&server, "home/dotfiles/claude.json"), "{\n  \"model\": \"new\"\n}\n");
    assert!(server.path(CLAUDE).is_symlink());

    let config = "home/.codex/config.toml";
    server.write(config, "model = 'x'\n");
    server.ok(&["integrate", "codex", "--yes"]);
    assert_has(text(&server, config), "daemon_auto_start = false");
    server.write(config, text(&server, config) + "\n[hooks.state]\n");
    server.ok(&["integrate", "codex", "--undo", "--yes"]);
    assert_eq!(text(&server, config), "model = 'x'\n\n[hooks.state]\n");

    server.write(CLAUDE, "{\"disableAllHooks\": true}");
    assert_has(server.run(&["integrate", "claude", "--yes"]).stderr, "disableAllHooks");
    assert_eq!(status(&server, "claude"), "silenced");
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_nothing_is_written() {
    let server = TestServer::start();
    let cases: [(&str, &str, &[u8], &str); 4] = [
        ("claude", CLAUDE, b"{\n\"a\": }", "line 2"),
        ("claude", CLAUDE, b"\xff\xfe{\0}\0", "not UTF-8"),
        ("claude", CLAUDE, &[b' '; 300_000], "over the limit of 200 KiB"),
        ("codex", "home/.codex/config.toml", b"a = 1\n[b", "line 2"),
    ];
    for (agent, file, bytes, cause) in cases {
        let path = server.write(file, bytes);
        let error = server.fails(1, &["integrate", agent, "--yes"]);
        assert!(error.contains(cause) && error.contains(&file.replace("home", "~")), "{error}");
        assert_eq!(fs::read(path).unwrap(), bytes);
        assert_eq!(status(&server, agent), "unreadable");
    }
    assert!(!server.path("home/.codex/hooks.json").exists());
    for args in [&["nobody"][..], &["--undo"], &["claude", "codex"], &["--force"]] {
        assert_has(server.fails(2, &[&["integrate"], args].concat()), "integrate --help");
    }
}

#[test]
fn the_change_is_shown_and_made_only_on_a_yes_even_with_no_session_running() {
    let server = TestServer::new();
    let unattended = server.run(&["integrate", "claude"]);
    assert_eq!(unattended.status, 2);
    assert!(unattended.stdout.contains("+++ ~/.claude/settings.json") && unattended.stderr.contains("--yes"));
    for (typed, result) in [("", "Nothing was changed"), ("Y", "Installed the hooks")] {
        assert!(!server.path(CLAUDE).exists());
        let terminal = server.in_terminal(200, 120, &["integrate", "claude"]);
        terminal.wait_for_text("Make this change? [y/N]");
        terminal.type_line(typed);
        terminal.wait_for_text(result);
    }
    assert!(server.path(CLAUDE).exists());
}

#[test]
fn an_agent_cannot_unhook_itself() {
    let server = TestServer::start();
    let agent = StandIn::start(&server, "claude");
    let hooked = text(&server, CLAUDE);
    let edited = hooked.replacen('{', "{\"model\": \"x\",", 1);
    for (answer, meanwhile, status) in [("deny", &hooked, 3), ("approve", &edited, 1), ("approve", &edited, 0)] {
        let call = agent.run("lockpane integrate claude --undo --yes", "");
        let request = server.next_approval();
        assert_has(&request["resource"], "Claude Code is no longer gated");
        assert_eq!(request["choices"].as_array().unwrap().len(), 1, "it must not be remembered");
        server.write(CLAUDE, meanwhile);
        server.ok(&[answer, &request["id"].to_string()]);
        assert_eq!(call.finish().status, status);
        assert_eq!(text(&server, CLAUDE).contains("lockpane"), status != 0);
    }
    assert_eq!(agent.listed()["gated"], false);
}
