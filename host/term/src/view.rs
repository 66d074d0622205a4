//! Reading a terminal: its state, its lines and its commands. A line that is not kept reads as empty.

use serde::{Deserialize, Serialize};

use crate::grid::cell::Cell;
use crate::screen::Modes;
use crate::{Color, CommandBlock, Cwd, InputModes, Line, Link, Point, PromptInput, Size, Style, Terminal};

/// The shapes are in the order of DECSCUSR's numbers, so `shape as u8` is its parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum CursorShape {
    #[default]
    Default,
    BlinkingBlock,
    SteadyBlock,
    BlinkingUnderline,
    SteadyUnderline,
    BlinkingBar,
    SteadyBar,
}

impl CursorShape {
    pub(super) fn from_number(number: u16) -> Option<Self> {
        use CursorShape::*;
        let shapes = [Default, BlinkingBlock, SteadyBlock, BlinkingUnderline, SteadyUnderline, BlinkingBar, SteadyBar];
        shapes.get(usize::from(number)).copied()
    }
}

/// The row and column count from 0, at the top left of the screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub row: u16,
    pub col: u16,
    pub visible: bool,
    pub shape: CursorShape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CellView<'a> {
    pub col: u16,
    /// One grapheme, with no control character. A blank is a space.
    pub text: &'a str,
    /// 1 or 2.
    pub width: u8,
    pub style: Style,
    pub link: Option<&'a Link>,
}

impl Terminal {
    pub fn size(&self) -> Size {
        self.screen.size()
    }

    pub fn cursor(&self) -> Cursor {
        Cursor {
            row: self.screen.cursor.row as u16,
            col: self.screen.cursor.col as u16,
            visible: self.screen.modes.contains(Modes::CURSOR_VISIBLE),
            shape: self.protocols.cursor_shape,
        }
    }

    pub fn input_modes(&self) -> InputModes {
        let on = |mode| self.screen.modes.contains(mode);
        InputModes {
            application_cursor: on(Modes::APPLICATION_CURSOR),
            application_keypad: on(Modes::APPLICATION_KEYPAD),
            backarrow_sends_bs: on(Modes::BACKARROW_SENDS_BS),
            newline: on(Modes::NEWLINE),
            bracketed_paste: on(Modes::BRACKETED_PASTE),
            focus_events: on(Modes::FOCUS_EVENTS),
            alternate_scroll: on(Modes::ALTERNATE_SCROLL) && self.alternate_screen(),
            kitty_flags: self.kitty_flags(),
            modify_other_keys: self.protocols.modify_other_keys,
            mouse_tracking: self.protocols.mouse_tracking,
            mouse_encoding: self.protocols.mouse_encoding,
        }
    }

    /// The title is bounded in length, and holds no control character.
    pub fn title(&self) -> &str {
        self.titles.window()
    }

    /// The folder that the shell last reported.
    pub fn cwd(&self) -> Option<&Cwd> {
        self.location.cwd.as_ref()
    }

    /// The name of the innermost shell, if it has given one.
    pub fn shell(&self) -> Option<&str> {
        self.screen.commands.shell()
    }

    pub fn alternate_screen(&self) -> bool {
        self.screen.is_alternate()
    }

    pub fn reverse_video(&self) -> bool {
        self.screen.modes.contains(Modes::REVERSE_VIDEO)
    }

    /// The program is part way through a frame (mode 2026), which should not be shown yet.
    pub fn synchronized(&self) -> bool {
        self.screen.modes.contains(Modes::SYNCHRONIZED)
    }

    /// How many synchronized updates have ended.
    pub fn completed_updates(&self) -> u64 {
        self.completed_updates
    }

    /// Grows whenever anything visible may have changed.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Grows whenever the screen's cells may have been written, but not for the cursor, modes, palette or title.
    pub fn text_revision(&self) -> u64 {
        self.screen.clock
    }

    /// The oldest line kept. The alternate screen has no history.
    pub fn first_line(&self) -> Line {
        self.screen.lines().first()
    }

    pub fn screen_top(&self) -> Line {
        self.screen.history.end()
    }

    /// Grows whenever a number may have come to mean another line. A reader that takes history a page at a time must
    /// then begin again.
    pub fn history_epoch(&self) -> u64 {
        self.screen.history_epoch
    }

    /// Resizing a long history can add a large amount to the number of every line, and this is the total so far. To
    /// keep a place near the screen across a resize, keep it with this subtracted.
    pub fn line_offset(&self) -> u64 {
        self.screen.line_offset
    }

