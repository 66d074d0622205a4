//! Keys as bindings name them.
//!
//! Invariant: a key gives the same chord in every protocol. Keys that a legacy terminal sends as one byte therefore
//! share a chord: `C-i` is `Tab`, `C-m` is `Enter`, `C-[` is `Escape`, `C-@` is `C-Space` and `C-/` is `C-_`.
//! Panes lose nothing by this, because they are sent the [`Key`].

use std::fmt;
use std::str::FromStr;

use super::key::{Key, KeyCode, Modifiers, capital_letter, only, small_letter};
use super::key_numbers::{KEYPAD, LAST_FUNCTION_KEY};

/// A key normalised for binding. Shift is part of a character (`%`, `M-A`), except in `C-S-a` and `S-Space`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Chord {
    pub code: KeyCode,
    pub modifiers: Modifiers,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a key: write one character or a name such as Enter, Escape, Space, Tab, BSpace, Up, PageDown or F5, \
     after any of C- (Ctrl), M- (Alt) and S- (Shift)"
)]
pub struct ParseChordError(String);

/// tmux's names. The first for each key is the one displayed.
const NAMES: &[(&str, KeyCode)] = &[
    ("Enter", KeyCode::Enter),
    ("Tab", KeyCode::Tab),
    ("BSpace", KeyCode::Backspace),
    ("Escape", KeyCode::Escape),
    ("Space", KeyCode::Char(' ')),
    ("Up", KeyCode::Up),
    ("Down", KeyCode::Down),
    ("Left", KeyCode::Left),
    ("Right", KeyCode::Right),
    ("Home", KeyCode::Home),
    ("End", KeyCode::End),
    ("PageUp", KeyCode::PageUp),
    ("PPage", KeyCode::PageUp),
    ("PgUp", KeyCode::PageUp),
    ("PageDown", KeyCode::PageDown),
    ("NPage", KeyCode::PageDown),
    ("PgDn", KeyCode::PageDown),
    ("Insert", KeyCode::Insert),
    ("IC", KeyCode::Insert),
    ("Delete", KeyCode::Delete),
    ("DC", KeyCode::Delete),
    ("KPEnter", KeyCode::Keypad('\r')),
];

/// Names for config files only: `send-keys return` must type the word.
const LENIENT_NAMES: &[(&str, KeyCode)] = &[
    ("Begin", KeyCode::Begin),
    ("Menu", KeyCode::Menu),
    ("Esc", KeyCode::Escape),
    ("Return", KeyCode::Enter),
    ("Backspace", KeyCode::Backspace),
    ("Del", KeyCode::Delete),
    ("Ins", KeyCode::Insert),
    ("PgDown", KeyCode::PageDown),
    ("Plus", KeyCode::Char('+')),
    ("Minus", KeyCode::Char('-')),
];

const PREFIXES: &[(&str, Modifiers)] =
    &[("C-", Modifiers::CTRL), ("M-", Modifiers::ALT), ("S-", Modifiers::SHIFT), ("^", Modifiers::CTRL)];

/// Each is followed by `-` or `+`.
const LENIENT_PREFIXES: &[(&str, Modifiers)] = &[
    ("c", Modifiers::CTRL),
    ("ctrl", Modifiers::CTRL),
    ("control", Modifiers::CTRL),
    ("m", Modifiers::ALT),
    ("alt", Modifiers::ALT),
    ("meta", Modifiers::ALT),
    ("opt", Modifiers::ALT),
    ("option", Modifiers::ALT),
    ("s", Modifiers::SHIFT),
    ("shift", Modifiers::SHIFT),
    ("super", Modifiers::SUPER),
    ("cmd", Modifiers::SUPER),
    ("hyper", Modifiers::HYPER),
];

impl Key {
    /// The chord that bindings are looked up by. A release has the chord of its press, so check `kind` too.
    pub fn chord(&self) -> Chord {
        let mut modifiers = self.modifiers;
        if modifiers.contains(Modifiers::META) {
            modifiers = (modifiers - Modifiers::META) | Modifiers::ALT;
        }
        let character = if self.is_shortcut() {
            self.latin_character()
        } else {
            self.reported_text.as_ref().and_then(|text| only(text.chars())).or_else(|| self.character())
        };
        let Some(character) = character else { return Chord { code: self.code, modifiers } };

        let ctrl = modifiers.contains(Modifiers::CTRL);
        let is_letter = small_letter(character) != capital_letter(character);
        if character != ' ' && !(ctrl && is_letter) {
            modifiers -= Modifiers::SHIFT;
        }
        if !ctrl {
            return Chord { code: KeyCode::Char(character), modifiers };
        }
        let shift = modifiers.contains(Modifiers::SHIFT);
        let (code, modifiers) = match small_letter(character) {
            'i' if !shift => (KeyCode::Tab, modifiers - Modifiers::CTRL),
            'm' if !shift => (KeyCode::Enter, modifiers - Modifiers::CTRL),
            '[' => (KeyCode::Escape, modifiers - Modifiers::CTRL),
            '@' => (KeyCode::Char(' '), modifiers),
            '/' => (KeyCode::Char('_'), modifiers),
            other => (KeyCode::Char(other), modifiers),
        };
        Chord { code, modifiers }
    }
}

