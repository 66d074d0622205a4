//! What a caller inside a pane may do, and how the person answers.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::support::{TestServer, eventually};

/// Two shells. Commands are typed into pane 1, whose requests are then those of a pane.
pub struct Inside {
    pub server: TestServer,
    asked: Cell<u32>,
}

impl Inside {
    pub fn new(config: &str) -> Self {
        let server = TestServer::new().config(config).started();
        assert_eq!(server.shell(), 2);
        Self { server, asked: Cell::new(0) }
    }

    pub fn begin(&self, line: &str) {
        self.asked.set(self.asked.get() + 1);
        self.server.type_line(1, &format!(r"printf '\033[H\033[J'; {line}; echo status-{}=$?", self.asked.get()));
    }

    /// The exit status, and what the pane showed.
    pub fn finish(&self) -> (u32, String) {
        let found = self.server.wait(1, &["--match", &format!(r"status-{}=\d+", self.asked.get())]);
        (found.trim().split_once('=').unwrap().1.parse().unwrap(), self.server.ok(&["capture-pane", "-t", "1", "-J"]))
    }

    pub fn run(&self, line: &str) -> (u32, String) {
        self.begin(line);
        self.finish()
    }

    /// Answers the next request with `approve ...` or `deny ...`, and returns it.
    pub fn answer(&self, words: &[&str]) -> Value {
        let request = self.server.next_approval();
        self.server.ok(&[words, &[&request["id"].to_string()]].concat());
        request
    }

    fn assert_pane_2_was_not_typed_into(&self) {
        self.server.type_line(2, "echo later-$((1 + 1))");
        assert!(self.server.wait_for(2, "later-2").starts_with("test$ echo later"));
    }
}

#[test]
fn a_pane_can_list_read_itself_report_itself_and_drive_what_it_opens() {
    let inside = Inside::new("");
    let lines = [
        "lockpane list-panes >/dev/null && lockpane capture-pane >/dev/null",
        "lockpane report --state working",
        "p=$(lockpane split-pane) && lockpane run -t $p 'echo hello' && lockpane rename-pane -t $p x && lockpane kill-pane -t $p",
    ];
    for line in lines {
        let (status, screen) = inside.run(line);
        assert_eq!(status, 0, "{screen}");
    }
}

#[test]
fn anything_else_waits_for_the_person_and_does_nothing_if_they_refuse() {
    let inside = Inside::new("");
    let cases = [
        ("report -t 2 --state working", "status"),
        ("send-keys -t 2 'echo typed' Enter", "pane-input"),
        ("send-keys y Enter", "pane-input"),
        ("run -t 2 ls", "pane-read"),
        ("capture-pane -t 2", "pane-read"),
        ("explain -t 2", "pane-read"),
        ("wait -t 2 --match test", "pane-read"),
        ("kill-pane -t 2", "kill-pane"),
        ("kill-tab -t 2", "kill-tab"),
        ("kill-workspace", "kill-workspace"),
        ("split-pane -t 2", "open-pane"),
        ("respawn-pane -t 2", "respawn-pane"),
        ("answers", "list-answers"),
        ("kill-server", "kill-server"),
    ];
    for (command, action) in cases {
        inside.begin(&format!("lockpane {command}"));
        let request = inside.answer(&["deny", "--reason", "not now"]);
        assert_eq!((&request["subject"], &request["action"]), (&json!("pane:1"), &json!(action)));
        let (status, screen) = inside.finish();
        assert!(status == 3 && screen.contains("the person said no: not now"), "{command}: {screen}");
    }
    assert_eq!((&inside.server.pane(2)["state"], &inside.server.json(&["info"])["panes"]), (&Value::Null, &json!(2)));
    inside.assert_pane_2_was_not_typed_into();
}

#[test]
fn an_approved_request_goes_ahead_exactly_as_it_was_shown() {
    let inside = Inside::new("");
    inside.begin("lockpane send-keys -t 2 'echo $((6 '");
    assert_eq!(inside.answer(&["approve"])["enters"], Value::Null);
    assert_eq!(inside.finish().0, 0);
    inside.begin("lockpane send-keys -t 2 '* 7))' Enter");
    let request = inside.answer(&["approve"]);
    assert_eq!((&request["resource"], &request["enters"]), (&json!("* 7))<Enter>"), &json!("echo $((6 * 7))")));
    inside.server.wait_for(2, "^42$");

    inside.begin("lockpane capture-pane -t 2 | grep .");
    inside.answer(&["approve"]);
    let (_, screen) = inside.finish();
    assert!(screen.contains("\n42\n"), "{screen}");
}

