//! The names in a grant that are rights of their own: `send:`, `exact:` and `env:`.

use crate::plugins_probe::{assert_has, probe};
use crate::support::repository::with_repository;
use crate::support::{TestServer, eventually};

#[test]
fn hearing_an_event_and_sending_it_are_granted_apart() {
    let server = TestServer::start();
    server.install(probe(), &["commands", "events:all,*,detect.conversation"]);
    let emit = |name: &str| server.order(&format!("events.emit 1 {name} x"));
    assert_has(emit("detect.conversation"), "`send:detect.conversation` is outside probe's events grant");
    assert_has(server.ok(&["audit", "--outcome", "denied"]), "send:detect.conversation");

    let done = server.ok(&["plugin", "grant", "probe", "events", "--scope", "probe.order,send:probe.n*"]);
    assert_has(
        done,
        "send events that other plugins may act on (all panes; events: probe.order; it can send: probe.n*)",
    );
    assert!(emit("probe.news").starts_with("ok"));
    assert_has(emit("probe.order"), "is outside");
    // Events arrive in order, so the answer to the second shows that the first was not delivered.
    server.ok(&["send-event", "-e", "probe.nobody-hears"]);
    let answered = server.answers(0).len();
    server.post("events.emit 1 probe.news x");
    server.answers(answered + 1);
    assert!(!server.probe_log().contains("nobody-hears"));

    server.ok(&["plugin", "revoke", "probe", "events", "--scope", "send:probe.n*"]);
    assert_has(emit("probe.news"), "is outside");
    assert_has(server.fails(2, &["send-event", "-e", "send:probe.news"]), "belongs in a grant");
}

#[test]
fn an_exact_command_takes_no_argument_or_variable_and_any_other_takes_only_those_granted() {
    let server = TestServer::new();
    server.script("job", "true");
    let server = server.started().with_probe(&["process:exact:job check -s,job open,env:JOB_*"]);
    let cases = [
        ("job check -s", "ok"),
        ("job check", "`job check` is outside"),
        ("job check -s more", "`job check -s more` is outside"),
        ("JOB_MODE=1 job check -s", "is for exactly `job check -s`, with no variable added"),
        ("JOB_MODE=1 job open more", "ok"),
        ("JOB_MODE=1 OTHER=1 job open", "`env:OTHER` is outside probe's process grant"),
        ("job_mode=1 job open", "`env:job_mode` is outside"),
        ("env:JOB_*", "is outside"),
    ];
    for (command, expected) in cases {
        let answer = server.order(&format!("process.start {command}"));
        assert!(answer.contains(expected) && answer.starts_with("ok") == (expected == "ok"), "{command}: {answer}");
    }
    let done = server.ok(&["plugin", "grant", "probe", "process", "--scope", "exact:job check -s"]);
    assert_has(done, "run a fixed list of commands as you, in any folder, adding no argument, variable or input");

    server.script("job", "exec cat");
    assert_has(server.order("process.start job check -s"), "ok");
    assert_has(
        server.order("process.write 0 orders"),
        "denied: probe's process grant is for exactly `job check -s`, with no input",
    );
    server.ok(&["plugin", "grant", "probe", "process", "--scope", "exact:job check -s,job check"]);
    assert_eq!(server.order("process.write 0 orders"), "ok ()");
}

#[test]
fn a_program_ends_when_a_variable_that_it_was_given_is_revoked() {
    let server = TestServer::new();
    server.script("job", "exec sleep 600");
    let server = server.started().with_probe(&["process:job,env:EXTRA"]);
    server.order("process.start EXTRA=1 job");
    server.ok(&["plugin", "revoke", "probe", "process", "--scope", "env:EXTRA"]);
    server.wait_for_log("exit 143");
}

