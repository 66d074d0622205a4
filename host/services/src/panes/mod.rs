//! The services that work on panes: one file for each capability, and one for the programs' own traffic.

mod ancestry;
mod clipboard;
pub mod control;
pub mod direct_keys;
pub mod follow;
pub mod listing;
pub mod panels;
pub mod read;
mod search_path;
pub mod status;
pub mod styled;
pub mod terminals;
