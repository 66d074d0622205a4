//! Colours that a program has redefined, and queries for them. They belong to the pane, and never reach the outer
//! terminal's palette.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Color, Rgb, Style, Terminal};

/// xterm's colours for bold, underline, blink, reverse and italic follow the 256 indexed ones.
const SPECIAL: u16 = 256;
const SPECIAL_END: u16 = SPECIAL + 5;
/// A dynamic colour's slot is this plus its OSC code.
const DYNAMIC: u16 = 1000;
const FOREGROUND: u16 = DYNAMIC + 10;
const BACKGROUND: u16 = DYNAMIC + 11;
const CURSOR: u16 = DYNAMIC + 12;
const LAST_DYNAMIC_CODE: u16 = 19;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Colors {
    redefined: BTreeMap<u16, Rgb>,
    /// Grows when any of them changes.
    pub epoch: u64,
}

impl Colors {
    /// `style` with the colours that the program has redefined put in.
    pub fn apply(&self, style: Style) -> Style {
        let resolve = |color, default: Option<u16>| {
            let slot = match color {
                Color::Default => default,
                Color::Indexed(index) => Some(index.into()),
                Color::Rgb(_) => None,
            };
            slot.and_then(|slot| self.redefined.get(&slot)).map_or(color, |&rgb| Color::Rgb(rgb))
        };
        Style {
            foreground: resolve(style.foreground, Some(FOREGROUND)),
            background: resolve(style.background, Some(BACKGROUND)),
            underline_color: resolve(style.underline_color, None),
            ..style
        }
    }

    pub(super) fn reset(&mut self, chosen: impl Fn(u16) -> bool) {
        let before = self.redefined.len();
        self.redefined.retain(|&slot, _| !chosen(slot));
        self.epoch += u64::from(self.redefined.len() != before);
    }

    fn set(&mut self, slot: u16, color: Rgb) {
        self.epoch += u64::from(self.redefined.insert(slot, color) != Some(color));
    }
}

impl Terminal {
    pub(super) fn color_osc(&mut self, code: u16, payload: &str, terminator: &str) {
        let mut fields = payload.split(';');
        let first = if code % 100 == 5 { SPECIAL } else { 0 };
        let slot = |number: &str| number.parse::<u16>().ok()?.checked_add(first).filter(|&slot| slot < SPECIAL_END);
        match code {
            4 | 5 => {
                while let (Some(slot), Some(spec)) = (fields.next().and_then(slot), fields.next()) {
                    self.set_or_report(slot, spec, &format!("{code};{}", slot - first), terminator);
                }
            }
            104 if payload.is_empty() => self.colors.reset(|slot| slot < SPECIAL),
            105 if payload.is_empty() => self.colors.reset(|slot| (SPECIAL..SPECIAL_END).contains(&slot)),
            104 | 105 => fields.filter_map(slot).for_each(|chosen| self.colors.reset(|slot| slot == chosen)),
            110.. => self.colors.reset(|slot| slot == DYNAMIC + code - 100),
            _ => {
                for (code, spec) in (code..=LAST_DYNAMIC_CODE).zip(fields) {
                    self.set_or_report(DYNAMIC + code, spec, &code.to_string(), terminator);
                }
            }
        }
    }

    fn set_or_report(&mut self, slot: u16, spec: &str, name: &str, terminator: &str) {
        if spec == "?" {
            let Rgb { r, g, b } = self.color(slot);
            self.outbox.reply(format_args!("\x1b]{name};rgb:{r:02x}{r:02x}/{g:02x}{g:02x}/{b:02x}{b:02x}{terminator}"));
        } else if let Some(color) = parse(spec) {
            self.colors.set(slot, color);
        }
    }

    fn color(&self, slot: u16) -> Rgb {
        self.colors.redefined.get(&slot).copied().unwrap_or_else(|| match slot {
            ..SPECIAL => self.appearance.indexed(slot as u8),
            CURSOR => self.appearance.cursor,
            // The backgrounds of the text, the pointer and the Tektronix window, and selected text.
            DYNAMIC.. if matches!(slot - DYNAMIC, 11 | 14 | 16 | 19) => self.appearance.background,
            _ => self.appearance.foreground,
        })
    }
}

/// X11's `rgb:R/G/B`, whose digits are scaled, and `#RGB`, whose digits are the high ones. Each has 1 to 4 of them.
fn parse(spec: &str) -> Option<Rgb> {
    let value = |digits: &str| {
        let valid = (1..=4).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        u32::from_str_radix(digits, 16).ok().filter(|_| valid)
    };
    let [r, g, b] = if let Some(digits) = spec.strip_prefix('#').filter(|digits| digits.len() % 3 == 0) {
        let len = digits.len() / 3;
        [0, 1, 2].map(|index| Some(value(digits.get(index * len..(index + 1) * len)?)? << (16 - 4 * len)))
    } else {
        let parts: [&str; 3] = spec.strip_prefix("rgb:")?.splitn(3, '/').collect::<Vec<_>>().try_into().ok()?;
        parts.map(|digits| Some(value(digits)? * 0xffff / ((1 << (4 * digits.len())) - 1)))
    };
    Some(Rgb { r: (r? >> 8) as u8, g: (g? >> 8) as u8, b: (b? >> 8) as u8 })
}
