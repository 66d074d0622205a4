//! The `services` capability: a call's way from one plugin to the plugin that serves it, and back.
//!
//! Invariant: a call is settled exactly once, and no later than its caller, its server or either's grant goes.

use std::collections::BTreeMap;

use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_gate::{Actor, Caller, Decision, Use};
use tokio::sync::watch;

use crate::broker::Broker;
use crate::ticket::Reply;
use crate::{Mail, Refusal, Ticket};

/// This holds for a request and for its reply. It is half of what one message to the host may hold.
const MAX_TEXT_BYTES: usize = 512 << 10;
const MAX_OPEN_PER_PLUGIN: usize = 64;
const MAX_NAME_CHARS: usize = 100;
const MAX_ERROR_CHARS: usize = 1000;

#[derive(Default)]
pub(crate) struct State(BTreeMap<u64, Open>);

struct Open {
    actor: Actor,
    service: String,
    /// The instance that serves the call, and the handle that it was given.
    server: Caller,
    handle: Caller,
    reply: Reply,
}

pub struct Calls<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) state: &'a mut State,
}

impl Calls<'_> {
    /// The outcome is the reply's text.
    pub fn call(&mut self, actor: &Actor, service: &str, request: &str) -> Result<Ticket, Refusal> {
        let service = label(service, MAX_NAME_CHARS);
        let _ = self.broker.admit(actor, Use::Call(service.clone()))?;
        check_size("request", request)?;
        if self.state.0.values().filter(|open| open.actor.caller == actor.caller).count() >= MAX_OPEN_PER_PLUGIN {
            let why =
                format!("{} has {MAX_OPEN_PER_PLUGIN} calls unanswered; wait for some to end", actor.caller.name());
            return Err(self.broker.refuse_past_limit(actor, "services", Error::limit(why)).into());
        }
        let server = self.server_of(&service)?;
        let (id, handle, name) =
            (self.broker.gate.next_id(), Caller::standing_for(actor, Vec::new()), server.subject().id());
        let mail = Mail::Call { id, service: service.clone(), request: request.into(), from: handle.clone() };
        if !self.broker.post(&name, mail) {
            return Err(Error::failed(format!("{name} is not keeping up; try again")).into());
        }
        let mut reply = Reply::default();
        let ticket = reply.ticket(id, watch::channel(false).1);
        self.state.0.insert(id, Open { actor: actor.clone(), service, server, handle, reply });
        Ok(ticket)
    }

    pub fn reply(&mut self, server: &Caller, id: u64, outcome: Result<String>) -> Result<()> {
        if self.state.0.get(&id).is_none_or(|open| open.server != *server) {
            return Err(Error::not_found(format!("call {id} has ended, or is not this plugin's")));
        }
        let fits = outcome.as_deref().map_or(Ok(()), |reply| check_size("reply", reply));
        let outcome = outcome.map_err(|error| Error { message: label(&error.message, MAX_ERROR_CHARS), ..error });
        self.settle(id, fits.clone().and(outcome));
        fits
    }

    /// Another plugin's call is left alone.
    pub(crate) fn withdraw(&mut self, plugin: &Caller, id: u64) {
        if self.state.0.get(&id).is_some_and(|open| open.actor.caller == *plugin) {
            self.abandon(id, Error::withdrawn("the call was cancelled"));
        }
    }

    /// Ends the calls that nobody may make or serve any more.
    pub(crate) fn end_lapsed(&mut self) {
        let lapsed = self.state.0.iter().filter_map(|(&id, open)| Some((id, self.why_lapsed(open)?)));
        lapsed.collect::<Vec<_>>().into_iter().for_each(|(id, error)| self.abandon(id, error));
    }

    fn why_lapsed(&self, Open { actor, service, server, .. }: &Open) -> Option<Error> {
        let name = server.subject().id();
        if server.is_gone() {
            return Some(Error::failed(format!("{name} stopped before it replied; see `lockpane plugin logs {name}`")));
        }
        if !self.broker.allows(server, &Use::ServeCalls(service.clone())) {
            return Some(Error::failed(format!("{name} lost its services grant before it replied")));
        }
        self.broker.decide(actor, &Use::Call(service.clone())).denial().map(Error::withdrawn)
    }

    /// A service's name starts with that of the only plugin that can serve it.
    fn server_of(&self, service: &str) -> Result<Caller> {
        let name = service.split('.').next().unwrap_or_default();
        let Some(plugin) = self.broker.gate.rights.plugins().get(name) else {
            return Err(Error::not_found(format!(
                "{name}, which would serve `{service}`, is not enabled; see `lockpane plugin list`"
            )));
        };
        if !plugin.is_reachable() {
            return Err(Error::failed(format!(
                "{name}, which serves `{service}`, is not running; see `lockpane plugin logs {name}`"
            )));
        }
        match self.broker.decide(&(&plugin.caller).into(), &Use::ServeCalls(service.into())) {
            Decision::Allowed => Ok(plugin.caller.clone()),
            // A caller may go on without a service that is absent, which this one is not.
            Decision::Ask(_) => {
                Err(Error::failed(format!("{name} waits for your yes to serve `{service}`; see `lockpane approvals`")))
            }
            Decision::Denied(why) => Err(Error::not_found(format!("nothing serves `{service}`: {why}"))),
        }
    }

    fn abandon(&mut self, id: u64, error: Error) {
        if let Some(open) = self.state.0.get(&id).filter(|open| !open.server.is_gone()) {
            self.broker.post(&open.server.subject().id(), Mail::CancelCall { id });
        }
        self.settle(id, Err(error));
    }

    fn settle(&mut self, id: u64, outcome: Result<String>) {
        if let Some(Open { handle, reply, .. }) = self.state.0.remove(&id) {
            self.broker.gate.hang_up(&handle);
            reply.send(outcome.map(Into::into));
        }
    }
}

fn check_size(what: &str, text: &str) -> Result<()> {
    match text.len() <= MAX_TEXT_BYTES {
        true => Ok(()),
        false => Err(Error::limit(format!("a service's {what} is limited to {} KiB", MAX_TEXT_BYTES >> 10))),
    }
}
