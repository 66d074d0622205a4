//! A registry that has been tampered with, has gone stale or lies: each is refused by name, and nothing changes.

use std::fs;
use std::process::Command;

use aws_lc_rs::signature::Ed25519KeyPair;
use serde_json::{Value, json};
use tough::schema::{Role, Signature, Signed, Targets};

use crate::market::{assert_running, with_notes};
use crate::plugins_probe::assert_has;
use crate::support::registry::{READS_OWN, bare_component, manifest};
use crate::support::{TestServer, eventually};

const NEXT: &str = "notes-1.1.0.wasm";

/// 1.0.0 is installed, and 1.1.0 is published.
fn with_an_update() -> TestServer {
    let server = with_notes();
    server.publish_notes("team", "1.1.0", READS_OWN);
    server
}

/// Edits the index as someone who holds the registry's keys, but not the publisher's.
fn forge(server: &TestServer, edit: impl FnOnce(&mut Value)) {
    let file = server.registry_file("team/metadata", ".targets.json");
    let mut index: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    edit(&mut index["signed"]["targets"]);
    let version = index["signed"]["version"].as_u64().unwrap() + 10;
    index["signed"]["version"] = version.into();
    let key = server.path(&format!("lp/data/keys/{}.key", index["signatures"][0]["keyid"].as_str().unwrap()));
    let key = Ed25519KeyPair::from_pkcs8(&fs::read(key).unwrap()).unwrap();
    let mut index: Signed<Targets> = serde_json::from_value(index).unwrap();
    let sig = key.sign(&index.signed.canonical_form().unwrap()).as_ref().to_vec().into();
    index.signatures = vec![Signature { sig, keyid: index.signatures[0].keyid.clone() }];
    server.write(&format!("team/metadata/{version}.targets.json"), serde_json::to_vec(&index).unwrap());
    server.ok(&["registry", "resign", "team"]);
}

#[track_caller]
fn assert_refused(server: &TestServer, cause: &str) {
    let files = || ["lp/grants.toml", "lp/data/plugins/index.toml"].map(|file| fs::read(server.path(file)).unwrap());
    let before = files();
    assert_has(server.fails(1, &["plugin", "update"]), cause);
    assert_has(server.fails(1, &["plugin", "install", "notes", "--grant", "pane-read"]), cause);
    assert_eq!(files(), before);
    assert_running(server, "1.0.0", &["pane-read:own"]);
}

#[test]
fn a_changed_byte_in_any_file_is_refused() {
    let server = with_an_update();
    let cases = [
        ("team/targets", NEXT, "Keeps", "hash does not match the signed digest"),
        ("team/metadata", ".targets.json", "Keeps", "hash does not match the signed digest"),
        ("team/metadata", ".snapshot.json", "sha256", "hash does not match the signed digest"),
        ("team/metadata", "timestamp.json", "lifetime", "the signature on its timestamp metadata does not hold"),
        ("team/metadata", "timestamp.json", "signed", "its timestamp metadata is damaged"),
    ];
    for (part, ending, word, cause) in cases {
        let file = server.registry_file(part, ending);
        let whole = fs::read(&file).unwrap();
        let mut changed = whole.clone();
        changed[memchr::memmem::find(&whole, word.as_bytes()).unwrap()] ^= 1;
        fs::write(&file, changed).unwrap();
        assert_refused(&server, cause);
        fs::write(&file, whole).unwrap();
    }
    server.ok(&["plugin", "update"]);
    assert_running(&server, "1.1.0", &["pane-read:own"]);
}

#[test]
fn metadata_that_is_rolled_back_or_expired_is_refused() {
    let server = with_an_update();
    let earlier = fs::read(server.path("team/metadata/timestamp.json")).unwrap();
    server.ok(&["registry", "revoke", "team", "notes@1.1.0"]);
    server.ok(&["plugin", "search"]);
    server.write("team/metadata/timestamp.json", earlier);
    assert_refused(&server, "has been rolled back");
    assert_has(server.fails(1, &["registry", "add", "team", &server.folder("team")]), "has been rolled back");

    server.ok(&["registry", "resign", "team", "--expires", "1s"]);
    eventually("it to expire", || server.run(&["plugin", "search"]).stderr.contains("has expired").then_some(()));
    assert_refused(&server, "timestamp metadata has expired");
    server.ok(&["registry", "resign", "team", "--expires", "7d"]);
    assert_eq!(server.json(&["plugin", "update"])[0]["outcome"], "current");
}

