//! The outer terminal: what it can do, and what it is asked for besides cells.
//!
//! Invariants: nothing waits for an answer, and whatever is switched on here is undone by `stream::RESTORE`.
//! What has yet to be sent is state, latest wins, so a client that stops reading costs no memory.

use std::collections::BTreeMap;
use std::io::Write;

use lockpane_system::config::Depth;
use lockpane_term::input::Reply;
use lockpane_term::{Appearance, InputModes, MouseTracking};

/// This saves the title and turns wrapping off. It turns on the alternate screen, bracketed paste, focus and theme
/// reports, and both keyboard protocols. A terminal ignores any that it lacks.
const SET_UP: &str = "\x1b[22;0t\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[?2031h\x1b[>4;2m\x1b[>5u";
const ABILITY_QUERIES: &str = "\x1b[?u\x1b[?2026$p";

/// These flags ask for unambiguous keys, with their shifted and base-layout forms.
const BASE_KITTY_FLAGS: u8 = 1 | 4;
const KITTY_ALL_KEYS: u8 = 8;
const KITTY_TEXT: u8 = 16;

const SYNCHRONIZED_OUTPUT: u16 = 2026;

pub struct OuterTerminal {
    pub env: BTreeMap<String, String>,
    pub appearance: Appearance,
    /// Whether `appearance` has the terminal's real background.
    pub knows_background: bool,
    /// Whether `appearance` is whole, and not part way through a round of answers.
    pub has_answered: bool,
    pub can_hold_frames: bool,
    pub bell: bool,
    /// The selection and the Base64 text of an OSC 52.
    pub clipboard: Option<(String, String)>,
    pub notification: Option<String>,
    /// Colours and cell size must be asked for.
    pub ask_appearance: bool,
    speaks_kitty: bool,
    /// How many DA1 queries have not been answered.
    owed_receipts: usize,
    /// How many of those queries must be sent again.
    repeats: usize,
    sent: Option<Asked>,
}

#[derive(Clone, PartialEq)]
struct Asked {
    mouse: MouseTracking,
    /// This is `None` while modifyOtherKeys is still on.
    kitty_flags: Option<u8>,
    title: String,
}

impl OuterTerminal {
    pub fn new(env: BTreeMap<String, String>) -> Self {
        Self {
            env,
            appearance: Appearance::default(),
            knows_background: false,
            has_answered: false,
            can_hold_frames: false,
            bell: false,
            clipboard: None,
            notification: None,
            ask_appearance: true,
            speaks_kitty: false,
            owed_receipts: 0,
            repeats: 0,
            sent: None,
        }
    }

    /// Returns one of the client's environment variables, or an empty string if it is not set.
    pub fn variable(&self, name: &str) -> &str {
        self.env.get(name).map_or("", String::as_str)
    }

    /// `COLORTERM` seldom survives SSH, so only terminals that are known to lack true colour lose it.
    pub fn depth(&self, configured: Depth) -> Depth {
        let term = self.variable("TERM");
        match configured {
            Depth::Auto if matches!(self.variable("COLORTERM"), "truecolor" | "24bit") => Depth::Truecolor,
            Depth::Auto if matches!(term, "linux" | "ansi" | "xterm-color" | "xterm-16color") => Depth::Basic,
            Depth::Auto if term.starts_with("vt") && !term.starts_with("vte") => Depth::Basic,
            Depth::Auto if self.variable("TERM_PROGRAM") == "Apple_Terminal" => Depth::Indexed,
            Depth::Auto if term.starts_with("rxvt") || !self.variable("STY").is_empty() => Depth::Indexed,
            Depth::Auto => Depth::Truecolor,
            chosen => chosen,
        }
    }

    pub fn learn(&mut self, reply: Reply) {
        self.has_answered |= matches!(reply, Reply::Background(_) | Reply::DeviceAttributes(_));
        match reply {
            Reply::KittyFlags(_) => self.speaks_kitty = true,
            Reply::Foreground(color) => self.appearance.foreground = color,
            Reply::Background(color) => (self.appearance.background, self.knows_background) = (color, true),
            Reply::CursorColor(color) => self.appearance.cursor = color,
            Reply::Palette { index: index @ ..16, color } => self.appearance.palette[usize::from(index)] = color,
            Reply::CellPixels { width: width @ 1.., height: height @ 1.. } => {
                self.appearance.cell_pixels = (width, height);
            }
            Reply::DeviceAttributes(_) => self.owed_receipts = self.owed_receipts.saturating_sub(1),
            Reply::Theme { .. } => self.ask_appearance = true,
            Reply::Mode { mode: SYNCHRONIZED_OUTPUT, state } => self.can_hold_frames = matches!(state, 1 | 2),
            _ => {}
        }
    }

