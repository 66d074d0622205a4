//! The two processes that serve a pane under bubblewrap.
//!
//! The `relay` runs outside, in a process of its own, so that what is in flight outlasts the server. It carries the
//! pane's connections, commits and renewed sign-in. The first process `inside` starts the pane's program.
//!
//! Invariant: the relay believes nothing that comes from inside, where the pane could have taken over any process.
#![cfg(target_os = "linux")]

mod git;
mod guards;
mod inside;
mod placeholders;
mod proxy;
mod relay;
mod restrictions;
mod sign_in;

pub use git::hand_over;
pub use guards::put_back as put_back_guards;
pub use inside::run as run_inside;
pub use proxy::tunnel;
pub use relay::start as start_relay;
