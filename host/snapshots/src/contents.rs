//! The bytes of files and the targets of links, each stored once under its hash.

use lockpane_base::error::Error;
use rusqlite::{Connection, OptionalExtension};

use crate::error::Result;

/// Content that is ready to be stored. Making one takes no lock.
pub(crate) struct Packed {
    hash: blake3::Hash,
    pub bytes: Vec<u8>,
}

impl Packed {
    pub fn of(bytes: &[u8]) -> Self {
        Self { hash: blake3::hash(bytes), bytes: lz4_flex::compress_prepend_size(bytes) }
    }

    pub fn store(&self, db: &Connection) -> Result<u64> {
        let hash = self.hash.as_slice();
        let known = db.prepare_cached("SELECT id FROM contents WHERE hash = ?")?.query_row([hash], |row| row.get(0));
        let insert = || db.prepare_cached("INSERT INTO contents VALUES (NULL, ?, ?)")?.insert((hash, &self.bytes));
        Ok(known.optional()?.map_or_else(insert, Ok)?.cast_unsigned())
    }
}

/// Damaged content is an error, and is never handed out.
pub(crate) fn load(db: &Connection, id: u64) -> Result<Vec<u8>> {
    let mut select = db.prepare_cached("SELECT hash, packed FROM contents WHERE id = ?")?;
    let found = select.query_row([id.cast_signed()], |row| Ok((row.get::<_, [u8; 32]>(0)?, row.get::<_, Vec<u8>>(1)?)));
    let (hash, packed) = found.optional()?.ok_or_else(|| Error::not_found("that content is no longer in the store"))?;
    let bytes = lz4_flex::decompress_size_prepended(&packed).ok().filter(|bytes| blake3::hash(bytes) == hash);
    Ok(bytes.ok_or_else(|| Error::failed("the saved copy is damaged"))?)
}

pub(crate) fn is_same(db: &Connection, id: u64, bytes: &[u8]) -> Result<bool> {
    let mut select = db.prepare_cached("SELECT 1 FROM contents WHERE id = ? AND hash = ?")?;
    Ok(select.exists((id.cast_signed(), blake3::hash(bytes).as_slice()))?)
}
