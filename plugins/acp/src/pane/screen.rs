//! Turns rows into what to write to the pane. No I/O happens here.
//!
//! Invariant: a row that leaves the top goes into the pane's own history, once, so the wheel, copy mode and search
//! work there as they do anywhere.

use std::fmt::Write;

use super::rows::Row;

/// What a pane is showing.
#[derive(Default)]
pub struct Screen {
    rows: Vec<Row>,
    cursor: (usize, usize),
}

impl Screen {
    pub const RESET: &str = "\x1b[H\x1b[2J\x1b[3J";

    /// Shows `rows`, one for each of the pane's, with `departing` pushed into history above them.
    pub fn update(&mut self, departing: &[Row], rows: Vec<Row>, cursor: (usize, usize)) -> String {
        let mut first = self.rows.iter().zip(&rows).take_while(|(old, new)| old == new && departing.is_empty()).count();
        if first == rows.len() && cursor == self.cursor {
            return String::new();
        }
        while first > 0 && first < rows.len() && rows[first - 1].continues {
            first -= 1;
        }
        let mut out = String::from("\x1b[?2026h");
        if first < rows.len() {
            write!(out, "\x1b[{}H\x1b[J\x1b[?7l", first + 1).ok();
        }
        let (mut changed, mut was_continued) = (departing.iter().chain(&rows[first..]).peekable(), false);
        while let Some(row) = changed.next() {
            // Wrapping is on only where it is wanted, so a glyph wider than was thought cannot shift the rows below.
            out += if row.continues && !was_continued { "\x1b[?7h" } else { "" };
            out += &row.ansi;
            out += "\x1b[0m";
            if !row.continues && changed.peek().is_some() {
                out += if was_continued { "\x1b[?7l\r\n" } else { "\r\n" };
            }
            was_continued = row.continues;
        }
        write!(out, "\x1b[{};{}H\x1b[?2026l", cursor.0 + 1, cursor.1 + 1).ok();
        (self.rows, self.cursor) = (rows, cursor);
        out
    }
}
