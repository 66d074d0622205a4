//! Add panes, palette entries, keys and parts of the status line. Needs the `ui` capability.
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
use crate::bindings::ui_handler::exports::lockpane::plugin::ui_handler::{self, Guest};
use crate::macros::handlers;
use crate::{Caller, PaneId, Part, Result};

pub use host::{
    Action, Binding, Edge, Length, Overlay, Position, Segment, Side, TextEntry, add_action, bind_key, close_pane, dock,
    offer_for_agents, open_pane, remove_action, set_segment, size, unbind_key, write,
};
pub use ui_handler::MouseKind;

impl Action {
    /// A palette entry with no key.
    pub fn new(id: impl Into<String>, title: impl Into<String>) -> Self {
        Self { id: id.into(), title: title.into(), key: None, text: None }
    }

    /// Also runs it on this key after the prefix, unless the key is taken.
    pub fn with_key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Has it take a line of text, which goes to `on_text`. In the palette, that can be typed after `prefix`.
    pub fn with_text(self, prefix: Option<char>) -> Self {
        Self { text: Some(TextEntry { prefix }), ..self }
    }

    /// [`add_action`] for [`Plugin::start`](crate::Plugin::start), which cannot fail: an error is logged. Actions go
    /// when the `ui` grant does, so offer them again in `on_grants_changed`.
    pub fn offer(&self) {
        if let Err(error) = add_action(self) {
            crate::warn!("cannot add the action `{}`: {error}", self.id);
        }
    }
}

impl Segment {
    /// One on the right, that does nothing when it is clicked.
    pub fn new(parts: impl IntoIterator<Item = Part>) -> Self {
        Self { parts: parts.into_iter().collect(), side: Side::Right, order: 0, action: None }
    }
}

/// What becomes of a key that [`bind_key`] bound. If the handler fails, the key is passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyUse {
    Taken,
    /// It goes to the pane as if it were not bound.
    PassOn,
}

fn settle_key(press: u64, outcome: Result<KeyUse>) -> Result {
    let settled = host::settle_key(press, outcome != Ok(KeyUse::Taken));
    outcome.and(settled)
}

handlers! {
    /// What the person does with the plugin's actions, keys and panes.
    trait UiHandler, AsyncUiHandler;

    /// The person ran an action. The pane that had the focus is now in the plugin's `invoked` scope.
    fn on_action(id: &str [String, as_str], person: Caller);
    /// The same, for an action that takes a line of text.
    fn on_text(id: &str [String, as_str], text: &str [String, as_str], person: Caller);
    /// A key was pressed in one of the plugin's panes: its tmux name, and the text that it types, if any.
    fn on_key(pane: PaneId, key: &str [String, as_str], text: Option<&str> [Option<String>, as_deref]);
    /// Text was pasted, or sent by `lockpane send-keys -l`.
    fn on_paste(pane: PaneId, text: &str [String, as_str]);
    /// Only after the plugin has written a mouse tracking mode to the pane. The position counts from 0.
    fn on_mouse(pane: PaneId, kind: MouseKind, col: u16, row: u16);
    /// One of the plugin's panes has a new size, and needs drawing again.
    fn on_resize(pane: PaneId, cols: u16, rows: u16);
    /// The pane was closed by someone other than the plugin.
    fn on_close(pane: PaneId);

    {
        /// The person pressed a key that [`bind_key`] bound. What they type next waits for the answer.
        fn on_direct_key(&mut self, key: &str, person: Caller) -> Result<KeyUse> {
            Ok(KeyUse::PassOn)
        }
    }
    {
        /// The person pressed a key that [`bind_key`] bound. What they type next waits for the answer, for 200 ms.
        async fn on_direct_key(&'static self, key: &str, person: Caller) -> Result<KeyUse> {
            Ok(KeyUse::PassOn)
        }
    }
    {
        fn on_direct_key(press: u64, key: String, person: Caller) {
            Self::handle("on_direct_key", |plugin| settle_key(press, plugin.on_direct_key(&key, person)));
        }
    }
    {
        fn on_direct_key(press: u64, key: String, person: Caller) {
            crate::plugin::handle("on_direct_key", async move {
                settle_key(press, P::get().on_direct_key(&key, person).await)
            });
        }
    }
}
