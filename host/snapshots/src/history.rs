//! The log of checkpoints, and what is read from it.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use lockpane_base::error::{self, Error};
use rusqlite::{Connection, OptionalExtension, Params, Row};

use crate::contents::{self, Packed};
use crate::error::Result;
use crate::files::Files;
use crate::store::Access;
use crate::{Change, Kind, Store, Version, git, text};

const CHECKPOINTS_PER_PAGE: usize = 500;
const CHANGES_PER_PAGE: usize = 2000;

/// A page ends once its notes and paths come to this, so that it fits in a plugin's memory.
const PAGE_BYTES: usize = 1 << 20;

const CHECKPOINT: &str = "SELECT checkpoints.id, root, at, session, pane, owner, note, changed, head, was_interrupted
    FROM checkpoints JOIN projects ON projects.id = project";

/// Who took a checkpoint, and what they said of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Label {
    pub session: String,
    pub pane: Option<u32>,
    pub owner: String,
    pub note: String,
}

impl Label {
    /// Reads the four columns that start at `first`.
    pub(crate) fn read(row: &Row, first: usize) -> rusqlite::Result<Self> {
        let (session, pane) = (row.get(first)?, row.get(first + 1)?);
        Ok(Self { session, pane, owner: row.get(first + 2)?, note: row.get(first + 3)? })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub id: u64,
    pub root: String,
    pub at_milliseconds: u64,
    pub label: Label,
    pub changed: u32,
    pub head: Option<String>,
    pub was_interrupted: bool,
}

impl Checkpoint {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0).map(i64::cast_unsigned)?,
            root: row.get(1)?,
            at_milliseconds: row.get(2).map(i64::cast_unsigned)?,
            label: Label::read(row, 3)?,
            changed: row.get(7)?,
            head: row.get(8)?,
            was_interrupted: row.get(9)?,
        })
    }
}

/// A checkpoint that is about to be written.
pub(crate) struct Entry<'a> {
    pub project: i64,
    pub label: &'a Label,
    pub head: Option<String>,
    pub was_interrupted: bool,
}

impl Entry<'_> {
    pub fn write(self, db: &Connection, changes: &[Change]) -> Result<Checkpoint> {
        let (Label { session, pane, owner, note }, changed) = (self.label, changes.len() as u32);
        let row =
            (self.project, now_milliseconds(), session, pane, owner, note, changed, self.head, self.was_interrupted);
        let id = db.prepare_cached("INSERT INTO checkpoints VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?.insert(row)?;
        Change::insert(db, "changes", id, changes)?;
        Ok(db.prepare_cached(&format!("{CHECKPOINT} WHERE checkpoints.id = ?"))?.query_row([id], Checkpoint::read)?)
    }
}

pub(crate) fn now_milliseconds() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

pub(crate) fn project_id(db: &Connection, root: &Path) -> Result<Option<i64>> {
    let mut select = db.prepare_cached("SELECT id FROM projects WHERE root = ?")?;
    Ok(select.query_row([root.to_str()], |row| row.get(0)).optional()?)
}

pub struct History<'a>(pub(crate) &'a Store);

