//! The setting that confines every agent, with one that is typed at a prompt. A script stands in for the agent.
#![cfg(target_os = "linux")]

use std::fs;

use serde_json::json;

use crate::confine::Shell;
use crate::plugins_probe::assert_has;
use crate::support::repository::with_repository;
use crate::support::{TestServer, eventually};

fn confining(agent: &str) -> TestServer {
    let mut server = with_repository().config("[plugins.agents]\nconfine = true");
    server.env.insert("GITHUB_TOKEN".into(), "made-up".into());
    server.write("home/.ssh/key", "made up");
    server.script("claude", agent);
    server.started()
}

#[test]
fn a_typed_agent_is_confined_in_its_own_pane_with_its_arguments_pipes_and_status() {
    let server = confining(
        r#"shift 2; cat; printf '<%s>' "$@" "$GITHUB_TOKEN" "$MINE" "$ANTHROPIC_API_KEY" $(ls ~/.ssh 2> /dev/null); exit 7"#,
    );
    let shell = Shell::at_prompt(&server, 1);
    let line = r#"echo in | MINE=kept ANTHROPIC_API_KEY=own claude "it's" '$(x)' > ~/out; echo $?"#;
    assert_eq!(shell.can(line), "7");
    assert_eq!(fs::read_to_string(server.path("home/out")).unwrap(), "in\n<it's><$(x)><><kept><own>");
    assert_eq!(shell.can("cat ~/.ssh/key"), "made up");
    assert_has(shell.can("cd ~; claude; true").replace('\n', ""), "is your home folder");
    let spawned = server.open(&["spawn", "claude"]);
    assert_eq!(server.pane(spawned)["confined"], true);
}

#[test]
fn it_has_a_confined_panes_rights_through_a_restart_and_the_shell_keeps_its_own() {
    let server = confining("PS1='test$ ' sh");
    let earlier = Shell::at_prompt(&server, 1).can("sh -c 'lockpane new-tab -d --confine --readable ~/.ssh'");
    let client = server.attach(150, 40);
    client.type_line("clear; claude");
    eventually("the job", || (server.pane(1)["confined"] == true).then_some(()));
    server.ok(&["restart-server"]);
    let job = Shell::without_marks(&server, 1);
    let opened = job.can("lockpane new-tab -d").parse().unwrap();
    assert_eq!([&server.pane(1)["confined"], &server.pane(opened)["confined"]], [true; 2]);
    job.can("git commit -q --allow-empty -m Inside");
    assert_eq!(server.git(&["log", "-1", "--format=%s"]), "Inside");
    assert_has(job.can(r#"perl -e 'ioctl STDIN, 0x5412, $_ = "x" or print $!'"#), "not permitted");
    for (line, action) in [
        (format!("lockpane send-keys -t {earlier} x"), "pane-input"),
        ("lockpane capture-pane -t 1".into(), "pane-read"),
        ("curl -s 127.0.0.2:9".into(), "connect"),
    ] {
        server.type_line(1, &line);
        let request = server.next_approval();
        assert_has(&request, action);
        server.ok(&["deny", &request["id"].to_string()]);
        job.can("true");
    }
    server.type_line(1, "exit");
    eventually("the shell", || (server.pane(1)["confined"] == false).then_some(()));
    assert_eq!(Shell::at_prompt(&server, 1).can("cat ~/.ssh/key"), "made up");
    assert_eq!(server.json(&["approvals"]), json!([]));
}

#[test]
fn the_keys_that_interrupt_and_stop_it_work() {
    let server =
        confining("trap 'echo interrupted' INT; echo ready; while ! test -e over; do sleep 0.05; done; exit 3");
    server.wait_for(1, r"test\$$");
    server.type_line(1, "claude");
    server.attach(150, 40).wait_for_text("  confined");
    for (seen, key) in [("ready", "C-c"), ("interrupted", "C-z")] {
        server.wait_for(1, seen);
        server.ok(&["send-keys", "-t", "1", key]);
    }
    server.wait_for(1, "Stopped");
    server.write("home/project/over", "");
    server.type_line(1, "fg; echo status-$?");
    server.wait_for(1, "status-3");
}

#[test]
fn it_comes_back_confined_in_its_own_folder_though_the_setting_has_gone() {
    let hook = r#"echo '{"session_id":"11111111-2222-4333-8444-555555555555","prompt":"x"}' | lockpane hook claude"#;
    let report =
        r#"echo "ran $# $LOCKPANE_CONFINED $PWD $(ls ~/.ssh 2> /dev/null)." >> runs; mkdir ~/other; cd ~/other"#;
    let server = confining(&format!("{report}; {hook} start; {hook} prompt; read -r line"));
    server.write("home/other/file", "");
    server.wait_for(1, r"test\$$");
    server.type_line(1, "claude");
    server.wait_until_saved("555555555555");
    server.shut_down();
    server.write("lp/config.toml", "");
    server.ok(&["start"]);
    let runs = eventually("the second run", || {
        fs::read_to_string(server.path("home/project/runs")).ok().filter(|it| it.lines().count() == 2)
    });
    let confined = format!(" 1 {} .", server.path("home/project").display());
    assert!(runs.lines().all(|run| run.ends_with(&confined)), "{runs}");
}

#[test]
fn an_agent_that_has_no_hooks_is_confined_too() {
    let server = with_repository().config("[plugins.agents]\nconfine = true");
    server.script("amp", "echo $LOCKPANE_CONFINED");
    let server = server.started();
    assert_eq!(Shell::at_prompt(&server, 1).can("amp"), "1");
}
