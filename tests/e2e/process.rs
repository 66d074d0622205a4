//! The `process` capability, with a real component and real programs.

use std::fs;

use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::{TestServer, eventually};

/// The probe may run `job`, a script with this body, and nothing judges it.
fn with_job(body: &str) -> TestServer {
    let server = TestServer::new().config("[plugins.probe]\nprogram = ['job']");
    server.script("job", body);
    server.started().with_probe(&["process"])
}

/// Starts a job that ignores SIGTERM and has a child, and returns both of their ids.
fn start_stubborn_job(server: &TestServer) -> Vec<String> {
    let file = server.path("home/pids");
    fs::remove_file(&file).ok();
    assert_eq!(server.order("process.start job"), "ok null");
    let pids = eventually("the job's ids", || fs::read_to_string(&file).ok().filter(|text| text.ends_with('\n')));
    pids.split_whitespace().map(String::from).collect()
}

const STUBBORN: &str = "trap '' TERM; sleep 600 & echo $$ $! > ~/pids; wait";

fn wait_until_gone(pids: &[String], what: &str) {
    let is_gone = |pid: &String| lockpane_system::os::process_entry(pid.parse().unwrap()).is_none();
    eventually(&format!("the job end with {what}"), || pids.iter().all(is_gone).then_some(()));
}

#[test]
fn a_program_gets_its_input_and_its_output_comes_before_its_status() {
    let server = with_job("echo \"$1 $EXTRA $(cat) in ${PWD##*/}\"; echo trouble >&2; exit 7");
    server.order("process.start EXTRA=added job $(word) ; process.write 0 typed ; process.close-stdin 0");
    let log = server.wait_for_log("exit 7 after");
    let at = |text: &str| log.find(text).unwrap_or_else(|| panic!("no `{text}` in {log}"));
    for output in ["Stdout $(word) added typed in home", "Stderr trouble"] {
        assert!(at("answer ok null") < at(output) && at(output) < at("exit 7"), "{log}");
    }
    assert_has(server.order("process.write 0 late"), "not-found: ");
}

#[test]
fn a_flood_arrives_whole_and_a_daemon_does_not_hold_back_the_exit() {
    let server = with_job("set -m; tail -f /dev/null & head -c 30000000 /dev/zero");
    server.order("process.start job");
    server.wait_for_log("exit 0 after 30000000 bytes");
}

#[test]
fn a_grant_covers_whole_words_from_the_start_of_a_command() {
    let server = TestServer::new().config("[plugins.probe]\nprogram = \"job 'two words'\"\nempty = []");
    server.script("job", "true");
    server.script("jobs", "true");
    server.write("home/elsewhere/job", "not the job");
    let server =
        server.started().with_probe(&["process:job run,config:program,config:empty,config:unset,absent,env:*"]);
    let cases: [(&[&str], &str); 11] = [
        (&["job", "run"], "ok "),
        (&["job", "run", "more"], "ok "),
        (&["job", "two words"], "ok "),
        (&["PATH=elsewhere:/bin", "job", "run"], "ok "),
        (&["job"], "denied: `job` is outside probe's process grant"),
        (&["job", "running"], "denied: "),
        (&["jobs", "run"], "denied: "),
        (&["elsewhere/job", "run"], "denied: "),
        (&[], "denied: "),
        (&["A B=c", "job", "run"], "invalid: cannot set the variable `A B`"),
        (&["absent"], "not-installed: cannot run `absent`: no such program in PATH"),
    ];
    for (command, expected) in cases {
        let answer = server.ok(&[&["probe", "process.start"], command].concat());
        assert!(answer.starts_with(expected), "{command:?}: {answer}");
    }
    assert_has(server.ok(&["plugin", "inspect", "probe"]), "run programs outside its sandbox");
}

