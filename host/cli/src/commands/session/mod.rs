//! The commands that start, find, attach to, record and end sessions.

pub mod attach;
pub mod demo;
pub mod enclosing;
pub mod kill;
pub mod list;
pub mod record;
pub mod restart;
mod stop_alarm;
