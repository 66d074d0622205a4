//! The core behind its lock.
//!
//! Invariant: whenever the lock is let go, every event has been delivered, every request has moved as far as it can,
//! and whatever has changed is in the journals.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lockpane_base::error::{Error, Result};
use lockpane_session::{Locked, PaneId, Pty, Session};
use lockpane_system::background::holding_lock;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use crate::background::{Background, Lane};
use crate::{Core, Refusal};

/// A plugin's thread waits no longer than this for the audit log, which is well within the deadline for one call.
const RECORD_PATIENCE: Duration = Duration::from_secs(3);

/// A record comes first, because writing one can lead to a program's start.
const ORDERED_LANES: [Lane; 2] = [Lane::Records, Lane::Programs];

#[derive(Clone)]
pub struct Shared(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    state: Mutex<State>,
    work_waiting: Notify,
    pub background: Background,
}

struct State {
    core: Core,
    /// The deadline that the server's main task is sleeping until.
    armed: Option<Instant>,
}

/// What the server's main task has to do next.
pub struct DueWork {
    /// The server must start reading these terminals.
    pub terminals: Vec<(PaneId, Arc<Pty>)>,
    /// When to ask again, if nothing happens before.
    pub deadline: Option<Instant>,
    /// The last pane has closed.
    pub is_over: bool,
    /// Until then, panes that have closed may turn out to have been ended by a shutdown.
    pub undecided_until: Option<Instant>,
}

impl Shared {
    pub fn new(session: Session) -> Self {
        Self(Arc::new_cyclic(|shared| {
            let background = Background::new(shared.clone());
            let state = State { core: Core::new(session, background.clone()), armed: None };
            Inner { state: Mutex::new(state), work_waiting: Notify::new(), background }
        }))
    }

    /// Calls to this must not be nested.
    pub fn with<T>(&self, call: impl FnOnce(&mut Core) -> T) -> T {
        holding_lock(|| self.lock_and_settle(call))
    }

    /// Does the same as [`Self::with`], but `call` may use the disk and the keeper, because no pane is being read yet.
    pub fn before_serving<T>(&self, call: impl FnOnce(&mut Core) -> T) -> T {
        self.lock_and_settle(call)
    }

    fn lock_and_settle<T>(&self, call: impl FnOnce(&mut Core) -> T) -> T {
        let State { core, armed } = &mut *self.0.state.lock();
        let result = call(core);
        core.settle();
        core.journal().keep();
        let is_sooner = core.next_deadline().is_some_and(|next| armed.is_none_or(|armed| next < armed));
        if is_sooner || !core.terminals.is_empty() || core.is_over() {
            self.0.work_waiting.notify_one();
        }
        result
    }

    /// Makes a call that answers at once, blocking this thread if its record must first reach the audit log.
    pub fn recorded<T>(&self, mut call: impl FnMut(&mut Core) -> Result<T, Refusal>) -> Result<T, Refusal> {
        let stalled = || Err(Error::denied("the audit log's disk does not answer, so nothing new is allowed for now"));
        loop {
            match self.with(&mut call) {
                Err(Refusal::Recording(receipt)) => receipt.block_for(RECORD_PATIENCE).unwrap_or_else(stalled)?,
                answer => return answer,
            }
        }
    }

    /// Runs work that may block, or whose cost a caller chooses, on another thread.
    pub async fn off_thread<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let (done, outcome) = oneshot::channel();
        self.0.background.run(Lane::Pool, |shared| _ = done.send(catch_unwind(AssertUnwindSafe(|| work(shared)))));
        // A panic ends only the task that asked, as it would have on that task's own thread.
        outcome.await.expect("the pool lasts as long as `self`").unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Blocks until the records so far are in the audit log and closed panes' programs have been let go of.
    pub fn flush(&self, patience: Duration) {
        ORDERED_LANES.into_iter().for_each(|lane| self.0.background.drain(lane, patience));
    }

    /// Whether no record is being written and no program started or released. The answer holds while the lock does.
    pub fn is_flushed(&self) -> bool {
        ORDERED_LANES.into_iter().all(|lane| self.0.background.is_idle(lane))
    }

    pub async fn work_waiting(&self) {
        self.0.work_waiting.notified().await;
    }

    /// Does whatever has fallen due.
    pub fn take_due_work(&self) -> DueWork {
        holding_lock(|| {
            let State { core, armed } = &mut *self.0.state.lock();
            core.tick();
            core.journal().keep();
            *armed = core.next_deadline();
            let (terminals, undecided_until) = (std::mem::take(&mut core.terminals), core.session().frozen_until());
            DueWork { terminals, deadline: *armed, is_over: core.is_over(), undecided_until }
        })
    }
}

/// This is a type of its own so that no other crate can reach the session's mutators through the trait.
pub(crate) struct SessionLock<'a>(pub &'a Shared);

impl Locked for SessionLock<'_> {
    fn with_session<T>(&self, call: impl FnOnce(&mut Session) -> T) -> T {
        self.0.with(|core| call(&mut core.broker.session))
    }
}
