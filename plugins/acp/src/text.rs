//! Keeps what an agent or a pane wrote as text, and within bounds.

/// Without control characters, or those that reorder or hide text. Line breaks stay, and a tab is four spaces.
pub fn plain(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => kept.push(c),
            '\t' => kept.push_str("    "),
            '\r' | '\u{200b}' | '\u{feff}' => {}
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' => kept.push('\u{fffd}'),
            '\u{e0000}'..='\u{e007f}' => {}
            _ if c.is_control() => kept.push('\u{fffd}'),
            _ => kept.push(c),
        }
    }
    kept
}

/// One plain line of about `bytes` at most.
pub fn brief(text: &str, bytes: usize) -> String {
    let text = text.trim();
    let start = head(text, bytes);
    let line = plain(start).split_whitespace().collect::<Vec<_>>().join(" ");
    if start.len() < text.len() { line + "…" } else { line }
}

pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// `text` in parts of at most `bytes`, which is 4 or more.
pub fn parts(mut text: &str, bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (part, rest) = text.split_at(text.floor_char_boundary(bytes));
        text = rest;
        (!part.is_empty()).then_some(part)
    })
}

pub fn random() -> u64 {
    getrandom::u64().expect("the host supplies random numbers")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_would_act_on_is_left() {
        assert_eq!(plain("a\x1b]52;c;x\x07\r\n\u{9b}2J\u{202e}b"), "a\u{fffd}]52;c;x\u{fffd}\n\u{fffd}2J\u{fffd}b");
        assert_eq!(brief(" one\n two é three", 11), "one two é…");
        assert_eq!((head("éé", 3), tail("éé", 3)), ("é", "é"));
        assert_eq!(parts("aéééb", 4).collect::<Vec<_>>(), ["aé", "éé", "b"]);
    }
}
