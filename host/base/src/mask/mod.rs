//! Hides secrets in whatever is about to be stored or passed on. Every outlet comes here, and none has rules of its own.
//!
//! Invariants: the time taken is linear in the text; and a mask covers a value, never the command around it, so that
//! what is left still says what was done. A secret is found by its shape, by what it is called, by where it stands in a
//! command, or because it has been seen as one before.

mod blocks;
mod commands;
mod encoded;
mod issued;
mod known;
mod looks;
mod named;
mod names;
mod screen;
mod shaped;
mod sql;
mod structured;
mod value;

use std::borrow::Cow;
use std::ops::Range;

pub use known::{holds_secret, learn, learn_command, learn_settings, learn_stored, learn_variable};
pub use names::is_mentioned as mentions_secret;
pub use structured::{mask_json, mask_words, options_only};

/// Stands in for each secret, whatever its length.
pub const MASK: &str = "[masked]";

type Found = Vec<Range<usize>>;

/// What kind of text is being searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Whole,
    /// More of it may follow, so the start of a secret counts as one.
    Unfinished,
    /// Rows of a terminal, where a program may have broken a secret over several.
    Screen,
}

pub fn mask(text: &str) -> Cow<'_, str> {
    let secrets = find_secrets(text, Kind::Whole);
    if secrets.is_empty() { text.into() } else { cover(text, &secrets, 0).into() }
}

/// Masks `text` in the light of what came just before it, which is itself left out.
pub fn mask_after(earlier: &str, text: &str, kind: Kind) -> String {
    let whole = [earlier, text].concat();
    cover(&whole, &find_secrets(&whole, kind), earlier.len())
}

/// The ranges are in order, and do not overlap.
pub fn find_secrets(text: &str, kind: Kind) -> Vec<Range<usize>> {
    find(text, kind, true)
}

/// Does the same as [`find_secrets`], but leaves out values that are known only from elsewhere. A caller who can submit
/// any text could use those to test guesses.
pub fn find_evident_secrets(text: &str, kind: Kind) -> Vec<Range<usize>> {
    find(text, kind, false)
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

fn find(text: &str, kind: Kind, with_known: bool) -> Found {
    let mut found = by_rule(text, kind == Kind::Unfinished);
    issued::find(text, &mut found);
    found.extend(encoded::find(text));
    known::find_repeats(text, &mut found);
    if with_known {
        found.extend(known::find(text));
    }
    if kind == Kind::Screen {
        found.extend(screen::find(text, with_known));
    }
    merged(text, found)
}

/// What this module's own rules find. They allocate little and need no setting up.
fn by_rule(text: &str, is_unfinished: bool) -> Found {
    let (bytes, mut found) = (text.as_bytes(), Found::new());
    shaped::find(bytes, is_unfinished, &mut found);
    named::find(bytes, is_unfinished, &mut found);
    commands::find(bytes, &mut found);
    blocks::find(bytes, &mut found);
    merged(text, found)
}

fn merged(text: &str, mut found: Found) -> Found {
    found.retain(|secret| !secret.is_empty());
    found.sort_by_key(|secret| secret.start);
    let mut apart = Found::new();
    for secret in found {
        let secret = text.floor_char_boundary(secret.start)..text.ceil_char_boundary(secret.end);
        match apart.last_mut().filter(|last| secret.start <= last.end) {
            Some(last) => last.end = last.end.max(secret.end),
            None => apart.push(secret),
        }
    }
    apart
}

/// Where the run of bytes that starts at `from` ends.
fn run_end(bytes: &[u8], from: usize, belongs: impl Fn(u8) -> bool) -> usize {
    let mut end = from;
    while end < bytes.len() && belongs(bytes[end]) {
        end += 1;
    }
    end
}

/// Where the run of bytes that ends at `to` starts, looking back no further than `reach`.
fn run_start(bytes: &[u8], to: usize, reach: usize, belongs: impl Fn(u8) -> bool) -> usize {
    let mut start = to;
    while start > 0 && to - start < reach && belongs(bytes[start - 1]) {
        start -= 1;
    }
    start
}

/// Returns the text up to `reach` bytes past `from`. A lookahead that may find nothing goes no further, which keeps a
/// scan linear.
fn within(bytes: &[u8], from: usize, reach: usize) -> &[u8] {
    &bytes[..bytes.len().min(from + reach)]
}

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// Whether `word` is one of the words in `list`, in any letter case.
fn is_among(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|listed| word.eq_ignore_ascii_case(listed.as_bytes()))
}

#[cfg(test)]
mod tests;
