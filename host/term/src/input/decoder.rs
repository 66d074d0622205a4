//! Turns the outer terminal's bytes into events, using time only where the bytes are ambiguous.
//!
//! Invariants: a sequence that is not understood is dropped, never passed on as typing; what is held is bounded; and
//! whenever anything is held there is a deadline.

use std::time::{Duration, Instant};

use super::key::{Key, KeyCode, Modifiers};
use super::key_reports::{self, plain};
use super::mouse::{Button, Mouse, MouseKind};
use super::paste::OpenPaste;
use super::reply::Reply;
use super::scan::{ESC, Overlong, Partial, Sequence, Token, scan};

/// How long a lone ESC waits for the rest of a sequence, where it is usually the Escape key.
const ESCAPE_WAIT: Duration = Duration::from_millis(10);

/// The wait where a split sequence is likelier than a key, yet a key must not feel late: after `ESC [` or `ESC O`, and
/// after a lone ESC from a terminal that sends Escape as `CSI 27 u`.
const AMBIGUOUS_WAIT: Duration = Duration::from_millis(45);

/// The wait for the rest of what cannot be a key. It covers a lost packet on a slow link.
const SEQUENCE_WAIT: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Key(Key),
    Mouse(Mouse),
    Paste(Vec<u8>),
    /// A paste grew past `limit` bytes, and all of it is dropped.
    PasteRefused {
        limit: usize,
    },
    Focus(bool),
    Reply(Reply),
}

/// The input side of one outer terminal. Call [`Decoder::expire`] whenever [`Decoder::deadline`] passes.
#[derive(Debug, Default)]
pub struct Decoder {
    state: State,
    /// The start of something unfinished.
    pending: Vec<u8>,
    last_input: Option<Instant>,
    /// When an ESC was last given up on and taken for the Escape key.
    escape_expired: Option<Instant>,
    kitty_keys: bool,
    held_button: Button,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    Ground,
    Waiting(Partial),
    Skipping(Overlong),
    Pasting(OpenPaste),
}

impl Decoder {
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the terminal has answered the kitty keyboard query.
    pub fn kitty_keys(&self) -> bool {
        self.kitty_keys
    }

    pub fn feed(&mut self, bytes: &[u8], now: Instant) -> Vec<Event> {
        let mut events = Vec::new();
        let Some(first) = bytes.first() else { return events };

        // Alt and its key come in one write. After a gap, only a sequence can continue an ESC.
        let after_gap = self.last_input.is_some_and(|last| now >= last + ESCAPE_WAIT);
        if matches!(self.state, State::Waiting(Partial::Escape)) && after_gap && !b"[O]P_".contains(first) {
            self.decode(true, now, &mut events);
        }
        if self.escape_expired.take().is_some_and(|at| now < at + SEQUENCE_WAIT) && is_headless_mouse_report(bytes) {
            self.pending.push(ESC);
        }
        self.last_input = Some(now);
        self.pending.extend_from_slice(bytes);
        self.decode(false, now, &mut events);
        events
    }

    /// When to stop waiting for the rest of what is held.
    pub fn deadline(&self) -> Option<Instant> {
        let last_input = self.last_input?;
        let wait = match &self.state {
            State::Ground => return None,
            State::Pasting(paste) => return Some(paste.deadline(last_input)),
            State::Waiting(Partial::Escape) if !self.kitty_keys => ESCAPE_WAIT,
            State::Waiting(Partial::Escape) => AMBIGUOUS_WAIT,
            State::Waiting(Partial::Ambiguous) if !self.kitty_keys => AMBIGUOUS_WAIT,
            State::Waiting(_) | State::Skipping(_) => SEQUENCE_WAIT,
        };
        Some(last_input + wait)
    }

    /// Settles what is held, if its deadline has passed.
    pub fn expire(&mut self, now: Instant) -> Vec<Event> {
        let mut events = Vec::new();
        if self.deadline().is_some_and(|deadline| deadline <= now) {
            self.escape_expired = matches!(self.state, State::Waiting(Partial::Escape)).then_some(now);
            self.decode(true, now, &mut events);
        }
        events
    }

    #[cfg(test)]
    pub(super) fn pending_len(&self) -> usize {
        self.pending.len()
    }

