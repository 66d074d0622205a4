//! The terminal emulator: bytes in; grid, history, marks and replies out. No I/O happens here.
//!
//! `parser` cuts the stream into text and sequences, `control` gives each sequence its meaning, and `screen`
//! applies it to the visible rows in `grid` and the older ones in `history`. `shell` follows the commands in that text.
//! `input` goes the other way, from keys to bytes. Whatever a program writes, memory stays within named limits.

mod appearance;
mod checkpoint;
mod control;
mod geometry;
mod grid;
mod history;
pub mod input;
mod outbox;
mod parser;
mod screen;
mod shell;
mod terminal;
#[cfg(test)]
mod tests;
mod view;

pub use appearance::Appearance;
pub use checkpoint::Snapshot;
pub use geometry::{Line, Point, Rgb, Size};
pub use grid::links::Link;
pub use grid::style::{Attributes, Color, Style, Underline};
pub use grid::unicode::text_width;
pub use history::Discarded;
pub use input::modes::{InputModes, MouseEncoding, MouseTracking};
pub use outbox::Event;
pub use shell::{CommandBlock, Cwd, PromptInput};
pub use terminal::{Options, Terminal};
pub use view::{CellView, Cursor, CursorShape};
