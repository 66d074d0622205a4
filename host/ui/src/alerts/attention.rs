//! The one queue of all that waits for the person: agents, and the gate's requests.
//!
//! Invariant: a pane is in it once, from the start of its longest wait, however many requests it has.

use std::time::SystemTime;

use super::wants_attention;
use crate::{Context, Ui};
use lockpane_base::error::Result;
use lockpane_services::Waiting;
use lockpane_session::{PaneId, Session, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiter {
    Pane(PaneId),
    /// A request that came from no pane.
    Request(u64),
}

/// What is held up comes first, then what has failed, then what is done. Within each, the longest wait is first.
pub fn queue(session: &Session, requests: &[Waiting]) -> Vec<Waiter> {
    let agents = session.panes().filter_map(|pane| {
        let agent =
            pane.status.agent().filter(|agent| wants_attention(agent.state) || pane.status.alert().is_some())?;
        Some((Some(agent.state).filter(|state| !state.is_blocked()), agent.since, Waiter::Pane(pane.id)))
    });
    let requests = requests.iter().map(|it| {
        // What a plugin offers beside an agent at rest holds nothing up.
        let beside =
            it.from_pane.filter(|_| it.is_from_plugin).and_then(|pane| session.pane(pane).ok()?.status.agent());
        let rank = beside.filter(|agent| matches!(agent.state, State::Idle | State::Done)).map(|_| State::Done);
        (rank, it.since, it.from_pane.map_or(Waiter::Request(it.id), Waiter::Pane))
    });
    let mut waits: Vec<(Option<State>, SystemTime, Waiter)> = agents.chain(requests).collect();
    waits.sort_by_key(|&(state, since, _)| (state, since));
    let mut queue = Vec::new();
    for (_, _, waiter) in waits {
        if !queue.contains(&waiter) {
            queue.push(waiter);
        }
    }
    queue
}

impl Ui {
    /// Goes to whoever is next in the queue, so that each press of the key moves on. Someone who came to a waiting pane
    /// in another way has not seen those ahead of it, and starts at the head.
    pub(crate) fn attend_to_next(&mut self, cx: &mut Context, focus: PaneId) -> Result<()> {
        let requests = cx.waiting_requests();
        let queue = queue(cx.session(), &requests);
        let open = self.requests.opened().map(|it| it.from_pane.map_or(Waiter::Request(it.id), Waiter::Pane));
        let here = queue.iter().position(|&waiter| waiter == open.unwrap_or(Waiter::Pane(focus)));
        let here = here.filter(|&index| index == 0 || open.is_some() || self.alerts.attended == Some(focus));
        match queue.get(here.map_or(0, |index| (index + 1) % queue.len())) {
            Some(&waiter) => {
                self.alerts.attended = if let Waiter::Pane(pane) = waiter { Some(pane) } else { None };
                self.attend_to(cx, waiter)
            }
            None => {
                self.say(cx.now, "No agent is waiting for you");
                Ok(())
            }
        }
    }

    /// A pane's requests show once it has the focus, beside whatever it is asking itself.
    pub(crate) fn attend_to(&mut self, cx: &mut Context, waiter: Waiter) -> Result<()> {
        match waiter {
            Waiter::Pane(pane) => {
                self.requests.take_up(pane);
                cx.go_to(pane)
            }
            Waiter::Request(id) => {
                self.requests.open_queue_at(&mut self.overlay, id);
                Ok(())
            }
        }
    }
}
