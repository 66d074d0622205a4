//! Journals in memory that the keeper holds, so that they outlive the server: a checkpoint, and the records since.
//!
//! The memory is one sparse file, in which each journal has a slot of two halves. A checkpoint starts the other half.
//!
//! ```text
//! half:    generation:u64  seal:u64  record...
//! record:  length:u32  kind:u8  bytes  seal:u64
//! ```
//!
//! Invariant: a kill at any moment leaves a checkpoint and whole records. A record counts once its seal, which is
//! random for each checkpoint and written last, is there; a half counts once its heading, written last, is.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use lockpane_system::os;

/// Room for the longest checkpoint that a record can hold, and as much again. Only what is written takes memory.
const HALF_BYTES: u64 = 1 << 33;

const HEADING_BYTES: u64 = 16;
const PREFIX_BYTES: u64 = 5;
const SEAL_BYTES: u64 = 8;

/// The largest page of any supported system.
const PAGE_BYTES: u64 = 16 << 10;

/// A flood may log this many times a checkpoint's size before the next, which keeps checkpoints to a small part of
/// its cost, within these bounds.
const FLOOD_FACTOR: u64 = 8;
const LEAST_FLOOD_BYTES: u64 = 256 << 10;
const MOST_FLOOD_BYTES: u64 = 16 << 20;

/// A log shorter than this is not worth a checkpoint.
const LEAST_UNTIDY_BYTES: u64 = 16 << 10;

#[derive(Clone)]
pub struct Memory(Arc<File>);

impl Memory {
    pub fn new(file: File) -> Self {
        Self(Arc::new(file))
    }

    /// The journal in a slot, as the last server left it.
    pub fn journal(&self, slot: u32) -> Journal {
        let mut journal =
            Journal { file: self.0.clone(), slot, half: 0, generation: 0, seal: 0, log: 0, end: 0, is_whole: false };
        for half in [0, 1].map(|half| (u64::from(slot) * 2 + half) * HALF_BYTES) {
            let [generation, seal] = [half, half + 8].map(|at| journal.read_array(at).map_or(0, u64::from_le_bytes));
            if generation > journal.generation {
                (journal.half, journal.generation, journal.seal) = (half, generation, seal);
            }
        }
        if let Some(checkpoint) = journal.record_at(journal.half + HEADING_BYTES).filter(|_| journal.generation > 0) {
            journal.log = checkpoint.next();
            journal.end = journal.spans().last().map_or(journal.log, |last| last.next());
            journal.is_whole = true;
        }
        journal
    }

    /// How much memory all the journals take.
    pub fn bytes(&self) -> u64 {
        self.0.metadata().map_or(0, |found| std::os::unix::fs::MetadataExt::blocks(&found) * 512)
    }
}

pub struct Journal {
    file: Arc<File>,
    slot: u32,
    /// Where the half in use starts. Meaningless while `generation` is 0.
    half: u64,
    generation: u64,
    seal: u64,
    /// Where the records after the checkpoint start and end.
    log: u64,
    end: u64,
    /// It has a checkpoint, and no write has failed since.
    is_whole: bool,
}

/// Where a record's bytes are.
#[derive(Clone, Copy)]
struct Span {
    kind: u8,
    start: u64,
    length: u64,
}

impl Span {
    fn next(self) -> u64 {
        self.start + self.length + SEAL_BYTES
    }
}

