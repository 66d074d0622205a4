//! What plugins add to the interface: panes of their own, and palette entries.

use super::{PaneId, Session};
use lockpane_base::error::{Error, Result};
use lockpane_term::Size;
use lockpane_term::input::{Chord, Mouse};

/// More would bury the host's own entries in the palette.
const MAX_ACTIONS_PER_PLUGIN: usize = 100;

/// What happens to a plugin's pane.
#[derive(Clone, Debug, PartialEq)]
pub enum PanelInput {
    Typed(super::Input),
    Mouse(Mouse),
    Resized(Size),
    Closed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PluginAction {
    pub plugin: String,
    pub id: String,
    pub title: String,
    /// After the prefix, unless that key is taken.
    pub key: Option<Chord>,
    pub text: Option<ActionText>,
}

/// An action needs a line of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActionText {
    /// Typed first in the palette, it makes the rest of the line that text.
    pub prefix: Option<char>,
}

impl Session {
    pub fn actions(&self) -> &[PluginAction] {
        &self.actions
    }

    pub fn add_action(&mut self, action: PluginAction) -> Result<()> {
        let title = super::tidy_name(&action.title).ok_or_else(|| Error::invalid("an action needs a title"))?;
        if super::tidy_name(&action.id).as_ref() != Some(&action.id) {
            return Err(Error::invalid("an action's id must be a short line of plain text"));
        }
        if action.text.and_then(|text| text.prefix).is_some_and(|prefix| !prefix.is_ascii_punctuation()) {
            return Err(Error::invalid("an action's prefix must be an ASCII punctuation mark"));
        }
        self.remove_actions(&action.plugin, Some(&action.id));
        if self.actions.iter().filter(|other| other.plugin == action.plugin).count() >= MAX_ACTIONS_PER_PLUGIN {
            return Err(Error::limit(format!("a plugin may add at most {MAX_ACTIONS_PER_PLUGIN} actions")));
        }
        self.actions.push(PluginAction { title, ..action });
        Ok(())
    }

    /// One of a plugin's actions, or all.
    pub fn remove_actions(&mut self, plugin: &str, id: Option<&str>) {
        self.actions.retain(|action| action.plugin != plugin || id.is_some_and(|id| id != action.id));
        self.redraw_chrome();
    }

    pub fn drop_panel_input(&mut self, id: PaneId) {
        self.outbox.panel_input.retain(|(_, pane, _)| *pane != id);
    }

    pub(super) fn send_to_panel(&mut self, id: PaneId, input: PanelInput) {
        if let Some(plugin) = self.panes.get(&id).and_then(|pane| pane.panel_of()) {
            self.outbox.panel_input.push((plugin.to_owned(), id, input));
        }
    }
}
