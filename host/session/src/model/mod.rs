//! Where each pane sits and who is looking at it.

mod arranger;
pub mod buffers;
mod clients;
pub mod layout;
pub mod layout_file;
pub mod notices;
pub mod rearrange;
pub mod tab;
pub mod views;

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use lockpane_base::error::{Error, Result};
use lockpane_gate::Facts;
use lockpane_term::Appearance;
use ratatui::layout::Rect;
use serde::{Deserialize, Serialize};

pub(crate) use self::arranger::Arranger;
pub use self::clients::Clients;
use self::layout::{Axis, Layout, neighbours};
use self::tab::rect;
use self::views::{MAX_DEPARTED_VIEWS, SavedView, bounded};
use crate::tracked::Tracked;
use crate::{
    Arrangement, DETACHED_SIZE, Direction, MAX_SIZE, Opener, Pane, PaneFacts, PaneId, Panes, Tab, TabId, View,
};
use crate::{ViewId, Workspace, WorkspaceId};

/// The methods of this type only read.
pub struct Model {
    pub(crate) panes: Panes,
    pub(crate) tabs: Tracked<TabId, Tab>,
    pub(crate) workspaces: Vec<Workspace>,
    pub(crate) views: BTreeMap<ViewId, View>,
    /// The views of the clients that left last are kept in case they return. The latest comes first.
    pub(crate) departed_views: VecDeque<(ViewId, SavedView)>,
    pub(crate) issued: Issued,
    /// The workspaces or the views have changed since they were last journaled.
    pub(crate) is_rearranged: bool,
    /// The panes that have been told that they have the focus.
    focused: Vec<PaneId>,
    keeper_pid: u32,
    /// In microseconds since the Unix epoch. It outlasts restarts and reboots, as the panes' numbers do.
    pub began: u64,
}

/// The last id of each kind that was given out.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Issued {
    pub tab: u32,
    pub workspace: u32,
    pub view: u32,
    pub activity: u64,
}

impl Model {
    pub(crate) fn new(panes: Panes, keeper_pid: u32) -> Self {
        let views = BTreeMap::from([(ViewId::DETACHED, View::new(DETACHED_SIZE))]);
        let (tabs, workspaces, departed_views, issued, focused) = Default::default();
        let began = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        Self {
            panes,
            tabs,
            workspaces,
            views,
            departed_views,
            issued,
            is_rearranged: false,
            focused,
            keeper_pid,
            began,
        }
    }

    /// The panes come in order of their ids.
    pub fn panes(&self) -> impl ExactSizeIterator<Item = &Pane> {
        self.panes.all().values()
    }

    pub fn pane(&self, id: PaneId) -> Result<&Pane> {
        self.panes.get(id)
    }

    /// Returns a pane, or what is left of one that has just closed.
    pub fn pane_or_remains(&self, id: PaneId) -> Result<&Pane> {
        self.panes.get_or_closed(id)
    }

    /// The workspaces come in the order in which they are shown.
    pub fn workspaces(&self) -> &[Workspace] {
        &self.workspaces
    }

    pub fn workspace(&self, id: WorkspaceId) -> Result<&Workspace> {
        let missing = || Error::not_found(format!("there is no workspace {id}; see `lockpane list-workspaces`"));
        self.workspaces.iter().find(|workspace| workspace.id == id).ok_or_else(missing)
    }

    /// The tabs come in the order in which they are shown.
    pub fn tabs(&self) -> impl Iterator<Item = &Tab> {
        self.workspaces.iter().flat_map(|workspace| &workspace.tabs).map(|id| &self.tabs[id])
    }

    pub fn tab(&self, id: TabId) -> Result<&Tab> {
        self.tabs.get(&id).ok_or_else(|| no_such_tab(id))
    }

    pub fn is_empty(&self) -> bool {
        self.panes.all().is_empty()
    }

    /// Whether a pane has ever been opened.
    pub fn has_begun(&self) -> bool {
        self.panes.last_id > 0
    }

    /// This grows whenever anything but the contents of panes needs drawing again.
    pub fn chrome_revision(&self) -> u64 {
        self.panes.chrome_revision
    }

    pub fn appearance(&self) -> &Appearance {
        &self.panes.appearance
    }

    /// Returns a name by which a client can ask for the same view again. It means nothing to any other session.
    pub fn view_name(&self, id: ViewId) -> String {
        format!("{}.{id}", self.keeper_pid)
    }

    /// The pane that the person is working in.
    pub fn current_focus(&self) -> Option<PaneId> {
        self.focus(self.current_view())
    }

