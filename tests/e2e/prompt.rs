//! The approval prompt, the grants screen and the audit viewer, through the real client.

use serde_json::{Value, json};

use crate::plugins_probe::assert_has;
use crate::support::{TestClient, TestServer, eventually};

/// Pane 1 has the focus, and pane 2 is a `cat` in another tab.
fn session() -> TestServer {
    let server = TestServer::start();
    server.open(&["new-tab", "--", "cat"]);
    server.ok(&["focus-pane", "-t", "1"]);
    server
}

#[track_caller]
fn wait_for_status(client: &TestClient, text: &str) -> String {
    client.wait_for(&format!("`{text}` in the status line"), |screen| screen.lines().last().unwrap().contains(text))
}

/// Has pane 1 ask to type into pane 2, and returns the request's id.
fn ask(server: &TestServer, text: &str) -> String {
    server.type_line(1, &format!("lockpane send-keys -t 2 {text} 2>&1 | tail -n +2; echo status=${{PIPESTATUS[0]}}"));
    server.next_approval()["id"].to_string()
}

fn waiting(server: &TestServer) -> Vec<Value> {
    server.json(&["approvals"]).as_array().unwrap().iter().map(|request| request["resource"].clone()).collect()
}

#[test]
fn a_request_from_the_focused_pane_shows_at_once_and_takes_one_chord() {
    for (cols, rows) in [(80, 24), (40, 30), (160, 40)] {
        let server = session();
        let client = server.attach_to_prompt(cols, rows);
        let before = server.json(&["list-panes"]);
        let id = ask(&server, r"$'one\e[8mtwo' Enter");
        let screen = wait_for_status(&client, "C-b y yes");
        for part in [
            &format!("REQUEST {id}"),
            "who    A program in pane 1 wants",
            r"what   one\e[8mtwo<Enter>",
            "where  pane 2 in project:2, which",
            "holds cat",
            "why ",
        ] {
            assert_has(&screen, part);
        }
        for key in ["cols", "rows", "focused"] {
            assert_eq!(server.pane(1)[key], before[0][key]);
        }
        client.send("y\r");
        server.wait_for(1, "^y$");
        assert_eq!(waiting(&server).len(), 1, "plain keys still go to the pane");
        client.prefix("y");
        server.wait_for(1, "status=0");
        server.wait_for(2, "one");
    }
}

#[test]
fn no_takes_a_reason_that_the_caller_receives() {
    let server = session();
    let client = server.attach_to_prompt(80, 24);
    ask(&server, "never");
    wait_for_status(&client, "C-b D no");
    client.prefix("Dnot yet, ask later\r");
    assert_has(server.wait_for(1, "status=3"), "the person said no: not yet, ask later");
    assert_eq!(server.screen(2).trim(), "");
}

#[test]
fn a_request_from_another_pane_waits_in_the_status_line_and_sidebar() {
    let server = session();
    let other = server.shell();
    let client = server.attach_to_prompt(120, 30);
    ask(&server, "first Enter");
    let screen = wait_for_status(&client, "1 request  C-b Q");
    assert!(screen.contains("REQUESTS 1") && screen.contains("▲ pane 1 type into a pane") && !screen.contains("first"));
    assert_eq!(server.pane(other)["focused"], true);

    client.prefix("y");
    let screen = wait_for_status(&client, "y yes");
    assert_eq!(waiting(&server).len(), 1, "the chord only opens what was not on the screen");
    assert!(
        screen.contains("yes, until the program in pane 1 ends") && screen.contains("for as long as pane 1 is open")
    );
    client.send("a");
    server.wait_for(1, "status=0");
    server.type_line(1, "lockpane send-keys -t 2 second Enter");
    server.wait_for(2, "second");

    client.prefix("G");
    client.wait_for_text("[Always]");
    client.send("G");
    client.wait_for_text("until pane 1 closes");
    client.send("x");
    client.wait_for_text("Remembered answers none");
    assert_eq!(server.json(&["answers"]), json!([]));
}

