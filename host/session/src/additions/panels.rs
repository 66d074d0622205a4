//! Where a plugin's own panes open, and when they may take the focus.
//!
//! Invariants: a plugin's pane takes the focus only on the person's invitation, so it never gets keys that were meant
//! for another pane. A cover exists only while somebody has it focused.

use std::time::{Duration, Instant};

use lockpane_base::error::{Error, Result};

use crate::model::Arranger;
use crate::model::tab::Shape;
use crate::process::open::open_panel;
use crate::{Direction, Launch, Length, Model, Opener, Pane, PaneId, Placement, Tab, ViewId};

/// This allows for a slow program or request. After longer, the person has stopped expecting a pane.
const INVITATION_LIFE: Duration = Duration::from_secs(10);

/// These start and end a synchronized update.
pub(crate) const BEGIN_UPDATE: &[u8] = b"\x1b[?2026h";
pub(crate) const END_UPDATE: &[u8] = b"\x1b[?2026l";

/// Where a plugin's pane opens, relative to the focused one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Floating,
    Right,
    Below,
    NewTab,
    Overlay { width: Length, height: Length },
    Cover,
}

/// The person has run one of a plugin's actions or keys, and has done nothing since.
pub(crate) struct Invitation {
    pub plugin: String,
    pub view: ViewId,
    pub at: Instant,
}

impl Invitation {
    pub fn is_for(&self, plugin: &str, model: &Model) -> bool {
        self.plugin == plugin && self.view == model.current_view() && self.at.elapsed() < INVITATION_LIFE
    }
}

pub(crate) fn open(
    model: &mut Model,
    plugin: String,
    title: &str,
    position: Position,
    is_invited: bool,
) -> Result<PaneId> {
    let view = model.current_view();
    let focus = model.focus(view).ok_or_else(|| Error::failed("the session has no panes yet"))?;
    let tab = model.tab(model.pane(focus)?.tab)?;
    // A floating pane cannot be split, so the tiled one beneath it is.
    let anchor = model.latest_of(view, &tab.tiled());
    let floating = Placement::Floating { over: anchor };
    let (placement, shape) = match position {
        Position::Floating => (floating, None),
        Position::Right => (Placement::split(anchor, Direction::Right), None),
        Position::Below => (Placement::split(anchor, Direction::Down), None),
        Position::NewTab => (Placement::NewTab, None),
        Position::Overlay { width, height } => (floating, Some(Shape::Overlay(width.check()?, height.check()?))),
        Position::Cover if is_invited => (floating, Some(Shape::Cover(tab.covered_by(focus).unwrap_or(focus)))),
        Position::Cover => {
            return Err(Error::denied("a cover opens only just after the person has run one of the plugin's actions"));
        }
    };
    // The plugin's name leads, so that its pane cannot pass for another.
    let name = Some(if title.is_empty() || title == plugin { plugin.clone() } else { format!("{plugin}: {title}") });
    let cwd = Some(model.pane(placement.anchor().unwrap_or(focus))?.folders().local());
    let launch = Launch { name, cwd, opener: Opener::Plugin(plugin.into()), panel: true, ..Launch::default() };
    let pane = open_panel(model, &placement, shape, launch)?;
    if is_invited {
        Arranger(model).focus_pane(view, pane)?;
    }
    Ok(pane)
}

/// Whether it is a cover that is still in the update which the host began for it.
pub(crate) fn awaits_first_drawing(model: &Model, pane: &Pane) -> bool {
    let is_cover = || model.tab(pane.tab).is_ok_and(|tab| tab.covered_by(pane.id).is_some());
    pane.terminal.synchronized() && pane.terminal.completed_updates() == 0 && is_cover()
}

/// Closes each cover that nobody is looking at, or whose pane has gone from under it. Its plugin is told.
pub(crate) fn close_stale_covers(model: &mut Model) {
    let tab_of = |pane| model.pane(pane).ok().map(|pane| pane.tab);
    let is_focused =
        |pane| model.attached_views().chain([model.current_view()]).any(|it| model.focus(it) == Some(pane));
    let covers = model.tabs().flat_map(Tab::covers);
    let stale: Vec<_> = covers.filter(|&(cover, under)| !is_focused(cover) || tab_of(under) != tab_of(cover)).collect();
    for (cover, _) in stale {
        let _ = Arranger(model).close_pane(cover);
    }
}
