//! Where one client is looking in a pane, and what it has marked there.

use ratatui::layout::Rect;

use super::motion::Find;
use super::search::Search;
use super::selection::Selection;
use super::text::{cell_at, last_line};
use crate::paint::{Mark, Window};
use lockpane_term::{Line, Point, Style, Terminal};

pub struct Viewport {
    pub(super) top: Line,
    /// Whether the viewport shows the live screen, wherever that scrolls to.
    follows: bool,
    pub(super) height: u16,
    /// Lines are numbered anew when the width changes, and mean something else on the other screen.
    basis: (u16, bool),
    /// How many lines it is scrolled back, and how many there are to scroll through.
    position: (u64, u64),
    /// There is a cursor only in copy mode.
    pub(super) cursor: Option<Point>,
    /// The column that moving up and down aims for.
    pub(super) column: u16,
    pub(super) selection: Option<Selection>,
    pub(super) search: Option<Search>,
    pub(super) count: Option<u32>,
    /// An `f`, `F`, `t` or `T` that is waiting for its character.
    pub(super) pending_find: Option<Find>,
    pub(super) last_find: Option<(Find, char)>,
}

impl Viewport {
    pub fn new(terminal: &Terminal, height: u16) -> Self {
        Self {
            top: terminal.screen_top(),
            follows: true,
            height,
            basis: (terminal.size().cols, terminal.alternate_screen()),
            position: (0, 0),
            cursor: None,
            column: 0,
            selection: None,
            search: None,
            count: None,
            pending_find: None,
            last_find: None,
        }
    }

    pub fn cursor(&self) -> Option<Point> {
        self.cursor
    }

    pub fn position(&self) -> (u64, u64) {
        self.position
    }

    pub fn selection(&self) -> Option<Selection> {
        self.selection
    }

    pub fn is_live(&self) -> bool {
        self.follows && self.cursor.is_none()
    }

    /// Whether the pane looks just as it would without a viewport.
    pub fn is_idle(&self) -> bool {
        self.is_live() && self.selection.is_none()
    }

    /// Catches up with the pane, whose history may have been trimmed or rewrapped. Returns whether `position` changed.
    pub fn settle(&mut self, terminal: &Terminal, height: u16) -> bool {
        self.height = height.clamp(1, terminal.size().rows);
        let basis = (terminal.size().cols, terminal.alternate_screen());
        if std::mem::replace(&mut self.basis, basis) != basis {
            let top = Line(self.lowest_top(terminal).0.saturating_sub(self.position.0));
            let moved = |point: Point| Line(top.0 + point.line.0.saturating_sub(self.top.0));
            self.cursor = self.cursor.map(|point| Point { line: moved(point), ..point });
            (self.top, self.selection) = (top, None);
        }
        if self.follows {
            self.top = Window::live(terminal, Rect::new(0, 0, 1, self.height)).top;
        }
        let before = self.position;
        self.show_from(terminal, self.top);
        self.position != before
    }

    pub fn window(&self, terminal: &Terminal, area: Rect) -> Window {
        match self.cursor {
            _ if self.follows => Window::live(terminal, area),
            cursor => {
                Window { area, top: self.top, left: cursor.map_or(0, |at| (at.col + 1).saturating_sub(area.width)) }
            }
        }
    }

    /// `styles` are for the selection and for matches.
    pub fn marks(&self, terminal: &Terminal, window: Window, styles: [Style; 2]) -> impl Fn(Line) -> Vec<Mark> + use<> {
        let lines = window.top..=Line(window.top.0 + u64::from(window.area.height));
        let matches = self.search.as_ref().map(|search| search.matches_in(terminal, lines)).unwrap_or_default();
        let selected = self.selection.map(|selection| selection.extent(terminal));
        move |line| {
            let found = matches.iter().filter_map(|found| Some(Mark { cols: found.on(line)?, style: styles[1] }));
            found.chain(selected.and_then(|it| Some(Mark { cols: it.on(line)?, style: styles[0] }))).collect()
        }
    }

    /// Scrolls down, or up if `lines` is negative. Outside copy mode, reaching the bottom goes back to following the
    /// output.
    pub fn scroll(&mut self, terminal: &Terminal, lines: i64) {
        self.show_from(terminal, Line(self.top.0.saturating_add_signed(lines)));
        self.follows = self.cursor.is_none() && self.position.0 == 0;
    }

    /// Follows the mouse. A selection holds the view still until [`Self::let_go`].
    pub fn point_to(&mut self, terminal: &Terminal, point: Point, selection: Option<Selection>) {
        self.selection = selection;
        self.follows &= selection.is_none();
        if self.cursor.is_some() {
            self.move_to(terminal, point);
        }
    }

    pub fn let_go(&mut self) {
        self.follows = self.cursor.is_none() && self.position.0 == 0;
    }

    pub fn start_copy_mode(&mut self, terminal: &Terminal) {
        if self.cursor.is_none() {
            let own = terminal.cursor();
            let line = Line(terminal.screen_top().0 + u64::from(own.row)).min(self.bottom());
            (self.follows, self.selection) = (false, None);
            self.move_to(terminal, Point { line, col: own.col });
        }
    }

    pub(super) fn bottom(&self) -> Line {
        Line(self.top.0 + u64::from(self.height) - 1)
    }

    /// Moves the cursor, and scrolls just enough to show it.
    pub(super) fn move_to(&mut self, terminal: &Terminal, to: Point) {
        let line = to.line.clamp(terminal.first_line(), last_line(terminal));
        self.column = to.col;
        self.cursor = Some(Point { line, ..to });
        self.show_from(terminal, self.top.clamp(Line((line.0 + 1).saturating_sub(self.height.into())), line));
    }

    /// Does the same as [`Self::move_to`], but a place that was out of view lands in the middle.
    pub(super) fn jump_to(&mut self, terminal: &Terminal, to: Point) {
        if !(self.top..=self.bottom()).contains(&to.line) {
            self.top = Line(to.line.0.saturating_sub((self.height / 2).into()));
        }
        self.move_to(terminal, to);
    }

    /// Sets the top line, and keeps the cursor in view and on a whole cell.
    pub(super) fn show_from(&mut self, terminal: &Terminal, top: Line) {
        let (first, lowest) = (terminal.first_line(), self.lowest_top(terminal));
        self.top = top.clamp(first, lowest);
        self.position = (lowest.0 - self.top.0, lowest.0 - first.0);
        if let Some(cursor) = self.cursor {
            let line = cursor.line.clamp(self.top, self.bottom());
            let col = cell_at(terminal, Point { line, col: cursor.col.min(terminal.size().cols - 1) }).start;
            self.cursor = Some(Point { line, col });
            self.selection.iter_mut().for_each(|selection| selection.head = Point { line, col });
        }
    }

    fn lowest_top(&self, terminal: &Terminal) -> Line {
        Line(last_line(terminal).0 + 1 - u64::from(self.height))
    }
}
