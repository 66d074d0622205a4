//! Waits on a session's socket, and tells a call that is slow from a server that will never answer.
//!
//! A call may rightly be silent for hours, so silence alone proves nothing. The process table shows a server that
//! is stopped, and a second connection that is not even accepted shows one that is stuck.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

use super::Target;
use lockpane_base::error::Error;
use lockpane_session::keeper::{KeeperInfo, dial};
use lockpane_system::os;

/// The wait between looks doubles from the first to the longest.
const FIRST_CHECK: Duration = Duration::from_millis(250);
const LONGEST_LOOK: Duration = Duration::from_secs(1);

const FIRST_PROBE: Duration = Duration::from_secs(1);
const PROBE_SPACING: Duration = Duration::from_secs(15);

/// Once a probe has gone unanswered for this long, a call's own timeout is enforced and a stopped keeper is blamed.
const SHORT_PATIENCE: Duration = Duration::from_secs(2);

/// After this long, the person is told why nothing is happening.
const REMARK_AFTER: Duration = Duration::from_secs(5);

/// This is longer than the keeper gives a new binary to start.
const LONGEST_PATIENCE: Duration = Duration::from_secs(30);

/// The session is running, and cannot be talked to.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Stuck(String);

impl Stuck {
    /// `part` is `server` or `keeper`.
    pub fn stopped(target: &Target, part: &str, pid: u32) -> Self {
        let (session, command) = (&target.session, target.command());
        Self(format!(
            "the {part} of session `{session}` has been stopped by a signal; `kill -CONT {pid}` lets it go on, and \
             `{command} kill-server` ends the session"
        ))
    }

    pub(super) fn unbound(target: &Target, keeper: &KeeperInfo) -> Self {
        let (session, command) = (&target.session, target.command());
        Self(format!(
            "session `{session}` is running, but nothing listens at {}, and its server is too old or too busy to bind \
             that again; `kill {}` saves the session and ends it, and `{command}` then brings it back",
            keeper.socket.display(),
            keeper.pid
        ))
    }

    pub fn silent(target: &Target) -> Self {
        let server = target.keeper().and_then(|keeper| keeper.server());
        let replace = server.map(|it| format!("`kill -KILL {}` replaces it and keeps the panes, and ", it.pid));
        Self(format!(
            "the server of session `{}` is not answering (its log is {}); {}`{} kill-server` ends the session",
            target.session,
            target.paths.server_log(&target.session).display(),
            replace.unwrap_or_default(),
            target.command()
        ))
    }
}

/// One connection's view of its server's health.
pub struct Watch {
    target: Target,
    /// Where the connection was made.
    pub socket: PathBuf,
    /// Each is looked for only once the server has been silent.
    keeper: Option<Option<KeeperInfo>>,
    server: Option<u32>,
}

/// A connection that sends nothing, and that a working server therefore closes at once.
struct Probe {
    stream: UnixStream,
    began: Instant,
    is_remarked_on: bool,
}

impl Watch {
    pub fn new(target: Target, socket: PathBuf) -> Self {
        Self { target, socket, keeper: None, server: None }
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Waits until `stream` is ready. Returns false once its own read timeout has passed. `deadline` is when the
    /// server should answer that the call has timed out.
    pub fn wait(&mut self, stream: &UnixStream, wanted: PollFlags, deadline: Option<Instant>) -> anyhow::Result<bool> {
        let (began, mut pause, mut was_stopped) = (Instant::now(), FIRST_CHECK, false);
        let (mut probe, mut next_probe) = (None::<Probe>, began + FIRST_PROBE);
        loop {
            let mut fds = vec![PollFd::new(stream, wanted)];
            fds.extend(probe.as_ref().map(|probe| PollFd::new(&probe.stream, PollFlags::IN)));
            let timeout = pause.try_into()?;
            rustix::io::retry_on_intr(|| poll(&mut fds, Some(&timeout)))?;
            let [is_ready, is_alive] = [0, 1].map(|at| fds.get(at).is_some_and(|fd| !fd.revents().is_empty()));
            if is_ready {
                return Ok(true);
            }
            // The server must be seen stopped twice, so that a debugger's or a profiler's brief stop fails nothing.
            let stopped = self.stopped_server();
            if let (true, Some(stuck)) = (std::mem::replace(&mut was_stopped, stopped.is_some()), stopped) {
                return Err(stuck.into());
            }
            if stream.read_timeout()?.is_some_and(|patience| began.elapsed() >= patience) {
                return Ok(false);
            }
            let now = Instant::now();
            match &mut probe {
                Some(_) if is_alive => {
                    let later = now + PROBE_SPACING;
                    (probe, next_probe) = (None, deadline.filter(|&at| at > now).map_or(later, |at| at.min(later)));
                }
                Some(probe) => self.judge(probe, deadline.is_some_and(|at| at <= now))?,
                None if now >= next_probe => probe = self.probe().ok(),
                None => {}
            }
            pause = LONGEST_LOOK.min(pause * 2);
        }
    }

    pub fn stopped_server(&mut self) -> Option<Stuck> {
        let server = self.server.and_then(os::process_entry).or_else(|| self.keeper()?.server());
        self.server = server.map(|server| server.pid);
        server.filter(|server| server.is_stopped).map(|server| Stuck::stopped(&self.target, "server", server.pid))
    }

    fn keeper(&mut self) -> Option<&KeeperInfo> {
        self.keeper.get_or_insert_with(|| self.target.keeper()).as_ref()
    }

    fn probe(&self) -> io::Result<Probe> {
        let stream = dial(&self.socket)?;
        stream.shutdown(Shutdown::Write)?;
        Ok(Probe { stream, began: Instant::now(), is_remarked_on: false })
    }

    /// Decides whether to keep waiting on a probe that has had no answer yet.
    fn judge(&mut self, probe: &mut Probe, is_overdue: bool) -> anyhow::Result<()> {
        let waited = probe.began.elapsed();
        if waited < SHORT_PATIENCE {
            return Ok(());
        }
        if let Some(keeper) =
            self.keeper().and_then(|keeper| os::process_entry(keeper.pid)).filter(|entry| entry.is_stopped)
        {
            return Err(Stuck::stopped(&self.target, "keeper", keeper.pid).into());
        }
        if is_overdue {
            return Err(Error::timed_out(format!("timed out, because {}", Stuck::silent(&self.target))).into());
        }
        if waited >= LONGEST_PATIENCE {
            return Err(Stuck::silent(&self.target).into());
        }
        if waited >= REMARK_AFTER && !std::mem::replace(&mut probe.is_remarked_on, true) {
            let _ = writeln!(io::stderr(), "lockpane: still waiting: {}", Stuck::silent(&self.target));
        }
        Ok(())
    }
}
