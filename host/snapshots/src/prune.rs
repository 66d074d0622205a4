//! Keeps the store within its age and size, by dropping the oldest checkpoints and the content that only they need.
//!
//! Invariant: recent work is never dropped to make room. A store that holds nothing else refuses new content.

use rusqlite::Connection;

use crate::database::{bytes_used, write};
use crate::error::Result;
use crate::history::now_milliseconds;

const MINUTE: i64 = 60_000;

/// A checkpoint is recent for this long. A project's last one may stand before a call that is still running.
const RECENT: i64 = 30 * MINUTE;
const RECENT_IF_LAST: i64 = 8 * 60 * MINUTE;

/// Room is made in this many steps, each of which drops about the same number of checkpoints.
const STEPS: usize = 16;

const FORGET: &str = "
    DELETE FROM changes WHERE checkpoint NOT IN (SELECT id FROM checkpoints);
    DELETE FROM projects WHERE id NOT IN (SELECT project FROM checkpoints UNION SELECT project FROM plans);
    DELETE FROM files WHERE project NOT IN (SELECT id FROM projects);
    DELETE FROM contents WHERE id IN (SELECT id FROM contents INDEXED BY sqlite_autoindex_contents_1
        EXCEPT SELECT content FROM files
        EXCEPT SELECT old_content FROM changes EXCEPT SELECT new_content FROM changes
        EXCEPT SELECT old_content FROM planned EXCEPT SELECT new_content FROM planned);";

pub(crate) fn prune(db: &Connection, max_days: u64, max_bytes: u64) -> Result {
    let now = now_milliseconds();
    let oldest = now - max_days.cast_signed() * 24 * 60 * MINUTE;
    let is_too_large = bytes_used(db)? > max_bytes;
    write(db, |db| {
        let expired = db.execute("DELETE FROM checkpoints WHERE at < ?", [oldest])?;
        if expired > 0 || is_too_large { Ok(db.execute_batch(FORGET)?) } else { Ok(()) }
    })?;
    if bytes_used(db)? > max_bytes {
        let sql = "SELECT id FROM checkpoints
            WHERE at < ?1 AND (at < ?2 OR id NOT IN (SELECT max(id) FROM checkpoints GROUP BY project)) ORDER BY id";
        let mut select = db.prepare(sql)?;
        let ids = select.query_map([now - RECENT, now - RECENT_IF_LAST], |row| row.get(0))?;
        let ids = ids.collect::<Result<Vec<i64>, _>>()?;
        for step in ids.chunks(ids.len().div_ceil(STEPS).max(1)) {
            write(db, |db| {
                let mut delete = db.prepare("DELETE FROM checkpoints WHERE id = ?")?;
                step.iter().try_for_each(|id| delete.execute([id]).map(drop))?;
                Ok(db.execute_batch(FORGET)?)
            })?;
            // With a little to spare, this is not needed again at once.
            if bytes_used(db)? <= max_bytes - max_bytes / 10 {
                break;
            }
        }
    }
    if db.pragma_query_value(None, "freelist_count", |row| row.get::<_, u32>(0))? > 0 {
        // It gives back a page for each row that is read.
        db.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.try_for_each(|freed| freed)?;
        db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
    }
    Ok(())
}
