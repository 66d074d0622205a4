//! What every other crate speaks in. No I/O happens here.

pub mod error;
mod ids;
pub mod mask;
pub mod names;
pub mod text;
pub mod version;
