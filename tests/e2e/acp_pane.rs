//! The agent pane, through the real client.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::acp::{echo, with_agent};
use crate::support::{TestClient, TestServer, eventually};

/// A client whose focus is in the agent pane, which is pane 2.
fn opened(server: &TestServer) -> TestClient {
    let client = server.attach_to_prompt(110, 50);
    client.prefix("i");
    client.wait_for_text("Ask about pane 1");
    client
}

#[test]
fn it_shows_markdown_tools_plans_diffs_and_usage_and_keeps_them_when_hidden() {
    let (server, agent) = with_agent("size = 60\n", |turn| {
        let step = |content, status| json!({ "content": content, "status": status, "priority": "high" });
        turn.update(
            json!({ "sessionUpdate": "agent_thought_chunk", "content": { "type": "text", "text": "pondering" } }),
        );
        turn.update(
            json!({ "sessionUpdate": "plan", "entries": [step("look", "completed"), step("mend", "pending")] }),
        );
        let diff = json!({ "type": "diff", "path": "/p/a.txt", "oldText": "old line\n", "newText": "new line\n" });
        turn.update(
            json!({ "sessionUpdate": "tool_call", "toolCallId": "1", "title": "Edit a.txt", "content": [diff] }),
        );
        turn.update(json!({ "sessionUpdate": "tool_call_update", "toolCallId": "1", "status": "completed" }));
        turn.update(json!({ "sessionUpdate": "usage_update", "used": 12_000, "size": 200_000 }));
        ["Some **bo", "ld** text\n\n- item\x1b]2;owned\x07\n\nall done"].iter().for_each(|piece| turn.say(piece));
    });
    let client = opened(&server);
    eventually("a session before anything is typed", || agent.received("session/new").pop());
    client.send("first line\x1b[13;2usecond line\r");
    let shown = [
        "❯ first line",
        "~ pondering",
        "☑ look",
        "☐ mend",
        "✓ Edit a.txt",
        "-old line",
        "+new line",
        "Some bold text",
        "• item",
    ];
    let is_whole =
        |screen: &str| shown.iter().chain(&["all done", "12k/200k tokens", "ungated"]).all(|it| screen.contains(it));
    client.wait_for("the whole turn", is_whole);
    assert!(agent.prompts()[0].ends_with("first line\nsecond line"));
    assert_ne!(server.pane(2)["title"], "owned");
    assert_eq!(server.json(&["agents"])[0]["gated"], false);

    let (col, row) = client.find("Some bold text");
    client.drag(0, (col, row), (col + 8, row));
    assert_eq!(client.next_copy(), "Some bold");

    client.send("a draft");
    client.wait_for_text("❯ a draft");
    client.prefix("i");
    client.wait_for_absence("all done");
    client.prefix("i");
    client.wait_for("all of it again", |screen| is_whole(screen) && screen.contains("❯ a draft"));
}

#[test]
fn a_long_answer_goes_into_the_panes_history_once_and_code_is_copied_whole() {
    let command = format!("echo {}end", "long ".repeat(40));
    let code = format!("```\n{command}\n```\n");
    let (server, _agent) = with_agent("", move |turn| {
        turn.say(&code);
        (1..=200).for_each(|number| turn.say(&format!("row {number}\n")));
    });
    let client = opened(&server);
    client.type_line("go");
    for width in [110, 90] {
        client.resize(width, 50);
        eventually("each row once", || {
            let all = server.ok(&["capture-pane", "-t", "2", "-J", "--scrollback"]);
            let rows = all.lines().filter_map(|line| line.trim_end().strip_prefix("row ")?.parse::<u32>().ok());
            (rows.eq(1..=200) && all.contains(&command)).then_some(())
        });
    }
}

#[test]
fn the_palette_asks_escape_stops_and_up_recalls() {
    let (server, agent) = with_agent("", |turn| {
        echo(turn);
        turn.wait_for_cancel();
    });
    let client = server.attach_to_prompt(110, 40);
    client.prefix(":");
    client.wait_for_text("Commands");
    client.type_line("?what now");
    client.wait_for_text("heard what now");
    server.wait(2, &["--until", "working"]);
    client.send("\x1b[27u");
    client.wait_for_text("Stopped.");
    assert_eq!(agent.received("session/cancel").len(), 1);
    client.send("\x1b[A");
    client.wait_for("the prompt to be recalled", |screen| screen.matches("❯ what now").count() == 2);
    client.send("\x15/sent\r");
    client.wait_for_text("END UNTRUSTED-");
}