#[test]
fn a_publisher_key_changes_only_if_the_old_one_vouches_for_it() {
    let server = with_notes();
    let (key, saved) = (server.path("lp/data/keys/publisher.key"), server.path("saved.key"));
    fs::rename(&key, &saved).unwrap();
    let publish = ["plugin", "publish", &server.notes("1.1.0", READS_OWN), "--registry", "team"];
    assert_has(server.fails(1, &publish), "notes belongs to the publisher key");
    server.ok(&[&publish[..], &["--new-publisher"]].concat());
    assert_refused(&server, "the publisher key of notes has changed");

    fs::rename(&saved, &key).unwrap();
    server.ok(&["registry", "revoke", "team", "notes@1.1.0"]);
    let keys = [(); 2].map(|()| server.ok(&["plugin", "key", "--rotate"]));
    server.publish_notes("team", "1.2.0", READS_OWN);
    server.ok(&["plugin", "update"]);
    assert_running(&server, "1.2.0", &["pane-read:own"]);
    assert_eq!(server.json(&["plugin", "info", "notes"])["publisher"], keys[1].trim());
}

#[test]
fn an_index_that_misstates_a_plugin_is_refused() {
    type Edit = fn(&mut Value);
    let cases: [(Edit, &str); 5] = [
        (|entry| entry["custom"]["capabilities"] = json!({}), "understates what notes 1.1.0 imports and asks for"),
        (|entry| entry["custom"]["capabilities"]["pane-read"]["scope"] = "tab".into(), "understates"),
        (|entry| entry["custom"]["signature"] = "00".repeat(64).into(), "the publisher's signature"),
        (|entry| entry["hashes"]["sha256"] = "00".repeat(32).into(), "the publisher's signature"),
        (|entry| entry["length"] = (1u64 << 40).into(), "over the size limit of 64 MiB"),
    ];
    let (server, mut honest) = (with_an_update(), None);
    for (edit, cause) in cases {
        forge(&server, |targets| {
            targets[NEXT] = honest.get_or_insert(targets[NEXT].clone()).clone();
            edit(&mut targets[NEXT]);
        });
        assert_refused(&server, cause);
    }
}

#[test]
fn a_name_that_escapes_the_folder_is_refused() {
    let server = with_an_update();
    let (file, nothing) = (server.write("evil.wasm", bare_component(&manifest("../evil", "1.0.0", ""))), [""; 0]);
    assert_has(server.fails(1, &["plugin", "publish", file.to_str().unwrap(), "--registry", "team"]), "name is up to");
    forge(&server, |targets| {
        let entry = targets.as_object_mut().unwrap().remove(NEXT).unwrap();
        for (file, name) in
            [("../../evil-1.1.0.wasm", "evil"), ("evil-1.1.0.wasm", "../../evil"), ("../notes", "notes")]
        {
            targets[file] = entry.clone();
            targets[file]["custom"]["name"] = name.into();
        }
    });
    assert_eq!(server.found("evil"), nothing);
    assert_has(server.fails(1, &["plugin", "install", "evil"]), "could escape the folder");
    assert_has(server.run(&["plugin", "update"]).stderr, "could escape the folder");
    assert_running(&server, "1.0.0", &["pane-read:own"]);
}

#[test]
fn a_download_longer_than_was_signed_is_stopped() {
    let server = with_an_update();
    let file = fs::File::options().write(true).open(server.registry_file("team/targets", NEXT)).unwrap();
    file.set_len(1 << 32).unwrap();
    assert_refused(&server, "is too large");
    fs::File::options()
        .write(true)
        .open(server.path("team/metadata/timestamp.json"))
        .unwrap()
        .set_len(1 << 32)
        .unwrap();
    assert_refused(&server, "timestamp.json is too large");
}

