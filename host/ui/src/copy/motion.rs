//! vi's motions through text. A word goes on across a soft wrap.

use super::text::{cell_at, last_line, logical_line};
use lockpane_system::config::CopyCommand;
use lockpane_term::{Line, Point, Terminal};

const BRACKETS: [[char; 2]; 3] = [['(', ')'], ['[', ']'], ['{', '}']];

/// One motion reads no more cells than this, so that it cannot hold up the session.
const MAX_STEPS: usize = 2_000_000;

/// A paragraph motion reads no more lines than this, for the same reason. It is twice the default history.
const MAX_PARAGRAPH_LINES: u64 = 20_000;

/// Returns `None` if the command is not a motion through text.
pub fn target(terminal: &Terminal, from: Point, command: CopyCommand, count: u32) -> Option<Point> {
    use CopyCommand as C;
    let mut walk = Walk::new(terminal, from);
    let by_spaces = matches!(command, C::NextBigWord | C::PreviousBigWord | C::BigWordEnd);
    let (cols, lines) = (terminal.size().cols, logical_line(terminal, from.line));
    let kind = |c: char| if c == ' ' { 0 } else { 1 + u8::from(!by_spaces && (c.is_alphanumeric() || c == '_')) };
    match command {
        C::Left | C::Right => {
            let step = |at: Point, _| match command {
                C::Left => Point { col: cell_at(terminal, Point { col: at.col.saturating_sub(1), ..at }).start, ..at },
                _ => Point { col: cell_at(terminal, at).end.min(cols - 1), ..at },
            };
            return Some((0..count.min(cols.into())).fold(from, step));
        }
        C::LineStart => return Some(lines.start().start()),
        C::FirstCharacter => {
            walk = Walk::new(terminal, lines.start().start());
            while walk.char() == ' ' && !walk.is_at_break() && walk.step(true) {}
        }
        C::LineEnd => {
            walk = Walk::new(terminal, Point { line: *lines.end(), col: u16::MAX });
            walk.index = walk.index.saturating_sub(usize::from(walk.is_at_break()));
        }
        C::NextWord | C::NextBigWord => (0..count).for_each(|_| {
            let own = kind(walk.char());
            while own != 0 && kind(walk.char()) == own && walk.step(true) {}
            while walk.char() == ' ' && walk.step(true) {}
        }),
        C::WordEnd | C::BigWordEnd | C::PreviousWord | C::PreviousBigWord => (0..count).for_each(|_| {
            let forward = matches!(command, C::WordEnd | C::BigWordEnd);
            while walk.step(forward) && walk.char() == ' ' {}
            let own = kind(walk.char());
            while walk.step(forward) {
                if kind(walk.char()) != own {
                    walk.step(!forward);
                    break;
                }
            }
        }),
        C::MatchingBracket => return Some(matching_bracket(walk).unwrap_or(from)),
        C::NextParagraph | C::PreviousParagraph => {
            return Some(paragraph(terminal, from.line, command == C::NextParagraph, count).start());
        }
        _ => return None,
    }
    Some(walk.point())
}

/// One of `f`, `F`, `t` and `T`.
#[derive(Clone, Copy, Debug)]
pub struct Find {
    pub forward: bool,
    /// Whether the motion stops one cell before the character, as `t` does.
    pub short: bool,
}

impl Find {
    pub fn target(self, terminal: &Terminal, from: Point, wanted: char, count: u32, is_repeat: bool) -> Option<Point> {
        let mut walk = Walk::new(terminal, from);
        if self.short && is_repeat {
            walk.step(self.forward);
        }
        for _ in 0..count {
            while (walk.step(self.forward) && !walk.is_at_break()).then_some(walk.char())? != wanted {}
        }
        if self.short {
            walk.step(!self.forward);
        }
        logical_line(terminal, from.line).contains(&walk.line).then(|| walk.point())
    }
}

fn matching_bracket(mut walk: Walk) -> Option<Point> {
    while !BRACKETS.as_flattened().contains(&walk.char()) {
        (!walk.is_at_break() && walk.step(true)).then_some(())?;
    }
    let own = walk.char();
    let pair = BRACKETS.into_iter().find(|pair| pair.contains(&own))?;
    let mut depth = 1;
    while depth > 0 {
        walk.step(own == pair[0]).then_some(())?;
        if pair.contains(&walk.char()) {
            depth += if walk.char() == own { 1 } else { -1 };
        }
    }
    Some(walk.point())
}

fn paragraph(terminal: &Terminal, from: Line, forward: bool, mut count: u32) -> Line {
    let end = if forward { last_line(terminal) } else { terminal.first_line() };
    let (mut line, mut was_blank) = (from, terminal.line_text(from).is_empty());
    while line != end && count > 0 && line.0.abs_diff(from.0) < MAX_PARAGRAPH_LINES {
        line = Line(if forward { line.0 + 1 } else { line.0 - 1 });
        let is_blank = terminal.line_text(line).is_empty();
        count -= u32::from(is_blank && !was_blank);
        was_blank = is_blank;
    }
    line
}

/// Steps through cells, seeing each line break as one space.
struct Walk<'a> {
    terminal: &'a Terminal,
    line: Line,
    /// The column and first character of each cell in `line`. Never empty.
    cells: Vec<(u16, char)>,
    index: usize,
    steps: usize,
}

impl<'a> Walk<'a> {
    fn new(terminal: &'a Terminal, from: Point) -> Self {
        let mut walk = Self { terminal, line: from.line, cells: Vec::new(), index: 0, steps: 0 };
        walk.load(from.line);
        walk.index = walk.cells.partition_point(|&(col, _)| col <= from.col).saturating_sub(1);
        walk
    }

    fn load(&mut self, line: Line) {
        self.line = line;
        self.cells.clear();
        let mut end = (0, 0);
        self.terminal.visit_line(line, |cell| {
            self.cells.push((cell.col, cell.text.chars().next().unwrap_or(' ')));
            if cell.text != " " {
                end = (self.cells.len(), cell.col + u16::from(cell.width));
            }
        });
        if !self.terminal.wrapped(line) || self.cells.is_empty() {
            self.cells.truncate(end.0);
            self.cells.push((end.1, ' '));
        }
    }

    fn char(&self) -> char {
        self.cells[self.index].1
    }

    fn point(&self) -> Point {
        Point { line: self.line, col: self.cells[self.index].0 }
    }

    fn is_at_break(&self) -> bool {
        self.index + 1 == self.cells.len() && !self.terminal.wrapped(self.line)
    }

    /// Returns false at either end of the pane.
    fn step(&mut self, forward: bool) -> bool {
        self.steps += 1;
        match forward {
            _ if self.steps > MAX_STEPS => return false,
            true if self.index + 1 < self.cells.len() => self.index += 1,
            false if self.index > 0 => self.index -= 1,
            true if self.line < last_line(self.terminal) => {
                self.load(Line(self.line.0 + 1));
                self.index = 0;
            }
            false if self.line > self.terminal.first_line() => {
                self.load(Line(self.line.0 - 1));
                self.index = self.cells.len() - 1;
            }
            _ => return false,
        }
        true
    }
}
