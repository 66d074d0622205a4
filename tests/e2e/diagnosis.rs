//! The logs, `doctor` and `bug-report`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{Cursor, Read};
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::hooks_stand_in::StandIn;
use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::{TestServer, eventually};

/// Each as `LAYER: MESSAGE`.
fn logged(server: &TestServer, filters: &[&str]) -> Vec<String> {
    let lines = server.ok(&[&["logs", "--json"], filters].concat());
    let each = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    each.map(|line| format!("{}: {}", line["layer"].as_str().unwrap(), line["message"].as_str().unwrap())).collect()
}

#[track_caller]
pub fn assert_last_trace(server: &TestServer, steps: &[&str]) -> Vec<String> {
    let is_whole = |lines: &Vec<String>| lines.iter().any(|line| line.contains(steps[steps.len() - 1]));
    let lines = eventually("the trace's end", || Some(logged(server, &["--trace", "last"])).filter(is_whole));
    let mut rest = lines.iter();
    for step in steps {
        assert!(rest.any(|line| line.contains(step)), "`{step}` is not in its place in {lines:#?}");
    }
    lines
}

/// By `AREA/NAME`, each as `STATUS: DETAIL -> ADVICE`, with the exit status.
fn doctor(server: &TestServer) -> (i32, BTreeMap<String, String>) {
    let ran = server.run(&["doctor", "--json"]);
    let checks: Vec<Value> = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
    let each = checks.iter().map(|check| {
        let [area, name, status, detail, advice] =
            ["area", "name", "status", "detail", "advice"].map(|key| check[key].as_str().unwrap_or_default());
        (format!("{area}/{name}"), format!("{status}: {detail} -> {advice}"))
    });
    (ran.status, each.collect())
}

pub fn unzip(bytes: Vec<u8>) -> BTreeMap<String, String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let each = (0..archive.len()).map(|index| {
        let (mut file, mut text) = (archive.by_index(index).unwrap(), String::new());
        file.read_to_string(&mut text).unwrap();
        (String::from_utf8_lossy(file.name_raw()).into_owned(), text)
    });
    each.collect()
}

/// With none of the machine's own agents on its `PATH`.
fn bare_machine() -> TestServer {
    let mut server = TestServer::new();
    server.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", server.path("bin").display()));
    server
}

