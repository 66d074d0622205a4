//! Type into a pane. Needs the `pane-input` capability.
//!
//! ```no_run
//! use lockpane_sdk::pane_input::{self, Input};
//!
//! # async fn example() -> lockpane_sdk::Result {
//! pane_input::send(1, &[Input::text("make"), Input::key("Enter")]).await?;
//! # Ok(()) }
//! ```

use crate::bindings::host::pane_input as host;
use crate::macros::calls;
use crate::ticket::ticket;
use crate::{PaneId, Ticket};

pub use host::Input;

impl Input {
    /// Written as it is.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    /// Bracketed, if the program in the pane asked for that.
    pub fn paste(text: impl Into<String>) -> Self {
        Self::Paste(text.into())
    }

    /// A key by its tmux name, such as `Enter` or `C-c`.
    pub fn key(name: impl Into<String>) -> Self {
        Self::Key(name.into())
    }
}

calls! {
    /// Sends all of `inputs` or none. Each line that they complete is judged by the policy plugins first.
    fn send / send_input(pane: PaneId, inputs: &[Input]) -> Ticket = |caller| ticket!(host::send(pane, inputs, caller));

    /// Submits a prompt to the pane's agent, as `lockpane prompt` does. The outcome comes once it has been entered.
    fn prompt / prompt(pane: PaneId, text: &str) -> Ticket = |caller| ticket!(host::prompt(pane, text, caller));
}
