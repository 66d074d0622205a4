//! Takes the checkpoints of one project.
//!
//! Invariant: a checkpoint is written whole, after all the content that it needs, or is an error.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lockpane_base::error::{self, Error};
use rusqlite::Connection;
use rustix::io::Errno;

use crate::contents::Packed;
use crate::database::{bytes_used, write};
use crate::error::{Result, disk_is_full};
use crate::files::{Files, Seen, Stamp};
use crate::history::{Entry, project_id};
use crate::store::Access;
use crate::tree::{self, Tree};
use crate::walk::{Difference, Walk};
use crate::watcher::Watcher;
use crate::{Change, Checkpoint, Gap, Kind, Label, Settings, Store, Version, git, restore};

/// Content is written in parts of about this size, so that a large project does not hold the others up.
const BATCH_BYTES: u64 = 16 << 20;
const BATCH_FILES: usize = 8192;

/// A snapshot never takes the last of the disk, which the audit log needs too.
const SPARE_DISK_BYTES: u64 = 1 << 20;

pub struct Project {
    store: Arc<Store>,
    root: PathBuf,
    watcher: Watcher,
    /// What the last walk went by, and the project's number then.
    walked: Option<(Settings, i64)>,
}

impl Project {
    /// The links in `root` have been resolved.
    pub fn new(store: Arc<Store>, root: PathBuf) -> Self {
        Self { store, root, watcher: Watcher::default(), walked: None }
    }

    pub fn take(&mut self, settings: &Settings, label: &Label) -> error::Result<Checkpoint> {
        let store = self.store.clone();
        let taken = store.change(&self.root.clone(), |db| {
            restore::finish(&store, db, &self.root, true)?;
            self.record(db, settings, label)
        });
        // The events that this attempt has used up must not be lost with it.
        Ok(taken.inspect_err(|_| self.walked = None)?)
    }

    /// Makes the changes that still apply, and takes a checkpoint of those alone.
    pub fn restore(&mut self, changes: Vec<Change>, label: &Label) -> error::Result<Checkpoint> {
        Ok(self.store.change(&self.root, |db| {
            restore::finish(&self.store, db, &self.root, true)?;
            restore::plan(&self.store, db, &self.root, changes, label)?;
            let finished = restore::finish(&self.store, db, &self.root, false)?;
            Ok(finished.ok_or_else(|| Error::failed("the plan was lost before it was carried out"))?)
        })?)
    }

    /// What a checkpoint taken now would lack at, under or around `path`, which is inside `root`.
    pub fn gaps(store: &Store, root: &Path, path: &Path, settings: &Settings) -> error::Result<Vec<(PathBuf, Gap)>> {
        let inside = path.strip_prefix(root).unwrap_or(path).as_os_str().as_encoded_bytes();
        let find = |db: Option<&Connection>| {
            let project = db.map(|db| project_id(db, root)).transpose()?.flatten();
            let (files, mut watcher) = (db.zip(project).map(|(db, project)| Files { db, project }), Watcher::default());
            let mut walk = Walk::new(root, files, settings, &mut watcher)?;
            if let Some(mut tree) = Tree::open(root)? {
                walk.toward(&mut tree, inside)?;
            }
            let is_unreadable =
                |path: &Path| rustix::fs::access(path, rustix::fs::Access::READ_OK) == Err(Errno::ACCESS);
            let new = walk.differences.iter().filter(|it| it.after.is_some_and(|seen| seen.version.kind == Kind::File));
            let unreadable = new.map(|it| tree::full_path(root, &it.path)).filter(|path| is_unreadable(path));
            let gaps = walk.gaps.iter().map(|(path, gap)| (tree::full_path(root, path), *gap));
            Ok(gaps.chain(unreadable.map(|path| (path, Gap::Other))).collect())
        };
        Ok(if store.exists() { store.with(Access::Read, |db| find(Some(db))) } else { find(None) }?)
    }

