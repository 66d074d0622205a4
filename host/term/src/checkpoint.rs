//! A terminal's whole state as bytes, down to half an escape sequence.
//!
//! The form is MessagePack with named fields, and rows as `packed` writes them. Later versions must read it: give a new
//! field a default, and keep a renamed one's old name as an alias. The state fixture among the tests checks that.

use std::io::Write;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::{ByteBuf, Bytes};

use super::grid::Grid;
use super::packed::{Packed, pack};
use super::{Options, Terminal};

impl Terminal {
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
