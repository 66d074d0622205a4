//! What appears over panes for a moment and takes no keys: toasts, and the hints that follow the prefix.

use std::time::Duration;

use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{Canvas, Scene, Target, row, wrap};
use crate::input::Mode;
use lockpane_system::config::{Action, Command};
use lockpane_term::text_width;

const TOAST_WIDTH: u16 = 48;
const MAX_TOAST_LINES: usize = 6;

/// The hints wait this long, by which time whoever knows the next key has pressed it.
const HINT_DELAY: Duration = Duration::from_millis(700);
const HINT_WIDTH: u16 = 22;

const HINTED: [(Command, &str); 22] = [
    (Command::Help, "all keys"),
    (Command::Palette, "commands"),
    (Command::NextAgent, "waiting agent"),
    (Command::Peek, "peek and reply"),
    (Command::Find, "find a pane"),
    (Command::Tree, "switch"),
    (Command::Sidebar, "sidebar"),
    (Command::Detach, "detach"),
    (Command::SplitRight, "split right"),
    (Command::SplitDown, "split down"),
    (Command::NextPane, "next pane"),
    (Command::Zoom, "zoom"),
    (Command::Floating, "floating pane"),
    (Command::NextLayout, "next layout"),
    (Command::ClosePane, "close pane"),
    (Command::NewTab, "new tab"),
    (Command::NextTab, "next tab"),
    (Command::RenameTab, "rename tab"),
    (Command::NewWorkspace, "new workspace"),
    (Command::CopyMode, "copy mode"),
    (Command::Search, "search"),
    (Command::Paste, "paste"),
];

pub fn draw_toasts(scene: &Scene, canvas: &mut Canvas, panes: Rect) {
    let mut y = panes.y + 1;
    for notice in scene.ui.alerts.toasts() {
        let mut lines = wrap(&notice.text, TOAST_WIDTH.min(panes.width).saturating_sub(4));
        let tail = lines.split_off(lines.len().min(MAX_TOAST_LINES - 1)).join(" ");
        lines.extend(Some(tail).filter(|tail| !tail.is_empty()));
        let longest = lines.iter().map(|line| text_width(line)).max().unwrap_or(0) as u16;
        let (width, height) = ((longest + 4).min(TOAST_WIDTH).min(panes.width), lines.len() as u16 + 2);
        let area = Rect::new(panes.right().saturating_sub(width + 1).max(panes.x), y, width, height);
        if area.bottom() > panes.bottom() {
            return;
        }
        y = area.bottom();
        let inside = canvas.panel(area, "", scene.theme);
        let agent = notice.pane.and_then(|pane| scene.session.pane(pane).ok()?.status.agent());
        canvas.border(area, agent.map_or(scene.theme.accent, |agent| scene.theme.of_state(agent.state)).not_dim());
        canvas.paragraph(inside, lines);
        canvas.on_click(area, notice.pane.map_or_else(|| Target::command(Command::Messages), Target::go_to));
    }
}

pub fn draw_key_hints(scene: &Scene, canvas: &mut Canvas) {
    let (ui, body) = (scene.ui, scene.body);
    let Mode::Prefix { since } = ui.keyboard.mode() else { return };
    if !ui.settings.config().ui.hints || ui.requests.is_showing() {
        return;
    }
    if scene.now < since + HINT_DELAY {
        return canvas.expire_at(since + HINT_DELAY);
    }
    let key = |command| ui.settings.keymap().prefixed.keys_for(&Action::Command(command)).next();
    let hints: Vec<_> = HINTED.into_iter().filter_map(|(command, what)| Some((key(command)?, what))).collect();
    let columns = (body.width.saturating_sub(4) / HINT_WIDTH).clamp(1, 3);
    let rows = hints.len().div_ceil(columns.into()).max(1);
    let (width, height) = ((columns * HINT_WIDTH + 4).min(body.width), (rows as u16 + 2).min(body.height));
    let area = Rect::new(body.right() - width, body.bottom() - height, width, height);
    let inside = canvas.panel(area, &format!("{} then", ui.settings.keymap().prefix), scene.theme);
    for (index, (key, what)) in hints.into_iter().enumerate() {
        let cell =
            Rect { x: inside.x + (index / rows) as u16 * HINT_WIDTH, width: HINT_WIDTH, ..row(inside, index % rows) };
        canvas.text(
            cell.intersection(inside),
            vec![Span::styled(format!("{key:>5}  "), scene.theme.accent), what.into()],
        );
    }
}
