//! Carries a confined pane's connections, which can leave its network namespace in no other way.
//!
//! Invariant: a connection is made only to a host that is listed or that the gate has allowed, and only at an address
//! that has been checked.

mod dial;
mod permission;
pub mod request;
mod serve;
mod tunnel;

pub(crate) use serve::serve;
pub use tunnel::tunnel;

/// Why a connection was not made, in words for the program that wanted it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    Malformed(String),
    Forbidden(String),
    Unreachable(String),
}
