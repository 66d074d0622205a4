//! What the program in a pane has asked to be told, and in which encoding.

use serde::{Deserialize, Serialize};

/// Everything that decides how a key, click or paste is encoded for a pane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputModes {
    /// DECCKM: arrows are sent as `SS3 A` rather than `CSI A`.
    pub application_cursor: bool,
    /// The keypad sends escape sequences in place of digits (DECKPAM).
    pub application_keypad: bool,
    /// DECBKM: Backspace sends BS rather than DEL.
    pub backarrow_sends_bs: bool,
    /// LNM: Enter sends CR LF.
    pub newline: bool,
    pub bracketed_paste: bool,
    pub focus_events: bool,
    /// The wheel sends arrow keys: mode 1007 is set and the alternate screen is showing.
    pub alternate_scroll: bool,
    /// The kitty keyboard flags in force on the screen that is showing.
    pub kitty_flags: u8,
    /// xterm's modifyOtherKeys level, 0 to 2.
    pub modify_other_keys: u8,
    pub mouse_tracking: MouseTracking,
    pub mouse_encoding: MouseEncoding,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MouseTracking {
    #[default]
    Off,
    /// Mode 9: presses only, without modifiers.
    Presses,
    /// Mode 1000: presses and releases.
    Clicks,
    /// Mode 1002: also motion while a button is held.
    Drags,
    /// Mode 1003: all motion.
    Motion,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum MouseEncoding {
    #[default]
    Legacy,
    /// Mode 1005.
    Utf8,
    /// Mode 1006.
    Sgr,
    /// Mode 1015.
    Urxvt,
    /// Mode 1016.
    SgrPixels,
}
