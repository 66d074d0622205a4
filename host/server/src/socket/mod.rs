//! Takes connections, and carries calls and their answers over them.

pub mod connection;
pub mod listeners;
pub mod masking;
pub mod pane_socket;
pub mod shares;
pub mod wire;
