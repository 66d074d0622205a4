//! The three buttons that set a grant to never, ask or always.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use crate::chrome::Canvas;
use crate::display::Theme;
use lockpane_gate::Mode;

/// Each mode with the word on its button, from the least trusting to the most.
pub type Modes = [(Mode, &'static str); 3];

/// How many columns the buttons take.
pub fn width(modes: Modes) -> u16 {
    modes.iter().map(|(_, word)| word.len() as u16 + 2).sum()
}

/// Draws the buttons at the right of a row, and returns where each one is.
pub fn draw(canvas: &mut Canvas, theme: &Theme, mut area: Rect, modes: Modes, current: Mode) -> Vec<(Rect, Mode)> {
    let styled = modes.into_iter().zip([theme.error, theme.attention, theme.success]).rev();
    let place = |((mode, word), style): ((Mode, &str), Style)| {
        let button = match mode == current {
            true => Span::styled(format!("[{word}]"), style.bold()),
            false => Span::styled(format!(" {word} "), theme.muted),
        };
        (canvas.take_right(&mut area, button), mode)
    };
    styled.map(place).collect()
}
