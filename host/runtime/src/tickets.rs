//! The tickets and streams that an instance is waiting for. A ticket is held as a stream of one item.
//!
//! Invariant: each holds at most one item that has not been taken, and its source is not polled meanwhile.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::task::Poll;

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use tokio::task::unconstrained;

use lockpane_base::error::{Error, Result};
use lockpane_services::Use;
use lockpane_system::log::Trace;

/// Outcomes are delivered between calls, so this bounds what one call can ask for.
const MAX_TICKETS: usize = 1024;

/// `None` is the end of a stream.
type Item = Result<Option<Box<dyn Any + Send>>>;

#[derive(Default)]
pub struct Tickets {
    /// Numbers only grow, so the oldest comes first.
    slots: BTreeMap<u64, Slot>,
    /// These have an item that the plugin has not been told of.
    unannounced: VecDeque<u64>,
}

pub struct Slot {
    /// It is dropped as soon as it has ended, so that what it holds is let go.
    source: Option<BoxStream<'static, Item>>,
    item: Option<Item>,
    is_stream: bool,
    /// The plugin has a handle to it. Otherwise nobody takes its outcome.
    pub is_held: bool,
    /// It is the person's answer to a call that gave `pending`, and the plugin has yet to ask for a handle.
    pub is_consent: bool,
    /// It fails once the plugin may no longer do this.
    pub needs: Option<Use>,
    pub trace: Trace,
}

impl Slot {
    pub fn ticket<T: Send + 'static>(outcome: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        // The future is unconstrained, because tokio's budget could otherwise hide that an earlier ticket has been
        // settled.
        Self { is_stream: false, ..Self::stream(stream::once(unconstrained(outcome))) }
    }

    pub fn stream<T: Send + 'static>(items: impl Stream<Item = Result<T>> + Send + 'static) -> Self {
        let source = Some(items.map(|item| item.map(|item| Some(Box::new(item) as _))).boxed());
        Self {
            source,
            item: None,
            is_stream: true,
            is_held: true,
            is_consent: false,
            needs: None,
            trace: Trace::current(),
        }
    }

    pub fn needing(self, needs: Option<Use>) -> Self {
        Self { needs, ..self }
    }

    pub fn error(&self) -> Option<&Error> {
        self.item.as_ref()?.as_ref().err()
    }

    fn fill(&mut self, item: Item) {
        if !self.is_stream || !matches!(item, Ok(Some(_))) {
            self.source = None;
        }
        self.item = Some(item);
    }
}

impl Tickets {
    /// Call before asking for what a ticket will stand for.
    pub fn check_room(&self) -> Result<()> {
        if self.slots.len() < MAX_TICKETS {
            return Ok(());
        }
        Err(Error::limit(format!("a plugin may wait for at most {MAX_TICKETS} tickets at once")))
    }

    pub fn hold(&mut self, id: u64, slot: Slot) {
        self.slots.insert(id, slot);
    }

    pub fn get(&mut self, id: u64) -> Option<&mut Slot> {
        self.slots.get_mut(&id)
    }

    pub fn remove(&mut self, id: u64) -> Option<Slot> {
        self.slots.remove(&id)
    }

    /// The numbers of those that last only as long as a grant.
    pub fn dependent_on_grants(&self) -> Vec<u64> {
        let is_dependent = |slot: &Slot| slot.needs.is_some() && (slot.source.is_some() || slot.item.is_some());
        self.slots.iter().filter(|(_, slot)| is_dependent(slot)).map(|(&id, _)| id).collect()
    }

    /// Ends one with this error, in place of any item that has not been taken.
    pub fn fail(&mut self, id: u64, error: Error) {
        let Some(slot) = self.slots.get_mut(&id) else { return };
        if slot.item.is_none() {
            self.unannounced.push_back(id);
        }
        slot.needs = None;
        slot.fill(Err(error));
    }

    /// Gives `None` if there is nothing yet. A stream that has ended always gives its end.
    pub fn take<T: 'static>(&mut self, id: u64) -> Option<Result<Option<T>>> {
        let slot = self.slots.get_mut(&id)?;
        let item = slot.item.take().or_else(|| (slot.is_stream && slot.source.is_none()).then_some(Ok(None)))?;
        Some(item.map(|item| item.map(|item| *item.downcast().expect("a handle has the type of its slot"))))
    }

    /// The plugin has dropped its handle. A stream ends, and a ticket goes on so that a failure can be logged.
    pub fn release(&mut self, id: u64) {
        match self.slots.get_mut(&id) {
            Some(slot) if !slot.is_stream && slot.source.is_some() => slot.is_held = false,
            _ => drop(self.slots.remove(&id)),
        }
    }

    /// Waits until one has an item. Tickets that are settled in order are announced in order. Safe to cancel.
    pub async fn next(&mut self) -> u64 {
        poll_fn(|context| {
            if self.unannounced.is_empty() {
                // The newest is polled first, so that once a ticket is found settled, any that was settled before it is
                // found too.
                for (&id, slot) in self.slots.iter_mut().rev().filter(|(_, slot)| slot.item.is_none()) {
                    if let Some(Poll::Ready(item)) = slot.source.as_mut().map(|it| it.poll_next_unpin(context)) {
                        slot.fill(item.unwrap_or(Ok(None)));
                        self.unannounced.push_front(id);
                    }
                }
            }
            self.unannounced.pop_front().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_stream_is_not_read_ahead_of_the_plugin() {
        let mut tickets = Tickets::default();
        tickets.hold(1, Slot::stream(stream::iter([Ok(7_u8), Ok(8)])));
        for expected in [Some(7_u8), Some(8), None] {
            assert_eq!(tickets.take::<u8>(1), None);
            assert_eq!(tickets.next().now_or_never(), Some(1));
            assert_eq!(tickets.next().now_or_never(), None);
            assert_eq!(tickets.take(1), Some(Ok(expected)));
        }
        assert_eq!(tickets.take::<u8>(1), Some(Ok(None)));
    }
}
