//! Installing and managing plugins: the commands, the files behind them, and what a plugin has without any grant.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::json;

use crate::plugins_probe::{CAPABILITIES, MANIFEST, assert_has, panel, probe, probe_named, with_manifest};
use crate::support::{TestServer, eventually};

#[test]
fn every_bundled_plugin_runs_with_what_it_asks_for_once_start_returns() {
    let server = TestServer::start();
    let plugins = server.json(&["plugin", "list"]);
    assert_ne!(plugins.as_array().unwrap().len(), 0);
    for plugin in plugins.as_array().unwrap() {
        assert!(
            plugin["status"] == "running" && plugin["withheld"][0].is_null() && plugin["fault"].is_null(),
            "{plugin}"
        );
    }

    let name = plugins[0]["name"].as_str().unwrap();
    assert_has(server.fails(2, &["plugin", "remove", name]), "lockpane plugin disable");
    let file = server.write("impostor.wasm", probe_named(name));
    assert_has(server.fails(1, &["plugin", "install", file.to_str().unwrap()]), "is the name of a bundled plugin");
}

#[test]
fn a_rust_plugin_imports_and_exports_only_what_it_uses() {
    let server = TestServer::new();
    let file = server.write("panel.wasm", panel());
    let found = server.json(&["plugin", "inspect", file.to_str().unwrap()]);
    assert_eq!(found["imports"], serde_json::json!(["runtime", "types", "ui"]));
    assert_eq!(found["exports"], serde_json::json!(["lifecycle", "ui-handler"]));

    let file = server.write("probe.wasm", probe());
    let words = server.ok(&["plugin", "inspect", file.to_str().unwrap()]);
    assert_has(
        &words,
        "pane-input: it can type into panes, and so run commands\n  scope: all panes\n  its reason: To type",
    );
    assert_has(&words, "it can send what is on a screen to another machine");
}

#[test]
fn every_change_works_with_no_session_running() {
    let server = TestServer::new();
    assert_has(server.install(probe(), &["commands", "pane-read:own"]), "Not granted: workspace, events");
    assert_eq!(server.plugin("probe")["status"], "stopped");
    assert_eq!(server.grants("probe"), ["pane-read:own", "commands:probe"]);

    server.ok(&["plugin", "grant", "probe", "files", "--scope", "~/a,write:~/b"]);
    server.ok(&["plugin", "revoke", "probe", "files", "--scope", "~/a"]);
    server.ok(&["plugin", "revoke", "probe", "pane-read"]);
    server.ok(&["plugin", "disable", "probe"]);
    let server = server.started();
    assert_eq!(server.grants("probe"), ["commands:probe", "files:write:~/b"]);
    assert_eq!(server.plugin("probe")["status"], "disabled");

    server.ok(&["plugin", "enable", "probe"]);
    assert_eq!(server.order("store.set key value"), "ok ()");
    server.ok(&["plugin", "remove", "probe"]);
    assert!(server.plugin("probe").is_null());
    server.install(probe(), &["commands"]);
    assert_eq!(server.grants("probe"), ["commands:probe"]);
    assert_eq!(server.order("store.keys"), "ok []");
}

#[test]
fn a_mistaken_command_names_the_cause_and_changes_nothing() {
    let server = TestServer::start();
    server.install(panel(), &["ui"]);
    let cases: [(i32, &[&str], &str); 6] = [
        (1, &["grant", "nobody", "ui"], "there is no plugin named `nobody`"),
        (1, &["logs", "../../x"], "there is no plugin named"),
        (2, &["grant", "panel", "root"], "`root` is not one of: workspace, pane-read"),
        (2, &["grant", "panel", "pane-read"], "panel does not ask for `pane-read`"),
        (2, &["grant", "panel", "ui", "--scope", "all"], "`ui` takes no names but those that start with `key:`"),
        (1, &["install", "missing.wasm"], "cannot read missing.wasm"),
    ];
    for (status, args, words) in cases {
        assert_has(server.fails(status, &[&["plugin"], args].concat()), words);
    }
    assert_eq!(server.grants("panel"), ["ui:"]);
}

#[test]
fn a_change_has_reached_every_session_when_the_command_returns() {
    let server = TestServer::start();
    server.ok(&["-s", "other", "start"]);
    let server = server.with_probe(&["pane-read"]);
    let read_in_other = || server.ok(&["-s", "other", "probe", "pane-read.read-screen", "1"]);
    assert_has(read_in_other(), "ok Screen");
    server.ok(&["plugin", "revoke", "probe", "pane-read"]);
    assert_has(read_in_other(), "denied: ");
    server.wait_for_log("grants changed, pane-read false");

    server.order("store.set shared yes");
    assert_eq!(server.ok(&["-s", "other", "probe", "store.get", "shared"]), "ok Some(\"yes\")\n");
}

