//! One cell's text in four bytes, which are also its form in history, so that packing a row is little more than a copy.
//!
//! ```text
//! UTF-8                          a narrow character
//! WIDE UTF-8                     a wide character of up to three bytes
//! CLUSTER|WIDE_CLUSTER offset    anything longer, stored elsewhere as: the same marker, a length byte, UTF-8
//! (nothing)                      the right half of a wide cell
//! ```
//!
//! Invariant: text holds no control character, so a marker cannot be mistaken for it.

pub(crate) const WIDE: u8 = 1;
pub(crate) const CLUSTER: u8 = 2;
pub(crate) const WIDE_CLUSTER: u8 = CLUSTER | WIDE;
/// The marker and length before a cluster's text.
pub(crate) const CLUSTER_HEADER: usize = 2;

/// This bit is set in every cluster's cell, so that one at offset 0 does not pass for ASCII.
const NOT_ASCII: u32 = 1 << 31;

/// The bytes are little-endian, and padded with zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cell(u32);

impl Cell {
    pub const BLANK: Self = Self(b' ' as u32);
    pub const SPACER: Self = Self(0);

    #[inline]
    pub fn ascii(byte: u8) -> Self {
        Self(byte.into())
    }

    /// The character whose UTF-8 is in `word`, if it fits.
    #[inline]
    pub fn inline(word: u32, wide: bool) -> Option<Self> {
        let wide = u32::from(wide);
        (wide * (word >> 24) == 0).then_some(Self(word << (8 * wide) | wide))
    }

    pub fn from_char(c: char, wide: bool) -> Option<Self> {
        let mut bytes = [0; 4];
        c.encode_utf8(&mut bytes);
        Self::inline(u32::from_le_bytes(bytes), wide)
    }

    /// Appends `text` to `store`, and refers to it there.
    #[inline]
    pub fn stored(text: &str, wide: bool, store: &mut String) -> Self {
        let (marker, offset) = (CLUSTER | u8::from(wide), store.len() as u32);
        store.push(marker.into());
        store.push((text.len() as u8 & 0x7f).into());
        store.push_str(text);
        Self(NOT_ASCII | offset << 8 | u32::from(marker))
    }

    /// It has no early exit, so that it is vectorised.
    #[inline]
    pub fn all_ascii(cells: &[Self]) -> bool {
        cells.iter().fold(0, |bits, cell| bits | cell.0) < 0x80
    }

    #[inline]
    pub fn as_ascii(self) -> Option<char> {
        (1..0x80).contains(&self.0).then_some(char::from(self.first_byte() & 0x7f))
    }

    #[inline]
    pub fn first_byte(self) -> u8 {
        self.0 as u8
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        self.first_byte() | CLUSTER == WIDE_CLUSTER
    }

    #[inline]
    pub fn is_stored(self) -> bool {
        self.first_byte() | WIDE == WIDE_CLUSTER
    }

    #[inline]
    pub fn width(self) -> usize {
        1 + usize::from(self.is_wide())
    }

    /// Gives the bytes of a cell that is not stored, and how many of them count.
    #[inline]
    pub fn bytes(self) -> ([u8; 4], usize) {
        // Counting from this end is several times quicker on x86-64.
        (self.0.to_le_bytes(), 4 - self.0.swap_bytes().trailing_zeros() as usize / 8)
    }

    /// Gives the header and text of a stored cell.
    #[inline]
    pub fn entry(self, store: &str) -> &[u8] {
        let entry = &store.as_bytes()[self.offset()..];
        &entry[..CLUSTER_HEADER + usize::from(entry[1])]
    }

    #[inline]
    pub fn text<'a>(self, store: &'a str, buffer: &'a mut [u8; 4]) -> &'a str {
        if let Some(c) = self.as_ascii() {
            c.encode_utf8(buffer)
        } else if self.is_stored() {
            &store[self.offset() + CLUSTER_HEADER..self.offset() + self.entry(store).len()]
        } else {
            let len;
            (*buffer, len) = self.bytes();
            std::str::from_utf8(&buffer[usize::from(self.is_wide())..len]).expect("a cell holds one whole character")
        }
    }

    #[inline]
    fn offset(self) -> usize {
        ((self.0 & !NOT_ASCII) >> 8) as usize
    }
}
