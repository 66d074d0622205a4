//! What a terminal shows and where it writes next: both screens, history, cursor, margins and modes.
//!
//! Invariants: the cursor is always on the screen, and margins are never empty. Every change to a row goes through
//! `row_mut`, which gives it a stamp that no other content has had.

mod charset;
mod edit;
mod modes;
mod motion;
mod print;
mod read;
mod rectangle;
mod resize;
mod rewrap;
mod scroll;

use std::ops::Range;

pub(super) use charset::Charsets;
pub(super) use edit::Erase;
pub(super) use modes::Modes;
pub(super) use rectangle::Rectangle;

use serde::{Deserialize, Serialize};

use crate::grid::Grid;
use crate::grid::row::Row;
use crate::grid::style::Pen;
use crate::history::History;
use crate::shell::Commands;
use crate::{Point, Size};

const TAB_INTERVAL: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Position {
    pub row: usize,
    pub col: usize,
    /// The last column has just been written, so the next character wraps first.
    pub pending_wrap: bool,
}

/// This is what saving the cursor (DECSC) keeps.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct SavedCursor {
    position: Position,
    pen: Pen,
    charsets: Charsets,
    origin: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Screen {
    pub cols: usize,
    pub rows: usize,
    pub cursor: Position,
    pub pen: Pen,
    pub modes: Modes,
    pub charsets: Charsets,
    /// The rows and the columns between the margins.
    pub region: Rectangle,
    pub tab_stops: Vec<bool>,
    pub scrollback: usize,
    /// The screen holds the commands because their marks move with its text.
    pub commands: Commands,
    /// This grows with every change to the text.
    pub clock: u64,
    /// This grows when history is rewritten.
    pub history_epoch: u64,
    /// This much has been added to the number of every line by `make_room_above`.
    #[serde(default)]
    pub line_offset: u64,
    grid: Grid,
    /// The screen that is not showing. The alternate one has no rows until it is used.
    hidden: Grid,
    /// While the alternate screen shows, this is where the cursor left the main one.
    parked: Option<Position>,
    /// The first is the main screen's, and the second is the alternate screen's.
    saved: [SavedCursor; 2],
    /// Where the cursor belongs, if resizing has pushed that place into history and nothing was written since.
    stranded: Option<Point>,
    /// REP repeats this character.
    last_printed: Option<char>,
    /// SPA has been used, so ordinary erasure has to look for protected cells.
    pub iso_protection: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rewrap: Option<rewrap::Rewrap>,
    /// This must be the last field; see `Snapshot`.
    pub history: History,
}

impl Screen {
    pub fn new(size: Size, scrollback: usize) -> Self {
        let (cols, rows) = (size.cols.into(), size.rows.into());
        Self {
            cols,
            rows,
            cursor: Position::default(),
            pen: Pen::default(),
            modes: Modes::INITIAL,
            charsets: Charsets::default(),
            region: Rectangle { rows: 0..rows, cols: 0..cols },
            tab_stops: default_tab_stops(0..cols).collect(),
            history: History::default(),
            scrollback,
            commands: Commands::default(),
            clock: 0,
            history_epoch: 0,
            line_offset: 0,
            grid: Grid::new(Vec::new(), rows),
            hidden: Grid::default(),
            parked: None,
            saved: Default::default(),
            stranded: None,
            last_printed: None,
            iso_protection: false,
            rewrap: None,
        }
    }

    pub fn size(&self) -> Size {
        Size { cols: self.cols as u16, rows: self.rows as u16 }
    }

    pub fn whole(&self) -> Rectangle {
        Rectangle { rows: 0..self.rows, cols: 0..self.cols }
    }

    #[inline]
    pub fn is_alternate(&self) -> bool {
        self.parked.is_some()
    }

    /// Output has come, so the cursor is where the program now believes it to be.
    pub fn settle_cursor(&mut self) {
        self.stranded = None;
    }

    /// Where the next character would go on the main screen.
    pub fn main_point(&self) -> Point {
        let cursor = self.parked.unwrap_or(self.cursor);
        Point { line: self.history.end().below(cursor.row), col: cursor.col as u16 + u16::from(cursor.pending_wrap) }
    }

    pub fn show_alternate(&mut self, alternate: bool) {
        if alternate == self.is_alternate() {
            return;
        }
        if self.hidden.height() == 0 {
            self.hidden = Grid::new(Vec::new(), self.rows);
        }
        std::mem::swap(&mut self.grid, &mut self.hidden);
        self.parked = alternate.then_some(self.cursor);
        self.clock += 1;
    }

    /// Frees the alternate screen, which must not be showing.
    pub fn discard_alternate(&mut self) {
        self.hidden = Grid::default();
    }

    pub fn save_cursor(&mut self) {
        self.saved[usize::from(self.is_alternate())] = SavedCursor {
            position: self.cursor,
            pen: self.pen,
            charsets: self.charsets,
            origin: self.modes.contains(Modes::ORIGIN),
        };
    }

    pub fn restore_cursor(&mut self) {
        let saved = self.saved[usize::from(self.is_alternate())];
        self.pen = Pen { link: self.pen.link, ..saved.pen };
        self.charsets = saved.charsets;
        self.modes.set(Modes::ORIGIN, saved.origin);
        let bounds = self.addressable();
        self.place(saved.position.row.min(bounds.rows.end - 1), saved.position.col.min(bounds.cols.end - 1));
        self.cursor.pending_wrap = saved.position.pending_wrap && self.cursor.col == saved.position.col;
    }

    /// Resets modes, margins and the pen, and leaves the text (DECSTR).
    pub fn soft_reset(&mut self) {
        self.modes = (self.modes - Modes::SOFT_RESET) | (Modes::INITIAL & Modes::SOFT_RESET);
        self.region = self.whole();
        self.pen = Pen::default();
        self.charsets = Charsets::default();
        self.iso_protection = false;
        self.saved[usize::from(self.is_alternate())] = SavedCursor::default();
    }

    /// Resets everything (RIS). History stays, and so does the command that is running: it is usually `reset`.
    pub fn reset(&mut self) {
        self.show_alternate(false);
        self.soft_reset();
        self.erase_display(2, Erase::Ordinary);
        *self = Self {
            history: std::mem::take(&mut self.history),
            rewrap: self.rewrap.take(),
            commands: std::mem::take(&mut self.commands),
            clock: self.clock + 1,
            history_epoch: self.history_epoch,
            line_offset: self.line_offset,
            ..Self::new(self.size(), self.scrollback)
        };
    }

    /// Counts every row as changed.
    pub fn restamp(&mut self) {
        for grid in [&mut self.grid, &mut self.hidden] {
            for row in 0..grid.height() {
                self.clock += 1;
                grid[row].stamp = self.clock;
            }
        }
    }

    pub fn reset_tab_stops(&mut self) {
        self.tab_stops = default_tab_stops(0..self.cols).collect();
    }

    #[inline]
    fn row_mut(&mut self, row: usize) -> &mut Row {
        self.clock += 1;
        let row = &mut self.grid[row];
        row.stamp = self.clock;
        row
    }

    #[inline]
    fn has_side_margins(&self) -> bool {
        self.region.cols != (0..self.cols)
    }
}

fn default_tab_stops(cols: Range<usize>) -> impl Iterator<Item = bool> {
    cols.map(|col| col > 0 && col % TAB_INTERVAL == 0)
}
