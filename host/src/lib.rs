//! lockpane: a terminal workspace for coding agents.
