//! The instructions for the two processes that serve a pane under bubblewrap: the relay beside it, and the first
//! process inside it.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, StatxAttributes, StatxFlags, openat, statx};
use serde::{Deserialize, Serialize};

use super::git::GitFolders;
use super::home::Furnishings;
use super::state::{Entry, SignIn};
use super::{Env, Network};
use lockpane_base::hosts::{Destination, HostPattern};

/// A file is identified by its device's major and minor numbers, and by its inode number.
pub type Identity = (u32, u32, u64);

/// The relay starts `command` in its own place, with the number of the descriptor that leads back to it as a last word.
#[derive(Serialize, Deserialize)]
pub struct RelaySpec {
    pub command: Vec<String>,
    /// Whatever is not listed is put to the gate here.
    pub socket: PathBuf,
    pub network: Network,
    /// The machine's policy allows only what is on each of these lists.
    pub limits: Vec<Vec<HostPattern>>,
    /// The pane's commits go here, if they are to leave it.
    pub repository: Option<GitFolders>,
    pub project: PathBuf,
    /// These places in the project are mounted on, and those with `true` are read-only. Parents come first.
    pub guarded: Vec<(PathBuf, bool)>,
    /// These must exist for as long as the pane does, so that they can be read-only.
    pub held: Vec<Entry>,
    pub sign_ins: Vec<SignIn>,
    pub shares_terminal: bool,
}

#[derive(Serialize, Deserialize)]
pub struct SandboxSpec {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: Env,
    pub writable: Vec<PathBuf>,
    /// Another confined pane could put a link in place of one of these while bubblewrap is mounting it. One with no
    /// identity did not exist when this was planned.
    pub mounted: Vec<(PathBuf, Option<Identity>)>,
    pub home: Furnishings,
    pub forwarded: Vec<Destination>,
    /// The real repository as it is seen from inside, and the empty folder for the pane's own.
    pub repository: Option<(GitFolders, PathBuf)>,
    pub hands_over_commits: bool,
    pub has_guards: bool,
    /// The program runs as a job of a shell that is outside.
    pub shares_terminal: bool,
}

/// Returns the identity of what is at a path, without following links, and whether something is mounted there.
pub fn identity(path: &Path) -> io::Result<(Identity, bool)> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut file = openat(CWD, "/", flags, Mode::empty())?;
    for name in path.iter().skip(1) {
        file = openat(&file, name, flags, Mode::empty())?;
    }
    let found = statx(&file, "", AtFlags::EMPTY_PATH, StatxFlags::INO)?;
    // Before Linux 5.8 the kernel does not report whether a path is a mount point.
    let is_mounted = (found.stx_attributes | !found.stx_attributes_mask).contains(StatxAttributes::MOUNT_ROOT);
    Ok(((found.stx_dev_major, found.stx_dev_minor, found.stx_ino), is_mounted))
}
