//! Makes a plan's changes on the disk, one path at a time. A path that cannot be changed is left as it is.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;

use rusqlite::Connection;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawMode, chmodat, fchmod, mkdirat, openat};
use rustix::fs::{RenameFlags, renameat, renameat_with, symlinkat, unlinkat};
use rustix::io::Errno;

use crate::error::Result;
use crate::tree::{self, Tree};
use crate::{Change, Kind, Version, contents};

/// A file is written under this name, and then takes its place whole.
const DRAFT: &[u8] = b".lockpane-restoring";

/// The owner needs these to change what is in a folder.
const OPEN: u32 = 0o700;

/// A folder that has to be made on the way to a path has this mode.
const USUAL_FOLDER_MODE: u32 = 0o755;

pub(super) struct Writer<'a> {
    db: &'a Connection,
    tree: Tree,
    /// The folders that are known to be there, and open to their owner.
    opened: BTreeSet<Vec<u8>>,
    /// The modes that folders are given at the end.
    modes: BTreeMap<Vec<u8>, u32>,
    made: BTreeMap<Vec<u8>, Change>,
}

fn is_folder(version: Option<Version>) -> bool {
    version.is_some_and(|it| it.kind == Kind::Folder)
}

fn mode(bits: u32) -> Mode {
    Mode::from_raw_mode((bits & 0o7777) as RawMode)
}

impl<'a> Writer<'a> {
    pub fn new(db: &'a Connection, tree: Tree) -> Self {
        Self { db, tree, opened: BTreeSet::new(), modes: BTreeMap::new(), made: BTreeMap::new() }
    }

    /// `planned` is in the order of its paths. Returns the changes that were made.
    pub fn carry_out(mut self, planned: &[Change]) -> Vec<Change> {
        let (top, planned) = self.open_top(planned);
        let must_go =
            |it: &&Change| it.before.is_some() && (it.after.is_none() || is_folder(it.before) != is_folder(it.after));
        for change in planned.iter().copied().rev().filter(must_go) {
            if self.remove(change).unwrap_or(false) {
                self.made.insert(change.path.clone(), Change { after: None, ..change.clone() });
            }
        }
        for change in planned {
            let before = change.before.filter(|_| !must_go(&change));
            if change.after.is_some_and(|after| self.put(&change.path, before, after).unwrap_or(false)) {
                self.made.insert(change.path.clone(), change.clone());
            }
        }
        for (path, bits) in std::mem::take(&mut self.modes).into_iter().rev() {
            // A folder that was opened on the way may since have been removed.
            let folder = self.tree.parent(&path).and_then(|(parent, name)| tree::open_folder(parent, name));
            folder.and_then(|folder| fchmod(folder, mode(bits))).ok();
        }
        top.map(|bits| fchmod(&self.tree.top, mode(bits)));
        // The plan is about to be forgotten, so what it has done must outlast a power cut.
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(&self.tree.top).ok();
        self.made.into_values().collect()
    }

