//! A few lines of text with a cursor, edited with a shell's keys. No I/O happens here.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::rows::{Row, Style};
use crate::text::plain;

pub const MAX_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Editor {
    text: String,
    cursor: usize,
    /// What was last cut, for `C-y`.
    cut: String,
}

impl Editor {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn set(&mut self, text: &str) {
        (self.text, self.cursor) = (text.into(), text.len());
    }

    pub fn take(&mut self) -> String {
        self.cursor = 0;
        std::mem::take(&mut self.text)
    }

    /// Empties it in a way that `C-y` undoes.
    pub fn discard(&mut self) {
        self.cut = self.take();
    }

    /// False, with nothing changed, if it would then be too long.
    pub fn insert(&mut self, text: &str) -> bool {
        let text = plain(&text.replace("\r\n", "\n").replace('\r', "\n"));
        let fits = self.text.len() + text.len() <= MAX_BYTES;
        if fits {
            self.text.insert_str(self.cursor, &text);
            self.cursor += text.len();
        }
        fits
    }

    /// False if the key does nothing here, as `Up` does on the first line.
    pub fn press(&mut self, key: &str) -> bool {
        let (before, after) = self.text.split_at(self.cursor);
        let left = self.cursor - before.graphemes(true).next_back().map_or(0, str::len);
        let right = self.cursor + after.graphemes(true).next().map_or(0, str::len);
        let word_left = before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len();
        let word_right = self.text.len() - after.trim_start().trim_start_matches(|c: char| !c.is_whitespace()).len();
        let (home, end) = self.line_around(self.cursor);
        match key {
            "Left" | "C-b" => self.cursor = left,
            "Right" | "C-f" => self.cursor = right,
            "C-Left" | "M-Left" | "M-b" => self.cursor = word_left,
            "C-Right" | "M-Right" | "M-f" => self.cursor = word_right,
            "Home" | "C-a" => self.cursor = home,
            "End" | "C-e" => self.cursor = end,
            "Up" | "C-p" if home > 0 => self.move_to_line(home - 1),
            "Down" | "C-n" if end < self.text.len() => self.move_to_line(end + 1),
            "BSpace" | "S-BSpace" | "C-h" => drop(self.remove(left, self.cursor)),
            "Delete" | "C-d" => drop(self.remove(self.cursor, right)),
            "C-w" | "M-BSpace" | "C-BSpace" => self.cut = self.remove(word_left, self.cursor),
            "M-d" => self.cut = self.remove(self.cursor, word_right),
            "C-u" => self.cut = self.remove(home, self.cursor),
            "C-k" => self.cut = self.remove(self.cursor, end.max(right)),
            "C-y" => return self.insert(&self.cut.clone()),
            _ => return false,
        }
        true
    }

    fn remove(&mut self, start: usize, end: usize) -> String {
        self.cursor = start;
        self.text.drain(start..end).collect()
    }

    fn line_around(&self, at: usize) -> (usize, usize) {
        let start = self.text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        (start, self.text[at..].find('\n').map_or(self.text.len(), |newline| at + newline))
    }

    fn move_to_line(&mut self, at: usize) {
        let column = self.text[self.line_around(self.cursor).0..self.cursor].graphemes(true).count();
        let (start, end) = self.line_around(at);
        self.cursor =
            self.text[start..end].grapheme_indices(true).nth(column).map_or(end, |(offset, _)| start + offset);
    }

    /// At most `height` rows around the cursor, and its row and column among them.
    pub fn draw(&self, hint: &str, width: usize, height: usize) -> (Vec<Row>, (usize, usize)) {
        let room = width.saturating_sub(3).max(1);
        let (mut lines, mut used, mut cursor) = (vec![String::new()], 0, None);
        for (at, glyph) in self.text.grapheme_indices(true) {
            if glyph != "\n" && used + glyph.width() > room {
                lines.push(String::new());
                used = 0;
            }
            if at >= self.cursor {
                cursor.get_or_insert((lines.len() - 1, used));
            }
            if glyph == "\n" {
                lines.push(String::new());
                used = 0;
            } else if let Some(line) = lines.last_mut() {
                *line += glyph;
                used += glyph.width();
            }
        }
        let (row, column) = cursor.unwrap_or((lines.len() - 1, used));
        let first = (row + 1).saturating_sub(height.max(1));
        let hint = if self.text.is_empty() { hint } else { "" };
        let rows = lines.iter().enumerate().skip(first).take(height.max(1)).map(|(number, line)| {
            let margin = (Style::BOLD.and(Style::BLUE), if number == 0 { "❯ " } else { "  " });
            Row::of(&[margin, (Style::PLAIN, line), (Style::DIM, hint)], width)
        });
        (rows.collect(), (row - first, column + 2))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_edit_by_glyph_word_and_line() {
        let cases = [
            ("ae\u{301}", "BSpace", "a|"),
            ("one two  ", "C-w", "one |"),
            ("one two", "M-b C-k Home C-y", "two|one "),
            ("long line\r\nab", "Up", "lo|ng line\nab"),
            ("ab\nlong line", "Up C-k", "ab|long line"),
            ("", "Left BSpace Delete C-w C-k Up", "|"),
        ];
        for (text, keys, expected) in cases {
            let mut editor = Editor::default();
            editor.insert(text);
            for key in keys.split(' ') {
                editor.press(key);
            }
            editor.insert("|");
            assert_eq!(editor.text(), expected, "{keys}");
        }
    }
}
