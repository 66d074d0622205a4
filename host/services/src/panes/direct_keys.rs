//! The keys that plugins hear with no prefix, and each press until its plugin has said what becomes of it.

use std::collections::HashMap;

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Caller, Capability, Person, Privilege, Standing, Use};
use lockpane_session::{DirectKey, PanelEdit, PanelOutcome, ViewId};
use lockpane_system::config::parse_direct_key;
use lockpane_term::input::Chord;
use tokio::sync::oneshot;

use super::panels::{Panels, invite};
use crate::broker::Broker;
use crate::{Mail, Refusal};

/// This is several times the longest name of a key with every modifier.
const MAX_KEY_BYTES: usize = 200;

#[derive(Default)]
pub(crate) struct State {
    /// Each press has its plugin, and the way to tell its client whether to pass it on. A client has at most one.
    presses: HashMap<u64, (String, oneshot::Sender<bool>)>,
    last_press: u64,
}

pub struct DirectKeys<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) state: &'a mut State,
}

impl DirectKeys<'_> {
    pub fn bind(&mut self, plugin: &Caller, spelling: &str) -> Result<PanelOutcome, Refusal> {
        let (name, key) = (plugin.subject().id(), self.parse(plugin, spelling)?);
        // A grant may spell the key in any of the ways that the config file allows.
        let mut granted = self.broker.gate.rights.privileged(&name, Capability::Ui);
        let named = granted.find(|named| parse_direct_key(named) == Ok(key)).map(String::from);
        drop(granted);
        let granted_as = format!("{}{}", Privilege::Key.prefix(), named.unwrap_or_else(|| key.to_string()));
        let wanted = DirectKey { plugin: name, key, spelling: spelling.into(), granted_as };
        Panels(self.broker).change(plugin, PanelEdit::BindKey(wanted))
    }

    pub fn unbind(&mut self, plugin: &Caller, spelling: &str) -> Result<(), Refusal> {
        let key = self.parse(plugin, spelling)?;
        Panels(self.broker).change(plugin, PanelEdit::UnbindKey(key)).map(drop)
    }

    fn parse(&mut self, plugin: &Caller, spelling: &str) -> Result<Chord> {
        self.broker.refuse_if_denied(&plugin.into(), &Use::Interface)?;
        if spelling.len() > MAX_KEY_BYTES {
            return Err(Error::invalid("that is too long to be a key; give one such as C-h"));
        }
        parse_direct_key(spelling).map_err(Error::invalid)
    }

    /// Tells a plugin of a key that it has bound, and returns its answer: whether to pass the key on. With `None`, or
    /// if the answer never comes, the key is an ordinary one. Dropping the receiver ends the press.
    pub fn press(&mut self, person: &Person, view: ViewId, key: Chord) -> Option<oneshot::Receiver<bool>> {
        let bound = self.broker.session.direct_keys().iter().find(|bound| bound.key == key)?.clone();
        let plugin = self.broker.gate.rights.plugins().get(&bound.plugin)?;
        if plugin.standing != Standing::Running
            || !self.broker.allows(&plugin.caller, &Use::DirectKey(bound.granted_as))
        {
            return None;
        }
        self.state.last_press += 1;
        let (press, person) = (self.state.last_press, invite(self.broker, person, view, &bound.plugin));
        let (answer, answered) = oneshot::channel();
        self.state.presses.retain(|_, (_, answer)| !answer.is_closed());
        if self.broker.post(&bound.plugin, Mail::DirectKey { press, key: bound.spelling, person }) {
            self.state.presses.insert(press, (bound.plugin, answer));
        }
        Some(answered)
    }

    /// A press that has been passed on unasked must not be delivered, or it would act twice.
    pub fn is_waiting(&self, press: u64) -> bool {
        self.state.presses.get(&press).is_some_and(|(_, answer)| !answer.is_closed())
    }

    pub fn settle(&mut self, plugin: &Caller, press: u64, pass_on: bool) -> Result<()> {
        self.broker.refuse_if_denied(&plugin.into(), &Use::Interface)?;
        let is_own = self.state.presses.get(&press).is_some_and(|(owner, _)| *owner == plugin.subject().id());
        let answer = if is_own { self.state.presses.remove(&press) } else { None };
        let sent = answer.and_then(|(_, answer)| answer.send(pass_on).ok());
        sent.ok_or_else(|| {
            Error::not_found(format!("press {press} is not waiting; it was settled, or passed on unasked"))
        })
    }

    /// Passes on whatever is waiting for a plugin whose instance or grant has gone.
    pub(crate) fn abandon(&mut self, plugin: &str) {
        self.state.presses.retain(|_, (owner, _)| owner != plugin);
    }
}
