//! Work that follows the length of a pane's history is done in steps, between which other panes are served.

use crate::support::outage::OUTAGES;
use crate::support::{TestServer, eventually};

/// This is a few megabytes, so rewrapping takes many steps and a checkpoint takes several.
const LINES: usize = 40_000;

fn line(number: usize) -> String {
    format!("{number:06} is a line that is long enough to need two rows in a narrow pane")
}

/// Opens a pane that prints every line, and then whatever is typed at it.
fn pane_with_a_long_history() -> (TestServer, u32) {
    let server = TestServer::new().config("[terminal]\nscrollback = 200000\n").started();
    let file = server.write("lines", (0..LINES).map(|number| line(number) + "\n").collect::<String>());
    let pane = server.open(&["new-tab", "-d", "--", "cat", file.to_str().unwrap(), "-"]);
    server.wait_for(pane, &format!("{:06} is", LINES - 1));
    (server, pane)
}

fn resize(server: &TestServer, pane: u32, size: &str) {
    server.ok(&["resize-pane", "-t", &pane.to_string(), "--size", size]);
}

#[track_caller]
fn assert_whole(server: &TestServer, pane: u32) {
    let text = server.ok(&["capture-pane", "-t", &pane.to_string(), "-J", "--scrollback"]);
    let lines: Vec<&str> = text.trim_end().lines().collect();
    assert_eq!(lines.iter().enumerate().find(|&(number, found)| *found != line(number)), None);
    assert_eq!(lines.len(), LINES);
}

fn wait_for_rewrap(server: &TestServer, pane: u32, cols: usize) {
    eventually("the oldest line to be rewrapped", || {
        let rows = server.ok(&["capture-pane", "-t", &pane.to_string(), "--scrollback"]);
        (rows.lines().next() == Some(line(0)[..cols].trim_end())).then_some(())
    });
}

#[test]
fn another_pane_echoes_while_a_long_history_is_rewrapped_and_the_text_stays_whole() {
    let (server, pane) = pane_with_a_long_history();
    let other = server.open(&["new-tab", "-d", "--", "cat"]);
    for size in ["50x20", "31x9", "40x24"] {
        resize(&server, pane, size);
        server.type_line(other, size);
        server.wait_for(other, size);
    }
    assert_whole(&server, pane);
    wait_for_rewrap(&server, pane, 40);
    assert_whole(&server, pane);
}

#[test]
fn a_rewrap_that_an_outage_interrupts_is_finished_by_the_next_server() {
    let (server, pane) = pane_with_a_long_history();
    for (outage, cols) in OUTAGES.into_iter().zip([50, 40]) {
        resize(&server, pane, &format!("{cols}x20"));
        server.suffer(outage);
        wait_for_rewrap(&server, pane, cols);
        assert_whole(&server, pane);
    }
}

#[test]
fn the_journal_of_a_long_history_is_freed_when_that_is_cleared_or_its_pane_closes() {
    for command in ["clear-history", "kill-pane"] {
        let (server, pane) = pane_with_a_long_history();
        server.open(&["new-tab", "-d", "--", "cat"]);
        let bytes = || server.json(&["info"])["journal_bytes"].as_u64().unwrap();
        assert!(bytes() > 2 << 20);
        server.ok(&[command, "-t", &pane.to_string()]);
        eventually("the journal's pages to be given back", || (bytes() < 1 << 20).then_some(()));
    }
}
