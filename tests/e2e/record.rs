//! `lockpane record`.

use std::fs;

use lockpane_term::{Options, Size, Terminal};
use serde_json::Value;

use crate::plugins_probe::assert_has;
use crate::support::{Puppet, TestServer, eventually};

/// What a player would show at the end.
fn played(cast: &str) -> Terminal {
    let mut lines = cast.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let header = lines.next().unwrap();
    assert_eq!(header["version"], 2);
    let size = |text: &str| {
        let (cols, rows) = text.split_once('x').unwrap();
        Size { cols: cols.parse().unwrap(), rows: rows.parse().unwrap() }
    };
    let mut terminal = Terminal::new(size(&format!("{}x{}", header["width"], header["height"])), Options::default());
    let mut before = 0.0;
    for event in lines {
        let (time, data) = (event[0].as_f64().unwrap(), event[2].as_str().unwrap());
        assert!(std::mem::replace(&mut before, time) <= time);
        match event[1].as_str().unwrap() {
            "o" => terminal.feed(data.as_bytes()),
            "r" => terminal.resize(size(data)),
            _ => {}
        }
    }
    terminal
}

fn text(terminal: &Terminal) -> String {
    terminal.screen_text().join("\n") + "\n"
}

#[test]
fn a_recording_plays_back_to_what_the_pane_showed() {
    let server = TestServer::start();
    let puppet = Puppet::open(&server, &["new-tab"]);
    let (pane, file) = (puppet.pane.to_string(), server.path("home/project/a.cast"));
    puppet.write("\x1b]2;a title\x07\r\n\x1b[31m键 before\x1b[m");
    server.wait_for(puppet.pane, "before");
    let recorder = server.spawn(&["record", "-t", &pane, "a.cast"]);
    let holds = |text: &str| eventually(text, || fs::read_to_string(&file).ok().filter(|cast| cast.contains(text)));
    holds("[31m键");
    puppet.write(b" cut\xc3");
    holds(" cut");
    server.ok(&["resize-pane", "-t", &pane, "--size", "50x9"]);
    puppet.write(b"\xa9\r\nafter");
    let shown = server.wait_for(puppet.pane, "after");
    server.ok(&["kill-pane", "-t", &pane]);
    assert_eq!(recorder.finish().status, 0);

    let cast = holds("after");
    assert_has(&shown, "键 before cuté");
    assert_eq!((text(&played(&cast)), played(&cast).title()), (shown, "a title"));
    assert_has(server.fails(1, &["record", "a.cast", "--duration", "0"]), "--overwrite");
    assert_eq!(fs::read_to_string(&file).unwrap(), cast);
    assert_eq!(text(&played(&server.ok(&["record", "--duration", "0"]))), server.screen(1));
}

#[test]
fn a_recorder_that_stops_reading_holds_up_no_pane_and_its_gap_is_marked() {
    let server = TestServer::start();
    let mut stalled = server.socket();
    stalled.send(serde_json::json!({ "method": "record", "params": { "pane": 1 } }));
    let mut cast = format!("{}\n", stalled.next()["item"]);
    server.type_line(1, r"head -c 7000000 /dev/zero | tr '\0' '\r'; echo done-$((6 * 7))");
    let shown = server.wait_for(1, r"done-42\ntest\$$");
    while !cast.contains("done-42") {
        cast += &format!("{}\n", stalled.next()["item"]);
    }
    assert_has(&cast[cast.len() - 2000..], "output was dropped");
    assert_eq!(text(&played(&cast)), shown);
}

#[test]
fn recording_another_pane_needs_the_persons_yes() {
    let server = TestServer::start();
    let other = server.shell();
    for (answer, status) in [("deny", 3), ("approve", 0)] {
        server.type_line(1, &format!("lockpane record -t {other} --duration 0 a.cast; echo status=$?"));
        let request = server.next_approval();
        assert_eq!(request["action"], "pane-read");
        assert!(!server.path("home/project/a.cast").exists());
        server.ok(&[answer, &request["id"].to_string()]);
        server.wait_for(1, &format!("status={status}"));
    }
    assert_has(fs::read_to_string(server.path("home/project/a.cast")).unwrap(), "test$");
}
