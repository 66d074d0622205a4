//! Secrets that are known by their own shape: issued tokens, passwords in URLs, and private keys.

use std::ops::Range;

use super::{Found, looks, run_end, run_start, within};

const PEM_START: &str = "-----BEGIN ";

/// This fits the longest label in use, such as `PGP PRIVATE KEY BLOCK`.
const MAX_PEM_LABEL: usize = 40;

/// This fits a line such as `DEK-Info: ...` before the key itself.
const MAX_PEM_HEADER: usize = 200;

/// Every line of a key but its last is longer than this.
const MIN_PEM_LINE: usize = 16;

/// A URL's user name of this length, with no password, is a token.
const MIN_TOKEN_AS_USER: usize = 20;

/// Fewer characters than this after a prefix make an ordinary word.
const MIN_TOKEN_BODY: usize = 12;

/// This fits a user's name and password.
const MAX_LOGIN_BYTES: usize = 256;

pub fn find(bytes: &[u8], is_unfinished: bool, found: &mut Found) {
    let mut at = 0;
    while at < bytes.len() {
        let starts_word = || at == 0 || !bytes[at - 1].is_ascii_alphanumeric() || bytes[..at].ends_with(b"\\n");
        let secret = match bytes[at..] {
            [b':', b'/', b'/', ..] => url_password(bytes, at + 3, is_unfinished),
            [b'$', ..] => password_hash(bytes, at),
            [b'@', ..] => before_host(bytes, at),
            [b'-', ..] if bytes[at..].starts_with(PEM_START.as_bytes()) => private_key(bytes, at),
            [byte, ..] if byte.is_ascii_alphabetic() && starts_word() => token(bytes, at, is_unfinished),
            _ => None,
        };
        at = secret.as_ref().map_or(0, |secret| secret.end).max(at + 1);
        found.extend(secret);
    }
}

/// Whether the text stops at `end` before it is over: more is to be typed, or it has been cut to fit a label.
fn is_cut(bytes: &[u8], end: usize, is_unfinished: bool) -> bool {
    is_unfinished && end == bytes.len()
        || bytes[..end].ends_with("…".as_bytes())
        || bytes[end..].starts_with("…".as_bytes())
}

/// How the commonest tokens start, and what they may hold besides letters, digits, `-` and `_`. Unlike the exact forms
/// in `issued`, a prefix also finds a token that is only partly there.
fn prefixes(first: u8) -> &'static [(&'static str, &'static [u8])] {
    match first {
        b'A' => &[("AKIA", b""), ("ASIA", b""), ("AIza", b""), ("AGE-SECRET-KEY-", b""), ("ATATT", b"=")],
        b'G' => &[("GOCSPX-", b"")],
        // The first line of a private key, in base64 again, as a kubeconfig holds it.
        b'L' => &[
            ("LS0tLS1CRUdJTiBSU0Eg", b"+/="),
            ("LS0tLS1CRUdJTiBFQyBQ", b"+/="),
            ("LS0tLS1CRUdJTiBQUklW", b"+/="),
            ("LS0tLS1CRUdJTiBPUEVO", b"+/="),
        ],
        b'S' => &[("SG.", b".")],
        b'd' => &[
            ("dop_v1_", b""),
            ("dckr_pat_", b""),
            ("discord.com/api/webhooks/", b"/"),
            ("discordapp.com/api/webhooks/", b"/"),
        ],
        b'a' => &[("api.telegram.org/bot", b":")],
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
pub fn token(bytes: &[u8], at: usize, is_unfinished: bool) -> Option<Range<usize>> {
    let (prefix, extra) = prefixes(bytes[at]).iter().find(|(prefix, _)| bytes[at..].starts_with(prefix.as_bytes()))?;
    let belongs = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte) || extra.contains(&byte);
    let start = at + prefix.len();
    // Only the start is looked at, so that a long word full of prefixes is not read once for each.
    let sample = &bytes[start..run_end(&bytes[..bytes.len().min(start + 4 * MIN_TOKEN_BODY)], start, belongs)];
    let is_words = sample.iter().all(|&byte| byte.is_ascii_lowercase() || b"-_".contains(&byte))
        && sample.iter().any(|byte| b"-_".contains(byte));
    (is_cut(bytes, start + sample.len(), is_unfinished) || sample.len() >= MIN_TOKEN_BODY && !is_words)
        .then(|| start..run_end(bytes, start, belongs))
}

