//! A server that is killed or restarted: what its successor has, and what its callers and clients notice.

use std::fs;
use std::process::Command;

use lockpane_term::InputModes;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::hooks_stand_in::StandIn;
use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::numbered::{Numbered, Tally};
use crate::support::outage::{OUTAGES, Outage, is_running, signal, wait_until_gone};
use crate::support::{BINARY, Puppet, TestServer, eventually, puppet_show};

/// Declares each state that is typed at it.
const DECLARER: &str = r"stty -echo; s=idle; while printf '\e]7501;state=%s:app=stand-in\a' $s; do read -r s; done";

fn declarer(server: &TestServer) -> u32 {
    let pane = server.open(&["new-tab", "-d", "--", "bash", "-c", DECLARER]);
    server.wait(pane, &["--until", "idle"]);
    pane
}

fn declare(server: &TestServer, pane: u32, declared: &str, shown: &str) {
    server.type_line(pane, declared);
    server.wait(pane, &["--until", shown]);
}

#[test]
fn the_next_server_has_the_same_programs_layout_screens_marks_and_states() {
    let server = TestServer::start();
    server.ok(&["run", "-t", "1", "kept=42; seq 300; echo 日本語; (exit 7) || true"]);
    let right = server.open(&["split-pane", "-h", "-p", "30", "--name", "right", "--cwd", "/usr"]);
    server.wait_for(right, r"test\$$");
    let full = Puppet::open(&server, &["new-workspace"]);
    full.write("\x1b[?1049h\x1b]2;a title\x07\x1b[5;5Hfull screen");
    server.wait_for(full.pane, "full screen");
    let failed = server.open(&["split-pane", "--floating", "--", "bash", "-c", "echo last words; exit 5"]);
    server.wait(failed, &["--exit"]);
    for (declared, shown) in [("working", "working"), ("blocked:kind=permission", "needs-approval"), ("done", "done")] {
        declare(&server, declarer(&server), declared, shown);
    }
    server.ok(&["rename-tab", "-t", "1", "first"]);
    server.ok(&["resize-pane", "-t", "1", "-Z"]);

    let everything = || {
        let listings = ["list-panes", "list-tabs", "list-workspaces"].map(|listing| server.json(&[listing]));
        let screens = [1, right, full.pane, failed]
            .map(|pane| server.ok(&["capture-pane", "-t", &pane.to_string(), "--scrollback"]));
        let agents = server.json(&["agents"]);
        let agents = agents.as_array().unwrap().iter().map(|it| json!([it["pane"], it["state"], it["since"]]));
        (listings, screens, server.json(&["capture-pane", "-t", "1", "--last-command"]), Value::from_iter(agents))
    };
    let before = everything();
    for outage in OUTAGES {
        server.suffer(outage);
        assert_eq!(everything(), before, "{outage:?}");
        server.ok(&["start"]);
        assert_eq!(everything(), before, "{outage:?}, once the plugins are up");
    }
    assert_eq!(server.ok(&["run", "-t", "1", "echo $kept"]).trim(), "42");
    full.write("\x1b[?1049l");
    server.wait_for(full.pane, "ready");
    assert_eq!(server.open(&["new-tab"]), failed + 4, "an id is never given out again");
    assert_eq!(server.json(&["info"])["crashes"], 1);
}

#[test]
fn a_kill_loses_at_most_one_read_and_a_restart_nothing() {
    let server = TestServer::start();
    let (mut numbered, mut tally) = (Numbered::open(&server, 1), Tally::default());
    for outage in OUTAGES.repeat(3) {
        numbered.round(outage, &mut tally);
    }
}

