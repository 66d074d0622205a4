//! Puts actions to the gate on the services' behalf, and holds each one while its request is in the queue.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Action, Actor, Admission, Answer, Caller, Decision, Gate, Kind, Need, Permit, Person, Queue};
use lockpane_gate::{Request, Subject, Submitted, Use};
use lockpane_session::confine::Bounds;
use lockpane_session::{AimedChange, Opening, PaneId, Prompting, Restart, Session, Typing};
use lockpane_system::log::Trace;
use tokio::sync::{oneshot, watch};

use crate::audit::Audit;
use crate::background::{Background, Lane};
use crate::input::prompt_turn::{Pasted, Place};
use crate::input::typing::TypedInput;
use crate::policy::place::CaseDrafts;
use crate::ticket::Reply;
use crate::{Mail, Mailbox, Refusal, Shared, Ticket};

pub(crate) struct Broker {
    pub gate: Gate,
    pub session: Session,
    pub audit: Audit,
    pub background: Background,
    /// Each enrolled plugin has a mailbox, under its name.
    pub mailboxes: BTreeMap<String, Arc<Mailbox>>,
    pub pending: HashMap<u64, Pending>,
    /// How many panes are waiting for their programs to be started.
    pub starts: usize,
}

/// What is kept for a request until the gate has finished with it.
pub(crate) struct Pending {
    pub job: Job,
    pub payload: Payload,
    pub reply: Reply,
    pub asking: watch::Sender<bool>,
    pub asked_at: SystemTime,
    /// The agent in this pane counts as needing approval while the request is before the person.
    pub holds_agent: Option<PaneId>,
    /// What that agent would do.
    pub resource: Arc<str>,
    /// A prompt's place in its pane's queue of prompts.
    pub place: Option<watch::Sender<Place>>,
    pub trace: Trace,
}

/// What the policies are to judge, when the request's turn comes.
pub(crate) enum Payload {
    Nothing,
    Cases(Arc<CaseDrafts>),
    Input(Box<TypedInput>),
}

/// What is done once the gate has cleared a request.
pub(crate) enum Job {
    /// The yes is itself the outcome.
    Nothing,
    /// The actor may make one call that needs this.
    Pass(Actor, Submitted<Need>),
    /// The plugin may use this capability until its grants next change.
    Approve(String, Submitted<Need>),
    /// Changes the layout. Unless the person was asked, a pane that asks for this may move the focus only from the
    /// foreground.
    Change(Submitted<AimedChange>, Option<PaneId>),
    Open(Submitted<Opening>),
    Restart(Submitted<Restart>),
    Type(Submitted<Typing>),
    TypeAsPerson(Submitted<Typing>, Person),
    Prompt(Submitted<Prompting>, oneshot::Sender<Pasted>),
    /// Answers the request that has this number, provided that it is still the question that was asked at this time.
    Answer(Submitted<Use>, (u64, Instant), Answer),
    ListAnswers,
    ForgetAnswer(u64),
    /// The person agrees to the subcommand run that this handle stands for.
    Agree(Caller),
    ShowCard,
    SendQuestion,
}

