//! `commands`: the plugin's end of a subcommand's run.

use super::wit::{Invocation, commands as wit};
use super::{Host, Result};
use lockpane_services::{self as gate, RunOutput};

impl wit::Host for Host {
    fn read_stdin(&mut self, run: u64) -> Result {
        self.gate(|gate, plugin| gate.answer_run(plugin, run, RunOutput::WantsStdin))
    }

    fn write_stdout(&mut self, run: u64, bytes: Vec<u8>) -> Result {
        self.gate(|gate, plugin| gate.answer_run(plugin, run, RunOutput::Stdout(bytes)))
    }

    fn write_stderr(&mut self, run: u64, bytes: Vec<u8>) -> Result {
        self.gate(|gate, plugin| gate.answer_run(plugin, run, RunOutput::Stderr(bytes)))
    }

    fn require_person(&mut self, run: u64, what: String) -> Result<u64> {
        self.ticket(None, |gate, actor| gate.require_person(actor, run, &what))
    }

    fn exit(&mut self, run: u64, status: u8) -> Result {
        self.gate(|gate, plugin| gate.answer_run(plugin, run, RunOutput::Exit(status)))
    }
}

impl From<gate::Invocation> for Invocation {
    fn from(gate::Invocation { run, name, args, cwd, json, interactive }: gate::Invocation) -> Self {
        Self { run, name, args, cwd, json, interactive }
    }
}
