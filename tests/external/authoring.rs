//! The tutorial's own commands, and the templates, with the real toolchains.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::plugins_probe::{MANIFEST, assert_has};
use crate::support::{Ran, TestServer};

const TUTORIAL: &str = include_str!("../../docs/writing-plugins.md");

const THROWING_JS: &str = "
import { ask } from 'lockpane:plugin/assistant@0.1.0';
export function onRun() {
  ask({ text: 'Why?', purpose: 'chat', isolated: false }, undefined);
  throw new Error('on purpose');
}
export function onAsk() { throw new Error('no idea'); }
export function onAssistantCancel() {}
export function onOutcome(_, outcome) {
  console.log('the question failed:', JSON.stringify(outcome).includes('no idea') && 'True');
}";

const THROWING_PYTHON: &str = "
from lockpane.imports import assistant
from lockpane.imports.pane_suggest import judge as on_nothing
def on_run(*_):
    assistant.ask(assistant.Question('Why?', None, 'chat', False), None)
    raise ValueError('on purpose')
def on_ask(*_): raise ValueError('no idea')
def on_assistant_cancel(_): pass
def on_outcome(_, outcome): print('the question failed:', 'no idea' in repr(outcome))
";

/// A home of its own, which can still find cargo's. Every Rust project shares one target folder, to save time.
fn author() -> TestServer {
    let mut server = TestServer::new();
    for (name, folder) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        let home = env::var_os(name).map_or_else(|| env::home_dir().unwrap().join(folder), PathBuf::from);
        server.env.insert(name.into(), home.display().to_string());
    }
    server.env.extend(env::vars().filter(|(name, _)| name == "RUSTUP_TOOLCHAIN"));
    server.env.insert("CARGO_TARGET_DIR".into(), format!("{}/authoring", env!("CARGO_TARGET_TMPDIR")));
    server
}

/// The page's `sh` blocks, leaving out those that are marked for another language.
fn commands(language: &str) -> String {
    let blocks = TUTORIAL.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    blocks.filter(|(kind, _)| *kind == "sh" || *kind == format!("sh {language}")).map(|(_, lines)| lines).collect()
}

fn follow_the_tutorial(language: &str) -> TestServer {
    let (server, commands) = (author(), commands(language));
    for step in ["plugin new", "plugin build", "plugin test", "plugin publish", "plugin install"] {
        assert_has(&commands, &format!("lockpane {step}"));
    }
    let mut shell = Command::new("bash");
    shell.args(["-exc", &commands]).env_clear().envs(&server.env).current_dir(server.path("home/project"));
    let ran = Ran::from(shell.output().unwrap());
    assert_eq!(ran.status, 0, "{}\n{}", ran.stdout, ran.stderr);
    assert_has(ran.stdout, "1 passed, 0 failed");

    server.wait_for_plugin("failures", "it to run", |plugin| plugin["status"] == "running");
    let client = server.attach(80, 24);
    client.wait_for_text("test$");
    client.type_line("(exit 7)");
    client.wait_for_text("[exit 7]");
    assert_eq!(server.plugin("failures")["fault"], serde_json::Value::Null);
    let imports = &server.json(&["plugin", "inspect", "failures"])["imports"];
    assert!(!imports.to_string().contains("pane-"), "{imports}");
    server
}

/// The other three templates as one plugin, since compiling an interpreter is slow, with handlers that throw.
fn try_the_other_templates(language: &str, source: &str, throwing: &str) -> TestServer {
    let server = author();
    server.ok(&["plugin", "new", ".", "--lang", language]);
    fs::remove_dir_all(server.path("home/project/tests")).unwrap();
    let (mut code, mut manifest) = (String::new(), "name = 'all'\nversion = '1.0.0'\ndescription = 'All'\n".to_owned());
    for template in ["detector", "policy", "panel"] {
        let folder = server.path(template);
        server.ok(&["plugin", "new", folder.to_str().unwrap(), "--lang", language, "--template", template]);
        code += &fs::read_to_string(folder.join(source)).unwrap();
        manifest += fs::read_to_string(folder.join("plugin.toml")).unwrap().split_once("\n\n").unwrap().1;
        for test in fs::read_dir(folder.join("tests")).unwrap().flatten() {
            server.write(&format!("home/project/tests/{}", test.file_name().display()), fs::read(test.path()).unwrap());
        }
    }
    // The probe asks for every capability, so the glue meets every interface.
    for (capability, request) in MANIFEST.parse::<toml::Table>().unwrap()["capabilities"].as_table().unwrap() {
        if !manifest.contains(&format!("[capabilities.{capability}]")) {
            manifest += &format!("[capabilities.{capability}]\n{}", request.as_table().unwrap());
        }
    }
    server.write(&format!("home/project/{source}"), code + throwing);
    server.write("home/project/plugin.toml", manifest);
    let throws = format!(
        "[[step]]\nlockpane = 'probe'\nexpect = {{ status = 1, stderr = 'on purpose', log = '{source}:' }}\n\
         [[step]]\nexpect.log = 'the question failed: True'"
    );
    server.write("home/project/tests/throws.toml", throws);
    let ran = server.run(&["plugin", "test"]);
    assert!(ran.stdout.ends_with("5 passed, 0 failed\n"), "{}{}", ran.stdout, ran.stderr);
    server
}

