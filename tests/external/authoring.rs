//! The tutorial's own commands, and the templates, with the real toolchains.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::plugins_probe::assert_has;
use crate::support::{Ran, TestServer};

const TUTORIAL: &str = include_str!("../../docs/writing-plugins.md");

/// A home of its own, which can still find cargo's. Every Rust project shares one target folder, to save time.
pub fn author() -> TestServer {
    let mut server = TestServer::new();
    for (name, folder) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        let home = env::var_os(name).map_or_else(|| env::home_dir().unwrap().join(folder), PathBuf::from);
        server.env.insert(name.into(), home.display().to_string());
    }
    server.env.extend(env::vars().filter(|(name, _)| name == "RUSTUP_TOOLCHAIN"));
    server.env.insert("CARGO_TARGET_DIR".into(), format!("{}/authoring", env!("CARGO_TARGET_TMPDIR")));
    server
}

/// Copies a folder of the repository into the test's own, over what is there.
pub fn copy(from: &str, server: &TestServer, to: &str) {
    let (from, to) = (Path::new(env!("CARGO_MANIFEST_DIR")).join(from), server.path("home/project").join(to));
    fs::create_dir_all(&to).unwrap();
    assert!(Command::new("cp").arg("-R").arg(from.join(".")).arg(to).status().unwrap().success());
}

/// Gives a project the packages that `.ci/tools` has installed, as `npm install` would.
pub fn link_packages(server: &TestServer, project: &str) {
    let tools = env::var_os("LOCKPANE_TOOLS").expect(r#"run `eval "$(.ci/tools)"` first"#);
    let link = server.path("home/project").join(project).join("node_modules");
    std::os::unix::fs::symlink(Path::new(&tools).join("javascript/node_modules"), link).unwrap();
}

#[track_caller]
pub fn assert_passes(server: &TestServer, project: &str, tests: usize) {
    let ran = server.run(&["plugin", "test", project]);
    assert!(ran.stdout.ends_with(&format!("\n{tests} passed, 0 failed\n")), "{}{}", ran.stdout, ran.stderr);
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
    let allowed = ["types", "runtime", "store", "events", "status"];
    let imports: Vec<_> = imports.as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
    assert!(imports.contains(&"status") && imports.iter().all(|name| allowed.contains(name)), "{imports:?}");
    server
}

/// The other three templates of a folder as one plugin, since compiling an interpreter is slow.
fn try_the_other_templates(templates: &str, language: &str, source: &str) -> TestServer {
    let server = author();
    server.ok(&["plugin", "new", ".", "--lang", language]);
    link_packages(&server, ".");
    fs::remove_dir_all(server.path("home/project/tests")).unwrap();
    let (mut code, mut manifest) = (String::new(), "name = 'all'\nversion = '1.0.0'\ndescription = 'All'\n".to_owned());
    for template in ["detector", "policy", "panel"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(templates).join(template);
        code += &fs::read_to_string(folder.join(source)).unwrap();
        manifest += fs::read_to_string(folder.join("plugin.toml")).unwrap().split_once("\n\n").unwrap().1;
        copy(&format!("{templates}/{template}/tests"), &server, "tests");
    }
    server.write(&format!("home/project/{source}"), code);
    server.write("home/project/plugin.toml", manifest);
    assert_passes(&server, ".", 4);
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
fn the_tutorial_works_in_typescript_and_a_wrong_type_fails_the_build() {
    let server = follow_the_tutorial("ts");
    link_packages(&server, "failures");
    let source = server.path("home/project/failures/plugin.ts");
    fs::write(&source, fs::read_to_string(&source).unwrap().replace("setBadge(pane,", "setBadge(`${pane}`,")).unwrap();
    assert_has(
        server.fails(1, &["plugin", "build", "failures"]),
        "'string' is not assignable to parameter of type 'number'",
    );
}

#[test]
fn the_tutorial_works_in_python() {
    follow_the_tutorial("python");
}

#[test]
fn the_other_javascript_templates_pass_their_tests_and_a_mistake_fails_the_build() {
    let server = try_the_other_templates("sdk/templates", "js", "plugin.js");
    server.ok(&["plugin", "new", "wrong", "--lang", "js"]);
    let cases = [
        ("import 'lockpane:plugin/pane-read';", "    [capabilities.pane-read]\n    scope = "),
        ("export function onKey() {}", "    [capabilities.ui]\n    reason = "),
        ("export function onComandFinished() {}", "onComandFinished is not a handler"),
        ("export function onOutcome() {}", "onOutcome is not a handler"),
        ("import 'left-out';", "cannot find left-out"),
        ("import { keys } from 'lockpane:plugin/store';\nkeys();", "call it in start\n at plugin.js:2"),
    ];
    for (code, expected) in cases {
        server.write("home/project/wrong/plugin.js", code);
        let said = server.fails(1, &["plugin", "build", "wrong"]);
        assert!(said.contains(expected) && !said.contains("file:///"), "{code}: {said}");
    }
}

#[test]
fn the_other_typescript_templates_pass_their_tests() {
    try_the_other_templates("sdk/templates", "ts", "plugin.ts");
}

#[test]
fn the_typescript_example_passes_its_test() {
    let server = author();
    copy("sdk/examples/checks", &server, ".");
    link_packages(&server, ".");
    assert_passes(&server, ".", 1);
}

#[test]
fn the_released_rust_templates_get_todays_sdk_and_pass_their_tests_unchanged() {
    let server = author();
    for (template, tests) in [("default", 1), ("detector", 2)] {
        copy(&format!("tests/released/{template}"), &server, template);
        let write = |file: &str, text: &str| server.write(&format!("home/project/{template}/{file}"), text);
        write("Cargo.toml", include_str!("../released/Cargo.toml.in"));
        write("Cargo.lock", include_str!("../../Cargo.lock"));
        // These stand for the release's own copies. If any were left, the build would fail.
        write(".lockpane/sdk/Cargo.toml", "[package]\nname = 'lockpane-sdk'\nedition = '2024'");
        write(".lockpane/sdk/src/lib.rs", "compile_error!(\"the old SDK\");");
        write(".lockpane/wit/plugin.wit", "package lockpane:plugin@0.1.0;");
        write(".lockpane/wit/retired.wit", "package lockpane:plugin@0.1.0;");
        assert_passes(&server, template, tests);
    }
}

#[test]
fn the_released_javascript_templates_pass_their_tests_unchanged() {
    try_the_other_templates("tests/released", "js", "plugin.js");
}

#[test]
fn the_released_python_templates_pass_their_tests_unchanged() {
    try_the_other_templates("tests/released", "python", "plugin.py");
}

#[test]
fn the_other_python_templates_pass_their_tests_and_an_undeclared_import_fails_the_build() {
    let server = try_the_other_templates("sdk/templates", "python", "plugin.py");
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
