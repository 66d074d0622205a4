//! Requests on their way through the gate: in turn, to the policies, to the person, and at last carried out.
//!
//! Invariant: an effect runs only in `Gate::carry_out`, straight after its grants were checked again.

use std::collections::BTreeMap;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::{oneshot, watch};

use super::access::Access;
use super::approvals::Asking;
use super::audit::Logged;
use super::policy::Hearing;
use super::typing::Typing;
use super::{Actor, Caller, Case, Gate, Judgement, Need, Outcome, Record, Verdict};
use lockpane_base::error::{Error, Result};
use lockpane_session::PaneId;
use lockpane_system::log::Trace;

/// One subject's requests that may be undecided at once. A burst of typed pieces fits many times over.
const MAX_OPEN_REQUESTS: usize = 256;

/// The kernel sends no word when a shell starts to wait for a line, so a request that waits for that looks this often.
const SHELL_GLANCE: Duration = Duration::from_millis(10);

/// Resolves to the outcome of a request.
#[derive(Debug)]
pub struct Ticket {
    /// Also the id of its approval, if it comes to need one.
    pub id: u64,
    /// Becomes true when the request is put to the person.
    pub asking: watch::Receiver<bool>,
    outcome: oneshot::Receiver<Result<Value>>,
}

impl Future for Ticket {
    type Output = Result<Value>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        Pin::new(&mut self.outcome)
            .poll(context)
            .map(|sent| sent.unwrap_or_else(|_| Err(Error::denied("the session is ending"))))
    }
}

/// Holds a ticket open after its request has been decided, for what the request only begins.
pub(super) struct Sequel {
    decision: oneshot::Receiver<Result<Value>>,
    holder: oneshot::Sender<Result<Value>>,
}

impl Ticket {
    /// The same ticket, but settled by the sequel.
    pub(super) fn with_sequel(self) -> (Self, Sequel) {
        let (holder, outcome) = oneshot::channel();
        (Self { id: self.id, asking: self.asking, outcome }, Sequel { decision: self.outcome, holder })
    }
}

impl Sequel {
    /// The request's own outcome, the first time that there is one.
    pub fn take_decision(&mut self) -> Option<Result<Value>> {
        self.decision.try_recv().ok()
    }

    pub fn settle(self, outcome: Result<Value>) {
        let _ = self.holder.send(outcome);
    }
}

type Effect = Box<dyn FnOnce(&mut Gate) -> Result<Value> + Send>;

/// What is being asked for.
pub(super) struct Draft {
    pub action: String,
    /// Exactly what would be done, uncut.
    pub resource: String,
    /// For input, which is masked together with what came before it.
    pub logged: Option<Logged>,
    pub needs: Vec<Need>,
    /// The pane that it is aimed at, or comes from. The request dies with that pane's occupant.
    pub pane: Option<PaneId>,
    /// For a plugin's own request: the pane whose focus shows it at once.
    pub beside: Option<PaneId>,
    /// What it would run, for the policy plugins.
    pub cases: Vec<Case>,
    /// Input whose cases depend on what has been typed before it, and so are formed when its turn comes.
    pub typing: Option<Typing>,
    /// It waits for the same subject's earlier requests on that pane.
    pub in_order: bool,
    /// Ask the person whatever the policies say.
    pub ask_because: Option<String>,
    /// The pane's agent waits for it, and shows no sign of that.
    pub holds_agent: bool,
    /// The outcome is the policies' judgement. Nobody is asked and nothing is done.
    pub dry_run: bool,
    /// The person will see it before anything runs, so a policy's `ask` is the outcome, and not a question.
    pub only_warns: bool,
    /// An identical request that is waiting serves for this one too.
    pub shared: bool,
    /// It may be polling, so unless the person is asked, the same ending in the same folder is recorded once.
    pub repeats: bool,
}

impl Draft {
    pub fn new(action: impl Into<String>, resource: impl Into<String>, needs: Vec<Need>) -> Self {
        Self {
            action: action.into(),
            resource: resource.into(),
            logged: None,
            pane: needs.iter().find_map(Need::pane),
            needs,
            beside: None,
            cases: Vec::new(),
            typing: None,
            in_order: false,
            ask_because: None,
            holds_agent: false,
            dry_run: false,
            only_warns: false,
            shared: false,
            repeats: false,
        }
    }

