//! Finds where a value ends, through whatever quoting a shell, JSON or SQL has put around it.

use std::ops::Range;

use super::{is_blank, looks, run_end, within};

/// This much of a value is enough to tell what it is.
const SAMPLE_BYTES: usize = 128;

/// Each way to open and close a string, longest first. Those with a backslash are quotes within quotes.
const QUOTES: [(&[u8], &[u8]); 13] = [
    (b"\"\"\"", b"\"\"\""),
    (b"'\"'\"'", b"'\"'\"'"),
    (br"'\\''", br"'\\''"),
    (br"'\''", br"'\''"),
    (b"'''", b"'''"),
    (br#"\\\""#, br#"\\\""#),
    (br#"\""#, br#"\""#),
    (br"\'", br"\'"),
    (b"$'", b"'"),
    (b"$$", b"$$"),
    (b"''", b"''"),
    (b"'", b"'"),
    (b"\"", b"\""),
];

/// Says what ends a value that has no quotes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// A blank or one of a shell's operators ends the value.
    Shell,
    /// Only a blank ends the value.
    Data,
}

pub struct Value {
    /// The range leaves out the value's quotes.
    pub at: Range<usize>,
    pub is_quoted: bool,
}

/// The value at `start`, if its beginning is `wanted`. Only then is it read to its end.
pub fn value_if(
    bytes: &[u8],
    start: usize,
    syntax: Syntax,
    wanted: impl FnOnce(&[u8], &Value) -> bool,
) -> Option<Range<usize>> {
    let sample = sample(bytes, start, syntax)?;
    wanted(&bytes[sample.at.clone()], &sample).then(|| value(bytes, start, syntax).unwrap_or(sample).at)
}

/// The beginning of the value at `start`.
pub fn sample(bytes: &[u8], start: usize, syntax: Syntax) -> Option<Value> {
    value(within(bytes, start, SAMPLE_BYTES), start, syntax)
}

/// A variable is no secret, and a substitution is a command that must stay in view.
pub fn value(bytes: &[u8], start: usize, syntax: Syntax) -> Option<Value> {
    let rest = bytes.get(start..)?;
    let (at, is_quoted) = match QUOTES.iter().find(|(opening, _)| rest.starts_with(opening)) {
        Some((opening, closing)) => (quoted(bytes, start + opening.len(), closing)?, true),
        None if rest.starts_with(b"`") => (code_span(bytes, start + 1)?, true),
        None => (bare(bytes, start, syntax)?, false),
    };
    (!at.is_empty()).then_some(Value { at, is_quoted })
}

/// The rest of a word that was quoted as a whole, as in `'--password=two words'`.
pub fn rest_of_quoted(bytes: &[u8], start: usize, quote: u8) -> Option<Range<usize>> {
    let ahead = within(bytes, start, SAMPLE_BYTES);
    let length = ahead[start..].iter().position(|&byte| byte == quote || byte == b'\n')?;
    (ahead[start + length] == quote).then(|| quoted(ahead, start, &[quote])).flatten().filter(|at| !at.is_empty())
}

fn quoted(bytes: &[u8], start: usize, closing: &[u8]) -> Option<Range<usize>> {
    if matches!(closing, b"'''" | b"\"\"\"") {
        let start = run_end(bytes, start, |byte| byte.is_ascii_whitespace());
        let line_end = || run_end(bytes, start, |byte| byte != b'\n');
        let end = memchr::memmem::find(&bytes[start..], closing).map_or_else(line_end, |length| start + length);
        return Some(start..start + bytes[start..end].trim_ascii_end().len());
    }
    let is_literal = !closing.ends_with(b"\"");
    if !is_literal && is_variable(&bytes[start..]) {
        return None;
    }
    // That quote may have closed a string, as in `grep "token=" file`.
    let may_have_closed = bytes.get(start).is_some_and(|byte| b" ;),|}]".contains(byte));
    let mut end = start;
    while let Some(&byte) = bytes.get(end) {
        let rest = &bytes[end..];
        match rest {
            [b'\'', b'\\', b'\'', b'\'', b'!'..=b'~', ..] if closing == b"'" => end += 4,
            [b'\'', b'\'', next, ..] if closing == b"'" && next.is_ascii_alphanumeric() => end += 2,
            _ if rest.starts_with(closing) || byte == b'\r' || byte == b'\n' => break,
            _ if may_have_closed && is_blank(byte) => return None,
            [b'`', ..] | [b'$', b'(', ..] if !is_literal => break,
            [b'\\', b' '..=b'~', ..] if !is_literal => end += 2,
            _ => end += 1,
        }
    }
    (!may_have_closed || looks::is_mixed(&bytes[start..end])).then_some(start..end)
}

/// In Markdown this is a value. In a shell it is a command, which a single random word is not.
fn code_span(bytes: &[u8], start: usize) -> Option<Range<usize>> {
    let end = run_end(bytes, start, |byte| byte != b'`' && !byte.is_ascii_whitespace());
    (bytes.get(end) == Some(&b'`') && looks::is_mixed(&bytes[start..end])).then_some(start..end)
}

fn bare(bytes: &[u8], start: usize, syntax: Syntax) -> Option<Range<usize>> {
    if is_variable(&bytes[start..]) || matches!(bytes[start..], [b'{', b'{' | b'"', ..] | [b',' | b'|' | b';', ..]) {
        return None;
    }
    let mut end = start;
    while let Some(&byte) = bytes.get(end) {
        match bytes[end..] {
            [b'"' | b'\'', next, ..] if next.is_ascii_alphanumeric() => end += 1,
            [b'"' | b'\'' | b'`', ..] | [b'$', b'(', ..] => break,
            [b'\\', b' '..=b'~', ..] => end += 2,
            _ if byte.is_ascii_whitespace() => break,
            [b';' | b'&' | b'|' | b'<' | b'>' | b')', ..] if syntax == Syntax::Shell => {
                return Some(start..past_operator(bytes, end).filter(|_| end > start).unwrap_or(end));
            }
            _ => end += 1,
        }
    }
    Some(start..end)
}

/// An `.env` file is not read by a shell, so its passwords hold `&` and `;` with no quotes.
fn past_operator(bytes: &[u8], operator: usize) -> Option<usize> {
    let end = run_end(within(bytes, operator, SAMPLE_BYTES), operator, |byte| !byte.is_ascii_whitespace());
    let rest = &bytes[run_end(&bytes[..end], operator, |byte| b";&|<>)".contains(&byte))..end];
    let is_more = !looks::is_plain(rest) && !looks::is_file(rest) && !rest.iter().any(|byte| b"=\"'".contains(byte));
    (is_more && bytes.get(end).is_none_or(|byte| b"\r\n".contains(byte))).then_some(end)
}

/// This accepts `$NAME`, `$name` and `${...}`, but not `$ecr3t`.
fn is_variable(rest: &[u8]) -> bool {
    let [b'$', after @ ..] = rest else { return false };
    let name = &after[..run_end(within(after, 0, SAMPLE_BYTES), 0, |it| it.is_ascii_alphanumeric() || it == b'_')];
    let has = |class: fn(&u8) -> bool| name.iter().any(class);
    after.starts_with(b"{")
        || name.first().is_some_and(|first| !first.is_ascii_digit())
            && !(has(u8::is_ascii_digit) && has(u8::is_ascii_lowercase))
}
