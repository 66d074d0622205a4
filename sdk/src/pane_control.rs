//! Open, arrange and close panes, tabs and workspaces. Needs the `pane-control` capability.
//!
//! ```no_run
//! use lockpane_sdk::Direction;
//! use lockpane_sdk::pane_control::{self, Launch, Placement};
//!
//! # async fn example() -> lockpane_sdk::Result {
//! let launch = Launch { focus: true, ..Launch::command(["cargo", "test"]) };
//! let pane = pane_control::open(&Placement::beside(1, Direction::Down), &launch).await?;
//! # Ok(()) }
//! ```

use crate::bindings::host::pane_control as host;
use crate::macros::calls;
use crate::ticket::ticket;
use crate::{Direction, PaneId, TabId, Ticket, WorkspaceId};

pub use crate::bindings::host::types::StateFolder;
pub use host::{Allowances, Destination, Launch, Layout, Placement, Preset, Resizing, Size, Split};

impl Launch {
    /// A program and its arguments, run without a shell. `Launch::default()` is the person's shell.
    pub fn command(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

impl Placement {
    /// In half of that pane's room.
    pub fn beside(of: PaneId, side: Direction) -> Self {
        Self::Beside(Split { of, side: Some(side), percent: 50 })
    }
}

calls! {
    /// The new pane is in the plugin's `own` scope.
    fn open / open_pane(placement: &Placement, launch: &Launch) -> Ticket<PaneId> =
        |caller| ticket!(host::open(placement, launch, caller));

    /// Does the same, and confines the pane whatever `launch` says.
    fn open_confined / open_confined_pane(placement: &Placement, launch: &Launch, allowances: &Allowances) -> Ticket<PaneId> =
        |caller| ticket!(host::open_confined(placement, launch, allowances, caller));

    /// Opens it as a new workspace, with its folders relative to `cwd`. Gives the pane that it focuses.
    fn open_layout / open_layout(layout: &Layout, cwd: &str, focus: bool) -> Ticket<PaneId> =
        |caller| ticket!(host::open_layout(layout, cwd, focus, caller));

    /// Shows the pane, and gives it the keys.
    fn focus / focus_pane(pane: PaneId) -> Ticket = |caller| ticket!(host::focus(pane, caller));

    /// An empty name removes it.
    fn rename / rename_pane(pane: PaneId, name: &str) -> Ticket = |caller| ticket!(host::rename(pane, name, caller));

    fn resize / resize_pane(pane: PaneId, how: Resizing) -> Ticket = |caller| ticket!(host::resize(pane, how, caller));

    fn swap / swap_panes(pane: PaneId, other: PaneId) -> Ticket = |caller| ticket!(host::swap(pane, other, caller));

    fn move_pane / move_pane(pane: PaneId, to: Destination) -> Ticket =
        |caller| ticket!(host::move_pane(pane, to, caller));

    /// Runs the pane's command again, ending it first if need be.
    fn respawn / respawn_pane(pane: PaneId) -> Ticket = |caller| ticket!(host::respawn(pane, caller));

    fn clear_history / clear_history(pane: PaneId) -> Ticket = |caller| ticket!(host::clear_history(pane, caller));

    /// Hangs up on whatever runs there.
    fn close / close_pane(pane: PaneId) -> Ticket = |caller| ticket!(host::close(pane, caller));

    fn focus_tab / focus_tab(tab: TabId) -> Ticket = |caller| ticket!(host::focus_tab(tab, caller));

    fn rename_tab / rename_tab(tab: TabId, name: &str) -> Ticket = |caller| ticket!(host::rename_tab(tab, name, caller));

    /// `position` counts from 0. By default it goes last.
    fn move_tab / move_tab(tab: TabId, workspace: WorkspaceId, position: Option<u32>) -> Ticket =
        |caller| ticket!(host::move_tab(tab, workspace, position, caller));

    fn select_layout / select_layout(tab: TabId, preset: Preset) -> Ticket =
        |caller| ticket!(host::select_layout(tab, preset, caller));

    fn close_tab / close_tab(tab: TabId) -> Ticket = |caller| ticket!(host::close_tab(tab, caller));

    fn focus_workspace / focus_workspace(workspace: WorkspaceId) -> Ticket =
        |caller| ticket!(host::focus_workspace(workspace, caller));

    fn rename_workspace / rename_workspace(workspace: WorkspaceId, name: &str) -> Ticket =
        |caller| ticket!(host::rename_workspace(workspace, name, caller));

    fn close_workspace / close_workspace(workspace: WorkspaceId) -> Ticket =
        |caller| ticket!(host::close_workspace(workspace, caller));
}