    /// Sends a DA1 query. Its answer, the receipt, follows every key pressed before the terminal showed this frame.
    pub fn ask_for_receipt(&mut self, out: &mut Vec<u8>) {
        self.owed_receipts += 1;
        out.extend_from_slice(b"\x1b[c");
    }

    /// Repeats the unanswered queries after a paste, because an answer that arrives within one is taken for text.
    pub fn ask_again(&mut self) {
        self.repeats = self.owed_receipts * usize::from(self.has_answered);
    }

    /// Whether the terminal is known to answer queries, and still owes a receipt.
    pub fn is_behind(&self) -> bool {
        self.has_answered && self.owed_receipts > 0
    }

    /// Appends all that is due. `pane` is what the focused pane has asked for, and `title` holds no control.
    pub fn write(&mut self, pane: &InputModes, mouse: bool, title: &str, out: &mut Vec<u8>) {
        let sent = self.sent.get_or_insert_with(|| {
            let _ = write!(out, "{SET_UP}{ABILITY_QUERIES}");
            Asked { mouse: MouseTracking::Off, kitty_flags: None, title: String::new() }
        });
        let tracking = if mouse { pane.mouse_tracking.max(MouseTracking::Drags) } else { pane.mouse_tracking };
        if std::mem::replace(&mut sent.mouse, tracking) != tracking {
            out.extend_from_slice(b"\x1b[?1003l\x1b[?1002l\x1b[?1000l");
            out.extend_from_slice(match tracking {
                MouseTracking::Off => b"",
                MouseTracking::Motion => b"\x1b[?1006h\x1b[?1000h\x1b[?1002h\x1b[?1003h",
                _ => b"\x1b[?1006h\x1b[?1000h\x1b[?1002h",
            });
        }
        // With every key reported as a code, only the attached text says what a dead key typed.
        let text = if pane.kitty_flags & KITTY_ALL_KEYS == 0 { 0 } else { KITTY_TEXT };
        let flags = BASE_KITTY_FLAGS | pane.kitty_flags | text;
        if self.speaks_kitty && sent.kitty_flags.replace(flags) != Some(flags) {
            let _ = write!(out, "\x1b[>4m\x1b[={flags};1u");
        }
        if sent.title != title {
            title.clone_into(&mut sent.title);
            let _ = write!(out, "\x1b]2;{title}\x1b\\");
        }
        self.write_requests(out);
    }

    fn write_requests(&mut self, out: &mut Vec<u8>) {
        // The Linux console prints the text of these queries.
        if std::mem::take(&mut self.ask_appearance) && self.variable("TERM") != "linux" {
            self.has_answered = false;
            for color in (0..16).map(|index| format!("4;{index}")).chain(["12", "10", "11"].map(String::from)) {
                let _ = write!(out, "\x1b]{color};?\x1b\\");
            }
            out.extend_from_slice(b"\x1b[16t");
            self.ask_for_receipt(out);
        }
        out.extend(b"\x1b[c".repeat(std::mem::take(&mut self.repeats)));
        if std::mem::take(&mut self.bell) {
            out.push(b'\x07');
        }
        if let Some((selection, base64)) = self.clipboard.take() {
            let _ = write!(out, "\x1b]52;{selection};{base64}\x07");
        }
        if let Some(text) = self.notification.take() {
            let _ = match self.variable("TERM") {
                "xterm-kitty" => write!(out, "\x1b]99;;lockpane: {text}\x1b\\"),
                term if term.starts_with("foot") || term.starts_with("rxvt") => {
                    write!(out, "\x1b]777;notify;lockpane;{text}\x1b\\")
                }
                // Text that began with a number would be taken for one of ConEmu's commands.
                _ => write!(out, "\x1b]9;lockpane: {text}\x1b\\"),
            };
        }
    }
}
