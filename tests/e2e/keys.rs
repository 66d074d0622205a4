//! Keys and pastes on their way to a pane, and the bindings that take some of them.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::{TestServer, eventually, puppet_show};

/// Part of the input, as a slow link would make it. Nothing waits for this long.
const GAP: Duration = Duration::from_millis(30);

#[test]
fn shift_enter_is_translated_for_what_each_pane_asked() {
    let server = TestServer::new();
    let (mut puppet, client) = puppet_show(&server, 80, 24);
    for (asked, expected) in [("", "\r"), ("\x1b[>4;2m", "\x1b[27;2;13~"), ("\x1b[>4m\x1b[>1u", "\x1b[13;2u")] {
        puppet.show(&client, asked);
        client.send("\x1b[13;2u\x1b[27;2;13~");
        assert_eq!(puppet.read_all(&client), expected.repeat(2), "{asked:?}");
    }
}

#[test]
fn a_mouse_report_split_after_its_escape_is_one_click() {
    let server = TestServer::new();
    let (mut puppet, client) = puppet_show(&server, 80, 24);
    puppet.show(&client, "\x1b[?1000h\x1b[?1006h");
    puppet.read_all(&client);
    let read = eventually("a try in which this machine kept to the gap", || {
        let began = Instant::now();
        client.send("\x1b");
        sleep(GAP);
        client.send("[<0;40;10M");
        let kept_time = began.elapsed() < GAP + Duration::from_millis(2);
        Some(puppet.read_all(&client)).filter(|_| kept_time)
    });
    assert_eq!(read, "\x1b[<0;40;10M");
}

#[test]
fn escape_arrives_once_whether_or_not_mouse_motion_follows() {
    let server = TestServer::new();
    let (mut puppet, client) = puppet_show(&server, 80, 24);
    client.send("\x1b");
    sleep(GAP);
    client.send("\x1b[<35;10;20M");
    assert_eq!(puppet.read_all(&client), "\x1b");
    client.send("\x1b");
    assert_eq!(puppet.read_through("\x1b") + &puppet.read_all(&client), "\x1b");
}

#[test]
fn a_paste_in_pieces_is_one_block_and_is_bracketed_only_if_wanted() {
    let server = TestServer::new();
    let (mut puppet, client) = puppet_show(&server, 80, 24);
    for (asked, expected) in [("", "a\r\x02db"), ("\x1b[?2004h", "\x1b[200~a\r\x02db\x1b[201~")] {
        puppet.show(&client, asked);
        assert!(client.with(|outer| outer.terminal.input_modes().bracketed_paste));
        for piece in ["\x1b[200~a", "\r\x02d", "b\x1b[201~"] {
            client.send(piece);
            sleep(GAP);
        }
        assert_eq!(puppet.read_all(&client), expected);
    }
    let large = "0123456789abcde\r".repeat(1 << 16);
    client.send(format!("\x1b[200~{large}\x1b[201~"));
    assert!(puppet.read_all(&client) == format!("\x1b[200~{large}\x1b[201~"));
}

#[test]
fn a_paste_with_no_end_does_not_hold_later_keys() {
    let server = TestServer::new();
    let (mut puppet, mut client) = puppet_show(&server, 80, 24);
    client.send("\x1b[200~abc");
    puppet.read_through("abc");
    client.prefix("d");
    assert_eq!(client.wait_for_exit(), 0);
}

#[test]
fn a_pane_hears_nothing_of_the_keys_that_the_interface_took() {
    let server = TestServer::new();
    let (mut puppet, client) = puppet_show(&server, 80, 24);
    puppet.show(&client, "\x1b[>3u");
    // The prefix and `r`, each pressed and released; then the prefix twice; then a key of its own.
    client.send("\x1b[98;5u\x1b[98;5:3ur\x1b[114;1:3u\x1b[98;5u\x1b[98;5u\x1b[97;5u\x1b[97;5:3u");
    assert_eq!(puppet.read_all(&client), "\x1b[98;5u\x1b[97;5u\x1b[97;5:3u");
}

#[test]
fn locked_keys_all_go_to_the_pane() {
    let server = TestServer::new();
    let (mut puppet, client) = puppet_show(&server, 80, 24);
    client.prefix("\x07\x02d");
    client.wait_for_text("F12 unlock");
    client.send("\x1b[24~");
    client.prefix("r");
    assert_eq!(puppet.read_all(&client), "\x02d");
}

#[test]
fn tmuxs_keys_arrange_panes_and_tabs() {
    let server = TestServer::start();
    let client = server.attach(81, 25);
    client.wait_for_text("test$");
    // (keys after the prefix, the focused pane, its size)
    let steps = [
        ("%", 2, [40, 23]),
        ("\"", 3, [40, 11]),
        ("\x1b[A", 2, [40, 11]),
        (";", 3, [40, 11]),
        ("o", 1, [40, 23]),
        ("\x1b[1;5C\x1b[1;5C\x1b[1;3C", 1, [47, 23]),
        ("z", 1, [81, 24]),
        ("z", 1, [47, 23]),
        ("}", 1, [33, 11]),
        ("{", 1, [47, 23]),
        ("\x1b2", 1, [81, 7]),
        (" ", 1, [27, 23]),
        ("q3", 3, [26, 23]),
        ("!", 3, [81, 24]),
        ("c", 4, [81, 24]),
        ("p", 3, [81, 24]),
        ("l", 4, [81, 24]),
        (".1\r", 4, [81, 24]),
        ("3", 3, [81, 24]),
        ("n", 4, [81, 24]),
        ("F", 5, [63, 18]),
        ("F", 4, [81, 24]),
        ("F", 5, [63, 18]),
        ("N", 6, [81, 24]),
        ("(", 5, [63, 18]),
        (":next works\r", 6, [81, 24]),
    ];
    for (keys, pane, [cols, rows]) in steps {
        client.prefix(keys);
        eventually(&format!("pane {pane} focused at {cols}x{rows} after {keys:?}"), || {
            let found = server.pane(pane);
            (found["focused"] == true && found["cols"] == cols && found["rows"] == rows).then_some(())
        });
    }
}

#[test]
fn synchronized_input_reaches_every_pane_of_the_tab() {
    let server = TestServer::start();
    let client = server.attach(80, 24);
    client.wait_for_text("test$");
    client.prefix("%");
    client.prefix("S");
    client.wait_for_text("SYNC");
    client.type_line("echo pane-$LOCKPANE_PANE");
    client.wait_for("both answers", |screen| screen.contains("pane-1") && screen.contains("pane-2"));
}

#[test]
fn keys_are_rebound_live_and_a_mistake_keeps_the_last_good_ones() {
    let server = TestServer::new();
    let (mut puppet, client) = puppet_show(&server, 80, 24);
    let good = "[keys]\nprefix = 'ctrl+a'\n[keys.prefixed]\nc = 'none'\nu = 'plugin:absent:go'\n\
                [keys.direct]\nF2 = { run = 'sh -c \"echo floated; read x\"' }\n";
    server.write("lp/config.toml", good);
    client.wait_for_text("C-a ?");
    client.send("\x02\x01c\x01\x01");
    assert_eq!(puppet.read_all(&client), "\x02\x01");
    client.send("\x1bOQ");
    client.wait_for_text("│floated");
    client.send("\r");
    client.wait_for_absence("floated");

    server.write("lp/config.toml", format!("{good}F3 = 'splat'\n"));
    client.wait_for_text("! config.toml, line 8");
    client.send("\x01u");
    client.wait_for_text("absent has no action `go`");
}
