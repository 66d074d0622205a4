//! Text for an agent that is more than a prompt: a shell escape, or an addition to a draft.

use std::fs;

use serde_json::json;

use crate::gate::Inside;
use crate::plugins_probe::assert_has;
use crate::support::{TestServer, eventually};

/// It has a known agent's name, says that it is idle, and keeps what it is sent.
fn open_agent(server: &TestServer) -> String {
    let script = r"stty raw -echo; printf '\033[?2004h\033]7501;state=idle\a'; cat > ~/received.$LOCKPANE_PANE";
    if !server.path("bin/claude").exists() {
        server.script("claude", script);
    }
    let pane = server.open(&["new-tab", "--no-focus", "--", "claude"]);
    server.wait(pane, &["--until", "idle"]);
    let pane = pane.to_string();
    eventually("its screen to be read", || server.ok(&["explain", "-t", &pane]).contains("screen").then_some(()));
    pane
}

fn received(server: &TestServer, pane: &str) -> String {
    server.ok(&["send-keys", "-t", pane, "§"]);
    let read = || fs::read_to_string(server.path(&format!("home/received.{pane}"))).ok();
    eventually("the input", || read()?.strip_suffix('§').map(String::from))
}

#[test]
fn a_shell_escape_to_an_agent_is_judged_as_a_command() {
    let inside = Inside::new("[gate.panes]\npane-input = 'always'");
    let risky = "'git push --force'";
    let ways = [
        "lockpane prompt -t $a '!git push --force'".to_owned(),
        "lockpane prompt -t $a '  !! git push --force'".to_owned(),
        format!("lockpane send-keys -t $a '!'; lockpane prompt -t $a {risky}"),
        format!("lockpane send-keys -t $a '!'; lockpane send-keys -t $a {risky} Enter"),
        // Some agents stay in that mode after the line is cleared or entered.
        format!("lockpane send-keys -t $a '!' C-u {risky} Enter"),
        format!("lockpane prompt -t $a '!ls'; lockpane prompt -t $a {risky}"),
        format!("lockpane send-keys -t $a {risky} Home '!' Enter"),
        "lockpane send-keys -t $a Up Enter".to_owned(),
    ];
    for way in ways {
        let pane = open_agent(&inside.server);
        inside.begin(&format!("a={pane}; {way}"));
        assert_eq!(inside.answer(&["deny"])["pane"].to_string(), pane, "{way}");
        assert_eq!(inside.finish().0, 3, "{way}");
        assert!(!received(&inside.server, &pane).contains("force"), "{way}");
    }

    let pane = open_agent(&inside.server);
    for text in [risky, "'Careful! Do not git push --force'", "'!ls'", r#""That's all (thanks""#] {
        let (status, screen) = inside.run(&format!("lockpane prompt -t {pane} {text}"));
        assert_eq!(status, 0, "{text}: {screen}");
    }
}

#[test]
fn a_prompt_is_refused_while_there_is_a_draft_for_it_to_join() {
    let server = TestServer::start();
    let pane = open_agent(&server);
    let send = |keys: &[&str]| server.ok(&[&["send-keys", "-t", &pane], keys].concat());
    let drafts = [&["half"][..], &["--paste", "one\ntwo"], &["half", "Home", "C-u"], &["a", "b", "BSpace"]];
    for draft in drafts {
        send(draft);
        assert_has(server.fails(1, &["prompt", "-t", &pane, "hello"]), "unsent draft");
        send(&["C-c"]);
    }
    send(&["half"]);
    server.ok(&["restart-server"]);
    server.wait(pane.parse().unwrap(), &["--until", "idle"]);
    assert_has(server.fails(1, &["prompt", "-t", &pane, "hello"]), "unsent draft");
    assert!(!received(&server, &pane).contains("hello"));

    for leaves_none in [&["C-u"][..], &["a", "BSpace"], &["sent", "Enter"], &["Escape"], &["Left", "Tab"]] {
        send(leaves_none);
        server.ok(&["prompt", "-t", &pane, "hello"]);
    }
}

