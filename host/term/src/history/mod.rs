//! The rows that have scrolled off the screen, packed end to end in large blocks.
//!
//! Invariants: lines `first..end` are kept, and `end` is the line at the top of the screen. A full block never changes,
//! so copies of a history share it, and copying even a million lines is quick.

pub(crate) mod packed;
pub(crate) mod reflow;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Line;
use crate::grid::row::Row;
use crate::history::packed::{Packed, pack};

/// A block is large enough to cost nothing to manage, and small enough that a half-used one does not matter.
const BLOCK_BYTES: usize = 32 << 10;
/// A block takes no further row with less room than this, so that it seldom has to grow.
const BLOCK_HEADROOM: usize = 1 << 10;
/// History also gives up lines once they average more than this. 200 cells, each in colours of its own, take 2.5 kB.
const MAX_MEAN_LINE_BYTES: usize = 4 << 10;
/// Freeing more blocks than this at once takes long enough that it is left to the terminal's owner.
const MAX_BLOCKS_FREED: usize = 128;

/// A block that takes no more rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    first: u64,
    bytes: Arc<ByteBuf>,
    starts: Arc<Vec<u16>>,
}

impl Block {
    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    fn end(&self) -> u64 {
        self.first + self.starts.len() as u64
    }
}

/// The block that rows are added to.
#[derive(Clone, Debug, Default)]
struct OpenBlock {
    bytes: Vec<u8>,
    /// These are the offsets at which the rows start, and are always within `BLOCK_BYTES`.
    starts: Vec<u16>,
}

fn row_at<'a>(bytes: &'a [u8], starts: &[u16], index: u64) -> Packed<'a> {
    let index = index as usize;
    let end = starts.get(index + 1).map_or(bytes.len(), |&next| next.into());
    Packed(&bytes[starts[index].into()..end])
}

/// History that is no longer wanted. There is enough of it that dropping it takes a noticeable time.
#[derive(Clone, Debug, Default)]
pub struct Discarded {
    blocks: Vec<Block>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub(crate) struct History {
    full: VecDeque<Block>,
    open: OpenBlock,
    /// The last block that was given up is used again, so that steady scrolling allocates no buffers.
    spare: Option<OpenBlock>,
    discarded: Option<Discarded>,
    first: u64,
    end: u64,
    bytes: usize,
}

/// The form that a history takes in a checkpoint.
#[derive(Serialize, Deserialize)]
struct Stored {
    first: u64,
    end: u64,
    bytes: usize,
    /// This must be the last field; see `Snapshot`.
    blocks: VecDeque<Block>,
}

impl From<History> for Stored {
    fn from(mut history: History) -> Self {
        Self { blocks: history.take_blocks(), first: history.first, end: history.end, bytes: history.bytes }
    }
}

impl From<Stored> for History {
    fn from(Stored { first, end, bytes, blocks }: Stored) -> Self {
        let mut history = Self { full: blocks, first, end, bytes, ..Self::default() };
        history.reopen_block();
        history
    }
}

impl History {
    pub fn starting_at(line: Line) -> Self {
        Self { first: line.0, end: line.0, ..Self::default() }
    }

    pub fn first(&self) -> Line {
        Line(self.first)
    }

    #[inline]
    pub fn end(&self) -> Line {
        Line(self.end)
    }

    pub fn len(&self) -> usize {
        (self.end - self.first) as usize
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn get(&self, line: Line) -> Option<Packed<'_>> {
        if !(self.first..self.end).contains(&line.0) {
            return None;
        }
        Some(match self.full.get(self.block_of(line)) {
            Some(block) => row_at(&block.bytes, &block.starts, line.0 - block.first),
            None => row_at(&self.open.bytes, &self.open.starts, line.0 - self.open_first()),
        })
    }

    /// All of `lines` must be kept.
    pub fn rows(&self, lines: Range<Line>) -> impl Iterator<Item = Packed<'_>> {
        let full = self.full.range(self.block_of(lines.start)..).map(|it| (it.first, &it.bytes[..], &it.starts[..]));
        let blocks = full.chain([(self.open_first(), &self.open.bytes[..], &self.open.starts[..])]);
        let rows = blocks.flat_map(move |(first, bytes, starts)| {
            (lines.start.0.saturating_sub(first)..starts.len() as u64).map(move |index| row_at(bytes, starts, index))
        });
        rows.take((lines.end.0 - lines.start.0) as usize)
    }

    /// Takes a row that has scrolled off. Narrowing may have left more than `limit` lines, so that widening again
    /// loses nothing; the excess then goes a line at a time.
    #[inline]
    pub fn scroll_in(&mut self, row: &Row, limit: usize) {
        if limit == 0 {
            return *self = Self::starting_at(self.end().below(1));
        }
        self.push(row);
        self.first += self.excess(limit, 1) as u64;
        self.limit_bytes(limit);
    }

    /// Counts the oldest lines that have to go because `scrolled` rows have come in.
    #[inline]
    pub fn excess(&self, limit: usize, scrolled: usize) -> usize {
        self.len().saturating_sub(limit).min(2 * scrolled)
    }

    /// Gives up the oldest block if the history takes more memory than `limit` lines may.
    #[inline]
    pub fn limit_bytes(&mut self, limit: usize) {
        if self.bytes > limit.saturating_mul(MAX_MEAN_LINE_BYTES) && self.full.len() > 1 {
            self.first = self.first.max(self.full[0].end());
        }
        while let Some(block) = self.full.pop_front_if(|block| block.end() <= self.first) {
            self.recycle(block);
        }
    }

