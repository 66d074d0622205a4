//! The keeper's main loop. It starts a server, answers its requests and replaces it when it dies. It also reaps
//! programs, and leaves no process behind.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Resource, Signal, WaitOptions, getrlimit, kill_process, setrlimit};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use super::link::{self, Exit, Handshake, Reply, Request};
use super::programs::{GRACE, Programs};
use super::restarts::Restarts;
use super::{KeeperInfo, NOTHING_LEFT, SERVER_COMMAND};
use lockpane_base::error::Error;
use lockpane_system::config::Paths;
use lockpane_system::os;

/// No signal comes when a process that is not our child ends, so a keeper that is ending its session polls this often.
const RECHECK: Duration = Duration::from_millis(10);

/// Each pane takes one descriptor here and one in the server, and macOS starts with only 256.
const WANTED_DESCRIPTORS: u64 = 1024;

/// A caller that is turned away gets this long to send its request, so that it is reading when the error is sent.
const CALLER_PATIENCE: Duration = Duration::from_millis(200);

/// Runs until the session ends. The listening socket is standard input. `tidy` is called once no server is left.
pub fn run(paths: &Paths, session: &str, tidy: impl FnOnce()) -> anyhow::Result<()> {
    os::adopt_orphans()?;
    let mut files = getrlimit(Resource::Nofile);
    let wanted = WANTED_DESCRIPTORS.min(files.maximum.unwrap_or(u64::MAX));
    files.current = files.current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, files);

    let mut supervisor = Supervisor::new(paths)?;
    let ending = supervisor.run_servers(paths, session);
    // A new session may take the name from here on, so nobody must be left waiting on this socket.
    let _ = std::fs::remove_file(paths.socket(session));
    let _ = rustix::stdio::dup2_stdin(io::stdout());
    supervisor.programs.release_all();
    tidy();
    if !matches!(ending, Ok(code) if code == i32::from(NOTHING_LEFT)) {
        supervisor.end_descendants();
    }
    while let Some(left) = supervisor.programs.enforce() {
        supervisor.pause(left.min(RECHECK));
    }
    ending.map(drop)
}

struct Supervisor {
    programs: Programs,
    restarts: Restarts,
    /// Servers keep their journals here. The keeper only holds the file open.
    memory: File,
    /// This becomes readable when a signal arrives.
    signals: UnixStream,
    told_to_stop: Arc<AtomicBool>,
}

/// The present server.
struct Server {
    pid: u32,
    requests: UnixStream,
    exits: UnixStream,
    /// These exits did not fit in the server's stream. Blocking on it could deadlock, since the server may be waiting
    /// for a reply.
    unsent: Vec<u8>,
}

impl Server {
    fn announce(&mut self, exit: &Exit) {
        self.unsent.extend(serde_json::to_vec(exit).expect("an exit is plain data"));
        self.unsent.push(b'\n');
    }
}

