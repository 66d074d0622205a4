//! The chrome between and around panes: headers, dividers, a floating pane's border and an ended pane's bar.

use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::{Line, Span};

use super::agents::glyph;
use super::canvas::unfaded;
use super::{Canvas, Scene, Target, row};
use crate::actions::handler;
use crate::display::Theme;
use crate::paint::Screen;
use lockpane_base::text::label;
use lockpane_session::{Arrangement, Axis, Pane, Placed};
use lockpane_system::config::Command;

/// A header shows an agent's state in words only if that leaves this much for the pane's name.
const LEAST_NAME_WIDTH: usize = 14;

pub fn draw(scene: &Scene, canvas: &mut Canvas) {
    let Some(arrangement) = &scene.arrangement else { return };
    let (floating, tiled): (Vec<&Placed>, Vec<&Placed>) = arrangement.panes.iter().partition(|placed| placed.floating);
    tiled.into_iter().for_each(|placed| draw_pane(scene, canvas, arrangement, placed));
    draw_dividers(scene, canvas, arrangement);
    floating.into_iter().for_each(|placed| draw_pane(scene, canvas, arrangement, placed));
}

fn draw_pane(scene: &Scene, canvas: &mut Canvas, arrangement: &Arrangement, placed: &Placed) {
    let Ok(pane) = scene.session.pane(placed.pane) else { return };
    let (theme, content, header) = (scene.theme, placed.content, row(placed.frame, 0));
    let is_focused = scene.session.focus(scene.ui.view) == Some(pane.id) || scene.covered() == Some(pane.id);
    if placed.floating && content == placed.frame {
        canvas.tile(content, Screen::SEE_THROUGH, Default::default());
    } else if placed.floating {
        canvas.fill(placed.frame, Default::default());
        canvas.border(placed.frame, theme.accent);
        canvas.tile(content, Screen::SEE_THROUGH, Default::default());
    } else if content != placed.frame {
        // The focused pane's line is heavier, so it needs no colour to stand out.
        canvas.tile(header, if is_focused { "━" } else { "─" }, if is_focused { theme.accent } else { theme.border });
    }
    if content != placed.frame {
        let moves = |line: Rect| !placed.floating && line.intersects(header);
        let divider = arrangement.dividers.iter().position(|it| it.axis == Axis::Rows && moves(it.line));
        canvas.on_click(header, Target::Header { pane: pane.id, divider });
        let mut room = header.inner(Margin::new(1, 0));
        // The focused pane's indicator is on the status line.
        if let Some((wordings, target)) = crate::card::indicator(scene, pane.id).filter(|_| !is_focused)
            && let Some(wording) = wordings.into_iter().find(|it| it.width() + LEAST_NAME_WIDTH <= room.width.into())
        {
            let taken = canvas.take_right(&mut room, wording);
            canvas.on_click(taken, target);
        }
        draw_title(theme, canvas, room, pane, is_focused);
    }
    canvas.on_click(content, Target::Pane(pane.id));

    // The pane is smaller than its room if it is pinned, or sized for another client.
    let size = pane.terminal.size();
    let (cols, rows) = (size.cols.min(content.width), size.rows.min(content.height));
    canvas.tile(Rect { x: content.x + cols, width: content.width - cols, ..content }, "·", theme.border);
    canvas.tile(Rect::new(content.x, content.y + rows, cols, content.height - rows), "·", theme.border);

    if !pane.is_alive() && scene.ui.viewports.get(pane.id).is_none() {
        draw_ending(theme, canvas, row(content, usize::from(content.height).saturating_sub(1)), pane);
    }
}

fn draw_title(theme: &Theme, canvas: &mut Canvas, mut area: Rect, pane: &Pane, is_focused: bool) {
    if let Some(agent) = pane.status.agent() {
        let worded = format!(" {} {} ", glyph(agent.state), agent.state);
        let fits = worded.chars().count() + LEAST_NAME_WIDTH <= area.width.into();
        let state = if fits { worded } else { format!(" {} ", glyph(agent.state)) };
        canvas.take_right(&mut area, Span::styled(state, theme.of_state(agent.state).not_dim()));
    }
    let room = usize::from(area.width).saturating_sub(LEAST_NAME_WIDTH + 3);
    if let Some(badges) = badges_of(pane, room) {
        canvas.take_right(&mut area, Span::styled(format!(" {badges} "), theme.muted));
    }
    let name = pane.label();
    let style = if is_focused { unfaded(theme.accent) } else { theme.muted };
    let mut title = Line::from(Span::styled(format!(" {} {name} ", pane.id), style));
    // Whoever reads a plugin's pane should know whose words those are.
    let detail = pane.panel_of().map(|plugin| format!("plugin {plugin}"));
    let detail = detail.unwrap_or_else(|| label(pane.terminal.title(), 200));
    if !detail.is_empty() && detail != name {
        title.push_span(Span::styled(format!("· {detail} "), theme.muted));
    }
    canvas.text(area, title);
}

/// Returns plugins' badges for a pane, unless it holds an agent, whose badges are in the sidebar.
pub fn badges_of(pane: &Pane, max_chars: usize) -> Option<String> {
    let badges = pane.status.badge_texts().into_values().collect::<Vec<_>>().join(" · ");
    (!badges.is_empty() && max_chars > 0 && pane.status.agent().is_none()).then(|| label(&badges, max_chars))
}

fn draw_ending(theme: &Theme, canvas: &mut Canvas, mut bar: Rect, pane: &Pane) {
    canvas.fill(bar, theme.surface);
    let words = if bar.width >= 52 { "exited with status" } else { "exit" };
    let (ending, style) = match pane.exit_code() {
        None => (" not started ".to_owned(), theme.muted),
        Some(0) => (format!(" ✓ {words} 0 "), theme.success),
        Some(code) => (format!(" ✗ {words} {code} "), theme.error),
    };
    canvas.take_left(&mut bar, Span::styled(ending, style.bold()));
    for (key, what, command) in [("Enter", "rerun", Command::Rerun), ("q", "close", Command::ClosePane)] {
        let words = vec![Span::styled(format!(" {key}"), theme.accent), Span::styled(format!(" {what} "), theme.muted)];
        let (taken, pane) = (canvas.take_left(&mut bar, words), pane.id);
        let run = handler(move |ui, cx| cx.go_to(pane).and_then(|()| ui.command(cx, command)));
        canvas.on_click(taken, Target::Button(run));
    }
}

fn draw_dividers(scene: &Scene, canvas: &mut Canvas, arrangement: &Arrangement) {
    let headers = || arrangement.panes.iter().filter(|placed| !placed.floating).map(|placed| row(placed.frame, 0));
    let is_header = |x: u16, y: u16| headers().any(|header| header.contains(Position::new(x, y)));
    for (index, divider) in arrangement.dividers.iter().enumerate().filter(|(_, it)| it.axis == Axis::Columns) {
        canvas.on_click(divider.line, Target::Divider(index));
        for cell in divider.line.rows() {
            let symbol = match (is_header(cell.x.wrapping_sub(1), cell.y), is_header(cell.x + 1, cell.y)) {
                _ if cell.y == divider.line.y => "┬",
                (true, true) => "┼",
                (true, false) => "┤",
                (false, true) => "├",
                (false, false) => "│",
            };
            canvas.tile(cell, symbol, scene.theme.border);
        }
    }
}
