//! A clock that stands still until a test moves it. A plugin's timers and its WASI clocks all read it.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock};

use lockpane_base::error::{Error, Result};

/// A plugin that keeps setting timers of no length would otherwise hold its test for ever.
const MAX_STOPS: usize = 100_000;

pub struct ManualClock {
    /// Since the Unix epoch.
    start: Duration,
    elapsed: watch::Sender<Duration>,
    /// When the plugin's earliest timer is due.
    next_due: Mutex<Option<Duration>>,
}

impl ManualClock {
    pub(super) fn new(start: Duration) -> Self {
        Self { start, elapsed: watch::Sender::default(), next_due: Mutex::default() }
    }

    /// Stops at each timer on the way, so that the plugin reads the time that it set the timer for, and can set the
    /// next. `settle` waits until the plugin has handled what it has been given.
    pub async fn advance<F: Future>(&self, length: Duration, mut settle: impl FnMut() -> F) -> Result<()> {
        let end = self.elapsed().saturating_add(length);
        for _ in 0..MAX_STOPS {
            settle().await;
            let due = self.next_due.lock().filter(|due| *due <= end);
            self.elapsed.send_replace(due.unwrap_or(end));
            if due.is_none() {
                return Ok(());
            }
        }
        Err(Error::limit("too many timers are due in that time; advance the clock by less"))
    }

    pub(crate) fn elapsed(&self) -> Duration {
        *self.elapsed.borrow()
    }

    pub(crate) fn set_next_due(&self, due: Option<Duration>) {
        *self.next_due.lock() = due;
    }

    pub(crate) async fn reach(&self, due: Duration) {
        self.elapsed.subscribe().wait_for(|elapsed| *elapsed >= due).await.ok();
    }
}

impl HostWallClock for &'static ManualClock {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        self.start + self.elapsed()
    }
}

impl HostMonotonicClock for &'static ManualClock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        self.elapsed().as_nanos().try_into().unwrap_or(u64::MAX)
    }
}