#[test]
fn slash_commands_pick_a_model_run_the_agents_own_and_resume() {
    let (server, agent) = with_agent("", |turn| {
        let commands = json!([{ "name": "review", "description": "Review it all" }]);
        turn.update(json!({ "sessionUpdate": "available_commands_update", "availableCommands": commands }));
        echo(turn);
    });
    agent.answer_with(|method, params| {
        let choices = json!([{ "value": "s", "name": "Small" }, { "value": "l", "name": "Large" }]);
        let current = params.get("value").cloned().unwrap_or(json!("s"));
        let option = json!({ "id": "m", "name": "Model", "category": "model", "type": "select", "currentValue": current, "options": choices });
        let answer = json!({ "result": { "sessionId": fastrand::u64(..).to_string(), "configOptions": [option] } });
        ["session/new", "session/set_config_option"].contains(&method).then_some(answer)
    });
    let client = opened(&server);
    client.type_line("/model");
    client.wait_for_text("▸ Small");
    client.type_line("lar");
    client.wait_for_text("· Large");
    client.type_line("the topic");
    client.wait_for_text("heard the topic");
    client.send("/rev");
    client.wait_for_text("Review it all");
    client.send("\r");
    client.wait_for_text("heard /review");
    assert_eq!(agent.prompts()[1], "/review", "with nothing before it");

    client.type_line("/nonsense");
    client.wait_for_text("There is no command /nonsense");
    client.type_line("/new");
    client.wait_for_absence("heard the topic");
    client.type_line("/sessions");
    client.wait_for_text("▸ the topic");
    client.send("\r");
    let loaded = eventually("it to be loaded", || agent.received("session/load").pop());
    assert_eq!(loaded["sessionId"], agent.received("session/prompt")[0]["sessionId"]);
}

#[test]
fn the_agents_form_is_filled_in_and_its_request_shows_beside_the_pane() {
    let (server, _agent) = with_agent("", |turn| {
        let fields = json!({ "colour": { "type": "string", "enum": ["Red", "Blue"] }, "count": { "type": "integer", "maximum": 9 } });
        let schema = json!({ "type": "object", "properties": fields, "required": ["colour", "count"] });
        let answer =
            turn.call("elicitation/create", json!({ "mode": "form", "message": "Tell me", "requestedSchema": schema }));
        turn.say(&format!("got {} {}", answer["content"]["colour"], answer["content"]["count"]));
        turn.ask_permission(json!({ "title": "Harmless", "kind": "execute", "rawInput": { "command": "touch it" } }));
    });
    let client = opened(&server);
    client.type_line("go");
    client.wait_for_text("▸ Red");
    server.wait(2, &["--until", "needs-input"]);
    client.send("\x1b[B\r");
    client.wait_for_text("Enter is done");
    client.type_line("12");
    client.wait_for_text("Expected a whole number, at most 9");
    client.send("\x7f\r");
    client.wait_for_text("REQUEST");
    server.wait(2, &["--until", "needs-approval"]);
    assert!(server.wait_for(2, r#"got "Blue" 1"#).contains("$ touch it"));
}

#[test]
fn typed_text_outlasts_a_sign_in_and_a_death() {
    let has_died = AtomicBool::new(false);
    let (server, agent) =
        with_agent("", move |turn| if has_died.swap(true, Ordering::Relaxed) { echo(turn) } else { turn.die() });
    let is_signed_in = Arc::new(AtomicBool::new(false));
    agent.answer_with(move |method, _| {
        let is_signed_in = is_signed_in.fetch_or(method == "authenticate", Ordering::Relaxed);
        (method == "session/prompt" && !is_signed_in)
            .then(|| json!({ "error": { "code": -32000, "message": "Log in" } }))
    });
    assert!(server.fails(1, &["ask", "why"]).contains("stand-in is signed out (Log in); to sign in, type /login"));
    let client = opened(&server);
    client.type_line("my long question");
    client.wait_for_text("▸ A key");
    client.send("\r");
    client.wait_for_text("Signed in to stand-in");
    client.send("\r");
    client.wait_for_text("stand-in exited with status");
    client.send("\r");
    client.wait_for_text("heard my long question");
}

#[test]
fn a_sign_in_that_needs_a_terminal_gets_one_and_the_pane_goes_with_its_tab() {
    let (server, agent) = with_agent("", echo);
    server.script("log-in", "read -rp 'Code: ' code; echo \"$code\" >~/code");
    let code = server.path("home/code");
    agent.answer_with(move |method, _| match method {
        "initialize" => {
            let way =
                json!({ "id": "t", "name": "In a terminal", "_meta": { "terminal-auth": { "command": "log-in" } } });
            Some(json!({ "result": { "protocolVersion": 1, "authMethods": [way] } }))
        }
        "session/new" if !code.exists() => Some(json!({ "error": { "code": -32000, "message": "Log in" } })),
        _ => None,
    });
    let mut client = server.attach_to_prompt(110, 40);
    client.prefix("i");
    client.wait_for_text("▸ In a terminal");
    client.send("\r");
    client.wait_for_text("Code:");
    client.type_line("1234");
    client.wait_for_text("Signed in to stand-in");
    assert_eq!((agent.starts(), agent.received("authenticate").len()), (2, 0));
    server.type_line(1, "exit");
    client.wait_for_exit();
}