    /// A pane in the background must not pull the person's keys away from where they are typing. It is in the
    /// foreground while it has the focus, or is in view beside a pane of its own that has.
    pub fn may_move_focus(&self, from: PaneId) -> bool {
        let Some(focus) = self.current_focus().and_then(|focus| self.pane(focus).ok()) else { return true };
        let is_beside = || self.pane(from).is_ok_and(|from| from.tab == focus.tab);
        focus.id == from || focus.launch.opener == Opener::Pane(from) && is_beside()
    }

    pub fn view(&self, id: ViewId) -> Option<&View> {
        self.views.get(&id)
    }

    pub fn attached_views(&self) -> impl Iterator<Item = ViewId> {
        self.views.keys().copied().filter(|&id| id != ViewId::DETACHED)
    }

    /// The view that the person used last, which is the one that the command line and plugins act on.
    pub fn current_view(&self) -> ViewId {
        self.latest_view(|id| id != ViewId::DETACHED).unwrap_or(ViewId::DETACHED)
    }

    pub fn focus(&self, view: ViewId) -> Option<PaneId> {
        self.views.get(&view)?.recent.first().copied()
    }

    /// The panes that the view has focused, latest first.
    pub fn recent_panes(&self, view: ViewId) -> &[PaneId] {
        self.views.get(&view).map_or(&[], |view| &view.recent)
    }

    pub fn shown_tab(&self, view: ViewId) -> Option<TabId> {
        Some(self.panes.all().get(&self.focus(view)?)?.tab)
    }

    /// The pane that the view would have focused in a tab.
    pub fn focus_in(&self, view: ViewId, tab: &Tab) -> PaneId {
        self.latest_of(view, &tab.panes())
    }

    /// The tab's name, or else that of the pane focused in it.
    pub fn tab_label(&self, view: ViewId, tab: &Tab) -> String {
        tab.name.clone().unwrap_or_else(|| self.panes.all()[&self.latest_of(view, &tab.tiled())].label())
    }

    /// Returns `None` only while the session has no panes.
    pub fn arrangement(&self, view: ViewId) -> Option<Arrangement> {
        let focus = self.focus(view)?;
        let tab = &self.tabs[&self.panes.all()[&focus].tab];
        let floating = tab.floating.contains(&focus).then_some(focus);
        Some(tab.arrange(self.views[&view].area, self.alone_in(view, tab), floating.as_slice()))
    }

    /// Returns the tiled pane on one side of another, wrapping round at the edge. If there are several, the one that
    /// was focused last wins.
    pub fn neighbour(&self, view: ViewId, pane: PaneId, side: Direction) -> Option<PaneId> {
        self.facing(view, pane, side).map(|(found, _)| found)
    }

    /// Does the same as [`Self::neighbour`], but finds nothing at the edge.
    pub fn adjacent(&self, view: ViewId, pane: PaneId, side: Direction) -> Option<PaneId> {
        self.facing(view, pane, side).filter(|&(_, wraps)| !wraps).map(|(found, _)| found)
    }

    /// Returns where a pane's cells are in its tab, unless another pane has the tab to itself.
    pub fn geometry(&self, view: ViewId, pane: PaneId) -> Option<Rect> {
        let tab = &self.tabs[&self.panes.all().get(&pane)?.tab];
        let alone = if self.shown_tab(view) == Some(tab.id) { self.alone_in(view, tab) } else { tab.zoomed };
        let placed = tab.arrange(tab.area, alone, &tab.floating).panes;
        placed.iter().find(|placed| placed.pane == pane).map(|placed| placed.content)
    }

    /// Also returns whether the search wrapped round.
    fn facing(&self, view: ViewId, pane: PaneId, side: Direction) -> Option<(PaneId, bool)> {
        let tab = &self.tabs[&self.panes.all().get(&pane)?.tab];
        // The area is large enough that no pane is squeezed to nothing, whatever the client's size.
        let whole = rect(MAX_SIZE);
        let (frames, _) = tab.layout.arrange(whole);
        let &(_, frame) = frames.iter().find(|(id, _)| *id == pane)?;
        let is_at_edge = match side {
            Direction::Left => frame.left() == whole.left(),
            Direction::Right => frame.right() == whole.right(),
            Direction::Up => frame.top() == whole.top(),
            Direction::Down => frame.bottom() == whole.bottom(),
        };
        let found = neighbours(&frames, frame, side);
        (!found.is_empty()).then(|| (self.latest_of(view, &found), is_at_edge))
    }

    pub(crate) fn viewers(&self, pane: PaneId) -> impl Iterator<Item = ViewId> {
        let tab = self.panes.all().get(&pane).map(|pane| pane.tab);
        self.attached_views().filter(move |&view| self.shown_tab(view) == tab)
    }

