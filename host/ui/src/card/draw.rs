//! Lays a card out over its pane, clear of the cursor's row wherever there is room, and draws it.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::Shown;
use crate::actions::handler;
use crate::approvals::spell_out;
use crate::chrome::{Canvas, Scene, Target, row, wrap};
use crate::display::Theme;
use lockpane_services::{Card, CardChoice, Content};
use lockpane_session::PaneId;
use lockpane_system::config::{Action, Command};

/// Longer lines are hard to read.
const MAX_COLS: u16 = 100;

/// A card that the person has not turned to shows no more lines than this.
const MAX_ROWS_UNASKED: usize = 4;

/// With less room than this beside the cursor, a card that has the keys covers it.
const LEAST_ROWS: u16 = 5;

const BORDER_ROWS: u16 = 2;
const BORDER_COLS: u16 = 4;

pub struct Layout {
    pub area: Rect,
    pub lines: Vec<Line<'static>>,
    /// How many of the lines are in view at once.
    pub rows: usize,
    /// How many lines, from the top, must have been seen before the command may be run.
    pub essential: usize,
}

impl Layout {
    pub fn new(card: &Card, theme: &Theme, pane: Rect, cursor_row: u16, has_keys: bool) -> Self {
        let width = pane.width.min(MAX_COLS);
        let (lines, essential) = lines_of(card, theme, width.saturating_sub(BORDER_COLS).max(1));
        let shown = if has_keys { lines.len() } else { lines.len().min(MAX_ROWS_UNASKED) };
        let wanted = shown.min(pane.height.into()) as u16 + BORDER_ROWS;
        let above = cursor_row.min(pane.height);
        let below = pane.height.saturating_sub(above + 1);
        let goes_below = wanted <= below || below >= above;
        let height = wanted.min(if goes_below { below } else { above });
        // A card that does not have the keys keeps to the far edge, out of the way of a line that grows.
        let (y, height) = match (has_keys, goes_below) {
            (true, _) if height < wanted.min(LEAST_ROWS) => (0, wanted.min(pane.height)),
            (true, true) => (above + 1, height),
            (true, false) => (above - height, height),
            (false, true) => (pane.height - height, height),
            (false, false) => (0, height),
        };
        // Too narrow a card could not show a command whole, so none of it counts as seen.
        let rows = if width < 2 * BORDER_COLS + 6 { 0 } else { usize::from(height.saturating_sub(BORDER_ROWS)) };
        Self { area: Rect::new(pane.x, pane.y + y, width, height), rows: rows.min(lines.len()), lines, essential }
    }
}

fn lines_of(card: &Card, theme: &Theme, cols: u16) -> (Vec<Line<'static>>, usize) {
    let prose = |text: &str, style: Style| -> Vec<Line<'static>> {
        text.lines().flat_map(|line| wrap(line, cols)).map(|line| Line::styled(line, style)).collect()
    };
    match &card.content {
        Content::Command { line, reason } => {
            let mut lines = spell_out(line, cols, theme);
            lines.extend(card.warning.iter().flat_map(|warning| prose(&format!("▲ {warning}"), theme.attention)));
            let essential = lines.len();
            lines.extend(prose(reason, theme.muted));
            (lines, essential)
        }
        Content::Explanation(text) | Content::Nothing(text) => (prose(text, Style::new()), 0),
        Content::Waiting(text) => (prose(text, theme.muted), 0),
    }
}

