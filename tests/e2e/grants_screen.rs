//! Searching the grants screen, and editing a scope in it.

use crate::market::assert_running;
use crate::plugins_probe::assert_has;
use crate::support::TestServer;

const ASKS: &str = "pane-read = { scope = 'all', reason = 'To read' }\n\
                    http = { names = ['a.test', 'b.test'], reason = 'To sync' }";

#[test]
fn a_search_leaves_the_matching_grants_and_keys_then_act_on_those() {
    let server = TestServer::start();
    server.ok(&["plugin", "install", &server.notes("1.0.0", ASKS), "--grant", "pane-read", "--grant", "http"]);
    let client = server.attach_to_prompt(120, 40);
    client.prefix("G");
    client.wait_for_text("/ search");
    client.send("/no such thing");
    client.wait_for_text("Nothing matches");
    client.send("\x15NOTES b.test\r");
    let screen = client.wait_for_text("Esc show all");
    assert_has(&screen, "Lets notes send data");
    assert!(!screen.contains("To read") && !screen.contains("Remembered answers"), "{screen}");

    client.send("hh");
    server.wait_for_plugin("notes", "the grant to go", |notes| notes["withheld"][0] == "http");
    assert_running(&server, "1.0.0", &["pane-read:all"]);
    client.send("\x1b");
    assert_has(client.wait_for_text("Esc close"), "To read");
}

#[test]
fn a_scope_is_edited_in_place_and_a_bad_one_is_explained_and_not_saved() {
    let server = TestServer::start();
    server.ok(&["plugin", "install", &server.notes("1.0.0", ASKS), "--grant", "pane-read", "--grant", "http"]);
    server.ok(&["plugin", "grant", "notes", "http", "--mode", "ask"]);
    let client = server.attach_to_prompt(120, 40);
    client.prefix("G");
    client.wait_for_text("/ search");
    client.send("/notes\r");
    client.wait_for_text("Lets notes read");
    client.send("s");
    client.wait_for_text("Scope › all");
    client.send("\x15tabs\r");
    client.wait_for_text("Not a scope: `tabs` is not one of");
    assert_running(&server, "1.0.0", &["pane-read:all", "http:a.test,b.test"]);
    client.send("\x7f");
    client.wait_for_text("Enter lets notes read what panes show, secrets included (panes in the tab");
    client.send("\r");
    client.wait_for_text("Lets notes read what panes show, secrets included (panes in the tab");

    client.send("js");
    client.wait_for_text("Scope › a.test,b.test");
    client.send(format!("{}\r", "\x7f".repeat(",b.test".len())));
    client.wait_for_text("Lets notes send data over the network (hosts: a.test)");
    assert_running(&server, "1.0.0", &["pane-read:tab", "http:a.test"]);
    assert_eq!(server.plugin("notes")["grants"][1]["mode"], "ask");
}
