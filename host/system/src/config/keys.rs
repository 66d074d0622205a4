//! The `[keys]` table: the person's changes to the default bindings.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use strum::{EnumString, IntoEnumIterator, VariantNames};

use super::{Command, CopyCommand, deserialize_by_name};
use lockpane_term::input::{Chord, KeyCode, Modifiers};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct KeysConfig {
    #[serde(deserialize_with = "chord")]
    pub prefix: Chord,
    /// The only key that is not passed on while the keys are locked.
    #[serde(deserialize_with = "chord")]
    pub unlock: Chord,
    pub prefixed: Bindings<Action>,
    pub direct: Bindings<Action>,
    pub copy: Bindings<CopyCommand>,
}

impl Default for KeysConfig {
    fn default() -> Self {
        Self {
            prefix: Chord { code: KeyCode::Char('b'), modifiers: Modifiers::CTRL },
            unlock: Chord { code: KeyCode::F(12), modifiers: Modifiers::empty() },
            prefixed: Bindings(Vec::new()),
            direct: Bindings(Vec::new()),
            copy: Bindings(Vec::new()),
        }
    }
}

impl KeysConfig {
    /// Lists the keys that follow the prefix: the person's, and then the defaults. A key's first entry is what counts.
    pub fn all_prefixed(&self) -> impl Iterator<Item = (Chord, Action)> {
        let parse = |name: &str| name.parse::<Chord>().expect("default keys are well spelled");
        let commands = Command::iter()
            .flat_map(move |command| command.default_keys().map(move |key| (parse(key), Action::Command(command))));
        let tabs = (1..=10).map(move |number| (parse(&(number % 10).to_string()), Action::Tab(number)));
        let prefix = (self.prefix, Action::Command(Command::SendPrefix));
        self.prefixed.0.iter().cloned().chain([prefix]).chain(commands).chain(tabs)
    }
}

/// Reads a key that a plugin may take with no prefix. It is never one that types text, so no plugin hears a password.
pub fn parse_direct_key(name: &str) -> Result<Chord, String> {
    let key = Chord::parse_lenient(name).map_err(|error| error.to_string())?;
    let is_shortcut = key.modifiers.intersects(Modifiers::CTRL | Modifiers::ALT) || matches!(key.code, KeyCode::F(_));
    is_shortcut.then_some(key).ok_or_else(|| format!("{key} cannot be a direct key; use a function key, Ctrl or Alt"))
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Command(Command),
    /// Counted from 1 within the workspace.
    Tab(usize),
    /// The name of a layout file.
    Layout(String),
    Plugin {
        plugin: String,
        id: String,
    },
    Run(Run),
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Run {
    #[serde(rename = "run", deserialize_with = "super::command")]
    pub command: Vec<String>,
    #[serde(rename = "in", default)]
    pub place: Place,
    /// The pane stays when the command succeeds.
    #[serde(default)]
    pub keep: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Place {
    #[default]
    Floating,
    Right,
    Down,
    Tab,
}

deserialize_by_name!(Place);

/// An action is spelled as in the config file.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Command(command) => command.fmt(f),
            Self::Tab(number) => write!(f, "tab:{number}"),
            Self::Layout(name) => write!(f, "layout:{name}"),
            Self::Plugin { plugin, id } => write!(f, "plugin:{plugin}:{id}"),
            Self::Run(_) => f.write_str("run"),
        }
    }
}

impl FromStr for Action {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let parts: Vec<&str> = name.trim().splitn(3, ':').collect();
        let action = match (parts[0].to_ascii_lowercase().as_str(), &parts[1..]) {
            _ if parts.contains(&"") => None,
            ("tab", [number]) => number.parse().ok().filter(|&number| number > 0).map(Self::Tab),
            ("layout", [file]) => Some(Self::Layout((*file).into())),
            ("plugin", [plugin, id]) => Some(Self::Plugin { plugin: (*plugin).into(), id: (*id).into() }),
            (command, []) => command.parse().ok().map(Self::Command),
            _ => None,
        };
        action.ok_or_else(|| {
            format!(
                "`{name}` is not an action; use a name from the help screen, such as split-right, or tab:N, \
                 layout:NAME, plugin:NAME:ID, none or {{ run = \"COMMAND\" }}"
            )
        })
    }
}

impl<'de> Deserialize<'de> for Action {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrRun;
        impl<'de> Visitor<'de> for NameOrRun {
            type Value = Action;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an action's name, or { run = \"COMMAND\" }")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Action, E> {
                name.parse().map_err(E::custom)
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Action, A::Error> {
                Run::deserialize(de::value::MapAccessDeserializer::new(table)).map(Action::Run)
            }
        }
        deserializer.deserialize_any(NameOrRun)
    }
}

/// No key appears twice, however it is spelled.
#[derive(Clone, Debug, PartialEq)]
pub struct Bindings<T>(pub Vec<(Chord, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Bindings<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Table<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Table<T> {
            type Value = Bindings<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a table of keys and actions")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Bindings<T>, A::Error> {
                let mut bound = Vec::new();
                while let Some(key) = table.next_key_seed(NotAmong(&bound))? {
                    bound.push((key, table.next_value()?));
                }
                Ok(Bindings(bound))
            }
        }
        deserializer.deserialize_map(Table(PhantomData))
    }
}

/// Checks a key while it is being read, so that the error has its line.
struct NotAmong<'a, T>(&'a [(Chord, T)]);

impl<'de, T> DeserializeSeed<'de> for NotAmong<'_, T> {
    type Value = Chord;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Chord, D::Error> {
        let key = chord(deserializer)?;
        if self.0.iter().any(|(other, _)| *other == key) {
            return Err(de::Error::custom(format!("{key} is bound twice in this table; remove one")));
        }
        Ok(key)
    }
}

fn chord<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Chord, D::Error> {
    Chord::parse_lenient(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

#[cfg(test)]
mod tests {
    use crate::config::{Config, parse_toml};

    #[test]
    fn a_mistake_in_keys_or_looks_names_its_line_and_cause() {
        let cases = [
            ("[keys]\n\nprefix = 'C-'", "is not a key"),
            ("[keys.prefixed]\na = 'zoom'\nBanana = 'zoom'", "is not a key"),
            ("[keys.prefixed]\na = 'zoom'\nb = 'zom'", "`zom` is not an action"),
            ("[keys.prefixed]\na = 'zoom'\nb = 'plugin:only'", "is not an action"),
            ("[keys.prefixed]\na = 'zoom'\nb = 'tab:0'", "is not an action"),
            ("[keys.direct]\nC-a = 'zoom'\n'ctrl+a' = 'help'", "bound twice"),
            ("[keys.direct]\nF1 = 'help'\nF2 = { run = 'top', in = 'space' }", "floating, right, down, tab"),
            ("[keys.direct]\nF1 = 'help'\nF2 = 7", "an action's name"),
            ("[keys.copy]\nx = 'left'\ny = 'yank'", "`yank` is not one of"),
            ("[theme]\nname = 'Light'\naccent = '#12'", "is not a colour"),
            ("[ui]\nmouse = true\nsidebar-width = 3", "out of range"),
        ];
        for (text, cause) in cases {
            let error = parse_toml::<Config>(text, "config.toml").expect_err(text);
            assert_eq!(error.line, Some(3), "{error}");
            assert!(error.message.contains(cause), "{error}");
        }
    }
}
