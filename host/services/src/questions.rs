//! The `assistant` capability: a question's way from the plugin that asks it to the one that serves it, and back.
//!
//! Invariant: a question is settled exactly once, and no later than its asker, its server or either's grant goes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::access::Access;
use super::audit::Logged;
use super::requests::{Draft, Sequel};
use super::{Actor, Caller, Capability, Gate, Mail, Need, Outcome, Refusal, Subject, Ticket};
use lockpane_base::error::{Error, Result};
use lockpane_base::mask::mask;
use lockpane_base::text::label;
use lockpane_session::PaneId;
use lockpane_system::log::{AGENT, Trace};

pub const ASK: &str = "ask";
pub const SERVE: &str = "serve";

/// For a question, and for its answer. Each fits a model's context, and one call into a plugin.
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_PURPOSE_BYTES: usize = 40;

/// Enough for a question about each of many panes. One pane or program gets only a share of it.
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

#[derive(Default)]
pub(super) struct Questions(BTreeMap<u64, Open>);

struct Open {
    actor: Actor,
    needs: Vec<Need>,
    sequel: Sequel,
    /// Until the gate has let it through.
    unsent: Option<Question>,
    /// The server's instance, and the handle that it was given.
    served: Option<(Caller, Caller)>,
    replied_bytes: usize,
    trace: Trace,
}

impl Gate {
    /// The outcome is the whole answer.
    pub fn ask(&mut self, actor: &Actor, question: Question) -> Result<Ticket> {
        let mut needs = vec![Need::Named(Capability::Assistant, ASK.into())];
        needs.extend(question.pane.map(|pane| Need::Pane(Capability::PaneRead, pane)));
        check(&question)?;
        let _entered = Trace::current().or_begin().enter();
        let words = format!("{}: {}", question.purpose, question.text);
        let mut draft = Draft::new("assistant", &words, needs.clone());
        draft.logged = Some(Logged { resource: label(&mask(&words), MAX_LOGGED_CHARS), line: None });
        if let Some(why) = self.why_not_ask(actor, &needs) {
            let _ = self.audit_once(draft.record(actor, Outcome::Denied).because(&why));
            return Err(Error::denied(why));
        }
        self.server()?;
        self.check_room_for_question(actor).map_err(|error| self.refuse_past_limit(actor, "assistant", error))?;
        let (ticket, sequel) = self.submit(actor, draft, |_| Ok(Value::Null))?.with_sequel();
        let open = Open {
            actor: actor.clone(),
            needs,
            sequel,
            unsent: Some(question),
            served: None,
            replied_bytes: 0,
            trace: Trace::current(),
        };
        self.questions.0.insert(ticket.id, open);
        Ok(ticket)
    }

    pub fn cancel_question(&mut self, plugin: &Caller, id: u64) -> Result<(), Refusal> {
        self.admit_holder(plugin, Need::Named(Capability::Assistant, ASK.into()))?;
        if self.questions.0.get(&id).is_none_or(|open| open.actor.caller != *plugin) {
            return Err(no_such_question(id).into());
        }
        self.abandon_question(id, Error::failed("the question was cancelled"));
        Ok(())
    }

    /// The server's side: a piece of the answer.
    pub fn reply(&mut self, server: &Caller, id: u64, piece: String) -> Result<(), Refusal> {
        let open = self.question_served_by(server, id)?;
        if open.replied_bytes + piece.len() > MAX_TEXT_BYTES {
            return Err(answer_too_long().into());
        }
        open.replied_bytes += piece.len();
        let asker = open.actor.caller.subject().id();
        match self.plugins.get(&asker).is_some_and(|plugin| plugin.mailbox.post_reply(id, piece)) {
            true => Ok(()),
            false => Err(Error::limit(format!("{asker} is not keeping up; reply again later")).into()),
        }
    }

    /// The server's side: the whole answer, or why there is none.
    pub fn finish_question(&mut self, server: &Caller, id: u64, outcome: Result<String>) -> Result<(), Refusal> {
        self.question_served_by(server, id)?;
        let is_too_long = outcome.as_ref().is_ok_and(|answer| answer.len() > MAX_TEXT_BYTES);
        let outcome = match outcome {
            _ if is_too_long => Err(answer_too_long()),
            Ok(answer) => Ok(answer.into()),
            Err(Error { code, message }) => Err(Error { code, message: label(&message, MAX_ERROR_CHARS) }),
        };
        self.settle_question(id, outcome);
        if is_too_long { Err(answer_too_long().into()) } else { Ok(()) }
    }

