//! Quick scans of pane output for text that can be printed as it is.

/// How many bytes at the start are from space to tilde.
#[inline]
pub(crate) fn ascii_run(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // A byte's top bit ends up set if it is below space, is DEL or had it set. Carries only spoil later bytes.
        let stops = (word.wrapping_sub(ONES * 0x20) | word.wrapping_add(ONES) | word) & (ONES * 0x80);
        if stops != 0 {
            return index * 8 + stops.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| (b' '..=b'~').contains(byte)).count()
}

#[derive(Clone, Copy)]
pub(crate) struct Decoded {
    pub char: char,
    /// Its UTF-8, little-endian.
    pub word: u32,
    pub len: usize,
}

/// The first character, unless it is a control, malformed or cut short.
#[inline(always)]
pub(crate) fn printable(bytes: &[u8]) -> Option<Decoded> {
    let low = |byte: u8| u32::from(byte & 0x3f);
    let decoded = |code: u32, least: u32, bytes: [u8; 4], len: usize| {
        Some(Decoded { char: char::from_u32(code).filter(|_| code >= least)?, word: u32::from_le_bytes(bytes), len })
    };
    match *bytes {
        [a @ b' '..=b'~', ..] => Some(Decoded { char: a.into(), word: a.into(), len: 1 }),
        [a @ 0xe0..=0xef, b @ 0x80..=0xbf, c @ 0x80..=0xbf, ..] => {
            decoded(low(a & 0x0f) << 12 | low(b) << 6 | low(c), 0x800, [a, b, c, 0], 3)
        }
        [a @ 0xc2..=0xdf, b @ 0x80..=0xbf, ..] => decoded(low(a & 0x1f) << 6 | low(b), 0xa0, [a, b, 0, 0], 2),
        [a @ 0xf0..=0xf4, b @ 0x80..=0xbf, c @ 0x80..=0xbf, d @ 0x80..=0xbf, ..] => {
            decoded(low(a & 0x07) << 18 | low(b) << 12 | low(c) << 6 | low(d), 0x10000, [a, b, c, d], 4)
        }
        _ => None,
    }
}

/// `text` without control characters, and no longer than `max_bytes`.
pub(crate) fn sanitized(text: &str, max_bytes: usize) -> String {
    text[..text.floor_char_boundary(max_bytes)].chars().filter(|c| !c.is_control()).collect()
}
