//! Reads one table of a SQLite database, as <https://www.sqlite.org/fileformat2.html> lays it out.
//!
//! SQLite itself needs a C toolchain for wasm, and locks that a read-only grant cannot take. Without the locks a
//! write can tear a read, so every offset is checked and anything amiss gives `None`.

use std::cell::Cell;
use std::collections::BTreeMap;

/// Bounds the work on a huge table, and on pages that point at each other.
const MAX_PAGES: usize = 4000;
const MAX_ROW_BYTES: usize = 256 << 10;

/// SQLite empties the log at about a thousand.
const MAX_LOG_FRAMES: u64 = 20_000;

const HEADER_BYTES: usize = 100;
const LOG_HEADER_BYTES: u32 = 32;
const FRAME_HEADER_BYTES: u32 = 24;
const INTERIOR: u8 = 5;
const LEAF: u8 = 13;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Main,
    /// The write-ahead log, whose committed pages replace the main file's.
    Log,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    Number(u64),
    Other,
}

impl Value {
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn number(&self) -> Option<u64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }
}

/// Takes an offset and a length. What cannot be read is left out.
type Read<'a> = &'a dyn Fn(Part, u64, u32) -> Vec<u8>;

pub struct Database<'a> {
    read: Read<'a>,
    page_bytes: u32,
    usable_bytes: usize,
    /// Where in the log the latest of each page is.
    logged: BTreeMap<u64, u64>,
    /// The last `select` left rows out.
    pub is_partial: Cell<bool>,
}

impl<'a> Database<'a> {
    pub fn open(read: Read<'a>) -> Option<Self> {
        let header = read(Part::Main, 0, HEADER_BYTES as u32);
        let page_bytes = number(&header, 16, 2).map(|size| if size == 1 { 1 << 16 } else { size as u32 })?;
        if !header.starts_with(b"SQLite format 3\0") || page_bytes < 512 {
            return None;
        }
        let usable_bytes = page_bytes as usize - usize::from(*header.get(20)?);
        let (log, mut logged, mut uncommitted) = (read(Part::Log, 0, LOG_HEADER_BYTES), BTreeMap::new(), Vec::new());
        for index in 0..MAX_LOG_FRAMES {
            let at = u64::from(LOG_HEADER_BYTES) + index * u64::from(FRAME_HEADER_BYTES + page_bytes);
            let frame = read(Part::Log, at, FRAME_HEADER_BYTES);
            // Frames with another salt are left over from before the log was last emptied.
            if frame.get(8..16).is_none_or(|salt| Some(salt) != log.get(16..24)) {
                break;
            }
            uncommitted.push((number(&frame, 0, 4)?, at + u64::from(FRAME_HEADER_BYTES)));
            if number(&frame, 4, 4)? != 0 {
                logged.extend(uncommitted.drain(..));
            }
        }
        Some(Self { read, page_bytes, usable_bytes, logged, is_partial: Cell::new(false) })
    }

    /// The latest rows first, and only those if there are too many.
    pub fn select<const N: usize>(&self, table: &str, columns: [&str; N]) -> Option<Vec<[Value; N]>> {
        let mut pages_left = MAX_PAGES;
        let schema = self.rows(1, [0, 1, 3, 4], &mut pages_left)?;
        let [_, _, root, sql] =
            schema.iter().find(|row| (row[0].text(), row[1].text()) == (Some("table"), Some(table)))?;
        let names = column_names(sql.text()?)?;
        let mut places = [0; N];
        for (place, column) in places.iter_mut().zip(columns) {
            *place = names.iter().position(|name| *name == column)?;
        }
        self.rows(root.number()?, places, &mut pages_left).inspect(|_| self.is_partial.set(pages_left == 0))
    }

    fn rows<const N: usize>(&self, root: u64, places: [usize; N], pages_left: &mut usize) -> Option<Vec<[Value; N]>> {
        let (mut rows, mut pending) = (Vec::new(), vec![root]);
        while let Some(page_number) = pending.pop().filter(|_| *pages_left > 0) {
            let page = self.page(page_number, pages_left)?;
            let start = if page_number == 1 { HEADER_BYTES } else { 0 };
            let pointers = start + if page[start] == INTERIOR { 12 } else { 8 };
            for index in 0..number(&page, start + 3, 2)? as usize {
                let cell = page.get(number(&page, pointers + 2 * index, 2)? as usize..)?;
                match page[start] {
                    INTERIOR => pending.push(number(cell, 0, 4)?),
                    LEAF => rows.push(pick(&self.record(cell, pages_left)?, places)?),
                    _ => return None,
                }
            }
            if page[start] == INTERIOR {
                pending.push(number(&page, start + 8, 4)?);
            }
        }
        Some(rows)
    }

