//! A project's files as they were last seen.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::{Connection, OptionalExtension, Row};
use rustix::fs::Stat;

use crate::Version;
use crate::error::Result;

/// A file that changed this lately could change again with no new time: by the kernel's clock, and on a file system that
/// keeps whole seconds.
const CLOCK_TICK: Duration = Duration::from_millis(25);
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

/// A digest of a file's times, by which an unchanged one is known without being read. Its upper half follows the
/// content, and its lower half any change at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp(u64);

impl Stamp {
    /// Every folder has this one.
    pub const FOLDER: Self = Self(0);

    /// It matches nothing, since the stamp of a real file is odd.
    pub const UNKNOWN: Self = Self(2);

    pub fn of(stat: &Stat) -> Self {
        fn digest(value: impl Hash) -> u64 {
            let mut hasher = DefaultHasher::new();
            value.hash(&mut hasher);
            hasher.finish() >> 32
        }
        let content = digest((stat.st_ino, stat.st_size, stat.st_mtime, stat.st_mtime_nsec));
        Self(content << 32 | digest((stat.st_ctime, stat.st_ctime_nsec)) | 1)
    }

    /// The stamp to keep with content that is about to be read. For a file that has only just changed, it matches none.
    pub fn before_reading(stat: &Stat) -> Self {
        let changed = UNIX_EPOCH + Duration::new(stat.st_ctime.max(0).cast_unsigned(), stat.st_ctime_nsec as u32);
        let tick = if stat.st_ctime_nsec == 0 { COARSE_CLOCK_TICK } else { CLOCK_TICK };
        Self(Self::of(stat).0 & !u64::from(changed + tick > SystemTime::now()))
    }

    /// Whether nothing shows a change, though this one may have been taken too soon to be sure.
    pub fn is_or_may_be(self, other: Self) -> bool {
        self.0 | 1 == other.0 | 1
    }

    pub fn has_same_content(self, other: Self) -> bool {
        self.0 >> 32 == other.0 >> 32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seen {
    pub version: Version,
    pub stamp: Stamp,
}

#[derive(Clone, Copy)]
pub(crate) struct Files<'a> {
    pub db: &'a Connection,
    pub project: i64,
}

impl Files<'_> {
    pub fn get(self, path: &[u8]) -> Result<Option<Seen>> {
        let sql = "SELECT kind, mode, size, content, stamp FROM files WHERE project = ? AND path = ?";
        Ok(self.db.prepare_cached(sql)?.query_row((self.project, path), seen).optional()?)
    }

    /// The path itself and all beneath it. The empty path is the whole project.
    pub fn at_and_under(self, path: &[u8]) -> Result<BTreeMap<Vec<u8>, Seen>> {
        let sql =
            "SELECT kind, mode, size, content, stamp, path FROM files WHERE project = ? AND path >= ? AND path < ?";
        let (from, to) = range_under(path);
        let mut select = self.db.prepare_cached(sql)?;
        let rows = select.query_map((self.project, from, to), |row| Ok((row.get(5)?, seen(row)?)))?;
        let mut found = rows.collect::<Result<BTreeMap<_, _>, _>>()?;
        found.extend(self.get(path)?.map(|seen| (path.to_owned(), seen)));
        Ok(found)
    }

    /// The size of all the content that the project has now.
    pub fn bytes(self) -> Result<u64> {
        let mut select =
            self.db.prepare_cached("SELECT coalesce(sum(size), 0) FROM files WHERE project = ? AND content > 0")?;
        Ok(select.query_row([self.project], |row| row.get(0)).map(i64::cast_unsigned)?)
    }

    pub fn set(self, path: &[u8], seen: Option<Seen>) -> Result {
        let [kind, mode, size, content] = Version::columns(seen.map(|seen| seen.version));
        match seen {
            Some(Seen { stamp, .. }) => (self.db.prepare_cached("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)")?)
                .execute((self.project, path, kind, mode, size, content, stamp.0.cast_signed())),
            None => self
                .db
                .prepare_cached("DELETE FROM files WHERE project = ? AND path = ?")?
                .execute((self.project, path)),
        }?;
        Ok(())
    }
}

fn seen(row: &Row) -> rusqlite::Result<Seen> {
    let version = Version::read(row, 0)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
    Ok(Seen { version, stamp: Stamp(row.get::<_, i64>(4)?.cast_unsigned()) })
}

/// Every path beneath this one sorts from the first of these up to the second.
pub(crate) fn range_under(path: &[u8]) -> (Vec<u8>, Vec<u8>) {
    match path {
        // No name is this long.
        [] => (Vec::new(), vec![u8::MAX; 1024]),
        _ => ([path, b"/"].concat(), [path, b"0"].concat()),
    }
}
