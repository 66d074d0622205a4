//! The modes that are simply on or off, and the numbers that programs know them by.

use serde::{Deserialize, Serialize};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Modes: u64 {
        const INSERT = 1;
        const NEWLINE = 1 << 1;
        const APPLICATION_CURSOR = 1 << 2;
        const COLUMNS_132 = 1 << 3;
        const REVERSE_VIDEO = 1 << 4;
        const ORIGIN = 1 << 5;
        const AUTOWRAP = 1 << 6;
        const CURSOR_BLINKS = 1 << 7;
        const CURSOR_VISIBLE = 1 << 8;
        const ALLOW_COLUMN_SWITCH = 1 << 9;
        const TAB_WRAPS = 1 << 10;
        const REVERSE_WRAP = 1 << 11;
        const REVERSE_WRAP_ANY_LINE = 1 << 12;
        const APPLICATION_KEYPAD = 1 << 13;
        const BACKARROW_SENDS_BS = 1 << 14;
        const SIDE_MARGINS = 1 << 15;
        const COLUMN_SWITCH_KEEPS_TEXT = 1 << 16;
        const FOCUS_EVENTS = 1 << 17;
        const ALTERNATE_SCROLL = 1 << 18;
        const BRACKETED_PASTE = 1 << 19;
        const SYNCHRONIZED = 1 << 20;
        const THEME_REPORTS = 1 << 21;
        const SIZE_REPORTS = 1 << 22;
        /// DECSACE: attribute changes cover a rectangle rather than a stream of text.
        const RECTANGULAR_EXTENT = 1 << 23;
        // These are for hardware that a pane lacks. They are remembered and reported, and change nothing.
        const KEYBOARD_LOCKED = 1 << 32;
        const NO_LOCAL_ECHO = 1 << 33;
        const SMOOTH_SCROLL = 1 << 34;
        const PRINT_FORM_FEED = 1 << 35;
        const PRINT_FULL_SCREEN = 1 << 36;
        const NATIONAL_CHARSETS = 1 << 37;
        const HEBREW_KEYBOARD = 1 << 38;
    }
}

impl Modes {
    pub const INITIAL: Self = Self::AUTOWRAP
        .union(Self::CURSOR_VISIBLE)
        .union(Self::ALLOW_COLUMN_SWITCH)
        .union(Self::ALTERNATE_SCROLL)
        .union(Self::NO_LOCAL_ECHO);

    /// A soft reset (DECSTR) returns these modes to their initial values.
    pub const SOFT_RESET: Self = Self::INSERT
        .union(Self::APPLICATION_CURSOR)
        .union(Self::ORIGIN)
        .union(Self::AUTOWRAP)
        .union(Self::CURSOR_VISIBLE)
        .union(Self::REVERSE_WRAP)
        .union(Self::REVERSE_WRAP_ANY_LINE)
        .union(Self::APPLICATION_KEYPAD)
        .union(Self::SIDE_MARGINS)
        .union(Self::KEYBOARD_LOCKED)
        .union(Self::NATIONAL_CHARSETS);

    pub fn ansi(number: u16) -> Option<Self> {
        Some(match number {
            2 => Self::KEYBOARD_LOCKED,
            4 => Self::INSERT,
            12 => Self::NO_LOCAL_ECHO,
            20 => Self::NEWLINE,
            _ => return None,
        })
    }

    pub fn private(number: u16) -> Option<Self> {
        Some(match number {
            1 => Self::APPLICATION_CURSOR,
            3 => Self::COLUMNS_132,
            4 => Self::SMOOTH_SCROLL,
            5 => Self::REVERSE_VIDEO,
            6 => Self::ORIGIN,
            7 => Self::AUTOWRAP,
            12 => Self::CURSOR_BLINKS,
            18 => Self::PRINT_FORM_FEED,
            19 => Self::PRINT_FULL_SCREEN,
            25 => Self::CURSOR_VISIBLE,
            35 => Self::HEBREW_KEYBOARD,
            40 => Self::ALLOW_COLUMN_SWITCH,
            41 => Self::TAB_WRAPS,
            42 => Self::NATIONAL_CHARSETS,
            45 => Self::REVERSE_WRAP,
            66 => Self::APPLICATION_KEYPAD,
            67 => Self::BACKARROW_SENDS_BS,
            69 => Self::SIDE_MARGINS,
            95 => Self::COLUMN_SWITCH_KEEPS_TEXT,
            1004 => Self::FOCUS_EVENTS,
            1007 => Self::ALTERNATE_SCROLL,
            1045 => Self::REVERSE_WRAP_ANY_LINE,
            2004 => Self::BRACKETED_PASTE,
            2026 => Self::SYNCHRONIZED,
            2031 => Self::THEME_REPORTS,
            2048 => Self::SIZE_REPORTS,
            _ => return None,
        })
    }
}
