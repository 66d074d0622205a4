//! A grant reaches no further than the person meant it to, whatever happens to the plugin or the panes.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::market::{assert_running, with_notes};
use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::registry::READS_OWN;
use crate::support::{TestServer, eventually};

const RUNS_TWO: &str = "process = { names = ['git', 'gh'], reason = 'To run' }";

fn hears(names: &str) -> String {
    format!("events = {{ scope = 'all', names = [{names}], reason = 'To hear' }}")
}

#[test]
fn a_narrowed_grant_stays_narrow_when_it_is_turned_off_and_on_in_the_grants_screen() {
    let server = TestServer::start();
    server.write(
        "first.wasm",
        crate::support::registry::bare_component(&crate::support::registry::manifest("aaa", "1.0.0", RUNS_TWO)),
    );
    server.ok(&["plugin", "install", &server.folder("first.wasm"), "--grant", "process:git status"]);
    let client = server.attach_to_prompt(120, 40);
    client.prefix("G");
    client.wait_for_text("Lets aaa");
    for (key, expected) in
        [("\x1b[D", json!("ask")), ("\x1b[D", json!(null)), ("\x1b[C", json!("ask")), ("\x1b[C", json!("always"))]
    {
        client.send(key);
        server.wait_for_plugin("aaa", "the next mode", |plugin| plugin["grants"][0]["mode"] == expected);
        let shown = match expected.as_str() {
            None => "[Never]",
            Some("ask") => "[Ask]",
            Some(_) => "[Always]",
        };
        client.wait_for(shown, |screen| screen.lines().any(|row| row.contains("To run ") && row.contains(shown)));
    }
    assert_eq!(server.grants("aaa"), ["process:git status"]);
}

#[test]
fn a_narrowed_grant_stays_narrow_through_revoking_updating_reinstalling_and_a_lock_file() {
    let server = TestServer::start().with_registry("team");
    server.publish_notes("team", "1.0.0", RUNS_TWO);
    server.ok(&["plugin", "install", "notes", "--grant", "process:git status"]);
    let ways_off: [&[&str]; 3] = [
        &["revoke", "notes", "process"],
        &["revoke", "notes", "process", "--scope", "git status"],
        &["grant", "notes", "process", "--mode", "never"],
    ];
    for (round, off) in ways_off.into_iter().enumerate() {
        server.ok(&[&["plugin"], off].concat());
        server.publish_notes("team", &format!("1.{}.0", round + 1), RUNS_TWO);
        server.ok(&["plugin", "update"]);
        assert!(server.grants("notes").is_empty());
        server.ok(&["plugin", "grant", "notes", "process"]);
        assert_eq!(server.grants("notes"), ["process:git status"], "{off:?}");
    }
    server.ok(&["plugin", "install", "notes", "--grant", "process"]);
    assert_eq!(server.grants("notes"), ["process:git status"]);

    server.ok(&["plugin", "revoke", "notes", "process"]);
    server.ok(&["plugin", "lock", &server.folder("lock")]);
    let other = TestServer::start();
    other.ok(&["plugin", "restore", &server.folder("lock")]);
    other.ok(&["plugin", "grant", "notes", "process"]);
    assert_eq!(other.grants("notes"), ["process:git status"]);
    other.ok(&["plugin", "grant", "notes", "process", "--scope", "git,gh"]);
    assert_eq!(other.grants("notes"), ["process:git,gh"], "naming a scope widens it");

    let alone = TestServer::start();
    let file = alone.notes("1.0.0", RUNS_TWO);
    for grant in ["process:gh", "process"] {
        alone.ok(&["plugin", "install", &file, "--grant", grant]);
        assert_eq!(alone.grants("notes"), ["process:gh"]);
    }
}

