//! Styled text, laid out in rows of a pane. No I/O happens here.
//!
//! Invariant: the only escape sequences in a row are the styles that are set here.

use std::fmt::Write;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::text::plain;

/// A set of SGR attributes, and one of the terminal's own colours so that any theme suits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Style {
    attributes: u16,
    color: u8,
}

impl Style {
    pub const PLAIN: Self = Self::color(0);
    pub const BOLD: Self = Self::attribute(1);
    pub const DIM: Self = Self::attribute(2);
    pub const ITALIC: Self = Self::attribute(3);
    pub const UNDERLINED: Self = Self::attribute(4);
    pub const STRUCK: Self = Self::attribute(9);
    pub const RED: Self = Self::color(31);
    pub const GREEN: Self = Self::color(32);
    pub const YELLOW: Self = Self::color(33);
    pub const BLUE: Self = Self::color(34);
    pub const CYAN: Self = Self::color(36);

    const fn attribute(code: u8) -> Self {
        Self { attributes: 1 << code, color: 0 }
    }

    const fn color(color: u8) -> Self {
        Self { attributes: 0, color }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            attributes: self.attributes | other.attributes,
            color: if other.color == 0 { self.color } else { other.color },
        }
    }
}

pub type Span<'a> = (Style, &'a str);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub ansi: String,
    /// The terminal is left to wrap it into the next, so that the two are copied as one line.
    pub continues: bool,
    pub width: usize,
    style: Style,
}

impl Row {
    /// Cut to `width`.
    pub fn of(spans: &[Span], width: usize) -> Self {
        let mut row = Self::default();
        for (style, text) in spans {
            for glyph in plain(text).replace('\n', " ").graphemes(true) {
                if row.width + glyph.width() > width {
                    return row;
                }
                row.push(*style, glyph);
            }
        }
        row
    }

    fn push(&mut self, style: Style, text: &str) {
        if std::mem::replace(&mut self.style, style) != style {
            let codes =
                (1..10).filter(|code| style.attributes & 1 << code != 0).chain(Some(style.color).filter(|&it| it != 0));
            self.ansi += "\x1b[0";
            codes.for_each(|code| write!(self.ansi, ";{code}").unwrap_or_default());
            self.ansi += "m";
        }
        self.ansi += text;
        self.width += text.width();
    }
}

/// Breaks between words. `first` and `rest` are the margins of the first row and of the others.
pub fn wrap(first: &[Span], rest: &[Span], spans: &[Span], width: usize) -> Vec<Row> {
    let margin = Row::of(rest, width / 2);
    let (mut rows, mut row) = (Vec::new(), Row::of(first, width / 2));
    for &(style, text) in spans {
        for piece in plain(text).split_inclusive([' ', '\n']) {
            let word = piece.trim_end_matches([' ', '\n']);
            if row.width + word.width() > width && margin.width + word.width() <= width {
                rows.push(std::mem::replace(&mut row, margin.clone()));
            }
            for glyph in word.graphemes(true) {
                if row.width + glyph.width() > width {
                    // A word longer than a row is likely a path or an address, which a margin would break.
                    rows.push(Row { continues: true, ..std::mem::take(&mut row) });
                }
                row.push(style, glyph);
            }
            match piece.as_bytes().last() {
                Some(b'\n') => rows.push(std::mem::replace(&mut row, margin.clone())),
                Some(b' ') if row.width < width => row.push(style, " "),
                _ => {}
            }
        }
    }
    rows.push(row);
    rows
}

/// Keeps every space, and adds nothing that would be copied with it.
pub fn verbatim(style: Style, text: &str, width: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    for line in plain(text).lines() {
        let mut row = Row::default();
        for glyph in line.graphemes(true) {
            if row.width + glyph.width() > width {
                rows.push(Row { continues: true, ..std::mem::take(&mut row) });
            }
            row.push(style, glyph);
        }
        rows.push(row);
    }
    rows
}

/// Without their styles.
#[cfg(test)]
pub fn as_text(rows: &[Row]) -> String {
    let bare = |row: &Row| {
        let mut parts = row.ansi.split('\x1b');
        let text: String = parts.next().into_iter().chain(parts.map(|part| part.split_once('m').unwrap().1)).collect();
        text.trim_end().to_owned() + if row.continues { "↩" } else { "" }
    };
    rows.iter().map(bare).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_breaks_between_words_and_a_long_word_is_left_to_the_terminal() {
        let cases = [
            ("one two three", "> one two\n  three"),
            ("a\nb", "> a\n  b"),
            ("/a/very/long/path x", "> /a/very/↩\nlong/path\n  x"),
            ("日本語の文章です", "> 日本語の↩\n文章です"),
            ("\x1b[31mred", "> \u{fffd}[31mred"),
        ];
        for (text, expected) in cases {
            let rows = wrap(&[(Style::BOLD, "> ")], &[(Style::PLAIN, "  ")], &[(Style::RED, text)], 10);
            assert_eq!(as_text(&rows), expected);
            assert!(rows.iter().all(|row| row.width <= 10), "{text}");
        }
    }
}
