//! The VT420's operations on rectangles.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Modes, Screen};
use crate::grid::cell::Cell;
use crate::grid::style::Pen;
use crate::grid::unicode::Class;
use crate::{Attributes, Underline};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rectangle {
    pub rows: Range<usize>,
    pub cols: Range<usize>,
}

impl Screen {
    /// The area that a program means by these edges, which count from 1 and are 0 if left out. It may be empty.
    pub fn rectangle(&self, [top, left, bottom, right]: [u16; 4]) -> Rectangle {
        let side = |first: u16, last: u16, bounds: Range<usize>| {
            let start = (bounds.start + usize::from(first.max(1)) - 1).min(bounds.end - 1);
            start..if last == 0 { bounds.end } else { (bounds.start + usize::from(last)).min(bounds.end) }
        };
        let bounds = self.addressable();
        Rectangle { rows: side(top, bottom, bounds.rows), cols: side(left, right, bounds.cols) }
    }

    /// DECERA, and DECSERA with `spared` set.
    pub fn erase_rectangle(&mut self, area: Rectangle, spared: u32) {
        if !area.cols.is_empty() {
            area.rows.for_each(|row| self.erase_cells(row, area.cols.clone(), spared));
        }
    }

    /// Fills a rectangle with one character (DECFRA).
    pub fn fill_rectangle(&mut self, area: Rectangle, c: char) {
        let (c, pen) = (self.charsets.translate(c), self.pen);
        if let Some(cell) = Cell::from_char(c, false).filter(|_| Class::of(c).width() == 1) {
            for row in area.rows {
                self.row_mut(row).write(area.cols.start, area.cols.clone().map(|_| cell), &pen);
            }
        }
    }

    /// Fills the screen with the alignment pattern (DECALN).
    pub fn fill_with_test_pattern(&mut self) {
        self.modes.remove(Modes::ORIGIN);
        self.region = self.whole();
        self.pen.reset_style();
        self.place(0, 0);
        (0..self.rows).for_each(|row| self.blank_row(row));
        self.fill_rectangle(self.whole(), 'E');
    }

    /// DECCRA. The copy starts at the top left of `target`, and is cut to it.
    pub fn copy_rectangle(&mut self, source: Rectangle, target: Rectangle) {
        let width = source.cols.len().min(target.cols.len());
        let rows: Vec<_> = source.rows.map(|row| self.grid[row].clone()).collect();
        for (row, to) in rows.iter().zip(target.rows).filter(|_| width > 0) {
            self.row_mut(to).copy_from(row, source.cols.start..source.cols.start + width, target.cols.start);
        }
    }

    /// DECCARA and DECRARA.
    pub fn restyle_rectangle(&mut self, area: Rectangle, change: impl Fn(&mut Pen)) {
        let stream = !self.modes.contains(Modes::RECTANGULAR_EXTENT);
        for index in area.rows.clone() {
            let start = if stream && index > area.rows.start { 0 } else { area.cols.start };
            let end = if stream && index + 1 < area.rows.end { self.cols } else { area.cols.end };
            let row = self.row_mut(index);
            row.pad_to(end);
            for (span, mut pen) in row.spans(start..end).collect::<Vec<_>>() {
                change(&mut pen);
                row.paint(span, &pen);
            }
        }
    }

    /// DECRQCRA, by the VT520's sum of characters and attributes.
    pub fn checksum(&self, area: Rectangle) -> u16 {
        let mut sum = 0u16;
        for row in area.rows.map(|row| &self.grid[row]) {
            for col in area.cols.clone().filter(|&col| row.cell(col) != Cell::SPACER) {
                let (style, text) = (row.pen(col).style(), row.text(row.cell(col), &mut [0; 4]).chars().next());
                let weights = [
                    (style.attributes.contains(Attributes::HIDDEN), 0x08),
                    (style.underline != Underline::None, 0x10),
                    (style.attributes.contains(Attributes::REVERSE), 0x20),
                    (style.attributes.contains(Attributes::BLINK), 0x40),
                    (style.attributes.contains(Attributes::BOLD), 0x80),
                ];
                let attributes: u16 = weights.iter().filter(|(set, _)| *set).map(|(_, weight)| weight).sum();
                sum = sum.wrapping_add(text.map_or(0, |c| c as u16)).wrapping_add(attributes);
            }
        }
        sum
    }
}
