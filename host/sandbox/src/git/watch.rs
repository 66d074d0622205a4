//! Notices when the refs of some git folders may have changed.

use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

const CHANGES: WatchFlags =
    WatchFlags::MOVED_TO.union(WatchFlags::CREATE).union(WatchFlags::DELETE).union(WatchFlags::CLOSE_WRITE);

/// At the top of a git folder only these matter. The index, above all, is rewritten all the time.
const TOP_NAMES: [&[u8]; 4] = [b"HEAD", b"packed-refs", b"refs", b"objects"];

pub struct Watch {
    events: OwnedFd,
    folders: Vec<PathBuf>,
    tops: Vec<i32>,
}

impl Watch {
    /// Returns nothing if the kernel's allowance of these is used up.
    pub fn of(folders: Vec<PathBuf>) -> Option<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let tops = folders.iter().filter_map(|folder| inotify::add_watch(&events, folder, CHANGES).ok()).collect();
        let watch = Self { events, folders, tops };
        watch.add_folders();
        Some(watch)
    }

    pub fn has_changed(&self) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut reader, mut has_changed) = (inotify::Reader::new(&self.events, &mut buffer), false);
        while let Ok(event) = reader.next() {
            let name = event.file_name().map(|name| name.to_bytes());
            let is_top = self.tops.contains(&event.wd());
            has_changed |=
                name.is_none_or(|name| if is_top { TOP_NAMES.contains(&name) } else { !name.ends_with(b".lock") });
        }
        if has_changed {
            self.add_folders();
        }
        has_changed
    }

    pub fn add_folders(&self) {
        let beneath = |folder: &PathBuf| ["refs", "reftable", "objects/info"].map(|name| folder.join(name));
        self.folders.iter().flat_map(beneath).for_each(|folder| self.add(&folder));
    }

    fn add(&self, folder: &Path) {
        if inotify::add_watch(&self.events, folder, CHANGES | WatchFlags::ONLYDIR).is_ok() {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).for_each(|it| self.add(&it.path()));
        }
    }
}

impl AsFd for Watch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}
