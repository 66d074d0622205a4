//! One file of the person's adds an agent, and lockpane claims of any agent only what it has checked.

use std::fs;

use serde_json::{Value, json};

use crate::acp::echo;
use crate::hooks::answer;
use crate::hooks_stand_in::StandIn;
use crate::plugins_probe::assert_has;
use crate::support::{self, TestServer, eventually};

const WREN: &str = r#"
programs = ["wren"]

[command]
resume = "--carry-on"
manages = ["login"]

[hooks]
dialect = "claude"
events = { Begin = "start", BeforeCall = "tool" }
install = [{ path = ["$WREN_HOME/hooks.json", "~/.wren/hooks.json"], holds = "hooks" }]

[[launch]]
variable = "WREN_HOOKS"
value = "{folder}/hooks.json"
files."hooks.json" = '{hooks}'

[tools]
perform = { runs = "line" }

[acp]
command = "stand-in --acp"

[[rule]]
id = "beep"
state = "needs-input"
region = "dialog"
match = '^BEEP$'
"#;

fn lines(server: &TestServer, file: &str) -> Vec<String> {
    fs::read_to_string(server.path(file)).unwrap_or_default().lines().map(String::from).collect()
}

#[test]
fn one_file_gives_an_agent_its_state_hooks_tools_and_resume() {
    let server = TestServer::start();
    server
        .script("wren", r#"echo "$*" >> ~/runs; echo "ready in ${WREN_HOOKS-}"; while read -r l; do eval "$l"; done"#);
    server.write("lp/plugins/agents/wren.toml", format!("\u{feff}{}", WREN.replace('\n', "\r\n")));
    eventually("it to be listed", || server.ok(&["integrate"]).contains("wren").then_some(()));
    let pane = server.shell();
    server.type_line(pane, "wren --model x");
    let wren = StandIn::in_pane(&server, "wren", pane);
    let hooks: Value = serde_json::from_str(&wren.run(r#"cat "$WREN_HOOKS""#, "").finish().stdout).unwrap();
    let command = |event: &str| hooks[event][0]["hooks"][0]["command"].as_str().unwrap();

    let payload = json!({ "tool_name": "perform", "tool_input": { "line": "rm -rf ~/scratch" } });
    let call = wren.run(command("BeforeCall"), payload.to_string());
    assert_eq!(answer(&server, &["deny"])["resource"], "rm -rf ~/scratch");
    assert_eq!((call.finish().status, &wren.listed()["gated"]), (2, &json!(true)));
    server.type_line(pane, "echo BE''EP");
    server.wait(pane, &["--until", "needs-input"]);

    wren.run(command("Begin"), r#"{"session_id":"s1"}"#).says_nothing();
    server.wait_until_saved("--carry-on");
    server.cut_power();
    server.ok(&["start"]);
    assert_eq!(eventually("a second run", || lines(&server, "home/runs").get(1).cloned()), "--model x --carry-on s1");
    server.wait_for(pane, "ready in /");
    server.ok(&["integrate", "wren", "--yes"]);
    assert_has(fs::read_to_string(server.path("home/.wren/hooks.json")).unwrap(), "BeforeCall");
}

#[test]
fn the_same_file_makes_it_the_assistant() {
    let server = TestServer::new().config("[plugins.acp]\nagent = 'wren'");
    server.write("lp/plugins/agents/wren.toml", WREN);
    let _agent = support::StandIn::install(&server, echo);
    assert_has(server.started().ok(&["ask", "hello"]), "heard hello");
}

#[test]
fn a_mistake_in_a_file_is_named_and_costs_only_that_file() {
    let server = TestServer::new();
    server.write("lp/plugins/agents/wren.toml", WREN);
    server.write("lp/plugins/agents/claude.toml", "[hooks]\ndialect = 'morse'\n");
    let server = server.started();
    let listed = server.ok(&["integrate"]);
    assert!(listed.contains("wren") && listed.contains("claude"), "{listed}");
    assert_has(&server.plugin("agents")["problem"], "claude.toml:2: hooks.dialect");
    server.write("lp/plugins/agents/lark.toml", "programs = lark");
    eventually("the cause", || server.fails(2, &["integrate", "lark"]).contains("lark.toml:1").then_some(()));
}

#[test]
fn hooks_go_where_a_variable_has_moved_the_settings() {
    let cases = [
        ("claude", "CLAUDE_CONFIG_DIR", "settings.json"),
        ("cline", "CLINE_DIR", "hooks"),
        ("codex", "CODEX_HOME", "hooks.json"),
        ("copilot", "COPILOT_HOME", "hooks/lockpane.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/extensions/lockpane/hooks/hooks.json"),
        ("grok", "GROK_HOME", "hooks/lockpane.json"),
        ("kimi", "KIMI_CODE_HOME", "config.toml"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/plugins/lockpane.js"),
        ("pi", "PI_CODING_AGENT_DIR", "extensions/lockpane.js"),
        ("qwen", "QWEN_HOME", "settings.json"),
    ];
    let mut server = TestServer::start();
    for (agent, variable, file) in cases {
        let status = |server: &TestServer| crate::hooks_integrate::status(server, agent);
        server.env.insert(variable.into(), server.folder(&format!("moved/{agent}")));
        server.ok(&["integrate", agent, "--yes"]);
        assert!(server.path(&format!("moved/{agent}/{file}")).exists(), "{agent}");
        assert_eq!(status(&server), "installed", "{agent}");
        server.env.remove(variable);
        assert_eq!(status(&server), "not-installed", "{agent}");
    }
}

#[test]
fn a_setting_that_turns_hooks_off_is_named_by_integrate_spawn_and_doctor() {
    let cases = [
        ("gemini", ".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#, "hooksConfig.enabled"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n", "features.hooks"),
        ("copilot", ".copilot/settings.json", r#"{"disableAllHooks": true}"#, "disableAllHooks"),
        ("claude", ".claude/settings.json", "{ // Mine.\n}", "has a comment"),
        ("grok", ".grok/requirements.toml", "allow_managed_hooks_only = true", "allow_managed_hooks_only"),
    ];
    let server = TestServer::start();
    for (agent, file, text, key) in cases {
        StandIn::install(&server, agent);
        server.write(&format!("home/{file}"), text);
        let installed = server.run(&["integrate", agent, "--yes"]);
        let said = installed.stdout + &installed.stderr;
        assert!(said.contains(key) && !said.contains("gated however"), "{said}");
        assert_eq!(crate::hooks_integrate::status(&server, agent), "silenced");
        assert_has(server.run(&["doctor"]).stdout, key);
        // A launch can make up for a file that is ignored.
        let (spawned, is_wired) = (server.run(&["spawn", agent, "--json"]), agent == "claude");
        assert_eq!(spawned.stderr.contains(key), !is_wired, "{spawned:?}");
        assert_has(spawned.stdout, &format!(r#""hooks":{is_wired}"#));
    }
    server.write("home/.codex/config.toml", "");
    server.write("home/.codex/hooks.json", "\u{feff}{}");
    assert_has(format!("{:?}", server.run(&["integrate", "codex", "--yes"])), "byte-order mark");
}

#[test]
fn hooks_that_are_commented_out_are_not_installed_and_the_persons_own_are_never_replaced() {
    let server = TestServer::start();
    server.ok(&["integrate", "kimi", "--yes"]);
    let config = "home/.kimi-code/config.toml";
    server.write(config, lines(&server, config).iter().map(|line| format!("# {line}\n")).collect::<String>());
    assert_eq!(crate::hooks_integrate::status(&server, "kimi"), "not-installed");

    let theirs = server.write("home/.grok/hooks/lockpane.json", r#"{"hooks": {}}"#);
    assert_has(server.fails(1, &["integrate", "grok", "--yes"]), "hooks of your own");
    server.ok(&["integrate", "grok", "--undo", "--yes"]);
    assert!(theirs.exists());
}

#[test]
fn a_helpers_hooks_do_not_make_its_agent_look_gated() {
    let server = TestServer::start();
    let call = r#"{"tool_name": "Bash", "tool_input": {"command": "ls"}}"#;
    server.script(
        "claude",
        &format!("echo {{}} | lockpane hook claude start && echo '{call}' | lockpane hook claude tool && echo helped"),
    );
    let kimi = StandIn::spawn(&server, "kimi", &[]);
    assert_eq!(kimi.run("claude -p go", "").finish().stdout, "helped\n");
    assert_eq!(kimi.listed()["gated"], false);
}

#[test]
fn spawn_adds_to_the_sessions_own_opencode_settings() {
    let mut server = TestServer::new();
    server.env.insert("OPENCODE_CONFIG_CONTENT".into(), r#"{"theme":"mine"}"#.into());
    let server = server.started();
    let given = StandIn::spawn(&server, "opencode", &[]).run(r#"echo "$OPENCODE_CONFIG_CONTENT""#, "").finish().stdout;
    assert!(given.contains(r#""theme":"mine""#) && given.contains("lockpane-hooks/opencode"), "{given}");
}

#[test]
fn an_agent_with_no_hooks_is_offered_them_once() {
    let server = TestServer::start();
    for name in ["claude", "kimi"] {
        StandIn::install(&server, name);
    }
    server.type_line(1, &server.folder("bin/claude"));
    assert_eq!(answer(&server, &["approve"])["action"], "install-hooks");
    eventually("the hooks", || (crate::hooks_integrate::status(&server, "claude") == "installed").then_some(()));

    let start = || {
        let pane = server.shell();
        server.type_line(pane, "kimi");
        assert_has(server.wait_for(pane, "ready in"), "Kimi Code is not gated");
    };
    start();
    answer(&server, &["deny"]);
    start();
    assert_has(server.ok(&["agents"]), "NOT CHECKED");
    assert_eq!(server.json(&["approvals"]), json!([]));
}

#[test]
fn an_agent_that_was_stopped_comes_back_with_its_conversation_whatever_has_run_meanwhile() {
    for is_continued in [true, false] {
        let server = TestServer::start();
        let start = r#"echo '{"session_id":"s1"}' | lockpane hook claude start"#;
        server
            .script("claude", &format!(r#"{start}; echo "${{*:3}}" >> ~/runs; echo ready; while read -r; do :; done"#));
        server.type_line(1, "claude --model x");
        server.wait_until_saved("--resume");
        server.wait_for(1, "ready");
        server.ok(&["send-keys", "-t", "1", "C-z"]);
        server.wait_for(1, r"Stopped[^$]*test\$$");
        server.ok(&["run", "-t", "1", "ls | cat"]);
        if is_continued {
            server.type_line(1, "fg");
            eventually("it to be gated again", || (server.json(&["agents"])[0]["gated"] == true).then_some(()));
        }
        server.shut_down();
        server.ok(&["start"]);
        assert_has(eventually("a second run", || lines(&server, "home/runs").get(1).cloned()), "--resume s1");
    }
}
