//! However a session is looked for, and whatever has happened to its socket, it runs once and is found.

use std::fs;
use std::process::Command;

use lockpane_session::keeper::KeeperInfo;
use serde_json::{Value, json};

use crate::plugins_probe::assert_has;
use crate::support::outage::OUTAGES;
use crate::support::{BINARY, Ran, TestServer, eventually};

/// A home that uses the XDG folders, with its sockets under `login`. Dropping it ends its session.
struct Desktop(TestServer);

impl Desktop {
    fn new() -> Self {
        let mut server = TestServer::new();
        server.env.remove("LOCKPANE_HOME");
        fs::create_dir(server.path("cache")).unwrap();
        std::os::unix::fs::symlink(server.path("lp/cache"), server.path("cache/lockpane")).unwrap();
        for (name, folder) in [("XDG_RUNTIME_DIR", "login"), ("XDG_CACHE_HOME", "cache")] {
            server.env.insert(name.into(), server.path(folder).to_str().unwrap().into());
        }
        Self(server)
    }

    /// With another `XDG_RUNTIME_DIR` and `TMPDIR`, or with neither.
    fn command_from(&self, login: Option<&str>, args: &[&str]) -> Command {
        let mut command = self.0.command(args);
        match login.map(|folder| self.0.path(folder)) {
            Some(folder) => command.env("XDG_RUNTIME_DIR", &folder).env("TMPDIR", &folder),
            None => command.env_remove("XDG_RUNTIME_DIR"),
        };
        command
    }

    fn json_from(&self, login: Option<&str>, args: &[&str]) -> Value {
        let ran = Ran::from(self.command_from(login, &[&["--json"], args].concat()).output().unwrap());
        serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{args:?}: {ran:?}"))
    }

    fn keepers(&self) -> usize {
        KeeperInfo::all().iter().filter(|keeper| keeper.config.starts_with(self.0.path("home"))).count()
    }
}

impl Drop for Desktop {
    fn drop(&mut self) {
        self.0.run(&["kill-server"]);
    }
}

/// An agent's hook, run in pane 1 with an emptied environment, lets a harmless command through.
#[track_caller]
fn assert_hook_is_served(server: &TestServer) {
    let call = server.write("call.json", r#"{"tool_name":"Bash","tool_input":{"command":"ls"}}"#);
    server.ok(&["run", "-t", "1", &format!("env -i {BINARY} hook claude tool < {}", call.display())]);
}

#[test]
fn a_socket_whose_folder_is_deleted_is_bound_again_by_each_server() {
    let server = TestServer::start();
    let (keeper, socket) = (server.json(&["info"])["keeper_pid"].clone(), server.paths().socket("default"));
    let client = server.attach_to_prompt(80, 24);
    for outage in OUTAGES {
        fs::remove_dir_all(server.path("lp/run")).unwrap();
        eventually("the socket, with nobody asking for it", || socket.exists().then_some(()));
        fs::remove_dir_all(server.path("lp/run")).unwrap();
        assert_eq!(server.ok(&["start"]), "1\n");
        server.suffer(outage);
        assert_eq!(server.json(&["info"])["keeper_pid"], keeper);
        assert_hook_is_served(&server);
    }
    client.type_line("echo same-$((6 * 7))");
    client.wait_for_text("same-42");
}

#[test]
fn a_confined_pane_keeps_its_own_socket_when_the_folder_is_deleted() {
    let server = TestServer::new();
    server.script("box", r#"exec "$@""#);
    let server = server.config("[gate]\nconfine-command = 'box {command}'").started();
    let pane = server.open(&["new-tab", "--confine"]).to_string();
    server.wait_for(pane.parse().unwrap(), r"test\$$");
    fs::remove_dir_all(server.path("lp/run")).unwrap();
    assert_has(server.ok(&["run", "-t", &pane, "test -S $LOCKPANE_SOCKET && lockpane info"]), &format!("pane:{pane}"));
    server.ok(&["kill-server"]);
    assert!(!server.paths().spare_runtime().exists());
}

#[test]
fn a_session_whose_folder_cannot_be_made_again_is_still_reached() {
    let desktop = Desktop::new();
    let server = &desktop.0;
    server.ok(&["start"]);
    server.wait_for(1, r"test\$$");
    let usual = server.path("login/lockpane/default.sock");
    // Nobody, not even root, can make a folder beneath a file.
    server.with_no_server(|| {
        fs::remove_dir_all(server.path("login")).unwrap();
        server.write("login", "");
    });
    assert_eq!(server.ok(&["start"]), "1\n");
    assert_hook_is_served(server);
    assert_eq!((desktop.keepers(), &server.json(&["list-sessions"])[0]["panes"]), (1, &json!(1)));

    fs::remove_file(server.path("login")).unwrap();
    eventually("the usual socket, at the next login", || {
        (server.run(&["info"]).status == 0 && usual.exists()).then_some(())
    });
    server.ok(&["kill-server"]);
    assert!(!lockpane_system::config::spare_socket(&usual).parent().unwrap().exists());
}

#[test]
fn another_login_finds_the_session_and_starts_no_copy() {
    let mut desktop = Desktop::new();
    desktop.0.ok(&["start"]);
    let keeper = desktop.0.json(&["info"])["keeper_pid"].clone();
    for login in [None, Some("other-login")] {
        assert_eq!(desktop.json_from(login, &["start"]), 1);
        assert_eq!(desktop.json_from(login, &["info"])["keeper_pid"], keeper);
        assert_eq!(desktop.json_from(login, &["list-sessions"])[0]["name"], "default");
    }
    desktop.0.env.remove("XDG_RUNTIME_DIR");
    desktop.0.in_terminal(80, 24, &["attach"]).wait_for_text("test$");
    assert_eq!(desktop.keepers(), 1);
    desktop.0.ok(&["kill-server"]);
    assert_eq!(desktop.keepers(), 0);
    assert_has(desktop.0.fails(1, &["info"]), "is not running");
}

#[test]
fn logins_that_start_at_once_share_one_session() {
    let desktop = Desktop::new();
    let start = |login| desktop.command_from(login, &["start"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    for mut started in [None, Some("login"), Some("second"), Some("third")].map(start) {
        assert!(started.wait().unwrap().success());
    }
    assert_eq!(desktop.keepers(), 1);
}
