//! Opens the database, and holds its schema.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use lockpane_base::error::Error;
use rusqlite::{Connection, Transaction, TransactionBehavior};

use crate::error::Result;

/// It is kept as SQLite's `user_version`.
const FORMAT: u32 = 1;

/// Another session's write takes far less than this, and the gate waits twice as long.
const WRITER_PATIENCE: Duration = Duration::from_secs(30);

const CHANGE: &str =
    "path BLOB NOT NULL, old_kind, old_mode, old_size, old_content, new_kind, new_mode, new_size, new_content";

const LABEL: &str = "session TEXT NOT NULL, pane INTEGER, owner TEXT NOT NULL, note TEXT NOT NULL";

fn schema() -> String {
    format!(
        "CREATE TABLE projects (id INTEGER PRIMARY KEY AUTOINCREMENT, root TEXT NOT NULL UNIQUE);
         CREATE TABLE contents (id INTEGER PRIMARY KEY AUTOINCREMENT, hash BLOB NOT NULL UNIQUE, packed BLOB NOT NULL);
         CREATE TABLE files (project INTEGER, path BLOB, kind, mode, size, content, stamp, PRIMARY KEY (project, path))
             WITHOUT ROWID;
         CREATE TABLE checkpoints (id INTEGER PRIMARY KEY AUTOINCREMENT, project INTEGER NOT NULL, at INTEGER NOT NULL,
             {LABEL}, changed INTEGER NOT NULL, head TEXT, was_interrupted INTEGER NOT NULL);
         CREATE INDEX checkpoints_of_projects ON checkpoints (project, id);
         CREATE INDEX checkpoints_of_panes ON checkpoints (session, pane, project);
         CREATE TABLE changes (checkpoint INTEGER, {CHANGE}, PRIMARY KEY (checkpoint, path)) WITHOUT ROWID;
         CREATE TABLE plans (project INTEGER PRIMARY KEY, {LABEL});
         CREATE TABLE planned (project INTEGER, {CHANGE}, PRIMARY KEY (project, path)) WITHOUT ROWID;
         PRAGMA user_version = {FORMAT};"
    )
}

pub(crate) fn open(file: &Path) -> Result<Connection> {
    // SQLite gives its other files this one's mode. Closing any handle on it would drop the process's locks.
    if !file.exists() {
        OpenOptions::new().append(true).create(true).mode(0o600).open(file)?;
    }
    let db = Connection::open(file)?;
    db.busy_timeout(WRITER_PATIENCE)?;
    let format = |db: &Connection| db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
    if format(&db)? == 0 {
        db.execute_batch("PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;")?;
        write(&db, |db| if format(db)? == 0 { Ok(db.execute_batch(&schema())?) } else { Ok(()) })?;
    }
    if format(&db)? > FORMAT {
        return Err(Error::failed("the store of snapshots was written by a later lockpane; upgrade this one").into());
    }
    // A crash of the machine can then lose the last checkpoints, but cannot damage the store.
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608;")?;
    Ok(db)
}

/// All of it is written, or none.
pub(crate) fn write<T>(db: &Connection, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    let outcome = work(&transaction)?;
    transaction.commit()?;
    Ok(outcome)
}

pub(crate) fn bytes_used(db: &Connection) -> Result<u64> {
    let number = |name| db.pragma_query_value(None, name, |row| row.get::<_, u32>(0)).map(u64::from);
    Ok((number("page_count")? - number("freelist_count")?) * number("page_size")?)
}
