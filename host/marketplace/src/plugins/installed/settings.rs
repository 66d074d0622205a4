//! What the person has configured for one plugin: its table in `config.toml`, and its own config files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;

use super::library::{Entry, is_bundled};
use lockpane_base::mask;
use lockpane_base::text::label;
use lockpane_system::config::{Config, LastGood, Paths, Timing, lacks_some_of};

const MAX_FILES: usize = 256;

/// A plugin's config files are passed to it in one call, so they must fit well within its memory.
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
    pub fn read(paths: &Paths, config: &Config, name: &str, known: &LastGood, timing: Timing) -> Self {
        let table = toml::Value::Table(config.plugins.get(name).cloned().unwrap_or_default());
        let mut settings = Self { table: to_json(table).to_string(), ..Self::default() };
        let (folder, mut total) = (folder(paths, name), 0);
        let mut files = files_in(&folder).unwrap_or_else(|error| {
            settings.problem = Some(format!("cannot read {}: {error}", folder.display()));
            settings.is_incomplete = true;
            BTreeSet::new()
        });
        files.extend(known.files_in(&folder));
        for path in files {
            // Only the plugin can tell whether a text is good.
            let reading = known.read(&path, timing, |text| Ok(text.map(String::from)), loses_some);
            settings.problem = settings.problem.or(reading.mistake.as_ref().map(ToString::to_string));
            let text = reading.good.flatten();
            settings.is_incomplete |= reading.mistake.is_some() && text.is_none();
            total += text.as_ref().map_or(0, String::len);
            if settings.files.len() == MAX_FILES || total > MAX_TOTAL_BYTES {
                let limit = format!("{MAX_FILES} files or {} MiB", MAX_TOTAL_BYTES >> 20);
                settings.problem =
                    Some(format!("config files from {} on are past the limit of {limit}", path.display()));
                settings.is_incomplete = true;
                break;
            }
            if let Some(text) = &text {
                mask::learn_settings(&toml::from_str(text).unwrap_or_default());
            }
            settings.files.extend(text.map(|text| (path, text)));
        }
        settings
    }
}

fn loses_some(old: &Option<String>, new: &Option<String>) -> bool {
    let [old, new] = [old, new].map(|text| text.as_deref().unwrap_or_default());
    match (old.parse(), new.parse()) {
        (Ok(old), Ok(new)) => lacks_some_of(&old, &new),
        // A file that is written slowly passes through texts that are not TOML.
        (Err(_), Ok(_)) => new.len() < old.len() || new.starts_with(old),
        (_, Err(_)) => false,
    }
}

fn is_near(table: &str, name: &str) -> bool {
    strsim::damerau_levenshtein(&table.to_lowercase(), name) <= 1
}

/// Reports a plugin's table whose name seems to have been mistyped in an edit, which would drop all of its settings.
pub fn renamed_table(old: &Config, new: &Config) -> Option<String> {
    let mut gone = old.plugins.keys().filter(|name| is_bundled(name) && !new.plugins.contains_key(*name));
    gone.find_map(|meant| {
        let table = new.plugins.keys().find(|table| is_near(table, meant) && !old.plugins.contains_key(*table))?;
        Some(format!("no plugin is named `{}`; did you mean [plugins.{meant}]?", label(table, 60)))
    })
}

/// A table for a plugin that is not installed here is usual in shared dotfiles, so only a near miss is a problem.
pub fn misspelt_table(config: &Config, entries: &[Entry]) -> Option<String> {
    let mut unused = config.plugins.keys().filter(|table| entries.iter().all(|entry| entry.name() != *table));
    unused.find_map(|table| {
        let (table, meant) = (label(table, 60), entries.iter().map(Entry::name).find(|name| is_near(table, name))?);
        Some(format!("config.toml has [plugins.{table}], and no plugin has that name; did you mean [plugins.{meant}]?"))
    })
}

pub fn folder(paths: &Paths, name: &str) -> PathBuf {
    paths.config.join("plugins").join(name)
}

/// Hidden files are editors' locks and the like. A link that leads nowhere is listed, since it stands for a file.
fn files_in(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !folder.is_symlink() => return Ok(BTreeSet::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    let shown = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let is_toml = |path: &PathBuf| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    Ok(shown.map(|entry| entry.path()).filter(|path| is_toml(path) && (path.is_file() || !path.exists())).collect())
}

/// Converts TOML to JSON without serde, which would turn a date into a table with a private key.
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
        let read = |known: &LastGood| Settings::read(&paths, &Config::default(), "p", known, Timing::Now);
        let known = LastGood::new(&[], |_| {});
        let file = folder(&paths, "p").join("Rules.TOML");
        fs::create_dir_all(folder(&paths, "p")).unwrap();
        fs::write(&file, "\u{feff}a = 1").unwrap();
        let good = read(&known);
        assert_eq!((&good.table[..], &good.files[0].1[..]), ("{}", "a = 1"));

        fs::write(&file, b"# caf\xe9").unwrap();
        let bad = read(&known);
        assert!(bad.files == good.files && !bad.is_incomplete && bad.problem.unwrap().contains("Rules.TOML, line 1"));
        assert!(read(&LastGood::new(&[], |_| {})).is_incomplete);
    }
}
