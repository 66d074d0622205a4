//! The agents' processes: which to run, how to start one, and the JSON-RPC spoken to it.

pub mod catalog;
pub mod hooks;
pub mod link;
pub mod pool;
mod wire;
