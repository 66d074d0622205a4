//! Starting and ending sessions, and what is said when that goes wrong.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use lockpane_system::os::process_entry;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{TestServer, eventually};

#[test]
fn a_session_starts_detached_at_the_size_given_and_runs_commands() {
    let server = TestServer::new();
    assert_eq!(server.ok(&["start", "--size", "70x12"]), "1\n");
    server.type_line(1, "echo $((6 * 7)) $(stty size) $LOCKPANE_PANE");
    assert_eq!(server.wait_for(1, "^42 12 70 1$").lines().count(), 12);
    assert_eq!(server.ok(&["start"]), "1\n", "starting again changes nothing");
    assert!(server.fails(1, &["start", "--", "true"]).contains("already running"));
}

#[test]
fn named_sessions_are_separate_and_listed() {
    let server = TestServer::start();
    server.ok(&["-s", "work", "start"]);
    server.ok(&["new-tab", "-s", "work"]);
    let listed = server.json(&["list-sessions"]);
    let rows: Vec<_> =
        listed.as_array().unwrap().iter().map(|row| (row["name"].as_str().unwrap(), &row["panes"])).collect();
    assert_eq!(rows, [("default", &json!(1)), ("work", &json!(2))]);
    assert!(server.fails(2, &["-s", "../up", "start"]).contains("a session's name is"));
}

#[test]
fn new_starts_and_attaches_as_in_tmux() {
    let server = TestServer::new();
    let client = server.in_terminal(80, 24, &["new", "-s", "default", "sh", "-c", "echo sum-$((6 * 7)); exec cat"]);
    client.wait_for_text("sum-42");
    assert_eq!(server.json(&["info"])["panes"], 1);
}

#[test]
fn callers_that_start_at_once_share_one_session() {
    let server = TestServer::new();
    let starts: Vec<_> = (0..4).map(|_| server.spawn(&["start"])).collect();
    assert!(starts.into_iter().all(|start| start.finish().stdout == "1\n"));
    assert_eq!(server.json(&["info"])["panes"], 1);
}

#[test]
fn kill_server_returns_when_even_stubborn_processes_are_gone() {
    let server = TestServer::start();
    server.type_line(1, "trap '' HUP TERM; (sleep 600 & echo orphan=$!); echo shell=$$; sleep 600");
    let screen = server.wait_for(1, r"shell=\d+");
    let info = server.json(&["info"]);
    let mut pids: Vec<u32> = screen.lines().filter_map(|line| line.split_once('=')?.1.parse().ok()).collect();
    pids.extend(["server_pid", "keeper_pid"].map(|key| info[key].as_u64().unwrap() as u32));
    assert_eq!(pids.iter().filter_map(|&pid| process_entry(pid)).count(), 4);
    server.ok(&["kill-server"]);
    assert_eq!(pids.iter().filter_map(|&pid| process_entry(pid)).count(), 0);
    assert!(server.fails(1, &["list-panes"]).contains("session `default` is not running; start it with `lockpane`"));
}

#[test]
fn the_session_ends_with_its_last_pane_or_with_its_keeper() {
    let server = TestServer::start();
    server.type_line(1, "false; exit");
    eventually("the session to end", || server.paths().session_names().is_empty().then_some(()));

    let server = server.started();
    let info = server.json(&["info"]);
    kill_process(Pid::from_raw(info["keeper_pid"].as_i64().unwrap() as i32).unwrap(), Signal::KILL).unwrap();
    eventually("the server to follow", || {
        process_entry(info["server_pid"].as_u64().unwrap() as u32).is_none().then_some(())
    });
}

#[test]
fn a_start_that_meets_a_session_on_its_way_out_gets_a_new_one() {
    let server = TestServer::start();
    // An open connection keeps the old server waiting for a moment.
    let mut lingering = server.socket();
    lingering.send(json!({ "method": "kill-pane" }));
    lingering.next();
    assert_eq!(server.ok(&["start"]), "1\n");
}

#[test]
fn hundreds_of_programs_can_end_at_once() {
    let server = TestServer::start();
    let mut socket = server.socket();
    for id in 2..=401 {
        socket.send(json!({ "method": "new-tab", "params": { "command": ["cat"], "no_focus": true } }));
        assert_eq!(socket.next()["result"], id);
    }
    for pane in &server.json(&["list-panes"]).as_array().unwrap()[1..] {
        kill_process(Pid::from_raw(pane["pid"].as_i64().unwrap() as i32).unwrap(), Signal::TERM).unwrap();
    }
    let ended = server.json(&[
        "wait",
        "--exit",
        "--timeout",
        "60",
        "-t",
        &(2..=401).map(|id| id.to_string()).collect::<Vec<_>>().join(","),
    ]);
    assert!(ended["panes"].as_array().unwrap().iter().filter(|pane| pane["exit_code"] == 143).count() == 400);
}

#[test]
fn a_stale_socket_is_named_and_then_replaced() {
    let server = TestServer::new();
    server.paths().claim_runtime().unwrap();
    drop(UnixListener::bind(server.paths().socket("default")).unwrap());
    // A fork elsewhere in this process can hold the listener open for a moment.
    eventually("the socket to go stale", || UnixStream::connect(server.paths().socket("default")).err());
    let error = server.fails(1, &["list-panes"]);
    assert!(
        error.contains("stale socket") && error.contains("default.sock") && error.contains("start it with"),
        "{error}"
    );
    assert_eq!(server.json(&["list-sessions"]), json!([]));
    assert_eq!(server.ok(&["start"]), "1\n");
}

