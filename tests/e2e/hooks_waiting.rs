//! How long a tool call waits for the person, and what their answer covers. No command here is ever run.

use serde_json::{Value, json};

use crate::hooks::answer;
use crate::hooks_stand_in::StandIn;
use crate::plugins_probe::assert_has;
use crate::support::{TestServer, eventually};

const RISKY: &str = "rm -rf ~/scratch";

/// The tool hook in the settings that 664833c wrote, which give the agent 360 s.
const RELEASED_HOOK: &str = r#"/bin/sh -c 'lp="$LOCKPANE_BIN"; [ -x "$lp" ] || lp=lockpane; command -v "$lp" >/dev/null || [ "$LOCKPANE_PANE" ] || exit 0; "$lp" hook claude tool || exit 2'"#;

fn number_after(text: &str, mark: &str) -> u64 {
    text.rsplit(mark).next().unwrap().split([' ', ']']).next().unwrap().parse().unwrap()
}

#[test]
fn each_agent_outwaits_its_hook_which_outwaits_the_gate() {
    let server = TestServer::start();
    let settings: Value = serde_json::from_str(&StandIn::spawn(&server, "claude", &[]).arguments()[1]).unwrap();
    assert_eq!(settings["disableAllHooks"], false);
    let hook = &settings["hooks"]["PreToolUse"][0]["hooks"][0];
    let own = number_after(hook["command"].as_str().unwrap(), "--timeout ");
    let gate = lockpane_system::config::Config::default().gate.approval_seconds;
    assert!(hook["timeout"].as_u64().unwrap() > own && own > gate && gate == 8 * 60 * 60, "{hook}");
}

#[test]
fn a_hook_with_no_deadline_of_its_own_gives_up_before_a_released_agent_would() {
    let server = TestServer::start();
    assert_eq!(number_after(&server.ok(&["hook", "--help"]), "default: "), 330);
    let hooks = json!([{ "hooks": [{ "type": "command", "command": RELEASED_HOOK, "timeout": 360 }] }]);
    server.write("home/.claude/settings.json", json!({ "hooks": { "PreToolUse": hooks } }).to_string());
    let agent = StandIn::spawn(&server, "claude", &[]);
    let payload = json!({ "tool_name": "Bash", "tool_input": { "command": RISKY } }).to_string();
    let call = agent.run(RELEASED_HOOK, &payload);
    answer(&server, &["deny"]);
    assert_eq!(call.finish().status, 2);

    // The deadline holds although the gate would wait all day, and the request goes with it.
    let ran = agent.run(&RELEASED_HOOK.replace("hook claude", "hook --timeout 4 claude"), &payload).finish();
    assert_eq!(ran.status, 2);
    assert_has(ran.stderr, "in time");
    assert_eq!(server.json(&["approvals"]), json!([]));
    assert_has(&agent.listed()["alert"], "timed out");
}

#[test]
fn a_refusal_or_a_time_out_stays_on_the_row_until_the_person_goes_there() {
    let server = TestServer::new().config("[gate]\napproval-seconds = 2").started();
    let agent = StandIn::start(&server, "claude");
    server.ok(&["focus-pane", "-t", "1"]);
    let client = server.attach(150, 30);
    assert_eq!(agent.shell("tool", RISKY).finish().status, 2);
    client.wait_for_text("A request from pane 2 timed out");
    server.ok(&["report", "-t", "2", "--state", "done"]);
    assert_eq!(agent.listed()["summary"], format!("timed out and denied: {RISKY}"));
    server.type_line(2, ": typed by a program");
    assert_has(&agent.listed()["alert"], "timed out");

    client.prefix("a");
    eventually("the alert to go", || agent.listed()["alert"].is_null().then_some(()));
}

