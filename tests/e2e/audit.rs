//! The audit log: what goes in it, what never does, and what is said when it has been tampered with.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use lockpane_services::{AuditWriter, Outcome, Record};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::TestServer;

const PANES_MAY_TYPE: &str = "[gate.panes]\npane-input = 'always'\n";

fn records(server: &TestServer, filters: &[&str]) -> Vec<Value> {
    let printed = server.ok(&[&["audit", "--json"], filters].concat());
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn column(records: &[Value], key: &str) -> Value {
    records.iter().map(|record| record[key].clone()).collect()
}

fn files(server: &TestServer) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(server.path("lp/state/audit")).unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    files
}

/// Runs a script in pane 1, and returns the pane's screen once it has ended.
fn in_pane(server: &TestServer, name: &str, body: &str) -> String {
    server.script(name, body);
    server.type_line(1, &format!("{name}; echo {name}-ended-$?"));
    server.wait_for(1, &format!(r"{name}-ended-\d"))
}

/// Records 1 to 10, in files that start at 1, 5 and 9.
fn rotated_log() -> TestServer {
    let server = TestServer::new();
    let mut writer = AuditWriter::new(&server.paths(), "default").rotating_at(1000, 9);
    (1..=10).for_each(|step| writer.append(Record::by_person("step", &step.to_string(), Outcome::Denied)).unwrap());
    assert!(files(&server)[2].ends_with("audit-0000000009.jsonl"), "{:?}", files(&server));
    server
}

fn edit_lines(file: &Path, edit: impl FnOnce(&mut Vec<String>)) {
    let mut lines: Vec<String> = fs::read_to_string(file).unwrap().split_inclusive('\n').map(Into::into).collect();
    edit(&mut lines);
    fs::write(file, lines.concat()).unwrap();
}

/// An edit by someone who knows how a line is sealed.
fn forge(line: &mut String) {
    let body = line[..line.rfind(",\"hash\"").unwrap()].replace("denied", "allowed");
    *line = format!("{body},\"hash\":\"{:x}\"}}\n", Sha256::digest(&body));
}

