//! Tabs and workspaces, and where a tab's panes fall in a given area.

use ratatui::layout::{Margin, Rect};
use serde::{Deserialize, Serialize};

use crate::model::layout::{Divider, Layout};
use crate::{PaneId, TabId, WorkspaceId};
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
        Self { id, workspace, name: None, floating: Vec::new(), zoomed: None, synchronized: false, layout, area }
    }

    /// Lists the tiled panes, starting from the top left.
    pub fn tiled(&self) -> Vec<PaneId> {
        self.layout.panes()
    }

    /// Lists the tiled panes, and then the floating ones.
    pub fn panes(&self) -> Vec<PaneId> {
        [self.tiled(), self.floating.clone()].concat()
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
        let frame = whole.inner(Margin::new(area.cols / FLOATING_MARGIN, area.rows / FLOATING_MARGIN));
        let content = frame.inner(Margin::new(1, 1));
        let floating = floating.iter().map(|&pane| Placed { pane, frame, content, floating: true });
        Arrangement { tab: self.id, panes: tiled.chain(floating).collect(), dividers }
    }

    /// Takes a pane out. Returns false if it was the last, and the tab must go too.
    pub(crate) fn remove(&mut self, pane: PaneId) -> bool {
        self.floating.retain(|&other| other != pane);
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
