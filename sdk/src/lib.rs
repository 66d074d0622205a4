//! Write lockpane plugins in Rust.
//!
//! A plugin is a type that implements [`Plugin`], and one more trait for each kind of thing that it handles. This one
//! puts a badge on every pane whose last command failed:
//!
//! ```no_run
//! use lockpane_sdk::{EventHandler, PaneId, Plugin, Result, status};
//!
//! struct Failures;
//!
//! impl Plugin for Failures {
//!     fn start() -> Self {
//!         Failures
//!     }
//! }
//!
//! impl EventHandler for Failures {
//!     fn on_command_finished(&mut self, pane: PaneId, exit_code: Option<i32>) -> Result {
//!         let badge = exit_code.filter(|&code| code != 0).map(|code| format!("exit {code}"));
//!         status::set_badge(pane, badge.as_deref())
//!     }
//! }
//!
//! lockpane_sdk::export!(Failures: EventHandler);
//! ```
//!
//! Its `plugin.toml`, beside `Cargo.toml`, asks for what it uses:
//!
//! ```toml
//! name = "failures"
//! version = "0.1.0"
//! description = "Marks panes whose last command failed"
//!
//! [capabilities.events]
//! scope = "all"
//! names = ["command.finished"]
//! reason = "To learn that a command has ended"
//!
//! [capabilities.status]
//! scope = "all"
//! reason = "To show the badge"
//! ```
//!
//! | Module | Capability | Handler trait |
//! |---|---|---|
//! | [`config`], [`store`], [`timer`], [`task`], [`log`], [`secrets`] | none | [`Plugin`] |
//! | [`workspace`], [`pane_read`], [`pane_input`], [`pane_control`], [`status`], [`files`], [`http`] | the same name | |
//! | [`pane_suggest`] | `pane-suggest` | |
//! | [`assistant`] | `assistant` | [`AssistantHandler`] |
//! | [`market`] | `market` | |
//! | [`events`] | `events` | [`EventHandler`] |
//! | [`ui`] | `ui` | [`UiHandler`] |
//! | [`commands`] | `commands` | [`CommandHandler`] |
//! | [`policy`] | `policy` | [`PolicyHandler`] |
//! | [`process`] | `process` | [`ProcessHandler`] |
//!
//! The built component imports only the interfaces that its code can reach. The functions in these modules act with
//! the plugin's own rights; to act for someone else, use the methods of [`Caller`].
//!
//! `lockpane plugin new DIR` makes a project with a copy of this crate in it, `lockpane plugin build` builds it, and
//! `lockpane plugin test` runs it in a real session. The crate also builds natively, so that a plugin's own logic can
//! have ordinary unit tests, but there a call to the host panics.
//!
//! # When something goes wrong
//!
//! | What happens | Result |
//! |---|---|
//! | A call is outside the grant | It gives [`Error::Denied`], and the host logs why |
//! | A handler returns an error | It is logged with the handler's name, and the plugin carries on |
//! | A panic | Its message, file and line are logged, and the plugin is started again with fresh memory |
//! | A handler computes for over a second | The plugin is started again. Split the work with a [`timer`] |

mod bindings;
mod caller;
mod error;
mod plugin;

pub mod assistant;
pub mod commands;
pub mod config;
pub mod events;
pub mod files;
pub mod http;
pub mod log;
pub mod market;
pub mod pane_control;
pub mod pane_input;
pub mod pane_read;
pub mod pane_suggest;
pub mod policy;
pub mod process;
pub mod secrets;
pub mod status;
pub mod store;
pub mod task;
pub mod timer;
#[cfg(feature = "ratatui")]
pub mod tui;
pub mod ui;
pub mod workspace;

pub use assistant::AssistantHandler;
pub use bindings::host::runtime::{is_granted, set_problem, withdraw};
pub use bindings::host::types::{Caller, Occupant, PaneId, TabId, Ticket};
pub use commands::CommandHandler;
pub use error::{Error, Result};
pub use events::EventHandler;
pub use plugin::Plugin;
pub use policy::PolicyHandler;
pub use process::ProcessHandler;
pub use ui::UiHandler;

/// What [`export!`] expands to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::bindings::assistant_handler;
    pub use crate::bindings::{command_handler, event_handler, lifecycle, policy_handler, process_handler, ui_handler};
    pub use crate::plugin::Exported;
}
