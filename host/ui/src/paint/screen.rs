//! What the outer terminal shows now, and the difference to what it should show.

use std::io::Write;
use std::ops::Range;

use ratatui::buffer::Cell as ChromeCell;
use ratatui::layout::{Position, Rect};

use super::cell::{Cell, mend_halves, term_style};
use super::image::Image;
use super::pen::Pen;
use lockpane_session::PaneId;
use lockpane_system::config::Depth;
use lockpane_term::{CursorShape, Size, text_width};

/// Writing this many unchanged cells again is no longer than a jump over them.
const SHORT_GAP: usize = 8;

/// How far past its cell a terminal that does not know an emoji sequence may draw it.
const SPILL: usize = 6;

pub struct Screen {
    /// The images are listed from bottom to top.
    pub images: Vec<Image>,
    /// The rows that must be put together again.
    pub stale: Vec<bool>,
    cols: u16,
    /// The cells of each row that the chrome covers.
    chrome: Vec<Vec<(Range<u16>, Cell)>>,
    front: Vec<Vec<Cell>>,
    scratch: Vec<Cell>,
    pen: Pen,
    is_cleared: bool,
    cursor_visible: bool,
    cursor_shape: CursorShape,
}

impl Screen {
    /// The symbol of a chrome cell through which panes show. No text can put it there: ratatui drops controls.
    pub const SEE_THROUGH: &str = "\0";

    /// Its first frame clears the terminal.
    pub fn new(size: Size, depth: Depth) -> Self {
        let (blank, rows) = (vec![Cell::BLANK; size.cols.into()], usize::from(size.rows));
        Self {
            images: Vec::new(),
            stale: vec![true; rows],
            cols: size.cols,
            chrome: vec![Vec::new(); rows],
            front: vec![blank.clone(); rows],
            scratch: blank,
            pen: Pen::new(depth),
            is_cleared: false,
            cursor_visible: false,
            cursor_shape: CursorShape::Default,
        }
    }

    pub fn depth(&self) -> Depth {
        self.pen.depth
    }

    /// Sets which panes show, and where. The areas must lie within the screen.
    pub fn place(&mut self, panes: &[(PaneId, Rect)]) {
        let place = |image: &Image| (image.pane, image.window.area);
        if self.images.iter().map(place).eq(panes.iter().copied()) {
            return;
        }
        let mut old = std::mem::take(&mut self.images);
        for &(pane, area) in panes {
            let kept = old.iter().position(|image| place(image) == (pane, area)).map(|index| old.swap_remove(index));
            self.images.push(kept.unwrap_or_else(|| Image::new(pane, area)));
        }
        self.stale.fill(true);
    }

    /// Takes, for each row of the screen, its runs of equal cells from left to right.
    pub fn set_chrome<'a>(&mut self, rows: impl Iterator<Item = impl Iterator<Item = (Range<u16>, &'a ChromeCell)>>) {
        for (y, runs) in rows.enumerate() {
            let mut covered: Vec<(Range<u16>, Cell)> = Vec::with_capacity(self.chrome[y].len());
            for (mut columns, cell) in runs.filter(|(_, cell)| cell.symbol() != Self::SEE_THROUGH) {
                let (symbol, style) = (cell.symbol(), term_style(cell.style()));
                let wide = covered.last().filter(|(before, cell)| before.end == columns.start && cell.width == 2);
                if let Some((_, wide)) = wide.filter(|_| symbol == " ") {
                    covered.push((columns.start..columns.start + 1, Cell::right_half(wide.style)));
                    columns.start += 1;
                }
                let cell = match if symbol.len() == 1 { 1 } else { text_width(symbol) } {
                    width @ (1 | 2) => Cell::new(symbol, width as u8, style, None),
                    _ => Cell::blank(style),
                };
                covered.push((columns, cell));
            }
            self.stale[y] |= covered != self.chrome[y];
            self.chrome[y] = covered;
        }
    }

    /// Whether the chrome hides what a pane has at a position.
    pub fn is_covered(&self, at: Position) -> bool {
        self.chrome[usize::from(at.y)].iter().any(|(columns, _)| columns.contains(&at.x))
    }

    /// Appends one frame, which is nothing if nothing has changed. `can_hold` is for a terminal with mode 2026.
    pub fn draw(&mut self, cursor: Option<(Position, CursorShape)>, can_hold: bool, out: &mut Vec<u8>) {
        let start = out.len();
        let is_first = !std::mem::replace(&mut self.is_cleared, true);
        if is_first {
            out.extend_from_slice(b"\x1b[?25l\x1b[0 q\x1b[m\x1b[2J");
        }
        let mut rows_drawn = 0;
        for y in 0..self.stale.len() {
            if std::mem::take(&mut self.stale[y]) {
                let before = out.len();
                self.compose(y);
                self.draw_row(y, out);
                rows_drawn += usize::from(out.len() > before);
            }
        }
        self.pen.take_up(&Cell::BLANK, out);

        let is_large = is_first || rows_drawn > 1;
        if self.cursor_visible && (cursor.is_none() || is_large && !can_hold) {
            out.splice(start..start, *b"\x1b[?25l");
            self.cursor_visible = false;
        }
        if let Some((at, shape)) = cursor {
            self.pen.move_to(at, out);
            if std::mem::replace(&mut self.cursor_shape, shape) != shape {
                let _ = write!(out, "\x1b[{} q", shape as u8);
            }
            if !std::mem::replace(&mut self.cursor_visible, true) {
                out.extend_from_slice(b"\x1b[?25h");
            }
        }
        if is_large && can_hold {
            out.splice(start..start, *b"\x1b[?2026h");
            out.extend_from_slice(b"\x1b[?2026l");
        }
    }

    fn compose(&mut self, y: usize) {
        self.scratch.fill(Cell::BLANK);
        self.images.iter().for_each(|image| image.copy_row(y as u16, &mut self.scratch));
        for (columns, cell) in &self.chrome[y] {
            self.scratch[columns.start.into()..columns.end.into()].fill(cell.clone());
        }
        mend_halves(&mut self.scratch);
    }

    fn draw_row(&mut self, y: usize, out: &mut Vec<u8>) {
        let (new, old) = (&self.scratch, &self.front[y]);
        let used = new.iter().rposition(|cell| *cell != Cell::BLANK).map_or(0, |last| last + 1);
        let (mut written_to, mut doubtful_to) = (None, 0);
        for x in (0..used).filter(|&x| new[x].width > 0) {
            if x >= doubtful_to && new[x] == old[x] {
                continue;
            }
            let from = written_to.filter(|end| x - end <= SHORT_GAP).unwrap_or(x);
            for (col, cell) in (from..).zip(&new[from..=x]).filter(|(_, cell)| cell.width > 0) {
                self.pen.move_to(Position::new(col as u16, y as u16), out);
                if !self.pen.write(cell, self.cols, out) {
                    doubtful_to = col + if cell.rest().is_empty() { 2 } else { 2 + SPILL };
                }
            }
            written_to = Some(x + usize::from(new[x].width));
        }
        if used < new.len() && (doubtful_to > used || old[used..].iter().any(|cell| *cell != Cell::BLANK)) {
            self.pen.move_to(Position::new(used as u16, y as u16), out);
            self.pen.take_up(&Cell::BLANK, out);
            out.extend_from_slice(b"\x1b[K");
        }
        std::mem::swap(&mut self.front[y], &mut self.scratch);
    }
}
