//! Writes a key in the protocol that a pane asked for: kitty's, xterm's modifyOtherKeys, or legacy.
//!
//! Invariant: a pane never gets a form it did not ask for. Where its protocol cannot say a modifier, the modifier is
//! dropped, as a terminal would: Shift+Enter reaches a plain shell as Enter.

use super::key::{Key, KeyCode, KeyKind, Modifiers};
use super::key_numbers::{CAPS_LOCK_BIT, KEYPAD, LETTERS, NUM_LOCK_BIT, number_of, tilde_of, value_of};
use super::scan::ESC;
use crate::InputModes;

// The kitty keyboard protocol's flags.
const DISAMBIGUATE: u8 = 1;
const EVENT_KINDS: u8 = 2;
const ALTERNATE_KEYS: u8 = 4;
const ALL_KEYS: u8 = 8;
const TEXT: u8 = 16;

/// Appends what the pane should read for `key`, which can be nothing.
pub fn encode_key(key: &Key, modes: &InputModes, out: &mut Vec<u8>) {
    let asked = |flags| modes.kitty_flags & flags != 0;
    if (key.kind == KeyKind::Release && !asked(EVENT_KINDS)) || (key.is_modifier() && !asked(ALL_KEYS)) {
        return;
    }
    let wants_kind = asked(EVENT_KINDS) && key.kind != KeyKind::Press;
    let in_kitty_form = match key.code {
        KeyCode::Byte(_) => false,
        // Control characters, and icons from the range that the protocol keeps for keys, have no number.
        KeyCode::Char(c) if c.is_control() || ('\u{e000}'..='\u{f8ff}').contains(&c) => false,
        _ if asked(ALL_KEYS) => true,
        // These stay as they were, so that `reset` can be typed after a program dies with the protocol on.
        KeyCode::Enter | KeyCode::Tab | KeyCode::Backspace if key.modifiers.is_empty() && !key.keypad => false,
        _ => wants_kind || asked(DISAMBIGUATE),
    };
    match key.text() {
        Some(text) if in_kitty_form && !asked(ALL_KEYS) => out.extend(text.bytes()),
        _ if in_kitty_form => kitty(key, modes.kitty_flags, out),
        _ if key.kind == KeyKind::Release => {}
        _ => xterm(key, modes, out),
    }
}

/// Appends a focus report, if the pane asked for them.
pub fn encode_focus(focused: bool, modes: &InputModes, out: &mut Vec<u8>) {
    if modes.focus_events {
        out.extend(if focused { b"\x1b[I" } else { b"\x1b[O" });
    }
}

/// `CSI key:shifted:base ; modifiers:kind ; text u`, leaving out each part that has its default.
fn kitty(key: &Key, flags: u8, out: &mut Vec<u8>) {
    // `CSI R` would read as a cursor report.
    let letter = value_of(LETTERS, key.code).filter(|_| key.code != KeyCode::F(3));
    let (mut number, last) = match (number_of(key.code, key.keypad), letter, tilde_of(key.code)) {
        (Some(number), ..) => (number.to_string(), 'u'),
        (_, Some(letter), _) => ("1".into(), letter.into()),
        (.., Some(number)) => (number.to_string(), '~'),
        _ => return,
    };
    let decimal = |c: char| u32::from(c).to_string();
    if flags & ALTERNATE_KEYS != 0 && last == 'u' {
        let is_shifted = |c: &char| key.modifiers.contains(Modifiers::SHIFT) && key.code != KeyCode::Char(*c);
        let [shifted, base] = [key.shifted.filter(is_shifted), key.base_layout].map(|c| c.map(decimal));
        number += format!(":{}:{}", shifted.unwrap_or_default(), base.unwrap_or_default()).trim_end_matches(':');
    }

    let locks = u32::from(key.caps_lock) * CAPS_LOCK_BIT + u32::from(key.num_lock) * NUM_LOCK_BIT;
    let modifiers = match (1 + u32::from(key.modifiers.bits()) + locks, key.kind) {
        (value, KeyKind::Repeat) if flags & EVENT_KINDS != 0 => format!("{value}:2"),
        (value, KeyKind::Release) => format!("{value}:3"),
        (1, _) => String::new(),
        (value, _) => value.to_string(),
    };
    let text = key.text().filter(|_| flags & TEXT != 0).unwrap_or_default();
    let text = text.chars().map(decimal).collect::<Vec<_>>().join(":");

    let fields = format!("{number};{modifiers};{text}");
    let fields = fields.trim_end_matches(';');
    out.extend(format!("\x1b[{}{last}", if fields == "1" { "" } else { fields }).bytes());
}

