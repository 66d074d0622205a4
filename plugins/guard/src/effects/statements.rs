//! Cuts what a database client is sent into statements, with strings and comments left out.

use super::Call;
use crate::line::Line;
use crate::rules::Act;
use crate::unknown::FETCHED;

impl Line<'_> {
    pub(super) fn query(&mut self, call: Call) {
        if !self.programs.database_clients.has(call.program) || call.arguments.iter().any(|word| word == ":memory:") {
            return;
        }
        for word in call.arguments {
            let text = match word.split_once('=') {
                Some((name, value)) if name.starts_with("--") => value,
                _ if word.starts_with('-') => word.get(2..).unwrap_or_default(),
                _ => word,
            };
            let from_file = self.content_of(text);
            self.read_statements(from_file.as_deref().unwrap_or(text));
        }
        if call.input.trim() == FETCHED.to_string() {
            self.raise("run-download", "");
        }
        self.read_statements(call.input);
    }

    pub fn read_statements(&mut self, text: &str) {
        // A dump has thousands of these, and they destroy nothing.
        let adds = |words: &Vec<String>| words.first().is_none_or(|first| first.eq_ignore_ascii_case("insert"));
        for words in statements(text).iter().filter(|words| !adds(words)) {
            self.consider(Act::Statement(words), &words.join(" "));
        }
    }
}

fn statements(text: &str) -> Vec<Vec<String>> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || crate::unknown::is_stand_in(c);
    let (mut statements, mut words) = (Vec::new(), Vec::<String>::new());
    let mut rest = text.trim_start();
    while let Some(c) = rest.chars().next() {
        let past = |skip: usize, end: &str| rest[skip..].find(end).map_or(rest.len(), |at| skip + at + end.len());
        let length = match c {
            _ if rest.starts_with("--") || rest.starts_with("//") => past(0, "\n"),
            _ if rest.starts_with("/*") => past(2, "*/"),
            // A client's own command, which ends with its line.
            '\\' | '.' if words.is_empty() => past(0, "\n"),
            ';' | '\\' => {
                statements.push(std::mem::take(&mut words));
                1
            }
            '\'' | '"' | '`' => {
                words.push("…".into());
                past(1, &rest[..1])
            }
            '-' => 1,
            _ => {
                let length = if is_word(c) { rest.find(|c| !is_word(c)).unwrap_or(rest.len()) } else { c.len_utf8() };
                words.push(rest[..length].to_owned());
                length
            }
        };
        rest = rest[length..].trim_start();
    }
    statements.push(words);
    statements
}
