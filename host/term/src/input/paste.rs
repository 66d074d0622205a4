//! Bracketed paste: gathered whole from the outer terminal, and bracketed again for panes that want it.
//!
//! Invariant: nothing inside a paste can end it early and so be taken for typing.

use std::time::{Duration, Instant};

use memchr::memmem;

use super::decoder::Event;
use crate::InputModes;

/// The longest paste, in bytes. A paste is held whole, so that a pane gets all of it or none.
pub const PASTE_LIMIT: usize = 32 << 20;

/// A paste whose end marker was lost ends after this much silence. It is long because whatever follows a mere stall
/// of the connection would be taken for typing.
const QUIET: Duration = Duration::from_secs(2);

/// Someone who keeps pressing keys at a stuck paste never leaves it quiet. So it also ends when it has taken this long
/// to grow by `PROGRESS_BYTES`, which is faster than a held key and slower than any connection.
const PROGRESS_TIME: Duration = Duration::from_secs(10);
const PROGRESS_BYTES: usize = 1024;

const START: &[u8] = b"\x1b[200~";
const END: &[u8] = b"\x1b[201~";

/// A paste that has begun.
#[derive(Debug)]
pub(super) struct OpenPaste {
    /// `None` once the paste is refused: the rest of it is only skipped.
    content: Option<Vec<u8>>,
    progress_at: Instant,
    bytes_since_progress: usize,
}

impl OpenPaste {
    pub fn new(now: Instant) -> Self {
        Self { content: Some(Vec::new()), progress_at: now, bytes_since_progress: 0 }
    }

    pub fn deadline(&self, last_input: Instant) -> Instant {
        (last_input + QUIET).min(self.progress_at + PROGRESS_TIME)
    }

    /// Takes what belongs to the paste, short of a possible start of the end marker. Returns how many bytes that was,
    /// and whether the paste is over. With `ended`, no more is coming.
    pub fn take(&mut self, input: &[u8], ended: bool, now: Instant, events: &mut Vec<Event>) -> (usize, bool) {
        let marker = memmem::find(input, END);
        let held_back = (1..END.len()).find(|&length| input.ends_with(&END[..length])).unwrap_or(0);
        let length = marker.unwrap_or(input.len() - held_back);

        self.bytes_since_progress += length;
        if self.bytes_since_progress >= PROGRESS_BYTES {
            (self.progress_at, self.bytes_since_progress) = (now, 0);
        }
        if self.content.take_if(|content| content.len() + length > PASTE_LIMIT).is_some() {
            events.push(Event::PasteRefused { limit: PASTE_LIMIT });
        }
        if let Some(content) = &mut self.content {
            content.extend_from_slice(&input[..length]);
        }
        if marker.is_none() && !ended {
            return (length, false);
        }
        events.extend(self.content.take().map(Event::Paste));
        (marker.map_or(input.len(), |at| at + END.len()), true)
    }
}

/// Appends `content`, bracketed if the pane asked for that.
///
/// Inside brackets, whatever could end the paste is replaced by its visible symbol, such as `␛`: the start of an end
/// marker, and Ctrl-C, Ctrl-Z and Ctrl-\, whose signals make a shell abandon the paste and run the rest.
pub fn encode_paste(content: &[u8], modes: &InputModes, out: &mut Vec<u8>) {
    if !modes.bracketed_paste {
        out.extend_from_slice(content);
        return;
    }
    out.reserve(START.len() + content.len() + END.len());
    out.extend_from_slice(START);
    let mut rest = content;
    loop {
        let plain = rest.iter().take_while(|byte| !matches!(byte, 0x03 | 0x1a..=0x1c | 0xc2)).count();
        out.extend_from_slice(&rest[..plain]);
        rest = &rest[plain..];
        let (replacement, tail) = match rest {
            [] => break,
            [0x03, tail @ ..] => ("␃", tail),
            [0x1a, tail @ ..] => ("␚", tail),
            [0x1c, tail @ ..] => ("␜", tail),
            [0x1b, b'[', tail @ ..] | [0xc2, 0x9b, tail @ ..] if numbers_an_end_marker(tail) => ("␛[", tail),
            [byte, tail @ ..] => {
                out.push(*byte);
                rest = tail;
                continue;
            }
        };
        out.extend_from_slice(replacement.as_bytes());
        rest = tail;
    }
    out.extend_from_slice(END);
}

/// Programs that parse the marker as a sequence also accept leading zeros and further parameters.
fn numbers_an_end_marker(parameters: &[u8]) -> bool {
    let zeros = parameters.iter().take_while(|&&byte| byte == b'0').count();
    parameters[zeros..].starts_with(b"201")
}
