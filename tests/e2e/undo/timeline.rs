//! The timeline, through the real client.

use super::{Agent, read, sh};
use crate::support::TestServer;

#[test]
fn the_timeline_is_one_key_from_an_agents_row_and_undoes_a_file_a_call_or_a_turn() {
    let server = TestServer::start();
    sh(&server, "echo old >a");
    let agent = Agent::spawn(&server, &["--no-focus"]);
    agent.turn("Rename \u{1b}[2J things", &["echo new >a; echo b >b", "echo c >c"]);
    // From here on it ignores what it is told.
    server.type_line(agent.stand_in.pane, "cat >/dev/null");
    let client = server.attach_to_prompt(140, 30);
    client.prefix("A");
    client.wait_for_text("M-u timeline");
    client.send("\x1bu");
    client.wait_for_text(r"Turn 1  Rename \e[2J things");
    client.wait_for_text("+new");

    let does = |keys: &str, shown: &str, outcome: &str| {
        client.send(keys);
        client.wait_for("the question", |screen| screen.contains(shown) && screen.contains("Go ahead?"));
        client.send("y");
        client.wait_for("the outcome", |screen| screen.contains(outcome) && !screen.contains("Go ahead?"));
    };
    does("jnf", "remove      b", "✓ Undid 1 change");
    sh(&server, "test ! -e b && test -e c");
    does("ju", "Undo call", "✓ Undid 1 change");
    sh(&server, "test ! -e c");
    does("U", "bring back  c", "✓ Redid 1 change");

    // A key that was typed before the question was shown does not answer it.
    client.send("guy");
    client.wait_for_text("Go ahead?");
    assert_eq!(read(&server, "a"), "new\n");
    client.send("y");
    client.wait_for_text("✓ Undid 2 changes");
    assert_eq!(read(&server, "a"), "old\n");
    client.wait_for_text("undone");
    client.send("q");
    client.wait_for("the timeline to close", |screen| !screen.contains("Turn 1"));
}

#[test]
fn typed_in_a_shell_it_shows_its_plan_asks_there_and_needs_no_pane_named() {
    let server = TestServer::start();
    let agent = Agent::spawn(&server, &["--no-focus"]);
    agent.turn("Add", &["echo a >a"]);
    let client = server.attach_to_prompt(120, 30);
    for (answer, outcome) in [("n", "Nothing was changed"), ("y", "Undid 1 change")] {
        client.type_line("lockpane undo --quiet");
        client.wait_for("the question", |screen| screen.lines().any(|line| line.trim_end().ends_with("[y/N]")));
        client.type_line(answer);
        client.wait_for_text(outcome);
        server.wait_for(1, r"test\$$");
    }
    sh(&server, "test ! -e a");
}
