//! The emulator through its public interface. In these tests' strings `^` stands for ESC.

mod commands;
mod editing;
mod history;
mod limits;
mod properties;
mod queries;
mod strings;
mod text;

use super::{Line, Link, Options, Size, Style, Terminal};

fn terminal(cols: u16, rows: u16) -> Terminal {
    Terminal::new(Size { cols, rows }, Options::default())
}

fn fed(cols: u16, rows: u16, input: &str) -> Terminal {
    let mut terminal = terminal(cols, rows);
    terminal.write(input);
    terminal
}

type OwnedCell = (u16, String, u8, Style, Option<Link>);

impl Terminal {
    fn write(&mut self, input: &str) {
        self.feed(input.replace('^', "\x1b").as_bytes());
    }

    fn finish_rewrap(&mut self) {
        while self.is_rewrapping() {
            self.continue_rewrap();
        }
    }

    fn ask(&mut self, input: &str) -> String {
        self.write(input);
        String::from_utf8(self.take_replies()).unwrap().replace('\x1b', "^")
    }

    /// The screen's rows joined by `|`.
    fn shown(&self) -> String {
        self.screen_text().join("|")
    }

    fn position(&self) -> (u16, u16) {
        (self.cursor().row, self.cursor().col)
    }

    fn kept_lines(&self) -> impl Iterator<Item = Line> + use<> {
        (self.first_line().0..self.screen_top().0 + u64::from(self.size().rows)).map(Line)
    }

    fn history_text(&self) -> Vec<String> {
        (self.first_line().0..self.screen_top().0).map(|line| self.line_text(Line(line))).collect()
    }

    fn all_text(&self) -> String {
        self.text_between(Line(0).start(), Line(u64::MAX).start()).trim_end().into()
    }

    fn cells(&self, line: Line) -> Vec<OwnedCell> {
        let mut cells = Vec::new();
        self.visit_line(line, |it| cells.push((it.col, it.text.into(), it.width, it.style, it.link.cloned())));
        cells
    }
}
