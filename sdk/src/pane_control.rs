//! Open, focus and close panes. Needs the `pane-control` capability.
//!
//! ```no_run
//! use lockpane_sdk::pane_control::{self, Launch, Placement};
//!
//! let launch = Launch { focus: true, ..Launch::command(["cargo", "test"]) };
//! let ticket = pane_control::open(&Placement::Below(1), &launch)?;
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```

use crate::bindings::host::pane_control as host;
use crate::{PaneId, Result, Ticket};

pub use host::{Launch, Placement};

impl Launch {
    /// A program and its arguments, run without a shell. `Launch::default()` is the person's shell.
    pub fn command(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

/// The outcome is the new pane's id. The pane is in the plugin's `own` scope.
pub fn open(placement: &Placement, launch: &Launch) -> Result<Ticket> {
    host::open(placement, launch, None)
}

/// The same, but the pane stays when its program ends, so that the plugin can read and close it.
pub fn open_kept(placement: &Placement, launch: &Launch) -> Result<Ticket> {
    host::open_kept(placement, launch, None)
}

/// Shows the pane, and gives it the keys.
pub fn focus(pane: PaneId) -> Result<Ticket> {
    host::focus(pane, None)
}

/// An empty name removes it.
pub fn rename(pane: PaneId, name: &str) -> Result<Ticket> {
    host::rename(pane, name, None)
}

/// Hangs up on whatever runs there.
pub fn close(pane: PaneId) -> Result<Ticket> {
    host::close(pane, None)
}
