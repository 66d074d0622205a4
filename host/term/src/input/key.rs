//! A key event, holding everything that any of the keyboard protocols can say about it.

use bitflags::bitflags;

/// One key event. Match bindings on [`Key::chord`] and fill text fields from [`Key::text`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// The unshifted key, where that is known: `A` is `Char('a')` with `SHIFT`.
    pub code: KeyCode,
    pub modifiers: Modifiers,
    pub kind: KeyKind,
    /// What the key gives with Shift in the user's layout. Set only while Shift is held.
    pub shifted: Option<char>,
    /// The key in the same place on a US keyboard.
    pub base_layout: Option<char>,
    /// The text that the terminal attached, which can differ from the key: a dead key, an input method.
    pub reported_text: Option<String>,
    /// Alt was said with a bare ESC before the key, which may as well have been Escape and then the key.
    pub alt_is_prefix: bool,
    pub keypad: bool,
    pub caps_lock: bool,
    pub num_lock: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum KeyCode {
    Char(char),
    Enter,
    Tab,
    Backspace,
    Escape,
    Up,
    Down,
    Left,
    Right,
    Home,
    End,
    PageUp,
    PageDown,
    Insert,
    Delete,
    /// F1 to F35.
    F(u8),
    /// Keypad 5 without Num Lock.
    Begin,
    Menu,
    /// A modifier or lock key by itself, by its number in the kitty protocol.
    Modifier(u16),
    /// A media or system key, by its number in the kitty protocol.
    Other(u16),
    /// A chord that names a keypad key, with `\r` for its Enter. A [`Key`] sets `keypad` instead.
    Keypad(char),
    /// A byte that is not UTF-8, from a terminal in another encoding. Panes get it unchanged.
    Byte(u8),
}

bitflags! {
    /// The bits are those of the kitty protocol, whose first four are xterm's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
    pub struct Modifiers: u8 {
        const SHIFT = 1;
        const ALT = 2;
        const CTRL = 4;
        const SUPER = 8;
        const HYPER = 16;
        const META = 32;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeyKind {
    #[default]
    Press,
    Repeat,
    Release,
}

impl Key {
    /// A press. A capital letter becomes its small letter with Shift.
    pub fn new(code: KeyCode, modifiers: Modifiers) -> Self {
        let mut key = Self {
            code,
            modifiers,
            kind: KeyKind::Press,
            shifted: None,
            base_layout: None,
            reported_text: None,
            alt_is_prefix: false,
            keypad: false,
            caps_lock: false,
            num_lock: false,
        };
        match code {
            KeyCode::Char(capital) if small_letter(capital) != capital => {
                key.code = KeyCode::Char(small_letter(capital));
                key.modifiers |= Modifiers::SHIFT;
                key.shifted = Some(capital);
            }
            KeyCode::Keypad(label) => {
                key.code = if label == '\r' { KeyCode::Enter } else { KeyCode::Char(label) };
                key.keypad = true;
            }
            _ => {}
        }
        key
    }

    /// What this event types into a text field. Never holds a control character.
    pub fn text(&self) -> Option<String> {
        if self.kind == KeyKind::Release || self.is_shortcut() {
            return None;
        }
        self.reported_text.clone().or_else(|| self.character().filter(|c| !c.is_control()).map(String::from))
    }

    /// Whether this is Shift, Ctrl or the like going down or up by itself, which must not end a prefix.
    pub fn is_modifier(&self) -> bool {
        matches!(self.code, KeyCode::Modifier(_))
    }

    /// Whether a modifier other than Shift is held.
    pub(super) fn is_shortcut(&self) -> bool {
        !(self.modifiers - Modifiers::SHIFT).is_empty()
    }

    /// The key's character once Shift and Caps Lock are applied. Caps Lock leaves shortcuts alone.
    pub(super) fn character(&self) -> Option<char> {
        let KeyCode::Char(plain) = self.code else { return None };
        let shift = self.modifiers.contains(Modifiers::SHIFT);
        Some(if self.caps_lock && !self.is_shortcut() && capital_letter(plain) != plain {
            if shift { plain } else { capital_letter(plain) }
        } else if shift && !self.keypad {
            self.shifted.unwrap_or_else(|| shifted_on_us_layout(plain))
        } else {
            plain
        })
    }

    /// As [`Self::character`], but a key of a non-Latin layout stands for the Latin one in its place, so that Ctrl-C
    /// interrupts on a Russian keyboard. Accented letters that sit on US punctuation, such as `ü`, stay themselves.
    pub(super) fn latin_character(&self) -> Option<char> {
        const FIRST_NON_LATIN: char = '\u{370}';
        match (self.code, self.base_layout) {
            (KeyCode::Char(c), Some(base)) if c >= FIRST_NON_LATIN || (!c.is_ascii() && base.is_alphabetic()) => {
                Some(if self.modifiers.contains(Modifiers::SHIFT) { shifted_on_us_layout(base) } else { base })
            }
            _ => self.character(),
        }
    }
}

/// The guess for a terminal that reports Shift but not the shifted key.
fn shifted_on_us_layout(plain: char) -> char {
    const PLAIN: &str = "`1234567890-=[]\\;',./";
    const SHIFTED: &[u8] = b"~!@#$%^&*()_+{}|:\"<>?";
    PLAIN.find(plain).map_or_else(|| capital_letter(plain), |index| SHIFTED[index].into())
}

pub(super) fn small_letter(c: char) -> char {
    only(c.to_lowercase()).unwrap_or(c)
}

pub(super) fn capital_letter(c: char) -> char {
    only(c.to_uppercase()).unwrap_or(c)
}

/// The character, if there is exactly one.
pub(super) fn only(mut chars: impl Iterator<Item = char>) -> Option<char> {
    chars.next().filter(|_| chars.next().is_none())
}
