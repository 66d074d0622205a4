//! Takes the checkpoints of one project.
//!
//! Invariant: a checkpoint is written whole, after all the content that it needs, or is an error.

use std::collections::BTreeSet;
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

type Paths = BTreeSet<Vec<u8>>;

pub struct Project {
    store: Arc<Store>,
    root: PathBuf,
    watcher: Watcher,
    /// It is `None` until a walk of everything has been recorded, and after any failure.
    last: Option<LastCheckpoint>,
}

/// What lets the next checkpoint look only at what has changed.
struct LastCheckpoint {
    settings: Settings,
    project: i64,
    /// The size of all that is saved of the project.
    bytes: u64,
    /// Git may begin to track something in one of these, which changes the size of its index.
    left_out: Paths,
    index_bytes: Option<u64>,
}

impl Project {
    /// The links in `root` have been resolved.
    pub fn new(store: Arc<Store>, root: PathBuf) -> Self {
        Self { store, root, watcher: Watcher::default(), last: None }
    }

    pub fn take(&mut self, settings: &Settings, label: &Label) -> error::Result<Checkpoint> {
        let store = self.store.clone();
        let taken = store.change(&self.root.clone(), |db| {
            restore::finish(&store, db, &self.root, true)?;
            self.record(db, settings, label)
        });
        // The events that this attempt has used up must not be lost with it.
        Ok(taken.inspect_err(|_| self.last = None)?)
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
            // A program that writes through a mapping raises no event, and this is about to be said to be saved.
            store.suspect(root, walk.differences.iter().filter(|it| it.before.is_some()).map(|it| it.path.clone()));
            let is_unreadable =
                |path: &Path| rustix::fs::access(path, rustix::fs::Access::READ_OK) == Err(Errno::ACCESS);
            let new = walk.differences.iter().filter(|it| it.after.is_some_and(|seen| seen.version.kind == Kind::File));
            let unreadable = new.map(|it| tree::full_path(root, &it.path)).filter(|path| is_unreadable(path));
            let gaps = walk.gaps.iter().map(|(path, gap)| (tree::full_path(root, path), *gap));
            Ok(gaps.chain(unreadable.map(|path| (path, Gap::Other))).collect())
        };
        Ok(if store.exists() { store.with(Access::Read, |db| find(Some(db))) } else { find(None) }?)
    }

    /// With no room for new content, what has gone is still recorded, so that it can be brought back.
    fn record(&mut self, db: &Connection, settings: &Settings, label: &Label) -> Result<Checkpoint> {
        let (files, index_bytes) =
            (project_id(db, &self.root)?.map(|project| Files { db, project }), git::index_bytes(&self.root));
        let is_current =
            |last: &LastCheckpoint| (&last.settings, Some(last.project)) == (settings, files.map(|it| it.project));
        let (last, mut tree) = (self.last.take().filter(is_current), Tree::open(&self.root)?);
        let bytes = last.as_ref().map(|last| Ok(last.bytes)).or_else(|| files.map(Files::bytes)).unwrap_or(Ok(0))?;
        let (mut differences, left_out) = self.walk(files, tree.as_mut(), last, (settings, index_bytes))?;
        let saved_size = |seen: Option<Seen>| seen.filter(has_content).map_or(0, |seen| seen.version.size);
        let total =
            |side: fn(&Difference) -> Option<Seen>| differences.iter().map(|it| saved_size(side(it))).sum::<u64>();
        let bytes = (bytes + total(|it| it.after)).saturating_sub(total(|it| it.before));
        let saved =
            tree.as_mut().map_or(Ok(()), |tree| self.save_contents(db, tree, &mut differences, (bytes, settings)));
        let saved = if files.is_none() { Ok(saved?) } else { saved };
        let head = git::head(&self.root);
        let written = write(db, |db| {
            let insert = || db.prepare_cached("INSERT INTO projects VALUES (NULL, ?)")?.insert([self.root.to_str()]);
            let project = files.map_or_else(insert, |files| Ok(files.project))?;
            let changes = note_differences(Files { db, project }, differences)?;
            self.last = Some(LastCheckpoint { settings: settings.clone(), project, bytes, left_out, index_bytes });
            Entry { project, label, head, was_interrupted: false }.write(db, &changes)
        });
        saved.and(written)
    }

    /// Also returns what is left out, and might one day be tracked.
    fn walk(
        &mut self,
        files: Option<Files>,
        mut tree: Option<&mut Tree>,
        last: Option<LastCheckpoint>,
        (settings, index_bytes): (&Settings, Option<u64>),
    ) -> Result<(Vec<Difference>, Paths)> {
        if last.is_none() {
            self.watcher = Watcher::default();
        }
        let (changed, suspects) = (self.watcher.take_changed(&self.root), self.store.take_suspects(&self.root));
        let changed = changed.filter(|paths| paths.iter().all(|path| tree::split(path).1 != b".gitignore"));
        let left_out = |walk: &Walk| {
            let may_be_tracked = walk.gaps.iter().filter(|(_, gap)| matches!(gap, Gap::Remade | Gap::TooLarge));
            may_be_tracked.map(|(path, _)| path.clone()).collect::<BTreeSet<_>>()
        };
        if let (Some(mut paths), Some(tree), Some(mut last)) = (changed, tree.as_deref_mut(), last) {
            let mut walk = Walk::new(&self.root, files, settings, &mut self.watcher)?;
            paths.extend(suspects);
            if last.index_bytes != index_bytes {
                paths.append(&mut last.left_out);
                walk.reconsider();
            }
            walk.paths(tree, &paths)?;
            if !walk.has_met_new_hard_link {
                last.left_out.extend(left_out(&walk));
                return Ok((walk.differences, last.left_out));
            }
        }
        let mut walk = Walk::new(&self.root, files, settings, &mut self.watcher)?;
        walk.everything(tree.as_deref())?;
        let left_out = left_out(&walk);
        Ok((walk.differences, left_out))
    }

    /// `room` holds the size that the project will then come to.
    fn save_contents(
        &self,
        db: &Connection,
        tree: &mut Tree,
        all: &mut [Difference],
        room: (u64, &Settings),
    ) -> Result {
        let (total, settings) = room;
        let mut unread: Vec<&mut Difference> =
            all.iter_mut().filter(|it| it.after.as_ref().is_some_and(has_content)).collect();
        let (mut batch, mut bytes, count) = (Vec::new(), 0, unread.len());
        if count > 0 {
            self.check_room(db, total, settings)?;
        }
        for (index, difference) in unread.iter_mut().enumerate() {
            let packed = read(tree, difference, settings.limits.max_file_mib << 20)?;
            bytes += difference.after.map_or(0, |seen| seen.version.size);
            batch.extend(packed.zip(difference.after.as_mut()));
            if bytes >= BATCH_BYTES || batch.len() >= BATCH_FILES || index + 1 == count {
                // It is written to the log first, and then to the database.
                if self.store.room_on_disk()?
                    < 2 * batch.iter().map(|(packed, _)| packed.bytes.len() as i64).sum::<i64>()
                {
                    return Err(disk_is_full().into());
                }
                let ids = write(db, |db| batch.iter().map(|(packed, _)| packed.store(db)).collect::<Result<Vec<_>>>())?;
                batch.drain(..).zip(ids).for_each(|((_, seen), id)| seen.version.content = id);
                bytes = 0;
            }
        }
        Ok(())
    }

    fn check_room(&self, db: &Connection, total: u64, settings: &Settings) -> Result {
        let (max_mib, root) = (settings.limits.max_mib, self.root.display());
        let trouble = if total > max_mib << 19 {
            format!(
                "{root} has {} MiB to save, which is over half of the store's {max_mib} MiB",
                total.div_ceil(1 << 20)
            )
        } else if bytes_used(db)? > max_mib << 20 {
            format!("the store's {max_mib} MiB are taken by recent work")
        } else {
            return Ok(());
        };
        Err(Error::limit(format!("{trouble}; raise snapshots.max-mib or add to snapshots.skip in config.toml")).into())
    }
}

fn has_content(seen: &Seen) -> bool {
    matches!(seen.version.kind, Kind::File | Kind::Link)
}

/// Brings the files' rows up to date, and returns what has really changed.
fn note_differences(files: Files, differences: Vec<Difference>) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for Difference { path, before, mut after, is_baseline } in differences {
        // There was no room for it.
        for seen in after.iter_mut().filter(|seen| has_content(seen) && seen.version.content == 0) {
            *seen = match before.filter(|old| old.stamp.is_or_may_be(seen.stamp) && has_content(old)) {
                Some(old) => old,
                None => Seen { version: Version { kind: Kind::Unsaved(Gap::Other), ..seen.version }, ..*seen },
            };
        }
        if before != after {
            files.set(&path, after)?;
        }
        let is_rewritten = |(old, new): (Seen, Seen)| {
            matches!(new.version.gap(), Some(Gap::TooLarge | Gap::Other)) && !old.stamp.has_same_content(new.stamp)
        };
        let is_rewritten = before.zip(after).is_some_and(is_rewritten);
        let (before, after) = (before.map(|seen| seen.version), after.map(|seen| seen.version));
        changes.extend((!is_baseline && (before != after || is_rewritten)).then_some(Change { path, before, after }));
    }
    Ok(changes)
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
