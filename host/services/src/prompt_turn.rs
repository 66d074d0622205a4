//! Lets a prompt that must wait for the person give up its place in a pane's queue, and take one again afterwards.
//!
//! Invariant: a prompt is judged and pasted only while its caller holds the queue, and waits for a person only while
//! it does not. So an unanswered prompt delays nobody else's.

use std::collections::HashMap;

use tokio::sync::watch;

use super::access::Access;
use super::requests::Stage;
use super::{Actor, Capability, Gate, Need, Outcome, Shared, Ticket};
use lockpane_base::error::{Error, Result};
use lockpane_session::PaneId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Held,
    /// It waits for the person, or behind a request that may.
    GivenUp,
    /// It can go on as soon as its caller holds the queue again.
    Wanted,
}

/// By request.
#[derive(Default)]
pub(super) struct Places(HashMap<u64, watch::Sender<Place>>);

/// A prompt on its way through the gate.
pub struct PromptTurn {
    pub ticket: Ticket,
    place: watch::Receiver<Place>,
}

impl PromptTurn {
    /// The caller must hold the pane's queue.
    pub fn begin(gate: &mut Gate, actor: &Actor, pane: PaneId, text: &str) -> Result<Self> {
        let ticket = gate.paste_prompt(actor, pane, text)?;
        let (sender, place) = watch::channel(Place::Held);
        gate.prompt_places.0.retain(|id, _| gate.requests.open.contains_key(id));
        gate.prompt_places.0.insert(ticket.id, sender);
        Ok(Self { ticket, place })
    }

    /// Whether the person will be asked whatever the text is.
    pub fn needs_a_yes(gate: &Gate, actor: &Actor, pane: PaneId) -> bool {
        gate.access(actor, &Need::Pane(Capability::PaneInput, pane)) != Access::Allowed
    }

    /// True once it has been pasted. False if the queue must be let go of until [`Self::decided`].
    pub async fn pasted(&mut self) -> Result<bool> {
        tokio::select! {
            biased;
            outcome = &mut self.ticket => outcome.map(|_| true),
            true = async { self.place.wait_for(|&place| place != Place::Held).await.is_ok() } => Ok(false),
        }
    }

    /// Returns when the queue is to be taken again, or with the refusal.
    pub async fn decided(&mut self) -> Result<()> {
        tokio::select! {
            biased;
            outcome = &mut self.ticket => outcome.and(Err(Error::failed("the prompt was pasted out of turn"))),
            true = async { self.place.wait_for(|&place| place == Place::Wanted).await.is_ok() } => Ok(()),
        }
    }

    /// The caller holds the queue again.
    pub fn resume(&self, shared: &Shared) {
        shared.with(|gate| {
            gate.prompt_places.0.get(&self.ticket.id).map(|place| place.send_replace(Place::Held));
            gate.requests.stirred = true;
        });
    }
}

/// Whether a request must stay where it is because it is a prompt whose caller does not hold the queue.
pub(super) fn holds_back(gate: &mut Gate, id: u64, is_behind_another: bool) -> bool {
    let Some(place) = gate.prompt_places.0.get(&id) else { return false };
    if place.is_closed() {
        gate.end(id, Outcome::Withdrawn, Error::denied("its caller stopped waiting"));
        return true;
    }
    let waits = match gate.requests.open[&id].stage {
        Stage::Asking(_) => true,
        Stage::Queued => is_behind_another,
        Stage::Judging(_) | Stage::Approved => false,
    };
    let now = *place.borrow();
    match (now, waits) {
        (Place::Held, true) => drop(place.send_replace(Place::GivenUp)),
        (Place::GivenUp, false) => drop(place.send_replace(Place::Wanted)),
        _ => {}
    }
    now != Place::Held && !waits
}
