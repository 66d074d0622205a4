//! The `assistant` capability: a question's way from the plugin that asks it to the one that serves it, and back.
//!
//! Invariant: a question is settled exactly once, and no later than its asker, its server or either's grant goes.

use std::collections::BTreeMap;
use std::time::Instant;

use lockpane_base::error::{Error, Result};
use lockpane_base::mask::mask;
use lockpane_base::text::label;
use lockpane_gate::{Action, Actor, Caller, Capability, Decision, Kind, Logged, Need, Outcome, Request, Subject, Use};
use lockpane_session::PaneId;
use lockpane_system::log::{AGENT, Trace};
use serde_json::Value;
use tokio::sync::mpsc;

use crate::broker::{Broker, Job, Payload};
use crate::ticket::Reply;
use crate::{Mail, Shared, Ticket};

/// This holds for a question and for its answer. Each fits a model's context, and one call into a plugin.
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_PURPOSE_BYTES: usize = 40;

/// This is enough for a question about each of many panes. One pane or program gets only a share of it.
const MAX_OPEN_PER_PLUGIN: usize = 64;
const MAX_OPEN_PER_CALLER: usize = 8;

/// The log says what was asked, and is not a transcript.
const MAX_LOGGED_CHARS: usize = 200;
const MAX_ERROR_CHARS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    pub text: String,
    pub pane: Option<PaneId>,
    pub purpose: String,
    pub isolated: bool,
}

/// The asker's end of a question. The ticket's outcome is the whole answer, and comes after all the pieces.
pub struct Asked {
    pub ticket: Ticket,
    pub pieces: mpsc::UnboundedReceiver<String>,
}

#[derive(Default)]
pub(crate) struct State(BTreeMap<u64, Open>);

struct Open {
    actor: Actor,
    action: Use,
    reply: Reply,
    /// The question waits here until the gate has let it through.
    unsent: Option<Question>,
    /// The instance of the plugin that serves the question, and the handle that it was given.
    served: Option<(Caller, Caller)>,
    pieces: mpsc::UnboundedSender<String>,
    replied_bytes: usize,
    trace: Trace,
}

pub struct Questions<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) state: &'a mut State,
}

impl Shared {
    /// This takes time in proportion to the question's size.
    pub fn ask(&self, actor: &Actor, question: Question) -> Result<Asked> {
        check(&question)?;
        let _entered = Trace::current().or_begin().enter();
        let words = format!("{}: {}", question.purpose, question.text);
        let logged = Some(Logged { resource: label(&mask(&words), MAX_LOGGED_CHARS).into(), line: None });
        let request = Request { logged, ..Request::new(Kind::Plain, "assistant", words).on(question.pane) };
        self.with(|core| core.questions().submit(actor, question, request))
    }
}