impl Journal {
    pub fn slot(&self) -> u32 {
        self.slot
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The checkpoint's kind, which is its format's version, and its bytes.
    pub fn read_checkpoint(&self) -> Option<(u8, impl Read)> {
        let span = self.record_at(self.half + HEADING_BYTES).filter(|_| self.generation > 0)?;
        Some((span.kind, BufReader::new(Cursor { file: &self.file, at: span.start }.take(span.length))))
    }

    /// The kind and bytes of each record since the checkpoint.
    pub fn records(&self) -> impl Iterator<Item = (u8, Vec<u8>)> {
        self.spans().map_while(|span| {
            let mut bytes = vec![0; span.length as usize];
            self.file.read_exact_at(&mut bytes, span.start).ok().map(|()| (span.kind, bytes))
        })
    }

    /// After a failure nothing more is added until the next checkpoint, so that no record follows a hole.
    pub fn append(&mut self, kind: u8, bytes: &[u8]) {
        if !self.is_whole {
            return;
        }
        let (prefix, seal) = (prefix(kind, bytes.len() as u32), self.seal.to_le_bytes());
        let parts = [&prefix[..], bytes, &seal].map(io::IoSlice::new);
        let length = PREFIX_BYTES + bytes.len() as u64 + SEAL_BYTES;
        self.is_whole = rustix::io::pwritev(&*self.file, &parts, self.end) == Ok(length as usize);
        self.end += length;
    }

    /// Starts afresh from what `write` writes. If that fails, what was there can still be read.
    pub fn checkpoint(&mut self, kind: u8, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let (half, seal) = (self.other_half(), fastrand::u64(1..));
        let start = half + HEADING_BYTES + PREFIX_BYTES;
        self.is_whole = false;
        let mut out = BufWriter::new(Cursor { file: &self.file, at: start });
        write(&mut out)?;
        out.write_all(&seal.to_le_bytes())?;
        let end = out.into_inner()?.at;
        let length = u32::try_from(end - SEAL_BYTES - start).map_err(|_| io::ErrorKind::FileTooLarge)?;
        let heading = [&(self.generation + 1).to_le_bytes()[..], &seal.to_le_bytes(), &prefix(kind, length)].concat();
        self.file.write_all_at(&heading, half)?;
        (self.half, self.seal, self.log, self.end, self.is_whole) = (half, seal, end, end, true);
        self.generation += 1;
        Ok(())
    }

    /// Whether a checkpoint must be made now, to bound the log.
    pub fn is_overgrown(&self) -> bool {
        let checkpoint = self.checkpoint_bytes();
        let limit = (checkpoint * FLOOD_FACTOR).clamp(LEAST_FLOOD_BYTES, MOST_FLOOD_BYTES).max(checkpoint);
        self.is_whole && self.end - self.log > limit
    }

    /// Whether a checkpoint would soon be worth its cost.
    pub fn is_untidy(&self) -> bool {
        !self.is_whole || self.end - self.log > (self.checkpoint_bytes() / 2).max(LEAST_UNTIDY_BYTES)
    }

    /// Gives back the pages that are not in use. A flood does not, since it will write on them again.
    pub fn trim(&self) {
        let unused = self.end.next_multiple_of(PAGE_BYTES);
        if self.generation > 0 {
            let _ = os::free_range(&self.file, self.other_half(), HALF_BYTES);
            let _ = os::free_range(&self.file, unused, self.half + HALF_BYTES - unused);
        }
    }

    pub fn wipe(&mut self) {
        let _ = os::free_range(&self.file, u64::from(self.slot) * 2 * HALF_BYTES, 2 * HALF_BYTES);
        (self.half, self.generation, self.log, self.end, self.is_whole) = (0, 0, 0, 0, false);
    }

    fn checkpoint_bytes(&self) -> u64 {
        self.log.saturating_sub(self.half)
    }

    fn other_half(&self) -> u64 {
        if self.generation == 0 { u64::from(self.slot) * 2 * HALF_BYTES } else { self.half ^ HALF_BYTES }
    }

    fn spans(&self) -> impl Iterator<Item = Span> {
        let first = self.record_at(self.log).filter(|_| self.generation > 0);
        std::iter::successors(first, |span| self.record_at(span.next()))
    }

    fn record_at(&self, at: u64) -> Option<Span> {
        let [a, b, c, d, kind] = self.read_array(at)?;
        let span = Span { kind, start: at + PREFIX_BYTES, length: u32::from_le_bytes([a, b, c, d]).into() };
        (self.read_array(span.start + span.length)? == self.seal.to_le_bytes()).then_some(span)
    }

    fn read_array<const N: usize>(&self, at: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.file.read_exact_at(&mut bytes, at).ok().map(|()| bytes)
    }
}

fn prefix(kind: u8, length: u32) -> [u8; PREFIX_BYTES as usize] {
    let [a, b, c, d] = length.to_le_bytes();
    [a, b, c, d, kind]
}

struct Cursor<'a> {
    file: &'a File,
    at: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(bytes, self.at).inspect(|&length| self.at += length as u64)
    }
}

impl Write for Cursor<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_at(bytes, self.at).inspect(|&length| self.at += length as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn memory() -> Memory {
        Memory::new(os::memory_file(&std::env::temp_dir()).unwrap())
    }

    fn contents(journal: &Journal) -> Vec<String> {
        let checkpoint = io::read_to_string(journal.read_checkpoint().unwrap().1).unwrap();
        [checkpoint].into_iter().chain(journal.records().map(|(_, bytes)| String::from_utf8(bytes).unwrap())).collect()
    }

    #[test]
    fn a_record_cut_short_at_any_byte_is_not_read_even_over_an_old_one() {
        for written in 0..PREFIX_BYTES + 5 + SEAL_BYTES {
            let memory = memory();
            let mut journal = memory.journal(3);
            for _ in 0..3 {
                journal.checkpoint(1, |out| out.write_all(b"start")).unwrap();
                journal.append(0, b"first");
                if journal.generation < 3 {
                    journal.append(0, b"stale");
                }
            }
            let record = [&prefix(0, 5)[..], b"later", &journal.seal.to_le_bytes()].concat();
            journal.file.write_all_at(&record[..written as usize], journal.end).unwrap();
            let mut next = memory.journal(3);
            next.append(0, b"2");
            // The old seal's last byte can happen to be the new one's.
            let read = contents(&memory.journal(3));
            assert!(read == ["start", "first", "2"] || read == ["start", "first", "later", "2"], "{written}: {read:?}");
        }
    }

    #[test]
    fn a_checkpoint_cut_short_leaves_the_one_before_and_its_records() {
        let memory = memory();
        let mut journal = memory.journal(0);
        for text in ["one", "two"] {
            journal.checkpoint(1, |out| out.write_all(text.as_bytes())).unwrap();
        }
        journal.append(0, b"since");
        let cut_short = |out: &mut dyn Write| out.write_all(&[7; 100_000]).and(Err(io::ErrorKind::Interrupted.into()));
        journal.checkpoint(1, cut_short).unwrap_err();
        assert_eq!(contents(&memory.journal(0)), ["two", "since"]);
    }

    #[test]
    fn a_floods_pages_are_given_back() {
        let memory = memory();
        let mut journal = memory.journal(900);
        for _ in 0..2000 {
            if !journal.is_whole() || journal.is_overgrown() {
                journal.checkpoint(1, |out| out.write_all(b"small")).unwrap();
            }
            journal.append(0, &[b'x'; 4000]);
        }
        assert!(memory.bytes() < 3 * LEAST_FLOOD_BYTES, "{}", memory.bytes());
        journal.checkpoint(1, |out| out.write_all(b"small")).unwrap();
        journal.trim();
        assert!(memory.bytes() <= PAGE_BYTES, "{}", memory.bytes());
        journal.wipe();
        assert_eq!((memory.bytes(), memory.journal(900).is_whole()), (0, false));
    }
}
