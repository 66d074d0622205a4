//! Threads for whatever may wait for a disk or for another process, so that no pane does.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

/// A thread ends after this long with nothing to do, so a session at rest keeps none.
const LINGER: Duration = Duration::from_secs(2);

thread_local! {
    static HOLDS_LOCK: Cell<bool> = const { Cell::new(false) };
}

/// Runs jobs in the order that they come. With one thread, each ends before the next begins.
pub struct Workers {
    runtime: Option<Runtime>,
    /// Each job holds a copy until it has ended.
    unfinished: Arc<()>,
}

impl Workers {
    pub fn new(name: &str, threads: usize) -> Self {
        let mut builder = Builder::new_current_thread();
        let built = builder.thread_name(name).max_blocking_threads(threads).thread_keep_alive(LINGER).build();
        let runtime = Some(built.expect("a runtime with no drivers takes nothing from the system"));
        Self { runtime, unfinished: Arc::default() }
    }

    /// If the job panics the process ends, since whoever waits for it would otherwise wait for ever.
    pub fn run(&self, job: impl FnOnce() + Send + 'static) {
        let unfinished = self.unfinished.clone();
        let job = || {
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(job)).unwrap_or_else(|_| std::process::abort());
            drop(unfinished);
        };
        self.runtime.as_ref().map(|runtime| runtime.spawn_blocking(job));
    }

    pub fn is_idle(&self) -> bool {
        Arc::strong_count(&self.unfinished) == 1
    }

    /// Blocks until the jobs so far have begun, and with one thread have ended, or until the time is up.
    pub fn drain(&self, patience: Duration) {
        may_block();
        let (sender, drained) = std::sync::mpsc::channel::<()>();
        self.run(|| drop(sender));
        let _ = drained.recv_timeout(patience);
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// Runs `work` with this thread marked as holding the session's lock.
pub fn holding_lock<T>(work: impl FnOnce() -> T) -> T {
    struct Mark;
    impl Drop for Mark {
        fn drop(&mut self) {
            HOLDS_LOCK.set(false);
        }
    }
    let _mark = cfg!(debug_assertions).then(|| {
        assert!(!HOLDS_LOCK.replace(true), "the session's lock is taken while it is held");
        Mark
    });
    work()
}

/// Whatever uses a disk or waits for another process calls this first. A debug build, which is what the tests run,
/// panics here if the session's lock is held.
#[track_caller]
pub fn may_block() {
    debug_assert!(!HOLDS_LOCK.get(), "something that may block is done under the session's lock");
}
