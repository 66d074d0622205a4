//! Which names are those of secrets.

/// Only the end of a longer name is looked at.
const MAX_NAME_BYTES: usize = 64;

const PASSWORDS: [&str; 4] = ["password", "passwd", "passphrase", "passcode"];

const SECRETS: [&str; 8] =
    ["secret", "token", "credential", "credentials", "authorization", "cookie", "apikey", "connectionstring"];

const KINDS_OF_KEY: [&str; 22] = [
    "api",
    "access",
    "account",
    "admin",
    "app",
    "application",
    "auth",
    "client",
    "consumer",
    "deploy",
    "encryption",
    "hmac",
    "license",
    "master",
    "priv",
    "private",
    "secret",
    "service",
    "session",
    "shared",
    "signing",
    "subscription",
];

/// Keys of these kinds sort, index or are published, and so are not secrets.
const OTHER_KEYS: [&str; 9] =
    ["public", "primary", "foreign", "sort", "partition", "cache", "idempotency", "config", "host"];

/// A name that ends in one of these says where a secret is, or how it is used.
const HARMLESS_PARTS: [&str; 14] =
    ["file", "path", "dir", "name", "id", "url", "uri", "stdin", "fd", "command", "type", "arn", "length", "ttl"];

/// The variants run from the weakest hint to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    /// The name is a word such as `key`. Only a value that looks random is taken for a secret.
    Maybe,
    Secret,
    /// People choose these, so a value can look like anything.
    Password,
}

pub fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// Whether any word of the text is the name of a secret.
pub fn is_mentioned(text: &str) -> bool {
    text.as_bytes().split(|&byte| !is_in_name(byte)).any(|word| hint(word) >= Some(Hint::Secret))
}

/// A single word that is also ordinary English, as opposed to `API_TOKEN` or `apiToken`.
pub fn is_bare(name: &[u8]) -> bool {
    name.iter().skip(1).all(u8::is_ascii_lowercase) || name.iter().all(u8::is_ascii_uppercase)
}

pub fn hint(name: &[u8]) -> Option<Hint> {
    let name = &name[name.len().saturating_sub(MAX_NAME_BYTES)..];
    if !has_telling_letters(name) {
        return None;
    }
    let snake = snake_case(name);
    let whole = snake.trim_start_matches('_').trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let (stem, last) = whole.rsplit_once('_').unwrap_or(("", whole));
    let is_variable = !stem.is_empty() && !name.iter().any(u8::is_ascii_lowercase);
    let ends_in = |text: &str, endings: &[&str]| endings.iter().any(|ending| text.ends_with(ending));
    let kind_of_key = whole.strip_suffix("key").or(whole.strip_suffix("key_data")).map(|it| it.trim_end_matches('_'));
    Some(match last {
        _ if whole.starts_with("no_") && name[0] == b'-' || whole == "nopasswd" => return None,
        "requirepass" | "masterauth" | "rootpw" | "bindpw" => Hint::Password,
        _ if ends_in(last, &PASSWORDS) || whole.ends_with("pass_phrase") => Hint::Password,
        "pass" if stem.ends_with("proxy") && !is_variable => return None,
        "pass" | "pwd" | "pw" | "psk" | "auth" | "sig" | "jwt" | "mnemonic" => Hint::Secret,
        "passin" | "passout" | "storepass" | "keypass" | "sshpass" | "dbpass" | "userpass" => Hint::Secret,
        _ if ends_in(last, &SECRETS) => Hint::Secret,
        "bearer" | "otp" if name[0] == b'-' => Hint::Secret,
        "url" if stem.ends_with("webhook") => Hint::Secret,
        "pat" | "pin" | "salt" | "webhook" if is_variable => Hint::Secret,
        _ if let Some(kind) = kind_of_key => match kind {
            _ if ends_in(kind, &OTHER_KEYS) => return None,
            _ if ends_in(kind, &KINDS_OF_KEY) || is_variable && last == "key" => Hint::Secret,
            _ if last == "key" || last == "data" => Hint::Maybe,
            _ => return None,
        },
        _ if HARMLESS_PARTS.contains(&last) => return None,
        _ if stem.contains("secret") || stem.contains("password") => match last {
            "base" | "value" | "string" | "confirmation" | "hash" => Hint::Secret,
            _ if is_variable => Hint::Secret,
            _ => Hint::Maybe,
        },
        "keys" | "tokens" | "secrets" | "passwords" | "signature" | "salt" | "pat" | "webhook" => Hint::Maybe,
        _ if stem.contains("token") || stem.contains("api_key") => Hint::Maybe,
        _ => return None,
    })
}

/// This is a quick first test, which nearly every word fails.
fn has_telling_letters(name: &[u8]) -> bool {
    let mut last = [0; 3];
    for byte in name {
        last = [last[1], last[2], byte | 0x20];
        match &last {
            b"pas" | b"sec" | b"tok" | b"key" | b"aut" | b"cre" | b"coo" | b"sig" | b"psk" | b"jwt" => return true,
            b"pat" | b"pin" | b"sal" | b"ebh" | b"mne" | b"nst" | b"bea" | b"otp" | [_, b'p', b'w'] => return true,
            _ => {}
        }
    }
    false
}

fn snake_case(name: &[u8]) -> String {
    let mut snake = String::with_capacity(name.len() + 4);
    for (at, &byte) in name.iter().enumerate() {
        if at > 0 && byte.is_ascii_uppercase() && name[at - 1].is_ascii_lowercase() {
            snake.push('_');
        }
        snake.push(if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase().into() } else { '_' });
    }
    snake
}
