//! Cuts a client's input into lines, however it arrives. No I/O.

/// Far above any tool's arguments.
pub const MAX_LINE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
    /// The rest of this line is dropped.
    is_too_long: bool,
}

impl Lines {
    /// The lines that `bytes` completes, blank ones left out. `None` stands for one that has grown too long.
    pub fn take(&mut self, bytes: &[u8]) -> Vec<Option<Vec<u8>>> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if !self.is_too_long {
                self.unfinished.extend(piece);
            }
            if self.unfinished.len() > MAX_LINE_BYTES {
                *self = Self { unfinished: Vec::new(), is_too_long: true };
                lines.push(None);
            }
            if piece.ends_with(b"\n") {
                let line = std::mem::take(self).unfinished;
                let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
                lines.extend((!line.is_empty()).then(|| Some(line.to_vec())));
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_however_the_input_is_cut() {
        let input = format!("\u{feff}é\r\n\n{}\nlast\nunfinished", "x".repeat(2 * MAX_LINE_BYTES));
        for size in [1, 7, 65_536, input.len()] {
            let mut lines = Lines::default();
            let found: Vec<_> = input.as_bytes().chunks(size).flat_map(|piece| lines.take(piece)).collect();
            assert_eq!(found, [Some("é".into()), None, Some("last".into())], "{size}");
        }
    }
}
