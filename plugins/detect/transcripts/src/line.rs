//! Gathers one line of JSON, keeping only the start of each long string. No I/O.
//!
//! A record may hold a screenshot or a tool's whole output beside the few words that are wanted from it.

/// Of one string: while the line is short, and after that.
const MAX_STRING_BYTES: [usize; 2] = [32 << 10, 1 << 10];
const SHORT_LINE_BYTES: usize = 256 << 10;

/// A line that is longer even when cut down is passed over.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// The longest that one character can be: a pair of `\uXXXX` escapes.
const MAX_CHARACTER_BYTES: usize = 12;

#[derive(Debug, Default)]
pub struct Line {
    pub bytes: Vec<u8>,
    string: Option<OpenString>,
}

#[derive(Debug)]
struct OpenString {
    /// Where its opening quote is.
    start: usize,
    is_after_backslash: bool,
    is_cut: bool,
}

impl Line {
    /// Returns false if the line has grown too long to be of use.
    pub fn extend(&mut self, mut rest: &[u8]) -> bool {
        while !rest.is_empty() && self.bytes.len() <= MAX_LINE_BYTES {
            let Some(string) = &mut self.string else {
                let quote = rest.iter().position(|&byte| byte == b'"');
                let (plain, after) = rest.split_at(quote.map_or(rest.len(), |at| at + 1));
                self.bytes.extend(plain);
                let opened = OpenString { start: self.bytes.len() - 1, is_after_backslash: false, is_cut: false };
                (self.string, rest) = (quote.map(|_| opened), after);
                continue;
            };
            let end = rest.iter().position(|&byte| {
                let is_escaped = string.is_after_backslash;
                string.is_after_backslash = byte == b'\\' && !is_escaped;
                byte == b'"' && !is_escaped
            });
            let text = &rest[..end.unwrap_or(rest.len())];
            let allowed = MAX_STRING_BYTES[usize::from(string.start > SHORT_LINE_BYTES)];
            let room = string.start + allowed - self.bytes.len();
            string.is_cut |= text.len() > room;
            self.bytes.extend(&text[..text.len().min(room)]);
            rest = end.map_or(&[], |end| &rest[end + 1..]);
            if end.is_some() {
                self.close_string();
            }
        }
        self.bytes.len() <= MAX_LINE_BYTES
    }

    /// A cut may have fallen inside a character or an escape, so the string is shortened until it is whole.
    fn close_string(&mut self) {
        self.bytes.push(b'"');
        let Some(OpenString { start, is_cut: true, .. }) = self.string.take() else { return };
        for _ in 0..MAX_CHARACTER_BYTES {
            if serde_json::from_slice::<String>(&self.bytes[start..]).is_ok() {
                return;
            }
            self.bytes.remove(self.bytes.len() - 2);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn a_long_string_is_cut_between_characters_and_the_rest_of_the_line_is_kept() {
        for unit in ["x", "世", r"\\", r#"\""#, r"\ud83d\ude00"] {
            for (offset, piece) in (0..MAX_CHARACTER_BYTES).zip([1, 7, 4096].into_iter().cycle()) {
                let long = " ".repeat(offset) + &unit.repeat(40_000 / unit.len());
                let text = format!(r#"{{"long":"{long}","after":"a \"b\" \\"}}"#);
                let mut line = Line::default();
                assert!(text.as_bytes().chunks(piece).all(|bytes| line.extend(bytes)));
                let (kept, whole): (Value, Value) =
                    (serde_json::from_slice(&line.bytes).unwrap(), serde_json::from_str(&text).unwrap());
                assert!(line.bytes.len() < 33 << 10 && kept["after"] == whole["after"], "{unit} at {offset}");
                assert!(whole["long"].as_str().unwrap().starts_with(kept["long"].as_str().unwrap()));
            }
        }
    }
}
