//! The `[plugins.acp]` table.
//!
//! Invariant: while it holds a mistake nothing is started, since the person may have meant another agent.

use std::rc::Rc;

use lockpane_sdk::ui::Edge;
use lockpane_sdk::{AsyncPlugin, Error, Result, config};
use serde::Deserialize;

use crate::Acp;
use crate::agent::catalog;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub agent: Option<String>,
    pub command: Words,
    pub model: Option<String>,
    pub delegate: Option<String>,
    pub delegate_command: Words,
    pub dock: Side,
    /// Percent of the tab.
    pub size: u8,
    /// Seconds of silence after which an agent counts as hung.
    pub timeout: u32,
    pub warm: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            agent: None,
            command: Words::default(),
            model: None,
            delegate: None,
            delegate_command: Words::default(),
            dock: Side::Bottom,
            size: 40,
            timeout: 120,
            warm: true,
        }
    }
}

/// A command, as a list or as one line.
#[derive(Default, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Words(pub Vec<String>);

impl TryFrom<serde_json::Value> for Words {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        let words = match value.as_str() {
            Some(line) => shell_words::split(line).ok(),
            None => serde_json::from_value(value).ok(),
        };
        words.map(Self).ok_or(r#"expected a program and its arguments, such as ["my-agent", "--acp"]"#)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub enum Side {
    Top,
    Bottom,
    Left,
    Right,
}

impl TryFrom<String> for Side {
    type Error = &'static str;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        match word.to_lowercase().as_str() {
            "top" => Ok(Self::Top),
            "bottom" => Ok(Self::Bottom),
            "left" => Ok(Self::Left),
            "right" => Ok(Self::Right),
            _ => Err("expected top, bottom, left or right"),
        }
    }
}

impl From<Side> for Edge {
    fn from(side: Side) -> Self {
        match side {
            Side::Top => Self::Top,
            Side::Bottom => Self::Bottom,
            Side::Left => Self::Left,
            Side::Right => Self::Right,
        }
    }
}

impl Settings {
    fn checked(mut self) -> Result<Self, String> {
        for (key, name) in [("agent", &mut self.agent), ("delegate", &mut self.delegate)] {
            *name =
                name.as_ref().map(|name| catalog::spelling(name)).transpose().map_err(|why| format!("{key}: {why}"))?;
        }
        if self.agent.is_none() && !self.command.0.is_empty() {
            self.agent = Some(catalog::CUSTOM.into());
        }
        if self.agent.as_deref() == Some(catalog::CUSTOM) && self.command.0.is_empty() {
            return Err(r#"agent: "custom" needs a command too, such as command = ["my-agent", "--acp"]"#.into());
        }
        match (self.size, self.timeout) {
            (10..=90, 1..) => Ok(self),
            (_, 0) => Err("timeout: expected 1 or more seconds".into()),
            _ => Err("size: expected 10 to 90 percent".into()),
        }
    }
}

pub fn load() -> Result<Rc<Settings>> {
    let read = config::get::<Settings>().map_err(|error| error.to_string());
    let checked = read.and_then(|settings| settings.checked().map_err(|why| format!("config.toml: {why}")));
    lockpane_sdk::set_problem(checked.as_ref().err().map(String::as_str));
    checked.map(Rc::new).map_err(|why| Error::Failed(format!("{why} (under [plugins.acp])")))
}

pub fn current() -> Result<Rc<Settings>> {
    Acp::get().settings.borrow().clone()
}