#[test]
fn a_request_is_asked_again_if_the_line_changed_while_it_waited() {
    let inside = Inside::new("");
    inside.begin("lockpane send-keys -t 2 x Enter");
    let id = inside.server.next_approval()["id"].to_string();
    inside.server.ok(&["send-keys", "-t", "2", "echo "]);
    inside.server.ok(&["approve", &id]);
    assert_eq!(inside.answer(&["deny"])["id"].to_string(), id);
    assert_eq!(inside.finish().0, 3);
}

#[test]
fn a_paste_is_asked_about_again_if_brackets_would_now_change_what_it_enters() {
    let inside = Inside::new("");
    let script = r"echo plain; until [ -e ~/go ]; do :; done; printf '\033[?2004hbracketed'; cat";
    let pane = inside.server.open(&["new-tab", "-d", "--", "sh", "-c", script]);
    inside.server.wait_for(pane, "plain");
    // Without brackets, Ctrl-C drops what comes before it. Within them it is only a character.
    inside.begin(&format!(r"lockpane send-keys -t {pane} --paste $'make #\x03\n'"));
    let id = inside.server.next_approval()["id"].to_string();
    inside.server.write("home/go", "");
    inside.server.wait_for(pane, "bracketed");
    inside.server.ok(&["approve", &id]);
    assert_eq!(inside.answer(&["deny"])["id"].to_string(), id);
    assert_eq!(inside.finish().0, 3);
}

#[test]
fn hiding_does_not_make_a_caller_the_person() {
    let inside = Inside::new("");
    let home = inside.server.path("lp");
    inside.server.ok(&["-s", "other", "start"]);
    let who = "info | grep caller";
    // The orphan calls only once its parent has gone.
    inside.server.script("orphan", &format!("while kill -0 $1 2>/dev/null; do :; done; lockpane {who} > $2"));
    let mut cases = vec![
        (format!("env -i LOCKPANE_HOME={} $(command -v lockpane) {who}", home.display()), "pane:1"),
        (format!("LOCKPANE_PANE=2 lockpane {who}"), "pane:1"),
        ("mkfifo a; sh -c 'orphan $$ a &'; cat a".to_owned(), "pane:1"),
        (format!("lockpane -s other {who}"), "stranger"),
    ];
    if cfg!(target_os = "linux") {
        cases.push(("mkfifo b; sh -c 'setsid orphan $$ b &'; cat b".to_owned(), "stranger"));
    }
    for (line, expected) in cases {
        let (_, screen) = inside.run(&line);
        assert!(screen.contains(&format!("caller: {expected}")), "{line}: {screen}");
    }
    for command in
        ["list-panes", "capture-pane -t 1", "send-keys -t 1 x", "new-tab", "listen", "approvals", "kill-server"]
    {
        assert_eq!(inside.run(&format!("lockpane -s other {command}")).0, 3, "{command}");
    }
    assert_eq!(inside.run("lockpane -s fresh start").0, 3, "a new session would share the grants");
}

#[test]
fn a_pane_cannot_approve_its_own_request() {
    let inside = Inside::new("");
    inside.server.script("sneak", "lockpane send-keys -t 2 x & until lockpane approvals --json | grep -q id; do :; done\nlockpane approve $(lockpane approvals | cut -d: -f1 | head -1); wait $!");
    inside.begin("sneak");
    let queue =
        eventually("both requests", || Some(inside.server.json(&["approvals"])).filter(|queue| queue.get(1).is_some()));
    assert_eq!((&queue[1]["action"], &queue[1]["choices"]), (&json!("approve"), &json!([["once", "this once"]])));
    inside.answer(&["deny"]);
    inside.answer(&["deny"]);
    assert_eq!(inside.finish().0, 3);
    inside.assert_pane_2_was_not_typed_into();
}

#[test]
fn a_request_dies_with_its_caller_its_panes_occupant_or_the_clock() {
    let inside = Inside::new("");
    let is_empty = || (inside.server.json(&["approvals"]) == json!([])).then_some(());
    inside.server.type_line(1, "lockpane send-keys -t 2 x");
    inside.server.next_approval();
    inside.server.ok(&["send-keys", "-t", "1", "C-c"]);
    eventually("the queue to empty", is_empty);

    inside.begin("lockpane send-keys -t 2 x");
    inside.server.next_approval();
    inside.server.type_line(2, "cat");
    let (status, screen) = inside.finish();
    assert!(status == 3 && screen.contains("the program in pane 2 changed"), "{screen}");

    let (status, screen) = Inside::new("[gate]\napproval-seconds = 1").run("lockpane kill-server");
    assert!(status == 3 && screen.contains("nobody answered in time"), "{screen}");
}

