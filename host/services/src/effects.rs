//! Tells the gate the current state of each request, and carries out the effects that it returns.

use std::time::{Instant, SystemTime};

use lockpane_base::error::{Cause, Error, Result};
use lockpane_base::mask::mask;
use lockpane_base::text::label;
use lockpane_gate::{Clearance, Effect, Observation};
use lockpane_session::{EventKind, Notice, PaneId};
use serde_json::{Value, json};

use crate::background::Lane;
use crate::broker::{Broker, Job, Payload, Pending};
use crate::input::prompt_turn::{self, Pasted};
use crate::input::typing;
use crate::{Core, Mail};

/// This much of a request is plenty for an agent's row.
const MAX_SUMMARY_CHARS: usize = 400;

/// A secret that starts on the row is recognised by this point.
const MAX_MASKED_BYTES: usize = 4 << 10;

/// Moves every request as far as it can go, oldest first.
pub(crate) fn advance_requests(core: &mut Core) {
    for id in core.broker.gate.requests().map(|(id, _)| id).collect::<Vec<_>>() {
        let _entered = core.broker.pending.get(&id).map(|pending| pending.trace.enter());
        loop {
            let seen = observe(&mut core.broker, id);
            let goes_on = core.broker.queue().advance(id, seen);
            apply(core);
            if !goes_on {
                break;
            }
        }
    }
}

fn observe(broker: &mut Broker, id: u64) -> Observation {
    let is_held = prompt_turn::holds_back(broker, id);
    let Some(open) = broker.gate.request(id) else { return Observation::default() };
    let (pane, is_queued) = (open.request.pane, open.is_queued());
    let occupant = pane.and_then(|pane| broker.session.panes_mut().refresh_occupant(pane));
    let seen = Observation { occupant, is_held, ..Observation::default() };
    match (
        broker.pending.get(&id).map(|pending| &pending.payload),
        pane.and_then(|pane| broker.session.pane(pane).ok()),
    ) {
        (Some(Payload::Input(input)), Some(pane)) if !is_queued => input.observe(pane, seen),
        _ => seen,
    }
}

/// Returns whether there were any effects.
pub(crate) fn apply(core: &mut Core) -> bool {
    let effects = core.broker.gate.take_effects();
    let had_any = !effects.is_empty();
    for effect in effects {
        let broker = &mut core.broker;
        match effect {
            Effect::Record { number, record } => crate::audit::write(broker, number, record),
            Effect::Prepare { request, attempt } => prepare(broker, request, attempt),
            Effect::Judge { plugin, number, case } => {
                if !broker.post(&plugin, Mail::Judge { case: number, request: case }) {
                    broker.queue().give_up_on(&plugin, Some(number), "has fallen behind");
                }
            }
            Effect::Save { plugin, number, request } => {
                if !crate::snapshots::ask_to_save(core, &plugin, number, request) {
                    core.broker.queue().give_up_on(&plugin, Some(number), "has fallen behind");
                }
            }
            Effect::Asked { request } => {
                if let Some(pending) = broker.pending.get_mut(&request) {
                    pending.asking.send_replace(true);
                    pending.asked_at = SystemTime::now();
                }
                show_question(core, request, EventKind::ApprovalRequested);
            }
            Effect::QuestionClosed { request } => show_question(core, request, EventKind::ApprovalSettled),
            Effect::CarryOut { clearance, warning } => {
                if let Some(pending) = take_pending(core, clearance.request()) {
                    carry_out(core, pending, clearance, warning);
                }
            }
            Effect::Judged { request, judgement, is_recoverable } => {
                let mut judged = json!(judgement);
                if is_recoverable {
                    judged["recoverable"] = true.into();
                }
                broker.pending.remove(&request).into_iter().for_each(|it| it.reply.send(Ok(judged.take())));
            }
            Effect::Refused { request, error } => match take_pending(core, request) {
                Some(Pending { job: Job::ShowCard, .. }) => core.cards().close(request, Err(error)),
                Some(Pending { job: Job::SendQuestion, .. }) => core.questions().abandon(request, error),
                Some(Pending { reply, holds_agent, resource, .. }) => {
                    holds_agent.inspect(|&pane| show_refusal(&mut core.broker, pane, &resource, &error));
                    reply.send(Err(error));
                }
                None => {}
            },
        }
    }
    had_any
}

/// Once a request that was asked about has its last record, the next server must not write another.
fn take_pending(core: &mut Core, id: u64) -> Option<Pending> {
    let pending = core.broker.pending.remove(&id)?;
    if *pending.asking.borrow() {
        core.journal().note_questions_changed();
    }
    Some(pending)
}

