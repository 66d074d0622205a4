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
pub(super) const MAX_CLUSTER_BYTES: usize = 64;

/// The columns that `text` takes when printed. Control characters take none.
pub fn text_width(text: &str) -> usize {
    let (mut total, mut width, mut cluster) = (0, 0, Cluster::default());
    for c in text.chars().filter(|c| !c.is_control()) {
        if let Some(joined) = (width > 0).then(|| cluster.join(c, width)).flatten() {
            total += joined - width;
            width = joined;
        } else {
            (width, cluster) = (Class::of(c).width(), Cluster::new(c.encode_utf8(&mut [0; 4])));
            total += width;
        }
    }
    total
}

/// What can be said about a character without seeing its neighbours.
#[derive(Clone, Copy)]
pub(super) struct Class(u8);

/// Filled on demand, so only the pages of scripts in use take memory. Later planes are rare enough to work out anew.
static CLASSES: [AtomicU8; 0x20000] = [const { AtomicU8::new(0) }; 0x20000];

impl Class {
    const WIDTH: u8 = 3;
    const FOLLOWS: u8 = 1 << 2;
    const LEADS: u8 = 1 << 3;
    const KNOWN: u8 = 1 << 4;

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

/// The text of one cell.
#[derive(Clone, Copy)]
pub(super) struct Cluster {
    /// UTF-8 up to `len`, then zeros.
    bytes: [u8; MAX_CLUSTER_BYTES],
    len: usize,
}

impl Default for Cluster {
    fn default() -> Self {
        Self { bytes: [0; MAX_CLUSTER_BYTES], len: 0 }
    }
}

const RECENT_BITS: u32 = 8;

thread_local! {
    /// Short texts, each with its verdict from `Cluster::measure`.
    static RECENT: [Cell<(u128, u8)>; 1 << RECENT_BITS] = const { [const { Cell::new((0, 0)) }; 1 << RECENT_BITS] };
}

impl Cluster {
    #[inline]
    pub fn new(text: &str) -> Self {
        let mut cluster = Self { len: text.len(), ..Self::default() };
        cluster.bytes[..text.len()].copy_from_slice(text.as_bytes());
        cluster
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        // SAFETY: the bytes up to `len` are only ever copied from a `str` or encoded from a `char`, whole.
        unsafe { std::str::from_utf8_unchecked(&self.bytes[..self.len]) }
    }

    /// Adds `c` if it belongs in this cell, which is `width` wide, and gives the new width.
    #[inline]
    pub fn join(&mut self, c: char, width: usize) -> Option<usize> {
        if c.is_ascii() {
            return None;
        }
        let (class, before) = (Class::of(c), self.len);
        if before + c.len_utf8() > MAX_CLUSTER_BYTES {
            return class.follows().then_some(width);
        }
        self.len += c.encode_utf8(&mut self.bytes[before..]).len();
        match self.recall(c) {
            0 if class.width() == 0 => Some(width),
            0 => {
                self.bytes[before..self.len].fill(0);
                self.len = before;
                None
            }
            joined => Some(width.max(joined.into())),
        }
    }

    #[inline]
    fn recall(&self, last: char) -> u8 {
        let Some(key) = self.bytes.first_chunk().filter(|key| self.len <= key.len()) else {
            return self.measure(last);
        };
        let key = u128::from_le_bytes(*key);
        let hash = (key as u64 ^ ((key >> 64) as u64).rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        RECENT.with(|recent| {
            let slot = &recent[(hash >> (64 - RECENT_BITS)) as usize];
            if slot.get().0 != key {
                slot.set((key, self.measure(last)));
            }
            slot.get().1
        })
    }

    /// The width of the text, or 0 if its last character starts a new grapheme.
    #[cold]
    fn measure(&self, last: char) -> u8 {
        let text = self.as_str();
        if breaks_before_last(text, last) { 0 } else { text.width().clamp(1, 2) as u8 }
    }
}
