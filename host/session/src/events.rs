//! What happens in a session, under the names that subscribers use.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::{PaneFacts, State};

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub pane: Option<PaneFacts>,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum EventKind {
    PaneOpened,
    PaneExited {
        exit_code: i32,
    },
    PaneClosed,
    PaneFocused,
    ProgramChanged {
        occupant: u64,
    },
    ScreenChanged,
    CommandFinished {
        exit_code: Option<i32>,
    },
    AgentChanged {
        agent: Option<String>,
        state: Option<State>,
    },
    Osc {
        code: u32,
        payload: String,
    },
    /// Any other event of the host's. `data` is an object.
    Other {
        name: &'static str,
        data: Value,
    },
    Custom {
        name: String,
        data: Value,
    },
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
            Self::Other { name, .. } => name,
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
            Self::Other { data, .. } | Self::Custom { data, .. } => data.clone(),
        }
    }

    /// Whether receiving the event amounts to reading the pane.
    pub fn holds_pane_text(&self) -> bool {
        matches!(self, Self::Osc { .. })
    }
}