impl Broker {
    pub fn queue(&mut self) -> Queue<'_> {
        self.gate.queue(&*self.session, Instant::now())
    }

    /// Says what the gate would make of an action. Nothing is recorded, and no permit is given.
    pub fn decide(&self, actor: &Actor, action: &impl Action) -> Decision {
        self.gate.rights.decide(actor, action, &*self.session)
    }

    pub fn allows(&self, caller: &Caller, action: &impl Action) -> bool {
        self.decide(&caller.into(), action) == Decision::Allowed
    }

    /// Lets a call that answers at once go ahead, refuses it, or asks the person.
    pub fn admit<A: Action>(&mut self, actor: &Actor, action: A) -> Result<Permit<A>, Refusal> {
        self.admit_asking(actor, action, Request::for_grant)
    }

    /// Does the same as [`Self::admit`], with `question` saying what the person would be asked.
    pub fn admit_asking<A: Action>(
        &mut self,
        actor: &Actor,
        action: A,
        question: impl FnOnce(&Need) -> Request,
    ) -> Result<Permit<A>, Refusal> {
        match self.gate.admit(actor, action, &*self.session, Instant::now()) {
            Admission::Allowed(permit) => Ok(permit),
            Admission::Recording(number) => Err(Refusal::Recording(self.audit.receipt(number))),
            Admission::Denied(error) => Err(error.into()),
            Admission::Ask(need) => {
                let (request, pass) = (question(&need), |need| Job::Pass(actor.clone(), need));
                Err(Refusal::Pending(self.submit(actor, need, request, Payload::Nothing, pass)?))
            }
        }
    }

    /// This is for a call about something that has been allowed already, so that `ask` need not ask again.
    pub fn refuse_if_denied(&mut self, actor: &Actor, action: &impl Action) -> Result<()> {
        self.gate.refuse_if_denied(actor, action, &*self.session, Instant::now())
    }

    /// This is for a grant that the host uses by calling the plugin, which must not be waiting for a yes.
    pub fn require_standing(&mut self, actor: &Actor, action: &Use) -> Result<()> {
        let (Decision::Ask(why) | Decision::Denied(why)) = self.decide(actor, action) else { return Ok(()) };
        let need = action.needs().swap_remove(0);
        Err(self.gate.refuse_need(actor, &need, why, Instant::now()))
    }

    /// Records a refusal, and returns the error to give for it.
    pub fn refuse(&mut self, actor: &Actor, action: &str, resource: &str, why: String) -> Error {
        self.gate.refuse(actor, action, resource, why, Instant::now())
    }

    /// The resource is left out, so that a flood of different requests is counted as one refusal, and not listed.
    pub fn refuse_past_limit(&mut self, actor: &Actor, action: &str, error: Error) -> Error {
        self.refuse(actor, action, "", error.message.clone());
        error
    }

    /// Refuses at once what no grant could allow. Anything else gets a ticket.
    pub fn submit<A: Action>(
        &mut self,
        actor: &Actor,
        action: A,
        mut request: Request,
        payload: Payload,
        job: impl FnOnce(Submitted<A>) -> Job,
    ) -> Result<Ticket> {
        request.has_cases = !matches!(payload, Payload::Nothing);
        let occupant = request.pane.and_then(|pane| self.session.panes_mut().refresh_occupant(pane));
        let holds_agent =
            request.pane.filter(|_| matches!(request.kind, Kind::AgentCall { on_screen: false } | Kind::Connection));
        let resource = request.resource.clone();
        let submitted = self.queue().submit(actor, action, request, occupant)?;
        let request = submitted.request();
        // A plugin tells its tickets apart by their numbers, even when two share a request.
        let id = if self.pending.contains_key(&request) { self.gate.next_id() } else { request };
        let pending = self.pending.entry(request).or_insert_with(|| Pending {
            job: job(submitted),
            payload,
            reply: Reply::default(),
            asking: watch::Sender::new(false),
            asked_at: SystemTime::now(),
            holds_agent,
            resource,
            place: None,
            trace: Trace::current(),
        });
        Ok(pending.reply.ticket(id, pending.asking.subscribe()))
    }

    /// Lets a service settle a ticket itself, because the request only begins what the ticket stands for.
    pub fn take_reply(&mut self, request: u64) -> Reply {
        self.pending.get_mut(&request).map(|pending| std::mem::take(&mut pending.reply)).unwrap_or_default()
    }

    /// Returns false if there is no such plugin, or it has no room for more mail.
    pub fn post(&self, plugin: &str, mail: Mail) -> bool {
        self.mailboxes.get(plugin).is_some_and(|mailbox| mailbox.post(mail))
    }

    /// Makes a handle to give a plugin. It outlives a socket caller's connection, since a sender need not wait around.
    pub fn handle_to(&self, caller: &Caller) -> Caller {
        match caller.subject() {
            Subject::Plugin(_) => caller.clone(),
            Subject::Program(_) => caller.twin(None),
            _ => caller.twin(self.session.current_focus()),
        }
    }

    /// The bounds of the confined pane that takes part in a call, if any does.
    pub fn bounds_of<'a>(&'a self, actor: &'a Actor) -> Option<&'a Bounds> {
        actor.parties().find_map(|party| match party.subject() {
            _ if party.sandbox().is_some() => party.sandbox()?.downcast_ref(),
            Subject::Pane(pane) => self.session.pane_or_remains(*pane).ok()?.bounds(),
            _ => None,
        })
    }

    /// Whether the session has no pane, and none is being started.
    pub fn has_no_panes(&self) -> bool {
        self.session.is_empty() && self.starts == 0
    }

    /// Runs work that starts programs in panes, after any such work that came before. `then` runs under the lock.
    pub fn start_programs<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Shared) -> T + Send + 'static,
        then: impl FnOnce(T) + Send + 'static,
    ) {
        self.starts += 1;
        self.background.run(Lane::Programs, |shared| {
            let outcome = work(shared);
            shared.with(|core| {
                core.broker.starts -= 1;
                core.broker.session.redraw_chrome();
                then(outcome);
            });
        });
    }
}
