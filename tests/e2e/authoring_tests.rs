//! `plugin test`: the templates' own tests, and each way in which a test can fail.

use std::fs;
use std::sync::LazyLock;

use crate::plugins_probe::{MANIFEST, assert_has, build, probe, with_manifest};
use crate::support::{Ran, TestServer};

/// Each with a text in one of its tests, and something false to put there.
const TEMPLATES: [(&str, &str, &str); 4] = [
    ("default", "exit 2", "exit 3"),
    ("detector", "\"needs-approval\"", "\"idle\""),
    ("policy", "\"deny\"", "\"allow\""),
    ("panel", "Count: 2", "Count: 3"),
];

static BUILT: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| build(&TEMPLATES.map(|(name, ..)| format!("template-{name}"))));

fn run_script(server: &TestServer, manifest: &str, script: &str) -> Ran {
    let package = server.write("probe.wasm", with_manifest(probe(), manifest));
    server.write("home/project/plugin.toml", manifest);
    server.write("home/project/tests/case.toml", script);
    server.run(&["plugin", "test", "--package", package.to_str().unwrap()])
}

#[test]
fn every_template_comes_with_a_test_that_passes_and_can_fail() {
    let server = TestServer::new();
    for ((template, right, wrong), component) in TEMPLATES.into_iter().zip(&*BUILT) {
        server.ok(&["plugin", "new", template, "--template", template]);
        let package = server.write("package.wasm", component);
        let test = ["plugin", "test", template, "--package", package.to_str().unwrap()];
        let ran = server.run(&test);
        assert_eq!(ran.status, 0, "{template}: {ran:?}");

        for file in fs::read_dir(server.path(&format!("home/project/{template}/tests"))).unwrap() {
            let path = file.unwrap().path();
            let text = fs::read_to_string(&path).unwrap().replace(right, wrong);
            fs::write(path, text.replace("[[step]]", "[[step]]\ntimeout = 0")).unwrap();
        }
        let ran = server.run(&test);
        assert_eq!(ran.status, 1, "{template}: {ran:?}");
        assert_has(&ran.stdout, wrong);
        assert_has(&ran.stdout, " 1 failed");
    }
    assert!(server.paths().session_names().is_empty() && server.plugin("my-plugin").is_null());
}

#[test]
fn a_script_sees_what_the_plugin_did_and_was_denied() {
    let script = r#"
        config.folder = "~/kept"
        files."kept/a.txt" = "from the script"
        grants = { pane-read = "own", http = "never" }
        [[step]]
        lockpane = "probe status.set-badge 1 hello ; status.notify 1 news ; events.emit 1 probe.said x"
        expect = { badge = "hello", notice = "news", event = "probe.said", typed = "", denied = "" }
        [[step]]
        lockpane = "probe pane-input.send 1 words ; files.read ~/kept/a.txt"
        expect = { typed = "words\r", stdout = "from the script", notice = "", event = "" }
        [[step]]
        lockpane = "probe pane-read.read-screen 1 ; status.report 1"
        expect = { denied = "pane-read", agent = "stand-in", state = "needs-input" }
        [[step]]
        lockpane = "kill-pane -t 9"
        expect = { status = 1, stderr = "9" }
    "#;
    let ran = run_script(&TestServer::new(), MANIFEST, &format!("\u{feff}{}", script.replace('\n', "\r\n")));
    assert_eq!((ran.status, &*ran.stdout), (0, "ok      case\n\n1 passed, 0 failed\n"), "{}", ran.stderr);
}

#[test]
fn an_unexpected_denial_fails_with_the_manifest_line_that_would_allow_it() {
    let (server, narrow) =
        (TestServer::new(), MANIFEST.replace(r#"pane-read = { scope = "all""#, r#"pane-read = { scope = "own""#));
    let cases = [
        ("pane-read.read-screen 1", "[capabilities.pane-read] in plugin.toml:\n      scope = \"all\""),
        ("files.write ~/out.txt x", r#"names = ["write:config:folder", "write:~/out.txt"]"#),
        ("files.read ~/in.txt", r#"names = ["write:config:folder", "~/in.txt"]"#),
        ("process.start git status -s", r#"names = ["tail -f", "config:program", "env:EXTRA", "git status"]"#),
    ];
    for (order, advice) in cases {
        let ran = run_script(&server, &narrow, &format!("\n[[step]]\nlockpane = 'probe {order}'\nexpect.status = 0"));
        assert_eq!(ran.status, 1, "{order}");
        assert_has(&ran.stdout, "tests/case.toml:2: a call was denied");
        assert_has(&ran.stdout, advice);
    }
}

#[test]
fn a_panic_fails_a_test_with_its_message() {
    let script = "[[step]]\nlockpane = '''send-event -e probe.order '[\"panic\"]' '''\nexpect.badge = ''";
    let ran = run_script(&TestServer::new(), MANIFEST, script);
    assert_eq!(ran.status, 1);
    assert_has(ran.stdout, "panicked at");
}

#[test]
fn a_mistake_in_a_script_or_recording_is_named_by_its_line() {
    let server = TestServer::new();
    server.write("home/project/tests/cut.cast", "{\"version\": 2, \"width\": 80, \"height\": 24}\n[0.1, \"o\", \"cu");
    let cases = [
        ("", "it expects nothing"),
        ("[[step]]\nprint = 'x'", "it expects nothing"),
        ("[[step]]\nexpect.bagde = 'x'", "line 2, key `step[0].expect.bagde`: unknown field"),
        ("\n[[step]]\nprint = 'x'\njudge = 'x'", "line 2: a step does one thing"),
        ("[[step]]\nexpect.verdict = 'ask'", "go with `judge`"),
        ("[[step]]\ntimeout = -1", "0 to 3600"),
        ("files.'../x' = ''", "within the test's home"),
        ("with = ['detcet']\n[[step]]\nexpect.log = ''", "`detcet`, which is not one of"),
        ("[[step]]\nreplay = 'cut.cast'\nexpect.log = ''", "cut.cast, line 2: an event is one line"),
        ("[[step]]\nreplay = 'gone.cast'\nexpect.log = ''", "gone.cast: cannot read it"),
    ];
    for (script, expected) in cases {
        let ran = run_script(&server, MANIFEST, script);
        assert_eq!(ran.status, 1, "{script}");
        assert_has(ran.stdout + &ran.stderr, expected);
    }
    fs::remove_file(server.path("home/project/tests/case.toml")).unwrap();
    assert_has(server.fails(1, &["plugin", "test"]), "has no .toml file");
}

#[test]
fn tests_run_from_inside_a_pane_without_asking_the_person() {
    let server = TestServer::start();
    assert_eq!(run_script(&server, MANIFEST, "[[step]]\nprint = 'x'\nexpect.screen = 'x'").status, 0);
    server.type_line(1, &format!("lockpane plugin test --package {}", server.path("probe.wasm").display()));
    server.wait_for(1, "1 passed, 0 failed");
    assert_eq!(server.json(&["approvals"]), serde_json::json!([]));
}
