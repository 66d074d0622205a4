//! Regular expressions as an agent's file writes them. Each is compiled while it is read, so that a mistake in one
//! is reported with its place in the file.

use std::cell::OnceCell;
use std::fmt;

use regex_lite::{Captures, Regex, RegexBuilder};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Matching takes time in proportion to a pattern's compiled size, and runs on every change of the screen.
const MAX_COMPILED_BYTES: usize = 64 * 1024;

/// Finding out whether a pattern can be tried row by row takes time in proportion to the square of its length.
const MAX_ROW_WISE_BYTES: usize = 512;

fn compile<E: Error>(source: &str, multi_line: bool) -> Result<Regex, E> {
    if source.is_empty() {
        return Err(E::custom("an empty pattern would match every screen; write one, or remove the key"));
    }
    // Screens are read with plain spaces for no-break ones, so a pattern pasted from a screen needs the same.
    let plain = source.replace('\u{a0}', " ");
    let built = RegexBuilder::new(&plain).multi_line(multi_line).size_limit(MAX_COMPILED_BYTES).build();
    built.map_err(|error| E::custom(format!("`{source}` is not a usable regular expression: {error}")))
}

/// A pattern for a single row.
#[derive(Clone, Debug)]
pub struct RowPattern(Regex);

impl RowPattern {
    pub fn matches(&self, row: &str) -> bool {
        self.0.is_match(row)
    }
}

impl<'de> Deserialize<'de> for RowPattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        compile(&String::deserialize(deserializer)?, false).map(Self)
    }
}

/// A pattern for a region of several rows: `^` and `$` match at each row.
#[derive(Clone, Debug)]
pub struct Pattern {
    plain: Regex,
    /// The same, tied to the start of the text, if it can only match from the start of a row. Trying that at each row
    /// is many times quicker than a search, which steps through every character.
    row_wise: OnceCell<Option<Regex>>,
}

impl Pattern {
    fn new<E: Error>(source: &str) -> Result<Self, E> {
        Ok(Self { plain: compile(source, true)?, row_wise: OnceCell::new() })
    }

    pub fn find<'a>(&self, text: &'a str) -> Option<&'a str> {
        let found = match self.row_wise.get_or_init(|| row_wise(self.plain.as_str())) {
            Some(tied) => {
                let mut starts = [0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end + 1));
                starts.find_map(|start| tied.find(&text[start..]))
            }
            None => self.plain.find(text),
        };
        found.map(|found| found.as_str())
    }

    pub fn last_captures<'a>(&self, text: &'a str) -> Option<Captures<'a>> {
        self.plain.captures_iter(text).last()
    }
}

fn row_wise(source: &str) -> Option<Regex> {
    let rest = source.strip_prefix('^').filter(|rest| rest.len() < MAX_ROW_WISE_BYTES)?;
    let is_optional = rest.starts_with(['*', '?', '{']);
    // Only outside every group and class is the part before a bar a whole pattern.
    let has_branches = rest.match_indices('|').any(|(bar, _)| Regex::new(&source[..=bar]).is_ok());
    let may_tell_the_start = rest.contains(r"\A") || rest.contains("(?") && rest.contains('^') && rest.contains('-');
    let tied = RegexBuilder::new(&format!(r"\A{rest}")).multi_line(true).build();
    tied.ok().filter(|_| !is_optional && !has_branches && !may_tell_the_start)
}

/// One pattern or a list of them.
#[derive(Clone, Debug, Default)]
pub struct Patterns(pub Vec<Pattern>);

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;

        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Vec<Pattern>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a regular expression or a list of them")
            }

            fn visit_str<E: Error>(self, source: &str) -> Result<Self::Value, E> {
                Ok(vec![Pattern::new(source)?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                let sources = Vec::<String>::deserialize(SeqAccessDeserializer::new(list))?;
                sources.iter().map(|source| Pattern::new(source)).collect()
            }
        }

        deserializer.deserialize_any(OneOrMany).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use serde::de::value::Error;

    use super::*;

    #[test]
    fn an_empty_pattern_is_refused() {
        assert!(compile::<Error>("", true).unwrap_err().to_string().contains("would match every screen"));
    }

    #[test]
    fn trying_each_row_finds_what_a_search_does() {
        let parts =
            ["a", "b", "|", "(", ")", "[|(]", r"\|", "*", "?", ".", r"\n", "^", "$", r"\A", r"\z", r"\b", "(?-m)"];
        let (mut random, mut tried_by_row) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let rest: String = (0..random.u8(..7)).map(|_| parts[random.usize(..parts.len())]).collect();
            let Ok(pattern) = Pattern::new::<Error>(&format!("^{rest}")) else { continue };
            let text: String = (0..random.u8(..10)).map(|_| ['a', 'b', '|', '\n'][random.usize(..4)]).collect();
            let place = |found: &str| found.as_bytes().as_ptr_range();
            let expected = pattern.plain.find(&text).map(|found| place(found.as_str()));
            assert_eq!(pattern.find(&text).map(place), expected, "^{rest} in {text:?}");
            tried_by_row += usize::from(matches!(pattern.row_wise.get(), Some(Some(_))));
        }
        assert!(tried_by_row > 5_000, "{tried_by_row}");
    }

    #[test]
    fn a_no_break_space_matches_as_a_space() {
        assert!(compile::<Error>("^Allow\u{a0}this", false).unwrap().is_match("Allow this?"));
    }
}