#[test]
fn what_happens_in_the_gap_is_there_afterwards() {
    let server = TestServer::new();
    let mut puppet = Puppet::open(&server, &["start"]);
    let doomed = server.open(&["new-tab", "-d", "--", "cat"]);
    let pid = server.pane(doomed)["pid"].clone();
    puppet.write("\x1b[c\r\nbefore \x1b[3");
    puppet.read_through("c");

    let call = server.with_no_server(|| {
        puppet.write("1mduring\x1b[6n");
        signal(&pid, Signal::TERM);
        server.spawn(&["send-keys", "-t", "1", "typed"])
    });
    assert_eq!(call.finish().status, 0);
    assert_eq!(server.wait_for(1, "during").trim_end(), "ready\nbefore during");
    assert_eq!(server.wait(doomed, &["--exit"]).trim(), "143");
    server.ok(&["send-keys", "-t", "1", "."]);
    let read = puppet.read_through(".");
    assert!(["\x1b[2;14Rtyped.", "typed\x1b[2;14R."].contains(&&*read), "a query is answered once: {read:?}");
}

#[test]
fn clients_come_back_to_their_own_views_and_lose_no_keys() {
    let server = TestServer::new();
    let (mut first, handed_over) = puppet_show(&server, 80, 24);
    let mut relayed = server.in_terminal(80, 24, &["attach", "--relay"]);
    first.show(&relayed, "\x1b[?2004hfirst pane");
    relayed.prefix("c");
    relayed.wait_for_text("test$");

    for (round, outage) in OUTAGES.into_iter().enumerate() {
        server.suffer(outage);
        eventually("both clients", || (server.json(&["list-sessions"])[0]["clients"] == 2).then_some(()));
        first.show(&handed_over, format!("\r\nround {round}"));
        assert_has(handed_over.text(), "first pane");
        relayed.type_line(&format!("echo second-$(({round} + 40))"));
        relayed.wait_for_text(&format!("second-4{round}"));
    }
    server.with_no_server(|| handed_over.send("typed in the gap."));
    assert_eq!(first.read_through("."), "typed in the gap.");

    relayed.prefix("d");
    assert_eq!(relayed.wait_for_exit(), 0);
    relayed.with(|outer| assert_eq!(outer.terminal.input_modes(), InputModes::default()));
}

#[test]
fn calls_that_wait_carry_on_and_do_nothing_twice() {
    for outage in OUTAGES {
        let server = TestServer::start();
        let agent = declarer(&server);
        let listener = server.spawn(&["listen", "--event", "test.*", "--after", "0"]);
        server.ok(&["send-event", "-e", "test.before"]);
        assert_eq!(listener.next_json()["event"], "test.before");
        let wait = server.spawn(&["wait", "-t", "1", "--match", "ran-42"]);
        let run = server.spawn(&["run", "-t", "1", "echo began >>log; read -r; echo ran-$((6 * 7))"]);
        let prompt = server.spawn(&["prompt", "-t", &agent.to_string(), "--wait", "working"]);
        server.wait(agent, &["--until", "working"]);
        let log = || fs::read_to_string(server.path("home/project/log")).ok().filter(|log| !log.is_empty());
        eventually("the command to begin", log);

        server.suffer(outage);
        server.ok(&["send-event", "-e", "test.after"]);
        server.type_line(1, "");
        server.type_line(agent, "done");
        assert_eq!(listener.next_json()["event"], "test.after");
        let [wait, run, prompt] = [wait, run, prompt].map(|call| call.finish());
        assert_eq!([wait.status, run.status, prompt.status], [0; 3], "{outage:?}: {wait:?} {run:?} {prompt:?}");
        assert_eq!((run.stdout.trim(), prompt.stdout.trim(), &*log().unwrap()), ("ran-42", "done", "began\n"));
    }
}