/// Finding a case's project takes the disk, so it is done on another thread.
fn prepare(broker: &mut Broker, request: u64, attempt: u64) {
    match broker.pending.get(&request).map(|pending| &pending.payload) {
        Some(Payload::Input(_)) => typing::prepare(broker, request, attempt),
        Some(Payload::Cases(drafts)) => {
            let drafts = drafts.clone();
            broker.background.run(Lane::Pool, move |shared| {
                let cases = drafts.resolve();
                shared.with(|core| _ = core.broker.queue().prepared(request, attempt, cases));
            });
        }
        Some(Payload::Nothing) | None => {}
    }
}

/// Call this when a request has been put to the person, or is no longer waiting for them.
fn show_question(core: &mut Core, id: u64, event: fn(u64) -> EventKind) {
    core.journal().note_questions_changed();
    let Broker { gate, session, pending, .. } = &mut core.broker;
    let held_by = |id| pending.get(&id).and_then(|pending: &Pending| pending.holds_agent);
    if let Some(pane) = held_by(id) {
        let oldest = gate.requests().find(|(id, open)| open.question().is_some() && held_by(*id) == Some(pane));
        let words =
            oldest.map(|(_, it)| format!("{} {}", it.request.action, label(&it.request.resource, MAX_SUMMARY_CHARS)));
        session.reports().hold_agent(pane, words);
    }
    session.announce(event(id));
    session.redraw_chrome();
}

/// An agent that is refused goes on, or ends its turn, as if all were well.
fn show_refusal(broker: &mut Broker, pane: PaneId, resource: &str, error: &Error) {
    let what = match error.cause {
        Some(Cause::Unanswered) => "timed out and denied",
        Some(Cause::Policy) => "refused by a policy",
        Some(Cause::Person) => "denied by you",
        _ => return,
    };
    let words = format!("{what}: {}", mask(&resource[..resource.floor_char_boundary(MAX_MASKED_BYTES)]));
    broker.session.reports().alert(pane, &words);
    if error.cause == Some(Cause::Unanswered) {
        broker
            .session
            .notify(Notice { pane: Some(pane), ..Notice::new(&format!("A request from pane {pane} {words}")) });
    }
}

/// Turns the clearance into a permit, and does the request's job.
fn carry_out(core: &mut Core, pending: Pending, clearance: Clearance, warning: Option<String>) {
    let (id, Pending { job, payload, reply, .. }) = (clearance.request(), pending);
    let done = |outcome: Result<()>| outcome.map(Value::from);
    let outcome = match job {
        Job::Nothing => Ok(Value::Null),
        Job::Pass(actor, need) => {
            core.broker.gate.give_pass(actor, need.redeem(clearance), Instant::now());
            Ok(Value::Null)
        }
        Job::Approve(plugin, need) => {
            core.plugins().approve(&plugin, need.redeem(clearance));
            Ok(Value::Null)
        }
        Job::Change(change, from) => done(core.control().carry_out_change(change.redeem(clearance), from)),
        Job::Open(opening) => return core.control().carry_out_opening(opening.redeem(clearance), reply),
        Job::Restart(restart) => return core.control().carry_out_restart(restart.redeem(clearance), reply),
        Job::Type(typing) => done(typing::carry_out(&mut core.broker, typing.redeem(clearance), payload)),
        Job::TypeAsPerson(typing, person) => {
            let typing = typing.redeem(clearance).into_action();
            match core.broker.session.keyboard().type_as_person(&person, typing.pane, &typing.inputs) {
                Ok(Some(restart)) => return core.control().carry_out_restart(restart, reply),
                typed => typed.map(|_| Value::Null),
            }
        }
        Job::Prompt(prompt, pasted) => {
            let (pane, bytes) = (prompt.action().pane, prompt.action().text.len());
            let outcome = Pasted::paste(&mut core.broker, prompt.redeem(clearance));
            outcome.map(|prompt| _ = pasted.send(prompt)).inspect(|()| core.turns().begin(pane, bytes)).map(Value::from)
        }
        Job::Answer(answering, question, answer) => {
            return core.approvals().carry_out_answer(answering.redeem(clearance), question, answer, reply);
        }
        Job::ListAnswers => Ok(json!(core.broker.gate.rights.answers.list())),
        Job::ForgetAnswer(answer) => return core.approvals().carry_out_forgetting(answer, reply),
        Job::Agree(run) => {
            run.note_persons_agreement();
            Ok(Value::Null)
        }
        Job::ShowCard => return core.cards().show(id, warning),
        Job::SendQuestion => return core.questions().send(id),
    };
    reply.send(outcome);
}