#[test]
fn a_change_from_inside_a_pane_waits_for_the_person() {
    let server = TestServer::start().with_probe(&[]);
    for (answer, status, count) in [("deny", 3, 2), ("approve", 0, 3)] {
        server.type_line(1, "lockpane plugin grant probe pane-input; echo status-$?");
        let request = server.next_approval();
        assert_has(&request["resource"], "let the plugin probe type into panes, and so run commands (all panes)");
        assert_eq!(server.grants("probe").len(), 2);
        server.ok(&[answer, &request["id"].to_string()]);
        server.wait_for(1, &format!("status-{status}"));
        assert_eq!(server.grants("probe").len(), count);
    }

    server.type_line(1, "clear; lockpane -s absent plugin grant probe pane-read; echo status-$?");
    server.wait_for(1, "(?s)started inside.*status-3");
    assert_eq!(server.grants("probe").len(), 3);
}

#[test]
fn at_a_terminal_install_asks_about_each_capability() {
    let server = TestServer::start();
    let file = server.write("probe.wasm", probe());
    let mut terminal = server.in_terminal(160, 130, &["plugin", "install", file.to_str().unwrap()]);
    let answers = ["y", "mine", "own", "", "a"].into_iter().chain(std::iter::repeat_n("n", CAPABILITIES.len() - 4));
    for (asked, answer) in answers.enumerate() {
        terminal.wait_for("the next question", |screen| screen.matches("Allow it?").count() > asked);
        terminal.type_line(answer);
    }
    let screen = terminal.wait_for_text("Install probe?");
    assert_has(&screen, "its reason: To read panes");
    assert_has(&screen, "`mine` is not one of");
    assert!(server.plugin("probe").is_null());
    terminal.type_line("y");
    assert_eq!(terminal.wait_for_exit(), 0);
    assert_eq!(server.grants("probe"), ["workspace:all", "pane-read:own", "pane-input:all"]);
    assert_eq!(server.plugin("probe")["grants"][2]["mode"], "ask");
}

#[test]
fn another_file_inherits_nothing_by_taking_a_name() {
    let server = TestServer::start().with_probe(&["pane-read"]);
    let grants = fs::read_to_string(server.path("lp/grants.toml")).unwrap();
    server.install(&with_manifest(probe(), &MANIFEST.replace("0.1.0", "0.2.0")), &[]);
    assert_eq!((server.plugin("probe")["version"].as_str(), server.grants("probe").len()), (Some("0.2.0"), 0));

    server.write("lp/grants.toml", grants);
    server.ok(&["reload-config"]);
    assert_eq!(server.grants("probe").len(), 0);
    assert_has(server.run(&["plugin", "list"]).stderr, "grants.toml has grants for another probe");
}

#[test]
fn hand_edits_to_the_grants_take_effect_and_a_bad_one_keeps_the_last_good() {
    let server = TestServer::new();
    let file = server.write("home/dotfiles/grants.toml", "# mine\nversion = 1\n");
    symlink(&file, server.path("lp/grants.toml")).unwrap();
    let server = server.started().with_probe(&[]);
    let good = fs::read_to_string(&file).unwrap() + "pane-read = { scope = \"all\" } # trusted\n";
    fs::write(&file, &good).unwrap();
    server.wait_for_log("grants changed, pane-read true");

    let bad = good.replace("\"all\" } # trusted", "\"al\" }");
    fs::write(&file, &bad).unwrap();
    let place = format!("grants.toml, line {}, key `plugins.probe.capabilities.pane-read.scope`", bad.lines().count());
    eventually("the problem", || server.json(&["info"])["problems"].to_string().contains(&place).then_some(()));
    assert_has(server.order("pane-read.read-screen 1"), "ok Screen");
    assert_has(server.fails(1, &["plugin", "grant", "probe", "ui"]), &place);

    server.ok(&["kill-server"]);
    server.ok(&["start"]);
    assert!(server.json(&["plugin", "list"]).as_array().unwrap().iter().all(|plugin| plugin["grants"][0].is_null()));
    assert_has(server.run(&["plugin", "list"]).stderr, "no plugin has any grant until it is mended");
    assert_eq!(fs::read_to_string(&file).unwrap(), bad);

    fs::write(&file, &good).unwrap();
    server.wait_for_plugin("probe", "its grants", |plugin| !plugin["grants"][0].is_null());
    server.ok(&["plugin", "grant", "probe", "pane-read", "--scope", "own"]);
    let edited = fs::read_to_string(&file).unwrap();
    assert!(edited.starts_with("# mine\n") && edited.contains("# trusted") && edited.contains("\"own\""), "{edited}");
}

#[test]
fn a_damaged_or_newer_index_runs_nothing_and_is_left_alone() {
    let server = TestServer::new();
    let index = server.write("lp/data/plugins/index.toml", "version = 2\n");
    let server = server.started();
    let plugin = server.json(&["plugin", "list"])[0].clone();
    assert_eq!(plugin["status"], "failed");
    assert_has(&plugin["fault"], "this lockpane reads format 1, not 2");
    let name = plugin["name"].as_str().unwrap();
    assert_has(server.fails(1, &["plugin", "disable", name]), "index.toml, line 1");
    fs::remove_file(index).unwrap();
    server.wait_for_plugin(name, "it to start", |plugin| plugin["status"] == "running");
}

