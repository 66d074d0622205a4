//! `lockpane mcp` with the protocol's official clients, which start it with nearly all of the environment taken out.

use std::fs;

use crate::support::{TestServer, eventually};

/// A session in which panes may read each other, and whose first has printed `said-42`.
fn session() -> TestServer {
    let server = TestServer::new().config("[gate.panes]\npane-read = 'always'").started();
    server.ok(&["run", "-t", "1", "echo said-$((6 * 7))"]);
    server
}

/// Runs a script in the second pane, and gives each line that it prints.
fn client(server: &TestServer, script: &str) -> impl FnMut() -> String + use<> {
    let tools = std::env::var("LOCKPANE_TOOLS").expect("the tools are installed; run .ci/tools");
    let (script, printed) = (server.write("client.js", script), server.write("printed", ""));
    let node =
        format!("node --input-type=module <{} >{} 2>&1; echo status $? >>{1}", script.display(), printed.display());
    server.open(&["new-tab", "--no-focus", "--keep", "--cwd", &format!("{tools}/javascript"), "--", "sh", "-c", &node]);
    let mut numbers = 0..;
    move || {
        let number = numbers.next().unwrap();
        let line =
            || Some(fs::read_to_string(&printed).ok()?.split_inclusive('\n').nth(number)?.strip_suffix('\n')?.into());
        eventually("the client's next line", line)
    }
}

#[track_caller]
fn assert_says(line: String, text: &str) {
    assert!(line.contains(text) && line.contains(r#""isError":false"#), "{line}");
}

#[test]
fn the_official_client_uses_every_tool_and_sees_one_go() {
    let server = session();
    let person = server.attach_to_prompt(100, 24);
    let mut next_line = client(&server, include_str!("../agents/mcp_client.js"));
    assert_eq!(next_line(), "list_panes read_pane propose_command open_tab");
    assert_says(next_line(), "bash");
    assert_says(next_line(), "said-42");
    person.wait_for_text("turn to this card");
    person.prefix("\r");
    person.wait_for_text("Enter run");
    person.send("\r");
    assert_says(next_line(), "The person ran it");
    server.wait_for(1, "ran-42");
    assert_says(next_line(), "pane 3");
    assert_eq!(server.pane(3)["name"], "job");

    server.ok(&["plugin", "revoke", "acp", "pane-control"]);
    assert_eq!(next_line(), "list_panes read_pane propose_command");
    assert_eq!(next_line(), "status 0");
}

#[test]
fn the_official_client_works_with_no_opening_and_subscribes_to_changes() {
    let server = session();
    let mut next_line = client(&server, include_str!("../agents/mcp_client_2026.js"));
    assert_eq!(next_line(), "list_panes read_pane propose_command open_tab");
    assert_says(next_line(), "said-42");
    server.ok(&["plugin", "revoke", "acp", "pane-control"]);
    assert_eq!(next_line(), "list_panes read_pane propose_command");
    assert_eq!(next_line(), "status 0");
}
