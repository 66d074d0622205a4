//! Draws the approval prompt, and the signs that requests are waiting.
//!
//! A pane can draw anything inside its own area, but never on the status line. So the prompt always stands on that
//! line, spans the whole terminal, is drawn last, and has its number and its keys there.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Borders};

use super::Shown;
use crate::actions::handler;
use crate::chrome::{Canvas, Scene, Target, ellipsize, row, wrap};
use crate::display::Theme;
use crate::input::Mode;
use lockpane_protocol::wording;
use lockpane_services::Choice;
use lockpane_system::config::Command;

/// Listing more requests than this would push the agents out of the sidebar.
const MAX_IN_SIDEBAR: usize = 4;

/// A choice's key takes this many columns, before its words.
const KEY_COLS: u16 = 4;

pub(super) fn text_cols(cols: u16) -> u16 {
    cols.saturating_sub(4)
}

/// How many lines of the request can be in view. One that the person has not opened leaves half of the panes clear.
pub(super) fn room(shown: &Shown, is_open: bool, body: Rect) -> usize {
    let rows = usize::from(body.height);
    let room = if is_open { rows.saturating_sub(2 + choices(shown, body).len()) } else { (rows / 2).saturating_sub(1) };
    // One row then says how much is out of view.
    if shown.sheet.lines.len() > room { room.saturating_sub(1) } else { room }
}

/// Returns each row's key, its words, and the choice that it stands for. A terminal that is too short for the rows
/// shows only the keys on the status line.
fn choices(shown: &Shown, body: Rect) -> Vec<(&'static str, String, Option<Choice>)> {
    let offered = shown.choices.iter().map(|(choice, meaning)| {
        let key = match choice {
            Choice::Once => " y ",
            Choice::Pane | Choice::Project => " p ",
            Choice::Always => " a ",
            Choice::Rule => " r ",
        };
        (key, format!("yes, {meaning}"), Some(*choice))
    });
    let rows = offered.chain([(" n ", "no, with a reason".to_owned(), None)]).flat_map(|(key, words, choice)| {
        let lines = wrap(&words, text_cols(body.width).saturating_sub(KEY_COLS)).into_iter().enumerate();
        lines.map(move |(index, line)| (if index == 0 { key } else { "" }, line, choice))
    });
    Some(rows.collect::<Vec<_>>()).filter(|rows| rows.len() + 4 <= body.height.into()).unwrap_or_default()
}

/// Returns what is left of the status line for its usual contents.
pub fn draw_over_status(scene: &Scene, canvas: &mut Canvas, mut area: Rect) -> Option<Rect> {
    let (requests, lit) = (&scene.ui.requests, Theme::chip(scene.theme.attention));
    match (&requests.shown, requests.waiting.len()) {
        (Some(shown), _) => {
            draw_request(scene, canvas, shown);
            draw_keys(scene, canvas, area, shown);
            return None;
        }
        (None, _) if requests.is_open => {
            canvas.take_left(&mut area, Span::styled(" QUEUE ", lit));
            canvas.text(area, " Nothing is waiting. Any key closes this.");
            return None;
        }
        (None, 0) => {}
        (None, count) => {
            let keys = scene
                .ui
                .settings
                .keymap()
                .way_to(Command::Approvals)
                .map(|keys| format!(" {keys} "))
                .unwrap_or_default();
            let word = if scene.ui.display.is_narrow() {
                ""
            } else if count == 1 {
                "request "
            } else {
                "requests "
            };
            let chip = vec![Span::styled(format!(" ▲ {count} {word}"), lit), Span::styled(keys, scene.theme.accent)];
            let taken = canvas.take_right(&mut area, chip);
            canvas.on_click(taken, Target::command(Command::Approvals));
        }
    }
    Some(area)
}

