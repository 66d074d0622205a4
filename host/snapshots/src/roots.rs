//! Which folder is saved for a request.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::git::is_linked_worktree;

/// The system keeps its files in these, or many people keep theirs.
const SHARED: &str = "/Applications /Library /System /Volumes /bin /boot /dev /etc /lib /lib64 /media /mnt /nix /opt \
    /private /private/etc /private/var /root /run /sbin /srv /usr /usr/bin /usr/lib /usr/local /usr/share /var /var/lib \
    /var/log";

/// Each folder in one of these is somebody's home.
const HOMES: [&str; 2] = ["/home", "/Users"];

/// The mode bit of a folder in which every user keeps files.
const STICKY: u32 = 0o1000;

/// Whether snapshots may be taken of a folder, whose links have been resolved.
pub fn is_project(root: &Path) -> bool {
    let home = std::env::home_dir().map(|home| home.canonicalize().unwrap_or(home));
    let is_home = |folder: &Path| HOMES.iter().any(|homes| folder == Path::new(homes));
    root.parent().is_some_and(|parent| !is_home(parent) && !is_home(root))
        && root.to_str().is_some_and(|root| !SHARED.split_whitespace().any(|shared| shared == root))
        && !["/proc", "/sys"].iter().any(|kernel| root.starts_with(kernel))
        && !home.is_some_and(|home| home.starts_with(root))
        && !root.metadata().is_ok_and(|found| found.mode() & STICKY != 0)
}

/// Picks, among an agent's checkouts and the folder that it was started in, the one to save before it acts at `place`.
///
/// A worktree is a project of its own, even inside another. A submodule is saved with the project around it.
pub fn root_among(candidates: impl IntoIterator<Item = PathBuf>, place: &Path) -> Option<PathBuf> {
    let real = candidates.into_iter().map(|folder| folder.canonicalize().unwrap_or(folder));
    let candidates: Vec<PathBuf> = real.filter(|root| is_project(root)).collect();
    let around = || candidates.iter().filter(|root| place.starts_with(root));
    let worktree = around().filter(|root| is_linked_worktree(root)).max_by_key(|root| root.as_os_str().len());
    worktree.or_else(|| around().min_by_key(|root| root.as_os_str().len())).or(candidates.first()).cloned()
}
