//! The chrome's styles. Every state also has a glyph and a word, so the `mono` theme loses nothing.

use ratatui::style::{Color, Style};

use super::outer::OuterTerminal;
use lockpane_session::{State, Tone};
use lockpane_system::config::{Config, Depth, Paint, ThemeName};
use lockpane_term::Rgb;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Theme {
    pub accent: Style,
    pub muted: Style,
    pub border: Style,
    /// The background of bars and panels.
    pub surface: Style,
    /// The chosen row of a list.
    pub chosen: Style,
    /// Selected text.
    pub selection: Style,
    pub attention: Style,
    pub error: Style,
    pub success: Style,
}

/// Accent, muted, attention, error and success. Each has a contrast of 4.5 or more on its usual backgrounds.
const ON_DARK: [u32; 5] = [0x7fb4ff, 0x9aa3b0, 0xf2bd5c, 0xff8a85, 0x7ed492];
const ON_LIGHT: [u32; 5] = [0x1558c0, 0x5a626e, 0x8a5200, 0xb8231f, 0x176c32];

const BLACK: Rgb = Rgb { r: 0x14, g: 0x16, b: 0x1a };
const WHITE: Rgb = Rgb { r: 0xff, g: 0xff, b: 0xff };

impl Theme {
    pub fn new(config: &Config, outer: &OuterTerminal) -> Self {
        let (chosen, is_dark) = (&config.theme, outer.appearance.is_dark());
        let real = |dark: bool| (outer.knows_background && is_dark == dark).then_some(outer.appearance.background);
        let mut theme = match chosen.name {
            _ if !outer.variable("NO_COLOR").is_empty() => return Self::mono(),
            ThemeName::Mono => Self::mono(),
            ThemeName::Dark => Self::tinted(true, real(true).unwrap_or(BLACK)),
            ThemeName::Light => Self::tinted(false, real(false).unwrap_or(WHITE)),
            ThemeName::Auto if outer.knows_background && outer.depth(config.ui.colors) != Depth::Basic => {
                Self::tinted(is_dark, outer.appearance.background)
            }
            ThemeName::Auto | ThemeName::Terminal => Self::terminal(),
        };
        let inks = [
            (&mut theme.accent, chosen.accent),
            (&mut theme.muted, chosen.muted),
            (&mut theme.border, chosen.border),
            (&mut theme.attention, chosen.attention),
            (&mut theme.error, chosen.error),
            (&mut theme.success, chosen.success),
        ];
        for (style, paint) in inks {
            *style = paint.map_or(*style, |Paint(color)| Style::new().fg(color));
        }
        let grounds = [
            (&mut theme.surface, chosen.surface),
            (&mut theme.selection, chosen.selection),
            (&mut theme.chosen, chosen.selection),
        ];
        for (style, paint) in grounds {
            *style = paint.map_or(*style, |Paint(color)| Style::new().bg(color));
        }
        theme
    }

    /// The style of a word on a background of the colour `of`, such as the name of a mode.
    pub fn chip(of: Style) -> Style {
        of.bg(Color::Reset).reversed().bold()
    }

    pub fn of_tone(&self, tone: Tone) -> Style {
        match tone {
            Tone::Plain => self.muted,
            Tone::Good => self.success,
            Tone::Busy => self.accent,
            Tone::Warning => self.attention,
            Tone::Bad => self.error,
        }
    }

    pub fn of_state(&self, state: State) -> Style {
        match state {
            State::NeedsApproval | State::NeedsInput => self.attention.bold(),
            State::Error => self.error,
            State::Done => self.success,
            State::Working => self.accent,
            State::Idle | State::Unknown => self.muted,
        }
    }

    fn mono() -> Self {
        let (dim, reversed) = (Style::new().dim(), Style::new().reversed());
        let plain = Self { muted: dim, border: dim, selection: reversed, ..Self::default() };
        Self { accent: Style::new().bold(), chosen: Style::new().bold(), ..plain }
    }

    fn terminal() -> Self {
        let [accent, attention, error, success] =
            [Color::Cyan, Color::Magenta, Color::Red, Color::Green].map(|color| Style::new().fg(color));
        Self { accent, attention, error, success, ..Self::mono() }
    }

    /// Backgrounds are mixed from the terminal's own, so that they suit any colour scheme.
    fn tinted(dark: bool, background: Rgb) -> Self {
        let inks = if dark { ON_DARK } else { ON_LIGHT };
        let [accent, muted, attention, error, success] = inks.map(|hex| Style::new().fg(Color::from_u32(hex)));
        let mix = |with: u32, percent: u32| {
            let [_, r, g, b] = with.to_be_bytes();
            let blend = |from: u8, to: u8| ((u32::from(from) * (100 - percent) + u32::from(to) * percent) / 100) as u8;
            Color::Rgb(blend(background.r, r), blend(background.g, g), blend(background.b, b))
        };
        Self {
            accent,
            muted,
            attention,
            error,
            success,
            border: Style::new().fg(mix(inks[1], 45)),
            surface: Style::new().bg(mix(inks[1], 11)),
            chosen: Style::new().bg(mix(inks[0], 14)),
            selection: Style::new().bg(mix(inks[0], 35)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn luminance(color: Option<Color>) -> f64 {
        let Some(Color::Rgb(r, g, b)) = color else { panic!("{color:?}") };
        let linear = |level: u8| ((f64::from(level) / 255.0 + 0.055) / 1.055).powf(2.4);
        0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b)
    }

    #[test]
    fn every_ink_is_readable_on_common_backgrounds() {
        for (dark, hex) in [(true, 0), (true, 0x1e1e2e), (true, 0x002b36), (false, 0xffffff), (false, 0xfdf6e3_u32)] {
            let [_, r, g, b] = hex.to_be_bytes();
            let theme = Theme::tinted(dark, Rgb { r, g, b });
            for ink in [theme.accent, theme.muted, theme.attention, theme.error, theme.success] {
                for ground in [Some(Color::from_u32(hex)), theme.surface.bg] {
                    let (a, b) = (luminance(ink.fg) + 0.05, luminance(ground) + 0.05);
                    assert!(a.max(b) / a.min(b) >= 4.5, "{ink:?} on {ground:?}");
                }
            }
        }
    }
}
