//! Rules as data: the same format for the built-in floor, the person's own and a repository's.

mod command_pattern;
mod path_pattern;
mod tool_pattern;
pub mod wildcard;

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use lockpane_sdk::config::{ConfigError, parse_toml};
use serde::{Deserialize, Deserializer, de};
use toml::Spanned;

pub use command_pattern::{CommandPattern, program_name};
pub use path_pattern::{PathPattern, Reach};
use tool_pattern::ToolPattern;

use crate::place::Place;
use crate::unknown::ANYTHING;

/// From mildest to strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Allow,
    #[default]
    Ask,
    Deny,
}

/// What is done to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Changed, replaced or removed.
    Write,
    /// Removed with all that is under it.
    Delete,
    /// Put elsewhere with all that is under it.
    Move,
    /// Given another mode or owner.
    Chmod,
    RecursiveChmod,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Rule {
    pub id: String,
    #[serde(default)]
    pub verdict: Verdict,
    pub reason: String,
    #[serde(default)]
    commands: Vec<CommandPattern>,
    #[serde(default)]
    unless: Vec<CommandPattern>,
    #[serde(default)]
    statements: Vec<StatementPattern>,
    #[serde(default)]
    tools: Vec<ToolPattern>,
    #[serde(default)]
    reads: Vec<PathPattern>,
    #[serde(default)]
    writes: Vec<PathPattern>,
    #[serde(default)]
    deletes: Vec<PathPattern>,
    #[serde(default)]
    moves: Vec<PathPattern>,
    #[serde(default)]
    chmods: Vec<PathPattern>,
    #[serde(default)]
    recursive_chmods: Vec<PathPattern>,
    #[serde(default)]
    except: Vec<PathPattern>,
}

/// A command pattern with no program, for the words of what a database client is sent.
#[derive(Clone, Debug)]
struct StatementPattern(CommandPattern);

/// One thing that a line does.
#[derive(Clone, Copy)]
pub enum Act<'a> {
    Command { program: &'a str, arguments: &'a [String] },
    Statement(&'a [String]),
    Tool { name: &'a str, arguments: &'a serde_json::Value },
    File(Access, &'a str),
}

impl Rule {
    pub fn covers(&self, act: Act, place: &Place) -> bool {
        let allows = self.verdict == Verdict::Allow;
        match act {
            Act::Command { program, arguments } => {
                let loosely = |pattern: &CommandPattern| pattern.matches(program, arguments, place);
                let exactly = |pattern: &CommandPattern| pattern.matches_exactly(program, arguments, place);
                let named = if allows { self.commands.iter().any(exactly) } else { self.commands.iter().any(loosely) };
                named && !self.unless.iter().any(loosely)
            }
            Act::Statement(words) => self.statements.iter().any(|pattern| pattern.0.matches("", words, place)),
            Act::Tool { name, arguments } => self.tools.iter().any(|pattern| pattern.matches(name, arguments)),
            Act::File(access, path) => {
                let reach = match access {
                    _ if allows && path.contains(ANYTHING) => return false,
                    _ if allows => Reach::Surely,
                    Access::Delete | Access::Move => Reach::OrAbove,
                    _ => Reach::Possibly,
                };
                let lists: [&[PathPattern]; 2] = match access {
                    Access::Read => [&self.reads, &[]],
                    Access::Write => [&self.writes, &[]],
                    Access::Delete if allows => [&self.deletes, &[]],
                    Access::Delete => [&self.deletes, &self.writes],
                    Access::Move => [&self.moves, &self.writes],
                    Access::Chmod => [&self.chmods, &[]],
                    Access::RecursiveChmod if allows => [&self.recursive_chmods, &[]],
                    Access::RecursiveChmod => [&self.recursive_chmods, &self.chmods],
                };
                lists.into_iter().flatten().any(|pattern| pattern.matches(path, place, reach))
                    && !self.except.iter().any(|pattern| pattern.matches(path, place, Reach::Surely))
            }
        }
    }

    /// The key at fault and why, if a person's rule cannot mean what they meant.
    fn mistake(&self) -> Option<(&'static str, &'static str)> {
        let paths = [&self.reads, &self.writes, &self.deletes, &self.moves, &self.chmods, &self.recursive_chmods];
        if self.id.trim().is_empty() {
            Some((".id", "give the rule a name"))
        } else if self.reason.trim().is_empty() {
            Some((".reason", "say why, for whoever is asked or refused"))
        } else if self.commands.is_empty()
            && self.statements.is_empty()
            && self.tools.is_empty()
            && paths.iter().all(|list| list.is_empty())
        {
            Some((
                "",
                "the rule matches nothing; give it `commands`, `statements`, `tools`, `reads`, `writes` or `deletes`",
            ))
        } else if self.verdict == Verdict::Allow && !self.commands.iter().all(CommandPattern::is_exact) {
            Some((
                ".commands",
                "an allow rule matches word for word: `...` can only come last, and `unless` replaces `!`",
            ))
        } else {
            None
        }
    }
}

/// A file of rules, or the plugin's config table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleList<R> {
    #[serde(default = "Vec::new")]
    pub rule: Vec<R>,
}

impl RuleList<Rule> {
    /// The host hands the table over as JSON, so a mistake has a key but no line.
    pub fn checked(self, file: &str) -> Result<Vec<Rule>, ConfigError> {
        self.rule.iter().enumerate().find_map(|(index, rule)| mistake_in(file, index, rule)).map_or(Ok(self.rule), Err)
    }
}

pub fn parse_rules(file: &str, text: &str) -> Result<Vec<Rule>, ConfigError> {
    let list: RuleList<Spanned<Rule>> = parse_toml(file, text)?;
    let checked = |(index, rule): (usize, Spanned<Rule>)| match mistake_in(file, index, rule.get_ref()) {
        Some(mistake) => Err(mistake.at(text, rule.span().start)),
        None => Ok(rule.into_inner()),
    };
    list.rule.into_iter().enumerate().map(checked).collect()
}

/// The floor's rules with no pattern are those that code raises by name.
pub fn parse_floor(text: &str) -> Vec<Rule> {
    let list: RuleList<Spanned<Rule>> = parse_toml("the floor", text).expect("the built-in rules are tested");
    list.rule.into_iter().map(Spanned::into_inner).collect()
}

fn mistake_in(file: &str, index: usize, rule: &Rule) -> Option<ConfigError> {
    let (key, message) = rule.mistake()?;
    Some(ConfigError {
        file: file.into(),
        line: None,
        key: Some(format!("rule[{index}]{key}")),
        message: message.into(),
    })
}

impl FromStr for Verdict {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "allow" => Ok(Self::Allow),
            "ask" => Ok(Self::Ask),
            "deny" => Ok(Self::Deny),
            _ => Err("a verdict is `allow`, `ask` or `deny`".into()),
        }
    }
}

impl FromStr for StatementPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err("a statement pattern cannot be empty".into());
        }
        format!("* {text}").parse().map(Self)
    }
}

/// Parses inside the visitor, where an error still gets the line of the string itself.
struct Parsed<T>(PhantomData<T>);

impl<T: FromStr<Err = String>> de::Visitor<'_> for Parsed<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

macro_rules! deserialize_by_parsing {
    ($($name:ty),+) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(Parsed(PhantomData))
            }
        }
    )+};
}

deserialize_by_parsing!(Verdict, CommandPattern, StatementPattern, ToolPattern, PathPattern);
