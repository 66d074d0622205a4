//! Secrets that are known by their own shape: issued tokens, passwords in URLs, and private keys.

use std::ops::Range;

use super::{Ending, run_end};

pub const PEM_START: &str = "-----BEGIN ";

/// Room for the longest label in use, such as `PGP PRIVATE KEY BLOCK`.
const MAX_PEM_LABEL: usize = 40;

/// Room for a line such as `DEK-Info: ...` before the key itself.
const MAX_PEM_HEADER: usize = 200;

/// Every line of a key but its last is longer than this.
const MIN_PEM_LINE: usize = 16;

/// A URL's user name of this length, with no password, is a token.
const MIN_TOKEN_AS_USER: usize = 20;

/// Fewer characters than this after a prefix make an ordinary word.
const MIN_TOKEN_BODY: usize = 12;

/// How issued tokens start, and what they may hold besides letters, digits, `-` and `_`.
fn prefixes(first: u8) -> &'static [(&'static str, &'static [u8])] {
    match first {
        b'A' => &[("AKIA", b""), ("ASIA", b""), ("AIza", b""), ("AGE-SECRET-KEY-", b""), ("ATATT", b"=")],
        b'G' => &[("GOCSPX-", b"")],
        b'S' => &[("SG.", b".")],
        b'd' => &[("dop_v1_", b""), ("dckr_pat_", b""), ("discord.com/api/webhooks/", b"/")],
        b'e' => &[("eyJ", b".=")],
        b'g' => &[
            ("ghp_", b""),
            ("gho_", b""),
            ("ghu_", b""),
            ("ghs_", b"."),
            ("ghr_", b""),
            ("github_pat_", b""),
            ("glpat-", b"."),
            ("glrt-", b"."),
            ("gsk_", b""),
        ],
        b'h' => &[("hf_", b""), ("hvs.", b""), ("hooks.slack.com/services/", b"/")],
        b'l' => &[("lin_api_", b"")],
        b'n' => &[("npm_", b"")],
        b'p' => &[("pypi-", b""), ("pplx-", b"")],
        b'r' => &[("rk_live_", b""), ("rk_test_", b"")],
        b's' => &[("sk-", b""), ("sk_live_", b""), ("sk_test_", b""), ("shpat_", b""), ("sbp_", b"")],
        b't' => &[("tskey-", b"")],
        b'w' => &[("whsec_", b"+/=")],
        b'x' => &[("xoxb-", b""), ("xoxp-", b""), ("xoxa-", b""), ("xoxs-", b""), ("xapp-", b""), ("xai-", b"")],
        b'y' => &[("ya29.", b".")],
        _ => &[],
    }
}

/// The prefix stays, since it says what kind of token was used.
pub fn token(bytes: &[u8], at: usize, ending: Ending) -> Option<Range<usize>> {
    let (prefix, extra) = prefixes(bytes[at]).iter().find(|(prefix, _)| bytes[at..].starts_with(prefix.as_bytes()))?;
    let belongs = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte) || extra.contains(&byte);
    let start = at + prefix.len();
    // Only the start is looked at, so that a long word full of prefixes is not read once for each.
    let sample = &bytes[start..run_end(&bytes[..bytes.len().min(start + 4 * MIN_TOKEN_BODY)], start, belongs)];
    let is_words = sample.iter().all(|&byte| byte.is_ascii_lowercase() || b"-_".contains(&byte))
        && sample.iter().any(|byte| b"-_".contains(byte));
    let is_unfinished = ending == Ending::Open && start + sample.len() == bytes.len();
    (is_unfinished || sample.len() >= MIN_TOKEN_BODY && !is_words).then(|| start..run_end(bytes, start, belongs))
}

/// `start` is just after `://`.
pub fn url_password(bytes: &[u8], start: usize, ending: Ending) -> Option<Range<usize>> {
    let end = run_end(bytes, start, |byte| !byte.is_ascii_whitespace() && !b"/\"'`<>".contains(&byte));
    let authority = &bytes[start..end];
    let password = authority.iter().position(|&byte| byte == b':').map(|colon| start + colon + 1);
    match (password, authority.iter().rposition(|&byte| byte == b'@').map(|sign| start + sign)) {
        (Some(password), Some(sign)) if password <= sign => (bytes[password] != b'$').then_some(password..sign),
        (_, Some(sign)) => (sign - start >= MIN_TOKEN_AS_USER).then_some(start..sign),
        // It may yet turn out to be a port.
        (Some(password), None) if ending == Ending::Open && end == bytes.len() => Some(password..end),
        _ => None,
    }
}

/// The lines of base64 after a private key's first line. Anything else ends it, so a command cannot hide there.
pub fn private_key(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let label = at + PEM_START.len();
    let label_end = label + memchr::memmem::find(&bytes[label..bytes.len().min(label + MAX_PEM_LABEL)], b"-----")?;
    memchr::memmem::find(&bytes[label..label_end], b"PRIVATE")?;
    let (mut body, mut from): (Option<Range<usize>>, _) = (None, label_end + 5);
    let mut headers = vec!["Proc-Type:", "DEK-Info:", "Version:", "Comment:"];
    loop {
        let start = after_breaks(bytes, from);
        let end = run_end(bytes, start, |byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        let is_here = |header: &mut &str| bytes[start..].starts_with(header.as_bytes());
        if body.is_none() && headers.extract_if(.., is_here).count() > 0 {
            from = run_end(&bytes[..bytes.len().min(start + MAX_PEM_HEADER)], start, |byte| !b"\r\n\\".contains(&byte));
            continue;
        }
        let ends_line = bytes.get(end).is_none_or(|byte| b"\r\n\\\"'".contains(byte))
            || bytes[after_breaks(bytes, end)..].starts_with(b"-----");
        if end == start || end - start < MIN_PEM_LINE && !ends_line {
            return body;
        }
        body = Some(body.map_or(start, |body| body.start)..end);
        if end - start < MIN_PEM_LINE {
            return body;
        }
        from = end;
    }
}

/// Past white space, and line breaks as a string literal spells them.
fn after_breaks(bytes: &[u8], mut at: usize) -> usize {
    loop {
        match bytes[at..] {
            [b'\\', b'n' | b'r', ..] => at += 2,
            [byte, ..] if byte.is_ascii_whitespace() => at += 1,
            _ => return at,
        }
    }
}
