//! A program on a real pseudo-terminal, with an emulator standing in for the person's terminal.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use lockpane_term::{Options, Size, Terminal};
use parking_lot::{Condvar, Mutex};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::PATIENCE;

/// Dropping it kills the program.
pub struct TestClient {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    shared: Arc<Shared>,
}

struct Shared {
    outer: Mutex<Outer>,
    changed: Condvar,
    keyboard: Mutex<Box<dyn Write + Send>>,
}

/// The outer terminal.
pub struct Outer {
    pub terminal: Terminal,
    /// Everything that the program has written.
    pub bytes: Vec<u8>,
    /// Whether the emulator's answers to queries are sent back.
    pub answers: bool,
    /// While false, the terminal is left unread, as over a dead connection.
    pub reading: bool,
    pub closed: bool,
}

impl Outer {
    pub fn text(&self) -> String {
        self.terminal.screen_text().join("\n")
    }
}

impl TestClient {
    pub fn run(argv: &[&str], env: &BTreeMap<String, String>, cwd: &Path, size: Size) -> Self {
        Self::run_with(argv, env, cwd, size, |_| {})
    }

    /// `prepare` sets the outer terminal up before the program starts.
    pub fn run_with(
        argv: &[&str],
        env: &BTreeMap<String, String>,
        cwd: &Path,
        size: Size,
        prepare: impl FnOnce(&mut Outer),
    ) -> Self {
        let pair = native_pty_system().openpty(pty_size(size)).unwrap();
        let mut command = CommandBuilder::from_argv(argv.iter().map(Into::into).collect());
        command.env_clear();
        env.iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(cwd);
        let terminal = Terminal::new(size, Options::default());
        let mut outer = Outer { terminal, bytes: Vec::new(), answers: true, reading: true, closed: false };
        prepare(&mut outer);
        let child = pair.slave.spawn_command(command).unwrap();
        let keyboard = Mutex::new(pair.master.take_writer().unwrap());
        let shared = Arc::new(Shared { outer: Mutex::new(outer), changed: Condvar::new(), keyboard });
        let (reader, theirs) = (pair.master.try_clone_reader().unwrap(), shared.clone());
        std::thread::spawn(move || theirs.drain(reader));
        Self { child, master: pair.master, shared }
    }

    pub fn send(&self, bytes: impl AsRef<[u8]>) {
        self.shared.keyboard.lock().write_all(bytes.as_ref()).unwrap();
    }

    pub fn type_line(&self, line: &str) {
        self.send(format!("{line}\r"));
    }

    /// The prefix, then these keys.
    pub fn prefix(&self, keys: &str) {
        self.send(format!("\x02{keys}"));
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.with(|outer| outer.terminal.resize(Size { cols, rows }));
        self.master.resize(pty_size(Size { cols, rows })).unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn with<T>(&self, look: impl FnOnce(&mut Outer) -> T) -> T {
        let found = look(&mut self.shared.outer.lock());
        self.shared.changed.notify_all();
        found
    }

    pub fn text(&self) -> String {
        self.with(|outer| outer.text())
    }

    /// Returns the screen that held it.
    #[track_caller]
    pub fn wait_for_text(&self, text: &str) -> String {
        self.wait_for(&format!("`{text}`"), |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn wait_for(&self, what: &str, ready: impl Fn(&str) -> bool) -> String {
        self.wait_until(what, |outer| {
            Some(outer.text()).filter(|screen| !outer.terminal.synchronized() && ready(screen))
        })
    }

    /// Wakes on output.
    #[track_caller]
    pub fn wait_until<T>(&self, what: &str, mut look: impl FnMut(&mut Outer) -> Option<T>) -> T {
        let (deadline, mut outer) = (Instant::now() + PATIENCE, self.shared.outer.lock());
        loop {
            if let Some(found) = look(&mut outer) {
                return found;
            }
            let is_hopeless = outer.closed || self.shared.changed.wait_until(&mut outer, deadline).timed_out();
            assert!(!is_hopeless, "never saw {what}; the screen was:\n{}", outer.text());
        }
    }

    /// Waits until the program has ended and all its output has been read, and returns its exit status.
    #[track_caller]
    pub fn wait_for_exit(&mut self) -> u32 {
        self.wait_until("the program to end", |outer| outer.closed.then_some(()));
        self.child.wait().unwrap().exit_code()
    }
}

impl Shared {
    fn drain(&self, mut reader: Box<dyn Read + Send>) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = reader.read(&mut buffer) {
            let mut outer = self.outer.lock();
            outer.bytes.extend_from_slice(&buffer[..length]);
            outer.terminal.feed(&buffer[..length]);
            let replies = Some(outer.terminal.take_replies()).filter(|replies| outer.answers && !replies.is_empty());
            self.changed.notify_all();
            self.changed.wait_while(&mut outer, |outer| !outer.reading);
            drop(outer);
            replies.map(|replies| self.keyboard.lock().write_all(&replies));
        }
        self.outer.lock().closed = true;
        self.changed.notify_all();
    }
}

impl Drop for TestClient {
    fn drop(&mut self) {
        self.with(|outer| outer.reading = true);
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

fn pty_size(Size { cols, rows }: Size) -> PtySize {
    PtySize { cols, rows, ..PtySize::default() }
}
