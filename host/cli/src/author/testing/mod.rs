//! `plugin test`. A `script` says what to do and expect, and the `runner` does it in a `session` of its own, where
//! `stand_in` is the pane's program. A step can play a recording, which `asciicast` reads.

mod asciicast;
mod runner;
mod script;
mod session;
mod stand_in;

pub use runner::{Failure, run_test};
pub use script::Script;
pub use stand_in::run_if_stand_in;
