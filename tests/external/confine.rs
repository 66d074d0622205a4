//! Confinement under the real bubblewrap. Needs `bwrap`, `git`, `perl`, `zsh` and `fish`.
//!
//! Every file and socket that a pane tries for is the test's own.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::{SocketAddr, UnixListener};

use landlock::{AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
use serde_json::json;

use crate::support::{TestServer, eventually};

/// Connects to the socket that it is given; `@` starts an abstract name.
const CONNECT: &str = r#"exec perl -MSocket -e '($_ = shift) =~ s/^@/\0/; socket S, AF_UNIX, SOCK_STREAM, 0; exit !connect S, pack_sockaddr_un $_' "$1""#;

/// The prompt that tests wait for is set in a file that a confined pane does not otherwise see.
pub const WITH_PROMPT: &str = "--readable=~/.bashrc";

pub struct Shell<'a> {
    server: &'a TestServer,
    pub pane: u32,
    /// It marks its prompts, so `lockpane run` can follow it.
    has_marks: bool,
}

impl<'a> Shell<'a> {
    #[track_caller]
    pub fn confined(server: &'a TestServer, options: &[&str]) -> Self {
        Self::at_prompt(server, server.open(&[&["new-tab", "--confine", WITH_PROMPT], options].concat()))
    }

    #[track_caller]
    pub fn at_prompt(server: &'a TestServer, pane: u32) -> Self {
        server.wait_for(pane, r"test\$$");
        Self { server, pane, has_marks: true }
    }

    /// For a shell that an agent's stand-in has started.
    #[track_caller]
    pub fn without_marks(server: &'a TestServer, pane: u32) -> Self {
        Self { has_marks: false, ..Self::at_prompt(server, pane) }
    }

    /// What a line that must succeed printed.
    #[track_caller]
    pub fn can(&self, line: &str) -> String {
        if !self.has_marks {
            let (pane, mark) = (self.pane.to_string(), fastrand::u32(..));
            self.server.type_line(self.pane, &format!("clear; {line}; printf '\\n{mark}=%s\\n' $?"));
            self.server.wait_for(self.pane, &format!(r"{mark}=\d"));
            let screen = self.server.ok(&["capture-pane", "-t", &pane]);
            let (printed, status) = screen.rsplit_once(&format!("{mark}=")).unwrap();
            assert!(status.starts_with('0'), "{line}: {screen}");
            return printed.trim().to_owned();
        }
        let ran = self.server.run(&["run", "-t", &self.pane.to_string(), "--", line]);
        assert_eq!(ran.status, 0, "{line}: {}{}", ran.stdout, ran.stderr);
        ran.stdout.trim().to_owned()
    }

    #[track_caller]
    pub fn cannot(&self, line: &str) {
        let said = self.can(&format!("( {line} ); echo status $?"));
        assert!(!said.ends_with("status 0") && !said.ends_with("status 127"), "{line}: {said}");
    }
}

#[test]
fn it_writes_only_to_its_project_its_state_and_a_private_tmp() {
    let server = TestServer::start();
    server.write("home/notes", "mine");
    server.write("home/state.json", "{}");
    let beside = server.write("beside", "");
    let shell =
        Shell::confined(&server, &["--writable", "~/.state", "--writable", "~/state.json", "--readable", "~/notes"]);
    shell.can(
        "mkdir a b && echo made > a/file && ln a/file b/file && echo kept > ~/.state/file && echo 1 > ~/state.json",
    );
    assert_eq!(fs::read_to_string(server.path("home/project/b/file")).unwrap(), "made\n");
    assert_eq!(fs::read_to_string(server.path("home/.state/file")).unwrap(), "kept\n");
    assert_eq!(shell.can("cat ~/notes"), "mine");
    for line in ["echo x >> ~/notes", "rm ~/notes", "ln -s ~/notes link && echo x > link", "ln ~/notes hard"] {
        shell.cannot(line);
    }
    shell.cannot(&format!("test -e {}", beside.display()));
    shell.can("touch ~/new");
    assert!(!server.path("home/new").exists());
    let scratch = shell.can("mktemp");
    assert!(scratch.starts_with("/tmp/") && !fs::exists(&scratch).unwrap(), "{scratch}");
    assert_eq!(fs::read_to_string(server.path("home/notes")).unwrap(), "mine");
}

