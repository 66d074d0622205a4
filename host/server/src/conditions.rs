//! What `wait` can wait for, and how one pane is checked for it.

use std::fmt;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_protocol::{Wait, states_named};
use lockpane_services::{Actor, Gate, Refusal};
use lockpane_session::{PaneId, State};

pub enum Condition {
    State(Vec<State>),
    Text { regex: Regex, only_new: bool },
    Exit,
}

impl Condition {
    pub fn of(wait: &Wait) -> Result<Self> {
        match (&wait.until[..], &wait.pattern, wait.exit) {
            ([_, ..], None, false) => {
                let states: Result<Vec<_>, _> = wait.until.iter().map(|word| states_named(word)).collect();
                Ok(Self::State(states.map_err(Error::invalid)?.concat()))
            }
            ([], Some(pattern), false) => match RegexBuilder::new(pattern).multi_line(true).build() {
                Ok(regex) => Ok(Self::Text { regex, only_new: wait.new }),
                Err(error) => Err(Error::invalid(format!("that is not a regular expression: {error}"))),
            },
            ([], None, true) => Ok(Self::Exit),
            _ => Err(Error::invalid("give exactly one of `until`, `match` and `exit`")),
        }
    }

    /// The event after which it may have come to hold.
    pub fn event(&self) -> &'static str {
        match self {
            Self::State(_) => "agent.state",
            Self::Text { .. } => "pane.screen",
            Self::Exit => "pane.exited",
        }
    }
}

/// Completes "waiting for pane 1 ...".
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::State(states) => {
                write!(f, "to be {}", states.iter().map(<&str>::from).collect::<Vec<_>>().join(" or "))
            }
            Self::Text { regex, .. } => write!(f, "to match `{}`", label(regex.as_str(), 80)),
            Self::Exit => f.write_str("to end"),
        }
    }
}

/// One pane's progress toward a condition.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Probe {
    pub pane: PaneId,
    /// The occupant that the wait is about.
    pub pinned: Option<u64>,
    /// The first row that may match, and the first that has not yet been read after it left the screen.
    rows: Option<(u64, u64)>,
}

impl Probe {
    pub fn new(pane: PaneId) -> Self {
        Self { pane, pinned: None, rows: None }
    }

    /// An error means that the condition can no longer come to hold.
    pub fn look(&mut self, gate: &mut Gate, actor: &Actor, condition: &Condition) -> Result<Option<Value>, Refusal> {
        let pane = self.pane;
        match condition {
            Condition::State(states) => self.look_for_state(gate, actor, states),
            Condition::Text { regex, only_new } => self.look_for_text(gate, actor, regex, *only_new),
            Condition::Exit => Ok(gate.exit_code(actor, pane)?.map(|code| json!({ "pane": pane, "exit_code": code }))),
        }
    }

    fn look_for_state(&mut self, gate: &mut Gate, actor: &Actor, states: &[State]) -> Result<Option<Value>, Refusal> {
        let pane = self.pane;
        if gate.exit_code(actor, pane)?.is_some() {
            return Err(ended(pane));
        }
        let info = gate.pane_info(actor, pane)?;
        // An agent that was only just launched may not hold the terminal yet, so the first one seen is the one meant.
        self.pinned = self.pinned.or(info.agent.as_ref().map(|_| info.occupant));
        if self.pinned.is_some_and(|occupant| occupant != info.occupant) {
            return Err(Error::failed(format!("the agent in pane {pane} ended first")).into());
        }
        let reached = info.state.filter(|state| states.contains(state));
        Ok(reached.map(|state| json!({ "pane": pane, "agent": info.agent, "state": state })))
    }

    fn look_for_text(
        &mut self,
        gate: &mut Gate,
        actor: &Actor,
        regex: &Regex,
        only_new: bool,
    ) -> Result<Option<Value>, Refusal> {
        let shown = gate.readable_to_the_end(actor, self.pane)?;
        let extent = shown.history(None, 0);
        let cursor = || extent.top + u64::from(shown.screen().cursor.row);
        // The rows are kept without the offset, which a resize can change by millions.
        let offset = extent.line_offset;
        let kept = self.rows.map(|(floor, unread)| (floor + offset, unread + offset));
        let (floor, unread) = kept.unwrap_or_else(|| (if only_new { cursor() } else { 0 }, extent.top));
        self.rows = Some((floor.saturating_sub(offset), extent.top.saturating_sub(offset)));
        let text = shown.joined(unread.min(extent.top).max(floor.min(extent.end - 1)), extent.end);
        match regex.find(&text) {
            None if !shown.is_alive() => Err(ended(self.pane)),
            found => Ok(found.map(|found| json!({ "pane": self.pane, "match": found.as_str() }))),
        }
    }
}

pub fn ended(pane: PaneId) -> Refusal {
    Error::failed(format!("the program in pane {pane} ended first")).into()
}
