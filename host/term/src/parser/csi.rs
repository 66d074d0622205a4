//! A control sequence, `CSI marker parameters intermediate action`, taken apart.

/// `vte` keeps this many parameters. A sequence with more is ignored.
const MAX_PARAMS: usize = 32;

#[derive(Clone, Debug, Default)]
pub(crate) struct Csi {
    /// One of `<=>?`, or 0.
    pub marker: u8,
    /// This is a byte from space to `/`, or 0 if the sequence has none.
    pub intermediate: u8,
    pub action: u8,
    values: [u16; MAX_PARAMS],
    len: usize,
    /// Bit `n` is set if a colon, rather than a semicolon, follows value `n`.
    colons: u64,
}

impl Csi {
    /// Reads the commonest sequences, which are whole and have no intermediate, from just after `ESC [`. Gives the
    /// number of bytes taken. Everything else is left to `vte`.
    #[inline]
    pub fn scan(&mut self, bytes: &[u8]) -> Option<usize> {
        let marker = bytes.first().copied().filter(|byte| (b'<'..=b'?').contains(byte));
        let (mut at, mut len, mut colons) = (usize::from(marker.is_some()), 0, 0);
        loop {
            let (mut value, start) = (0u32, at);
            let mut byte = *bytes.get(at)?;
            while byte.is_ascii_digit() && at - start < 4 {
                value = value * 10 + u32::from(byte - b'0');
                at += 1;
                byte = *bytes.get(at)?;
            }
            at += 1;
            *self.values.get_mut(len)? = value as u16;
            colons |= u64::from(byte == b':') << len;
            len += 1;
            match byte {
                b':' | b';' => {}
                b'@'..=b'~' => {
                    (self.marker, self.intermediate, self.action) = (marker.unwrap_or(0), 0, byte);
                    (self.len, self.colons) = (len, colons);
                    return Some(at);
                }
                _ => return None,
            }
        }
    }

    pub fn from_vte(params: &vte::Params, intermediates: &[u8], action: char) -> Option<Self> {
        let (marker, intermediate) = match *intermediates {
            [] => (0, 0),
            [marker @ b'<'..=b'?'] => (marker, 0),
            [intermediate] => (0, intermediate),
            [marker @ b'<'..=b'?', intermediate] => (marker, intermediate),
            _ => return None,
        };
        let mut csi = Self { marker, intermediate, action: action as u8, ..Self::default() };
        for group in params {
            csi.values.get_mut(csi.len..csi.len + group.len())?.copy_from_slice(group);
            csi.colons |= ((1 << (group.len() - 1)) - 1) << csi.len;
            csi.len += group.len();
        }
        Some(csi)
    }

    /// There is always at least one; one that was left out is 0.
    #[inline]
    pub fn values(&self) -> &[u16] {
        &self.values[..self.len]
    }

    #[inline]
    pub fn get(&self, index: usize) -> u16 {
        self.values().get(index).copied().unwrap_or(0)
    }

    /// A count, which is 1 if it is left out or 0.
    #[inline]
    pub fn count(&self, index: usize) -> usize {
        self.get(index).max(1).into()
    }

    /// A row or column, counted from 0.
    #[inline]
    pub fn position(&self, index: usize) -> usize {
        self.count(index) - 1
    }

    pub fn four(&self, first: usize) -> [u16; 4] {
        std::array::from_fn(|index| self.get(first + index))
    }

    /// The values that colons attach to the one at `index`.
    #[inline]
    pub fn attached(&self, index: usize) -> &[u16] {
        &self.values[index + 1..][..(self.colons >> index).trailing_ones() as usize]
    }
}
