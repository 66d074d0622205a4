//! Everything on the screen that is not a pane's own text.
//!
//! Invariant: the room left for panes depends on the terminal's size and the person's choices, never on what is in
//! a pane or on how many agents there are.

mod agents;
mod canvas;
mod panes;
mod popups;
mod segments;
mod sidebar;
mod status;
mod strip;
mod welcome;
mod widgets;

use std::time::{Instant, SystemTime};

use ratatui::layout::{Offset, Position, Rect};

pub use agents::{age, agents_by_urgency, glyph, place_of};
pub use canvas::{Canvas, Target, below, centered, row, wrap};
pub use sidebar::Sidebar;
pub use welcome::Welcome;
pub use widgets::{ListView, ellipsize};

use crate::display::{Display, Theme};
use crate::input::Mode;
use crate::{Context, Ui};
use lockpane_session::{Arrangement, PaneId, Session};
use lockpane_system::config::Config;
use lockpane_term::Size;

/// Everything that the drawing functions read.
pub struct Scene<'a> {
    pub ui: &'a Ui,
    pub session: &'a Session,
    pub theme: &'a Theme,
    /// Where the panes are, in the outer terminal's coordinates. It is `None` while the session has no panes.
    pub arrangement: Option<Arrangement>,
    /// The whole screen apart from the bands. Dialogs go here.
    pub body: Rect,
    pub has_sidebar: bool,
    pub now: Instant,
    pub clock: SystemTime,
}

impl Scene<'_> {
    /// The pane that lies under the focused one, if that is a plugin's cover.
    fn covered(&self) -> Option<PaneId> {
        self.session.tab(self.arrangement.as_ref()?.tab).ok()?.covered_by(self.session.focus(self.ui.view)?)
    }
}

/// What is remembered of the chrome between two drawings.
#[derive(Default)]
pub struct Drawn {
    /// The targets are listed from bottom to top.
    targets: Vec<(Rect, Target)>,
    /// Where the cursor is, if a text field has it.
    pub cursor: Option<Position>,
    /// When the chrome will go out of date with nothing else changing, as an agent's age does.
    pub expires: Option<Instant>,
    pub panes: Rect,
    pub sidebar: Rect,
    pub sidebar_scroll: usize,
    /// The sidebar had room for the welcome.
    has_welcomed: bool,
}

impl Drawn {
    pub fn target_at(&self, at: Position) -> Option<&Target> {
        self.targets.iter().rev().find(|(area, _)| area.contains(at)).map(|(_, target)| target)
    }
}

/// Whole rows outside the panes' room. A band is drawn last, so nothing covers it or can be taken for it.
struct Band {
    at_top: bool,
    rows: u16,
    draw: fn(&Scene, &mut Canvas, Rect),
}

/// Lists the bands, outermost first. When the terminal is too short for them all, the last are left out.
fn bands(display: &Display) -> Vec<Band> {
    let mut bands = vec![Band { at_top: false, rows: 1, draw: status::draw }];
    if display.is_narrow() {
        bands.push(Band { at_top: true, rows: 1, draw: status::draw_header });
    }
    bands
}

pub struct Plan {
    panes: Rect,
    sidebar: Rect,
    bands: Vec<(Band, Rect)>,
}

impl Plan {
    /// The room that is left for panes.
    pub fn pane_size(&self) -> Size {
        Size { cols: self.panes.width, rows: self.panes.height }
    }
}

/// Divides the terminal between the bands, the sidebar and the panes.
pub fn plan(display: &Display, sidebar: &Sidebar, config: &Config) -> Plan {
    let mut rest = Rect::new(0, 0, display.size().cols, display.size().rows);
    let mut placed = Vec::new();
    for band in bands(display) {
        if band.rows < rest.height {
            rest.height -= band.rows;
            let area = Rect { y: if band.at_top { rest.y } else { rest.bottom() }, height: band.rows, ..rest };
            rest.y += if band.at_top { band.rows } else { 0 };
            placed.push((band, area));
        }
    }
    let width = sidebar.width(display, config);
    Plan { panes: Rect { x: width, width: rest.width - width, ..rest }, sidebar: Rect { width, ..rest }, bands: placed }
}

/// Brings the parts up to date with the session, and draws the whole chrome anew.
pub fn draw(ui: &mut Ui, cx: &mut Context) -> Canvas {
    let (plan, size) = (plan(&ui.display, &ui.sidebar, ui.settings.config()), ui.display.size());
    let is_locked = ui.keyboard.mode() == Mode::Locked;
    cx.set_peeked(ui.overlay.peeked());
    ui.sidebar.follow(cx);
    let body = plan.panes.union(plan.sidebar);
    if let Some(notice) = ui.requests.follow(cx, &ui.overlay, &ui.viewports, is_locked, ui.settings.theme(), body) {
        ui.alerts.announce(cx, ui.settings.config(), &mut ui.display, notice);
    }
    let (now, session) = (cx.now, cx.session());
    let arrangement = session.arrangement(ui.view).map(|mut arrangement| {
        let shift = |area: &mut Rect| *area = area.offset(Offset::new(plan.panes.x.into(), plan.panes.y.into()));
        arrangement.panes.iter_mut().flat_map(|placed| [&mut placed.frame, &mut placed.content]).for_each(shift);
        arrangement.dividers.iter_mut().for_each(|divider| shift(&mut divider.line));
        arrangement
    });
    let placed = arrangement.iter().flat_map(|arrangement| &arrangement.panes);
    let shown = placed.map(|placed| (placed.pane, placed.content.intersection(plan.panes)));
    let shown = shown.filter(|(_, area)| !area.is_empty()).collect::<Vec<_>>();
    ui.display.place(&shown);
    let is_free = !ui.overlay.is_open() && !is_locked && !ui.requests.is_showing();
    ui.cards.follow(cx, ui.settings.theme(), &shown, is_free && !ui.read_only);
    let session = cx.session();

    let mut overlay = std::mem::take(&mut ui.overlay);
    let has_sidebar = ui.sidebar.is_shown(&ui.display, ui.settings.config());
    let scene = Scene {
        ui,
        session,
        theme: ui.settings.theme(),
        arrangement,
        body,
        has_sidebar,
        now,
        clock: SystemTime::now(),
    };
    let mut canvas = Canvas::new(Rect::new(0, 0, size.cols, size.rows));
    (canvas.drawn.panes, canvas.drawn.sidebar) = (plan.panes, plan.sidebar);
    panes::draw(&scene, &mut canvas);
    sidebar::draw(&scene, &mut canvas, plan.sidebar);
    popups::draw_toasts(&scene, &mut canvas, plan.panes);
    super::card::draw(&scene, &mut canvas);
    if let Some(overlay) = overlay.get_mut() {
        overlay.draw(&scene, &mut canvas);
    }
    popups::draw_key_hints(&scene, &mut canvas);
    for (band, area) in plan.bands {
        canvas.fill(area, scene.theme.surface);
        (band.draw)(&scene, &mut canvas, area);
    }
    ui.overlay = overlay;
    canvas
}
