//! SGR: the parameters that choose colours and attributes.

use crate::grid::style::Pen;
use crate::parser::csi::Csi;
use crate::{Attributes, Color, Rgb, Style, Underline};

/// Each attribute, with the parameter that sets it.
const ATTRIBUTES: [(u16, Attributes); 8] = [
    (1, Attributes::BOLD),
    (2, Attributes::DIM),
    (3, Attributes::ITALIC),
    (5, Attributes::BLINK),
    (7, Attributes::REVERSE),
    (8, Attributes::HIDDEN),
    (9, Attributes::STRIKE),
    (53, Attributes::OVERLINE),
];

/// Applies the parameters from `index` on.
#[inline]
pub(super) fn apply(pen: &mut Pen, csi: &Csi, mut index: usize) {
    let indexed = |index: u16| Color::Indexed(index as u8).pack();
    while let Some(&code) = csi.values().get(index) {
        let attached = csi.attached(index);
        index += 1 + attached.len();
        match code {
            0 => pen.reset_style(),
            1 => pen.set(Attributes::BOLD, true),
            2 => pen.set(Attributes::DIM, true),
            3 | 23 => pen.set(Attributes::ITALIC, code == 3),
            4 => pen
                .set_underline(attached.first().and_then(|&n| Underline::from_number(n)).unwrap_or(Underline::Single)),
            5 | 6 | 25 => pen.set(Attributes::BLINK, code != 25),
            7 | 27 => pen.set(Attributes::REVERSE, code == 7),
            8 | 28 => pen.set(Attributes::HIDDEN, code == 8),
            9 | 29 => pen.set(Attributes::STRIKE, code == 9),
            21 => pen.set_underline(Underline::Double),
            22 => pen.set(Attributes::BOLD | Attributes::DIM, false),
            24 => pen.set_underline(Underline::None),
            30..=37 => pen.foreground = indexed(code - 30),
            39 => pen.foreground = Color::Default.pack(),
            40..=47 => pen.background = indexed(code - 40),
            49 => pen.background = Color::Default.pack(),
            53 | 55 => pen.set(Attributes::OVERLINE, code == 53),
            59 => pen.underline_color = Color::Default.pack(),
            90..=97 => pen.foreground = indexed(code - 90 + 8),
            100..=107 => pen.background = indexed(code - 100 + 8),
            38 | 48 | 58 => {
                let color = match *attached {
                    [] => {
                        let (color, taken) = extended_color(&csi.values()[index..]);
                        index += taken;
                        color
                    }
                    // The standard's form has a colour space before the components.
                    [2, _, r, g, b, ..] => extended_color(&[2, r, g, b]).0,
                    _ => extended_color(attached).0,
                };
                let Some(color) = color else { continue };
                match code {
                    38 => pen.foreground = color,
                    48 => pen.background = color,
                    _ => pen.underline_color = color,
                }
            }
            _ => {}
        }
    }
}

/// The packed colour, unless it is out of range, and how many values it took.
#[inline]
fn extended_color(values: &[u16]) -> (Option<u32>, usize) {
    match *values {
        [5, index, ..] => ((index < 256).then(|| Color::Indexed(index as u8).pack()), 2),
        [2, r, g, b, ..] => {
            ((r | g | b < 256).then(|| Color::Rgb(Rgb { r: r as u8, g: g as u8, b: b as u8 }).pack()), 4)
        }
        _ => (None, values.len()),
    }
}

/// DECRARA: reverses the attributes named from `first` on. 0 names all that a VT420 has.
pub(super) fn toggle(pen: &mut Pen, csi: &Csi, first: usize) {
    for code in csi.values().get(first..).unwrap_or_default() {
        for code in if *code == 0 { &[1, 4, 5, 7] } else { std::slice::from_ref(code) } {
            let style = pen.style();
            if *code == 4 {
                pen.set_underline(if style.underline == Underline::None { Underline::Single } else { Underline::None });
            } else if let Some(&(_, attribute)) = ATTRIBUTES.iter().find(|(number, _)| number == code) {
                pen.set(attribute, !style.attributes.contains(attribute));
            }
        }
    }
}

/// The parameters that select `style`, as DECRQSS reports them.
pub(super) fn describe(style: Style) -> String {
    let mut codes = vec![0];
    codes.extend(ATTRIBUTES.iter().filter(|(_, it)| style.attributes.contains(*it)).map(|(code, _)| code));
    codes.extend((style.underline == Underline::Single).then_some(4));
    codes.sort_unstable();
    let mut parts: Vec<_> = codes.iter().map(u16::to_string).collect();
    if !matches!(style.underline, Underline::None | Underline::Single) {
        parts.push(format!("4:{}", style.underline as u8));
    }
    for (base, color) in [(30, style.foreground), (40, style.background), (50, style.underline_color)] {
        parts.push(match color {
            Color::Default => continue,
            Color::Indexed(index @ ..8) if base < 50 => (base + index).to_string(),
            Color::Indexed(index @ 8..16) if base < 50 => (base + 60 + index - 8).to_string(),
            Color::Indexed(index) => format!("{}:5:{index}", base + 8),
            Color::Rgb(Rgb { r, g, b }) => format!("{}:2::{r}:{g}:{b}", base + 8),
        });
    }
    parts.join(";")
}
