//! Regular expressions as an agent's file writes them. Each is compiled while it is read, so that a mistake in one
//! is reported with its place in the file.

use std::fmt;

use regex_lite::{Regex, RegexBuilder};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Matching takes time in proportion to a pattern's compiled size, and runs on every change of the screen.
const MAX_COMPILED_BYTES: usize = 64 * 1024;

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

/// One pattern or a list of them, for a region of several rows: `^` and `$` match at each row.
#[derive(Clone, Debug, Default)]
pub struct Patterns(pub Vec<Regex>);

impl<'de> Deserialize<'de> for Patterns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;

        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Vec<Regex>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a regular expression or a list of them")
            }

            fn visit_str<E: Error>(self, source: &str) -> Result<Self::Value, E> {
                Ok(vec![compile(source, true)?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                let sources = Vec::<String>::deserialize(SeqAccessDeserializer::new(list))?;
                sources.iter().map(|source| compile(source, true)).collect()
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
    fn a_no_break_space_matches_as_a_space() {
        assert!(compile::<Error>("^Allow\u{a0}this", false).unwrap().is_match("Allow this?"));
    }
}
