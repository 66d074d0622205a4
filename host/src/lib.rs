//! lockpane: a terminal workspace for coding agents.

pub mod input;
pub mod term;