#[test]
fn an_update_differs_from_what_is_held_and_its_advice_keeps_a_narrowing() {
    let server = TestServer::start().with_registry("team");
    server.publish_notes("team", "1.0.0", &hears("'pane.opened'"));
    server.ok(&["plugin", "install", "notes", "--grant", "events:tab"]);
    server.ok(&["plugin", "grant", "notes", "events", "--mode", "ask"]);
    server.publish_notes("team", "1.1.0", &hears("'pane.opened', 'pane.closed'"));
    let refusal = server.fails(1, &["plugin", "update"]);
    assert!(!refusal.contains("it was (all panes"), "{refusal}");
    assert_has(&refusal, "you have narrowed it, so a yes gives only: panes in");

    let advice = refusal.lines().find_map(|line| line.trim().strip_prefix("accept:")).unwrap();
    server.ok(&advice.split_whitespace().skip(1).collect::<Vec<_>>());
    let held = |names| json!([{ "capability": "events", "scope": "tab", "names": names, "mode": "ask" }]);
    assert_eq!(server.plugin("notes")["grants"], held(json!(["pane.opened", "pane.closed"])));
    server.ok(&["plugin", "rollback", "notes"]);
    assert_eq!(server.plugin("notes")["grants"], held(json!(["pane.opened"])));

    server.ok(&["plugin", "unpin", "notes"]);
    let mut terminal = server.in_terminal(160, 50, &["plugin", "update"]);
    terminal.wait_for_text("Allow it?");
    terminal.type_line("y");
    terminal.wait_for_text("Install notes 1.1.0?");
    terminal.type_line("y");
    assert_eq!(terminal.wait_for_exit(), 0);
    assert_running(&server, "1.1.0", &["events:tab"]);
}

#[test]
fn a_grant_that_follows_the_panes_never_covers_home_or_lockpanes_own_files() {
    let server = TestServer::start();
    let manifest =
        MANIFEST.replace(r#"["write:config:folder"]"#, r#"["write:pane-folder/", "project/", "project/.rules/a"]"#);
    server.install(&with_manifest(probe(), &manifest), &["commands", "files"]);
    let private = ["home/.ssh/id", "home/.netrc", "home/Documents/tax", "lp/config.toml"];
    let shared = ["home/project/notes", "home/.config/editor/init"];
    for file in private.iter().chain(&shared).chain(&["home/.config/editor/.git/HEAD", "home/.rules/a"]) {
        server.write(file, "");
    }
    symlink(server.path("home"), server.path("elsewhere")).unwrap();
    for folder in ["home", "", "elsewhere", "home/.ssh", "lp", "home/.config/editor"] {
        let pane = server.shell();
        server.ok(&["run", "-t", &pane.to_string(), &format!("cd {}", server.folder(folder))]);
    }
    let read = |file: &str| server.order(&format!("files.read {}", server.folder(file)));
    for is_repository in [false, true] {
        if is_repository {
            server.write("home/.git/HEAD", "");
            assert_has(read("home/.rules/a"), "ok ");
        }
        private.iter().chain(&["elsewhere/.ssh/id"]).for_each(|file| assert_has(read(file), "denied: "));
        assert_has(server.order(&format!("files.write {} x", server.folder("home/.bashrc"))), "denied: ");
        shared.iter().for_each(|file| assert_has(read(file), "ok "));
    }
}

#[test]
fn a_revoked_version_is_refused_as_a_file_and_stopped_if_it_came_as_one() {
    let server = with_notes();
    let file = server.notes("1.0.0", READS_OWN);
    server.ok(&["plugin", "remove", "notes"]);
    server.ok(&["plugin", "install", &file, "--grant", "pane-read"]);
    assert_running(&server, "1.0.0", &["pane-read:own"]);
    server.ok(&["registry", "revoke", "team", "notes@1.0.0", "--reason", "it leaks"]);
    assert_has(server.run(&["registry", "refresh"]).stderr, "notes 1.0.0 has been revoked");
    eventually("it to stop", || (server.plugin("notes")["status"] == "disabled").then_some(()));
    assert_has(server.fails(3, &["plugin", "enable", "notes"]), "revoked");

    // Neither the file's name nor whether the registry has been refreshed matters.
    server.ok(&["plugin", "remove", "notes"]);
    server.publish_notes("team", "1.1.0", READS_OWN);
    server.ok(&["registry", "revoke", "team", "notes@1.1.0", "--reason", "so does this"]);
    fs::rename(&file, server.path("other.wasm")).unwrap();
    assert_has(
        server.fails(1, &["plugin", "install", &server.folder("other.wasm")]),
        "revoked by its registry (so does this)",
    );
    assert!(server.plugin("notes").is_null());
    server.ok(&["plugin", "install", &server.notes("1.2.0", READS_OWN)]);
}
