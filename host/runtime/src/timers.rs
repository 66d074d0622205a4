//! An instance's timers.

use std::collections::BTreeSet;
use std::future::pending;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use lockpane_base::error::{Error, Result};

/// This allows one timer for each pane of the largest session, and some to spare.
const MAX_TIMERS: usize = 1000;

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