#[test]
fn the_tutorial_works_in_rust_and_its_project_builds_wherever_it_is_put() {
    let server = follow_the_tutorial("rust");
    let source = fs::read_to_string(server.path("home/project/failures/src/lib.rs")).unwrap();
    assert!(source.lines().count() < 30);

    server.write("outer/Cargo.toml", "[workspace]\nmembers = []\nresolver = '3'");
    let moved = server.path("outer/a b");
    fs::rename(server.path("home/project/failures"), &moved).unwrap();
    let built = server.ok(&["plugin", "build", moved.to_str().unwrap()]);
    assert_eq!(Path::new(built.trim_end()), moved.join("target/failures.wasm"));

    fs::write(moved.join("src/lib.rs"), source.replace("status::set", "status::sat")).unwrap();
    assert_has(server.fails(1, &["plugin", "build", moved.to_str().unwrap()]), "cannot find function `sat_badge`");
}

#[test]
fn the_tutorial_works_in_javascript() {
    let server = follow_the_tutorial("js");
    let manifest = server.path("home/project/failures/plugin.toml");
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap().replace("0.1.0", "0.2.0")).unwrap();
    let ran = server.run(&["plugin", "build", "failures"]);
    assert!(ran.stderr.contains("Built failures 0.2.0") && !ran.stderr.contains("jco"), "{ran:?}");
}

#[test]
fn the_tutorial_works_in_python() {
    follow_the_tutorial("python");
}

#[test]
fn the_other_javascript_templates_pass_their_tests_and_a_mistake_fails_the_build() {
    let server = try_the_other_templates("js", "plugin.js", THROWING_JS);
    server.ok(&["plugin", "new", "wrong", "--lang", "js"]);
    let cases = [
        ("import 'lockpane:plugin/pane-read@0.1.0';", "    [capabilities.pane-read]\n    scope = "),
        ("export function onKey() {}", "    [capabilities.ui]\n    reason = "),
        ("export function onComandFinished() {}", "onComandFinished is not a handler"),
    ];
    for (code, expected) in cases {
        server.write("home/project/wrong/plugin.js", code);
        assert_has(server.fails(1, &["plugin", "build", "wrong"]), expected);
    }
}

#[test]
fn the_other_python_templates_pass_their_tests_and_an_undeclared_import_fails_the_build() {
    let server = try_the_other_templates("python", "plugin.py", THROWING_PYTHON);
    server.write("home/project/plugin.toml", "name = 'none'\nversion = '1.0.0'\ndescription = 'Asks for nothing'");
    server.write("home/project/plugin.py", "from lockpane.imports import pane_input");
    assert_has(server.fails(1, &["plugin", "build"]), "    [capabilities.pane-input]\n    scope = ");
}

#[test]
fn the_ports_plugin_finds_a_real_listener() {
    let server = TestServer::start();
    let grants = ["--grant=events", "--grant=workspace", "--grant=process", "--grant=status"];
    server.ok(&[&["plugin", "install", "ports"][..], &grants].concat());
    let listen =
        "import socket; s = socket.create_server(('127.0.0.1', 0)); print('port', s.getsockname()[1]); input()";
    let pane = server.open(&["new-tab", "--", "/usr/bin/python3", "-c", listen]);
    let port = server.wait_for(pane, r"port \d+").trim().replace("port ", ":");
    crate::support::eventually("the badge", || {
        (server.json(&["explain", "-t", &pane.to_string()])["badges"]["ports"] == port).then_some(())
    });
}
