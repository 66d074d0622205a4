//! What one client's terminal shows. A frame is the chrome, if it has changed, and then the rows of panes that have.

mod outer;
mod theme;

use std::time::{Duration, Instant};

use ratatui::layout::Rect;

pub use outer::OuterTerminal;
pub use theme::Theme;

use crate::Context;
use crate::chrome::{Canvas, Drawn};
use crate::copy::Viewports;
use crate::paint::{Screen, Window, term_style};
use crate::settings::Settings;
use lockpane_base::text::label;
use lockpane_session::{MAX_SIZE, Pane, PaneId, Session};
use lockpane_system::config::{Config, Depth};
use lockpane_term::{CursorShape, Line, Size};

/// Up to this width, a client shows one pane at a time and a header in place of the sidebar.
const NARROW_COLS: u16 = 64;

const MAX_TITLE_CHARS: usize = 120;

/// Past this the frame goes out with an unfinished pane blank, because no pane may hold up the chrome.
const LONGEST_HOLD: Duration = Duration::from_millis(250);

pub struct Display {
    size: Size,
    outer: OuterTerminal,
    screen: Screen,
    drawn: Drawn,
    /// The session's chrome revision that `drawn` shows. It is `None` after any change of this client's own.
    drawn_revision: Option<u64>,
    /// The panes that were in the middle of a synchronized update at the last frame.
    awaited: Vec<PaneId>,
    /// When frames began to be held back for one of those panes.
    held_since: Option<Instant>,
}

impl Display {
    pub fn new(size: Size, outer: OuterTerminal, config: &Config) -> Self {
        let size = bounded(size);
        let screen = Screen::new(size, outer.depth(config.ui.colors));
        Self {
            size,
            outer,
            screen,
            drawn: Drawn::default(),
            drawn_revision: None,
            awaited: Vec::new(),
            held_since: None,
        }
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// A narrow client, such as a phone, shows one pane at a time.
    pub fn is_narrow(&self) -> bool {
        self.size.cols <= NARROW_COLS
    }

    pub fn outer(&self) -> &OuterTerminal {
        &self.outer
    }

    pub fn outer_mut(&mut self) -> &mut OuterTerminal {
        &mut self.outer
    }

    pub fn drawn(&self) -> &Drawn {
        &self.drawn
    }

    pub fn awaited(&self) -> &[PaneId] {
        &self.awaited
    }

    /// Where a pane is on the screen and which of its lines show, if it is in view.
    pub fn window_of(&self, pane: PaneId) -> Option<Window> {
        self.screen.images.iter().find(|image| image.pane == pane).map(|image| image.window)
    }

    pub fn resize(&mut self, size: Size) {
        self.size = bounded(size);
        self.repaint_everything();
    }

    pub fn set_depth(&mut self, configured: Depth) {
        let depth = self.outer.depth(configured);
        if self.screen.depth() != depth {
            self.screen = Screen::new(self.size, depth);
            self.redraw();
        }
    }

    /// Has the chrome drawn again for the next frame.
    pub fn redraw(&mut self) {
        self.drawn_revision = None;
    }

    /// Has the next frame clear the terminal and send every cell.
    pub fn repaint_everything(&mut self) {
        self.screen = Screen::new(self.size, self.screen.depth());
        self.redraw();
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.drawn.expires
    }

    pub fn tick(&mut self, now: Instant) {
        if self.drawn.expires.take_if(|at| *at <= now).is_some() {
            self.redraw();
        }
    }

    pub fn has_current_chrome(&self, cx: &mut Context) -> bool {
        self.drawn_revision == Some(chrome_revision(cx))
    }

    /// Sets which panes show, and where.
    pub fn place(&mut self, panes: &[(PaneId, Rect)]) {
        self.screen.place(panes);
    }

    pub fn set_chrome(&mut self, cx: &mut Context, canvas: Canvas) {
        self.drawn = canvas.finish(&mut self.screen);
        self.drawn_revision = Some(chrome_revision(cx));
    }

    /// Appends a frame. Returns false if the frame is held back for a pane that is in the middle of an update.
    pub fn paint(
        &mut self,
        cx: &mut Context,
        settings: &Settings,
        viewports: &Viewports,
        has_overlay: bool,
        out: &mut Vec<u8>,
    ) -> bool {
        self.read_panes(cx.session(), settings.theme(), viewports);
        for &pane in &self.awaited {
            cx.want_frame(pane);
        }
        let (now, view, is_writable, session) = (cx.now, cx.view(), cx.check_writable().is_ok(), cx.session());
        let focus = session.focus(view).and_then(|pane| session.pane(pane).ok());
        let listening = focus.filter(|pane| pane.is_alive() && is_writable);
        let modes = listening.map(|pane| pane.terminal.input_modes()).unwrap_or_default();
        self.outer.write(&modes, settings.config().ui.mouse, &title(session, focus), out);
        // A pane that has just come into view may be half way through an update, with nothing to show yet.
        if !self.screen.images.iter().any(|image| image.is_blank()) {
            self.held_since = None;
        } else if let Some(until) = Some(*self.held_since.get_or_insert(now) + LONGEST_HOLD).filter(|&at| now < at) {
            self.drawn.expires = Some(until);
            return false;
        }

        let image = focus.and_then(|pane| self.screen.images.iter().find(|image| image.pane == pane.id));
        let cursor = match (self.drawn.cursor, image) {
            (Some(at), _) => Some((at, CursorShape::Default)),
            (None, Some(image)) if !has_overlay => {
                let cursor = match viewports.get(image.pane).and_then(|viewport| viewport.cursor()) {
                    Some(point) => image.window.position_of(point).map(|at| (at, CursorShape::SteadyBlock)),
                    None => image.cursor.filter(|_| focus.is_some_and(Pane::is_alive)),
                };
                cursor.filter(|&(at, _)| !self.screen.is_covered(at))
            }
            _ => None,
        };
        self.screen.draw(cursor, self.outer.can_hold_frames, out);
        true
    }

    fn read_panes(&mut self, session: &Session, theme: &Theme, viewports: &Viewports) {
        self.awaited.clear();
        let styles = [theme.selection, Theme::chip(theme.attention).underlined()].map(term_style);
        for image in &mut self.screen.images {
            let Ok(pane) = session.pane(image.pane) else { continue };
            let (terminal, area) = (&pane.terminal, image.window.area);
            if terminal.synchronized() && pane.is_alive() {
                self.awaited.push(pane.id);
            } else if let Some(viewport) = viewports.get(pane.id) {
                let window = viewport.window(terminal, area);
                image.read(terminal, window, viewport.marks(terminal, window, styles), &mut self.screen.stale);
            } else {
                image.read(terminal, resting_window(pane, area), |_| Vec::new(), &mut self.screen.stale);
            }
        }
    }
}

/// A peek is drawn as chrome, so the peeked pane's output counts too, though only for this client.
fn chrome_revision(cx: &mut Context) -> u64 {
    let (view, session) = (cx.view(), cx.session());
    session.chrome_revision() + session.view(view).map_or(0, |view| view.peeked_frames)
}

fn bounded(size: Size) -> Size {
    Size { cols: size.cols.clamp(1, MAX_SIZE.cols), rows: size.rows.clamp(1, MAX_SIZE.rows) }
}

/// Returns the live screen, moved up a line if the bar under a pane that has ended would hide its last line of output.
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