    /// A long record is cut short, which loses only its last columns.
    fn record(&self, mut cell: &[u8], pages_left: &mut usize) -> Option<Vec<u8>> {
        let (length, _row_id) = (usize::try_from(varint(&mut cell)?).ok()?, varint(&mut cell)?);
        let usable = self.usable_bytes;
        let (most, least) = (usable - 35, (usable - 12) * 32 / 255 - 23);
        if length <= most {
            return cell.get(..length).map(Vec::from);
        }
        let local = Some(least + (length - least) % (usable - 4)).filter(|&local| local <= most).unwrap_or(least);
        let (mut record, mut next) = (cell.get(..local)?.to_vec(), number(cell, local, 4)?);
        while record.len() < length.min(MAX_ROW_BYTES) && *pages_left > 0 {
            let page = self.page(next, pages_left)?;
            record.extend(&page[4..usable]);
            next = number(&page, 0, 4)?;
        }
        Some(record)
    }

    fn page(&self, page_number: u64, pages_left: &mut usize) -> Option<Vec<u8>> {
        *pages_left -= 1;
        let (part, offset) = match self.logged.get(&page_number) {
            Some(&offset) => (Part::Log, offset),
            None => (Part::Main, page_number.checked_sub(1)?.checked_mul(self.page_bytes.into())?),
        };
        Some((self.read)(part, offset, self.page_bytes)).filter(|page| page.len() == self.page_bytes as usize)
    }
}

fn pick<const N: usize>(record: &[u8], places: [usize; N]) -> Option<[Value; N]> {
    let mut rest = record;
    let mut at = usize::try_from(varint(&mut rest)?).ok()?;
    let (mut kinds, mut values) = (record.get(record.len() - rest.len()..at)?, Vec::new());
    while let Some(kind) = varint(&mut kinds) {
        let length = match kind {
            0..=11 => [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0][kind as usize],
            _ => usize::try_from((kind - 12) / 2).ok()?,
        };
        let Some(bytes) = record.get(at..at.checked_add(length)?) else { break };
        values.push(match kind {
            1..=6 => Value::Number(number(bytes, 0, length)?),
            8 | 9 => Value::Number(kind - 8),
            13.. if kind % 2 == 1 => Value::Text(String::from_utf8_lossy(bytes).into()),
            _ => Value::Other,
        });
        at += length;
    }
    Some(places.map(|place| values.get(place).cloned().unwrap_or(Value::Other)))
}

/// The first word of each item in `CREATE TABLE name (...)`.
fn column_names(sql: &str) -> Option<Vec<&str>> {
    let (mut depth, mut is_quoted) = (0, false);
    let items = sql.split_once('(')?.1.split(move |c| {
        is_quoted ^= c == '\'';
        depth += i32::from(c == '(' && !is_quoted) - i32::from(c == ')' && !is_quoted);
        c == ',' && depth == 0 && !is_quoted
    });
    items.map(|item| Some(item.split_whitespace().next()?.trim_matches(['`', '"', '[', ']', ')']))).collect()
}

/// Big-endian.
fn number(bytes: &[u8], at: usize, length: usize) -> Option<u64> {
    Some(bytes.get(at..at + length)?.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut sum = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        sum = sum << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(sum);
        }
    }
    Some(sum << 8 | u64::from(*bytes.split_off_first()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Written by SQLite with 512-byte pages: rows 1 to 40 in the main file, then in the log a new title of 1,200
    /// characters for row 7, and row 41.
    const MAIN: &[u8] = include_bytes!("../fixtures/rows.db");
    const LOG: &[u8] = include_bytes!("../fixtures/rows.db-wal");

    fn select(main: &[u8], log: &[u8]) -> Option<BTreeMap<u64, String>> {
        let read = |part, offset: u64, length: u32| {
            let bytes = if part == Part::Log { log } else { main };
            bytes.get(offset as usize..).unwrap_or_default().iter().take(length as usize).copied().collect::<Vec<_>>()
        };
        let rows = Database::open(&read)?.select("session", ["time_updated", "title"])?;
        rows.iter().map(|[time, title]| Some((time.number()?, title.text()?.to_owned()))).collect()
    }

    #[test]
    fn rows_come_from_the_main_file_and_what_is_committed_in_the_log() {
        let old: BTreeMap<_, _> = (1..=40).map(|row| (row, format!("title {row}"))).collect();
        assert_eq!(select(MAIN, b""), Some(old.clone()));
        assert_eq!(select(MAIN, &LOG[..LOG.len() - 512 - 24]), Some(old.clone()));
        let new = old.into_iter().chain([(7, "x".repeat(1200)), (41, "title 41".into())]).collect();
        assert_eq!(select(MAIN, LOG), Some(new));
    }

    #[test]
    fn no_damaged_byte_makes_it_panic_or_loop() {
        let damaged = |bytes: &[u8], at: usize| [&bytes[..at], &[[0, 2, 0xff][at % 3]], &bytes[at + 1..]].concat();
        assert!((0..MAIN.len()).filter(|&at| select(&damaged(MAIN, at), b"").is_none()).count() > 100);
        assert!((0..LOG.len()).filter(|&at| select(MAIN, &damaged(LOG, at)).is_none()).count() > 100);
        assert_eq!(select(&MAIN[..700], b""), None);
    }
}
