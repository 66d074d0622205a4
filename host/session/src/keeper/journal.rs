//! Journals in memory that the keeper holds, so that they outlive the server: a checkpoint, and the records since.
//!
//! The memory is one sparse file, in which each journal has a slot of two halves. A checkpoint starts the other half.
//!
//! ```text
//! half:    generation:u64  seal:u64  record...
//! record:  length:u32  kind:u8  bytes  seal:u64
//! ```
//!
//! A large checkpoint is written in parts. Records go on being added to the half in use meanwhile, and are added again
//! after the new checkpoint before its half is given a heading.
//!
//! Invariant: a kill at any moment leaves a checkpoint and whole records. A record counts once its seal, which is
//! random for each checkpoint and written last, is there; a half counts once its heading, written last, is.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use parking_lot::Mutex;

use lockpane_system::os;

/// A half holds the longest possible checkpoint, and as much again. Only what is written takes memory.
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

/// One step writes or frees about this much, which takes less than a millisecond.
const STEP_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct Memory {
    file: Arc<File>,
    /// Other threads are still freeing these slots.
    being_freed: Arc<Mutex<BTreeSet<u32>>>,
}

impl Memory {
    pub fn new(file: File) -> Self {
        Self { file: Arc::new(file), being_freed: Arc::default() }
    }

    /// Gives the journal in a slot, as the last server left it.
    pub fn journal(&self, slot: u32) -> Journal {
        let mut journal = Journal {
            memory: self.clone(),
            slot,
            half: 0,
            generation: 0,
            seal: 0,
            log: 0,
            end: 0,
            is_whole: false,
            extent: 0,
            draft: None,
        };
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
            // The other half's extent is unknown, but is seldom more than a checkpoint and a log of the same size.
            journal.extent = 2 * (journal.end - journal.half);
        }
        journal
    }

    /// Whether a slot must not be used yet, because [`Journal::close`] has not finished with it.
    pub fn is_being_freed(&self, slot: u32) -> bool {
        self.being_freed.lock().contains(&slot)
    }

    /// Measures the memory that all the journals take.
    pub fn bytes(&self) -> u64 {
        self.file.metadata().map_or(0, |found| std::os::unix::fs::MetadataExt::blocks(&found) * 512)
    }
}

pub struct Journal {
    memory: Memory,
    slot: u32,
    /// The half in use starts here. It means nothing while `generation` is 0.
    half: u64,
    generation: u64,
    seal: u64,
    /// The records that follow the checkpoint run from `log` to `end`.
    log: u64,
    end: u64,
    /// The journal has a checkpoint, and no write has failed since.
    is_whole: bool,
    /// Either half may have pages up to this far from its start, from before the present checkpoint.
    extent: u64,
    draft: Option<Draft>,
}

