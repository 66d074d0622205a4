//! List panes and tabs, without their contents. Needs the `workspace` capability.

use crate::bindings::host::workspace as host;
use crate::{PaneId, Result};

pub use host::{Job, PaneInfo, Process, TabInfo};

/// The panes in scope, by number.
pub fn list_panes() -> Result<Vec<PaneInfo>> {
    host::list_panes(None)
}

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
