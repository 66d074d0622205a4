//! What chrome is drawn on: a surface that starts see-through, and a map of what a click on each part does.

use std::time::Instant;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use unicode_segmentation::UnicodeSegmentation;

use super::Drawn;
use super::strip::Strip;
use crate::actions::{Handler, handler};
use crate::paint::Screen;
use lockpane_session::{PaneId, TabId, WorkspaceId};
use lockpane_system::config::Command;
use lockpane_term::text_width;

#[derive(Clone)]
pub enum Target {
    Pane(PaneId),
    /// A pane's header, with the divider that dragging it moves.
    Header {
        pane: PaneId,
        divider: Option<usize>,
    },
    Divider(usize),
    SidebarEdge,
    Tab(TabId),
    Workspace(WorkspaceId),
    Button(Handler),
    /// Chrome that only stops a click from reaching what is under it.
    Inert,
}

impl Target {
    pub fn command(command: Command) -> Self {
        Self::Button(handler(move |ui, cx| ui.command(cx, command)))
    }

    pub fn go_to(pane: PaneId) -> Self {
        Self::Button(handler(move |_, cx| cx.go_to(pane)))
    }
}

/// Every method clips to the screen.
pub struct Canvas {
    area: Rect,
    rows: Vec<Strip>,
    pub(super) drawn: Drawn,
}

impl Canvas {
    pub(super) fn new(area: Rect) -> Self {
        Self { area, rows: vec![Strip::default(); area.height.into()], drawn: Drawn::default() }
    }

    /// Gives the cells to the screen, and returns what must be remembered until the next drawing.
    pub fn finish(self, screen: &mut Screen) -> Drawn {
        screen.set_chrome(self.rows.iter().map(Strip::runs));
        self.drawn
    }

    fn each_row(&mut self, area: Rect, draw: impl Fn(&mut Strip, Rect)) {
        for row in area.intersection(self.area).rows().filter(|row| !row.is_empty()) {
            draw(&mut self.rows[usize::from(row.y)], row);
        }
    }

    pub fn on_click(&mut self, area: Rect, target: Target) {
        self.drawn.targets.push((area, target));
    }

    pub fn put_cursor(&mut self, at: Position) {
        self.drawn.cursor = self.area.contains(at).then_some(at);
    }

    /// Asks to be drawn again.
    pub fn expire_at(&mut self, at: Instant) {
        self.drawn.expires = Some(self.drawn.expires.map_or(at, |other| other.min(at)));
    }

    /// Covers an area with blanks, which hide what is under it and stop clicks from reaching that.
    pub fn fill(&mut self, area: Rect, style: Style) {
        self.tile(area, " ", style);
        self.on_click(area, Target::Inert);
    }

    pub fn tile(&mut self, area: Rect, symbol: &'static str, style: Style) {
        let mut cell = Cell::new(symbol);
        cell.set_style(style);
        self.each_row(area, |strip, row| strip.fill(row, &cell));
    }

    /// Writes at the left of an area's first row, with an ellipsis if it is cut. Returns the cells that it took.
    pub fn text<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) -> Rect {
        let (line, area) = (line.into(), area.intersection(self.area));
        if area.is_empty() {
            return Rect { width: 0, ..area };
        }
        let (is_cut, buffer) = (line.width() > area.width.into(), self.rows[usize::from(area.y)].buffer(row(area, 0)));
        let (mut end, _) = buffer.set_line(area.x, area.y, &line, area.width - u16::from(is_cut));
        if is_cut {
            let style = buffer[(end.saturating_sub(1).max(area.x), area.y)].style();
            (end, _) = buffer.set_stringn(end, area.y, "…", 1, style);
        }
        Rect::new(area.x, area.y, end - area.x, 1)
    }

    /// Does the same as [`Self::text`], and takes those cells off the left of `area`.
    pub fn take_left<'a>(&mut self, area: &mut Rect, line: impl Into<Line<'a>>) -> Rect {
        let taken = self.text(*area, line);
        (area.x, area.width) = (area.x + taken.width, area.width - taken.width);
        taken
    }

    /// Writes at the right of `area`, and takes those cells off it.
    pub fn take_right<'a>(&mut self, area: &mut Rect, line: impl Into<Line<'a>>) -> Rect {
        let line = line.into();
        let width = line.width().min(area.width.into()) as u16;
        area.width -= width;
        self.text(Rect { x: area.right(), width, ..*area }, line)
    }

    /// Lends an area to one of ratatui's widgets, as a buffer that holds what has been drawn there so far.
    pub(super) fn render(&mut self, area: Rect, draw: impl FnOnce(Rect, &mut Buffer)) {
        let mut buffer = Buffer::empty(area.intersection(self.area));
        if !buffer.area.is_empty() {
            self.swap_cells(&mut buffer);
            draw(buffer.area, &mut buffer);
            self.swap_cells(&mut buffer);
        }
    }

    fn swap_cells(&mut self, buffer: &mut Buffer) {
        for (row, cells) in buffer.area.rows().zip(buffer.content.chunks_mut(buffer.area.width.into())) {
            self.rows[usize::from(row.y)].cells(row).swap_with_slice(cells);
        }
    }
}

/// Keeps a title bright when it is drawn over a dim line.
pub(super) fn unfaded(style: Style) -> Style {
    style.bold().not_dim()
}

/// One row of an area, which is empty if the area has no such row.
pub fn row(area: Rect, index: usize) -> Rect {
    let rest = below(area, index);
    Rect { height: rest.height.min(1), ..rest }
}

/// What is left of an area under its first `rows` rows.
pub fn below(area: Rect, rows: usize) -> Rect {
    let rows = rows.min(area.height.into()) as u16;
    Rect { y: area.y + rows, height: area.height - rows, ..area }
}

/// Places a box a little above the middle, where the eye expects it.
pub fn centered(within: Rect, width: usize, height: usize) -> Rect {
    let (width, height) = (width.min(within.width.into()) as u16, height.min(within.height.into()) as u16);
    Rect::new(within.x + (within.width - width) / 2, within.y + (within.height - height) / 3, width, height)
}

/// Breaks at spaces, and within a word only if it is longer than a line. Nothing is left out.
pub fn wrap(text: &str, width: u16) -> Vec<String> {
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for word in text.split_inclusive(' ') {
        let mut needed = text_width(word.trim_end());
        for grapheme in word.graphemes(true) {
            let own = text_width(grapheme);
            if used > 0 && grapheme != " " && used + needed.max(own) > width.into() {
                lines.push(std::mem::take(&mut line).trim_end().to_owned());
                used = 0;
            }
            needed = 0;
            line += grapheme;
            used += own;
        }
    }
    lines.push(line.trim_end().to_owned());
    lines
}
