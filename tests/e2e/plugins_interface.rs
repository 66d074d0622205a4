//! What a plugin adds to a real client's interface: keys, segments, overlays, covers and copies; and what it can
//! learn of a pane's place and output.
//!
//! The probe passes `C-h` on after a pause, takes `C-j`, never answers `C-k`, and traps on `F5`.

use std::time::{Duration, Instant};

use crate::plugins_probe::assert_has;
use crate::support::starters::PATIENT_KEYS;
use crate::support::{Puppet, TestClient, TestServer, eventually, puppet_show};

const KEYS: &str = "ui:key:C-h,key:ctrl+j,key:C-k,key:F5,key:C-b,key:F6";

/// A client of 100 by 25, with no sidebar, on a puppet.
fn with_client(config: &str, grants: &[&str]) -> (TestServer, Puppet, TestClient) {
    let server = TestServer::new().config(&format!("{PATIENT_KEYS}sidebar = 'hidden'\n{config}"));
    let (puppet, client) = puppet_show(&server, 100, 25);
    let server = server.with_probe(grants);
    // The welcome goes once the help has been seen.
    client.prefix("?");
    client.wait_for_text("Help");
    client.send("\x03");
    client.wait_for_text("C-b : commands");
    (server, puppet, client)
}

/// Has `C-b u` give the order, whose words are joined by commas.
fn on_key_u(server: &TestServer, order: &str) {
    assert_eq!(server.order(&format!("ui.add-action {order} u")), "ok Binding::Bound");
}

fn status_line(screen: &str) -> &str {
    screen.lines().last().unwrap_or_default()
}

fn focused(server: &TestServer) -> u64 {
    let panes = server.json(&["list-panes"]);
    panes.as_array().unwrap().iter().find(|pane| pane["focused"] == true).unwrap()["id"].as_u64().unwrap()
}

#[test]
fn a_key_that_is_taken_is_reported_with_what_it_does_and_keeps_doing_that() {
    let (server, _, client) =
        with_client("[keys.prefixed]\nk = 'plugin:probe:mine'\n[keys.direct]\nF6 = 'none'", &[KEYS]);
    let cases = [
        ("ui.add-action first", "Unbound"),
        ("ui.add-action first c", "Taken(\"new-tab\")"),
        ("ui.add-action first 3", "Taken(\"tab:3\")"),
        ("ui.add-action first k", "Taken(\"plugin:probe:mine\")"),
        ("ui.add-action mine k", "Bound"),
        ("ui.add-action first u", "Bound"),
        ("ui.add-action second u", "Taken(\"plugin:probe:first\")"),
        ("ui.add-action first u", "Bound"),
        ("ui.add-action third c", "Taken(\"new-tab\")"),
        ("ui.bind-key C-b", "Taken(\"prefix\")"),
        ("ui.bind-key F6", "Taken(\"none\")"),
    ];
    for (order, expected) in cases {
        assert_eq!(server.order(order), format!("ok Binding::{expected}"), "{order}");
    }
    server.wait_for_log("the key c is taken by new-tab");
    client.send("\x1b[17~");
    client.prefix("c");
    client.wait_for_text("▸2");
    assert!(!server.probe_log().contains("pressed"));
}

#[test]
fn direct_keys_keep_their_place_among_the_others_whatever_the_plugin_does() {
    let (server, mut puppet, client) = with_client("", &[KEYS]);
    for key in ["C-h", "Ctrl-j", "C-k", "F5"] {
        assert_eq!(server.order(&format!("ui.bind-key {key}")), "ok Binding::Bound");
    }
    assert_has(server.order("ui.bind-key C-l"), "denied: `key:C-l` is outside probe's ui grant");
    assert_has(server.order("ui.bind-key x"), "invalid: x cannot be a direct key");

    client.send("a\x08b\nc\x0cd");
    assert_eq!(puppet.read_all(&client), "a\x08bc\x0cd");
    assert_has(server.probe_log(), "pressed Ctrl-j in pane 1");

    client.prefix("\x07");
    client.send("\nlocked\x1b[24~\n");
    assert_eq!(puppet.read_all(&client), "\nlocked");

    server.ok(&["plugin", "revoke", "probe", "ui", "--scope", "key:ctrl+j"]);
    client.send("f\ng");
    assert_eq!(puppet.read_all(&client), "f\ng");
    assert_has(server.order("ui.bind-key C-j"), "denied:");

    // Neither key waits out the ten seconds: the first is passed on when the plugin traps, and the second at once.
    let began = Instant::now();
    client.send("h\x1b[15~i\x0bj");
    assert_eq!(puppet.read_all(&client), "h\x1b[15~i\x0bj");
    assert!(began.elapsed() < Duration::from_secs(10));
    server.wait_for_log("panicked");
}