/// A checkpoint that is being written in the other half.
struct Draft {
    kind: u8,
    seal: u64,
    /// The next byte goes here.
    at: u64,
    /// The checkpoint's seal ends here, once it has been written.
    log: Option<u64>,
    /// These records have been added since the checkpoint was begun, and have not yet been written after it.
    backlog: VecDeque<u8>,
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
        Some((span.kind, BufReader::new(Cursor { file: &self.memory.file, at: span.start }.take(span.length))))
    }

    /// The kind and bytes of each record since the checkpoint.
    pub fn records(&self) -> impl Iterator<Item = (u8, Vec<u8>)> {
        self.spans().map_while(|span| {
            let mut bytes = vec![0; span.length as usize];
            self.memory.file.read_exact_at(&mut bytes, span.start).ok().map(|()| (span.kind, bytes))
        })
    }

    /// After a failure nothing more is added until the next checkpoint, so that no record follows a gap.
    pub fn append(&mut self, kind: u8, bytes: &[u8]) {
        let prefix = prefix(kind, bytes.len() as u32);
        if let Some(draft) = &mut self.draft {
            [&prefix[..], bytes, &draft.seal.to_le_bytes()].into_iter().for_each(|part| draft.backlog.extend(part));
        }
        if !self.is_whole {
            return;
        }
        let seal = self.seal.to_le_bytes();
        let parts = [&prefix[..], bytes, &seal].map(io::IoSlice::new);
        let length = PREFIX_BYTES + bytes.len() as u64 + SEAL_BYTES;
        self.is_whole = rustix::io::pwritev(&*self.memory.file, &parts, self.end) == Ok(length as usize);
        self.end += length;
    }

    /// Starts afresh from what `write` writes. If that fails, what was there can still be read.
    pub fn checkpoint(&mut self, kind: u8, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        self.begin_checkpoint(kind);
        self.write_checkpoint_part(write)?;
        // No record can have been added, so one step is enough.
        self.finish_checkpoint().map(drop)
    }

    /// Begins a checkpoint of the state as it is now, in place of any that is unfinished.
    pub(crate) fn begin_checkpoint(&mut self, kind: u8) {
        let at = self.other_half() + HEADING_BYTES + PREFIX_BYTES;
        self.draft = Some(Draft { kind, seal: fastrand::u64(1..), at, log: None, backlog: VecDeque::new() });
    }

    /// Adds what `write` writes to the checkpoint that was begun. A failure abandons that checkpoint.
    pub(crate) fn write_checkpoint_part<T>(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> io::Result<T> {
        self.advance_draft(|file, draft| {
            let mut out = BufWriter::new(Cursor { file, at: draft.at });
            let written = write(&mut out)?;
            draft.at = out.into_inner()?.at;
            Ok(written)
        })
    }

    /// Follows the checkpoint's last part with some of the records that were added since it was begun. Returns whether
    /// that was all of them, in which case the new checkpoint now counts.
    pub(crate) fn finish_checkpoint(&mut self) -> io::Result<bool> {
        let (half, generation) = (self.other_half(), self.generation + 1);
        let finished = self.advance_draft(|file, draft| {
            let mut out = Cursor { file, at: draft.at };
            if draft.log.is_none() {
                out.write_all(&draft.seal.to_le_bytes())?;
            }
            let log = *draft.log.get_or_insert(out.at);
            io::copy(&mut (&mut draft.backlog).take(STEP_BYTES), &mut out)?;
            draft.at = out.at;
            if !draft.backlog.is_empty() {
                return Ok(None);
            }
            let length = log - SEAL_BYTES - (half + HEADING_BYTES + PREFIX_BYTES);
            let prefix = prefix(draft.kind, length.try_into().map_err(|_| io::ErrorKind::FileTooLarge)?);
            file.write_all_at(&[&generation.to_le_bytes()[..], &draft.seal.to_le_bytes(), &prefix].concat(), half)?;
            Ok(Some((draft.seal, log, draft.at)))
        })?;
        let Some((seal, log, end)) = finished else { return Ok(false) };
        self.extent = self.extent.max(self.end - self.half);
        (self.half, self.generation, self.seal, self.log, self.end) = (half, generation, seal, log, end);
        (self.is_whole, self.draft) = (true, None);
        Ok(true)
    }

    fn advance_draft<T>(&mut self, advance: impl FnOnce(&File, &mut Draft) -> io::Result<T>) -> io::Result<T> {
        let half = self.other_half();
        let draft = self.draft.as_mut().ok_or_else(|| io::Error::other("no checkpoint has been begun"))?;
        let advanced = advance(&self.memory.file, draft);
        self.extent = self.extent.max(draft.at - half);
        advanced.inspect_err(|_| (self.is_whole, self.draft) = (false, None))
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

    /// Frees the pages that are not in use. This is not done during a flood of output, which will write to them again.
    pub fn trim(&self) {
        self.free_unused_from(0);
    }

    /// Does a short step of [`Self::trim`], and returns whether it was the last.
    pub(crate) fn trim_part(&mut self) -> bool {
        self.extent = self.extent.saturating_sub(STEP_BYTES) / PAGE_BYTES * PAGE_BYTES;
        self.free_unused_from(self.extent);
        self.extent == 0
    }

    pub fn wipe(&mut self) {
        self.free_both_halves(0..HALF_BYTES);
        (self.half, self.generation, self.log, self.end, self.is_whole) = (0, 0, 0, 0, false);
        (self.extent, self.draft) = (0, None);
    }

    /// Wipes the journal without waiting long: a large one is empty at once, and another thread frees its pages.
    pub(crate) fn close(mut self) {
        let extent = self.extent.max(self.end - self.half);
        if extent <= STEP_BYTES {
            return self.wipe();
        }
        self.free_both_halves(0..PAGE_BYTES);
        let (memory, slot) = (self.memory.clone(), self.slot);
        memory.being_freed.lock().insert(slot);
        let free = move || {
            // Freeing locks the whole file, so it is done in parts between which other journals can be written.
            for start in (0..extent).step_by(STEP_BYTES as usize) {
                self.free_both_halves(start..start + STEP_BYTES);
                std::thread::yield_now();
            }
            self.wipe();
            self.memory.being_freed.lock().remove(&slot);
        };
        if std::thread::Builder::new().name("free-journal".into()).spawn(free).is_err() {
            memory.journal(slot).wipe();
            memory.being_freed.lock().remove(&slot);
        }
    }

    fn free_both_halves(&self, offsets: std::ops::Range<u64>) {
        for half in [0, 1].map(|half| (u64::from(self.slot) * 2 + half) * HALF_BYTES) {
            let _ = os::free_range(&self.memory.file, half + offsets.start, offsets.end - offsets.start);
        }
    }

    /// Frees the unused pages that are at least `offset` from the start of their half.
    fn free_unused_from(&self, offset: u64) {
        let unused = self.end.next_multiple_of(PAGE_BYTES).max(self.half + offset);
        if self.generation > 0 && self.draft.is_none() {
            let _ = os::free_range(&self.memory.file, self.other_half() + offset, HALF_BYTES - offset);
            let _ = os::free_range(&self.memory.file, unused, self.half + HALF_BYTES - unused);
        }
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
        self.memory.file.read_exact_at(&mut bytes, at).ok().map(|()| bytes)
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
            memory.file.write_all_at(&record[..written as usize], journal.end).unwrap();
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
    fn a_kill_between_any_two_steps_of_a_checkpoint_loses_no_record() {
        let memory = memory();
        let mut journal = memory.journal(0);
        journal.checkpoint(1, |out| out.write_all(b"old")).unwrap();
        journal.begin_checkpoint(1);
        let mut records = Vec::new();
        let mut add = |journal: &mut Journal, length: u64, checkpoint: &str| {
            records.push(records.len().to_string().repeat(length as usize));
            journal.append(0, records[records.len() - 1].as_bytes());
            let read = contents(&memory.journal(0));
            assert!(read[0] == checkpoint && read[1..] == records, "after {} records", records.len());
        };
        for part in ["n", "e", "w"] {
            journal.write_checkpoint_part(|out| out.write_all(part.as_bytes())).unwrap();
            add(&mut journal, STEP_BYTES, "old");
        }
        let mut steps = 1;
        while !journal.finish_checkpoint().unwrap() {
            add(&mut journal, 5, "old");
            steps += 1;
        }
        assert_eq!(steps, 4);
        while !journal.trim_part() {
            add(&mut journal, 1, "new");
        }
        add(&mut journal, 1, "new");
        assert!(memory.bytes() < 3 * STEP_BYTES + 2 * PAGE_BYTES, "{}", memory.bytes());
    }

    #[test]
    fn a_large_journal_is_empty_once_closed_and_its_slot_is_free_once_its_pages_are() {
        let memory = memory();
        let mut journal = memory.journal(2);
        for _ in 0..2 {
            journal.checkpoint(1, |out| out.write_all(&vec![7; 3 * STEP_BYTES as usize])).unwrap();
        }
        journal.close();
        assert!(memory.journal(2).read_checkpoint().is_none());
        while memory.is_being_freed(2) {
            std::thread::yield_now();
        }
        assert_eq!(memory.bytes(), 0);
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
