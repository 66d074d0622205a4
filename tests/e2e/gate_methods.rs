//! Every method on the socket has a check, and makes it before it does anything else.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::gate::Inside;
use crate::support::TestServer;

/// Set when this test runs itself again in a pane of another session, to be a stranger on the socket that it names.
const STRANGER: &str = "TEST_STRANGERS_SOCKET";

/// Valid parameters for each method. A file that one names is a pipe, which would hang a server that opened it.
fn calls(pipe: &str) -> Value {
    let (pane, tab, workspace) = (json!({ "pane": 1 }), json!({ "tab": 1 }), json!({ "workspace": 1 }));
    let mut calls = json!({
        "open-layout": { "layout": pipe },
        "start": { "layout": pipe },
        "restart-server": { "binary": pipe },
        "send-keys": { "pane": 1, "keys": ["x"] },
        "run": { "pane": 1, "command": ["true"] },
        "wait": { "panes": [1], "exit": true },
        "rename-pane": { "pane": 1, "name": "x" },
        "swap-pane": { "pane": 1, "with": 1 },
        "rename-tab": { "tab": 1, "name": "x" },
        "select-layout": { "tab": 1, "preset": "tiled" },
        "rename-workspace": { "workspace": 1, "name": "x" },
        "prompt": { "pane": 1, "text": ["x"] },
        "report": { "pane": 1, "state": "idle" },
        "notify": { "text": "x" },
        "send-event": { "event": "a.b" },
        "run-action": { "plugin": "x", "id": "x" },
        "advance-clock": { "plugin": "x", "milliseconds": 1 },
        "settle-plugin": { "plugin": "x" },
        "evaluate": { "subject": { "type": "a", "id": "b" }, "action": { "name": "execute" }, "resource": { "type": "command", "id": "ls" } },
        "connect": { "to": "a.test:1" },
        "use-audit": { "wanted": "read" },
        "use-remote": { "command": "x" },
        "invoke": { "name": "spawn", "args": ["true"] },
        "change-plugin": { "change": "install", "file": pipe, "digest": "", "grants": [] },
        "change-registry": { "change": "remove", "name": "x" },
        "attach": { "version": 1, "size": { "cols": 80, "rows": 24 } },
    });
    let alike = [
        ("info reload-config kill-server new-tab new-workspace list-panes list-tabs list-workspaces", json!({})),
        ("agents listen approvals answers use-logs list-plugins", json!({})),
        ("split-pane capture-pane focus-pane resize-pane move-pane respawn-pane clear-history", pane.clone()),
        ("kill-pane explain record", pane),
        ("focus-tab move-tab kill-tab", tab),
        ("focus-workspace kill-workspace", workspace),
        ("approve deny forget", json!({ "id": 1 })),
    ];
    for (methods, params) in alike {
        methods.split(' ').for_each(|method| calls[method] = params.clone());
    }
    calls
}

fn call_as_stranger(socket: &str) {
    for (method, params) in calls(&format!("{}/pipe", std::env::var("HOME").unwrap())).as_object().unwrap() {
        let mut stream = UnixStream::connect(socket).unwrap();
        writeln!(stream, "{}", json!({ "method": method, "params": params })).unwrap();
        let reply: Value = serde_json::from_str(&BufReader::new(stream).lines().next().unwrap().unwrap()).unwrap();
        assert_eq!(reply["error"]["code"], "denied", "{method}: {reply}");
    }
}

#[test]
fn a_stranger_is_refused_every_method() {
    if let Ok(socket) = std::env::var(STRANGER) {
        return call_as_stranger(&socket);
    }
    let server = TestServer::start();
    let (schema, calls) = (server.json(&["schema"]), calls(""));
    let name_of = |method: &Value| method["properties"]["method"]["const"].as_str().unwrap().to_owned();
    let methods: BTreeSet<_> = schema["oneOf"].as_array().unwrap().iter().map(name_of).collect();
    assert_eq!(methods, calls.as_object().unwrap().keys().cloned().collect(), "each method needs a row");

    let (this, socket) = (std::env::current_exe().unwrap(), server.paths().socket("default"));
    let name = "gate_methods::a_stranger_is_refused_every_method";
    let line = format!("mkfifo ~/pipe; {STRANGER}={} {} --exact {name}", socket.display(), this.display());
    server.ok(&["-s", "other", "start"]);
    let ran = server.run(&["-s", "other", "run", "-t", "1", &line]);
    assert!(ran.status == 0 && ran.stdout.contains("1 passed"), "{}", ran.stdout);
}

#[test]
fn a_pane_that_may_open_nothing_has_no_layout_read_for_it() {
    let inside = Inside::new("[gate.panes]\npane-control = 'never'");
    let (status, screen) = inside.run("mkfifo pipe.toml; lockpane open-layout ./pipe.toml");
    assert!(status == 3 && screen.contains("sets `pane-control` to `never`"), "{screen}");
}

#[test]
fn a_pane_renames_itself_and_its_tab_unasked_and_nothing_else() {
    let server = TestServer::start();
    server.open(&["split-pane", "-d"]);
    server.open(&["new-tab", "-d"]);
    server.ok(&["run", "-t", "1", "sh -c 'lockpane rename-pane -t 1 mine && lockpane rename-tab -t 1 ours'"]);
    assert_eq!([&server.pane(1)["name"], &server.json(&["list-tabs"])[0]["name"]], ["mine", "ours"]);
    for command in ["rename-pane -t 2", "rename-tab -t 2", "rename-workspace -t 1"] {
        let running = server.spawn(&["run", "-t", "1", &format!("sh -c 'lockpane {command} theirs'")]);
        server.ok(&["deny", &server.next_approval()["id"].to_string()]);
        assert_eq!(running.finish().status, 3, "{command}");
    }
}
