//! The machine's policy, given through `LOCKPANE_POLICY`.

use serde_json::json;

use crate::plugins_probe::{MANIFEST, assert_has, probe, with_manifest};
use crate::support::registry::{READS_OWN, bare_component, manifest};
use crate::support::{TestServer, eventually};

/// In a folder that does not exist until the file is first written.
const FILE: &str = "etc/lockpane/policy.toml";

fn home() -> TestServer {
    let mut server = TestServer::new();
    server.env.insert("LOCKPANE_POLICY".into(), server.path(FILE).to_str().unwrap().into());
    server
}

/// Writes the file, and waits for the session to have read it by itself.
#[track_caller]
fn set_policy(server: &TestServer, text: &str) {
    let summary = || server.json(&["info"])["machine_policy"].clone();
    let before = summary();
    server.write(FILE, text);
    eventually("the new policy", || (summary() != before).then_some(()));
    // The plugins follow a moment later.
    server.ok(&["reload-config"]);
}

fn problems(server: &TestServer) -> String {
    server.json(&["info"])["problems"].to_string()
}

#[test]
fn a_forbidden_capability_caps_every_grant_until_it_is_lifted() {
    let server = home().config("[gate.panes]\npane-read = 'always'").started().with_probe(&["pane-read"]);
    let granted = server.grants("probe");
    server.type_line(1, "lockpane capture-pane >/dev/null; echo before=$?");
    server.wait_for(1, "before=0");

    set_policy(&server, "version = 1\n[forbid]\ncapabilities = ['pane-read']\nregistries = ['*']");
    let why = "policy.toml) forbids the capability `pane-read`";
    assert!(!server.grants("probe").iter().any(|grant| grant.starts_with("pane-read")));
    assert_has(server.run(&["plugin", "list"]).stderr, &format!("{why}, which probe asks for"));
    assert_has(server.order("pane-read.read-screen 1"), why);
    assert_has(server.fails(3, &["plugin", "grant", "probe", "pane-read", "--mode", "ask"]), why);
    let file = server.write("again.wasm", probe());
    assert_has(server.fails(3, &["plugin", "install", file.to_str().unwrap(), "--grant", "pane-read"]), why);
    server.type_line(1, "lockpane capture-pane >/dev/null; echo after=$?");
    server.wait_for(1, "after=3");
    assert_has(&server.json(&["info"])["machine_policy"], "forbids registries: *");
    assert_has(server.ok(&["audit", "--action", "machine-policy"]), "forbids capabilities: pane-read");

    set_policy(&server, "");
    assert_eq!(server.grants("probe"), granted);
}

#[test]
fn a_forbidden_plugin_stops_and_cannot_be_enabled_or_installed() {
    let server = home().started().with_probe(&["policy"]);
    set_policy(&server, "forbid.plugins = ['detect', 'sha256:*']");
    assert_eq!(
        (&server.plugin("detect")["status"], &server.plugin("probe")["status"]),
        (&json!("disabled"), &json!("failed"))
    );
    assert_has(server.fails(3, &["plugin", "enable", "detect"]), "forbids the plugin detect");
    let file = server.write("again.wasm", probe());
    assert_has(server.fails(3, &["plugin", "install", file.to_str().unwrap()]), "forbids the plugin probe");

    set_policy(&server, "forbid.plugins = ['detect']");
    server.wait_for_plugin("probe", "the probe to start again", |probe| probe["status"] == "running");
    server.ok(&["kill-server"]);
    assert_has(server.run(&["plugin", "list"]).stderr, "forbids the plugin detect");
    assert_has(server.fails(3, &["plugin", "enable", "detect"]), "forbids the plugin detect");
}

fn root_of(server: &TestServer, registry: &str) -> String {
    let all = server.json(&["registry", "list"]);
    let found = all.as_array().unwrap().iter().find(|row| row["name"] == registry).unwrap();
    found["fingerprint"].as_str().unwrap().into()
}

#[test]
fn only_our_registry_and_no_unsigned_files_can_be_said() {
    let server = home().started().with_registry("ours").with_registry("other");
    server.publish_notes("ours", "1.0.0", READS_OWN);
    server.publish("other", &bare_component(&manifest("stray", "1.0.0", "")));
    server.ok(&["plugin", "install", "stray"]);
    server.ok(&["plugin", "install", "ports"]);
    let (root, file) = (root_of(&server, "ours"), server.notes("2.0.0", READS_OWN));

    for listed in [root, server.folder("ours")] {
        set_policy(&server, &format!("forbid.registries = ['*']\nallow.registries = ['{listed}']"));
        server.ok(&["registry", "remove", "ours"]);
        // A user's name for a registry counts for nothing.
        let why = "forbids the registry ours, since it allows only those that it lists";
        assert_has(server.fails(3, &["registry", "add", "ours", &server.folder("other")]), why);
        server.ok(&["registry", "add", "ours", &server.folder("ours")]);
        assert_eq!(server.found(""), ["ours/notes"]);
        server.ok(&["plugin", "install", "notes"]);
        assert_has(server.fails(3, &["plugin", "install", &file]), "allows no plugin that is from an unsigned file");
        assert_has(server.fails(3, &["plugin", "install", "links"]), "from the starter catalogue");
        for (name, status) in [("notes", "running"), ("guard", "running"), ("stray", "disabled"), ("ports", "disabled")]
        {
            server.wait_for_plugin(name, status, |plugin| plugin["status"] == status);
        }
    }
    assert_has(&server.json(&["info"])["machine_policy"], "allows only the files: none");
}

