//! Takes secrets out of a bug report: those that `mask` knows by shape or name, and any that the environment or the
//! settings name, wherever else they turn up.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::mask::{Ending, MASK, find_secrets, mask};

/// A shorter value, such as `true`, would be found all over.
const MIN_KNOWN_BYTES: usize = 8;

/// The path of an address in a setting is often its password, as for a webhook.
static URL_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i)\bhttps?://[^/?\s"']+[/?]([^\s"']+)"#).expect("the pattern is fixed"));

pub struct Redactor {
    /// Longest first, since one may hold another.
    known: Vec<String>,
    home: Option<Regex>,
}

impl Redactor {
    pub fn learn<'a>(settings: impl Iterator<Item = &'a str>) -> Self {
        let (mut known, mut paths) = (BTreeSet::new(), Vec::new());
        let mut named_in = |text: &str| {
            known.extend(find_secrets(text, Ending::Whole).into_iter().map(|secret| text[secret].to_owned()));
        };
        for (name, value) in std::env::vars_os() {
            named_in(&format!("{}={}", name.display(), shell_words::quote(&value.to_string_lossy())));
        }
        for text in settings {
            named_in(text);
            paths.extend(URL_PATH.captures_iter(text).map(|found| (found[0].to_owned(), found[1].to_owned())));
            // A value on several lines, or in a list, is plain only once it has been parsed.
            values_of(&toml::from_str::<toml::Table>(text).unwrap_or_default().into(), "", &mut named_in);
        }
        known.extend(paths.into_iter().map(|(url, path)| if path.len() < MIN_KNOWN_BYTES { url } else { path }));
        let mut known: Vec<String> = known.into_iter().filter(|secret| secret.len() >= MIN_KNOWN_BYTES).collect();
        known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let home = std::env::home_dir().filter(|home| home.parent().is_some());
        let home = home.and_then(|home| Regex::new(&format!(r"{}\b", regex::escape(home.to_str()?))).ok());
        Self { known, home }
    }

    /// The text, with the home folder as `~`, and how many secrets it held.
    pub fn apply(&self, text: &str) -> (String, usize) {
        let hidden = self.known.iter().fold(mask(text).into_owned(), |text, secret| text.replace(secret, MASK));
        let count = hidden.matches(MASK).count().saturating_sub(text.matches(MASK).count());
        (self.home.as_ref().map_or(hidden.clone(), |home| home.replace_all(&hidden, "~").into_owned()), count)
    }
}

/// Gives each line of each string as an assignment to its key.
fn values_of(value: &toml::Value, key: &str, each: &mut impl FnMut(&str)) {
    match value {
        toml::Value::String(text) => text.lines().for_each(|line| each(&format!("{key}={}", shell_words::quote(line)))),
        toml::Value::Table(table) => table.iter().for_each(|(key, value)| values_of(value, key, each)),
        toml::Value::Array(items) => {
            each(&shell_words::join(items.iter().filter_map(toml::Value::as_str)));
            items.iter().for_each(|item| values_of(item, key, each));
        }
        _ => {}
    }
}
