//! A selection: two points and a shape, and the cells and text that follow from them.

use std::ops::Range;

use super::text::{Text, cell_at, logical_line};
use lockpane_term::{Line, Point, Terminal};

/// Where a double click stops. Slashes, dots and dashes are not among them, so it takes a whole path or URL.
const WORD_BREAKS: &str = " \"'`()[]{}<>,;|│";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Characters,
    Words,
    Lines,
    Rectangle,
}

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selection {
    pub anchor: Point,
    pub head: Point,
    pub shape: Shape,
}

/// The cells from `start` up to but not including `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub start: Point,
    pub end: Point,
    pub is_rectangle: bool,
}

impl Extent {
    pub fn on(&self, line: Line) -> Option<Range<u16>> {
        let from = if self.is_rectangle || line == self.start.line { self.start.col } else { 0 };
        let to = if self.is_rectangle || line == self.end.line { self.end.col } else { u16::MAX };
        (self.start.line..=self.end.line).contains(&line).then_some(from..to)
    }
}

impl Selection {
    pub(super) fn extent(&self, terminal: &Terminal) -> Extent {
        let (first, last) = (self.anchor.min(self.head), self.anchor.max(self.head));
        let (left, right) = (cell_at(terminal, first), cell_at(terminal, last));
        let (start, end) = match self.shape {
            Shape::Characters => (Point { col: left.start, ..first }, Point { col: right.end, ..last }),
            Shape::Rectangle => {
                (Point { col: left.start.min(right.start), ..first }, Point { col: left.end.max(right.end), ..last })
            }
            Shape::Words => (word_at(terminal, first).start, word_at(terminal, last).end),
            Shape::Lines => {
                let end = Point { line: *logical_line(terminal, last.line).end(), col: u16::MAX };
                (logical_line(terminal, first.line).start().start(), end)
            }
        };
        Extent { start, end, is_rectangle: self.shape == Shape::Rectangle }
    }
}

fn word_at(terminal: &Terminal, point: Point) -> Range<Point> {
    let line = Text::read(terminal, &logical_line(terminal, point.line));
    let word = line.offset_of(point).and_then(|offset| {
        let length = |chars: &mut dyn Iterator<Item = char>| -> usize {
            chars.take_while(|&c| !WORD_BREAKS.contains(c)).map(char::len_utf8).sum()
        };
        let (before, after) = line.text.split_at(offset);
        let (before, after) = (length(&mut before.chars().rev()), length(&mut after.chars()));
        (after > 0).then(|| line.place(offset - before..offset + after))
    });
    word.unwrap_or(point..Point { col: point.col + 1, ..point })
}
