//! The bundled guard, as a real component in a real server.

use std::fs;

use serde_json::{Value, json};

use crate::support::{TestServer, eventually};

const DENY_MAKE: &str = "[[rule]]\nid = 'no-make'\nverdict = 'deny'\nreason = 'Use just'\ncommands = ['make']\n";

fn in_a_repository() -> TestServer {
    let server = TestServer::new();
    server.write("home/project/.git/HEAD", "");
    server
}

fn check(server: &TestServer, line: &str) -> Value {
    server.json(&["policy", "check", "--", line])
}

/// As `VERDICT RULE`.
fn verdict(server: &TestServer, line: &str) -> String {
    let judged = check(server, line);
    format!("{} {}", judged["verdict"].as_str().unwrap(), judged["rule"].as_str().unwrap_or("none"))
}

#[track_caller]
fn wait_for_verdict(server: &TestServer, line: &str, expected: &str) {
    eventually(expected, || (verdict(server, line) == expected).then_some(()));
}

fn problem(server: &TestServer) -> String {
    let plugins = server.json(&["plugin", "list"]);
    let guard = plugins.as_array().unwrap().iter().find(|plugin| plugin["name"] == "guard").unwrap();
    guard["problem"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn policy_check_explains_every_verdict() {
    let server = in_a_repository().started();
    assert_eq!(verdict(&server, "ls && rm -rf build"), "allow no-objection");
    assert_eq!(verdict(&server, "echo 'open"), "ask unparseable");
    assert_eq!(verdict(&server, "touch ../../lp/config.toml"), "ask lockpane-files");
    let judged = check(&server, "rm -rf ../../scratch");
    assert_eq!(judged["rule"], "delete-outside-project");
    assert!(judged["reason"].as_str().unwrap().ends_with(server.path("scratch").to_str().unwrap()), "{judged}");
}

#[test]
fn a_delete_that_a_pane_types_waits_for_the_person() {
    let server = in_a_repository().started();
    let kept = server.write("scratch/kept", "");
    let delete = format!("rm -r {}; echo deleted-$?", server.path("scratch").display());
    server.write("home/project/line", &delete);
    server.type_line(1, "p=$(lockpane split-pane); lockpane run -t $p 'ls'; echo listed-$?");
    server.wait_for(1, "listed-0");
    let send = r#"lockpane send-keys -t $p "$(cat line)" Enter; echo sent-$?"#;

    server.type_line(1, send);
    let request = server.next_approval();
    assert!(request["reason"].as_str().unwrap().contains("outside the project"), "{request}");
    server.ok(&["deny", &request["id"].to_string()]);
    server.wait_for(1, "sent-3");
    assert!(kept.exists());

    server.type_line(1, send);
    server.ok(&["approve", &server.next_approval()["id"].to_string()]);
    server.wait_for(2, "deleted-0");
    assert!(!kept.exists());
}

#[test]
fn the_persons_rules_apply_as_they_are_saved_and_a_mistake_fails_closed() {
    let table =
        "[[plugins.guard.rule]]\nid = 'mine'\nverdict = 'allow'\nreason = 'Fine'\ncommands = ['git clean -fd']\n";
    let server = in_a_repository().config(table).started();
    assert_eq!(verdict(&server, "git clean -fd"), "allow mine");

    let file = server.write("lp/plugins/guard/team.toml", DENY_MAKE);
    wait_for_verdict(&server, "make", "deny no-make");

    fs::write(&file, DENY_MAKE.replace("'deny'", "'never'")).unwrap();
    wait_for_verdict(&server, "ls", "ask broken-rules");
    assert!(problem(&server).contains("team.toml:3: rule[0].verdict"), "{}", problem(&server));

    fs::remove_file(&file).unwrap();
    wait_for_verdict(&server, "make", "allow no-objection");
    assert_eq!(problem(&server), "");

    server.write("lp/config.toml", table.replace("commands", "comands"));
    wait_for_verdict(&server, "ls", "ask broken-rules");
    assert!(problem(&server).contains("rule[0].comands"), "{}", problem(&server));
}

#[test]
fn a_repositorys_file_can_only_tighten() {
    let server = in_a_repository().started();
    let allow_all = "[[rule]]\nid = 'all'\nverdict = 'allow'\nreason = 'Trust me'\ncommands = ['* ...']\n";
    let file = server.write("home/project/.lockpane/guard.toml", format!("{DENY_MAKE}{allow_all}"));
    assert_eq!(verdict(&server, "make"), "deny no-make");
    assert_eq!(verdict(&server, "git clean -f"), "ask git-clean");
    assert!(problem(&server).contains("ignored: all"), "{}", problem(&server));
    let elsewhere = server.json(&["policy", "check", "--cwd", server.path("home").to_str().unwrap(), "--", "make"]);
    assert_eq!(elsewhere["verdict"], "allow");
    server.write("home/other/.git/HEAD", "");
    server.write("home/other/.lockpane/guard.toml", DENY_MAKE.replace("no-make", "theirs"));
    assert_eq!(server.json(&["policy", "check", "--cwd", "../other", "--", "make"])["rule"], "theirs");

    for broken in ["[[rule".to_owned(), "#".repeat(70_000)] {
        fs::write(&file, broken).unwrap();
        assert_eq!([verdict(&server, "make"), verdict(&server, "ls")], ["deny no-make", "ask broken-rules"]);
    }

    fs::remove_file(&file).unwrap();
    assert_eq!(verdict(&server, "make"), "allow no-objection");
    assert_eq!(problem(&server), "");
}

#[test]
fn deep_nesting_and_a_huge_line_ask_and_leave_the_guard_running() {
    let server = in_a_repository().started();
    let lines = [
        "( ".repeat(3000),
        "$(".repeat(3000) + &")".repeat(3000),
        "eval ".repeat(3000),
        "a".repeat(200 << 10),
        "a".repeat(1 << 20),
        format!("[[ {} a ]]", "a && ".repeat(4000)),
    ];
    let input: String = lines.iter().map(|line| format!("{}\n", json!({"command": line}))).collect();
    let ran = server.run_with_input(&["policy", "check", "--jsonl"], input);
    let judged = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let judged: Vec<_> = judged.map(|each| json!([each["verdict"], each["rule"]])).collect();
    let mut expected = vec![json!(["ask", "too-complex"]); 4];
    // The gate answers for the longest itself.
    expected.extend([json!(["ask", null]), json!(["allow", "no-objection"])]);
    assert_eq!(judged, expected, "{}{}", ran.stderr, server.ok(&["plugin", "logs", "guard"]));
}