impl Supervisor {
    fn new(paths: &Paths) -> anyhow::Result<Self> {
        let (signals, raise) = UnixStream::pair()?;
        signals.set_nonblocking(true)?;
        let told_to_stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, told_to_stop.clone())?;
        }
        // With a handler, a log that passes `ulimit -f` is an error and not the end of the session.
        for signal in [SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGXFSZ] {
            signal_hook::low_level::pipe::register(signal, raise.try_clone()?)?;
        }
        let (restarts, memory) = (Restarts::new()?, os::memory_file(&paths.runtime)?);
        Ok(Self { programs: Programs::default(), restarts, memory, signals, told_to_stop })
    }

    /// Returns the status with which a server ended the session.
    fn run_servers(&mut self, paths: &Paths, session: &str) -> anyhow::Result<i32> {
        loop {
            let ending = match self.start(session) {
                Ok(server) => Ok(self.serve(server)?),
                Err(error) => Err(error),
            };
            match ending {
                _ if self.told_to_stop.load(Ordering::Relaxed) => return Ok(0),
                Ok(code) if (code == 0 || code == i32::from(NOTHING_LEFT)) && self.restarts.is_ready() => {
                    return Ok(code);
                }
                _ => self.programs.end_servers_children(),
            }
            let (words, delay) = self.restarts.note_ending(ending);
            // A full disk must not stop the keeper, as `eprintln` would.
            let _ = writeln!(io::stderr(), "{} keeper: {words}", humantime::format_rfc3339(SystemTime::now()));
            if !self.restarts.should_give_up() {
                self.pause(delay);
            } else if self.programs.pids().is_empty() {
                anyhow::bail!("no server can start");
            } else {
                let (log, keeper) = (paths.server_log(session), std::process::id());
                self.refuse_a_caller(&format!(
                    "{words}, and keeps doing so; see {}. The panes' programs are still running, and each command \
                     tries again. `kill {keeper}` ends the session, and keeps what is saved of it",
                    log.display()
                ));
            }
        }
    }

    fn start(&mut self, session: &str) -> io::Result<Server> {
        let (requests, their_requests) = UnixStream::pair()?;
        let (exits, their_exits) = UnixStream::pair()?;
        exits.set_nonblocking(true)?;
        let mut command = self.restarts.next_command();
        command.arg0("lockpane").args([SERVER_COMMAND, session]).stdin(OwnedFd::from(their_requests));
        let pid = command.spawn()?.id();
        drop(command);
        let handshake = Handshake { programs: self.programs.pids(), ..self.restarts.handshake() };
        // A failure is ignored, because a server that has died already is reaped like any other.
        let _ = link::send(&requests, &handshake, &[io::stdin().as_fd(), their_exits.as_fd(), self.memory.as_fd()]);
        let mut server = Server { pid, requests, exits, unsent: Vec::new() };
        self.programs.ended().iter().for_each(|exit| server.announce(exit));
        Ok(server)
    }

    /// Returns the server's exit status.
    fn serve(&mut self, mut server: Server) -> anyhow::Result<i32> {
        let mut listening = true;
        loop {
            let timeout = [self.programs.enforce(), self.restarts.enforce(server.pid)].into_iter().flatten().min();
            let room = if server.unsent.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
            let mut fds = [
                PollFd::new(&self.signals, PollFlags::IN),
                PollFd::new(&server.requests, PollFlags::IN),
                PollFd::new(&server.exits, room),
            ];
            match poll(&mut fds[..if listening { 3 } else { 1 }], timeout.map(TryInto::try_into).transpose()?.as_ref())
            {
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            if !fds[1].revents().is_empty() {
                listening = self.answer(&server.requests).is_ok();
            }
            let mut ending = None;
            for exit in self.reap() {
                if exit.pid == server.pid {
                    ending = Some(exit.code);
                } else if self.programs.note_exit(exit) {
                    server.announce(&exit);
                }
            }
            if let Some(code) = ending.or(self.told_to_stop.load(Ordering::Relaxed).then_some(0)) {
                return Ok(code);
            }
            if !server.unsent.is_empty() {
                let sent = server.exits.write(&server.unsent).unwrap_or(0);
                server.unsent.drain(..sent);
            }
        }
    }

    fn answer(&mut self, requests: &UnixStream) -> io::Result<()> {
        let reply: Reply = match serde_json::from_value(link::receive(requests)?.0) {
            Ok(Request::Spawn(spawn)) => self.programs.spawn(spawn).map_err(|error| format!("{error:#}")),
            Ok(Request::Release { pid }) => {
                self.programs.release(pid);
                Ok(pid)
            }
            Ok(Request::Terminal { pid }) => Ok(pid),
            Ok(Request::Ready) => {
                self.restarts.note_ready();
                os::shed_start_up_pages();
                Ok(0)
            }
            Ok(Request::Replace { binary }) => self.restarts.name_next(binary).map(|()| 0),
            Err(_) => Err(format!(
                "this session was started by lockpane {}, whose keeper cannot do this; start a new session for it",
                env!("CARGO_PKG_VERSION")
            )),
        };
        let terminal = reply.as_ref().ok().and_then(|&pid| self.programs.terminal(pid));
        link::send(requests, &reply, terminal.as_slice())
    }

    /// Waits for a caller and answers it with an error, since no server will.
    fn refuse_a_caller(&mut self, why: &str) {
        let listener = io::stdin();
        while !self.told_to_stop.load(Ordering::Relaxed) {
            let timeout = self.programs.enforce().and_then(|left| left.try_into().ok());
            let mut fds = [PollFd::new(&self.signals, PollFlags::IN), PollFd::new(&listener, PollFlags::IN)];
            let _ = poll(&mut fds, timeout.as_ref());
            if fds[1].revents().is_empty() {
                self.pause(Duration::ZERO);
                continue;
            }
            let Ok(mut caller) = rustix::net::accept(&listener).map(UnixStream::from) else { return };
            let _ = caller.set_read_timeout(Some(CALLER_PATIENCE)).and_then(|()| caller.read(&mut [0; 8192]));
            let _ = writeln!(caller, "{}", serde_json::json!({ "id": null, "error": Error::failed(why) }));
            return;
        }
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
        for exit in self.reap() {
            self.programs.note_exit(exit);
        }
    }

    /// Ends everything that the session started, apart from other sessions.
    fn end_descendants(&mut self) {
        let signal_all = |signal: Option<Signal>| {
            let family = os::family(std::process::id(), usize::MAX, |entry| KeeperInfo::of(entry.pid).is_none());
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