    /// Sends on the questions that have been allowed, and ends those that nobody may ask or answer any more.
    pub(super) fn advance_questions(&mut self) {
        for id in self.questions.0.keys().copied().collect::<Vec<_>>() {
            let _entered = self.questions.0.get(&id).map(|open| open.trace.enter());
            if let Err(error) = self.advance_question(id) {
                self.abandon_question(id, error);
            }
        }
    }

    fn advance_question(&mut self, id: u64) -> Result<()> {
        let Some(open) = self.questions.0.get_mut(&id) else { return Ok(()) };
        if let Some(decision) = open.sequel.take_decision() {
            decision?;
            return self.send_question(id);
        }
        let open = &self.questions.0[&id];
        let Some((server, _)) = &open.served else { return Ok(()) };
        let name = server.subject().id();
        if server.is_gone() {
            return Err(Error::failed(format!("{name} stopped before it answered; see `lockpane plugin logs {name}`")));
        }
        if self.access_of(server, &Need::Named(Capability::Assistant, SERVE.into()), None) != Access::Allowed {
            return Err(Error::failed(format!("{name} lost its assistant grant before it answered")));
        }
        self.why_not_ask(&open.actor, &open.needs).map_or(Ok(()), |why| Err(Error::denied(why)))
    }

    fn send_question(&mut self, id: u64) -> Result<()> {
        let name = self.server()?;
        let Some(open) = self.questions.0.get_mut(&id) else { return Ok(()) };
        let Some(question) = open.unsent.take() else { return Ok(()) };
        let (purpose, bytes, who) = (&question.purpose, question.text.len(), open.actor.caller.name());
        tracing::info!(target: AGENT, "{who} puts question {id} to {name}: {purpose}, {bytes} bytes");
        let (server, asker) = (&self.plugins[&name], Caller::standing_for(&open.actor, open.needs.clone()));
        if !server.mailbox.post(Mail::Ask { id, question, asker: asker.clone() }) {
            return Err(Error::failed(format!("{name} is not keeping up; try again")));
        }
        open.served = Some((server.caller.clone(), asker));
        Ok(())
    }

    fn abandon_question(&mut self, id: u64, error: Error) {
        let served = self.questions.0.get(&id).and_then(|open| open.served.as_ref());
        if let Some((server, _)) = served.filter(|(server, _)| !server.is_gone()) {
            self.plugins.get(&server.subject().id()).map(|plugin| plugin.mailbox.post(Mail::CancelAsk { id }));
        }
        self.end(id, Outcome::Withdrawn, error.clone());
        self.settle_question(id, Err(error));
    }

    fn settle_question(&mut self, id: u64, outcome: Result<Value>) {
        if let Some(Open { sequel, served, trace, .. }) = self.questions.0.remove(&id) {
            let _entered = trace.enter();
            match &outcome {
                Ok(_) => tracing::info!(target: AGENT, "question {id} is answered"),
                Err(error) => tracing::info!(target: AGENT, "question {id} gets no answer: {error}"),
            }
            served.inspect(|(_, asker)| asker.leave());
            sequel.settle(outcome);
            self.requests.stirred = true;
        }
    }

    /// A model is outside the session, but unlike a file or a host, whoever the plugin works for must be allowed it too.
    fn why_not_ask(&self, actor: &Actor, needs: &[Need]) -> Option<String> {
        let of_parties = actor.parties().filter(|party| !matches!(party.subject(), Subject::Plugin(_)));
        let of_parties = of_parties.map(|party| self.access_of(party, &Need::Any(Capability::Assistant), None));
        std::iter::once(self.access_to_all(actor, needs))
            .chain(of_parties)
            .find_map(|access| if let Access::Denied(why) = access { Some(why) } else { None })
    }

    /// The one plugin that questions go to.
    fn server(&self) -> Result<String> {
        let need = Need::Named(Capability::Assistant, SERVE.into());
        let each =
            self.plugins.iter().map(|(name, plugin)| (name, plugin, self.access_of(&plugin.caller, &need, None)));
        let mut granted = each.filter(|(.., access)| !matches!(access, Access::Denied(_)));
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
            (Some((name, _, Access::Ask(why))), None) => format!("{name} cannot serve questions yet: {why}"),
            (Some((name, ..)), None) => return Ok(name.clone()),
        }))
    }

    fn check_room_for_question(&self, actor: &Actor) -> Result<()> {
        let of_plugin = || self.questions.0.values().filter(|open| open.actor.caller == actor.caller);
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

    fn question_served_by(&mut self, server: &Caller, id: u64) -> Result<&mut Open> {
        self.admit_holder(server, Need::Named(Capability::Assistant, SERVE.into()))?;
        let is_its = |open: &&mut Open| open.served.as_ref().is_some_and(|(its, _)| its == server);
        self.questions.0.get_mut(&id).filter(is_its).ok_or_else(|| no_such_question(id))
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
