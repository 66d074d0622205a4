//! Which characters share a cell, and how wide that cell is.
//!
//! The answers come from `unicode-segmentation` and `unicode-width`, and are remembered here because asking is slow.
//! There are three departures from them: ASCII always starts a cell, a character of no width always stays with the
//! cell before it, and a cell never narrows as it grows.

use std::cell::Cell;
use std::sync::atomic::{AtomicU8, Ordering};

use unicode_segmentation::GraphemeCursor;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Marks past this are dropped. The longest emoji sequence takes 35 bytes.
pub(crate) const MAX_CLUSTER_BYTES: usize = 64;

/// The columns that `text` takes when printed. Control characters take none.
pub fn text_width(text: &str) -> usize {
    let (mut total, mut width, mut start) = (0, 0, 0);
    for (at, c) in text.char_indices() {
        if c.is_control() {
            width = 0;
        } else if width > 0
            && let Some(joined) = joined_width(&text[start..at + c.len_utf8()], c, width)
        {
            total += joined - width;
            width = joined;
        } else {
            (width, start) = (Class::of(c).width(), at);
            total += width;
        }
    }
    total
}

/// What can be said about a character without seeing its neighbours.
#[derive(Clone, Copy)]
pub(crate) struct Class(u8);

/// Filled on demand, so only the pages of scripts in use take memory. Later planes are rare enough to work out anew.
static CLASSES: [AtomicU8; 0x20000] = [const { AtomicU8::new(0) }; 0x20000];

impl Class {
    const WIDTH: u8 = 3;
    const FOLLOWS: u8 = 1 << 2;
    const LEADS: u8 = 1 << 3;
    const KNOWN: u8 = 1 << 4;
    pub const ASCII: Self = Self(Self::KNOWN | 1);

    #[inline]
    pub fn of(c: char) -> Self {
        match CLASSES.get(c as usize).map_or(0, |class| class.load(Ordering::Relaxed)) {
            0 => Self::work_out(c),
            known => Self(known),
        }
    }

    #[cold]
    fn work_out(c: char) -> Self {
        const SOFT_HYPHEN: char = '\u{ad}';
        const HANGUL_SYLLABLE: char = '가';
        let together = |a: char, b: char| !breaks_before_last(&String::from_iter([a, b]), b);
        // Programs lay text out with `wcwidth`, which gives the soft hyphen a column.
        let width = if c == SOFT_HYPHEN { 1 } else { c.width().unwrap_or(0).min(2) as u8 };
        let follows = width == 0 || together(HANGUL_SYLLABLE, c);
        let leads = follows || together(c, HANGUL_SYLLABLE) || together(c, c);
        let class = Self::KNOWN | width | (Self::FOLLOWS * u8::from(follows)) | (Self::LEADS * u8::from(leads));
        if let Some(slot) = CLASSES.get(c as usize) {
            slot.store(class, Ordering::Relaxed);
        }
        Self(class)
    }

    #[inline]
    pub fn width(self) -> usize {
        usize::from(self.0 & Self::WIDTH)
    }

    /// It may join an ordinary character before it.
    #[inline]
    pub fn follows(self) -> bool {
        self.0 & Self::FOLLOWS != 0
    }

    /// An ordinary character after it may join it.
    #[inline]
    pub fn leads(self) -> bool {
        self.0 & Self::LEADS != 0
    }
}

fn breaks_before_last(text: &str, last: char) -> bool {
    GraphemeCursor::new(text.len() - last.len_utf8(), text.len(), true).is_boundary(text, 0).unwrap_or(true)
}

/// `text` is a cell `width` wide, then the character `last`. Gives the cell's new width, if `last` belongs in it.
#[inline(always)]
pub(crate) fn joined_width(text: &str, last: char, width: usize) -> Option<usize> {
    if last.is_ascii() {
        None
    } else if text.len() > MAX_CLUSTER_BYTES {
        Class::of(last).follows().then_some(width)
    } else {
        recall(text, last).map(|joined| width.max(joined.into()))
    }
}

const RECENT_BITS: u32 = 8;

/// A text of up to 16 bytes, as its two ends and its length.
type Key = (u64, u64, u8);

thread_local! {
    /// Short texts, each with its answer from `measure`.
    static RECENT: [Cell<(Key, Option<u8>)>; 1 << RECENT_BITS] =
        const { [const { Cell::new(((0, 0, 0), None)) }; 1 << RECENT_BITS] };
}

#[inline]
fn recall(text: &str, last: char) -> Option<u8> {
    fn ends<const N: usize>(bytes: &[u8]) -> Option<[[u8; N]; 2]> {
        Some([*bytes.first_chunk()?, *bytes.last_chunk()?]).filter(|_| bytes.len() <= 2 * N)
    }
    let bytes = text.as_bytes();
    let words = ends(bytes)
        .map(|ends| ends.map(u64::from_le_bytes))
        .or_else(|| Some(ends(bytes)?.map(|end| u32::from_le_bytes(end).into())))
        .or_else(|| Some(ends(bytes)?.map(|end| u16::from_le_bytes(end).into())));
    let Some([head, tail]) = words else { return measure(text, last) };
    let key = (head, tail, bytes.len() as u8);
    let hash = (head ^ tail.rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    RECENT.with(|recent| {
        let slot = &recent[(hash >> (64 - RECENT_BITS)) as usize];
        if slot.get().0 != key {
            slot.set((key, measure(text, last)));
        }
        slot.get().1
    })
}

/// The least width of a cell that holds `text`, unless `last` has to start a new one.
#[cold]
fn measure(text: &str, last: char) -> Option<u8> {
    if breaks_before_last(text, last) {
        (Class::of(last).width() == 0).then_some(1)
    } else {
        Some(text.width().min(2) as u8)
    }
}
