//! The threads that do what may not be done under the lock, and the receipts by which their work is waited for.

use std::sync::{Arc, Weak};
use std::time::Duration;

use lockpane_base::error::Result;
use lockpane_system::background::{Workers, may_block};
use lockpane_system::log::Trace;
use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use crate::shared::{Inner, Shared};

/// A thread is tied up for as long as a folder's disk is stalled, or a caller's pattern takes to match.
const MAX_POOL_THREADS: usize = 256;

#[derive(Clone, Copy)]
pub(crate) enum Lane {
    /// Writes the audit log and the remembered answers, in order.
    Records,
    /// Starts and releases panes' programs, in order.
    Programs,
    /// Takes any job that need not wait for another.
    Pool,
}

#[derive(Clone)]
pub(crate) struct Background {
    shared: Weak<Inner>,
    lanes: Arc<[Workers; 3]>,
}

impl Background {
    pub fn new(shared: Weak<Inner>) -> Self {
        let lanes = [("records", 1), ("programs", 1), ("pool", MAX_POOL_THREADS)];
        Self { shared, lanes: lanes.map(|(name, threads)| Workers::new(name, threads)).into() }
    }

    /// The job belongs to the present trace.
    pub fn run(&self, lane: Lane, job: impl FnOnce(&Shared) + Send + 'static) {
        let (shared, trace) = (self.shared.clone(), Trace::current());
        self.lanes[lane as usize].run(move || {
            let _entered = trace.enter();
            shared.upgrade().map(Shared).inspect(job);
        });
    }

    pub fn is_idle(&self, lane: Lane) -> bool {
        self.lanes[lane as usize].is_idle()
    }

    pub fn drain(&self, lane: Lane, patience: Duration) {
        self.lanes[lane as usize].drain(patience);
    }
}

/// Says how some work in the background has ended, once it has.
#[derive(Clone, Debug, Default)]
pub struct Receipt(Arc<Slot>);

#[derive(Debug, Default)]
struct Slot {
    outcome: Mutex<Option<Result<()>>>,
    for_threads: Condvar,
    for_tasks: Notify,
}

impl Receipt {
    pub(crate) fn settle(&self, outcome: Result<()>) {
        *self.0.outcome.lock() = Some(outcome);
        self.0.for_threads.notify_all();
        self.0.for_tasks.notify_waiters();
    }

    pub fn outcome(&self) -> Option<Result<()>> {
        self.0.outcome.lock().clone()
    }

    pub async fn settled(&self) -> Result<()> {
        loop {
            let notified = self.0.for_tasks.notified();
            match self.outcome() {
                Some(outcome) => return outcome,
                None => notified.await,
            }
        }
    }

    pub(crate) fn block_for(&self, patience: Duration) -> Option<Result<()>> {
        may_block();
        let mut outcome = self.0.outcome.lock();
        self.0.for_threads.wait_while_for(&mut outcome, |outcome| outcome.is_none(), patience);
        outcome.clone()
    }
}
