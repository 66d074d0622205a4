//! Carries one attachment: bytes both ways unless the terminal was handed over, resizes up, and copies and links down.
//!
//! Nothing here blocks but the one `poll`, so a signal is acted on whatever the terminal and the server are doing.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::PollFlags;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

use super::desktop;
use super::remote_guard::RemoteGuard;
use super::terminal::{Terminal, is_transient, wait_for};
use lockpane_protocol::stream::{Down, Ending, Frame, Up, push_bytes, push_message, take_frame};
use lockpane_term::Size;

/// How long the server gets to let go of the terminal before it is restored anyway.
const LEAVE_PATIENCE: Duration = Duration::from_secs(1);

const READ_BYTES: usize = 32 << 10;

type Job = Box<dyn FnOnce() -> Option<String> + Send>;

/// Why an attachment ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Exit {
    Told(Ending),
    Signal(i32),
    LostServer,
    LostTerminal,
}

pub struct Relay {
    signals: SignalDelivery<UnixStream, SignalOnly>,
    /// The other end of the signals' pipe, with which a job wakes the loop.
    wake: UnixStream,
    outcomes: (Sender<String>, Receiver<String>),
    /// Copies are made in order, so that the last one wins.
    copier: Option<Sender<Job>>,
    /// Only the newest copy waits its turn, however fast they come.
    uncopied: Arc<Mutex<Option<String>>>,
    /// There is a guard only if the server is on another machine.
    pub guard: Option<RemoteGuard>,
}

impl Relay {
    /// From now on, the signals that would end the process end [`Self::run`] instead.
    pub fn new() -> io::Result<Self> {
        let (read, write) = UnixStream::pair()?;
        let wake = write.try_clone()?;
        let signals = SignalDelivery::with_pipe(read, write, SignalOnly, [SIGWINCH, SIGTERM, SIGHUP, SIGINT, SIGQUIT])?;
        Ok(Self { signals, wake, outcomes: mpsc::channel(), copier: None, uncopied: Arc::default(), guard: None })
    }

    /// Between attachments, returns a signal that would have ended the process.
    pub fn take_signal(&mut self) -> Option<i32> {
        self.signals.pending().find(|&signal| signal != SIGWINCH)
    }

    /// `size` is what the server has been told.
    pub fn run(&mut self, server: &UnixStream, terminal: &Terminal, handed_over: bool, size: Size) -> io::Result<Exit> {
        server.set_nonblocking(true)?;
        self.guard.iter_mut().for_each(RemoteGuard::reset);
        let exit = self.carry(server, terminal, handed_over, size);
        if !matches!(exit, Ok(Exit::Told(_) | Exit::LostServer)) {
            leave(server);
        }
        exit
    }

