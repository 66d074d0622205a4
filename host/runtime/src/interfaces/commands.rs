//! `commands`: the plugin's end of a subcommand's run.

use futures_util::stream;
use tokio::sync::mpsc;
use wasmtime::component::Resource;

use super::handles::done;
use super::types::{ByteStream, DoneTicket};
use super::wit::{Invocation, commands as wit};
use super::{Host, Result};
use lockpane_base::error::Error;
use lockpane_services::{self as services, RunOutput, Use};

/// Pieces of input that are held for a plugin that is behind. Past this the caller waits.
const INPUT_BACKLOG: usize = 4;

impl wit::Host for Host {
    fn read_stdin(&mut self, run: u64) -> Result<Resource<ByteStream>> {
        self.check_room()?;
        let (sender, mut input) = mpsc::channel(INPUT_BACKLOG);
        self.shared().answer_run(&self.caller, run, RunOutput::WantsStdin(sender))?;
        // Input that was cut short must not look whole.
        let cut_short = || Some(Err(Error::withdrawn("the run ended before its input did")));
        let pieces = stream::poll_fn(move |context| {
            input.poll_recv(context).map(|piece| piece.map_or_else(cut_short, |piece| piece.map(Ok)))
        });
        self.hold_stream(self.next_ticket_id(), None, pieces)
    }

    fn write_stdout(&mut self, run: u64, bytes: Vec<u8>) -> Result {
        self.shared().answer_run(&self.caller, run, RunOutput::Stdout(bytes))
    }

    fn write_stderr(&mut self, run: u64, bytes: Vec<u8>) -> Result {
        self.shared().answer_run(&self.caller, run, RunOutput::Stderr(bytes))
    }

    fn require_person(&mut self, run: u64, what: String) -> Result<Resource<DoneTicket>> {
        require(self, run, Use::Oversee, &what)
    }

    fn require_key(&mut self, run: u64, what: String) -> Result<Resource<DoneTicket>> {
        require(self, run, Use::Administer, &what)
    }

    fn exit(&mut self, run: u64, status: u8) -> Result {
        self.shared().answer_run(&self.caller, run, RunOutput::Exit(status))
    }
}

fn require(host: &mut Host, run: u64, right: Use, what: &str) -> Result<Resource<DoneTicket>> {
    host.request(None, done, |shared, actor| {
        Ok(shared.with(|core| core.commands().require_person(actor, run, right.clone(), what))?)
    })
}

impl From<services::Invocation> for Invocation {
    fn from(services::Invocation { run, name, args, cwd, json, interactive }: services::Invocation) -> Self {
        Self { run, name, args, cwd, json, interactive }
    }
}
