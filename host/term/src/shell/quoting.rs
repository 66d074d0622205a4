//! Undoing the quoting that shells put on a command line to send it in a mark.

use std::iter::{Copied, Peekable};
use std::slice::Iter;

type Bytes<'a> = Peekable<Copied<Iter<'a, u8>>>;

/// What `printf %q` writes in bash and zsh: backslashes, `'...'` and `$'...'`. No library reads the last of these.
pub(super) fn unquote(text: &str) -> String {
    let (mut bytes, mut out) = (text.as_bytes().iter().copied().peekable(), Vec::new());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => out.extend(bytes.next()),
            b'\'' => out.extend(bytes.by_ref().take_while(|&byte| byte != b'\'')),
            b'$' if bytes.next_if_eq(&b'\'').is_some() => {
                while let Some(byte) = bytes.next().filter(|&byte| byte != b'\'') {
                    out.extend(if byte == b'\\' { escaped(&mut bytes) } else { Some(byte) });
                }
            }
            _ => out.push(byte),
        }
    }
    String::from_utf8_lossy(&out).into_owned()
}

/// OSC 633's form: `\\` and `\xHH`.
pub(super) fn unescape(text: &str) -> String {
    let (mut bytes, mut out) = (text.as_bytes().iter().copied().peekable(), Vec::new());
    while let Some(byte) = bytes.next() {
        let is_escape = byte == b'\\' && matches!(bytes.peek(), Some(b'\\' | b'x'));
        out.extend(if is_escape { escaped(&mut bytes) } else { Some(byte) });
    }
    String::from_utf8_lossy(&out).into_owned()
}

/// The byte meant by what follows a backslash, as in C.
fn escaped(bytes: &mut Bytes) -> Option<u8> {
    if matches!(bytes.peek()?, b'0'..=b'7') {
        return Some(number(bytes, 8, 3));
    }
    Some(match bytes.next()? {
        b'x' => number(bytes, 16, 2),
        b'a' => 0x07,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0b,
        b'f' => 0x0c,
        b'r' => b'\r',
        b'e' | b'E' => 0x1b,
        other => other,
    })
}

fn number(bytes: &mut Bytes, radix: u32, max_digits: usize) -> u8 {
    let digit = |_| char::from(bytes.next_if(|&byte| char::from(byte).is_digit(radix))?).to_digit(radix);
    (0..max_digits).map_while(digit).fold(0, |value, digit| value * radix + digit) as u8
}
