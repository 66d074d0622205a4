//! `process`: programs on pipes.

use wasmtime::component::Resource;

use super::wit::process as wit;
use super::{Host, Result};
use crate::gate::Caller;
use crate::workspace::Piped;

impl wit::Host for Host {
    fn start(&mut self, program: wit::Program, for_caller: Option<Resource<Caller>>) -> Result<u64> {
        let wit::Program { command, cwd, env } = program;
        let cwd = cwd.map(Into::into).or_else(std::env::home_dir).unwrap_or_else(|| "/".into());
        self.limited(self.processes.check_room())?;
        let permit = self.acting(for_caller, |gate, actor| gate.start_process(actor, Piped { command, cwd, env }))?;
        Ok(self.processes.run(permit))
    }

    fn write(&mut self, process: u64, bytes: Vec<u8>) -> Result {
        self.gate(|gate, plugin| gate.admit_process(plugin, process))?;
        Ok(self.processes.write(process, bytes)?)
    }

    fn close_stdin(&mut self, process: u64) -> Result {
        self.gate(|gate, plugin| gate.admit_process(plugin, process))?;
        self.processes.close_input(process);
        Ok(())
    }

    fn kill(&mut self, process: u64) -> Result {
        self.gate(|gate, plugin| gate.kill_process(plugin, process))
    }
}
