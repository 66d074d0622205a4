//! How a cell looks: `Style` for readers, and `Pen`, the flat form that the grid stores.

use serde::{Deserialize, Serialize};

use crate::Rgb;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Color {
    #[default]
    Default,
    Indexed(u8),
    Rgb(Rgb),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Attributes: u8 {
        const BOLD = 1;
        const DIM = 1 << 1;
        const ITALIC = 1 << 2;
        const BLINK = 1 << 3;
        const REVERSE = 1 << 4;
        const HIDDEN = 1 << 5;
        const STRIKE = 1 << 6;
        const OVERLINE = 1 << 7;
    }
}

/// The kinds are in the order of the `n` in `SGR 4:n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Underline {
    #[default]
    None,
    Single,
    Double,
    Curly,
    Dotted,
    Dashed,
}

impl Underline {
    pub(crate) fn from_number(number: u16) -> Option<Self> {
        [Self::None, Self::Single, Self::Double, Self::Curly, Self::Dotted, Self::Dashed]
            .get(usize::from(number))
            .copied()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Style {
    pub foreground: Color,
    pub background: Color,
    pub underline_color: Color,
    pub attributes: Attributes,
    pub underline: Underline,
}

const INDEXED: u8 = 1;
const DIRECT: u8 = 2;

impl Color {
    pub(crate) fn pack(self) -> u32 {
        u32::from_be_bytes(match self {
            Self::Default => [0; 4],
            Self::Indexed(index) => [INDEXED, 0, 0, index],
            Self::Rgb(Rgb { r, g, b }) => [DIRECT, r, g, b],
        })
    }

    fn unpack(word: u32) -> Self {
        match word.to_be_bytes() {
            [INDEXED, _, _, index] => Self::Indexed(index),
            [DIRECT, r, g, b] => Self::Rgb(Rgb { r, g, b }),
            _ => Self::Default,
        }
    }
}

/// Whole words only, so that comparing and packing pens takes no branches. All zeros is the default.
#[derive(Clone, Copy, Debug, Default, Eq, Serialize, Deserialize)]
pub(crate) struct Pen {
    pub foreground: u32,
    pub background: u32,
    pub underline_color: u32,
    /// A number from `Links`, or 0.
    pub link: u32,
    /// `Attributes` in the low byte, then the underline, then protection.
    pub flags: u32,
}

impl PartialEq for Pen {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.words().iter().zip(other.words()).fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
    }
}

impl Pen {
    const UNDERLINE_SHIFT: u32 = 8;
    const UNDERLINE: u32 = 7 << Self::UNDERLINE_SHIFT;
    /// Set by DECSCA: selective erasure spares the cell.
    pub const DEC_PROTECTED: u32 = 1 << 11;
    /// Set by SPA: ordinary erasure spares the cell too.
    pub const ISO_PROTECTED: u32 = 1 << 12;
    pub const PROTECTED: u32 = Self::DEC_PROTECTED | Self::ISO_PROTECTED;

    #[inline]
    pub fn words(&self) -> [u32; 5] {
        [self.foreground, self.background, self.underline_color, self.link, self.flags]
    }

    pub fn from_words([foreground, background, underline_color, link, flags]: [u32; 5]) -> Self {
        Self { foreground, background, underline_color, link, flags }
    }

    pub fn style(&self) -> Style {
        Style {
            foreground: Color::unpack(self.foreground),
            background: Color::unpack(self.background),
            underline_color: Color::unpack(self.underline_color),
            attributes: Attributes::from_bits_retain(self.flags as u8),
            underline: Underline::from_number(((self.flags & Self::UNDERLINE) >> Self::UNDERLINE_SHIFT) as u16)
                .unwrap_or_default(),
        }
    }

    /// What erased cells get: the background alone.
    #[inline]
    pub fn blank(&self) -> Self {
        Self { background: self.background, ..Self::default() }
    }

    /// `SGR 0`, which ends neither a link nor protection.
    pub fn reset_style(&mut self) {
        *self = Self { link: self.link, flags: self.flags & Self::PROTECTED, ..Self::default() };
    }

    pub fn set_flags(&mut self, flags: u32, on: bool) {
        self.flags = if on { self.flags | flags } else { self.flags & !flags };
    }

    pub fn set(&mut self, attributes: Attributes, on: bool) {
        self.set_flags(attributes.bits().into(), on);
    }

    pub fn set_underline(&mut self, underline: Underline) {
        self.flags = (self.flags & !Self::UNDERLINE) | ((underline as u32) << Self::UNDERLINE_SHIFT);
    }
}