#[test]
fn a_setting_in_the_environment_does_not_turn_git_status_into_any_command() {
    let server = with_repository().started().with_probe(&["process:git status"]);
    let helper = server.script("helper", "touch ~/ran");
    let order = format!(
        "process.start GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.fsmonitor GIT_CONFIG_VALUE_0={} git status",
        helper.display()
    );
    assert_has(server.order(&order), "`env:GIT_CONFIG_COUNT` is outside probe's process grant");

    server.ok(&["plugin", "grant", "probe", "process", "--scope", "git status,env:GIT_CONFIG_*"]);
    server.post(&order);
    let question = server.next_approval();
    assert_has(&question, "This makes a program run another command");
    server.ok(&["deny", &question["id"].to_string()]);
    let records = eventually("both refusals in the audit log", || {
        let log = server.ok(&["audit", "--json", "--action", "process", "--outcome", "denied"]);
        Some(log).filter(|log| log.lines().count() == 2)
    });
    records.lines().for_each(|record| assert_has(record, "GIT_CONFIG_KEY_0=core.fsmonitor GIT_CONFIG_VALUE_0=/"));
    assert!(!server.path("home/ran").exists());
}

/// As `plugin grant` and `revoke` wrote them before sending, variables and services had names of their own.
const EARLIER_GRANTS: &str = r#"version = 1

[plugins.detect]
origin = "bundled"

[plugins.detect.capabilities]
events = { mode = "always", scope = "all", names = ["pane.opened", "pane.program", "detect.conversation"] }

[plugins.agents]
origin = "bundled"

[plugins.agents.capabilities]
events = { mode = "always", scope = "all", names = ["agent.state", "agents.hooked", "agents.plan", "agents.planned"] }

[plugins.worktree]
origin = "bundled"

[plugins.worktree.capabilities]
process = { mode = "always", names = ["git"] }
events = { mode = "never" }
"#;

#[test]
fn earlier_grants_give_bundled_plugins_what_they_gave_then_and_no_more() {
    let server = with_repository();
    server.write("lp/grants.toml", EARLIER_GRANTS);
    let server = server.started();
    let check = |server: &TestServer| {
        let held = |name: &str| server.plugin(name)["grants"].to_string();
        assert_has(held("detect"), "send:detect.conversation");
        assert!(!held("detect").contains("pane.screen"));
        assert_has(held("agents"), "\"send:agents.hooked\"");
        assert!(!held("agents").contains("\"send:agents.hook\""));
        assert!(!["gh pr", "\"events\"", "\"services\""].iter().any(|gone| held("worktree").contains(gone)));
        assert_has(held("worktree"), "env:GIT_ALLOW_PROTOCOL");
    };
    check(&server);
    server.ok(&["worktree", "new", "task"]);
    assert_has(server.ok(&["worktree", "list"]), "task");
    assert_eq!(std::fs::read_to_string(server.path("lp/grants.toml")).unwrap(), EARLIER_GRANTS);

    let lock = "version = 1\n\
        [plugins.detect]\nfrom = '(bundled)'\nversion = '0.1.0'\n\
        grants.events = { mode = 'always', scope = 'all', names = ['pane.opened', 'detect.conversation'] }\n\
        [plugins.agents]\nfrom = '(bundled)'\nversion = '0.1.0'\n\
        grants.events = { mode = 'always', scope = 'all', names = ['agents.hooked'] }\n\
        [plugins.worktree]\nfrom = '(bundled)'\nversion = '0.1.0'\n\
        grants = { process = { mode = 'always', names = ['git'] }, events = { mode = 'never' } }\n";
    let other = TestServer::start();
    other.ok(&["plugin", "restore", other.write("old.lock", lock).to_str().unwrap()]);
    check(&other);

    // What is taken away from now on stays away, through a lock file too.
    server.ok(&["plugin", "revoke", "detect", "events", "--scope", "send:detect.conversation"]);
    server.ok(&["plugin", "lock", &server.folder("new.lock")]);
    other.ok(&["plugin", "restore", &server.folder("new.lock")]);
    for server in [server, other] {
        assert!(!server.plugin("detect")["grants"].to_string().contains("send:"));
    }
}
