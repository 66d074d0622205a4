//! Keeps text from a user, pane or plugin as text wherever it is shown.

use std::borrow::Cow;

/// Spells out every character that could move the cursor, reorder the line or hide in it.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unseen) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\x1b' => shown.push_str("\\e"),
            c if is_unseen(c) => shown.extend(c.escape_default()),
            c => shown.push(c),
        }
    }
    shown.into()
}

/// A label: printable, on one line, and cut with an ellipsis after `max_chars`.
pub fn label(text: &str, max_chars: usize) -> String {
    let mut spaced = text.trim().chars().map(|c| if c.is_whitespace() { ' ' } else { c });
    let kept: String = spaced.by_ref().take(max_chars).collect();
    format!("{}{}", printable(&kept), if spaced.next().is_some() { "…" } else { "" })
}

/// A name is shown in narrow columns, and is a folder's name.
pub const MAX_NAME_CHARS: usize = 40;

/// Whether it is safe as a file's name, a TOML key and a word on a screen.
pub fn is_plain_name(name: &str) -> bool {
    let plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    plain && name.len() <= MAX_NAME_CHARS && name.starts_with(|c: char| c.is_ascii_lowercase())
}

/// The joiners U+200C and U+200D are left alone: emoji and several scripts need them.
fn is_unseen(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_direction_characters_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\r\n\u{9b}\u{202e}é👩‍💻"), "a\\e[2J\\r\\n\\u{9b}\\u{202e}é👩‍💻");
    }

    #[test]
    fn a_label_is_one_line_and_shows_where_it_was_cut() {
        assert_eq!(label(" one\ntwo\x07 ", 20), "one two\\u{7}");
        assert_eq!(label("abcdef", 3), "abc…");
    }
}
