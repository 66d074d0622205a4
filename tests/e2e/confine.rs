//! Confinement that needs no bubblewrap: what is refused, and what a configured command is given.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::conversations::listed;
use crate::detect_sources::OBEDIENT;
use crate::support::{TestServer, eventually};

/// A session whose container command confines nothing, and writes down how it was last started.
fn scripted(words: &str, more_config: &str) -> TestServer {
    let server = TestServer::new();
    let record = server.path("record").display().to_string();
    server.script(
        "box",
        &format!(
            r#"{{ printf '%s\n' "$@" | sed '/^--$/,$d'; echo "in $PWD with ${{CHOSEN-nothing}}"; }} > {record}
            while [ "$1" != -- ]; do shift; done; shift; exec "$@""#
        ),
    );
    server.config(&format!("[gate]\nconfine-command = 'box {words} -- {{command}}'\n{more_config}")).started()
}

fn record(server: &TestServer) -> String {
    fs::read_to_string(server.path("record")).unwrap().replace(&server.path("").display().to_string(), "")
}

fn confined_shell(server: &TestServer, options: &[&str]) -> u32 {
    let pane = server.open(&[&["new-tab", "--confine"], options].concat());
    server.wait_for(pane, r"test\$$");
    pane
}

/// What a command line printed at the pane's prompt, and its status.
fn run_in(server: &TestServer, pane: u32, line: &str) -> (String, i32) {
    let ran = server.run(&["run", "-t", &pane.to_string(), "--", line]);
    (ran.stdout.trim().to_owned() + &ran.stderr, ran.status)
}

fn socket_of(server: &TestServer, pane: u32) -> PathBuf {
    run_in(server, pane, "echo $LOCKPANE_SOCKET").0.into()
}

fn call(socket: &Path, method: &str, params: Value) -> Value {
    let mut stream = UnixStream::connect(socket).unwrap();
    writeln!(stream, "{}", json!({ "method": method, "params": params })).unwrap();
    serde_json::from_str(&BufReader::new(stream).lines().next().unwrap().unwrap()).unwrap()
}

