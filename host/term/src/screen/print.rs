//! Writing text at the cursor.
//!
//! Invariant: `print` defines the result, one character at a time. The functions that take a run of text are quicker
//! ways to the same screen.

use super::{Modes, Screen};
use crate::grid::cell::Cell;
use crate::grid::style::Pen;
use crate::grid::unicode::{Class, MAX_CLUSTER_BYTES, joined_width};
use crate::parser::utf8::{self, Decoded};

/// How many cells of mixed text are gathered before they are written to the row together.
const BATCH: usize = 128;

impl Screen {
    pub fn print(&mut self, c: char) {
        let c = self.charsets.translate(c);
        if self.may_join(c) && self.join(c) {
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
        let count = if count > screenful { screenful + (count - screenful) % self.cols } else { count };
        let text = c.to_string().repeat(count);
        if c.is_ascii() {
            self.print_ascii(text.as_bytes());
        } else {
            self.print_text(text.as_bytes());
        }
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
        let mut at = 0;
        while let Some(Decoded { char: first, len, .. }) = utf8::printable(&bytes[at..]) {
            let can_batch = self.takes_runs() && !self.cursor.pending_wrap && !self.may_join(first);
            at += match if can_batch { self.print_batch(&bytes[at..]) } else { 0 } {
                0 => {
                    self.print(first);
                    len
                }
                taken => taken,
            };
        }
        at
    }

    /// Prints what fits in this row, and gives the number of bytes taken. The first character must start a cell.
    fn print_batch(&mut self, bytes: &[u8]) -> usize {
        let room = BATCH.min(self.right_limit() - self.cursor.col);
        let row = &mut self.grid[self.cursor.row];
        row.sweep_clusters();
        let mut cells = [Cell::BLANK; BATCH + 1];
        let (mut at, mut filled) = (0, 0);
        // Of the latest cell: where its text starts, its width, its first character, and whether it may grow.
        let (mut start, mut width, mut first, mut leads) = (0, 0, ' ', false);
        while let Some(Decoded { char: c, word, len }) = utf8::printable(&bytes[at..]) {
            // SAFETY: `from` is always where a character began, and `printable` has accepted each one since.
            let text_from = |from: usize| unsafe { std::str::from_utf8_unchecked(&bytes[from..at + len]) };
            let class = if len == 1 { Class::ASCII } else { Class::of(c) };
            if class.follows() | (leads & (len > 1)) {
                let text = text_from(start);
                if filled == 0 || text.len() > MAX_CLUSTER_BYTES {
                    break;
                }
                if let Some(joined) = joined_width(text, c, width) {
                    let col = filled - width;
                    if col + joined > room {
                        break;
                    }
                    (cells[col], cells[col + 1]) = (row.cluster(text, joined == 2), Cell::SPACER);
                    (at, filled, width, leads) = (at + len, col + joined, joined, true);
                    continue;
                }
            }
            (start, width, leads) = (at, class.width(), class.leads());
            if filled + width > room {
                break;
            }
            let cell = Cell::inline(word, width == 2).unwrap_or_else(|| row.cluster(text_from(at), true));
            (cells[filled], cells[filled + 1]) = (cell, Cell::SPACER);
            (at, filled, first) = (at + len, filled + width, c);
        }
        if filled > 0 {
            self.last_printed = Some(first);
            self.write_cells(cells[..filled].iter().copied());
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
    fn may_join(&self, c: char) -> bool {
        let leads = |col: usize| {
            let (row, mut buffer) = (&self.grid[self.cursor.row], [0; 4]);
            let mut chars = row.text(row.cell(col), &mut buffer).chars();
            chars.next().is_some_and(|first| Class::of(first).leads()) || chars.next().is_some()
        };
        !c.is_ascii() && (Class::of(c).follows() || self.previous_col().is_some_and(leads))
    }

    /// Adds `c` to the cell before the cursor, if it belongs there.
    fn join(&mut self, c: char) -> bool {
        let Some(col) = self.previous_col() else { return false };
        let (index, row) = (self.cursor.row, &self.grid[self.cursor.row]);
        let cell = row.cell(col);
        let mut text = row.text(cell, &mut [0; 4]).to_owned();
        text.push(c);
        let Some(width) = joined_width(&text, c, cell.width()) else { return false };
        if text.len() > MAX_CLUSTER_BYTES {
            return true;
        }
        let can_widen = !self.cursor.pending_wrap || self.modes.contains(Modes::AUTOWRAP);
        if width == cell.width() || !can_widen {
            self.row_mut(index).retext(col, &text);
        } else {
            let pen = row.pen(col);
            self.place(index, col);
            if self.modes.contains(Modes::INSERT) {
                self.shift_left(self.right_of_cursor(index..index + 1), 1);
            }
            self.put(&text, width, &pen);
        }
        true
    }
}
