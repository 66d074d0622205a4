//! Hear of changes, and tell others of your own. Needs the `events` capability.
//!
//! A plugin starts subscribed to every name in its grant, for every pane in its scope.
//!
//! ```no_run
//! use lockpane_sdk::status::State;
//! use lockpane_sdk::{EventHandler, PaneId, Result, events};
//! # struct Relay;
//! # impl lockpane_sdk::Plugin for Relay { fn start() -> Self { Relay } }
//!
//! // With `names = ["agent.state", "send:relay.done"]` in plugin.toml.
//! impl EventHandler for Relay {
//!     fn on_agent_changed(&mut self, pane: PaneId, agent: Option<&str>, state: Option<State>) -> Result {
//!         if state == Some(State::Done) { events::emit("relay.done", &agent, Some(pane)) } else { Ok(()) }
//!     }
//! }
//! ```

use serde::Serialize;

use crate::bindings::event_handler::exports::lockpane::plugin::event_handler::{self, Guest};
use crate::bindings::host::events as host;
use crate::macros::handlers;
use crate::status::State;
use crate::{Caller, Occupant, PaneId, Result, TabId, WorkspaceId};

pub use event_handler::{ApprovalChange, ClientChange, TabChange, WorkspaceChange};
pub use host::{subscribe, unsubscribe};

/// Sends a custom event to other plugins and to `lockpane listen`. The grant must have `send:` for its name.
pub fn emit(name: &str, data: &impl Serialize, pane: Option<PaneId>) -> Result {
    host::emit(name, &serde_json::to_string(data)?, pane)
}

handlers! {
    /// One method for each event. Each is called only if the grant covers the event's name and pane.
    trait EventHandler, AsyncEventHandler;

    /// `pane.opened`
    fn on_pane_opened(pane: PaneId);
    /// `pane.exited`: the pane's program ended, with this status or 128 plus the signal. The pane may stay open.
    fn on_pane_exited(pane: PaneId, exit_code: i32);
    /// `pane.closed`
    fn on_pane_closed(pane: PaneId);
    /// `pane.program`: the foreground job, or the processes in it, changed.
    fn on_program_changed(pane: PaneId, occupant: Occupant);
    /// `pane.screen`: the screen or title changed. Changes are merged, so read the screen for its latest state.
    fn on_screen_changed(pane: PaneId);
    /// `pane.focused`
    fn on_pane_focused(pane: PaneId);
    /// `pane.renamed`
    fn on_pane_renamed(pane: PaneId, name: Option<&str> [Option<String>, as_deref]);
    /// `pane.moved`: it is now in this tab.
    fn on_pane_moved(pane: PaneId, tab: TabId);
    /// `pane.reset`: its program reset the terminal.
    fn on_pane_reset(pane: PaneId);
    /// `command.started`: a shell marked the start of a command.
    fn on_command_started(pane: PaneId);
    /// `command.finished`: a shell marked the end of a command.
    fn on_command_finished(pane: PaneId, exit_code: Option<i32>);
    /// `agent.state`: the host's pick changed. Both are `None` once the pane holds no agent.
    fn on_agent_changed(pane: PaneId, agent: Option<&str> [Option<String>, as_deref], state: Option<State>);
    /// `osc.CODE`, for a code that the grant names in full. Needs `pane-read` for the pane too.
    fn on_osc(pane: PaneId, code: u32, payload: &str [String, as_str]);
    /// An event from [`emit`] or `lockpane send-event`. `data` is the sender's own, as JSON.
    fn on_custom(name: &str [String, as_str], data: &str [String, as_str], pane: Option<PaneId>, sender: Caller);
    /// `tab.opened`, `tab.closed`, `tab.renamed` and `tab.moved`
    fn on_tab_changed(tab: TabId, change: TabChange);
    /// `workspace.opened`, `workspace.closed` and `workspace.renamed`
    fn on_workspace_changed(workspace: WorkspaceId, change: WorkspaceChange);
    /// `client.attached` and `client.detached`
    fn on_client_changed(client: u32, change: ClientChange);
    /// `approval.requested` and `approval.settled`
    fn on_approval_changed(request: u64, change: ApprovalChange);
    /// The plugin fell behind and this many events were dropped. Read again whatever you depend on.
    fn on_lagged(missed: u64);

    {} {} {} {}
}
