//! Reads what is on this machine: the bundled and installed plugins, their settings and their logs.

pub mod binary;
pub mod library;
pub mod listing;
pub mod log_files;
pub mod secrets;
pub mod settings;
pub mod source;
pub mod subcommands;
