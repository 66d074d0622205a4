//! Saves projects' files, lists how they have changed, and puts them back.
//!
//! The store is one SQLite database that every session on a home shares. It holds each project's files as they were
//! last seen, a log of checkpoints with the changes that each found, and every content once. So the cost of a checkpoint
//! follows what has changed, and not the project's size.
//!
//! Everything here uses the disk, and none of it knows of panes, plugins or the gate.

mod contents;
mod database;
mod error;
mod files;
pub mod git;
mod history;
mod project;
mod prune;
mod restore;
mod roots;
mod selection;
mod store;
mod text;
mod tree;
mod version;
mod walk;
mod watcher;

pub use history::{Checkpoint, History, Label};
pub use project::Project;
pub use roots::{is_project, root_among};
pub use selection::Settings;
pub use store::Store;
pub use version::{Change, Gap, Kind, Version};

#[cfg(test)]
mod tests;
