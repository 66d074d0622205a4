//! `pane-input`: typing.

use wasmtime::component::Resource;

use super::handles::done;
use super::types::DoneTicket;
use super::wit::pane_input as wit;
use super::{Host, Result};
use lockpane_base::error::Error;
use lockpane_services::Caller;
use lockpane_session::{Input, PaneId};
use lockpane_term::input::Chord;

impl wit::Host for Host {
    fn send(
        &mut self,
        pane: u32,
        inputs: Vec<wit::Input>,
        for_caller: Option<Resource<Caller>>,
    ) -> Result<Resource<DoneTicket>> {
        let inputs = inputs.into_iter().map(|input| match input {
            wit::Input::Text(text) => Ok(Input::Text(text)),
            wit::Input::Paste(text) => Ok(Input::Paste(text.into_bytes())),
            wit::Input::Key(name) => Ok(Input::Key(chord(&name)?.into())),
        });
        let inputs = inputs.collect::<Result<_>>()?;
        self.request(for_caller, done, |shared, actor| Ok(shared.send(actor, PaneId(pane), inputs)?))
    }

    fn prompt(
        &mut self,
        pane: u32,
        text: String,
        for_caller: Option<Resource<Caller>>,
    ) -> Result<Resource<DoneTicket>> {
        self.check_room()?;
        let (id, actor) = self.acting(for_caller, |core, actor| {
            core.input().may_prompt(actor, PaneId(pane))?;
            Ok((core.checks().next_ticket_id(), actor.clone()))
        })?;
        // Tasks start in the order that they were spawned, and so take their turns in it.
        let task = tokio::spawn(self.worker.shared.clone().prompt(actor, PaneId(pane), text));
        self.hold_ticket(id, None, async { done(task.await.map_err(|error| Error::failed(error.to_string()))??) })
    }
}

pub fn chord(name: &str) -> Result<Chord> {
    Ok(name.parse::<Chord>().map_err(|error| Error::invalid(error.to_string()))?)
}
