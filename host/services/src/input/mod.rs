//! The `pane-input` capability: keys, pastes and prompts.

mod line;
pub mod prompt_turn;
pub mod prompts;
mod trails;
pub mod typing;

use std::collections::HashMap;
use std::sync::Arc;

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Action, Actor, Decision, Kind, Request, Subject, Submitted};
use lockpane_session::{PaneId, Prompting, Typing};
use lockpane_term::input::PASTE_LIMIT;
use parking_lot::Mutex;

use self::prompts::{PromptQueue, PromptQueues};
use self::typing::TypedInput;
use crate::broker::{Broker, Job, Payload};
use crate::{Core, Shared, Ticket};

type Inputs = Arc<[lockpane_session::Input]>;

#[derive(Default)]
pub(crate) struct State {
    trails: trails::Trails,
    /// A subject holds its lock here while its input is being masked.
    masking: HashMap<Subject, Arc<Mutex<()>>>,
    prompt_queues: PromptQueues,
}

pub struct Input<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) state: &'a mut State,
}

impl Input<'_> {
    /// Refuses at once a prompt that no grant could allow.
    pub fn may_prompt(&mut self, actor: &Actor, pane: PaneId) -> Result<()> {
        let Decision::Denied(why) = self.decide_prompt(actor, pane) else { return Ok(()) };
        Err(self.broker.refuse(actor, "pane-input", &format!("a prompt for pane {pane}"), why))
    }

    /// Whether the person will be asked about a prompt whatever its text is.
    pub fn prompt_needs_a_yes(&self, actor: &Actor, pane: PaneId) -> bool {
        self.decide_prompt(actor, pane) != Decision::Allowed
    }

    /// Callers get the queue's lock in the order that they asked for it.
    pub fn prompt_queue(&mut self, pane: PaneId) -> PromptQueue {
        self.state.prompt_queues.of(pane)
    }

    fn decide_prompt(&self, actor: &Actor, pane: PaneId) -> Decision {
        self.broker.decide(actor, &Prompting { pane, text: "".into() })
    }
}

impl Shared {
    /// Sends all of `inputs` or none. Unless the actor is the person, this takes time in proportion to their size.
    pub fn send(&self, actor: &Actor, pane: PaneId, inputs: Vec<lockpane_session::Input>) -> Result<Ticket> {
        let typing = Typing { pane, inputs: inputs.into() };
        let job = |typing| match actor.caller.as_person().filter(|_| actor.is_person()) {
            Some(person) => Job::TypeAsPerson(typing, person),
            None => Job::Type(typing),
        };
        self.submit_input(actor, pane, typing.inputs.clone(), typing, job, |_, _| {})
    }

    /// Has `inputs` decided on, and leaves the typing to `job`. `then` runs in the hold of the lock that submits them.
    fn submit_input<A: Action>(
        &self,
        actor: &Actor,
        pane: PaneId,
        inputs: Inputs,
        action: A,
        job: impl FnOnce(Submitted<A>) -> Job,
        then: impl FnOnce(&mut Core, &Ticket),
    ) -> Result<Ticket> {
        if inputs.iter().map(line::size).sum::<usize>() > PASTE_LIMIT {
            return Err(Error::limit(format!("input is limited to {} MiB at a time", PASTE_LIMIT >> 20)));
        }
        let mut request = Request::new(Kind::Plain, "pane-input", "").on(Some(pane));
        // The person's keys are neither judged nor recorded.
        if actor.is_person() {
            return self.with(|core| {
                core.broker.submit(actor, action, request, Payload::Nothing, job).inspect(|ticket| then(core, ticket))
            });
        }
        request.kind = Kind::Ordered;
        request.resource = inputs.iter().map(line::spelled).collect::<String>().into();
        let key = (actor.principal().subject().clone(), pane);
        // Masking is done off the lock. Each piece must still see the trail that the piece before it left.
        let turn = self.with(|core| core.input().state.masking.entry(key.0.clone()).or_default().clone());
        let _turn = turn.lock();
        let (mut trail, is_reading_password) = self.with(|core| {
            let Input { broker, state } = core.input();
            let trail = state.trails.get(&key).cloned().unwrap_or_default();
            (trail, broker.session.pane(pane).is_ok_and(|pane| pane.is_reading_password()))
        });
        request.logged = Some(trails::for_log(&mut trail, &request.resource, is_reading_password));
        self.with(|core| {
            let Input { broker, state } = core.input();
            state.masking.retain(|_, turn| Arc::strong_count(turn) > 1);
            state.trails.insert(key, trail);
            state.trails.retain(|(_, pane), trail| !trail.is_empty() && broker.session.pane(*pane).is_ok());
            let payload = Payload::Input(TypedInput::new(inputs).into());
            broker.submit(actor, action, request, payload, job).inspect(|ticket| then(core, ticket))
        })
    }
}
