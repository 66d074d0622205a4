//! The entries that plugins add to the palette.

use lockpane_base::error::{Error, Result};
use lockpane_system::config::{Action, KeysConfig};
use lockpane_term::input::Chord;

use super::Binding;

/// More would bury the host's own entries in the palette.
const MAX_ACTIONS_PER_PLUGIN: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PluginAction {
    pub plugin: String,
    pub id: String,
    pub title: String,
    /// This key runs the action when it follows the prefix, unless the key is already bound.
    pub key: Option<Chord>,
    pub text: Option<ActionText>,
    /// The list of agents offers it too.
    pub is_for_agents: bool,
}

impl PluginAction {
    pub fn to_action(&self) -> Action {
        Action::Plugin { plugin: self.plugin.clone(), id: self.id.clone() }
    }
}

/// Describes the line of text that an action needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActionText {
    /// If this character is typed first in the palette, the rest of the line becomes the action's text.
    pub prefix: Option<char>,
}

#[derive(Default)]
pub(crate) struct PluginActions(pub Vec<PluginAction>);

impl PluginActions {
    pub fn add(&mut self, action: PluginAction, keys: &KeysConfig) -> Result<Binding> {
        let title = crate::tidy_name(&action.title).ok_or_else(|| Error::invalid("an action needs a title"))?;
        super::check_id("an action", &action.id)?;
        if action.text.and_then(|text| text.prefix).is_some_and(|prefix| !prefix.is_ascii_punctuation()) {
            return Err(Error::invalid("an action's prefix must be an ASCII punctuation mark"));
        }
        let action = PluginAction { title, ..action };
        let (wanted, own) = (action.key, action.to_action());
        // The earlier of two actions has their key, so one that is replaced keeps its place unless it asks for another.
        match self.0.iter_mut().find(|old| (&old.plugin, &old.id, old.key) == (&action.plugin, &action.id, wanted)) {
            Some(old) => *old = action,
            None => self.append(action)?,
        }
        let plugins = self.0.iter().filter_map(|action| Some((action.key?, action.to_action())));
        Ok(match keys.all_prefixed().chain(plugins).find(|(key, _)| Some(*key) == wanted) {
            None => Binding::Unbound,
            Some((_, holder)) if holder == own => Binding::Bound,
            Some((_, holder)) => Binding::Taken(holder.to_string()),
        })
    }

    fn append(&mut self, action: PluginAction) -> Result<()> {
        self.remove(&action.plugin, Some(&action.id));
        if self.0.iter().filter(|other| other.plugin == action.plugin).count() >= MAX_ACTIONS_PER_PLUGIN {
            return Err(Error::limit(format!("a plugin may add at most {MAX_ACTIONS_PER_PLUGIN} actions")));
        }
        self.0.push(action);
        Ok(())
    }

    pub fn offer_for_agents(&mut self, plugin: &str, id: &str) -> Result<()> {
        let action = self.0.iter_mut().find(|action| action.plugin == plugin && action.id == id);
        let missing = || Error::not_found(format!("{plugin} has no such action; add it first"));
        action.map(|action| action.is_for_agents = true).ok_or_else(missing)
    }

    /// Removes one of a plugin's actions, or all.
    pub fn remove(&mut self, plugin: &str, id: Option<&str>) {
        self.0.retain(|action| action.plugin != plugin || id.is_some_and(|id| id != action.id));
    }
}
