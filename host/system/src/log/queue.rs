//! The bounded queue between the threads that log and the one that writes.
//!
//! Invariant: logging never waits for the disk. When the disk falls behind, events are dropped and counted.

use std::mem;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Condvar, Mutex};

use super::Trace;
use crate::config::{Layer, Level};

/// A few thousand ordinary events. The writer may hold as much again while it writes.
const MAX_QUEUED_BYTES: usize = 512 << 10;

/// An event as it was logged. Its message has not been masked yet.
pub struct Entry {
    pub time: SystemTime,
    pub level: Level,
    pub layer: Layer,
    pub trace: Trace,
    pub message: String,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    filled: Condvar,
    written: Condvar,
}

#[derive(Default)]
struct State {
    entries: Vec<Entry>,
    bytes: usize,
    dropped: u64,
    /// These two count entries from the start, so that a flush need not wait for what is logged after it began.
    total_queued: usize,
    total_written: usize,
}

impl Queue {
    pub fn push(&self, entry: Entry) {
        let mut state = self.state.lock();
        if state.bytes >= MAX_QUEUED_BYTES {
            state.dropped += 1;
            return;
        }
        state.bytes += size_of::<Entry>() + entry.message.capacity();
        state.total_queued += 1;
        state.entries.push(entry);
        self.filled.notify_one();
    }

    /// Sleeps until something is queued, and passes all of it to `write`, followed by a warning if any was dropped.
    pub fn write_next_batch(&self, write: impl FnMut(Entry)) {
        let mut state = self.state.lock();
        self.filled.wait_while(&mut state, |state| state.entries.is_empty());
        let (entries, dropped, total) = (mem::take(&mut state.entries), state.dropped, state.total_queued);
        (state.bytes, state.dropped) = (0, 0);
        drop(state);

        let warning = (dropped > 0).then(|| Entry {
            time: SystemTime::now(),
            level: Level::Warn,
            layer: Layer::Server,
            trace: Trace::NONE,
            message: format!("the logs could not be written fast enough; lines dropped: {dropped}"),
        });
        entries.into_iter().chain(warning).for_each(write);
        self.state.lock().total_written = total;
        self.written.notify_all();
    }

    pub fn flush(&self, patience: Duration) {
        let mut state = self.state.lock();
        let total = state.total_queued;
        let is_behind = |state: &mut State| state.total_written < total;
        match Instant::now().checked_add(patience) {
            Some(deadline) => _ = self.written.wait_while_until(&mut state, is_behind, deadline),
            None => self.written.wait_while(&mut state, is_behind),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn entry(message: String) -> Entry {
        Entry { time: SystemTime::now(), level: Level::Info, layer: Layer::Gate, trace: Trace::NONE, message }
    }

    fn next_batch(queue: &Queue) -> Vec<String> {
        let mut messages = Vec::new();
        queue.write_next_batch(|entry| messages.push(entry.message));
        messages
    }

    #[test]
    fn a_stalled_writer_holds_up_nobody_and_then_says_how_much_was_dropped() {
        let queue = Queue::default();
        queue.push(entry("first".into()));
        queue.write_next_batch(|_| {
            (0..10).for_each(|number| queue.push(entry(number.to_string().repeat(MAX_QUEUED_BYTES / 4))));
            queue.flush(Duration::from_millis(1));
        });

        let batch = next_batch(&queue);
        let (warning, kept) = batch.split_last().unwrap();
        assert_eq!(kept.iter().map(|message| &message[..1]).collect::<String>(), "0123");
        assert!(warning.ends_with("lines dropped: 6"), "{warning}");
        queue.push(entry("later".into()));
        assert_eq!(next_batch(&queue), ["later"]);
    }

    #[test]
    fn a_flush_returns_once_what_was_queued_is_written() {
        let (queue, written) = (Queue::default(), Mutex::new(Vec::new()));
        (0..100).for_each(|number| queue.push(entry(number.to_string())));
        thread::scope(|scope| {
            scope.spawn(|| queue.write_next_batch(|entry| written.lock().push(entry.message)));
            queue.flush(Duration::MAX);
            assert_eq!(written.lock().len(), 100);
        });
    }
}
