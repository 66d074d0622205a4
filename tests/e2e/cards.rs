//! The `pane-suggest` capability: cards on the real client, offered by the probe.

use crate::plugins_probe::assert_has;
use crate::support::{TestClient, TestServer, eventually};

const F9: &str = "\x1b[20~";

fn with_client() -> (TestServer, TestClient) {
    let server = TestServer::start().with_probe(&["pane-suggest", "workspace", "ui"]);
    let client = server.attach_to_prompt(80, 24);
    (server, client)
}

/// Has the card offered in answer to a key.
fn ask_for(server: &TestServer, client: &TestClient, kind: &str, text: &str) {
    server.order(&format!("ui.add-action for-caller,pane-suggest.offer,1,{kind},{text} F9"));
    client.prefix(F9);
}

/// Shows that the shell has read nothing but this line since its last prompt.
#[track_caller]
fn assert_line_was_empty(server: &TestServer, client: &TestClient) {
    client.type_line("echo clean-$((6 * 7))");
    server.wait_for(1, r"test\$ echo clean-\S+ \* 7\)\)\s+clean-42");
}

#[test]
fn enter_runs_a_card_that_was_asked_for_and_tab_inserts_it() {
    let (server, client) = with_client();
    ask_for(&server, &client, "command", "echo+ran-$((6*7))");
    assert_has(client.wait_for_text("Enter run"), "probe · order");
    client.send("\r");
    server.wait_for(1, r"ran-42\s+test\$$");
    server.wait_for_log("answer ok Choice::Run");
    assert_has(server.ok(&["audit", "--json"]), "run-suggestion");

    client.wait_for("the card to go", |screen| !screen.contains("Enter run"));
    client.prefix(F9);
    client.wait_for_text("Tab insert");
    client.send("\t-more\r");
    server.wait_for(1, "ran-42-more");
    server.wait_for_log("answer ok Choice::Insert");
}

#[test]
fn keys_that_were_typed_before_a_card_showed_never_answer_it() {
    let (server, client) = with_client();
    server.order("ui.add-action for-caller,pane-suggest.offer,1,command,touch+made F9");
    client.prefix(&format!("{F9}\r\r\r"));
    server.wait_for(1, r"(test\$\s*){4}");
    assert_line_was_empty(&server, &client);

    server.order("pane-suggest.offer 1 command touch+made");
    client.wait_for_text("turn to this card");
    client.prefix("\r\r");
    assert_line_was_empty(&server, &client);
    assert!(!server.path("home/project/made").exists());
}

#[test]
fn a_card_that_was_not_asked_for_takes_no_keys_until_it_is_turned_to() {
    let (server, client) = with_client();
    server.order("for-caller pane-suggest.offer 1 command true");
    server.wait_for_log("answer denied: the person has gone");
    server.order("pane-suggest.offer 1 command echo+ran-$((6*7))");
    client.wait_for_text("C-b Enter turn to this card");
    client.send("ab");
    server.wait_for(1, r"test\$ ab$");

    client.prefix("\r");
    client.wait_for_text("Enter run");
    client.send("\r");
    client.wait_for_text("not run: the prompt line is not empty");
    // The line is not empty either with the cursor at its start.
    client.send("\x01");
    client.wait_for_text("turn to this card");
    client.prefix("\r");
    client.wait_for("the card to be ready", |screen| screen.contains("Enter run") && !screen.contains("not run"));
    client.send("\r");
    client.wait_for_text("not run: the prompt line is not empty");

    client.send("\x0b");
    server.wait_for(1, r"test\$$");
    client.wait_for_text("turn to this card");
    client.prefix("\r");
    client.wait_for_text("Enter run");
    client.send("\r");
    server.wait_for(1, r"test\$ echo \S+\s+ran-42");
}

#[test]
fn a_command_that_a_policy_doubts_takes_a_second_key_and_one_that_it_denies_is_not_shown() {
    let (server, client) = with_client();
    let scratch = server.write("home/scratch/file", "").parent().unwrap().to_owned();
    ask_for(&server, &client, "command", &format!("rm+-rf+{}", scratch.display()));
    assert_has(client.wait_for_text("Enter run…"), "▲ ");
    client.send("\r");
    client.wait_for_text("y run it despite the warning");
    client.send("\r");
    assert!(scratch.exists());
    client.send("y");
    server.wait_for(1, r"rm -rf \S+\s+test\$$");
    assert!(!scratch.exists());
    assert_has(server.ok(&["audit", "--json"]), "run-suggestion");

    let manifest = crate::plugins_probe::MANIFEST.replace("\"probe-action\"", "\"execute\"");
    let judge = crate::plugins_probe::with_manifest(crate::plugins_probe::probe(), &manifest);
    server.install(&judge, &["commands", "policy", "pane-suggest", "workspace"]);
    server.order("pane-suggest.offer 1 command forbidden");
    server.wait_for_log("answer denied: the probe forbids it");
    client.prefix("\r");
    client.wait_for_text("no card is waiting");
}

