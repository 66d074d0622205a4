//! Sizes, positions and colours that the emulator shares with the code around it.

use serde::{Deserialize, Serialize};

/// The most columns, and the most rows, that a terminal takes: several times what an 8K display shows.
pub(crate) const MAX_SIDE: u16 = 4096;

/// A size in cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Size {
    pub(super) fn within_limits(self) -> Self {
        Self { cols: self.cols.clamp(1, MAX_SIDE), rows: self.rows.clamp(1, MAX_SIDE) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rgb {
    pub r: u8,
    pub g: u8,
    pub b: u8,
}

/// A row, counted from the pane's first. Scrolling and trimming move nothing; a change of width renumbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Line(pub u64);

/// The left edge of a cell. `col` may equal the width, which is the end of the row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Point {
    pub line: Line,
    pub col: u16,
}

impl Line {
    /// The point at which this line begins.
    pub fn start(self) -> Point {
        Point { line: self, col: 0 }
    }

    pub(super) fn below(self, rows: usize) -> Self {
        Self(self.0 + rows as u64)
    }
}
