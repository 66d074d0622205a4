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
//! # Waiting
//!
//! A call that takes time is awaited. In an [`AsyncPlugin`] every handler is `async`, and each handler trait has a twin
//! whose name starts with `Async`. A plain handler can wait too, in a [`task`].
//!
//! ```no_run
//! use lockpane_sdk::process::{self, Program};
//! use lockpane_sdk::{AsyncEventHandler, AsyncPlugin, PaneId, Result, status, workspace};
//!
//! struct Branches;
//!
//! impl AsyncPlugin for Branches {
//!     fn start() -> Self {
//!         Branches
//!     }
//! }
//!
//! impl AsyncEventHandler for Branches {
//!     async fn on_command_finished(&self, pane: PaneId, _: Option<i32>) -> Result {
//!         let git = Program::new(["git", "branch", "--show-current"]).cwd(workspace::working_folder(pane)?);
//!         let out = process::output(git).await?;
//!         status::set_badge(pane, (out.status == 0).then(|| out.text()).as_deref())
//!     }
//! }
//!
//! lockpane_sdk::export!(async Branches: AsyncEventHandler);
//! ```
//!
//! # Modules
//!
//! | Module | Capability | Handler trait |
//! |---|---|---|
//! | [`config`], [`store`], [`timer`], [`task`], [`log`], [`text`] | none | [`Plugin`] |
//! | [`workspace`], [`pane_read`], [`pane_input`], [`pane_control`], [`pane_suggest`], [`status`] | the same name | |
//! | [`files`], [`http`], [`process`], [`market`], [`clipboard`], [`secrets`], [`launchers`], [`inspect`] | the same name | |
//! | [`assistant`] | `assistant` | [`AsyncAssistantHandler`] |
//! | [`snapshots`] | `snapshots` | [`AsyncSnapshotHandler`] |
//! | [`events`] | `events` | [`EventHandler`] |
//! | [`ui`] | `ui` | [`UiHandler`] |
//! | [`commands`] | `commands` | [`CommandHandler`] |
//! | [`policy`] | `policy` | [`PolicyHandler`] |
//! | [`services`] | `services` | [`ServiceHandler`] |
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
mod error;
mod executor;
mod macros;
mod plugin;
mod serving;
mod ticket;
mod types;

pub mod assistant;
pub mod clipboard;
pub mod commands;
pub mod config;
pub mod events;
pub mod files;
pub mod http;
pub mod inspect;
pub mod launchers;
pub mod log;
pub mod market;
pub mod pane_control;
pub mod pane_input;
pub mod pane_read;
pub mod pane_suggest;
pub mod policy;
pub mod process;
pub mod secrets;
pub mod services;
pub mod snapshots;
pub mod status;
pub mod store;
pub mod task;
pub mod text;
pub mod timer;
#[cfg(feature = "ratatui")]
pub mod tui;
pub mod ui;
pub mod workspace;

pub use assistant::AsyncAssistantHandler;
pub use bindings::host::runtime::{is_granted, set_problem};
pub use bindings::host::types::{
    Caller, Capability, Cause, Delegate, Denial, Direction, Identity, Occupant, PaneId, Part, TabId, Tone, WorkspaceId,
};
/// The contract's own functions, as wit-bindgen generates them.
pub use bindings::lockpane::plugin as raw;
pub use commands::{AsyncCommandHandler, CommandHandler};
pub use error::{Error, Result};
pub use events::{AsyncEventHandler, EventHandler};
pub use plugin::{AsyncPlugin, Plugin};
pub use policy::{AsyncPolicyHandler, PolicyHandler};
pub use services::{AsyncServiceHandler, ServiceHandler};
pub use snapshots::AsyncSnapshotHandler;
pub use ticket::{Stream, Ticket};
pub use ui::{AsyncUiHandler, UiHandler};

/// What [`export!`] expands to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::bindings::{assistant_handler, snapshot_handler};
    pub use crate::bindings::{command_handler, event_handler, lifecycle, policy_handler, service_handler, ui_handler};
    pub use crate::plugin::{AsyncExported, Exported};
}
