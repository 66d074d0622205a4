//! The mouse: on chrome, on text, and passed on to programs.

use std::fs;

use crate::support::{Puppet, TestServer, eventually, puppet_show, report};

const WHEEL_UP: u8 = 64;
const WHEEL_DOWN: u8 = 65;

#[test]
fn clicks_choose_panes_tabs_and_workspaces_and_drags_move_borders() {
    let server = TestServer::start();
    let client = server.attach(131, 25);
    let wait_for = |pane, key: &str, value: serde_json::Value| {
        eventually(&format!("pane {pane}'s {key} to be {value}"), || (server.pane(pane)[key] == value).then_some(()))
    };
    client.wait_for_text("test$");
    client.prefix("%");
    client.prefix("\"");
    let (x, y) = client.find("├");
    client.drag(0, (x + 20, y), (x + 20, y + 4));
    wait_for(3, "rows", 7.into());
    client.drag(0, (x, 3), (x - 10, 3));
    wait_for(1, "cols", 40.into());
    client.click(0, (35, 5));
    wait_for(1, "focused", true.into());

    client.prefix("c");
    client.wait_for_text("▸2");
    client.click(0, client.find(" 1 bash"));
    client.wait_for_text("▸1");
    server.open(&["new-workspace", "--name", "second"]);
    client.wait_for_text("▌· second");
    client.click(0, client.find("project"));
    client.wait_for_text("▌· project");
    client.drag(0, (29, 10), (39, 10));
    client.wait_for("a wider sidebar", |screen| screen.lines().nth(20).unwrap().chars().nth(39) == Some('│'));
}

#[test]
fn dragging_and_repeated_clicks_copy() {
    let server = TestServer::new();
    let (puppet, client) = puppet_show(&server, 70, 24);
    let long = "w".repeat(80);
    puppet.show(&client, format!("one 日本 three\r\nsee (src/a-b.rs:12) now\r\n{long} end"));
    client.drag(0, (5, 0), (2, 1));
    assert_eq!(client.next_copy(), "日本 three\nsee");
    client.drag(8, (2, 1), (0, 0));
    assert_eq!(client.next_copy(), "one\nsee");
    let clicks = |count, at| (report(0, at, 'M') + &report(0, at, 'm')).repeat(count);
    client.send(clicks(2, (9, 1)));
    assert_eq!(client.next_copy(), "src/a-b.rs:12");
    client.send(clicks(3, (3, 3)));
    assert_eq!(client.next_copy(), format!("{long} end"));
}

#[test]
fn the_wheel_scrolls_back_and_typing_returns() {
    let server = TestServer::new();
    let (mut puppet, client) = puppet_show(&server, 80, 11);
    puppet.show(&client, (1..=100).map(|number| format!("\r\nline {number}.")).collect::<String>());
    let wheel = |button, steps| client.send(report(button, (5, 5), 'M').repeat(steps));
    wheel(WHEEL_UP, 10);
    assert_eq!(client.find("line 61."), (0, 0));
    puppet.show(&client, "\r\nmore");
    assert!(client.wait_for_text("↑31/").starts_with("line 61."));
    wheel(WHEEL_DOWN, 11);
    client.wait_for("the live screen", |screen| screen.contains("more") && !screen.contains("SCROLL"));

    for (key, passed_on) in [("k", "k"), ("\x1b[27u", "")] {
        wheel(WHEEL_UP, 1);
        client.wait_for_text("SCROLL");
        client.send(key);
        client.wait_for_absence("SCROLL");
        assert_eq!(puppet.read_all(&client), passed_on);
    }

    client.send(report(0, (3, 9), 'M') + &report(32, (0, 0), 'M'));
    client.wait_for_text("line 85.");
    client.send(report(0, (0, 0), 'm'));
    let copied = client.next_copy();
    assert!(copied.contains("line 85.\nline 86.") && copied.ends_with("more"), "{copied}");
}

#[test]
fn a_program_that_asks_gets_the_mouse_in_its_own_coordinates() {
    let server = TestServer::start();
    let client = server.attach(81, 24);
    client.wait_for_text("test$");
    let mut puppet = Puppet::open(&server, &["split-pane", "-h"]);
    puppet.show(&client, "\x1b[?1002h\x1b[?1006h");
    client.drag(0, (43, 3), (5, 4));
    client.send(report(WHEEL_UP, (41, 1), 'M'));
    assert_eq!(puppet.read_all(&client), "\x1b[<0;3;3M\x1b[<32;1;4M\x1b[<0;1;4m\x1b[<64;1;1M");

    puppet.show(&client, "\x1b[?1002l\x1b[?1049h\x1b[?1007h");
    client.send(report(WHEEL_DOWN, (50, 5), 'M'));
    assert_eq!(puppet.read_all(&client), "\x1b[B".repeat(3));
}

#[test]
fn links_open_on_the_clients_side_as_one_argument_and_only_if_they_are_safe() {
    let server = TestServer::new();
    for opener in ["xdg-open", "open"] {
        server.script(opener, r#"printf '%s\n' "$@" >>~/opened"#);
    }
    let (puppet, client) = puppet_show(&server, 120, 24);
    let link = |target: &str, text: &str| format!("\x1b]8;;{target}\x1b\\{text}\x1b]8;;\x1b\\\r\n");
    let hostile = "https://a.test/$(touch${IFS}x);y";
    puppet.show(&client, link("ssh://a.test", "remote") + &link(hostile, "declared") + "see https://b.test/c.");
    let wait_for =
        |all: String| eventually(&all, || fs::read_to_string(server.path("home/opened")).ok().filter(|it| *it == all));

    client.click(16, client.find("remote"));
    client.wait_for_text("only http, https, file and mailto");
    client.click(16, client.find("declared"));
    wait_for(format!("{hostile}\n"));
    client.click(2, client.find("b.test"));
    client.click(0, client.find("Open https://b.test/c"));
    wait_for(format!("{hostile}\nhttps://b.test/c\n"));
}

#[test]
fn the_right_click_menu_acts_on_the_pane() {
    let server = TestServer::start();
    let client = server.attach(80, 24);
    client.wait_for_text("test$");
    client.click(2, (75, 20));
    client.click(0, client.find("Split down"));
    client.wait_for_text("━ 2 bash");
}

#[test]
fn a_click_in_a_shells_input_moves_its_cursor() {
    let server = TestServer::start();
    let client = server.attach(80, 24);
    client.wait_for_text("test$");
    client.send("echo é日 world");
    client.wait_for_text("world");
    client.click(0, (11, 0));
    client.type_line("hello-");
    client.wait_for_text("\nhello-é日 world");
}
