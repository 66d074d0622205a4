//! Compares a project, or parts of it, with what was last seen there. It reads no file's content and writes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use lockpane_base::error::Error;
use rustix::fs::{FileType, Stat};
use rustix::io::Errno;

use crate::error::Result;
use crate::files::{Files, Seen, Stamp, range_under};
use crate::selection::Selection;
use crate::tree::{self, Tree};
use crate::watcher::Watcher;
use crate::{Gap, Kind, Settings, Version};

const MAX_ENTRIES: usize = 500_000;

/// A folder is held open at each level, and Linux takes no path of over 4 KiB.
const MAX_DEPTH: usize = 100;
const MAX_PATH_BYTES: usize = 4 << 10;

/// A path that is not as it was last seen. The content of a file or a link has yet to be read.
pub(crate) struct Difference {
    pub path: Vec<u8>,
    pub before: Option<Seen>,
    pub after: Option<Seen>,
    /// It has only come into view or gone out of it, so nobody has changed it.
    pub is_baseline: bool,
}

pub(crate) struct Walk<'a> {
    root: &'a Path,
    files: Option<Files<'a>>,
    selection: Selection<'a>,
    watcher: &'a mut Watcher,
    /// Whether each folder is left out is judged again. Otherwise it stays as it was, which costs nothing.
    reconsiders: bool,
    /// What was last seen in the part that is being walked, and has not been met yet.
    unmet: BTreeMap<Vec<u8>, Seen>,
    device: Option<Stat>,
    entries: usize,
    /// Its other name has had no event, and may have been changed through it.
    pub has_met_new_hard_link: bool,
    pub differences: Vec<Difference>,
    pub gaps: Vec<(Vec<u8>, Gap)>,
}

impl<'a> Walk<'a> {
    /// `files` is `None` for a project that has no checkpoint.
    pub fn new(
        root: &'a Path,
        files: Option<Files<'a>>,
        settings: &'a Settings,
        watcher: &'a mut Watcher,
    ) -> Result<Self> {
        let (selection, (unmet, device, differences, gaps)) = (Selection::new(root, settings)?, Default::default());
        Ok(Self {
            root,
            files,
            selection,
            watcher,
            reconsiders: false,
            unmet,
            device,
            entries: 0,
            has_met_new_hard_link: false,
            differences,
            gaps,
        })
    }

    pub fn reconsider(&mut self) {
        self.reconsiders = true;
    }

    pub fn everything(&mut self, tree: Option<&Tree>) -> Result {
        self.reconsider();
        self.part(&[], |walk| {
            let Some(Tree { top, .. }) = tree else { return Ok(()) };
            walk.unmet.remove(tree::TOP);
            walk.top(top.as_fd())?;
            walk.children(top.as_fd(), &[], walk.files.is_none())
        })
    }

    /// Walks each path, and all beneath it. One in a folder that is new, gone or left out stands for that folder.
    pub fn paths(&mut self, tree: &mut Tree, paths: &BTreeSet<Vec<u8>>) -> Result {
        self.top(tree.top.as_fd())?;
        let mut tops = BTreeSet::new();
        for path in paths {
            let mut top = &path[..];
            for folder in tree::ancestors(path) {
                if self.last_seen(folder)?.is_none_or(|seen| seen.version.kind != Kind::Folder) {
                    top = folder;
                    break;
                }
            }
            tops.insert(top);
        }
        for path in
            tops.iter().filter(|path| **path != tree::TOP && !tree::ancestors(path).any(|folder| tops.contains(folder)))
        {
            self.path(tree, path)?;
        }
        Ok(())
    }

    /// Finds only the gaps at, under and around a path, which need not exist.
    pub fn toward(&mut self, tree: &mut Tree, path: &[u8]) -> Result {
        self.device = Some(rustix::fs::fstat(&tree.top)?);
        if path.is_empty() {
            return self.part(path, |walk| walk.children(tree.top.as_fd(), path, true));
        }
        for folder in tree::ancestors(path) {
            let stat = tree.parent(folder).and_then(|(parent, name)| tree::stat(parent, name)).ok().flatten();
            let before = self.last_seen(folder)?;
            let gap = match stat.filter(tree::is_folder) {
                Some(stat) => self.gap_of(folder, &stat, before),
                None => self.selection.by_name(folder, true),
            };
            if let Some(gap) = gap {
                self.gaps.push((folder.to_owned(), gap));
                return Ok(());
            }
        }
        self.path(tree, path)
    }

    fn top(&mut self, top: BorrowedFd) -> Result {
        let stat = *self.device.insert(rustix::fs::fstat(top)?);
        let (before, after) = (
            self.last_seen(tree::TOP)?,
            Some(Seen { version: Version::of(Kind::Folder, &stat), stamp: Stamp::FOLDER }),
        );
        let difference = Difference { path: tree::TOP.into(), before, after, is_baseline: self.files.is_none() };
        self.differences.extend((before != after).then_some(difference));
        Ok(())
    }

    fn last_seen(&self, path: &[u8]) -> Result<Option<Seen>> {
        self.files.map_or(Ok(None), |files| files.get(path))
    }

    fn path(&mut self, tree: &mut Tree, path: &[u8]) -> Result {
        self.part(path, |walk| match tree.parent(path) {
            Ok((parent, _)) => walk.visit(parent, path.to_owned(), false),
            Err(errno) if tree::is_absent(errno) => Ok(()),
            Err(errno) => walk.pass_over(path, errno),
        })
    }

