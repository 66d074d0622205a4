//! The `market` plugin's browser, and the host's dialog that installs what is chosen in it, through the real client.

use std::fs;

use serde_json::json;

use crate::market::{assert_running, with_notes};
use crate::plugins_probe::{assert_has, probe};
use crate::support::registry::{READS_OWN, bare_component, manifest};
use crate::support::{TestClient, TestServer};

const ASKS: &str = "pane-read = { scope = 'all', reason = 'To read' }\nui = { reason = 'To draw' }\n\
                    http = { names = ['*'], reason = 'To sync' }";

fn publishing_notes() -> TestServer {
    let server = TestServer::start().with_registry("team");
    server.publish_notes("team", "1.0.0", ASKS);
    server
}

/// The browser, with `notes` chosen.
fn browse(server: &TestServer, cols: u16, rows: u16) -> TestClient {
    let client = server.attach_to_prompt(cols, rows);
    client.prefix("M");
    client.wait_for_text("Type to search");
    client.send("keeps notes");
    client.wait_for_text("1 found");
    client
}

#[test]
fn a_plugin_is_found_narrowed_and_installed_without_leaving_the_session() {
    let server = publishing_notes();
    let client = browse(&server, 140, 44);
    assert_has(client.wait_for_text("To sync"), "Warning: With pane-read and http");
    client.send("\r");
    assert_has(client.wait_for_text("s narrow the scope"), "signed by the publisher");
    client.send("stabs\r");
    client.wait_for_text("invoked");
    client.send("\x7f\r");
    client.wait_for_text("(panes in the tab you are");
    client.send("na");
    client.wait_for_text("granting 2 of 3");
    assert!(server.plugin("notes").is_null());
    client.send("\r");
    client.wait_for_text("✓ installed");
    assert_running(&server, "1.0.0", &["pane-read:tab", "http:*"]);
    assert_eq!(server.plugin("notes")["grants"][1]["mode"], "ask");
    assert_has(server.ok(&["audit", "--json"]), "install the plugin notes 1.0.0 from the registry team");
    client.send("\x1b");
    client.wait_for_absence("C-r refresh");
}

#[test]
fn keys_typed_ahead_answer_nothing_and_escape_installs_nothing() {
    let server = TestServer::start().with_registry("team");
    server.publish_notes("team", "1.0.0", &ASKS.replace("To draw", "To be cancelled"));
    // The cache is shared with other tests.
    let is_downloaded = || {
        let mut files = fs::read_dir(server.paths().cache.join("downloads")).unwrap().flatten();
        files
            .any(|file| String::from_utf8_lossy(&fs::read(file.path()).unwrap_or_default()).contains("To be cancelled"))
    };
    let client = browse(&server, 140, 44);
    client.send("\r");
    client.wait_for_text("Install notes");
    client.send("yyy\r");
    assert_has(client.wait_for_text("y yes"), "granting 0 of 3");
    client.send("yyy");
    client.wait_for_text("granting 3 of 3");
    assert!(is_downloaded());
    client.send("\x1b");
    client.wait_for_absence("granting");
    assert!(server.plugin("notes").is_null());
    assert!(!is_downloaded());
}

#[test]
fn a_small_terminal_installs_only_once_every_line_has_been_shown() {
    let server = publishing_notes();
    let client = browse(&server, 60, 12);
    client.send("\r");
    client.wait_for_text("y yes");
    client.send("nnn");
    let mut screen = client.wait_for_text("Enter reads on");
    while screen.contains("Enter reads on") {
        assert!(server.plugin("notes").is_null());
        client.send("\r");
        screen = client.wait_for("the next page", |next| next != screen);
    }
    client.send("\r");
    server.wait_for_plugin("notes", "it to be installed", |notes| !notes.is_null());
    assert_running(&server, "1.0.0", &[]);
}

#[test]
fn an_update_asks_only_about_what_is_new_and_a_refusal_is_shown_whole() {
    let server = with_notes();
    server.publish_notes("team", "1.1.0", &format!("{READS_OWN}\nui = {{ reason = 'To draw' }}"));
    let client = browse(&server, 140, 44);
    client.wait_for_text("Enter update");

    let file = server.registry_file("team/targets", "notes-1.1.0.wasm");
    let whole = fs::read(&file).unwrap();
    fs::write(&file, vec![0; whole.len()]).unwrap();
    client.send("\r");
    assert_has(client.wait_for_text("has been changed or damaged"), "registry");
    client.send("\x1b");
    client.wait_for_absence("Esc closes");

    fs::write(&file, whole).unwrap();
    client.send("\r");
    assert_has(client.wait_for_text("y yes"), "It asks for more than 1.0.0 did");
    assert_running(&server, "1.0.0", &["pane-read:own"]);
    client.click(0, client.find("Yes"));
    client.wait_for_text("granting 1 of 1");
    client.click(0, client.find("Install  granting"));
    client.wait_for_text("✓ installed");
    assert_running(&server, "1.1.0", &["pane-read:own", "ui:"]);
}

#[test]
fn a_registrys_text_stays_text_in_the_browser_and_the_dialog() {
    let server = TestServer::start().with_registry("team");
    let trick = r#""Keeps notes \u001b[2J\u202e end""#;
    let asks = format!("ui = {{ reason = {trick} }}");
    server.publish("team", &bare_component(&manifest("notes", "1.0.0", &asks).replace("'Keeps notes'", trick)));
    let client = browse(&server, 140, 44);
    client.wait_for("both texts", |screen| screen.matches(r"\e[2J\u{202e} end").count() == 2);
    client.send("\r");
    assert_has(client.wait_for_text("y yes"), r"Its reason: Keeps notes \e[2J\u{202e} end");
}

#[test]
fn a_plugin_that_the_person_is_not_using_cannot_raise_the_dialog() {
    let server = TestServer::start();
    server.install(probe(), &["commands", "ui", "market"]);
    let client = server.attach_to_prompt(120, 40);
    assert_eq!(server.order("ui.open-pane"), "ok 2");
    server.ok(&["focus-pane", "-t", "1"]);
    assert_eq!(server.order("market.offer 2 starter authzen"), "ok false");

    server.ok(&["focus-pane", "-t", "2"]);
    let offer = server.spawn(&["probe", "market.offer", "2", "starter", "authzen"]);
    client.wait_for_text("Install authzen");
    client.send("\x1b");
    assert_has(offer.finish().stdout, "ok false");
}

#[test]
fn the_browser_names_a_missing_grant_and_a_schedule_finds_revocations() {
    let server = with_notes();
    server.ok(&["registry", "revoke", "team", "notes", "--reason", "it leaks"]);
    assert_eq!(server.plugin("notes")["status"], "running");
    server.write("lp/config.toml", "plugins.market.refresh_hours = 6");
    server.wait_for_plugin("notes", "it to be disabled", |notes| notes["status"] == json!("disabled"));

    server.ok(&["plugin", "revoke", "market", "market"]);
    let client = server.attach_to_prompt(140, 44);
    client.prefix("M");
    client.wait_for_text("market has no market grant");
    server.ok(&["plugin", "grant", "market", "market"]);
    client.wait_for_text("authzen");
}
