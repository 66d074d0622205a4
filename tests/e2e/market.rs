//! Finding, installing and updating plugins from the starter catalogue and from a registry in a folder.

use std::fs;

use serde_json::json;

use crate::plugins_probe::{assert_has, probe};
use crate::support::TestServer;
use crate::support::registry::{READS_OWN, bare_component, manifest};

const READS_ALL_AND_SENDS: &str =
    "pane-read = { scope = 'all', reason = 'To read' }\nhttp = { names = ['a.test'], reason = 'To sync' }";

/// A running session with `notes` 1.0.0 installed from the registry `team`, and granted what it asks for.
pub fn with_notes() -> TestServer {
    let server = TestServer::start().with_registry("team");
    server.publish_notes("team", "1.0.0", READS_OWN);
    server.ok(&["plugin", "install", "notes", "--grant", "pane-read"]);
    server
}

#[track_caller]
pub fn assert_running(server: &TestServer, version: &str, grants: &[&str]) {
    let notes = server.wait_for_plugin("notes", "it to start", |notes| notes["status"] != "starting");
    assert_eq!((&notes["version"], &notes["status"]), (&json!(version), &json!("running")), "{notes}");
    assert_eq!(server.grants("notes"), grants);
}

#[test]
fn a_published_plugin_is_found_installed_and_run_with_no_session_at_first() {
    let server = TestServer::new();
    let made = server.json(&["registry", "init", "team"]);
    let file = server.write("probe.wasm", probe());
    assert_eq!(server.json(&["plugin", "publish", file.to_str().unwrap(), "--registry", "team"])["name"], "probe");
    assert_has(server.ok(&["registry", "add", "team", "team"]), made["fingerprint"].as_str().unwrap());
    assert_eq!(server.json(&["registry", "list"])[0]["plugins"], 1);
    assert_eq!(server.found("whatever CALL"), ["team/probe"]);
    let info = server.ok(&["plugin", "info", "probe"]);
    assert_has(&info, "pane-input: it can type into panes, and so run commands\n  scope: all panes");
    assert_has(&info, "it can send what is on a screen to another machine");

    server.json(&["plugin", "install", "probe", "--grant", "commands", "--grant", "pane-read:own"]);
    let server = server.started();
    assert_eq!(server.grants("probe"), ["pane-read:own", "commands:probe"]);
    assert_eq!(server.order("store.keys"), "ok []");
    assert_eq!(server.json(&["plugin", "search", "probe"])[0]["installed_version"], "0.1.0");

    server.ok(&["registry", "remove", "team"]);
    assert_eq!(server.order("store.keys"), "ok []");
    assert_has(server.fails(1, &["plugin", "update"]), "its registry has been removed");
}

#[test]
fn the_starter_catalogue_is_listed_offline_and_installed_only_when_chosen() {
    let server = TestServer::start();
    let sources = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/registry/plugins")).unwrap();
    let mut names: Vec<String> = sources.map(|it| format!("starter/{}", it.unwrap().file_name().display())).collect();
    names.sort();
    assert_eq!(server.found(""), names);
    assert!(names.iter().all(|name| server.plugin(&name["starter/".len()..]).is_null()));

    server.ok(&["plugin", "install", "authzen", "--grant", "policy"]);
    let installed = server.plugin("authzen");
    assert_eq!((&installed["status"], &installed["origin"]), (&json!("running"), &json!("starter")));
    assert_eq!(installed["withheld"], json!(["http"]));
    assert_eq!(server.json(&["plugin", "update"])[0]["outcome"], "current");
}

#[test]
fn a_search_puts_names_first_and_uses_what_it_has_when_a_registry_is_away() {
    let server = TestServer::new().with_registry("team");
    for name in ["a-jotter", "my-notes", "notes-sync", "notes"] {
        server.publish("team", &bare_component(&manifest(name, "1.0.0", "")));
    }
    let in_order = ["team/notes", "team/notes-sync", "team/my-notes", "team/a-jotter"];
    assert_eq!(server.found("Notes"), in_order);
    assert_has(server.ok(&["plugin", "search", "nothing-like-it"]), "No plugin matches");

    fs::rename(server.path("team"), server.path("moved")).unwrap();
    assert_eq!(server.found("notes"), in_order);
    assert_has(server.run(&["plugin", "search"]).stderr, "timestamp.json is missing");
    assert_has(server.fails(1, &["plugin", "install", "notes"]), "the registry team");
    server.ok(&["registry", "add", "team", &server.folder("moved")]);
    server.ok(&["plugin", "install", "notes"]);
}

