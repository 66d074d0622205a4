//! Run programs with piped standard streams, outside the sandbox. Needs the `process` capability.
//!
//! ```no_run
//! use lockpane_sdk::process::{self, Program};
//!
//! let sort = process::start(&Program::new(["sort", "-u"]))?;
//! process::write(sort, b"b\na\n")?;
//! process::close_stdin(sort)?;
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```
//!
//! [`Plugin::on_outcome`] says whether it started. If it did, [`ProcessHandler`] hears the rest.

use crate::bindings::host::process as host;
use crate::bindings::process_handler::exports::lockpane::plugin::process_handler::Guest;
use crate::plugin::Exported;
use crate::{Caller, Plugin, Result};

pub use host::{
    Channel, ProcessId, Program, Rights, Token, check, close_stdin, empty_folder, issue_token, kill, revoke_token,
    set_rights, write,
};

impl Program {
    /// A program and its arguments, run without a shell in the person's home.
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: argv.into_iter().map(Into::into).collect(), cwd: None, env: Vec::new() }
    }

    /// Runs it in this folder, which is an absolute path.
    pub fn cwd(self, folder: impl Into<String>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    /// Adds a variable to its environment.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }
}

/// The id is also the ticket whose outcome says whether it started.
pub fn start(program: &Program) -> Result<ProcessId> {
    host::start(program, None)
}

impl Caller {
    /// [`process::start`](start), naming the caller to the policies and in the audit log.
    pub fn start_process(&self, program: &Program) -> Result<ProcessId> {
        host::start(program, Some(self))
    }
}

/// What the plugin's programs do.
#[allow(unused_variables)]
pub trait ProcessHandler: Plugin {
    /// A piece of output, cut anywhere, even within a character.
    fn on_output(&mut self, process: ProcessId, channel: Channel, bytes: &[u8]) -> Result {
        Ok(())
    }

    /// After the last output: the exit status, or 128 plus the signal.
    fn on_exit(&mut self, process: ProcessId, status: i32) -> Result {
        Ok(())
    }
}

impl<P: ProcessHandler> Guest for Exported<P> {
    fn on_output(process: ProcessId, channel: Channel, bytes: Vec<u8>) {
        Self::handle("on_output", |plugin| plugin.on_output(process, channel, &bytes));
    }

    fn on_exit(process: ProcessId, status: i32) {
        Self::handle("on_exit", |plugin| plugin.on_exit(process, status));
    }
}
