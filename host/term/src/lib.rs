//! The terminal emulator: bytes in; grid, history, marks and replies out. No I/O happens here.
//!
//! `parser` cuts the stream into text and sequences, `control` gives each sequence its meaning, `screen` holds the
//! text, and `shell` follows the commands in it. Whatever a program writes, memory stays within named limits.

mod appearance;
mod cell;
mod checkpoint;
mod control;
mod csi;
mod geometry;
mod grid;
mod history;
pub mod input;
mod input_modes;
mod links;
mod outbox;
mod packed;
mod parser;
mod reflow;
mod row;
mod screen;
mod shell;
mod style;
mod terminal;
#[cfg(test)]
mod tests;
mod unicode;
mod utf8;
mod view;

pub use appearance::Appearance;
pub use checkpoint::Snapshot;
pub use geometry::{Line, MAX_SIDE, Point, Rgb, Size};
pub use history::Discarded;
pub use input_modes::{InputModes, MouseEncoding, MouseTracking};
pub use links::Link;
pub use outbox::Event;
pub use shell::{CommandBlock, Cwd, PromptInput};
pub use style::{Attributes, Color, Style, Underline};
pub use terminal::{Options, Terminal};
pub use unicode::text_width;
pub use view::{CellView, Cursor, CursorShape};
