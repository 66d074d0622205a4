//! `terminal/*` and `fs/*`, which none of the real agents calls in full, with an agent on the protocol's official SDK.

use std::fs;

use serde_json::{Value, json};

use crate::agents_launcher::prefix;
use crate::support::{Background, TestServer, eventually};

fn started() -> TestServer {
    let command = json!(["node", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/sdk_agent.js"), prefix()]);
    let server = TestServer::new().config(&format!("[plugins.acp]\ncommand = {command}\n"));
    let rule = "[[rule]]\nid = 'mine'\nverdict = 'deny'\nreason = 'Not here'\ncommands = ['touch forbidden']\nreads = ['**/private']\n";
    server.write("lp/plugins/guard/mine.toml", rule);
    server.started()
}

fn call(server: &TestServer, calls: Value) -> Background {
    server.spawn(&["ask", "--", &calls.to_string()])
}

#[test]
fn a_terminal_is_a_real_pane_that_the_policies_judge() {
    let server = started();
    fs::create_dir(server.path("home/project/sub")).unwrap();
    let script = "test -t 1 && echo \"$WORD in ${PWD##*/}\"; exit 3";
    let env = json!([{ "name": "WORD", "value": "héllo" }]);
    let create = json!({ "command": "sh", "args": ["-c", script], "env": env, "cwd": server.path("home/project/sub") });
    let then = ["wait_for_exit", "output", "release", "output"].map(|it| json!([format!("terminal/{it}"), {}]));
    let results = call(&server, json!([["terminal/create", create], then[0], then[1], then[2], then[3]])).next_json();
    assert_eq!(results[1]["exitCode"], 3, "{results}");
    assert_eq!(results[2], json!({ "output": "héllo in sub\n", "truncated": false, "exitStatus": { "exitCode": 3 } }));
    assert!(results[4]["error"].as_str().unwrap().contains("no terminal"), "{results}");

    let create = json!({ "command": "seq 1000; echo ééé; exec cat", "outputByteLimit": 6 });
    let id = call(&server, json!([["terminal/create", create]])).next_json()[0].clone();
    let pane = server.json(&["list-panes"])[1]["id"].as_u64().unwrap() as u32;
    server.wait_for(pane, "ééé");
    let results =
        call(&server, json!([["terminal/kill", id], ["terminal/output", id], ["terminal/release", id]])).next_json();
    assert_eq!(results[1], json!({ "output": "éé\n", "truncated": true, "exitStatus": { "signal": "SIGHUP" } }));
    eventually("its pane to close", || server.pane(pane).is_null().then_some(()));

    let results = call(&server, json!([["terminal/create", { "command": "touch forbidden" }]])).next_json();
    assert!(results[0]["error"].as_str().unwrap().contains("Not here"), "{results}");
    assert!(!server.path("home/project/forbidden").exists());
}

#[test]
fn files_are_real_and_pass_the_gate() {
    let server = started();
    let (path, private) = (server.path("home/project/new/a.txt"), server.write("home/project/private", "hidden"));
    let read = |params: Value| json!(["fs/read_text_file", params]);
    let write = json!(["fs/write_text_file", { "path": path, "content": "one\r\ntwo\r\nthree" }]);
    let calls = [
        read(json!({ "path": path })),
        write,
        read(json!({ "path": path, "line": 2 })),
        read(json!({ "path": private })),
    ];
    let asking = call(&server, json!(calls));
    let request = server.next_approval();
    assert_eq!((&request["action"], &request["resource"], path.exists()), (&json!("write"), &json!(path), false));
    server.ok(&["approve", &request["id"].to_string()]);
    let results = asking.next_json();
    assert!(results[0]["error"].as_str().unwrap().starts_with("Resource not found"), "{results}");
    assert_eq!(results[2]["content"], "two\r\nthree");
    assert!(results[3]["error"].as_str().unwrap().contains("Not here"), "{results}");
    assert_eq!(fs::read_to_string(path).unwrap(), "one\r\ntwo\r\nthree");
}