    /// Of the views that can type, the one used last, or the one attached first if none has been used.
    fn latest_view(&self, counts: impl Fn(ViewId) -> bool) -> Option<ViewId> {
        let typists = self.views.iter().filter(|&(&id, view)| !view.read_only && counts(id));
        typists.max_by_key(|&(&id, view)| (view.activity, Reverse(id))).map(|(&id, _)| id)
    }

    /// `panes` must not be empty.
    pub(crate) fn latest_of(&self, view: ViewId, panes: &[PaneId]) -> PaneId {
        self.recent_panes(view).iter().copied().find(|pane| panes.contains(pane)).unwrap_or(panes[0])
    }

    fn alone_in(&self, view: ViewId, tab: &Tab) -> Option<PaneId> {
        if !self.views[&view].single_pane && tab.zoomed.is_none() {
            return None;
        }
        let focus = self.latest_of(view, &tab.tiled());
        (self.views[&view].single_pane || tab.zoomed == Some(focus)).then_some(focus)
    }

    pub(crate) fn views_to_return_to(&self) -> Vec<(ViewId, SavedView)> {
        let attached = self.attached_views().map(|id| (id, self.views[&id].saved()));
        attached.chain(self.departed_views.iter().take(MAX_DEPARTED_VIEWS).cloned()).collect()
    }

    pub(crate) fn revive_view(&self, saved: &SavedView) -> View {
        let &SavedView { area, single_pane, has_outer_focus, activity, .. } = saved;
        let recent = saved.recent.iter().copied().filter(|pane| self.panes.all().contains_key(pane)).collect();
        View { single_pane, has_outer_focus, activity, recent, ..View::new(bounded(area)) }
    }

    /// Returns a tab that is not yet part of the session.
    pub(crate) fn draft_tab(&self, view: ViewId, layout: Layout, in_new_workspace: bool) -> Tab {
        let present = self.shown_tab(view).map(|tab| self.tabs[&tab].workspace).filter(|_| !in_new_workspace);
        let workspace = present.unwrap_or(WorkspaceId(self.issued.workspace + 1));
        let area = self.views.get(&view).unwrap_or(&self.views[&ViewId::DETACHED]).area;
        Tab::new(TabId(self.issued.tab + 1), workspace, layout, area)
    }

    /// Returns a copy of `of`'s tab, with `new` beside it.
    pub(crate) fn with_split(&self, of: PaneId, side: Option<Direction>, new: PaneId, share: f64) -> Result<Tab> {
        let mut tab = self.tab(self.pane(of)?.tab)?.clone();
        let placed = tab.arrange(tab.area, None, &[]).panes;
        let floats = || Error::invalid(format!("pane {of} is floating and cannot be split; name a tiled pane"));
        let frame = placed.iter().find(|placed| placed.pane == of).ok_or_else(floats)?.frame;
        // A cell is about twice as tall as it is wide.
        let side = side.unwrap_or(if frame.width >= frame.height * 5 / 2 { Direction::Right } else { Direction::Down });
        tab.layout.split(of, side, new, share.clamp(0.0, 1.0));
        tab.zoomed = None;
        let room = if side.axis() == Axis::Columns { tab.area.cols } else { tab.area.rows };
        if tab.layout.least(side.axis()) > room {
            return Err(Error::limit("there is no room for another pane in this tab; open a new tab instead"));
        }
        Ok(tab)
    }
}

impl Facts for Model {
    fn pane_facts(&self, pane: PaneId) -> Option<PaneFacts> {
        self.pane_or_remains(pane).ok().map(Pane::facts)
    }

    fn is_open(&self, pane: PaneId) -> bool {
        self.panes.all().contains_key(&pane)
    }

    fn is_confined_like(&self, pane: PaneId, sandbox: &dyn std::any::Any) -> bool {
        let given = sandbox.downcast_ref().map(crate::confine::Bounds::handed_down);
        given.is_some() && self.pane_or_remains(pane).is_ok_and(|pane| pane.bounds() == given.as_ref())
    }

    fn is_confined(&self, pane: PaneId) -> bool {
        self.pane_or_remains(pane).is_ok_and(|pane| pane.bounds().is_some())
    }

    fn still_holds(&self, pane: PaneId, occupant: u64) -> bool {
        self.pane(pane).is_ok_and(|pane| pane.still_holds(occupant))
    }

    fn working_tab(&self) -> Option<TabId> {
        self.shown_tab(self.current_view())
    }

    fn workspace_of(&self, tab: TabId) -> Option<WorkspaceId> {
        self.tabs.get(&tab).map(|tab| tab.workspace)
    }
}

fn no_such_tab(id: TabId) -> Error {
    Error::not_found(format!("there is no tab {id}; see `lockpane list-tabs`"))
}
