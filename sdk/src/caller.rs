//! Acting for someone else: the same calls as in the capability modules, checked against the caller's rights too.

use crate::bindings::host::{pane_control, pane_input, pane_read, policy, workspace};
use crate::pane_control::{Launch, Placement};
use crate::pane_input::Input;
use crate::pane_read::{CommandBlock, Osc, Page, Screen};
use crate::policy::Intent;
use crate::workspace::{Job, PaneInfo, TabInfo};
use crate::{Caller, PaneId, Result, Ticket};

/// Each of these needs both the plugin and the caller to be allowed, so that nobody borrows the plugin's rights.
///
/// ```no_run
/// # fn example(caller: lockpane_sdk::Caller) -> lockpane_sdk::Result {
/// let as_the_plugin = lockpane_sdk::pane_read::read_screen(1)?;
/// let for_the_caller = caller.read_screen(1)?;
/// # Ok(()) }
/// ```
impl Caller {
    /// [`list_panes`](crate::workspace::list_panes), for the caller.
    pub fn list_panes(&self) -> Result<Vec<PaneInfo>> {
        workspace::list_panes(Some(self))
    }

    /// [`get_pane`](crate::workspace::get_pane), for the caller.
    pub fn get_pane(&self, pane: PaneId) -> Result<PaneInfo> {
        workspace::get_pane(pane, Some(self))
    }

    /// [`list_tabs`](crate::workspace::list_tabs), for the caller.
    pub fn list_tabs(&self) -> Result<Vec<TabInfo>> {
        workspace::list_tabs(Some(self))
    }

    /// [`foreground`](crate::workspace::foreground), for the caller.
    pub fn foreground(&self, pane: PaneId) -> Result<Job> {
        workspace::foreground(pane, Some(self))
    }

    /// [`working_folder`](crate::workspace::working_folder), for the caller.
    pub fn working_folder(&self, pane: PaneId) -> Result<String> {
        workspace::working_folder(pane, Some(self))
    }

    /// [`is_confined`](crate::workspace::is_confined), for the caller.
    pub fn is_confined(&self, pane: PaneId) -> Result<bool> {
        workspace::is_confined(pane, Some(self))
    }

    /// [`read_screen`](crate::pane_read::read_screen), for the caller.
    pub fn read_screen(&self, pane: PaneId) -> Result<Screen> {
        pane_read::read_screen(pane, Some(self))
    }

    /// [`read_history`](crate::pane_read::read_history), for the caller.
    pub fn read_history(&self, pane: PaneId, first: Option<u64>, count: u32) -> Result<Page> {
        pane_read::read_history(pane, first, count, Some(self))
    }

    /// [`read_text`](crate::pane_read::read_text), for the caller.
    pub fn read_text(&self, pane: PaneId, rows: u32) -> Result<String> {
        pane_read::read_text(pane, rows, Some(self))
    }

    /// [`last_command`](crate::pane_read::last_command), for the caller.
    pub fn last_command(&self, pane: PaneId) -> Result<CommandBlock> {
        pane_read::last_command(pane, Some(self))
    }

    /// [`recent_osc`](crate::pane_read::recent_osc), for the caller.
    pub fn recent_osc(&self, pane: PaneId) -> Result<Vec<Osc>> {
        pane_read::recent_osc(pane, Some(self))
    }

    /// [`pane_input::send`](crate::pane_input::send), for the caller.
    pub fn send_input(&self, pane: PaneId, inputs: &[Input]) -> Result<Ticket> {
        pane_input::send(pane, inputs, Some(self))
    }

    /// [`pane_input::prompt`](crate::pane_input::prompt), for the caller.
    pub fn prompt(&self, pane: PaneId, text: &str) -> Result<Ticket> {
        pane_input::prompt(pane, text, Some(self))
    }

    /// [`pane_control::open`](crate::pane_control::open), for the caller.
    pub fn open_pane(&self, placement: &Placement, launch: &Launch) -> Result<Ticket> {
        pane_control::open(placement, launch, Some(self))
    }

    /// [`pane_control::open_kept`](crate::pane_control::open_kept), for the caller.
    pub fn open_kept_pane(&self, placement: &Placement, launch: &Launch) -> Result<Ticket> {
        pane_control::open_kept(placement, launch, Some(self))
    }

    /// [`pane_control::focus`](crate::pane_control::focus), for the caller.
    pub fn focus_pane(&self, pane: PaneId) -> Result<Ticket> {
        pane_control::focus(pane, Some(self))
    }

    /// [`pane_control::rename`](crate::pane_control::rename), for the caller.
    pub fn rename_pane(&self, pane: PaneId, name: &str) -> Result<Ticket> {
        pane_control::rename(pane, name, Some(self))
    }

    /// [`pane_control::close`](crate::pane_control::close), for the caller.
    pub fn close_pane(&self, pane: PaneId) -> Result<Ticket> {
        pane_control::close(pane, Some(self))
    }

    /// Has the policies, and if need be the person, decide on what the caller's agent is about to do. The outcome is
    /// `Ok` if it may go ahead. Needs the `policy` capability.
    pub fn submit(&self, intent: &Intent) -> Result<Ticket> {
        policy::submit(intent, self)
    }

    /// Shows that the agent in the caller's pane sends its actions to the gate. Needs the `policy` capability.
    pub fn mark_gated(&self) -> Result {
        policy::mark_gated(self)
    }
}
