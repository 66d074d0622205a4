//! Tells whether an agent's process shows signs of life. This is separate from the state that was last reported for it.

use std::time::{Duration, Instant};

use serde::Serialize;

use crate::Pane;
use lockpane_system::os;

/// An agent at work keeps a spinner or a timer moving, so this much silence is worth knowing about.
pub const SILENCE: Duration = Duration::from_secs(30);

/// Asking the kernel about every agent would be a third of the cost of drawing the chrome.
const STOP_CHECK_SPACING: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Liveness {
    /// It has drawn something in the last 30 seconds.
    Active,
    Silent,
    /// A signal has stopped it.
    Stopped,
}

impl Pane {
    pub fn liveness(&self, now: Instant) -> Liveness {
        self.status.unstopped_at.take();
        self.recent_liveness(now)
    }

    /// Does the same as [`Self::liveness`], but may miss a stop within the last [`STOP_CHECK_SPACING`].
    pub fn recent_liveness(&self, now: Instant) -> Liveness {
        if self.status.unstopped_at.get().is_none_or(|at| now >= at + STOP_CHECK_SPACING) {
            let leader = self.job().processes.first().and_then(|leader| os::process_entry(leader.pid));
            if leader.is_some_and(|leader| leader.is_stopped) {
                return Liveness::Stopped;
            }
            self.status.unstopped_at.set(Some(now));
        }
        if self.silent_for(now) >= SILENCE { Liveness::Silent } else { Liveness::Active }
    }

    pub fn silent_for(&self, now: Instant) -> Duration {
        self.status.drew_at.map_or(Duration::ZERO, |at| now.saturating_duration_since(at))
    }

    /// The agent that was in the pane when its program ended, and the status that it ended with.
    pub fn ended_agent(&self) -> Option<(&str, i32)> {
        self.status.former_agent().zip(self.exit_code())
    }
}