impl History<'_> {
    /// With a session and a pane, it gives only those that have a checkpoint for that pane.
    pub fn projects(&self, of: Option<(&str, u32)>) -> error::Result<Vec<PathBuf>> {
        let sql = "SELECT root FROM projects WHERE ?1 IS NULL
            OR EXISTS (SELECT 1 FROM checkpoints WHERE session = ?1 AND pane = ?2 AND project = projects.id)";
        self.page(sql, of.unzip(), usize::MAX, |row| Ok((row.get::<_, String>(0)?.into(), 0)))
    }

    /// The latest come first.
    pub fn checkpoints(&self, root: &str, before: Option<u64>) -> error::Result<Vec<Checkpoint>> {
        let sql = format!("{CHECKPOINT} WHERE root = ? AND checkpoints.id < ? ORDER BY checkpoints.id DESC");
        let before = before.and_then(|id| i64::try_from(id).ok()).unwrap_or(i64::MAX);
        self.page(&sql, (root, before), CHECKPOINTS_PER_PAGE, |row| {
            Checkpoint::read(row).map(|it| (it.label.note.len(), it)).map(|(bytes, it)| (it, bytes))
        })
    }

    pub fn changes(&self, checkpoint: u64, after: &[u8]) -> error::Result<Vec<Change>> {
        let sql = format!("SELECT {} FROM changes WHERE checkpoint = ? AND path > ? ORDER BY path", Change::COLUMNS);
        self.page(&sql, (checkpoint.cast_signed(), after), CHANGES_PER_PAGE, |row| {
            Change::read(row).map(|it| (it.path.len(), it)).map(|(bytes, it)| (it, bytes))
        })
    }

    /// The latest come first.
    pub fn of_path(&self, root: &str, path: &[u8]) -> error::Result<Vec<(u64, Change)>> {
        let sql = format!(
            "SELECT {}, checkpoint FROM checkpoints CROSS JOIN changes ON checkpoint = id
             WHERE project = (SELECT id FROM projects WHERE root = ?) AND path = ? ORDER BY id DESC",
            Change::COLUMNS
        );
        self.page(&sql, (root, path), CHANGES_PER_PAGE, |row| {
            Ok(((row.get(9).map(i64::cast_unsigned)?, Change::read(row)?), path.len()))
        })
    }

    pub fn latest(&self, root: &Path, paths: &[Vec<u8>]) -> error::Result<Vec<Option<Version>>> {
        Ok(self.0.with(Access::Read, |db| {
            let files = project_id(db, root)?.map(|project| Files { db, project });
            let files = files.ok_or_else(|| Error::not_found(format!("{} has no checkpoint", root.display())))?;
            paths.iter().map(|path| Ok(files.get(path)?.map(|seen| seen.version))).collect()
        })?)
    }

    /// Number 0 is no content.
    pub fn content(&self, id: u64) -> error::Result<Vec<u8>> {
        if id == 0 { Ok(Vec::new()) } else { Ok(self.0.with(Access::Read, |db| contents::load(db, id))?) }
    }

    pub fn diff(&self, before: u64, after: u64) -> error::Result<String> {
        text::diff(&self.content(before)?, &self.content(after)?)
    }

    /// Applies to `current` the change from `base` to `wanted`, unless they conflict.
    pub fn merge(&self, [base, current, wanted]: [Version; 3]) -> error::Result<Option<Version>> {
        fn pick<T: PartialEq>([base, current, wanted]: [T; 3]) -> Option<T> {
            if current == base { Some(wanted) } else { (wanted == base || wanted == current).then_some(current) }
        }
        let all = [base, current, wanted];
        // If both have changed the mode, the later one is kept.
        let mode = pick(all.map(|it| it.mode)).unwrap_or(current.mode);
        if all.iter().any(|it| it.kind != current.kind || it.gap().is_some()) {
            return Ok(None);
        } else if let Some((size, content)) = pick(all.map(|it| (it.size, it.content))) {
            return Ok(Some(Version { mode, size, content, ..current }));
        } else if current.kind != Kind::File || all.iter().any(|it| it.size > text::MAX_BYTES as u64) {
            return Ok(None);
        }
        let [base, ours, theirs] = all.map(|it| self.content(it.content));
        let Some(merged) = text::merge(&base?, &ours?, &theirs?) else { return Ok(None) };
        let content =
            self.0.with(Access::Write, |db| crate::database::write(db, |db| Packed::of(&merged).store(db)))?;
        Ok(Some(Version { mode, size: merged.len() as u64, content, ..current }))
    }

    /// Whether the project's git repository has each content.
    pub fn committed(&self, root: &Path, contents: &[u64]) -> error::Result<Vec<bool>> {
        git::holds(root, contents.iter().map(|&id| self.content(id)))
    }

    /// `read` gives each item with its size. Reading makes no store where there is none.
    fn page<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        most: usize,
        read: impl FnMut(&Row) -> rusqlite::Result<(T, usize)>,
    ) -> error::Result<Vec<T>> {
        if !self.0.exists() {
            return Ok(Vec::new());
        }
        Ok(self.0.with(Access::Read, |db| {
            let (mut select, mut page, mut bytes) = (db.prepare_cached(sql)?, Vec::new(), 0);
            for row in select.query_map(parameters, read)?.take(most) {
                let (item, size) = row?;
                page.push(item);
                bytes += size;
                if bytes >= PAGE_BYTES {
                    break;
                }
            }
            Ok(page)
        })?)
    }
}
