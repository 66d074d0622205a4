//! A home, a registry and a lock file from before contract 0.2, as `tests/recovery/make-plugin-fixture` wrote them.
//!
//! `links` is a starter, `production` is a policy from a file, and `notes` is from the registry `team`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::TestServer;
use crate::support::registry::READS_OWN;

const REBUILD: &str = "lockpane plugin build && lockpane plugin install target/production.wasm";

fn with_old_files(parts: &[&str]) -> TestServer {
    let (server, fixture) = (TestServer::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recovery/plugins"));
    let parts = parts.iter().map(|part| fixture.join(part));
    assert!(Command::new("cp").arg("-R").args(parts).arg(server.path("")).status().unwrap().success());
    for file in ["lp/registries.toml", "lp/data/plugins/index.toml", "plugins.lock"] {
        if let Ok(text) = fs::read_to_string(server.path(file)) {
            server.write(file, text.replace("/fixture/registry", &server.folder("registry")));
        }
    }
    server
}

fn old_home() -> TestServer {
    with_old_files(&["lp", "registry", "plugins.lock"]).started()
}

#[test]
fn a_starter_moves_up_by_itself_with_the_grants_that_it_had() {
    let server = old_home();
    assert_eq!(server.plugin("links")["status"], "running");
    assert_eq!(server.grants("links"), ["pane-read:invoked", "ui:"]);
    assert_eq!(server.plugin("links")["withheld"], json!(["pane-input", "process"]));

    let client = server.attach_to_prompt(100, 30);
    client.type_line("echo https://example.test/$((6 * 7)); clear -x; echo https://example.test/$((6 * 7))");
    client.wait_for_text("example.test/42");
    client.prefix("u");
    client.wait_for("the list", |screen| screen.contains("plugin links") && screen.contains("example.test/42"));
}

#[test]
fn a_policy_counts_as_ask_until_it_is_rebuilt_and_then_has_its_grants_and_store() {
    let server = old_home();
    let listed = server.plugin("production");
    assert_eq!(listed["status"], "failed");
    assert_has(&listed["fault"], REBUILD);
    assert_has(&listed["fault"], "lockpane plugin disable production");
    let check = || server.run(&["--json", "policy", "check", "--", "ls"]).stdout;
    let verdict = || serde_json::from_str::<serde_json::Value>(&check()).unwrap()["verdict"].clone();
    assert_eq!(verdict(), "ask", "{}", check());
    assert_has(check(), REBUILD);

    // The probe stands for the rebuild. It asks for more than the old one did, and gets only what that held.
    let manifest = MANIFEST.replace("\"probe\"", "\"production\"").replace("\"serve:probe.echo\", ", "");
    server.install(&with_manifest(probe(), &manifest.replace("probe-action", "execute")), &[]);
    assert_eq!(server.plugin("production")["status"], "running");
    assert_eq!(server.grants("production"), ["policy:execute"]);
    assert_eq!(verdict(), "allow");
    server.ok(&["plugin", "grant", "production", "commands"]);
    assert_eq!(server.ok(&["production", "store.get", "judged"]), "ok Some(\"echo remembered\")\n");
}

#[test]
fn someone_without_the_source_is_offered_update_or_disable() {
    let server = old_home();
    let fault = &server.plugin("notes")["fault"];
    assert_has(fault, "run `lockpane plugin update notes`, or turn it off with `lockpane plugin disable notes`");
    let updated = server.run(&["plugin", "update", "notes"]);
    assert_has(updated.stdout + &updated.stderr, "version 0.1.0 of the plugin contract");

    server.ok(&["plugin", "disable", "production"]);
    assert_eq!(server.json(&["policy", "check", "--", "ls"])["verdict"], "allow");
    assert_eq!(server.grants("production"), ["policy:execute"]);
}

#[test]
fn an_update_to_the_new_contract_keeps_the_grants() {
    let server = TestServer::new().with_registry("team");
    server.publish_notes("team", "1.0.0", READS_OWN);
    server.ok(&["plugin", "install", "notes", "--grant", "pane-read"]);
    // The fixture has no keys to publish with, so this index is made to read as an old one does.
    let index = fs::read_to_string(server.path("lp/data/plugins/index.toml")).unwrap();
    server.write("lp/data/plugins/index.toml", index.replace("contract = \"0.2.0\"\n", ""));
    let server = server.started();
    assert_eq!(server.plugin("notes")["status"], "failed");

    server.publish_notes("team", "1.1.0", READS_OWN);
    assert_has(server.ok(&["plugin", "update"]), "Updated notes from 1.0.0 to 1.1.0");
    assert_eq!(server.plugin("notes")["status"], "running");
    assert_eq!(server.grants("notes"), ["pane-read:own"]);
}

#[test]
fn an_old_lock_file_and_registry_open_and_name_what_cannot_run() {
    let server = with_old_files(&["registry", "plugins.lock"]).started();
    let restored = server.run(&["plugin", "restore", &server.folder("plugins.lock")]);
    assert_eq!(restored.status, 0, "{restored:?}");
    assert_has(&restored.stderr, "notes 0.1.0 was built for version 0.1.0 of the plugin contract");
    assert_has(&restored.stdout, "Left out: notes.");
    assert_eq!(server.grants("links"), ["pane-read:invoked", "ui:"]);
    for plugin in server.json(&["plugin", "list"]).as_array().unwrap() {
        assert!(plugin["name"] == "links" || plugin["withheld"] == json!([]), "{plugin}");
    }

    assert_has(server.ok(&["plugin", "search", "notes"]), "built for an older lockpane");
    assert_has(server.fails(1, &["plugin", "install", "team/notes"]), "version 0.1.0 of the plugin contract");

    let lock = fs::read_to_string(server.path("plugins.lock")).unwrap();
    server.write("plugins.lock", lock + "\n[plugins.notes.grants.policy]\nmode = 'always'\n");
    let restored = server.run(&["plugin", "restore", &server.folder("plugins.lock")]);
    assert_eq!(restored.status, 1, "{restored:?}");
    assert_has(restored.stderr, "nothing here judges what notes would");
}
