//! Moving the cursor and setting margins. A margin stops a cursor that starts on its inner side, as in xterm.

use super::{Modes, Position, Rectangle, Screen};

impl Screen {
    #[inline]
    pub(super) fn place(&mut self, row: usize, col: usize) {
        self.cursor = Position { row, col, pending_wrap: false };
    }

    /// The part of the screen that coordinates count from and are held to.
    #[inline]
    pub fn addressable(&self) -> Rectangle {
        if self.modes.contains(Modes::ORIGIN) { self.region.clone() } else { self.whole() }
    }

    /// The cursor's row and column within `addressable`.
    pub fn address(&self) -> (usize, usize) {
        let bounds = self.addressable();
        (self.cursor.row.saturating_sub(bounds.rows.start), self.cursor.col.saturating_sub(bounds.cols.start))
    }

    #[inline]
    pub fn go_to(&mut self, row: usize, col: usize) {
        let Rectangle { rows, cols } = self.addressable();
        self.place((rows.start + row).min(rows.end - 1), (cols.start + col).min(cols.end - 1));
    }

    /// One past the last column that the cursor can reach by moving right.
    #[inline]
    pub(super) fn right_limit(&self) -> usize {
        if self.cursor.col < self.region.cols.end { self.region.cols.end } else { self.cols }
    }

    #[inline]
    fn left_limit(&self) -> usize {
        if self.cursor.col >= self.region.cols.start { self.region.cols.start } else { 0 }
    }

    pub fn up(&mut self, count: usize) {
        let top = if self.cursor.row >= self.region.rows.start { self.region.rows.start } else { 0 };
        self.place(self.cursor.row.saturating_sub(count).max(top), self.cursor.col);
    }

    #[inline]
    pub fn down(&mut self, count: usize) {
        let end = if self.cursor.row < self.region.rows.end { self.region.rows.end } else { self.rows };
        self.place((self.cursor.row + count).min(end - 1), self.cursor.col);
    }

    pub fn forward(&mut self, count: usize) {
        self.place(self.cursor.row, (self.cursor.col + count).min(self.right_limit() - 1));
    }

    pub fn back(&mut self, mut count: usize) {
        let (Position { mut row, mut col, pending_wrap }, left) = (self.cursor, self.left_limit());
        let any_line = self.modes.contains(Modes::AUTOWRAP | Modes::REVERSE_WRAP_ANY_LINE);
        if any_line || self.modes.contains(Modes::AUTOWRAP | Modes::REVERSE_WRAP) {
            count -= usize::from(pending_wrap);
            while count > col - left {
                let above = match row.checked_sub(1) {
                    _ if any_line && row == self.region.rows.start => self.region.rows.end - 1,
                    Some(above) if any_line || self.grid[above].wrapped => above,
                    _ => break,
                };
                count -= col - left + 1;
                (row, col) = (above, self.region.cols.end - 1);
            }
        }
        self.place(row, col.saturating_sub(count).max(left));
    }

    #[inline]
    pub fn carriage_return(&mut self) {
        let left = if self.modes.contains(Modes::ORIGIN) { self.region.cols.start } else { self.left_limit() };
        self.place(self.cursor.row, left);
    }

    #[inline]
    pub fn line_feed(&mut self) {
        self.index();
        if self.modes.contains(Modes::NEWLINE) {
            self.carriage_return();
        }
    }

    #[inline]
    pub fn index(&mut self) {
        if self.cursor.row + 1 == self.region.rows.end && self.region.cols.contains(&self.cursor.col) {
            self.cursor.pending_wrap = false;
            self.scroll_up(1);
        } else {
            self.down(1);
        }
    }

    pub fn reverse_index(&mut self) {
        if self.cursor.row == self.region.rows.start && self.region.cols.contains(&self.cursor.col) {
            self.cursor.pending_wrap = false;
            self.scroll_down(1);
        } else {
            self.up(1);
        }
    }

    /// Moves the cursor right, or scrolls sideways at the margin (DECFI).
    pub fn forward_index(&mut self) {
        if self.cursor.col + 1 != self.region.cols.end {
            self.forward(1);
        } else if self.region.rows.contains(&self.cursor.row) {
            self.shift_left(self.region.clone(), 1);
        }
    }

    /// Moves the cursor left, or scrolls sideways at the margin (DECBI).
    pub fn back_index(&mut self) {
        if self.cursor.col != self.region.cols.start {
            self.place(self.cursor.row, self.cursor.col.saturating_sub(1));
        } else if self.region.rows.contains(&self.cursor.row) {
            self.shift_right(self.region.clone(), 1);
        }
    }

    pub fn tab(&mut self, count: usize) {
        if self.cursor.pending_wrap && self.modes.contains(Modes::TAB_WRAPS | Modes::AUTOWRAP) {
            self.wrap();
        }
        let last = self.right_limit() - 1;
        let stop = (self.cursor.col + 1..last).filter(|&col| self.tab_stops[col]).nth(count - 1);
        self.cursor.col = stop.unwrap_or(last);
    }

    pub fn back_tab(&mut self, count: usize) {
        let first = self.addressable().cols.start;
        let stop = (first..self.cursor.col).rev().filter(|&col| self.tab_stops[col]).nth(count - 1);
        self.place(self.cursor.row, stop.unwrap_or(first));
    }

    /// DECSTBM. A region of fewer than two rows is ignored.
    pub fn set_row_margins(&mut self, start: usize, end: usize) {
        let rows = start..end.min(self.rows);
        if rows.len() > 1 {
            self.region.rows = rows;
            self.go_to(0, 0);
        }
    }

    /// Sets the left and right margins (DECSLRM).
    pub fn set_side_margins(&mut self, start: usize, end: usize) {
        let cols = start..end.min(self.cols);
        if cols.len() > 1 {
            self.region.cols = cols;
            self.go_to(0, 0);
        }
    }
}
