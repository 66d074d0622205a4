//! Moving text up, down and sideways within the margins.

use std::ops::Range;

use super::{Rectangle, Screen};
use crate::grid::style::Pen;

impl Screen {
    /// Rows that leave the top of the main screen enter history, whatever the bottom margin.
    #[inline]
    pub fn scroll_up(&mut self, count: usize) {
        let rows = self.region.rows.clone();
        if rows.start == 0 && !self.is_alternate() && !self.has_side_margins() {
            self.scroll_into_history(rows.end, count.min(rows.end));
        } else {
            self.move_up(rows, count);
        }
    }

    pub fn scroll_down(&mut self, count: usize) {
        self.move_down(self.region.rows.clone(), count);
    }

    pub fn insert_lines(&mut self, count: usize) {
        if self.cursor_in_region() {
            self.move_down(self.cursor.row..self.region.rows.end, count);
            self.carriage_return();
        }
    }

    pub fn delete_lines(&mut self, count: usize) {
        if self.cursor_in_region() {
            self.move_up(self.cursor.row..self.region.rows.end, count);
            self.carriage_return();
        }
    }

    pub fn cursor_in_region(&self) -> bool {
        self.region.rows.contains(&self.cursor.row) && self.region.cols.contains(&self.cursor.col)
    }

    pub fn shift_left(&mut self, area: Rectangle, count: usize) {
        let Range { start, end } = area.cols;
        let count = count.min(end - start);
        self.shift(area.rows, start + count..end, start, end - count..end);
    }

    pub fn shift_right(&mut self, area: Rectangle, count: usize) {
        let Range { start, end } = area.cols;
        let count = count.min(end - start);
        self.shift(area.rows, start..end - count, start + count, start..start + count);
    }

    fn shift(&mut self, rows: Range<usize>, kept: Range<usize>, to: usize, vacated: Range<usize>) {
        let blank = self.pen.blank();
        for index in rows {
            let row = self.row_mut(index);
            row.copy_from(&row.clone(), kept.clone(), to);
            row.erase(vacated.clone(), &blank);
        }
    }

    #[inline]
    pub(super) fn scroll_into_history(&mut self, height: usize, count: usize) {
        if height < self.rows {
            self.commands.push_down(self.history.end().below(height), count);
        }
        for index in 0..count {
            if self.is_rewrapping() {
                self.scroll_in_while_rewrapping(index);
            } else {
                self.history.scroll_in(&self.grid[index], self.scrollback);
            }
            self.blank_row(index);
        }
        self.grid.rotate_up(0..height, count);
    }

    fn move_up(&mut self, rows: Range<usize>, count: usize) {
        let count = count.min(rows.len());
        if self.has_side_margins() {
            (rows.start..rows.end - count).for_each(|to| self.copy_between_margins(to + count, to));
        } else {
            self.grid.rotate_up(rows.clone(), count);
            self.end_wrap_above(rows.start);
        }
        self.blank_between_margins(rows.end - count..rows.end);
    }

    fn move_down(&mut self, rows: Range<usize>, count: usize) {
        let count = count.min(rows.len());
        if self.has_side_margins() {
            (rows.start + count..rows.end).rev().for_each(|to| self.copy_between_margins(to - count, to));
        } else {
            self.grid.rotate_up(rows.clone(), rows.len() - count);
            self.end_wrap_above(rows.start);
            self.end_wrap_above(rows.end);
        }
        self.blank_between_margins(rows.start..rows.start + count);
    }

    /// The row above `row` no longer goes on in it.
    pub fn end_wrap_above(&mut self, row: usize) {
        if let Some(above) = row.checked_sub(1) {
            self.grid[above].wrapped = false;
        }
    }

    fn copy_between_margins(&mut self, from: usize, to: usize) {
        let (source, cols) = (std::mem::take(&mut self.grid[from]), self.region.cols.clone());
        self.row_mut(to).copy_from(&source, cols.clone(), cols.start);
        self.grid[from] = source;
    }

    fn blank_between_margins(&mut self, rows: Range<usize>) {
        let (cols, blank) = (self.region.cols.clone(), self.pen.blank());
        for row in rows {
            if self.has_side_margins() { self.row_mut(row).erase(cols.clone(), &blank) } else { self.blank_row(row) }
        }
    }

    #[inline]
    pub(super) fn blank_row(&mut self, index: usize) {
        let (cols, blank) = (self.cols, self.pen.blank());
        let row = self.row_mut(index);
        row.clear();
        if blank != Pen::default() {
            row.erase(0..cols, &blank);
        }
    }
}