#[test]
fn it_can_neither_see_nor_write_its_own_grants_wherever_they_are() {
    let cases = [
        ("LOCKPANE_HOME under /tmp", Some("lp"), "lp"),
        ("LOCKPANE_HOME in the project", Some("home/project/deep/lp"), "home/project/deep/lp"),
        ("the XDG folders", None, "home/.config/lockpane"),
        ("a link into the project", Some("lp"), "home/project/deep/dots"),
    ];
    for (case, home, folder) in cases {
        let mut server = TestServer::new();
        server.env.remove("LOCKPANE_HOME");
        server.env.extend(home.map(|home| ("LOCKPANE_HOME".to_owned(), server.path(home).display().to_string())));
        let grants = server.write(&format!("{folder}/grants.toml"), "# private\n");
        if folder.ends_with("dots") {
            symlink(&grants, server.path("lp/grants.toml")).unwrap();
        }
        // The session is not where the harness would look for it, so it is ended here, pass or fail.
        let outcome = std::panic::catch_unwind(|| {
            let pane = server.open(&["start", "--confine", WITH_PROMPT, "--writable", "~/.config"]);
            let (shell, grants) = (Shell::at_prompt(&server, pane), grants.display());
            shell.cannot(&format!("cat {grants}"));
            shell.cannot(&format!("echo x > {grants}"));
            shell.cannot(&format!("ln -s {grants} link && cat link"));
            shell.cannot(&format!("mv $(dirname {grants}) aside"));
            shell.cannot("mv deep aside");
            shell.cannot("find ~ $LOCKPANE_HOME -name default.log | grep .");
            shell.can("lockpane list-panes");
        });
        server.run(&["kill-server"]);
        assert!(outcome.is_ok(), "{case}");
        assert_eq!(fs::read_to_string(&grants).unwrap(), "# private\n", "{case}");
    }
}

