//! The form that a row takes in history.
//!
//! ```text
//! flags:u8  cells:u16  [text bytes:u32]  text  [runs]        the bracketed parts only if STYLED
//! ```
//!
//! The text is the cells end to end, markers included, so unpacking needs no Unicode tables and gives back the same
//! cells. A run is its end, a mask, and the words of its pen that changed.

use crate::grid::cell::{CLUSTER, CLUSTER_HEADER, Cell, WIDE, WIDE_CLUSTER};
use crate::grid::row::{Row, Run};
use crate::grid::style::Pen;

const WRAPPED: u8 = 1;
const STYLED: u8 = 1 << 1;
const ASCII: u8 = 1 << 2;

const HEADER_BYTES: usize = 3;
const MAX_RUN_BYTES: usize = 3 + 5 * 4;

#[inline]
pub(crate) fn pack(row: &Row, out: &mut Vec<u8>) {
    let styled = !matches!(row.runs(), [] | [_]) || row.runs().first().is_some_and(|run| run.pen != Pen::default());
    let ascii = Cell::all_ascii(row.cells());
    let flags = (WRAPPED * u8::from(row.wrapped)) | (STYLED * u8::from(styled)) | (ASCII * u8::from(ascii));
    let [low, high] = (row.len() as u16).to_le_bytes();
    out.extend_from_slice(&[flags, low, high]);
    if styled {
        out.extend_from_slice(&[0; 4]);
    }
    let text_start = out.len();
    if ascii {
        out.extend(row.cells().iter().map(|cell| cell.first_byte()));
    } else {
        pack_text(row, out);
    }
    if styled {
        let text_bytes = (out.len() - text_start) as u32;
        out[text_start - 4..text_start].copy_from_slice(&text_bytes.to_le_bytes());
        pack_runs(row.runs(), out);
    }
}

fn pack_text(row: &Row, out: &mut Vec<u8>) {
    let mut at = out.len();
    out.resize(at + row.len() * 4 + row.clusters().len(), 0);
    let text = out.as_mut_slice();
    for &cell in row.cells() {
        if cell.is_stored() {
            let entry = cell.entry(row.clusters());
            text[at..at + entry.len()].copy_from_slice(entry);
            at += entry.len();
        } else {
            // Mixed text defeats branch prediction, so the whole cell is written and only the right part kept.
            let (bytes, len) = cell.bytes();
            text[at..at + 4].copy_from_slice(&bytes);
            at += len;
        }
    }
    out.truncate(at);
}

fn pack_runs(runs: &[Run], out: &mut Vec<u8>) {
    let mut at = out.len();
    out.resize(at + runs.len() * MAX_RUN_BYTES, 0);
    let mut before = Pen::default().words();
    for run in runs {
        let slot = &mut out[at..at + MAX_RUN_BYTES];
        let (words, mut mask, mut len) = (run.pen.words(), 0, 3);
        // Which words change is unpredictable, so each is written and only then kept or not.
        for (index, (word, old)) in words.into_iter().zip(before).enumerate() {
            slot[len..len + 4].copy_from_slice(&word.to_le_bytes());
            mask |= u8::from(word != old) << index;
            len += 4 * usize::from(word != old);
        }
        slot[..2].copy_from_slice(&run.end.to_le_bytes());
        slot[2] = mask;
        before = words;
        at += len;
    }
    out.truncate(at);
}

/// Bytes that `pack` wrote.
#[derive(Clone, Copy)]
pub(crate) struct Packed<'a>(pub &'a [u8]);

impl<'a> Packed<'a> {
    pub fn wrapped(self) -> bool {
        self.0[0] & WRAPPED != 0
    }

    pub fn len(self) -> usize {
        usize::from(u16::from_le_bytes([self.0[1], self.0[2]]))
    }

    /// The text, if each byte of it is one cell.
    pub fn ascii(self) -> Option<&'a str> {
        (self.0[0] & ASCII != 0).then(|| self.parts().0)
    }

    /// Appends the text of every cell.
    pub fn push_text(self, out: &mut String) {
        let mut text = self.parts().0;
        while let Some(marker) = text.bytes().position(|byte| byte < b' ') {
            out.push_str(&text[..marker]);
            text = &text[marker + if text.as_bytes()[marker] == WIDE { 1 } else { CLUSTER_HEADER }..];
        }
        out.push_str(text);
    }

    pub fn unpack(self) -> Row {
        let mut row = Row::default();
        self.unpack_into(&mut row);
        row
    }

    pub fn unpack_into(self, row: &mut Row) {
        let (mut text, runs) = self.parts();
        let pen = Pen::default();
        row.clear();
        row.wrapped = self.wrapped();
        loop {
            let plain = text.bytes().position(|byte| !(b' '..0x80).contains(&byte)).unwrap_or(text.len());
            row.write(row.len(), text[..plain].bytes().map(Cell::ascii), &pen);
            text = &text[plain..];
            let (cell, wide) = match *text.as_bytes() {
                [] => break,
                [marker @ (CLUSTER | WIDE_CLUSTER), len, ..] => {
                    (CLUSTER_HEADER..CLUSTER_HEADER + usize::from(len), marker == WIDE_CLUSTER)
                }
                [WIDE, ..] => (1..text.ceil_char_boundary(2), true),
                _ => (0..text.ceil_char_boundary(1), false),
            };
            row.put(row.len(), &text[cell.clone()], wide, &pen);
            text = &text[cell.end..];
        }
        if !runs.is_empty() {
            row.set_runs(unpack_runs(runs));
        }
    }

    fn parts(self) -> (&'a str, &'a [u8]) {
        let body = &self.0[HEADER_BYTES..];
        let (text, runs) = match body.split_first_chunk().filter(|_| self.0[0] & STYLED != 0) {
            Some((text_bytes, rest)) => rest.split_at(u32::from_le_bytes(*text_bytes) as usize),
            None => (body, &[][..]),
        };
        (std::str::from_utf8(text).expect("packed text is UTF-8"), runs)
    }
}

fn unpack_runs(mut bytes: &[u8]) -> impl Iterator<Item = Run> {
    let mut words = Pen::default().words();
    std::iter::from_fn(move || {
        let (&[low, high, mask], mut rest) = bytes.split_first_chunk()?;
        for (_, word) in words.iter_mut().enumerate().filter(|(index, _)| mask & (1 << index) != 0) {
            let (changed, after) = rest.split_first_chunk()?;
            (*word, rest) = (u32::from_le_bytes(*changed), after);
        }
        bytes = rest;
        Some(Run { end: u16::from_le_bytes([low, high]), pen: Pen::from_words(words) })
    })
}
