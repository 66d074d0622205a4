//! Secrets that are known by what they are called: assignments, headers and flags.

use std::ops::Range;

use super::run_end;

/// Only this much of a name is looked at, which keeps the scan linear.
const MAX_NAME_BYTES: usize = 64;

const SECRET_ENDINGS: [&str; 9] =
    ["password", "passwd", "passphrase", "secret", "token", "apikey", "credentials", "authorization", "cookie"];

/// A name that ends in one of these says where a secret is, or how it is used.
const HARMLESS_PARTS: [&str; 11] =
    ["file", "path", "dir", "name", "id", "url", "stdin", "fd", "command", "type", "arn"];

const KINDS_OF_KEY: [&str; 10] =
    ["api", "access", "account", "auth", "private", "secret", "signing", "encryption", "license", "master"];

const SCHEMES: [&str; 6] = ["bearer", "basic", "token", "digest", "negotiate", "apikey"];

/// What the words so far say about the next ones.
#[derive(Default)]
pub struct Command {
    /// A short flag that takes a password in this program, and whether its value may be a word of its own.
    password_flag: Option<(&'static [u8], bool)>,
    /// It is `set NAME VALUE`, as in fish and many tools' `config set`.
    sets: bool,
}

impl Command {
    /// The secret that the word at `at` introduces.
    pub fn argument(&mut self, bytes: &[u8], at: usize) -> Option<Range<usize>> {
        if at > 0 && b"-_.$".contains(&bytes[at - 1]) {
            return None;
        }
        let end = run_end(&bytes[..bytes.len().min(at + MAX_NAME_BYTES)], at, is_in_name);
        let word = &bytes[at..end];
        if let Some((flag, stands_apart)) = self.password_flag.filter(|(flag, _)| word.starts_with(flag)) {
            let start = at + flag.len();
            return value(bytes, if stands_apart { run_end(bytes, start, is_blank) } else { start }, b'=');
        }
        let next = Some(run_end(bytes, end, is_blank)).filter(|&next| next > end && bytes.get(next) != Some(&b'-'));
        match word {
            b"mysql" | b"mysqldump" | b"mysqladmin" | b"mariadb" => self.password_flag = Some((b"-p", false)),
            b"sshpass" | b"login" | b"mongosh" => self.password_flag = Some((b"-p", true)),
            b"redis-cli" => self.password_flag = Some((b"-a", true)),
            b"set" | b"setenv" => self.sets = true,
            b"Bearer" => return value(bytes, next?, b'='),
            b"-u" | b"--user" | b"--proxy-user" => return after_user(bytes, next?),
            _ if word.starts_with(b"--no-") => {}
            _ if (word.starts_with(b"-") || self.sets) && next.is_some() && is_secret_name(word) => {
                return value(bytes, next?, b'=');
            }
            _ => {}
        }
        None
    }
}

/// The value after the `=` or `:` at `at`, if the name before it is a secret's.
pub fn assigned(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let (sign, before) = (bytes[at], &bytes[at.saturating_sub(MAX_NAME_BYTES)..at]);
    let gap = before.iter().rev().take_while(|byte| b" \t\"'\\".contains(byte)).count();
    let before = &before[..before.len() - gap];
    let name = &before[before.len() - before.iter().rev().take_while(|&&byte| is_in_name(byte)).count()..];
    if name == b"--user" {
        return after_user(bytes, at + 1);
    }
    if !is_secret_name(name) || bytes.get(at + 1).is_some_and(|next| b":=".contains(next)) {
        return None;
    }
    // In a shell, `TOKEN= cmd` assigns nothing and runs `cmd`.
    let start = if sign == b':' || gap > 0 { run_end(bytes, at + 1, is_blank) } else { at + 1 };
    let mut found = value(bytes, start, sign)?;
    let first = bytes[found.clone()].split(|&byte| byte == b' ').next()?;
    if SCHEMES.iter().any(|scheme| first.eq_ignore_ascii_case(scheme.as_bytes())) {
        return value(bytes, run_end(bytes, found.start + first.len(), is_blank), sign);
    }
    while name.eq_ignore_ascii_case(b"cookie") && bytes[found.end - 1..].starts_with(b"; ") {
        let Some(pair) = value(bytes, found.end + 1, sign).filter(|pair| bytes[pair.clone()].contains(&b'=')) else {
            break;
        };
        found.end = pair.end;
    }
    Some(found)
}

/// The password in `USER:PASSWORD`. A number there is a group's id.
fn after_user(bytes: &[u8], start: usize) -> Option<Range<usize>> {
    let colon = start + bytes[start..].iter().take(MAX_NAME_BYTES).position(|byte| b": \n".contains(byte))?;
    let password = value(bytes, colon + 1, b':').filter(|_| bytes[colon] == b':')?;
    (!bytes[password.clone()].iter().all(u8::is_ascii_digit)).then_some(password)
}

/// A value, without its quotes. A variable is no secret, and a substitution is a command that must stay in view.
fn value(bytes: &[u8], start: usize, sign: u8) -> Option<Range<usize>> {
    let (start, closing): (usize, &[u8]) = match bytes[start..] {
        [b'\\', b'"', ..] => (start + 2, b"\\\""),
        [b'"' | b'\'', ..] => (start + 1, &bytes[start..=start]),
        _ => (start, b""),
    };
    let is_literal = closing == b"'";
    match bytes[start..] {
        // That quote closed a string, as in `grep "token=" file`.
        [b' ' | b';' | b')' | b',' | b'|', ..] => return None,
        [b'$', b'{' | b'A'..=b'Z' | b'a'..=b'z' | b'_', ..] if !is_literal => return None,
        _ => {}
    }
    let mut end = start;
    while let Some(&byte) = bytes.get(end) {
        let rest = &bytes[end..];
        let is_closed = match closing {
            b"" => is_blank(byte) || b"\"'".contains(&byte) || sign == b'=' && b";&|<>)".contains(&byte),
            quote => rest.starts_with(quote),
        };
        if is_closed || b"\r\n".contains(&byte) || !is_literal && (byte == b'`' || rest.starts_with(b"$(")) {
            break;
        }
        end += if !is_literal && matches!(rest, [b'\\', b' '..=b'~', ..]) { 2 } else { 1 };
    }
    (end > start).then_some(start..end)
}

fn is_secret_name(name: &[u8]) -> bool {
    let mut buffer = [0; MAX_NAME_BYTES];
    let lower = &mut buffer[..name.len()];
    lower.copy_from_slice(name);
    lower.make_ascii_lowercase();
    let Ok(lower) = str::from_utf8(lower) else { return false };
    let lower = lower.trim_start_matches('-').trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let (stem, last) = lower.rsplit_once(['_', '-', '.']).unwrap_or(("", lower));
    let is_variable = !stem.is_empty() && !name.iter().any(u8::is_ascii_lowercase);
    let is_kind_of_key =
        |kind: &str| KINDS_OF_KEY.iter().any(|known| kind.trim_end_matches(['_', '-']).ends_with(known));
    SECRET_ENDINGS.iter().any(|ending| lower.ends_with(ending))
        || matches!(last, "pass" | "passin" | "passout" | "storepass" | "auth" | "sig")
        || is_variable && matches!(last, "key" | "pwd" | "pw" | "pat")
        || lower.strip_suffix("key").is_some_and(is_kind_of_key)
        || !HARMLESS_PARTS.contains(&last) && ["secret", "password"].iter().any(|word| stem.contains(word))
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}
