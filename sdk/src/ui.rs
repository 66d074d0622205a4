//! Add panes, palette entries and keys. Needs the `ui` capability.
//!
//! ```no_run
//! use lockpane_sdk::ui::{self, Action, Position};
//! use lockpane_sdk::{Caller, Plugin, Result, UiHandler};
//!
//! struct Hello;
//!
//! impl Plugin for Hello {
//!     fn start() -> Self {
//!         Action::new("greet", "Say hello").with_key("H").offer();
//!         Hello
//!     }
//! }
//!
//! impl UiHandler for Hello {
//!     fn on_action(&mut self, _: &str, _: Caller) -> Result {
//!         ui::write(ui::open_pane("Hello", Position::Floating)?, b"Hello\r\n")
//!     }
//! }
//! ```

use crate::bindings::host::ui as host;
use crate::bindings::ui_handler::exports::lockpane::plugin::ui_handler::Guest;
use crate::plugin::Exported;
use crate::{Caller, PaneId, Plugin, Result};

pub use host::{
    Action, Edge, Position, action_text, add_action, add_text_action, close_pane, dock, open_pane, remove_action, size,
    write,
};

impl Action {
    /// A palette entry with no key.
    pub fn new(id: impl Into<String>, title: impl Into<String>) -> Self {
        Self { id: id.into(), title: title.into(), key: None }
    }

    /// Also runs it on this key after the prefix, unless the key is taken.
    pub fn with_key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// [`add_action`] for [`Plugin::start`], which cannot fail: an error is logged. Actions go when the `ui` grant
    /// does, so offer them again in [`Plugin::on_grants_changed`].
    pub fn offer(&self) {
        if let Err(error) = add_action(self) {
            crate::warn!("cannot add the action `{}`: {error}", self.id);
        }
    }
}

/// What the person does with the plugin's actions and panes.
#[allow(unused_variables)]
pub trait UiHandler: Plugin {
    /// The person ran an action. The pane that had the focus is now in the plugin's `invoked` scope.
    fn on_action(&mut self, id: &str, person: Caller) -> Result {
        Ok(())
    }

    /// A key was pressed in one of the plugin's panes: its tmux name, and the text that it types, if any.
    fn on_key(&mut self, pane: PaneId, key: &str, text: Option<&str>) -> Result {
        Ok(())
    }

    /// Text was pasted, or sent by `lockpane send-keys -l`.
    fn on_paste(&mut self, pane: PaneId, text: &str) -> Result {
        Ok(())
    }

    /// Only after the plugin has written a mouse tracking mode to the pane. `kind` is `press`, `release`, `drag`,
    /// `move`, `wheel-up` or `wheel-down`; the position counts from 0.
    fn on_mouse(&mut self, pane: PaneId, kind: &str, col: u16, row: u16) -> Result {
        Ok(())
    }

    /// One of the plugin's panes has a new size, and needs drawing again.
    fn on_resize(&mut self, pane: PaneId, cols: u16, rows: u16) -> Result {
        Ok(())
    }

    /// The pane was closed by someone other than the plugin.
    fn on_close(&mut self, pane: PaneId) -> Result {
        Ok(())
    }
}

impl<P: UiHandler> Guest for Exported<P> {
    fn on_action(id: String, person: Caller) {
        Self::handle("on_action", |plugin| plugin.on_action(&id, person));
    }

    fn on_key(pane: PaneId, key: String, text: Option<String>) {
        Self::handle("on_key", |plugin| plugin.on_key(pane, &key, text.as_deref()));
    }

    fn on_paste(pane: PaneId, text: String) {
        Self::handle("on_paste", |plugin| plugin.on_paste(pane, &text));
    }

    fn on_mouse(pane: PaneId, kind: String, col: u16, row: u16) {
        Self::handle("on_mouse", |plugin| plugin.on_mouse(pane, &kind, col, row));
    }

    fn on_resize(pane: PaneId, cols: u16, rows: u16) {
        Self::handle("on_resize", |plugin| plugin.on_resize(pane, cols, rows));
    }

    fn on_close(pane: PaneId) {
        Self::handle("on_close", |plugin| plugin.on_close(pane));
    }
}
