//! `pane-input`: typing.

use wasmtime::component::Resource;

use super::wit::pane_input as wit;
use super::{Host, Result};
use crate::error::Error;
use crate::gate::Caller;
use crate::input::Chord;
use crate::workspace::{Input, PaneId};

impl wit::Host for Host {
    fn send(&mut self, pane: u32, inputs: Vec<wit::Input>, for_caller: Option<Resource<Caller>>) -> Result<u64> {
        let inputs = inputs.into_iter().map(|input| match input {
            wit::Input::Text(text) => Ok(Input::Text(text)),
            wit::Input::Paste(text) => Ok(Input::Paste(text.into_bytes())),
            wit::Input::Key(name) => Ok(Input::Key(chord(&name)?.into())),
        });
        let inputs = inputs.collect::<Result<_>>()?;
        self.ticket(for_caller, |gate, actor| gate.send(actor, PaneId(pane), inputs))
    }
}

pub fn chord(name: &str) -> Result<Chord> {
    Ok(name.parse::<Chord>().map_err(|error| Error::invalid(error.to_string()))?)
}
