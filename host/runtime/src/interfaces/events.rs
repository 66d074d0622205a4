//! `events`: subscriptions and custom events.

use super::wit::{event_handler, events as wit};
use super::{Host, Result, parse_json};
use lockpane_services::CustomEvent;
use lockpane_session::{PaneId, TabChange, WorkspaceChange};

impl wit::Host for Host {
    fn subscribe(&mut self, pattern: String, pane: Option<u32>) -> Result {
        self.admitted(|core, plugin| core.events().subscribe(plugin, &pattern, pane.map(PaneId), true))
    }

    fn unsubscribe(&mut self, pattern: String, pane: Option<u32>) -> Result {
        self.admitted(|core, plugin| core.events().subscribe(plugin, &pattern, pane.map(PaneId), false))
    }

    fn emit(&mut self, name: String, data: String, pane: Option<u32>) -> Result {
        let event = CustomEvent::new(name, parse_json("the event's data", &data)?)?;
        self.admitted(|core, plugin| core.events().emit(plugin, &event, pane.map(PaneId)))
    }
}

impl From<TabChange> for event_handler::TabChange {
    fn from(change: TabChange) -> Self {
        match change {
            TabChange::Opened => Self::Opened,
            TabChange::Closed => Self::Closed,
            TabChange::Renamed(name) => Self::Renamed(name),
            TabChange::Moved => Self::Moved,
        }
    }
}

impl From<WorkspaceChange> for event_handler::WorkspaceChange {
    fn from(change: WorkspaceChange) -> Self {
        match change {
            WorkspaceChange::Opened => Self::Opened,
            WorkspaceChange::Closed => Self::Closed,
            WorkspaceChange::Renamed(name) => Self::Renamed(name),
        }
    }
}
