//! How much of the socket one subject may take up, so that a runaway pane cannot shut out the rest.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use lockpane_base::error::{Error, Result};
use lockpane_services::{Caller, Subject};

/// This leaves room for all the waits and requests that a subject may have open.
const MAX_CONNECTIONS: usize = 512;

/// A longer line is read only while it holds one of the subject's few slots for long lines.
pub const LONG_LINE_BYTES: usize = 256 << 10;
const MAX_LONG_LINES: usize = 8;

/// One subject's patterns keep no more threads busy than this, however many and however slow they are.
const MATCHING_THREADS: usize = 2;

/// A pane takes one descriptor, and a connection two.
const WANTED_DESCRIPTORS: u64 = 8192;

#[derive(Default)]
pub struct Shares(Mutex<HashMap<Subject, Weak<Share>>>);

/// All of a subject's connections hold the same share.
pub struct Share {
    long_lines: Arc<Semaphore>,
    matchers: Arc<Semaphore>,
}

impl Shares {
    pub fn take(&self, caller: &Caller) -> Result<Arc<Share>> {
        let mut shares = self.0.lock();
        shares.retain(|_, share| share.strong_count() > 0);
        let held = shares.entry(caller.subject().clone()).or_default();
        if held.strong_count() >= MAX_CONNECTIONS && *caller.subject() != Subject::Person {
            let name = caller.name();
            return Err(Error::limit(format!("{name} has {MAX_CONNECTIONS} connections open; wait for some to end")));
        }
        let share = held.upgrade().unwrap_or_else(|| {
            Arc::new(Share {
                long_lines: Semaphore::new(MAX_LONG_LINES).into(),
                matchers: Semaphore::new(MATCHING_THREADS).into(),
            })
        });
        *held = Arc::downgrade(&share);
        Ok(share)
    }
}

impl Share {
    pub async fn place_to_match(&self) -> Option<OwnedSemaphorePermit> {
        self.matchers.clone().acquire_owned().await.ok()
    }

    pub async fn place_for_long_line(&self) -> Option<OwnedSemaphorePermit> {
        self.long_lines.clone().acquire_owned().await.ok()
    }
}

/// Panes are the keeper's children, so they keep the usual limit.
pub fn raise_descriptor_limit() {
    let mut files = getrlimit(Resource::Nofile);
    let wanted = WANTED_DESCRIPTORS.min(files.maximum.unwrap_or(u64::MAX));
    files.current = files.current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, files);
}

/// Once a process has several threads, Linux stalls it for tens of milliseconds whenever its table of descriptors has to
/// grow. So call this before starting any thread.
pub fn grow_descriptor_table() {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let highest = limit.min(WANTED_DESCRIPTORS).saturating_sub(1);
    let _ = rustix::io::fcntl_dupfd_cloexec(std::io::stdin(), highest as i32);
}
