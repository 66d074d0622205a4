//! Stands between another machine and the person's terminal, some of which read files, run programs or give away the
//! clipboard when a sequence asks them to.
//!
//! Invariant: only text and whole sequences that are listed here come out, however the input is split.

use regex::Regex;

/// This is more than the largest copy takes in Base64.
const MAX_SEQUENCE_BYTES: usize = 48 << 20;

const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;

/// A command's output may set styles and redraw the present line.
const FOR_TEXT: &str = r"\[[0-9;:]{0,99}m|\[[0-2]?K";

/// These are all the other sequences that a lockpane server sends, apart from links and the clipboard.
const FOR_SCREEN: [&str; 5] = [
    r"\[[0-9;]{0,11}[A-HJX]|\[[0-6] q",
    r"\[\?(7|25|1000|1002|1003|1004|1006|1049|2004|2026|2031)[hl]",
    r"\[(>4(;2)?m|>5u|=[0-9]{1,2};1u|22;0t|\?u|\?2026\$p|16t|c)",
    r"\](4;[0-9]{1,2}|1[0-2]);\?",
    r"\](2;|9;lockpane: |99;;lockpane: |777;notify;lockpane;)[^\x00]*",
];

/// A link may not use `file:`, which would mean a file on this machine.
const LINK: &str = r"\]8;(id=[^;:]*)?;((?i-u:https?://|mailto:)[^\x00]*)?";
const LINK_END: &[u8] = b"\x1b]8;;\x1b\\";

/// The clipboard may be written but not read, so `?` is left out.
const CLIPBOARD: &str = r"\]52;[cpqs0-7]*;[A-Za-z0-9+/=]*";

pub struct OutputFilter {
    allowed: Regex,
    /// The unfinished character or sequence.
    held: Vec<u8>,
    /// This has an effect only on a filter for a screen.
    pub lets_clipboard_through: bool,
    is_for_screen: bool,
}

impl OutputFilter {
    pub fn for_text() -> Self {
        Self::new(&[FOR_TEXT], false)
    }

    pub fn for_screen() -> Self {
        Self::new(&[&FOR_SCREEN[..], &[FOR_TEXT, LINK, CLIPBOARD]].concat(), true)
    }

    fn new(patterns: &[&str], is_for_screen: bool) -> Self {
        let allowed = Regex::new(&format!("^(?:{})$", patterns.join("|"))).expect("the patterns are fixed");
        Self { allowed, held: Vec::new(), lets_clipboard_through: false, is_for_screen }
    }

    pub fn apply(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(bytes.len());
        bytes.iter().for_each(|&byte| self.take(byte, &mut out));
        out
    }

    fn take(&mut self, byte: u8, out: &mut Vec<u8>) {
        match (&self.held[..], byte) {
            ([], b' '..=b'~' | b'\n' | b'\r' | b'\t' | BEL) => out.push(byte),
            ([], ESC | 0xc2..) => self.held.push(byte),
            ([], _) => {}

            ([ESC], b'[' | b']') | ([ESC, b'[', ..], b' '..=b'?') => self.hold(byte),
            ([ESC, b'[', ..], b'@'..=b'~') => {
                self.held.push(byte);
                self.release(b"", out);
            }
            ([ESC, b']', .., ESC], b'\\') => {
                self.held.pop();
                self.release(b"\x1b\\", out);
            }
            ([ESC, b']', .., ESC], _) => {
                self.held.truncate(1);
                self.take(byte, out);
            }
            ([ESC, b']', ..], BEL) => self.release(&[BEL], out),
            ([ESC, b']', ..], ESC | b' '..) => self.hold(byte),

            ([0xc2..=0xff, ..], 0x80..0xc0) => {
                self.held.push(byte);
                match str::from_utf8(&self.held) {
                    Err(error) if error.error_len().is_none() => return,
                    Ok(text) if !text.contains(char::is_control) => out.extend_from_slice(&self.held),
                    _ => {}
                }
                self.held.clear();
            }
            // Without its start, the rest of any other sequence is harmless text.
            _ => {
                self.held.clear();
                self.take(byte, out);
            }
        }
    }

    fn hold(&mut self, byte: u8) {
        if self.held.len() < MAX_SEQUENCE_BYTES { self.held.push(byte) } else { self.held = Vec::new() }
    }

    fn release(&mut self, terminator: &[u8], out: &mut Vec<u8>) {
        let sequence = std::mem::take(&mut self.held);
        let body = str::from_utf8(&sequence[1..]).ok().filter(|body| !body.contains(char::is_control));
        let is_wanted = self.lets_clipboard_through || !sequence.starts_with(b"\x1b]52;");
        if is_wanted && body.is_some_and(|body| self.allowed.is_match(body)) {
            out.extend_from_slice(&sequence);
            out.extend_from_slice(terminator);
        } else if self.is_for_screen && sequence.starts_with(b"\x1b]8;") {
            // A link that is dropped must still end the one before it, or its text would join that link.
            out.extend_from_slice(LINK_END);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_draws_gets_through_however_it_is_split() {
        let kept = |text| (text, text);
        let cases = [
            kept("a é 编 👩‍💻\r\n^[3;7H^[0;1;38;2;1;2;3;4:3m^[2X^[K^[5 q^[?25h^[?2026$p^[=5;1u^[c\x07"),
            kept("^]2;a title^\\^]11;?^\\^]9;lockpane: done^\\^]8;id=1-a;HTTPS://a.test/é^\\^]8;;^\\^]52;c;aGk=\x07"),
            ("^]52;c;?\x07^]52;c;?^\\", ""),
            ("^]1337;File=name=YQ==:YQ==\x07^]5113;ac=send^\\^]7;file:///etc\x07^]9;7;calc\x07^]11;#fff\x07", ""),
            ("^[21t^[8;1;1t^[5i^[?1005h^[?25;1005h^[1*y\x05\x0e\x1c", ""),
            ("^]8;;file:///etc/passwd^\\a^]8;;x-run:a\x07", "^]8;;^\\a^]8;;^\\"),
            ("^P$qm^\\^_Gt=f;L2V0Yw==^\\^c", "P$qm\\_Gt=f;L2V0Yw==\\c"),
            ("\u{9d}52;c;?\u{9c}^]2;a\u{9c}\u{9d}52;c;?\x07", "52;c;?"),
            ("^]2;a^]52;c;?\x07^[1^]52;c;?\x07^^[mb", "^[mb"),
        ];
        for (sent, expected) in cases.map(|(sent, kept)| (sent.replace('^', "\x1b"), kept.replace('^', "\x1b"))) {
            for step in [1, 2, 3, usize::MAX] {
                let mut filter = OutputFilter { lets_clipboard_through: true, ..OutputFilter::for_screen() };
                let out: Vec<u8> = sent.as_bytes().chunks(step).flat_map(|chunk| filter.apply(chunk)).collect();
                assert_eq!(String::from_utf8(out).unwrap(), expected, "{sent:?} in steps of {step}");
            }
        }
    }

    #[test]
    fn a_commands_output_can_be_styled_and_no_more() {
        let sent = b"\x1b[1ma\x1b[m\x1b[2J\x1b]2;t\x07\x1b]52;c;aGk=\x07\x9b\xc2\x1b[c\xe7\xbcb\n";
        assert_eq!(OutputFilter::for_text().apply(sent), b"\x1b[1ma\x1b[mb\n");
    }
}
