//! The `market` capability's one effect: a plugin suggests another, and the interface takes it from there.
//!
//! Invariant: a suggestion reaches only a person who is in the suggesting plugin's own pane.

use lockpane_gate::{Caller, Person, Use};
use lockpane_session::{PaneId, ViewId};
use tokio::sync::oneshot;

use crate::Refusal;
use crate::broker::Broker;
use crate::panes::panels::Panels;

pub struct Suggestion {
    pub registry: String,
    pub name: String,
    /// This is dropped unless the plugin is installed.
    pub installed: oneshot::Sender<()>,
}

/// The latest suggestion is kept until the client that it is for takes it.
pub(crate) type State = Option<(ViewId, Suggestion)>;

pub struct Suggestions<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) state: &'a mut State,
}

impl Suggestions<'_> {
    /// The receiver gets a message if the plugin is installed.
    pub fn suggest(
        &mut self,
        plugin: &Caller,
        pane: PaneId,
        registry: &str,
        name: &str,
    ) -> Result<oneshot::Receiver<()>, Refusal> {
        let _ = self.broker.admit(&plugin.into(), Use::Market)?;
        Panels(self.broker).admit_own(plugin, pane)?;
        let (session, (installed, outcome)) = (&self.broker.session, oneshot::channel());
        let id = session.current_view();
        let is_there = id != ViewId::DETACHED && session.focus(id) == Some(pane);
        if let Some(view) = session.view(id).filter(|view| is_there && !view.read_only) {
            view.changed.notify_one();
            *self.state = Some((id, Suggestion { registry: registry.into(), name: name.into(), installed }));
        }
        Ok(outcome)
    }

    pub fn take(&mut self, _: &Person, view: ViewId) -> Option<Suggestion> {
        self.state.take_if(|(meant_for, _)| *meant_for == view).map(|(_, suggestion)| suggestion)
    }
}