fn xterm(key: &Key, modes: &InputModes, out: &mut Vec<u8>) {
    let mut modifiers = key.modifiers - Modifiers::META - Modifiers::HYPER;
    if key.modifiers.contains(Modifiers::META) {
        modifiers |= Modifiers::ALT;
    }
    let parameter = 1 + modifiers.bits();

    // As in xterm, Num Lock overrides the application keypad.
    if key.keypad
        && modes.application_keypad
        && !key.num_lock
        && modifiers.is_empty()
        && let Some(Some(letter)) = value_of(KEYPAD, key.code)
    {
        out.extend([ESC, b'O', letter]);
    } else if let Some(letter) = value_of(LETTERS, key.code) {
        if !modifiers.is_empty() {
            out.extend(format!("\x1b[1;{parameter}{}", char::from(letter)).bytes());
        } else if modes.application_cursor || matches!(key.code, KeyCode::F(_)) {
            out.extend([ESC, b'O', letter]);
        } else {
            out.extend([ESC, b'[', letter]);
        }
    } else if let Some(number) = tilde_of(key.code) {
        let modifiers = if modifiers.is_empty() { String::new() } else { format!(";{parameter}") };
        out.extend(format!("\x1b[{number}{modifiers}~").bytes());
    } else if let Some(number) = other_key_number(key, modifiers, modes.modify_other_keys) {
        out.extend(format!("\x1b[27;{parameter};{number}~").bytes());
    } else if !key.modifiers.intersects(Modifiers::SUPER | Modifiers::HYPER) {
        // Cmd+K that the outer terminal did not take must not type a `k`.
        legacy(key, modifiers, modes, out);
    }
}

/// The key's number, if modifyOtherKeys at this level reports it. Level 1 reports only keys that have no well-known
/// legacy form; level 2 reports all modified keys. Shifted text and Shift+Tab are never ambiguous, and stay.
fn other_key_number(key: &Key, modifiers: Modifiers, level: u8) -> Option<u32> {
    let ctrl = modifiers.contains(Modifiers::CTRL);
    let character = if ctrl { key.latin_character() } else { key.character() };
    let reported = match (level, key.code) {
        (0, _) | (_, KeyCode::Modifier(_) | KeyCode::Other(_)) => false,
        _ if modifiers.is_empty() => false,
        // Passed on as it came, for the program to read either way.
        (_, KeyCode::Char(_)) if key.alt_is_prefix => false,
        (1, KeyCode::Char(' ')) if modifiers == Modifiers::SHIFT => false,
        (_, KeyCode::Char(_) | KeyCode::Tab) if modifiers == Modifiers::SHIFT => character == Some(' '),
        _ if level > 1 || modifiers.contains(Modifiers::SUPER) => true,
        (_, KeyCode::Char(_)) => ctrl && character.and_then(control_byte).is_none(),
        (_, KeyCode::Enter) => modifiers != Modifiers::ALT,
        (_, KeyCode::Tab) => ctrl,
        _ => false,
    };
    character.map(u32::from).or_else(|| number_of(key.code, false)).filter(|_| reported)
}

fn legacy(key: &Key, modifiers: Modifiers, modes: &InputModes, out: &mut Vec<u8>) {
    let ctrl = modifiers.contains(Modifiers::CTRL);
    let mut buffer = [0; 4];
    let bytes: &[u8] = match key.code {
        KeyCode::Enter if modes.newline => b"\r\n",
        KeyCode::Enter => b"\r",
        KeyCode::Tab if modifiers.contains(Modifiers::SHIFT) => b"\x1b[Z",
        KeyCode::Tab => b"\t",
        KeyCode::Backspace if ctrl != modes.backarrow_sends_bs => b"\x08",
        KeyCode::Backspace => b"\x7f",
        KeyCode::Escape => b"\x1b",
        KeyCode::Byte(byte) => &[byte],
        _ => match (key.latin_character().filter(|_| ctrl).and_then(control_byte), &key.reported_text) {
            (Some(byte), _) => &[byte],
            (_, Some(text)) => text.as_bytes(),
            _ => key.character().map_or(&[], |c| c.encode_utf8(&mut buffer).as_bytes()),
        },
    };
    if modifiers.contains(Modifiers::ALT) && !bytes.is_empty() {
        out.push(ESC);
    }
    out.extend_from_slice(bytes);
}

/// What Ctrl makes of a character on a VT220, and of `-` and `/` by long habit.
fn control_byte(c: char) -> Option<u8> {
    match c {
        ' ' | '2' => Some(0),
        '3'..='7' => Some(c as u8 - b'3' + ESC),
        '8' | '?' => Some(0x7f),
        '-' | '/' => Some(0x1f),
        '@'..='~' => Some(c as u8 & 0x1f),
        _ => None,
    }
}
