//! Offer the person a command to run, insert or dismiss. Needs the `pane-suggest` capability.
//!
//! ```no_run
//! use lockpane_sdk::pane_suggest::{self, Card, Choice};
//!
//! let pane = lockpane_sdk::workspace::get_pane(1)?;
//! let ticket = pane_suggest::offer(pane.id, pane.occupant, &Card::command("tests", "make check", "Files changed"))?;
//! // Later, in `Plugin::on_outcome`:
//! # let outcome = Ok(String::new());
//! let has_run = pane_suggest::choice(outcome)? == Choice::Run;
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```

use crate::bindings::host::pane_suggest as host;
use crate::policy::Verdict;
use crate::{Caller, Error, Occupant, PaneId, Result, Ticket};

pub use host::{Card, Content, Indicator, Suggestion, indicate, list_programs, withdraw};

/// How a card ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Choice {
    Run,
    Insert,
    Dismissed,
    /// By the plugin, or to make way for its next card.
    Withdrawn,
    /// Another command ran, or the occupant left.
    #[serde(other)]
    Lapsed,
}

impl Card {
    pub fn new(title: impl Into<String>, content: Content) -> Self {
        Self { title: title.into(), content }
    }

    /// One line to run or insert.
    pub fn command(title: impl Into<String>, command: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::new(title, Content::Command(Suggestion { command: command.into(), reason: reason.into() }))
    }
}

/// Shows a card that waits until the person turns to it. Read the ticket's outcome with [`choice`].
pub fn offer(pane: PaneId, occupant: Occupant, card: &Card) -> Result<Ticket> {
    host::offer(pane, occupant, card, None)
}

/// From the outcome of [`offer`]. A command that a policy denies gives [`Denied`](Error::Denied).
pub fn choice(outcome: Result<String>) -> Result<Choice> {
    Ok(serde_json::from_str(&outcome?)?)
}

/// Has a command judged as [`offer`] would, and shows nothing. Read the ticket's outcome with [`warning`].
pub fn judge(pane: PaneId, command: &str) -> Result<Ticket> {
    host::judge(pane, command, None)
}

/// What a policy holds against the command, from the outcome of [`judge`]. One that it denies gives
/// [`Denied`](Error::Denied).
pub fn warning(outcome: Result<String>) -> Result<Option<String>> {
    #[derive(serde::Deserialize)]
    struct Judged {
        verdict: Verdict,
        reason: String,
    }
    let Judged { verdict, reason } = serde_json::from_str(&outcome?)?;
    match verdict {
        Verdict::Allow => Ok(None),
        Verdict::Ask => Ok(Some(reason)),
        Verdict::Deny => Err(Error::Denied(reason)),
    }
}

impl Caller {
    /// [`pane_suggest::judge`](judge), for the caller.
    pub fn judge_suggestion(&self, pane: PaneId, command: &str) -> Result<Ticket> {
        host::judge(pane, command, Some(self))
    }

    /// [`pane_suggest::offer`](offer), for the caller. For the person who has just run an action, it takes the keys.
    pub fn offer(&self, pane: PaneId, occupant: Occupant, card: &Card) -> Result<Ticket> {
        host::offer(pane, occupant, card, Some(self))
    }
}