    fn carry(&mut self, server: &UnixStream, terminal: &Terminal, handed_over: bool, size: Size) -> io::Result<Exit> {
        let (mut up, mut down, mut received, mut typed) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        if terminal.size() != size {
            push_message(&mut up, &Up::Resize(terminal.size()));
        }
        loop {
            // Neither side is read while the other has yet to take what was read before.
            let wanted = |reads: bool, writes: bool| {
                let flag = |is_wanted, flag| if is_wanted { flag } else { PollFlags::empty() };
                flag(reads, PollFlags::IN) | flag(writes, PollFlags::OUT)
            };
            let fds = [
                (self.signals.get_read().as_fd(), PollFlags::IN),
                (server.as_fd(), wanted(down.is_empty(), !up.is_empty())),
                (terminal.as_fd(), wanted(!handed_over && up.is_empty(), !down.is_empty())),
            ];
            let ready = rustix::io::retry_on_intr(|| lockpane_system::os::wait_until_ready(fds, None))?;
            let [woken, from_server, from_terminal] = ready.map(|flags| !(flags - PollFlags::OUT).is_empty());

            if woken {
                for signal in self.signals.pending() {
                    if signal != SIGWINCH {
                        return Ok(Exit::Signal(signal));
                    }
                    push_message(&mut up, &Up::Resize(terminal.size()));
                }
                self.outcomes.1.try_iter().for_each(|outcome| push_message(&mut up, &Up::Outcome(outcome)));
            }
            if from_terminal && (handed_over || !read_some(terminal.as_fd(), &mut typed)) {
                return Ok(Exit::LostTerminal);
            }
            if let Some(guard) = self.guard.as_mut().filter(|_| !typed.is_empty()) {
                guard.watch(&typed, Instant::now());
            }
            push_bytes(&mut up, &std::mem::take(&mut typed));
            if from_server && !read_some(server.as_fd(), &mut received) {
                return Ok(Exit::LostServer);
            }
            while let Some(frame) = take_frame(&mut received)? {
                match frame {
                    Frame::Bytes(bytes) => match &mut self.guard {
                        Some(guard) => down.extend(guard.filter_output(&bytes, Instant::now())),
                        None => down.extend(bytes),
                    },
                    Frame::Message(Down::Copy(text)) => self.copy(text)?,
                    Frame::Message(Down::Open(link)) => {
                        match self.guard.as_mut().and_then(|guard| guard.refuse_link(&link, Instant::now())) {
                            Some(why) if up.is_empty() => push_message(&mut up, &Up::Outcome(why.into())),
                            Some(_) => {}
                            None => drop(self.worker()?.send(Box::new(move || desktop::open(&link)))),
                        }
                    }
                    Frame::Message(Down::End(ending)) => {
                        terminal.write_all(&down);
                        return Ok(Exit::Told(ending));
                    }
                }
            }
            if !write_some(terminal.as_fd(), &mut down) {
                return Ok(Exit::LostTerminal);
            }
            if !write_some(server.as_fd(), &mut up) {
                // The server's last words may still be waiting to be read.
                up.clear();
            }
        }
    }

    fn copy(&mut self, text: String) -> io::Result<()> {
        let is_allowed = self.guard.as_ref().is_none_or(|guard| guard.may_copy(Instant::now()));
        if !is_allowed || self.uncopied.lock().replace(text).is_some() {
            return Ok(());
        }
        let (copier, uncopied) = (self.copier.take().map_or_else(|| self.worker(), Ok)?, self.uncopied.clone());
        let job = move || {
            let text = uncopied.lock().take()?;
            desktop::copy(&text)
        };
        let _ = self.copier.insert(copier).send(Box::new(job));
        Ok(())
    }

    /// A thread that runs jobs until the sender is dropped.
    fn worker(&self) -> io::Result<Sender<Job>> {
        let (sender, jobs) = mpsc::channel::<Job>();
        let (outcomes, mut wake) = (self.outcomes.0.clone(), self.wake.try_clone()?);
        thread::Builder::new().spawn(move || {
            for outcome in jobs.into_iter().filter_map(|job| job()) {
                let _ = outcomes.send(outcome);
                let _ = wake.write(&[0]);
            }
        })?;
        Ok(sender)
    }
}

/// Closes this side, and waits for the server to close its own, which it does after letting go of the terminal.
fn leave(server: &UnixStream) {
    let _ = server.shutdown(std::net::Shutdown::Write);
    let deadline = Instant::now() + LEAVE_PATIENCE;
    while wait_for(server.as_fd(), PollFlags::IN, deadline) && read_some(server.as_fd(), &mut Vec::new()) {}
}

/// Returns false if the other end has gone.
fn read_some(fd: BorrowedFd, into: &mut Vec<u8>) -> bool {
    into.reserve(READ_BYTES);
    rustix::io::read(fd, rustix::buffer::spare_capacity(into)).map_or_else(is_transient, |length| length > 0)
}

/// Returns false if the other end has gone.
fn write_some(fd: BorrowedFd, from: &mut Vec<u8>) -> bool {
    from.is_empty()
        || rustix::io::write(fd, from).map(|length| drop(from.drain(..length))).map_or_else(is_transient, |()| true)
}