#[test]
fn an_update_keeps_what_the_person_chose() {
    let server = TestServer::start().with_registry("team");
    server.publish_notes("team", "1.0.0", READS_ALL_AND_SENDS);
    server.ok(&["plugin", "install", "notes", "--grant", "pane-read:tab"]);
    let grants = fs::read_to_string(server.path("lp/grants.toml")).unwrap();
    server.write("lp/grants.toml", grants.replace("pane-read =", "# only this tab\npane-read ="));
    server.publish_notes("team", "1.1.0", READS_ALL_AND_SENDS);
    server.publish_notes("team", "2.0.0-beta.1", READS_ALL_AND_SENDS);

    assert_has(server.ok(&["plugin", "update", "--check"]), "notes 1.0.0 can be updated to 1.1.0");
    assert_running(&server, "1.0.0", &["pane-read:tab"]);
    assert_has(server.ok(&["plugin", "update"]), "Updated notes from 1.0.0 to 1.1.0");
    assert_running(&server, "1.1.0", &["pane-read:tab"]);
    assert_has(fs::read_to_string(server.path("lp/grants.toml")).unwrap(), "# only this tab");

    server.ok(&["plugin", "disable", "notes"]);
    server.publish_notes("team", "1.2.0", READS_OWN);
    server.ok(&["plugin", "update"]);
    assert_eq!(server.plugin("notes")["status"], "disabled");
    assert_eq!(server.grants("notes"), ["pane-read:own"]);
}

#[test]
fn an_update_that_widens_access_shows_the_difference_and_waits() {
    let server = with_notes();
    server.publish_notes("team", "1.1.0", READS_ALL_AND_SENDS);
    for command in [&["plugin", "update"][..], &["plugin", "install", "notes"]] {
        let error = server.fails(1, command);
        assert_has(&error, "new: http, to send data over the network (hosts: a.test)\n    its reason: To sync");
        assert_has(&error, "(all panes); it was (panes that it opened)");
        assert_running(&server, "1.0.0", &["pane-read:own"]);
    }
    server.ok(&["plugin", "update", "notes", "--grant", "http"]);
    assert_running(&server, "1.1.0", &["pane-read:own", "http:a.test"]);

    server.publish_notes("team", "1.2.0", &READS_ALL_AND_SENDS.replace("'a.test'", "'a.test', 'b.test'"));
    assert_has(server.fails(1, &["plugin", "update", "--grant", "pane-read:own"]), "wider: http");
    server.ok(&["plugin", "update", "--keep-grants"]);
    assert_running(&server, "1.2.0", &["pane-read:own", "http:a.test"]);
}

#[test]
fn at_a_terminal_an_update_asks_only_about_what_is_new() {
    let server = with_notes();
    server.publish_notes("team", "1.1.0", &format!("{READS_OWN}\nhttp = {{ names = ['*'], reason = 'To sync' }}"));
    for (last, status, version) in [("n", 1, "1.0.0"), ("y", 0, "1.1.0")] {
        let mut terminal = server.in_terminal(160, 50, &["plugin", "update"]);
        let screen = terminal.wait_for_text("Allow it?");
        assert_has(&screen, "It asks for more than 1.0.0 did");
        assert_has(&screen, "Warning: With pane-read and http");
        terminal.type_line("a.test");
        terminal.wait_for_text("Install notes 1.1.0?");
        terminal.type_line(last);
        assert_eq!(terminal.wait_for_exit(), status);
        assert_eq!(server.plugin("notes")["version"], version);
    }
    assert_running(&server, "1.1.0", &["pane-read:own", "http:a.test"]);
}

#[test]
fn a_pin_holds_a_version_and_a_rollback_needs_no_registry() {
    let server = with_notes();
    assert_has(server.fails(1, &["plugin", "rollback", "notes"]), "no earlier version");
    server.ok(&["plugin", "pin", "notes"]);
    server.publish_notes("team", "1.1.0", READS_OWN);
    assert_eq!(server.json(&["plugin", "update"])[0]["outcome"], "pinned");
    assert_has(server.fails(1, &["plugin", "install", "notes"]), "is pinned at 1.0.0");
    server.ok(&["plugin", "unpin", "notes"]);
    server.ok(&["plugin", "update"]);
    assert_running(&server, "1.1.0", &["pane-read:own"]);

    fs::rename(server.path("team"), server.path("away")).unwrap();
    server.ok(&["plugin", "rollback", "notes"]);
    assert_running(&server, "1.0.0", &["pane-read:own"]);
    fs::rename(server.path("away"), server.path("team")).unwrap();
    assert_eq!(server.json(&["plugin", "update"])[0]["outcome"], "pinned");
}