#[test]
fn a_request_and_its_answer_are_recorded_and_outlive_the_session() {
    let server = TestServer::start();
    server.shell();
    server.type_line(1, "lockpane send-keys -t 2 'echo one' Enter; lockpane kill-pane -t 2; echo status=$?");
    let first = server.next_approval()["id"].to_string();
    server.ok(&["approve", &first]);
    let second = server.next_approval()["id"].to_string();
    server.ok(&["deny", &second, "-m", "still needed"]);
    server.wait_for(1, "status=3");
    server.ok(&["kill-server"]);

    let typed = records(&server, &["--request", &first]);
    assert_eq!(column(&typed, "outcome"), json!(["asked", "approved"]));
    let keys = ["v", "session", "subject", "action", "resource", "pane"];
    assert_eq!(
        json!(keys.map(|key| &typed[1][key])),
        json!([1, "default", "pane:1", "pane-input", "echo one<Enter>", 2])
    );
    assert!(humantime::parse_rfc3339(typed[1]["time"].as_str().unwrap()).is_ok());

    let cases: [(&[&str], Value); 8] = [
        (&["--subject", "person"], json!(["approve", "deny", "kill-server"])),
        (&["--subject", "pane", "--outcome", "Denied,approved"], json!(["pane-input", "kill-pane"])),
        (&["--action", "kill-*", "--last", "2"], json!(["kill-pane", "kill-server"])),
        (&["--pane", "2", "--outcome", "asked"], json!(["pane-input", "kill-pane"])),
        (&["--grep", "STILL needed", "--since", "1h"], json!(["kill-pane"])),
        (&["--since", "2999-01-01"], json!([])),
        (&["--subject", "pane:11"], json!([])),
        (&["-s", "other"], json!([])),
    ];
    for (filters, actions) in cases {
        assert_eq!(column(&records(&server, filters), "action"), actions, "{filters:?}");
    }
    assert!(server.ok(&["audit"]).contains(&format!("denied    pane 2  (request {second}; the person said no: still")));
    assert!(server.fails(2, &["audit", "--since", "lately"]).contains("such as 2h"));
    assert!(server.ok(&["audit", "verify"]).contains("is whole"));
    for file in files(&server).into_iter().chain([server.path("lp/data/audit.head")]) {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert!(server.paths().session_names().is_empty(), "reading starts no session");
}

#[test]
fn only_the_first_of_many_reads_is_recorded() {
    let server = TestServer::start();
    in_pane(&server, "reads", "for i in 1 2 3; do lockpane capture-pane >/dev/null; done");
    assert_eq!(records(&server, &["--subject", "pane:1", "--action", "pane-read"]).len(), 1);
}

#[test]
fn secrets_and_the_persons_own_keys_never_reach_the_log() {
    let server = TestServer::new().config(PANES_MAY_TYPE).started();
    server.open(&["new-tab", "--", "cat"]);
    server.open(&["new-tab", "--", "bash", "-c", "read -rsp Password: word; cat"]);
    server.wait_for(3, "Password:");
    server.type_line(2, "own-ZQ");
    server.ok(&["focus-pane", "-t", "1"]);
    let client = server.attach(80, 24);
    client.wait_for_text("test$");
    client.type_line("echo typed-ZQ-$((6 * 7))");
    client.wait_for_text("typed-ZQ-42");
    let script = r#"
        lockpane send-keys -t 2 'curl -H "Authorization: Bearer ZQ1" https://me:ZQ2@a.test' Enter
        for piece in 'API_TO' 'KEN=Z' 'Q' '3ZQ make' Enter; do lockpane send-keys -t 2 "$piece"; done
        lockpane send-keys -t 3 ZQ4 Enter"#;
    assert!(in_pane(&server, "typist", script).contains("typist-ended-0"));

    let typed = records(&server, &["--action", "pane-input", "--outcome", "allowed"]);
    assert_eq!(typed[0]["resource"], r#"curl -H "Authorization: Bearer [masked]" https://me:[masked]@a.test<Enter>"#);
    assert_eq!(column(&typed[1..5], "resource"), json!(["API_TO", "KEN=[masked]", "[masked]", "[masked] make"]));
    assert_eq!(typed[5]["line"], "API_TOKEN=[masked] make<Enter>");
    assert_eq!(typed[6]["resource"], "[masked]<Enter>");
    let stored = fs::read_to_string(&files(&server)[0]).unwrap();
    assert!(!stored.contains("ZQ") && !server.log().contains("ZQ"), "{stored}");
}

#[test]
fn a_long_resource_is_cut_with_its_length_and_digest_and_controls_stay_text() {
    let server = TestServer::new();
    let resource = format!("\x1b[2J\u{9b}{}", "é".repeat(100_000));
    AuditWriter::new(&server.paths(), "default").append(Record::noted("step", &resource)).unwrap();
    let record = &records(&server, &[])[0];
    assert_eq!(record["cut"], json!({ "bytes": resource.len(), "sha256": format!("{:x}", Sha256::digest(&resource)) }));
    assert!(fs::metadata(&files(&server)[0]).unwrap().len() < 5000);
    assert!(!(server.ok(&["audit"]) + &server.ok(&["audit", "--json"])).contains(['\x1b', '\u{9b}']));
}

#[test]
fn each_kind_of_damage_is_named_and_is_still_named_after_the_log_goes_on() {
    type Harm = fn(&[PathBuf]);
    let cases: [(&str, u64, Harm); 15] = [
        ("edited", 6, |files| edit_lines(&files[1], |lines| lines[1] = lines[1].replace("denied", "noted"))),
        ("edited and sealed again", 6, |files| edit_lines(&files[1], |lines| forge(&mut lines[1]))),
        ("the last sealed again", 10, |files| edit_lines(&files[2], |lines| forge(&mut lines[1]))),
        ("removed", 3, |files| edit_lines(&files[0], |lines| drop(lines.remove(2)))),
        ("the first removed", 1, |files| edit_lines(&files[0], |lines| drop(lines.remove(0)))),
        ("reordered", 6, |files| edit_lines(&files[1], |lines| lines.swap(1, 2))),
        ("repeated", 11, |files| edit_lines(&files[2], |lines| lines.push(lines[1].clone()))),
        ("cut within a line", 10, |files| edit_lines(&files[2], |lines| lines[1].truncate(40))),
        ("cut between lines", 10, |files| edit_lines(&files[2], |lines| lines.truncate(1))),
        ("a rotated file cut", 8, |files| edit_lines(&files[1], |lines| lines.truncate(3))),
        ("the oldest file removed", 1, |files| fs::remove_file(&files[0]).unwrap()),
        ("a rotated file removed", 5, |files| fs::remove_file(&files[1]).unwrap()),
        ("the newest file removed", 9, |files| fs::remove_file(&files[2]).unwrap()),
        ("all deleted", 1, |files| fs::remove_dir_all(files[0].parent().unwrap()).unwrap()),
        ("the head deleted", 11, |files| {
            fs::remove_file(files[0].parent().unwrap().join("../../data/audit.head")).unwrap();
        }),
    ];
    for (case, record, harm) in cases {
        let server = rotated_log();
        assert_eq!(server.json(&["audit", "verify"])["records"], 10);
        harm(&files(&server));
        for _ in 0..2 {
            let named = format!("damaged at record {record}:");
            assert!(server.fails(1, &["audit", "verify"]).contains(&named), "{case}: {:?}", server.run(&["audit"]));
            assert!(server.run(&["audit"]).stderr.contains(&named), "{case}");
            AuditWriter::new(&server.paths(), "default").append(Record::noted("later", "")).unwrap();
        }
    }
}

#[test]
fn a_session_says_that_the_log_is_damaged_until_it_is_set_aside() {
    let server = rotated_log();
    edit_lines(&files(&server)[2], |lines| lines.truncate(1));
    let server = server.started();
    let problems = || server.json(&["info"])["problems"].to_string();
    assert!(problems().contains("the audit log is damaged"));
    assert_eq!(records(&server, &["--action", "audit-damaged"]).len(), 1);

    let aside = server.json(&["audit", "set-aside"]);
    assert_eq!(fs::read_dir(aside["folder"].as_str().unwrap()).unwrap().count(), 4);
    assert_eq!((problems().as_str(), &server.json(&["audit", "verify"])["ok"]), ("[]", &json!(true)));
    assert!(records(&server, &[])[0]["reason"].as_str().unwrap().contains("damaged at record 10"));

    fs::remove_dir_all(server.path("lp/state/audit")).unwrap();
    fs::remove_file(server.path("lp/data/audit.head")).unwrap();
    in_pane(&server, "reads", "lockpane capture-pane >/dev/null");
    assert!(problems().contains("the audit log is damaged"), "a running session remembers where the log ended");
    server.fails(1, &["audit", "verify"]);
}

#[test]
fn what_cannot_be_recorded_is_not_allowed_but_the_person_goes_on() {
    let server = TestServer::new().config(PANES_MAY_TYPE);
    let obstacle = server.write("lp/state/audit", "a file where the folder should be");
    let server = server.started();
    let other = server.shell();
    let screen = in_pane(&server, "first", "lockpane send-keys -t 2 'echo first' Enter");
    assert!(screen.contains("first-ended-3") && screen.contains("cannot write the audit log"), "{screen}");
    server.attach(120, 24).wait_for("the status line", |screen| screen.lines().last().unwrap().contains("audit log"));
    server.type_line(other, "echo own-$((6 * 7))");
    assert!(!server.wait_for(other, "own-42").contains("first"));

    fs::remove_file(obstacle).unwrap();
    assert!(in_pane(&server, "second", "lockpane send-keys -t 2 'echo second' Enter").contains("second-ended-0"));
    assert_eq!(server.json(&["info"])["problems"], json!([]));
}

#[test]
fn sessions_share_one_chain() {
    let server = TestServer::new().config(PANES_MAY_TYPE);
    server.script("busy", "for i in $(seq 20); do lockpane send-keys x; done; echo finished; sleep 600");
    let starts = ["a", "b", "c"].map(|name| (name, server.spawn(&["-s", name, "start", "--", "busy"])));
    for (name, start) in starts {
        start.finish();
        server.ok(&["-s", name, "wait", "-t", "1", "--match", "finished", "--timeout", "60"]);
        assert_eq!(records(&server, &["-s", name, "--action", "pane-input"]).len(), 20);
    }
    server.ok(&["audit", "verify"]);
}

#[test]
fn reading_from_inside_a_pane_waits_for_the_person() {
    let server = rotated_log().started();
    for (answer, expected) in [("deny", "rows=0"), ("approve", "rows=10")] {
        server.type_line(1, "echo rows=$(lockpane audit --json --action step | wc -l | tr -d ' ')");
        let request = server.next_approval();
        assert_eq!((&request["subject"], &request["action"]), (&json!("pane:1"), &json!("audit-read")));
        server.ok(&[answer, &request["id"].to_string()]);
        server.wait_for(1, expected);
    }
}
