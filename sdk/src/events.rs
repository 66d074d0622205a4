//! Hear of changes, and tell others of your own. Needs the `events` capability.
//!
//! A plugin starts subscribed to every name in its grant, for every pane in its scope.
//!
//! ```no_run
//! use lockpane_sdk::{EventHandler, PaneId, Result, events};
//! # struct Relay;
//! # impl lockpane_sdk::Plugin for Relay { fn start() -> Self { Relay } }
//!
//! // With `names = ["agent.state", "relay.done"]` in plugin.toml.
//! impl EventHandler for Relay {
//!     fn on_agent_changed(&mut self, pane: PaneId, agent: Option<&str>, state: Option<&str>) -> Result {
//!         if state == Some("done") { events::emit("relay.done", &agent, Some(pane)) } else { Ok(()) }
//!     }
//! }
//! ```

use serde::Serialize;

use crate::bindings::event_handler::exports::lockpane::plugin::event_handler::Guest;
use crate::bindings::host::events as host;
use crate::plugin::Exported;
use crate::{Caller, Occupant, PaneId, Plugin, Result};

pub use host::{subscribe, unsubscribe};

/// Sends a custom event to other plugins and to `lockpane listen`. The grant must cover its name.
pub fn emit(name: &str, data: &impl Serialize, pane: Option<PaneId>) -> Result {
    host::emit(name, &serde_json::to_string(data)?, pane)
}

/// One method for each event. Each is called only if the grant covers the event's name and pane.
#[allow(unused_variables)]
pub trait EventHandler: Plugin {
    /// `pane.opened`
    fn on_pane_opened(&mut self, pane: PaneId) -> Result {
        Ok(())
    }

    /// `pane.exited`: the pane's program ended, with this status or 128 plus the signal. The pane may stay open.
    fn on_pane_exited(&mut self, pane: PaneId, exit_code: i32) -> Result {
        Ok(())
    }

    /// `pane.closed`
    fn on_pane_closed(&mut self, pane: PaneId) -> Result {
        Ok(())
    }

    /// `pane.program`: the foreground job, or the processes in it, changed.
    fn on_program_changed(&mut self, pane: PaneId, occupant: Occupant) -> Result {
        Ok(())
    }

    /// `pane.screen`: the screen or title changed. Changes are merged, so read the screen for its latest state.
    fn on_screen_changed(&mut self, pane: PaneId) -> Result {
        Ok(())
    }

    /// `pane.focused`
    fn on_pane_focused(&mut self, pane: PaneId) -> Result {
        Ok(())
    }

    /// `command.finished`: a shell marked the end of a command.
    fn on_command_finished(&mut self, pane: PaneId, exit_code: Option<i32>) -> Result {
        Ok(())
    }

    /// `agent.state`: the host's pick changed. Both are `None` once the pane holds no agent.
    fn on_agent_changed(&mut self, pane: PaneId, agent: Option<&str>, state: Option<&str>) -> Result {
        Ok(())
    }

    /// `osc.CODE`, for a code that the grant names in full. Needs `pane-read` for the pane too.
    fn on_osc(&mut self, pane: PaneId, code: u32, payload: &str) -> Result {
        Ok(())
    }

    /// An event from [`emit`] or `lockpane send-event`. `data` is JSON.
    fn on_custom(&mut self, name: &str, data: &str, pane: Option<PaneId>, sender: Caller) -> Result {
        Ok(())
    }

    /// Any other event of the host's, such as `pane.renamed`. `data` is a JSON object.
    fn on_other(&mut self, name: &str, data: &str, pane: Option<PaneId>) -> Result {
        Ok(())
    }

    /// The plugin fell behind and this many events were dropped. Read again whatever you depend on.
    fn on_lagged(&mut self, missed: u64) -> Result {
        Ok(())
    }
}

impl<P: EventHandler> Guest for Exported<P> {
    fn on_pane_opened(pane: PaneId) {
        Self::handle("on_pane_opened", |plugin| plugin.on_pane_opened(pane));
    }

    fn on_pane_exited(pane: PaneId, exit_code: i32) {
        Self::handle("on_pane_exited", |plugin| plugin.on_pane_exited(pane, exit_code));
    }

    fn on_pane_closed(pane: PaneId) {
        Self::handle("on_pane_closed", |plugin| plugin.on_pane_closed(pane));
    }

    fn on_program_changed(pane: PaneId, occupant: Occupant) {
        Self::handle("on_program_changed", |plugin| plugin.on_program_changed(pane, occupant));
    }

    fn on_screen_changed(pane: PaneId) {
        Self::handle("on_screen_changed", |plugin| plugin.on_screen_changed(pane));
    }

    fn on_pane_focused(pane: PaneId) {
        Self::handle("on_pane_focused", |plugin| plugin.on_pane_focused(pane));
    }

    fn on_command_finished(pane: PaneId, exit_code: Option<i32>) {
        Self::handle("on_command_finished", |plugin| plugin.on_command_finished(pane, exit_code));
    }

    fn on_agent_changed(pane: PaneId, agent: Option<String>, state: Option<String>) {
        Self::handle("on_agent_changed", |plugin| plugin.on_agent_changed(pane, agent.as_deref(), state.as_deref()));
    }

    fn on_osc(pane: PaneId, code: u32, payload: String) {
        Self::handle("on_osc", |plugin| plugin.on_osc(pane, code, &payload));
    }

    fn on_custom(name: String, data: String, pane: Option<PaneId>, sender: Caller) {
        Self::handle("on_custom", |plugin| plugin.on_custom(&name, &data, pane, sender));
    }

    fn on_other(name: String, data: String, pane: Option<PaneId>) {
        Self::handle("on_other", |plugin| plugin.on_other(&name, &data, pane));
    }

    fn on_lagged(missed: u64) {
        Self::handle("on_lagged", |plugin| plugin.on_lagged(missed));
    }
}
