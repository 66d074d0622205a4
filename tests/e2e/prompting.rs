//! Prompts, and waits on several agents. The stand-ins declare their state with OSC 7501, as real agents do.

use std::fs;

use serde_json::json;

use crate::support::{TestServer, eventually};

const DECLARE: &str = r"state() { printf '\033]7501;state=%s:app=stand-in\a' $1; }";

/// Opens a stand-in whose script has `state NAME` at hand, and waits until it has declared one.
fn stand_in(server: &TestServer, script: &str) -> String {
    let pane = server.open(&["new-tab", "--", "bash", "-c", &format!("{DECLARE}; {script}")]);
    eventually("a state", || server.pane(pane)["state"].as_str().filter(|state| *state != "unknown").map(drop));
    pane.to_string()
}

fn recorder(server: &TestServer, state: &str) -> String {
    stand_in(server, &format!(r"stty raw -echo; printf '\033[?2004h'; exec 3>received; state {state}; cat >&3"))
}

fn wait_for_received(server: &TestServer, expected: &str) {
    let read = || fs::read_to_string(server.path("home/project/received")).unwrap();
    assert_eq!(eventually("the input", || Some(read()).filter(|text| text.len() >= expected.len())), expected);
}

#[test]
fn prompts_sent_back_to_back_are_each_one_submission() {
    let server = TestServer::start();
    let pane = recorder(&server, "idle");
    let mut sockets = [server.socket(), server.socket()];
    for (socket, text) in sockets.iter_mut().zip(["one", "two\r\n\x1b[201~\x03"]) {
        // The second call on a connection starts when the first has been answered, which fixes their order.
        socket.send(json!({ "method": "info" }));
        socket.send(json!({ "method": "prompt", "params": { "pane": pane.parse::<u32>().unwrap(), "text": [text] } }));
        socket.next();
    }
    assert!(sockets.iter_mut().all(|socket| socket.next()["result"]["submitted"] == true));
    server.ok(&["send-keys", "-t", &pane, "after"]);
    wait_for_received(&server, "\x1b[200~one\x1b[201~\r\x1b[200~two\n\u{fffd}[201~\u{fffd}\x1b[201~\rafter");
}

#[test]
fn enter_comes_late_enough_for_an_agent_that_takes_a_quick_one_as_a_line_break() {
    let server = TestServer::start();
    // It reads until input has paused for 120 ms. Only an Enter that begins a new burst submits.
    let script = r#"stty raw -echo; state idle; draft=
        while burst=$(dd bs=4096 count=1 2>/dev/null; echo .); do
          if [[ $burst == $'\r.' ]]; then printf '%s|' "$draft" >> received; draft=; continue; fi
          printf .; stty min 0 time 1; draft+=${burst%.}$(cat); stty min 1 time 0
        done"#;
    let pane = stand_in(&server, &format!("touch received; {script}"));
    server.ok(&["prompt", "-t", &pane, "first\nsecond\nthird"]);
    wait_for_received(&server, "first\nsecond\nthird|");
}

#[test]
fn a_prompt_is_refused_at_a_dialog_in_an_unknown_state_and_with_no_agent() {
    let server = TestServer::start();
    let pane = recorder(&server, "blocked:kind=permission");
    assert!(server.fails(1, &["prompt", "-t", &pane, "yes"]).contains("would answer its dialog"));
    server.ok(&["send-keys", "-t", &pane, "after"]);
    wait_for_received(&server, "after");

    assert!(server.fails(1, &["prompt", "-t", "1", "hello"]).contains("there is no agent in pane 1"));
    server.ok(&["report", "-t", "1", "--state", "unknown"]);
    assert!(server.fails(1, &["prompt", "-t", "1", "hello"]).contains("is unknown"));
}

#[test]
fn a_dialog_that_opens_after_the_paste_does_not_get_the_enter() {
    let server = TestServer::start();
    let script = "stty raw -echo; state idle; head -c 2 > received; lockpane report --state needs-approval; printf x; cat >> received";
    let pane = stand_in(&server, script);
    assert!(server.fails(1, &["prompt", "-t", &pane, "hi"]).contains("not submitted"));
    server.ok(&["send-keys", "-t", &pane, "!"]);
    wait_for_received(&server, "hi!");
}

#[test]
fn a_wait_follows_its_own_turn_however_late_that_shows() {
    let server = TestServer::start();
    // Each step of a turn waits for a line on a pipe.
    let script = r#"mkfifo steps; exec 3<>steps; state idle
        while read -r prompt; do echo "took $prompt"; read -r <&3; state working; read -r end <&3; state $end; done"#;
    let pane = stand_in(&server, script);
    let step = |line: &str| fs::write(server.path("home/project/steps"), format!("{line}\n")).unwrap();
    server.ok(&["prompt", "-t", &pane, "earlier"]);
    let waiting = server.spawn(&["prompt", "-t", &pane, "--wait", "mine"]);
    step("begin");
    server.wait(2, &["--until", "working"]);
    assert!(!server.screen(2).contains("mine"), "it holds back while the earlier turn runs");
    step("done");
    server.wait_for(2, "took mine");
    step("begin");
    server.wait(2, &["--until", "working"]);
    step("blocked:kind=question");
    assert_eq!(waiting.finish().stdout, "needs-input\n");
    assert_eq!(server.screen(2).matches("took").count(), 2);
}

#[test]
fn a_panes_prompt_to_another_is_one_question_for_the_person() {
    let server = TestServer::start();
    let pane = recorder(&server, "idle");
    server.type_line(1, &format!("lockpane prompt -t {pane} hello; echo status=$?"));
    let request = server.next_approval();
    assert_eq!(request["resource"], "hello<Enter>");
    server.ok(&["approve", &request["id"].to_string()]);
    server.wait_for(1, "status=0");
    wait_for_received(&server, "\x1b[200~hello\x1b[201~\r");
}

#[test]
fn a_wait_can_be_for_any_or_all_of_several_agents() {
    let server = TestServer::start();
    assert!(server.fails(1, &["wait", "--any", "--until", "done"]).contains("no other agents"));
    let panes = [(); 3].map(|()| stand_in(&server, "state working; while read -r next; do state $next; done"));
    server.type_line(3, "blocked:kind=permission");
    assert_eq!(server.ok(&["wait", "--any", "--until", "done,blocked"]), "3 needs-approval\n");
    server.fails(124, &["wait", "--all", "--until", "done,blocked", "--timeout", "0.1"]);

    let both = server.spawn(&["wait", "-t", &panes[0], "-t", &panes[1], "--until", "done", "--until", "blocked"]);
    server.type_line(2, "done");
    assert_eq!(both.finish().stdout, "2 done\n3 needs-approval\n");
    server.ok(&["kill-pane", "-t", "4"]);
    assert_eq!(server.json(&["wait", "-t", "2,4", "--any", "--until", "done"])["pane"], 2);
    assert!(server.fails(1, &["wait", "-t", "2,4", "--until", "done"]).contains("pane 4 ended first"));
}

#[test]
fn the_skills_own_example_runs_from_inside_a_pane_without_asking() {
    let server = TestServer::start();
    let skill = server.ok(&["skill"]);
    let example = skill.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    server.script("example", &format!("set -e\n{example}"));
    server.type_line(1, "example >/dev/null; echo status=$?");
    server.wait_for(1, "status=0");
}
