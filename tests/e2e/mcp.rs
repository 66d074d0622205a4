//! `lockpane mcp`, spoken to line by line.

use serde_json::{Value, json};

use crate::plugins_probe::assert_has;
use crate::support::{Background, StandIn, TestServer, eventually};

struct Mcp(Background);

fn request(method: &str, params: Value) -> String {
    format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
}

fn call(tool: &str, arguments: Value) -> String {
    request("tools/call", json!({ "name": tool, "arguments": arguments }))
}

impl Mcp {
    fn start(server: &TestServer) -> Self {
        Self(server.spawn(&["mcp"]))
    }

    #[track_caller]
    fn say(&mut self, line: &str) -> Value {
        self.0.write(line);
        self.0.next_json()
    }

    #[track_caller]
    fn tools(&mut self) -> String {
        let listed = self.say(&request("tools/list", json!({})));
        let names = listed["result"]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap());
        names.collect::<Vec<_>>().join(" ")
    }

    /// The tool's text, after `error: ` if it is one.
    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> String {
        text_of(&self.say(&call(tool, arguments)))
    }
}

#[track_caller]
fn text_of(reply: &Value) -> String {
    let text = reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"));
    format!("{}{text}", if reply["result"]["isError"] == true { "error: " } else { "" })
}

#[test]
fn panes_are_listed_read_with_secrets_masked_and_opened() {
    let server = TestServer::start();
    server.type_line(1, "seq 100; echo PASSWORD=hunter$((1 + 1))hunter; (exit 4)");
    server.wait_for(1, r"hunter2hunter\s+test\$$");
    let mut mcp = Mcp::start(&server);
    assert_has(mcp.call("list_panes", Value::Null), r#""shell":"bash""#);
    let screen = mcp.call("read_pane", json!({}));
    assert!(screen.contains("100\nPASSWORD=[masked]") && !screen.contains("\n5\n"), "{screen}");
    assert_has(mcp.call("read_pane", json!({ "pane": 1, "lines": 200 })), "\n5\n");
    assert_has(mcp.call("read_pane", json!({ "last_command": true })), "exit status: 4\noutput:\n1\n");

    let arguments = json!({ "command": ["bash", "-c", "echo in-${PWD##*/}; read"], "cwd": "..", "name": "job" });
    assert_has(mcp.call("open_tab", arguments), "pane 2");
    server.wait_for(2, "in-home");
    assert_eq!((&server.pane(2)["name"], &server.pane(1)["focused"]), (&json!("job"), &json!(true)));
}

#[test]
fn a_proposal_runs_only_when_the_person_chooses_it() {
    let server = TestServer::new().config(crate::autofix::FORBIDDING).started();
    let (client, mut mcp) = (server.attach_to_prompt(100, 24), Mcp::start(&server));
    let propose =
        |command: &str, seconds: u32| json!({ "command": command, "reason": "Why not", "wait_seconds": seconds });
    assert_has(mcp.call("propose_command", propose("touch\nmade", 0)), "error: a command on a card is one line");
    assert_has(mcp.call("propose_command", propose("touch made forbidden", 0)), "error: Not here");
    assert_has(mcp.call("propose_command", propose("touch made", 0)), "nothing has run");
    client.wait_for_text("touch made");

    mcp.0.write(&call("propose_command", propose("echo given-up", 600)));
    client.wait_for_text("given-up");
    mcp.0.write("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":1}}\n");
    client.wait_for("the card to go", |screen| !screen.contains("turn to this card"));

    mcp.0.write(&call("propose_command", propose("echo ran-$((6 * 7))", 600)));
    client.wait_for_text("turn to this card");
    client.prefix("\r");
    client.wait_for_text("Enter run");
    client.send("\r");
    assert_has(text_of(&mcp.0.next_json()), "The person ran it");
    server.wait_for(1, "ran-42");
    assert!(!server.path("home/project/made").exists());
}

#[test]
fn a_tool_whose_grant_is_never_is_absent() {
    let server = TestServer::start();
    let mut mcp = Mcp::start(&server);
    assert_eq!(mcp.tools(), "list_panes read_pane propose_command open_tab");
    let left = [("pane-control", "list_panes read_pane propose_command"), ("pane-read", "list_panes propose_command")];
    for (capability, tools) in left {
        server.ok(&["plugin", "revoke", "acp", capability]);
        assert_eq!(mcp.0.next_json()["method"], "notifications/tools/list_changed");
        assert_eq!(mcp.tools(), tools);
    }
    assert_eq!(mcp.say(&call("read_pane", json!({})))["error"]["code"], -32602);
}