#[test]
fn a_yanked_version_is_kept_where_it_is_and_offered_no_more() {
    let server = with_notes();
    server.publish_notes("team", "1.1.0", READS_OWN);
    server.ok(&["plugin", "update"]);
    server.ok(&["registry", "yank", "team", "notes@1.1.0", "--reason", "it is slow"]);
    assert_eq!(server.json(&["plugin", "search", "notes"])[0]["version"], "1.0.0");
    assert_has(server.ok(&["plugin", "info", "notes"]), "1.1.0 (yanked: it is slow), 1.0.0");
    server.ok(&["plugin", "update"]);
    assert_has(server.fails(1, &["plugin", "install", "notes"]), "what is offered is older");
    assert_running(&server, "1.1.0", &["pane-read:own"]);
    server.ok(&["plugin", "install", "notes@1.0.0"]);
    assert_running(&server, "1.0.0", &["pane-read:own"]);
}

#[test]
fn a_revoked_version_is_disabled_by_any_refresh_until_it_is_replaced() {
    let server = with_notes();
    let refreshes: [&[&str]; 4] =
        [&["registry", "refresh"], &["plugin", "search"], &["plugin", "update"], &["plugin", "info", "notes"]];
    for refresh in refreshes {
        server.ok(&["registry", "revoke", "team", "notes@1.0.0", "--undo"]);
        server.ok(&["registry", "refresh"]);
        server.wait_for_plugin("notes", "it to run", |notes| notes["status"] == "running");
        server.ok(&["registry", "revoke", "team", "notes@1.0.0", "--reason", "it leaks"]);
        assert_has(server.run(refresh).stderr, "notes 1.0.0 has been revoked by its registry (it leaks)");
        assert_eq!(server.plugin("notes")["status"], "disabled");
    }
    assert_has(server.ok(&["plugin", "list"]), "it leaks");
    assert_has(server.fails(3, &["plugin", "enable", "notes"]), "revoked");
    assert_has(server.fails(1, &["plugin", "install", "notes@1.0.0"]), "revoked");

    server.publish_notes("team", "1.0.1", READS_OWN);
    server.ok(&["plugin", "update"]);
    assert_running(&server, "1.0.1", &["pane-read:own"]);
    assert_has(server.fails(3, &["plugin", "rollback", "notes"]), "revoked");
}

#[test]
fn a_bundled_plugin_is_replaced_only_when_asked_and_comes_back_as_it_was_left() {
    let server = TestServer::start().with_registry("team");
    server.ok(&["plugin", "revoke", "detect", "events"]);
    server.ok(&["plugin", "revoke", "detect", "status"]);
    let asks = "pane-read = { scope = 'all', reason = 'r' }\nevents = { scope = 'all', names = ['*'], reason = 'r' }";
    server.publish("team", &bare_component(&manifest("detect", "99.0.0", asks)));
    server.publish("team", &bare_component(&manifest("guard", "99.0.0", "")));
    let origin = |name| server.plugin(name)["origin"].as_str().unwrap().to_owned();

    assert_has(server.run(&["plugin", "update"]).stderr, "lockpane plugin install team/detect");
    assert_has(server.fails(1, &["plugin", "install", "detect", "--grant", "pane-read"]), "is a bundled plugin");
    assert_has(server.fails(1, &["plugin", "install", "team/detect"]), "would take the place of the bundled detect");
    assert_has(server.fails(1, &["plugin", "install", "team/guard", "--keep-grants"]), "judges what runs");
    assert_eq!([origin("detect"), origin("guard")], ["bundled", "bundled"]);

    server.ok(&["plugin", "install", "team/detect", "--keep-grants"]);
    assert_has(origin("detect"), "registry:");
    assert_eq!(server.plugin("detect")["withheld"], json!(["events"]));
    server.publish("team", &bare_component(&manifest("detect", "99.1.0", asks)));
    assert_has(server.ok(&["plugin", "update"]), "Updated detect from 99.0.0 to 99.1.0");

    let come_backs: [&[&str]; 2] = [&["registry", "revoke", "team", "detect"], &["plugin", "remove", "detect"]];
    for command in come_backs {
        server.ok(command);
        server.ok(&["registry", "refresh"]);
        assert_eq!(origin("detect"), "bundled");
        assert_eq!(server.plugin("detect")["withheld"], json!(["events", "status"]));
    }
}