    /// Keeps only the latest `limit` lines.
    pub fn trim(&mut self, limit: usize) {
        self.first = self.first.max(self.end.saturating_sub(limit as u64));
        if self.first == self.end {
            self.close_block();
        }
        let trimmed: Vec<Block> = self.full.drain(..self.block_of(self.first())).collect();
        self.bytes -= trimmed.iter().map(Block::bytes).sum::<usize>();
        self.spare = None;
        self.discard(trimmed);
    }

    #[inline]
    pub fn push(&mut self, row: &Row) {
        self.append(|bytes| pack(row, bytes));
    }

    pub fn push_packed(&mut self, row: Packed) {
        self.append(|bytes| bytes.extend_from_slice(row.0));
    }

    pub fn pop(&mut self) -> Option<Row> {
        let last = Line(self.end.checked_sub(1)?);
        let row = self.get(last)?.unpack();
        self.truncate(last);
        Some(row)
    }

    /// Removes the lines from `line` on, and returns them as a history of their own.
    pub fn split_off(&mut self, line: Line) -> Self {
        if line == self.first() {
            return std::mem::replace(self, Self::starting_at(line));
        }
        let mut recent = Self::starting_at(line);
        self.rows(line..self.end()).for_each(|row| recent.push_packed(row));
        self.truncate(line);
        recent
    }

    /// Numbers the same lines from `first`.
    pub fn renumber(&mut self, first: Line) {
        let change = first.0.wrapping_sub(self.first);
        self.full.iter_mut().for_each(|block| block.first = block.first.wrapping_add(change));
        (self.first, self.end) = (first.0, self.end.wrapping_add(change));
    }

    /// Puts `older` in the place of every line before its end, which must be a line that is kept.
    pub fn replace_older(&mut self, mut older: Self) {
        let seam = older.end();
        // The block that holds the seam is copied from there on, and those after it are kept as they are.
        let replaced = self.block_of(seam) + 1;
        if replaced > self.full.len() {
            self.close_block();
        }
        let copied_end = self.full.get(replaced - 1).map_or(seam, |block| Line(block.end()));
        self.rows(seam..copied_end).for_each(|row| older.push_packed(row));
        let replaced: Vec<Block> = self.full.drain(..replaced.min(self.full.len())).collect();
        self.bytes = self.bytes + older.bytes - replaced.iter().map(Block::bytes).sum::<usize>();
        self.first = older.first;
        let mut full = older.take_blocks();
        full.append(&mut self.full);
        self.full = full;
        self.discard(replaced);
    }

    /// Leaves the counts as they were, so what remains is fit only to be written out or dropped.
    pub fn take_blocks(&mut self) -> VecDeque<Block> {
        self.close_block();
        std::mem::take(&mut self.full)
    }

    /// Frees a few blocks at once, or holds many for `take_discarded`.
    pub fn discard(&mut self, mut blocks: Vec<Block>) {
        if blocks.len() > MAX_BLOCKS_FREED {
            self.discarded.get_or_insert_default().blocks.append(&mut blocks);
        }
    }

    pub fn take_discarded(&mut self) -> Option<Discarded> {
        self.discarded.take()
    }

    /// Gives an index into `full`, which is past its end if the line is in the open block.
    fn block_of(&self, line: Line) -> usize {
        self.full.partition_point(|block| block.end() <= line.0)
    }

    fn open_first(&self) -> u64 {
        self.end - self.open.starts.len() as u64
    }

    fn truncate(&mut self, end: Line) {
        while self.end > end.0 {
            if self.open.starts.is_empty() {
                self.reopen_block();
            }
            let kept = end.0.saturating_sub(self.open_first()) as usize;
            let start = usize::from(self.open.starts[kept]);
            self.end = self.open_first() + kept as u64;
            self.bytes -= self.open.bytes.len() - start;
            self.open.bytes.truncate(start);
            self.open.starts.truncate(kept);
        }
    }

    #[inline]
    fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if self.open.bytes.len() > BLOCK_BYTES - BLOCK_HEADROOM {
            self.start_block();
        }
        let start = self.open.bytes.len();
        self.open.starts.push(start as u16);
        write(&mut self.open.bytes);
        self.bytes += self.open.bytes.len() - start;
        self.end += 1;
    }

    /// The first block does not come from here. It grows from nothing, since many panes never fill one.
    #[cold]
    fn start_block(&mut self) {
        self.close_block();
        self.open = self.spare.take().unwrap_or_default();
        self.open.bytes.clear();
        self.open.starts.clear();
        self.open.bytes.reserve_exact(BLOCK_BYTES);
    }

    fn close_block(&mut self) {
        let first = self.open_first();
        let OpenBlock { mut bytes, starts } = std::mem::take(&mut self.open);
        if !starts.is_empty() {
            bytes.shrink_to(BLOCK_BYTES);
            self.full.push_back(Block { first, bytes: Arc::new(bytes.into()), starts: Arc::new(starts) });
        }
    }

    /// The open block must be empty.
    fn reopen_block(&mut self) {
        if let Some(Block { bytes, starts, .. }) = self.full.pop_back() {
            let (bytes, starts) = (Arc::unwrap_or_clone(bytes).into_vec(), Arc::unwrap_or_clone(starts));
            self.open = OpenBlock { bytes, starts };
        }
    }

    #[cold]
    fn recycle(&mut self, block: Block) {
        self.bytes -= block.bytes();
        let unshared = Arc::into_inner(block.bytes).zip(Arc::into_inner(block.starts));
        self.spare = unshared.map(|(bytes, starts)| OpenBlock { bytes: bytes.into_vec(), starts });
    }
}
