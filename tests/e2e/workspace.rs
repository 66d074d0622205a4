//! Panes, tabs and workspaces through the command line.

use serde_json::{Value, json};

use crate::support::{TestServer, eventually};

fn size(server: &TestServer, pane: u32) -> (u64, u64) {
    let row = server.pane(pane);
    (row["cols"].as_u64().unwrap(), row["rows"].as_u64().unwrap())
}

fn column(server: &TestServer, list: &str, key: &str) -> Value {
    server.json(&[list]).as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn a_listing_has_the_fields_that_scripts_rely_on() {
    let server = TestServer::start();
    let sub = server.write("home/project/sub/file", "").with_file_name("");
    let pane =
        server.open(&["new-tab", "--cwd", "sub", "--name", "job", "--size", "50x9", "--", "sh", "-c", "read line"]);
    let row = server.pane(pane);
    let expected = json!({
        "id": 2, "tab": 2, "cols": 50, "rows": 9, "cwd": sub.canonicalize().unwrap(), "title": "job",
        "command": "sh -c 'read line'", "alive": true, "agent": null, "state": null, "focused": true,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(row.get(key), Some(value), "{key}");
    }
    assert!(lockpane_system::os::process_entry(row["pid"].as_u64().unwrap() as u32).is_some());
    assert_eq!(server.ok(&["list-panes", "--json"]), server.ok(&["--json", "list-panes"]));
}

#[test]
fn splitting_resizing_and_zooming_reach_the_program() {
    let server = TestServer::start();
    let right = server.open(&["split-pane", "-h", "-p", "25"]);
    assert_eq!((size(&server, 1), size(&server, right)), ((89, 39), (30, 39)));
    server.ok(&["resize-pane", "-t", "1", "-L", "9"]);
    server.type_line(1, "stty size");
    server.wait_for(1, "^39 80$");

    let below = server.open(&["split-pane", "-v", "-t", "1"]);
    server.ok(&["resize-pane", "-t", &below.to_string(), "-y", "10"]);
    assert_eq!((size(&server, 1), size(&server, below)), ((80, 28), (80, 10)));
    server.ok(&["resize-pane", "-t", "1", "-Z"]);
    assert_eq!(size(&server, 1), (120, 40));
    server.ok(&["focus-pane", "-t", &right.to_string()]);
    assert_eq!(size(&server, 1), (80, 28), "moving the focus ends the zoom");

    server.ok(&["select-layout", "even-vertical"]);
    assert_eq!(column(&server, "list-panes", "cols"), json!([120, 120, 120]));
}

#[test]
fn a_pinned_pane_keeps_its_size_until_it_is_unpinned() {
    let server = TestServer::start();
    server.ok(&["resize-pane", "-x", "200", "-y", "5"]);
    server.ok(&["split-pane", "-h"]);
    assert_eq!(size(&server, 1), (200, 5));
    server.ok(&["resize-pane", "-t", "1", "--unpin"]);
    assert_eq!(size(&server, 1), (60, 39));
    assert!(server.fails(1, &["new-tab", "--size", "60000x60000"]).contains("from 1x1 to 2000x1000"));
    assert!(server.fails(2, &["new-tab", "--size", "wide"]).contains("such as 120x40"));
}

#[test]
fn a_full_tab_refuses_another_split() {
    let server = TestServer::new();
    server.ok(&["start", "--size", "20x4", "--", "cat"]);
    server.ok(&["split-pane", "-v", "--", "cat"]);
    assert!(server.fails(1, &["split-pane", "-v", "--", "cat"]).contains("no room"));
}

#[test]
fn panes_move_and_swap_while_their_programs_run() {
    let server = TestServer::start();
    server.type_line(1, "kept=$((6 * 7))");
    let (second, third) = (server.open(&["split-pane"]), server.open(&["new-tab"]));
    server.ok(&["swap-pane", "-t", "1", &third.to_string()]);
    assert_eq!(column(&server, "list-tabs", "panes"), json!([[third, second], [1]]));
    server.ok(&["move-pane", "-t", "1", "--beside", &second.to_string(), "--side", "up"]);
    assert_eq!(column(&server, "list-tabs", "panes"), json!([[third, 1, second]]));
    server.ok(&["move-pane", "-t", "1", "--new-workspace"]);
    server.ok(&["rename-workspace", "-t", "2", "other"]);
    assert_eq!(column(&server, "list-workspaces", "name"), json!(["project", "other"]));
    assert_eq!(size(&server, 1), (120, 40));
    server.ok(&["move-tab", "-t", "1", "--workspace", "2", "--position", "1"]);
    assert_eq!(column(&server, "list-workspaces", "tabs"), json!([[1, 3]]));
    server.type_line(1, "echo still-$kept");
    server.wait_for(1, "^still-42$");
}

#[test]
fn closing_a_pane_returns_the_focus_to_its_neighbour_and_never_reuses_its_id() {
    let server = TestServer::start();
    server.ok(&["new-tab"]);
    let split = server.open(&["split-pane", "-t", "1"]);
    let pid = server.pane(split)["pid"].as_u64().unwrap() as u32;
    server.ok(&["kill-pane"]);
    assert_eq!(column(&server, "list-panes", "focused"), json!([true, false]));
    eventually("its shell to end", || lockpane_system::os::process_entry(pid).is_none().then_some(()));
    assert_eq!(server.open(&["new-tab"]), split + 1);
    for command in ["capture-pane", "kill-pane", "focus-pane", "split-pane", "explain", "respawn-pane"] {
        assert!(
            server.fails(1, &[command, "-t", "3"]).contains("there is no pane 3; see `lockpane list-panes`"),
            "{command}"
        );
    }
    let error: Value = serde_json::from_str(&server.fails(1, &["send-keys", "--json", "-t", "9", "x"])).unwrap();
    assert_eq!(error["error"]["code"], "not-found");
    let error: Value = serde_json::from_str(&server.fails(2, &["wait", "--json"])).unwrap();
    assert_eq!(error["error"]["code"], "invalid");
}

#[test]
fn a_failed_command_stays_with_its_status_and_can_be_run_again() {
    let server = TestServer::start();
    let pane =
        server.open(&["new-tab", "--", "sh", "-c", "echo x >> runs; echo run-$(wc -l < runs | tr -d ' '); exit 3"]);
    assert_eq!(server.wait(pane, &["--exit"]), "3\n");
    assert_eq!((&server.pane(pane)["alive"], &server.pane(pane)["exit_code"]), (&json!(false), &json!(3)));
    assert!(server.fails(1, &["send-keys", "-t", "2", "x"]).contains("respawn-pane -t 2"));
    server.ok(&["respawn-pane", "-t", "2"]);
    assert!(server.wait_for(pane, "run-2").contains("run-1"));

    let fine = server.open(&["new-tab", "--", "echo", "last words"]);
    assert_eq!(server.wait(fine, &["--exit"]), "0\n");
    assert_eq!(server.wait(fine, &["--match", "last w.*"]), "last words\n");
    assert_eq!(server.pane(fine), Value::Null);
}

#[test]
fn capture_gives_the_screen_or_all_of_a_long_history() {
    let server = TestServer::new();
    server.ok(&["start", "--size", "20x5", "--", "sh", "-c", "seq 4500; printf 'a\\tb \\n%030d\\nend' 7; read line"]);
    server.wait_for(1, "end");
    assert_eq!(server.screen(1), format!("4500\na       b\n{:020}\n0000000007\nend\n", 0));
    let numbers: String = (1..=4500).map(|number| format!("{number}\n")).collect();
    assert_eq!(server.ok(&["capture-pane", "--scrollback", "-J"]), format!("{numbers}a       b\n{:030}\nend\n", 7));
    assert_eq!(server.ok(&["capture-pane", "--scrollback"]).lines().count(), 4504);
    assert_eq!(server.ok(&["capture-pane", "-p", "-S", "-"]).lines().count(), 4504);
    assert_eq!(server.ok(&["capture-pane", "-S", "-2"]), format!("4498\n4499\n{}", server.screen(1)));
    assert_eq!(server.ok(&["capture-pane", "-S", "4"]), "end\n");
    let tail = server.json(&["capture-pane", "--last-command"]);
    assert!(tail["has_marks"] == false && tail["output"].as_str().unwrap().ends_with("7\nend"), "{tail}");
    server.ok(&["clear-history"]);
    assert_eq!(server.ok(&["capture-pane", "--scrollback"]), server.screen(1));
}

#[test]
fn keys_are_encoded_for_what_the_pane_asked_and_other_words_are_text() {
    let server = TestServer::start();
    let cases: [(&str, &[&str], &str); 5] = [
        ("", &["hi", "Space", "C-a", "Up", "S-Enter"], "hi ^A^[[A^M"),
        ("", &["-l", "Enter", "C-a"], "EnterC-a"),
        (r"\033[>1u\033[?1h", &["S-Enter", "Escape"], "^[[13;2u^[[27u"),
        (r"\033[?2004h", &["--paste", "a b"], "^[[200~a b^[[201~"),
        ("", &["--", "--json", "é"], "--jsonM-CM-)"),
    ];
    for (modes, keys, expected) in cases {
        let script = format!("stty raw -echo; printf '{modes}ready:'; LC_ALL=C exec cat -vu");
        let pane = server.open(&["new-tab", "--", "sh", "-c", &script]);
        server.wait_for(pane, "ready:");
        server.ok(&[&["send-keys", "-t", &pane.to_string()], keys].concat());
        server.wait_for(pane, &format!("^ready:{}$", regex::escape(expected)));
    }
}

#[test]
fn a_layout_file_opens_whole_or_not_at_all() {
    let server = TestServer::start();
    server.write("home/project/web/file", "");
    server.write(
        "lp/layouts/dev.toml",
        "name = 'dev'\n[[tabs]]\nname = 'code'\npanes = [{ size = 2 }, { command = 'cat', cwd = 'web', focus = true }]\n[[tabs]]\n",
    );
    let focused = server.open(&["open-layout", "dev"]);
    assert_eq!(column(&server, "list-tabs", "panes"), json!([[1], [2, 3], [4]]));
    assert_eq!(
        (focused, size(&server, 2), &server.pane(3)["cwd"]),
        (3, (79, 39), &json!(server.path("home/project/web")))
    );
    assert_eq!(column(&server, "list-workspaces", "name"), json!(["project", "dev"]));

    server.write("home/project/bad.toml", "[[tabs]]\n[[tabs]]\npanes = [{}, { command = 'no-such-program' }]");
    assert!(server.fails(1, &["open-layout", "bad.toml"]).contains("no-such-program"));
    assert_eq!(server.json(&["info"])["panes"], 4);
}

#[test]
fn names_and_titles_stay_text() {
    let server = TestServer::start();
    server.ok(&["rename-pane", "a\x1b[2J\nb\u{9b}"]);
    assert!(server.ok(&["list-panes"]).contains(r"a\e[2J b\u{9b}"));
    server.write("home/project/x\u{9b}\x1b[2J/file", "");
    server.ok(&["new-tab", "--cwd", "x\u{9b}\x1b[2J", "--", "cat"]);
    for listing in [server.ok(&["list-panes"]), server.ok(&["list-panes", "--json"])] {
        assert!(!listing.contains(|c: char| c.is_control() && c != '\n'), "{listing:?}");
    }
}

#[test]
fn every_command_explains_itself() {
    let server = TestServer::new();
    let help = server.ok(&["--help"]);
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<&str> =
        commands.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next()).collect();
    assert!(names.len() > 40, "{help}");
    let manual = include_str!("../../docs/cli.md");
    for name in names.into_iter().filter(|name| *name != "help") {
        assert!(server.ok(&[name, "--help"]).contains(&format!("Usage: lockpane {name}")));
        assert!(manual.contains(&format!("`{name}")), "docs/cli.md does not list `{name}`");
    }
    assert!(server.fails(2, &["list-pane"]).contains("list-panes"));
}