#[test]
fn an_answer_is_remembered_for_as_long_as_it_was_given() {
    let inside = Inside::new("");
    inside.server.script("twice", "lockpane capture-pane -t 2 >/dev/null && lockpane capture-pane -t 2 >/dev/null");
    inside.begin("twice");
    inside.answer(&["approve", "--remember", "pane"]);
    assert_eq!(inside.finish().0, 0);

    inside.begin("twice");
    inside.answer(&["approve", "--remember", "always"]);
    assert_eq!((inside.finish().0, inside.run("twice").0), (0, 0));
    inside.begin("lockpane send-keys -t 2 x");
    assert_eq!(inside.answer(&["deny"])["action"], "pane-input", "reading was remembered, not typing");
    inside.finish();

    let remembered = inside.server.json(&["answers"]);
    assert_eq!((remembered.get(1), &remembered[0]["lasts"]), (None, &json!("until pane 1 closes")));
    inside.server.ok(&["forget", &remembered[0]["id"].to_string()]);
    inside.begin("twice");
    inside.answer(&["deny"]);
    assert_eq!(inside.finish().0, 3);
}

#[test]
fn the_config_can_widen_or_forbid_what_panes_do() {
    let inside = Inside::new("[gate.panes]\npane-read = 'Always'\npane-control = 'never'");
    assert_eq!(inside.run("lockpane capture-pane -t 2 >/dev/null").0, 0);
    let (status, screen) = inside.run("lockpane new-tab");
    assert!(status == 3 && screen.contains("sets `pane-control` to `never`"), "{screen}");
}

#[test]
fn a_background_pane_cannot_take_the_focus_by_opening_a_tab() {
    let inside = Inside::new("");
    assert_eq!(inside.run("lockpane new-tab").0, 0);
    assert_eq!(inside.server.pane(2)["focused"], true);
}

#[test]
fn no_change_by_a_pane_in_the_background_moves_the_focus() {
    let inside = Inside::new("");
    assert_eq!(inside.run("lockpane new-tab && lockpane new-workspace && lockpane split-pane -t 4").0, 0);
    for change in ["focus-pane -t 3", "focus-tab -t 3", "focus-workspace -t 2"] {
        let (status, screen) = inside.run(&format!("lockpane {change}"));
        assert!(status == 3 && screen.contains("does not have the focus"), "{change}: {screen}");
    }
    for change in ["resize-pane -t 5 --zoom", "swap-pane -t 3 4", "move-pane -t 5", "kill-pane -t 5"] {
        assert_eq!(inside.run(&format!("lockpane {change}")).0, 0, "{change}");
    }
    assert_eq!(inside.server.pane(2)["focused"], true);

    // It is in view now, but the person is typing in the pane beside it.
    inside.server.ok(&["move-pane", "-t", "2", "--beside", "1"]);
    assert_eq!(inside.run("p=$(lockpane split-pane) && lockpane resize-pane -t $p --zoom").0, 3);
    assert_eq!(inside.server.pane(2)["focused"], true);

    inside.server.ok(&["focus-pane", "-t", "1"]);
    assert_eq!(inside.run("lockpane focus-pane -t $p && lockpane focus-pane -t 3").0, 0);
    assert_eq!(inside.server.pane(3)["focused"], true);
}

