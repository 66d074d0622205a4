//! What shells say about themselves: where prompts and commands are, which shell it is, and in which folder.
//!
//! Any program can print a mark. Treat all of this as a hint for display and suggestions, never as grounds to allow
//! something.

mod commands;
mod location;
mod marks;
mod quoting;

pub use commands::{CommandBlock, PromptInput};
pub(super) use commands::{Commands, Record};
pub use location::Cwd;
pub(super) use location::Location;
