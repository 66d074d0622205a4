//! Hides secrets in text that is about to be stored or passed on.
//!
//! Invariants: one pass, in linear time; and a mask covers a value, never the command around it, so that what is left
//! still says what was done. It goes by shape and by name: a secret that has neither is not found.

mod named;
mod shaped;

use std::borrow::Cow;
use std::ops::Range;

/// Stands in for each secret, whatever its length.
pub const MASK: &str = "[masked]";

/// Whether more of the text may follow, so that the start of a secret counts as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Whole,
    Open,
}

pub fn mask(text: &str) -> Cow<'_, str> {
    let secrets = find_secrets(text, Ending::Whole);
    if secrets.is_empty() { text.into() } else { cover(text, &secrets, 0).into() }
}

/// In order, and apart from each other.
pub fn find_secrets(text: &str, ending: Ending) -> Vec<Range<usize>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    let (mut secrets, mut command) = (Vec::new(), named::Command::default());
    while at < bytes.len() {
        let starts_word = at == 0 || !bytes[at - 1].is_ascii_alphanumeric() || bytes[..at].ends_with(b"\\n");
        let found = match bytes[at] {
            b':' if bytes[at..].starts_with(b"://") => shaped::url_password(bytes, at + 3, ending),
            b':' | b'=' => named::assigned(bytes, at),
            b'-' if bytes[at..].starts_with(shaped::PEM_START.as_bytes()) => shaped::private_key(bytes, at),
            b'\n' | b';' | b'|' | b'&' => {
                command = named::Command::default();
                None
            }
            byte if starts_word && (byte.is_ascii_alphabetic() || byte == b'-') => {
                shaped::token(bytes, at, ending).or_else(|| command.argument(bytes, at))
            }
            _ => None,
        };
        let found = found.filter(|secret| !secret.is_empty());
        at = found.as_ref().map_or(at + 1, |secret| secret.end);
        secrets.extend(found);
    }
    secrets
}

/// `text` from the byte `from` on, with [`MASK`] in place of each of `secrets`.
pub fn cover(text: &str, secrets: &[Range<usize>], mut from: usize) -> String {
    let mut shown = String::new();
    for secret in secrets {
        if secret.end > from {
            shown.extend([&text[from..secret.start.max(from)], MASK]);
            from = secret.end;
        }
    }
    shown + &text[from..]
}

/// Where the run of bytes that starts at `from` ends.
fn run_end(bytes: &[u8], from: usize, belongs: impl Fn(u8) -> bool) -> usize {
    from + bytes[from..].iter().take_while(|&&byte| belongs(byte)).count()
}

#[cfg(test)]
mod tests;
