//! Input that cannot be used is refused before any of it takes effect, and before it fills the memory.

use std::fs::File;

use crate::plugins_probe::assert_has;
use crate::support::{Ran, TestServer};

#[test]
fn nothing_in_a_layout_starts_unless_all_of_it_can() {
    let server = TestServer::start();
    server.write("home/project/plain", "");
    let faults = [
        ("command = 'no-such-program'".to_owned(), "no such program"),
        ("command = './plain'".to_owned(), "not executable"),
        ("cwd = 'nowhere'".to_owned(), "there is no folder"),
        ("env.A = \"\\u0000\"".to_owned(), "NUL"),
        ("confine = true\ncwd = '/'".to_owned(), "cannot confine"),
        ("[[tabs]]\n".repeat(900), "at most 900 panes"),
    ];
    let first = "[[tabs]]\ncommand = 'touch ran'\n";
    let opened = || server.json(&["info"])["last_seq"].clone();
    for (fault, why) in faults {
        server.write("home/project/dev.toml", format!("{first}{first}[[tabs]]\n{fault}"));
        let listener = server.spawn(&["listen", "--event", "pane.opened", "--after", &opened().to_string()]);
        assert_has(server.run(&["open-layout", "dev.toml"]).stderr, why);
        let next = server.open(&["new-tab", "--", "cat"]);
        assert_has(listener.next_line(), &format!("\"pane\":{next}"));
    }
    assert!(!server.path("home/project/ran").exists());
}

#[test]
fn policy_check_refuses_an_endless_line_at_the_limit() {
    let server = TestServer::start();
    let mut check = server.command(&["policy", "check", "--jsonl"]);
    let ran = Ran::from(check.stdin(File::open("/dev/zero").unwrap()).output().unwrap());
    assert!(ran.status == 1 && ran.stderr.contains("line 1 of the input is over the limit of 8 MiB"), "{ran:?}");
}

#[test]
fn an_endless_file_is_refused_wherever_one_is_named() {
    let server = TestServer::start();
    let commands: [&[&str]; 3] = [
        &["try-rules", "claude", "/dev/zero"],
        &["plugin", "inspect", "/dev/zero"],
        &["plugin", "install", "/dev/zero"],
    ];
    for args in commands {
        let ran = server.run(args);
        assert!(ran.status != 0 && ran.stderr.contains("/dev/zero"), "{args:?}: {ran:?}");
    }
}
