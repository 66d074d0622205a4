//! Decides who may do what.

mod capability;
mod machine_policy;
mod privilege;

pub use capability::{Capability, Grant, Mode, PaneScope, Scope};
pub use machine_policy::{MachinePolicy, PolicyFile};
pub use privilege::Privilege;