#[test]
fn a_direct_key_that_gets_no_answer_is_passed_on_after_a_fifth_of_a_second() {
    let server = TestServer::new();
    let (mut puppet, client) = puppet_show(&server, 80, 24);
    let server = server.with_probe(&[KEYS]);
    server.order("ui.bind-key C-k");
    let began = Instant::now();
    client.send("a\x0bb");
    assert_eq!(puppet.read_all(&client), "a\x0bb");
    assert!(began.elapsed() >= Duration::from_millis(200));
}

#[test]
fn segments_give_way_to_the_host_stay_text_run_their_action_and_go_with_the_grant() {
    let (server, _, client) = with_client("", &["ui"]);
    server.order("ui.add-action ui.set-segment,b,was-clicked");
    server.order("ui.set-segment a 日本\x1b[2J left ; ui.set-segment b click-me right ui.set-segment,b,was-clicked");
    let screen = client.wait_for_text("click-me");
    assert!(status_line(&screen).contains("▸1 cat  日本\\e[2J ") && screen.ends_with("commands  click-me"), "{screen}");
    client.click(0, (95, 24));
    client.wait_for_text("was-clicked");

    server.order(&format!("ui.set-segment a {} left", "x".repeat(5000)));
    let screen = client.wait_for_text("xx…");
    for kept in ["▸1 cat", "C-b ? help", "C-b : commands", "was-clicked"] {
        assert_has(status_line(&screen), kept);
    }
    client.resize(50, 25);
    client
        .wait_for("only the host's words", |it| status_line(it).contains("commands") && !status_line(it).contains('x'));
    client.resize(100, 25);

    let fill: Vec<String> = (0..15).map(|number| format!("ui.set-segment s{number} s")).collect();
    assert!(server.order(&fill.join(" ; ")).ends_with("ok ()\nlimit: a plugin may have at most 16 segments"));
    client.wait_for_text(" s  s ");
    server.ok(&["plugin", "revoke", "probe", "ui"]);
    client.wait_for("the segments to go", |screen| screen.ends_with("commands") && !screen.contains("xx"));
}

#[test]
fn an_overlay_has_its_size_in_the_middle_and_shrinks_with_the_tab() {
    let (server, mut puppet, client) = with_client("", &["ui", "workspace"]);
    assert_has(server.order("ui.open-pane overlay 0 50"), "invalid: an overlay's width and height");
    on_key_u(&server, "ui.open-pane,overlay,80,50,;,ui.write,2,inside");
    client.prefix("utyped-ahead");
    assert_eq!(client.find("inside"), (10, 6));
    assert_has(server.order("workspace.get-geometry 2"), "col: 10, row: 6, cols: 80, rows: 12");
    client.resize(70, 25);
    client.wait_for("it to shrink", |screen| screen.contains("\n│inside"));
    assert_eq!(server.order("ui.size 2"), "ok (68, 12)");
    server.order("ui.close-pane 2");
    assert_eq!(puppet.read_all(&client), "");
}

#[test]
fn a_cover_lies_on_the_focused_pane_names_its_plugin_and_closes_when_it_is_left() {
    let (server, puppet, client) = with_client("", &["ui", "workspace"]);
    let right = Puppet::open(&server, &["split-pane", "-h"]);
    puppet.write("left-side");
    right.show(&client, "\x1b[Hbeneath");
    let place = client.find("beneath");
    assert_has(server.order("ui.open-pane cover"), "denied: a cover opens only just after");

    on_key_u(&server, "ui.open-pane,cover");
    client.prefix("u");
    client.wait_for("the plugin's name", |screen| status_line(screen).contains(" plugin probe "));
    server.order("ui.write 3 on-top");
    assert_eq!(client.find("on-top"), place);
    assert!(!client.wait_for_text("left-side").contains("beneath"));
    assert_eq!(server.order("workspace.get-geometry 3"), server.order("workspace.get-geometry 2"));

    client.click(0, client.find("left-side"));
    assert!(!client.wait_for_text("beneath").contains("plugin probe"));
    assert!(server.pane(3).is_null());

    // Over a floating pane, it gives the focus back to that one.
    client.prefix("F");
    client.wait_for_text("test$");
    client.prefix("u");
    client.wait_for("a border with no prompt", |screen| screen.contains(" 4 bash ") && !screen.contains("test$"));
    server.order("ui.close-pane 5");
    assert_eq!(focused(&server), 4);

    // It never takes the place of a pane that closes under it.
    client.prefix("c");
    client.wait_for_text("▸2");
    client.prefix("u");
    client.wait_for_text("plugin probe");
    server.ok(&["kill-pane", "-t", "6"]);
    assert!(server.pane(7).is_null());
}

#[test]
fn a_pane_that_opens_after_a_wait_takes_the_focus_only_if_the_person_has_not_typed_since() {
    let (server, mut puppet, client) = with_client("", &["ui"]);
    assert_eq!((server.order("ui.open-pane"), focused(&server)), ("ok 2".into(), 1));

    // The panes open in later calls than the action's, as they do after an `.await`.
    on_key_u(&server, "ui.set-segment,a,asked");
    client.prefix("u");
    client.wait_for_text("asked");
    assert_eq!((server.order("ui.open-pane"), focused(&server)), ("ok 3".into(), 3));
    server.order("ui.close-pane 3 ; ui.set-segment a");
    client.wait_for_absence("asked");

    client.prefix("umore");
    assert_eq!(puppet.read_all(&client), "more");
    assert_eq!((server.order("ui.open-pane"), focused(&server)), ("ok 4".into(), 1));
    assert_has(server.order("ui.open-pane cover"), "denied:");
}

