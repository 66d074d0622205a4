//! A command's session and rights come from where it was started, whatever has become of its environment.

use std::fs;

use serde_json::json;

use crate::plugins_probe::assert_has;
use crate::support::outage::wait_until_gone;
use crate::support::{BINARY, TestServer, eventually};

#[test]
fn a_command_with_an_emptied_environment_finds_its_session_and_that_sessions_files() {
    for folders in [&["LOCKPANE_HOME"][..], &["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"]]
    {
        let mut server = TestServer::new();
        server.env.remove("LOCKPANE_HOME");
        server.env.extend(folders.iter().map(|name| (name.to_string(), server.folder("lp"))).collect::<Vec<_>>());
        server.env.insert("XDG_CACHE_HOME".into(), server.folder("cache"));
        fs::create_dir(server.path("cache")).unwrap();
        std::os::unix::fs::symlink(server.path("lp/cache"), server.path("cache/lockpane")).unwrap();
        let _ending = Ending(&server);
        server.ok(&["-s", "work", "start"]);
        server.ok(&["-s", "work", "wait", "-t", "1", "--match", r"test\$$", "--timeout", "60"]);
        server.ok(&["registry", "init", &server.folder("team")]);
        server.ok(&["registry", "add", "team", &server.folder("team")]);
        let call = json!({ "id": 1, "method": "tools/call", "params": { "name": "list_panes" } });
        server.write("home/project/call", call.to_string());
        let cases = [
            ("mcp <call", r#"\"default\":true"#),
            ("info", "session: work"),
            ("info", "caller: pane:1"),
            ("list-sessions", "work"),
            ("registry list", "team"),
            ("new-tab -d -- cat", "2"),
        ];
        for (index, (command, expected)) in cases.into_iter().enumerate() {
            let kept = ["", "HOME=$HOME PATH=\"$PATH\"", "HOME=/nowhere"][index % 3];
            assert_has(
                server.ok(&["-s", "work", "run", "-t", "1", &format!("env -i {kept} {BINARY} {command}")]),
                expected,
            );
        }
        let elsewhere = format!("env -i LOCKPANE_HOME={} {BINARY} info || :", server.folder("other"));
        assert_has(server.ok(&["-s", "work", "run", "-t", "1", &elsewhere]), "session `default` is not running");
    }
}

/// Ends the session `work`, which a test's own tidying does not find outside `LOCKPANE_HOME`.
struct Ending<'a>(&'a TestServer);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.run(&["-s", "work", "kill-server"]);
    }
}

#[test]
fn a_job_that_outlives_its_session_is_not_the_person() {
    let server = TestServer::start();
    let tries = "lockpane info | grep caller; env -i LOCKPANE_HOME=$LOCKPANE_HOME $LOCKPANE_BIN info | grep caller";
    let wait = "touch ~/began; until [[ -e ~/go || ! -d ~ ]]; do sleep 0.02; done";
    server.script("job", &format!("{wait}; {{ {tries}; lockpane kill-server; echo status $?; }} >~/said 2>&1"));
    let keeper = server.json(&["info"])["keeper_pid"].clone();
    server.type_line(1, "(nohup job >/dev/null 2>&1 &)");
    eventually("the job to begin", || server.path("home/began").exists().then_some(()));
    server.type_line(1, "exit");
    wait_until_gone(&keeper);

    let server = server.started();
    server.write("home/go", "");
    let said = || fs::read_to_string(server.path("home/said")).ok().filter(|said| said.contains("status "));
    let said = eventually("the job to try", said);
    assert!(said.matches("caller: stranger").count() == 2 && said.contains("status 3"), "{said}");
    assert_eq!(server.json(&["info"])["caller"], "person");
}
