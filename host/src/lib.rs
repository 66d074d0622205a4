//! lockpane: a terminal workspace for coding agents.

pub mod author;
pub mod cli;
pub mod client;
pub mod config;
pub mod confine;
pub mod error;
pub mod gate;
pub mod input;
pub mod keeper;
pub mod link;
pub mod log;
pub mod market;
pub mod mask;
pub mod net;
pub mod os;
pub mod plugin;
pub mod protocol;
pub mod server;
pub mod shell;
pub mod term;
pub mod text;
pub mod ui;
pub mod workspace;
