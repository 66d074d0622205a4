//! A plugin that misbehaves is contained, is reported in plain words, and leaves typing alone.

use crate::capabilities_outside::WebServer;
use crate::plugins_probe::{MANIFEST, assert_has, panel, probe, with_manifest};
use crate::support::TestServer;

fn assert_typing_works(server: &TestServer, word: &str) {
    server.type_line(1, &format!("echo {word}-$((6 * 7))"));
    server.wait_for(1, &format!("{word}-42"));
}

/// In the list, as JSON and as text, and in the log.
fn assert_reported(server: &TestServer, words: &str) {
    server
        .wait_for_plugin("probe", words, |plugin| plugin["fault"].as_str().is_some_and(|fault| fault.contains(words)));
    assert_has(server.ok(&["plugin", "list"]), words);
    assert_has(server.probe_log(), words);
}

fn is_stopped_and_restarted(order: &str, words: &str) {
    let server = TestServer::start().with_probe(&[]);
    let pid = server.json(&["info"])["server_pid"].clone();
    server.order("store.set kept safe");

    let run = server.spawn(&["probe"].into_iter().chain(order.split(' ')).collect::<Vec<_>>());
    server.wait_for_log("committing");
    assert_typing_works(&server, "during");
    let ran = run.finish();
    assert_eq!(ran.status, 1);
    assert_has(ran.stderr, "probe stopped before it finished");
    assert_reported(&server, words);

    server.wait_for_plugin("probe", "a restart", |plugin| plugin["status"] == "running" && plugin["restarts"] == 1);
    assert_eq!(server.order("store.get kept"), "ok Some(\"safe\")");
    assert_typing_works(&server, "after");
    assert_eq!(server.json(&["info"])["server_pid"], pid);
}

#[test]
fn an_endless_loop_is_stopped() {
    is_stopped_and_restarted("loop", "in one call");
}

#[test]
fn a_long_sleep_is_stopped() {
    is_stopped_and_restarted("sleep", "it did not return from a call within 5 s");
}

#[test]
fn endless_allocation_is_stopped() {
    is_stopped_and_restarted("allocate", "it asked for more than its limit of 64 MiB of memory");
}

#[test]
fn endless_recursion_is_stopped() {
    is_stopped_and_restarted("recurse", "it ran out of stack");
}

#[test]
fn an_oversized_message_is_stopped() {
    is_stopped_and_restarted("oversize", "it sent a message over the limit of 1 MiB");
}

#[test]
fn a_panic_is_reported_with_its_message_as_text() {
    is_stopped_and_restarted("panic no\x1b[2Jluck", "no\\e[2Jluck");
}

#[test]
fn an_exit_ends_only_the_instance() {
    is_stopped_and_restarted("exit", "it exited");
}

#[test]
fn each_fault_in_a_row_doubles_the_wait() {
    let server = TestServer::start().with_probe(&[]);
    for restarts in 1..=3 {
        server.run(&["probe", "panic", "again"]);
        server.wait_for_plugin("probe", "a restart", |plugin| {
            plugin["status"] == "running" && plugin["restarts"] == restarts
        });
    }
    let log = server.probe_log();
    let waits: Vec<_> = log.lines().filter_map(|line| Some(line.split_once("starting again in ")?.1)).collect();
    assert_eq!(waits, ["250ms", "500ms", "1s"]);
}

#[test]
fn a_fault_that_a_pane_brings_about_does_not_keep_the_plugin_from_others() {
    let server = TestServer::start().with_probe(&[]);
    server.type_line(1, "for n in 1 2 3 4; do lockpane probe panic again; done; echo over-$n");
    server.wait_for(1, "over-4");
    assert_eq!(server.order("store.keys"), "ok []");
    let log = server.probe_log();
    let waits: Vec<_> = log.lines().filter_map(|line| Some(line.split_once("starting again in ")?.1)).collect();
    assert_eq!(waits, ["250ms"; 4]);
}

#[test]
fn a_stuck_plugin_delays_no_other_and_can_be_disabled() {
    let server = TestServer::start().with_probe(&[]);
    server.post("sleep");
    server.wait_for_log("committing sleep");
    server.install(panel(), &["ui"]);
    server.wait_for(2, "key: none yet");
    server.ok(&["plugin", "disable", "probe"]);
    server.ok(&["plugin", "enable", "probe"]);
    assert_eq!(server.order("store.keys"), "ok []");
}