#[test]
fn an_agents_waiting_call_is_put_to_the_next_server_under_a_new_number() {
    let server = TestServer::start();
    let agent = StandIn::start(&server, "claude");
    let call = agent.shell("tool", "rm -rf ~/scratch");
    for outage in OUTAGES {
        let old = server.next_approval()["id"].to_string();
        server.suffer(outage);
        assert_eq!(server.next_approval()["resource"], "rm -rf ~/scratch");
        server.wait(agent.pane, &["--until", "needs-approval"]);
        assert_eq!(server.run(&["approve", &old]).status, 1);
        let audit = server.ok(&["audit", "--json"]);
        let records = audit.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let outcomes = records.filter(|it| it["request"].as_u64() == old.parse().ok()).map(|it| it["outcome"].clone());
        assert_eq!(Value::from_iter(outcomes), json!(["asked", "withdrawn"]));
    }
    server.ok(&["deny", &server.next_approval()["id"].to_string()]);
    assert_eq!(call.finish().status, 2);
    server.ok(&["audit", "verify"]);
}

#[test]
fn a_panes_waiting_request_fails_and_is_never_carried_out() {
    let server = TestServer::start();
    let other = server.shell();
    for (outage, words) in [(Outage::Kill, "was not repeated"), (Outage::Restart, "nothing was done")] {
        server.type_line(1, &format!("clear; lockpane kill-pane -t {other}; echo status-$?"));
        server.next_approval();
        server.suffer(outage);
        server.wait_for(1, "status-[13]");
        assert_has(server.ok(&["capture-pane", "-t", "1", "-J"]), words);
        assert_eq!((server.json(&["approvals"]), &server.pane(other)["alive"]), (json!([]), &json!(true)));
        server.ok(&["run", "-t", "1", "clear"]);
    }
}

#[test]
fn a_crash_loop_leaves_out_third_party_plugins_and_their_policies_count_as_ask() {
    let server = TestServer::start();
    server.install(&with_manifest(probe(), &MANIFEST.replace("probe-action", "execute")), &["policy"]);
    let verdict = || server.json(&["policy", "check", "--", "ls"]);
    server.suffer(Outage::Kill);
    assert_eq!(verdict()["verdict"], "allow", "one crash is no loop");

    (0..4).for_each(|_| server.suffer(Outage::Kill));
    assert_has(&server.json(&["info"])["crash_loop"], "crashed 5 times in a minute (it was killed by SIGKILL)");
    assert_has(server.ok(&["plugin", "list"]), "third-party plugins are left out");
    assert_ne!(server.plugin("probe")["status"], "running");
    server.wait_for_plugin("guard", "the guard running", |plugin| plugin["status"] == "running");
    assert_eq!(verdict()["verdict"], "ask");
    assert_has(&verdict()["reason"], "probe");
    server.attach(200, 24).wait_for_text("crashed 5 times");

    server.suffer(Outage::Restart);
    assert_eq!((&verdict()["verdict"], &server.json(&["info"])["crash_loop"]), (&json!("allow"), &Value::Null));
}

#[test]
fn a_restart_moves_to_the_binary_that_asks_and_a_crash_stays_on_it() {
    let server = TestServer::start();
    let (shell, newer) = (server.pane(1)["pid"].clone(), server.path("newer"));
    assert!(Command::new("cp").arg(BINARY).arg(&newer).status().unwrap().success());
    assert!(
        Command::new(&newer).arg("restart-server").env_clear().envs(&server.env).output().unwrap().status.success()
    );
    assert_eq!(server.json(&["info"])["binary"], json!(newer));

    if cfg!(target_os = "linux") {
        // As a package manager would, halfway through an upgrade.
        fs::remove_file(&newer).unwrap();
    }
    server.suffer(Outage::Kill);
    assert_eq!((&server.json(&["info"])["binary"], &server.pane(1)["pid"]), (&json!(newer), &shell));
}

