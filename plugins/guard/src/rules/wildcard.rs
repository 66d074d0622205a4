//! Matches `*` and `?` in place. The rules hold thousands of patterns, so none is compiled.

/// Letter case counts.
pub fn matches(pattern: &str, text: &str) -> bool {
    matches_by(pattern.as_bytes(), text.as_bytes(), u8::eq)
}

pub fn matches_any_case(pattern: &str, text: &str) -> bool {
    matches_by(pattern.as_bytes(), text.as_bytes(), u8::eq_ignore_ascii_case)
}

fn matches_by(pattern: &[u8], text: &[u8], same: impl Fn(&u8, &u8) -> bool) -> bool {
    let (mut p, mut t, mut last_star) = (0, 0, None);
    while t < text.len() {
        match (pattern.get(p), last_star) {
            (Some(b'*'), _) if p + 1 == pattern.len() => return true,
            (Some(b'*'), _) => (p, last_star) = (p + 1, Some((p + 1, t))),
            (Some(byte), _) if *byte == b'?' || same(byte, &text[t]) => (p, t) = (p + 1, t + 1),
            (_, Some((after, from))) => (p, t, last_star) = (after, from + 1, Some((after, from + 1))),
            (_, None) => return false,
        }
    }
    pattern[p..].iter().all(|&byte| byte == b'*')
}
