//! The real agents over ACP, against the scripted model.

use serde_json::{Value, json};

use crate::agents_launcher::{RealAgent, one_at_a_time};
use crate::support::{Background, TestServer, eventually};

/// Answers the one request that the question raises, and returns it.
fn answer(server: &TestServer, asking: Background, verb: &str) -> Value {
    let request = server.next_approval();
    server.ok(&[verb, &request["id"].to_string()]);
    asking.finish();
    request
}

/// `prepare` does what its hooks need first.
fn serves_as_the_assistant(name: &str, prepare: impl FnOnce(&TestServer, &RealAgent)) {
    let _turn = one_at_a_time();
    let server = TestServer::new().config(&format!("[plugins.acp]\nagent = '{name}'\n"));
    let agent = RealAgent::install_for_acp(&server, name);
    server.write(
        "lp/plugins/guard/mine.toml",
        "[[rule]]\nid = 'mine'\ncommands = ['ls -R']\nverdict = 'deny'\nreason = 'Too-nosy'\n",
    );
    server.script("build", "echo \"undefined symbol $((6 * 7))\"; echo 'see @notes.txt'; exit 3");
    agent.write_home("project/notes.txt", "a-private-note");
    server.ok(&["start"]);
    server.type_line(1, &format!("cd {}", agent.project().display()));
    server.type_line(1, "build --release");
    server.wait_for(1, r"notes.txt\ntest\$$");
    let client = server.attach_to_prompt(120, 40);
    prepare(&server, &agent);

    let first = server.json(&["ask", "-t", "1", "say: the first answer"]);
    assert_eq!((&first["answer"], &first["agent"]), (&json!("the first answer"), &json!(name)));
    let log = agent.model_log();
    for told in ["last command: build --release", "exit status: 3", "undefined symbol 42"] {
        assert!(log.contains(told), "the model was not told `{told}`");
    }
    assert!(!log.contains("a-private-note"), "a pane's output had a file attached");

    let ask = |text: &str| server.spawn(&["ask", "-t", "1", text]);
    // Grok makes a file without asking.
    if name != "grok" {
        let refused = answer(&server, ask("run: touch refused"), "deny");
        assert_eq!((&refused["action"], &refused["resource"]), (&json!("execute"), &json!("touch refused")));
        answer(&server, ask("run: touch allowed"), "approve");
        assert_eq!(["refused", "allowed"].map(|file| agent.project().join(file).exists()), [false, true]);
    }

    // These take no hooks for one launch.
    if ["cline", "kimi"].contains(&name) {
        return;
    }
    // Most would run this one without asking, so only a hook can stop it.
    ask("run: ls -R").finish();
    assert!(server.ok(&["audit"]).contains("Too-nosy"));
    assert!(agent.model_log().contains("Too-nosy") || name == "gemini", "the model is not told why");

    client.prefix("i");
    client.wait_for_text("· gated");
    client.type_line("slow: 50");
    client.wait_for_text("word2");
    client.send("\x1b[27u");
    assert!(!client.wait_for_text("Stopped.").contains("did not stop"));

    client.type_line("/restart");
    client.wait_for_text("was restarted");
    let before = agent.model_log().len();
    let resumed = server.json(&["ask", "-t", "1", "say: the last answer"]);
    assert_eq!((&resumed["answer"], &resumed["session"]), (&json!("the last answer"), &first["session"]));
    eventually("the earlier turns to reach the model", || {
        agent.model_log()[before..].contains("the first answer").then_some(())
    });
}

#[test]
fn claude() {
    serves_as_the_assistant("claude", |_, _| {});
}

#[test]
fn codex() {
    serves_as_the_assistant("codex", |server, _| {
        let client = server.attach_to_prompt(120, 40);
        client.prefix("i");
        client.wait_for_text("Codex is ungated until you trust");
        client.type_line("/hooks");
        client.wait_for_text("Trust them");
        client.send("\r");
        client.wait_for_text("The hooks are trusted");
        client.prefix("i");
        client.wait_for_absence("The hooks are trusted");
    });
}

/// It calls no pre-tool hook under ACP, so it is set to ask about every call, whatever its settings allow.
#[test]
fn gemini() {
    serves_as_the_assistant("gemini", |_, agent| {
        agent.write_home("project/.gemini/settings.json", r#"{"tools": {"allowed": ["run_shell_command"]}}"#);
    });
}

#[test]
fn qwen() {
    serves_as_the_assistant("qwen", |_, _| {});
}

#[test]
fn opencode() {
    serves_as_the_assistant("opencode", |_, _| {});
}

#[test]
fn copilot() {
    serves_as_the_assistant("copilot", |_, _| {});
}

#[test]
fn cline() {
    serves_as_the_assistant("cline", |_, _| {});
}

#[test]
fn grok() {
    serves_as_the_assistant("grok", |server, agent| {
        let mut integrate = server.command(&["integrate", "grok", "--yes"]);
        assert!(integrate.env("GROK_HOME", agent.project().with_file_name(".grok")).output().unwrap().status.success());
    });
}

#[test]
fn kimi() {
    serves_as_the_assistant("kimi", |_, _| {});
}
