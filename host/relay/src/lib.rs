//! Carries a confined pane's connections, which can leave its network namespace in no other way.
//!
//! Each pane has a relay, in a process of its own, so that what is in flight outlasts the server. It ends with the pane.
//!
//! Invariant: a connection is made only to a host that is listed or that the gate has allowed, and only at an address
//! that has been checked.

mod dial;
mod permission;
mod process;
mod request;
mod serve;
mod tunnel;

pub use process::start;
pub use tunnel::tunnel;

/// Why a connection was not made, in words for the program that wanted it.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Refusal {
    Malformed(String),
    Forbidden(String),
    Unreachable(String),
}
