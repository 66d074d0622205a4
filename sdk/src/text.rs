//! Make text from a file, a pane or an agent safe to show.

/// More of one line than any screen shows; a minified file can be a single line of megabytes.
pub const MAX_LINE_CHARS: usize = 1000;

/// One line, cut at [`MAX_LINE_CHARS`], with whatever could move the cursor, reorder the line or hide in it spelled out.
pub fn plain(text: &str) -> String {
    let (mut shown, mut chars) = (String::new(), text.chars());
    for c in chars.by_ref().take(MAX_LINE_CHARS) {
        if c == '\t' { shown.push_str("    ") } else { push_visibly(&mut shown, c) }
    }
    shown.extend(chars.next().map(|_| '…'));
    shown
}

/// The same for any number of lines of any length, whose tabs are kept. With `keeps_crlf`, so are their endings.
pub fn plain_lines(text: &str, keeps_crlf: bool) -> String {
    let (mut shown, mut chars) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(c) = chars.next() {
        match c {
            '\r' if chars.peek() == Some(&'\n') => shown.extend(keeps_crlf.then_some(c)),
            '\t' | '\n' => shown.push(c),
            _ => push_visibly(&mut shown, c),
        }
    }
    shown
}

fn push_visibly(shown: &mut String, c: char) {
    match c {
        '\x1b' => shown.push_str("\\e"),
        '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}' => shown.extend(c.escape_default()),
        '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{e0000}'..='\u{e007f}' => {
            shown.extend(c.escape_default())
        }
        c if c.is_control() => shown.extend(c.escape_default()),
        c => shown.push(c),
    }
}
