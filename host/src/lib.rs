//! lockpane: a terminal workspace for coding agents.

pub mod config;
pub mod gate;
pub mod input;
pub mod shell;
pub mod term;
pub mod text;
