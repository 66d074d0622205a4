//! `commands`: the plugin's end of a subcommand's run.

use super::wit::{Invocation, commands as wit};
use super::{Host, Result};
use lockpane_services::{self as services, RunOutput};

impl wit::Host for Host {
    fn read_stdin(&mut self, run: u64) -> Result {
        self.shared().answer_run(&self.caller, run, RunOutput::WantsStdin)
    }

    fn write_stdout(&mut self, run: u64, bytes: Vec<u8>) -> Result {
        self.shared().answer_run(&self.caller, run, RunOutput::Stdout(bytes))
    }

    fn write_stderr(&mut self, run: u64, bytes: Vec<u8>) -> Result {
        self.shared().answer_run(&self.caller, run, RunOutput::Stderr(bytes))
    }

    fn require_person(&mut self, run: u64, what: String) -> Result<u64> {
        self.ticket(None, |shared, actor| shared.with(|core| core.commands().require_person(actor, run, &what)))
    }

    fn exit(&mut self, run: u64, status: u8) -> Result {
        self.shared().answer_run(&self.caller, run, RunOutput::Exit(status))
    }
}

impl From<services::Invocation> for Invocation {
    fn from(services::Invocation { run, name, args, cwd, json, interactive }: services::Invocation) -> Self {
        Self { run, name, args, cwd, json, interactive }
    }
}
