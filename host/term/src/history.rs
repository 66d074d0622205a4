//! The rows that have scrolled off the screen, packed end to end in large blocks.
//!
//! Invariant: lines `first..end` are kept, and `end` is the line at the top of the screen.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Line;
use super::packed::{Packed, pack};
use super::row::Row;

/// Large enough that blocks cost nothing to manage, small enough that a half-used one at each end does not matter.
const BLOCK_BYTES: usize = 32 << 10;
/// A block takes no further row with less room than this, so that it seldom has to grow.
const BLOCK_HEADROOM: usize = 1 << 10;
/// History also gives up lines once they average more than this. 200 cells, each in colours of its own, take 2.5 kB.
const MAX_MEAN_LINE_BYTES: usize = 4 << 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Block {
    first: u64,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    /// Where each row starts, which is always within `BLOCK_BYTES`.
    starts: Vec<u16>,
}

impl Block {
    fn end(&self) -> u64 {
        self.first + self.starts.len() as u64
    }

    fn row(&self, line: u64) -> Packed<'_> {
        let index = (line - self.first) as usize;
        let end = self.starts.get(index + 1).map_or(self.bytes.len(), |&next| next.into());
        Packed(&self.bytes[self.starts[index].into()..end])
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    blocks: VecDeque<Block>,
    /// The last block given up, so that steady scrolling allocates nothing.
    #[serde(skip)]
    spare: Option<Block>,
    first: u64,
    end: u64,
    bytes: usize,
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

    pub fn get(&self, line: Line) -> Option<Packed<'_>> {
        let kept = (self.first..self.end).contains(&line.0);
        kept.then(|| self.blocks[self.blocks.partition_point(|block| block.end() <= line.0)].row(line.0))
    }

    pub fn rows(&self) -> impl Iterator<Item = Packed<'_>> {
        self.blocks.iter().flat_map(|block| (block.first.max(self.first)..block.end()).map(|line| block.row(line)))
    }

    /// Takes a row that has scrolled off. Narrowing may have left more than `limit` lines, so that widening again
    /// loses nothing; the excess then goes a line at a time.
    #[inline]
    pub fn scroll_in(&mut self, row: &Row, limit: usize) {
        if limit == 0 {
            return *self = Self::starting_at(self.end().below(1));
        }
        self.push(row);
        let excess = (self.end - self.first).saturating_sub(limit as u64);
        self.first += excess.min(2);
        if self.bytes > limit.saturating_mul(MAX_MEAN_LINE_BYTES) && self.blocks.len() > 2 {
            self.first = self.first.max(self.blocks[0].end());
        }
        self.release();
    }

    pub fn trim(&mut self, limit: usize) {
        self.first = self.first.max(self.end.saturating_sub(limit as u64));
        self.release();
        self.spare = None;
    }

    #[inline]
    pub fn push(&mut self, row: &Row) {
        self.append(|bytes| pack(row, bytes));
    }

    pub fn push_packed(&mut self, row: Packed) {
        self.append(|bytes| bytes.extend_from_slice(row.0));
    }

    pub fn pop(&mut self) -> Option<Row> {
        let row = self.get(Line(self.end.checked_sub(1)?))?.unpack();
        let block = self.blocks.back_mut()?;
        let start = usize::from(block.starts.pop()?);
        self.bytes -= block.bytes.len() - start;
        block.bytes.truncate(start);
        if block.starts.is_empty() {
            self.blocks.pop_back();
        }
        self.end -= 1;
        Some(row)
    }

    #[inline]
    fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if self.blocks.back().is_none_or(|block| block.bytes.len() > BLOCK_BYTES - BLOCK_HEADROOM) {
            self.open_block();
        }
        let Some(block) = self.blocks.back_mut() else { return };
        let start = block.bytes.len();
        block.starts.push(start as u16);
        write(&mut block.bytes);
        self.bytes += block.bytes.len() - start;
        self.end += 1;
    }

    #[cold]
    fn open_block(&mut self) {
        let mut block = self.spare.take().unwrap_or_default();
        block.first = self.end;
        block.bytes.clear();
        block.starts.clear();
        // The first block grows from nothing, since many panes never fill one.
        if let Some(full) = self.blocks.back_mut() {
            full.bytes.shrink_to(BLOCK_BYTES);
            block.bytes.reserve_exact(BLOCK_BYTES);
        }
        self.blocks.push_back(block);
    }

    #[inline]
    fn release(&mut self) {
        while let Some(block) = self.blocks.pop_front_if(|block| block.end() <= self.first) {
            self.bytes -= block.bytes.len();
            self.spare = Some(block);
        }
    }
}
