//! Say what an agent is doing, and get the person's attention. Needs the `status` capability.
//!
//! ```no_run
//! use lockpane_sdk::status::{self, AgentReport, Source, State};
//!
//! let occupant = lockpane_sdk::workspace::foreground(1)?.occupant;
//! let report = AgentReport::new("helper", State::NeedsApproval, Source::Screen, "the last row ends in [y/N]");
//! status::report(1, occupant, &report.with_summary("Apply the edit?"))?;
//! status::set_badge(1, Some("2 files"))?;
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```

use crate::bindings::host::status as host;
use crate::{PaneId, Part, Result};

pub use crate::bindings::host::types::State;
pub use host::{
    AgentReport, Source, alert, notify, report, set_badge as set_badge_parts, set_draft, set_resume, set_summary,
    withdraw,
};

/// Shows a few words beside the pane's name, one badge for each plugin. `None` removes it.
pub fn set_badge(pane: PaneId, text: Option<&str>) -> Result {
    host::set_badge(pane, text.map(Part::plain).as_slice())
}

impl State {
    /// As the command line and the config spell it, such as `needs-approval`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::NeedsApproval => "needs-approval",
            Self::NeedsInput => "needs-input",
            Self::Done => "done",
            Self::Idle => "idle",
            Self::Error => "error",
            Self::Unknown => "unknown",
        }
    }
}

impl AgentReport {
    /// One that stays fresh until it is replaced. `evidence` is shown by `lockpane explain`.
    pub fn new(agent: impl Into<String>, state: State, source: Source, evidence: impl Into<String>) -> Self {
        let (agent, evidence) = (agent.into(), evidence.into());
        Self { agent, state, source, summary: None, evidence, fresh_for_milliseconds: None }
    }

    /// One line on what the agent is asking or doing, for the sidebar.
    pub fn with_summary(self, summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..self }
    }
}
