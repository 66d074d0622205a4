//! Makes a frame: the chrome if it has changed, then the rows of panes that have.

use std::sync::Arc;
use std::time::Duration;

use ratatui::layout::Rect;

use super::keymap::Keymap;
use super::paint::{Window, term_style};
use super::theme::Theme;
use super::{Context, Ui, chrome};
use lockpane_base::text::label;
use lockpane_session::{Pane, Session};
use lockpane_term::{CursorShape, Line, Size};

const MAX_TITLE_CHARS: usize = 120;

/// Past this the frame goes out with that pane blank, because no pane may hold up the chrome.
const LONGEST_HOLD: Duration = Duration::from_millis(250);

impl Ui {
    /// A peek is chrome too, though only this client's.
    fn chrome_revision(&self, cx: &mut Context) -> u64 {
        cx.session().chrome_revision() + cx.session().view(self.view).map_or(0, |view| view.peeked_frames)
    }

    /// Appends what brings the outer terminal up to date.
    pub fn paint(&mut self, cx: &mut Context, out: &mut Vec<u8>) {
        if self.drawn_revision != Some(self.chrome_revision(cx)) {
            self.follow_config(cx.session());
            self.theme = Theme::new(&self.config, &self.outer);
            self.fit(cx);
            self.drawn = chrome::draw(self, cx);
            self.drawn_revision = Some(self.chrome_revision(cx));
        }
        self.read_panes(cx.session());
        for &pane in &self.awaited {
            cx.own_view().want_frame(pane);
        }
        let (now, session) = (cx.now, cx.session());
        let focus = session.focus(self.view).and_then(|pane| session.pane(pane).ok());
        let listening = focus.filter(|pane| pane.is_alive() && !self.read_only);
        let modes = listening.map(|pane| pane.terminal.input_modes()).unwrap_or_default();
        self.outer.write(&modes, self.config.ui.mouse, &title(session, focus), out);
        // A pane that has just come into view may be half way through an update, with nothing to show yet.
        if !self.screen.images.iter().any(|image| image.is_blank()) {
            self.held_since = None;
        } else if let Some(until) = Some(*self.held_since.get_or_insert(now) + LONGEST_HOLD).filter(|&at| now < at) {
            self.drawn.expires = Some(until);
            return;
        }

        let image = focus.and_then(|pane| self.screen.images.iter().find(|image| image.pane == pane.id));
        let cursor = match (self.drawn.cursor, image) {
            (Some(at), _) => Some((at, CursorShape::Default)),
            (None, Some(image)) if self.overlay.is_none() => {
                let cursor = match self.viewports.get(&image.pane).and_then(|viewport| viewport.cursor()) {
                    Some(point) => image.window.position_of(point).map(|at| (at, CursorShape::SteadyBlock)),
                    None => image.cursor.filter(|_| focus.is_some_and(Pane::is_alive)),
                };
                cursor.filter(|&(at, _)| !self.screen.is_covered(at))
            }
            _ => None,
        };
        self.screen.draw(cursor, self.outer.can_hold_frames, out);
        if self.requests.note_frame(cx.now) | self.cards.note_frame(cx.now) {
            self.outer.ask_for_receipt(out);
        }
    }

    /// Whether the last frame left out a pane that was in the middle of an update.
    pub fn is_awaiting_frame(&self) -> bool {
        !self.awaited.is_empty()
    }

    /// Whether such a pane has finished. It must be painted now, before it starts another.
    pub fn has_awaited_frame(&self, session: &Session) -> bool {
        self.awaited.iter().any(|&pane| !session.pane(pane).is_ok_and(|pane| pane.terminal.synchronized()))
    }

    /// Tells the session how much room the chrome leaves for panes.
    pub(super) fn fit(&mut self, cx: &mut Context) {
        let room = chrome::plan(self, cx.session()).panes;
        cx.own_view().resize_view(self.view, Size { cols: room.width, rows: room.height }, self.is_narrow());
    }

    pub(super) fn follow_config(&mut self, session: &Session) {
        if !Arc::ptr_eq(&self.config, session.config()) || self.plugin_actions != session.actions() {
            (self.config, self.plugin_actions) = (session.config().clone(), session.actions().to_vec());
            self.keymap = Keymap::new(self.keys.as_ref().unwrap_or(&self.config.keys), &self.plugin_actions);
            if self.screen.depth() != self.outer.depth(self.config.ui.colors) {
                self.repaint_everything();
            }
        }
    }

    fn read_panes(&mut self, session: &Session) {
        self.awaited.clear();
        let styles = [self.theme.selection, Theme::chip(self.theme.attention).underlined()].map(term_style);
        for image in &mut self.screen.images {
            let Ok(pane) = session.pane(image.pane) else { continue };
            let (terminal, area) = (&pane.terminal, image.window.area);
            if terminal.synchronized() && pane.is_alive() {
                self.awaited.push(pane.id);
            } else if let Some(viewport) = self.viewports.get(&pane.id) {
                let window = viewport.window(terminal, area);
                image.read(terminal, window, viewport.marks(terminal, window, styles), &mut self.screen.stale);
            } else {
                image.read(terminal, resting_window(pane, area), |_| Vec::new(), &mut self.screen.stale);
            }
        }
    }
}

/// The live screen, moved up a line if the bar under a pane that has ended would hide its last words.
fn resting_window(pane: &Pane, area: Rect) -> Window {
    let mut window = Window::live(&pane.terminal, area);
    let last = Line(window.top.0 + u64::from(area.height.saturating_sub(1)));
    if !pane.is_alive() && !pane.terminal.line_text(last).is_empty() {
        window.top.0 += 1;
    }
    window
}

fn title(session: &Session, focus: Option<&Pane>) -> String {
    match focus.map(|pane| pane.terminal.title()).filter(|title| !title.is_empty()) {
        Some(title) => label(title, MAX_TITLE_CHARS),
        None => format!("lockpane: {}", label(session.name(), MAX_TITLE_CHARS)),
    }
}
