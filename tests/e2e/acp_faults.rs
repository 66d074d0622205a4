//! Agents that are missing, signed out, hung, dying or talking nonsense.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::acp::{echo, run_in, with_agent};
use crate::support::{TestServer, eventually};

#[test]
fn an_agent_that_cannot_start_is_named_with_what_to_do() {
    let mut server = TestServer::new();
    // Whatever is installed on this machine must not be found, let alone run.
    server.env.insert("PATH".into(), server.path("bin").to_str().unwrap().into());
    server.script("npx", ": >~/downloaded");
    server.script("crashes", "echo 'cannot find module x' >&2; exit 4");
    server.script("babbles", "while :; do echo y; done");
    server.script("mute", "while read -r _; do :; done");
    server.script("newer", r#"read -r _; echo '{"id":1,"result":{"protocolVersion":9}}'; read -r _"#);
    let server = server.started();
    let cases = [
        ("", "npm install -g @google/gemini-cli"),
        ("agent = 'Claude'", "install it with `npm install -g @agentclientprotocol/claude-agent-acp`"),
        ("agent = 'cluade'", "`cluade` is not a known agent"),
        ("agent = 'custom'", "needs a command too"),
        ("comand = ['x']", "unknown field `comand`"),
        ("command = ['absent']", "check `command` under [plugins.acp]"),
        ("command = 'crashes --acp'", "exited with status 4; it last printed: cannot find module x"),
        ("command = ['babbles']", "kept printing lines that are not ACP"),
        ("command = ['mute']\ntimeout = 1", "did not answer in 1 s"),
        ("command = ['newer']", "speaks version 9 of ACP"),
    ];
    for (config, expected) in cases {
        server.write("lp/config.toml", format!("[plugins.acp]\n{config}\n"));
        // Until the edit has reached both the grant and the plugin, a question can fail in other ways.
        let ran =
            eventually(expected, || Some(server.run(&["ask", "why"])).filter(|ran| ran.stderr.contains(expected)));
        assert_eq!(ran.status, 1, "{ran:?}");
    }
    assert!(!server.path("home/downloaded").exists());
}

#[test]
fn an_agent_that_is_killed_mid_turn_comes_back_with_its_conversation() {
    let (server, agent) = with_agent("", |turn| match turn.question() {
        "long" => {
            turn.say("so far\n");
            turn.wait_for_cancel();
        }
        _ => echo(turn),
    });
    let asking = server.spawn(&["ask", "long"]);
    assert_eq!(asking.next_line(), "so far");
    kill_process(Pid::from_raw(agent.pid() as i32).unwrap(), Signal::KILL).unwrap();
    let ran = asking.finish();
    assert!(ran.status == 1 && ran.stderr.contains("stand-in was killed by signal 9"), "{ran:?}");
    eventually("it to be started again", || (agent.starts() == 2).then_some(()));
    assert_eq!(server.ok(&["ask", "again"]), "heard again\n");
    assert_eq!(agent.received("session/load")[0]["sessionId"], agent.received("session/prompt")[0]["sessionId"]);
}

#[test]
fn a_hung_agent_is_given_up_on_while_the_panes_go_on() {
    let (server, agent) = with_agent("timeout = 4\n", echo);
    server.ok(&["ask", "first"]);
    agent.answer_with(|method, _| (method == "session/prompt").then_some(Value::Null));
    let asking = server.spawn(&["ask", "second"]);
    eventually("the prompt", || (agent.prompts().len() == 2).then_some(()));
    run_in(&server, 1, "echo still here");
    let ran = asking.finish();
    assert!(ran.status == 1 && ran.stderr.contains("said nothing for 4 s"), "{ran:?}");
    agent.answer_with(|_, _| None);
    assert_eq!((server.ok(&["ask", "third"]).as_str(), agent.starts()), ("heard third\n", 2));
}

#[test]
fn an_agent_that_is_slow_to_finish_a_huge_message_has_not_hung() {
    static GIVEN_UP: std::sync::Barrier = std::sync::Barrier::new(2);
    let (server, agent) = with_agent("", |turn| {
        if turn.question() == "slow" {
            turn.print(vec![b'x'; 5 << 20]);
            turn.wait_for_cancel();
            turn.print(b"more of it");
            GIVEN_UP.wait();
            return turn.print(b"\n");
        }
        echo(turn);
    });
    assert!(server.fails(1, &["ask", "slow"]).contains("too large to read"));
    GIVEN_UP.wait();
    assert_eq!((server.ok(&["ask", "next"]).as_str(), agent.starts()), ("heard next\n", 1));
}

#[test]
fn junk_is_ignored_and_a_huge_message_fails_only_its_own_turn() {
    let (server, agent) = with_agent("", |turn| {
        match turn.question() {
            "junk" => turn.print(b"Update available! \x1b[2J\xff\n{\"method\":\"_new\"}\n{\"id\":999,\"result\":{}}\n"),
            "odd" => turn.update(json!({ "sessionUpdate": "from_the_future" })),
            "long" => turn.say(&"x".repeat(80 << 20)),
            "many" => turn.update(json!({ "sessionUpdate": "plan", "entries": vec![0; 1 << 20] })),
            "big" => turn.say(&"a big answer\n".repeat(100_000)),
            _ => {}
        }
        echo(turn);
    });
    let ran = server.run(&["ask", "junk"]);
    assert!(
        ran.stdout == "heard junk\n" && ran.stderr.contains("not ACP, which was ignored: Update available!"),
        "{ran:?}"
    );
    assert!(!ran.stderr.contains('\x1b'));
    assert_eq!(server.ok(&["ask", "odd"]), "heard odd\n");
    for question in ["long", "many"] {
        let ran = server.run(&["ask", question]);
        assert!(ran.status == 1 && ran.stderr.contains("too large to read"), "{ran:?}");
    }
    assert_eq!(server.ok(&["ask", "big"]).lines().count(), 100_001);
    assert_eq!(agent.starts(), 1);
}
