//! The G0 to G3 character sets, which give ASCII bytes other meanings such as line drawing.

use serde::{Deserialize, Serialize};

/// What `_` to `~` stand for in the DEC Special Graphics set.
const LINE_DRAWING: [char; 32] = [
    ' ', '◆', '▒', '␉', '␌', '␍', '␊', '°', '±', '␤', '␋', '┘', '┐', '┌', '└', '┼', '⎺', '⎻', '─', '⎼', '⎽', '├', '┤',
    '┴', '┬', '│', '≤', '≥', 'π', '≠', '£', '·',
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Charset {
    #[default]
    Ascii,
    British,
    LineDrawing,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Charsets {
    slots: [Charset; 4],
    locked: u8,
    /// The slot for the next character only.
    single: Option<u8>,
}

impl Charsets {
    pub fn designate(&mut self, slot: u8, name: u8) {
        self.slots[usize::from(slot)] = match name {
            b'0' | b'2' => Charset::LineDrawing,
            b'A' => Charset::British,
            _ => Charset::Ascii,
        };
    }

    pub fn lock(&mut self, slot: u8) {
        self.locked = slot;
    }

    pub fn shift_once(&mut self, slot: u8) {
        self.single = Some(slot);
    }

    /// Whether `translate` would do nothing.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.single.is_none() && self.slots[usize::from(self.locked & 3)] == Charset::Ascii
    }

    pub fn translate(&mut self, c: char) -> char {
        match (self.slots[usize::from(self.single.take().unwrap_or(self.locked))], c) {
            (Charset::LineDrawing, '_'..='~') => LINE_DRAWING[c as usize - '_' as usize],
            (Charset::British, '#') => '£',
            _ => c,
        }
    }
}
