//! Cuts the output stream into text, controls, escape sequences and strings.
//!
//! `vte` reads escape sequences, but is only ever handed a whole one. Text and strings are handled here, because it
//! prints a character at a time, loses one when a read splits it, and keeps only 16 fields of an OSC.
//!
//! Invariant: how the stream is split into reads makes no difference.

pub(crate) mod csi;
pub(crate) mod utf8;

use serde::{Deserialize, Serialize};

use crate::Terminal;
use crate::parser::csi::Csi;

const BEL: u8 = 0x07;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;
const ESC: u8 = 0x1b;

/// This holds 32 parameters of five digits. A longer sequence is ignored.
const MAX_SEQUENCE_BYTES: usize = 256;
/// This holds 1.5 MB of copied text, or a tool call that holds a large file. A longer OSC is ignored whole.
const MAX_OSC_BYTES: usize = 2 << 20;
/// The only DCS strings understood are queries.
const MAX_DCS_BYTES: usize = 4096;
/// A buffer that has grown past this is freed after use.
const KEPT_BUFFER_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum StringKind {
    Osc,
    Dcs,
    /// APC, PM, SOS, or any string that has grown too long.
    Ignored {
        bell_ends: bool,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum State {
    #[default]
    Ground,
    /// The stream is in the middle of a UTF-8 character.
    Character,
    Escape,
    Csi,
    String(StringKind),
    /// After an ESC in a string.
    StringEscape(StringKind),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Parser {
    state: State,
    /// The unfinished character, sequence or string.
    #[serde(with = "serde_bytes")]
    pending: Vec<u8>,
}

impl Parser {
    pub fn feed(&mut self, terminal: &mut Terminal, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let taken = match self.state {
                State::Ground => take_common(terminal, bytes),
                State::String(kind) => self.take_string(kind, bytes),
                _ => 0,
            };
            let Some((&byte, rest)) = bytes[taken..].split_first() else { return };
            self.step(terminal, byte);
            bytes = rest;
        }
    }

    /// Takes any byte in any state. `feed` only adds short cuts to this.
    pub fn step(&mut self, terminal: &mut Terminal, byte: u8) {
        match (self.state, byte) {
            (State::Character, _) => self.continue_character(terminal, byte),
            (State::StringEscape(kind), b'\\') => self.end_string(terminal, kind, "\x1b\\"),
            (State::StringEscape(_), _) => {
                self.step_from(State::Ground, terminal, ESC);
                self.step(terminal, byte);
            }
            (_, CAN | SUB) => self.enter(State::Ground),
            (State::String(kind), ESC) => self.state = State::StringEscape(kind),
            (State::String(kind @ (StringKind::Osc | StringKind::Ignored { bell_ends: true })), BEL) => {
                self.end_string(terminal, kind, "\x07");
            }
            (State::String(_), ..0x20) => {}
            (State::String(kind), _) => self.collect(kind, &[byte]),
            (_, ESC) => {
                self.enter(State::Escape);
                self.pending.push(ESC);
            }
            (_, ..0x20) => terminal.execute(byte),
            (_, 0x7f) | (State::Escape | State::Csi, 0x80..) => {}
            (State::Ground, ..0x7f) => terminal.screen.print(byte.into()),
            (State::Ground, _) => {
                self.state = State::Character;
                self.continue_character(terminal, byte);
            }
            (State::Escape | State::Csi, _) => self.continue_sequence(terminal, byte),
        }
    }

    fn step_from(&mut self, state: State, terminal: &mut Terminal, byte: u8) {
        self.enter(state);
        self.step(terminal, byte);
    }

    fn enter(&mut self, state: State) {
        self.state = state;
        self.pending.clear();
        self.pending.shrink_to(KEPT_BUFFER_BYTES);
    }

    fn continue_character(&mut self, terminal: &mut Terminal, byte: u8) {
        self.pending.push(byte);
        match std::str::from_utf8(&self.pending).map_err(|error| error.error_len()) {
            Err(None) => return,
            // C1 controls are dropped: in UTF-8 they are far more often damage than commands.
            Ok(text) => text.chars().filter(|c| !c.is_control()).for_each(|c| terminal.screen.print(c)),
            Err(Some(bad)) => {
                terminal.screen.print(char::REPLACEMENT_CHARACTER);
                if bad < self.pending.len() {
                    return self.step_from(State::Ground, terminal, byte);
                }
            }
        }
        self.enter(State::Ground);
    }

    fn continue_sequence(&mut self, terminal: &mut Terminal, byte: u8) {
        if self.pending.len() == 1 {
            match byte {
                b']' => return self.enter(State::String(StringKind::Osc)),
                b'P' => return self.enter(State::String(StringKind::Dcs)),
                b'X' | b'^' | b'_' => return self.enter(State::String(StringKind::Ignored { bell_ends: false })),
                b'[' => {
                    self.state = State::Csi;
                    return self.pending.push(byte);
                }
                _ => {}
            }
        }
        // An overlong sequence loses its last byte, and so does nothing.
        if self.pending.len() < MAX_SEQUENCE_BYTES {
            self.pending.push(byte);
        }
        if byte >= if self.state == State::Csi { b'@' } else { b'0' } {
            vte::Parser::new().advance(&mut Dispatcher(terminal), &self.pending);
            self.enter(State::Ground);
        }
    }

    fn take_string(&mut self, kind: StringKind, bytes: &[u8]) -> usize {
        let len = bytes.iter().position(|&byte| byte < 0x20).unwrap_or(bytes.len());
        self.collect(kind, &bytes[..len]);
        len
    }

    fn collect(&mut self, kind: StringKind, bytes: &[u8]) {
        let limit = match kind {
            StringKind::Osc => MAX_OSC_BYTES,
            StringKind::Dcs => MAX_DCS_BYTES,
            StringKind::Ignored { .. } => return,
        };
        if self.pending.len() + bytes.len() <= limit {
            self.pending.extend_from_slice(bytes);
        } else {
            self.enter(State::String(StringKind::Ignored { bell_ends: kind == StringKind::Osc }));
        }
    }

    fn end_string(&mut self, terminal: &mut Terminal, kind: StringKind, terminator: &str) {
        let text = String::from_utf8_lossy(&self.pending);
        match kind {
            StringKind::Osc => terminal.osc(&text, terminator),
            StringKind::Dcs => terminal.dcs(&text),
            StringKind::Ignored { .. } => {}
        }
        self.enter(State::Ground);
    }
}

/// Handles text, line ends and simple control sequences for as long as they last. Gives the number of bytes taken.
fn take_common(terminal: &mut Terminal, bytes: &[u8]) -> usize {
    let mut csi = Csi::default();
    let mut rest = bytes;
    loop {
        let taken = match *rest {
            [b' '..=b'~', ..] => {
                let len = utf8::ascii_run(rest);
                terminal.screen.print_ascii(&rest[..len]);
                len
            }
            [ESC, b'[', ref body @ ..] => {
                let Some(len) = csi.scan(body) else { break };
                terminal.csi(&csi);
                len + 2
            }
            [b'\r', ..] => {
                terminal.screen.carriage_return();
                1
            }
            [b'\n', ..] => {
                terminal.screen.line_feed();
                1
            }
            [0x80..=0xff, ..] => match terminal.screen.print_text(rest) {
                0 => break,
                len => len,
            },
            _ => break,
        };
        rest = &rest[taken..];
    }
    bytes.len() - rest.len()
}

struct Dispatcher<'a>(&'a mut Terminal);

impl vte::Perform for Dispatcher<'_> {
    fn csi_dispatch(&mut self, params: &vte::Params, intermediates: &[u8], overflowed: bool, action: char) {
        if !overflowed && let Some(csi) = Csi::from_vte(params, intermediates, action) {
            self.0.csi(&csi);
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], overflowed: bool, action: u8) {
        if !overflowed {
            self.0.escape(intermediates, action);
        }
    }
}
