//! The person's settings for this plugin, as your own types.
//!
//! ```no_run
//! #[derive(Default, serde::Deserialize)]
//! #[serde(default, deny_unknown_fields)]
//! struct Settings {
//!     quiet: bool,
//! }
//!
//! // On a mistake, keep what you have: the person has been told.
//! let settings: Settings = lockpane_sdk::config::load().unwrap_or_default();
//! ```

use std::fmt;

use serde::de::DeserializeOwned;

use crate::bindings::host::runtime;

pub use runtime::{ConfigFile, config_files as files, locale, template};

/// Reads the `[plugins.NAME]` table of the person's config file.
pub fn get<T: DeserializeOwned>() -> Result<T, ConfigError> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&runtime::config())).map_err(|error| {
        let key = key_of(error.path());
        // The position is in the JSON that the host made, which the person never sees.
        let error = error.into_inner();
        let position = format!(" at line {} column {}", error.line(), error.column());
        let message = in_plain_words(error.to_string().trim_end_matches(&position));
        ConfigError { file: "config.toml".into(), line: None, key, message }
    })
}

/// [`get`], showing a mistake to the person with [`set_problem`](crate::set_problem), and withdrawing it once mended.
pub fn load<T: DeserializeOwned>() -> Option<T> {
    let settings = get();
    crate::set_problem(settings.as_ref().err().map(ToString::to_string).as_deref());
    settings.ok()
}

/// Parses a TOML file, such as one from [`files`]. `file` is only for the error.
///
/// ```
/// use std::collections::HashMap;
///
/// let error = lockpane_sdk::config::parse_toml::<HashMap<String, u8>>("sizes.toml", "small = 1\nlarge = 'x'");
/// assert!(error.unwrap_err().to_string().starts_with("sizes.toml:2: large: invalid type"));
/// ```
pub fn parse_toml<T: DeserializeOwned>(file: &str, text: &str) -> Result<T, ConfigError> {
    let located = |error: &toml::de::Error, key| {
        let found = ConfigError { file: file.into(), line: None, key, message: in_plain_words(error.message()) };
        match error.span() {
            Some(span) => found.at(text, span.start),
            None => found,
        }
    };
    let document = toml::Deserializer::parse(text).map_err(|error| {
        let mut found = located(&error, None);
        found.message += look_alike_in(found.line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default());
        found
    })?;
    serde_path_to_error::deserialize(document).map_err(|error| located(error.inner(), key_of(error.path())))
}

/// The person who wrote `size = "3"` need not know what Rust calls its numbers.
fn in_plain_words(message: &str) -> String {
    match message.rsplit_once(", expected ") {
        Some((found, "u8" | "u16" | "u32" | "u64" | "usize" | "i32" | "i64")) if found.contains("type: string") => {
            format!("{found}, expected a whole number, with no quotes")
        }
        _ => message.into(),
    }
}

/// Word processors and web pages put these in, and they cannot be told apart by eye.
fn look_alike_in(line: &str) -> &'static str {
    if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "; the line holds a no-break or other special space, so retype its spaces"
    } else if line.contains(['“', '”', '‘', '’']) {
        "; the line holds curly quotes, so retype them as straight ones"
    } else if line.contains(['\u{200b}', '\u{2060}', '\u{feff}']) {
        "; the line holds a character of no width, so retype it"
    } else {
        ""
    }
}

fn key_of(path: &serde_path_to_error::Path) -> Option<String> {
    // `toml::Spanned` adds a step that is not in the file.
    path.iter().next().map(|_| path.to_string().replace(".$__serde_spanned_private_value", ""))
}

/// A mistake in a file that the person wrote. It prints as `FILE:LINE: KEY: MESSAGE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    /// As it was given to [`parse_toml`], or `config.toml`.
    pub file: String,
    /// From 1.
    pub line: Option<usize>,
    /// For example `rules[2].pattern`.
    pub key: Option<String>,
    /// What is wrong there.
    pub message: String,
}

impl ConfigError {
    /// Sets the line from a byte offset in the file's text, such as the start of a `toml::Spanned`.
    pub fn at(self, text: &str, offset: usize) -> Self {
        Self { line: Some(1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()), ..self }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if let Some(key) = &self.key {
            write!(f, ": {key}")?;
        }
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for ConfigError {}

impl From<ConfigError> for crate::Error {
    fn from(error: ConfigError) -> Self {
        Self::Invalid(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Rules {
        rule: Vec<Rule>,
    }

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Rule {
        size: u8,
    }

    #[test]
    fn a_mistake_names_the_file_line_and_key() {
        let cases = [
            ("wrong type", "[[rule]]\nsize = 1\n[[rule]]\nsize = 'x'", "a.toml:4: rule[1].size: invalid type"),
            ("unknown key", "[[rule]]\n\nsizes = 1", "a.toml:3: rule[0].sizes: unknown field"),
            ("missing key", "\n[[rule]]\n", "a.toml:2: rule[0]: missing field `size`"),
            ("bad syntax", "[[rule]]\r\nsize = \r\n", "a.toml:2: "),
        ];
        for (case, text, expected) in cases {
            let error = parse_toml::<Rules>("a.toml", text).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{case}: {error}");
        }
    }

    #[test]
    fn a_cause_that_cannot_be_seen_is_named() {
        let cases = [
            ("[[rule]]\nsize\u{a0}= 1", "no-break"),
            ("[[rule]]\nsize = 1\u{202f}", "no-break"),
            ("[[rule]]\nsize = “1”", "curly quotes"),
            ("[[rule]]\n\u{200b}size = 1", "no width"),
            ("[[rule]]\nsize = '1'", "a whole number, with no quotes"),
        ];
        for (text, expected) in cases {
            let error = parse_toml::<Rules>("a.toml", text).unwrap_err().to_string();
            assert!(error.starts_with("a.toml:2: ") && error.contains(expected), "{expected}: {error}");
        }
    }

    #[test]
    fn a_byte_order_mark_and_crlf_change_nothing() {
        let rules = parse_toml("a.toml", "\u{feff}[[rule]]\r\nsize = 1\r\n");
        assert_eq!(rules, Ok(Rules { rule: vec![Rule { size: 1 }] }));
    }
}
