//! Runs each plugin in its sandbox.
//!
//! Invariant: a guest reaches nothing but the functions in `interfaces`, and each of those that touches the session or
//! the machine asks the gate. The session's lock is held inside such a function, and never while guest code runs.
//!
//! `supervisor` keeps one `worker` thread for each enabled plugin, which runs one `instance` at a time.

mod cache;
mod deadline;
mod engine;
mod fault;
mod files;
mod http;
mod instance;
mod interfaces;
mod log;
mod process;
mod store;
mod supervisor;
mod templates;
mod tickets;
mod timers;
pub mod under_test;
mod watches;
mod worker;

pub use cache::{COMPILE_COMMAND, compile_from_stdin, forget_compiled, is_compiling};
pub use engine::compile;
pub use log::{DENIED_NOTE, NOTICE_NOTE};
pub use supervisor::Plugins;
