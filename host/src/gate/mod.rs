//! Decides who may do what.

mod capability;

pub use capability::{Capability, Grant, Mode, PaneScope, Scope};
