//! Knows which paths may have changed since it was last asked.
//!
//! The kernel queues an event before the call that caused it returns, and the queue is read only when a checkpoint is
//! taken. So nothing that has already happened is missed, and there is no thread. Where that does not hold, the answer
//! is that anything may have changed.

use std::collections::BTreeSet;
use std::path::Path;

/// Past this many, walking the whole project is quicker than finding each.
const MAX_CHANGED_PATHS: usize = 5000;

#[derive(Default)]
pub(crate) struct Watcher {
    events: Option<native::Events>,
    /// No event would tell of a change to these.
    unwatched: BTreeSet<Vec<u8>>,
}

impl Watcher {
    /// It is `None` if anything may have changed. Watching then starts afresh, with the walk that follows.
    pub fn take_changed(&mut self, root: &Path) -> Option<BTreeSet<Vec<u8>>> {
        let mut changed = std::mem::take(&mut self.unwatched);
        let is_whole = self.events.as_mut().is_some_and(|events| events.drain(root, &mut changed));
        if !is_whole {
            self.events = native::Events::new(root);
        }
        (is_whole && changed.len() <= MAX_CHANGED_PATHS && !changed.contains(&Vec::new())).then_some(changed)
    }

    /// Call this before the folder is listed.
    pub fn watch_folder(&mut self, root: &Path, folder: &[u8]) {
        if self.events.as_mut().is_some_and(|events| !events.watch(root, folder)) {
            self.always_check(folder);
        }
    }

    /// The path counts as changed at the next checkpoint.
    pub fn always_check(&mut self, path: &[u8]) {
        self.unwatched.extend(self.events.as_ref().map(|_| path.to_owned()));
    }
}

#[cfg(target_os = "linux")]
mod native {
    use std::collections::{BTreeSet, HashMap};
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::MetadataExt;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use crate::tree;

    /// Only this kernel writes to these: ext4, Btrfs, XFS, tmpfs, overlayfs, ZFS, F2FS and bcachefs.
    const LOCAL_FILE_SYSTEMS: [u32; 8] =
        [0xEF53, 0x9123_683E, 0x5846_5342, 0x0102_1994, 0x794C_7630, 0x2FC1_2FC1, 0xF2F5_2010, 0xCA45_1A4E];

    /// The person's editor needs watches too, so one project takes at most this share of those that they may have.
    const SHARE_OF_WATCHES: usize = 4;

    pub struct Events {
        inotify: OwnedFd,
        folders: HashMap<i32, Vec<u8>>,
        max_folders: usize,
        root: (u64, u64),
    }

    fn identity(root: &Path) -> Option<(u64, u64)> {
        root.symlink_metadata().ok().map(|found| (found.dev(), found.ino()))
    }

    impl Events {
        pub fn new(root: &Path) -> Option<Self> {
            rustix::fs::statfs(root).ok().filter(|found| LOCAL_FILE_SYSTEMS.contains(&(found.f_type as u32)))?;
            let allowed = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok();
            let allowed = allowed.and_then(|number| number.trim().parse().ok()).unwrap_or(usize::MAX);
            let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let max_folders = allowed / SHARE_OF_WATCHES;
            Some(Self { inotify, folders: HashMap::new(), max_folders, root: identity(root)? })
        }

        pub fn watch(&mut self, root: &Path, folder: &[u8]) -> bool {
            // Writing through a mapping gives no event until the file is closed.
            let changes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
            let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
            let flags = changes | names | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW | WatchFlags::EXCL_UNLINK;
            let add = || inotify::add_watch(&self.inotify, tree::full_path(root, folder), flags).ok();
            let watch = (self.folders.len() < self.max_folders).then(add).flatten();
            watch.map(|watch| self.folders.insert(watch, folder.to_owned())).is_some()
        }

        /// Returns false if events have been lost, or the root is no longer the folder that is watched.
        pub fn drain(&mut self, root: &Path, changed: &mut BTreeSet<Vec<u8>>) -> bool {
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
            // A program that never stops writing would keep the queue from emptying.
            let Ok(mut bytes_left) = rustix::io::ioctl_fionread(&self.inotify) else { return false };
            while bytes_left > 0 || !events.is_buffer_empty() {
                let event = match events.next() {
                    Err(Errno::AGAIN) => break,
                    Ok(event) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => event,
                    _ => return false,
                };
                bytes_left = bytes_left.saturating_sub(size_of::<[u32; 4]>() as u64);
                if event.events().contains(ReadFlags::IGNORED) {
                    changed.extend(self.folders.remove(&event.wd()));
                } else if let Some((folder, name)) = self.folders.get(&event.wd()).zip(event.file_name()) {
                    changed.insert(tree::join(folder, name.to_bytes()));
                }
            }
            identity(root) == Some(self.root)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod native {
    use std::collections::BTreeSet;
    use std::path::Path;

    /// FSEvents comes late and on another thread, so it cannot say that nothing else has happened.
    pub enum Events {}

    impl Events {
        pub fn new(_: &Path) -> Option<Self> {
            None
        }

        pub fn watch(&mut self, _: &Path, _: &[u8]) -> bool {
            match *self {}
        }

        pub fn drain(&mut self, _: &Path, _: &mut BTreeSet<Vec<u8>>) -> bool {
            match *self {}
        }
    }
}
