//! lockpane: a terminal workspace for coding agents.

mod author;
pub mod client;
pub mod commands;
mod embedded;
mod link;
