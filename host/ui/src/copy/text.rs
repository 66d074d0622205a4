//! A pane's lines as text, with a way back from the text to its cells.

use std::ops::{Range, RangeInclusive};

use lockpane_term::{Line, Point, Terminal};

/// A wrapped line is cut at multiples of this, so that one endless line costs no more than a page of short ones.
const MAX_WRAPPED_ROWS: u64 = 512;

pub fn last_line(terminal: &Terminal) -> Line {
    Line(terminal.screen_top().0 + u64::from(terminal.size().rows) - 1)
}

/// The rows that `line` shares its text with, through soft wraps.
pub fn logical_line(terminal: &Terminal, line: Line) -> RangeInclusive<Line> {
    let goes_on = |row: u64| !(row + 1).is_multiple_of(MAX_WRAPPED_ROWS) && terminal.wrapped(Line(row));
    let first = (0..line.0).rev().take_while(|&row| goes_on(row)).last().unwrap_or(line.0);
    let last = (line.0..last_line(terminal).0).take_while(|&row| goes_on(row)).last().map_or(line.0, |row| row + 1);
    Line(first)..=Line(last)
}

/// The columns of the cell that covers `point`.
pub fn cell_at(terminal: &Terminal, point: Point) -> Range<u16> {
    let mut found = point.col..point.col + 1;
    terminal.visit_line(point.line, |cell| {
        if cell.width == 2 && (cell.col..cell.col + 2).contains(&point.col) {
            found = cell.col..cell.col + 2;
        }
    });
    found
}

/// One logical line, without trailing spaces.
pub struct Text {
    pub text: String,
    /// For each cell: its offset in `text`, its place and its width.
    cells: Vec<(usize, Point, u8)>,
}

impl Text {
    pub fn read(terminal: &Terminal, lines: &RangeInclusive<Line>) -> Self {
        let (mut text, mut cells) = (String::new(), Vec::new());
        for line in (lines.start().0..=lines.end().0).map(Line) {
            terminal.visit_line(line, |cell| {
                cells.push((text.len(), Point { line, col: cell.col }, cell.width));
                text.push_str(cell.text);
            });
        }
        text.truncate(text.trim_end_matches(' ').len());
        Self { text, cells }
    }

    /// Returns the cells that hold a range of the text's bytes. The range must not be empty.
    pub fn place(&self, bytes: Range<usize>) -> Range<Point> {
        let holding = |offset| self.cells[self.cells.partition_point(|&(start, ..)| start <= offset) - 1];
        let ((_, first, _), (_, last, width)) = (holding(bytes.start), holding(bytes.end - 1));
        first..Point { col: last.col + u16::from(width), ..last }
    }

    /// Returns `None` for a point beyond the end of the text.
    pub fn offset_of(&self, point: Point) -> Option<usize> {
        let index = self.cells.partition_point(|&(_, start, _)| start <= point).checked_sub(1)?;
        let (offset, start, width) = self.cells[index];
        (offset < self.text.len() && start.line == point.line && point.col < start.col + u16::from(width))
            .then_some(offset)
    }
}

/// An OSC 8 link's target, or else a URL that is written out there.
pub fn link_at(terminal: &Terminal, point: Point) -> Option<String> {
    let mut declared = None;
    terminal.visit_line(point.line, |cell| {
        if (cell.col..cell.col + u16::from(cell.width)).contains(&point.col) {
            declared = cell.link.map(|link| link.uri.clone());
        }
    });
    declared.or_else(|| {
        let line = Text::read(terminal, &logical_line(terminal, point.line));
        let offset = line.offset_of(point)?;
        let mut links = linkify::LinkFinder::new().kinds(&[linkify::LinkKind::Url]).links(&line.text);
        links.find(|link| (link.start()..link.end()).contains(&offset)).map(|link| link.as_str().to_owned())
    })
}
