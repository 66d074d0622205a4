//! What the terminal that shows a pane looks like, so that queries can be answered without asking it.

use serde::{Deserialize, Serialize};

use crate::Rgb;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Appearance {
    pub foreground: Rgb,
    pub background: Rgb,
    pub cursor: Rgb,
    pub palette: [Rgb; 16],
    /// Width, then height.
    pub cell_pixels: (u16, u16),
}

/// xterm's.
const DEFAULT_PALETTE: [u32; 16] = [
    0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5, 0x7f7f7f, 0xff0000, 0x00ff00,
    0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
];

impl Default for Appearance {
    fn default() -> Self {
        let palette = DEFAULT_PALETTE.map(|hex| Rgb { r: (hex >> 16) as u8, g: (hex >> 8) as u8, b: hex as u8 });
        Self { foreground: palette[7], background: palette[0], cursor: palette[7], palette, cell_pixels: (8, 16) }
    }
}

impl Appearance {
    /// Whether the background is nearer black than white, by luma.
    pub fn is_dark(&self) -> bool {
        let Rgb { r, g, b } = self.background;
        299 * u32::from(r) + 587 * u32::from(g) + 114 * u32::from(b) < 128_000
    }

    /// One of the 256 colours: the palette, the colour cube, then greys.
    pub fn indexed(&self, index: u8) -> Rgb {
        let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
        match index {
            ..16 => self.palette[usize::from(index)],
            16..232 => Rgb { r: level((index - 16) / 36), g: level((index - 16) / 6 % 6), b: level((index - 16) % 6) },
            232.. => {
                let grey = 8 + 10 * (index - 232);
                Rgb { r: grey, g: grey, b: grey }
            }
        }
    }
}
