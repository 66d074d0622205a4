//! Works out which lines some input would enter, however many pieces they arrive in.

use lockpane_session::{Input, Lines, TypedLine};
use lockpane_term::InputModes;

/// Past this size, the text of an unfinished line is dropped, and it is only known to be long.
const MAX_LINE_BYTES: usize = 64 << 10;

pub(super) fn size(input: &Input) -> usize {
    match input {
        Input::Text(text) => text.len(),
        Input::Paste(bytes) => bytes.len(),
        Input::Key(_) => 1,
    }
}

pub(super) fn spelled(input: &Input) -> String {
    match input {
        Input::Text(text) => text.clone(),
        Input::Paste(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Input::Key(key) => key.text().unwrap_or_else(|| format!("<{}>", key.chord())),
    }
}

/// Follows only the editing that every line editor does alike. Any other key makes the line uncertain.
pub(super) fn form(before: &TypedLine, inputs: &[Input], bracketed_paste: bool) -> Lines {
    let mut formed = Lines { entered: None, left: before.clone() };
    for input in inputs {
        let mut bytes = Vec::new();
        input.encode(&InputModes::default(), &mut bytes);
        // A line break in a bracketed paste should wait for Enter, but only the pane claims that the mode is on. So the
        // line is judged now, and again at Enter.
        let keeps_line = bracketed_paste && matches!(input, Input::Paste(_));
        let text = String::from_utf8_lossy(&bytes);
        let mut has_break = false;
        let mut rest = &text[..];
        while let Some(c) = rest.chars().next() {
            let moves = moving_key_length(rest);
            rest = &rest[moves.unwrap_or(c.len_utf8())..];
            let line = &mut formed.left;
            match c {
                '\r' | '\n' if keeps_line => {
                    line.text.push('\n');
                    has_break = true;
                }
                '\r' | '\n' => enter(&mut formed, true),
                c if !c.is_control() || keeps_line && c == '\t' => line.text.push(c),
                '\x03' if !keeps_line => *line = TypedLine::default(),
                '\x15' if !keeps_line && !line.uncertain && !line.text.contains('\n') => line.text.clear(),
                '\x7f' if !keeps_line && line.text.ends_with(|c: char| c.is_ascii()) => drop(line.text.pop()),
                '\x04' | '\x0c' | '\x1a' | '\x7f' if line.text.is_empty() && !line.uncertain => {}
                _ => {
                    line.uncertain = true;
                    // Line editors bind some keys to running the line, or the substitutions in it.
                    if moves.is_none() {
                        enter(&mut formed, false);
                    }
                }
            }
        }
        if has_break {
            enter(&mut formed, false);
        }
    }
    if formed.left.text.len() > MAX_LINE_BYTES {
        formed.left = TypedLine { text: String::new(), uncertain: true };
    }
    formed
}

/// The length of the key at the start of `rest`, if it only moves, deletes or recalls.
fn moving_key_length(rest: &str) -> Option<usize> {
    match rest.as_bytes() {
        [b'\x1b'] => Some(1),
        [first, ..] if b"\x01\x02\x06\x08\t\x0b\x0c\x0e\x10\x15\x17\x7f".contains(first) => Some(1),
        // No other sequence is accepted, because `CSI u`, `CSI 27;...~` and `SS3 M` can each spell Enter.
        [b'\x1b', b'[' | b'O', b'A'..=b'D' | b'F' | b'H', ..] => Some(3),
        [b'\x1b', b'[', b'1'..=b'6', b'~', ..] => Some(4),
        _ => None,
    }
}

fn enter(lines: &mut Lines, clears: bool) {
    // Otherwise a run of such keys or pastes would repeat the line once for each.
    if let Some(script) =
        lines.entered.as_mut().filter(|script| !clears && (script.uncertain || script.text.len() > MAX_LINE_BYTES))
    {
        script.uncertain = true;
        return;
    }
    let line = if clears { std::mem::take(&mut lines.left) } else { lines.left.clone() };
    match &mut lines.entered {
        _ if line == TypedLine::default() => {}
        Some(script) => {
            script.text.extend(["\n", &line.text]);
            script.uncertain |= line.uncertain;
        }
        None => lines.entered = Some(line),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use lockpane_term::input::Chord;

    /// Each piece is sent by itself. `<Name>` is a key and `[text]` a paste.
    fn entered(pieces: &[&str], bracketed: bool) -> Vec<(String, bool)> {
        let mut line = TypedLine::default();
        let mut scripts = Vec::new();
        for piece in pieces {
            let input = match piece.as_bytes() {
                [b'<', name @ .., b'>'] => Input::Key(str::from_utf8(name).unwrap().parse::<Chord>().unwrap().into()),
                [b'[', text @ .., b']'] => Input::Paste(text.to_vec()),
                _ => Input::Text(piece.to_string()),
            };
            let formed = form(&line, &[input], bracketed);
            scripts.extend(formed.entered.map(|script| (script.text, script.uncertain)));
            line = formed.left;
        }
        scripts
    }

    #[test]
    fn input_is_judged_as_the_line_that_it_forms() {
        type Entered<'a> = &'a [(&'a str, bool)];
        let cases: [(&str, &[&str], Entered); 12] = [
            ("in pieces", &["ma", "ke", "<Space>", "x", "<Enter>"], &[("make x", false)]),
            ("not yet entered", &["make"], &[]),
            ("an empty line", &["<Enter>"], &[]),
            ("several lines at once", &["cd a\nls\rpw"], &[("cd a\nls", false)]),
            ("other spellings of Enter", &["a", "<C-j>", "b", "<C-m>"], &[("a", false), ("b", false)]),
            ("backspace", &["lsx", "<BSpace>", "\r"], &[("ls", false)]),
            ("cleared", &["junk", "<C-u>", "a\r", "junk", "<C-c>", "b\r"], &[("a", false), ("b", false)]),
            ("moved within", &["s", "<Home>", "l", "<Enter>"], &[("sl", true)]),
            ("recalled", &["<C-p>", "<Enter>"], &[("", true)]),
            ("run by another key", &["ls", "<C-o>"], &[("ls", true)]),
            ("Enter in the kitty protocol", &["ls", "\x1b[13u"], &[("ls", true)]),
            ("a plain paste", &["[a\nb]", "<Enter>"], &[("a", false), ("b", false)]),
        ];
        for (case, pieces, expected) in cases {
            let expected: Vec<_> = expected.iter().map(|&(text, uncertain)| (text.to_owned(), uncertain)).collect();
            assert_eq!(entered(pieces, false), expected, "{case}");
        }
    }

    #[test]
    fn a_bracketed_paste_is_judged_when_pasted_and_again_with_what_follows() {
        assert_eq!(entered(&["[a\nb]", "c\r"], true), [("a\nb".to_owned(), false), ("a\nbc".to_owned(), false)]);
    }
}
