//! Reads a key from a character or a sequence, in the dialects of xterm, kitty, rxvt and the Linux console.

use super::key::{Key, KeyCode, KeyKind, Modifiers, capital_letter};
use super::key_numbers::{CAPS_LOCK_BIT, KEYPAD, LETTERS, NUM_LOCK_BIT, key_of, key_of_number, key_of_tilde};
use super::scan::{Parameters, Sequence};

/// A control byte stands for several keys. Each is read as the one that encodes back to that byte.
pub fn from_char(c: char) -> Key {
    let (code, modifiers) = match c {
        '\r' => (KeyCode::Enter, Modifiers::empty()),
        '\t' => (KeyCode::Tab, Modifiers::empty()),
        '\x1b' => (KeyCode::Escape, Modifiers::empty()),
        '\x7f' => (KeyCode::Backspace, Modifiers::empty()),
        '\0' => (KeyCode::Char(' '), Modifiers::CTRL),
        '\x01'..='\x1f' => (KeyCode::Char(char::from(c as u8 + 0x40).to_ascii_lowercase()), Modifiers::CTRL),
        _ => (KeyCode::Char(c), Modifiers::empty()),
    };
    Key::new(code, modifiers)
}

pub fn from_ss3(sequence: &Sequence) -> Option<Key> {
    let parameters = Parameters::parse(sequence.body)?;
    let mut key = match sequence.last {
        letter @ b'a'..=b'd' => Key::new(key_of(LETTERS, letter.to_ascii_uppercase())?, Modifiers::CTRL),
        letter => match key_of(KEYPAD, Some(letter)) {
            Some(code) => Key { keypad: true, ..plain(code) },
            None => plain(key_of(LETTERS, letter)?),
        },
    };
    add_modifiers(&mut key, &parameters, parameters.count().saturating_sub(1))?;
    Some(key)
}

pub fn from_csi(sequence: &Sequence) -> Option<Key> {
    let parameters = Parameters::parse(sequence.body)?;
    let number = parameters.get(0);
    let mut key = match (sequence.last, number) {
        (b'u', Some(_)) | (b'~', Some(57427)) => from_kitty(&parameters)?,
        (b'~', Some(27)) => return from_modify_other_keys(&parameters),
        (b'~', Some(number)) => plain(key_of_tilde(number)?),
        (b'$', Some(number)) => Key::new(key_of_tilde(number)?, Modifiers::SHIFT),
        (b'^', Some(number)) => Key::new(key_of_tilde(number)?, Modifiers::CTRL),
        (b'@', Some(number)) => Key::new(key_of_tilde(number)?, Modifiers::CTRL | Modifiers::SHIFT),
        (b'Z', None | Some(1)) => Key::new(KeyCode::Tab, Modifiers::SHIFT),
        (b'G', None) => plain(KeyCode::Begin),
        (letter @ b'a'..=b'd', None) => Key::new(key_of(LETTERS, letter.to_ascii_uppercase())?, Modifiers::SHIFT),
        // F3 with modifiers looks like a cursor report for the first row.
        (b'R', Some(1)) if !matches!(parameters.get(1), Some(2..=16)) => return None,
        (letter, None | Some(1)) => plain(key_of(LETTERS, letter)?),
        _ => return None,
    };
    add_modifiers(&mut key, &parameters, 1)?;
    Some(key)
}

/// `CSI key:shifted:base ; modifiers:kind ; text u`
fn from_kitty(parameters: &Parameters) -> Option<Key> {
    let printable = |number: Option<u32>| char::from_u32(number?).filter(|c| !c.is_control());
    let text: String = parameters.parts(2).filter_map(printable).collect();
    let (code, keypad) = match parameters.get(0)? {
        // Text that no key stands behind, as from an input method.
        0 => (KeyCode::Char(text.chars().next()?), false),
        number => key_of_number(number)?,
    };
    let mut key = Key { keypad, ..plain(code) };
    key.shifted = printable(parameters.part(0, 1)).or(key.shifted);
    key.base_layout = printable(parameters.part(0, 2));
    key.reported_text = (!text.is_empty()).then_some(text);
    Some(key)
}

/// `CSI 27 ; modifiers ; character ~`, where the character is already shifted.
fn from_modify_other_keys(parameters: &Parameters) -> Option<Key> {
    let (code, keypad) = key_of_number(parameters.get(2)?)?;
    let mut key = Key { keypad, ..plain(code) };
    // A capital with no Shift among the modifiers comes from Caps Lock.
    key.caps_lock = key.shifted.take().is_some();
    key.modifiers = Modifiers::empty();
    add_modifiers(&mut key, parameters, 1)?;
    if let KeyCode::Char(c) = code
        && key.modifiers.contains(Modifiers::SHIFT)
    {
        key.shifted = Some(capital_letter(c));
        key.caps_lock = false;
    }
    Some(key)
}

fn add_modifiers(key: &mut Key, parameters: &Parameters, field: usize) -> Option<()> {
    let bits = parameters.get(field).unwrap_or(1).saturating_sub(1);
    key.modifiers |= Modifiers::from_bits_truncate(u8::try_from(bits).ok()?);
    key.caps_lock |= bits & CAPS_LOCK_BIT != 0;
    key.num_lock = bits & NUM_LOCK_BIT != 0;
    key.kind = match parameters.part(field, 1) {
        None | Some(1) => KeyKind::Press,
        Some(2) => KeyKind::Repeat,
        Some(3) => KeyKind::Release,
        Some(_) => return None,
    };
    Some(())
}

pub fn plain(code: KeyCode) -> Key {
    Key::new(code, Modifiers::empty())
}
