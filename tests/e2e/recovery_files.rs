//! A saved session's files: private, kept aside when they cannot be read, safe from a full disk, and readable for ever.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::plugins_probe::assert_has;
use crate::recovery_reboot::shape;
use crate::support::{TestServer, eventually};

const SAVE_HISTORY: &str = "[recovery]\nsave-history = true";

/// The name and bytes of each of the saved session's files.
fn files(server: &TestServer) -> Vec<(String, Vec<u8>)> {
    let each = fs::read_dir(server.saved_file("")).unwrap().flatten();
    each.filter_map(|file| Some((file.file_name().into_string().unwrap(), fs::read(file.path()).ok()?))).collect()
}

fn is_on_disk(server: &TestServer, text: &str) -> bool {
    files(server).iter().any(|(_, bytes)| memchr::memmem::find(bytes, text.as_bytes()).is_some())
}

fn is_kept_aside(server: &TestServer, bytes: &[u8]) -> bool {
    files(server).iter().any(|(name, kept)| name.ends_with(".bak") && kept == bytes)
}

/// Two panes, shut down, and their shape.
fn saved(config: &str) -> (TestServer, Value) {
    let server = TestServer::new().config(config).started();
    server.ok(&["run", "echo secret-$((6 * 7)); seq 200"]);
    server.open(&["split-pane", "--name", "precious"]);
    let before = shape(&server);
    server.shut_down();
    (server, before)
}

#[test]
fn history_is_saved_only_while_the_setting_is_on_and_all_is_private() {
    assert!(!is_on_disk(&saved("").0, "secret"));

    let (server, _) = saved(SAVE_HISTORY);
    for name in files(&server).into_iter().map(|(name, _)| name).chain(["".into()]) {
        assert_eq!(fs::metadata(server.saved_file(&name)).unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
    server.ok(&["start"]);
    assert_has(server.ok(&["capture-pane", "-t", "1", "--scrollback"]), "secret-42\n1\n2\n");
    server.ok(&["run", "-t", "1", "echo later-$((6 * 7))"]);
    eventually("new output on the disk", || is_on_disk(&server, "later-42").then_some(()));

    server.write("lp/config.toml", "");
    eventually("the history to be removed", || (!is_on_disk(&server, "secret")).then_some(()));
}

#[test]
fn a_damaged_file_is_kept_aside_and_reported_and_its_spare_is_used() {
    type Damage = fn(&str) -> String;
    let damages: [Damage; 4] = [
        |text| text[..text.len() / 2].into(),
        |_| String::new(),
        |text| "\0".repeat(text.len()),
        |text| text.replacen("\"pane\": 2", "\"pane\": 1", 1),
    ];
    for damage in damages {
        let (server, before) = saved("");
        let damaged = damage(&fs::read_to_string(server.saved_file("session.json")).unwrap());
        fs::write(server.saved_file("session.json"), &damaged).unwrap();
        let started = server.run(&["start"]);
        assert!(started.stderr.contains("is damaged") && started.stderr.contains(".bak"), "{started:?}");
        assert_eq!(shape(&server), before);
        server.attach(200, 24).wait_for_text("the saved session is damaged");
        server.ok(&["rename-pane", "renamed"]);
        server.wait_until_saved("renamed");
        assert!(is_kept_aside(&server, damaged.as_bytes()));
    }
}

#[test]
fn with_no_copy_that_can_be_read_all_is_kept_aside_and_the_session_starts_afresh() {
    type Spoil = fn(&str) -> String;
    let cases: [(Spoil, &str); 2] = [
        (|text| text[..text.len() - 9].into(), "is damaged"),
        (|text| text.replacen("\"version\": 1", "\"version\": 2", 1), "was written by a newer lockpane"),
    ];
    for (spoil, why) in cases {
        let (server, _) = saved(SAVE_HISTORY);
        let spoilt = spoil(&fs::read_to_string(server.saved_file("session.json")).unwrap());
        ["session.json", "session.spare"].iter().for_each(|name| fs::write(server.saved_file(name), &spoilt).unwrap());
        let old = files(&server);
        assert_has(server.run(&["start"]).stderr, why);
        server.ok(&["rename-pane", "afresh"]);
        server.wait_until_saved("afresh");
        server.ok(&["kill-server"]);
        assert!(old.iter().all(|(_, bytes)| is_kept_aside(&server, bytes)));
    }
}

#[test]
fn a_damaged_history_costs_only_that_history() {
    let (server, before) = saved(SAVE_HISTORY);
    let mut bytes = fs::read(server.saved_file("history-1")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(server.saved_file("history-1"), &bytes).unwrap();
    assert_has(server.run(&["start"]).stderr, "pane 1's saved history is damaged");
    assert_eq!(shape(&server), before);
    assert!(is_kept_aside(&server, &bytes));
}

/// `tests/recovery/make-fixture` writes these, and says what is in them.
#[test]
fn the_folder_that_each_release_wrote_still_opens() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recovery/fixtures");
    let fixtures: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path().join("home/.")).collect();
    assert!(!fixtures.is_empty());
    for fixture in fixtures {
        let server = TestServer::new();
        server.script("claude", r#"[[ $1 == --settings ]] && echo "resumed in $PWD, $FLAVOUR: ${*:3}"; cat"#);
        assert!(Command::new("cp").arg("-R").arg(&fixture).arg(server.path("lp")).status().unwrap().success());
        for file in ["json", "spare"].map(|ending| format!("lp/state/sessions/default/session.{ending}")) {
            let saved = fs::read_to_string(server.path(&file)).unwrap();
            server.write(&file, saved.replace("/fixture/bin", server.path("bin").to_str().unwrap()));
        }
        let started = server.run(&["start"]);
        assert_eq!((started.status, &*started.stderr), (0, ""), "{}", fixture.display());
        assert_eq!(server.json(&["info"])["problems"], json!([]));

        let column = |listing: &str, key: &str| {
            Value::from_iter(server.json(&[listing]).as_array().unwrap().iter().map(|row| row[key].clone()))
        };
        assert_eq!(column("list-workspaces", "name"), json!(["usr", "agents"]));
        assert_eq!(column("list-tabs", "name")[0], "code");
        assert_eq!(column("list-panes", "tab"), json!([1, 1, 1, 2]));
        assert_eq!(column("list-panes", "floating"), json!([false, false, true, false]));
        assert_eq!(column("list-panes", "cols"), json!([83, 36, 40, 120]));
        assert_eq!(column("list-panes", "name")[1], "side");
        assert_eq!(server.ok(&["run", "-t", "1", "pwd"]).trim(), "/etc");
        assert_has(server.ok(&["capture-pane", "-t", "1", "--scrollback"]), "red link 日本語 e\u{301}\n1\n2\n");
        assert_has(server.screen(3), "tail -f /dev/null");
        server.wait_for(4, "resumed in /.*, mint: --model x --resume s1");

        assert_eq!(column("answers", "resource"), json!(["git push --force"]));
        assert_eq!(server.plugin("worktree")["status"], "disabled");
        assert_has(server.ok(&["audit", "--json"]), "approved");
        server.ok(&["audit", "verify"]);
    }
}
