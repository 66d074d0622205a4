//! The `detect` plugin in a real session, with scripts that stand in for agents.

use serde_json::Value;

use crate::support::{TestServer, eventually};

/// Draws the screen that each line of input names, and sends any other line as an OSC sequence.
const STAND_IN: &str = r#"
stty -echo
rule=────────────────────
box() { printf '\e[H\e[2J%b\n%s\n❯ \n%s\n  ? for shortcuts' "$1" $rule $rule; }
box 'Would you like to open a PR? Say yes and I will.'
while read -r line; do
    case $line in
        work) frame=0; until read -rt 0.1; do box "◰ Reticulating $((frame++))"; done; box Finished. ;;
        ask) printf '\e[H\e[2J Do you want to create a.txt?\n ❯ 1. Yes\n   2. No\n' ;;
        odd) printf '\e[H\e[2JBEEP BOOP' ;;
        reset) printf '\ec' ;;
        quit) exit ;;
        *) printf '\e]%s\a' "$line" ;;
    esac
done"#;

fn running(name: &str) -> TestServer {
    let server = TestServer::start();
    server.script(name, STAND_IN);
    server.type_line(1, name);
    server.wait_for(1, "for shortcuts");
    server
}

/// Waits until `agents` lists pane 1 as `AGENT STATE SOURCE`, or as nothing, and returns its row.
#[track_caller]
fn listed_as(server: &TestServer, expected: &str) -> Value {
    eventually(&format!("pane 1 listed as `{expected}`"), || {
        let row = server.json(&["agents"]).as_array()?.iter().find(|row| row["pane"] == 1).cloned().unwrap_or_default();
        let words: Vec<_> = ["agent", "state", "source"].iter().filter_map(|key| row[key].as_str()).collect();
        (words.join(" ") == expected).then_some(row)
    })
}

#[test]
fn an_agent_is_followed_by_its_screen_until_it_exits() {
    let server = running("claude");
    listed_as(&server, "claude idle screen");
    server.type_line(1, "work");
    server.wait(1, &["--until", "working"]);
    server.type_line(1, "");
    server.wait(1, &["--until", "done"]);

    server.type_line(1, "ask");
    server.wait(1, &["--until", "blocked"]);
    assert_eq!(listed_as(&server, "claude needs-approval screen")["summary"], "Do you want to create a.txt?");
    let explained = server.ok(&["explain", "-t", "1"]);
    assert!(explained.contains("bundled rule `permission`"), "{explained}");

    server.type_line(1, "odd");
    listed_as(&server, "claude unknown screen");
    server.type_line(1, "quit");
    listed_as(&server, "");
}

#[test]
fn a_declared_state_wins_until_the_screen_leaves_it_behind() {
    let server = running("codex");
    server.type_line(1, "work");
    listed_as(&server, "codex working screen");
    server.type_line(1, "\r7501;state=done");
    listed_as(&server, "codex done declared");
    server.type_line(1, "ask");
    listed_as(&server, "codex needs-approval screen");
    let explained = server.ok(&["explain", "-t", "1"]);
    assert!(explained.contains("state=done, which is stale"), "{explained}");
}

#[test]
fn any_program_is_an_agent_while_it_declares_a_state() {
    let server = running("deploy");
    let warp = r#"777;notify;warp://cli-agent;{"agent":"w","event":"question_asked","summary":"a; b; c"}"#;
    let cases = [
        ("7501;state=blocked:kind=permission:app=ship:msg=R28/", "ship needs-approval declared", "Go?", "reset"),
        ("7501;state=working:app=ship:title=R28/", "ship working declared", "Go?", "133;A"),
        (warp, "w needs-input declared", "a; b; c", "reset"),
        ("21337;status=working;detail=Tests", "agent working declared", "Tests", "21337;status="),
        ("26;CodeAgent=o;Status=error;Detail=no-key", "o error declared", "no-key", "quit"),
    ];
    for (sequence, listed, summary, ending) in cases {
        server.type_line(1, sequence);
        assert_eq!(listed_as(&server, listed)["summary"], summary);
        server.type_line(1, ending);
        listed_as(&server, "");
    }
}