#[test]
fn one_prompt_is_followed_through_the_agent_its_hook_the_plugins_and_the_gate() {
    let server = TestServer::start();
    let agent = StandIn::start(&server, "claude");
    agent.declare("state=idle", "idle");
    server.write("call.json", r#"{"tool_name":"Bash","tool_input":{"command":"ls private-folder"},"cwd":"/"}"#);
    let turn = format!(
        r"printf '\e]7501;state=working\a'; lockpane wait --until working; lockpane hook claude tool <{}; printf '\e]7501;state=idle\a'",
        server.path("call.json").display()
    );
    let mut traces = Vec::new();
    for _ in 0..2 {
        server.ok(&["prompt", "-t", "2", "--wait", &turn]);
        server.ok(&["new-tab", "-d"]);
        let steps = [
            "server: the person calls prompt",
            "agent: the agent in pane 2 is given a prompt",
            "agent: claude in pane 2 is working",
            "server: pane 2 calls invoke hook",
            "plugin: agents is called: on-run",
            "plugin: guard is called: judge",
            "gate: execute by pane:2: allowed",
            "server: prompt ends",
        ];
        let lines = assert_last_trace(&server, &steps);
        assert_eq!(lines.iter().filter(|line| line.contains("given a prompt") || line.contains("opens")).count(), 1);
        traces.push(server.json(&["logs", "--trace", "last", "-n", "1"])["trace"].as_str().unwrap().to_owned());
    }
    assert_ne!(traces[0], traces[1]);
    server.ok(&["kill-server"]);
    assert_eq!(
        logged(&server, &["--trace", &traces[0], "--layer", "gate", "-n", "1"]),
        ["gate: execute by pane:2: allowed"]
    );
    assert!(!server.ok(&["logs"]).contains("private-folder"));
    assert_has(server.fails(1, &["logs", "--trace", "nothing"]), "no trace `nothing`");
    let file = server.path("lp/state/logs/sessions/default/agent.log");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn each_layer_has_its_own_level_which_follows_the_config() {
    let server = TestServer::start();
    server.ok(&["list-tabs"]);
    let server = server.config("[log]\nlevel = 'off'\nlayers.server = 'Debug'");
    server.ok(&["reload-config"]);
    server.ok(&["new-tab"]);
    let lines = logged(&server, &[]).join("\n");
    assert!(lines.contains("workspace: pane 1 opens") && lines.contains("server: the person calls new-tab"), "{lines}");
    assert!(!lines.contains("list-tabs") && !lines.contains("pane 2 opens"), "{lines}");

    server.write("lp/config.toml", "log.layers.sever = 'debug'");
    assert_has(server.fails(1, &["reload-config"]), "`sever` is not one of: server, client");
}

#[test]
fn a_pane_has_to_ask_for_the_logs_and_for_a_report() {
    let server = TestServer::start();
    for command in ["logs", "bug-report -o report.zip"] {
        server.type_line(1, &format!("clear; lockpane {command}; echo status $? of {command}"));
        let request = server.next_approval();
        assert_eq!(request["action"], "read-logs");
        server.ok(&["deny", &request["id"].to_string()]);
        server.wait_for(1, &format!("status 3 of {command}"));
        // The same request is refused unasked for a moment.
        server.ok(&["kill-server"]);
        server.ok(&["start"]);
    }
    assert!(!server.path("home/project/report.zip").exists());
}

#[test]
fn doctor_tries_everything_with_no_session_and_leaves_none() {
    let server = bare_machine();
    for agent in ["claude", "gemini"] {
        server.script(agent, "touch ~/ran");
    }
    server.script("bwrap", "exit 0");
    server.ok(&["integrate", "claude", "--yes"]);
    let (status, checks) = doctor(&server);
    assert_eq!(status, 0, "{checks:#?}");
    let expected: [(&str, &str); 9] = [
        ("terminal/terminal", "absent: there is none to ask"),
        ("shell integration//bin/bash", "ok: its prompt is marked"),
        ("session/default", "absent: it is not running"),
        ("plugins/guard", "ok: 0.1.0, running"),
        ("agents/claude", &format!("ok: Claude Code, at {}", server.path("bin/claude").display())),
        ("agents/copilot", "absent: `copilot` is not on PATH"),
        ("hooks/claude", "ok: in ~/.claude/settings.json"),
        ("hooks/gemini", "warning: not installed, so it is never gated -> run `lockpane integrate gemini`"),
        ("confinement/bwrap", "bwrap"),
    ];
    expected.iter().for_each(|(check, found)| assert_has(&checks[*check], found));
    assert!(!server.path("home/ran").exists() && server.paths().session_names().is_empty());
}

#[test]
fn doctor_names_each_fault_with_its_next_step() {
    let server = bare_machine().started();
    server.script("claude", "");
    server.script("bwrap", "echo 'No permissions to create new namespace' >&2; exit 1");
    server.write("home/.bashrc", "exit");
    server.write("home/.claude/settings.json", "{ not json");
    server.write("lp/plugins/guard/mine.toml", "[[rule]\n");
    server.write("lp/config.toml", "[terminal]\nscrolback = 5");
    server.run(&["reload-config"]);
    server.wait_for_plugin("guard", "the mistake", |guard| !guard["problem"].is_null());
    let (status, checks) = doctor(&server);
    assert_eq!(status, 1);
    assert_has(&checks["files/config"], "line 2, key `terminal.scrolback`");
    assert_has(&checks["shell integration//bin/bash"], "warning: it ended before it showed a marked prompt");
    assert_has(&checks["plugins/guard"], "mine.toml");
    assert_has(&checks["hooks/claude"], "problem: cannot edit ~/.claude/settings.json");
    assert_has(&checks["confinement/bwrap"], "warning: it does not work here");
}

#[test]
fn doctor_asks_the_terminal_and_outlasts_a_plugin_whose_checks_are_broken() {
    let server = bare_machine().started();
    let manifest = MANIFEST.replace(r#"names = ["probe"]"#, r#"names = ["doctor --probe"]"#);
    server.install(&with_manifest(probe(), &manifest), &["commands"]);
    let mut client = server.in_terminal(200, 100, &["doctor"]);
    assert_eq!(client.wait_for_exit(), 0, "{}", client.text());
    let words = client.text().split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in ["ok keys the kitty keyboard", "ok drawing", "warning probe its checks failed", "Found no problems"]
    {
        assert_has(&words, expected);
    }
    assert_has(&words, "absent copilot");
}

#[test]
fn a_bug_report_lists_what_it_holds_and_holds_no_secret() {
    let config = "[plugins.notes]\napi-token = 'in-the-config'\nurl = 'https://push.test/my-own-topic'\n\
                  password = '''\non-its-own-line'''\ncommand = ['tool', '--api-key', 'in-a-list-too']";
    let mut server = bare_machine().config(config);
    server.env.insert("SERVICE_API_KEY".into(), "from-the-environment".into());
    let server = server.started();
    let shaped = format!("ghp_{}", "a1B2".repeat(9));
    let secrets =
        ["in-the-config", "my-own-topic", "on-its-own-line", "in-a-list-too", "from-the-environment", &shaped];
    server.write("lp/state/logs/plugins/notes.log", format!("saw {}\n", secrets.join(" and ")));
    server.type_line(1, &format!("clear; echo on $((6 * 7)) screens {shaped} $SERVICE_API_KEY"));
    server.wait_for(1, "on 42 screens");

    let report = server.json(&["bug-report"]);
    let file = report["file"].as_str().unwrap();
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    let plain = unzip(fs::read(file).unwrap());
    assert!(!plain.values().any(|text| text.contains("42 screens")) && !plain.contains_key("audit.jsonl"));
    let listed = report["entries"].as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap());
    assert_eq!(listed.chain(["contents.txt"]).collect::<BTreeSet<_>>(), plain.keys().map(String::as_str).collect());
    assert_has(server.fails(1, &["bug-report", "-o", file]), "is there already");

    let whole = unzip(server.command(&["bug-report", "-o", "-", "--pane", "1", "--audit"]).output().unwrap().stdout);
    for (name, text) in &whole {
        assert!(name == "contents.txt" || whole["contents.txt"].contains(name), "{name} is not listed");
        let leaked = secrets
            .iter()
            .chain([&server.env["HOME"].as_str()])
            .find(|secret| text.contains(**secret))
            .map(|it| it.to_string());
        assert_eq!(leaked, None, "{name}:\n{text}");
    }
    assert_has(&whole["panes/1.txt"], "on 42 screens ghp_[masked] [masked]");
    assert_has(&whole["config/config.toml"], "url = 'https://push.test/[masked]'");
    assert_has(&whole["logs/session.log"], "pane 1 opens");
    assert_has(&whole["doctor.txt"], "shell integration");
    assert_has(&whole["session/panes.json"], "~/project");
    assert!(whole.contains_key("audit.jsonl"));
}
