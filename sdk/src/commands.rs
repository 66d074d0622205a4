//! Serve subcommands of `lockpane`. Needs the `commands` capability.
//!
//! ```no_run
//! use lockpane_sdk::commands::{self, Invocation};
//! use lockpane_sdk::{AsyncCommandHandler, Caller, Result};
//! # struct Count;
//! # impl lockpane_sdk::AsyncPlugin for Count { fn start() -> Self { Count } }
//!
//! impl AsyncCommandHandler for Count {
//!     async fn on_run(&self, invocation: Invocation, _: Caller) -> Result {
//!         let input = commands::read_stdin(invocation.run)?.read_to_end(1 << 20).await?;
//!         commands::println(invocation.run, input.len())
//!     }
//! }
//! ```

use std::fmt::Display;
use std::time::Duration;

use crate::bindings::command_handler::exports::lockpane::plugin::command_handler::{self, Guest};
use crate::bindings::host::commands as host;
use crate::plugin::{AsyncExported, Exported};
use crate::serving::{self, Job};
use crate::ticket::{source, ticket};
use crate::{AsyncPlugin, Caller, Cause, Error, Plugin, Result, Stream, Ticket, task};

pub use command_handler::Invocation;
pub use host::{RunId, write_stderr, write_stdout};

/// Well under the limit on one message to the host.
const WRITE_BYTES: usize = 256 << 10;

/// The host does not say when a slow reader has caught up.
const WRITE_RETRY: Duration = Duration::from_millis(20);

/// The caller's standard input. A run has one such stream.
pub fn read_stdin(run: RunId) -> Result<Stream<Vec<u8>>> {
    Ok(Stream::new(source!(host::read_stdin(run)?)))
}

/// For what only the person may have done. Anyone else waits in the queue, which shows `what`.
pub fn require_person(run: RunId, what: &str) -> Ticket {
    ticket!(host::require_person(run, what))
}

/// [`require_person`], for what widens trust. A command that the person has typed in a pane waits for their key too.
pub fn require_key(run: RunId, what: &str) -> Ticket {
    ticket!(host::require_key(run, what))
}

/// Writes a line to the caller's standard output.
pub fn println(run: RunId, line: impl Display) -> Result {
    write_stdout(run, format!("{line}\n").as_bytes())
}

/// Writes any amount to the caller's standard output, as fast as the caller reads it.
pub async fn write_all(run: RunId, bytes: &[u8]) -> Result {
    for piece in bytes.chunks(WRITE_BYTES) {
        while let Err(error) = write_stdout(run, piece) {
            let Error::Limit(_) = error else { return Err(error) };
            task::sleep(WRITE_RETRY).await?;
        }
        // This ends the present call from the host, so that a long text cannot run it past its deadline.
        task::sleep(Duration::ZERO).await?;
    }
    Ok(())
}

/// Ends the run: 0 done, 1 failed, 2 wrong usage, 3 denied, 124 timed out.
pub fn exit(run: RunId, status: u8) -> Result {
    host::exit(run, status)
}

/// Ends the run with status 2, saying what was wrong with its arguments and where the help is.
pub fn misused(invocation: &Invocation, mistake: impl Display) -> Result {
    write_stderr(invocation.run, format!("error: {mistake}; see `lockpane {} --help`\n", invocation.name).as_bytes())?;
    exit(invocation.run, 2)
}

/// Asks a question at the caller's terminal, to which any answer but yes is no. It reads the run's standard input.
pub async fn confirm(run: RunId, question: &str) -> Result<bool> {
    write_stderr(run, format!("{question} [y/N] ").as_bytes())?;
    let line = read_stdin(run)?.next().await?.unwrap_or_default();
    Ok(matches!(line.trim_ascii().to_ascii_lowercase().as_slice(), b"y" | b"yes"))
}

/// Ends the run with the error on standard error, and status 3 for a refusal or else 1.
pub fn fail(run: RunId, error: &Error) -> Result {
    write_stderr(run, format!("error: {error}\n").as_bytes())?;
    exit(run, if matches!(error, Error::Denied(_)) { 3 } else { 1 })
}

/// A run lasts until [`exit`], so it can span many calls. An error from `on_run` ends it with [`fail`].
#[allow(unused_variables)]
pub trait CommandHandler: Plugin {
    /// Make every call for this run through `from`.
    fn on_run(&mut self, invocation: Invocation, from: Caller) -> Result;

    /// The caller went away. Tickets issued for it have been withdrawn.
    fn on_cancel(&mut self, run: RunId) -> Result {
        Ok(())
    }
}

#[allow(async_fn_in_trait)]
pub trait AsyncCommandHandler: AsyncPlugin {
    /// Make every call for this run through `from`. Unless [`exit`] has ended the run, returning does: with status 0,
    /// or with [`fail`]. If the caller goes away, this is cancelled.
    async fn on_run(&'static self, invocation: Invocation, from: Caller) -> Result;
}

impl<P: CommandHandler> Guest for Exported<P> {
    fn on_run(invocation: Invocation, from: Caller) {
        let run = invocation.run;
        Self::handle("on_run", |plugin| plugin.on_run(invocation, from).or_else(|error| fail(run, &error)));
    }

    fn on_cancel(run: RunId) {
        Self::handle("on_cancel", |plugin| plugin.on_cancel(run));
    }
}

impl<P: AsyncCommandHandler> Guest for AsyncExported<P> {
    fn on_run(invocation: Invocation, from: Caller) {
        let run = invocation.run;
        serving::begin(Job::Run(run), async move {
            match P::get().on_run(invocation, from).await {
                // This fails if the run has ended already.
                Ok(()) => exit(run, 0).or(Ok(())),
                Err(error) if fail(run, &error).is_ok() || error.cause() == Some(Cause::Withdrawn) => Ok(()),
                Err(error) => Err(error.context("on_run")),
            }
        });
    }

    fn on_cancel(run: RunId) {
        serving::cancel(Job::Run(run));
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
