//! What the person has configured for one plugin: its table in `config.toml`, and its own config files.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::library::Entry;
use crate::config::{Config, Paths, read_text};
use crate::text::label;

const MAX_FILES: usize = 256;

/// They are handed over in one call, so this must leave room in the plugin's memory.
const MAX_TOTAL_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// A JSON object.
    pub table: String,
    /// Each path with its text, sorted.
    pub files: Vec<(PathBuf, String)>,
    /// What is wrong with a file that could not be read. It keeps the text that it last had.
    pub problem: Option<String>,
    /// Some file has never been read, so whatever the person wrote there is not in force.
    pub is_incomplete: bool,
}

impl Settings {
    pub fn read(paths: &Paths, config: &Config, name: &str, last: &Self) -> Self {
        let table = toml::Value::Table(config.plugins.get(name).cloned().unwrap_or_default());
        let mut settings = Self { table: to_json(table).to_string(), ..Self::default() };
        let mut total = 0;
        for path in files_in(&folder(paths, name)) {
            let text = read_text(&path).unwrap_or_else(|error| {
                let old = last.files.iter().find(|(old, _)| *old == path).map(|(_, text)| text.clone());
                settings.problem.get_or_insert(error.to_string());
                settings.is_incomplete |= old.is_none();
                old
            });
            total += text.as_ref().map_or(0, String::len);
            if settings.files.len() == MAX_FILES || total > MAX_TOTAL_BYTES {
                let limit = format!("{MAX_FILES} files or {} MiB", MAX_TOTAL_BYTES >> 20);
                settings.problem =
                    Some(format!("config files from {} on are past the limit of {limit}", path.display()));
                settings.is_incomplete = true;
                break;
            }
            settings.files.extend(text.map(|text| (path, text)));
        }
        settings
    }
}

/// A table for a plugin that is not installed here is usual in shared dotfiles, so only a near miss is a problem.
pub fn misspelt_table(config: &Config, entries: &[Entry]) -> Option<String> {
    let mut unused = config.plugins.keys().filter(|table| entries.iter().all(|entry| entry.name() != *table));
    unused.find_map(|table| {
        let is_near = |name: &&str| strsim::damerau_levenshtein(&table.to_lowercase(), name) <= 1;
        let (table, meant) = (label(table, 60), entries.iter().map(Entry::name).find(is_near)?);
        Some(format!("config.toml has [plugins.{table}], and no plugin has that name; did you mean [plugins.{meant}]?"))
    })
}

pub fn folder(paths: &Paths, name: &str) -> PathBuf {
    paths.config.join("plugins").join(name)
}

/// Sorted. Hidden files are editors' locks and the like.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> = entries
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path())
        .filter(|path| {
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) && path.is_file()
        })
        .collect();
    files.sort();
    files
}

/// By hand, since serde would turn a date into a table with a private key.
fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, to_json(value))).collect(),
        toml::Value::Array(values) => values.into_iter().map(to_json).collect(),
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(truth) => truth.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_turns_bad_keeps_its_last_text_and_one_never_read_is_missed() {
        let home = tempfile::tempdir().unwrap();
        let paths = Paths::under(home.path());
        let read = |last: &Settings| Settings::read(&paths, &Config::default(), "p", last);
        let file = folder(&paths, "p").join("Rules.TOML");
        fs::create_dir_all(folder(&paths, "p")).unwrap();
        fs::write(&file, "\u{feff}a = 1").unwrap();
        let good = read(&Settings::default());
        assert_eq!((&good.table[..], &good.files[0].1[..]), ("{}", "a = 1"));

        fs::write(&file, b"# caf\xe9").unwrap();
        let bad = read(&good);
        assert!(bad.files == good.files && !bad.is_incomplete && bad.problem.unwrap().contains("Rules.TOML, line 1"));
        assert!(read(&Settings::default()).is_incomplete);
    }
}
