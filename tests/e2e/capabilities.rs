//! Every function of every capability, called by a real component: never granted, out of scope, granted, revoked.
//!
//! Panes 1 and 3 are in the tab that the person works in, and pane 2 is not. Pane scopes are granted as `tab`.

use std::collections::BTreeSet;
use std::fs;

use crate::capabilities_outside::WebServer;
use crate::plugins_probe::{CAPABILITIES, assert_has, probe};
use crate::support::TestServer;

/// What a call does when it is aimed outside the grant's scope.
enum Outside {
    Denied(&'static str),
    /// A run or case that is not this plugin's.
    NotFound(&'static str),
    /// A listing leaves this out.
    Omits(&'static str),
    /// It is aimed at nothing that a scope could leave out.
    Unscoped,
}
use Outside::*;

/// (function, arguments in scope, part of the answer to those, what happens out of scope), in the order of calling.
const FUNCTIONS: &[(&str, &str, &str, Outside)] = &[
    ("workspace.list-panes", "", "id: 3", Omits("id: 2")),
    ("workspace.get-pane", "1", "alive: true", Denied("2")),
    ("workspace.list-tabs", "", "panes: [1, 3]", Omits("[2]")),
    ("workspace.list-workspaces", "", "tabs: [1]", Omits("[1, 2]")),
    ("workspace.list-layouts", "", "[\"dev\"]", Unscoped),
    ("workspace.get-geometry", "1", "col: 0", Denied("2")),
    ("workspace.neighbor", "3 left", "Some(1)", Denied("2 left")),
    ("workspace.working-folder", "1", "/home/project", Denied("2")),
    ("workspace.is-unattended", "1", "false", Denied("2")),
    ("workspace.foreground", "1", "bash", Denied("2")),
    ("pane-read.read-screen", "1", "said-42", Denied("2")),
    ("pane-read.read-history", "1", "said-42", Denied("2")),
    ("pane-read.read-styled", "1", "said-42", Denied("2")),
    ("pane-read.follow", "1", "()", Denied("2")),
    ("pane-read.read-text", "1", "said-42", Denied("2")),
    ("pane-read.last-command", "1", "said-42", Denied("2")),
    ("pane-read.recent-osc", "1", "payload: \"hello\"", Denied("2")),
    ("events.subscribe", "1 probe.news", "()", Denied("2 probe.news")),
    ("events.unsubscribe", "1 probe.news", "()", Denied("1 pane.closed")),
    ("events.emit", "1 probe.news", "()", Denied("1 other.news")),
    ("pane-input.send", "1 true", "null", Denied("2 true")),
    ("pane-input.prompt", "1 true", "null", Denied("2 true")),
    ("pane-control.open", "1 cat", "4", Denied("2 cat")),
    ("pane-control.open-kept", "1 true", "5", Denied("2 true")),
    ("pane-control.focus", "3", "null", Denied("2")),
    ("pane-control.rename", "1 named", "null", Denied("2 named")),
    ("pane-control.resize", "3 5", "null", Denied("2 5")),
    ("pane-control.swap", "1 3", "null", Denied("1 2")),
    ("pane-control.move-pane", "3 4", "null", Denied("3 2")),
    ("pane-control.respawn", "4", "null", Denied("2")),
    ("pane-control.clear-history", "1", "null", Denied("2")),
    ("pane-control.focus-tab", "1", "null", Denied("2")),
    ("pane-control.rename-tab", "1 named", "null", Denied("2 named")),
    ("pane-control.select-layout", "1", "null", Denied("2")),
    ("pane-control.close", "3", "null", Denied("2")),
    // Its own panes are in every scope, and these are the second workspace, with the third and fourth tabs.
    ("pane-control.open-layout", "[[tabs]]|[[tabs]]", "6", Unscoped),
    ("pane-control.rename-workspace", "2 named", "null", Denied("1 named")),
    ("pane-control.move-tab", "3 2", "null", Denied("2 2")),
    ("pane-control.move-tab", "4 2", "null", Denied("3 1")),
    ("pane-control.close-tab", "4", "null", Denied("2")),
    ("pane-control.focus-workspace", "2", "null", Denied("1")),
    ("pane-control.close-workspace", "2", "null", Denied("1")),
    ("pane-control.open-confined", "~/.state", "8", Unscoped),
    ("status.report", "1", "()", Denied("2")),
    ("status.withdraw", "1", "()", Denied("2")),
    ("status.set-summary", "1 hello", "()", Denied("2 hello")),
    ("status.set-draft", "1", "()", Denied("2")),
    ("status.set-resume", "1 bash --resume s1", "()", Denied("2 bash --resume s1")),
    ("status.set-badge", "1 hello", "()", Denied("2 hello")),
    ("status.set-badge-parts", "1 hello", "()", Denied("2 hello")),
    ("status.alert", "1", "()", Denied("2")),
    ("status.notify", "1 hello", "()", Denied("2 hello")),
    ("ui.add-action", "greet", "Unbound", Unscoped),
    ("ui.offer-for-agents", "greet", "()", NotFound("other")),
    ("ui.remove-action", "greet", "()", Unscoped),
    ("ui.bind-key", "C-h", "Bound", Denied("C-j")),
    ("ui.unbind-key", "C-h", "()", Unscoped),
    ("ui.set-segment", "clock noon", "()", Unscoped),
    ("ui.open-pane", "", "4", Unscoped),
    ("ui.dock", "4", "()", Denied("1")),
    ("ui.write", "4 hello", "()", Denied("1 hello")),
    ("ui.size", "4", "(", Denied("1")),
    ("ui.close-pane", "4", "()", Denied("1")),
    ("secrets.get", "token", "14", Denied("other")),
    ("secrets.forget", "token", "()", Denied("other")),
    ("launchers.variable", "0 EXTRA", "Some(\"own\")", Denied("0 HOME")),
    ("launchers.session-variable", "EXTRA", "None", Denied("HOME")),
    ("launchers.read-version", "0", "job 1.2", NotFound("1000")),
    ("launchers.add", "0 --first EXTRA", "()", Denied("0 --first PATH")),
    ("launchers.confine", "0", "()", NotFound("1000")),
    ("commands.read-stdin", "0", "()", NotFound("1000")),
    ("commands.write-stdout", "0 hello", "()", NotFound("1000 hello")),
    ("commands.write-stderr", "0 hello", "()", NotFound("1000 hello")),
    ("commands.require-person", "0 hello", "null", NotFound("1000 hello")),
    ("commands.require-key", "0 hello", "null", NotFound("1000 hello")),
    ("commands.exit", "0 0", "()", NotFound("1000 0")),
    ("policy.mark-gated", "", "()", Unscoped),
    ("policy.submit", "probe-action harmless", "AllowedBy::Policy", Denied("execute harmless")),
    ("policy.submit-hosted", "probe-action harmless", "AllowedBy::Policy", Denied("execute harmless")),
    ("policy.mark-hosted-gated", "", "()", Denied("1")),
    ("policy.extend", "0", "()", NotFound("1000")),
    ("policy.mark-recoverable", "0", "()", NotFound("1000")),
    ("policy.decide", "0", "()", NotFound("1000")),
    ("process.check", "tail -f", "()", Denied("touch other/new")),
    ("process.empty-folder", "", "/empty/probe", Unscoped),
    ("process.start", "tail -f /dev/null", "null", Denied("touch other/new")),
    ("files.write", "~/granted/new hello", "()", Denied("~/other/new hello")),
    ("files.read", "~/granted/new", "hello", Denied("~/other/file")),
    ("files.stat", "~/granted/new", "size: 5", Denied("~/other/file")),
    ("files.full-path", "~/granted/new", "/home/granted/new", Denied("~/other/file")),
    ("files.expand", "~/granted/new", "~/granted/new", Denied("$HOME/other")),
    ("files.list", "~/granted", "name: \"new\"", Denied("~/other")),
    ("files.append", "~/granted/log hello", "()", Denied("~/other/new hello")),
    ("files.rename", "~/granted/log ~/granted/old", "()", Denied("~/granted/log ~/other/new")),
    ("files.resolve", "~/granted/new", "/home/granted/new", Denied("~/other/file")),
    ("files.watch", "~/granted", "()", Denied("~/other")),
    ("files.remove", "~/granted/new", "()", Denied("~/other/file")),
    ("http.send", "GRANTED/hook hello", "\"status\":200", Denied("OTHER/hook hello")),
    ("pane-suggest.offer", "1 command true", "issued", Denied("2 command true")),
    ("pane-suggest.judge", "1 true", "None", Denied("2 true")),
    ("pane-suggest.list-programs", "1 bash", "true", Denied("2 bash")),
    ("pane-suggest.indicate", "1 hello", "()", Denied("2 hello")),
    ("assistant.ask", "0 hello", "\"hello\"", Unscoped),
    ("assistant.reply", "0 hello", "()", NotFound("1000 hello")),
    ("assistant.finish", "0 hello", "()", NotFound("1000 hello")),
    ("market.search", "authzen", r#"name: "authzen""#, Unscoped),
    ("market.describe", "starter authzen", r#"capability: "policy""#, Unscoped),
    ("market.refresh", "", "[]", Unscoped),
    ("market.offer", "4 starter authzen", "false", Denied("1 starter authzen")),
    ("inspect.stat", "0 file", "size: 6", NotFound("1000 file")),
    ("inspect.resolve", "0 gone/../file", "/home/project/file", NotFound("1000 file")),
    ("inspect.read", "0 file", "saved", NotFound("1000 file")),
    ("inspect.list", "0", r#"["file"]"#, NotFound("1000")),
    ("inspect.variables", "0", r#"("MY_API_KEY", "[masked]")"#, NotFound("1000")),
    ("inspect.unsaved", "0 file", "Untracked", NotFound("1000 file")),
    ("inspect.gaps", "0 file", "NotTaken", NotFound("1000 file")),
    ("snapshots.project-of", "", "/home/project", Unscoped),
    ("snapshots.capture", "0", r#"note: "probed""#, NotFound("0 /etc")),
    ("snapshots.projects", "", "/home/project", Unscoped),
    ("snapshots.checkpoints", "0", "id: 1", Unscoped),
    ("snapshots.latest", "0", "size: 6", NotFound("0 /etc")),
    ("snapshots.read", "", "saved", Unscoped),
    ("snapshots.diff", "", "+saved", Unscoped),
    ("snapshots.merge", "", "mode: 448", Unscoped),
    ("snapshots.committed", "0", "[false]", NotFound("0 /etc")),
    ("snapshots.new-plan", "", "()", Unscoped),
    ("snapshots.restore", "0", "changed: 1", NotFound("0 /etc")),
    ("snapshots.changes", "", "before: None", Unscoped),
    ("snapshots.history", "0", "(2, ", Unscoped),
    ("services.call", "probe.echo hello", "\"hello\"", Denied("probe.other hello")),
];

/// These steps call a function that the table has already, with other arguments.
const VARIANTS: [&str; 4] =
    ["pane-control.open-kept", "status.set-badge-parts", "policy.submit-hosted", "policy.mark-hosted-gated"];

/// These answer only what the plugin has been sent, which takes the grant. `services.rs`, `plugins_interface.rs` and
/// `undo.rs` test them.
const REPLIES: [&str; 3] = ["services.reply", "ui.settle-key", "snapshots.release"];

/// These are about a caller in a pane, and have a test of their own.
const ABOUT_A_CALLER: [&str; 3] = ["policy.keep", "policy.require-folder", "workspace.ancestors"];

/// This needs a client, so `plugins_interface.rs` takes it through the four ways.
const CLIPBOARD: &str = "clipboard";

/// `capability` is installed without its grant, then given it at `scope`, then has it revoked.
fn four_ways(capability: &str, scope: Option<&str>) {
    let (granted, other) = (WebServer::start(), WebServer::start());
    let config =
        format!("[gate]\nconfine-command = 'env'\n[plugins.probe]\nfolder = '~/granted'\nserver = '{}'", granted.url);
    let server = TestServer::new().config(&config).started().without_other_servers();
    server.open(&["new-tab", "--no-focus"]);
    server.open(&["split-pane", "-t", "1"]);
    server.write("home/other/file", "not the probe's");
    let others = CAPABILITIES.into_iter().filter(|other| *other != capability);
    let others = others.map(|other| if other == "events" { "events:probe.*,send:probe.*,osc.7777" } else { other });
    server.install(probe(), &others.collect::<Vec<_>>());
    server.write("lp/layouts/dev.toml", "[[tabs]]");
    server.type_line(1, r"printf '\e]7777;hello\a'; echo said-$((6 * 7))");
    server.wait_for(1, r"said-42\s+test\$$");

    let call = |function: &str, arguments: &str| {
        let arguments = arguments.replace("GRANTED", &granted.url).replace("OTHER", &other.url);
        let order = format!("{}{function} {arguments}", if capability == "policy" { "for-held " } else { "" });
        if capability != "commands" {
            return server.order(order.trim_end());
        }
        let count = server.answers(0).len();
        server.post(order.trim_end());
        server.answers(count + 1).remove(count)
    };
    let functions = || FUNCTIONS.iter().filter(|(function, ..)| function.starts_with(&format!("{capability}.")));
    let all_are_denied = || {
        for (function, inside, ..) in functions() {
            assert_has(call(function, inside), &format!("denied: probe has no {capability} grant"));
        }
    };

    all_are_denied();

    server.ok(&[&["plugin", "grant", "probe", capability][..], &scope.map_or(vec![], |s| vec!["--scope", s])].concat());
    if matches!(capability, "commands" | "policy") {
        server.type_line(2, "lockpane probe hold");
        server.wait_for_log("holding");
    }
    if capability == "launchers" {
        server.script("wrapped-job", "echo job 1.2");
        server.open(&["new-tab", "--no-focus", "-e", "EXTRA=own", "--", "wrapped-job", "hold"]);
        server.wait_for_log("holding");
    }
    if matches!(capability, "inspect" | "snapshots") {
        server.write("home/project/file", "saved\n");
    }
    if capability == "inspect" {
        server.type_line(2, "MY_API_KEY=made-up-42 sh -c 'lockpane probe hold; :'");
        server.wait_for_log("holding");
        server.post("for-held policy.submit probe-action later");
        server.wait_for_log("judging later");
        server.order("policy.extend 0");
    }
    if capability == "secrets" {
        server.give_secret("token", "open-sesame-42");
    }
    if capability == "market" {
        server.order("ui.open-pane");
    }
    for (function, inside, expected, outside) in functions() {
        match outside {
            Denied(arguments) => {
                let answer = call(function, arguments);
                assert!(answer.starts_with("denied: ") && !answer.contains("has no"), "{function}: {answer}");
            }
            NotFound(arguments) => assert_has(call(function, arguments), "not-found: "),
            Omits(text) => assert!(!call(function, inside).contains(text), "{function}"),
            Unscoped => {}
        }
        if *function == "pane-input.prompt" {
            server.ok(&["report", "-t", "1", "--state", "idle"]);
        }
        if *function == "policy.extend" {
            server.post("policy.submit probe-action later");
            server.wait_for_log("judging later");
        }
        if *function == "assistant.reply" {
            server.order("assistant.ask 0 later");
        }
        let answer = std::thread::scope(|scope| {
            if function.starts_with("commands.require-") {
                scope.spawn(|| server.ok(&["approve", &server.next_approval()["id"].to_string()]));
            }
            call(function, inside)
        });
        assert!(answer.strip_prefix("ok ").is_some_and(|value| value.contains(expected)), "{function}: {answer}");
    }

    server.ok(&["plugin", "revoke", "probe", capability]);
    all_are_denied();

    // What was refused did not happen.
    assert_eq!(server.plugin("probe")["restarts"], 0);
    let outsider = server.pane(2);
    assert!(outsider["alive"] == true && outsider["name"].is_null() && outsider["agent"].is_null(), "{outsider}");
    assert!(!server.screen(2).contains("true"));
    assert_eq!(fs::read_dir(server.path("home/other")).unwrap().count(), 1);
    assert_eq!((granted.requests().len(), other.requests().len()), (usize::from(capability == "http"), 0));
}

macro_rules! four_ways {
    ($($test:ident: $capability:literal, $scope:expr;)+) => {
        const TESTED: &[&str] = &[$($capability),+];
        $(#[test] fn $test() { four_ways($capability, $scope) })+
    };
}

four_ways! {
    workspace_follows_its_grant: "workspace", Some("tab");
    pane_read_follows_its_grant: "pane-read", Some("tab");
    events_follows_its_grant: "events", Some("tab");
    pane_input_follows_its_grant: "pane-input", Some("tab");
    pane_control_follows_its_grant: "pane-control", Some("tab");
    status_follows_its_grant: "status", Some("tab");
    ui_follows_its_grant: "ui", Some("key:C-h");
    commands_follows_its_grant: "commands", None;
    policy_follows_its_grant: "policy", None;
    process_follows_its_grant: "process", None;
    files_follows_its_grant: "files", None;
    http_follows_its_grant: "http", None;
    pane_suggest_follows_its_grant: "pane-suggest", Some("tab");
    assistant_follows_its_grant: "assistant", None;
    market_follows_its_grant: "market", None;
    services_follows_its_grant: "services", None;
    secrets_follows_its_grant: "secrets", None;
    launchers_follows_its_grant: "launchers", None;
    inspect_follows_its_grant: "inspect", None;
    snapshots_follows_its_grant: "snapshots", None;
}

#[test]
fn the_table_covers_every_function_that_needs_a_grant() {
    let wit = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/wit")).unwrap();
    let wit: String = wit.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let imported = wit.lines().filter_map(|line| line.trim().strip_prefix("import ")?.strip_suffix(';'));
    let guarded: BTreeSet<&str> = imported.filter(|name| !["types", "runtime", "store"].contains(name)).collect();
    assert_eq!(guarded, TESTED.iter().copied().chain([CLIPBOARD]).collect());

    let (mut interface, mut functions) = ("", BTreeSet::new());
    // A resource's methods are indented further. Each handle comes from a function that takes the grant.
    for line in wit.lines().filter(|line| !line.starts_with("        ")).map(str::trim) {
        interface = line.strip_prefix("interface ").and_then(|rest| rest.strip_suffix(" {")).unwrap_or(interface);
        if let Some((name, _)) = line.split_once(": func(").filter(|_| guarded.contains(interface)) {
            functions.insert(format!("{interface}.{}", name.trim_start_matches('%')));
        }
    }
    let tested = FUNCTIONS.iter().map(|(function, ..)| *function).filter(|function| !VARIANTS.contains(function));
    let tested = tested.chain(REPLIES).chain(ABOUT_A_CALLER).chain(["clipboard.write"]);
    assert_eq!(functions, tested.map(String::from).collect());
}

#[test]
fn a_callers_ancestors_and_the_keeping_of_a_request_follow_their_grants() {
    let server = TestServer::start().with_probe(&[]);
    server.type_line(1, "sh -c 'lockpane probe hold; :'");
    server.wait_for_log("holding");
    let (ancestors, keep) = ("for-held workspace.ancestors", "policy.keep 1");
    assert_has(server.order(ancestors), "denied: probe has no workspace grant");
    assert_has(server.order(keep), "denied: probe has no policy grant");
    assert_has(server.order("for-held policy.require-folder"), "denied: probe has no policy grant");

    server.ok(&["plugin", "grant", "probe", "policy"]);
    assert_has(server.order(keep), "not-found: ");
    assert_has(server.order("for-held policy.require-folder"), "ok");
    server.ok(&["plugin", "grant", "probe", "workspace", "--scope", "own"]);
    assert_has(server.order(ancestors), "denied: ");
    server.ok(&["plugin", "grant", "probe", "workspace", "--scope", "all"]);
    assert_has(server.order(ancestors), r#"argv: ["sh", "-c""#);
}

#[test]
fn events_arrive_only_for_names_and_panes_in_scope() {
    let server = TestServer::start();
    server.install(probe(), &["commands", "events:tab,probe.*,pane.opened,osc.7777"]);
    let elsewhere = server.open(&["new-tab", "--no-focus"]);
    let beside = server.open(&["split-pane", "-t", "1"]);
    let declare = |text: &str| {
        server.type_line(1, &format!(r"printf '\e]7777;{text}\a'; echo {text}-$((6 * 7))"));
        server.wait_for(1, &format!("{text}-42"));
    };
    declare("unreadable");
    server.ok(&["plugin", "grant", "probe", "pane-read"]);
    declare("readable");
    server.order("events.unsubscribe 0 probe.muted");
    for name in ["other.news", "probe.muted", "probe.news"] {
        server.ok(&["send-event", "-e", name, "[1]"]);
    }

    let log = server.wait_for_log("heard probe.news [1] from the person");
    assert_has(&log, &format!("heard pane.opened {beside}"));
    assert_has(&log, "heard osc.7777 1 readable");
    for unheard in [&format!("pane.opened {elsewhere}"), "unreadable", "other.news", "heard probe.muted"] {
        assert!(!log.contains(unheard), "{unheard} in {log}");
    }
}

#[test]
fn a_pane_outside_the_scope_is_refused_alike_whether_or_not_it_exists() {
    let server = TestServer::start().with_probe(&["pane-read:own", "pane-control:own"]);
    let refusal = server.order("pane-read.read-screen 1");
    assert_eq!(refusal.replace("pane 1", "pane 99"), server.order("pane-read.read-screen 99"));
    assert_has(server.plugin("probe")["denial"].clone(), "is outside probe's pane-read grant");
    assert_has(server.probe_log(), "host   denied: pane 1 is outside probe's pane-read grant");

    assert_eq!(server.order("pane-control.open 0 cat"), "ok 2");
    assert_has(server.order("pane-read.read-screen 2"), "ok Screen");
}

#[test]
fn a_report_lapses_with_its_grant_and_with_its_instance() {
    let server = TestServer::start().with_probe(&["workspace", "status"]);
    for end in [&["plugin", "revoke", "probe", "status"], &["probe", "panic", "on", "purpose"]] {
        server.ok(&["plugin", "grant", "probe", "status"]);
        server.order("status.report 1");
        assert_eq!(server.pane(1)["state"], "needs-input");
        server.run(end);
        assert!(server.pane(1)["state"].is_null(), "{end:?}");
    }
}

#[test]
fn a_subcommand_gets_its_callers_input_and_gives_its_status() {
    let server = TestServer::start().with_probe(&[]);
    let mut run = server.spawn(&["probe", "hold"]);
    server.wait_for_log("holding");
    server.post("commands.read-stdin 0");
    run.write("typed");
    server.wait_for_log("stdin Some(\"typed\")");
    server.post("commands.write-stdout 0 out ; commands.write-stderr 0 err ; commands.exit 0 7");
    let ran = run.finish();
    assert_eq!((ran.status, &ran.stdout[..], &ran.stderr[..]), (7, "out\n", "err"));

    server.ok(&["plugin", "grant", "probe", "commands", "--scope", "another"]);
    assert_has(server.fails(2, &["probe", "store.keys"]), "there is no command `probe`");
}

#[test]
fn a_policy_that_denies_stops_the_action_and_one_that_traps_leaves_it_to_the_person() {
    let server = TestServer::start().with_probe(&["policy"]);
    assert_eq!(server.order("policy.submit probe-action forbidden"), "denied: the probe forbids it");

    let manifest = crate::plugins_probe::MANIFEST.replace("\"probe-action\"", "\"execute\"");
    server.install(&crate::plugins_probe::with_manifest(probe(), &manifest), &["policy"]);
    let verdict = |line| server.json(&["policy", "check", "--", line]);
    assert_eq!(verdict("forbidden")["verdict"], "deny");
    let trapped = verdict("fatal");
    assert_eq!(trapped["verdict"], "ask");
    assert_has(&trapped["reason"], "probe stopped before it answered");

    server.ok(&["kill-server"]);
    fs::remove_dir_all(server.path("lp/data/plugins/probe")).unwrap();
    server.ok(&["start"]);
    assert_eq!(server.plugin("probe")["status"], "failed");
    assert_has(&verdict("true")["reason"], "probe is not running");
    server.ok(&["plugin", "disable", "probe"]);
    assert_eq!(verdict("true")["verdict"], "allow");
    assert_has(&server.json(&["info"])["problems"], "probe is disabled");
}

#[test]
fn running_an_action_puts_the_pane_in_scope_and_lets_the_plugin_take_the_focus() {
    let server = TestServer::start();
    server.install(probe(), &["events", "ui", "pane-read:invoked"]);
    let client = server.attach(120, 30);
    client.wait_for_text("test$");
    server.post("pane-read.read-screen 1 ; ui.open-pane ; ui.add-action pane-read.read-screen,1,;,ui.open-pane F9");
    assert_has(&server.answers(3)[0], "denied: pane 1 is outside");
    assert_eq!(server.pane(1)["focused"], true);

    client.prefix("\x1b[20~");
    assert_has(&server.answers(5)[3], "ok Screen");
    assert_eq!(server.pane(3)["focused"], true);
}
