//! Reading lines by number, wherever they are kept.

use std::borrow::Cow;
use std::ops::Range;

use super::Screen;
use crate::grid::Grid;
use crate::grid::row::Row;
use crate::history::History;
use crate::history::packed::Packed;
use crate::{Line, Point};

/// One screen with the history above it, if it has any.
#[derive(Clone, Copy)]
pub struct Lines<'a> {
    history: Option<&'a History>,
    grid: &'a Grid,
    top: Line,
}

impl Screen {
    /// The screen that is showing.
    pub fn lines(&self) -> Lines<'_> {
        Lines { history: (!self.is_alternate()).then_some(&self.history), grid: &self.grid, top: self.history.end() }
    }

    pub fn main_lines(&self) -> Lines<'_> {
        let grid = if self.is_alternate() { &self.hidden } else { &self.grid };
        Lines { history: Some(&self.history), grid, top: self.history.end() }
    }
}

impl<'a> Lines<'a> {
    pub fn first(self) -> Line {
        self.history.map_or(self.top, History::first)
    }

    pub fn end(self) -> Line {
        self.top.below(self.grid.height())
    }

    pub fn on_screen(self, line: Line) -> Option<&'a Row> {
        (self.top..self.end()).contains(&line).then(|| &self.grid[(line.0 - self.top.0) as usize])
    }

    pub fn in_history(self, line: Line) -> Option<Packed<'a>> {
        self.history?.get(line)
    }

    pub fn row(self, line: Line) -> Option<Cow<'a, Row>> {
        self.on_screen(line).map(Cow::Borrowed).or_else(|| Some(Cow::Owned(self.in_history(line)?.unpack())))
    }

    pub fn wrapped(self, line: Line) -> bool {
        self.on_screen(line).map_or_else(|| self.in_history(line).is_some_and(Packed::wrapped), |row| row.wrapped)
    }

    /// The start of the first line after `line` that does not continue it.
    pub fn after_wraps(self, mut line: Line) -> Point {
        while self.wrapped(line) {
            line = line.below(1);
        }
        line.below(1).start()
    }

    pub fn line_text(self, line: Line) -> String {
        let mut text = String::new();
        self.push_text(line, 0..usize::MAX, &mut text);
        trim_spaces(&mut text);
        text
    }

    /// Spaces before a line break are dropped. Those just before `end` are kept, if they were written.
    pub fn text_between(self, start: Point, end: Point) -> String {
        let start = start.max(self.first().start());
        let end = end.min(Point { line: Line(self.end().0 - 1), col: u16::MAX });
        let mut text = String::new();
        for line in (start.line.0..=end.line.0).map(Line) {
            let from = if line == start.line { start.col } else { 0 };
            let to = if line == end.line { end.col } else { u16::MAX };
            self.push_text(line, from.into()..to.into(), &mut text);
            if line < end.line && !self.wrapped(line) {
                trim_spaces(&mut text);
                text.push('\n');
            }
        }
        text
    }

    fn push_text(self, line: Line, cols: Range<usize>, out: &mut String) {
        if let Some(row) = self.on_screen(line) {
            return row.push_text(cols, out);
        }
        let Some(packed) = self.in_history(line) else { return };
        match packed.ascii() {
            Some(ascii) => out.push_str(ascii.get(cols.start..cols.end.min(ascii.len())).unwrap_or_default()),
            None if cols.start == 0 && cols.end >= packed.len() => packed.push_text(out),
            None => packed.unpack().push_text(cols, out),
        }
    }
}

fn trim_spaces(text: &mut String) {
    text.truncate(text.trim_end_matches(' ').len());
}
