//! Writes cells to the outer terminal, remembering its cursor, style and link so as not to repeat them.

use std::io::Write;
use std::sync::Arc;

use ratatui::layout::Position;

use super::cell::Cell;
use lockpane_system::config::Depth;
use lockpane_term::{Appearance, Attributes, Color, Rgb, Style, Underline};

const ATTRIBUTE_CODES: [(Attributes, u8); 8] = [
    (Attributes::BOLD, 1),
    (Attributes::DIM, 2),
    (Attributes::ITALIC, 3),
    (Attributes::BLINK, 5),
    (Attributes::REVERSE, 7),
    (Attributes::HIDDEN, 8),
    (Attributes::STRIKE, 9),
    (Attributes::OVERLINE, 53),
];

const FOREGROUND: u8 = 30;
const BACKGROUND: u8 = 40;

pub struct Pen {
    /// This is `None` when terminals differ on where the cursor now is.
    pub at: Option<Position>,
    pub depth: Depth,
    style: Style,
    link: Option<Arc<str>>,
}

impl Pen {
    /// The terminal's style must have just been reset.
    pub fn new(depth: Depth) -> Self {
        Self { at: None, depth, style: Style::default(), link: None }
    }

    pub fn move_to(&mut self, to: Position, out: &mut Vec<u8>) {
        if self.at.replace(to) != Some(to) {
            let _ = write!(out, "\x1b[{};{}H", to.y + 1, to.x + 1);
        }
    }

    /// Writes a cell where the pen is. Returns whether every terminal agrees on its width.
    pub fn write(&mut self, cell: &Cell, cols: u16, out: &mut Vec<u8>) -> bool {
        self.take_up(cell, out);
        let is_sure = cell.rest().is_empty() && has_agreed_width(cell.first);
        if !is_sure && cell.width == 2 {
            // A terminal that takes it for narrow would leave the old right half showing.
            out.extend_from_slice(b"\x1b[2X");
        }
        out.extend_from_slice(cell.first.encode_utf8(&mut [0; 4]).as_bytes());
        out.extend_from_slice(cell.rest().as_bytes());
        let after = self.at.map(|at| Position::new(at.x + u16::from(cell.width), at.y));
        self.at = after.filter(|after| is_sure && after.x < cols);
        is_sure
    }

    /// Switches to a cell's style and link.
    pub fn take_up(&mut self, cell: &Cell, out: &mut Vec<u8>) {
        if cell.link() != self.link.as_ref() {
            self.link = cell.link().cloned();
            let _ = write!(out, "\x1b]8;{}\x1b\\", self.link.as_deref().unwrap_or(";"));
        }
        if cell.style != self.style {
            self.restyle(cell.style, out);
        }
    }

    fn restyle(&mut self, style: Style, out: &mut Vec<u8>) {
        let mut old = std::mem::replace(&mut self.style, style);
        let start = out.len();
        out.extend_from_slice(b"\x1b[");
        let underlining = |style: Style| (style.underline, style.underline_color);
        if style == Style::default() || old.attributes != style.attributes || underlining(old) != underlining(style) {
            old = Style::default();
            out.extend_from_slice(b"0;");
            for (_, code) in ATTRIBUTE_CODES.iter().filter(|(attribute, _)| style.attributes.contains(*attribute)) {
                let _ = write!(out, "{code};");
            }
            self.push_underline(style, out);
        }
        if style.foreground != old.foreground {
            self.push_color(style.foreground, FOREGROUND, out);
        }
        if style.background != old.background {
            self.push_color(style.background, BACKGROUND, out);
        }
        debug_assert!(out[start..].ends_with(b";"));
        out.pop();
        out.push(b'm');
    }

    /// Terminals without true colour misread parameters with colons.
    fn push_underline(&self, style: Style, out: &mut Vec<u8>) {
        let is_modern = self.depth == Depth::Truecolor;
        let _ = match style.underline {
            Underline::None => Ok(()),
            shape if is_modern && shape != Underline::Single => write!(out, "4:{};", shape as u8),
            _ => write!(out, "4;"),
        };
        let _ = match style.underline_color {
            Color::Indexed(index) if is_modern => write!(out, "58:5:{index};"),
            Color::Rgb(Rgb { r, g, b }) if is_modern => write!(out, "58:2::{r}:{g}:{b};"),
            _ => Ok(()),
        };
    }

    fn push_color(&self, color: Color, base: u8, out: &mut Vec<u8>) {
        let _ = match reduce(color, self.depth) {
            Color::Default => write!(out, "{};", base + 9),
            Color::Indexed(index @ ..8) => write!(out, "{};", base + index),
            Color::Indexed(index @ 8..16) => write!(out, "{};", base + 52 + index),
            Color::Indexed(index) => write!(out, "{};5;{index};", base + 8),
            Color::Rgb(Rgb { r, g, b }) => write!(out, "{};2;{r};{g};{b};", base + 8),
        };
    }
}

/// Terminals agree on the width of alphabets, box drawing and CJK. Symbols and emoji have changed width between Unicode
/// versions.
fn has_agreed_width(c: char) -> bool {
    matches!(c, ..'\u{590}' | '\u{2010}'..'\u{2028}' | '\u{2500}'..'\u{25fd}' | '\u{3041}'..'\u{d7a4}')
}

fn reduce(color: Color, depth: Depth) -> Color {
    match (color, depth) {
        (Color::Rgb(rgb), Depth::Indexed) => {
            let step = |level: u8| if level < 48 { 0 } else { (level.max(75) - 35) / 40 };
            let cube = 16 + 36 * step(rgb.r) + 6 * step(rgb.g) + step(rgb.b);
            let mean = (u16::from(rgb.r) + u16::from(rgb.g) + u16::from(rgb.b)) / 3;
            nearest(rgb, [cube, 232 + (mean.saturating_sub(3) / 10).min(23) as u8])
        }
        (Color::Rgb(rgb), Depth::Basic) => nearest(rgb, 0..16),
        (Color::Indexed(index @ 16..), Depth::Basic) => nearest(Appearance::default().indexed(index), 0..16),
        _ => color,
    }
}

fn nearest(to: Rgb, indices: impl IntoIterator<Item = u8>) -> Color {
    let standard = Appearance::default();
    let distance = |index: &u8| {
        let Rgb { r, g, b } = standard.indexed(*index);
        [r.abs_diff(to.r), g.abs_diff(to.g), b.abs_diff(to.b)].map(|gap| u32::from(gap).pow(2)).iter().sum::<u32>()
    };
    indices.into_iter().min_by_key(distance).map_or(Color::Default, Color::Indexed)
}
