//! One cell of the outer terminal, whether it came from a pane or from the chrome.

use std::sync::Arc;

use ratatui::style::{Color as ChromeColor, Modifier};

use lockpane_term::{Attributes, Color, Rgb, Style, Underline};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cell {
    pub first: char,
    /// The width is 0 for the right half of a wide cell.
    pub width: u8,
    pub style: Style,
    pub rare: Option<Arc<Rare>>,
}

/// What few cells have, kept apart so that the rest are small.
#[derive(Debug, PartialEq, Eq)]
pub struct Rare {
    /// The grapheme after its first character.
    pub rest: String,
    /// The parameters and target of an OSC 8.
    pub link: Option<Arc<str>>,
}

impl Cell {
    pub const BLANK: Self = Self::blank(Style {
        foreground: Color::Default,
        background: Color::Default,
        underline_color: Color::Default,
        attributes: Attributes::empty(),
        underline: Underline::None,
    });

    pub const fn blank(style: Style) -> Self {
        Self { first: ' ', width: 1, style, rare: None }
    }

    pub fn new(text: &str, width: u8, style: Style, link: Option<&Arc<str>>) -> Self {
        let mut chars = text.chars();
        let (first, rest) = (chars.next().unwrap_or(' '), chars.as_str());
        let is_rare = !rest.is_empty() || link.is_some();
        Self { first, width, style, rare: is_rare.then(|| Arc::new(Rare { rest: rest.into(), link: link.cloned() })) }
    }

    pub fn right_half(style: Style) -> Self {
        Self { width: 0, ..Self::blank(style) }
    }

    pub fn rest(&self) -> &str {
        self.rare.as_ref().map_or("", |rare| &rare.rest)
    }

    pub fn link(&self) -> Option<&Arc<str>> {
        self.rare.as_ref()?.link.as_ref()
    }
}

/// Blanks what is left of any wide cell that an edge or something on top has cut in two.
pub fn mend_halves(row: &mut [Cell]) {
    for x in 0..row.len() {
        let is_cut = match row[x].width {
            0 => x == 0 || row[x - 1].width != 2,
            2 => row.get(x + 1).is_none_or(|next| next.width != 0),
            _ => false,
        };
        if is_cut {
            row[x] = Cell::blank(row[x].style);
        }
    }
}

pub fn term_style(style: ratatui::style::Style) -> Style {
    let has = |modifier| style.add_modifier.contains(modifier);
    Style {
        foreground: style.fg.map_or(Color::Default, term_color),
        background: style.bg.map_or(Color::Default, term_color),
        underline_color: Color::Default,
        attributes: ATTRIBUTES.into_iter().filter(|&(modifier, _)| has(modifier)).map(|(_, ours)| ours).collect(),
        underline: if has(Modifier::UNDERLINED) { Underline::Single } else { Underline::None },
    }
}

const ATTRIBUTES: [(Modifier, Attributes); 5] = [
    (Modifier::BOLD, Attributes::BOLD),
    (Modifier::DIM, Attributes::DIM),
    (Modifier::ITALIC, Attributes::ITALIC),
    (Modifier::REVERSED, Attributes::REVERSE),
    (Modifier::CROSSED_OUT, Attributes::STRIKE),
];

/// Converts the style of a pane's cell that is drawn as chrome, as in a peek.
pub fn chrome_style(style: Style) -> ratatui::style::Style {
    let color = |color| match color {
        Color::Default => ChromeColor::Reset,
        Color::Indexed(index) => ChromeColor::Indexed(index),
        Color::Rgb(Rgb { r, g, b }) => ChromeColor::Rgb(r, g, b),
    };
    let modifiers =
        ATTRIBUTES.into_iter().filter(|&(_, ours)| style.attributes.contains(ours)).map(|(theirs, _)| theirs);
    ratatui::style::Style::new()
        .fg(color(style.foreground))
        .bg(color(style.background))
        .add_modifier(modifiers.collect())
}

fn term_color(color: ChromeColor) -> Color {
    use ChromeColor::*;
    const NORMAL: [ChromeColor; 8] = [Black, Red, Green, Yellow, Blue, Magenta, Cyan, Gray];
    const BRIGHT: [ChromeColor; 8] =
        [DarkGray, LightRed, LightGreen, LightYellow, LightBlue, LightMagenta, LightCyan, White];
    match color {
        Reset => Color::Default,
        Indexed(index) => Color::Indexed(index),
        Rgb(r, g, b) => Color::Rgb(self::Rgb { r, g, b }),
        named => Color::Indexed(NORMAL.iter().chain(&BRIGHT).take_while(|&&other| other != named).count() as u8),
    }
}