pub fn draw(scene: &Scene, canvas: &mut Canvas) {
    let Some(shown) = scene.ui.cards.shown.as_ref().filter(|shown| !shown.layout.area.is_empty()) else { return };
    let (theme, card, Layout { area, lines, rows, .. }) = (scene.theme, &shown.card, &shown.layout);
    let inside = canvas.panel(*area, "", theme);
    let edge = if card.warning.is_some() { theme.attention } else { theme.accent };
    if shown.has_keys {
        canvas.border(*area, edge.not_dim());
    } else {
        canvas.on_click(*area, Target::command(Command::Card));
    }
    let mut top = row(*area, 0).inner(Margin::new(1, 0));
    let sender = card.offered_for.as_ref().map_or(card.plugin.clone(), |who| format!("{} for {who}", card.plugin));
    canvas.take_left(&mut top, Span::styled(format!(" {sender} "), edge.bold().not_dim()));
    if *rows < lines.len() {
        let place = format!(" {}-{} of {} ", shown.first + 1, shown.first + rows, lines.len());
        canvas.take_right(&mut top, Span::styled(place, theme.attention));
    }
    if !card.title.is_empty() {
        canvas.text(top, Span::styled(format!("· {} ", card.title), theme.muted));
    }
    canvas.paragraph(inside, lines.iter().skip(shown.first).take(*rows).cloned());
    draw_keys(scene, canvas, row(*area, usize::from(area.height) - 1).inner(Margin::new(1, 0)), shown);
}

fn draw_keys(scene: &Scene, canvas: &mut Canvas, mut area: Rect, shown: &Shown) {
    use CardChoice::*;
    let theme = scene.theme;
    let turn = scene.ui.settings.keymap().way_to(Command::Card).unwrap_or_else(|| "Click".into());
    let mut listed = match &shown.card.content {
        _ if scene.ui.read_only => Vec::new(),
        _ if !shown.has_keys => vec![(turn.as_str(), "turn to this card", None)],
        Content::Command { .. } if !shown.is_armed => vec![("", "wait a moment…", None)],
        Content::Command { .. } if shown.is_confirming => {
            vec![("y", "run it despite the warning", Some(Run)), ("Esc", "dismiss", Some(Dismissed))]
        }
        Content::Command { .. } => {
            let run = if shown.card.warning.is_some() { "run…" } else { "run" };
            vec![("Enter", run, Some(Run)), ("Tab", "insert", Some(Insert)), ("Esc", "dismiss", Some(Dismissed))]
        }
        Content::Waiting(_) => vec![("Esc", "cancel", Some(Dismissed))],
        Content::Explanation(_) | Content::Nothing(_) => vec![("Esc", "close", Some(Dismissed))],
    };
    if shown.has_keys && shown.layout.rows < shown.layout.lines.len() {
        listed.push(("↑↓", "scroll", None));
    }
    for (key, what, choice) in listed {
        let hint = vec![Span::styled(format!(" {key}"), theme.accent.bold().not_dim()), format!(" {what} ").into()];
        let taken = canvas.take_left(&mut area, hint);
        if let Some(choice) = choice {
            canvas
                .on_click(taken, Target::Button(handler(move |ui, cx| ui.cards.choose(cx, &mut ui.viewports, choice))));
        }
    }
}

/// Returns a pane's first indicator, with the key of its action. The result holds its wordings, longest first, and what
/// a click does.
pub fn indicator(scene: &Scene, pane: PaneId) -> Option<(Vec<Line<'static>>, Target)> {
    let (ui, theme) = (scene.ui, scene.theme);
    let (_, plugin, indicator) = ui.cards.indicators.iter().find(|(its, ..)| *its == pane)?;
    let action = indicator.action.clone().map(|id| Action::Plugin { plugin: plugin.clone(), id });
    let keys = action.as_ref().and_then(|action| ui.settings.keymap().ways_to(action).into_iter().next());
    let keys = Span::styled(keys.map(|keys| format!("{keys} ")).unwrap_or_default(), theme.accent);
    let (text, name) = (Span::styled(format!(" {}  ", indicator.text), theme.attention), format!("{plugin} "));
    let wordings = vec![
        Line::from(vec![text, keys.clone(), Span::styled(name.clone(), theme.muted)]),
        Line::from(vec![Span::styled(" ● ", theme.attention), keys, Span::styled(name, theme.muted)]),
    ];
    let run = handler(move |ui, cx| {
        cx.go_to(pane)?;
        action.as_ref().map_or(Ok(()), |action| ui.perform(cx, action))
    });
    Some((wordings, Target::Button(run)))
}
