//! The person's terminal. crossterm makes it raw, measures it and restores its modes. Its bytes go through a descriptor
//! of this module's own, which never blocks and can be handed to the server.
//!
//! Invariant: however the client ends, a panic included, dropping this puts the terminal back as it was.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode, is_raw_mode_enabled, window_size};
use rustix::event::PollFlags;
use rustix::fs::{Mode, OFlags};
use rustix::stdio::{stdin, stdout};
use rustix::termios;

use lockpane_protocol::stream::RESTORE;
use lockpane_system::os;
use lockpane_term::Size;

/// On macOS this device means the terminal of whichever process uses it, even once it is open.
const OWN_TERMINAL: &CStr = c"/dev/tty";

/// This size is assumed for a terminal that gives none, such as a serial line.
const USUAL_SIZE: Size = Size { cols: 80, rows: 24 };

/// How long a terminal gets to take the last bytes, and then to answer. A dead link never does either.
const WRITE_PATIENCE: Duration = Duration::from_secs(2);
const ANSWER_PATIENCE: Duration = Duration::from_millis(400);

/// Every terminal answers this, and nothing else here asks it.
const STATUS_QUERY: &str = "\x1b[5n";
const STATUS_ANSWER: &[u8] = b"\x1b[0n";

pub struct Terminal {
    /// The device is opened anew, so that making it non-blocking does not affect the shell that shares standard input.
    fd: OwnedFd,
    /// Whether the device was opened by its own name, and so means the same in another process.
    pub can_hand_over: bool,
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
        Ok(Self { fd: fd.context("cannot open your terminal")?, can_hand_over })
    }

    pub fn size(&self) -> Size {
        // crossterm's `size` is avoided because it runs `tput` when the terminal gives no answer.
        let size = window_size().ok().filter(|size| size.columns > 0 && size.rows > 0);
        size.map_or(USUAL_SIZE, |size| Size { cols: size.columns, rows: size.rows })
    }

    pub fn is_raw(&self) -> bool {
        is_raw_mode_enabled().unwrap_or(false)
    }

    pub fn make_raw(&mut self) -> io::Result<()> {
        enable_raw_mode()
    }

    pub fn restore(&mut self) {
        if !self.is_raw() {
            return;
        }
        if self.write_all(format!("{RESTORE}{STATUS_QUERY}").as_bytes()) {
            self.drain();
        }
        let _ = disable_raw_mode();
    }

    /// Gives up if the terminal stops taking bytes.
    pub fn write_all(&self, mut bytes: &[u8]) -> bool {
        let deadline = Instant::now() + WRITE_PATIENCE;
        while !bytes.is_empty() && wait_for(self.as_fd(), PollFlags::OUT, deadline) {
            match rustix::io::write(&self.fd, bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(error) if is_transient(error) => {}
                Err(_) => break,
            }
        }
        bytes.is_empty()
    }

    /// Reads away the key releases, mouse reports and answers that were on their way, which the shell would print.
    fn drain(&self) {
        let (deadline, mut seen) = (Instant::now() + ANSWER_PATIENCE, Vec::new());
        while !seen.ends_with(STATUS_ANSWER) && wait_for(self.as_fd(), PollFlags::IN, deadline) {
            // Reading a byte at a time leaves what the person types next for the shell.
            let mut byte = [0];
            match rustix::io::read(&self.fd, &mut byte) {
                Ok(1) => seen.extend(byte),
                Err(error) if is_transient(error) => {}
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

pub(super) fn is_transient(error: rustix::io::Errno) -> bool {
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

    const IS_CHILD: &str = "LOCKPANE_TEST_ON_PTY";

    /// crossterm acts on standard input, so the test runs itself again on a terminal of its own.
    #[test]
    fn a_panic_puts_the_terminal_back() {
        if std::env::var_os(IS_CHILD).is_some() {
            return panic_in_raw_mode();
        }
        let pair = portable_pty::native_pty_system().openpty(Default::default()).unwrap();
        let mut command = portable_pty::CommandBuilder::new(std::env::current_exe().unwrap());
        command.arg("a_panic_puts_the_terminal_back");
        command.env(IS_CHILD, "1");
        let mut child = pair.slave.spawn_command(command).unwrap();
        drop(pair.slave);
        let mut written = String::new();
        pair.master.try_clone_reader().unwrap().read_to_string(&mut written).unwrap();
        assert!(child.wait().unwrap().success(), "{written:?}");
        assert!(written.contains(RESTORE), "{written:?}");
    }

    fn panic_in_raw_mode() {
        let is_cooked = || termios::tcgetattr(stdin()).unwrap().local_modes.contains(termios::LocalModes::ICANON);
        let mut terminal = Terminal::open().unwrap();
        terminal.make_raw().unwrap();
        assert!(!is_cooked());
        let panics = move || {
            let _in_use = terminal;
            panic!("a bug");
        };
        std::panic::catch_unwind(panics).unwrap_err();
        assert!(is_cooked());
    }
}
