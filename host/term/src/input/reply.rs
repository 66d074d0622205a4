//! The outer terminal's answers to queries, which arrive among the keys.

use super::scan::{Parameters, Sequence};
use crate::Rgb;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// To `CSI ? u`. Any answer shows that the terminal speaks the kitty keyboard protocol.
    KittyFlags(u8),
    /// To OSC 10.
    Foreground(Rgb),
    /// To OSC 11.
    Background(Rgb),
    /// To OSC 12.
    CursorColor(Rgb),
    /// To OSC 4.
    Palette { index: u8, color: Rgb },
    /// To `CSI ? 996 n`, and unasked while mode 2031 is set.
    Theme { dark: bool },
    /// To `CSI 16 t`.
    CellPixels { width: u16, height: u16 },
    /// To DECRQM for a private mode. `state` is 0 unknown, 1 set, 2 reset, 3 always set or 4 always reset.
    Mode { mode: u16, state: u8 },
    /// To DA1. Every terminal answers it, so it marks the end of a batch of queries.
    DeviceAttributes(Vec<u16>),
    /// To XTVERSION: the terminal's name and version.
    Version(String),
}

impl Reply {
    pub(super) fn from_csi(sequence: &Sequence) -> Option<Self> {
        let numbers = |body| {
            let parameters = Parameters::parse(body)?;
            (0..parameters.count()).filter_map(|field| parameters.get(field)).map(|n| n.try_into().ok()).collect()
        };
        let (private, body) = match sequence.body {
            [b'?', body @ .., b'$'] if sequence.last == b'y' => (true, body),
            [b'?', body @ ..] => (true, body),
            body => (false, body),
        };
        let numbers: Option<Vec<u16>> = numbers(body);
        Some(match (private, sequence.last, numbers?.as_slice()) {
            (true, b'u', &[flags]) => Self::KittyFlags(flags.try_into().ok()?),
            (true, b'n', &[997, theme @ (1 | 2)]) => Self::Theme { dark: theme == 1 },
            (true, b'y', &[mode, state]) => Self::Mode { mode, state: state.try_into().ok()? },
            (true, b'c', attributes) => Self::DeviceAttributes(attributes.to_vec()),
            (false, b't', &[6, height, width]) => Self::CellPixels { width, height },
            _ => return None,
        })
    }

    pub(super) fn from_string(introducer: u8, body: &[u8]) -> Option<Self> {
        let body = str::from_utf8(body).ok()?;
        if introducer == b'P' {
            return Some(Self::Version(body.strip_prefix(">|")?.replace(char::is_control, "")));
        }
        Some(match (introducer, body.split_once(';')?) {
            (b']', ("10", color)) => Self::Foreground(parse_color(color)?),
            (b']', ("11", color)) => Self::Background(parse_color(color)?),
            (b']', ("12", color)) => Self::CursorColor(parse_color(color)?),
            (b']', ("4", entry)) => {
                let (index, color) = entry.split_once(';')?;
                Self::Palette { index: index.parse().ok()?, color: parse_color(color)? }
            }
            _ => return None,
        })
    }
}

/// `rgb:R/G/B` with one to four hex digits each, or rxvt's `rgba:R/G/B/A`.
fn parse_color(text: &str) -> Option<Rgb> {
    let mut channels = text.strip_prefix("rgb:").or_else(|| text.strip_prefix("rgba:"))?.split('/').map(|digits| {
        let value = u16::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 4)?;
        // Terminals widen a byte either by repeating it or with zeros; the high byte is right for both.
        Some(if digits.len() == 1 { value * 0x11 } else { value >> (4 * (digits.len() - 2)) } as u8)
    });
    Some(Rgb { r: channels.next()??, g: channels.next()??, b: channels.next()?? })
}