#[test]
fn the_same_name_from_another_registry_is_another_plugin() {
    let server = with_notes().with_registry("other");
    server.publish_notes("other", "9.0.0", READS_OWN);
    assert_has(server.run(&["plugin", "update"]).stderr, "the same name from another registry");
    assert_has(server.fails(1, &["plugin", "install", "notes"]), "say which: other/notes or team/notes");
    assert_has(server.fails(1, &["plugin", "install", "other/notes"]), "notes was installed from the registry team");

    server.ok(&["registry", "remove", "other"]);
    assert_has(server.fails(1, &["registry", "add", "team", &server.folder("other")]), "this is another registry");
    server.ok(&["registry", "remove", "team"]);
    server.ok(&["registry", "add", "team", &server.folder("other")]);
    assert_has(server.fails(1, &["plugin", "install", "notes"]), "the same name from another registry");
    assert_running(&server, "1.0.0", &["pane-read:own"]);

    server.ok(&["plugin", "remove", "notes"]);
    server.ok(&["plugin", "install", "notes"]);
    assert_running(&server, "9.0.0", &[]);
}

#[test]
fn a_registry_that_is_swapped_for_another_is_refused() {
    let server = with_notes();
    fs::remove_dir_all(server.path("team")).unwrap();
    server.ok(&["registry", "init", &server.folder("team")]);
    server.publish_notes("team", "1.1.0", READS_OWN);
    assert_refused(&server, "does not hold under the pinned root");
    fs::remove_dir_all(server.path("lp/data/registries")).unwrap();
    assert_has(server.fails(1, &["plugin", "update"]), "does not match");
}

#[test]
fn the_server_does_not_take_a_callers_word_for_what_a_file_is() {
    let server = with_an_update();
    let digest = server.json(&["plugin", "info", "notes"])["digest"].clone();
    let file = server.notes("1.1.0", &READS_OWN.replace("To read", "Another file"));
    let order = json!({ "registry": "team", "name": "notes", "digest": digest, "file": file, "grants": [] });
    let mut socket = server.socket();
    socket
        .send(json!({ "id": 1, "method": "change-plugin", "params": { "change": "install-release", "order": order } }));
    assert_has(socket.next(), "its digest is not the one signed");
    assert_running(&server, "1.0.0", &["pane-read:own"]);
}

#[test]
fn text_from_a_registry_stays_text() {
    const TRICK: &str = "\x1b]52;c;aGk=\x07\x1b[2J\u{9b}31m\u{202e}\rend";
    let server = with_notes();
    let in_toml = r#""\u001b]52;c;aGk=\u0007\u001b[2J\u009b31m\u202e end""#;
    let asks = format!("{READS_OWN}\nui = {{ reason = {in_toml} }}");
    server.publish("team", &bare_component(&manifest("notes", "1.1.0", &asks).replace("'Keeps notes'", in_toml)));
    let mut terminal = server.in_terminal(200, 50, &["plugin", "update"]);
    assert_has(terminal.wait_for_text("Allow it?"), r"notes 1.1.0: \e]52;c;aGk=\u{7}\e[2J");
    terminal.send("\x04");
    terminal.wait_for_exit();
    forge(&server, |targets| {
        targets[TRICK] = targets[NEXT].clone();
        targets["notes-1.0.0.wasm"]["custom"]["revoked"] = TRICK.into();
        targets[NEXT]["custom"]["description"] = TRICK.into();
        targets["notes-1.0.0.wasm"]["custom"]["capabilities"] =
            json!({ TRICK: { "reason": TRICK }, "files": { "names": [TRICK], "reason": TRICK } });
    });
    let commands: [&[&str]; 7] = [
        &["plugin", "search"],
        &["plugin", "info", "notes"],
        &["plugin", "info", "notes@1.0.0"],
        &["plugin", "update"],
        &["plugin", "list"],
        &["plugin", "install", "absent"],
        &["registry", "refresh"],
    ];
    for args in commands {
        let ran = server.run(args);
        let shown = ran.stdout + &ran.stderr;
        assert_has(&shown, r"\e]52");
        assert!(!shown.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}', '\r']), "{args:?}: {shown:?}");
        let ran = server.run(&[args, &["--json"]].concat());
        assert!(!(ran.stdout + &ran.stderr).contains(['\x1b', '\x07', '\u{9b}', '\r']), "{args:?}");
    }
}

#[test]
fn a_pipe_in_a_registry_is_not_waited_on() {
    let server = with_an_update();
    let file = server.registry_file("team/targets", NEXT);
    fs::remove_file(&file).unwrap();
    assert!(Command::new("mkfifo").arg(file).status().unwrap().success());
    assert_refused(&server, "notes-1.1.0.wasm is missing");
}
