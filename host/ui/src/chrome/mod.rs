//! Everything on the screen that is not a pane's own text.
//!
//! Invariant: the room left for panes depends on the terminal's size and the person's choices, never on what is in
//! a pane or on how many agents there are.

mod agents;
mod canvas;
mod panes;
mod popups;
mod sidebar;
mod status;
mod strip;

use std::time::{Instant, SystemTime};

use ratatui::layout::{Offset, Position, Rect};

pub use agents::{age, agents_by_urgency, glyph, place_of};
pub use canvas::{Canvas, Target, centered, row, wrap};
pub use sidebar::Sidebar;

use super::theme::Theme;
use super::{Context, Ui};
use lockpane_session::{Arrangement, Session};

/// Up to this width, a client shows one pane at a time and a header in place of the sidebar.
pub const NARROW_COLS: u16 = 64;

/// What drawing reads.
pub struct Scene<'a> {
    pub ui: &'a Ui,
    pub session: &'a Session,
    pub theme: &'a Theme,
    /// In the outer terminal's coordinates. `None` while the session has no panes.
    pub arrangement: Option<Arrangement>,
    /// All but the bands: where dialogs go.
    pub body: Rect,
    pub now: Instant,
    pub clock: SystemTime,
}

/// What is remembered of the chrome between two drawings.
#[derive(Default)]
pub struct Drawn {
    /// Bottom to top.
    targets: Vec<(Rect, Target)>,
    /// In a text field.
    pub cursor: Option<Position>,
    /// When it goes out of date by itself.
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

/// Outermost first. When the terminal is too short for them all, the last are left out.
fn bands(ui: &Ui, _: &Session) -> Vec<Band> {
    let mut bands = vec![Band { at_top: false, rows: 1, draw: status::draw }];
    if ui.is_narrow() {
        bands.push(Band { at_top: true, rows: 1, draw: status::draw_header });
    }
    bands
}

pub struct Plan {
    pub panes: Rect,
    sidebar: Rect,
    bands: Vec<(Band, Rect)>,
}

pub fn plan(ui: &Ui, session: &Session) -> Plan {
    let mut rest = Rect::new(0, 0, ui.size.cols, ui.size.rows);
    let mut placed = Vec::new();
    for band in bands(ui, session) {
        if band.rows < rest.height {
            rest.height -= band.rows;
            let area = Rect { y: if band.at_top { rest.y } else { rest.bottom() }, height: band.rows, ..rest };
            rest.y += if band.at_top { band.rows } else { 0 };
            placed.push((band, area));
        }
    }
    let width = ui.sidebar_width();
    Plan { panes: Rect { x: width, width: rest.width - width, ..rest }, sidebar: Rect { width, ..rest }, bands: placed }
}

/// Draws it all anew, and hands it to the screen.
pub fn draw(ui: &mut Ui, cx: &mut Context) -> Drawn {
    let plan = plan(ui, cx.session());
    cx.own_view().set_peeked(ui.view, ui.overlay.as_ref().and_then(|overlay| overlay.peeked()));
    ui.sidebar.why_unseen = cx.look().0.why_agents_go_unseen();
    ui.follow_requests(cx, plan.panes);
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
    ui.screen.place(&shown);
    ui.follow_cards(cx, &shown);
    let session = cx.session();

    let mut overlay = ui.overlay.take();
    let body = plan.panes.union(plan.sidebar);
    let scene = Scene { ui, session, theme: &ui.theme, arrangement, body, now, clock: SystemTime::now() };
    let mut canvas = Canvas::new(Rect::new(0, 0, ui.size.cols, ui.size.rows));
    (canvas.drawn.panes, canvas.drawn.sidebar) = (plan.panes, plan.sidebar);
    panes::draw(&scene, &mut canvas);
    sidebar::draw(&scene, &mut canvas, plan.sidebar);
    popups::draw_toasts(&scene, &mut canvas, plan.panes);
    super::card::draw(&scene, &mut canvas);
    overlay.iter_mut().for_each(|overlay| overlay.draw(&scene, &mut canvas));
    popups::draw_key_hints(&scene, &mut canvas);
    for (band, area) in plan.bands {
        canvas.fill(area, scene.theme.surface);
        (band.draw)(&scene, &mut canvas, area);
    }
    ui.overlay = overlay;
    ui.screen.set_chrome(canvas.rows.iter().map(strip::Strip::runs));
    canvas.drawn
}