#[test]
fn a_draft_that_the_agent_put_back_by_itself_is_seen_on_its_screen() {
    let server = TestServer::start();
    let script = r#"stty raw -echo; rule=────────────────────
        box() { printf '\e[H\e[2J%s\r\n❯ %s\e7\r\n%s\r\n  ? for shortcuts\e8' $rule "$1" $rule; }
        mkfifo ~/texts; exec 3<>~/texts; box; while read -r text <&3; do box "$text"; done"#;
    server.script("claude", script);
    let pane = server.open(&["new-tab", "--", "claude"]);
    server.wait(pane, &["--until", "idle"]);
    let show = |text: &str| {
        fs::write(server.path("home/texts"), format!("{text}\n")).unwrap();
        server.wait_for(pane, format!("❯ {text}$").replace(" $", "$").as_str());
        let mut socket = server.socket();
        socket.send(json!({ "method": "settle-plugin", "params": { "plugin": "detect" } }));
        socket.next();
    };
    show("the interrupted prompt");
    assert_has(server.fails(1, &["prompt", "-t", &pane.to_string(), "hello"]), "unsent draft");
    show("");
    server.ok(&["prompt", "-t", &pane.to_string(), "hello"]);
}

#[test]
fn enter_is_pressed_again_when_a_plugin_sees_that_it_only_broke_the_line() {
    // The first box has borders, and the second ends at its first empty row.
    for (agent, prompt, border) in [("claude", "❯", "────────────────────"), ("gemini", " >", "▀▀▀▀▀▀▀▀")]
    {
        let server = TestServer::start();
        let script = r#"stty raw -echo; exec 3>received
            box() { printf '\e[H\e[2J%s\r\n%s %b\e7\r\n%s\r\n  ? for shortcuts\e8' $border "$prompt" "$1" $border; }
            take() { dd bs=1 count=$1 >&3 2>/dev/null; }
            box; take 5; box hello; take 1; box 'hello\r\n   '; take 1; box; cat >&3"#;
        server.script(agent, &format!("prompt='{prompt}'; border={border}; {script}"));
        let pane = server.open(&["new-tab", "--", agent]);
        server.wait(pane, &["--until", "idle"]);
        server.ok(&["prompt", "-t", &pane.to_string(), "hello"]);
        server.ok(&["send-keys", "-t", &pane.to_string(), "."]);
        let read = || fs::read_to_string(server.path("home/project/received")).ok().filter(|it| it.ends_with('.'));
        assert_eq!(crate::support::eventually("the last key", read), "hello\r\r.", "{agent}");
    }
}

#[test]
fn a_draft_outlasts_the_keys_that_may_erase_only_some_of_it_or_none() {
    let server = TestServer::start();
    let pane = open_agent(&server);
    let send = |keys: &[&str]| server.ok(&[&["send-keys", "-t", &pane], keys].concat());
    let is_refused = || assert_has(server.fails(1, &["prompt", "-t", &pane, "hello"]), "unsent draft");
    send(&[&"wraps ".repeat(60), "C-u"]);
    is_refused();
    send(&["C-c"]);
    for erased in [&["two words", "C-w", "C-u"][..], &["half", "Home", "End", "C-u"]] {
        send(erased);
        server.ok(&["prompt", "-t", &pane, "hello"]);
    }

    // In a turn, Ctrl-C stops the agent and leaves its box alone.
    let script = r"stty raw -echo; printf '\033]7501;state=working:app=stand-in\a'; cat > /dev/null";
    let working = server.open(&["new-tab", "--", "bash", "-c", script]);
    server.wait(working, &["--until", "working"]);
    server.ok(&["send-keys", "-t", &working.to_string(), "kept", "C-c"]);
    assert_has(server.fails(1, &["prompt", "-t", &working.to_string(), "hello"]), "unsent draft");
}

#[test]
fn a_draft_is_gone_once_the_box_shows_its_hint_again() {
    let server = TestServer::start();
    let script = r#"stty raw -echo; printf '\e]7501;state=idle:app=stand-in\a'
        while printf '\r\e[K> %s\e[%sG' "${text:-Ask me}" $((${#text} + 3)); IFS= read -rN1 key; do
            if [[ $key == $'\x17' ]]; then text=; else text+=$key; fi
        done"#;
    let pane = server.open(&["new-tab", "--", "bash", "-c", script]);
    server.wait(pane, &["--until", "idle"]);
    server.wait_for(pane, "> Ask me");
    let target = pane.to_string();
    server.ok(&["send-keys", "-t", &target, "word"]);
    server.wait_for(pane, "> word");
    assert_has(server.fails(1, &["prompt", "-t", &target, "hello"]), "unsent draft");

    server.ok(&["send-keys", "-t", &target, "C-w"]);
    eventually("a prompt to be taken", || {
        let mut socket = server.socket();
        socket.send(json!({ "method": "prompt", "params": { "pane": pane, "text": ["hello"] } }));
        socket.next().get("result").cloned()
    });
    server.wait_for(pane, "> hello");
}
