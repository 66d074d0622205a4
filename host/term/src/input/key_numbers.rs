//! The numbers and letters that stand for keys on the wire, shared by the decoder and the encoder.
//!
//! They follow xterm's "PC-style function keys" and <https://sw.kovidgoyal.net/kitty/keyboard-protocol/>.

use super::key::KeyCode::{self, *};

pub const CAPS_LOCK_BIT: u32 = 64;
pub const NUM_LOCK_BIT: u32 = 128;
pub const LAST_FUNCTION_KEY: u8 = 35;

const KITTY_MENU: u32 = 57363;
const KITTY_F13: u32 = 57376;
const KITTY_KEYPAD: u32 = 57399;

/// Keys sent as `CSI 1 ; modifiers LETTER` or `SS3 LETTER`.
pub const LETTERS: &[(KeyCode, u8)] = &[
    (Up, b'A'),
    (Down, b'B'),
    (Right, b'C'),
    (Left, b'D'),
    (Begin, b'E'),
    (End, b'F'),
    (Home, b'H'),
    (F(1), b'P'),
    (F(2), b'Q'),
    (F(3), b'R'),
    (F(4), b'S'),
];

/// Keys sent as `CSI NUMBER ; modifiers ~`, function keys aside.
const TILDES: &[(KeyCode, u32)] =
    &[(Home, 1), (Insert, 2), (Delete, 3), (End, 4), (PageUp, 5), (PageDown, 6), (Home, 7), (End, 8)];

/// The numbers of F1 to F35 in that form. The gaps lie between the groups of keys on a VT220.
const FUNCTION_TILDES: [u32; LAST_FUNCTION_KEY as usize] = [
    11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34, 42, 43, 44, 45, 46, 47, 48, 49, 50,
    51, 52, 53, 54, 55, 56,
];

/// The keypad in kitty's order, each key with its letter after `SS3` in application mode.
pub const KEYPAD: &[(KeyCode, Option<u8>)] = &[
    (Char('0'), Some(b'p')),
    (Char('1'), Some(b'q')),
    (Char('2'), Some(b'r')),
    (Char('3'), Some(b's')),
    (Char('4'), Some(b't')),
    (Char('5'), Some(b'u')),
    (Char('6'), Some(b'v')),
    (Char('7'), Some(b'w')),
    (Char('8'), Some(b'x')),
    (Char('9'), Some(b'y')),
    (Char('.'), Some(b'n')),
    (Char('/'), Some(b'o')),
    (Char('*'), Some(b'j')),
    (Char('-'), Some(b'm')),
    (Char('+'), Some(b'k')),
    (Enter, Some(b'M')),
    (Char('='), Some(b'X')),
    (Char(','), Some(b'l')),
    (Left, None),
    (Right, None),
    (Up, None),
    (Down, None),
    (PageUp, None),
    (PageDown, None),
    (Home, None),
    (End, None),
    (Insert, None),
    (Delete, None),
    (Begin, None),
];

pub fn key_of<T: PartialEq>(table: &[(KeyCode, T)], wanted: T) -> Option<KeyCode> {
    table.iter().find(|(_, value)| *value == wanted).map(|(code, _)| *code)
}

pub fn value_of<T: Copy>(table: &[(KeyCode, T)], wanted: KeyCode) -> Option<T> {
    table.iter().find(|(code, _)| *code == wanted).map(|(_, value)| *value)
}

pub fn key_of_tilde(number: u32) -> Option<KeyCode> {
    key_of(TILDES, number).or_else(|| (1..).zip(FUNCTION_TILDES).find(|(_, n)| *n == number).map(|(f, _)| F(f)))
}

pub fn tilde_of(code: KeyCode) -> Option<u32> {
    match code {
        F(number) => FUNCTION_TILDES.get(usize::from(number).checked_sub(1)?).copied(),
        Menu => tilde_of(F(16)),
        _ => value_of(TILDES, code),
    }
}

/// The key behind the number in `CSI NUMBER u`, and whether it is on the keypad.
pub fn key_of_number(number: u32) -> Option<(KeyCode, bool)> {
    if let Some((code, _)) = number.checked_sub(KITTY_KEYPAD).and_then(|index| KEYPAD.get(index as usize)) {
        return Some((*code, true));
    }
    let code = match number {
        8 | 127 => Backspace,
        9 => Tab,
        13 => Enter,
        27 => Escape,
        KITTY_MENU => Menu,
        KITTY_F13..KITTY_KEYPAD => F((number - KITTY_F13) as u8 + 13),
        57358..=57360 | 57441..=57454 => Modifier(number as u16),
        // The protocol keeps the whole Private Use Area for keys.
        0xe000..=0xf8ff => Other(number as u16),
        _ => Char(char::from_u32(number).filter(|c| !c.is_control())?),
    };
    Some((code, false))
}

/// The number in `CSI NUMBER u`, for the keys that are sent that way.
pub fn number_of(code: KeyCode, keypad: bool) -> Option<u32> {
    if keypad && let Some(index) = KEYPAD.iter().position(|(known, _)| *known == code && code != Begin) {
        return Some(KITTY_KEYPAD + index as u32);
    }
    match code {
        Char(c) => Some(c.into()),
        Backspace => Some(127),
        Tab => Some(9),
        Enter => Some(13),
        Escape => Some(27),
        Menu => Some(KITTY_MENU),
        F(number @ 13..=LAST_FUNCTION_KEY) => Some(KITTY_F13 + u32::from(number - 13)),
        Modifier(number) | Other(number) => Some(number.into()),
        _ => None,
    }
}
