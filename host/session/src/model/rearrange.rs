//! Changes to where panes and tabs sit, how large they are and what they are called.

use std::collections::BTreeSet;

use super::Arranger;
use crate::model::layout::{Axis, Layout};
use crate::model::tab::rect;
use crate::outbox::Signal;
use crate::{
    Direction, EventKind, PaneId, Preset, Tab, TabChange, TabId, ViewId, WorkspaceChange, WorkspaceId, check_size,
    tidy_name,
};
use lockpane_base::error::{Error, Result};
use lockpane_term::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resize {
    /// Moves an edge by some cells.
    Toward(Direction, u16),
    /// If the layout cannot give the pane this size, the pane is pinned to it.
    To {
        cols: Option<u16>,
        rows: Option<u16>,
    },
    Pin(Size),
    Unpin,
}

/// Where to move a pane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    NewTab,
    NewWorkspace,
    Beside(PaneId, Option<Direction>),
}

impl Arranger<'_> {
    pub fn resize_pane(&mut self, id: PaneId, resize: Resize) -> Result<()> {
        let pane = self.pane(id)?;
        let (tab, present, was_pinned) = (pane.tab, pane.terminal.size(), pane.pinned.is_some());
        self.panes.edit(id)?.pinned = match resize {
            Resize::Unpin => None,
            Resize::Pin(size) => Some(check_size(size)?),
            Resize::Toward(side, cells) => {
                let distance = i32::from(cells) * if matches!(side, Direction::Left | Direction::Up) { -1 } else { 1 };
                let tab = self.tab_mut(tab)?;
                tab.zoomed = None;
                tab.layout.move_edge(rect(tab.area), id, side.axis(), distance, false);
                None
            }
            Resize::To { cols, rows } => {
                let wanted =
                    check_size(Size { cols: cols.unwrap_or(present.cols), rows: rows.unwrap_or(present.rows) })?;
                let tab = self.tab_mut(tab)?;
                tab.zoomed = None;
                (was_pinned || !stretch(tab, id, wanted)).then_some(wanted)
            }
        };
        self.change_tab(tab, |_| {})
    }

    /// Drags one of the dividers in a view's arrangement to a column or row.
    pub fn move_divider(&mut self, view: ViewId, tab: TabId, divider: usize, position: u16) -> Result<()> {
        let Some(area) = self.view(view).map(|view| view.area) else { return Ok(()) };
        self.change_tab(tab, |tab| tab.layout.move_divider(rect(area), divider, position))
    }

    pub fn toggle_zoom(&mut self, view: ViewId, id: PaneId) -> Result<()> {
        let tab = self.tab(self.pane(id)?.tab)?;
        let zoomed = (tab.zoomed != Some(id) && tab.tiled().len() > 1 && !tab.floating.contains(&id)).then_some(id);
        let tab = tab.id;
        if zoomed.is_some() && self.shown_tab(view) == Some(tab) {
            self.focus_pane(view, id)?;
        }
        self.change_tab(tab, |tab| tab.zoomed = zoomed)
    }

    pub fn apply_preset(&mut self, tab: TabId, preset: Preset) -> Result<()> {
        self.change_tab(tab, |tab| {
            tab.layout = Layout::preset(preset, &tab.tiled()).unwrap_or_else(|| tab.layout.clone());
            tab.zoomed = None;
        })
    }

    pub fn set_synchronized(&mut self, tab: TabId, synchronized: bool) -> Result<()> {
        self.change_tab(tab, |tab| tab.synchronized = synchronized)
    }

    /// Exchanges two panes' places, in one tab or across two.
    pub fn swap_panes(&mut self, first: PaneId, second: PaneId) -> Result<()> {
        let (first_tab, second_tab) = (self.pane(first)?.tab, self.pane(second)?.tab);
        let other = |pane| {
            if pane == first {
                second
            } else if pane == second {
                first
            } else {
                pane
            }
        };
        for id in BTreeSet::from([first_tab, second_tab]) {
            let tab = self.tab_mut(id)?;
            tab.layout.relabel(&other);
            tab.floating.iter_mut().for_each(|pane| *pane = other(*pane));
            tab.zoomed = None;
        }
        self.settle_moved(first, second_tab)?;
        self.settle_moved(second, first_tab)?;
        self.fit(first_tab);
        self.change_tab(second_tab, |_| {})
    }

    /// The pane's program keeps running, and a view that has the pane focused follows it.
    pub fn move_pane(&mut self, view: ViewId, id: PaneId, destination: Destination) -> Result<()> {
        let folder = self.pane(id)?.folders().local();
        let tab = match destination {
            Destination::Beside(other, _) if other == id => {
                return Err(Error::invalid("a pane cannot go beside itself"));
            }
            // The split is first tried with another id, so that a refusal changes nothing.
            Destination::Beside(other, side) => self.with_split(other, side, self.panes.next_id(), 0.5)?,
            _ => self.draft_tab(view, Layout::Pane(self.panes.next_id()), destination == Destination::NewWorkspace),
        };
        let (stand_in, left) = (self.panes.next_id(), self.pane(id)?.tab);
        self.install_tab(tab.clone(), folder.file_name().and_then(|name| name.to_str()));
        self.lift_out(id)?;
        self.tab_mut(tab.id)?.layout.relabel(&|pane| if pane == stand_in { id } else { pane });
        self.settle_moved(id, tab.id)?;
        self.fit(left);
        self.change_tab(tab.id, |_| {})
    }

    /// Moves a pane to one whole side of its tab. One that is alone there stays as it is.
    pub fn dock_pane(&mut self, id: PaneId, side: Direction, share: f64) -> Result<()> {
        self.change_tab(self.pane(id)?.tab, |tab| {
            let Some(rest) = tab.layout.clone().without(id) else { return };
            let mut parts = vec![(rest, 1.0 - share), (Layout::Pane(id), share)];
            if matches!(side, Direction::Left | Direction::Up) {
                parts.reverse();
            }
            if let Some(layout) = Layout::weighted(side.axis(), parts) {
                (tab.layout, tab.zoomed) = (layout, None);
                tab.floating.retain(|&other| other != id);
            }
        })
    }

    /// Puts a tab at a position, from 0, in its own workspace or another.
    pub fn move_tab(&mut self, id: TabId, workspace: WorkspaceId, position: usize) -> Result<()> {
        self.workspace(workspace)?;
        let left = std::mem::replace(&mut self.tab_mut(id)?.workspace, workspace);
        for other in &mut self.workspaces {
            other.tabs.retain(|&tab| tab != id);
            if other.id == workspace {
                other.tabs.insert(position.min(other.tabs.len()), id);
            }
        }
        self.panes.announce(EventKind::Tab(id, TabChange::Moved));
        self.drop_workspace_if_empty(left);
        self.rearranged();
        Ok(())
    }

    /// An empty name removes the pane's name.
    pub fn rename_pane(&mut self, id: PaneId, name: &str) -> Result<()> {
        let name = tidy_name(name);
        self.panes.edit(id)?.name = name.clone();
        self.panes.signals.push(Signal::ChangedOnPurpose);
        self.panes.emit(id, EventKind::PaneRenamed { name });
        self.panes.chrome_revision += 1;
        Ok(())
    }

    /// An empty name removes the tab's name.
    pub fn rename_tab(&mut self, id: TabId, name: &str) -> Result<()> {
        let name = tidy_name(name);
        self.change_tab(id, |tab| tab.name = name.clone())?;
        self.panes.signals.push(Signal::ChangedOnPurpose);
        self.panes.announce(EventKind::Tab(id, TabChange::Renamed(name)));
        Ok(())
    }

    pub fn rename_workspace(&mut self, id: WorkspaceId, name: &str) -> Result<()> {
        self.workspace(id)?;
        let name = tidy_name(name).ok_or_else(|| Error::invalid("a workspace needs a name"))?;
        self.workspaces.iter_mut().filter(|workspace| workspace.id == id).for_each(|found| found.name = name.clone());
        self.panes.signals.push(Signal::ChangedOnPurpose);
        self.panes.announce(EventKind::Workspace(id, WorkspaceChange::Renamed(name)));
        self.rearranged();
        Ok(())
    }

    pub(crate) fn drop_workspace_if_empty(&mut self, id: WorkspaceId) {
        if self.workspaces.extract_if(.., |workspace| workspace.id == id && workspace.tabs.is_empty()).count() > 0 {
            self.panes.announce(EventKind::Workspace(id, WorkspaceChange::Closed));
        }
    }

    fn settle_moved(&mut self, id: PaneId, tab: TabId) -> Result<()> {
        self.panes.edit(id)?.tab = tab;
        self.panes.emit(id, EventKind::PaneMoved { tab });
        Ok(())
    }

    fn change_tab(&mut self, id: TabId, change: impl FnOnce(&mut Tab)) -> Result<()> {
        change(self.tab_mut(id)?);
        self.fit(id);
        self.rearranged();
        Ok(())
    }
}

/// Moves a pane's edges toward `wanted`, and says whether it got there.
fn stretch(tab: &mut Tab, pane: PaneId, wanted: Size) -> bool {
    let size = |tab: &Tab| {
        let placed = tab.arrange(tab.area, None, &tab.floating).panes;
        placed.iter().find(|placed| placed.pane == pane).map_or(wanted, |placed| placed.size())
    };
    // Moving an outer divider shares the gain among the panes inside it, so it can take several steps.
    for _ in 0..32 {
        let (present, area) = (size(tab), rect(tab.area));
        tab.layout.move_edge(area, pane, Axis::Columns, i32::from(wanted.cols) - i32::from(present.cols), true);
        tab.layout.move_edge(area, pane, Axis::Rows, i32::from(wanted.rows) - i32::from(present.rows), true);
    }
    size(tab) == wanted
}
