//! What an instance is waiting for besides its mail: its timers and its tickets.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use lockpane_base::error::{Error, Result};
use lockpane_system::log::Trace;

/// This allows one timer for each pane of the largest session, and some to spare.
const MAX_TIMERS: usize = 1000;

/// Outcomes are delivered between calls, so this bounds what one call can ask for.
const MAX_TICKETS: usize = 1024;

#[derive(Default)]
pub struct Timers {
    due: BTreeSet<(Instant, u64)>,
    last_id: u64,
}

impl Timers {
    pub fn set(&mut self, delay: Duration) -> Result<u64> {
        if self.due.len() >= MAX_TIMERS {
            return Err(Error::limit(format!("a plugin may have at most {MAX_TIMERS} timers set at once")));
        }
        self.last_id += 1;
        self.due.insert((Instant::now() + delay, self.last_id));
        Ok(self.last_id)
    }

    pub fn cancel(&mut self, timer: u64) {
        self.due.retain(|(_, id)| *id != timer);
    }

    /// This is safe to cancel.
    pub async fn next(&mut self) -> u64 {
        let Some(&(due, id)) = self.due.first() else { return pending().await };
        sleep_until(due).await;
        self.due.pop_first();
        id
    }
}

type Outcome = Pin<Box<dyn Future<Output = Result<Value>> + Send>>;

#[derive(Default)]
pub struct Tickets {
    /// The oldest comes first.
    open: Vec<(u64, Outcome)>,
    settled: VecDeque<(u64, Result<Value>)>,
    traces: HashMap<u64, Trace>,
}

impl Tickets {
    /// Call before asking for what a ticket will stand for.
    pub fn check_room(&self) -> Result<()> {
        if self.open.len() + self.settled.len() < MAX_TICKETS {
            return Ok(());
        }
        Err(Error::limit(format!("a plugin may wait for at most {MAX_TICKETS} tickets at once")))
    }

    pub fn hold(&mut self, id: u64, outcome: impl Future<Output = Result<Value>> + Send + 'static) -> u64 {
        self.traces.insert(id, Trace::current());
        // The future is unconstrained, because tokio's budget could otherwise hide that an earlier ticket has been
        // settled.
        self.open.push((id, Box::pin(tokio::task::unconstrained(outcome))));
        id
    }

    /// Tickets that are settled in order are delivered in order. Safe to cancel.
    pub async fn next(&mut self) -> (Trace, u64, Result<Value>) {
        let (id, outcome) = poll_fn(|context| {
            if self.settled.is_empty() {
                // The newest is polled first, so that once a ticket is found settled, any that was settled before it is
                // found too.
                for index in (0..self.open.len()).rev() {
                    if let Poll::Ready(outcome) = self.open[index].1.as_mut().poll(context) {
                        self.settled.push_front((self.open.remove(index).0, outcome));
                    }
                }
            }
            self.settled.pop_front().map_or(Poll::Pending, Poll::Ready)
        })
        .await;
        (self.traces.remove(&id).unwrap_or_default(), id, outcome)
    }
}
