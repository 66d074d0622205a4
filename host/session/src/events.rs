//! What happens in a session, under the names that subscribers use.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::{PaneFacts, State, TabId, ViewId, WorkspaceId};

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub pane: Option<PaneFacts>,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EventKind {
    PaneOpened,
    PaneExited { exit_code: i32 },
    PaneClosed,
    PaneFocused,
    ProgramChanged { occupant: u64 },
    ScreenChanged,
    CommandFinished { exit_code: Option<i32> },
    AgentChanged { agent: Option<String>, state: Option<State> },
    Osc { code: u32, payload: String },
    PaneRenamed { name: Option<String> },
    PaneMoved { tab: TabId },
    PaneReset,
    CommandStarted,
    Tab(TabId, TabChange),
    Workspace(WorkspaceId, WorkspaceChange),
    ClientAttached(ViewId),
    ClientDetached(ViewId),
    ApprovalRequested(u64),
    ApprovalSettled(u64),
    Custom { name: String, data: Value },
}

#[derive(Clone, Debug, PartialEq)]
pub enum TabChange {
    Opened,
    Closed,
    Renamed(Option<String>),
    Moved,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WorkspaceChange {
    Opened,
    Closed,
    Renamed(String),
}

impl EventKind {
    /// Custom events may not use these, so that nobody can forge one of the host's.
    pub const RESERVED_PREFIXES: [&str; 7] =
        ["pane.", "tab.", "workspace.", "command.", "osc.", "approval.", "client."];

    pub fn is_reserved(name: &str) -> bool {
        matches!(name, "agent.state" | "gap") || Self::RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    }

    pub fn name(&self) -> Cow<'_, str> {
        Cow::Borrowed(match self {
            Self::PaneOpened => "pane.opened",
            Self::PaneExited { .. } => "pane.exited",
            Self::PaneClosed => "pane.closed",
            Self::PaneFocused => "pane.focused",
            Self::ProgramChanged { .. } => "pane.program",
            Self::ScreenChanged => "pane.screen",
            Self::CommandFinished { .. } => "command.finished",
            Self::AgentChanged { .. } => "agent.state",
            Self::Osc { code, .. } => return format!("osc.{code}").into(),
            Self::PaneRenamed { .. } => "pane.renamed",
            Self::PaneMoved { .. } => "pane.moved",
            Self::PaneReset => "pane.reset",
            Self::CommandStarted => "command.started",
            Self::Tab(_, TabChange::Opened) => "tab.opened",
            Self::Tab(_, TabChange::Closed) => "tab.closed",
            Self::Tab(_, TabChange::Renamed(_)) => "tab.renamed",
            Self::Tab(_, TabChange::Moved) => "tab.moved",
            Self::Workspace(_, WorkspaceChange::Opened) => "workspace.opened",
            Self::Workspace(_, WorkspaceChange::Closed) => "workspace.closed",
            Self::Workspace(_, WorkspaceChange::Renamed(_)) => "workspace.renamed",
            Self::ClientAttached(_) => "client.attached",
            Self::ClientDetached(_) => "client.detached",
            Self::ApprovalRequested(_) => "approval.requested",
            Self::ApprovalSettled(_) => "approval.settled",
            Self::Custom { name, .. } => name,
        })
    }

    pub fn data(&self) -> Value {
        match self {
            Self::PaneOpened | Self::PaneClosed | Self::PaneFocused | Self::ScreenChanged => json!({}),
            Self::PaneExited { exit_code } => json!({ "exit_code": exit_code }),
            Self::ProgramChanged { occupant } => json!({ "occupant": occupant }),
            Self::CommandFinished { exit_code } => json!({ "exit_code": exit_code }),
            Self::AgentChanged { agent, state } => json!({ "agent": agent, "state": state }),
            Self::Osc { payload, .. } => json!({ "payload": payload }),
            Self::PaneReset | Self::CommandStarted => json!({}),
            Self::PaneRenamed { name } => json!({ "name": name }),
            Self::Tab(tab, TabChange::Renamed(name)) => json!({ "tab": tab, "name": name }),
            Self::PaneMoved { tab } | Self::Tab(tab, _) => json!({ "tab": tab }),
            Self::Workspace(id, WorkspaceChange::Renamed(name)) => json!({ "workspace": id, "name": name }),
            Self::Workspace(id, _) => json!({ "workspace": id }),
            Self::ClientAttached(id) | Self::ClientDetached(id) => json!({ "client": id }),
            Self::ApprovalRequested(id) | Self::ApprovalSettled(id) => json!({ "id": id }),
            Self::Custom { data, .. } => data.clone(),
        }
    }

    /// Whether receiving the event amounts to reading the pane.
    pub fn holds_pane_text(&self) -> bool {
        matches!(self, Self::Osc { .. })
    }
}
