//! Rewraps a stream of rows to a new width, carrying points along with the text.
//!
//! Rows that already fit are copied without being unpacked, so the cost follows what actually wraps.

use crate::grid::cell::Cell;
use crate::grid::row::Row;
use crate::history::History;
use crate::history::packed::Packed;
use crate::{Line, Point};

#[derive(Clone, Debug)]
pub(crate) struct Reflow {
    out: History,
    cols: usize,
    /// This is the number that the next row to be taken had before the rewrap.
    source_line: Line,
    /// These are the points as they were given, in order.
    given: Vec<Point>,
    /// These points have not been reached yet. The next to be reached is the last.
    waiting: Vec<Point>,
    /// These are the new places of the points that have been reached, in the order of `given`.
    moved: Vec<Point>,
    filling: Row,
    unpacked: Row,
}

/// Where a rewrap has put each of the points that it was given.
pub(crate) struct Moves {
    before: Vec<Point>,
    after: Vec<Point>,
}

impl Moves {
    pub fn get(&self, point: Point) -> Option<Point> {
        self.before.binary_search(&point).ok().map(|index| self.after[index])
    }
}

impl Reflow {
    /// Rows will be added to `out`, and are numbered on from its end. Points above that are ignored.
    pub fn new(out: History, cols: usize, mut given: Vec<Point>) -> Self {
        given.retain(|point| point.line >= out.end());
        given.sort_unstable();
        given.dedup();
        let (waiting, moved) = (given.iter().rev().copied().collect(), Vec::new());
        let (filling, unpacked) = Default::default();
        Self { source_line: out.end(), out, cols, given, waiting, moved, filling, unpacked }
    }

    pub fn source_line(&self) -> Line {
        self.source_line
    }

    pub fn take_packed(&mut self, row: Packed) {
        let has_point = self.waiting.last().is_some_and(|point| point.line == self.source_line);
        if self.filling.len() == 0 && !row.wrapped() && row.len() <= self.cols && !has_point {
            self.out.push_packed(row);
            self.source_line = self.source_line.below(1);
        } else {
            let mut unpacked = std::mem::take(&mut self.unpacked);
            row.unpack_into(&mut unpacked);
            self.take(&unpacked);
            self.unpacked = unpacked;
        }
    }

    pub fn take(&mut self, row: &Row) {
        // Trailing blanks need no row of their own, unless the cursor or a mark is among them.
        let here = self.waiting.iter().rev().take_while(|point| point.line == self.source_line);
        let last_point = here.last().map_or(0, |point| usize::from(point.col));
        let len = if row.wrapped { row.len() } else { row.text_len().max(last_point) };
        let mut from = 0;
        while from < len {
            let mut to = len.min(from + self.cols.saturating_sub(self.filling.len()));
            if to > from && row.cell(to) == Cell::SPACER {
                to = if to - from == 1 && self.filling.len() == 0 { to + 1 } else { to - 1 };
            }
            if to == from {
                self.end_row(true);
                continue;
            }
            self.move_points(from, to);
            let (at, end) = (self.filling.len(), self.filling.len() + to - from);
            self.filling.copy_from(row, from..to, at);
            self.filling.pad_to(end);
            from = to;
        }
        if row.wrapped {
            // A point at the very end of a wrapped row is at the start of the next.
            let next = self.source_line.below(1);
            let here = self.waiting.iter_mut().rev().take_while(|point| point.line < next);
            here.for_each(|point| *point = next.start());
        } else {
            self.move_points(len, usize::MAX);
            let at = self.filling.len();
            self.filling.copy_from(row, len..len + self.cols.saturating_sub(at), at);
            self.end_row(false);
        }
        self.source_line = self.source_line.below(1);
    }

    /// If the last row taken was wrapped, `is_continued` says whether its text really goes on.
    pub fn finish(mut self, is_continued: bool) -> (History, Moves) {
        if self.filling.len() > 0 {
            if !is_continued {
                self.move_points(0, usize::MAX);
            }
            self.end_row(is_continued);
        }
        self.moved.resize(self.given.len(), self.out.end().start());
        (self.out, Moves { before: self.given, after: self.moved })
    }

    /// Moves the points before column `to` of the source row, whose column `from` is about to be appended.
    fn move_points(&mut self, from: usize, to: usize) {
        while let Some(point) =
            self.waiting.pop_if(|point| point.line == self.source_line && usize::from(point.col) < to)
        {
            let col = self.filling.len() + usize::from(point.col).saturating_sub(from);
            self.moved.push(Point { line: self.out.end(), col: col as u16 });
        }
    }

    fn end_row(&mut self, wrapped: bool) {
        self.filling.wrapped = wrapped;
        self.out.push(&self.filling);
        self.filling.clear();
    }
}
