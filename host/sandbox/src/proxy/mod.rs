//! Carries a confined pane's connections, which can leave its network namespace in no other way.
//!
//! Invariant: a connection is made only to a host that is listed or that the gate has allowed, and only at an address
//! that has been checked.

mod dial;
mod permission;
mod request;
mod serve;
mod tunnel;

use request::Refusal;
pub use serve::serve;
pub use tunnel::tunnel;
