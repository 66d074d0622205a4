//! What the contract says in types: why a call was refused, who called, what an event holds, and how a program ended.

use crate::plugins_probe::assert_has;
use crate::support::{TestServer, eventually};

#[test]
fn a_refusal_carries_its_cause() {
    let server =
        TestServer::new().config("[gate]\napproval-seconds = 2").started().with_probe(&["policy", "pane-input"]);
    assert_eq!(server.order("why pane-read.read-screen 1"), "denied: Cause::NotGranted");
    assert_eq!(server.order("why files.read ~/notes"), "denied: Cause::NotGranted");
    assert_eq!(server.order("why process.start true"), "denied: Cause::NotGranted");
    assert_eq!(server.order("why policy.submit probe-action forbidden"), "denied: Cause::Policy");

    server.ok(&["plugin", "grant", "probe", "pane-input", "--mode", "ask"]);
    assert_eq!(server.order("why pane-input.send 1 true"), "denied: Cause::Unanswered");
    let endings: [(&dyn Fn(String) -> String, _); 2] = [
        (&|id| server.ok(&["deny", &id]), "denied: Cause::Person"),
        (&|_| server.ok(&["plugin", "revoke", "probe", "pane-input"]), "denied: Cause::Withdrawn"),
    ];
    server.write("lp/config.toml", "");
    server.ok(&["reload-config"]);
    for (end, expected) in endings {
        let waiting = server.spawn(&["probe", "why", "pane-input.send", "1", "true"]);
        end(server.next_approval()["id"].to_string());
        assert_eq!(waiting.finish().stdout.trim_end(), expected);
    }
}

#[test]
fn a_caller_has_an_identity() {
    let server = TestServer::start().with_probe(&[]);
    assert_eq!(server.order("types.identity"), "ok Identity::Person");
    assert_has(server.ok(&["run", "-t", "1", "lockpane probe types.identity"]), "ok Identity::Pane(1)");
}

#[test]
fn the_hosts_events_have_typed_payloads() {
    let server = TestServer::start();
    server.install(crate::plugins_probe::probe(), &["commands", "events:pane.*,tab.*,workspace.*,client.*,approval.*"]);
    let pane = server.open(&["new-workspace"]).to_string();
    server.ok(&["rename-pane", "-t", &pane, "logs"]);
    server.ok(&["rename-tab", "-t", "2", "build"]);
    server.ok(&["rename-workspace", "-t", "2", "site"]);
    server.ok(&["kill-pane", "-t", &pane]);
    server.attach(80, 24).wait_for_text("test$");
    server.type_line(1, "lockpane kill-server");
    let request = server.next_approval()["id"].to_string();
    server.ok(&["deny", &request]);
    let expected = [
        "workspace 2 WorkspaceChange::Opened",
        "tab 2 TabChange::Opened",
        "pane.renamed 2 Some(\"logs\")",
        "tab 2 TabChange::Renamed(Some(\"build\"))",
        "workspace 2 WorkspaceChange::Renamed(\"site\")",
        "tab 2 TabChange::Closed",
        "workspace 2 WorkspaceChange::Closed",
        "ClientChange::Attached",
        &format!("approval {request} ApprovalChange::Requested"),
        &format!("approval {request} ApprovalChange::Settled"),
    ];
    expected.iter().for_each(|line| drop(server.wait_for_log(line)));
}

#[test]
fn a_program_is_awaited_whole_and_ends_when_its_handle_is_dropped() {
    let server = TestServer::start().with_probe(&["process:sh,absent-program"]);
    let output = server.ok(&["probe", "process.output", "sh", "-c", "cat; echo out; echo err >&2; exit 7"]);
    assert_eq!(output.trim_end(), r#"ok (7, "out", Ok("err\n"))"#);
    assert_has(server.order("process.output absent-program"), "not-installed: ");
    assert_has(server.ok(&["probe", "process.output", "sh", "-c", "yes"]), "limit: ");

    let script = "trap 'echo ended > fate; exit' TERM; echo ready; while :; do sleep 1 & wait; done";
    server.ok(&["probe", "process.start", "sh", "-c", script]);
    server.wait_for_log("Stdout ready");
    server.order("drop-streams");
    eventually("the program's end", || server.path("home/fate").exists().then_some(()));
}

#[test]
fn the_local_time_zone_is_the_servers_at_the_instant_asked() {
    let mut server = TestServer::new();
    server.env.insert("TZ".into(), "CET-1CEST,M3.5.0,M10.5.0/3".into());
    let server = server.started().with_probe(&[]);
    for (at, expected) in
        [("1767225600", "\"CET\", offset-seconds: 3600"), ("1782864000", "\"CEST\", offset-seconds: 7200")]
    {
        assert_has(server.order(&format!("runtime.local-time-zone {at}")), expected);
    }
}

#[test]
fn a_layout_is_named_by_its_path_only_within_the_files_grant() {
    let server = TestServer::start().with_probe(&["pane-control", "files:~/layouts"]);
    server.write("lp/layouts/pair.toml", "[[tabs]]");
    server.write("home/layouts/one.toml", "[[tabs]]");
    server.write("home/private.toml", "not a layout");
    assert_eq!(server.order("pane-control.open-layout pair"), "ok 2");
    assert_eq!(server.order("pane-control.open-layout ~/layouts/one.toml"), "ok 3");
    assert_has(server.order("pane-control.open-layout ~/private.toml"), "denied: reading ~/private.toml is outside");
    assert_has(server.order("pane-control.open-layout missing"), "not-found: ");
}
