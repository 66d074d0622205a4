//! `plugin new`, and what `plugin build` and `plugin dev` do around the compiler. The real toolchains are in
//! `tests/external/authoring.rs`.

use std::fs;

use serde_json::json;

use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::{Background, TestServer};

fn read(server: &TestServer, file: &str) -> String {
    fs::read_to_string(server.path("home/project").join(file)).unwrap()
}

/// A project whose `cargo` fails if the source holds `broken`, and otherwise gives `made.wasm`.
fn with_stand_in_cargo(manifest: &str) -> TestServer {
    let server = TestServer::new();
    let made = server.write("made.wasm", with_manifest(probe(), manifest));
    let message = json!({ "reason": "compiler-artifact", "filenames": [made] });
    server.script("rustc", "exit 1");
    server.script("cargo", &format!("grep broken src/lib.rs >&2 && exit 101\necho '{message}'"));
    server.ok(&["plugin", "new", ".", "--name", "probe"]);
    server.write("home/project/plugin.toml", manifest);
    server
}

#[track_caller]
fn skip_to(output: &Background, text: &str) {
    while !output.next_line().contains(text) {}
}

#[test]
fn each_language_and_template_gives_its_own_files_under_the_folders_name() {
    let server = TestServer::new();
    let cases = [
        ("one", "--lang=rust", "--template=default", "one", "src/lib.rs", "set_badge"),
        ("a/My Plugin", "--lang=JavaScript", "--template=detect", "my-plugin", "plugin.js", "readScreen"),
        ("no_prod", "--language=py", "--template=Policy", "no-prod", "plugin.py", "def judge"),
        ("typed", "--lang=TypeScript", "--template=guard", "typed", "plugin.ts", "request: Request"),
        ("four/", "--lang=rs", "--template=ui", "four", "Cargo.toml", r#"features = ["ratatui"]"#),
    ];
    for (folder, language, template, name, file, text) in cases {
        assert_eq!(server.json(&["plugin", "new", folder, language, template])["name"], name);
        assert_has(read(&server, &format!("{folder}/plugin.toml")), &format!("name = \"{name}\""));
        assert_has(read(&server, &format!("{folder}/{file}")), text);
        let has = |file: &str| server.path("home/project").join(folder).join(file).exists();
        assert_eq!(
            ["Cargo.toml", "plugin.js", "plugin.ts", "plugin.py"].into_iter().filter(|file| has(file)).count(),
            1
        );
        assert!(has("tests") && has(".lockpane/wit/plugin.wit"), "{folder}");
    }
    assert_has(read(&server, "typed/.lockpane/js/bindings/status.ts"), "export function setBadge(pane: PaneId");
    assert_has(read(&server, "no_prod/.lockpane/python/lockpane/bindings/status.py"), "def set_badge(pane: PaneId");
    assert!(!read(&server, "one/.lockpane/sdk/Cargo.toml").contains("workspace"));
}

#[test]
fn new_changes_nothing_that_exists_and_refuses_a_name_that_could_not_be_installed() {
    let server = TestServer::new();
    for held in ["a/notes.txt", "b/.gitignore", "c"] {
        server.write(&format!("home/project/{held}"), "mine");
        server.fails(1, &["plugin", "new", &held[..1]]);
        assert_eq!(read(&server, held), "mine");
        assert!(!server.path("home/project").join(&held[..1]).join("plugin.toml").exists());
    }
    server.write("home/project/d/.git/HEAD", "mine");
    server.ok(&["plugin", "new", "d"]);
    for name in ["guard", "9lives", "é"] {
        assert_has(server.fails(2, &["plugin", "new", name]), "--name");
        assert!(!server.path("home/project").join(name).exists());
    }
    assert_has(server.fails(2, &["plugin", "new", "e", "--lang", "cobol"]), "rust, js, ts, python");
}

#[test]
fn a_missing_toolchain_is_named_with_the_command_that_installs_it() {
    let mut server = TestServer::new();
    server.env.insert("PATH".into(), server.path("bin").display().to_string());
    for (language, advice) in [("rust", "rustup.rs"), ("js", "npm install"), ("python", "pip install componentize-py")]
    {
        server.ok(&["plugin", "new", language, "--lang", language]);
        assert_has(server.fails(1, &["plugin", "build", language]), advice);
    }
    server.script("cargo", "exit 1");
    server.script("rustc", "echo /no/such/folder");
    assert_has(server.fails(1, &["plugin", "build", "rust"]), "run `rustup target add wasm32-wasip2`");
    assert_has(server.fails(1, &["plugin", "build"]), "lockpane plugin new");
}

#[test]
fn a_build_prints_the_path_and_a_failed_one_says_why_and_keeps_the_last_package() {
    let server = with_stand_in_cargo(MANIFEST);
    fs::remove_dir_all(server.path("home/project/.lockpane/sdk")).unwrap();
    server.write("home/project/.lockpane/wit/withdrawn.wit", "");
    let package = server.path("home/project/target/probe.wasm");
    assert_eq!(server.ok(&["plugin", "build"]), format!("{}\n", package.display()));
    assert_has(read(&server, ".lockpane/sdk/src/lib.rs"), "Write lockpane plugins");
    assert!(!server.path("home/project/.lockpane/wit/withdrawn.wit").exists());
    let good = fs::read(&package).unwrap();

    let lacking: String =
        MANIFEST.lines().filter(|line| !line.starts_with("http")).map(|line| format!("{line}\n")).collect();
    server.write("made.wasm", with_manifest(probe(), &lacking));
    server.write("home/project/plugin.toml", &lacking);
    assert_has(server.fails(1, &["plugin", "build"]), "[capabilities.http]\n    names = [] # the hosts");
    server.write("home/project/src/lib.rs", "broken on purpose");
    assert_has(server.fails(1, &["plugin", "build"]), "broken on purpose");
    server.write("home/project/plugin.toml", "name = 'probe'\nversion =\u{a0}'1.0.0'");
    assert_has(server.fails(1, &["plugin", "build"]), "plugin.toml, line 2");
    assert_eq!(fs::read(&package).unwrap(), good);
}

#[test]
fn a_build_puts_the_readme_in_the_package_and_a_registry_passes_it_on() {
    let server = with_stand_in_cargo(&format!("readme = 'ABOUT.md'\n{MANIFEST}")).with_registry("team");
    assert_has(server.fails(1, &["plugin", "build"]), "ABOUT.md is missing; write it");
    server.write("home/project/ABOUT.md", "x".repeat(17 << 10));
    assert_has(server.fails(1, &["plugin", "build"]), "a README is limited to 16 KiB");
    server.write("home/project/ABOUT.md", "\u{feff}# Probe\r\n\r\nIt takes orders.\r\n");
    let package = server.ok(&["plugin", "build"]);
    server.ok(&["plugin", "publish", package.trim_end(), "--registry", &server.folder("team")]);
    assert_eq!(server.json(&["plugin", "info", "team/probe"])["readme"], "# Probe\n\nIt takes orders.");
}

#[test]
fn dev_reloads_on_each_good_save_and_turns_a_denial_into_a_manifest_line() {
    // A reload drops the old build from the compile cache, which other tests share.
    let server = with_stand_in_cargo(&format!("{MANIFEST}# unlike any other\n")).started();
    let dev = server.spawn(&["plugin", "dev"]);
    skip_to(&dev, "Watching");
    assert_eq!(server.plugin("probe")["status"], "running");
    server.order("events.emit 0 other.news x");
    skip_to(&dev, "denied: `send:other.news` is outside");
    skip_to(&dev, r#"names = ["probe.*", "send:probe.*", "send:other.news"]"#);

    server.write("home/project/src/lib.rs", "broken");
    let wider = MANIFEST.replace("0.1.0", "0.2.0").replace(r#""probe.*""#, r#""probe.*", "send:other.news""#);
    server.write("made.wasm", with_manifest(probe(), &wider));
    server.write("home/project/plugin.toml", wider);
    assert_eq!(server.plugin("probe")["version"], "0.1.0");
    server.write("home/project/src/lib.rs", "mended now");
    skip_to(&dev, "probe 0.2.0");
    assert_eq!(server.order("events.emit 0 other.news x"), "ok ()");
}
