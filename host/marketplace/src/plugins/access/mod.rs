//! What a plugin may do: its grants, their scopes, and the limits that the machine's policy sets.

pub mod grants;
pub mod implied;
pub mod listed;
pub mod machine;
pub mod privileges;
pub mod scope;
pub mod widening;
