//! Moves each request through its stages.
//!
//! ```text
//! queued ► preparing ► judging ─────────────────────────────► saving ► recording ► carried out
//!                         └► recording ► asking ► approved ──┘
//! ```
//!
//! After a yes, what would run is prepared and judged once more, since hours may have passed.
//!
//! Invariant: a [`Clearance`] is made in one place, after the request's record has been written.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lockpane_base::error::{Cause, Error, Result};
use lockpane_base::text::label;

use crate::agreement::{Agreement, Fit, LateYeses};
use crate::approval::RefusedHost;
use crate::recorder::Recorder;
use crate::request::{Next, Stage};
use crate::review::Review;
use crate::{Action, Actor, Case, Clearance, Decision, Effect, Facts, Judgement, Kind, MAX_REASON_CHARS, Need, Open};
use crate::{Outcome, Request, Reversible, Rights, Subject, Submitted, Verdict};

/// One subject may have this many requests undecided at once. A burst of typed pieces fits many times over.
const MAX_OPEN_REQUESTS: usize = 256;

/// The kernel does not announce that a shell has started to wait for a line, so a request that waits for that polls
/// this often.
const SHELL_POLL_SPACING: Duration = Duration::from_millis(10);

/// A refusal, or the person's own action, waits no longer than this for a stalled audit log. A decision that has
/// waited longer than this is checked again.
const RECORD_PATIENCE: Duration = Duration::from_secs(1);

/// Input that was queued behind other input counts as typed ahead for this long after that has been typed.
const BURST_GAP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Requests {
    pub open: BTreeMap<u64, Open>,
    pub needs_advance: bool,
    pub last_id: u64,
    /// The grants that a plugin has been refused, and until when it may not ask for them again.
    pub refused: Vec<(Subject, Vec<Need>, Instant)>,
    pub refused_hosts: Vec<RefusedHost>,
    late_yeses: LateYeses,
}

impl Requests {
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn recorded(&mut self, written_number: u64, written: &Result<()>) {
        for open in self.open.values_mut() {
            open.stage = match std::mem::replace(&mut open.stage, Stage::Queued) {
                Stage::Recording { number, until, then } if number == written_number => {
                    self.needs_advance = true;
                    // A log that cannot be written must not lock the person out of their own session.
                    let stops_it = written.clone().err().filter(|_| until.is_none());
                    Stage::Recorded(stops_it.map_or(then, Next::Refuse))
                }
                stage => stage,
            };
        }
    }
}

/// What has become of a request's pane, as of now.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observation {
    pub occupant: Option<u64>,
    pub line: Line,
    /// The request is a line that was typed ahead of its shell, and may still wait for the shell to catch up.
    pub is_ahead_of_shell: bool,
    /// The request's caller has asked for it to stay where it is.
    pub is_held: bool,
}

/// How the line that a request types into compares with the one that was judged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Line {
    #[default]
    Same,
    /// The shell has caught up, and is still in the same folder.
    CaughtUp,
    Changed,
}

pub struct Queue<'a> {
    pub(crate) rights: &'a mut Rights,
    pub(crate) requests: &'a mut Requests,
    pub(crate) recorder: &'a mut Recorder,
    pub(crate) facts: &'a dyn Facts,
    pub(crate) now: Instant,
}