#[test]
fn a_lock_file_gives_another_machine_the_same_plugins_and_grants() {
    let here = TestServer::new().with_registry("team");
    here.publish_notes("team", "1.0.0", READS_ALL_AND_SENDS);
    here.ok(&["plugin", "install", "notes", "--grant", "pane-read:tab"]);
    here.ok(&["plugin", "grant", "notes", "http", "--scope", "b.test,c.test", "--mode", "ask"]);
    here.ok(&["plugin", "pin", "notes"]);
    here.ok(&["plugin", "install", "authzen", "--grant", "http"]);
    here.ok(&["plugin", "disable", "authzen"]);
    here.ok(&["plugin", "revoke", "detect", "events"]);
    let (file, text) = (here.folder("plugins.lock"), here.ok(&["plugin", "lock", "-"]));
    here.ok(&["plugin", "lock", &file]);
    here.publish_notes("team", "1.1.0", READS_OWN);

    let there = TestServer::new();
    let digest = here.json(&["plugin", "info", "notes@1.0.0"])["digest"].as_str().unwrap().to_owned();
    there.write("other.lock", text.replace(&digest, &"0".repeat(64)));
    assert_has(there.fails(1, &["plugin", "restore", &there.folder("other.lock")]), "another digest or publisher");
    assert!(there.json(&["registry", "list"])[0].is_null() && there.plugin("authzen").is_null());

    assert!(!text.contains("project/.lockpane"), "a bundled plugin's own names are left to its version: {text}");
    there.ok(&["plugin", "grant", "guard", "files", "--scope", "~/elsewhere"]);
    there.ok(&["plugin", "restore", &file]);
    assert_eq!(there.json(&["plugin", "list"]), here.json(&["plugin", "list"]));
    assert_eq!(there.ok(&["plugin", "lock", "-"]), text);
    there.write("other.lock", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let restore_other = ["plugin", "restore", &there.folder("other.lock")];
    assert_has(there.ok(&restore_other), "Everything is as the lock file has it");
    for (edited, cause) in [(text.replace("1.0.0", "1.1.0"), "another digest"), (String::new(), "lists no plugin")] {
        there.write("other.lock", edited);
        assert_has(there.fails(1, &restore_other), cause);
    }
}

#[test]
fn a_pane_adds_a_registry_and_installs_only_with_the_persons_yes() {
    let server = TestServer::start();
    server.ok(&["registry", "init", &server.folder("team")]);
    server.publish_notes("team", "1.0.0", READS_OWN);
    let steps = [
        ("registry add team ../../team", "add the registry team", ["registry", "list"], "/team"),
        ("plugin install notes --grant pane-read", "let it read what panes show", ["plugin", "list"], "notes"),
    ];
    for (command, words, listing, sign) in steps {
        for (answer, status) in [("deny", 3), ("approve", 0)] {
            server.type_line(1, &format!("clear; lockpane {command}; echo {answer}-$?"));
            let request = server.next_approval();
            assert_has(&request["resource"], words);
            assert!(!server.ok(&listing).contains(sign));
            server.ok(&[answer, &request["id"].to_string()]);
            server.wait_for(1, &format!("{answer}-{status}"));
            assert_eq!(server.ok(&listing).contains(sign), status == 0);
        }
    }
}

#[test]
fn the_machines_policy_covers_registries_and_what_came_from_them() {
    let mut server = TestServer::new();
    server.env.insert("LOCKPANE_POLICY".into(), server.folder("policy.toml"));
    let server = server.with_registry("team");
    server.publish_notes("team", "1.0.0", READS_OWN);
    server.publish("team", &bare_component(&manifest("detect", "99.0.0", "")));
    server.ok(&["plugin", "install", "notes"]);

    for forbid in ["registries = ['team']", "registries = ['/*']", "plugins = ['sha256:*']"] {
        server.write("policy.toml", format!("[forbid]\n{forbid}"));
        assert_eq!(server.plugin("notes")["status"], "disabled", "{forbid}");
        assert_has(server.fails(3, &["plugin", "install", "team/notes"]), "the machine's policy");
    }
    server.write("policy.toml", "[forbid]\nregistries = ['/*']");
    assert_has(server.fails(3, &["registry", "add", "other", "anywhere"]), "forbids the registry other");
    assert_eq!(server.found("notes"), [""; 0]);
    server.write("policy.toml", "[require]\nplugins = ['detect']");
    assert_has(server.fails(3, &["plugin", "install", "team/detect", "--keep-grants"]), "requires the plugin detect");
}
