//! `lockpane spawn`, with scripts in place of the agents.

use std::fs;

use serde_json::{Value, json};

use crate::hooks_stand_in::StandIn;
use crate::plugins_probe::assert_has;
use crate::support::TestServer;

#[test]
fn an_agent_gets_its_hooks_its_arguments_and_its_prompt_as_text() {
    let server = TestServer::start();
    let prompt = "- don't $(run) \"this\"\n- or --that";
    let cases = [
        ("claude", "--settings", vec!["--".into(), prompt.into()]),
        ("codex", "--no-daemon", vec!["--".into(), prompt.into()]),
        ("gemini", "--model", vec![format!("--prompt-interactive={prompt}")]),
        ("opencode", "--model", vec![format!("--prompt={prompt}")]),
        ("copilot", "--plugin-dir", vec![format!("--interactive={prompt}")]),
    ];
    for (name, first, last) in cases {
        let arguments = StandIn::spawn(&server, name, &[prompt, "--", "--model", "x y", "--json"]).arguments();
        let theirs = ["--model", "x y", "--json"].map(String::from).into_iter().chain(last).collect::<Vec<_>>();
        assert!(arguments[0] == first && arguments.ends_with(&theirs), "{name}: {arguments:?}");
    }
    assert!(server.json(&["integrate"]).as_array().unwrap().iter().all(|row| row["status"] == "not-installed"));
}

#[test]
fn installed_hooks_are_not_wired_in_again() {
    let server = TestServer::start();
    let variable = |agent: &StandIn| agent.run("echo \"$OPENCODE_CONFIG_CONTENT\"", "").finish().stdout;
    let config: Value = serde_json::from_str(&variable(&StandIn::spawn(&server, "opencode", &[]))).unwrap();
    assert_has(
        fs::read_to_string(format!("{}/index.js", config["plugin"][0].as_str().unwrap())).unwrap(),
        "tool.execute.before",
    );

    let integrated = |name| {
        server.ok(&["integrate", name, "--yes"]);
        StandIn::spawn(&server, name, &[])
    };
    assert_eq!(variable(&integrated("opencode")), "\n");
    assert_eq!(integrated("codex").arguments(), ["--no-daemon"]);
    assert_eq!(integrated("copilot").arguments(), [""; 0]);
}

#[test]
fn a_launch_without_hooks_says_so() {
    let server = TestServer::start();
    let cases = [
        (&["gemini"][..], "Run `lockpane integrate gemini`"),
        (&["other"], "other is not gated"),
        (&["claude", "--", "--settings=mine.json"], "with --settings, Claude Code may not load the hooks"),
    ];
    for (args, warning) in cases {
        StandIn::install(&server, args[0]);
        let ran = server.run(&[&["spawn", "--json"], args].concat());
        assert_has(ran.stderr, warning);
        assert_eq!(serde_json::from_str::<Value>(&ran.stdout).unwrap()["hooks"], false);
    }
    server.ok(&["integrate", "gemini", "--yes"]);
    assert_eq!(server.json(&["spawn", "Gemini"]), json!({ "id": 5, "agent": "gemini", "hooks": true }));
}

#[test]
fn it_starts_where_it_is_told_and_a_mistake_opens_nothing() {
    let server = TestServer::start();
    server.write("home/project/sub dir/file", "");
    let agent = StandIn::spawn(&server, "claude", &["--cwd", "sub dir", "--name=my tests", "-d"]);
    let row = server.pane(agent.pane);
    assert_eq!((&row["cwd"], &row["name"]), (&json!(server.path("home/project/sub dir")), &json!("my tests")));
    assert_eq!(row["focused"], false);

    let cases = [
        (&[][..], 2, "name the agent"),
        (&["claude", "--model", "x"], 2, "after `--`"),
        (&["claude", "fix", "it"], 2, "put the prompt in quotes"),
        (&["claude", "--cwd"], 2, "missing argument"),
        (&["cat", "a prompt"], 2, "how cat takes a prompt"),
        (&["claude", "--cwd", "nowhere"], 1, "nowhere"),
        (&["no-such-agent"], 1, "no such program"),
    ];
    for (args, status, cause) in cases {
        assert_has(server.fails(status, &[&["spawn"], args].concat()), cause);
    }
    StandIn::install(&server, "opencode");
    server.ok(&["plugin", "revoke", "agents", "files"]);
    assert_has(server.fails(3, &["spawn", "opencode"]), "the agent was not started");
    assert_eq!(server.json(&["list-panes"]).as_array().unwrap().len(), 2);
    assert_has(server.ok(&["spawn", "--help"]), "Usage: lockpane spawn AGENT");
}

#[test]
fn one_agent_can_start_another_without_a_question() {
    let server = TestServer::start();
    let first = StandIn::spawn(&server, "claude", &[]);
    for name in ["claude", "codex", "opencode", "copilot"] {
        StandIn::install(&server, name);
        let ran = first.run(&format!("lockpane spawn {name} 'say hello'"), "").finish();
        server.wait_for(ran.stdout.trim().parse().expect(&ran.stderr), "ready in");
    }
}
