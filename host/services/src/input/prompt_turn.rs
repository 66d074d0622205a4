//! Lets a prompt that must wait for the person give up its place in a pane's queue, and take one again afterwards.
//!
//! Invariant: a prompt is judged and pasted only while its caller holds the queue, and waits for a person only while
//! it does not. So an unanswered prompt delays nobody else's.

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Actor, Permit};
use lockpane_session::{Input, PaneId, PastedPrompt, Prompting};
use tokio::sync::{oneshot, watch};

use crate::broker::{Broker, Job};
use crate::{Shared, Ticket};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Held,
    /// It waits for the person, or behind a request that may.
    GivenUp,
    /// It can go on as soon as its caller holds the queue again.
    Wanted,
}

/// A prompt that is in its agent's input box.
pub struct Pasted {
    pub(super) prompt: PastedPrompt,
    /// The revision of the pane's text before the paste.
    pub(super) revision: u64,
}

impl Pasted {
    pub(crate) fn paste(broker: &mut Broker, permit: Permit<Prompting>) -> Result<Self> {
        let revision = broker.session.pane(permit.action().pane)?.terminal.text_revision();
        Ok(Self { prompt: broker.session.keyboard().paste_prompt(permit)?, revision })
    }
}

/// A prompt on its way through the gate.
pub struct PromptTurn {
    pub ticket: Ticket,
    place: watch::Receiver<Place>,
    pasted: oneshot::Receiver<Pasted>,
}

impl PromptTurn {
    /// The prompt is judged as if it had been entered. The caller must hold the pane's queue.
    pub async fn begin(shared: &Shared, actor: &Actor, pane: PaneId, text: String) -> Result<Self> {
        let (actor, (sender, place), (on_paste, pasted)) =
            (actor.clone(), watch::channel(Place::Held), oneshot::channel());
        let submit = move |shared: &Shared| {
            // A prompt is text, so nothing in it may act as a key.
            let text = text.replace("\r\n", "\n").replace('\r', "\n");
            let text = text.trim_end().replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}");
            if text.is_empty() {
                return Err(Error::invalid("the prompt is empty"));
            }
            let prompt = Prompting { pane, text: text.as_str().into() };
            let inputs = [Input::Paste(text.into_bytes()), Input::enter()].into();
            shared.submit_input(
                &actor,
                pane,
                inputs,
                prompt,
                |prompt| Job::Prompt(prompt, on_paste),
                |core, ticket| {
                    core.broker.pending.entry(ticket.id).and_modify(|pending| pending.place = Some(sender));
                },
            )
        };
        Ok(Self { ticket: shared.off_thread(submit).await?, place, pasted })
    }

    /// Returns `None` if the queue must be let go of until [`Self::decided`].
    pub async fn pasted(&mut self) -> Result<Option<Pasted>> {
        tokio::select! {
            biased;
            outcome = &mut self.ticket => outcome.and_then(|_| self.pasted.try_recv().map(Some).map_err(|_| out_of_turn())),
            true = async { self.place.wait_for(|&place| place != Place::Held).await.is_ok() } => Ok(None),
        }
    }

    /// Returns when the queue is to be taken again, or with the refusal.
    pub async fn decided(&mut self) -> Result<()> {
        tokio::select! {
            biased;
            outcome = &mut self.ticket => outcome.and(Err(out_of_turn())),
            true = async { self.place.wait_for(|&place| place == Place::Wanted).await.is_ok() } => Ok(()),
        }
    }

    /// The caller holds the queue again.
    pub fn resume(&self, shared: &Shared) {
        shared.with(|core| {
            let place = core.broker.pending.get(&self.ticket.id).and_then(|pending| pending.place.as_ref());
            place.map(|place| place.send_replace(Place::Held));
            core.broker.gate.request_advance();
        });
    }
}

fn out_of_turn() -> Error {
    Error::failed("the prompt was pasted out of turn")
}

/// Whether a request must stay where it is because it is a prompt whose caller does not hold the queue.
pub(crate) fn holds_back(broker: &mut Broker, id: u64) -> bool {
    let Some(place) = broker.pending.get(&id).and_then(|pending| pending.place.clone()) else { return false };
    if place.is_closed() {
        broker.queue().withdraw(id, Error::denied("its caller stopped waiting"));
        return true;
    }
    let waits = broker.queue().may_wait_long(id);
    let now = *place.borrow();
    match (now, waits) {
        (Place::Held, true) => drop(place.send_replace(Place::GivenUp)),
        (Place::GivenUp, false) => drop(place.send_replace(Place::Wanted)),
        _ => {}
    }
    now != Place::Held && !waits
}
