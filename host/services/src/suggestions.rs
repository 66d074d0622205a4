//! The `market` capability's one effect: a plugin suggests another, and the interface takes it from there.
//!
//! Invariant: a suggestion reaches only a person who is in the suggesting plugin's own pane.

use tokio::sync::oneshot;

use super::{Caller, Capability, Gate, Need, Person, Refusal};
use lockpane_session::{PaneId, ViewId};

pub struct Suggestion {
    pub registry: String,
    pub name: String,
    /// Dropped unless it is installed.
    pub installed: oneshot::Sender<()>,
}

impl Gate {
    pub fn admit_market(&mut self, plugin: &Caller) -> Result<(), Refusal> {
        self.admit(&plugin.into(), Need::Any(Capability::Market))
    }

    pub fn suggest_plugin(&mut self, plugin: &Caller, pane: PaneId, suggestion: Suggestion) -> Result<(), Refusal> {
        self.admit_market(plugin)?;
        self.admit_panel(plugin, pane)?;
        let id = self.session.current_view();
        let is_there = id != ViewId::DETACHED && self.session.focus(id) == Some(pane);
        if let Some(view) = self.session.view(id).filter(|view| is_there && !view.read_only) {
            view.changed.notify_one();
            self.suggestion = Some((id, suggestion));
        }
        Ok(())
    }

    pub fn take_suggestion(&mut self, _: &Person, view: ViewId) -> Option<Suggestion> {
        self.suggestion.take_if(|(meant_for, _)| *meant_for == view).map(|(_, suggestion)| suggestion)
    }
}
