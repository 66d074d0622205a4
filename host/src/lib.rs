//! lockpane: a terminal workspace for coding agents.

pub mod term;
