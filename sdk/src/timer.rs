//! Wait without holding up the host. A call that sleeps passes its deadline; set a timer instead, or
//! await [`task::sleep`](crate::task::sleep).
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use lockpane_sdk::timer::{self, Timer};
//! use lockpane_sdk::{Plugin, Result, status};
//!
//! struct Tea;
//!
//! impl Plugin for Tea {
//!     fn start() -> Self {
//!         timer::after(Duration::from_secs(180)).expect("no other timer is set");
//!         Tea
//!     }
//!
//!     fn on_timer(&mut self, _: Timer) -> Result {
//!         status::notify(None, "The tea is ready")
//!     }
//! }
//! ```

use std::time::Duration;

use crate::Result;
use crate::bindings::host::runtime;

pub use runtime::{TimeZone, Timer, cancel_timer as cancel, local_time_zone};

/// Calls [`Plugin::on_timer`](crate::Plugin::on_timer) once, no sooner than `delay` from now (at most 49 days).
pub fn after(delay: Duration) -> Result<Timer> {
    runtime::set_timer(u32::try_from(delay.as_micros().div_ceil(1000)).unwrap_or(u32::MAX))
}
