//! Draws a copy of the pane, faded, with the hints over it.

use lockpane_sdk::pane_read::{self, Attributes, Span, StyledRow};
use lockpane_sdk::tui::ratatui::buffer::Buffer;
use lockpane_sdk::tui::ratatui::layout::Rect;
use lockpane_sdk::tui::ratatui::style::{Color, Modifier, Style};
use unicode_width::UnicodeWidthStr;

use crate::hint::Hint;

const MATCH: Style = Style::new().fg(Color::Green).underlined().not_dim();
const LABEL: Style = Style::new().fg(Color::Black).bg(Color::Yellow).bold().remove_modifier(FADING);
const FADING: Modifier = Modifier::DIM.union(Modifier::REVERSED).union(Modifier::UNDERLINED).union(Modifier::HIDDEN);

/// Only the hints whose labels start with `typed` are shown, each with the rest of its label.
pub fn screen(buffer: &mut Buffer, rows: &[StyledRow], hints: &[Hint], typed: &str) {
    let area = buffer.area;
    for (y, row) in (0..area.height).zip(rows) {
        row.spans.iter().for_each(|span| buffer.set_string(span.col, y, &span.text, faded(span)));
    }
    let left = || hints.iter().filter_map(|hint| Some((hint, hint.label.strip_prefix(typed)?)));
    for (y, cols) in left().flat_map(|(hint, _)| &hint.cells) {
        buffer.set_style(Rect::new(cols.start, *y, cols.end.saturating_sub(cols.start), 1), MATCH);
    }
    for (hint, label) in left().filter(|(hint, _)| hint.cells[0].0 < area.height) {
        let (y, cols) = &hint.cells[0];
        buffer.set_string(cols.start.min(area.width.saturating_sub(label.width() as u16)), *y, label, LABEL);
    }
}

/// Puts a line of the plugin's own on the last row.
pub fn message(buffer: &mut Buffer, text: &str) {
    let (width, last) = (usize::from(buffer.area.width), buffer.area.height.saturating_sub(1));
    buffer.set_string(0, last, format!(" {text:width$}"), LABEL);
}

fn faded(span: &Span) -> Style {
    let color = |color| match color {
        pane_read::Color::Default => Color::Reset,
        pane_read::Color::Indexed(index) => Color::Indexed(index),
        pane_read::Color::Rgb((red, green, blue)) => Color::Rgb(red, green, blue),
    };
    let kept = [(Attributes::INVERSE, Modifier::REVERSED), (Attributes::HIDDEN, Modifier::HIDDEN)];
    let style = Style::new().fg(color(span.foreground)).bg(color(span.background)).dim();
    kept.into_iter()
        .filter(|(its, _)| span.attributes.contains(*its))
        .fold(style, |style, (_, it)| style.add_modifier(it))
}
