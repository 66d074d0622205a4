//! Serve subcommands of `lockpane`. Needs the `commands` capability.
//!
//! ```no_run
//! use lockpane_sdk::commands::{self, Invocation};
//! use lockpane_sdk::{Caller, CommandHandler, Result};
//! # struct Count;
//! # impl lockpane_sdk::Plugin for Count { fn start() -> Self { Count } }
//!
//! impl CommandHandler for Count {
//!     fn on_run(&mut self, invocation: Invocation, from: Caller) -> Result {
//!         commands::println(invocation.run, from.list_panes()?.len())?;
//!         commands::exit(invocation.run, 0)
//!     }
//! }
//! ```

use std::fmt::Display;

use crate::bindings::command_handler::exports::lockpane::plugin::command_handler::{self, Guest};
use crate::bindings::host::commands as host;
use crate::plugin::Exported;
use crate::{Caller, Error, Plugin, Result};

pub use command_handler::Invocation;
pub use host::{RunId, exit, read_stdin, require_person, write_stderr, write_stdout};

/// Writes a line to the caller's standard output.
pub fn println(run: RunId, line: impl Display) -> Result {
    write_stdout(run, format!("{line}\n").as_bytes())
}

/// Ends the run with the error on standard error, and status 3 for a refusal or else 1.
pub fn fail(run: RunId, error: &Error) -> Result {
    write_stderr(run, format!("error: {error}\n").as_bytes())?;
    exit(run, if matches!(error, Error::Denied(_)) { 3 } else { 1 })
}

/// A run lasts until [`exit`], so it can span many calls. An error from `on_run` or `on_stdin` ends it with [`fail`].
#[allow(unused_variables)]
pub trait CommandHandler: Plugin {
    /// Make every call for this run through `from`.
    fn on_run(&mut self, invocation: Invocation, from: Caller) -> Result;

    /// Called after [`read_stdin`]. `None` is the end of the input.
    fn on_stdin(&mut self, run: RunId, bytes: Option<&[u8]>) -> Result {
        Ok(())
    }

    /// The caller went away. Tickets issued for it have been withdrawn.
    fn on_cancel(&mut self, run: RunId) -> Result {
        Ok(())
    }
}

impl<P: CommandHandler> Guest for Exported<P> {
    fn on_run(invocation: Invocation, from: Caller) {
        let run = invocation.run;
        Self::handle("on_run", |plugin| plugin.on_run(invocation, from).or_else(|error| fail(run, &error)));
    }

    fn on_stdin(run: RunId, bytes: Option<Vec<u8>>) {
        Self::handle("on_stdin", |plugin| plugin.on_stdin(run, bytes.as_deref()).or_else(|error| fail(run, &error)));
    }

    fn on_cancel(run: RunId) {
        Self::handle("on_cancel", |plugin| plugin.on_cancel(run));
    }
}

/// Whether an argument is text even if it starts with a dash, as a list does. No option has a space in its name.
///
/// ```
/// use lockpane_sdk::commands::is_prose;
///
/// assert!(is_prose("- fix this".as_ref()) && !is_prose("--name=two words".as_ref()));
/// ```
pub fn is_prose(argument: &std::ffi::OsStr) -> bool {
    argument.to_string_lossy().split('=').next().is_some_and(|name| name.contains(char::is_whitespace))
}