#[test]
fn a_program_and_its_children_end_with_whatever_allowed_it() {
    let server = with_job(STUBBORN);
    let endings: [&[&str]; 4] = [
        &["probe", "process.kill", "0"],
        &["plugin", "revoke", "probe", "process"],
        &["probe", "panic", "on", "purpose"],
        &["plugin", "disable", "probe"],
    ];
    for ending in endings {
        server.ok(&["plugin", "grant", "probe", "process"]);
        server.wait_for_plugin("probe", "the probe running", |plugin| plugin["status"] == "running");
        let pids = start_stubborn_job(&server);
        server.run(ending);
        wait_until_gone(&pids, &ending.join(" "));
    }
}

#[test]
fn a_program_ends_with_its_config_key_and_with_the_last_pane() {
    let server = with_job(STUBBORN);
    let pids = start_stubborn_job(&server);
    server.write("lp/config.toml", "[plugins.probe]\nprogram = ['job', 'other']");
    server.ok(&["reload-config"]);
    wait_until_gone(&pids, "its config key");
    server.wait_for_log("exit 137");

    server.write("lp/config.toml", "[plugins.probe]\nprogram = 'job'");
    server.ok(&["reload-config"]);
    let pids = start_stubborn_job(&server);
    server.run(&["kill-pane", "-t", "1"]);
    wait_until_gone(&pids, "the last pane");
}

#[test]
fn a_program_is_nobody_on_the_socket() {
    let server = with_job("lockpane send-keys -t 1 intruder 2>&1");
    server.order("process.start job");
    assert_has(server.wait_for_log("exit 3 after"), "is in none of this session's panes");
    assert!(!server.screen(1).contains("intruder"));
}

#[test]
fn a_policy_judges_the_command_with_its_environment_before_it_runs() {
    let server = TestServer::start();
    server.script("forbidden", "touch ~/ran");
    server.script("job", "true");
    let manifest = MANIFEST.replace("\"probe-action\"", "\"execute\"");
    server.install(&with_manifest(probe(), &manifest), &["commands", "policy", "process:forbidden,job,env:EXTRA"]);
    assert_eq!(server.order("process.start forbidden"), "denied: the probe forbids it");
    assert_eq!(server.ok(&["probe", "process.start", "EXTRA=a b", "job", "c;d"]), "ok null\n");
    assert_has(server.probe_log(), "judging EXTRA='a b' job 'c;d'");
    assert!(!server.path("home/ran").exists());
}

#[test]
fn a_program_that_is_killed_while_the_person_is_asked_never_starts() {
    let server = with_job("touch ~/ran");
    server.ok(&["plugin", "grant", "probe", "process", "--mode", "ask"]);
    server.post("process.start job");
    assert_eq!(server.next_approval()["resource"], "job");
    server.order("process.kill 0");
    server.wait_for_log("answer denied: it was stopped before it started");
    assert_eq!(server.json(&["approvals"]), serde_json::json!([]));
    assert!(!server.path("home/ran").exists());
}

#[test]
fn programs_and_their_unread_input_are_limited() {
    let server = with_job("exec sleep 600");
    let answers = server.order(&vec!["process.start job"; 33].join(" ; "));
    assert_has(&answers, "limit: a plugin may run at most 32 programs at once");
    assert_eq!(answers.matches("ok null").count(), 32);
    let answers = server.order(&["process.write 0 x 900000"; 5].join(" ; "));
    assert_eq!(answers, "ok ()\n".repeat(4) + "limit: a program may have at most 4 MiB of input unread");

    server.order("process.kill 0");
    server.wait_for_log("exit 143");
    assert_eq!(server.order("process.start job"), "ok null");
}

#[test]
fn polling_is_recorded_once_and_work_for_a_caller_every_time() {
    let server = with_job("true");
    let records = || server.ok(&["audit", "--json", "--action", "process"]).lines().count();
    (0..3).for_each(|_| drop(server.order("process.start job")));
    assert_eq!(records(), 1);
    (0..3).for_each(|_| drop(server.order("for-caller process.start job")));
    assert_eq!(records(), 4);
}
