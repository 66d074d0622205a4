//! Draw a plugin's pane with [ratatui]. Needs the `ratatui` feature and the `ui` capability.
//!
//! ```no_run
//! use lockpane_sdk::tui::{self, ratatui::widgets::{Block, Paragraph}};
//! use lockpane_sdk::ui::{self, Position};
//!
//! let mut terminal = tui::terminal(ui::open_pane("Hello", Position::Floating)?)?;
//! // Draw again whenever something changes, and in `UiHandler::on_resize`.
//! terminal.draw(|frame| frame.render_widget(Paragraph::new("Hello").block(Block::bordered()), frame.area()))?;
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::fmt::{self, Write};

pub use ratatui;
use ratatui::backend::{Backend, ClearType, WindowSize};
use ratatui::buffer::Cell;
use ratatui::layout::{Position, Size};
use ratatui::style::{Color, Modifier};

use crate::{Error, PaneId, Result, task, ui};

/// Well under the limit on one message to the host.
const WRITE_BYTES: usize = 128 << 10;

const MODIFIERS: [(Modifier, u8); 9] = [
    (Modifier::BOLD, 1),
    (Modifier::DIM, 2),
    (Modifier::ITALIC, 3),
    (Modifier::UNDERLINED, 4),
    (Modifier::SLOW_BLINK, 5),
    (Modifier::RAPID_BLINK, 6),
    (Modifier::REVERSED, 7),
    (Modifier::HIDDEN, 8),
    (Modifier::CROSSED_OUT, 9),
];

/// What [`terminal`] returns. Keep it for as long as the pane is open: it sends only what has changed.
pub type Terminal = ratatui::Terminal<PaneBackend>;

/// A terminal that draws in a pane from [`ui::open_pane`].
pub fn terminal(pane: PaneId) -> Result<Terminal> {
    Terminal::new(PaneBackend { pane, unsent: String::new(), cursor: Position::ORIGIN })
}

/// What a [`UiHandler`](crate::UiHandler) hears about a pane.
pub enum Input {
    Key { name: String, text: Option<String> },
    Paste(String),
    Resized,
}

/// Holds each pane's input until its task takes it, so that one loop can draw the pane and wait for what it needs.
#[derive(Default)]
pub struct Inboxes(RefCell<BTreeMap<PaneId, VecDeque<Input>>>);

impl Inboxes {
    pub fn open(&self, pane: PaneId) {
        self.0.borrow_mut().insert(pane, VecDeque::new());
    }

    pub fn is_open(&self, pane: PaneId) -> bool {
        self.0.borrow().contains_key(&pane)
    }

    pub fn deliver(&self, pane: PaneId, input: Input) {
        self.0.borrow_mut().entry(pane).and_modify(|inbox| inbox.push_back(input));
    }

    /// Drops what was typed ahead. Call it before a question, so that no earlier key answers it.
    pub fn clear(&self, pane: PaneId) {
        self.0.borrow_mut().entry(pane).and_modify(VecDeque::clear);
    }

    pub fn close(&self, pane: PaneId) {
        self.0.borrow_mut().remove(&pane);
    }

    /// `None` once the pane has closed.
    pub async fn next(&self, pane: PaneId) -> Option<Input> {
        task::until(|| self.0.borrow_mut().get_mut(&pane).map_or(Some(None), |inbox| inbox.pop_front().map(Some))).await
    }
}

/// Sends each frame's changes as one synchronized update.
pub struct PaneBackend {
    pane: PaneId,
    unsent: String,
    cursor: Position,
}

impl PaneBackend {
    /// The pane that it draws in.
    pub fn pane(&self) -> PaneId {
        self.pane
    }

    fn queue(&mut self, text: fmt::Arguments) -> Result {
        self.unsent.write_fmt(text).map_err(|error| Error::Failed(error.to_string()))
    }

    /// `base` is 30 for the foreground and 40 for the background.
    fn queue_color(&mut self, color: Color, base: u8) -> Result {
        let offset = match color {
            Color::Reset => return Ok(()),
            Color::Rgb(red, green, blue) => return self.queue(format_args!(";{};2;{red};{green};{blue}", base + 8)),
            Color::Indexed(index) => return self.queue(format_args!(";{};5;{index}", base + 8)),
            Color::Black => 0,
            Color::Red => 1,
            Color::Green => 2,
            Color::Yellow => 3,
            Color::Blue => 4,
            Color::Magenta => 5,
            Color::Cyan => 6,
            Color::Gray => 7,
            Color::DarkGray => 60,
            Color::LightRed => 61,
            Color::LightGreen => 62,
            Color::LightYellow => 63,
            Color::LightBlue => 64,
            Color::LightMagenta => 65,
            Color::LightCyan => 66,
            Color::White => 67,
        };
        self.queue(format_args!(";{}", base + offset))
    }

    fn queue_style(&mut self, cell: &Cell) -> Result {
        self.queue(format_args!("\x1b[0"))?;
        for (_, code) in MODIFIERS.iter().filter(|(modifier, _)| cell.modifier.contains(*modifier)) {
            self.queue(format_args!(";{code}"))?;
        }
        self.queue_color(cell.fg, 30)?;
        self.queue_color(cell.bg, 40)?;
        self.queue(format_args!("m"))
    }
}

impl Backend for PaneBackend {
    type Error = Error;

    fn draw<'a, I: Iterator<Item = (u16, u16, &'a Cell)>>(&mut self, changes: I) -> Result {
        let (mut next, mut style) = (None, None);
        for (x, y, cell) in changes {
            if next != Some((x, y)) {
                self.set_cursor_position((x, y))?;
            }
            if style.replace((cell.fg, cell.bg, cell.modifier)) != Some((cell.fg, cell.bg, cell.modifier)) {
                self.queue_style(cell)?;
            }
            self.unsent.push_str(cell.symbol());
            // Only ASCII is sure to be one column wide.
            next = (cell.symbol().len() == 1).then_some((x + 1, y));
        }
        self.queue(format_args!("\x1b[0m"))
    }

    fn hide_cursor(&mut self) -> Result {
        self.queue(format_args!("\x1b[?25l"))
    }

    fn show_cursor(&mut self) -> Result {
        self.queue(format_args!("\x1b[?25h"))
    }

    fn get_cursor_position(&mut self) -> Result<Position> {
        Ok(self.cursor)
    }

    fn set_cursor_position<P: Into<Position>>(&mut self, position: P) -> Result {
        self.cursor = position.into();
        let Position { x, y } = self.cursor;
        self.queue(format_args!("\x1b[{};{}H", y + 1, x + 1))
    }

    fn clear(&mut self) -> Result {
        self.clear_region(ClearType::All)
    }

    fn clear_region(&mut self, region: ClearType) -> Result {
        let erase = match region {
            ClearType::All => "2J",
            ClearType::AfterCursor => "J",
            ClearType::BeforeCursor => "1J",
            ClearType::CurrentLine => "2K",
            ClearType::UntilNewLine => "K",
        };
        self.queue(format_args!("\x1b[{erase}"))
    }

    fn size(&self) -> Result<Size> {
        ui::size(self.pane).map(Size::from)
    }

    fn window_size(&mut self) -> Result<WindowSize> {
        Ok(WindowSize { columns_rows: self.size()?, pixels: Size::ZERO })
    }

    fn flush(&mut self) -> Result {
        let frame = format!("\x1b[?2026h{}\x1b[?2026l", std::mem::take(&mut self.unsent));
        frame.as_bytes().chunks(WRITE_BYTES).try_for_each(|bytes| ui::write(self.pane, bytes))
    }
}
