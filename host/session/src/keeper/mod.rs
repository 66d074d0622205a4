//! The keeper: a small process that owns a session's programs, their terminals and its socket.
//!
//! Every program in a pane descends from it, orphans included, which is how the gate tells who is calling.
//! It parses no output and runs no plugin. It replaces a server that dies, and when it ends itself, the session ends.

mod handle;
mod journal;
pub(crate) mod link;
mod programs;
mod restarts;
mod running;
mod supervise;

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;

pub use handle::{Keeper, ServerHandles};
pub use journal::{Journal, Memory};
pub use link::{Exit, Handshake, RecoveryMode, Spawn};
pub use running::{BIND_AGAIN, MAKE_WAY, dial, session_names, signal};
pub use supervise::run;

use lockpane_system::config::{BORROWED, Paths, create_private_folder, is_private_folder, spare_socket};
use lockpane_system::os;

/// The hidden subcommands that run a keeper and a server.
pub const KEEPER_COMMAND: &str = "__keeper";
pub const SERVER_COMMAND: &str = "__server";

/// The server exits with this status when the last pane has closed, and processes that the person detached from their
/// shells keep running. Status 0 ends all of the session's processes instead.
pub const NOTHING_LEFT: u8 = 10;

/// The server exits with this status when it wants to be replaced. A status with no meaning of its own is a crash.
pub const REPLACE_ME: u8 = 11;

/// Past this, a session's log is set aside when the session next starts.
const MAX_LOG_BYTES: u64 = 4 << 20;

/// A new keeper's command line can be read within microseconds, unless it has died.
const COMMAND_LINE_TIMEOUT: Duration = Duration::from_millis(500);

/// Connects to a session, starting it first if it is not running. Returns `None` if it is running, but not at the
/// socket where this caller looks for it.
pub fn connect_or_start(paths: &Paths, session: &str) -> anyhow::Result<Option<UnixStream>> {
    paths.claim_runtime()?;
    let socket = paths.socket(session);
    // The lock is held until this returns, so that two callers who arrive together start only one session.
    let lock = File::create(paths.runtime.join("start.lock"))?;
    lock.lock()?;
    // Callers with different socket folders still share the state folder. Some network disks cannot lock a file in it.
    let shared = create_private_folder(&paths.state).and_then(|()| File::open(&paths.state));
    let _shared_lock = shared.and_then(|folder| folder.lock().map(|()| folder));
    if let Ok(stream) = dial(&socket) {
        return Ok(Some(stream));
    }
    if !session.starts_with(BORROWED) && KeeperInfo::find(paths, session, &socket).is_some() {
        return Ok(None);
    }
    let listener = listen_at(&socket)?;
    let stream = UnixStream::connect(&socket)?;

    let mut keeper = Command::new(std::env::current_exe()?);
    keeper.arg(KEEPER_COMMAND).arg(session).arg(&socket).arg(&paths.config);
    // The keeper runs in `/` so that a session keeps no disk mounted. Every pane is given its own folder.
    keeper.current_dir("/");
    if std::env::var_os("LOCKPANE_HOME").is_some_and(|home| !home.is_empty()) {
        keeper.env("LOCKPANE_HOME", &paths.config);
    }
    keeper.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(open_log(&paths.server_log(session))?);
    // SAFETY: `setsid` is a bare system call, which is safe between fork and exec.
    unsafe { keeper.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let (pid, began) = (keeper.spawn().context("cannot start the session")?.id(), Instant::now());
    while KeeperInfo::of(pid).is_none() && began.elapsed() < COMMAND_LINE_TIMEOUT {
        std::thread::yield_now();
    }
    Ok(Some(stream))
}

/// Binds the socket, replacing whatever is at its path.
pub fn listen_at(socket: &Path) -> anyhow::Result<UnixListener> {
    let _ = fs::remove_file(socket);
    let listener = UnixListener::bind(socket).with_context(|| format!("cannot listen at {}", socket.display()))?;
    fs::set_permissions(socket, fs::Permissions::from_mode(0o600))?;
    Ok(listener)
}

pub fn remove_spare_socket(usual: &Path) {
    let spare = spare_socket(usual);
    if let Some(folder) = spare.parent().filter(|folder| is_private_folder(folder)) {
        let _ = fs::remove_file(&spare).and_then(|()| fs::remove_dir(folder));
    }
}

/// What a keeper's command line says of its session.
#[derive(Clone, Debug)]
pub struct KeeperInfo {
    pub pid: u32,
    pub session: String,
    pub socket: PathBuf,
    pub config: PathBuf,
}

impl KeeperInfo {
    /// Returns `None` unless `pid` is the keeper of some session.
    pub fn of(pid: u32) -> Option<Self> {
        let [_, command, session, socket, config] = <[String; 5]>::try_from(os::arguments(pid)?).ok()?;
        (command == KEEPER_COMMAND).then(|| Self { pid, session, socket: socket.into(), config: config.into() })
    }

    pub fn uses(&self, paths: &Paths) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        real(&self.config) == real(&paths.config)
    }
}

fn open_log(path: &Path) -> anyhow::Result<File> {
    if fs::metadata(path).is_ok_and(|found| found.len() > MAX_LOG_BYTES) {
        let _ = fs::rename(path, path.with_extension("log.old"));
    }
    let open = || -> io::Result<File> {
        create_private_folder(path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
        File::options().create(true).append(true).open(path)
    };
    open().with_context(|| format!("cannot write to {}", path.display()))
}
