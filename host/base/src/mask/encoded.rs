//! Secrets in text that has been percent-encoded, as an address within an address is, or a command in a shell's mark.

use super::{Found, by_rule};

pub fn find(text: &str) -> Found {
    let bytes = text.as_bytes();
    let escapes: Vec<(usize, u8)> = memchr::memchr_iter(b'%', bytes)
        .filter_map(|at| Some((at, u8::from_str_radix(text.get(at + 1..at + 3)?, 16).ok().filter(u8::is_ascii)?)))
        .collect();
    if escapes.is_empty() {
        return Found::new();
    }
    // `places` has where each escape's character is in the decoded text.
    let (mut decoded, mut places, mut from) = (String::new(), Vec::new(), 0);
    for (at, byte) in escapes {
        decoded.push_str(&text[from..at]);
        places.push(decoded.len());
        decoded.push(byte.into());
        from = at + 3;
    }
    decoded.push_str(&text[from..]);
    let in_text = |at: usize| at + 2 * places.partition_point(|&place| place < at);
    by_rule(&decoded, false).into_iter().map(|secret| in_text(secret.start)..in_text(secret.end)).collect()
}
