//! Stops a guest that runs too long.
//!
//! Compiled guest code checks the engine's epoch, which one thread advances, and only while a guest is running.
//! At each tick the guest's thread compares the CPU time that it has used with its budget. CPU time, because on a busy
//! machine a well-behaved call can take long on the clock.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use wasmtime::Engine;

/// This is a hundred times what a call should take, so that only a fault reaches it.
pub const CPU_PER_CALL: Duration = Duration::from_secs(1);

/// This limit catches a call that sleeps, and so uses no CPU.
pub const TIME_PER_CALL: Duration = Duration::from_secs(5);

/// How late a runaway guest can be noticed, and how often the ticker wakes while plugins are busy.
const TICK: Duration = Duration::from_millis(200);

static RUNNING: AtomicUsize = AtomicUsize::new(0);
static PARKED: AtomicBool = AtomicBool::new(false);
static TICKER: OnceLock<Thread> = OnceLock::new();

/// Keeps the epoch advancing for as long as it lives.
pub struct Ticking(());

impl Ticking {
    /// A process has one engine.
    pub fn begin(engine: &Engine) -> Self {
        RUNNING.fetch_add(1, SeqCst);
        let ticker = TICKER.get_or_init(|| {
            let engine = engine.clone();
            let spawned = thread::Builder::new().name("plugin-ticker".into()).spawn(move || tick(&engine));
            spawned.expect("no guest may run without a deadline").thread().clone()
        });
        if PARKED.swap(false, SeqCst) {
            ticker.unpark();
        }
        Self(())
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, SeqCst);
    }
}

fn tick(engine: &Engine) {
    loop {
        thread::sleep(TICK);
        engine.increment_epoch();
        // The flag is set before the count is read, so a guest that begins in between either is counted or unparks this
        // thread.
        PARKED.store(true, SeqCst);
        if RUNNING.load(SeqCst) == 0 {
            thread::park();
        }
        PARKED.store(false, SeqCst);
    }
}

/// Each plugin has a thread of its own, so this is the plugin's CPU time.
pub fn cpu_time_of_this_thread() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}
