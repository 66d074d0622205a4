//! An instance's timers.

use std::collections::BTreeSet;
use std::future::pending;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::under_test::ManualClock;
use lockpane_base::error::{Error, Result};

/// This allows one timer for each pane of the largest session, and some to spare.
const MAX_TIMERS: usize = 1000;

pub struct Timers {
    /// Each time counts from the start of the clock.
    due: BTreeSet<(Duration, u64)>,
    last_id: u64,
    started: Instant,
    manual: Option<&'static ManualClock>,
}

impl Timers {
    pub fn new(manual: Option<&'static ManualClock>) -> Self {
        Self { due: BTreeSet::new(), last_id: 0, started: Instant::now(), manual }
    }

    pub fn set(&mut self, delay: Duration) -> Result<u64> {
        if self.due.len() >= MAX_TIMERS {
            return Err(Error::limit(format!("a plugin may have at most {MAX_TIMERS} timers set at once")));
        }
        let now = self.manual.map_or_else(|| self.started.elapsed(), ManualClock::elapsed);
        self.last_id += 1;
        self.due.insert((now + delay, self.last_id));
        Ok(self.last_id)
    }

    pub fn cancel(&mut self, timer: u64) {
        self.due.retain(|(_, id)| *id != timer);
    }

    /// Call this only between calls into the plugin, so that a test's clock never passes a timer that is about to be set.
    pub fn show_next_to_clock(&self) {
        if let Some(clock) = self.manual {
            clock.set_next_due(self.due.first().map(|(due, _)| *due));
        }
    }

    /// This is safe to cancel.
    pub async fn next(&mut self) -> u64 {
        let Some(&(due, id)) = self.due.first() else { return pending().await };
        match self.manual {
            Some(clock) => clock.reach(due).await,
            None => sleep_until(self.started + due).await,
        }
        self.due.pop_first();
        id
    }
}

impl Drop for Timers {
    fn drop(&mut self) {
        self.due.clear();
        self.show_next_to_clock();
    }
}
