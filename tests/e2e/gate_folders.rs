//! Which folder a line is judged in, which one is the project, and which one a pane counts as being in.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::gate::Inside;
use crate::hooks::answer;
use crate::hooks_stand_in::{Call, StandIn};
use crate::plugins_probe::assert_has;
use crate::support::{TestServer, eventually};

fn make_repository(server: &TestServer, name: &str) {
    fs::create_dir_all(server.path(name)).unwrap();
    server.git_in(name, &["init"]);
    server.git_in(
        name,
        &["-c", "user.name=Test", "-c", "user.email=test@example.test", "commit", "--allow-empty", "-m", "Begin"],
    );
}

fn call_in(agent: &StandIn, cwd: &Path, line: &str) -> Call {
    let payload = json!({ "tool_name": "Bash", "tool_input": { "command": line }, "cwd": cwd });
    agent.run(&agent.command("tool"), payload.to_string())
}

#[track_caller]
fn assert_is_asked_about(server: &TestServer, call: Call, why: &str) {
    assert_has(&answer(server, &["deny"])["reason"], why);
    assert_eq!(call.finish().status, 2);
}

#[test]
fn a_folder_that_a_call_names_is_not_the_project() {
    let server = TestServer::start();
    server.write("home/Documents/keep/letter", "");
    server.write("home/project/src/main.rs", "");
    make_repository(&server, "home/other");
    std::os::unix::fs::symlink(server.path("home/Documents"), server.path("home/project/papers")).unwrap();
    let agent = StandIn::start(&server, "codex");
    call_in(&agent, &server.path("home/project/src"), "rm -r keep").says_nothing();
    for folder in ["home/Documents", "home/other", "home/project/../Documents", "home/project/papers"] {
        assert_is_asked_about(&server, call_in(&agent, &server.path(folder), "rm -r keep"), "outside the project");
    }

    // The agent's own process moves there too, and then the server is replaced.
    server.type_line(agent.pane, "cd ~/Documents; echo moved-$((1 + 1))");
    server.wait_for(agent.pane, "moved-2");
    for _ in 0..2 {
        let call = call_in(&agent, &server.path("home/Documents"), "rm -r keep");
        assert_is_asked_about(&server, call, "outside the project");
        call_in(&agent, &server.path("home/project"), "rm -r build").says_nothing();
        server.ok(&["restart-server"]);
    }
}

#[test]
fn the_project_takes_in_its_repositorys_worktrees_and_keeps_its_rules_elsewhere() {
    let server = TestServer::start();
    for name in ["home/project", "home/project/vendor/lib", "home/other"] {
        make_repository(&server, name);
    }
    server.git(&["worktree", "add", "../task"]);
    let rule = |program| format!("[[rule]]\nid = 'no'\nreason = 'Not {program}'\ncommands = ['{program}']");
    server.write("home/project/.lockpane/guard.toml", rule("make"));
    server.write("home/other/.lockpane/guard.toml", rule("cargo"));
    let agent = StandIn::start(&server, "claude");
    let call = |folder, line| call_in(&agent, &server.path(folder), line);

    call("home/task", "rm -r build ../project/build").says_nothing();
    call("home/project", "rm -r ../task/build").says_nothing();
    assert_is_asked_about(&server, call("home/project", "rm -r ../task"), "the whole project");
    assert_is_asked_about(&server, call("home/project/vendor/lib", "rm -r .git"), "history");
    assert_is_asked_about(&server, call("home/other", "make"), "Not make");
    assert_is_asked_about(&server, call("home/other", "cargo test"), "Not cargo");
}

#[test]
fn an_agent_behind_a_wrapper_that_moves_has_its_project_where_it_starts() {
    let server = TestServer::start();
    server.write("home/other/file", "");
    server.ok(&["integrate", "claude", "--yes"]);
    StandIn::install(&server, "claude");
    for line in ["read; cd ~/other; exec claude", "read; cd ~/other; claude; echo over"] {
        let pane = server.open(&["new-tab", "--", "bash", "-c", line]);
        server.type_line(pane, "");
        let agent = StandIn::in_pane(&server, "claude", pane);
        call_in(&agent, &server.path("home/other"), "rm -r build").says_nothing();
        let call = call_in(&agent, &server.path("home/project"), "rm -r build");
        assert_is_asked_about(&server, call, "outside the project");
    }
}

#[test]
fn a_pane_does_not_make_a_folder_the_project_by_opening_a_child_there() {
    let inside = Inside::new("");
    let kept = inside.server.write("home/Documents/keep/letter", "");
    let lines = [
        "lockpane new-tab --cwd ~/Documents -- rm -r keep",
        "lockpane run -t $(lockpane new-tab --cwd ~/Documents) 'rm -r keep'",
    ];
    for line in lines {
        inside.begin(line);
        assert_has(&inside.answer(&["deny"])["reason"], "outside the project");
        assert_eq!(inside.finish().0, 3);
    }
    assert!(kept.exists());
}