#[test]
fn a_command_that_is_not_one_plain_line_is_refused() {
    let server = TestServer::start().with_probe(&["pane-suggest", "workspace"]);
    for command in ["a\nb", "a\r", "a\tb", "a\x1b[A", "a\u{9b}b", "a\u{202e}b", "a\u{2066}b", "a\u{200b}", "+"] {
        let answer = server.ok(&["probe", "pane-suggest.offer", "1", "command", command]);
        assert_has(answer, "invalid: a command on a card is one line");
    }
    assert_has(server.order(&format!("pane-suggest.offer 1 command {}", "x".repeat(8001))), "limit: ");
}

#[test]
fn a_long_command_must_be_scrolled_through_and_a_long_explanation_can_be() {
    let (server, client) = with_client();
    client.resize(70, 8);
    client.wait_for_text("test$");
    server.order(&format!("pane-suggest.offer 1 command :+{};+echo+ran-$((6*7))", "x".repeat(400)));
    client.wait_for_text("turn to this card");
    client.prefix("\r");
    client.wait_for_text("Enter run");
    client.send("\r");
    client.wait_for_text("read it to its end");
    client.send("\x1b[6~");
    client.wait_for_text("It was ordered");
    client.send("\r");
    server.wait_for(1, r"ran-42\s+test\$$");

    client.resize(80, 24);
    let lines: String = (1..=30).map(|number| format!("line-{number}\x1b[2J\n")).collect();
    server.order(&format!("pane-suggest.offer 1 explanation {lines}"));
    client.wait_for_text("line-1\\e[2J");
    client.prefix("\r");
    client.wait_for_text("scroll");
    for line in ["line-20", "line-30"] {
        client.send("\x1b[6~");
        client.wait_for_text(line);
    }
    assert_line_was_empty(&server, &client);
    server.wait_for_log("answer ok Choice::Dismissed");
}

#[test]
fn a_card_goes_with_the_next_command_its_replacement_or_its_grant() {
    let (server, client) = with_client();
    let offer = |word: &str| {
        server.order(&format!("pane-suggest.offer 1 waiting {word}"));
        client.wait_for_text(word);
    };
    offer("first");
    offer("second");
    server.wait_for_log("answer ok Choice::Withdrawn");
    server.type_line(1, ":");
    server.wait_for_log("answer ok Choice::Lapsed");
    offer("third");
    server.order("ui.add-action store.keys F9 ; pane-suggest.indicate 1 look-here store.keys");
    client.wait_for_text("look-here  C-b F9 probe");
    server.ok(&["plugin", "revoke", "probe", "pane-suggest"]);
    client.wait_for("both to go", |screen| !screen.contains("third") && !screen.contains("look-here"));
}

#[test]
fn at_a_prompt_without_marks_the_last_command_is_the_tail_and_not_one_from_before() {
    let server = TestServer::start();
    let last = || server.json(&["capture-pane", "--last-command"]);
    server.type_line(1, "echo outer-$((6 * 7))");
    server.wait_for(1, r"outer-42\s+test\$$");
    server.type_line(1, "printf 'half-%s' done; cat");
    server.wait_for(1, "half-done");
    // Until `cat` has started, a shell is in front with text before its cursor, which is all that a prompt is.
    eventually("the earlier command", || (last()["output"] == "outer-42").then_some(()));

    server.ok(&["send-keys", "C-c"]);
    server.wait_for(1, r"test\$$");
    server.type_line(1, "PS1='inner> ' bash --norc");
    server.wait_for(1, "inner>$");
    server.type_line(1, "echo inner-$((6 * 7))");
    server.wait_for(1, r"inner-42\s+inner>$");
    assert_eq!((&last()["has_marks"], &last()["command"]), (&false.into(), &"".into()));
    assert_has(last()["output"].as_str().unwrap(), "inner-42");
}
