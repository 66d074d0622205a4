//! The `secrets` capability: the person gives a token once, and nothing shows it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::plugins_probe::{assert_has, probe, with_manifest};
use crate::support::{TestServer, puppet_show};

/// It has no shape by which it could be found.
const TOKEN: &str = "plain words only";

impl TestServer {
    #[track_caller]
    pub fn give_secret(&self, name: &str, value: &str) {
        let ran = self.run_with_input(&["plugin", "secret", "set", "probe", name], value);
        assert_eq!(ran.status, 0, "{}", ran.stderr);
    }
}

#[test]
fn the_dialog_takes_a_secret_unseen_and_gives_the_pane_none_of_it() {
    let server = TestServer::new();
    let (mut puppet, client) = puppet_show(&server, 100, 25);
    let server = server.with_probe(&["secrets"]);
    server.post("secrets.get token");
    let screen = client.wait_for_text("Tab to type it");
    assert_has(&screen, "The plugin probe asks for its secret `token`");
    assert_has(&screen, "Its reason: To sign in");

    client.send("meant for sudo\r\x1b[200~pasted for ssh\x1b[201~\r");
    client.send("\tabc\r");
    client.wait_for_text("Not saved: a secret has at least 8 characters");
    client.send(format!("\x15{TOKEN}"));
    assert!(!client.wait_for_text(&"•".repeat(TOKEN.len())).contains("plain"));
    client.send("\r");
    assert_eq!(server.answers(1), ["ok 16"]);
    client.wait_for_absence("Give a secret");
    assert_eq!(puppet.read_all(&client), "");

    server.ok(&["restart-server"]);
    assert_eq!(server.order("secrets.get token"), "ok 16");
    let file = server.path("lp/data/plugins/probe/secrets-1/token");
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_no_is_the_persons_and_the_plugin_cannot_ask_again_at_once() {
    let server = TestServer::start().with_probe(&["secrets"]);
    let client = server.attach(100, 25);
    server.post("why secrets.get token");
    client.wait_for_text("Tab to type it");
    client.send("\x03");
    assert_eq!(server.answers(1), ["denied: Cause::Person"]);
    assert_has(server.order("secrets.get token"), "`lockpane plugin secret set probe token`");
    server.give_secret("token", TOKEN);
    assert_eq!(server.order("secrets.get token"), "ok 16");
}

#[test]
fn a_wait_ends_with_the_command_that_gives_the_secret_or_with_the_grant() {
    let server = TestServer::start().with_probe(&["secrets"]);
    server.post("secrets.get token");
    server.wait_for_log("issued secrets.get");
    server.give_secret("token", &format!("\u{feff}{TOKEN}\r\n"));
    assert_eq!(server.answers(1), ["ok 16"]);

    server.post("secrets.forget token ; why secrets.get token");
    assert_eq!(server.answers(2)[1], "ok ()");
    server.ok(&["plugin", "revoke", "probe", "secrets"]);
    assert_eq!(server.answers(3)[2], "denied: Cause::Withdrawn");
}

#[test]
fn no_outlet_shows_a_secret_and_a_plugin_that_takes_the_name_does_not_get_it() {
    let server = TestServer::start().with_probe(&["secrets", "status", "pane-input"]);
    server.give_secret("token", "quietly-kept");
    server.order("secrets.get token ; status.notify 1 quietly-kept ; pane-input.send 1 #quietly-kept");
    assert_has(server.probe_log(), "[masked]");
    let outlets = [&["plugin", "logs", "probe"][..], &["plugin", "secret", "list"], &["audit"], &["plugin", "list"]];
    for outlet in outlets {
        assert!(!server.ok(outlet).contains("quietly"), "{outlet:?}");
    }

    let is_set = || server.json(&["plugin", "secret", "list", "probe"])[0]["set"] == true;
    assert!(is_set());
    let manifest = crate::plugins_probe::MANIFEST.replace("0.1.0", "0.1.1");
    server.install(&with_manifest(probe(), &manifest), &["secrets"]);
    assert!(!is_set());
}

#[test]
fn keep_grants_passes_a_secret_on_from_a_file_and_says_so_but_never_from_a_registry() {
    let server = TestServer::start().with_registry("team").with_probe(&["secrets"]);
    let is_set = || server.json(&["plugin", "secret", "list", "probe"])[0]["set"] == true;
    let version = |number: &str| with_manifest(probe(), &crate::plugins_probe::MANIFEST.replace("0.1.0", number));
    let install_file = |number: &str| {
        server.write("next.wasm", version(number));
        server.ok(&["plugin", "install", &server.folder("next.wasm"), "--keep-grants"])
    };
    server.give_secret("token", TOKEN);
    assert_has(install_file("0.1.1"), "over 0.1.0, with the secrets that you gave that");
    assert!(is_set());

    server.publish("team", probe());
    server.ok(&["plugin", "install", "team/probe", "--grant", "secrets"]);
    server.give_secret("token", TOKEN);
    assert!(!install_file("0.1.1").contains("that you gave") && !is_set());
}
