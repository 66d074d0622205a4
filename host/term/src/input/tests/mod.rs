mod chords;
mod decoding;
mod encoding;
mod properties;

use std::time::{Duration, Instant};

use super::*;
use crate::InputModes;

const KITTY_CONFIRMED: &[u8] = b"\x1b[?1u";

/// A decoder with a clock that the test moves, expiring on time as the server does.
struct Line {
    decoder: Decoder,
    now: Instant,
    events: Vec<Event>,
}

impl Line {
    fn new(kitty: bool) -> Self {
        let mut line = Self { decoder: Decoder::new(), now: Instant::now(), events: Vec::new() };
        if kitty {
            line.send(KITTY_CONFIRMED).events.clear();
        }
        line
    }

    fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.events.extend(self.decoder.feed(bytes.as_ref(), self.now));
        self
    }

    fn wait(&mut self, milliseconds: u64) -> &mut Self {
        self.now += Duration::from_millis(milliseconds);
        if let Some(deadline) = self.decoder.deadline().filter(|deadline| *deadline <= self.now) {
            self.events.extend(self.decoder.expire(deadline));
        }
        self
    }

    /// The events so far, in short: `C-a Up Press(Left)@39,9`.
    fn summary(&self) -> String {
        let describe = |event: &Event| match event {
            Event::Key(key) if key.kind == KeyKind::Press => key.chord().to_string(),
            Event::Key(key) => format!("{}:{:?}", key.chord(), key.kind),
            Event::Mouse(mouse) => format!("{:?}@{},{}", mouse.kind, mouse.col, mouse.row),
            Event::Paste(content) => format!("paste({})", content.escape_ascii()),
            other => format!("{other:?}"),
        };
        self.events.iter().map(describe).collect::<Vec<_>>().join(" ")
    }
}

fn decode(bytes: impl AsRef<[u8]>) -> Vec<Event> {
    std::mem::take(&mut Line::new(false).send(bytes).wait(60_000).events)
}

#[track_caller]
fn key(bytes: impl AsRef<[u8]>) -> Key {
    match decode(&bytes).as_slice() {
        [Event::Key(key)] => key.clone(),
        other => panic!("{} gave {other:?}", bytes.as_ref().escape_ascii()),
    }
}

fn encoded(key: &Key, modes: &InputModes) -> Vec<u8> {
    let mut out = Vec::new();
    encode_key(key, modes, &mut out);
    out
}

fn kitty(kitty_flags: u8) -> InputModes {
    InputModes { kitty_flags, ..InputModes::default() }
}

fn other_keys(modify_other_keys: u8) -> InputModes {
    InputModes { modify_other_keys, ..InputModes::default() }
}
