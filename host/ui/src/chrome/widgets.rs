//! Panels, rules, paragraphs and lists: ratatui's widgets, in the chrome's style.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Borders, HighlightSpacing, List, ListItem, ListState};
use ratatui::widgets::{Paragraph, StatefulWidget, Widget};

use super::canvas::{Canvas, unfaded};
use crate::display::Theme;

/// The shape of a list whose rows are each one line high.
pub struct ListView {
    pub count: usize,
    /// The row that was at the top when the list was last drawn.
    pub first_shown: usize,
    pub chosen: Option<usize>,
    pub chosen_style: Style,
}

impl Canvas {
    pub fn widget(&mut self, area: Rect, widget: impl Widget) {
        self.render(area, |area, buffer| widget.render(area, buffer));
    }

    /// Draws a filled box with a title. Returns the room inside, which leaves a blank column on each side.
    pub fn panel(&mut self, area: Rect, title: &str, theme: &Theme) -> Rect {
        self.fill(area, theme.surface);
        let mut block = rounded(theme.border);
        if !title.is_empty() {
            let title = Span::styled(format!(" {title} "), unfaded(theme.accent));
            block = block.title(ellipsize(title, area.width.saturating_sub(2)));
        }
        self.widget(area, block);
        area.inner(Margin::new(2, 1))
    }

    pub fn border(&mut self, area: Rect, style: Style) {
        self.widget(area, rounded(style));
    }

    /// Draws a line across a panel, on the first row of `area`.
    pub fn rule(&mut self, area: Rect, theme: &Theme) {
        self.widget(area, Block::new().borders(Borders::TOP).border_style(theme.border));
    }

    /// Draws as many lines as fit. The caller wraps them, because it needs to know how many rows they take.
    pub fn paragraph<'a>(&mut self, area: Rect, lines: impl IntoIterator<Item = impl Into<Line<'a>>>) {
        let lines = lines.into_iter().take(area.height.into()).map(|line| ellipsize(line, area.width));
        self.widget(area, Paragraph::new(lines.collect::<Vec<_>>()));
    }

    /// Draws a list, scrolled so that the chosen row shows, with that row's marker in the column before `area`.
    /// Returns the row that is now at the top.
    pub fn list<'a>(&mut self, area: Rect, theme: &Theme, view: ListView, row: impl Fn(usize) -> Line<'a>) -> usize {
        let ListView { count, first_shown, chosen, chosen_style } = view;
        if area.is_empty() {
            return first_shown;
        }
        let item = |index: usize| {
            // A list can have hundreds of rows, so those that cannot come into view are left blank.
            let may_show = index.abs_diff(chosen.unwrap_or(first_shown)) < area.height.into();
            let item = ListItem::new(if may_show { ellipsize(row(index), area.width) } else { Line::default() });
            // The list's own highlight style would go over the row's colours, where this goes under them.
            if Some(index) == chosen { item.style(Style::reset().patch(chosen_style)) } else { item }
        };
        let list = List::new((0..count).map(item))
            .highlight_symbol(Span::styled("▌", theme.chosen.patch(theme.accent)))
            .highlight_spacing(HighlightSpacing::Always);
        let mut state = ListState::default().with_offset(first_shown).with_selected(chosen);
        let with_marker = Rect { x: area.x - 1, width: area.width + 1, ..area };
        self.render(with_marker, |area, buffer| StatefulWidget::render(list, area, buffer, &mut state));
        state.offset()
    }
}

fn rounded(style: Style) -> Block<'static> {
    Block::bordered().border_type(BorderType::Rounded).border_style(style)
}

/// Cuts a line to `width` with an ellipsis, which ratatui's widgets do not add. The line's own style moves into its
/// spans, so that it does not spread over the rest of the row.
pub fn ellipsize<'a>(line: impl Into<Line<'a>>, width: u16) -> Line<'a> {
    let line = line.into();
    if line.width() <= width.into() {
        return line.spans.into_iter().map(|span| Span { style: line.style.patch(span.style), ..span }).collect();
    }
    let Some(mut room) = usize::from(width).checked_sub(1) else { return Line::default() };
    let mut kept = Line::default();
    for grapheme in line.styled_graphemes(Style::new()) {
        let span = Span::styled(grapheme.symbol.to_owned(), grapheme.style);
        let Some(left) = room.checked_sub(span.width()) else { break };
        room = left;
        kept.push_span(span);
    }
    kept.push_span(Span::styled("…", kept.spans.last().map(|span| span.style).unwrap_or_default()));
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_is_cut_ends_in_an_ellipsis_and_splits_no_wide_character() {
        let cases = [("abcd", 4, "abcd"), ("abcde", 4, "abc…"), ("漢字漢", 4, "漢…"), ("ab", 1, "…"), ("ab", 0, "")];
        for (text, width, expected) in cases {
            assert_eq!(ellipsize(text, width).to_string(), expected, "{text} in {width}");
        }
    }
}