#[test]
fn a_yes_is_judged_again_and_covers_only_the_objection_that_was_shown() {
    for verdict in ["ask", "deny"] {
        let server = TestServer::start();
        let agent = StandIn::start(&server, "claude");
        let add_rule = |verdict: &str, id: &str| {
            let rule = format!("[[rule]]\nid = '{id}'\nverdict = '{verdict}'\nreason = '{id}'\ncommands = ['ship']");
            server.write("lp/plugins/guard/mine.toml", rule);
            server.ok(&["reload-config"]);
            eventually("the rule", || server.ok(&["policy", "check", "ship"]).contains(id).then_some(()));
        };
        add_rule("ask", "staging");
        let call = agent.shell("tool", "ship");
        assert_has(&server.next_approval()["reason"], "staging");
        add_rule(verdict, "production");
        answer(&server, &["approve"]);
        if verdict == "ask" {
            assert_has(&answer(&server, &["approve"])["reason"], "production");
            call.says_nothing();
        } else {
            assert_has(call.finish().stderr, "production");
        }
    }
}

#[test]
fn a_call_that_cannot_wait_is_kept_and_a_late_yes_covers_only_that_call_from_that_pane_once() {
    let server = TestServer::new();
    server.write("lp/plugins/agents/claude.toml", SHORT_HOOKS);
    let server = server.started();
    let (agent, other) = (StandIn::start(&server, "claude"), StandIn::start(&server, "claude"));
    let ran = agent.shell("tool", RISKY).finish();
    assert_eq!(ran.status, 2);
    assert_has(ran.stderr, "The request stays open");
    assert_eq!(answer(&server, &["approve"])["resource"], RISKY);

    let elsewhere = json!({ "tool_name": "Bash", "tool_input": { "command": RISKY }, "cwd": server.path("home") });
    let differing: [&dyn Fn() -> _; 3] =
        [&|| other.shell("tool", RISKY), &|| agent.shell("tool", "rm -rf ~/scratch2"), &|| {
            agent.run(&agent.command("tool"), elsewhere.to_string())
        }];
    for call in differing {
        let call = call();
        answer(&server, &["deny"]);
        assert_eq!(call.finish().status, 2);
    }
    agent.shell("tool", RISKY).says_nothing();
    let again = agent.shell("tool", RISKY);
    answer(&server, &["deny"]);
    assert_eq!(again.finish().status, 2);
}

#[test]
fn a_kept_request_that_a_restart_ends_is_shown_on_the_row() {
    let server = TestServer::new();
    server.write("lp/plugins/agents/claude.toml", SHORT_HOOKS);
    let server = server.started();
    let agent = StandIn::start(&server, "claude");
    assert_has(agent.shell("tool", RISKY).finish().stderr, "The request stays open");
    server.ok(&["restart-server"]);
    eventually("the alert", || {
        server.json(&["agents"])[0]["alert"].as_str().filter(|it| it.contains("lapsed")).map(drop)
    });
}

#[test]
fn a_prompt_that_holds_a_file_is_stopped_when_it_cannot_be_judged() {
    let server = TestServer::start();
    let gemini = StandIn::start(&server, "gemini");
    let prompt = |text: &str| gemini.run(&gemini.command("prompt"), json!({ "prompt": text }).to_string());
    let attaching = "Read this\nContent from @../.ssh/id_ed25519:\nsecret";
    let call = prompt(attaching);
    assert_eq!(answer(&server, &["deny"])["action"], "read");
    assert_eq!(call.decision()["decision"], "deny");
    let command = gemini.command("prompt");
    server.ok(&["plugin", "disable", "agents"]);
    let prompt = |text: &str| gemini.run(&command, json!({ "prompt": text }).to_string());
    assert_eq!(prompt(attaching).decision()["decision"], "deny");
    prompt("Say hello").says_nothing();
}

const SHORT_HOOKS: &str = r#"
[hooks]
dialect = "claude"
seconds = 12
events = { PreToolUse = "tool" }
install = [{ path = "~/.claude/settings.json", holds = "settings" }]
"#;
