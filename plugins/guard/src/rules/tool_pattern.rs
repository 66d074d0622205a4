//! Patterns for an agent's tool calls: a name, and then any number of `ARGUMENT=VALUE`.

use std::str::FromStr;

use serde_json::Value;

use super::wildcard;

#[derive(Clone, Debug)]
pub struct ToolPattern {
    /// Alternatives have `|` between them.
    name: String,
    arguments: Vec<(String, String)>,
}

impl ToolPattern {
    /// An argument that is not a string is matched as its JSON.
    pub fn matches(&self, name: &str, arguments: &Value) -> bool {
        let has = |(key, pattern): &(String, String)| match arguments.get(key) {
            Some(Value::String(text)) => wildcard::matches_any_case(pattern, text),
            other => other.is_some_and(|value| wildcard::matches_any_case(pattern, &value.to_string())),
        };
        self.name.split('|').any(|pattern| wildcard::matches_any_case(pattern, name)) && self.arguments.iter().all(has)
    }
}

impl FromStr for ToolPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut words = text.split_whitespace();
        let name =
            words.next().filter(|name| !name.contains('=')).ok_or("a tool pattern starts with the tool's name")?;
        let argument = |word: &str| match word.split_once('=') {
            Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
            _ => Err(format!("`{word}` must be ARGUMENT=VALUE; write `?` for a space in a value")),
        };
        Ok(Self { name: name.into(), arguments: words.map(argument).collect::<Result<_, _>>()? })
    }
}
