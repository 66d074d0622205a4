//! The gate's state, and the calls that it answers at once.

use std::time::{Duration, Instant};

use lockpane_base::error::{Error, Result};

use crate::queue::Requests;
use crate::recorder::Recorder;
use crate::{Action, Actor, Caller, Decision, Effect, Facts, Need, Open, Outcome, PaneId, Permit, Queue, Record};
use crate::{Rights, Subject};

/// A plugin that is told yes has this long to make its call again.
const PASS_LIFE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Gate {
    pub rights: Rights,
    requests: Requests,
    recorder: Recorder,
    passes: Vec<Pass>,
}

/// The gate's answer to a call that cannot wait in the queue.
#[derive(Debug)]
pub enum Admission<A> {
    Allowed(Permit<A>),
    /// It is allowed. Make the call again once the record with this number has been written.
    Recording(u64),
    /// Submit a request for this need. If the person says yes, hand its permit to [`Gate::give_pass`] and call again.
    Ask(Need),
    Denied(Error),
}

/// The person's yes to a call that is about to be made again.
struct Pass {
    actor: Actor,
    need: Need,
    expires: Instant,
}

impl Gate {
    /// The gate trusts `subject`, so whoever calls this must have established it.
    pub fn caller(&self, subject: Subject, pane: Option<PaneId>) -> Caller {
        Caller::new(subject, pane)
    }

    /// The same holds for a command that the person has typed in this pane.
    pub fn typed_caller(&self, pane: PaneId) -> Caller {
        Caller::typed_in(pane)
    }

    pub fn admit<A: Action>(&mut self, actor: &Actor, action: A, facts: &dyn Facts, now: Instant) -> Admission<A> {
        let needs = action.needs();
        if needs.is_empty() {
            return Admission::Denied(Error::denied("the request names nothing that could be allowed"));
        }
        for need in needs {
            match self.rights.decide_need(actor, &need, facts) {
                Decision::Allowed if actor.is_person() => {}
                Decision::Allowed => {
                    if let Some(number) = self.recorder.record_once(Record::of(actor, &need, Outcome::Allowed), now) {
                        return Admission::Recording(number);
                    }
                }
                Decision::Ask(_) if self.use_pass(actor, &need, now) => {}
                Decision::Ask(_) => return Admission::Ask(need),
                Decision::Denied(why) => return Admission::Denied(self.refuse_need(actor, &need, why, now)),
            }
        }
        Admission::Allowed(Permit::new(action))
    }

    /// Refuses what no answer from the person could allow. It gives no permit, so more checks must follow.
    pub fn refuse_if_denied(
        &mut self,
        actor: &Actor,
        action: &impl Action,
        facts: &dyn Facts,
        now: Instant,
    ) -> Result<()> {
        action.needs().iter().try_for_each(|need| match self.rights.decide_need(actor, need, facts).denial() {
            Some(why) => Err(self.refuse_need(actor, need, why, now)),
            None => Ok(()),
        })
    }

    /// Records a refusal, and returns the error to give for it.
    pub fn refuse(&mut self, actor: &Actor, action: &str, resource: &str, why: String, now: Instant) -> Error {
        self.recorder.record_once(Record::new(actor, action, resource, Outcome::Denied).because(&why), now);
        Error::denied(why)
    }

    /// Does the same for a need that the rights do not cover.
    pub fn refuse_need(&mut self, actor: &Actor, need: &Need, why: String, now: Instant) -> Error {
        let refused = self.refuse(actor, need.action(), &need.resource(), why, now);
        self.rights.refusal(actor, std::slice::from_ref(need), refused.message)
    }

    pub fn give_pass(&mut self, actor: Actor, permit: Permit<Need>, now: Instant) {
        self.passes.push(Pass { actor, need: permit.into_action(), expires: now + PASS_LIFE });
    }

    /// A socket caller's passes last for one of its requests, however many calls that takes.
    pub fn end_passes(&mut self, caller: &Caller) {
        self.passes.retain(|pass| pass.actor.caller != *caller);
    }

    /// A connection has closed, or an instance or a run has ended. Whatever it was waiting for will be withdrawn.
    pub fn hang_up(&mut self, caller: &Caller) {
        caller.leave();
        self.end_passes(caller);
        self.request_advance();
    }

    /// Returns the record's number.
    pub fn record(&mut self, record: Record) -> u64 {
        self.recorder.record(record)
    }

    /// Leaves the record out if it has been repeated too often.
    pub fn record_once(&mut self, record: Record, now: Instant) {
        self.recorder.record_once(record, now);
    }

    /// The audit log has taken a record, or failed to.
    pub fn recorded(&mut self, number: u64, written: &Result<()>) {
        self.recorder.recorded(number, written.is_ok());
        self.requests.recorded(number, written);
    }

    /// After a change of rights, the next call of each kind is recorded again, and may be asked about again.
    pub fn rights_changed(&mut self) {
        self.recorder.repeats.forget();
        self.requests.refused.clear();
        self.rights_withdrawn();
    }

    /// Makes every request pass the rights again, even one that only waits for its record.
    pub fn rights_withdrawn(&mut self) {
        self.requests.open.values_mut().for_each(|open| open.is_outdated = true);
        self.request_advance();
    }

    pub fn queue<'a>(&'a mut self, facts: &'a dyn Facts, now: Instant) -> Queue<'a> {
        Queue { rights: &mut self.rights, requests: &mut self.requests, recorder: &mut self.recorder, facts, now }
    }

    pub fn request(&self, id: u64) -> Option<&Open> {
        self.requests.open.get(&id)
    }

    /// The oldest comes first.
    pub fn requests(&self) -> impl Iterator<Item = (u64, &Open)> {
        self.requests.open.iter().map(|(&id, open)| (id, open))
    }

    /// Requests, and anything else that a plugin waits for, are numbered from one series.
    pub fn next_id(&mut self) -> u64 {
        self.requests.next_id()
    }

    pub fn last_id(&self) -> u64 {
        self.requests.last_id
    }

    /// A server that takes over a session never gives out a number that the last one did.
    pub fn skip_ids_to(&mut self, last_id: u64) {
        self.requests.last_id = self.requests.last_id.max(last_id);
    }

    /// Says that something has changed which may let a request move on.
    pub fn request_advance(&mut self) {
        self.requests.needs_advance = true;
    }

    /// Returns whether the requests should be advanced.
    pub fn take_needs_advance(&mut self) -> bool {
        std::mem::take(&mut self.requests.needs_advance)
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.requests.open.values().filter_map(Open::deadline).min()
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.recorder.effects)
    }

    fn use_pass(&mut self, actor: &Actor, need: &Need, now: Instant) -> bool {
        self.passes.retain(|pass| pass.actor.plugin().is_none() || pass.expires > now);
        let found = self.passes.iter().position(|pass| pass.actor == *actor && pass.need == *need);
        if let Some(index) = found.filter(|_| actor.plugin().is_some()) {
            self.passes.swap_remove(index);
        }
        found.is_some()
    }
}