    /// Returns the mode that the project's own folder is to be given at the end, if any, and the rest of the plan.
    fn open_top<'c>(&mut self, planned: &'c [Change]) -> (Option<u32>, Vec<&'c Change>) {
        let (own, rest): (Vec<_>, Vec<_>) = planned.iter().partition(|change| change.path == tree::TOP);
        let closed =
            rustix::fs::fstat(&self.tree.top).map(|it| tree::permissions(&it)).ok().filter(|it| it & OPEN != OPEN);
        closed.map(|bits| fchmod(&self.tree.top, mode(bits | OPEN)));
        let own = own.into_iter().find(|change| is_folder(change.after));
        self.made.extend(own.map(|change| (change.path.clone(), change.clone())));
        (own.and_then(|change| change.after).map(|version| version.mode).or(closed), rest)
    }

    /// The name is taken from the file's own, so that the person finds it.
    fn move_aside(&mut self, path: &[u8]) -> Result {
        let (parent, name) = self.tree.parent(path)?;
        if tree::stat(parent, name)?.is_some_and(|stat| tree::file_type(&stat) == FileType::RegularFile) {
            let aside = |number: u32| [name, format!(".unsaved-{number}").as_bytes()].concat();
            let mut moves =
                (1..).map(|number| renameat_with(parent, name, parent, aside(number), RenameFlags::NOREPLACE));
            moves.find(|moved| *moved != Err(Errno::EXIST)).transpose()?;
        }
        Ok(())
    }

    fn remove(&mut self, Change { path, before, .. }: &Change) -> Result<bool> {
        if !self.open_way(path, false)? || self.holds(path, None)? {
            return Ok(true);
        } else if !self.holds(path, *before)? {
            return Ok(false);
        }
        let (parent, name) = self.tree.parent(path)?;
        unlinkat(parent, name, if is_folder(*before) { AtFlags::REMOVEDIR } else { AtFlags::empty() })?;
        self.opened.remove(path);
        self.tree.forget_folder();
        Ok(true)
    }

    fn put(&mut self, path: &[u8], before: Option<Version>, after: Version) -> Result<bool> {
        if !self.open_way(path, true)? {
            return Ok(false);
        } else if after.kind == Kind::Folder {
            let is_there = self.open_folder(path, true)?;
            self.modes.extend(is_there.then(|| (path.to_owned(), after.mode)));
            return Ok(is_there);
        }
        if before.is_some_and(|it| it.gap().is_some()) {
            return Ok(
                self.holds(path, Some(after))? || self.move_aside(path).and_then(|()| self.put(path, None, after))?
            );
        }
        let is_unreadable =
            before.is_some_and(|it| it.mode & 0o400 == 0 && Version { mode: after.mode, ..it } == after);
        let (parent, name) = self.tree.parent(path)?;
        if is_unreadable && tree::stat(parent, name)?.is_some_and(|it| tree::file_type(&it) == FileType::RegularFile) {
            return Ok(chmodat(parent, name, mode(after.mode), AtFlags::empty()).is_ok());
        }
        // The draft comes first, so that the least time passes between looking at the path and replacing it.
        let drafted = self.draft(path, after).and_then(|()| self.holds(path, before));
        let (parent, name) = self.tree.parent(path)?;
        if drafted.is_ok_and(|holds| holds) && renameat(parent, DRAFT, parent, name).is_ok() {
            return Ok(true);
        }
        unlinkat(parent, DRAFT, AtFlags::empty()).ok();
        self.holds(path, Some(after))
    }

    fn draft(&mut self, path: &[u8], version: Version) -> Result {
        let (bytes, (parent, _)) = (contents::load(self.db, version.content)?, self.tree.parent(path)?);
        // A crash may have left one.
        unlinkat(parent, DRAFT, AtFlags::empty()).ok();
        if version.kind == Kind::Link {
            return Ok(symlinkat(&bytes[..], parent, DRAFT)?);
        }
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(openat(parent, DRAFT, flags, mode(0o600))?);
        file.write_all(&bytes)?;
        Ok(fchmod(&file, mode(version.mode))?)
    }

    /// A folder's mode is not compared, since it may have been opened.
    fn holds(&mut self, path: &[u8], version: Option<Version>) -> Result<bool> {
        let (parent, name) = self.tree.parent(path)?;
        let (stat, version) = match (tree::stat(parent, name)?, version) {
            (Some(stat), Some(version)) => (stat, version),
            (stat, version) => return Ok(stat.is_none() && version.is_none()),
        };
        let bytes = match (version.kind, tree::file_type(&stat)) {
            (Kind::Folder, FileType::Directory) => return Ok(true),
            (Kind::Link, FileType::Symlink) => tree::read_link(parent, name)?,
            (Kind::File, FileType::RegularFile) if tree::permissions(&stat) == version.mode => {
                let (file, stat) = tree::open_file(parent, name)?;
                tree::read(file, &stat, version.size)?
            }
            _ => return Ok(false),
        };
        contents::is_same(self.db, version.content, &bytes)
    }

    /// Returns whether each name above the path is a folder.
    fn open_way(&mut self, path: &[u8], makes: bool) -> Result<bool> {
        for folder in tree::ancestors(path) {
            if !self.open_folder(folder, makes)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn open_folder(&mut self, path: &[u8], makes: bool) -> Result<bool> {
        if self.opened.contains(path) {
            return Ok(true);
        }
        let (parent, name) = self.tree.parent(path)?;
        match tree::stat(parent, name)? {
            Some(stat) if !tree::is_folder(&stat) => return Ok(false),
            Some(stat) if tree::permissions(&stat) & OPEN == OPEN => {}
            Some(stat) => {
                let opened = mode(tree::permissions(&stat) | OPEN);
                match tree::open_folder(parent, name) {
                    // One that cannot be read can be reached only by its name.
                    Err(Errno::ACCESS) => chmodat(parent, name, opened, AtFlags::empty())?,
                    folder => fchmod(folder?, opened)?,
                }
                self.modes.insert(path.to_owned(), tree::permissions(&stat));
            }
            None if !makes => return Ok(false),
            None => {
                mkdirat(parent, name, mode(OPEN))?;
                let after = Some(Version { kind: Kind::Folder, mode: USUAL_FOLDER_MODE, size: 0, content: 0 });
                let before = self.made.remove(path).and_then(|change| change.before);
                self.made.insert(path.to_owned(), Change { path: path.to_owned(), before, after });
                self.modes.insert(path.to_owned(), USUAL_FOLDER_MODE);
            }
        }
        self.opened.insert(path.to_owned());
        Ok(true)
    }
}
