//! What is not saved, and what the person is then asked.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{ACCIDENT, Agent, read, sh, with_unsaved_work};
use crate::plugins_probe::assert_has;
use crate::support::TestServer;
use crate::support::tree::tree;

/// Returns the request that the command raises, which is then denied.
#[track_caller]
fn question(server: &TestServer, agent: &Agent, command: &str) -> serde_json::Value {
    let (call, request) = (agent.call("tool", command), server.next_approval());
    server.ok(&["deny", &request["id"].to_string()]);
    assert_eq!(call.finish().status, 2);
    request
}

#[test]
fn a_file_that_is_too_large_is_asked_about_and_is_never_said_to_be_saved() {
    let server = TestServer::new().config("snapshots.max-file-mib = 1").started();
    sh(&server, "mkdir data; head -c 2000000 /dev/zero >data/large; echo a >data/small");
    let agent = Agent::spawn(&server, &[]);
    agent.runs("ls");
    let request = question(&server, &agent, "rm -r data");
    assert_has(&request["reason"], "data/large");
    assert_eq!(request["reversible"], "no");
    assert_eq!(server.json(&["policy", "check", "rm data/small"])["recoverable"], true);

    server.script("tidy", "rm -r data");
    agent.turn("Tidy", &["$(echo tidy)"]);
    let warned =
        || agent.stand_in.listed()["alert"].as_str().filter(|it| it.contains("cannot come back")).map(String::from);
    assert_has(crate::support::eventually("the warning", warned), "data/large");
    assert_has(agent.undo(&[]), "keep        data/large: was not saved");
    assert_eq!(read(&server, "data/small"), "a\n");

    agent.turn("Fill it", &["head -c 2000000 /dev/zero >data/small"]);
    assert_has(agent.undo(&[]), "--force moves it aside");
    agent.undo(&["--force"]);
    assert_eq!((read(&server, "data/small"), read(&server, "data/small.unsaved-1").len()), ("a\n".into(), 2_000_000));
}

#[test]
fn a_snapshot_that_fails_makes_the_call_a_question_each_time() {
    let server = TestServer::new().config("snapshots.max-mib = 1").started();
    sh(&server, "head -c 600000 /dev/urandom >noise");
    let agent = Agent::spawn(&server, &[]);
    let (call, request) = (agent.call("tool", "make"), server.next_approval());
    assert_has(&request["reason"], "could not be saved first");
    assert_has(&request["reason"], "raise snapshots.max-mib");
    assert_eq!((&request["reversible"], &request["choices"]), (&json!("no"), &json!([["once", "this once"]])));
    server.ok(&["approve", &request["id"].to_string()]);
    call.says_nothing();
    question(&server, &agent, "make");

    server.write("lp/config.toml", "snapshots = { max-mib = 1, skip = ['noise'] }");
    server.ok(&["reload-config"]);
    agent.runs("true");
    server.write("lp/state/snapshots/new", "no database");
    std::fs::remove_file(server.path("lp/state/snapshots/store.sqlite-wal")).unwrap();
    std::fs::rename(server.path("lp/state/snapshots/new"), server.path("lp/state/snapshots/store.sqlite")).unwrap();
    assert_has(&question(&server, &agent, "make")["reason"], "is damaged; move `snapshots` out");
    std::fs::remove_dir_all(server.path("lp/state/snapshots")).unwrap();
    agent.turn("Again", &["echo a >a"]);
    assert_has(agent.changes(&[]), "+a");
}

#[test]
fn without_the_plugin_the_guard_asks_about_the_same_line() {
    let server = with_unsaved_work();
    let agent = Agent::spawn(&server, &[]);
    let judged = || server.json(&["policy", "check", ACCIDENT]);
    assert_eq!([&judged()["verdict"], &judged()["recoverable"]], [&json!("allow"), &json!(true)]);
    for (off, on) in [
        (&["disable", "undo"][..], &["enable", "undo"][..]),
        (&["revoke", "undo", "snapshots"], &["grant", "undo", "snapshots"]),
    ] {
        server.ok(&[&["plugin"], off].concat());
        assert_eq!([&judged()["verdict"], &judged()["recoverable"]], [&json!("ask"), &json!(null)]);
        assert_eq!(question(&server, &agent, ACCIDENT)["reversible"], "no");
        agent.runs("ls");
        server.ok(&[&["plugin"], on].concat());
    }
    server.ok(&["kill-server"]);
    assert_eq!(judged()["recoverable"], true, "it needs no session");
}

#[test]
fn the_snapshot_is_taken_after_the_yes_and_the_prompt_says_what_can_be_undone() {
    let server = TestServer::start();
    server
        .write("lp/plugins/guard/mine.toml", "[[rule]]\nid = 'mine'\nreason = 'I want to know'\ncommands = ['touch']");
    server.ok(&["reload-config"]);
    let (client, agent) = (server.attach(100, 30), Agent::spawn(&server, &[]));
    let (call, request) = (agent.call("tool", "touch its"), server.next_approval());
    client.wait_for_text("Only what it does to the project's files can be undone");
    sh(&server, "echo a >made-while-it-waited");
    server.ok(&["approve", &request["id"].to_string()]);
    call.says_nothing();
    sh(&server, "touch its");
    agent.undo(&[]);
    sh(&server, "test \"$(ls)\" = made-while-it-waited");

    let _call = agent.call("tool", "git push --force");
    client.wait_for_text("This cannot be undone");
}

#[test]
fn the_store_is_private_and_never_takes_in_a_home_folder() {
    let server = TestServer::start();
    server.write("home/.git/HEAD", "ref: refs/heads/main\n");
    let (home, store) = (server.path("home"), server.path("lp/state/snapshots"));
    let at_home = Agent::spawn(&server, &["--cwd", home.to_str().unwrap()]);
    let mut payload = at_home.stand_in.shell_payload("ls");
    payload["cwd"] = json!(home);
    at_home.hook("tool", payload).says_nothing();
    assert!(!store.exists());

    Agent::spawn(&server, &[]).turn("Work", &["echo a >a"]);
    assert_eq!(server.json(&["checkpoints"])[0]["project"], json!(server.path("home/project")));
    let modes = tree(&store).into_keys().map(|path| store.join(path)).chain([store.clone()]);
    modes.for_each(|path| assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display()));
}
