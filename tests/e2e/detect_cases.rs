//! Faults that people have met with agents in other multiplexers, each with a stand-in that only draws.

use serde_json::json;

use crate::support::{TestServer, eventually};

/// A frame has no line feed, at which bash would cut its write in two.
const DRAWING: &str = r#"stty -echo; rule=────────────────────
box() { printf '\e[H\e[2J%b\eE%s\eE❯ %s\eE%s\eE  ? for shortcuts' "$1" $rule "$2" $rule; }
glyphs=(◰ ◳ ◲ ◱); spin() { box "$1\eE${glyphs[frame++ % 4]} Reticulating"; }"#;

fn claude(server: &TestServer, script: &str) -> u32 {
    server.script("claude", &format!("{DRAWING}\n{script}"));
    server.open(&["new-tab", "--no-focus", "--", "claude"])
}

/// Every state that pane 2 has been in, up to `last`.
fn states_until(server: &TestServer, last: &str) -> Vec<String> {
    let events = server.spawn(&["listen", "--event", "agent.state", "-t", "2", "--after", "0"]);
    let all = std::iter::repeat_with(|| events.next_json()["data"]["state"].as_str().unwrap().to_owned());
    let mut states = Vec::new();
    for state in all.skip_while(|state| state == "unknown") {
        states.push(state);
        if states.last().unwrap() == last {
            break;
        }
    }
    states
}

#[test]
fn a_prompt_is_waited_for_and_not_sent_again_when_its_spinner_comes_six_seconds_late() {
    let server = TestServer::start();
    let turn = "echo \"$line\" >>took; sleep 6; for _ in {1..10}; do spin; sleep .1; done; box Finished.";
    claude(&server, &format!("box; while read -r line; do {turn}; done"));
    server.wait(2, &["--until", "idle"]);
    assert_eq!(server.ok(&["prompt", "-t", "2", "--wait", "--timeout", "30", "go"]), "done\n");
    assert_eq!(std::fs::read_to_string(server.path("home/project/took")).unwrap(), "go\n");
}

#[test]
fn prose_or_a_draft_that_asks_something_takes_a_prompt_and_a_strange_menu_does_not() {
    let server = TestServer::start();
    for draft in ["", "Do you want to proceed?"] {
        let asking = format!("box 'Would you like to open a PR? Say yes and I will.' '{draft}'");
        let pane = claude(&server, &format!("{asking}; read -r line; box \"took $line\"; read -r"));
        server.wait(pane, &["--until", "idle"]);
        server.ok(&["prompt", "-t", &pane.to_string(), "yes"]);
        server.wait_for(pane, "took yes");
    }
    let pane =
        claude(&server, r"printf 'Pick a flavour\n❯ 1. Mild\n  2. Hot\n\nSpace locks it in, Q backs out'; read -r");
    server.wait(pane, &["--until", "blocked"]);
    assert!(server.fails(1, &["prompt", "-t", &pane.to_string(), "yes"]).contains("would answer its dialog"));
}

#[test]
fn a_spinner_title_that_was_set_once_is_not_work() {
    let server = TestServer::start();
    claude(&server, r"printf '\e]2;◐ Claude Code\a'; box; read -r");
    assert_eq!(states_until(&server, "idle"), ["idle"]);
}

#[test]
fn frames_that_clear_and_redraw_under_a_question_make_one_transition() {
    let server = TestServer::start();
    // A file ends the turn, because bash can lose a line that comes just as a `read` times out.
    let frame = r"printf '\e[H\e[2J'; read -rt .02; spin 'Do you want to proceed? [y/n]'; read -rt .02";
    let script = format!(
        "box; read -r; until [[ -e stop ]]; do {frame}; ((frame == 100)) && touch drawn; done; box Finished.; read -r"
    );
    claude(&server, &script);
    server.wait(2, &["--until", "idle"]);
    server.type_line(2, "");
    eventually("a hundred frames", || server.path("home/project/drawn").exists().then_some(()));
    assert_eq!(server.pane(2)["state"], "working");
    server.write("home/project/stop", "");
    assert_eq!(states_until(&server, "done"), ["idle", "working", "done"]);
}

/// `tests/bench/agent_states.py` measures the share of a core. This shows why it is nothing: no thread ever wakes.
#[cfg(target_os = "linux")]
#[test]
fn twenty_idle_agents_never_wake_the_server_however_many_processes_there_are() {
    use std::time::{Duration, Instant};

    const STILLNESS: Duration = Duration::from_secs(3);

    let server = TestServer::start();
    server.script("claude", &format!("{DRAWING}\nbox \"$(seq -f '%0100g' 35)\"; read -r"));
    let panes = [(); 20].map(|()| server.open(&["new-tab", "--", "claude"]));
    panes.iter().for_each(|&pane| drop(server.wait(pane, &["--until", "idle"])));
    server.type_line(1, "(for _ in {1..1000}; do sleep 600 & done); echo asleep-$?");
    server.wait_for(1, "asleep-0");

    let threads = format!("/proc/{}/task", server.json(&["info"])["server_pid"]);
    let switches = || -> Vec<String> {
        let each = std::fs::read_dir(&threads).unwrap().flatten();
        let statuses: String = each.flat_map(|thread| std::fs::read_to_string(thread.path().join("status"))).collect();
        statuses.lines().filter(|line| line.contains("ctxt_switches")).map(String::from).collect()
    };
    let mut last = (switches(), Instant::now());
    assert!(!last.0.is_empty());
    eventually("the server to lie still", || {
        let now = switches();
        if now != last.0 {
            last = (now, Instant::now());
        }
        (last.1.elapsed() > STILLNESS).then_some(())
    });
    assert_eq!(
        server.json(&["agents"]).as_array().unwrap().iter().filter(|it| it["state"] == json!("idle")).count(),
        20
    );
}