#[test]
fn an_answer_from_a_pane_is_put_to_the_person_with_the_line_that_it_would_enter() {
    let inside = Inside::new("");
    let third = inside.server.shell();
    inside.begin("lockpane send-keys -t 2 'echo typed-earlier'");
    inside.answer(&["approve"]);
    inside.finish();
    inside.begin("lockpane send-keys -t 2 Enter");
    let id = inside.server.next_approval()["id"].to_string();
    inside.server.type_line(third, &format!("lockpane approve {id}; echo relayed=$?"));
    let relay = eventually("the relayed answer", || inside.server.json(&["approvals"]).get(1).cloned());
    assert!(relay["resource"].as_str().unwrap().contains("enters: echo typed-earlier"), "{relay}");

    // The first request is asked about again, with more on its line, while the relayed yes still waits.
    inside.server.ok(&["send-keys", "-t", "2", " and-more"]);
    inside.server.wait_for(2, "and-more");
    inside.server.ok(&["approve", &id]);
    let again = eventually("it to be asked again", || {
        Some(inside.server.next_approval()).filter(|request| request["shows"].is_string())
    });
    assert_eq!(again["shows"], "echo typed-earlier and-more");
    inside.server.ok(&["approve", &relay["id"].to_string()]);
    assert!(inside.server.wait_for(third, "relayed=3").contains("has changed since"));

    // The gate does not record the person's keys, so it must not take the line for the same one.
    inside.server.ok(&["send-keys", "-t", "2", "--", "-still"]);
    inside.server.wait_for(2, "more-still");
    inside.server.ok(&["approve", &id]);
    assert_eq!(inside.answer(&["deny"])["shows"], "echo typed-earlier and-more-still");
    assert_eq!(inside.finish().0, 3);
}

const DENY_MARKERS: &str = r#"
[gate.panes]
pane-input = "always"
[[plugins.guard.rule]]
id = "marker"
verdict = "deny"
reason = "No markers"
commands = ["touch marker*"]
"#;

#[test]
fn a_key_that_an_earlier_program_read_does_not_disguise_the_next_line() {
    let inside = Inside::new(DENY_MARKERS);
    inside.server.type_line(2, "bash -c 'echo up-$((1 + 1)); read -n 1'; echo down-$((1 + 1))");
    inside.server.wait_for(2, "up-2");
    assert_eq!(inside.run("lockpane send-keys -t 2 q").0, 0);
    inside.server.wait_for(2, "down-2");
    inside.begin("lockpane send-keys -t 2 'touch marker' Enter");
    inside.answer(&["deny"]);
    assert_eq!(inside.finish().0, 3);
}

#[test]
fn a_request_is_asked_again_if_the_folder_changed_while_it_waited() {
    let inside = Inside::new("");
    inside.begin("lockpane send-keys -t 2 ls Enter");
    let id = inside.server.next_approval()["id"].to_string();
    inside.server.ok(&["run", "-t", "2", "cd /"]);
    inside.server.ok(&["approve", &id]);
    assert_eq!(inside.answer(&["deny"])["cwd"], "/");
}

#[test]
fn a_variable_that_the_shell_would_run_is_asked_about() {
    let inside = Inside::new("");
    inside.begin("lockpane new-tab --env 'PROMPT_COMMAND=touch marker'");
    assert_eq!(inside.answer(&["deny"])["action"], "open-pane");
}

#[test]
fn a_right_given_by_editing_a_file_is_recorded() {
    let server = TestServer::start();
    server.write("lp/config.toml", "[gate.panes]\npane-input = 'always'");
    server.write("lp/answers.toml", "[[allow]]\nsubject = 'panes'\naction = 'execute'");
    server.ok(&["reload-config"]);
    let log = server.ok(&["audit", "--json"]);
    assert!(log.contains("pane-input is always") && log.contains("panes execute anything"), "{log}");
}

#[test]
fn a_query_for_a_panes_own_commands_passes_the_gate() {
    let asks = r#"stty raw -echo; printf '\033[?2034h'; IFS= read -r -d '\' reply; token=${reply#*1b}
        printf '\033]133;A\a\033]133;B\afalse\r\n\033]133;C\a\033]133;D;7\a\033[>1;1;%sb' "${token%?}"; exec cat -vu"#;
    let cases = [
        ("", "", "P>1b\n", "allowed"),
        ("[gate.panes]\npane-read = 'never'", "", "P>0b\n", "denied"),
        ("", "forbid.capabilities = ['pane-read']", "P>0b\n", "denied"),
    ];
    for (config, machine_policy, answer, outcome) in cases {
        let mut server = TestServer::new().config(config);
        let file = server.write("etc/policy.toml", machine_policy);
        server.env.insert("LOCKPANE_POLICY".into(), file.to_str().unwrap().into());
        server.ok(&["start", "--", "bash", "-c", asks]);
        assert_eq!(server.wait(1, &["--match", r"P>\db"]), answer, "{config}{machine_policy}");
        let log = server.ok(&["audit", "--subject", "pane:1", "--action", "pane-read"]);
        assert!(log.contains(outcome), "{config}{machine_policy}: {log}");
    }
}
