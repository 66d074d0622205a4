//! The types and helpers that every other crate shares. No I/O happens here.

pub mod error;
pub mod hosts;
mod ids;
pub mod mask;
pub mod names;
pub mod text;
pub mod version;
