//! Type into a pane. Needs the `pane-input` capability.
//!
//! ```no_run
//! use lockpane_sdk::pane_input::{self, Input};
//!
//! let ticket = pane_input::send(1, &[Input::text("make"), Input::key("Enter")])?;
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```

use crate::bindings::host::pane_input as host;
use crate::{PaneId, Result, Ticket};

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

/// Sends all of `inputs` or none. Each line that they complete is judged by the policy plugins first.
pub fn send(pane: PaneId, inputs: &[Input]) -> Result<Ticket> {
    host::send(pane, inputs, None)
}

/// Submits a prompt to the pane's agent, as `lockpane prompt` does. The outcome comes once it has been entered.
pub fn prompt(pane: PaneId, text: &str) -> Result<Ticket> {
    host::prompt(pane, text, None)
}