#[test]
fn a_progress_bar_or_an_agents_name_as_an_argument_makes_no_agent() {
    let server = TestServer::start();
    server.script("build", r"printf '\e]9;4;3\abuilding'; read -r");
    server.script("claude", STAND_IN);
    server.type_line(1, "build claude");
    server.wait_for(1, "building");

    // The plugin hears events in order, so by the time it knows the second pane it has heard all from the first.
    let second = server.open(&["new-tab", "--", "claude"]);
    server.wait(second, &["--until", "idle"]);
    assert_eq!(server.json(&["agents"]).as_array().unwrap().len(), 1);
}

#[test]
fn an_agent_comes_and_goes_inside_a_wrapper_that_stays() {
    let server = TestServer::start();
    server.script("gemini", STAND_IN);
    server.script("wrapper", "gemini; echo left; read -r");
    server.type_line(1, "wrapper");
    listed_as(&server, "gemini idle screen");
    server.type_line(1, "7501;state=error:app=gemini");
    listed_as(&server, "gemini error declared");
    server.type_line(1, "quit");
    listed_as(&server, "");
}

#[test]
fn each_grant_costs_only_what_it_covers_and_brings_it_back() {
    let server = running("claude");
    server.type_line(1, "ask");
    let unknown = "claude unknown screen";
    for (capability, without) in [("status", ""), ("workspace", ""), ("pane-read", unknown), ("events", unknown)] {
        listed_as(&server, "claude needs-approval screen");
        server.ok(&["plugin", "revoke", "detect", capability]);
        listed_as(&server, without);
        server.ok(&["plugin", "grant", "detect", capability]);
    }
    listed_as(&server, "claude needs-approval screen");
    server.type_line(1, "work");
    listed_as(&server, "claude working screen");
}

#[test]
fn a_plugin_that_starts_late_learns_what_was_declared() {
    let server = running("claude");
    server.type_line(1, "odd\r7501;state=blocked:kind=question");
    listed_as(&server, "claude needs-input declared");
    server.ok(&["plugin", "revoke", "detect", "status"]);
    assert!(server.pane(1)["state"].is_null());
    server.ok(&["plugin", "grant", "detect", "status"]);
    listed_as(&server, "claude needs-input declared");
    server.ok(&["plugin", "disable", "detect"]);
    listed_as(&server, "");
    server.ok(&["plugin", "enable", "detect"]);
    listed_as(&server, "claude needs-input declared");
}

#[test]
fn a_flood_of_declarations_ends_in_the_last_one() {
    let server = TestServer::start();
    let flood = r"printf '\e]7501;state=working:app=a:progress=%s\a' {1..20000}";
    server.script("flood", &format!(r"{flood}; printf '\e]7501;state=error:app=a\a'; read -r"));
    server.type_line(1, "flood");
    listed_as(&server, "a error declared");
}

#[test]
fn a_file_of_the_persons_adds_an_agent_while_it_runs() {
    let server = running("wren");
    let rule = "[[rule]]\nid = 'beep'\nstate = 'error'\nregion = 'dialog'\nmatch = 'BEEP'\n";
    server.write("lp/plugins/detect/broken.toml", rule.replace("BEEP", "("));
    let file = server.write("lp/plugins/detect/wren.toml", "");
    listed_as(&server, "wren idle screen");
    let plugins = server.ok(&["plugin", "list"]);
    assert!(plugins.contains("broken.toml:5: rule[0].match"), "{plugins}");

    server.type_line(1, "odd");
    server.write("lp/plugins/detect/wren.toml", rule);
    listed_as(&server, "wren error screen");
    std::fs::remove_file(file).unwrap();
    listed_as(&server, "");
}
