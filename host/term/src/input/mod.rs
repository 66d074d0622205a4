//! Keys, mouse and paste: decoded once from the outer terminal, then encoded for what each pane asked.
//!
//! No I/O happens here and no clock is read: the caller passes the time in.

mod chord;
mod decoder;
mod encode;
mod key;
mod key_numbers;
mod key_reports;
pub(crate) mod modes;
mod mouse;
mod paste;
mod reply;
mod scan;
#[cfg(test)]
mod tests;

pub use chord::{Chord, ParseChordError};
pub use decoder::{Decoder, Event};
pub use encode::{encode_focus, encode_key};
pub use key::{Key, KeyCode, KeyKind, Modifiers};
pub use mouse::{Button, Mouse, MouseKind, encode_mouse};
pub use paste::{PASTE_LIMIT, encode_paste};
pub use reply::Reply;
