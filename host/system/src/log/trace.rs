//! The id that ties together what one prompt or command caused.
//!
//! Work passes between threads through queues, so each queue keeps the trace of what it holds, and whoever takes it
//! enters that trace. Entering [`Trace::NONE`] counts too, which a `tracing` span cannot do.

use std::cell::Cell;
use std::fmt;
use std::future::poll_fn;
use std::pin::pin;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Trace(u32);

thread_local! {
    static CURRENT: Cell<Trace> = const { Cell::new(Trace::NONE) };
}

/// Dropping it returns to the trace that was current before. Never hold it across an `await`; use [`Trace::over`].
#[must_use]
pub struct Entered(Trace);

impl Trace {
    pub const NONE: Self = Self(0);

    /// The id is random, so that ids do not repeat from one server to the next.
    pub fn begin() -> Self {
        Self(fastrand::u32(1..))
    }

    pub fn current() -> Self {
        CURRENT.get()
    }

    pub fn is_some(self) -> bool {
        self != Self::NONE
    }

    pub fn or_begin(self) -> Self {
        if self.is_some() { self } else { Self::begin() }
    }

    pub fn enter(self) -> Entered {
        Entered(CURRENT.replace(self))
    }

    pub async fn over<F: Future>(self, work: F) -> F::Output {
        let mut work = pin!(work);
        poll_fn(|context| {
            let _entered = self.enter();
            work.as_mut().poll(context)
        })
        .await
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}
