//! What plugins add to the interface: palette entries, direct keys, segments of the status line and panes.
//!
//! Invariant: none of it displaces a key or a word of the person's or the host's.

pub mod actions;
pub mod direct_keys;
pub mod panels;
pub mod segments;

use lockpane_base::error::{Error, Result};

use self::actions::PluginActions;
use self::direct_keys::DirectKeys;
use self::panels::Invitation;
use self::segments::Segments;

#[derive(Default)]
pub(crate) struct Additions {
    pub actions: PluginActions,
    pub direct_keys: DirectKeys,
    pub segments: Segments,
    pub invitation: Option<Invitation>,
}

impl Additions {
    pub fn withdraw(&mut self, plugin: &str) {
        self.actions.remove(plugin, None);
        self.direct_keys.retain(plugin, |_| false);
        self.segments.remove(plugin, None);
        self.invitation.take_if(|invitation| invitation.plugin == plugin);
    }
}

/// What became of a key that a plugin asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Binding {
    /// It asked for none.
    Unbound,
    Bound,
    /// This names what the key does. The plugin gets the key if that goes.
    Taken(String),
}

fn check_id(of: &str, id: &str) -> Result<()> {
    match crate::tidy_name(id).as_deref() == Some(id) {
        true => Ok(()),
        false => Err(Error::invalid(format!("{of}'s id must be a short line of plain text"))),
    }
}
