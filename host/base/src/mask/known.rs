//! Values that have been seen as secrets, and so are masked wherever they turn up with no name beside them.
//!
//! Invariants: they are kept in this process's memory only; and only a whole value is ever matched, so that masking
//! tells nobody how near a guess was.

use std::collections::{BTreeSet, VecDeque};
use std::sync::LazyLock;

use parking_lot::RwLock;

use super::{Found, MASK, by_rule, looks, structured};

/// Each of the lists holds this many values. Past it the oldest goes, so that the time taken to mask a text has a
/// bound.
const MAX_VALUES: usize = 256;

/// How many of a text's secrets are looked for again in the same text.
const MAX_REPEATED: usize = 32;

/// A shorter value would match too much ordinary text.
const MIN_BYTES: usize = 8;
const MAX_BYTES: usize = 4 << 10;

#[derive(Default)]
struct Known {
    /// These values come from the person's settings and environment.
    given: VecDeque<Box<str>>,
    /// These values come from commands. Any pane can add to them, so they have a list of their own and push out none of
    /// the others.
    seen: VecDeque<Box<str>>,
    /// The person has said that these are secrets, so they are masked whatever they look like.
    stored: VecDeque<Box<str>>,
}

static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(|| {
    let mut known = Known::default();
    #[expect(clippy::disallowed_methods, reason = "every process must know its own secrets before it masks anything")]
    let variables = std::env::vars_os();
    for (name, value) in variables {
        let secrets = in_variable(&name.to_string_lossy(), &value.to_string_lossy());
        secrets.iter().filter(|secret| is_distinct(secret)).for_each(|secret| keep(&mut known.given, secret));
    }
    RwLock::new(known)
});

/// Remembers the secrets in a command line.
pub fn learn(line: &str) {
    remember(by_rule(line, false).into_iter().map(|secret| &line[secret]));
}

pub fn learn_command(words: &[String]) {
    let secrets = structured::find_in_words(words, |text| by_rule(text, false));
    remember(words.iter().zip(secrets).flat_map(|(word, found)| found.into_iter().map(|secret| &word[secret])));
}

pub fn learn_variable(name: &str, value: &str) {
    remember(in_variable(name, value).iter().map(String::as_str));
}

/// Whether a variable has a secret's name, or a secret in its value. The shell's own hold only folders.
pub fn holds_secret(name: &str, value: &str) -> bool {
    let is_named_so = super::names::hint(name.as_bytes()) >= Some(super::names::Hint::Secret);
    !matches!(name, "PWD" | "OLDPWD" | "PATH") && (is_named_so || !in_variable(name, value).is_empty())
}

/// Remembers the secrets in a plugin's settings: those with a name or a shape, any value that looks random, and the
/// path of a URL, which is the password of a webhook.
pub fn learn_settings(settings: &toml::Table) {
    let mut secrets = Vec::new();
    settings.iter().for_each(|(key, value)| in_setting(key, value, &mut secrets));
    let given = &mut KNOWN.write().given;
    secrets.iter().filter(|secret| is_long_enough(secret)).for_each(|secret| keep(given, secret));
}

/// Remembers a secret that the person has given to a plugin, as it is and as quoting would spell it. The lines of a long
/// one count by themselves, since a log takes one line at a time.
pub fn learn_stored(value: &str) {
    let in_json = serde_json::Value::from(value).to_string();
    let quoted = [in_json[1..in_json.len() - 1].to_owned(), value.replace('\'', r"'\''")];
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= 2 * MIN_BYTES);
    let stored = &mut KNOWN.write().stored;
    lines.take(MAX_VALUES / 4).chain(quoted.iter().map(String::as_str)).chain([value]).for_each(|it| keep(stored, it));
}

pub(super) fn find(text: &str) -> Found {
    let known = KNOWN.read();
    known.given.iter().chain(&known.seen).chain(&known.stored).flat_map(|value| occurrences(text, value)).collect()
}

