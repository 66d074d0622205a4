//! `plugin test`. A `script` says what to do and expect, and the `runner` does it in a `session` of its own, where
//! `stand_in` is the pane's program, and `outside` gives the script's `answers` for programs and web servers. A step
//! can play a recording, which `asciicast` reads, and expect a layout, which `outline` spells.

mod answers;
mod asciicast;
mod outline;
mod outside;
mod runner;
mod script;
mod session;
mod stand_in;

pub use runner::{Failure, run_test};
pub use script::Script;
pub use session::poll_until;

/// Runs as a stand-in and returns its exit status, or returns `None` if this process was not started as one.
pub fn run_if_stand_in() -> Option<std::process::ExitCode> {
    outside::run_if_program().or_else(stand_in::run_if_in_pane)
}