    pub fn logged_resource(&self) -> &str {
        self.logged.as_ref().map_or(&self.resource, |logged| &logged.resource)
    }

    pub fn record(&self, actor: &Actor, outcome: Outcome) -> Record {
        let line = self.logged.as_ref().and_then(|logged| logged.line.clone());
        let record = Record::new(actor, &self.action, self.logged_resource(), outcome);
        Record { pane: self.pane.map(|pane| pane.0), line, ..record }
    }

    pub fn shared(self) -> Self {
        Self { shared: true, ..self }
    }
}

pub(super) enum Stage {
    Queued,
    Judging(Hearing),
    Asking(Asking),
    Approved,
}

pub(super) struct Request {
    pub actor: Actor,
    pub draft: Draft,
    pub stage: Stage,
    pub asking: watch::Sender<bool>,
    occupant: Option<u64>,
    trace: Trace,
    effect: Effect,
    holders: Vec<oneshot::Sender<Result<Value>>>,
}

impl Request {
    pub fn record(&self, id: u64, outcome: Outcome) -> Record {
        let was_asked = *self.asking.borrow();
        Record { request: was_asked.then_some(id), ..self.draft.record(&self.actor, outcome) }
    }

    fn deadline(&self) -> Option<Instant> {
        match &self.stage {
            Stage::Judging(hearing) => Some(hearing.deadline),
            Stage::Asking(asking) => Some(asking.deadline),
            Stage::Queued | Stage::Approved => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Requests {
    /// Oldest first.
    pub open: BTreeMap<u64, Request>,
    /// Something has changed that may let one move on.
    pub stirred: bool,
    pub last_id: u64,
    /// The closing records of those that the last server left before the person.
    pub orphaned: Vec<Record>,
}

impl Requests {
    pub fn next_deadline(&self) -> Option<Instant> {
        self.open.values().filter_map(Request::deadline).min()
    }
}

impl Gate {
    /// A number from the same series as the gate's tickets, for one that is settled elsewhere.
    pub fn next_ticket_id(&mut self) -> u64 {
        self.requests.last_id += 1;
        self.requests.last_id
    }

    /// For what only the person may do. Anyone else's request waits for the person's yes, which is its outcome.
    pub fn ask_person(&mut self, caller: &Caller, action: &str, resource: &str) -> Result<Ticket> {
        self.submit(&caller.into(), Draft::new(action, resource, vec![Need::Person]), |_| Ok(Value::Null))
    }

    /// A connection has closed, or a plugin's instance has ended. Whatever it was waiting for is withdrawn.
    pub fn hang_up(&mut self, caller: &Caller) {
        caller.leave();
        self.end_request(caller);
        self.stop_listening(caller);
        self.cancel_runs_of(caller);
        self.requests.stirred = true;
    }

    /// Refuses at once what no grant could allow. Anything else gets a ticket.
    pub(super) fn submit(
        &mut self,
        actor: &Actor,
        draft: Draft,
        effect: impl FnOnce(&mut Gate) -> Result<Value> + Send + 'static,
    ) -> Result<Ticket> {
        if let Access::Denied(why) = self.access_to_all(actor, &draft.needs) {
            let _ = self.audit_once(draft.record(actor, Outcome::Denied).because(&why));
            return Err(Error::denied(why));
        }
        let occupant = draft.pane.map(|pane| self.session.pane(pane).map(|pane| pane.id)).transpose()?;
        let occupant = occupant.and_then(|pane| self.session.refresh_occupant(pane));
        let subject = actor.principal().subject();
        let theirs = self.requests.open.values().filter(|request| request.actor.principal().subject() == subject);
        if theirs.map(|request| request.holders.len()).sum::<usize>() >= MAX_OPEN_REQUESTS {
            let name = actor.principal().name();
            let why = format!("{name} has {MAX_OPEN_REQUESTS} requests undecided; wait for some to end");
            return Err(self.refuse_past_limit(actor, &draft.action, Error::limit(why)));
        }

        let (id, (holder, outcome)) = (self.next_ticket_id(), oneshot::channel());
        let is_twin = |request: &&mut Request| {
            request.draft.shared && request.actor == *actor && request.draft.needs == draft.needs
        };
        if let Some(twin) = self.requests.open.values_mut().find(is_twin).filter(|_| draft.shared) {
            twin.holders.push(holder);
            return Ok(Ticket { id, asking: twin.asking.subscribe(), outcome });
        }
        let (asking, watcher) = watch::channel(false);
        let (effect, holders) = (Box::new(effect), vec![holder]);
        let request = Request {
            actor: actor.clone(),
            draft,
            stage: Stage::Queued,
            asking,
            occupant,
            trace: Trace::current(),
            effect,
            holders,
        };
        self.requests.open.insert(id, request);
        self.requests.stirred = true;
        Ok(Ticket { id, asking: watcher, outcome })
    }

    pub(super) fn access_to_all(&self, actor: &Actor, needs: &[Need]) -> Access {
        let each = needs.iter().map(|need| self.access(actor, need));
        each.max().unwrap_or(Access::Denied("the request names nothing that could be allowed".into()))
    }

    /// Moves every request as far as it can go.
    pub(super) fn advance_requests(&mut self, now: Instant) {
        self.requests.stirred = false;
        for id in self.requests.open.keys().copied().collect::<Vec<_>>() {
            let _entered = self.requests.open.get(&id).map(|request| request.trace.enter());
            while self.step(id, now) {}
        }
    }

    /// Returns whether the request moved to another stage.
    fn step(&mut self, id: u64, now: Instant) -> bool {
        let Some(request) = self.requests.open.get(&id) else { return false };
        // The person's requests never wait, and are meant for whatever is in the pane.
        let (pane, occupant) = (request.draft.pane.filter(|_| !request.actor.is_person()), request.occupant);
        let access = self.access_to_all(&request.actor, &request.draft.needs);
        if let Access::Denied(why) = access {
            return self.end(id, Outcome::Withdrawn, Error::denied(why));
        }
        let is_ahead = matches!(request.stage, Stage::Judging(_))
            && request.draft.typing.as_ref().is_some_and(|typing| typing.is_ahead_of_shell(now));
        if let Some(pane) = pane.filter(|&pane| self.session.refresh_occupant(pane) != occupant) {
            if is_ahead && let Some(occupant) = self.session.refresh_occupant(pane) {
                // A line that is typed ahead is meant for whichever program reads next.
                self.requests.open.entry(id).and_modify(|request| request.occupant = Some(occupant));
                self.set_stage(id, Stage::Queued);
                return true;
            }
            let why = format!("the program in pane {pane} changed before this was decided, so nothing was done");
            return self.end(id, Outcome::Withdrawn, Error::denied(why));
        }
        let is_behind_another = self.is_behind_another(id);
        if super::prompt_turn::holds_back(self, id, is_behind_another) {
            return false;
        }
        let request = &self.requests.open[&id];
        match &request.stage {
            Stage::Queued if is_behind_another => false,
            Stage::Queued => {
                self.begin_hearing(id, now);
                true
            }
            Stage::Judging(hearing) => match hearing.conclusion(now) {
                Some(judgement) if judgement.verdict == Verdict::Ask && is_ahead => self.let_shell_catch_up(id, now),
                Some(judgement) => self.after_hearing(id, access, judgement, now),
                None => false,
            },
            Stage::Asking(asking) if now < asking.deadline => false,
            Stage::Asking(_) => {
                self.end(id, Outcome::TimedOut, Error::denied("nobody answered in time, so it was denied"))
            }
            Stage::Approved => self.carry_out(id, Outcome::Approved),
        }
    }

    /// The doubt may only be about where the line would run, which is known once the shell is waiting for it.
    fn let_shell_catch_up(&mut self, id: u64, now: Instant) -> bool {
        let has_moved_on = self.shell_has_moved_on(id);
        match self.requests.open.get_mut(&id).map(|request| &mut request.stage) {
            Some(Stage::Judging(hearing)) if !has_moved_on => hearing.deadline = now + SHELL_GLANCE,
            _ => self.set_stage(id, Stage::Queued),
        }
        has_moved_on
    }

    fn is_behind_another(&self, id: u64) -> bool {
        let Request { actor, draft, .. } = &self.requests.open[&id];
        let shares_lane = |earlier: &Request| {
            earlier.draft.in_order
                && earlier.draft.pane == draft.pane
                && earlier.actor.caller.subject() == actor.caller.subject()
        };
        draft.in_order && self.requests.open.range(..id).any(|(_, earlier)| shares_lane(earlier))
    }

    fn after_hearing(&mut self, id: u64, access: Access, judgement: Judgement, now: Instant) -> bool {
        let request = &self.requests.open[&id];
        if request.draft.dry_run {
            let request = self.take(id);
            request.into_iter().for_each(|request| settle(request.holders, Ok(serde_json::json!(judgement))));
            return false;
        }
        if judgement.verdict == Verdict::Deny {
            return self.end(id, Outcome::Denied, Error::denied(judgement.reason));
        }
        let mut objection = (judgement.verdict == Verdict::Ask).then_some(judgement.reason);
        if let Some(request) = self.requests.open.get_mut(&id).filter(|request| request.draft.only_warns) {
            let warning = objection.take();
            request.effect = Box::new(|_| Ok(warning.into()));
        }
        let request = &self.requests.open[&id];
        let doubts = [objection, request.draft.ask_because.clone()].into_iter().flatten().collect::<Vec<_>>();
        let doubts = if self.remembers_cases(request) { Vec::new() } else { doubts };
        let grant = if let Access::Ask(why) = access { Some(why) } else { None };
        if doubts.is_empty() && grant.is_none() {
            return self.carry_out(id, Outcome::Allowed);
        }
        self.begin_asking(id, grant, doubts, now);
        false
    }

    fn carry_out(&mut self, id: u64, outcome: Outcome) -> bool {
        if self.line_has_changed(id) {
            // What was judged is no longer what would run.
            self.set_stage(id, Stage::Queued);
            return true;
        }
        let Some(request) = self.take(id) else { return false };
        let is_routine = request.actor.is_person() && !request.draft.needs.contains(&Need::Person);
        let recorded = if is_routine { Ok(()) } else { self.audit_ending(&request, request.record(id, outcome)) };
        // A log that cannot be written must not lock the person out of their own session.
        let recorded = if request.actor.is_person() { Ok(()) } else { recorded };
        settle(request.holders, recorded.and_then(|()| (request.effect)(self)));
        false
    }

    /// Ends a request without carrying it out. Returns false, for `step`.
    pub(super) fn end(&mut self, id: u64, outcome: Outcome, error: Error) -> bool {
        if let Some(request) = self.take(id) {
            let _entered = request.trace.enter();
            if !request.draft.dry_run {
                let _ = self.audit_ending(&request, request.record(id, outcome).because(&error.message));
            }
            settle(request.holders, Err(error));
        }
        false
    }

    pub(super) fn set_stage(&mut self, id: u64, stage: Stage) {
        let Some(request) = self.requests.open.get_mut(&id) else { return };
        let held = request.draft.pane.filter(|_| request.draft.holds_agent);
        if matches!(std::mem::replace(&mut request.stage, stage), Stage::Asking(_)) {
            self.session.announce("approval.settled", serde_json::json!({ "id": id }));
            self.session.redraw_chrome();
        }
        if let Some(pane) = held {
            let holds = |request: &&Request| {
                request.draft.holds_agent && request.draft.pane == held && matches!(request.stage, Stage::Asking(_))
            };
            let oldest = self.requests.open.values().find(holds).map(|request| &request.draft);
            self.session.hold_agent(pane, oldest.map(|draft| format!("{} {}", draft.action, draft.resource)));
        }
        self.requests.stirred = true;
    }

    fn audit_ending(&mut self, request: &Request, record: Record) -> Result<()> {
        match request.draft.cases.first().filter(|_| request.draft.repeats && record.request.is_none()) {
            Some(case) if record.reason.is_none() => self.audit_once(record.because(&format!("in {}", case.cwd()))),
            Some(_) => self.audit_once(record),
            None if record.is_refusal() => self.audit_once(record),
            None => self.audit(record),
        }
    }

    fn take(&mut self, id: u64) -> Option<Request> {
        self.set_stage(id, Stage::Queued);
        self.requests.open.remove(&id)
    }
}

fn settle(holders: Vec<oneshot::Sender<Result<Value>>>, outcome: Result<Value>) {
    for holder in holders {
        let _ = holder.send(outcome.clone());
    }
}
