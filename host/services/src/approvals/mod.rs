//! The requests that are waiting for the person, their answers, and the answers that are remembered.

mod answers_file;
mod digest_key;
pub(crate) mod past_answers;

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use lockpane_base::error::{Error, Result};
use lockpane_base::mask::MASK;
use lockpane_base::text::label;
use lockpane_gate::{
    Answer, Caller, Choice, Kind, Lifetime, Logged, NewRules, Open, Permit, Person, Remembered, Request,
};
use lockpane_gate::{Reversible, Subject, Use, not_waiting};
use lockpane_session::{Notice, PaneId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::answers_file::AnswersFile;
use crate::background::Lane;
use crate::broker::{Broker, Job, Payload};
use crate::panes::listing::unix_seconds;
use crate::ticket::Reply;
use crate::{Refusal, Ticket};

const MAX_ACTION_CHARS: usize = 40;

/// A waiting request. `resource` and `enters` are exact and uncut, so make them printable before showing them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]

pub struct Approval {
    pub id: u64,
    pub subject: String,
    /// The subject in words, with the program in its pane and the plugin acting for it.
    pub who: String,
    pub action: String,
    pub resource: String,
    /// For typed input: the whole of what it would enter, with what was typed before it.
    pub enters: Option<String>,
    /// For the person only, where `enters` is not the whole line: what the pane shows of that line.
    #[serde(default)]
    pub shows: Option<String>,
    pub reason: String,
    /// Whether it could be taken back, where that is known.
    #[serde(default)]
    pub reversible: Option<Reversible>,
    /// The pane that it is aimed at.
    pub pane: Option<PaneId>,
    /// The pane that it came from.
    pub from_pane: Option<PaneId>,
    pub cwd: Option<String>,
    /// In seconds since the Unix epoch.
    pub since: u64,
    /// Each way of saying yes that this request has, with what it would mean.
    pub choices: Vec<(Choice, String)>,
}

impl Approval {
    /// What a yes with [`Choice::Rule`] would mean, if that is offered.
    pub fn offered_rule(&self) -> Option<&str> {
        self.choices
            .iter()
            .find(|(choice, _)| *choice == Choice::Rule)
            .and_then(|(_, words)| Some(words.split_once(": ")?.1))
    }

    /// Returns everything that a yes would agree to, for a request that quotes this one.
    fn in_full(&self) -> String {
        let pane = self.pane.map(|pane| pane.to_string());
        let rule = self.offered_rule().map(String::from);
        let details =
            [("enters", &self.enters), ("shows", &self.shows), ("pane", &pane), ("folder", &self.cwd), ("rule", &rule)];
        let given = details.into_iter().filter_map(|(name, value)| Some(format!("\n{name}: {}", value.as_ref()?)));
        format!("{}{}\nwhy: {}", self.resource, given.collect::<String>(), self.reason)
    }
}

/// Enough to list a waiting request without copying what it holds. Its text is safe to draw.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub id: u64,
    pub who: String,
    pub action: String,
    pub from_pane: Option<PaneId>,
    pub is_from_plugin: bool,
    pub since: SystemTime,
    asked: Instant,
}

impl Waiting {
    /// A request keeps its id when what it would enter changes and it is asked about again.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.id, self.asked) == (other.id, other.asked)
    }
}

pub struct Approvals<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) file: &'a Arc<AnswersFile>,
}

