//! List panes, tabs and workspaces, without their contents. Needs the `workspace` capability.
//!
//! ```no_run
//! let panes = lockpane_sdk::workspace::list_panes()?;
//! let agents = panes.iter().filter(|pane| pane.agent.is_some()).count();
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```

use crate::bindings::host::workspace as host;
use crate::macros::calls;
use crate::{Direction, PaneId, Result};

pub use host::{Ancestor, Geometry, Job, PaneInfo, Process, TabInfo, WorkspaceInfo, ancestors};

calls! {
    /// The panes in scope, by number.
    fn list_panes / list_panes() -> Result<Vec<PaneInfo>> = |caller| host::list_panes(caller);

    /// One pane. If it is out of scope this is denied, whether or not it exists.
    fn get_pane / get_pane(pane: PaneId) -> Result<PaneInfo> = |caller| host::get_pane(pane, caller);

    /// The tabs that hold a pane in scope, in the order shown.
    fn list_tabs / list_tabs() -> Result<Vec<TabInfo>> = |caller| host::list_tabs(caller);

    /// The workspaces that hold a pane in scope, in the order shown.
    fn list_workspaces / list_workspaces() -> Result<Vec<WorkspaceInfo>> = |caller| host::list_workspaces(caller);

    /// The names of the layouts in the config folder, sorted.
    fn list_layouts / list_layouts() -> Result<Vec<String>> = |caller| host::list_layouts(caller);

    /// Where the pane's cells are in its tab. It is `None` while another pane is zoomed over it.
    fn get_geometry / get_geometry(pane: PaneId) -> Result<Option<Geometry>> =
        |caller| host::get_geometry(pane, caller);

    /// The tiled pane on that side of this one, if it is in scope. There is none at the edge of the tab.
    fn neighbor / neighbor(pane: PaneId, toward: Direction) -> Result<Option<PaneId>> =
        |caller| host::neighbor(pane, toward, caller);

    /// Where on this machine the pane's foreground job really is.
    fn working_folder / working_folder(pane: PaneId) -> Result<String> = |caller| host::working_folder(pane, caller);

    /// Whether the pane is confined, and was opened to be left alone.
    fn is_unattended / is_unattended(pane: PaneId) -> Result<bool> = |caller| host::is_unattended(pane, caller);

    /// The job that holds the pane's terminal.
    fn foreground / foreground(pane: PaneId) -> Result<Job> = |caller| host::foreground(pane, caller);
}