/// A secret that is named once in a text is still one where it stands alone, as in a command's output.
pub(super) fn find_repeats(text: &str, found: &mut Found) {
    let values = found.iter().rev().filter_map(|secret| text.get(secret.clone())).filter(|value| is_one_word(value));
    let values: BTreeSet<&str> = values.take(MAX_REPEATED).collect();
    found.extend(values.into_iter().flat_map(|value| occurrences(text, value)));
}

fn occurrences<'a>(text: &'a str, value: &'a str) -> impl Iterator<Item = std::ops::Range<usize>> {
    let starts = (value.len() <= text.len()).then(|| memchr::memmem::find_iter(text.as_bytes(), value.as_bytes()));
    starts.into_iter().flatten().map(|start| start..start + value.len())
}

fn remember<'a>(values: impl Iterator<Item = &'a str>) {
    values.filter(|value| is_one_word(value)).for_each(|value| keep(&mut KNOWN.write().seen, value));
}

fn keep(list: &mut VecDeque<Box<str>>, value: &str) {
    list.retain(|kept| **kept != *value);
    if list.len() == MAX_VALUES {
        list.pop_front();
    }
    list.push_back(value.into());
}

fn is_long_enough(value: &str) -> bool {
    let least = if looks::is_mixed(value.as_bytes()) { MIN_BYTES - 2 } else { MIN_BYTES };
    (least..=MAX_BYTES).contains(&value.len()) && !value.contains(MASK) && !looks::is_path(value.as_bytes())
}

/// `POSTGRES_PASSWORD=postgres` must not hide that word everywhere.
fn is_distinct(value: &str) -> bool {
    let is_word = value.len() < 16 && value.bytes().all(|byte| byte.is_ascii_alphabetic());
    is_long_enough(value) && !(is_word && looks::is_plain(value.as_bytes()))
}

/// Only a single word is remembered, because a pane could otherwise keep a command out of the audit log by first
/// calling it a password.
fn is_one_word(value: &str) -> bool {
    let is_name = looks::is_file(value.as_bytes()) || value.len() < 16 && looks::is_plain(value.as_bytes());
    is_distinct(value) && !value.contains(char::is_whitespace) && !is_name
}

/// Each line of the value is read as if it were assigned to the name.
fn in_variable(name: &str, value: &str) -> Vec<String> {
    let each = value.lines().flat_map(|line| {
        let line = line.trim();
        let offset = name.len() + 2;
        let assignment = format!("{name}='{}'", line.replace('\'', "_"));
        let secrets = by_rule(&assignment, false).into_iter();
        secrets.filter_map(move |secret| line.get(secret.start.checked_sub(offset)?..secret.end - offset))
    });
    each.map(str::to_owned).collect()
}

fn in_setting(key: &str, value: &toml::Value, secrets: &mut Vec<String>) {
    match value {
        toml::Value::String(text) => {
            secrets.extend(in_variable(key, text));
            let is_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-+/=.:".contains(&byte));
            match text.strip_prefix("https://").or(text.strip_prefix("http://")) {
                Some(address) => secrets.extend(address.split_once(['/', '?']).map(|(_, path)| path.to_owned())),
                None if is_word && looks::is_opaque(text.as_bytes()) => secrets.push(text.clone()),
                None => {}
            }
        }
        toml::Value::Array(items) => {
            let words: Vec<String> = items.iter().filter_map(|item| item.as_str().map(String::from)).collect();
            let found = structured::find_in_words(&words, |text| by_rule(text, false));
            secrets.extend(words.iter().zip(found).flat_map(|(word, it)| it.into_iter().map(|at| word[at].to_owned())));
            items.iter().for_each(|item| in_setting(key, item, secrets));
        }
        toml::Value::Table(table) => table.iter().for_each(|(key, value)| in_setting(key, value, secrets)),
        _ => {}
    }
}