impl Queue<'_> {
    /// Refuses at once what no grant could allow. `occupant` is that of the request's pane.
    pub fn submit<A: Action>(
        &mut self,
        actor: &Actor,
        action: A,
        request: Request,
        occupant: Option<u64>,
    ) -> Result<Submitted<A>> {
        let (needs, principal) = (action.needs(), actor.principal());
        if let Some(why) = self.rights.decide_needs(actor, &needs, self.facts).denial() {
            self.recorder.record_once(request.record(actor, Outcome::Denied).because(&why), self.now);
            return Err(self.rights.refusal(actor, &needs, why));
        }
        if let Some(pane) = request.pane.filter(|&pane| !self.facts.is_open(pane)) {
            return Err(pane.not_found());
        }
        let is_theirs = |open: &&Open| open.actor.principal().subject() == principal.subject();
        if self.requests.open.values().filter(is_theirs).map(|open| open.holders).sum::<usize>() >= MAX_OPEN_REQUESTS {
            let name = principal.name();
            let error =
                Error::limit(format!("{name} has {MAX_OPEN_REQUESTS} requests undecided; wait for some to end"));
            // With no resource, a flood of different requests is counted as one refusal.
            let record = crate::Record::new(actor, &request.action, "", Outcome::Denied).because(&error.message);
            self.recorder.record_once(record, self.now);
            return Err(error);
        }
        let is_twin = |open: &Open| {
            (request.kind, open.request.kind) == (Kind::Grant, Kind::Grant)
                && (&open.actor, &open.needs, &open.request.resource) == (actor, &needs, &request.resource)
                && !open.is_ending()
        };
        if let Some((&id, twin)) = self.requests.open.iter_mut().find(|(_, open)| is_twin(open)) {
            twin.holders += 1;
            return Ok(Submitted { id, action });
        }
        let (id, actor, cases) = (self.requests.next_id(), actor.clone(), Vec::new());
        let (stage, decided, warning, lane_moved) = (Stage::Queued, None, None, None);
        let open = Open {
            actor,
            request,
            needs,
            cases,
            stage,
            occupant,
            decided,
            lane_moved,
            warning,
            objection: None,
            agreement: None,
            kept_for: None,
            was_asked: false,
            verdict: None,
            has_sole_objection: false,
            is_recoverable: None,
            is_unsaved: false,
            is_outdated: false,
            holders: 1,
        };
        self.requests.open.insert(id, open);
        self.requests.needs_advance = true;
        Ok(Submitted { id, action })
    }

    /// Moves a request on by one stage, and returns whether it may be able to go further.
    pub fn advance(&mut self, id: u64, seen: Observation) -> bool {
        let Some(open) = self.requests.open.get_mut(&id) else { return false };
        if open.is_ending() {
            return self.follow_record(id, seen);
        }
        // A caller may leave while its record is being written. Only a slow log or a change of rights undoes a decision.
        let is_just_decided = !open.is_outdated && open.decided.is_some_and(|at| self.now < at + RECORD_PATIENCE);
        let access = self.rights.decide_needs(&open.actor, &open.needs, self.facts);
        if let Some(why) = access.clone().denial().filter(|_| !is_just_decided) {
            return self.end(id, Outcome::Withdrawn, Error::withdrawn(why));
        }
        // The person's requests are meant for whatever is in the pane.
        let follows_occupant = open.actor.is_person() || is_just_decided && open.cases.is_empty() && !open.was_asked;
        if let Some(pane) = open.request.pane.filter(|_| !follows_occupant && seen.occupant != open.occupant) {
            let is_in_burst = open.lane_moved.is_some_and(|at| self.now < at + BURST_GAP);
            if (seen.is_ahead_of_shell || is_in_burst) && !open.was_asked && seen.occupant.is_some() {
                // What is typed ahead is meant for whichever program reads next, and is judged for that one.
                open.occupant = seen.occupant;
                return self.judge_again(id);
            }
            let why = format!("the program in pane {pane} changed before this was decided, so nothing was done");
            return self.end(id, Outcome::Withdrawn, Error::withdrawn(why));
        }
        let open = &self.requests.open[&id];
        match &open.stage {
            _ if seen.is_held => false,
            Stage::Queued => !self.is_behind_another(id) && self.begin(id),
            Stage::Preparing { .. } | Stage::Remembering(_) => false,
            Stage::Prepared => self.begin_review(id),
            Stage::Judging(review) => match review.conclusion(self.now) {
                Some(judgement) if judgement.verdict == Verdict::Ask && seen.is_ahead_of_shell => {
                    self.let_shell_catch_up(id, seen.line)
                }
                Some(judgement) => {
                    let (objection, is_recoverable) = (review.objection(), review.is_recoverable);
                    let found = (Some(judgement.verdict), is_recoverable, review.has_sole_doubt());
                    self.requests
                        .open
                        .entry(id)
                        .and_modify(|open| (open.verdict, open.is_recoverable, open.has_sole_objection) = found);
                    self.after_review(id, access, (judgement, objection), seen)
                }
                None => false,
            },
            Stage::Saving(_) => self.follow_saving(id, seen),
            Stage::Asking(_) if open.deadline().is_some_and(|deadline| self.now < deadline) => false,
            Stage::Asking(_) => {
                let error = Error::denied("nobody answered in time, so it was denied").because(Cause::Unanswered);
                self.end(id, Outcome::TimedOut, error)
            }
            // A line that is not known exactly cannot be told from another, so its pane is watched instead.
            Stage::Approved if open.can_remember_cases() && seen.line == Line::Same => {
                let agreement = Some(Agreement::to(open));
                self.requests.open.entry(id).and_modify(|open| open.agreement = agreement);
                self.set_stage(id, Stage::Queued)
            }
            Stage::Approved => self.allow(id, Outcome::Approved, seen),
            Stage::Recording { .. } | Stage::Recorded(_) => self.follow_record(id, seen),
        }
    }

    /// Whether the request waits for the person, or behind another that may.
    pub fn may_wait_long(&self, id: u64) -> bool {
        self.requests.open.get(&id).is_some_and(|open| match open.stage {
            Stage::Asking(_) | Stage::Remembering(_) => true,
            Stage::Queued => self.is_behind_another(id),
            // A refused request needs no turn, and its caller must not wait for one.
            _ => open.is_ending(),
        })
    }

    /// Answers [`Effect::Prepare`]. Returns the request, unless that attempt has been given up meanwhile.
    pub fn prepared(&mut self, id: u64, answered: u64, cases: Vec<Case>) -> Option<&mut Request> {
        let is_awaited = |open: &&mut Open| matches!(open.stage, Stage::Preparing { attempt } if attempt == answered);
        let open = self.requests.open.get_mut(&id).filter(is_awaited)?;
        (open.cases, open.stage) = (cases.into_iter().map(Arc::new).collect(), Stage::Prepared);
        self.requests.needs_advance = true;
        Some(&mut open.request)
    }

    /// Takes a policy plugin's answer to [`Effect::Judge`].
    pub fn hear(&mut self, plugin: &str, case: u64, judgement: Judgement) -> Result<()> {
        let judgement = Judgement {
            reason: label(&judgement.reason, MAX_REASON_CHARS),
            rule: judgement.rule.map(|rule| label(&rule, MAX_REASON_CHARS)),
            plugin: Some(plugin.to_owned()),
            ..judgement
        };
        self.tell_reviews(|review| review.answer_itself(plugin, case, &judgement)).ok_or_else(|| not_out(case, plugin))
    }

    /// Gives a policy plugin longer to answer.
    pub fn extend(&mut self, plugin: &str, case: u64, patience: Duration) -> Result<()> {
        let until = self.now + patience;
        self.tell_reviews(|review| review.extend(plugin, case, until)).ok_or_else(|| not_out(case, plugin))
    }

    /// Takes a policy's word on whether the harm of a case can be undone. Any one's `false` stands.
    pub fn mark_recoverable(&mut self, plugin: &str, case: u64, is_recoverable: bool) -> Result<()> {
        let mark = |review: &mut Review| {
            let is_out = review.awaits(plugin, case);
            if is_out && review.is_recoverable != Some(false) {
                review.is_recoverable = Some(is_recoverable);
            }
            is_out
        };
        self.tell_reviews(mark).ok_or_else(|| not_out(case, plugin))
    }

    /// The request that holds a case which the plugin has yet to judge.
    pub fn under_review(&self, plugin: &str, case: u64) -> Result<u64> {
        let is_it = |open: &Open| matches!(&open.stage, Stage::Judging(review) if review.awaits(plugin, case));
        self.requests.open.iter().find(|(_, open)| is_it(open)).map(|(id, _)| *id).ok_or_else(|| not_out(case, plugin))
    }

    /// The plugin will never answer that case, or any that it has. `trouble` completes a sentence after its name.
    pub fn give_up_on(&mut self, plugin: &str, case: Option<u64>, trouble: &str) {
        self.tell_reviews(|review| review.answer(plugin, case, &Judgement::ask(plugin, trouble)));
        self.tell_savings(plugin, case, Some(&format!("{plugin} {trouble}")));
    }

    pub fn withdraw(&mut self, id: u64, error: Error) {
        self.end(id, Outcome::Withdrawn, error);
    }

    fn tell_reviews(&mut self, mut tell: impl FnMut(&mut Review) -> bool) -> Option<()> {
        let mut was_accepted = false;
        for open in self.requests.open.values_mut() {
            if let Stage::Judging(review) = &mut open.stage {
                was_accepted |= tell(review);
            }
        }
        self.requests.needs_advance |= was_accepted;
        was_accepted.then_some(())
    }

    fn is_behind_another(&self, id: u64) -> bool {
        let open = &self.requests.open[&id];
        self.requests.open.range(..id).any(|(_, earlier)| earlier.shares_lane_with(open) && !earlier.is_ending())
    }

    /// If the request has been recorded as allowed, the log is told that it was not carried out on that decision.
    fn judge_again(&mut self, id: u64) -> bool {
        if let Some(open) = self.requests.open.get(&id).filter(|open| open.decided.is_some() && !open.actor.is_person())
        {
            self.recorder
                .record(open.record(id, Outcome::Withdrawn).because("the pane changed, so it is judged again"));
        }
        self.set_stage(id, Stage::Queued)
    }

    fn begin(&mut self, id: u64) -> bool {
        let open = &self.requests.open[&id];
        if !open.request.has_cases || open.actor.is_person() && open.request.kind != Kind::DryRun {
            return self.set_stage(id, Stage::Prepared);
        }
        let attempt = self.recorder.next_number();
        self.recorder.effects.push(Effect::Prepare { request: id, attempt });
        self.set_stage(id, Stage::Preparing { attempt });
        false
    }

    fn begin_review(&mut self, id: u64) -> bool {
        let mut review = Review::new(self.now);
        for case in self.requests.open[&id].cases.clone() {
            if let Some(refusal) = self.rights.machine_judges(&case, self.facts) {
                review.hear(refusal);
                break;
            }
            for (name, plugin) in self.rights.plugins().iter().filter(|(_, plugin)| plugin.judges(&case.action)) {
                let (number, is_granted) = (self.requests.next_id(), self.rights.may_judge(plugin, &case, self.facts));
                if review.call_on((name, plugin), is_granted, number, &case) {
                    let (plugin, case) = (name.clone(), case.clone());
                    self.recorder.effects.push(Effect::Judge { plugin, number, case });
                }
            }
        }
        self.set_stage(id, Stage::Judging(review))
    }

    /// The doubt may only be about where the line would run, which is known once the shell is waiting for it.
    fn let_shell_catch_up(&mut self, id: u64, line: Line) -> bool {
        match self.requests.open.get_mut(&id).map(|open| &mut open.stage) {
            Some(Stage::Judging(review)) if line == Line::Same => {
                review.deadline = self.now + SHELL_POLL_SPACING;
                false
            }
            _ => self.set_stage(id, Stage::Queued),
        }
    }

    /// `found` is the strictest judgement, and the first doubt that a policy itself has given.
    fn after_review(
        &mut self,
        id: u64,
        access: Decision,
        found: (Judgement, Option<Judgement>),
        seen: Observation,
    ) -> bool {
        let (judgement, policys_doubt) = found;
        let open = &self.requests.open[&id];
        if open.request.kind == Kind::DryRun {
            let is_recoverable = open.reversible(self.rights, self.facts) == Some(Reversible::Yes);
            self.requests.open.remove(&id);
            self.recorder.effects.push(Effect::Judged { request: id, judgement, is_recoverable });
            return false;
        }
        if judgement.verdict == Verdict::Deny
            || judgement.verdict == Verdict::Ask && open.request.kind == Kind::Unattended
        {
            return self.end(id, Outcome::Denied, Error::denied(judgement.reason).because(Cause::Policy));
        }
        let Some(open) = self.requests.open.get_mut(&id) else { return false };
        let mut agreement = open.agreement.take().or_else(|| self.requests.late_yeses.take(open, self.now));
        let fit = agreement.as_mut().map(|agreement| agreement.fit(&open.cases, policys_doubt.as_ref()));
        let mut objection = (judgement.verdict == Verdict::Ask).then_some(judgement.reason);
        open.warning = objection.take_if(|_| open.request.kind == Kind::Suggestion);
        open.objection = policys_doubt;
        let mut doubts: Vec<String> = objection.into_iter().chain(open.request.ask_because.clone()).collect();
        match fit {
            Some(Fit::Holds) => {
                open.is_unsaved |= agreement.is_some_and(|agreement| agreement.is_unsaved);
                return self.allow(id, Outcome::Approved, seen);
            }
            Some(Fit::Unclear) => {
                open.agreement = agreement;
                return self.set_stage(id, Stage::Queued);
            }
            Some(Fit::Broken) if !doubts.is_empty() => doubts.push("this has changed since your yes".into()),
            _ if !doubts.is_empty() && self.remembers_cases(&self.requests.open[&id]) => doubts.clear(),
            _ => {}
        }
        match access {
            Decision::Ask(why) => self.ask(id, Some(why), doubts),
            _ if !doubts.is_empty() => self.ask(id, None, doubts),
            _ => self.allow(id, Outcome::Allowed, seen),
        }
    }

    fn allow(&mut self, id: u64, outcome: Outcome, seen: Observation) -> bool {
        self.begin_saving(id, outcome) || self.let_through(id, outcome, seen)
    }

    pub(crate) fn let_through(&mut self, id: u64, outcome: Outcome, seen: Observation) -> bool {
        if seen.line == Line::Changed {
            // What was judged is no longer what would run.
            return self.set_stage(id, Stage::Queued);
        }
        let open = &self.requests.open[&id];
        let (record, is_person) = (open.record(id, outcome), open.actor.is_person());
        let number = match open.cases.first() {
            _ if is_person && !open.is_personal() => None,
            Some(case) if matches!(open.request.kind, Kind::Repeating | Kind::Connection) && !open.was_asked => {
                self.recorder.record_once(record.because(&format!("in {}", case.cwd())), self.now)
            }
            _ => Some(self.recorder.record(record)),
        };
        self.after_record(id, number, is_person, Next::CarryOut);
        self.requests.open.entry(id).and_modify(|open| (open.decided, open.is_outdated) = (Some(self.now), false));
        true
    }

    /// Ends a request without carrying it out.
    pub(crate) fn end(&mut self, id: u64, outcome: Outcome, error: Error) -> bool {
        let Some(open) = self.requests.open.get(&id).filter(|open| !open.is_ending()) else { return false };
        let record = open.record(id, outcome).because(&error.message);
        let number = match open.request.kind {
            Kind::DryRun => None,
            _ if record.is_refusal() => self.recorder.record_once(record, self.now),
            _ => Some(self.recorder.record(record)),
        };
        self.after_record(id, number, true, Next::Refuse(error))
    }

    /// With `goes_on_anyway`, a log that is stalled or broken only delays what follows.
    pub(crate) fn after_record(&mut self, id: u64, number: Option<u64>, goes_on_anyway: bool, then: Next) -> bool {
        let until = goes_on_anyway.then(|| self.now + RECORD_PATIENCE);
        let stage = match number {
            Some(number) => Stage::Recording { number, until, then },
            None => Stage::Recorded(then),
        };
        self.set_stage(id, stage)
    }

    fn follow_record(&mut self, id: u64, seen: Observation) -> bool {
        let Some(open) = self.requests.open.get_mut(&id) else { return false };
        let next = match std::mem::replace(&mut open.stage, Stage::Queued) {
            Stage::Recorded(next) => next,
            Stage::Recording { until: Some(until), then, .. } if until <= self.now => then,
            waiting => {
                open.stage = waiting;
                return false;
            }
        };
        let effect = match next {
            Next::Ask(question) => return self.set_stage(id, Stage::Asking(question.asked_at(self.now))),
            Next::CarryOut if seen.line == Line::Changed => return self.judge_again(id),
            Next::CarryOut => Effect::CarryOut { clearance: Clearance { id }, warning: open.warning.take() },
            Next::Refuse(error) => Effect::Refused { request: id, error },
        };
        if let (Some(done), Effect::CarryOut { .. }) = (self.requests.open.remove(&id), &effect) {
            self.requests.late_yeses.note(&done, self.now);
            let behind = self.requests.open.values_mut().filter(|open| open.shares_lane_with(&done));
            behind.for_each(|open| open.lane_moved = Some(self.now));
        }
        self.recorder.effects.push(effect);
        self.requests.needs_advance = true;
        false
    }

    /// Always returns true, since the request may be able to go further.
    pub(crate) fn set_stage(&mut self, id: u64, stage: Stage) -> bool {
        let Some(open) = self.requests.open.get_mut(&id) else { return true };
        open.decided = None;
        if let Stage::Asking(_) = std::mem::replace(&mut open.stage, stage) {
            self.recorder.effects.push(Effect::QuestionClosed { request: id });
        }
        if open.question().is_some() {
            self.recorder.effects.push(Effect::Asked { request: id });
        }
        self.requests.needs_advance = true;
        true
    }
}

fn not_out(case: u64, plugin: &str) -> Error {
    Error::not_found(format!("case {case} is not waiting for {plugin}"))
}
