//! A session with its own home, driven through the command line.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;

use lockpane_system::config::Paths;
use lockpane_term::Size;
use serde_json::Value;
use tempfile::TempDir;

use super::{BINARY, PATIENCE, TestClient, eventually};

/// Dropping it ends every session in its home.
pub struct TestServer {
    root: TempDir,
    /// The whole environment of every command and client.
    pub env: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self { status: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

/// A request that no test answers would otherwise hold the suite for a working day.
fn finish(mut command: Command) -> Ran {
    let (description, (sender, ended)) = (format!("{:?}", command.get_args()), mpsc::channel());
    std::thread::spawn(move || sender.send(command.output().unwrap()));
    ended.recv_timeout(PATIENCE * 5).unwrap_or_else(|_| panic!("{description} never ended")).into()
}

impl TestServer {
    /// A home with nothing running. Panes run bash, whose prompt is `test$ `.
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("lp").tempdir_in("/tmp").unwrap();
        let mut server = Self { root, env: BTreeMap::new() };
        let at = |name: &str| server.path(name).to_str().unwrap().to_owned();
        let path = format!("{}:{}", at("bin"), std::env::var("PATH").unwrap());
        let variables = [("HOME", at("home")), ("LOCKPANE_HOME", at("lp")), ("PATH", path)];
        server.env = variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let fixed = [("SHELL", "/bin/bash"), ("TERM", "xterm-256color"), ("LANG", "C.UTF-8"), ("PS1", "test$ ")];
        server.env.extend(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
        server.write("home/.bashrc", "PS1='test$ '\n");
        for folder in ["lp", "bin", "home/project"] {
            fs::create_dir_all(server.path(folder)).unwrap();
        }
        symlink(BINARY, server.path("bin/lockpane")).unwrap();
        // Every test would otherwise compile the same plugins again.
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
        lockpane_system::config::create_private_folder(&cache).unwrap();
        symlink(cache, server.path("lp/cache")).unwrap();
        server
    }

    /// A detached session whose pane 1 is a shell at its prompt.
    pub fn start() -> Self {
        Self::new().started()
    }

    pub fn started(self) -> Self {
        self.ok(&["start"]);
        self.wait_for(1, r"test\$$");
        self
    }

    /// Under the test's own folder, which holds `lp` (`LOCKPANE_HOME`), `home`, `home/project` and `bin`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    pub fn paths(&self) -> Paths {
        Paths::under(&self.path("lp"))
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn config(self, text: &str) -> Self {
        self.write("lp/config.toml", text);
        self
    }

    /// Puts a bash script on `PATH`.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        // Written by another process: a descriptor open here could leak into a fork and make the file busy.
        let (source, path) = (self.write("script", format!("#!/bin/bash\n{body}\n")), self.path("bin").join(name));
        assert!(Command::new("cp").arg(source).arg(&path).status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Runs in `home/project`, as the person.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).env_clear().envs(&self.env).current_dir(self.path("home/project")).stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        finish(self.command(args))
    }

    pub fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut command = self.command(args);
        command.stdin(fs::File::open(self.write("input", input)).unwrap());
        finish(command)
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let ran = self.run(args);
        assert_eq!(ran.status, 0, "lockpane {args:?}: {}\nthe server's log:\n{}", ran.stderr, self.log());
        ran.stdout
    }

