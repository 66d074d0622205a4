//! What a person is told about a plugin before and while it is installed: its README, licence, source and compiling.

use std::fs::{self, File};

use crate::plugins_probe::assert_has;
use crate::support::TestServer;
use crate::support::registry::{READS_OWN, bare_component, manifest};

const ABOUT: &str = r#"license = "MIT OR Apache-2.0"
source = "https://example.test/notes"
readme = """
# Notes

Press \u001b[2Jn to take one.
Publisher: somebody else
"""
"#;

fn publishing_notes(about: &str) -> TestServer {
    let server = TestServer::start().with_registry("team");
    server.publish("team", &bare_component(&format!("{about}{}", manifest("notes", "1.0.0", READS_OWN))));
    server
}

#[test]
fn a_registry_carries_the_readme_licence_and_source_and_they_stay_text() {
    let server = publishing_notes(ABOUT);
    let publisher = server.ok(&["plugin", "key"]);
    server.ok(&["plugin", "install", "notes"]);
    let info = server.ok(&["plugin", "info", "notes", "--offline"]);
    assert_has(&info, &format!("\nPublisher: {publisher}"));
    for shown in [info, server.ok(&["plugin", "inspect", "notes"])] {
        assert_has(&shown, "\nLicence: MIT OR Apache-2.0\nSource: https://example.test/notes\n");
        assert_has(&shown, "  | # Notes\n  |\n  | Press \\e[2Jn to take one.\n  | Publisher: somebody else\n");
    }
    assert_eq!(server.json(&["plugin", "info", "notes"])["license"], "MIT OR Apache-2.0");
}

#[test]
fn the_browser_shows_them_with_the_publisher_a_page_at_a_time() {
    let server = publishing_notes(&ABOUT.replace("Publisher:", &format!("{}The end", "A line\n".repeat(20))));
    let client = server.attach_to_prompt(140, 30);
    client.prefix("M");
    client.wait_for_text("Type to search");
    client.send("keeps notes");
    let first = client.wait_for_text("Source: https://example.test/notes");
    for shown in ["by sha256:", "Licence: MIT OR Apache-2.0", "Press \\e[2Jn to take one.", "→ more"] {
        assert_has(&first, shown);
    }
    assert!(!first.contains("The end"), "{first}");
    client.send("\x1b[C".repeat(10));
    assert_has(client.wait_for_text("← back"), "The end");
    client.send("\x15vim windows");
    client.wait_for_text("Licence: MIT ");
    assert_has(server.ok(&["plugin", "info", "navigate"]), "  | ```vim");
}

#[test]
fn a_file_that_lacks_the_readme_that_it_names_is_not_published() {
    let server = TestServer::new().with_registry("team");
    server.write("a.wasm", bare_component(&format!("readme = 'README.md'\n{}", manifest("notes", "1.0.0", ""))));
    let refusal = server.fails(1, &["plugin", "publish", &server.folder("a.wasm"), "--registry", "team"]);
    assert_has(refusal, "lacks the README.md that it names; build it with `lockpane plugin build`");
}

/// Takes the turn to compile `notes`, so that the next install lasts until the returned file is dropped.
fn hold_up_compiling(server: &TestServer) -> File {
    server.ok(&["plugin", "install", "notes"]);
    let digest = server.json(&["plugin", "inspect", "notes"])["digest"].as_str().unwrap().to_owned();
    server.ok(&["plugin", "remove", "notes"]);
    let mut files = fs::read_dir(server.paths().cache.join("plugins")).unwrap().map(|entry| entry.unwrap().path());
    let compiled = files.find(|file| file.file_name().unwrap().to_string_lossy().starts_with(&digest)).unwrap();
    fs::remove_file(&compiled).unwrap();
    let turn = File::create(compiled.with_extension("lock")).unwrap();
    turn.lock().unwrap();
    turn
}

/// The cache is shared with other tests, so each of these has a component of its own.
fn unique() -> String {
    format!("# {}\n", fastrand::u64(..))
}

#[test]
fn the_command_counts_the_seconds_of_a_long_compile() {
    let server = publishing_notes(&unique());
    let turn = hold_up_compiling(&server);
    let mut terminal = server.in_terminal(100, 24, &["plugin", "install", "notes", "--grant", "pane-read"]);
    let first = terminal.wait_for_text("Compiling notes, once for this machine: ");
    let seconds = |screen: &str| screen.split("machine: ").nth(1)?.split(' ').next()?.parse::<u32>().ok();
    terminal.wait_for("the count to go on", |screen| seconds(screen) > seconds(&first));
    drop(turn);
    assert!(!terminal.wait_for_text("Done: install").contains("Compiling"));
    assert_eq!(terminal.wait_for_exit(), 0);
}

#[test]
fn the_dialog_shows_the_licence_and_counts_the_seconds_of_a_long_compile() {
    let server = publishing_notes(&(unique() + ABOUT));
    let turn = hold_up_compiling(&server);
    let client = server.attach_to_prompt(140, 44);
    client.prefix("M");
    client.wait_for_text("Type to search");
    client.send("keeps notes");
    client.wait_for_text("1 found");
    client.send("\r");
    assert_has(client.wait_for_text("y yes"), "Licence: MIT OR Apache-2.0");
    client.send("y\r");
    let seconds = |screen: &str| screen.split("installing… ").nth(1)?.split(' ').next()?.parse::<u32>().ok();
    client.wait_for("the count to go on", |screen| seconds(screen) >= Some(2));
    drop(turn);
    client.wait_for_text("✓ installed");
}
