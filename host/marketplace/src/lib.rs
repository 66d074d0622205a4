//! Where plugins come from, and what is installed. No plugin runs here.

pub mod net;
pub mod plugins;
pub mod registry;
