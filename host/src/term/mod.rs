//! The terminal emulator: bytes in; grid, history, marks and replies out. No I/O happens here.

mod geometry;
mod input_modes;

pub use geometry::{Rgb, Size};
pub use input_modes::{InputModes, MouseEncoding, MouseTracking};