impl Questions<'_> {
    fn submit(&mut self, actor: &Actor, question: Question, request: Request) -> Result<Asked> {
        let action = Use::Ask(question.pane);
        if let Some(why) = self.why_not_ask(actor, &action) {
            self.broker.gate.record_once(request.record(actor, Outcome::Denied).because(&why), Instant::now());
            return Err(self.broker.gate.rights.refusal(actor, &action.needs(), why));
        }
        self.server()?;
        self.check_room(actor).map_err(|error| self.broker.refuse_past_limit(actor, "assistant", error))?;
        let ticket = self.broker.submit(actor, action.clone(), request, Payload::Nothing, |_| Job::SendQuestion)?;
        let (actor, reply, trace) = (actor.clone(), self.broker.take_reply(ticket.id), Trace::current());
        let ((pieces, heard), unsent) = (mpsc::unbounded_channel(), Some(question));
        self.state
            .0
            .insert(ticket.id, Open { actor, action, reply, unsent, served: None, pieces, replied_bytes: 0, trace });
        Ok(Asked { ticket, pieces: heard })
    }

    /// Another plugin's question is left alone.
    pub(crate) fn withdraw(&mut self, plugin: &Caller, id: u64) {
        if self.state.0.get(&id).is_some_and(|open| open.actor.caller == *plugin) {
            self.abandon(id, Error::withdrawn("the question was cancelled"));
        }
    }

    /// Takes a piece of the answer.
    pub fn reply(&mut self, server: &Caller, id: u64, piece: String) -> Result<()> {
        let open = self.served_by(server, id)?;
        if open.replied_bytes + piece.len() > MAX_TEXT_BYTES {
            return Err(answer_too_long());
        }
        open.replied_bytes += piece.len();
        // An empty piece counts for nothing against the limit, so it must take no room.
        if !piece.is_empty() {
            open.pieces.send(piece).ok();
        }
        Ok(())
    }

    /// Takes the whole answer, or why there is none.
    pub fn finish(&mut self, server: &Caller, id: u64, outcome: Result<String>) -> Result<()> {
        self.served_by(server, id)?;
        let is_too_long = outcome.as_ref().is_ok_and(|answer| answer.len() > MAX_TEXT_BYTES);
        let outcome = match outcome {
            _ if is_too_long => Err(answer_too_long()),
            Ok(answer) => Ok(answer.into()),
            Err(error) => Err(Error { message: label(&error.message, MAX_ERROR_CHARS), ..error }),
        };
        self.settle(id, outcome);
        if is_too_long { Err(answer_too_long()) } else { Ok(()) }
    }

    pub(crate) fn abandon(&mut self, id: u64, error: Error) {
        let served = self.state.0.get(&id).and_then(|open| open.served.as_ref());
        if let Some((server, _)) = served.filter(|(server, _)| !server.is_gone()) {
            self.broker.post(&server.subject().id(), Mail::CancelAsk { id });
        }
        self.broker.queue().withdraw(id, error.clone());
        self.settle(id, Err(error));
    }

    fn settle(&mut self, id: u64, outcome: Result<Value>) {
        if let Some(Open { reply, served, trace, .. }) = self.state.0.remove(&id) {
            let _entered = trace.enter();
            match &outcome {
                Ok(_) => tracing::info!(target: AGENT, "question {id} is answered"),
                Err(error) => tracing::info!(target: AGENT, "question {id} gets no answer: {error}"),
            }
            served.inspect(|(_, asker)| self.broker.gate.hang_up(asker));
            reply.send(outcome);
            self.broker.gate.request_advance();
        }
    }

    /// Returns the one plugin that questions go to.
    fn server(&self) -> Result<String> {
        let each = self
            .broker
            .gate
            .rights
            .plugins()
            .iter()
            .map(|(name, plugin)| (name, plugin, self.broker.decide(&(&plugin.caller).into(), &Use::Serve)));
        let mut granted = each.filter(|(.., access)| !matches!(access, Decision::Denied(_)));
        Err(Error::failed(match (granted.next(), granted.next()) {
            (None, _) => "no plugin is enabled and granted to reach your agent (the assistant capability, to serve); \
                          see `lockpane plugin list`"
                .to_owned(),
            (Some((one, ..)), Some((other, ..))) => {
                format!("{one} and {other} both serve questions; revoke `assistant` from one")
            }
            (Some((name, plugin, _)), None) if !plugin.is_reachable() => {
                format!("{name}, which reaches your agent, is not running; see `lockpane plugin logs {name}`")
            }
            (Some((name, _, Decision::Ask(why))), None) => format!("{name} cannot serve questions yet: {why}"),
            (Some((name, ..)), None) => return Ok(name.clone()),
        }))
    }

    fn check_room(&self, actor: &Actor) -> Result<()> {
        let of_plugin = || self.state.0.values().filter(|open| open.actor.caller == actor.caller);
        let principal = actor.principal();
        let of_principal = of_plugin().filter(|open| open.actor.principal().subject() == principal.subject());
        let (who, limit) = match () {
            () if of_plugin().count() >= MAX_OPEN_PER_PLUGIN => (&actor.caller, MAX_OPEN_PER_PLUGIN),
            () if *principal != actor.caller && of_principal.count() >= MAX_OPEN_PER_CALLER => {
                (principal, MAX_OPEN_PER_CALLER)
            }
            () => return Ok(()),
        };
        Err(Error::limit(format!("{} has {limit} questions unanswered; wait for some to end", who.name())))
    }

    fn served_by(&mut self, server: &Caller, id: u64) -> Result<&mut Open> {
        self.broker.refuse_if_denied(&server.into(), &Use::Serve)?;
        let is_its = |open: &&mut Open| open.served.as_ref().is_some_and(|(its, _)| its == server);
        self.state.0.get_mut(&id).filter(is_its).ok_or_else(|| no_such_question(id))
    }

    /// Sends on a question that the gate has allowed.
    pub(crate) fn send(&mut self, id: u64) {
        if let Err(error) = self.server().and_then(|name| self.send_to(&name, id)) {
            self.abandon(id, error);
        }
    }

    fn send_to(&mut self, name: &str, id: u64) -> Result<()> {
        let Some(open) = self.state.0.get_mut(&id) else { return Ok(()) };
        let Some(question) = open.unsent.take() else { return Ok(()) };
        let (purpose, bytes, who) = (&question.purpose, question.text.len(), open.actor.caller.name());
        tracing::info!(target: AGENT, "{who} puts question {id} to {name}: {purpose}, {bytes} bytes");
        let asker = Caller::standing_for(&open.actor, open.action.needs());
        if !self.broker.post(name, Mail::Ask { id, question, asker: asker.clone() }) {
            return Err(Error::failed(format!("{name} is not keeping up; try again")));
        }
        open.served = Some((self.broker.gate.rights.plugins()[name].caller.clone(), asker));
        Ok(())
    }

    /// Ends the questions that nobody may ask or answer any more.
    pub(crate) fn end_lapsed(&mut self) {
        let lapsed =
            self.state.0.iter().filter_map(|(&id, open)| Some((id, open.trace, self.check_still_allowed(open).err()?)));
        for (id, trace, error) in lapsed.collect::<Vec<_>>() {
            let _entered = trace.enter();
            self.abandon(id, error);
        }
    }

    fn check_still_allowed(&self, open: &Open) -> Result<()> {
        let Some((server, _)) = &open.served else { return Ok(()) };
        let name = server.subject().id();
        if server.is_gone() {
            return Err(Error::failed(format!("{name} stopped before it answered; see `lockpane plugin logs {name}`")));
        }
        if !self.broker.allows(server, &Use::Serve) {
            return Err(Error::failed(format!("{name} lost its assistant grant before it answered")));
        }
        self.why_not_ask(&open.actor, &open.action).map_or(Ok(()), |why| Err(Error::withdrawn(why)))
    }

    /// A model is outside the session, but unlike a file or a host, whoever the plugin works for must be allowed it too.
    fn why_not_ask(&self, actor: &Actor, action: &Use) -> Option<String> {
        let others = actor.parties().filter(|party| !matches!(party.subject(), Subject::Plugin(_)));
        let of_others = others.map(|party| self.broker.decide(&party.into(), &Need::Any(Capability::Assistant)));
        std::iter::once(self.broker.decide(actor, action)).chain(of_others).find_map(Decision::denial)
    }
}

fn check(Question { text, purpose, .. }: &Question) -> Result<()> {
    let is_word = purpose.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    if !is_word || !(1..=MAX_PURPOSE_BYTES).contains(&purpose.len()) {
        let rule = format!("a question's purpose is 1 to {MAX_PURPOSE_BYTES} lower-case letters, digits and `-`");
        return Err(Error::invalid(rule));
    }
    match text.len() <= MAX_TEXT_BYTES {
        true => Ok(()),
        false => Err(Error::limit(format!("a question is limited to {} KiB", MAX_TEXT_BYTES >> 10))),
    }
}

fn no_such_question(id: u64) -> Error {
    Error::not_found(format!("question {id} has ended, or is not this plugin's"))
}

fn answer_too_long() -> Error {
    Error::limit(format!("an answer is limited to {} KiB", MAX_TEXT_BYTES >> 10))
}
