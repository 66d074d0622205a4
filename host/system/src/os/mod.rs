//! What differs between operating systems: looking at other processes, and keeping or giving back memory.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod native;
#[cfg(any(target_os = "macos", test))]
mod process_arguments;
mod ready;
mod tree;

use std::io;
use std::path::PathBuf;

pub use native::{
    adopt_orphans, arguments, children, environment, executable, free_range, has_title, memory_file, own_binary,
    path_to_run, process_entry, shed_start_up_pages, unload_pages, working_folder,
};
pub use native::{is_peer, processes};
pub use ready::wait_until_ready;
pub use tree::{Ancestry, ancestry, orphans_in_session};

/// What the process table says about a live process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProcessEntry {
    pub pid: u32,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    /// It has a controlling terminal or, on macOS, has had one.
    pub has_terminal: bool,
    /// A signal such as SIGSTOP has stopped it.
    pub is_stopped: bool,
}

/// Where this binary was started from.
pub fn installed_binary() -> io::Result<PathBuf> {
    std::env::current_exe().map(as_installed)
}

/// Where a process was started from.
pub fn installed_executable(pid: u32) -> Option<PathBuf> {
    executable(pid).map(as_installed)
}

/// After an upgrade, the kernel marks the old file's name, and the new file has it.
fn as_installed(running: PathBuf) -> PathBuf {
    running.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(running.clone(), PathBuf::from)
}

/// One value from what [`environment`] gave.
pub fn variable<'a>(environment: &'a [String], name: &str) -> Option<&'a str> {
    environment.iter().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
}

/// Whether this process could open this many more files.
pub fn can_open(count: usize) -> bool {
    let copies = (0..count).map(|_| rustix::io::fcntl_dupfd_cloexec(io::stdin(), 0));
    copies.collect::<Result<Vec<_>, _>>().is_ok()
}

/// At most `limit` processes from `root` down, parents first. One that `keep` rejects hides those below it.
pub fn family(root: u32, limit: usize, keep: impl Fn(&ProcessEntry) -> bool) -> Vec<u32> {
    let mut found = vec![root];
    let mut next = 0;
    while next < found.len() && found.len() < limit {
        let kept =
            children(found[next]).into_iter().filter(|&child| process_entry(child).is_some_and(|entry| keep(&entry)));
        found.extend(kept.take(limit - found.len()));
        next += 1;
    }
    found
}
