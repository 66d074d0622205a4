//! The one queue of all that waits for the person: agents, and the gate's requests.
//!
//! Invariant: a pane is in it once, from the start of its longest wait, however many requests it has.

use std::time::SystemTime;

use super::alerts::wants_attention;
use super::{Context, Ui};
use lockpane_base::error::Result;
use lockpane_services::Waiting;
use lockpane_session::{PaneId, Session, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiter {
    Pane(PaneId),
    /// One that came from no pane.
    Request(u64),
}

/// What is held up comes first, then what has failed, then what is done. Within each, the longest wait is first.
pub fn queue(session: &Session, requests: &[Waiting]) -> Vec<Waiter> {
    let agents = session.panes().filter_map(|pane| {
        let agent = pane.status.agent().filter(|agent| wants_attention(agent.state))?;
        Some((Some(agent.state).filter(|state| !state.is_blocked()), agent.since, Waiter::Pane(pane.id)))
    });
    let requests =
        requests.iter().map(|it| (None, it.since, it.from_pane.map_or(Waiter::Request(it.id), Waiter::Pane)));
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
    /// Each press moves on through the queue.
    pub(super) fn attend_to_next(&mut self, cx: &mut Context, focus: PaneId) -> Result<()> {
        let requests = cx.look().0.waiting_requests(cx.look().1);
        let queue = queue(cx.session(), &requests);
        let open = self.requests.opened().map(|it| it.from_pane.map_or(Waiter::Request(it.id), Waiter::Pane));
        let here = queue.iter().position(|&waiter| waiter == open.unwrap_or(Waiter::Pane(focus)));
        match queue.get(here.map_or(0, |index| (index + 1) % queue.len())) {
            Some(&waiter) => self.attend_to(cx, waiter),
            None => {
                self.say(cx.now, "No agent is waiting for you");
                Ok(())
            }
        }
    }

    /// A pane's requests show once it has the focus, beside whatever it is asking itself.
    pub(super) fn attend_to(&mut self, cx: &mut Context, waiter: Waiter) -> Result<()> {
        match waiter {
            Waiter::Pane(pane) => {
                self.requests.take_up(pane);
                cx.go_to(pane)
            }
            Waiter::Request(id) => {
                self.open_queue_at(id);
                Ok(())
            }
        }
    }
}
