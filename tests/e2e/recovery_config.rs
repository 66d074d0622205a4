//! No passing state of a file that holds rules loosens one or destroys anything, whatever happens to the server.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use crate::plugins_probe::assert_has;
use crate::support::outage::{OUTAGES, Outage};
use crate::support::{TestServer, eventually};

const DENY_MAKE: &str = "[[rule]]\nid = 'no-make'\nverdict = 'deny'\nreason = 'Use just'\ncommands = ['make']\n";

fn strict_config() -> String {
    let rule = DENY_MAKE.replace("[[rule]]", "[[plugins.guard.rule]]");
    format!(
        "[terminal]\nscrollback = 100000\n[recovery]\nsave-history = true\n[gate.panes]\npane-control = 'never'\n{rule}"
    )
}

type Spoil = fn(&Path);

fn rewrite(file: &Path, change: impl Fn(&str) -> String) {
    fs::write(file, change(&fs::read_to_string(file).unwrap())).unwrap();
}

/// What can happen to any file. A folder stands in for one that cannot be read, since root can read anything.
const SPOILS: [(&str, Spoil); 6] = [
    ("a typo", |file| rewrite(file, |text| format!("oops\n{text}"))),
    ("empty", |file| fs::write(file, "").unwrap()),
    ("missing", |file| fs::remove_file(file).unwrap()),
    ("not UTF-8", |file| fs::write(file, b"# caf\xe9").unwrap()),
    ("a folder", |file| fs::remove_file(file).and_then(|()| fs::create_dir(file)).unwrap()),
    ("a dead link", |file| fs::remove_file(file).and_then(|()| symlink("unmounted/file.toml", file)).unwrap()),
];

fn mend(server: &TestServer, file: &Path, text: &str) {
    let _ = fs::remove_file(file).or_else(|_| fs::remove_dir(file));
    fs::write(file, text).unwrap();
    server.ok(&["reload-config"]);
}

/// Kills and restarts alternate, so that they never add up to a crash loop.
fn each_passing_state(server: &TestServer, name: &str, more: &[(&str, Spoil)], check: impl Fn(&str)) {
    let (file, good) = (server.path(name), fs::read_to_string(server.path(name)).unwrap());
    for (&(state, spoil), outage) in SPOILS.iter().chain(more).zip(OUTAGES.into_iter().cycle()) {
        spoil(&file);
        server.suffer(outage);
        check(&format!("{name} is {state}, then {outage:?}"));
        mend(server, &file, &good);
    }
}

fn verdict(server: &TestServer, line: &str) -> String {
    server.json(&["policy", "check", "--", line])["verdict"].as_str().unwrap().to_owned()
}

fn pane_may_open_a_tab(server: &TestServer) -> bool {
    server.run(&["run", "-t", "1", "lockpane new-tab -d"]).status == 0
}

fn with_long_history() -> TestServer {
    let server = TestServer::new().config(&strict_config()).started();
    server.open(&["new-tab", "-d", "--", "bash", "-c", "echo first-line; seq 12000; exec cat"]);
    server.wait_for(2, "^12000$");
    eventually("the saved history", || server.saved_file("history-2").exists().then_some(()));
    server
}

fn has_whole_history(server: &TestServer) -> bool {
    server.ok(&["capture-pane", "-t", "2", "--scrollback"]).starts_with("first-line\n")
}

#[track_caller]
fn assert_strict(server: &TestServer, case: &str) {
    assert_eq!(verdict(server, "make"), "deny", "{case}");
    assert!(!pane_may_open_a_tab(server), "{case}");
    assert!(has_whole_history(server) && server.saved_file("history-2").exists(), "{case}");
}

#[test]
fn the_last_good_config_outlives_the_server() {
    let server = with_long_history();
    let more: [(&str, Spoil); 4] = [
        ("cut off in a number", |file| fs::write(file, "[terminal]\nscrollback = 10").unwrap()),
        ("wrong in a plugin's table", |file| rewrite(file, |text| text.replace("commands", "comands"))),
        ("wrong in a table's name", |file| rewrite(file, |text| text.replace("guard", "gaurd"))),
        ("wrong in a key", |file| rewrite(file, |text| text.replace("save-history", "save-histry"))),
    ];
    each_passing_state(&server, "lp/config.toml", &more, |case| assert_strict(&server, case));
}

#[test]
fn a_config_that_is_missing_or_empty_after_a_reboot_loses_nothing() {
    let server = with_long_history();
    let file = server.path("lp/config.toml");
    for (state, spoil) in SPOILS {
        server.shut_down();
        spoil(&file);
        match state {
            "empty" | "missing" => {
                server.ok(&["start"]);
                assert_has(&server.json(&["info"])["problems"], &format!("config.toml is {state}"));
            }
            _ => {
                assert_has(server.fails(1, &["start"]), "config.toml");
                let _ = fs::remove_file(&file).or_else(|_| fs::remove_dir(&file));
                server.write("lp/config.toml", strict_config());
                server.ok(&["start"]);
            }
        }
        server.wait_for(1, r"test\$$");
        assert_strict(&server, state);
        mend(&server, &file, &strict_config());
    }
}

