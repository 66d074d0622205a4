//! Runs the real binary in a home of its own, and waits on conditions.
// Each test target uses its own part of this.
#![allow(dead_code, unused_imports)]

mod client;
pub mod numbered;
pub mod outage;
mod proxy;
mod puppet;
pub mod registry;
pub mod repository;
mod request;
mod server;
mod stand_in;
pub mod starters;
pub mod tree;

use std::time::{Duration, Instant};

pub use client::TestClient;
pub use proxy::Proxy;
pub use puppet::{Puppet, puppet_show, report};
pub use request::read_request;
pub use server::{Background, Ran, TestServer};
pub use stand_in::{StandIn, Turn};

/// Only bounds a failure, so it can be long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub const BINARY: &str = env!("CARGO_BIN_EXE_lockpane");

/// Looks until `look` finds something. For what has no event to wait on, such as a file or a listing.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "never saw {what}");
        std::thread::sleep(Duration::from_millis(15));
    }
}
