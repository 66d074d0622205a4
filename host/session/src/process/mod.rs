//! Starting programs, and talking to them once they run.

pub mod confined_job;
pub mod environment;
pub mod launch;
pub mod launcher;
pub mod open;
pub mod piped;
pub mod program;
pub mod runnable;