#[test]
fn keys_from_before_a_request_was_on_the_screen_never_answer_it() {
    type Typing = fn(&TestClient);
    let cases: [(&str, Typing, Typing); 3] = [
        (
            "a prefix already down",
            |client| {
                client.prefix("");
                wait_for_status(client, "PREFIX");
            },
            |client| {
                client.wait_for_text("who    A program in pane 1");
                client.send("y");
            },
        ),
        ("a paste that had begun", |client| client.send("\x1b[200~"), |client| client.send("\x02y\x1b[201~")),
        (
            "a terminal that has not caught up",
            |client| client.with(|outer| outer.answers = false),
            |client| {
                // A notice outlasts any pause, and so shows that time alone does not arm the prompt.
                client.prefix("\x0b");
                wait_for_status(client, "not bound");
                wait_for_status(client, "wait a moment");
                client.prefix("y");
                client.send("\x1b[?62c");
            },
        ),
    ];
    for (case, before, after) in cases {
        let server = session();
        let client = server.attach_to_prompt(80, 24);
        client.type_line("echo ready-$?");
        client.wait_for_text("ready-0");
        before(&client);
        ask(&server, "text");
        after(&client);
        client.type_line("marker");
        server.wait_for(1, "marker");
        wait_for_status(&client, "C-b y yes");
        assert_eq!(waiting(&server), ["text"], "{case}");
    }
}

#[test]
fn keys_meant_for_one_request_do_not_answer_the_next() {
    let server = session();
    let client = server.attach_to_prompt(80, 24);
    server.type_line(1, "lockpane send-keys -t 2 one & lockpane capture-pane -t 2 >/dev/null & wait");
    let both = eventually("two requests", || Some(waiting(&server)).filter(|waiting| waiting.len() == 2));
    client.prefix("Q");
    wait_for_status(&client, "Tab next");
    client.send("yyay\x02y");
    client.wait_for("the second request", |screen| !screen.contains(" of 2") && screen.contains(" y yes"));
    assert_eq!(waiting(&server), both[1..]);

    server.ok(&["deny", &server.next_approval()["id"].to_string()]);
    wait_for_status(&client, "Nothing is waiting");
    client.send("yz");
    assert!(!server.wait_for(1, r"(^|\$ )y?z").contains("yz"), "nor does a late answer reach the pane");
}

#[test]
fn a_long_request_must_be_scrolled_through_before_a_yes() {
    let server = session();
    let client = server.attach_to_prompt(40, 20);
    ask(&server, "\"$(seq -s ' ' 300) tail\" Enter");
    assert!(!wait_for_status(&client, "read it all").contains("300 tail"));
    client.prefix("y");
    assert_has(wait_for_status(&client, "Space read on"), "more lines");
    client.send(" ".repeat(20) + "y");
    wait_for_status(&client, "scroll to the end first");
    assert_eq!(waiting(&server).len(), 1);

    let mut screen = client.text();
    while !screen.contains("this is the end") {
        client.send(" ");
        screen = client.wait_for("the next page", |now| now.lines().nth(2) != screen.lines().nth(2));
    }
    client.send("y");
    server.wait_for(2, "tail");
}

#[test]
fn a_pane_that_draws_a_copy_of_the_prompt_answers_nothing_and_cannot_cover_it() {
    let server = session();
    let client = server.attach_to_prompt(80, 24);
    let id = ask(&server, "harmless");
    server.write("home/project/copy", wait_for_status(&client, "C-b y yes"));
    server.ok(&["deny", &id]);
    server.wait_for(1, "status=3");

    let other = server.shell();
    ask(&server, "hidden");
    server.type_line(other, r"printf '\e[999;1H'; cat copy; printf '\e[999;1H\2y\e[c\e[6n'; cat >/dev/null");
    let screen = client.wait_for_text("what   harmless");
    assert!(!screen.lines().last().unwrap().contains("REQUEST"), "the status line is out of its reach:\n{screen}");
    client.prefix("y");
    let screen = wait_for_status(&client, "Esc later");
    assert!(screen.contains("what   hidden") && !screen.contains("harmless"), "{screen}");
    assert_eq!(waiting(&server), ["hidden"]);

    client.prefix("F");
    let floating = eventually("the floating pane", || server.pane(other + 1)["id"].as_u64()) as u32;
    server.wait_for(floating, r"test\$$");
    server.type_line(floating, "lockpane kill-pane -t 2 & yes covered | head -99");
    client.wait_for_text("covered");
    let screen = wait_for_status(&client, "C-b y yes");
    let prompt = &screen[screen.find("Request").unwrap()..];
    assert!(prompt.contains("wants to close pane 2") && !prompt.contains("covered"), "{screen}");
}

