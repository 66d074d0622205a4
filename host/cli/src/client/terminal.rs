//! The person's terminal, in raw mode.
//!
//! Invariant: however the client ends, a panic included, dropping this puts the terminal back as it was.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rustix::event::PollFlags;
use rustix::fs::{Mode, OFlags};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, Termios};

use lockpane_protocol::stream::{RESTORE, size_of_terminal};
use lockpane_system::os;
use lockpane_term::Size;

/// On macOS it means the terminal of whichever process uses it, even once it is open.
const OWN_TERMINAL: &CStr = c"/dev/tty";

/// For a terminal that gives no size, such as a serial line.
const USUAL_SIZE: Size = Size { cols: 80, rows: 24 };

/// How long a terminal gets to take the last bytes, and then to answer. A dead link never does either.
const WRITE_PATIENCE: Duration = Duration::from_secs(2);
const ANSWER_PATIENCE: Duration = Duration::from_millis(400);

/// Every terminal answers this, and nothing else here asks it.
const STATUS_QUERY: &str = "\x1b[5n";
const STATUS_ANSWER: &[u8] = b"\x1b[0n";

pub struct Terminal {
    /// Opened anew, so that its being non-blocking does not affect the shell that shares standard input.
    fd: OwnedFd,
    /// It was opened by its own name, so it means the same in another process.
    pub can_hand_over: bool,
    /// Set while it is raw.
    saved: Option<Termios>,
}

impl Terminal {
    pub fn open() -> anyhow::Result<Self> {
        ensure!(
            termios::isatty(stdin()) && termios::isatty(stdout()),
            "attaching needs a terminal; use `lockpane start` in a script, or `ssh -t`"
        );
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let name = termios::ttyname(stdin(), Vec::new()).ok().filter(|name| name.as_c_str() != OWN_TERMINAL);
        let named = name.and_then(|name| rustix::fs::open(name, flags, Mode::empty()).ok());
        let can_hand_over = named.is_some();
        // After `su`, the device belongs to the user who logged in.
        let fd = named.map_or_else(|| rustix::fs::open(OWN_TERMINAL, flags, Mode::empty()), Ok);
        Ok(Self { fd: fd.context("cannot open your terminal")?, can_hand_over, saved: None })
    }

    pub fn size(&self) -> Size {
        size_of_terminal(&self.fd).unwrap_or(USUAL_SIZE)
    }

    pub fn is_raw(&self) -> bool {
        self.saved.is_some()
    }

    pub fn make_raw(&mut self) -> io::Result<()> {
        let mut modes = termios::tcgetattr(&self.fd)?;
        self.saved.get_or_insert(modes.clone());
        modes.make_raw();
        Ok(termios::tcsetattr(&self.fd, OptionalActions::Now, &modes)?)
    }

    pub fn restore(&mut self) {
        let Some(saved) = self.saved.take() else { return };
        if self.write_all(format!("{RESTORE}{STATUS_QUERY}").as_bytes()) {
            self.drain();
        }
        let _ = termios::tcsetattr(&self.fd, OptionalActions::Now, &saved);
    }

    /// Gives up if the terminal stops taking bytes.
    pub fn write_all(&self, mut bytes: &[u8]) -> bool {
        let deadline = Instant::now() + WRITE_PATIENCE;
        while !bytes.is_empty() && wait_for(self.as_fd(), PollFlags::OUT, deadline) {
            match rustix::io::write(&self.fd, bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(error) if is_passing(error) => {}
                Err(_) => break,
            }
        }
        bytes.is_empty()
    }

    /// Reads away the key releases, mouse reports and answers that were on their way, which the shell would print.
    fn drain(&self) {
        let (deadline, mut seen) = (Instant::now() + ANSWER_PATIENCE, Vec::new());
        while !seen.ends_with(STATUS_ANSWER) && wait_for(self.as_fd(), PollFlags::IN, deadline) {
            // A byte at a time, to leave what the person types next.
            let mut byte = [0];
            match rustix::io::read(&self.fd, &mut byte) {
                Ok(1) => seen.extend(byte),
                Err(error) if is_passing(error) => {}
                _ => break,
            }
        }
    }
}

impl AsFd for Terminal {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.restore();
    }
}

pub(super) fn is_passing(error: rustix::io::Errno) -> bool {
    matches!(error, rustix::io::Errno::AGAIN | rustix::io::Errno::INTR)
}

/// Returns false once the deadline has passed.
pub(super) fn wait_for(fd: BorrowedFd, event: PollFlags, deadline: Instant) -> bool {
    let left = deadline.checked_duration_since(Instant::now());
    left.is_some() && os::wait_until_ready([(fd, event)], left) != Ok([PollFlags::empty()])
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_panic_puts_the_terminal_back() {
        let pair = portable_pty::native_pty_system().openpty(Default::default()).unwrap();
        let open = || rustix::fs::open(pair.master.tty_name().unwrap(), OFlags::RDWR | OFlags::NOCTTY, Mode::empty());
        let is_cooked =
            || termios::tcgetattr(open().unwrap()).unwrap().local_modes.contains(termios::LocalModes::ICANON);
        let mut terminal = Terminal { fd: open().unwrap(), can_hand_over: false, saved: None };
        terminal.make_raw().unwrap();
        assert!(!is_cooked());
        let panics = move || {
            let _in_use = terminal;
            panic!("a bug");
        };
        std::panic::catch_unwind(panics).unwrap_err();
        assert!(is_cooked());
        let mut written = vec![0; RESTORE.len()];
        pair.master.try_clone_reader().unwrap().read_exact(&mut written).unwrap();
        assert_eq!(written, RESTORE.as_bytes());
    }
}
