//! What differs between the versions of MCP that `lockpane mcp` serves.

use serde_json::{Value, json};

use crate::plugins_probe::assert_has;
use crate::support::{Background, TestServer};

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

fn request(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn cancellation(id: u32) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
}

/// As version 2026-07-28 has it.
fn standing_alone(id: u32, method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
    request(id, method, params)
}

#[track_caller]
fn say(mcp: &mut Background, message: Value) -> Value {
    mcp.write(&format!("{message}\n"));
    mcp.next_json()
}

#[test]
fn a_batch_gets_one_reply_in_the_version_that_has_batches() {
    let server = TestServer::start();
    let mut mcp = server.spawn(&["mcp"]);
    say(&mut mcp, request(1, "initialize", json!({ "protocolVersion": "2025-03-26" })));
    let (ping, initialized) = (request(2, "ping", json!({})), json!({ "method": "notifications/initialized" }));
    let read = request(3, "tools/call", json!({ "name": "read_pane" }));
    let replies = say(&mut mcp, json!([initialized, read, ping, 7, request(4, "initialize", json!({}))]));
    let reply = |id: Value| replies.as_array().unwrap().iter().find(|reply| reply["id"] == id).unwrap();
    assert_eq!((replies.as_array().unwrap().len(), &reply(json!(2))["result"]), (4, &json!({})));
    assert_has(reply(json!(3))["result"]["content"].to_string(), "test$");
    assert!([Value::Null, json!(4)].into_iter().all(|id| reply(id)["error"]["code"] == -32600));

    // Notifications alone get nothing, and a call that is cancelled does not hold up the rest of its batch.
    let waits = json!({ "name": "propose_command", "arguments": { "command": "ls", "wait_seconds": 600 } });
    mcp.write(&format!("{}\n{}\n", json!([initialized]), json!([request(5, "tools/call", waits), ping])));
    assert_eq!(say(&mut mcp, cancellation(5)), json!([{ "jsonrpc": "2.0", "id": 2, "result": {} }]));
    for refused in [json!([]), json!(vec![&ping; 101])] {
        assert_eq!(say(&mut mcp, refused)["error"]["code"], -32600);
    }
    say(&mut mcp, request(6, "initialize", json!({ "protocolVersion": "2025-06-18" })));
    assert_has(say(&mut mcp, json!([ping]))["error"].to_string(), "2025-06-18 has no batches");
}

#[test]
fn a_request_that_names_its_version_needs_no_opening() {
    let server = TestServer::start();
    let mut mcp = server.spawn(&["mcp"]);
    let mut result = |method: &str, params: Value| {
        let result = say(&mut mcp, standing_alone(1, method, params))["result"].take();
        assert_eq!(result["resultType"], "complete", "{method}");
        assert_eq!(result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "lockpane");
        result
    };
    assert_has(result("tools/call", json!({ "name": "read_pane" }))["content"].to_string(), "test$");
    let (found, listed) = (result("server/discover", json!({})), result("tools/list", json!({})));
    assert_eq!((&found["supportedVersions"][0], listed["tools"].as_array().unwrap().len()), (&json!("2026-07-28"), 4));
    assert!([&found, &listed].iter().all(|result| result["ttlMs"] == 0 && result["cacheScope"] == "private"));

    let naming = |version| json!({ "_meta": { "io.modelcontextprotocol/protocolVersion": version } });
    let error = say(&mut mcp, request(2, "tools/list", naming("2099-01-01")))["error"].take();
    assert_eq!(error["code"], -32022);
    assert_eq!(error["data"], json!({ "supported": found["supportedVersions"], "requested": "2099-01-01" }));
    assert_eq!(say(&mut mcp, request(3, "tools/list", naming("2026-07-28")))["error"]["code"], -32602);
    assert_eq!(say(&mut mcp, standing_alone(4, "ping", json!({})))["error"]["code"], -32601);
}

#[test]
fn only_a_subscription_that_asks_is_told_when_the_tools_change() {
    let server = TestServer::start();
    let mut mcp = server.spawn(&["mcp"]);
    say(&mut mcp, standing_alone(1, "tools/list", json!({})));
    let (tools, prompts) = (json!({ "toolsListChanged": true }), json!({ "promptsListChanged": true }));
    for (id, wanted, agreed) in [(2, &prompts, &json!({})), (3, &tools, &tools), (4, &tools, &tools)] {
        let said = say(&mut mcp, standing_alone(id, "subscriptions/listen", json!({ "notifications": wanted })));
        assert_eq!(said["method"], "notifications/subscriptions/acknowledged");
        assert_eq!(said["params"], json!({ "_meta": { SUBSCRIPTION: id }, "notifications": agreed }));
    }
    mcp.write(&format!("{}\n", cancellation(3)));
    say(&mut mcp, standing_alone(5, "tools/list", json!({})));
    server.ok(&["plugin", "revoke", "acp", "pane-control"]);
    let said = mcp.next_json();
    assert_eq!(
        (&said["method"], &said["params"]["_meta"][SUBSCRIPTION]),
        (&json!("notifications/tools/list_changed"), &json!(4))
    );

    let last: Vec<Value> = mcp.finish().stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(last.iter().map(|reply| &reply["result"]["_meta"][SUBSCRIPTION]).collect::<Vec<_>>(), [2, 4]);
}
