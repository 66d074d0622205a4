//! A running program's terminal. Writing to it never blocks: what the program has not read yet waits here.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::termios::{Winsize, tcgetpgrp, tcgetsid, tcsetwinsize};
use tokio::sync::Notify;

use super::confined_job::JobRecord;
use crate::confine::Kit;
use crate::pane::own_lines::OwnLines;
use crate::pane::typed_ahead::Entered;
use lockpane_base::error::{Error, Result};
use lockpane_term::Size;
use lockpane_term::input::PASTE_LIMIT;

/// This leaves room for the largest paste, and for keys typed after it.
const MAX_BACKLOG: usize = PASTE_LIMIT + (1 << 20);

/// A program that asks questions and never reads the answers stops getting them.
const MAX_UNREAD_REPLIES: usize = 1 << 20;

/// The controlling side of a pseudo-terminal, shared with the task that reads it.
pub struct Pty {
    fd: OwnedFd,
    /// Tells that task to look at the pane again: input is waiting, or the program has ended.
    pub attention: Notify,
    /// This output has been read, and is held here while the clients paint.
    pub unfed: Mutex<Vec<u8>>,
}

impl Pty {
    /// Returns `None` until some process has made this its controlling terminal.
    pub(crate) fn session_leader(&self) -> Option<u32> {
        tcgetsid(&self.fd).ok().map(|leader| leader.as_raw_pid() as u32)
    }

    pub(crate) fn foreground_group(&self) -> Option<u32> {
        tcgetpgrp(&self.fd).ok().map(|group| group.as_raw_pid() as u32)
    }

    pub(crate) fn has_unseen_output(&self) -> bool {
        let is_readable = poll(&mut [PollFd::new(&self.fd, PollFlags::IN)], Some(&Timespec::default())) != Ok(0);
        is_readable || self.unfed.try_lock().is_none_or(|held| !held.is_empty())
    }

    /// Only the program's side of the terminal can tell. If that cannot be opened, this assumes that there is unread
    /// input.
    pub(crate) fn has_unread_input(&self) -> bool {
        let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let theirs =
            rustix::pty::ptsname(&self.fd, Vec::new()).and_then(|it| rustix::fs::open(it, flags, Mode::empty()));
        let at_once = Timespec::default();
        theirs.and_then(|theirs| poll(&mut [PollFd::new(&theirs, PollFlags::IN)], Some(&at_once))) != Ok(0)
    }
}

impl AsFd for Pty {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl AsRawFd for Pty {
    fn as_raw_fd(&self) -> RawFd {
        self.fd.as_raw_fd()
    }
}

pub(crate) struct Program {
    pub pid: u32,
    pub pty: Arc<Pty>,
    pub typed_at: Option<Instant>,
    pub entered: Entered,
    pub own_lines: OwnLines,
    /// It has ended with this status, and its last output is still to be read.
    pub ending: Option<i32>,
    /// Only a confined program has a kit. `pid` is then that of its wrapper.
    pub kit: Option<Kit>,
    pub confined_jobs: Vec<JobRecord>,
    pub backlog: VecDeque<u8>,
    /// Reply bytes queued since the backlog was last empty.
    unread_replies: usize,
}

impl Program {
    pub fn new(pid: u32, fd: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&fd, true)?;
        Ok(Self {
            pid,
            pty: Arc::new(Pty { fd, attention: Notify::new(), unfed: Mutex::default() }),
            typed_at: None,
            entered: Entered::new(),
            own_lines: OwnLines::default(),
            ending: None,
            kit: None,
            confined_jobs: Vec::new(),
            backlog: VecDeque::new(),
            unread_replies: 0,
        })
    }

    /// Takes all of `bytes` or none.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.backlog.len() + bytes.len() > MAX_BACKLOG {
            return Err(Error::limit("the program has not read its earlier input; wait for it, or close the pane"));
        }
        let written = if self.backlog.is_empty() { self.write_some(bytes) } else { 0 };
        if written < bytes.len() {
            self.backlog.extend(&bytes[written..]);
            self.pty.attention.notify_one();
        }
        Ok(())
    }

    /// Queues bytes for the task that serves the terminal to write.
    pub fn queue(&mut self, bytes: Vec<u8>) {
        self.backlog.extend(bytes);
        self.pty.attention.notify_one();
    }

    pub fn reply(&mut self, bytes: &[u8]) {
        self.unread_replies = if self.backlog.is_empty() { 0 } else { self.unread_replies + bytes.len() };
        if self.unread_replies <= MAX_UNREAD_REPLIES {
            let _ = self.write(bytes);
        }
    }

    /// Writes what the terminal will take. Returns whether any is left.
    pub fn flush(&mut self) -> bool {
        while !self.backlog.is_empty() {
            match self.write_some(self.backlog.as_slices().0) {
                0 => return true,
                written => drop(self.backlog.drain(..written)),
            }
        }
        self.backlog = VecDeque::new();
        false
    }

    pub fn resize(&self, size: Size, cell_pixels: (u16, u16)) {
        let (ws_xpixel, ws_ypixel) = (size.cols.saturating_mul(cell_pixels.0), size.rows.saturating_mul(cell_pixels.1));
        let _ = tcsetwinsize(&self.pty.fd, Winsize { ws_col: size.cols, ws_row: size.rows, ws_xpixel, ws_ypixel });
    }

    fn write_some(&self, bytes: &[u8]) -> usize {
        match rustix::io::retry_on_intr(|| rustix::io::write(&self.pty.fd, bytes)) {
            Ok(written) => written,
            Err(Errno::AGAIN) => 0,
            // Nobody has the terminal open any more, so nobody will read it.
            Err(_) => bytes.len(),
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.pty.attention.notify_one();
    }
}
