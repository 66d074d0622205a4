//! The part of a pane that a client shows, as it was when the pane last had a whole frame.

use std::ops::Range;
use std::sync::Arc;

use ratatui::layout::{Position, Rect};

use super::cell::Cell;
use lockpane_session::PaneId;
use lockpane_term::{Attributes, CursorShape, Line, Link, Point, Size, Style, Terminal};

/// Where on the outer terminal a pane shows, and which of its cells is at the top left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub area: Rect,
    pub top: Line,
    pub left: u16,
}

impl Window {
    /// Shows the pane's live screen or, if that is larger than `area`, the part with the cursor.
    pub fn live(terminal: &Terminal, area: Rect) -> Self {
        let cursor = terminal.cursor();
        let top = Line(terminal.screen_top().0 + u64::from((cursor.row + 1).saturating_sub(area.height)));
        Self { area, top, left: (cursor.col + 1).saturating_sub(area.width) }
    }

    /// The pane's cell that is nearest to a position on the outer terminal.
    pub fn point_at(&self, at: Position) -> Point {
        let within = |value: u16, start: u16, length: u16| value.saturating_sub(start).min(length.saturating_sub(1));
        let row = within(at.y, self.area.y, self.area.height);
        Point { line: Line(self.top.0 + u64::from(row)), col: self.left + within(at.x, self.area.x, self.area.width) }
    }

    pub fn position_of(&self, point: Point) -> Option<Position> {
        let row = u16::try_from(point.line.0.checked_sub(self.top.0)?).ok().filter(|&row| row < self.area.height)?;
        let col = point.col.checked_sub(self.left).filter(|&col| col < self.area.width)?;
        Some(Position::new(self.area.x + col, self.area.y + row))
    }
}

/// Columns of a line that are drawn in another style: a selection or a match.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub cols: Range<u16>,
    pub style: Style,
}

pub struct Image {
    pub pane: PaneId,
    pub window: Window,
    /// The program's cursor, if it shows.
    pub cursor: Option<(Position, CursorShape)>,
    rows: Vec<Row>,
    /// What else decides how a line with a given stamp looks: the size, the left edge and reverse video.
    basis: Option<(Size, u16, bool)>,
}

#[derive(Default)]
struct Row {
    stamp: Option<u64>,
    marks: Vec<Mark>,
    cells: Vec<Cell>,
}

impl Image {
    pub fn new(pane: PaneId, area: Rect) -> Self {
        let rows = area.rows().map(|_| Row::default()).collect();
        Self { pane, window: Window { area, ..Window::default() }, cursor: None, rows, basis: None }
    }

    /// Whether it has yet to be read.
    pub fn is_blank(&self) -> bool {
        self.basis.is_none()
    }

    /// Reads the lines that have changed, and flags their rows of the outer terminal in `stale`.
    pub fn read(&mut self, terminal: &Terminal, window: Window, marks: impl Fn(Line) -> Vec<Mark>, stale: &mut [bool]) {
        let basis = Some((terminal.size(), window.left, terminal.reverse_video()));
        let same_basis = std::mem::replace(&mut self.basis, basis) == basis;
        self.window = window;
        for (index, row) in self.rows.iter_mut().enumerate() {
            let line = Line(window.top.0 + index as u64);
            let (stamp, marks) = (Some(terminal.line_stamp(line)), marks(line));
            if !same_basis || row.stamp != stamp || row.marks != marks {
                (row.stamp, row.marks) = (stamp, marks);
                row.read(terminal, self.pane, line, window);
                stale[usize::from(window.area.y) + index] = true;
            }
        }
        let cursor = terminal.cursor();
        let point = Point { line: Line(terminal.screen_top().0 + u64::from(cursor.row)), col: cursor.col };
        self.cursor = window.position_of(point).filter(|_| cursor.visible).map(|at| (at, cursor.shape));
    }

    /// Puts its part of row `y` of the outer terminal into `row`.
    pub(super) fn copy_row(&self, y: u16, row: &mut [Cell]) {
        let area = self.window.area;
        let Some(own) = y.checked_sub(area.y).and_then(|index| self.rows.get(usize::from(index))) else { return };
        let (written, rest) = row[area.left().into()..area.right().into()].split_at_mut(own.cells.len());
        written.clone_from_slice(&own.cells);
        rest.fill(Cell::BLANK);
    }
}

impl Row {
    fn read(&mut self, terminal: &Terminal, pane: PaneId, line: Line, window: Window) {
        let cells = &mut self.cells;
        cells.clear();
        let mut last_link: Option<(Link, Arc<str>)> = None;
        terminal.visit_line(line, |cell| {
            if cell.link != last_link.as_ref().map(|(link, _)| link) {
                // The id keeps two panes' links apart, and holds a link together when its rows are drawn one by one.
                last_link = cell.link.map(|link| (link.clone(), format!("id={pane}-{};{}", link.id, link.uri).into()));
            }
            cells.push(Cell::new(cell.text, cell.width, cell.style, last_link.as_ref().map(|(_, sent)| sent)));
            if cell.width == 2 {
                cells.push(Cell::right_half(cell.style));
            }
        });
        let cols = terminal.size().cols;
        if terminal.reverse_video() {
            cells.resize(cols.into(), Cell::BLANK);
            cells.iter_mut().for_each(|cell| cell.style.attributes.toggle(Attributes::REVERSE));
        }
        for mark in &self.marks {
            let end = usize::from(mark.cols.end.min(cols));
            cells.resize(cells.len().max(end), Cell::BLANK);
            cells[..end].iter_mut().skip(mark.cols.start.into()).for_each(|cell| cell.style = mark.style);
        }
        cells.drain(..cells.len().min(window.left.into()));
        cells.truncate(window.area.width.into());
    }
}