    /// Within one terminal and size, lines with equal stamps look the same, wherever they have scrolled to.
    pub fn line_stamp(&self, line: Line) -> u64 {
        const IN_HISTORY: u64 = 1 << 63;
        const LINE_BITS: u32 = 44;
        const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
        let lines = self.screen.lines();
        let content = match lines.on_screen(line) {
            Some(row) => row.stamp,
            None if (lines.first()..lines.end()).contains(&line) => {
                IN_HISTORY | (self.screen.history_epoch << LINE_BITS) | (line.0 & ((1 << LINE_BITS) - 1))
            }
            None => return 0,
        };
        content.wrapping_add(self.colors.epoch.wrapping_mul(SCATTER))
    }

    /// Whether the text of `line` goes on in the next.
    pub fn wrapped(&self, line: Line) -> bool {
        self.screen.lines().wrapped(line)
    }

    /// Visits cells from the left with no gaps; any after the last are blank in the default style. Colours that the
    /// program has redefined arrive as their new values.
    pub fn visit_line(&self, line: Line, mut visit: impl FnMut(CellView)) {
        let Some(mut row) = self.screen.lines().row(line) else { return };
        if self.colors.apply(Style::default()).background != Color::Default {
            row.to_mut().pad_to(self.screen.cols);
        }
        let mut buffer = [0; 4];
        for (span, pen) in row.spans(0..self.screen.cols) {
            let (style, link) = (self.colors.apply(pen.style()), self.links.get(pen.link));
            for (col, &cell) in span.clone().zip(&row.cells()[span]).filter(|&(_, &cell)| cell != Cell::SPACER) {
                let shown = if col + cell.width() > self.screen.cols { Cell::BLANK } else { cell };
                let text = row.text(shown, &mut buffer);
                visit(CellView { col: col as u16, text, width: shown.width() as u8, style, link });
            }
        }
    }

    /// The text has no trailing spaces.
    pub fn line_text(&self, line: Line) -> String {
        self.screen.lines().line_text(line)
    }

    pub fn screen_text(&self) -> Vec<String> {
        (0..self.screen.rows).map(|row| self.line_text(self.screen_top().below(row))).collect()
    }

    /// The text from `start` up to but not including `end`, with soft wraps joined and no spaces before a line break.
    pub fn text_between(&self, start: Point, end: Point) -> String {
        self.screen.lines().text_between(start, end)
    }

    /// Whether a shell has marked a prompt or command here.
    pub fn has_marks(&self) -> bool {
        self.screen.commands.has_marks()
    }

    /// The latest commands in the order they started. Their lines are the main screen's, and may have left history.
    pub fn commands(&self) -> impl DoubleEndedIterator<Item = CommandBlock> {
        self.screen.commands.records().map(|record| record.block.clone())
    }

    /// The command that was the last to finish.
    pub fn last_command(&self) -> Option<CommandBlock> {
        self.screen.commands.last_finished().map(|record| record.block.clone())
    }

    /// The number that the latest command got. The first gets 1.
    pub fn commands_started(&self) -> u64 {
        self.screen.commands.started()
    }

    /// As much of the command's output as is kept, without the line break that ends it. A block taken before a resize,
    /// or before the command finished, still gives the right text.
    pub fn command_output(&self, block: &CommandBlock) -> String {
        let Some(CommandBlock { output, finished, .. }) = self.screen.commands.get(block.number).map(|it| &it.block)
        else {
            return String::new();
        };
        let end = if *finished { output.end } else { self.screen.main_point() };
        let mut text = self.screen.main_lines().text_between(output.start, end);
        text.truncate(text.trim_end_matches([' ', '\n']).len());
        text
    }

    /// The kept lines on which a prompt starts, oldest first. None while the alternate screen shows.
    pub fn prompt_lines(&self) -> impl DoubleEndedIterator<Item = Line> {
        let first = (!self.alternate_screen()).then(|| self.first_line());
        self.screen.commands.prompt_lines().filter(move |&line| first.is_some_and(|first| line >= first))
    }

    /// Where typed text begins, while a shell is at its prompt.
    pub fn prompt_input(&self) -> Option<PromptInput> {
        self.screen.commands.prompt_input().filter(|_| !self.alternate_screen())
    }

    /// The innermost shell that sends marks has begun a command and not ended it.
    pub fn is_running_command(&self) -> bool {
        self.screen.commands.is_running()
    }

    /// The innermost shell was started by a command, and has finished none of its own.
    pub fn is_in_fresh_shell(&self) -> bool {
        self.screen.commands.is_in_fresh_shell()
    }

    /// The prompt asks for the rest of a command whose first lines have been entered.
    pub fn is_continuing_command(&self) -> bool {
        self.screen.commands.is_continuing()
    }
}
