//! What the gate is told about the session. It holds none of it.

use std::sync::Arc;

use lockpane_base::error::Error;
use lockpane_base::numbered;
use serde::{Deserialize, Serialize};

numbered!(PaneId, TabId, WorkspaceId);

impl PaneId {
    pub fn not_found(self) -> Error {
        Error::not_found(format!("there is no pane {self}; see `lockpane list-panes`"))
    }
}

/// Whoever opened a pane has it in their `own` scope.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Opener {
    #[default]
    Person,
    Pane(PaneId),
    Plugin(Arc<str>),
}

/// What decides whether a pane is in a scope. An event carries it, because the pane may have gone by delivery.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PaneFacts {
    pub id: PaneId,
    pub tab: TabId,
    pub opener: Opener,
    /// This number differs for every foreground job that any pane has had.
    pub occupant: u64,
    pub holds_agent: bool,
}

pub trait Facts {
    /// A pane that has just closed still has facts, so that a caller can learn how it ended.
    fn pane_facts(&self, pane: PaneId) -> Option<PaneFacts>;

    fn is_open(&self, pane: PaneId) -> bool;

    fn is_confined(&self, pane: PaneId) -> bool;

    /// Whether the pane has the bounds that a caller in this sandbox gives to the panes that it opens.
    fn is_confined_like(&self, _pane: PaneId, _sandbox: &dyn std::any::Any) -> bool {
        false
    }

    /// Whether that job holds the pane's terminal at this very moment.
    fn still_holds(&self, pane: PaneId, occupant: u64) -> bool;

    /// The tab that the person is working in.
    fn working_tab(&self) -> Option<TabId>;

    fn workspace_of(&self, tab: TabId) -> Option<WorkspaceId>;
}
