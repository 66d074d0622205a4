//! Writing text at the cursor.
//!
//! Invariant: `print` defines the result, one character at a time. The functions that take a run of text are quicker
//! ways to the same screen.

use super::{Modes, Screen};
use crate::term::row::Cell;
use crate::term::style::Pen;
use crate::term::unicode::{Class, Cluster};
use crate::term::utf8;

/// How many cells of mixed text are gathered before they are written to the row together.
const BATCH: usize = 64;

impl Screen {
    pub fn print(&mut self, c: char) {
        let c = self.charsets.translate(c);
        self.print_translated(c);
    }

    fn print_translated(&mut self, c: char) {
        if !c.is_ascii() && self.join(c) {
            return;
        }
        let (width, pen) = (Class::of(c).width(), self.pen);
        if width > 0 {
            self.last_printed = Some(c);
            self.put(c.encode_utf8(&mut [0; 4]), width, &pen);
        }
    }

    /// REP. More than a screenful is cut by whole rows, so that a few bytes cannot buy much work.
    pub fn repeat(&mut self, count: usize) {
        let Some(c) = self.last_printed else { return };
        let screenful = self.cols * self.rows;
        let mut left = if count > screenful { screenful + (count - screenful) % self.cols } else { count };
        while left > 0 && c.is_ascii() && self.takes_runs() {
            let now = left.min(BATCH);
            self.print_ascii(&[c as u8; BATCH][..now]);
            left -= now;
        }
        (0..left).for_each(|_| self.print_translated(c));
    }

    #[inline]
    fn takes_runs(&self) -> bool {
        self.modes & (Modes::INSERT | Modes::AUTOWRAP) == Modes::AUTOWRAP && self.charsets.is_plain()
    }

    /// Prints bytes from space to tilde.
    #[inline]
    pub fn print_ascii(&mut self, mut text: &[u8]) {
        if !self.takes_runs() {
            return text.iter().for_each(|&byte| self.print(byte.into()));
        }
        self.last_printed = text.last().map(|&byte| byte.into());
        while !text.is_empty() {
            if self.cursor.pending_wrap {
                self.wrap();
            }
            let (now, later) = text.split_at(text.len().min(self.right_limit() - self.cursor.col));
            self.write_cells(now.iter().map(|&byte| Cell::ascii(byte)));
            text = later;
        }
    }

    /// Prints UTF-8 up to the first control or bad or unfinished sequence, and gives the number of bytes taken.
    pub fn print_text(&mut self, bytes: &[u8]) -> usize {
        let mut cells = [Cell::EMPTY; BATCH + 1];
        let mut at = 0;
        while let Some((first, len)) = utf8::printable(&bytes[at..]) {
            let mut filled = 0;
            if self.takes_runs() && !self.cursor.pending_wrap {
                let room = BATCH.min(self.right_limit() - self.cursor.col);
                let mut led = !first.is_ascii() && self.previous_cell_leads();
                while let Some((c, len)) = utf8::printable(&bytes[at..]) {
                    let class = Class::of(c);
                    if class.follows() || (led && len > 1) || filled + class.width() > room {
                        break;
                    }
                    cells[filled] = Cell::new(c, class.width() == 2);
                    cells[filled + 1] = Cell::SPACER;
                    filled += class.width();
                    at += len;
                    led = class.leads();
                    self.last_printed = Some(c);
                }
            }
            if filled > 0 {
                self.write_cells(cells[..filled].iter().copied());
            } else {
                self.print(first);
                at += len;
            }
        }
        at
    }

    /// The cells must fit before the right limit.
    #[inline]
    fn write_cells(&mut self, cells: impl ExactSizeIterator<Item = Cell>) {
        let (col, count) = (self.cursor.col, cells.len());
        self.clock += 1;
        let row = &mut self.grid[self.cursor.row];
        row.stamp = self.clock;
        row.write(col, cells, &self.pen);
        self.advance(count);
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        let (limit, end) = (self.right_limit(), self.cursor.col + count);
        self.cursor.pending_wrap = end >= limit;
        self.cursor.col = end.min(limit - 1);
    }

    fn put(&mut self, text: &str, width: usize, pen: &Pen) {
        let autowrap = self.modes.contains(Modes::AUTOWRAP);
        if self.cursor.pending_wrap && autowrap {
            self.wrap();
        }
        // On a screen one column wide, a wide cell overhangs, so that widening brings it back.
        if self.cursor.col + width > self.right_limit() && self.cursor.col > 0 {
            if !autowrap {
                return;
            }
            self.wrap_early();
        }
        let (row, col) = (self.cursor.row, self.cursor.col);
        if self.modes.contains(Modes::INSERT) {
            self.shift_right(self.right_of_cursor(row..row + 1), width);
        }
        self.row_mut(row).put(col, text, width == 2, pen);
        self.advance(width);
    }

    /// Wraps with the last column unused. The row ends short, so that the gap is not taken for a space.
    fn wrap_early(&mut self) {
        let col = self.cursor.col;
        if col + 1 == self.cols {
            let row = self.row_mut(self.cursor.row);
            row.truncate(col);
            row.pad_to(col);
        }
        self.wrap();
    }

    pub(super) fn wrap(&mut self) {
        self.grid[self.cursor.row].wrapped = true;
        self.index();
        self.cursor.col = self.region.cols.start;
    }

    /// The column of the cell that a combining character would join.
    #[inline]
    fn previous_col(&self) -> Option<usize> {
        let col = (self.cursor.col + usize::from(self.cursor.pending_wrap)).checked_sub(1)?;
        Some(col - usize::from(self.grid[self.cursor.row].cell(col) == Cell::SPACER))
    }

    #[inline]
    fn previous_cell_leads(&self) -> bool {
        self.previous_col().is_some_and(|col| {
            let cell = self.grid[self.cursor.row].cell(col);
            cell.is_cluster() || Class::of(cell.char()).leads()
        })
    }

    /// Adds `c` to the cell before the cursor, if it belongs there.
    fn join(&mut self, c: char) -> bool {
        let Some(col) = self.previous_col() else { return false };
        let (index, row) = (self.cursor.row, &self.grid[self.cursor.row]);
        let cell = row.cell(col);
        let mut cluster = Cluster::new(row.text(cell, &mut [0; 4]));
        let Some(width) = cluster.join(c, cell.width()) else { return false };
        let can_widen = !self.cursor.pending_wrap || self.modes.contains(Modes::AUTOWRAP);
        if width == cell.width() || !can_widen {
            self.row_mut(index).retext(col, cluster.as_str());
        } else {
            let pen = row.pen(col);
            self.place(index, col);
            if self.modes.contains(Modes::INSERT) {
                self.shift_left(self.right_of_cursor(index..index + 1), 1);
            }
            self.put(cluster.as_str(), width, &pen);
        }
        true
    }
}