fn draw_request(scene: &Scene, canvas: &mut Canvas, shown: &Shown) {
    let (requests, theme, body) = (&scene.ui.requests, scene.theme, scene.body);
    let choices = if requests.is_open { choices(shown, body) } else { Vec::new() };
    let lines = &shown.sheet.lines;
    let sheet_rows = shown.rows + usize::from(shown.rows < lines.len());
    let height = (1 + sheet_rows + choices.len() + usize::from(!choices.is_empty())).min(body.height.into()) as u16;
    let area = Rect { y: body.bottom() - height, height, ..body };
    canvas.fill(area, theme.surface);
    let place = requests.waiting.iter().position(|request| request.id == shown.request.id).unwrap_or(0) + 1;
    let count = Some(requests.waiting.len()).filter(|&count| count > 1).map(|count| format!("· {place} of {count} "));
    let title = format!(" Request {} {}", shown.request.id, count.unwrap_or_default());
    let title = ellipsize(Span::styled(title, theme.attention.bold()), area.width.saturating_sub(2));
    // The box has no foot, because it stands on the status line.
    let block = Block::new().borders(Borders::ALL - Borders::BOTTOM).border_type(BorderType::Thick);
    canvas.widget(area, block.border_style(theme.attention).title(title));

    let inside = Rect { y: area.y + 1, height: height.saturating_sub(1), ..area }.inner(Margin::new(2, 0));
    canvas.paragraph(inside, lines.iter().skip(shown.first).take(shown.rows).cloned());
    if shown.rows < lines.len() {
        let below = lines.len() - shown.first - shown.rows;
        let words = match (shown.first, below) {
            (0, _) => format!("↓ {below} more lines"),
            (above, 0) => format!("↑ {above} lines above; this is the end"),
            (above, _) => format!("↓ {below} more lines, ↑ {above} above"),
        };
        canvas.text(row(inside, shown.rows), Span::styled(words, theme.attention.bold()));
    }
    if !requests.is_open {
        return canvas.on_click(area, Target::command(Command::Approvals));
    }
    for (index, (key, words, choice)) in choices.into_iter().enumerate() {
        let line = row(inside, sheet_rows + 1 + index);
        let is_live = shown.is_armed && !scene.ui.read_only && (choice.is_none() || can_say_yes(shown));
        let (key_style, style) =
            if is_live { (Theme::chip(theme.accent), Style::new()) } else { (theme.muted, theme.muted) };
        canvas.text(line, Span::styled(key, key_style));
        let taken = canvas.text(Rect { x: line.x + KEY_COLS, ..line }.intersection(line), Span::styled(words, style));
        let answer = handler(move |ui, cx| match choice {
            Some(choice) => ui.requests.say_yes(cx, &mut ui.overlay, &mut ui.alerts, choice),
            None => ui.requests.say_no(cx, &mut ui.overlay),
        });
        canvas.on_click(Rect { width: KEY_COLS + taken.width, ..line }.intersection(line), Target::Button(answer));
    }
}

fn draw_keys(scene: &Scene, canvas: &mut Canvas, mut area: Rect, shown: &Shown) {
    let (ui, theme) = (scene.ui, scene.theme);
    let is_prefixed = matches!(ui.keyboard.mode(), Mode::Prefix { .. });
    let chip = if is_prefixed { " PREFIX ".to_owned() } else { format!(" ▲ REQUEST {} ", shown.request.id) };
    canvas.on_click(area, Target::command(Command::Approvals));
    canvas.take_left(&mut area, Span::styled(chip, Theme::chip(theme.attention)));
    if let Some(flash) = ui.alerts.current_flash().filter(|flash| flash.is_error) {
        canvas.text(area, Span::styled(format!(" ✗ {}", flash.text), theme.error));
        return;
    }
    if ui.read_only || !shown.is_armed {
        let words = if ui.read_only { " read-only: cannot answer" } else { " wait a moment…" };
        canvas.text(area, Span::styled(words, theme.muted));
        return;
    }
    let (key, bound) = (|name: &str| Some(name.to_owned()), |command| ui.settings.keymap().way_to(command));
    let listed = if ui.requests.is_open {
        let first =
            if shown.is_read() { (key("y").filter(|_| can_say_yes(shown)), "yes") } else { (key("Space"), "read on") };
        let next = key("Tab").filter(|_| ui.requests.waiting.len() > 1);
        vec![first, (key("n"), "no"), (key("Esc"), "later"), (next, "next")]
    } else if can_say_yes(shown) {
        vec![(bound(Command::Approve), "yes"), (bound(Command::Deny), "no"), (bound(Command::Approvals), "more")]
    } else {
        vec![(bound(Command::Approvals), "read it all"), (bound(Command::Deny), "no")]
    };
    for (keys, what) in listed.into_iter().filter_map(|(keys, what)| Some((keys?, what))) {
        let hint = Line::from(vec![Span::styled(format!(" {keys} "), theme.accent.bold()), format!("{what} ").into()]);
        if hint.width() <= usize::from(area.width) + 1 {
            canvas.take_left(&mut area, hint);
        }
    }
}

fn can_say_yes(shown: &Shown) -> bool {
    shown.is_read() && shown.sheet.shortfall.is_none()
}

/// Lists the waiting requests, and takes the rows that it uses off the top of `rest`.
pub fn draw_in_sidebar(scene: &Scene, canvas: &mut Canvas, rest: &mut Rect) {
    let (waiting, theme) = (&scene.ui.requests.waiting, scene.theme);
    if waiting.is_empty() {
        return;
    }
    let height = rest.height.min(2 + waiting.len().min(MAX_IN_SIDEBAR) as u16);
    let area = Rect { height, ..*rest }.inner(Margin::new(1, 0));
    (rest.y, rest.height) = (rest.y + height, rest.height - height);
    canvas.on_click(area, Target::command(Command::Approvals));
    let mut heading = row(area, 1);
    let keys = scene.ui.settings.keymap().way_to(Command::Approvals).unwrap_or_default();
    canvas.take_right(&mut heading, Span::styled(keys, theme.muted));
    canvas.text(heading, Span::styled(format!("REQUESTS {}", waiting.len()), theme.attention.bold()));
    for (index, request) in waiting.iter().take(MAX_IN_SIDEBAR).enumerate() {
        let action = Span::styled(format!(" {}", wording::effect(&request.action)), theme.muted);
        canvas
            .text(row(area, 2 + index), vec![Span::styled("▲ ", theme.attention), request.who.clone().into(), action]);
    }
}