/// `start` is just after `://`.
fn url_password(bytes: &[u8], start: usize, is_unfinished: bool) -> Option<Range<usize>> {
    let is_in_url = |byte: u8| !byte.is_ascii_whitespace() && !b"\"'`<>".contains(&byte);
    let mut end = run_end(bytes, start, |byte| is_in_url(byte) && byte != b'/');
    let password = bytes[start..end].iter().position(|&byte| byte == b':').map(|colon| start + colon + 1);
    // What follows the colon is no port, so the slash is in a password that was not escaped.
    let is_port = |from: usize| bytes[from..end].iter().all(u8::is_ascii_digit) || bytes[start] == b'[';
    if !bytes[start..end].contains(&b'@') && password.is_some_and(|from| !is_port(from)) {
        let ahead = within(bytes, end, MAX_LOGIN_BYTES);
        let sign = run_end(ahead, end, |byte| is_in_url(byte) && byte != b'@');
        end = if ahead.get(sign) == Some(&b'@') { sign + 1 } else { end };
    }
    match (password, bytes[start..end].iter().rposition(|&byte| byte == b'@').map(|sign| start + sign)) {
        // GitHub takes a token as the user, with a fixed word or nothing as the password.
        (Some(password), Some(sign))
            if password <= sign && matches!(&bytes[password..sign], b"" | b"x-oauth-basic") =>
        {
            looks::is_opaque(&bytes[start..password]).then_some(start..password - 1)
        }
        (Some(password), Some(sign)) if password <= sign => {
            (!matches!(bytes[password..], [b'$', b'{' | b'(' | b'A'..=b'Z', ..])).then_some(password..sign)
        }
        (_, Some(sign)) => (sign - start >= MIN_TOKEN_AS_USER).then_some(start..sign),
        // It may yet turn out to be a port.
        (Some(password), None) if is_cut(bytes, end, is_unfinished) => Some(password..end),
        _ => None,
    }
}

/// The password of an address with no scheme: `user:password@tcp(db)/app`, `user:password@proxy.test:8080` or
/// Oracle's `thin:user/password@db`.
fn before_host(bytes: &[u8], sign: usize) -> Option<Range<usize>> {
    let ahead = within(bytes, sign, MAX_LOGIN_BYTES);
    let end = run_end(ahead, sign + 1, |byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
    let (host, after) = (&bytes[sign + 1..end], &bytes[end..]);
    let is_socket = matches!((host, after), (b"tcp" | b"unix", [b'(', ..]));
    let has_port =
        matches!(after, [b':', b'0'..=b'9', b'0'..=b'9', ..]) && !host.is_empty() && !host.starts_with(b"sha");
    if !is_socket && !has_port && !after.starts_with(b"/") {
        return None;
    }
    let start = run_start(bytes, sign, MAX_LOGIN_BYTES, |byte| !byte.is_ascii_whitespace() && !b"\"'@".contains(&byte));
    let login = &bytes[start..sign];
    let find = |part: &[u8]| memchr::memmem::find(login, part);
    let mark = match find(b":thin:") {
        Some(_) => find(b"/")?,
        None => find(b":").filter(|_| (is_socket || has_port) && find(b"://").is_none())?,
    };
    Some(start + mark + 1..sign)
}

/// A hash from `/etc/shadow` or `.htpasswd`, against which passwords can be tried. Its scheme stays in view.
fn password_hash(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let schemes = ["$2a$", "$2b$", "$2y$", "$5$", "$6$", "$y$", "$apr1$", "$argon2id$"];
    let start = at + schemes.iter().find(|scheme| bytes[at..].starts_with(scheme.as_bytes()))?.len();
    let belongs = |byte: u8| byte.is_ascii_alphanumeric() || b"./$=,+".contains(&byte);
    let end = run_end(bytes, start, belongs);
    (end - start >= 2 * MIN_TOKEN_BODY).then_some(start..end)
}

/// The lines of base64 after a private key's first line. Anything else ends it, so a command cannot hide there.
fn private_key(bytes: &[u8], at: usize) -> Option<Range<usize>> {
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

/// Skips white space, and line breaks that are escaped as in a string literal.
fn after_breaks(bytes: &[u8], mut at: usize) -> usize {
    loop {
        match bytes[at..] {
            [b'\\', b'n' | b'r', ..] => at += 2,
            [byte, ..] if byte.is_ascii_whitespace() => at += 1,
            _ => return at,
        }
    }
}