#[test]
fn a_copy_needs_the_focus_in_scope_names_its_plugin_and_can_be_pasted() {
    let (server, mut puppet, client) = with_client("", &["ui"]);
    assert_has(server.order("clipboard.write never"), "denied: probe has no clipboard grant");
    server.ok(&["plugin", "grant", "probe", "clipboard", "--scope", "own"]);
    assert_has(server.order("clipboard.write outside"), "denied: pane 1 is outside probe's clipboard grant");

    on_key_u(&server, "ui.open-pane,cover,;,clipboard.write,é-copied,;,ui.close-pane,2");
    client.prefix("u");
    assert_eq!(client.next_copy(), "é-copied");
    client.wait_for_text("probe copied 8 characters");

    server.ok(&["plugin", "grant", "probe", "clipboard", "--scope", "all"]);
    assert_has(server.order("clipboard.write x 262145"), "limit: a plugin may copy at most 256 KiB");
    assert_has(server.order("clipboard.write x 0"), "invalid: there is nothing to copy");
    server.ok(&["plugin", "revoke", "probe", "clipboard"]);
    assert_has(server.order("clipboard.write revoked"), "denied: probe has no clipboard grant");
    client.prefix("]");
    assert_eq!(puppet.read_all(&client), "é-copied");
}

#[test]
fn geometry_and_neighbours_follow_the_layout_and_leave_out_what_is_not_in_scope() {
    let (server, _, _client) = with_client("", &["workspace", "ui"]);
    server.ok(&["split-pane", "-h"]);
    server.ok(&["split-pane", "-v"]);
    let cases = [
        ("get-geometry 1", "Some(Geometry { col: 0, row: 1, cols: 50, rows: 23 })"),
        ("get-geometry 3", "Some(Geometry { col: 51, row: 13, cols: 49, rows: 11 })"),
        ("neighbor 1 right", "Some(3)"),
        ("neighbor 3 up", "Some(2)"),
        ("neighbor 3 right", "None"),
        ("neighbor 2 up", "None"),
    ];
    for (order, expected) in cases {
        assert_eq!(server.order(&format!("workspace.{order}")), format!("ok {expected}"), "{order}");
    }
    server.ok(&["resize-pane", "-t", "3", "--zoom"]);
    assert_eq!(server.order("workspace.get-geometry 1 ; workspace.neighbor 3 left"), "ok None\nok Some(1)");
    assert_has(server.order("workspace.list-tabs"), "active: true, zoomed: true");

    server.order("ui.open-pane overlay 20 50 ; ui.dock 4");
    let beside = |toward| server.order(&format!("workspace.neighbor 4 {toward}")) != "ok None";
    assert!(["left", "right", "up", "down"].into_iter().any(beside));
    server.ok(&["plugin", "grant", "probe", "workspace", "--scope", "own"]);
    assert!(!["left", "right", "up", "down"].into_iter().any(beside));
}

#[test]
fn a_follower_gets_every_byte_or_a_gap_and_stops_with_its_pane_or_its_grant() {
    let server = TestServer::start().with_probe(&["pane-read"]);
    let follow = |pane: u32| assert_eq!(server.order(&format!("pane-read.follow {pane}")), "ok ()");
    let flood = |bytes: u32| {
        let script = format!("stty raw -echo; echo ready; read -n1; head -c {bytes} /dev/zero | tr '\\0' x");
        let pane = server.open(&["new-tab", "--", "bash", "-c", &script]);
        server.wait_for(pane, "ready");
        follow(pane);
        pane
    };
    let read = |pane: u32| server.post(&format!("pane-read.drain {pane}"));

    // Nothing is read until the pane has printed it all and closed, so the pane has not waited.
    for (bytes, expected) in [(300_000, "300000 bytes, 0 gaps"), (9_000_000, " bytes, 1 gaps")] {
        let pane = flood(bytes);
        server.type_line(pane, "");
        eventually("the pane to close", || server.pane(pane).is_null().then_some(()));
        read(pane);
        server.wait_for_log(expected);
    }

    let pane = flood(1);
    read(pane);
    server.ok(&["plugin", "grant", "probe", "pane-read", "--scope", "tab"]);
    server.ok(&["focus-pane", "-t", "1"]);
    server.type_line(pane, "");
    server.wait_for_log(&format!("answer denied: pane {pane} is outside probe's pane-read grant"));

    follow(1);
    read(1);
    server.ok(&["plugin", "revoke", "probe", "pane-read"]);
    server.wait_for_log("answer denied: probe has no pane-read grant");
}
