//! Erasing, inserting and deleting at the cursor.
//!
//! After a character is written in the last column, the cursor waits there to wrap. ED and EL take it to be past that
//! character and leave it waiting, as xterm.js does. xterm erases the character, which loses text whenever a program
//! ends a colour with EL, as `grep` and `gcc` do. ECH, ICH and DCH act on the last column, as in all of them.

use std::ops::Range;

use super::{Rectangle, Screen};
use crate::grid::style::Pen;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Erase {
    /// Spares cells written between SPA and EPA.
    Ordinary,
    /// Also spares cells protected by DECSCA.
    Selective,
}

impl Screen {
    /// ED and DECSED.
    pub fn erase_display(&mut self, part: u16, how: Erase) {
        let row = self.cursor.row;
        let on_main = !self.is_alternate() && self.spared(how) == 0;
        let rows = match part {
            0 => {
                if on_main {
                    self.commands.pull_back_to(self.main_point());
                }
                self.erase_line(0, how);
                row + 1..self.rows
            }
            1 => {
                self.erase_line(1, how);
                0..row
            }
            2 => {
                // As in tmux, what is cleared can still be scrolled back to, and so can the commands in it.
                if on_main {
                    self.keep_screen_in_history();
                }
                0..self.rows
            }
            3 => return self.trim_history(0),
            _ => return,
        };
        rows.for_each(|row| self.erase_cells(row, 0..self.cols, self.spared(how)));
    }

    fn keep_screen_in_history(&mut self) {
        let used = self.grid.used_height();
        self.end_wrap_above(used);
        self.scroll_into_history(self.rows, used);
        self.commands.pull_back_to(self.history.end().start());
    }

    /// EL and DECSEL.
    #[inline]
    pub fn erase_line(&mut self, part: u16, how: Erase) {
        let cols = match part {
            0 => self.cursor.col + usize::from(self.cursor.pending_wrap)..self.cols,
            1 => 0..self.cursor.col + 1,
            2 => 0..self.cols,
            _ => return,
        };
        self.erase_cells(self.cursor.row, cols, self.spared(how));
    }

    /// Erases characters from the cursor on (ECH).
    pub fn erase_characters(&mut self, count: usize) {
        let cols = self.cursor.col..(self.cursor.col + count).min(self.cols);
        self.cursor.pending_wrap = false;
        self.erase_cells(self.cursor.row, cols, self.spared(Erase::Ordinary));
    }

    /// Inserts blanks at the cursor (ICH).
    pub fn insert_characters(&mut self, count: usize) {
        if self.region.cols.contains(&self.cursor.col) {
            self.cursor.pending_wrap = false;
            self.shift_right(self.right_of_cursor(self.cursor.row..self.cursor.row + 1), count);
        }
    }

    /// Deletes characters at the cursor, and closes the gap (DCH).
    pub fn delete_characters(&mut self, count: usize) {
        if self.region.cols.contains(&self.cursor.col) {
            self.cursor.pending_wrap = false;
            self.shift_left(self.right_of_cursor(self.cursor.row..self.cursor.row + 1), count);
        }
    }

    /// Inserts blank columns at the cursor (DECIC).
    pub fn insert_columns(&mut self, count: usize) {
        if self.cursor_in_region() {
            self.shift_right(self.right_of_cursor(self.region.rows.clone()), count);
        }
    }

    /// Deletes columns at the cursor (DECDC).
    pub fn delete_columns(&mut self, count: usize) {
        if self.cursor_in_region() {
            self.shift_left(self.right_of_cursor(self.region.rows.clone()), count);
        }
    }

    pub(super) fn right_of_cursor(&self, rows: Range<usize>) -> Rectangle {
        Rectangle { rows, cols: self.cursor.col..self.right_limit() }
    }

    /// The pen flags whose cells survive this kind of erasure.
    #[inline]
    fn spared(&self, how: Erase) -> u32 {
        match how {
            Erase::Selective => Pen::PROTECTED,
            Erase::Ordinary => Pen::ISO_PROTECTED * u32::from(self.iso_protection),
        }
    }

    #[inline]
    pub(super) fn erase_cells(&mut self, index: usize, cols: Range<usize>, spared: u32) {
        if spared == 0 && cols.len() == self.cols {
            return self.blank_row(index);
        }
        let (blank, to_the_end) = (self.pen.blank(), cols.end == self.cols);
        let row = self.row_mut(index);
        row.wrapped &= !to_the_end;
        let mut start = cols.start;
        if spared != 0 {
            let kept: Vec<_> = row.spans(cols.clone()).filter(|(_, pen)| pen.flags & spared != 0).collect();
            for (span, _) in kept {
                row.erase(start..span.start, &blank);
                start = span.end;
            }
        }
        row.erase(start..cols.end, &blank);
    }
}