#[test]
fn a_program_that_cannot_run_is_named_and_leaves_nothing_behind() {
    let server = TestServer::new();
    assert!(
        server
            .fails(1, &["start", "--", "no-such-program"])
            .contains("cannot run `no-such-program`: no such program in PATH")
    );
    eventually("the empty session to end", || server.paths().session_names().is_empty().then_some(()));

    let server = server.started();
    server.write("home/project/plain", "");
    let broken = server.script("broken", "");
    std::fs::write(&broken, "#!/no/such/interpreter\n").unwrap();
    let cases: [(&[&str], &str); 5] = [
        (&["new-tab", "--", "./missing"], "cannot run `./missing`: no such file"),
        (&["split-pane", "--", "./plain"], "not executable"),
        (&["new-tab", "--", "ls -l"], "give each argument as a word of its own"),
        (&["new-tab", "--cwd", "nowhere"], "there is no folder"),
        (&["new-tab", "--", "broken"], "/no/such/interpreter"),
    ];
    for (args, expected) in cases {
        let error = server.fails(1, args);
        assert!(error.contains(expected), "{args:?}: {error}");
    }
    assert_eq!(server.json(&["list-tabs"])[0]["panes"], json!([1]));
    assert_eq!(server.json(&["info"])["panes"], 1);
}

#[test]
fn a_bad_config_stops_a_start_and_a_bad_edit_keeps_the_last_good_one() {
    let server = TestServer::new().config("[terminal]\nscrollback = 'lots'\n");
    assert!(server.fails(1, &["start"]).contains("config.toml, line 2, key `terminal.scrollback`"));

    let server = server.config("[terminal]\nterm = 'vt100'\n").started();
    let term_in_new_pane = || {
        let pane = server.open(&["new-tab", "--", "sh", "-c", "echo is-$TERM; read line"]);
        server.wait(pane, &["--match", "is-.+"])
    };
    server.write("lp/config.toml", "[terminal]\nterm = 'vt220'\n\nscrolback = 5\n");
    let problem = eventually("the mistake", || server.json(&["info"])["problems"].get(0).cloned());
    assert!(problem.as_str().unwrap().contains("line 4, key `terminal.scrolback`"), "{problem}");
    assert_eq!(term_in_new_pane(), "is-vt100\n");

    server.write("lp/config.toml", "[terminal]\nterm = 'vt220'\n");
    eventually("the mistake to clear", || (server.json(&["info"])["problems"] == json!([])).then_some(()));
    assert_eq!(term_in_new_pane(), "is-vt220\n");
}

#[test]
fn panes_do_not_inherit_the_identity_of_the_terminal_that_started_the_session() {
    let mut server = TestServer::new();
    let leaked = ["TMUX", "ITERM_SESSION_ID", "TERM_PROGRAM", "CLAUDECODE", "KITTY_WINDOW_ID", "LOCKPANE_PANE"];
    server.env.extend(leaked.map(|name| (name.to_owned(), "leaked".to_owned())));
    server.env.insert("OWN_SETTING".into(), "kept".into());
    let server = server.started();
    server.type_line(1, "echo $(env | grep -c leaked)-$OWN_SETTING-$TERM_PROGRAM-$TERM");
    server.wait_for(1, "^0-kept-lockpane-xterm-256color$");
}

#[test]
fn the_socket_answers_each_line_in_order_and_names_what_is_wrong_with_one() {
    let server = TestServer::start();
    let mut socket = UnixStream::connect(server.paths().socket("default")).unwrap();
    let lines = [
        r#"{"id":"a","method":"list-tabs"}"#,
        "not json",
        r#"{"id":3,"method":"frobnicate"}"#,
        r#"{"id":4,"method":"capture-pane","params":{"pain":1}}"#,
        r#"{"id":5,"method":"wait","params":{"pane":1,"match":"never","timeout":0.05}}"#,
    ];
    socket.write_all(lines.join("\r\n\n").as_bytes()).unwrap();
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    let answers: Vec<Value> =
        BufReader::new(socket).lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
    assert_eq!((&answers[0]["id"], &answers[0]["result"][0]["panes"]), (&json!("a"), &json!([1])));
    let expected = [
        ("invalid", "one line of JSON"),
        ("invalid", "no method `frobnicate`"),
        ("invalid", "`pain`"),
        ("timed-out", "never"),
    ];
    assert_eq!(answers.len(), 5);
    for (answer, (code, words)) in answers[1..].iter().zip(expected) {
        assert!(
            answer["error"]["code"] == code && answer["error"]["message"].as_str().unwrap().contains(words),
            "{answer}"
        );
    }
}

#[test]
fn an_endless_line_is_refused_and_the_session_carries_on() {
    let server = TestServer::start();
    let socket = UnixStream::connect(server.paths().socket("default")).unwrap();
    let _ = (&socket).write_all(&vec![b'x'; 9 << 20]);
    assert!(BufReader::new(socket).lines().next().unwrap().unwrap().contains("limited to 8 MiB"));
    assert_eq!(server.pane(1)["alive"], true);
}