    /// Whatever `visit` does not meet there has been deleted.
    fn part(&mut self, path: &[u8], visit: impl FnOnce(&mut Self) -> Result) -> Result {
        self.unmet = self.files.map(|files| files.at_and_under(path)).transpose()?.unwrap_or_default();
        visit(self)?;
        let deleted = std::mem::take(&mut self.unmet).into_iter();
        let deleted =
            deleted.map(|(path, seen)| Difference { path, before: Some(seen), after: None, is_baseline: false });
        self.differences.extend(deleted);
        Ok(())
    }

    fn children(&mut self, folder: BorrowedFd, path: &[u8], is_baseline: bool) -> Result {
        self.watcher.watch_folder(self.root, path);
        match tree::names(folder) {
            Ok(names) => names.iter().try_for_each(|name| self.visit(folder, tree::join(path, name), is_baseline)),
            Err(errno) if tree::is_absent(errno) => Ok(()),
            Err(errno) => self.pass_over(path, errno),
        }
    }

    fn visit(&mut self, parent: BorrowedFd, path: Vec<u8>, is_baseline: bool) -> Result {
        let name = tree::split(&path).1;
        let stat = match tree::stat(parent, name) {
            Ok(Some(stat)) => stat,
            Ok(None) => return Ok(()),
            Err(errno) => return self.pass_over(&path, errno),
        };
        let kind = match tree::file_type(&stat) {
            FileType::RegularFile => Kind::File,
            FileType::Symlink => Kind::Link,
            FileType::Directory => Kind::Folder,
            // Sockets, pipes and devices hold nothing.
            _ => return Ok(()),
        };
        self.count()?;
        let before = self.unmet.remove(&path);
        let gap = self.gap_of(&path, &stat, before);
        let version = Version::of(gap.map_or(kind, Kind::Unsaved), &stat);
        let stamp = if kind == Kind::Folder { Stamp::FOLDER } else { Stamp::of(&stat) };
        let is_same =
            |seen: Seen| seen == Seen { version: Version { content: seen.version.content, ..version }, stamp };
        // The same thing is there, but is now saved where it was left out, or the other way about.
        let has_moved_in_view = before.is_some_and(|seen| seen.stamp == stamp && seen.version.kind != version.kind);
        let is_baseline = is_baseline || has_moved_in_view;
        if !before.is_some_and(is_same) {
            let after = Some(Seen { version, stamp });
            self.differences.push(Difference { path: path.clone(), before, after, is_baseline });
        }
        match (gap, kind) {
            (Some(gap), _) => {
                for (path, seen) in self.take_unmet_under(&path) {
                    let is_baseline = has_moved_in_view && tree::full_path(self.root, &path).symlink_metadata().is_ok();
                    self.differences.push(Difference { path, before: Some(seen), after: None, is_baseline });
                }
                self.gaps.push((path, gap));
            }
            (None, Kind::Folder) => match tree::open_folder(parent, name) {
                Ok(folder) => self.children(folder.as_fd(), &path, is_baseline)?,
                Err(errno) if tree::is_absent(errno) => {}
                Err(errno) => self.pass_over(&path, errno)?,
            },
            // A write through another of its names gives no event here.
            (None, _) if stat.st_nlink > 1 => {
                self.has_met_new_hard_link |= before.is_none();
                self.watcher.always_check(&path);
            }
            (None, _) => {}
        }
        Ok(())
    }

    fn gap_of(&mut self, path: &[u8], stat: &Stat, before: Option<Seen>) -> Option<Gap> {
        let is_folder = tree::is_folder(stat);
        if let Some(gap) = self.selection.by_name(path, is_folder) {
            return Some(gap);
        }
        let kept_gap = before.and_then(|seen| seen.version.gap()).filter(|_| !self.reconsiders);
        if !is_folder {
            return self.selection.file(path, stat.st_size.cast_unsigned(), kept_gap.is_some());
        }
        let is_mounted = self.device.is_some_and(|top| top.st_dev != stat.st_dev);
        if is_mounted || path.len() > MAX_PATH_BYTES || tree::ancestors(path).count() >= MAX_DEPTH {
            return Some(Gap::Other);
        }
        match before.filter(|seen| seen.stamp == Stamp::FOLDER).map(|seen| seen.version.kind) {
            Some(Kind::Folder) if !self.reconsiders => None,
            Some(Kind::Unsaved(_)) if kept_gap.is_some() => kept_gap,
            _ => self.selection.folder(path),
        }
    }

    /// What the person may not look at is taken to be as it was. Any other error fails the walk.
    fn pass_over(&mut self, path: &[u8], errno: Errno) -> Result {
        if !matches!(errno, Errno::ACCESS | Errno::PERM) {
            return Err(errno.into());
        }
        self.unmet.remove(path);
        self.take_unmet_under(path);
        self.gaps.push((path.to_owned(), Gap::Other));
        self.watcher.always_check(path);
        Ok(())
    }

    fn take_unmet_under(&mut self, path: &[u8]) -> Vec<(Vec<u8>, Seen)> {
        let (from, to) = range_under(path);
        self.unmet.extract_if(from..to, |_, _| true).collect()
    }

    fn count(&mut self) -> Result {
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            let root = self.root.display();
            let why = format!("{root} holds over 500,000 files; leave some out with snapshots.skip in config.toml");
            return Err(Error::limit(why).into());
        }
        Ok(())
    }
}
