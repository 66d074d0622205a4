//! Mouse reports: read in xterm's encodings, and written in the one that a pane chose.

use super::encode::encode_key;
use super::key::{Key, KeyCode, Modifiers};
use super::scan::{Parameters, Sequence};
use crate::{InputModes, MouseEncoding, MouseTracking};

/// Arrow keys sent for one step of the wheel under alternate scroll, as most terminals do.
const LINES_PER_WHEEL_STEP: usize = 3;

const MODIFIER_BITS: [(Modifiers, u32); 3] = [(Modifiers::SHIFT, 4), (Modifiers::ALT, 8), (Modifiers::CTRL, 16)];
const MOTION_BIT: u32 = 32;
/// This code stands for no button: none is held, or, outside SGR, one was released.
const NO_BUTTON: u32 = 3;
/// Added to each number in the encodings that send it as a character.
const PRINTABLE_OFFSET: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mouse {
    pub kind: MouseKind,
    /// This counts from 0.
    pub col: u16,
    /// This counts from 0.
    pub row: u16,
    pub modifiers: Modifiers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MouseKind {
    Press(Button),
    Release(Button),
    Drag(Button),
    Move,
    WheelUp,
    WheelDown,
    WheelLeft,
    WheelRight,
}

/// The values are the buttons' numbers in a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum Button {
    #[default]
    Left = 0,
    Middle = 1,
    Right = 2,
    Back = 128,
    Forward = 129,
}

impl Mouse {
    /// An SGR or urxvt report. `held` is the button last pressed, for a release that does not name one.
    pub(super) fn from_csi(sequence: &Sequence, held: Button) -> Option<Self> {
        let (body, offset) = match (sequence.body, sequence.last) {
            ([b'<', body @ ..], b'M' | b'm') => (body, 0),
            (body, b'M') => (body, PRINTABLE_OFFSET),
            _ => return None,
        };
        // A drag past the window's left or top edge has negative coordinates in some terminals.
        let mut fields = body.split(|&byte| byte == b';').map(|field| match field {
            [b'-', ..] => Some(0),
            _ => Parameters::parse(field)?.get(0),
        });
        let code = fields.next()??.checked_sub(offset)?;
        Self::from_report(code, fields.next()??, fields.next()??, sequence.last == b'm', held)
    }

    pub(super) fn from_legacy(bytes: [u8; 3], held: Button) -> Option<Self> {
        let [code, x, y] = bytes.map(|byte| u32::from(byte).checked_sub(PRINTABLE_OFFSET));
        Self::from_report(code?, x?, y?, false, held)
    }

    fn from_report(code: u32, x: u32, y: u32, released: bool, held: Button) -> Option<Self> {
        let modifiers =
            MODIFIER_BITS.iter().filter(|(_, bit)| code & bit != 0).map(|(modifier, _)| *modifier).collect();
        let moved = code & MOTION_BIT != 0;
        let kind = match code & !(MOTION_BIT | 4 | 8 | 16) {
            NO_BUTTON if moved => MouseKind::Move,
            NO_BUTTON => MouseKind::Release(held),
            64..=67 if released => return None,
            64 => MouseKind::WheelUp,
            65 => MouseKind::WheelDown,
            66 => MouseKind::WheelLeft,
            67 => MouseKind::WheelRight,
            button if released => MouseKind::Release(Button::from_repr(button)?),
            button if moved => MouseKind::Drag(Button::from_repr(button)?),
            button => MouseKind::Press(Button::from_repr(button)?),
        };
        let cell = |coordinate: u32| u16::try_from(coordinate.saturating_sub(1)).ok();
        Some(Self { kind, col: cell(x)?, row: cell(y)?, modifiers })
    }
}

/// Appends the report for `mouse`, whose position is relative to the pane. `cell_pixels` is a cell's width and height.
///
/// Returns false, having written nothing, if the pane did not ask for this event or its encoding cannot reach the cell.
pub fn encode_mouse(mouse: &Mouse, modes: &InputModes, cell_pixels: (u16, u16), out: &mut Vec<u8>) -> bool {
    if modes.mouse_tracking == MouseTracking::Off {
        return modes.alternate_scroll && scroll_with_arrows(mouse.kind, modes, out);
    }
    let names_release = matches!(modes.mouse_encoding, MouseEncoding::Sgr | MouseEncoding::SgrPixels);
    let (needs, mut code) = match mouse.kind {
        MouseKind::Press(button) => (MouseTracking::Presses, button as u32),
        MouseKind::Release(button) => (MouseTracking::Clicks, if names_release { button as u32 } else { NO_BUTTON }),
        MouseKind::Drag(button) => (MouseTracking::Drags, button as u32 | MOTION_BIT),
        MouseKind::Move => (MouseTracking::Motion, NO_BUTTON | MOTION_BIT),
        MouseKind::WheelUp => (MouseTracking::Clicks, 64),
        MouseKind::WheelDown => (MouseTracking::Clicks, 65),
        MouseKind::WheelLeft => (MouseTracking::Clicks, 66),
        MouseKind::WheelRight => (MouseTracking::Clicks, 67),
    };
    if modes.mouse_tracking < needs {
        return false;
    }
    if modes.mouse_tracking > MouseTracking::Presses {
        code +=
            MODIFIER_BITS.iter().filter(|(held, _)| mouse.modifiers.contains(*held)).map(|(_, bit)| bit).sum::<u32>();
    }

    let released = matches!(mouse.kind, MouseKind::Release(_));
    let last = if released { 'm' } else { 'M' };
    let (x, y) = (u32::from(mouse.col) + 1, u32::from(mouse.row) + 1);
    match modes.mouse_encoding {
        MouseEncoding::Sgr => out.extend(format!("\x1b[<{code};{x};{y}{last}").bytes()),
        MouseEncoding::SgrPixels => {
            let middle = |cell: u16, size: u16| u32::from(cell) * u32::from(size.max(1)) + u32::from(size / 2).max(1);
            let (x, y) = (middle(mouse.col, cell_pixels.0), middle(mouse.row, cell_pixels.1));
            out.extend(format!("\x1b[<{code};{x};{y}{last}").bytes());
        }
        MouseEncoding::Urxvt => out.extend(format!("\x1b[{};{x};{y}M", code + PRINTABLE_OFFSET).bytes()),
        MouseEncoding::Legacy | MouseEncoding::Utf8 => {
            let utf8 = modes.mouse_encoding == MouseEncoding::Utf8;
            let largest = if utf8 { 0x7ff } else { 0xff };
            // A release is moved into range instead, or the program would think the button still held.
            if x.max(y) + PRINTABLE_OFFSET > largest && !released {
                return false;
            }
            out.extend(b"\x1b[M");
            for value in [code, x, y].map(|value| (value + PRINTABLE_OFFSET).min(largest)) {
                match char::from_u32(value) {
                    Some(c) if utf8 => out.extend(c.encode_utf8(&mut [0; 4]).bytes()),
                    _ => out.push(value as u8),
                }
            }
        }
    }
    true
}

fn scroll_with_arrows(kind: MouseKind, modes: &InputModes, out: &mut Vec<u8>) -> bool {
    let arrow = match kind {
        MouseKind::WheelUp => KeyCode::Up,
        MouseKind::WheelDown => KeyCode::Down,
        _ => return false,
    };
    for _ in 0..LINES_PER_WHEEL_STEP {
        encode_key(&Key::new(arrow, Modifiers::empty()), modes, out);
    }
    true
}
