//! Tabs and workspaces, and where a tab's panes fall in a given area.

use ratatui::layout::{Margin, Rect};
use serde::{Deserialize, Serialize};

use crate::model::layout::{Divider, Layout};
use crate::{PaneId, TabId, WorkspaceId};
use lockpane_base::error::{Error, Result};
use lockpane_term::Size;

/// A floating pane leaves this fraction of the tab showing on each side.
const FLOATING_MARGIN: u16 = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workspace {
    pub id: WorkspaceId,
    pub name: String,
    pub tabs: Vec<TabId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tab {
    pub id: TabId,
    pub workspace: WorkspaceId,
    pub name: Option<String>,
    /// A floating pane is shown over the others while it has the focus.
    pub floating: Vec<PaneId>,
    /// This pane fills the tab for any client that has it focused.
    pub zoomed: Option<PaneId>,
    /// Keys go to every tiled pane.
    pub synchronized: bool,
    pub(crate) layout: Layout,
    /// The area for which its panes were last sized.
    pub(crate) area: Size,
    /// The floating panes that do not have the usual frame. They are plugins' panes, which no server takes over.
    #[serde(skip)]
    pub(crate) shapes: Vec<(PaneId, Shape)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    /// It is centred, with this width and height inside its border.
    Overlay(Length, Length),
    /// It lies exactly over this pane's content, with no border.
    Cover(PaneId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Cells(u16),
    /// A share of the tab's width or height.
    Percent(u8),
}

impl Length {
    pub(crate) fn check(self) -> Result<Self> {
        match self {
            Self::Cells(1..) | Self::Percent(1..=100) => Ok(self),
            _ => Err(Error::invalid("an overlay's width and height are at least one cell, or 1 to 100 percent")),
        }
    }

    /// Returns where a frame starts in `room`, and its length with both borders.
    fn centred_in(self, room: u16) -> (u16, u16) {
        let inside = match self {
            Self::Cells(cells) => cells,
            Self::Percent(percent) => (u32::from(room) * u32::from(percent) / 100).max(1) as u16,
        };
        let length = inside.saturating_add(2).min(room);
        ((room - length) / 2, length)
    }
}

/// What one client sees of a tab, counted from the top left of the area that it has for panes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arrangement {
    pub tab: TabId,
    /// The panes are listed from bottom to top, so a floating pane comes last.
    pub panes: Vec<Placed>,
    pub dividers: Vec<Divider>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placed {
    pub pane: PaneId,
    /// The content and its chrome: a header row if the tab shows several panes, or a border if it floats.
    pub frame: Rect,
    /// The pane's terminal has another size if it is pinned, or was sized for another client.
    pub content: Rect,
    pub floating: bool,
}

impl Placed {
    pub(crate) fn size(&self) -> Size {
        Size { cols: self.content.width.max(1), rows: self.content.height.max(1) }
    }
}

impl Tab {
    pub(crate) fn new(id: TabId, workspace: WorkspaceId, layout: Layout, area: Size) -> Self {
        let (floating, shapes) = Default::default();
        Self { id, workspace, name: None, floating, zoomed: None, synchronized: false, layout, area, shapes }
    }

    /// Lists the tiled panes, starting from the top left.
    pub fn tiled(&self) -> Vec<PaneId> {
        self.layout.panes()
    }

    /// Lists the tiled panes, and then the floating ones.
    pub fn panes(&self) -> Vec<PaneId> {
        [self.tiled(), self.floating.clone()].concat()
    }

    /// Returns the pane that lies under this one, if this one is a cover.
    pub fn covered_by(&self, pane: PaneId) -> Option<PaneId> {
        self.covers().find(|&(cover, _)| cover == pane).map(|(_, under)| under)
    }

    /// Lists each cover with the pane under it. One that has been docked or swapped into the layout is no longer one.
    pub(crate) fn covers(&self) -> impl Iterator<Item = (PaneId, PaneId)> {
        self.shapes.iter().filter_map(|&(pane, shape)| match shape {
            Shape::Cover(under) if self.floating.contains(&pane) => Some((pane, under)),
            _ => None,
        })
    }

    /// `alone` is a tiled pane that has the whole area to itself.
    pub(crate) fn arrange(&self, area: Size, alone: Option<PaneId>, floating: &[PaneId]) -> Arrangement {
        let whole = rect(area);
        let (frames, dividers) = alone.map_or_else(|| self.layout.arrange(whole), |pane| (vec![(pane, whole)], vec![]));
        let header = u16::from(frames.len() > 1);
        let tiled = frames.into_iter().map(|(pane, frame)| {
            let header = header.min(frame.height);
            let content = Rect { y: frame.y + header, height: frame.height - header, ..frame };
            Placed { pane, frame, content, floating: false }
        });
        let mut panes: Vec<Placed> = tiled.collect();
        for &pane in floating {
            let under = self.covered_by(pane);
            // A floating pane stays in view under its cover, so that its border does.
            let hidden = under.filter(|under| self.floating.contains(under) && !floating.contains(under));
            panes.extend(hidden.map(|under| self.float(under, whole)));
            let content = panes.iter().find(|placed| Some(placed.pane) == under).map(|placed| placed.content);
            let cover = content.map(|content| Placed { pane, frame: content, content, floating: true });
            panes.push(cover.unwrap_or_else(|| self.float(pane, whole)));
        }
        Arrangement { tab: self.id, panes, dividers }
    }

    fn float(&self, pane: PaneId, whole: Rect) -> Placed {
        let frame = match self.shapes.iter().find(|(shaped, _)| *shaped == pane) {
            Some((_, Shape::Overlay(width, height))) => {
                let ((x, width), (y, height)) = (width.centred_in(whole.width), height.centred_in(whole.height));
                Rect { x, y, width, height }
            }
            _ => whole.inner(Margin::new(whole.width / FLOATING_MARGIN, whole.height / FLOATING_MARGIN)),
        };
        Placed { pane, frame, content: frame.inner(Margin::new(1, 1)), floating: true }
    }

    /// Takes a pane out. Returns false if it was the last, and the tab must go too.
    pub(crate) fn remove(&mut self, pane: PaneId) -> bool {
        self.floating.retain(|&other| other != pane);
        self.shapes.retain(|&(other, _)| other != pane);
        self.zoomed.take_if(|zoomed| *zoomed == pane);
        let landed = |floating: &mut Vec<PaneId>| floating.pop().map(Layout::Pane);
        let rest = self.layout.clone().without(pane).or_else(|| landed(&mut self.floating));
        if matches!(rest, Some(Layout::Pane(_))) {
            self.zoomed = None;
        }
        rest.map(|layout| self.layout = layout).is_some()
    }
}

pub(crate) fn rect(area: Size) -> Rect {
    Rect::new(0, 0, area.cols, area.rows)
}