#[test]
fn a_line_that_is_typed_ahead_is_asked_about_if_its_shell_may_move_first() {
    let inside = Inside::new("");
    let kept = inside.server.write("home/Documents/letter", "");
    inside.server.script("hold", "cat ~/pipe");
    inside.server.script("elsewhere", "mkdir -p deep; cd deep; cat ~/pipe");
    assert_eq!(inside.run("mkfifo ~/pipe").0, 0);
    let earlier = [
        "hold; cd ..",
        "read < ~/pipe; cd ..",
        "hold; source moves",
        "hold; up",
        "hold; ..",
        "cd src 2>/dev/null; hold",
        "elsewhere",
    ];
    for first in earlier {
        let child = inside.run("p=$(lockpane new-tab); lockpane run -t $p 'up() { cd ..; }; alias ..=up'").0;
        assert_eq!((child, inside.run(&format!("lockpane send-keys -t $p '{first}' Enter")).0), (0, 0));
        if first == "elsewhere" {
            let is_there = |pane: &serde_json::Value| pane["cwd"] == json!(inside.server.path("home/project/deep"));
            eventually("it to move", || {
                inside.server.json(&["list-panes"]).as_array()?.iter().find(|it| is_there(it)).cloned()
            });
        }
        assert_eq!(inside.run("lockpane send-keys -t $p 'echo harmless' Enter").0, 0, "{first}");
        inside.begin("lockpane send-keys -t $p 'rm -rf Documents' Enter");
        assert_has(&inside.answer(&["deny"])["reason"], "may be in another folder");
        assert_eq!(inside.finish().0, 3, "{first}");
    }

    // The next server has not seen what was typed before.
    inside.server.ok(&["restart-server"]);
    inside.begin("lockpane send-keys -t $p 'rm -rf Documents' Enter");
    assert_has(&inside.answer(&["deny"])["reason"], "may be in another folder");
    assert!(kept.exists());
}

#[test]
fn a_line_that_is_typed_ahead_runs_unasked_if_its_folder_is_known() {
    let inside = Inside::new("");
    inside.server.write("home/project/sub/build/object", "");
    let lines = [
        "mkfifo ~/pipe; p=$(lockpane new-tab); lockpane send-keys -t $p 'echo one > first' Enter",
        "lockpane run -t $p 'cd sub' && lockpane run -t $p 'rm -r build'",
        "lockpane send-keys -t $p 'cat ~/pipe' Enter && lockpane send-keys -t $p 'echo two > second' Enter",
    ];
    for (line, made) in lines.into_iter().zip(["first", "sub", "sub"]) {
        assert_eq!(inside.run(line).0, 0, "{line}");
        eventually(made, || inside.server.path("home/project").join(made).exists().then_some(()));
    }
    fs::write(inside.server.path("home/pipe"), "").unwrap();
    eventually("the second file", || inside.server.path("home/project/sub/second").exists().then_some(()));
    assert!(!inside.server.path("home/project/sub/build").exists());
}

#[test]
fn a_panes_folder_is_its_foreground_jobs() {
    let server = TestServer::start();
    let sub = server.write("home/project/sub/file", "").with_file_name("");
    let cases = [
        &["cd sub && echo in-$((1 + 1)) && cat"][..],
        &["(cd sub && echo in-$((1 + 1)) && cat)"],
        &["bash --norc", "cd sub && echo in-$((1 + 1))"],
    ];
    for lines in cases {
        let pane = server.shell();
        lines.iter().for_each(|line| server.type_line(pane, line));
        server.wait_for(pane, "in-2");
        assert_eq!(Path::new(server.pane(pane)["cwd"].as_str().unwrap()), sub, "{lines:?}");
        let mut socket = server.socket();
        socket.send(json!({ "method": "split-pane", "params": { "pane": pane, "keep": true, "command": ["pwd"] } }));
        server.wait_for(socket.next()["result"].as_u64().unwrap() as u32, "project/sub$");
    }

    // The spelling that the person came by is kept while it names the same folder.
    std::os::unix::fs::symlink(&sub, server.path("home/project/link")).unwrap();
    server.ok(&["run", "-t", "1", "cd link"]);
    server.type_line(1, "echo busy-$((1 + 1)); cat");
    server.wait_for(1, "busy-2");
    assert_eq!(server.pane(1)["cwd"], json!(server.path("home/project/link")));
}

#[test]
fn lines_that_a_program_has_read_are_not_ahead_of_its_shell() {
    let inside = Inside::new("");
    assert_eq!(inside.run("p=$(lockpane new-tab)").0, 0);
    inside.server.wait_for(3, r"test\$$");
    assert_eq!(inside.run("lockpane send-keys -t $p 'tr a-z A-Z' Enter").0, 0);
    eventually("the program to start", || (inside.server.pane(3)["label"] == "tr").then_some(()));
    for (line, echoed) in [("hello there", "HELLO THERE"), ("count > limit", "COUNT > LIMIT")] {
        assert_eq!(inside.run(&format!("lockpane send-keys -t $p '{line}' Enter")).0, 0, "{line}");
        inside.server.wait_for(3, echoed);
    }

    // It may hand them to a shell that cannot be seen.
    assert_eq!(inside.run("lockpane send-keys -t $p 'cd ..' Enter").0, 0);
    inside.server.wait_for(3, "CD");
    inside.begin("lockpane send-keys -t $p 'rm -rf Documents' Enter");
    assert_has(&inside.answer(&["deny"])["reason"], "may be in another folder");
}