#[test]
fn a_client_in_a_pane_has_only_that_panes_rights() {
    let server = TestServer::new().config("[gate.panes]\npane-control = 'never'").started();
    let other = server.shell();
    server.write("home/project/list", request("tools/list", json!({})));
    server.write("home/project/read", call("read_pane", json!({ "pane": 1 })));
    server.type_line(other, r#"lockpane mcp <list | grep -o '"name":"[a-z_]*"' | xargs; lockpane mcp <read"#);
    let request = server.next_approval();
    assert_eq!(request["subject"], format!("pane:{other}"));
    server.ok(&["deny", &request["id"].to_string()]);
    assert_has(server.wait_for(other, "the person said no"), "name:list_panes name:read_pane name:propose_command\n");
}

#[test]
fn bad_input_gets_an_error_and_the_server_carries_on() {
    let server = TestServer::start();
    let mut mcp = Mcp::start(&server);
    for (asked, agreed) in [("2024-11-05", "2024-11-05"), ("1999-01-01", "2025-11-25")] {
        let reply = mcp.say(&request("initialize", json!({ "protocolVersion": asked })));
        assert_eq!(reply["result"]["protocolVersion"], agreed);
    }
    let faults = [
        ("junk\r\n".to_owned(), -32700),
        (format!("{}\n", "x".repeat(3 << 20)), -32600),
        (request("resources/list", json!({})), -32601),
        (request("tools/call", json!(5)), -32602),
    ];
    for (line, code) in faults {
        assert_eq!(mcp.say(&line)["error"]["code"], code);
    }
    let mistakes = [
        ("read_pane", json!({ "pane": "one" }), "bad arguments"),
        ("read_pane", json!({ "lines": 0 }), "from 1 to 2000"),
        ("read_pane", json!({ "pane": 99 }), "99"),
        ("propose_command", json!({}), "missing field `command`"),
        ("open_tab", json!({ "command": ["no-such-program"] }), "no-such-program"),
    ];
    for (tool, arguments, expected) in mistakes {
        let text = mcp.call(tool, arguments);
        assert!(text.starts_with("error: ") && text.contains(expected), "{text}");
    }

    let many = server.run_with_input(&["mcp"], request("tools/list", json!({})).repeat(300).trim_end());
    assert_eq!((many.status, many.stdout.lines().count()), (0, 300));
}

#[test]
fn the_agent_is_handed_a_server_that_reads_its_own_tab_and_asks_for_any_other() {
    let server = TestServer::new().config(StandIn::CONFIG);
    let agent = StandIn::install(&server, |turn| turn.say("Hello"));
    // Only the agent's descendants can use its token, so the test's lines are run by a child of the stand-in.
    let (orders, replies) = (server.path("orders"), server.path("replies"));
    let relay = std::fs::read_to_string(server.path("bin/stand-in")).unwrap();
    let (from, to) = (orders.display(), replies.display());
    server.script("stand-in", &format!("mkfifo {from}\nbash {from} >{to} 2>&1 &\n{relay}"));
    let server = server.started();
    let other = server.shell();
    server.type_line(1, "echo said-$((6 * 7))");
    server.wait_for(1, "said-42");
    server.ok(&["ask", "-t", "1", "Hello"]);

    let given = agent.received("session/new").pop().unwrap()["mcpServers"][0].clone();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let env = given["env"].as_array().unwrap().iter().map(|it| format!("{}={}", text(&it["name"]), text(&it["value"])));
    let words = env.chain([text(&given["command"])]).chain(given["args"].as_array().unwrap().iter().map(text));
    let start = format!("env {}", shell_words::join(words));
    let own = server.write("own", call("read_pane", json!({})));
    let others = server.write("others", call("read_pane", json!({ "pane": other })));
    std::fs::write(orders, format!("{start} <{}\n{start} <{}\n", own.display(), others.display())).unwrap();

    let request = server.next_approval();
    assert_has(text(&request["subject"]), "program:acp/");
    server.ok(&["deny", &request["id"].to_string()]);
    let read = || std::fs::read_to_string(&replies).ok().filter(|text| text.contains("the person said no"));
    assert_has(eventually("both replies", read).lines().next().unwrap(), "said-42");
}
