//! Offer the person a command to run, insert or dismiss. Needs the `pane-suggest` capability.
//!
//! ```no_run
//! use lockpane_sdk::pane_suggest::{self, Card, Choice};
//!
//! # async fn example() -> lockpane_sdk::Result {
//! let pane = lockpane_sdk::workspace::get_pane(1)?;
//! let card = Card::command("tests", "make check", "Files changed");
//! let has_run = pane_suggest::offer(pane.id, pane.occupant, &card).await? == Choice::Run;
//! # Ok(()) }
//! ```

use crate::bindings::host::pane_suggest as host;
use crate::macros::calls;
use crate::ticket::ticket;
use crate::{Occupant, PaneId, Ticket};

pub use host::{Card, Choice, Content, Indicator, Suggestion, indicate, list_programs};

impl Card {
    pub fn new(title: impl Into<String>, content: Content) -> Self {
        Self { title: title.into(), content }
    }

    /// One line to run or insert.
    pub fn command(title: impl Into<String>, command: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::new(title, Content::Command(Suggestion { command: command.into(), reason: reason.into() }))
    }
}

calls! {
    /// Shows a card, which takes the keys only if it is for the person and they have just run an action. A command
    /// that a policy denies gives [`Denied`](crate::Error::Denied). Giving up the wait takes the card back.
    fn offer / offer(pane: PaneId, occupant: Occupant, card: &Card) -> Ticket<Choice> =
        |caller| ticket!(host::offer(pane, occupant, card, caller));

    /// Has a command judged as `offer` would, and shows nothing. Gives what a policy holds against it, if anything.
    fn judge / judge_suggestion(pane: PaneId, command: &str) -> Ticket<Option<String>> =
        |caller| ticket!(host::judge(pane, command, caller));
}