impl From<Chord> for Key {
    fn from(chord: Chord) -> Self {
        Key::new(chord.code, chord.modifiers)
    }
}

impl Chord {
    /// Reads a key from a config file: tmux's names, and also `ctrl+b`, `Ctrl-b`, `Esc` or `super+k`.
    /// A keypad name gives the chord of the ordinary key, as pressing it does.
    pub fn parse_lenient(name: &str) -> Result<Self, ParseChordError> {
        let trimmed = if name == " " { name } else { name.trim() };
        parse(trimmed, true).map(|chord| Key::from(chord).chord()).ok_or_else(|| ParseChordError(name.into()))
    }
}

/// Takes only tmux's names, so that `send-keys` can treat every other word as text.
impl FromStr for Chord {
    type Err = ParseChordError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        parse(name, false).ok_or_else(|| ParseChordError(name.into()))
    }
}

fn parse(mut name: &str, lenient: bool) -> Option<Chord> {
    let mut modifiers = Modifiers::empty();
    while let Some((modifier, rest)) = split_modifier(name, lenient) {
        modifiers |= modifier;
        name = rest;
    }
    let code = match only(name.chars()) {
        Some(c) if c.is_control() => return None,
        // `C-B` is how many people write Ctrl-b.
        Some(c) if modifiers.contains(Modifiers::CTRL) => KeyCode::Char(small_letter(c)),
        Some(c) => KeyCode::Char(c),
        None if name.eq_ignore_ascii_case("BTab") => {
            modifiers |= Modifiers::SHIFT;
            KeyCode::Tab
        }
        None => named_key(name, lenient)?,
    };
    Some(match code {
        KeyCode::Keypad(_) => Chord { code, modifiers },
        _ => Key::new(code, modifiers).chord(),
    })
}

fn split_modifier(name: &str, lenient: bool) -> Option<(Modifiers, &str)> {
    let strict = PREFIXES.iter().filter_map(|&(prefix, modifier)| Some((modifier, strip_prefix(name, prefix)?)));
    let spelled_out = LENIENT_PREFIXES.iter().filter(|_| lenient).filter_map(|&(prefix, modifier)| {
        Some((modifier, strip_prefix(name, prefix)?.trim_start().strip_prefix(['-', '+'])?.trim_start()))
    });
    strict.chain(spelled_out).find(|(_, rest)| !rest.is_empty())
}

fn named_key(name: &str, lenient: bool) -> Option<KeyCode> {
    let mut names = NAMES.iter().chain(LENIENT_NAMES.iter().filter(|_| lenient));
    if let Some(&(_, code)) = names.find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        return Some(code);
    }
    if let Some(label) = strip_prefix(name, "KP") {
        let label = only(label.chars())?;
        return KEYPAD.iter().any(|&(code, _)| code == KeyCode::Char(label)).then_some(KeyCode::Keypad(label));
    }
    let number = strip_prefix(name, "F")?;
    let last = if lenient { LAST_FUNCTION_KEY } else { 12 };
    (1..=last).find(|n| n.to_string() == number).map(KeyCode::F)
}

fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then_some(rest)
}

impl fmt::Display for Chord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ORDER: [(&str, Modifiers); 5] = [
            ("Hyper-", Modifiers::HYPER),
            ("Super-", Modifiers::SUPER),
            ("C-", Modifiers::CTRL),
            ("M-", Modifiers::ALT),
            ("S-", Modifiers::SHIFT),
        ];
        let mut text: String =
            ORDER.iter().filter(|(_, modifier)| self.modifiers.contains(*modifier)).map(|(name, _)| *name).collect();
        let name = NAMES.iter().find(|(_, code)| *code == self.code);
        match (name, self.code) {
            (_, KeyCode::Tab) if self.modifiers == Modifiers::SHIFT => text = "BTab".into(),
            (Some((name, _)), _) => text += name,
            (_, KeyCode::Char(c)) if !c.is_control() => text.push(c),
            (_, KeyCode::F(number)) => text += &format!("F{number}"),
            (_, KeyCode::Keypad(label)) => text += &format!("KP{label}"),
            (_, other) => text += &format!("{other:?}"),
        }
        f.pad(&text)
    }
}
