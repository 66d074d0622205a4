//! List panes and tabs, without their contents. Needs the `workspace` capability.
//!
//! ```no_run
//! let panes = lockpane_sdk::workspace::list_panes()?;
//! let agents = panes.iter().filter(|pane| pane.agent.is_some()).count();
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```

use crate::bindings::host::workspace as host;
use crate::{PaneId, Result};

pub use host::{Job, PaneInfo, Process, TabInfo};

/// The panes in scope, by number.
pub fn list_panes() -> Result<Vec<PaneInfo>> {
    host::list_panes(None)
}

/// One pane. If it is out of scope this is denied, whether or not it exists.
pub fn get_pane(pane: PaneId) -> Result<PaneInfo> {
    host::get_pane(pane, None)
}

/// The tabs that hold a pane in scope, in the order shown.
pub fn list_tabs() -> Result<Vec<TabInfo>> {
    host::list_tabs(None)
}

/// Where on this machine the pane's foreground job really is.
pub fn working_folder(pane: PaneId) -> Result<String> {
    host::working_folder(pane, None)
}

/// The job that holds the pane's terminal.
pub fn foreground(pane: PaneId) -> Result<Job> {
    host::foreground(pane, None)
}

/// Whether the pane's programs run in a sandbox.
pub fn is_confined(pane: PaneId) -> Result<bool> {
    host::is_confined(pane, None)
}
