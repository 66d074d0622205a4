//! Finds what is worth copying in one line of text.

use std::ops::Range;

use linkify::{LinkFinder, LinkKind};

use crate::settings::Pattern;

/// Returns ranges of bytes. Where two overlap, the earlier in the list is meant to win.
pub fn in_line(line: &str, patterns: &[Pattern]) -> Vec<Range<usize>> {
    let own = patterns.iter().flat_map(|Pattern(pattern)| pattern.captures_iter(line));
    let mut found: Vec<Range<usize>> = own.filter_map(|it| Some(it.get(1).or(it.get(0))?.range())).collect();
    // A border that touches a link is no part of it.
    for (start, piece) in pieces(line, |c| !('\u{2500}'..='\u{259f}').contains(&c)) {
        found.extend(
            LinkFinder::new().kinds(&[LinkKind::Url]).links(piece).map(|it| start + it.start()..start + it.end()),
        );
    }
    for (start, word) in pieces(line, |c| c.is_alphanumeric() || "/._-~+@".contains(c)) {
        let word = word.trim_end_matches('.');
        if is_address(word) || is_uuid(word) || is_path(word) {
            // git's diffs put these before every path.
            let is_in_diff = ["diff --git ", "--- ", "+++ "].iter().any(|lead| line.starts_with(lead));
            let skipped = if is_in_diff && (word.starts_with("a/") || word.starts_with("b/")) { 2 } else { 0 };
            found.push(start + skipped..start + word.len());
        }
        let hashes = pieces(word, |c| c != '.').filter(|(_, part)| is_hash(part));
        found.extend(hashes.map(|(offset, part)| start + offset..start + offset + part.len()));
    }
    found.retain(|range| !range.is_empty());
    found
}

/// The longest runs of characters that `keeps` accepts, each with its offset.
fn pieces(text: &str, keeps: impl Fn(char) -> bool) -> impl Iterator<Item = (usize, &str)> {
    let pieces = text.split(move |c| !keeps(c)).filter(|piece| !piece.is_empty());
    pieces.map(move |piece| (piece.as_ptr().addr() - text.as_ptr().addr(), piece))
}

fn is_hex(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_hexdigit())
}

/// Without a digit it is more likely a word, such as `defaced`.
fn is_hash(word: &str) -> bool {
    word.strip_prefix("0x").is_some_and(is_hex) || word.len() >= 7 && is_hex(word) && word.contains(char::is_numeric)
}

fn is_uuid(word: &str) -> bool {
    word.split('-').all(is_hex) && word.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

fn is_address(word: &str) -> bool {
    word.parse::<std::net::Ipv4Addr>().is_ok()
}

/// A word with a slash or a file's ending, but not `3/4`, `e.g.` or a range of commits.
fn is_path(word: &str) -> bool {
    let is_ending = |end: &str| (1..=5).contains(&end.len()) && end.starts_with(|c: char| c.is_ascii_lowercase());
    let has_ending = word.rsplit_once('.').is_some_and(|(stem, end)| stem.len() > 1 && is_ending(end));
    (word.contains('/') || has_ending) && word.contains(char::is_alphabetic) && !word.starts_with('-')
}
