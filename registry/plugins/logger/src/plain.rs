//! Turns what a program writes into the lines that it leaves on the screen.
//!
//! Only movement within a line is followed, which is enough for shells and progress bars. What full-screen programs
//! draw is left out, as it is from a pane's history.

use vte::{Params, Parser, Perform};

/// A longer line is broken, so that one with no end cannot fill the plugin's memory.
const MAX_LINE_CHARS: usize = 16 << 10;

/// A sequence moves the cursor no farther than across the widest pane.
const MAX_STEP: usize = 2000;

#[derive(Default)]
pub struct Plain {
    parser: Parser,
    lines: Lines,
}

#[derive(Default)]
struct Lines {
    finished: String,
    line: Vec<char>,
    col: usize,
    is_full_screen: bool,
}

impl Plain {
    pub fn new(is_full_screen: bool) -> Self {
        Self { parser: Parser::default(), lines: Lines { is_full_screen, ..Lines::default() } }
    }

    /// Returns the lines that these bytes finish. They may be cut anywhere.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        self.parser.advance(&mut self.lines, bytes);
        std::mem::take(&mut self.lines.finished)
    }

    /// Returns the unfinished line, and forgets any unfinished sequence. It also forgets a full-screen program, whose
    /// end may be among the bytes that were missed.
    pub fn finish(&mut self) -> String {
        (self.parser, self.lines.is_full_screen) = (Parser::default(), false);
        if self.lines.line.iter().any(|c| *c != ' ') {
            self.lines.end_line();
        }
        std::mem::take(&mut self.lines.finished)
    }
}

impl Lines {
    fn end_line(&mut self) {
        self.finished.push_str(String::from_iter(self.line.drain(..)).trim_end());
        self.finished.push('\n');
        self.col = 0;
    }
}

impl Perform for Lines {
    fn print(&mut self, c: char) {
        if self.is_full_screen || c.is_control() && c != '\t' {
            return;
        }
        if self.col >= MAX_LINE_CHARS {
            self.end_line();
        }
        self.line.resize(self.line.len().max(self.col + 1), ' ');
        self.line[self.col] = c;
        self.col += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            _ if self.is_full_screen => {}
            b'\n' => self.end_line(),
            b'\r' => self.col = 0,
            b'\x08' => self.col = self.col.saturating_sub(1),
            b'\t' => self.print('\t'),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _: bool, byte: u8) {
        // This is `reset`, which people run after a full-screen program has been killed.
        self.is_full_screen &= (intermediates, byte) != (b"", b'c');
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: char) {
        let number = params.iter().next().map_or(0, |param| usize::from(param[0]));
        let (step, at) = (number.clamp(1, MAX_STEP), self.col.min(self.line.len()));
        let (end, is_screen_mode) = ((at + step).min(self.line.len()), |it: &[u16]| matches!(it, [47 | 1047 | 1049]));
        match (intermediates, action) {
            (b"?", 'h' | 'l') if params.iter().any(is_screen_mode) => self.is_full_screen = action == 'h',
            _ if self.is_full_screen || !intermediates.is_empty() => {}
            (_, 'C') => self.col = (self.col + step).min(MAX_LINE_CHARS),
            (_, 'D') => self.col = self.col.saturating_sub(step),
            (_, 'G') => self.col = step - 1,
            (_, 'K' | 'J') if number == 0 => self.line.truncate(at),
            (_, 'K') if number == 1 => self.line.iter_mut().take(at + 1).for_each(|c| *c = ' '),
            (_, 'K') => self.line.clear(),
            (_, 'P') => drop(self.line.drain(at..end)),
            (_, 'X') => self.line[at..end].fill(' '),
            (_, '@') if self.line.len() < MAX_LINE_CHARS => drop(self.line.splice(at..at, vec![' '; step])),
            (_, 'H' | 'f' | 'A' | 'B' | 'E' | 'F') if !self.line.is_empty() => self.end_line(),
            _ => {}
        }
    }
}

#[test]
fn the_text_is_what_the_screen_showed_wherever_the_bytes_are_cut() {
    let cases = [
        ("colours and titles", "\x1b]0;title\x07\x1b[1;31mé日\x1b[m\tb\r\n", "é日\tb\n"),
        ("a progress bar", " 10%\r 55%\r\x1b[Kdone\r\n", "done\n"),
        ("an edited command", "$ ecoh\x08\x08\x1b[Kho b\x1b[D\x1b[2@a \r\n", "$ echo a b\n"),
        ("a full-screen program", "one\r\n\x1b[?1049h~\r\n~\x1b[?1049ltwo\r\n", "one\ntwo\n"),
        ("one that is killed", "\x1b[?1049h~\r\n\x1bcafter\r\n", "after\n"),
        ("an unfinished line", "a\r\n\r\n$ ", "a\n\n$\n"),
    ];
    for (case, output, expected) in cases {
        for length in [1, 3, 1000] {
            let mut plain = Plain::default();
            let text: String = output.as_bytes().chunks(length).map(|bytes| plain.feed(bytes)).collect();
            assert_eq!(text + &plain.finish(), expected, "{case}, in pieces of {length}");
        }
    }
    let mut plain = Plain::new(true);
    assert_eq!(plain.feed(b"~\r\n") + &plain.finish() + &plain.feed(b"after a gap\r\n"), "after a gap\n");
    assert_eq!(Plain::default().feed(&[b'x'; MAX_LINE_CHARS + 1]).len(), MAX_LINE_CHARS + 1);
}