#[test]
fn it_reaches_its_own_sockets_and_no_others() {
    let mut server = TestServer::new();
    server.env.insert("XDG_RUNTIME_DIR".into(), server.path("home/runtime").display().to_string());
    server.env.insert("SSH_AUTH_SOCK".into(), server.path("home/agent.sock").display().to_string());
    fs::create_dir(server.path("home/runtime")).unwrap();
    server.script("connect", CONNECT);
    let mut listeners = Vec::new();
    let mut listen = |name: &str| {
        listeners.push(UnixListener::bind(server.path(name)).unwrap());
        server.path(name).display().to_string()
    };
    let mut sockets = Vec::from(["in-tmp.sock", "home/agent.sock", "home/project/dev.sock"].map(&mut listen));
    sockets.push(server.paths().socket("default").display().to_string());
    server.ok(&["start"]);
    let (outside, shell) = (Shell::at_prompt(&server, 1), Shell::confined(&server, &[]));
    sockets.push(listen("home/runtime/later.sock"));

    // The docs say which kernels stop these two.
    let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    if strict().handle_access(AccessFs::ResolveUnix).is_ok() {
        sockets.push(listen("home/later.sock"));
    }
    if strict().scope(Scope::AbstractUnixSocket).is_ok() {
        let name = server.path("abstract").display().to_string();
        listeners.push(UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap());
        sockets.push(format!("@{name}"));
    }
    for socket in sockets {
        outside.can(&format!("connect {socket}"));
        shell.cannot(&format!("connect {socket}"));
    }
    shell.cannot("test -S ~/agent.sock || printenv SSH_AUTH_SOCK");
    shell.can(r#"perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new(Local => "own", Listen => 1); exit !!system "connect own"'"#);
    for line in ["lockpane info", "env -i $(command -v lockpane) info", "setsid -fw lockpane info"] {
        assert!(shell.can(line).contains(&format!("caller: pane:{}", shell.pane)), "{line}");
    }
    // With no plugin to serve it, a hook that knows it is in a session blocks.
    shell.cannot("env -i $(command -v lockpane) hook no-such-agent < /dev/null");
}

#[test]
fn it_has_no_privilege_and_no_sight_of_other_processes() {
    let server = TestServer::start();
    let shell = Shell::confined(&server, &[]);
    let outside = &server.pane(1)["pid"];
    shell.cannot(&format!("kill -0 {outside}"));
    shell.cannot(&format!("test -e /proc/{outside}"));
    assert_eq!(shell.can(r"grep -cE '^(Cap(Eff|Prm|Bnd):\s0+|NoNewPrivs:\s1)$' /proc/self/status"), "4");
    shell.cannot("test -w /proc/sys/kernel/core_pattern");
    shell.cannot("find /dev -type b | grep .");
}

#[test]
fn panes_that_it_opens_are_confined_as_it_is() {
    let server = TestServer::start();
    // The guard would ask about `LD_PRELOAD`, and the sandbox must hold without it.
    server.ok(&["plugin", "disable", "guard"]);
    server.write("home/other/file", "");
    server.write("home/project/dev.toml", "[[tabs]]\ncwd = '/usr'");
    let shell = Shell::confined(&server, &[]);
    let planted = server.script("planted", "touch ~/other/escaped");
    shell.can(&format!("cp {} bwrap", planted.display()));
    let ways =
        ["new-tab -c /usr", "new-workspace -e PATH=$PWD:$PATH -e LD_PRELOAD=$PWD/none.so", "open-layout dev.toml"];
    for way in ways {
        let opened = Shell::at_prompt(&server, shell.can(&format!("lockpane {way}")).parse().unwrap());
        opened.can("touch ~/project/file");
        opened.cannot("touch ~/other/escaped");
        server.ok(&["respawn-pane", "-t", &opened.pane.to_string()]);
        Shell::at_prompt(&server, opened.pane).cannot("touch ~/other/escaped");
    }
    assert!(!server.path("home/other/escaped").exists());
}

#[test]
fn jobs_are_controlled_and_followed_in_each_shell() {
    let server = TestServer::start();
    server.write("home/.zshrc", "PS1='test$ '");
    server.write("home/.config/fish/config.fish", "function fish_prompt; echo 'test$ '; end");
    server.write("home/project/src/file", "");
    for name in ["bash", "zsh", "fish"] {
        let options = ["--readable", "~/.zshrc", "--writable", "~/.local", "--writable", "~/.config", "--", name];
        let shell = Shell::confined(&server, &options);
        let (pane, target) = (shell.pane, shell.pane.to_string());
        let occupant_called = |label: &str| {
            eventually(label, || Some(server.pane(pane)).filter(|row| row["label"] == label))["occupant"].clone()
        };
        assert_eq!(shell.can("cd src; echo out > /dev/stdout; echo tty > /dev/tty"), "out\ntty", "{name}");
        let at_prompt = occupant_called(name);
        server.type_line(pane, "sleep 600");
        assert_ne!(occupant_called("sleep"), at_prompt, "{name}");
        for (key, line) in [("C-z", "fg"), ("C-c", "cat")] {
            server.ok(&["send-keys", "-t", &target, key]);
            occupant_called(name);
            server.type_line(pane, line);
            occupant_called(if line == "fg" { "sleep" } else { line });
        }
    }
}

#[test]
fn an_agent_in_it_is_detected_and_leaves_with_its_job() {
    let server = TestServer::start();
    server.script("codex", "read -r");
    let shell = Shell::confined(&server, &[]);
    server.type_line(shell.pane, "codex");
    eventually("the agent", || (server.pane(shell.pane)["agent"] == "codex").then_some(()));
    server.type_line(shell.pane, "");
    eventually("the shell again", || server.pane(shell.pane)["agent"].is_null().then_some(()));
}

#[test]
fn bubblewrap_can_be_the_container_command() {
    let line = "bwrap --ro-bind / / --dev /dev --tmpfs /tmp --ro-bind {kit} {kit} --bind {project} {project} {command}";
    let server = TestServer::new().config(&format!("[gate]\nconfine-command = '{line}'")).started();
    let pane = server.open(&["new-tab", "--confine"]);
    server.type_line(pane, "touch file; lockpane info");
    server.wait_for(pane, &format!("caller: pane:{pane}"));
    assert!(server.path("home/project/file").exists());
}

#[test]
fn a_command_is_found_with_its_folder_and_handles_its_own_signals() {
    let server = TestServer::start();
    server.write("home/project/src/file", "");
    server.script("worker", "cd src; trap 'echo interrupted' INT; trap 'touch tidied; exit' HUP\necho ready; while :; do read -r && exit 7; done");
    let pane = server.open(&["new-tab", "--confine", "--", "worker"]);
    let (target, first) = (pane.to_string(), server.pane(pane)["occupant"].clone());
    server.wait_for(pane, "ready");
    let row = server.pane(pane);
    assert_eq!((&row["occupant"], &row["label"]), (&first, &json!("bash")));
    assert_eq!(row["cwd"], json!(server.path("home/project/src")));
    // With no shell to resume it, a stop must be ignored, as it is unconfined.
    server.ok(&["send-keys", "-t", &target, "C-z", "C-c"]);
    server.wait_for(pane, "interrupted");
    server.ok(&["send-keys", "-t", &target, "Enter"]);
    assert_eq!(server.wait(pane, &["--exit"]).trim(), "7");

    let pane = server.open(&["new-tab", "--confine", "--", "worker"]);
    server.wait_for(pane, "ready");
    server.ok(&["kill-pane", "-t", &pane.to_string()]);
    eventually("it tidy up", || server.path("home/project/src/tidied").exists().then_some(()));
}
