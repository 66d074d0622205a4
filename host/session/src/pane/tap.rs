//! A copy of a pane's output, held for a recorder or a plugin.
//!
//! Invariant: the pane never waits for it. Past its limit a tap drops output, and says that it has.

use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::PaneId;
use lockpane_base::error::{Error, Result};
use lockpane_term::Size;

/// This holds many seconds of ordinary output, in case a recorder's disk is slow.
const MAX_BACKLOG_BYTES: usize = 4 << 20;

/// Each tap costs a copy of the output.
const MAX_TAPS_PER_PANE: usize = 8;

/// Output, with when it came and the pane's size then.
pub struct Piece {
    pub at: Instant,
    pub size: Size,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Backlog {
    pub pieces: Vec<Piece>,
    /// The output that followed these pieces was lost.
    pub overflowed: bool,
    bytes: usize,
}

#[derive(Default)]
pub struct Tap {
    backlog: Mutex<Backlog>,
    arrived: Notify,
}

impl Tap {
    pub fn take(&self) -> Backlog {
        std::mem::take(&mut self.backlog.lock())
    }

    /// This is safe to cancel.
    pub async fn arrival(&self) {
        self.arrived.notified().await;
    }
}

#[derive(Default)]
pub(crate) struct Taps(Vec<Weak<Tap>>);

impl Taps {
    /// The tap lasts until it is dropped.
    pub fn add(&mut self, pane: PaneId) -> Result<Arc<Tap>> {
        self.0.retain(|tap| tap.strong_count() > 0);
        if self.0.len() == MAX_TAPS_PER_PANE {
            return Err(Error::limit(format!(
                "pane {pane} is being recorded or followed {MAX_TAPS_PER_PANE} times already"
            )));
        }
        let tap = Arc::default();
        self.0.push(Arc::downgrade(&tap));
        Ok(tap)
    }

    pub fn wake(&self) {
        self.0.iter().filter_map(Weak::upgrade).for_each(|tap| tap.arrived.notify_one());
    }

    pub fn copy(&mut self, size: Size, bytes: &[u8]) {
        self.0.retain(|tap| {
            let Some(tap) = tap.upgrade() else { return false };
            let mut backlog = tap.backlog.lock();
            backlog.bytes = backlog.bytes.saturating_add(bytes.len() + size_of::<Piece>());
            backlog.overflowed = backlog.bytes > MAX_BACKLOG_BYTES;
            if !backlog.overflowed {
                backlog.pieces.push(Piece { at: Instant::now(), size, bytes: bytes.to_vec() });
            }
            tap.arrived.notify_one();
            true
        });
    }
}
