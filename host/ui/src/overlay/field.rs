//! One line of text being typed, with the editing keys of a shell.

use ratatui::layout::{Position, Rect};
use unicode_segmentation::UnicodeSegmentation;

use crate::chrome::Canvas;
use lockpane_base::text::printable;
use lockpane_term::input::Key;
use lockpane_term::text_width;

/// No name or pattern is longer than this. The rest of a larger paste is left out.
const MAX_CHARS: usize = 500;

/// The text never holds a control character.
#[derive(Default)]
pub struct Field {
    text: String,
    /// The cursor is a byte offset into `text`.
    cursor: usize,
    extra_room: usize,
}

impl Field {
    /// Returns a field that holds all of `text`, however long, and has the usual room for more.
    pub fn holding(text: &str) -> Self {
        let mut field = Self { extra_room: text.chars().count(), ..Self::default() };
        field.insert(text);
        field
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn insert(&mut self, text: &str) {
        let room = (MAX_CHARS + self.extra_room).saturating_sub(self.text.chars().count());
        let spaced =
            text.trim_matches(['\r', '\n']).chars().take(room).map(|c| if c.is_whitespace() { ' ' } else { c });
        let added = printable(&spaced.collect::<String>()).into_owned();
        self.text.insert_str(self.cursor, &added);
        self.cursor += added.len();
    }

    pub fn key(&mut self, key: &Key) {
        let (before, after) = self.text.split_at(self.cursor);
        let previous = self.cursor - before.graphemes(true).next_back().map_or(0, str::len);
        let next = self.cursor + after.graphemes(true).next().map_or(0, str::len);
        let word = before.trim_end().rfind(' ').map_or(0, |space| space + 1);
        let (cursor, end) = (self.cursor, self.text.len());
        let removed = match key.chord().to_string().as_str() {
            "Left" => previous..previous,
            "Right" | "C-f" => next..next,
            "Home" | "C-a" => 0..0,
            "End" | "C-e" => end..end,
            "BSpace" | "S-BSpace" | "C-h" => previous..cursor,
            "Delete" | "C-d" => cursor..next,
            "C-w" | "M-BSpace" | "C-BSpace" => word..cursor,
            "C-u" => 0..cursor,
            "C-k" => cursor..end,
            _ => return self.insert(&key.text().unwrap_or_default()),
        };
        self.cursor = removed.start;
        self.text.replace_range(removed, "");
    }

    /// Draws the text, scrolled so that the cursor shows.
    pub fn draw(&self, canvas: &mut Canvas, area: Rect) {
        let (mut start, mut width) = (self.cursor, 0);
        for grapheme in self.text[..self.cursor].graphemes(true).rev() {
            if width + text_width(grapheme) >= area.width.into() {
                break;
            }
            (start, width) = (start - grapheme.len(), width + text_width(grapheme));
        }
        canvas.text(area, &self.text[start..]);
        canvas.put_cursor(Position::new(area.x + width as u16, area.y));
    }
}
