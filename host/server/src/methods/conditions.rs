//! What `wait` can wait for, and how one pane is checked for it.

use std::fmt;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::socket::connection::Connection;
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_protocol::{Wait, states_named};
use lockpane_services::{Actor, Core, Page, Refusal, Shared};
use lockpane_session::{PaneId, State};

/// Reading this many rows holds the lock for well under a millisecond.
const PAGE_ROWS: u64 = 256;

pub enum Condition {
    State(Vec<State>),
    Text { regex: Arc<Regex>, only_new: bool },
    Exit,
}

impl Condition {
    pub async fn of(conn: &Connection, wait: &Wait) -> Result<Self> {
        match (&wait.until[..], &wait.pattern, wait.exit) {
            ([_, ..], None, false) => {
                let states: Result<Vec<_>, _> = wait.until.iter().map(|word| states_named(word)).collect();
                Ok(Self::State(states.map_err(Error::invalid)?.concat()))
            }
            ([], Some(pattern), false) => match compile(conn, pattern.clone()).await {
                Ok(regex) => Ok(Self::Text { regex: regex.into(), only_new: wait.new }),
                Err(error) => Err(Error::invalid(format!("that is not a regular expression: {error}"))),
            },
            ([], None, true) => Ok(Self::Exit),
            _ => Err(Error::invalid("give exactly one of `until`, `match` and `exit`")),
        }
    }

    /// Returns the event after which the condition may have become true.
    pub fn event(&self) -> &'static str {
        match self {
            Self::State(_) => "agent.state",
            Self::Text { .. } => "pane.screen",
            Self::Exit => "pane.exited",
        }
    }
}

async fn compile(conn: &Connection, pattern: String) -> Result<Regex, regex::Error> {
    conn.matching(move |_, _| RegexBuilder::new(&pattern).multi_line(true).build()).await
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
    /// The first row that may match, and the first row that has not been read since it left the screen.
    rows: Option<(u64, u64)>,
}

impl Probe {
    pub fn new(pane: PaneId) -> Self {
        Self { pane, pinned: None, rows: None }
    }

    /// An error means that the condition can no longer come to hold.
    pub async fn look(&mut self, conn: &mut Connection, condition: &Condition) -> Result<Option<Value>> {
        let pane = self.pane;
        match condition {
            Condition::State(states) => conn.admitted(|core, actor| self.look_for_state(core, actor, states)).await,
            Condition::Text { regex, only_new } => loop {
                let (mut probe, regex, only_new) = (*self, regex.clone(), *only_new);
                let search =
                    move |shared: &Shared, actor: &Actor| (probe.look_for_text(shared, actor, &regex, only_new), probe);
                let found;
                (found, *self) = conn.matching(search).await;
                match found {
                    Ok(found) => return Ok(found),
                    Err(refusal) => conn.wait_out(refusal).await?,
                }
            },
            Condition::Exit => {
                let code = conn.admitted(|core, actor| core.listing().exit_code(actor, pane)).await?;
                Ok(code.map(|code| json!({ "pane": pane, "exit_code": code })))
            }
        }
    }

    fn look_for_state(&mut self, core: &mut Core, actor: &Actor, states: &[State]) -> Result<Option<Value>, Refusal> {
        let pane = self.pane;
        if core.listing().exit_code(actor, pane)?.is_some() {
            return Err(ended(pane));
        }
        let info = core.listing().pane_info(actor, pane)?.without_command();
        // An agent that was only just launched may not hold the terminal yet, so the wait is about the first agent
        // seen.
        self.pinned = self.pinned.or(info.agent.as_ref().map(|_| info.occupant));
        if self.pinned.is_some_and(|occupant| occupant != info.occupant) {
            return Err(Error::failed(format!("the agent in pane {pane} ended first")).into());
        }
        let reached = info.state.filter(|state| states.contains(state));
        Ok(reached.map(|state| json!({ "pane": pane, "agent": info.agent, "state": state })))
    }

    /// This runs on another thread, and takes the lock for one page of rows at a time.
    fn look_for_text(
        &mut self,
        shared: &Shared,
        actor: &Actor,
        regex: &Regex,
        only_new: bool,
    ) -> Result<Option<Value>, Refusal> {
        let (mut text, mut first_top, mut is_alive) = (String::new(), None, true);
        loop {
            let (page, is_last) = shared.recorded(|core| {
                let shown = core.reading().pane_to_the_end(actor, self.pane)?;
                let Page { oldest, top, end, line_offset, .. } = shown.history(None, 0);
                let cursor = || top + u64::from(shown.terminal().cursor().row);
                // The rows are kept without the offset, which a resize can change by millions.
                let kept = self.rows.map(|(floor, unread)| (floor + line_offset, unread + line_offset));
                let (floor, unread) = kept.unwrap_or_else(|| (if only_new { cursor() } else { 0 }, top));
                let from = unread.max(oldest).min(top).max(floor.min(end - 1));
                // A flood could outrun this for ever, so it stops where the screen was when it began.
                let began_at = *first_top.get_or_insert(top.saturating_sub(line_offset)) + line_offset;
                let is_last = from + PAGE_ROWS >= began_at.min(top);
                let to = if is_last { end.min(from + PAGE_ROWS + end - top) } else { from + PAGE_ROWS };
                self.rows =
                    Some((floor.saturating_sub(line_offset), top.min(from + PAGE_ROWS).saturating_sub(line_offset)));
                is_alive = shown.is_alive() || to < end;
                Ok((shown.joined(from, to), is_last))
            })?;
            text += &page;
            if is_last {
                break;
            }
        }
        match regex.find(&text) {
            None if !is_alive => Err(ended(self.pane)),
            found => Ok(found.map(|found| json!({ "pane": self.pane, "match": found.as_str() }))),
        }
    }
}

pub fn ended(pane: PaneId) -> Refusal {
    Error::failed(format!("the program in pane {pane} ended first")).into()
}