impl Approvals<'_> {
    /// The oldest comes first.
    pub fn waiting(&self, _: &Person) -> Vec<Waiting> {
        let each = self.broker.gate.requests().filter_map(|(id, open)| {
            let (asked, principal) = (open.question()?.asked, open.actor.principal());
            let (action, from_pane) =
                (label(&open.request.action, MAX_ACTION_CHARS), principal.pane().or(open.request.beside));
            Some(Waiting {
                id,
                who: if principal.is_typed() { "you".into() } else { principal.name() },
                action,
                from_pane,
                is_from_plugin: matches!(principal.subject(), lockpane_gate::Subject::Plugin(_)),
                since: self.broker.pending.get(&id)?.asked_at,
                asked,
            })
        });
        each.collect()
    }

    pub fn get(&self, _: &Person, id: u64) -> Result<Approval> {
        self.describe(id)
    }

    /// Requests hold what would be typed and run, so anyone but the person sees only their own.
    pub fn list(&mut self, caller: &Caller) -> Result<Vec<Approval>, Refusal> {
        let _ = self.broker.admit(&caller.into(), Use::Session)?;
        let is_person = *caller.subject() == Subject::Person;
        // A request to answer another request quotes that one.
        let is_theirs = |open: &Open| open.actor.principal().subject() == caller.subject() && !open.is_personal();
        let seen = self.broker.gate.requests().filter(|(_, open)| is_person || is_theirs(open));
        let described = seen.filter_map(|(id, _)| self.describe(id).ok());
        Ok(described.map(|it| Approval { shows: it.shows.filter(|_| is_person), ..it }).collect())
    }

    /// If the answer cannot be remembered after all, the person is told, and the request comes back.
    pub fn answer(&mut self, person: &Person, id: u64, answer: Answer) -> Result<()> {
        let is_secret = self.is_typed_secret(id);
        if let Some(new_rules) = self.broker.queue().answer(person.permit(Use::Administer), id, answer)? {
            self.learn(id, new_rules, is_secret, |broker, outcome| {
                outcome.err().inspect(|error| broker.session.notify(Notice::new(&error.message)));
            });
        }
        Ok(())
    }

    /// An answer over the socket is itself a request, which waits for the person unless it is theirs.
    pub fn relay_answer(&mut self, caller: &Caller, id: u64, answer: Answer) -> Result<Ticket> {
        let (waiting, (open, asked)) = (self.describe(id)?, self.asked(id).ok_or_else(|| not_waiting(id))?);
        let action = match &answer {
            Answer::Yes(Choice::Once) => "approve",
            Answer::Yes(Choice::Pane) => "approve-for-pane",
            Answer::Yes(Choice::Project) => "approve-for-project",
            Answer::Yes(Choice::Always) => "approve-always",
            Answer::Yes(Choice::Rule) => "approve-with-rule",
            Answer::No(_) => "deny",
        };
        let about = |resource: &str| format!("request {id} from {}: {} {resource}", waiting.who, waiting.action);
        let logged = Some(Logged { resource: about(open.request.logged_resource()).into(), line: None });
        let request = Request { logged, ..Request::new(Kind::Plain, action, about(&waiting.in_full())) };
        let job = |answering| Job::Answer(answering, (id, asked), answer);
        self.broker.submit(&caller.into(), Use::Administer, request, Payload::Nothing, job)
    }

    pub(crate) fn carry_out_answer(
        &mut self,
        permit: Permit<Use>,
        (id, asked): (u64, Instant),
        answer: Answer,
        reply: Reply,
    ) {
        // A request keeps its id when it is asked about again, and the yes was to the earlier text.
        if self.asked(id).is_some_and(|(_, again)| again != asked) {
            return reply.send(Err(Error::denied(format!("request {id} has changed since; see `lockpane approvals`"))));
        }
        let is_secret = self.is_typed_secret(id);
        match self.broker.queue().answer(permit, id, answer) {
            Ok(Some(new_rules)) => {
                self.learn(id, new_rules, is_secret, |_, outcome| reply.send(outcome.map(Value::from)))
            }
            outcome => reply.send(outcome.map(|_| Value::Null)),
        }
    }

    pub fn remembered(&self, _: &Person) -> Vec<Remembered> {
        self.broker.gate.rights.answers.list()
    }

    /// The outcome is a list of [`Remembered`].
    pub fn ask_for_remembered(&mut self, caller: &Caller) -> Result<Ticket> {
        let request = Request::new(Kind::Plain, "list-answers", "the remembered answers");
        self.broker.submit(&caller.into(), Use::Oversee, request, Payload::Nothing, |_| Job::ListAnswers)
    }

    pub fn forget(&mut self, caller: &Caller, id: u64) -> Result<Ticket> {
        let missing = || Error::not_found(format!("there is no remembered answer {id}; see `lockpane answers`"));
        let (rule, _) = self.broker.gate.rights.answers.get(id).ok_or_else(missing)?;
        let request = Request::new(Kind::Plain, "forget-answer", rule.to_string());
        self.broker.submit(&caller.into(), Use::Oversee, request, Payload::Nothing, |_| Job::ForgetAnswer(id))
    }

    pub(crate) fn carry_out_forgetting(&mut self, id: u64, reply: Reply) {
        let found = self.broker.gate.rights.answers.get(id);
        let stored = found.filter(|(_, lifetime)| *lifetime == Lifetime::Stored).map(|(rule, _)| rule.clone());
        let file = self.file.clone();
        self.broker.background.run(Lane::Pool, move |shared| {
            let edited =
                stored.map_or(Ok(()), |rule| file.edit(shared, |stored| stored.retain(|other| *other != rule)));
            if edited.is_ok() {
                shared.with(|core| {
                    core.broker.gate.rights.answers.forget(id);
                    core.journal().note_questions_changed();
                    core.broker.session.redraw_chrome();
                });
            }
            reply.send(edited.map(Value::from));
        });
    }

    /// Stores the new rules in the background, and then lets their request go on. `then` runs under the lock.
    fn learn(
        &mut self,
        id: u64,
        new_rules: NewRules,
        is_secret: bool,
        then: impl FnOnce(&mut Broker, Result<()>) + Send + 'static,
    ) {
        let (file, log) = (self.file.clone(), self.broker.audit.file.clone());
        self.broker.background.run(Lane::Records, move |shared| {
            let outcome = file.learn(shared, &log, id, new_rules, is_secret);
            shared.with(|core| {
                core.broker.queue().remembered(id, outcome.is_ok());
                core.journal().note_questions_changed();
                core.broker.session.redraw_chrome();
                then(&mut core.broker, outcome);
            });
        });
    }

    /// Some secrets are known only by how they were typed, as at a password prompt.
    fn is_typed_secret(&self, id: u64) -> bool {
        self.broker.gate.request(id).and_then(|open| open.request.logged.as_ref()).is_some_and(|logged| {
            logged.resource.contains(MASK) || logged.line.as_ref().is_some_and(|line| line.contains(MASK))
        })
    }

    fn asked(&self, id: u64) -> Option<(&Open, Instant)> {
        self.broker.gate.request(id).and_then(|open| Some((open, open.question()?.asked)))
    }

    fn describe(&self, id: u64) -> Result<Approval> {
        let found =
            self.broker.gate.request(id).and_then(|open| Some((open, open.question()?, self.broker.pending.get(&id)?)));
        let (open, question, pending) = found.ok_or_else(|| not_waiting(id))?;
        let (request, principal, session) = (&open.request, open.actor.principal(), &self.broker.session);
        let mut who = principal.name();
        if let Some(pane) = principal.pane().and_then(|pane| session.pane(pane).ok()) {
            who += &format!(" ({})", pane.label());
        }
        if let Some(pane) = principal.runs_in().filter(|_| principal.is_typed()) {
            who = format!("a command that you typed in pane {pane}");
        }
        if *principal != open.actor.caller {
            who += &format!(" through {}", open.actor.caller.name());
        }
        let typed = open.cases.first().filter(|_| matches!(pending.payload, Payload::Input(_)));
        let is_uncertain = typed.is_some_and(|case| case.is_uncertain());
        let target = request.pane.filter(|_| is_uncertain).and_then(|pane| session.pane(pane).ok());
        Ok(Approval {
            id,
            subject: principal.subject().to_string(),
            who,
            action: request.action.clone(),
            resource: request.resource.to_string(),
            enters: typed.map(|case| case.resource.id.clone()),
            shows: target.map(|pane| pane.line_in_view()).filter(|line| !line.is_empty()),
            reason: question.reason.clone(),
            reversible: open.reversible(&self.broker.gate.rights, &**session),
            pane: request.pane,
            from_pane: principal.pane().or(request.beside),
            cwd: open.cases.first().map(|case| case.cwd().to_owned()),
            since: unix_seconds(pending.asked_at),
            choices: open.choices(),
        })
    }
}
