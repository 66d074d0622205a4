//! `launchers`: what a plugin reads of a program's start, and adds to it.

use wasmtime::component::Resource;

use super::pane_control::wishes_of;
use super::types::ByteStream;
use super::wit::{commands, launchers as wit};
use super::{Host, Result};
use lockpane_services::RunOutput;

impl wit::Host for Host {
    fn variable(&mut self, run: u64, name: String) -> Result<Option<String>> {
        self.shared().launch_variable(&self.caller, run, &name)
    }

    fn session_variable(&mut self, name: String) -> Result<Option<String>> {
        self.shared().session_variable(&self.caller, &name)
    }

    /// The wrapper sends the version as the run's input, and never the program's own input.
    fn read_version(&mut self, run: u64) -> Result<Resource<ByteStream>> {
        self.shared().admit_launch(&self.caller, run)?;
        commands::Host::read_stdin(self, run)
    }

    fn add(&mut self, run: u64, wit::Additions { args, env }: wit::Additions) -> Result {
        self.shared().add_to_launch(&self.caller, run, args, env)
    }

    fn confine(&mut self, run: u64, writable: Vec<String>, allowances: wit::Allowances) -> Result {
        self.shared().admit_launch(&self.caller, run)?;
        let wishes = wishes_of(writable, Some(allowances));
        self.shared().answer_run(&self.caller, run, RunOutput::Confine(wishes.into()))
    }
}