#[test]
fn the_cache_survives_being_copied_and_recovers_from_damage() {
    let server = TestServer::new();
    let plugins = server.json(&["plugin", "list"]);
    let bundled: Vec<_> = plugins.as_array().unwrap().iter().map(|plugin| &plugin["name"]).collect();
    server.write("lp/data/plugins/index.toml", format!("disabled = {}", serde_json::json!(bundled)));
    fs::remove_file(server.path("lp/cache")).unwrap();
    let server = server.started();
    server.install(panel(), &["ui"]);
    let only_file = |folder| fs::read_dir(server.path(folder)).unwrap().next().unwrap().unwrap().path();
    let (cached, installed) = (only_file("lp/cache/plugins"), only_file("lp/data/plugins/panel"));
    let status_after = |change: &dyn Fn()| {
        server.ok(&["kill-server"]);
        change();
        server.ok(&["start"]);
        server.plugin("panel")
    };

    let good = fs::read(&cached).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 3] ^= 1;
    for damaged in [flipped, good[..100].to_vec(), Vec::new()] {
        assert_eq!(status_after(&|| fs::write(&cached, &damaged).unwrap())["status"], "running");
        assert_eq!(fs::read(&cached).unwrap().len(), good.len());
    }
    assert_eq!(server.log().matches("again").count(), 3, "{}", server.log());

    let copied = status_after(&|| {
        fs::rename(server.path("lp/cache"), server.path("old-cache")).unwrap();
        assert!(
            Command::new("cp")
                .arg("-R")
                .args([server.path("old-cache"), server.path("lp/cache")])
                .status()
                .unwrap()
                .success()
        );
    });
    assert_eq!(copied["status"], "running");
    assert_eq!(server.log().matches("again").count(), 3);
    assert_eq!(fs::read_dir(server.path("lp/cache/plugins")).unwrap().count(), 1);

    status_after(&|| fs::set_permissions(&cached, fs::Permissions::from_mode(0o666)).unwrap());
    assert_has(server.log(), "others can write to it");

    let changed = status_after(&|| fs::write(&installed, probe()).unwrap());
    assert_eq!(changed["status"], "failed");
    assert_has(&changed["fault"], "has changed since it was installed; install it again");
    server.install(panel(), &["ui"]);
    assert_eq!(server.plugin("panel")["status"], "running");
}

#[test]
fn a_plugin_hears_of_its_config_and_can_say_what_is_wrong_with_it() {
    let server = TestServer::start().with_probe(&[]);
    server.write("lp/plugins/probe/rules.toml", "a = 1");
    server.wait_for_log(r#"config Some({}) ["a = 1"]"#);
    server.write("lp/config.toml", "[plugins.probe]\nfolder = 3");
    let plugin = server.wait_for_plugin("probe", "its problem", |plugin| !plugin["problem"].is_null());
    assert_eq!(plugin["problem"], "config.toml: folder: invalid type: integer `3`, expected a string");
    server.write("lp/config.toml", "[plugins.probe]\nfolder = 'x'");
    server.wait_for_log(r#"config Some({"folder": "x"})"#);
    assert!(server.plugin("probe")["problem"].is_null());
}

#[test]
fn a_misspelt_plugin_table_is_a_problem_and_one_for_an_absent_plugin_is_not() {
    let server = TestServer::new().config("[plugins.elsewhere]\nx = 1").started();
    assert_eq!(server.json(&["info"])["problems"], json!([]));
    for (table, meant) in [("gaurd", "guard"), ("Detect", "detect"), ("worktrees", "worktree")] {
        server.write("lp/config.toml", format!("[plugins.{table}]\nx = 1"));
        let hint = format!("did you mean [plugins.{meant}]?");
        eventually(&hint, || server.json(&["info"])["problems"].to_string().contains(&hint).then_some(()));
    }
}

#[test]
fn timers_fire_unless_cancelled_and_printing_goes_to_the_log() {
    let server = TestServer::start().with_probe(&[]);
    server.order("runtime.set-timer 1 ; runtime.set-timer 2 ; runtime.cancel-timer 1 ; print words");
    let log = server.wait_for_log("timer 2");
    assert!(log.contains("stdout out words") && log.contains("stderr err words") && !log.contains("timer 1"), "{log}");
}

#[test]
fn a_plugin_draws_its_pane_with_ratatui_and_gets_its_keys() {
    let server = TestServer::start();
    server.install(panel(), &["ui"]);
    server.wait_for(2, "│键 key: none yet +│");
    server.ok(&["send-keys", "-t", "2", "C-x"]);
    server.wait_for(2, "│键 key: C-x +│");
    server.ok(&["plugin", "revoke", "panel", "ui"]);
    assert!(server.pane(2).is_null());
}