fn pane_count(server: &TestServer) -> usize {
    server.json(&["list-panes"]).as_array().unwrap().len()
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_working_bubblewrap_nothing_runs() {
    let mut server = TestServer::new();
    server
        .env
        .insert("PATH".into(), format!("{}:{}", server.path("home/project").display(), server.path("bin").display()));
    let server = server.started();
    // One that the pane could have written itself does not count.
    fs::rename(server.script("bwrap", "exit 0"), server.path("home/project/bwrap")).unwrap();
    server.write("home/project/dev.toml", "[[tabs]]\ncommand = \"/bin/sh -c '> ran'\"\nconfine = true");
    for way in ["new-tab", "split-pane", "new-workspace"] {
        let error = server.fails(1, &[way, "--confine", "--", "/bin/sh", "-c", "> ran"]);
        assert!(error.contains("install the package `bubblewrap`"), "{way}: {error}");
    }
    assert!(server.fails(1, &["open-layout", "dev.toml"]).contains("`bwrap` is not in"));
    assert!(server.fails(1, &["-s", "other", "start", "--confine"]).contains("`bwrap` is not in"));
    assert!(server.fails(1, &["start", "--confine"]).contains("already running"));

    server.script("bwrap", "echo 'bwrap: no permission to make a namespace' >&2; exit 1");
    let error = server.fails(1, &["new-tab", "--confine", "--", "/bin/sh", "-c", "> ran"]);
    assert!(error.contains("no permission to make a namespace") && error.contains("confine-command"), "{error}");
    assert_eq!((pane_count(&server), server.path("home/project/ran").exists()), (1, false));
}

#[test]
fn a_mistake_in_the_command_is_named() {
    let server = TestServer::start();
    server.script("box", "exit 0");
    for (command, expected) in [("no-such-box", "no program `no-such-box`"), ("box {projcet}", "use {project}")] {
        server.write("lp/config.toml", format!("[gate]\nconfine-command = '{command}'"));
        server.ok(&["reload-config"]);
        let error = server.fails(1, &["new-tab", "--confine"]);
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn bounds_that_would_confine_nothing_are_refused() {
    let server = scripted("{writable}", "");
    let at = |name: &str| server.path(name).to_str().unwrap().to_owned();
    server.write("home/keys/key", "");
    symlink(at("home/keys"), at("home/project/state")).unwrap();
    symlink(at("home"), at("shortcut")).unwrap();
    let cases = [
        ("--cwd", at("home"), "is your home folder"),
        ("--cwd", at("shortcut"), "is your home folder"),
        ("--cwd", at(""), "holds your home folder"),
        ("--cwd", "/".into(), "is the whole file system"),
        ("--cwd", at("lp"), "lockpane's own files"),
        ("--writable", "~".into(), "is your home folder"),
        ("--writable", "..".into(), "is your home folder"),
        ("--writable", at("lp/grants.toml"), "lockpane's own files"),
        ("--writable", "state".into(), "a link that a confined pane could have made"),
        ("--writable", "~/missing.json".into(), "make it first"),
    ];
    for (option, path, expected) in cases {
        let error = server.fails(1, &["new-tab", "--confine", option, &path]);
        assert!(error.contains(expected), "{option} {path}: {error}");
    }
    assert!(server.fails(2, &["new-tab", "--writable", "x"]).contains("ask for `confine` too"));

    // As a dotfile manager leaves things.
    symlink(server.write("home/project/answers.toml", ""), at("lp/answers.toml")).unwrap();
    assert!(server.fails(1, &["new-tab", "--confine"]).contains("lockpane's own files"));
    fs::remove_file(at("lp/answers.toml")).unwrap();
    symlink(server.write("home/project/dots/answers.toml", ""), at("lp/answers.toml")).unwrap();
    assert!(server.fails(1, &["new-tab", "--confine"]).contains("cover it with `{hidden}`"));
    assert_eq!((pane_count(&server), server.path("record").exists()), (1, false));
}

#[test]
fn the_command_gets_the_bounds_and_only_the_program_gets_the_launch() {
    let server = scripted("p={project} w={writable}", "");
    server.write("home/project/.git/HEAD", "");
    server.write("home/project/.git/config", "");
    server.write("home/project/a b/file", "");
    let pane = confined_shell(&server, &["--cwd", "a b", "--writable", "~/.state", "--env", "CHOSEN=it's $x"]);
    assert_eq!(
        record(&server),
        "p=home/project\nw=home/.state\nw=home/project\nw=home/project/.git\nin / with nothing\n"
    );
    assert_eq!(run_in(&server, pane, r#"echo "$CHOSEN in ${PWD##*/}""#).0, "it's $x in a b");
    let listed = server.pane(pane);
    assert_eq!((&listed["confined"], &server.pane(1)["confined"]), (&json!(true), &json!(false)));
    assert_eq!(listed["writable"], json!([server.path("home/project"), server.path("home/.state")]));
    assert!(server.path("home/.state").is_dir());
}

#[test]
fn every_caller_on_its_socket_is_the_pane_until_the_pane_goes() {
    let server = scripted("", "");
    let pane = confined_shell(&server, &[]);
    let socket = socket_of(&server, pane);
    // On the session's socket, this process is the person.
    assert_eq!(call(&socket, "info", json!({}))["result"]["caller"], format!("pane:{pane}"));
    assert!(call(&socket, "kill-server", json!({}))["waiting"].is_u64());

    server.ok(&["respawn-pane", "-t", &pane.to_string()]);
    assert!(!socket.exists());
    server.wait_for(pane, r"test\$$");
    let socket = socket_of(&server, pane);
    let mut held = BufReader::new(UnixStream::connect(&socket).unwrap());
    server.ok(&["kill-pane", "-t", &pane.to_string()]);
    assert_eq!(held.read_line(&mut String::new()).unwrap_or(0), 0);
    assert!(!socket.parent().unwrap().exists());

    let socket = socket_of(&server, confined_shell(&server, &[]));
    server.ok(&["kill-server"]);
    assert!(!socket.parent().unwrap().exists());
}

#[test]
fn what_a_confined_pane_opens_has_its_bounds_and_no_more() {
    let server = scripted("w={writable}", "");
    let pane = confined_shell(&server, &["--writable", "~/.state"]);
    server.write("home/other/file", "");
    server.write("home/project/dev.toml", "[[tabs]]\ncwd = '~/other'\nenv = { CHOSEN = 'x' }");
    server.write("home/project/wide.toml", "[[tabs]]\nconfine = true\nwritable = ['~/other']");
    for line in ["new-tab -c ~/other -e CHOSEN=x", "split-pane --confine --writable ~/.state/x", "open-layout dev.toml"]
    {
        fs::remove_file(server.path("record")).unwrap();
        let opened = run_in(&server, pane, &format!("lockpane {line}")).0.parse().unwrap();
        server.wait_for(opened, r"test\$$");
        assert_eq!(server.pane(opened)["writable"], server.pane(pane)["writable"], "{line}");
        assert_eq!(record(&server), "w=home/.state\nw=home/project\nin / with nothing\n", "{line}");
    }
    for line in ["new-tab --confine --writable ~/other", "open-layout wide.toml", "respawn-pane -t 1"] {
        let (said, status) = run_in(&server, pane, &format!("lockpane {line}"));
        assert!(status == 3 && said.contains("a confined pane cannot"), "{line}: {said}");
    }
    let file = server.write("lp/layouts/private.toml", "[[tabs]]");
    for layout in [json!("private"), json!(file)] {
        assert_eq!(
            call(&socket_of(&server, pane), "open-layout", json!({ "layout": layout }))["error"]["code"],
            "denied"
        );
    }
}

#[test]
fn a_blanket_yes_for_panes_does_not_cover_a_confined_one() {
    let server = scripted("", "[gate.panes]\npane-input = 'always'");
    let socket = socket_of(&server, confined_shell(&server, &[]));
    assert!(call(&socket, "send-keys", json!({ "pane": 1, "keys": ["x"] }))["waiting"].is_u64());
}

#[test]
fn the_person_is_shown_what_a_pane_would_make_writable() {
    let server = scripted("", "");
    let other = server.shell();
    server.type_line(1, &format!("lockpane split-pane -t {other} --confine --writable ~/.state -- true"));
    let asked = server.next_approval();
    let expected =
        format!("true # confined; can write to {:?}, {:?}", server.path("home/project"), server.path("home/.state"));
    assert_eq!(asked["resource"], expected);
    assert!(!server.path("home/.state").exists());
}

#[test]
fn a_plugin_can_confine_a_pane_and_cannot_free_one() {
    let server = scripted("", "").with_probe(&["pane-control"]);
    assert_eq!(server.order("pane-control.open-confined ~/.state"), "ok 2");
    assert_eq!(server.pane(2)["writable"], json!([server.path("home/project"), server.path("home/.state")]));
    server.wait_for(2, r"test\$$");
    assert_eq!(run_in(&server, 2, "lockpane probe for-caller pane-control.open 0").0, "ok 3");
    assert_eq!(server.pane(3)["writable"], server.pane(2)["writable"]);
    let said = run_in(&server, 2, "lockpane probe for-caller pane-control.open-confined ~/.other").0;
    assert!(said.contains("denied: a confined pane cannot"), "{said}");
    assert_eq!(server.order("pane-control.open-confined ~/missing.json"), "ok 4");
    assert_eq!(server.pane(4)["writable"], json!([server.path("home/project")]));
}

#[test]
fn a_confined_pane_cannot_have_a_plugin_use_files_for_it_unasked() {
    let server = scripted("", "").with_probe(&["files"]);
    assert!(run_in(&server, 1, "lockpane probe types.caller").0.starts_with("ok"));
    let pane = confined_shell(&server, &[]);
    server.type_line(pane, "lockpane probe types.caller");
    let asked = server.next_approval();
    assert!(asked["resource"].as_str().unwrap().starts_with("lockpane probe types.caller"), "{asked}");
    server.ok(&["approve", &asked["id"].to_string()]);
    server.wait_for(pane, r#"ok \("pane 2""#);

    let install = json!({ "change": "install", "file": server.path("plugin.wasm"), "digest": "", "grants": [] });
    let answer = call(&socket_of(&server, confined_shell(&server, &[])), "change-plugin", install);
    assert_eq!(answer["error"]["code"], "denied", "{answer}");
}

#[test]
fn a_program_that_a_plugin_would_run_for_a_confined_pane_waits_for_the_person() {
    let server = scripted("", "").with_probe(&["process"]);
    let pane = confined_shell(&server, &[]);
    server.type_line(pane, "lockpane probe for-caller process.start tail -f unread");
    server.ok(&["approve", &server.next_approval()["id"].to_string()]);
    let asked = server.next_approval();
    assert!(asked["action"] == "process" && asked["reason"].as_str().unwrap().contains("would run outside"), "{asked}");
}

#[test]
fn starting_a_layout_confined_confines_every_pane() {
    let server = TestServer::new().config("[gate]\nconfine-command = 'env'");
    server.write("home/project/dev.toml", "[[tabs]]\npanes = [{}, {}]");
    server.ok(&["start", "--layout", "dev.toml", "--confine"]);
    for pane in [1, 2] {
        server.type_line(pane, "touch confined-$LOCKPANE_CONFINED-$LOCKPANE_PANE");
        eventually("its mark", || server.path(&format!("home/project/confined-1-{pane}")).exists().then_some(()));
    }
}

#[test]
fn a_confined_agent_cannot_choose_the_folder_that_a_later_pane_can_write_to() {
    let server = scripted("{project}", "");
    server.script("claude", OBEDIENT);
    server.git(&["init"]);
    let other = server.write("home/other/file", "").with_file_name("");
    let project = json!(server.path("home/project"));
    let claims = [("printed", format!(r"printf '\e]7;file://{}\a'", other.display())), ("moved", "cd ~/other".into())];
    for (id, claim) in claims {
        let pane = server.open(&["new-tab", "--confine", "--", "claude"]);
        server.type_line(pane, &format!("{claim}; hook start {id}"));
        listed(&server, id, json!(pane));
        let split = call(&server.paths().socket("default"), "split-pane", json!({ "pane": pane, "confine": true }));
        assert_eq!(server.pane(split["result"].as_u64().unwrap() as u32)["writable"][0], project, "{id}");

        server.ok(&["kill-pane", "-t", &pane.to_string()]);
        listed(&server, id, Value::Null);
        assert_eq!(server.pane(server.open(&["conversations", "--open", id]))["writable"][0], project, "{id}");
    }

    // It can replace its own folder with a link, once that is on record.
    server.write("home/project/sub/file", "");
    let pane = server.open(&["new-tab", "--confine", "--cwd", "sub", "--", "claude"]);
    server.type_line(pane, "hook start linked");
    listed(&server, "linked", json!(pane));
    server.ok(&["kill-pane", "-t", &pane.to_string()]);
    fs::remove_dir_all(server.path("home/project/sub")).unwrap();
    symlink(other, server.path("home/project/sub")).unwrap();
    assert!(server.run(&["conversations", "--open", "linked"]).stderr.contains("a link that a confined pane"));
}
