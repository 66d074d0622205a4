//! Everything that changes which plugins are installed, or what they are granted.

pub mod change;
pub mod install;
pub mod lock_file;