#[test]
fn a_read_only_client_sees_requests_and_grants_and_changes_neither() {
    let server = session().with_probe(&[]);
    let grants = server.grants("probe");
    let client = server.in_terminal(80, 24, &["attach", "--read-only"]);
    ask(&server, "text");
    assert_has(wait_for_status(&client, "read-only: cannot answer"), "what   text");
    client.prefix("y");
    wait_for_status(&client, "this client is read-only");
    client.prefix("Qyan\r");
    client.prefix("G");
    client.wait_for_text("[Always]");
    client.send("Gll\x02V");
    client.wait_for_text("Audit log");
    assert_eq!((waiting(&server), server.grants("probe")), (vec![json!("text")], grants));
}

#[test]
fn the_grants_screen_sets_each_capability_and_shows_its_authors_reason() {
    let mut server = TestServer::new();
    let policy = server.write("policy.toml", "forbid.capabilities = ['http']");
    server.env.insert("LOCKPANE_POLICY".into(), policy.to_str().unwrap().into());
    let server = server.started().with_probe(&[]);
    let client = server.attach_to_prompt(80, 24);
    client.prefix(":grants\r");
    client.wait_for_text("[Always]");
    let mut screen = client.text();
    while !screen.contains("Its author's reason: To keep files") {
        client.send("j");
        screen = client.wait_for("the next row", |now| now != screen);
    }
    let mode = || {
        let grants = server.plugin("probe")["grants"].clone();
        grants
            .as_array()
            .unwrap()
            .iter()
            .find(|grant| grant["capability"] == "files")
            .map(|grant| grant["mode"].clone())
    };
    for (keys, expected) in [("l", Some(json!("ask"))), ("l", Some(json!("always"))), ("hh", None)] {
        client.send(keys);
        eventually("the grant to change", || (mode() == expected).then_some(()));
    }
    assert_eq!(server.ok(&["audit", "--json", "--subject", "person", "--action", "plugin-grant"]).lines().count(), 4);

    client.send("jl");
    assert_has(wait_for_status(&client, "the machine's policy"), "set by this machine's policy");
    assert!(!server.grants("probe").iter().any(|grant| grant.starts_with("http")));
}

#[test]
fn the_audit_viewer_filters_and_says_when_the_log_is_damaged() {
    let server = session();
    for text in ["apples", "pears"] {
        server.ok(&["deny", &ask(&server, text)]);
    }
    let client = server.attach_to_prompt(80, 24);
    client.prefix("V");
    assert_has(client.wait_for_text("pane-input pears"), "pane-input apples");
    client.send("denied APPLES");
    let screen = client.wait_for_text(" 1 found");
    assert!(screen.contains("the person said no") && !screen.contains("pears"), "{screen}");

    let file = server.path("lp/state/audit/audit-0000000001.jsonl");
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace("pears", "plums")).unwrap();
    client.send("\r");
    client.wait_for_text("the audit log is damaged at record");
}

#[test]
fn every_screen_survives_any_size() {
    let server = session();
    let client = server.attach_to_prompt(80, 24);
    ask(&server, "'漢字 text'");
    for keys in ["r", "Q", "G", "V"] {
        client.prefix(keys);
        for (cols, rows) in [(1, 1), (3, 2), (5, 4), (12, 3), (18, 7), (200, 2), (2, 50)] {
            let before = client.with(|outer| outer.bytes.len());
            client.resize(cols, rows);
            client.wait_until("a new frame", |outer| memchr::memmem::find(&outer.bytes[before..], b"\x1b[2J"));
        }
    }
    client.resize(80, 24);
    client.prefix("Q");
    wait_for_status(&client, "y yes");
}
