//! `lockpane mcp` with the protocol's official client.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::TestServer;

#[test]
fn the_official_client_uses_every_tool_and_sees_one_go() {
    let server = TestServer::start();
    let person = server.attach_to_prompt(100, 24);
    person.type_line("echo said-$((6 * 7))");
    server.wait_for(1, r"said-42\s+test\$$");

    let tools = std::env::var("LOCKPANE_TOOLS").expect("the tools are installed; run .ci/tools");
    let mut node = Command::new("node");
    node.args(["--input-type=module", "--eval", include_str!("../agents/mcp_client.js")]);
    node.env_clear().envs(&server.env).current_dir(Path::new(&tools).join("javascript"));
    let mut node = node.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(node.stdout.take().unwrap()).lines();
    let mut next_line = || lines.next().expect("the client goes on").unwrap();
    let assert_says = |line: String, text: &str| {
        assert!(line.contains(text) && line.contains(r#""isError":false"#), "{line}");
    };

    assert_eq!(next_line(), "list_panes read_pane propose_command open_tab");
    assert_says(next_line(), "bash");
    assert_says(next_line(), "said-42");
    person.wait_for_text("turn to this card");
    person.prefix("\r");
    person.wait_for_text("Enter run");
    person.send("\r");
    assert_says(next_line(), "The person ran it");
    server.wait_for(1, "ran-42");
    assert_says(next_line(), "pane 2");
    assert_eq!(server.pane(2)["name"], "job");

    server.ok(&["plugin", "revoke", "acp", "pane-control"]);
    assert_eq!(next_line(), "list_panes read_pane propose_command");
    assert!(node.wait().unwrap().success());
}
