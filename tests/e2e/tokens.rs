//! The rights that a plugin lends to a program that it started.

use std::cell::Cell;
use std::fs;

use crate::plugins_probe::assert_has;
use crate::support::{TestServer, eventually};

/// A shell that the probe has started. Pane 1 is in one tab, and pane 2 in another.
struct Program {
    server: TestServer,
    lines_run: Cell<u32>,
}

impl Program {
    fn start(grants: &[&str]) -> Self {
        let server = TestServer::new().config("[plugins.probe]\nprogram = ['bash']").started();
        let server = server.with_probe(&[&["process"], grants].concat());
        server.shell();
        assert_eq!(server.order("process.start bash"), "ok null");
        Self { server, lines_run: Cell::new(0) }
    }

    /// Its id and its secret.
    fn token(&self, rights: &str) -> (String, String) {
        let answer = self.server.order(&format!("process.issue-token 0 {rights}"));
        let (id, secret) = answer.trim_start_matches("ok (").trim_end_matches("\")").split_once(", \"").unwrap();
        (id.into(), secret.into())
    }

    /// Returns what waits for the line's output.
    fn begin(&self, line: &str) -> impl FnOnce() -> String + use<> {
        let file = self.server.path(&format!("output-{}", self.lines_run.replace(self.lines_run.get() + 1)));
        let line = format!("({line}; echo ended) >{} 2>&1 </dev/null\n", file.display());
        self.server.ok(&["probe", "process.write", "0", &line]);
        move || eventually("the line's end", || fs::read_to_string(&file).ok().filter(|text| text.ends_with("ended\n")))
    }

    fn run(&self, line: &str) -> String {
        self.begin(line)()
    }
}

#[test]
fn a_token_makes_a_descendant_somebody_and_is_worth_nothing_elsewhere() {
    let program = Program::start(&["pane-read"]);
    let (id, token) = program.token("probe pane-read 1");
    let with_token = |words: &str| program.run(&format!("LOCKPANE_TOKEN={token} lockpane {words}"));
    assert_has(program.run("lockpane probe types.caller"), "is in none of this session's panes");
    assert_has(program.run("LOCKPANE_TOKEN=other lockpane probe types.caller"), "was not issued to this program");
    assert_has(with_token("probe types.caller"), r#"ok ("helper (run by probe)", Some(1), false)"#);
    assert_has(with_token("probe for-caller pane-read.read-screen 1"), "ok Screen");
    assert_has(with_token("worktree list"), "has not given helper the right to run `lockpane worktree`");
    assert_has(program.server.ok(&["audit", "--json"]), r#""subject":"program:probe/helper""#);

    program.server.type_line(2, &format!("LOCKPANE_TOKEN={token} lockpane probe types.caller"));
    program.server.wait_for(2, r#"ok \("pane 2""#);

    assert_eq!(program.server.order(&format!("process.revoke-token 0 {id}")), "ok ()");
    assert_has(with_token("probe types.caller"), "has been revoked");
    program.server.order("process.start bash");
    let (_, others) = program.token("probe pane-read 1");
    program.server.order("process.start bash");
    assert_has(program.run(&format!("LOCKPANE_TOKEN={others} lockpane probe types.caller")), "was not issued");
}

#[test]
fn lent_rights_are_those_named_and_never_more_than_the_plugins_own() {
    let program = Program::start(&["pane-read", "pane-input", "pane-control"]);
    let server = &program.server;
    assert_has(
        server.order("process.set-rights 0 probe pane-input"),
        "invalid: a program cannot be given `pane-input`",
    );
    server.order("process.set-rights 0 probe pane-read,pane-control,workspace 1");
    assert_has(program.run("lockpane capture-pane -t 1"), "test$");
    assert_has(program.run("lockpane send-keys -t 1 x"), "has not given helper the right to pane-input");
    assert_has(program.run("lockpane kill-server"), "has not given helper the right to administer");
    assert_has(program.run("lockpane probe types.may-use pane-read ';' types.may-use workspace"), "ok true\nok false");

    for line in ["lockpane capture-pane -t 2", "lockpane new-tab"] {
        let output = program.begin(line);
        server.ok(&["deny", &server.next_approval()["id"].to_string()]);
        assert_has(output(), "the person said no");
    }
    server.ok(&["plugin", "revoke", "probe", "pane-read"]);
    assert_has(program.run("lockpane capture-pane -t 1"), "probe has no pane-read grant");
    server.order("process.set-rights 0");
    assert_has(program.run("lockpane probe types.caller"), "is in none of this session's panes");
}

#[test]
fn a_programs_hook_is_judged_and_leaves_the_panes_state_alone() {
    let program = Program::start(&[]);
    let server = &program.server;
    server.order("process.set-rights 0 hook  1");
    let hook = |moment: &str, command: &str| {
        let call = serde_json::json!({ "tool_name": "Bash", "tool_input": { "command": command } });
        format!("echo '{call}' | lockpane hook claude {moment}; echo status-$?")
    };
    assert_eq!(program.run(&hook("start", "")), "status-0\nended\n");
    assert_eq!(program.run(&hook("tool", "ls")), "status-0\nended\n");

    let output = program.begin(&hook("tool", "git push --force"));
    let request = server.next_approval();
    assert_eq!(request["subject"], "program:probe/helper");
    assert!(server.pane(1)["state"].is_null());
    server.ok(&["deny", &request["id"].to_string()]);
    assert_has(output(), "the person said no");
}