#[test]
fn a_capability_is_kept_to_named_plugins_whose_names_nothing_else_can_claim() {
    let server = home().started().with_registry("ours").with_registry("other");
    server.script("job", "true");
    ["ours", "other"].iter().for_each(|registry| server.publish(registry, probe()));
    let holders = format!("['worktree', 'probe', '{}/probe']", root_of(&server, "ours"));
    set_policy(&server, &format!("forbid.capabilities = ['process']\nallow.capabilities.process = {holders}"));
    let holds = |name: &str| server.grants(name).iter().any(|grant| grant.starts_with("process"));
    assert!(holds("worktree") && !holds("acp"));

    let why = "forbids the capability `process` to all but the plugins that it names";
    let file = server.write("probe.wasm", probe());
    for claimant in [file.to_str().unwrap(), "other/probe"] {
        server.ok(&["plugin", "install", claimant, "--grant", "commands"]);
        assert_has(server.fails(3, &["plugin", "grant", "probe", "process"]), why);
        assert_has(server.order("process.start job"), why);
        server.ok(&["plugin", "remove", "probe"]);
    }
    server.ok(&["plugin", "install", "ours/probe", "--grant", "commands", "--grant", "process:job"]);
    assert!(server.order("process.start job").starts_with("ok"));
}

#[test]
fn forbidding_a_policy_plugin_lets_nothing_more_through() {
    let server = home().started();
    let manifest = MANIFEST.replace("probe-action", "execute");
    server.install(&with_manifest(probe(), &manifest), &["policy"]);
    for text in ["forbid.plugins = ['probe']", "forbid.capabilities = ['policy']"] {
        set_policy(&server, text);
        assert_eq!(server.json(&["policy", "check", "--", "ls"])["verdict"], "ask", "{text}");
    }
}

#[test]
fn a_required_plugin_runs_and_nothing_is_allowed_without_it() {
    let server = home().started();
    server.ok(&["plugin", "disable", "detect"]);
    set_policy(&server, "require.plugins = ['detect', 'probe']");
    server.wait_for_plugin("detect", "detect to start", |detect| detect["status"] == "running");
    assert_has(problems(&server), "requires the plugin probe, which is missing");
    let judgement = server.json(&["policy", "check", "--", "ls"]);
    assert_eq!((&judgement["verdict"], &judgement["rule"]), (&json!("deny"), &json!("machine-policy")));
    server.type_line(1, "lockpane new-tab -- true; echo status=$?");
    server.wait_for(1, "status=3");

    let server = server.with_probe(&["policy"]);
    assert_eq!(problems(&server), "[]");
    assert_eq!(server.order("policy.submit probe-action harmless"), "ok AllowedBy::Policy");
    let refused: [&[&str]; 4] = [
        &["disable", "probe"],
        &["remove", "probe"],
        &["revoke", "probe", "policy"],
        &["grant", "probe", "policy", "--scope", "x"],
    ];
    for args in refused {
        assert_has(server.fails(3, &[&["plugin"], args].concat()), "requires the plugin probe");
    }
}

#[test]
fn a_forbidden_agent_is_not_launched_or_served_and_is_pointed_out() {
    let server = home().started().with_probe(&["policy", "process:stand-in"]);
    server.script("stand-in", "sleep 600");
    let running = server.open(&["new-tab", "--", "stand-in"]).to_string();
    set_policy(&server, "forbid.agents = ['Stand-In']");
    let why = "forbids `stand-in`";
    assert_has(server.fails(3, &["split-pane", "--", "env", "A=1", "stand-in"]), why);
    assert_has(server.fails(3, &["respawn-pane", "-t", &running]), why);
    let mut client = server.in_terminal(200, 24, &["--", "stand-in"]);
    assert_eq!(client.wait_for_exit(), 3);
    assert_has(server.order("policy.submit probe-action harmless"), why);
    assert_has(server.order("process.start stand-in"), why);
    assert_has(server.ok(&["audit", "--action", "open-pane", "--outcome", "denied"]), "env 'A=1' stand-in");

    server.ok(&["report", "-t", &running, "--agent", "stand-in", "--state", "idle"]);
    assert_has(problems(&server), &format!("pane {running} runs a forbidden agent"));
    server.ok(&["kill-pane", "-t", &running]);
    assert_eq!(problems(&server), "[]");
}

#[test]
fn a_policy_that_cannot_be_read_fails_closed_and_leaves_the_person_a_shell() {
    let server = home();
    server.write(FILE, "[forbid]\nplugns = []");
    let server = server.started();
    let why = "policy.toml, line 2, key `forbid.plugns`";
    assert_has(problems(&server), why);
    assert_eq!(server.plugin("detect")["status"], "disabled");
    assert_has(server.fails(3, &["new-tab", "--", "cat"]), why);
    assert_has(server.fails(3, &["plugin", "grant", "detect", "status"]), why);
    assert_eq!(server.json(&["policy", "check", "--", "ls"])["verdict"], "deny");
    let pane = server.shell();
    server.type_line(pane, "lockpane list-panes; echo status=$?");
    server.wait_for(pane, "status=3");

    set_policy(&server, "[forbid]\nplugins = []");
    server.wait_for_plugin("detect", "detect to start", |detect| detect["status"] == "running");
    assert_eq!(problems(&server), "[]");

    std::fs::remove_file(server.path(FILE)).unwrap();
    std::fs::create_dir(server.path(FILE)).unwrap();
    eventually("the problem", || problems(&server).contains("policy.toml: cannot read it").then_some(()));
}
