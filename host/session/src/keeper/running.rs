//! Finds running sessions in the process table. A socket can be deleted, and where it is depends on the environment
//! in which its session began, but a keeper's command line is always there to be read.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};
use rustix::process::{Pid, Signal, kill_process};

use super::{KeeperInfo, SERVER_COMMAND};
use lockpane_system::config::{BORROWED, Paths};
use lockpane_system::os::{self, ProcessEntry};

/// Asks a server to see that its socket is bound. A server that does not know this signal ignores it.
pub const BIND_AGAIN: Signal = Signal::URG;

/// Asks a server whose last pane has closed to end at once, because a new session wants its name.
pub const MAKE_WAY: Signal = Signal::USR1;

/// Connecting waits only while the socket's queue is full, as it becomes when nobody accepts.
const DIAL_TIMEOUT: Duration = Duration::from_secs(2);

impl KeeperInfo {
    /// Lists this user's keepers that are not in a sandbox, where anything could pose as one.
    pub fn all() -> Vec<Self> {
        // SAFETY: it only returns a number. rustix cannot be used, since a kernel thread's session is 0.
        let leads = |pid: &u32| unsafe { libc::getsid(*pid as i32) } == *pid as i32;
        let mut keepers: Vec<Self> = os::processes().into_iter().filter(leads).filter_map(Self::of).collect();
        keepers.retain(|keeper| os::is_peer(keeper.pid) && !keeper.is_a_fork());
        keepers
    }

    /// Finds the keeper that was started at this socket, or else the one that has this name and these files.
    pub fn find(paths: &Paths, session: &str, socket: &Path) -> Option<Self> {
        let keepers = Self::all();
        let by_name = || keepers.iter().find(|keeper| keeper.session == session && keeper.uses(paths));
        keepers.iter().find(|keeper| keeper.socket == socket).or_else(by_name).cloned()
    }

    pub fn is_running(&self) -> bool {
        os::process_entry(self.pid).is_some()
    }

    /// Gives `None` after one server has ended and before the next has started.
    pub fn server(&self) -> Option<ProcessEntry> {
        // A pane's program leads a session of its own.
        let children = os::children(self.pid).into_iter().filter_map(os::process_entry);
        children.filter(|entry| entry.session == self.pid).find(|entry| {
            os::arguments(entry.pid).is_some_and(|words| words.get(1).is_some_and(|word| word == SERVER_COMMAND))
        })
    }

    /// A pane's program has its keeper's command line from the fork until the exec.
    fn is_a_fork(&self) -> bool {
        os::process_entry(self.pid)
            .is_none_or(|entry| Self::of(entry.parent).is_some_and(|it| it.socket == self.socket))
    }
}

/// Lists the sessions that have a socket here or a keeper anywhere, sorted.
pub fn session_names(paths: &Paths) -> Vec<String> {
    let running = KeeperInfo::all().into_iter().filter(|keeper| keeper.uses(paths)).map(|keeper| keeper.session);
    let mut names: Vec<String> =
        running.filter(|name| !name.starts_with(BORROWED)).chain(paths.session_names()).collect();
    names.sort();
    names.dedup();
    names
}

/// The process may have ended, which is no error.
pub fn signal(pid: u32, signal: Signal) {
    if let Some(pid) = Pid::from_raw(pid as i32) {
        let _ = kill_process(pid, signal);
    }
}

/// Connects without ever waiting long. A socket whose queue stays full gives `WouldBlock`.
pub fn dial(socket: &Path) -> io::Result<UnixStream> {
    let stream = UnixStream::from(rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?);
    fcntl_setfd(&stream, FdFlags::CLOEXEC)?;
    stream.set_write_timeout(Some(DIAL_TIMEOUT))?;
    let address = SocketAddrUnix::new(socket)?;
    rustix::io::retry_on_intr(|| rustix::net::connect(&stream, &address))?;
    stream.set_write_timeout(None)?;
    Ok(stream)
}