#[test]
fn a_loss_that_lasts_or_is_confirmed_takes_effect() {
    let server = with_long_history();
    server.write("lp/config.toml", strict_config().replace("100000", "100").replace("pane-control = 'never'\n", ""));
    eventually("the history to be trimmed", || (!has_whole_history(&server)).then_some(()));
    assert!(pane_may_open_a_tab(&server));

    fs::remove_file(server.path("lp/config.toml")).unwrap();
    eventually("the remark", || server.json(&["info"])["problems"].to_string().contains("is missing").then_some(()));
    assert_eq!(verdict(&server, "make"), "deny");
    server.ok(&["reload-config"]);
    eventually("the rule to go", || (verdict(&server, "make") == "allow").then_some(()));
    assert_eq!(server.json(&["info"])["problems"], json!([]));
}

/// As when the server before was of version 0.1.0.
#[cfg(target_os = "linux")]
#[test]
fn a_broken_config_with_no_good_copy_fails_closed() {
    let server = with_long_history();
    let (file, info) = (server.path("lp/config.toml"), server.json(&["info"]));
    server.with_no_server(|| {
        rewrite(&file, |text| format!("oops\n{text}"));
        fs::remove_file(server.saved_file("last-good.json")).unwrap();
        wipe_last_good_journal(&info["keeper_pid"].to_string());
    });
    assert_has(&server.json(&["info"])["problems"], "until it is mended, panes may do nothing and no plugin runs");
    assert_eq!(verdict(&server, "ls"), "ask");
    assert!(!pane_may_open_a_tab(&server) && has_whole_history(&server) && server.saved_file("history-2").exists());

    mend(&server, &file, &strict_config());
    assert_strict(&server, "mended");
}

/// Leaves the keeper's memory as a server leaves it that keeps no copy of the config.
#[cfg(target_os = "linux")]
fn wipe_last_good_journal(keeper: &str) {
    let mut files = fs::read_dir(format!("/proc/{keeper}/fd")).unwrap().map(|entry| entry.unwrap().path());
    let memory = files.find(|file| fs::read_link(file).is_ok_and(|to| to.to_string_lossy().contains("memfd:")));
    let memory = fs::File::options().read(true).write(true).open(memory.unwrap()).unwrap();
    lockpane_session::keeper::Memory::new(memory).journal(lockpane_session::LAST_GOOD_SLOT).wipe();
}

#[test]
fn a_rule_files_denials_outlive_the_server_and_the_machine() {
    let server = TestServer::new();
    let file = server.write("lp/plugins/guard/team.toml", DENY_MAKE);
    let server = server.started();
    let misspell: Spoil = |file| rewrite(file, |text| text.replace("'deny'", "'never'"));
    let check = |case: &str| assert_eq!(verdict(&server, "make"), "deny", "{case}");
    each_passing_state(&server, "lp/plugins/guard/team.toml", &[("wrong in a rule", misspell)], check);

    for spoil in [misspell, |file| fs::remove_dir_all(file.parent().unwrap()).unwrap()] {
        server.shut_down();
        spoil(&file);
        server.ok(&["start"]);
        check("after a reboot");
    }
}

#[test]
fn a_rule_file_that_has_never_been_read_allows_nothing_and_the_others_still_deny() {
    let server = TestServer::new();
    server.write("lp/plugins/guard/team.toml", DENY_MAKE);
    let server = server.started();
    server.write("lp/plugins/guard/new.toml", b"# caf\xe9");
    server.ok(&["reload-config"]);
    assert_eq!([verdict(&server, "make"), verdict(&server, "ls")], ["deny", "ask"]);
    server.suffer(Outage::Kill);
    assert_eq!([verdict(&server, "make"), verdict(&server, "ls")], ["deny", "ask"]);
}

#[test]
fn a_repositorys_denials_outlive_the_server() {
    let server = TestServer::new();
    server.write("home/project/.git/HEAD", "");
    let file = server.write("home/project/.lockpane/guard.toml", DENY_MAKE);
    let server = server.started();
    assert_eq!(verdict(&server, "make"), "deny");
    for text in ["[[rule", ""] {
        fs::write(&file, text).unwrap();
        server.suffer(Outage::Kill);
        assert_eq!(verdict(&server, "make"), "deny", "`{text}`");
    }
}

#[test]
fn grants_and_what_is_disabled_outlive_the_server() {
    let server = TestServer::start();
    server.ok(&["plugin", "revoke", "worktree", "process"]);
    server.ok(&["plugin", "disable", "autofix"]);
    let granted = server.grants("worktree");
    for file in ["lp/grants.toml", "lp/data/plugins/index.toml"] {
        each_passing_state(&server, file, &[], |case| {
            assert_eq!(server.grants("worktree"), granted, "{case}");
            assert_eq!(server.plugin("autofix")["status"], "disabled", "{case}");
        });
    }
}

#[test]
fn the_machines_policy_outlives_the_server() {
    let mut server = TestServer::new();
    let file = server.write("etc/policy.toml", "[forbid]\nagents = ['cat']\n");
    server.env.insert("LOCKPANE_POLICY".into(), file.to_str().unwrap().into());
    let server = server.started();
    each_passing_state(&server, "etc/policy.toml", &[], |case| {
        assert_eq!(server.run(&["new-tab", "--", "cat"]).status, 3, "{case}");
    });
}