    /// The error of a command that must end with `status`.
    #[track_caller]
    pub fn fails(&self, status: i32, args: &[&str]) -> String {
        let ran = self.run(args);
        assert_eq!((ran.status, ran.stdout.as_str()), (status, ""), "lockpane {args:?}: {}", ran.stderr);
        ran.stderr
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[&["--json"], args].concat())).unwrap()
    }

    /// Runs a command that prints a pane's id.
    #[track_caller]
    pub fn open(&self, args: &[&str]) -> u32 {
        self.ok(args).trim().parse().unwrap()
    }

    /// A new tab with a shell at its prompt.
    #[track_caller]
    pub fn shell(&self) -> u32 {
        let pane = self.open(&["new-tab"]);
        self.wait_for(pane, r"test\$$");
        pane
    }

    /// Its row of `list-panes`, or null.
    #[track_caller]
    pub fn pane(&self, pane: u32) -> Value {
        self.json(&["list-panes"]).as_array().unwrap().iter().find(|row| row["id"] == pane).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn screen(&self, pane: u32) -> String {
        self.ok(&["capture-pane", "-t", &pane.to_string()])
    }

    #[track_caller]
    pub fn type_line(&self, pane: u32, line: &str) {
        self.ok(&["send-keys", "-t", &pane.to_string(), "-l", "--", &format!("{line}\r")]);
    }

    /// Waits for the pane to match, and returns its screen.
    #[track_caller]
    pub fn wait_for(&self, pane: u32, regex: &str) -> String {
        self.wait(pane, &["--match", regex]);
        self.screen(pane)
    }

    /// `lockpane wait` with a condition such as `["--until", "blocked"]`.
    #[track_caller]
    pub fn wait(&self, pane: u32, condition: &[&str]) -> String {
        let (pane, seconds) = (pane.to_string(), PATIENCE.as_secs().to_string());
        let ran = self.run(&[&["wait", "-t", &pane, "--timeout", &seconds], condition].concat());
        let screen = || self.run(&["capture-pane", "-t", &pane]).stdout;
        assert_eq!(
            ran.status,
            0,
            "{}the screen was:\n{}\nthe server's log:\n{}",
            ran.stderr,
            screen().trim_end(),
            self.log()
        );
        ran.stdout
    }

    /// Waits until a request is in the queue, and returns the oldest.
    #[track_caller]
    pub fn next_approval(&self) -> Value {
        eventually("a request in the queue", || self.json(&["approvals"]).get(0).cloned())
    }

    pub fn spawn(&self, args: &[&str]) -> Background {
        let mut child =
            self.command(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Background { child: Some(child), lines }
    }

    pub fn socket(&self) -> Socket {
        let stream = UnixStream::connect(self.paths().socket("default")).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Socket(BufReader::new(stream))
    }

    /// The real client on a terminal of this size.
    pub fn attach(&self, cols: u16, rows: u16) -> TestClient {
        self.in_terminal(cols, rows, &[])
    }

    /// The same, once it shows a shell's prompt.
    #[track_caller]
    pub fn attach_to_prompt(&self, cols: u16, rows: u16) -> TestClient {
        let client = self.attach(cols, rows);
        client.wait_for_text("test$");
        client
    }

    /// `lockpane ARGS` on a terminal of this size.
    pub fn in_terminal(&self, cols: u16, rows: u16, args: &[&str]) -> TestClient {
        TestClient::run(&[&[BINARY], args].concat(), &self.env, &self.path("home/project"), Size { cols, rows })
    }

    /// The server's resident memory.
    pub fn memory_kib(&self) -> u64 {
        let pid = self.json(&["info"])["server_pid"].to_string();
        let listed = fs::read_to_string(format!("/proc/{pid}/status")).map_or_else(
            |_| Ran::from(Command::new("ps").args(["-o", "rss=", "-p", &pid]).output().unwrap()).stdout,
            |status| status.split_once("VmRSS:").unwrap().1.to_owned(),
        );
        listed.split_whitespace().next().unwrap().parse().unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.paths().server_log("default")).unwrap_or_default()
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        for session in self.paths().session_names() {
            self.run(&["-s", &session, "kill-server"]);
        }
    }
}

/// A connection that speaks the protocol directly.
pub struct Socket(BufReader<UnixStream>);

impl Socket {
    pub fn has_answer(&mut self) -> bool {
        self.0.get_ref().set_nonblocking(true).unwrap();
        let has_answer = self.0.fill_buf().is_ok();
        self.0.get_ref().set_nonblocking(false).unwrap();
        has_answer
    }

    pub fn send(&mut self, call: Value) {
        self.0.get_mut().write_all(format!("{call}\n").as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn next(&mut self) -> Value {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }
}

/// A command that is still running. Dropping it kills it.
pub struct Background {
    child: Option<Child>,
    lines: mpsc::Receiver<String>,
}

impl Background {
    #[track_caller]
    pub fn next_line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("another line of output")
    }

    #[track_caller]
    pub fn next_json(&self) -> Value {
        serde_json::from_str(&self.next_line()).unwrap()
    }

    pub fn write(&mut self, input: &str) {
        self.child.as_mut().unwrap().stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
    }

    pub fn finish(mut self) -> Ran {
        let ran = Ran::from(self.child.take().unwrap().wait_with_output().unwrap());
        Ran { stdout: self.lines.iter().map(|line| line + "\n").collect(), ..ran }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
