//! What a path holds at one time, and how that is written in a row.

use rusqlite::Row;
use rustix::fs::Stat;

/// Why something was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// A build or a package manager makes it again.
    Remade,
    TooLarge,
    /// It is a repository's own folder, or another checkout.
    Repository,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Link,
    Folder,
    Unsaved(Gap),
}

/// A kind is stored as its place here, so this list may only grow at its end.
const KINDS: [Kind; 7] = [
    Kind::File,
    Kind::Link,
    Kind::Folder,
    Kind::Unsaved(Gap::Remade),
    Kind::Unsaved(Gap::TooLarge),
    Kind::Unsaved(Gap::Repository),
    Kind::Unsaved(Gap::Other),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub kind: Kind,
    pub mode: u32,
    pub size: u64,
    /// It is 0 for a kind that has no content.
    pub content: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: Vec<u8>,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

impl Version {
    /// Its content is yet to be filled in. A link has no mode of its own, and a folder's size means nothing.
    pub(crate) fn of(kind: Kind, stat: &Stat) -> Self {
        let mode = if kind == Kind::Link { 0o777 } else { crate::tree::permissions(stat) };
        let size = if crate::tree::is_folder(stat) { 0 } else { stat.st_size.cast_unsigned() };
        Self { kind, mode, size, content: 0 }
    }

    pub(crate) fn gap(self) -> Option<Gap> {
        if let Kind::Unsaved(gap) = self.kind { Some(gap) } else { None }
    }

    /// Reads the four columns that start at `first`.
    pub(crate) fn read(row: &Row, first: usize) -> rusqlite::Result<Option<Self>> {
        let Some(kind) = row.get::<_, Option<u8>>(first)? else { return Ok(None) };
        let kind = KINDS.get(usize::from(kind)).copied().unwrap_or(Kind::Unsaved(Gap::Other));
        let number = |column| row.get(first + column).map(i64::cast_unsigned);
        Ok(Some(Self { kind, mode: row.get(first + 1)?, size: number(2)?, content: number(3)? }))
    }

    pub(crate) fn columns(version: Option<Self>) -> [Option<i64>; 4] {
        version.map_or([None; 4], |Self { kind, mode, size, content }| {
            let kind = KINDS.iter().position(|known| *known == kind).unwrap_or_default();
            [kind as u64, mode.into(), size, content].map(|number| Some(number.cast_signed()))
        })
    }
}

impl Change {
    /// The columns of a change, in a table that holds them after one key.
    pub(crate) const COLUMNS: &str =
        "path, old_kind, old_mode, old_size, old_content, new_kind, new_mode, new_size, new_content";

    pub(crate) fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self { path: row.get(0)?, before: Version::read(row, 1)?, after: Version::read(row, 5)? })
    }

    pub(crate) fn insert(db: &rusqlite::Connection, table: &str, key: i64, changes: &[Self]) -> rusqlite::Result<()> {
        let mut insert = db.prepare_cached(&format!("INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"))?;
        changes.iter().try_for_each(|change| {
            let ([a, b, c, d], [e, f, g, h]) = (Version::columns(change.before), Version::columns(change.after));
            insert.execute((key, &change.path, a, b, c, d, e, f, g, h)).map(drop)
        })
    }
}