    /// Decodes as much of `pending` as is complete; with `ended`, all of it.
    fn decode(&mut self, ended: bool, now: Instant, events: &mut Vec<Event>) {
        let mut pending = std::mem::take(&mut self.pending);
        let mut rest = pending.as_slice();
        loop {
            let (length, finished) = match &mut self.state {
                State::Pasting(paste) => paste.take(rest, ended, now, events),
                State::Skipping(_) if ended => (rest.len(), true),
                State::Skipping(sequence) => sequence.skip(rest),
                State::Ground | State::Waiting(_) => {
                    self.state = State::Ground;
                    if rest.is_empty() {
                        break;
                    }
                    match self.next(rest, ended, now, events) {
                        Ok(length) => {
                            rest = &rest[length..];
                            continue;
                        }
                        Err(partial) => {
                            self.state = State::Waiting(partial);
                            break;
                        }
                    }
                }
            };
            rest = &rest[length..];
            if !finished {
                break;
            }
            self.state = State::Ground;
        }
        pending.drain(..pending.len() - rest.len());
        self.pending = pending;
    }

    /// Decodes the first thing in `input` and returns its length.
    fn next(&mut self, input: &[u8], ended: bool, now: Instant, events: &mut Vec<Event>) -> Result<usize, Partial> {
        let (token, length) = scan(input, ended)?;
        let event = match (key_of(&token), token) {
            (Some(key), _) => Some(Event::Key(key)),
            (_, Token::Escape | Token::Ss3(_)) => {
                let (key, length) = self.escape_or_alt(&input[1..], ended)?;
                events.push(Event::Key(key));
                return Ok(1 + length);
            }
            (_, Token::Csi(Sequence { body: b"200", last: b'~' })) => {
                self.state = State::Pasting(OpenPaste::new(now));
                None
            }
            (_, Token::Csi(Sequence { body: b"", last: last @ (b'I' | b'O') })) => Some(Event::Focus(last == b'I')),
            (_, Token::Csi(sequence)) => Mouse::from_csi(&sequence, self.held_button)
                .map(Event::Mouse)
                .or_else(|| Reply::from_csi(&sequence).map(Event::Reply)),
            (_, Token::LegacyMouse(bytes)) => Mouse::from_legacy(bytes, self.held_button).map(Event::Mouse),
            (_, Token::String(introducer, body)) => Reply::from_string(introducer, body).map(Event::Reply),
            (_, Token::Overlong(sequence)) => {
                self.state = State::Skipping(sequence);
                None
            }
            _ => None,
        };
        match event {
            Some(Event::Reply(Reply::KittyFlags(_))) => self.kitty_keys = true,
            Some(Event::Mouse(Mouse { kind: MouseKind::Press(button), .. })) => self.held_button = button,
            _ => {}
        }
        events.extend(event);
        Ok(length)
    }

    /// What an ESC that starts no sequence means, given what follows it, and how much of that it takes in.
    fn escape_or_alt(&self, following: &[u8], ended: bool) -> Result<(Key, usize), Partial> {
        let escape = (plain(KeyCode::Escape), 0);
        let with_alt =
            |key: Key, length| (Key { modifiers: key.modifiers | Modifiers::ALT, alt_is_prefix: true, ..key }, length);
        // Such a terminal has its own way to say Alt+Escape and Alt+Up.
        if following.is_empty() || (following[0] == ESC && self.kitty_keys) {
            return Ok(escape);
        }
        let (token, length) = scan(following, ended)?;
        Ok(match (key_of(&token), token) {
            (_, Token::Csi(sequence)) if sequence.last == b'u' || sequence.body.contains(&b';') => escape,
            // rxvt and the macOS Terminal put ESC before a whole sequence, too.
            (Some(key), _) => with_alt(key, length),
            (_, Token::Escape | Token::Ss3(_)) => with_alt(plain(KeyCode::Escape), 1),
            _ => escape,
        })
    }
}

fn key_of(token: &Token) -> Option<Key> {
    match token {
        Token::Char(c) => Some(key_reports::from_char(*c)),
        Token::Byte(byte) => Some(plain(KeyCode::Byte(*byte))),
        Token::Csi(sequence) => key_reports::from_csi(sequence),
        Token::Ss3(sequence) => key_reports::from_ss3(sequence),
        Token::LinuxFunction(letter) => Some(plain(KeyCode::F(letter - b'A' + 1))),
        _ => None,
    }
}

/// Whether one read starts with a whole SGR mouse report but for its ESC, which nobody can have typed.
fn is_headless_mouse_report(bytes: &[u8]) -> bool {
    let Some(report) = bytes.strip_prefix(b"[<") else { return false };
    let length = report.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b';')).count();
    length >= "0;1;1".len() && matches!(report.get(length), Some(b'M' | b'm'))
}
