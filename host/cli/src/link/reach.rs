//! Gets a connection to a session, wherever its socket is, and starts the session only if it runs nowhere.

use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};

use super::watch::Stuck;
use super::{DEFAULT_SESSION, GAP_PATIENCE, Link, Target, ignore_item};
use lockpane_protocol::{Nothing, Request};
use lockpane_session::keeper::{self, BIND_AGAIN, KeeperInfo, MAKE_WAY, dial};
use lockpane_system::config::{BORROWED, Config, is_private_folder, spare_socket};

/// How often a socket that should be there is tried again.
const GAP_CHECK: Duration = Duration::from_millis(10);

/// A keeper that has taken its socket away needs up to four seconds to end what is left of its session.
const BINDING_PATIENCE: Duration = Duration::from_secs(6);

/// Each further try means that another session of this name began and ended meanwhile.
const MAX_START_TRIES: usize = 5;

impl Target {
    /// `None` if the session is not running, or cannot be seen from here.
    pub fn keeper(&self) -> Option<KeeperInfo> {
        KeeperInfo::find(&self.paths, &self.session, &self.socket).filter(|_| !self.is_confined())
    }

    /// The running session, or else one of this process's own, which has no panes and ends with the connection.
    pub fn connect_or_borrow(&self) -> anyhow::Result<Link> {
        // The last one that this process borrowed may still be ending, and would drop a call unanswered.
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let session = format!("{BORROWED}{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let borrowed = Self { paths: self.paths.clone(), socket: self.paths.socket(&session), session };
        self.try_connect()?.map_or_else(|| borrowed.start(), Ok)
    }

    /// `None` if the session is not running.
    pub fn try_connect(&self) -> anyhow::Result<Option<Link>> {
        let error = match self.dial_own_socket() {
            Ok(stream) => return Ok(Some(self.link(stream, &self.socket))),
            Err(error) => error,
        };
        if let Some(keeper) = self.keeper() {
            return Ok(self.reach(&keeper)?.map(|(stream, socket)| self.link(stream, &socket)));
        }
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => Ok(None),
            _ => Err(error).with_context(|| format!("cannot reach the session at {}", self.socket.display())),
        }
    }

    pub fn connect(&self) -> anyhow::Result<Link> {
        self.try_connect()?.ok_or_else(|| match self.socket.exists() {
            true => self.died(&self.socket),
            false => anyhow!("session `{}` is not running; start it with `{}`", self.session, self.command()),
        })
    }

    pub fn connect_or_start(&self) -> anyhow::Result<Link> {
        // A session that is ending still takes connections, and then drops them unanswered.
        if let Some(mut link) = self.try_connect()? {
            match link.stream(&Request::Info(Nothing {}), ignore_item) {
                Ok(Some(info)) if info["ending"] == true => self.hasten_end(),
                Ok(Some(_)) => return Ok(link),
                Err(error) if error.is::<Stuck>() => return Err(error),
                Ok(None) | Err(_) => {}
            }
        }
        self.start()
    }

    /// How the person runs lockpane on this session.
    pub(super) fn command(&self) -> String {
        if self.session == DEFAULT_SESSION { "lockpane".into() } else { format!("lockpane -s {}", self.session) }
    }

    /// Returns the error for a session that left its socket behind, which happens only if its keeper was killed.
    pub(super) fn died(&self, socket: &Path) -> anyhow::Error {
        anyhow!(
            "session `{}` is not running: its keeper process was killed, or the machine went down, and left a stale \
             socket at {}; start it with `{}`, which brings back what was saved",
            self.session,
            socket.display(),
            self.command()
        )
    }

    /// A session is not started on a bad config file, so that the mistake is seen where it can be read.
    fn start(&self) -> anyhow::Result<Link> {
        Config::load(&self.paths.config_file())?;
        for _ in 0..MAX_START_TRIES {
            if let Some(stream) = keeper::connect_or_start(&self.paths, &self.session)? {
                return Ok(self.link(stream, &self.paths.socket(&self.session)));
            }
            if let Some(link) = self.try_connect()? {
                return Ok(link);
            }
        }
        self.connect()
    }

    fn hasten_end(&self) {
        let Some(keeper) = self.keeper() else { return };
        keeper.server().inspect(|server| keeper::signal(server.pid, MAKE_WAY));
        let began = Instant::now();
        while keeper.is_running() && began.elapsed() < BINDING_PATIENCE {
            std::thread::sleep(GAP_CHECK);
        }
    }

    fn is_confined(&self) -> bool {
        lockpane_session::confine::own_socket().as_ref() == Some(&self.socket)
    }

    fn dial_own_socket(&self) -> io::Result<UnixStream> {
        let (mut connected, began) = (dial(&self.socket), Instant::now());
        // The keeper holds a session's socket between servers, but not a confined pane's own.
        while connected.is_err()
            && self.is_confined()
            && self.socket.parent().is_some_and(|kit| kit.join("bin").is_dir())
            && began.elapsed() < GAP_PATIENCE
        {
            std::thread::sleep(GAP_CHECK);
            connected = dial(&self.socket);
        }
        connected
    }

    /// Connects where the keeper's session began, which its server binds again if need be. `None` if it has ended.
    fn reach(&self, keeper: &KeeperInfo) -> Result<Option<(UnixStream, PathBuf)>, Stuck> {
        let (began, spare) = (Instant::now(), spare_socket(&keeper.socket));
        while keeper.is_running() {
            if let Ok(stream) = dial(&keeper.socket) {
                return Ok(Some((stream, keeper.socket.clone())));
            }
            let server = keeper.server();
            server.inspect(|server| keeper::signal(server.pid, BIND_AGAIN));
            if let Some(stream) = spare.parent().filter(|it| is_private_folder(it)).and_then(|_| dial(&spare).ok()) {
                return Ok(Some((stream, spare)));
            }
            match server {
                Some(server) if server.is_stopped => return Err(Stuck::stopped(self, "server", server.pid)),
                _ if began.elapsed() < BINDING_PATIENCE => std::thread::sleep(GAP_CHECK),
                _ => return Err(Stuck::unbound(self, keeper)),
            }
        }
        Ok(None)
    }
}
