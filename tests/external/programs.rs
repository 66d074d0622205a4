//! Real full-screen programs, through the real client.

use std::fs;

use crate::support::{TestClient, TestServer, eventually, report};

/// Waits until the client shows just what the pane holds.
#[track_caller]
fn wait_for_agreement(server: &TestServer, client: &TestClient) {
    eventually("the client to agree with the pane", || {
        let (own, shown) = (server.screen(1), client.text());
        own.lines().zip(shown.lines()).all(|(own, shown)| own == shown).then_some(())
    });
}

fn numbered(server: &TestServer) {
    server.write("home/project/file", (1..=500).map(|number| format!("line {number} 日本\n")).collect::<String>());
}

#[test]
fn vim_takes_keys_pastes_clicks_and_resizes() {
    let server = TestServer::new();
    numbered(&server);
    let mut client = server.in_terminal(80, 24, &["--", "vim", "--clean", "-c", "set mouse=a autoindent", "file"]);
    client.wait_for_text("line 22 日本");
    client.send("\x06\x02\x02ggO  indented\r\x1b[200~a\rb\x1b[201~\x1b");
    client.wait_for("normal mode", |screen| screen.contains("\nb\n") && !screen.contains("INSERT"));
    client.click(0, client.find("line 7 "));
    client.send("x");
    client.wait_for_text("\nine 7");
    client.resize(70, 40);
    client.wait_for_text("line 34 ");
    wait_for_agreement(&server, &client);
    client.type_line(":wq");
    assert_eq!(client.wait_for_exit(), 0);
    let saved = fs::read_to_string(server.path("home/project/file")).unwrap();
    assert!(saved.starts_with("  indented\n  a\nb\nline 1 ") && saved.contains("\nine 7 "), "{saved:.100}");
}

#[test]
fn less_pages_searches_scrolls_with_the_wheel_and_gives_the_screen_back() {
    let server = TestServer::start();
    numbered(&server);
    let client = server.attach(80, 24);
    client.wait_for_text("test$");
    client.type_line("less file");
    client.wait_for_text("line 22 日本");
    client.send("\x1b[6~");
    client.wait_for_text("line 44 ");
    client.type_line("/line 300");
    client.wait_for("the match", |screen| screen.starts_with("line 300 "));
    client.send(report(65, (5, 5), 'M'));
    client.wait_for("three lines on", |screen| screen.starts_with("line 303 "));
    wait_for_agreement(&server, &client);
    client.send("q");
    client.wait_for("the shell", |screen| screen.starts_with("test$ less file\ntest$"));
}

#[test]
fn htop_takes_function_keys_and_clicks() {
    let server = TestServer::new();
    let mut client = server.in_terminal(90, 30, &["--", "htop", "--readonly"]);
    client.wait_for("the process list", |screen| screen.contains("PID") && screen.contains("F10Quit"));
    client.send("\x1bOQ");
    client.wait_for_text("Display options");
    wait_for_agreement(&server, &client);
    client.send("\x1b[21~");
    client.click(0, client.find("Quit"));
    assert_eq!(client.wait_for_exit(), 0);
}

#[test]
fn a_panes_terminal_type_is_one_that_the_system_knows() {
    let mut server = TestServer::new();
    server.env.insert("TERM".into(), "some-exotic-terminal".into());
    server.started().ok(&["run", "infocmp $TERM"]);
}