    fn record(&mut self, db: &Connection, settings: &Settings, label: &Label) -> Result<Checkpoint> {
        let known = project_id(db, &self.root)?;
        if self.walked.as_ref().is_none_or(|(then, id)| (then, Some(*id)) != (settings, known)) {
            self.watcher = Watcher::default();
        }
        let (changed, mut tree) = (self.watcher.take_changed(&self.root), Tree::open(&self.root)?);
        let changed = changed.filter(|paths| paths.iter().all(|path| tree::split(path).1 != b".gitignore"));
        let mut walk = Walk::new(&self.root, known.map(|project| Files { db, project }), settings, &mut self.watcher)?;
        match changed.zip(tree.as_mut()) {
            Some((paths, tree)) => walk.paths(tree, &paths)?,
            None => walk.everything(tree.as_ref())?,
        }
        let mut differences = walk.differences;
        if let Some(tree) = &mut tree {
            self.save_contents(db, tree, &mut differences, settings)?;
        }
        let head = git::head(&self.root);
        write(db, |db| {
            let insert = || db.prepare_cached("INSERT INTO projects VALUES (NULL, ?)")?.insert([self.root.to_str()]);
            let (project, mut changes) = (known.map_or_else(insert, Ok)?, Vec::new());
            for Difference { path, before, after, is_baseline } in differences {
                Files { db, project }.set(&path, after)?;
                let is_rewritten = before.zip(after).is_some_and(|(old, new)| {
                    new.version.gap() == Some(Gap::TooLarge) && !old.stamp.has_same_content(new.stamp)
                });
                let (before, after) = (before.map(|seen| seen.version), after.map(|seen| seen.version));
                changes.extend((!is_baseline && (before != after || is_rewritten)).then_some(Change {
                    path,
                    before,
                    after,
                }));
            }
            self.walked = Some((settings.clone(), project));
            Entry { project, label, head, was_interrupted: false }.write(db, &changes)
        })
    }

    fn save_contents(&self, db: &Connection, tree: &mut Tree, all: &mut [Difference], settings: &Settings) -> Result {
        let has_content = |seen: Seen| matches!(seen.version.kind, Kind::File | Kind::Link);
        let mut unread: Vec<&mut Difference> = all.iter_mut().filter(|it| it.after.is_some_and(has_content)).collect();
        let size = |difference: &Difference| difference.after.map_or(0, |seen| seen.version.size);
        self.check_room(db, unread.iter().map(|it| size(it)).sum(), settings)?;
        let (mut batch, mut bytes, count) = (Vec::new(), 0, unread.len());
        for (index, difference) in unread.iter_mut().enumerate() {
            let packed = read(tree, difference, settings.limits.max_file_mib << 20)?;
            bytes += size(difference);
            batch.extend(packed.zip(difference.after.as_mut()));
            if bytes >= BATCH_BYTES || batch.len() >= BATCH_FILES || index + 1 == count {
                let needed: usize = batch.iter().map(|(packed, _)| packed.bytes.len()).sum();
                // It is written to the log first, and then to the database.
                if self.store.free_bytes()? < 2 * needed as u64 + SPARE_DISK_BYTES {
                    return Err(disk_is_full().into());
                }
                write(db, |db| {
                    batch.drain(..).try_for_each(|(it, seen)| it.store(db).map(|id| seen.version.content = id))
                })?;
                bytes = 0;
            }
        }
        Ok(())
    }

    fn check_room(&self, db: &Connection, bytes: u64, settings: &Settings) -> Result {
        let (max_mib, root) = (settings.limits.max_mib, self.root.display());
        let trouble = if bytes > max_mib << 19 {
            format!(
                "{root} has {} MiB to save, which is over half of the store's {max_mib} MiB",
                bytes.div_ceil(1 << 20)
            )
        } else if bytes > 0 && bytes_used(db)? > max_mib << 20 {
            format!("the store's {max_mib} MiB are taken by recent work")
        } else {
            return Ok(());
        };
        Err(Error::limit(format!("{trouble}; raise snapshots.max-mib or add to snapshots.skip in config.toml")).into())
    }
}

/// Reads the content, and corrects `after` to what was really there.
fn read(tree: &mut Tree, difference: &mut Difference, limit: u64) -> Result<Option<Packed>> {
    let Difference { path, before, after, .. } = difference;
    let Some(Seen { version, stamp }) = after else { return Ok(None) };
    let read = tree.parent(path).and_then(|(parent, name)| {
        if version.kind == Kind::File {
            let (file, stat) = tree::open_file(parent, name)?;
            (*version, *stamp) = (Version::of(Kind::File, &stat), Stamp::before_reading(&stat));
            return tree::read(file, &stat, limit).map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO));
        }
        *stamp = Stamp::before_reading(&tree::stat(parent, name)?.ok_or(Errno::NOENT)?);
        tree::read_link(parent, name)
    });
    match read {
        Ok(bytes) if bytes.len() as u64 > limit => version.kind = Kind::Unsaved(Gap::TooLarge),
        Ok(bytes) => {
            version.size = bytes.len() as u64;
            return Ok(Some(Packed::of(&bytes)));
        }
        Err(Errno::ACCESS | Errno::PERM) => match before.filter(|old| old.stamp.has_same_content(*stamp)) {
            Some(old) => *version = Version { mode: version.mode, ..old.version },
            None => version.kind = Kind::Unsaved(Gap::Other),
        },
        // It has been removed or replaced since the walk, which the next checkpoint will find.
        Err(errno) if tree::is_absent(errno) || errno == Errno::INVAL => *after = None,
        Err(errno) => return Err(errno.into()),
    }
    Ok(None)
}
