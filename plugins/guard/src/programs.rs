//! What the guard knows of programs: which run others, which files each touches, and what each prints.
//! The facts are in `rules/programs.toml`, which also explains each field.

use serde::Deserialize;

use crate::intent::Intent;
use crate::place::Place;
use crate::rules::{CommandPattern, PathPattern, Reach, wildcard};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Programs {
    system_folders: Vec<PathPattern>,
    #[serde(skip, default = "Intent::built_in")]
    pub intent: Intent,
    pub shells: Words,
    pub agents: Words,
    pub folder_changers: Words,
    pub builtins: Words,
    pub remote_shells: Words,
    pub patchers: Vec<CommandPattern>,
    pub screen_programs: Words,
    pub database_clients: Words,
    pub fetchers: Vec<CommandPattern>,
    pub decoders: Vec<CommandPattern>,
    pub filters: Words,
    pub name_printers: Vec<CommandPattern>,
    pub file_finders: Vec<CommandPattern>,
    pub process_finders: Words,
    pub calls: Calls,
    pub tools: Tools,
    pub helpers: Helpers,
    pub interpreter: Vec<Interpreter>,
    pub launcher: Vec<Launcher>,
    pub file_tool: Vec<FileTool>,
}

/// Names with spaces between, in which `*` is any text.
#[derive(Default, Deserialize)]
pub struct Words(String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Helpers {
    pub variables: Words,
    pub git_settings: Words,
    pub valued_git_options: Words,
    pub harmless: Words,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Tools {
    pub deleting: Words,
    pub reading: Words,
    pub harmless: Words,
    pub databases: Words,
    pub statement_verbs: Words,
    pub searching: Words,
    pub statement_arguments: Words,
    pub query_arguments: Words,
    pub scratch_databases: Words,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Calls {
    pub delete: Words,
    pub remove: Words,
    pub run: Words,
    pub open: Words,
    pub write: Words,
    pub copy: Words,
    pub query: Words,
    pub evaluate: Words,
    pub fetch: Words,
    pub http_clients: Words,
    pub remote_verbs: Words,
    pub remote_nouns: Words,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Interpreter {
    #[serde(default)]
    pub starts_with_code: bool,
    pub names: Words,
    pub code: Words,
    pub valued: Words,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Launcher {
    pub commands: Vec<CommandPattern>,
    pub valued: Words,
    pub switches: Words,
    pub skip: usize,
    pub script: Words,
    pub inert: Words,
    pub chdir: Words,
    pub takes: Takes,
    pub starts_shell: bool,
    pub runs: Option<Elsewhere>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Takes {
    #[default]
    Words,
    WordsAfterDashes,
    Script,
    WordsOrScript,
    Nothing,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Elsewhere {
    OnAnotherHost,
    InAContainer,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct FileTool {
    pub commands: Vec<CommandPattern>,
    pub valued: Words,
    pub instead_of_first: Words,
    pub chdir: Words,
    pub reads: Words,
    pub writes: Words,
    pub removes: Words,
    pub deletes: Words,
    pub moves: Words,
    pub chmods: Words,
    pub recursive_chmods: Words,
}

impl Programs {
    pub fn built_in() -> Self {
        let text = include_str!("../rules/programs.toml");
        lockpane_sdk::config::parse_toml("programs.toml", text).expect("the built-in table is tested")
    }

    pub fn is_system_folder(&self, path: &str, place: &Place) -> bool {
        self.system_folders.iter().any(|pattern| pattern.matches(path, place, Reach::Surely))
    }
}

impl Words {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_ascii_whitespace()
    }

    pub fn has(&self, word: &str) -> bool {
        self.iter().any(|pattern| wildcard::matches(pattern, word))
    }
}

/// A command's arguments, split as `getopt` would.
#[derive(Default)]
pub struct Arguments<'a> {
    options: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
    /// The words from where the splitting stopped.
    pub rest: &'a [String],
}

impl<'a> Arguments<'a> {
    /// Stops at the operand after the first `limit`.
    pub fn split(words: &'a [String], limit: usize, takes_value: impl Fn(&str) -> bool) -> Self {
        let mut split = Self::default();
        let (mut words, mut options_ended) = (words.iter(), false);
        while let Some(word) = words.as_slice().first() {
            let is_operand = options_ended || word.len() < 2 || !word.starts_with('-');
            if is_operand && split.operands.len() == limit {
                break;
            }
            words.next();
            match word.split_once('=') {
                _ if is_operand => split.operands.push(word),
                _ if word == "--" => options_ended = true,
                Some((name, value)) if name.starts_with("--") => split.options.push((name.into(), Some(value))),
                _ if word.starts_with("--") || word.len() > 2 && takes_value(word) && !takes_value("-?") => {
                    let value = if takes_value(word) { words.next().map(String::as_str) } else { None };
                    split.options.push((word.clone(), value));
                }
                _ => split.add_letters(word, &mut words, &takes_value),
            }
        }
        split.rest = words.as_slice();
        split
    }

    fn add_letters(
        &mut self,
        word: &'a str,
        words: &mut std::slice::Iter<'a, String>,
        takes_value: impl Fn(&str) -> bool,
    ) {
        for (index, letter) in word.char_indices().skip(1) {
            let name = format!("-{letter}");
            if takes_value(&name) {
                let joined = Some(&word[index + letter.len_utf8()..]).filter(|value| !value.is_empty());
                return self.options.push((name, joined.or_else(|| words.next().map(String::as_str))));
            }
            self.options.push((name, None));
        }
    }

    pub fn has(&self, is_named: impl Fn(&str) -> bool) -> bool {
        self.options.iter().any(|(name, _)| is_named(name))
    }

    pub fn values(&self, is_named: impl Fn(&str) -> bool) -> Vec<&'a str> {
        self.options.iter().filter(|(name, _)| is_named(name)).filter_map(|(_, value)| *value).collect()
    }
}
