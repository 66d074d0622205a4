//! The store's folder, its connections, and the locks by which sessions share it.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lockpane_base::error;
use lockpane_system::background::may_block;
use lockpane_system::config::create_private_folder;
use parking_lot::Mutex;
use rusqlite::Connection;

use crate::error::Result;
use crate::{History, Settings, database, prune, restore};

/// More than this are closed after use, since each keeps a cache.
const MAX_IDLE_CONNECTIONS: usize = 2;

/// Projects share this many lock files, so that none has to be removed.
const PROJECT_LOCKS: u8 = 32;

/// How often the store is pruned of what is too old, and how often while it is too large.
const AGE_SPACING: Duration = Duration::from_secs(3600);
const SIZE_SPACING: Duration = Duration::from_secs(1);

/// The store leaves this share of its disk to everything else, up to this much.
const SPARE_DISK_SHARE: u64 = 20;
const MAX_SPARE_DISK_BYTES: u64 = 256 << 20;

/// More changed paths than this are ones that the watcher knows of too.
const MAX_SUSPECTS: usize = 10_000;

pub(crate) enum Access {
    Read,
    /// Content may be stored that nothing refers to yet, so nothing is pruned meanwhile.
    Write,
    Prune,
}

pub struct Store {
    folder: PathBuf,
    /// Each is kept with its file's inode, since the person may delete the store at any time.
    idle: Mutex<Vec<(u64, Connection)>>,
    pruned: Mutex<Option<Instant>>,
    suspects: Mutex<BTreeSet<(PathBuf, Vec<u8>)>>,
}

impl Store {
    /// Nothing is made until the first checkpoint.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, idle: Mutex::default(), pruned: Mutex::default(), suspects: Mutex::default() }
    }

    pub fn history(&self) -> History<'_> {
        History(self)
    }

    /// Drops what is past the store's age or size, if that is due.
    pub fn prune(&self, settings: &Settings) -> error::Result<()> {
        if !self.exists() {
            return Ok(());
        }
        let used = self.with(Access::Read, database::bytes_used)?;
        // On a disk that is filling up, room is made before new content has to be refused.
        let on_disk = used.saturating_add_signed(self.room_on_disk()?);
        let max_bytes = (settings.limits.max_mib << 20).min(on_disk - on_disk / 4);
        let is_too_large = used > max_bytes;
        let spacing = if is_too_large { SIZE_SPACING } else { AGE_SPACING };
        if self.pruned.lock().is_some_and(|at| at.elapsed() < spacing) {
            return Ok(());
        }
        let pruned = self.with(Access::Prune, |db| prune::prune(db, settings.limits.max_days, max_bytes));
        let is_within = self.with(Access::Read, database::bytes_used)? <= max_bytes;
        // If this made room, the next checkpoint that fills it need not wait its turn.
        *self.pruned.lock() = Instant::now().checked_sub(if is_within { SIZE_SPACING } else { Duration::ZERO });
        Ok(pruned?)
    }

    /// Finishes each restore that a crash has cut short. With none, it does not open the database.
    pub fn finish_restores(&self) -> error::Result<()> {
        if fs::read_dir(self.folder.join("restoring")).is_ok_and(|mut marks| marks.next().is_some()) {
            for root in self.history().projects(None)?.iter().filter(|root| self.restoring_mark(root).exists()) {
                self.change(root, |db| restore::finish(self, db, root, true))?;
            }
        }
        Ok(())
    }

    pub(crate) fn exists(&self) -> bool {
        self.file().exists()
    }

    /// The file that is there while a restore of that project is unfinished.
    pub(crate) fn restoring_mark(&self, root: &Path) -> PathBuf {
        self.folder.join("restoring").join(&digest(root).to_hex()[..32])
    }

    /// How much more the store may take of its disk, which is below zero once the spare part is in use.
    pub(crate) fn room_on_disk(&self) -> Result<i64> {
        let disk = rustix::fs::statvfs(&self.folder)?;
        let [free, whole] = [disk.f_bavail, disk.f_blocks].map(|blocks| blocks.saturating_mul(disk.f_frsize));
        Ok(i64::try_from(free).unwrap_or(i64::MAX) - (whole / SPARE_DISK_SHARE).min(MAX_SPARE_DISK_BYTES).cast_signed())
    }

    /// The next checkpoint of the project looks at these paths, whatever its watcher says.
    pub(crate) fn suspect(&self, root: &Path, paths: impl Iterator<Item = Vec<u8>>) {
        let mut suspects = self.suspects.lock();
        let room = MAX_SUSPECTS.saturating_sub(suspects.len());
        suspects.extend(paths.take(room).map(|path| (root.to_owned(), path)));
    }

    pub(crate) fn take_suspects(&self, root: &Path) -> Vec<Vec<u8>> {
        self.suspects.lock().extract_if(.., |(its, _)| its == root).map(|(_, path)| path).collect()
    }

    /// Runs work on a project while no other thread or session does.
    pub(crate) fn change<T>(&self, root: &Path, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let turn = self.lock_file(&format!("project-{}", digest(root).as_bytes()[0] % PROJECT_LOCKS))?;
        turn.lock()?;
        let outcome = self.with(Access::Write, work);
        // A child that is being started holds a copy of the handle, and closing this one would not release the lock.
        turn.unlock()?;
        outcome
    }

    pub(crate) fn with<T>(&self, access: Access, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        may_block();
        let lock = match access {
            Access::Read => None,
            Access::Write => Some(self.lock_file("contents").and_then(|file| Ok(file.lock_shared().map(|()| file)?))?),
            Access::Prune => Some(self.lock_file("contents").and_then(|file| Ok(file.lock().map(|()| file)?))?),
        };
        let inode = || self.file().metadata().map(|found| found.ino());
        let present = inode().ok();
        let idle = {
            let mut idle = self.idle.lock();
            idle.retain(|(inode, _)| Some(*inode) == present);
            idle.pop()
        };
        let (inode, db) = match idle {
            Some(idle) => idle,
            None => self.connect().and_then(|db| Ok((inode()?, db)))?,
        };
        let outcome = work(&db);
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE_CONNECTIONS && outcome.is_ok() {
            idle.push((inode, db));
        }
        lock.map(|file| file.unlock()).transpose()?;
        outcome
    }

    /// Two that made the database at once would each find the other in the way.
    fn connect(&self) -> Result<Connection> {
        let turn = self.lock_file("opening")?;
        turn.lock()?;
        fs::set_permissions(&self.folder, fs::Permissions::from_mode(0o700))?;
        let db = database::open(&self.file());
        turn.unlock()?;
        db
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let folder = self.folder.join("locks");
        let open = || OpenOptions::new().append(true).create(true).mode(0o600).open(folder.join(name));
        Ok(open().or_else(|_| create_private_folder(&folder).and_then(|()| open()))?)
    }

    fn file(&self) -> PathBuf {
        self.folder.join("store.sqlite")
    }
}

fn digest(root: &Path) -> blake3::Hash {
    blake3::hash(root.as_os_str().as_encoded_bytes())
}
