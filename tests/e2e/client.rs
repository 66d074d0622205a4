//! Attaching and leaving, several clients at once, and what a client passes on to the outer terminal.

use std::fs;

use lockpane_term::{Appearance, CursorShape, Event, InputModes, MouseTracking, Rgb, Size};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{BINARY, Puppet, TestClient, TestServer, eventually, puppet_show};

/// The terminal is handed to the server, or its bytes are relayed.
const WAYS: [&[&str]; 2] = [&["attach"], &["attach", "--relay"]];

fn signal(pid: u64, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

#[track_caller]
fn assert_restored(client: &TestClient, case: &str) {
    client.with(|outer| {
        let terminal = &mut outer.terminal;
        assert_eq!(terminal.input_modes(), InputModes::default(), "{case}");
        assert!(!terminal.alternate_screen() && !terminal.synchronized(), "{case}");
        assert_eq!((terminal.cursor().visible, terminal.cursor().shape), (true, CursorShape::Default), "{case}");
        terminal.feed(b"\x1b[?7$p\x1b[?2031$p");
        assert_eq!(terminal.take_replies(), b"\x1b[?7;1$y\x1b[?2031;2$y", "{case}");
    });
}

#[test]
fn a_shell_is_kept_across_detach() {
    let server = TestServer::new();
    let mut first = server.attach(80, 24);
    first.wait_for_text("test$");
    first.type_line("n=$((6 * 7)); echo set-$n $(stty size) ${PWD##*/}");
    first.wait_for_text("set-42 23 80 project");
    first.prefix("d");
    assert_eq!(first.wait_for_exit(), 0);
    assert!(first.text().contains("[detached from session default]"));

    let mut second = server.in_terminal(80, 24, WAYS[1]);
    second.wait_for_text("set-42");
    second.type_line("echo still-$n");
    second.wait_for_text("still-42");
    second.type_line("exit");
    assert_eq!(second.wait_for_exit(), 0);
    assert!(second.text().contains("[session default has ended]"));
}

#[test]
fn a_command_gets_the_first_pane_at_its_final_size_and_later_a_new_tab() {
    let server = TestServer::new();
    let first = server.in_terminal(200, 50, &["--", "sh", "-c", "echo size $(stty size); cat"]);
    first.wait_for_text("size 49 170");
    let second = server.in_terminal(200, 50, &["--", "cat"]);
    second.wait_for_text("▸2 cat");
}

#[test]
fn what_cannot_attach_says_why_and_leaves_the_terminal_alone() {
    let server = TestServer::new();
    assert!(server.fails(1, &[]).contains("needs a terminal"));
    for (args, cause) in [(&["--", "no-such-program"][..], "no such program"), (&["-s", "x", "attach"], "not running")]
    {
        let mut client = server.in_terminal(120, 24, args);
        assert_eq!(client.wait_for_exit(), 1);
        assert!(client.text().contains(cause), "{}", client.text());
        client.with(|outer| assert!(!outer.bytes.contains(&0x1b)));
    }
}

#[test]
fn the_outer_terminal_is_restored_however_the_client_ends() {
    type End = fn(&TestServer, &TestClient);
    let endings: [(End, &str); 5] = [
        (|_, client| client.prefix("d"), "[detached from session default]"),
        (|_, client| signal(client.pid().into(), Signal::TERM), "by SIGTERM"),
        (|_, client| signal(client.pid().into(), Signal::HUP), "by SIGHUP"),
        (|server, _| drop(server.ok(&["kill-server"])), "has ended"),
        (|server, _| signal(server.json(&["info"])["keeper_pid"].as_u64().unwrap(), Signal::KILL), "was killed"),
    ];
    for (way, (end, words)) in WAYS.into_iter().flat_map(|way| endings.map(|ending| (way, ending))) {
        let server = TestServer::new();
        let puppet = Puppet::open(&server, &["start"]);
        let mut client = server.in_terminal(80, 24, way);
        puppet.show(&client, "\x1b[>7u\x1b[?1003h\x1b[5 q\x1b[?25l\x1b[31mred");
        client.wait_until("the pane's modes", |outer| {
            let modes = outer.terminal.input_modes();
            let is_on = modes.bracketed_paste && modes.focus_events && modes.mouse_tracking == MouseTracking::Motion;
            (is_on && modes.kitty_flags == 7).then_some(())
        });
        end(&server, &client);
        client.wait_for_exit();
        assert!(client.text().contains(words), "{way:?}: {}", client.text());
        assert_restored(&client, words);
    }
}

#[test]
fn the_shell_outside_gets_its_modes_back_and_none_of_the_terminals_answers() {
    let server = TestServer::new();
    let script =
        "was=$(stty -g); lockpane -- true; [ $was = $(stty -g) ] && echo same; read -r line; echo \"got <$line>\"";
    let client = TestClient::run(&["sh", "-c", script], &server.env, &server.path("home"), Size { cols: 80, rows: 24 });
    client.wait_for_text("same");
    client.type_line("x");
    client.wait_for_text("got <x>");
}

#[test]
fn the_server_restores_the_terminal_of_a_client_that_is_killed() {
    let server = TestServer::start();
    let script = "sh -c 'echo $$ >pid; exec lockpane attach'; cat";
    let client = TestClient::run(&["sh", "-c", script], &server.env, &server.path("home"), Size { cols: 80, rows: 24 });
    client.wait_for_text("test$");
    signal(fs::read_to_string(server.path("home/pid")).unwrap().trim().parse().unwrap(), Signal::KILL);
    client.wait_until("the main screen", |outer| (!outer.terminal.alternate_screen()).then_some(()));
    assert_restored(&client, "killed");
    assert_eq!(server.json(&["info"])["clients"], 0);
}

#[test]
fn a_terminal_that_answers_nothing_still_works_and_gets_modify_other_keys() {
    let server = TestServer::start();
    let size = Size { cols: 80, rows: 24 };
    let client =
        TestClient::run_with(&[BINARY], &server.env, &server.path("home"), size, |outer| outer.answers = false);
    client.wait_for_text("test$");
    client.type_line("echo $((6 * 7))");
    client.wait_for_text("42");
    assert_eq!(client.with(|outer| outer.terminal.input_modes().modify_other_keys), 2);
}

#[test]
fn a_client_that_stops_reading_holds_up_nobody_and_is_right_when_it_resumes() {
    let server = TestServer::new();
    let mut puppet = Puppet::open(&server, &["start"]);
    let stalled = WAYS.map(|way| server.in_terminal(200, 50, way));
    let lively = server.attach(200, 50);
    for client in &stalled {
        client.wait_for_text("ready");
        client.with(|outer| outer.reading = false);
    }
    let mut random = fastrand::Rng::with_seed(20);
    let mut line =
        || std::iter::repeat_with(|| random.alphanumeric()).take(158).chain(['\r', '\n']).collect::<String>();
    let megabyte: String = (0..6250).map(|_| line()).collect();
    (0..10).for_each(|_| puppet.write(&megabyte));
    let early = server.memory_kib();
    (10..50).for_each(|_| puppet.write(&megabyte));
    puppet.show(&lively, "the end");
    let late = server.memory_kib();
    assert!(late < early + (8 << 10), "40 MB of output took the server from {early} KiB to {late}");

    lively.send("typed");
    assert_eq!(puppet.read_all(&lively), "typed");
    let screen = server.screen(1);
    for client in &stalled {
        client.with(|outer| outer.reading = true);
        client.wait_for("the last screen", |shown| {
            screen.lines().zip(shown.lines()).all(|(own, row)| row.ends_with(own))
        });
        let received = client.with(|outer| outer.bytes.len());
        assert!(received < 1 << 20, "{received} bytes were kept for it");
    }
}

#[test]
fn each_client_has_its_own_view_and_a_phone_shrinks_nothing_that_it_is_not_using() {
    let server = TestServer::start();
    let desktop = server.attach(160, 40);
    desktop.prefix("c");
    desktop.wait_for_text("▸2");
    desktop.prefix("1");
    desktop.wait_for_text("▸1");
    let size = |pane| ["cols", "rows"].map(|key| server.pane(pane)[key].as_u64().unwrap());
    assert_eq!(size(1), [130, 39]);

    let mut phone = server.attach(65, 35);
    phone.wait_for_text("▸1");
    assert_eq!(size(1), [130, 39]);
    phone.prefix("2");
    phone.wait_for_text("▸2");
    assert_eq!([size(1), size(2)], [[130, 39], [65, 34]]);
    phone.prefix("d");
    phone.wait_for_exit();
    desktop.type_line("echo $(stty size)");
    assert!(desktop.wait_for_text("39 130").contains("▸1"));
}

#[test]
fn a_phone_that_passes_through_a_tab_does_not_resize_it_on_the_way() {
    let server = TestServer::start();
    server.shell();
    let desktop = server.attach(160, 40);
    desktop.prefix("1");
    desktop.wait_for_text("▸1");
    let phone = server.attach(65, 35);
    phone.wait_for_text("▸1");
    phone.prefix("");
    phone.wait_for_text("PREFIX");
    assert_eq!(server.pane(1)["cols"], 130);
}

#[test]
fn a_read_only_client_looks_around_and_changes_nothing() {
    let server = TestServer::new();
    let (mut puppet, owner) = puppet_show(&server, 90, 30);
    server.open(&["new-tab", "--no-focus", "--", "sh", "-c", "echo elsewhere; cat"]);
    puppet.show(&owner, format!("\x1b[?1000h\x1b[?1004hfirst{}last", "\r\n".repeat(60)));
    puppet.read_all(&owner);
    let panes =
        || server.json(&["list-panes"]).as_array().unwrap().iter().map(|it| it["cols"].clone()).collect::<Vec<_>>();
    let before = panes();

    let mut guest = server.in_terminal(70, 20, &["attach", "--read-only"]);
    guest.wait_for_text("READ-ONLY");
    guest.send("rm\r\x1b[200~x\x1b[201~\x1b[O\x1b[I");
    guest.click(0, (3, 3));
    ["c", "%", "x", "y", "&", "y", "z", "!", "S", "]", "e", "F", "R", "\x02"]
        .into_iter()
        .for_each(|key| guest.prefix(key));
    guest.wait_for_text("this client is read-only");
    guest.prefix("[g");
    guest.wait_for_text("first");
    guest.prefix("2");
    guest.wait_for_text("elsewhere");
    guest.prefix("d");
    assert_eq!(guest.wait_for_exit(), 0);
    assert_eq!((puppet.read_all(&owner), panes()), (String::new(), before));
}

#[test]
fn panes_inherit_no_other_terminals_identity_and_only_real_nesting_is_refused() {
    let mut server = TestServer::new();
    let foreign = [("TMUX", "/x,1,0"), ("ITERM_SESSION_ID", "w0"), ("TERM_PROGRAM", "other")];
    server.env.extend(foreign.map(|(name, value)| (name.into(), value.into())));
    let first = server.attach(150, 24);
    first.wait_for_text("test$");
    first.type_line("echo \"<$TMUX$ITERM_SESSION_ID> $TERM_PROGRAM $TERM\"; lockpane; echo status $?");
    let screen = first.wait_for_text("status 3");
    assert!(screen.contains("<> lockpane xterm-256color") && screen.contains("already a pane"), "{screen}");

    let socket = server.paths().socket("default").to_str().unwrap().to_owned();
    let leaked = [("LOCKPANE_PANE", "1"), ("LOCKPANE_SESSION", "default"), ("LOCKPANE_SOCKET", &socket)];
    server.env.extend(leaked.map(|(name, value)| (name.into(), value.into())));
    server.attach(150, 24).wait_for_text("status 3");
}

#[test]
fn colour_queries_follow_the_outer_terminal() {
    let server = TestServer::new();
    let mut puppet = Puppet::open(&server, &["start"]);
    let background = |puppet: &mut Puppet| {
        puppet.write("\x1b]11;?\x1b\\");
        puppet.read_through("\x1b\\")
    };
    assert!(background(&mut puppet).starts_with("\x1b]11;rgb:"));

    let grey = |level| Appearance { background: Rgb { r: level, g: level, b: level }, ..Appearance::default() };
    let client =
        TestClient::run_with(&[BINARY], &server.env, &server.path("home"), Size { cols: 80, rows: 24 }, |outer| {
            outer.terminal.set_appearance(grey(0xff));
        });
    eventually("white", || background(&mut puppet).contains("ffff/ffff/ffff").then_some(()));

    puppet.show(&client, "\x1b[?2031h");
    client.send(client.with(|outer| {
        outer.terminal.set_appearance(grey(0x10));
        outer.terminal.take_replies()
    }));
    assert_eq!(puppet.read_through("n"), "\x1b[?997;1n");
    assert!(background(&mut puppet).contains("1010/1010/1010"));
}

#[test]
fn a_pane_can_set_the_clipboard_but_not_read_it() {
    let mut server = TestServer::new();
    server.env.insert("SSH_CONNECTION".into(), "remote".into());
    let (mut puppet, client) = puppet_show(&server, 80, 24);
    for end in ["\x07", "\x1b\\"] {
        puppet.write(format!("\x1b]52;c;aGk={end}"));
        assert_eq!(client.next_copy(), "hi");
    }
    assert!(!client.wait_for_text("Asked your terminal to copy 2 characters").contains("Copied"));
    puppet.show(&client, "\x1b]52;c;?\x07");
    assert!(!puppet.read_all(&client).contains("aGk"));
    client.with(|outer| assert!(!String::from_utf8_lossy(&outer.bytes).contains("52;c;?")));
}

#[test]
fn a_local_clipboard_tool_is_used_and_named() {
    let server = TestServer::new();
    server.script("pbcopy", "cat >~/clipboard");
    let (puppet, client) = puppet_show(&server, 80, 24);
    puppet.write("\x1b]52;c;aGk=\x07");
    client.wait_for_text("Copied 2 characters with pbcopy");
    assert_eq!(fs::read_to_string(server.path("home/clipboard")).unwrap(), "hi");
}

#[test]
fn the_bell_the_cursors_shape_and_extra_modes_follow_the_focused_pane() {
    let server = TestServer::new();
    let (puppet, client) = puppet_show(&server, 80, 24);
    let wait_for = |wanted| {
        client.wait_until(&format!("{wanted:?}"), |outer| {
            let modes = outer.terminal.input_modes();
            (wanted == (outer.terminal.cursor().shape, modes.mouse_tracking, modes.kitty_flags)).then_some(())
        })
    };
    puppet.write("\x07\x1b[6 q\x1b[?1003h\x1b[>11u");
    client.wait_until("the bell", |outer| outer.terminal.take_events().contains(&Event::Bell).then_some(()));
    wait_for((CursorShape::SteadyBar, MouseTracking::Motion, 31));
    client.prefix("c");
    wait_for((CursorShape::Default, MouseTracking::Drags, 5));
}

#[test]
fn the_last_of_many_resizes_reaches_the_pane() {
    let server = TestServer::start();
    for way in WAYS {
        let client = server.in_terminal(80, 24, way);
        client.wait_for_text("test$");
        (0..50).for_each(|step| client.resize(40 + step, 10 + step / 2));
        client.resize(90, 31);
        eventually("the last size", || (server.pane(1)["cols"] == 90 && server.pane(1)["rows"] == 30).then_some(()));
        client.wait_for("the status line", |screen| screen.lines().nth(30).is_some_and(|line| line.contains("▸1")));
    }
}

#[test]
fn the_switcher_takes_the_client_to_another_session() {
    let server = TestServer::start();
    server.ok(&["-s", "other", "start", "--", "sh", "-c", "echo over there; cat"]);
    let client = server.attach(80, 24);
    client.wait_for_text("test$");
    client.prefix("sother\r");
    client.wait_for_text("over there");
    client.prefix("snew\r../bad\r");
    client.wait_for_text("a session's name is");
    client.prefix("snew\rthird\r");
    client.wait_for("the new session", |screen| screen.contains(" third ") && screen.contains("test$"));
    assert_eq!(server.json(&["info"])["clients"], 0);
}
