//! The program in a test's pane. It is this binary under another name, joining its terminal to the test's socket.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::ensure;
use parking_lot::{Condvar, Mutex};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

/// Holds the socket's path. It is a variable because the arguments are the test's to choose.
pub const SOCKET_VARIABLE: &str = "LOCKPANE_STAND_IN";

/// A query about a mode that does not exist, and its answer: a terminal gives it after all that came before.
const QUERY: &[u8] = b"\x1b[?65001$p";
const ANSWER: &str = "\x1b[?65001;0$y";

/// This only bounds a failure, so it can be long.
const ANSWER_PATIENCE: Duration = Duration::from_secs(60);

/// Runs as the stand-in and returns its exit status, or returns `None` if this process was not started as one.
pub fn run_if_in_pane() -> Option<ExitCode> {
    let socket = std::env::var_os(SOCKET_VARIABLE)?;
    let act = || -> io::Result<()> {
        let mut modes = tcgetattr(io::stdin())?;
        modes.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &modes)?;
        let mut test = UnixStream::connect(socket)?;
        let mut typed = test.try_clone()?;
        thread::spawn(move || copy_chunks(&mut io::stdin(), |bytes| typed.write_all(bytes)));
        let mut screen = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        copy_chunks(&mut test, |bytes| screen.write_all(bytes))
    };
    Some(if act().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Copies until the reader ends. `io::copy` is avoided because it may splice, which can hold up the socket's other
/// direction.
fn copy_chunks(from: &mut impl Read, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut buffer = [0; 8 << 10];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => take(&buffer[..length])?,
        }
    }
}

/// The test's end of the connection to the stand-in.
pub struct StandIn {
    socket: UnixStream,
    received: Arc<(Mutex<Vec<u8>>, Condvar)>,
    queries: usize,
}

impl StandIn {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        let received = Arc::new((Mutex::new(Vec::new()), Condvar::new()));
        let (mut reader, shared) = (socket.try_clone()?, received.clone());
        thread::spawn(move || {
            copy_chunks(&mut reader, |bytes| {
                shared.0.lock().extend(bytes);
                shared.1.notify_all();
                Ok(())
            })
        });
        Ok(Self { socket, received, queries: 0 })
    }

    pub fn write(&mut self, text: &str) -> io::Result<()> {
        self.socket.write_all(text.as_bytes())
    }

    /// Returns once the pane has taken in all that was written.
    pub fn flush(&mut self) -> anyhow::Result<()> {
        self.socket.write_all(QUERY)?;
        self.queries += 1;
        let is_behind = |received: &mut Vec<u8>| memchr::memmem::find_iter(received, ANSWER).count() < self.queries;
        let waited = self.received.1.wait_while_for(&mut self.received.0.lock(), is_behind, ANSWER_PATIENCE);
        ensure!(!waited.timed_out(), "the pane has stopped reading its program's output");
        Ok(())
    }

    /// All that the program has been sent.
    pub fn typed(&self) -> String {
        String::from_utf8_lossy(&self.received.0.lock()).replace(ANSWER, "")
    }
}
