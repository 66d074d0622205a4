//! A terminal's whole state as bytes, down to half an escape sequence.
//!
//! The form is MessagePack with named fields, and rows as `packed` writes them. Later versions must read it: give a new
//! field a default, and keep a renamed one's old name as an alias. The state fixture among the tests checks that.

use std::collections::VecDeque;
use std::io::{self, Write};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::{ByteBuf, Bytes};

use crate::grid::Grid;
use crate::history::Block;
use crate::history::packed::{Packed, pack};
use crate::{Options, Terminal};

/// MessagePack's markers for an empty array, and for one whose length follows in four bytes.
const EMPTY_ARRAY: u8 = 0x90;
const LONG_ARRAY: u8 = 0xdd;

/// A checkpoint that is written a part at a time, while the terminal that it was taken from goes on changing.
///
/// The array of history's blocks is the very last thing in a checkpoint. So the terminal is written with that array
/// empty, and the real array takes the place of the last byte.
pub struct Snapshot {
    /// These are the bytes before the first block, until they have been written.
    head: Vec<u8>,
    blocks: VecDeque<Block>,
}

impl Snapshot {
    /// Writes about `bytes` more, and returns whether the checkpoint is complete.
    pub fn write_part(&mut self, out: &mut impl Write, bytes: usize) -> io::Result<bool> {
        out.write_all(&std::mem::take(&mut self.head))?;
        let mut written = 0;
        while let Some(block) = self.blocks.pop_front_if(|_| written < bytes) {
            rmp_serde::encode::write_named(out, &block).map_err(io::Error::other)?;
            written += block.bytes();
        }
        Ok(self.blocks.is_empty())
    }
}

impl Terminal {
    /// Begins a checkpoint that `read_checkpoint` reads as it does one from `write_checkpoint`.
    pub fn snapshot(&mut self) -> Snapshot {
        let mut emptied = self.screen.history.clone();
        let blocks = emptied.take_blocks();
        let history = std::mem::replace(&mut self.screen.history, emptied);
        let head = rmp_serde::to_vec_named(self);
        self.screen.history = history;
        let mut head = head.expect("a terminal is plain data");
        assert_eq!(head.pop(), Some(EMPTY_ARRAY), "history's blocks come last");
        head.push(LONG_ARRAY);
        head.extend((blocks.len() as u32).to_be_bytes());
        Snapshot { head, blocks }
    }

    /// Replies and events that have not been taken are left out.
    pub fn write_checkpoint(&self, out: &mut impl Write) -> Result<(), rmp_serde::encode::Error> {
        rmp_serde::encode::write_named(out, self)
    }

    /// The bytes must be whole and lockpane's own, so check any that have been on a disk.
    pub fn read_checkpoint(input: impl std::io::Read) -> Result<Self, rmp_serde::decode::Error> {
        let mut terminal: Self = rmp_serde::from_read(input)?;
        terminal.screen.restamp();
        Ok(terminal)
    }

    /// Takes `old`'s settings, and counts on from it, so that whoever had read `old` sees everything as changed.
    pub fn take_the_place_of(&mut self, old: &Self) {
        self.set_options(Options { scrollback: old.screen.scrollback, checksum_reports: old.checksum_reports });
        (self.appearance, self.listened) = (old.appearance, old.listened.clone());
        self.block_query.allowed = old.block_query.allowed;
        self.revision = self.revision.max(old.revision) + 1;
        self.screen.clock = self.screen.clock.max(old.screen.clock);
        self.screen.history_epoch = self.screen.history_epoch.max(old.screen.history_epoch) + 1;
        self.screen.restamp();
    }
}

impl Serialize for Grid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeSeq;
        let (mut rows, mut bytes) = (serializer.serialize_seq(Some(self.height()))?, Vec::new());
        for row in self.rows() {
            bytes.clear();
            pack(row, &mut bytes);
            rows.serialize_element(Bytes::new(&bytes))?;
        }
        rows.end()
    }
}

impl<'de> Deserialize<'de> for Grid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rows = Vec::<ByteBuf>::deserialize(deserializer)?;
        Ok(Self::new(rows.iter().map(|bytes| Packed(bytes).unpack()).collect(), rows.len()))
    }
}
