//! Prepares each entry of a bug report for `mask`, and takes out what is private without being a secret.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::Entry;
use lockpane_base::mask::{self, MASK};
use lockpane_marketplace::plugins::is_bundled;

/// The path of an address in a setting is often its password, as for a webhook.
static URL_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?i)\b(https?://[^/?\s"']+[/?])[^\s"']+"#).expect("the pattern is fixed"));

/// A shorter value of a plugin's is a choice or a number, and a longer word is not one of any language.
const MIN_OPAQUE_BYTES: usize = 8;
const MAX_WORD_BYTES: usize = 14;

/// Masks every entry, each in the light of the settings that any of them holds.
pub fn all(entries: &mut [Entry]) {
    for entry in entries.iter().filter(|entry| entry.is_settings()) {
        mask::learn(&entry.text);
        plugin_settings(entry).iter().for_each(|(_, table)| mask::learn_settings(table));
    }
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    let home = home.and_then(|home| Regex::new(&format!(r"{}\b", regex::escape(home.to_str()?))).ok());
    for entry in entries {
        let hidden = masked(entry);
        entry.masked = hidden.matches(MASK).count();
        entry.text = home.as_ref().map_or(hidden.clone(), |home| home.replace_all(&hidden, "~").into_owned());
        entry.bytes = entry.text.len();
    }
}

fn masked(entry: &Entry) -> String {
    // Escapes would hide a secret's shape, and a mask in the wrong place would break the JSON.
    let as_json = |text: &str, spell: fn(&Value) -> String| match serde_json::from_str(text) {
        Ok(mut value) => {
            mask::mask_json(&mut value);
            spell(&value)
        }
        Err(_) => format!("{}\n", mask::mask(text.trim_end())),
    };
    match entry.name.rsplit('.').next() {
        Some("json") => as_json(&entry.text, |value| format!("{value:#}\n")),
        Some("jsonl") => entry.text.lines().map(|line| as_json(line, |value| format!("{value}\n"))).collect(),
        Some("toml") => {
            let mut text = mask::mask(&entry.text).into_owned();
            for (_, table) in plugin_settings(entry).into_iter().filter(|(plugin, _)| !is_bundled(plugin)) {
                hide_opaque(&table.into(), &mut text);
            }
            URL_PATH.replace_all(&text, |found: &Captures| format!("{}{MASK}", &found[1])).into_owned()
        }
        _ => mask::mask(&entry.text).into_owned(),
    }
}

/// Each plugin's settings in a file, with its name. A report is often about a file with a mistake in it, and then the
/// lines that can be read count as some unknown plugin's.
fn plugin_settings(entry: &Entry) -> Vec<(String, toml::Table)> {
    let owner = entry.name.strip_prefix("config/plugins/").and_then(|path| path.split('/').next());
    match (toml::from_str::<toml::Table>(&entry.text), owner) {
        (Ok(table), Some(plugin)) => vec![(plugin.to_owned(), table)],
        (Ok(mut config), None) if entry.name == "config/config.toml" => config
            .remove("plugins")
            .and_then(|plugins| plugins.try_into::<toml::Table>().ok())
            .map_or(Vec::new(), |all| {
                all.into_iter().filter_map(|(plugin, table)| Some((plugin, table.try_into().ok()?))).collect()
            }),
        (Ok(_), None) => Vec::new(),
        (Err(_), _) => {
            entry.text.lines().filter_map(|line| Some((String::new(), toml::from_str(line).ok()?))).collect()
        }
    }
}

/// Nothing is known of what an installed plugin's settings mean, so only words, paths and addresses are left in view.
fn hide_opaque(value: &toml::Value, text: &mut String) {
    match value {
        toml::Value::String(string) => {
            let is_word = |part: &str| part.len() <= MAX_WORD_BYTES && part.chars().all(char::is_lowercase);
            let is_readable = string.len() < MIN_OPAQUE_BYTES
                || string.contains(char::is_whitespace)
                || string.starts_with(['/', '~'])
                || string.contains("://")
                || string.split(['-', '_', '.']).all(is_word);
            if !is_readable {
                *text = text.replace(string, MASK);
            }
        }
        toml::Value::Array(items) => items.iter().for_each(|item| hide_opaque(item, text)),
        toml::Value::Table(table) => table.values().for_each(|value| hide_opaque(value, text)),
        _ => {}
    }
}
