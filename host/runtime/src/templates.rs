//! Texts that a plugin supplies and the person may edit: `NAME.md`, beside `NAME.default.md`.
//!
//! Invariant: `NAME.md` is replaced only while it says what `NAME.default.md` does, so no edit is lost.

use std::fs;
use std::path::{Path, PathBuf};

use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_system::config::{read_text, write_atomically};

/// These need no grant, so together the two limits bound what a plugin can put in the config folder.
const MAX_TEMPLATES: usize = 32;
const MAX_BYTES: usize = 64 << 10;

const MAX_NAME_BYTES: usize = 40;
const DEFAULT_SUFFIX: &str = ".default.md";

/// The file's path and its text, with LF line endings.
pub fn read(folder: &Path, name: &str, default: &str) -> Result<(PathBuf, String)> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.chars().all(is_plain) {
        return Err(Error::invalid(format!("`{}` is not a short lower-case word", label(name, 60))));
    }
    let (path, default_path) = (folder.join(format!("{name}.md")), folder.join(format!("{name}{DEFAULT_SUFFIX}")));
    let text_of = |path: &Path| read_text(path).map(|text| text.map(|text| text.replace("\r\n", "\n")));
    let (text, old_default) = (text_of(&path)?, text_of(&default_path).unwrap_or_default());
    if default.len().max(text.as_ref().map_or(0, String::len)) > MAX_BYTES {
        return Err(Error::limit(format!("{} is over the limit of {} KiB", path.display(), MAX_BYTES >> 10)));
    }
    if !default_path.exists() && count_in(folder) >= MAX_TEMPLATES {
        return Err(Error::limit(format!("a plugin may have at most {MAX_TEMPLATES} templates")));
    }
    let is_edited = |text: &&String| Some(text.trim_end()) != old_default.as_deref().map(str::trim_end);
    let edited = text.as_ref().filter(is_edited);
    // The folder may be read-only, as managed dotfiles are. The old default then stays, to show what is unedited.
    let is_current = edited.is_some()
        || text.as_deref().map(str::trim_end) == Some(default.trim_end())
        || write_atomically(&path, default.as_bytes()).is_ok();
    if is_current && old_default.as_deref() != Some(default) {
        write_atomically(&default_path, default.as_bytes()).ok();
    }
    Ok((path, edited.map_or(default, String::as_str).to_owned()))
}

fn count_in(folder: &Path) -> usize {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    names.filter(|name| name.to_string_lossy().ends_with(DEFAULT_SUFFIX)).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_default_replaces_only_a_template_that_was_not_edited() {
        let cases = [
            ("untouched", None, "two\n"),
            ("saved again by another editor", Some("\u{feff}one\r\n\r\n"), "two\n"),
            ("edited", Some("mine\r\n"), "mine\n"),
        ];
        for (case, saved, expected) in cases {
            let folder = tempfile::tempdir().unwrap();
            let (path, _) = read(folder.path(), "chat", "one\n").unwrap();
            saved.inspect(|text| fs::write(&path, text).unwrap());
            for _ in 0..2 {
                assert_eq!(read(folder.path(), "chat", "two\n").unwrap().1, expected, "{case}");
            }
            assert_eq!(fs::read_to_string(&path).unwrap().replace('\r', ""), expected, "{case}");
            assert_eq!(fs::read_to_string(path.with_extension("default.md")).unwrap(), "two\n", "{case}");
        }
    }

    #[test]
    fn a_plugin_cannot_name_other_files_or_fill_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["", "../chat", "chat.default", "Chat"] {
            assert!(read(folder.path(), name, "x").is_err(), "{name}");
        }
        assert!(read(folder.path(), "long", &"x".repeat(MAX_BYTES + 1)).is_err());
        let made = (0..2 * MAX_TEMPLATES).filter(|number| read(folder.path(), &number.to_string(), "x").is_ok());
        assert_eq!(made.count(), MAX_TEMPLATES);
    }
}