#[test]
fn a_binary_that_cannot_take_over_is_named_and_the_old_one_carries_on() {
    let server = TestServer::start();
    server.ok(&["run", "echo kept-$((6 * 7))"]);
    let cases = [
        (server.script("fails", "exit 9"), "ended with status 9, so the session carries on under the old binary"),
        (server.script("succeeds", "exit 0"), "ended with status 0, so the session carries on"),
        (server.path("missing"), "the server was left as it is"),
    ];
    for (binary, words) in cases {
        assert_has(server.fails(1, &["restart-server", "--binary", binary.to_str().unwrap()]), words);
        assert_has(server.screen(1), "kept-42");
    }
    server.ok(&["restart-server"]);
}

#[test]
fn a_pane_needs_the_persons_yes_to_restart_the_server() {
    let server = TestServer::start();
    let old = server.json(&["info"])["server_pid"].clone();
    server.type_line(1, "lockpane restart-server; echo status-$?");
    let request = server.next_approval();
    assert!(is_running(&old));
    server.ok(&["approve", &request["id"].to_string()]);
    server.wait_for(1, "status-0");
    wait_until_gone(&old);
}

#[test]
fn another_versions_client_or_server_is_told_what_to_do() {
    let server = TestServer::start();
    let mut socket = server.socket();
    socket.send(json!({ "method": "attach", "params": { "version": 999, "size": { "cols": 80, "rows": 24 } } }));
    assert_has(socket.next(), "`lockpane restart-server` moves the session to this version");

    // An older server, which knows no method.
    let older = std::os::unix::net::UnixListener::bind(server.paths().socket("older")).unwrap();
    for (command, advice) in [("agents", "`lockpane restart-server` moves it"), ("restart-server", "kill-server")] {
        let call = server.spawn(&["-s", "older", command]);
        let refusal = json!({ "id": null, "error": { "code": "invalid", "message": "there is no method `that`" } });
        let (mut caller, _) = older.accept().unwrap();
        std::io::Write::write_all(&mut caller, format!("{refusal}\n").as_bytes()).unwrap();
        assert_has(call.finish().stderr, advice);
    }
    fs::remove_file(server.paths().socket("older")).unwrap();
}

#[test]
fn a_plugins_programs_end_with_its_server_and_detached_jobs_do_not() {
    let server = TestServer::new().config("[plugins.probe]\nprogram = ['job']");
    server.script("job", "echo $$ > ~/plugins; exec sleep 600");
    let server = server.started().with_probe(&["process"]);
    server.order("process.start job");
    server.ok(&["run", "(nohup sleep 600 >/dev/null 2>&1 & echo $! > ~/detached)"]);
    let [plugins, detached] = ["home/plugins", "home/detached"]
        .map(|file| eventually("a process id", || fs::read_to_string(server.path(file)).ok()?.parse::<Value>().ok()));
    server.suffer(Outage::Kill);
    wait_until_gone(&plugins);
    server.ok(&["info"]);
    assert!(is_running(&detached));
}

#[test]
fn a_confined_pane_keeps_its_own_socket_and_bounds() {
    let server = TestServer::new();
    server.script("box", r#"exec "$@""#);
    let server = server.config("[gate]\nconfine-command = 'box {command}'").started();
    let pane = server.open(&["new-tab", "--confine"]).to_string();
    let caller = || server.ok(&["run", "-t", &pane, "echo $LOCKPANE_SOCKET; lockpane info | grep ^caller"]);
    let before = caller();
    for outage in OUTAGES {
        server.suffer(outage);
        assert_eq!(caller(), before);
        assert_eq!(server.pane(pane.parse().unwrap())["confined"], true);
    }
}

#[test]
fn journals_give_their_memory_back() {
    let server = TestServer::start();
    let bytes = || server.json(&["info"])["journal_bytes"].as_u64().unwrap();
    let at_rest = bytes();
    let pane =
        server.open(&["new-tab", "--", "bash", "-c", "yes $'\\rspinning' | tr -d '\\n' | head -c 900000; echo .; cat"]);
    server.wait_for(pane, r"\.");
    eventually("the flood's log to be folded away", || (bytes() < at_rest + (96 << 10)).then_some(()));
}
