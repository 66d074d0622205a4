//! The keeper's life: start the server, serve it, reap, and leave nothing behind.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Resource, Signal, WaitOptions, getrlimit, kill_process, setrlimit};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::link::{self, Exit, Reply, Request};
use super::programs::{GRACE, Programs};
use super::{NOTHING_LEFT, Nameplate, SERVER_COMMAND};
use crate::config::Paths;
use crate::os;

/// A process that is not our child ends without a signal to us, so the end of a session looks again this often.
const RECHECK: Duration = Duration::from_millis(10);

/// Each pane takes one descriptor here and one in the server, and macOS starts with only 256.
const WANTED_DESCRIPTORS: u64 = 1024;

/// Runs until the session ends. The listening socket is standard input.
pub fn run(paths: &Paths, session: &str) -> anyhow::Result<()> {
    os::adopt_orphans()?;
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.current.map(|current| current.max(WANTED_DESCRIPTORS));
    let _ = setrlimit(Resource::Nofile, files);

    let mut supervisor = Supervisor::start(session)?;
    let ending = supervisor.serve();
    // A new session may take the name from here on, so nobody must be left waiting on this socket.
    let _ = std::fs::remove_file(paths.socket(session));
    let _ = rustix::stdio::dup2_stdin(io::stdout());
    supervisor.programs.release_all();
    crate::confine::remove_kits(paths, std::process::id());
    if !matches!(ending, Ok(code) if code == i32::from(NOTHING_LEFT)) {
        supervisor.end_descendants();
    }
    while let Some(left) = supervisor.programs.enforce() {
        supervisor.pause(left.min(RECHECK));
    }
    match ending? {
        code if code == 0 || code == i32::from(NOTHING_LEFT) => Ok(()),
        code => anyhow::bail!("the server ended with status {code}"),
    }
}

struct Supervisor {
    programs: Programs,
    server: u32,
    requests: UnixStream,
    exits: UnixStream,
    /// Exits that the server has had no room for. Waiting for it could deadlock, since it may be waiting for a reply.
    unsent: Vec<u8>,
    /// Readable after a signal.
    signals: UnixStream,
    told_to_stop: Arc<AtomicBool>,
}

impl Supervisor {
    fn start(session: &str) -> anyhow::Result<Self> {
        let (signals, raise) = UnixStream::pair()?;
        signals.set_nonblocking(true)?;
        let told_to_stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, told_to_stop.clone())?;
        }
        for signal in [SIGCHLD, SIGHUP, SIGINT, SIGTERM] {
            signal_hook::low_level::pipe::register(signal, raise.try_clone()?)?;
        }

        let (requests, their_requests) = UnixStream::pair()?;
        let (exits, their_exits) = UnixStream::pair()?;
        exits.set_nonblocking(true)?;
        let mut server = Command::new(std::env::current_exe()?);
        server.arg0("lockpane").args([SERVER_COMMAND, session]).stdin(OwnedFd::from(their_requests));
        let server = server.spawn().context("cannot start the server")?.id();
        link::send(&requests, &std::process::id(), &[io::stdin().as_fd(), their_exits.as_fd()])?;
        Ok(Self { programs: Programs::default(), server, requests, exits, unsent: Vec::new(), signals, told_to_stop })
    }

    /// Returns the server's exit status.
    fn serve(&mut self) -> anyhow::Result<i32> {
        let mut listening = true;
        loop {
            let timeout = self.programs.enforce().map(TryInto::try_into).transpose()?;
            let room = if self.unsent.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
            let mut fds = [
                PollFd::new(&self.signals, PollFlags::IN),
                PollFd::new(&self.requests, PollFlags::IN),
                PollFd::new(&self.exits, room),
            ];
            match poll(&mut fds[..if listening { 3 } else { 1 }], timeout.as_ref()) {
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            if !fds[1].revents().is_empty() {
                listening = self.answer().is_ok();
            }
            for exit in self.reap() {
                if exit.pid == self.server {
                    return Ok(exit.code);
                }
                if self.programs.terminal(exit.pid).is_some() {
                    serde_json::to_writer(&mut self.unsent, &exit)?;
                    self.unsent.push(b'\n');
                }
            }
            if !self.unsent.is_empty() {
                let sent = self.exits.write(&self.unsent).unwrap_or(0);
                self.unsent.drain(..sent);
            }
            if self.told_to_stop.load(Ordering::Relaxed) {
                return Ok(0);
            }
        }
    }

    fn answer(&mut self) -> io::Result<()> {
        let reply: Reply = match link::receive(&self.requests)?.0 {
            Request::Spawn(spawn) => self.programs.spawn(spawn).map_err(|error| format!("{error:#}")),
            Request::Release { pid } => {
                self.programs.release(pid);
                Ok(pid)
            }
        };
        let terminal = reply.as_ref().ok().and_then(|&pid| self.programs.terminal(pid));
        link::send(&self.requests, &reply, terminal.as_slice())
    }

    fn reap(&mut self) -> Vec<Exit> {
        while self.signals.read(&mut [0; 64]).is_ok_and(|length| length > 0) {}
        let ended = std::iter::from_fn(|| rustix::process::wait(WaitOptions::NOHANG).ok().flatten());
        ended
            .map(|(pid, status)| Exit {
                pid: pid.as_raw_pid() as u32,
                code: status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(1),
            })
            .collect()
    }

    fn pause(&mut self, longest: Duration) {
        let _ = poll(&mut [PollFd::new(&self.signals, PollFlags::IN)], longest.try_into().ok().as_ref());
        self.reap();
    }

    /// Ends everything that the session started, apart from other sessions.
    fn end_descendants(&mut self) {
        let signal_all = |signal: Option<Signal>| {
            let family = os::family(std::process::id(), usize::MAX, |kin| Nameplate::of(kin.pid).is_none());
            for (pid, signal) in family[1..].iter().filter_map(|&pid| Pid::from_raw(pid as i32).zip(signal)) {
                let _ = kill_process(pid, signal);
            }
            family.len() > 1
        };
        let began = Instant::now();
        let mut signal = Some(Signal::HUP);
        // Another user's process, started through sudo, cannot be killed, so this does not wait for ever.
        while signal_all(signal) && began.elapsed() < 2 * GRACE {
            self.pause(RECHECK);
            signal = (began.elapsed() > GRACE).then_some(Signal::KILL);
        }
        self.reap();
    }
}