#[test]
fn the_sandbox_has_no_files_sockets_or_environment() {
    let server = TestServer::start().with_probe(&[]);
    let file = server.write("home/file", "not the probe's");
    assert_has(server.order(&format!("open-file {}", file.display())), "failed: ");
    assert_reported(&server, "it tried to open a file, but its sandbox has none");

    let web = WebServer::start();
    assert_has(server.order(&format!("open-socket {}", web.url.rsplit(':').next().unwrap())), "failed: ");
    assert_reported(&server, "it tried to open a socket, but its sandbox has no network");
    assert_eq!(web.requests().len(), 0);

    assert_eq!(server.order("environment"), "ok [] 0");
    assert_eq!(server.plugin("probe")["restarts"], 0);
    assert_typing_works(&server, "after");
}

#[test]
fn a_read_out_of_scope_and_input_with_no_grant_are_refused_and_reported() {
    let server = TestServer::start().with_probe(&["pane-read:own"]);
    let cases = [
        ("pane-read.read-screen 1", "pane 1 is outside probe's pane-read grant, which covers panes that it opened"),
        ("pane-input.send 1 unwanted", "probe has no pane-input grant"),
    ];
    for (order, words) in cases {
        assert_has(server.order(order), &format!("denied: {words}"));
        assert_has(server.ok(&["plugin", "list"]), words);
        assert_has(server.probe_log(), words);
    }
    assert_typing_works(&server, "after");
    assert!(!server.screen(1).contains("unwanted"));
}

#[test]
fn timers_the_store_and_the_log_have_limits_that_stop_nothing_else() {
    let server = TestServer::start().with_probe(&[]);
    assert_has(server.order("flood-timers"), "limit: ");
    assert_reported(&server, "at most 1000 timers");
    assert_has(server.order("flood-store"), "limit: ");
    assert_reported(&server, "would pass its quota of 8 MiB");
    assert_eq!(server.order("flood-log"), "ok flooded");
    assert_reported(&server, "it logged over 500 lines in a second");
    assert_eq!(server.plugin("probe")["restarts"], 0);
}

#[test]
fn an_undeclared_import_is_refused_and_the_installed_version_keeps_running() {
    let server = TestServer::start().with_probe(&[]);
    let before = server.plugin("probe");
    let undeclared: Vec<_> = MANIFEST.lines().filter(|line| !line.starts_with("pane-input")).collect();
    // The last instruction of some function is no longer `end`.
    let mut invalid = probe().to_vec();
    let functions = wasmparser::Parser::new(0).parse_all(probe()).filter_map(|payload| match payload {
        Ok(wasmparser::Payload::CodeSectionEntry(body)) => Some(body.range().end - 1),
        _ => None,
    });
    functions.take(1).for_each(|end| invalid[end] = 0);

    let cases = [
        (
            with_manifest(probe(), &undeclared.join("\n")),
            "imports `pane-input`, to type into panes, and so run commands",
        ),
        (
            with_manifest(probe(), &MANIFEST.replacen("\"all\"", "\"any\"", 1)),
            "line 6, key `capabilities.workspace.scope`",
        ),
        (probe()[..probe().len() / 2].to_vec(), "is damaged or cut short"),
        (invalid, "probe was not installed: it is not valid WebAssembly"),
    ];
    for (component, words) in cases {
        let file = server.write("bad.wasm", component);
        assert_has(server.fails(1, &["plugin", "install", file.to_str().unwrap()]), words);
    }
    assert_eq!(server.plugin("probe"), before);
    assert_typing_works(&server, "after");
}

#[test]
fn the_person_gets_a_notice_and_keeps_typing_in_the_real_client() {
    let server = TestServer::start().with_probe(&[]);
    let client = server.attach(200, 30);
    client.wait_for_text("test$");
    server.post("loop");
    server.wait_for_log("committing loop");
    client.type_line("echo typed-$((6 * 7))");
    client.wait_for_text("plugin probe: stopped, because it");
    client.wait_for_text("typed-42");
}
