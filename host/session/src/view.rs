//! Each client's own place in the session, and the sizes that follow from it.
//!
//! A view is the order in which it last focused panes: the first is its focus, and that pane's tab is the one it
//! shows. A tab's panes are sized for whoever last typed in it, so a client that only looks resizes nothing.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Notify;

use super::layout::neighbours;
use super::record::Step;
use super::tab::rect;
use super::{Arrangement, Direction, EventKind, MAX_SIZE, Message, PaneId, PanelInput, Session, Tab, TabId, ViewId};
use super::{WorkspaceId, check_size};
use lockpane_base::error::Result;
use lockpane_term::Size;

/// More clients than this do not lose their link at once.
const MAX_DEPARTED_VIEWS: usize = 64;

impl ViewId {
    /// Stands in for the person while no client that can type is attached.
    pub const DETACHED: Self = Self(0);
}

pub struct View {
    /// The room that the client has for panes.
    pub area: Size,
    /// It shows one pane at a time, as on a phone.
    pub single_pane: bool,
    pub read_only: bool,
    /// Whether the client's own window has the focus.
    pub has_outer_focus: bool,
    /// Notified when there may be something new to draw, or a message.
    pub changed: Arc<Notify>,
    /// The pane that it shows over the others and sends its keys to, without having gone there.
    pub peeked: Option<PaneId>,
    /// Grows whenever that pane draws.
    pub peeked_frames: u64,
    pub(super) inbox: Vec<Message>,
    /// Latest first. Panes that it has never focused are missing.
    recent: Vec<PaneId>,
    /// Higher for the view that was used later.
    activity: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SavedView {
    pub area: Size,
    pub single_pane: bool,
    pub has_outer_focus: bool,
    pub recent: Vec<PaneId>,
    pub activity: u64,
}

impl View {
    pub(super) fn saved(&self) -> SavedView {
        let &Self { area, single_pane, has_outer_focus, activity, .. } = self;
        SavedView { area, single_pane, has_outer_focus, recent: self.recent.clone(), activity }
    }

    pub(super) fn new(area: Size) -> Self {
        let (changed, peeked, inbox, recent) = Default::default();
        Self {
            area,
            single_pane: false,
            read_only: false,
            has_outer_focus: true,
            changed,
            peeked,
            peeked_frames: 0,
            inbox,
            recent,
            activity: 0,
        }
    }

    pub(super) fn wake(&self) {
        self.changed.notify_one();
    }

    fn promote(&mut self, pane: PaneId) {
        self.recent.retain(|&other| other != pane);
        self.recent.insert(0, pane);
    }
}

impl Session {
    /// The new view starts where the one named by `earlier` was, or else where the person last was.
    pub fn attach_view(&mut self, area: Size, single_pane: bool, read_only: bool, earlier: Option<&str>) -> ViewId {
        self.issued.view += 1;
        let id = ViewId(self.issued.view);
        let was = self.views_to_return_to().into_iter().find(|(old, _)| Some(&*self.view_name(*old)) == earlier);
        let start = match &was {
            Some((_, was)) => self.revive_view(was),
            None => View { recent: self.views[&self.current_view()].recent.clone(), ..View::new(area) },
        };
        let focus = start.recent.first().copied().filter(|_| was.is_some() && start.has_outer_focus && !read_only);
        self.views.insert(id, View { area: bounded(area), single_pane, read_only, ..start });
        // The person never left, so what they had not seen is still unseen.
        if let Some(pane) = focus.filter(|pane| !self.focused.contains(pane)) {
            self.focused.push(pane);
            self.send_focus(pane, true);
        }
        self.announce("client.attached", json!({ "client": id }));
        self.rearranged();
        id
    }

    pub fn detach_view(&mut self, id: ViewId) {
        let was_current = self.current_view() == id;
        let Some(view) = self.views.remove(&id) else { return };
        self.departed_views.truncate(MAX_DEPARTED_VIEWS - 1);
        self.departed_views.push_front((id, view.saved()));
        if was_current {
            let left = View { recent: view.recent, single_pane: view.single_pane, ..View::new(view.area) };
            self.views.insert(ViewId::DETACHED, left);
        }
        self.announce("client.detached", json!({ "client": id }));
        self.rearranged();
    }

    /// What a client gives back to have the same view again. It means nothing to any other session.
    pub fn view_name(&self, id: ViewId) -> String {
        format!("{}.{id}", self.keeper.pid())
    }

    pub(super) fn views_to_return_to(&self) -> Vec<(ViewId, SavedView)> {
        let attached = self.attached_views().map(|id| (id, self.views[&id].saved()));
        attached.chain(self.departed_views.iter().take(MAX_DEPARTED_VIEWS).cloned()).collect()
    }

    pub(super) fn revive_view(&self, saved: &SavedView) -> View {
        let &SavedView { area, single_pane, has_outer_focus, activity, .. } = saved;
        let recent = saved.recent.iter().copied().filter(|pane| self.panes.contains_key(pane)).collect();
        View { single_pane, has_outer_focus, activity, recent, ..View::new(bounded(area)) }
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

    pub fn resize_view(&mut self, id: ViewId, area: Size, single_pane: bool) {
        let Some(view) = self.views.get_mut(&id) else { return };
        if (view.area, view.single_pane) != (bounded(area), single_pane) {
            (view.area, view.single_pane) = (bounded(area), single_pane);
            self.rearranged();
        }
    }

    /// Sets the room that tabs have while no client is attached.
    pub fn resize_detached(&mut self, area: Size) -> Result<()> {
        self.resize_view(ViewId::DETACHED, check_size(area)?, false);
        Ok(())
    }

    pub fn set_outer_focus(&mut self, id: ViewId, focused: bool) {
        if let Some(view) = self.views.get_mut(&id) {
            view.has_outer_focus = focused;
            self.refresh_focus();
        }
    }

    pub fn set_peeked(&mut self, id: ViewId, pane: Option<PaneId>) {
        if let Some(view) = self.views.get_mut(&id).filter(|view| view.peeked != pane) {
            view.peeked = pane;
            self.refresh_focus();
        }
    }

    /// The person has just used this view, so its tab is sized for it.
    pub fn touch_view(&mut self, id: ViewId) {
        let was_current = self.current_view() == id;
        let Some(view) = self.views.get_mut(&id) else { return };
        self.issued.activity += 1;
        view.activity = self.issued.activity;
        if !was_current {
            self.rearranged();
        }
    }

    pub fn focus(&self, view: ViewId) -> Option<PaneId> {
        self.views.get(&view)?.recent.first().copied()
    }

    /// The panes that the view has focused, latest first.
    pub fn recent_panes(&self, view: ViewId) -> &[PaneId] {
        self.views.get(&view).map_or(&[], |view| &view.recent)
    }

    pub fn shown_tab(&self, view: ViewId) -> Option<TabId> {
        Some(self.panes.get(&self.focus(view)?)?.tab)
    }

    /// The pane that the view would have focused in a tab.
    pub fn focus_in(&self, view: ViewId, tab: &Tab) -> PaneId {
        self.latest_of(view, &tab.panes())
    }

    /// The tab's name, or else that of the pane focused in it.
    pub fn tab_label(&self, view: ViewId, tab: &Tab) -> String {
        tab.name.clone().unwrap_or_else(|| self.panes[&self.latest_of(view, &tab.tiled())].label())
    }

    /// `None` only while the session has no panes.
    pub fn arrangement(&self, view: ViewId) -> Option<Arrangement> {
        let focus = self.focus(view)?;
        let tab = &self.tabs[&self.panes[&focus].tab];
        let floating = tab.floating.contains(&focus).then_some(focus);
        Some(tab.arrange(self.views[&view].area, self.alone_in(view, tab), floating.as_slice()))
    }

    pub fn focus_pane(&mut self, view: ViewId, pane: PaneId) -> Result<()> {
        let tab = self.tab_mut(self.pane(pane)?.tab)?;
        let leaves_zoom = tab.zoomed.is_some_and(|zoomed| zoomed != pane) && !tab.floating.contains(&pane);
        let tab = tab.id;
        let is_current = self.current_view() == view;
        let Some(view) = self.views.get_mut(&view) else { return Ok(()) };
        let (moved, read_only) = (view.recent.first() != Some(&pane), view.read_only);
        view.promote(pane);
        if !read_only {
            self.tab_mut(tab)?.zoomed.take_if(|_| leaves_zoom);
            self.mark_seen(pane);
        }
        if moved && is_current {
            self.emit(pane, EventKind::PaneFocused);
        }
        self.rearranged();
        Ok(())
    }

    pub fn focus_tab(&mut self, view: ViewId, tab: TabId) -> Result<()> {
        self.focus_pane(view, self.focus_in(view, self.tab(tab)?))
    }

    pub fn focus_workspace(&mut self, view: ViewId, workspace: WorkspaceId) -> Result<()> {
        let panes: Vec<PaneId> =
            self.workspace(workspace)?.tabs.iter().flat_map(|tab| self.tabs[tab].panes()).collect();
        self.focus_pane(view, self.latest_of(view, &panes))
    }

    /// The tiled pane on one side of another, wrapping round at the edge. Of several, the one focused last.
    pub fn neighbour(&self, view: ViewId, pane: PaneId, side: Direction) -> Option<PaneId> {
        let tab = &self.tabs[&self.panes.get(&pane)?.tab];
        // Large enough that no pane is squeezed out of the geometry, whatever the client's size.
        let (frames, _) = tab.layout.arrange(rect(MAX_SIZE));
        let &(_, frame) = frames.iter().find(|(id, _)| *id == pane)?;
        Some(neighbours(&frames, frame, side))
            .filter(|found| !found.is_empty())
            .map(|found| self.latest_of(view, &found))
    }

    pub(super) fn is_in_view(&self, pane: PaneId) -> bool {
        self.viewers(pane).next().is_some()
    }

    pub(super) fn wake_viewers(&self, pane: PaneId) {
        self.viewers(pane).for_each(|view| self.views[&view].wake());
    }

    /// Takes a pane out of every view. One that had it focused goes to the nearest of `fallbacks` that is not empty.
    pub(super) fn forget_in_views(&mut self, pane: PaneId, fallbacks: &[Vec<PaneId>]) {
        let nearest = fallbacks.iter().find(|panes| !panes.is_empty());
        for id in self.views.keys().copied().collect::<Vec<_>>() {
            let next = nearest.filter(|_| self.focus(id) == Some(pane)).map(|panes| self.latest_of(id, panes));
            if let Some(view) = self.views.get_mut(&id) {
                view.recent.retain(|&other| other != pane);
                next.inspect(|&next| view.promote(next));
            }
            if let Some(next) = next.filter(|_| id == self.current_view()) {
                self.emit(next, EventKind::PaneFocused);
            }
        }
    }

    /// Brings sizes, focus reports and chrome up to date. Every change to the layout or to a view ends with this.
    pub(super) fn rearranged(&mut self) {
        if let Some(&first) = self.panes.keys().next() {
            self.views.values_mut().filter(|view| view.recent.is_empty()).for_each(|view| view.promote(first));
        }
        let shown: Vec<TabId> = self.views.keys().filter_map(|&view| self.shown_tab(view)).collect();
        for tab in shown {
            self.fit(tab);
        }
        self.refresh_focus();
        self.redraw_chrome();
    }

    /// Sizes a tab's panes for the view that counts, or for the area that it last had.
    pub(super) fn fit(&mut self, id: TabId) {
        let Some(tab) = self.tabs.get(&id) else { return };
        let detached = self.current_view() == ViewId::DETACHED;
        let sizer = self.latest_view(|view| (view == ViewId::DETACHED) == detached && self.shown_tab(view) == Some(id));
        let (area, alone) =
            sizer.map_or((tab.area, tab.zoomed), |view| (self.views[&view].area, self.alone_in(view, tab)));
        let arrangement = tab.arrange(area, alone, &tab.floating);
        self.tabs.entry(id).and_modify(|tab| tab.area = area);
        for placed in arrangement.panes {
            let Some(pane) = self.panes.get_mut(&placed.pane) else { continue };
            let size = pane.pinned.unwrap_or(placed.size());
            if size != pane.terminal.size() {
                pane.take_step(Step::Resize(size));
                pane.flush_replies();
                pane.program().inspect(|program| program.resize(size, self.appearance.cell_pixels));
                self.send_to_panel(placed.pane, PanelInput::Resized(size));
                self.emit(placed.pane, EventKind::ScreenChanged);
                self.schedule(placed.pane);
            }
        }
    }

    fn viewers(&self, pane: PaneId) -> impl Iterator<Item = ViewId> {
        let tab = self.panes.get(&pane).map(|pane| pane.tab);
        self.attached_views().filter(move |&view| self.shown_tab(view) == tab)
    }

    /// Of the views that can type, the one used last, or the one attached first if none has been used.
    fn latest_view(&self, counts: impl Fn(ViewId) -> bool) -> Option<ViewId> {
        let typists = self.views.iter().filter(|&(&id, view)| !view.read_only && counts(id));
        typists.max_by_key(|&(&id, view)| (view.activity, Reverse(id))).map(|(&id, _)| id)
    }

    /// `panes` must not be empty.
    fn latest_of(&self, view: ViewId, panes: &[PaneId]) -> PaneId {
        self.recent_panes(view).iter().copied().find(|pane| panes.contains(pane)).unwrap_or(panes[0])
    }

    fn alone_in(&self, view: ViewId, tab: &Tab) -> Option<PaneId> {
        if !self.views[&view].single_pane && tab.zoomed.is_none() {
            return None;
        }
        let focus = self.latest_of(view, &tab.tiled());
        (self.views[&view].single_pane || tab.zoomed == Some(focus)).then_some(focus)
    }

    fn refresh_focus(&mut self) {
        let attentive = self.attached_views().filter(|id| self.views[id].has_outer_focus && !self.views[id].read_only);
        let mut now: Vec<PaneId> = attentive.filter_map(|view| self.views[&view].peeked.or(self.focus(view))).collect();
        now.sort();
        now.dedup();
        let before = std::mem::replace(&mut self.focused, now.clone());
        for &pane in before.iter().filter(|pane| !now.contains(pane)) {
            self.send_focus(pane, false);
        }
        for &pane in now.iter().filter(|pane| !before.contains(pane)) {
            self.send_focus(pane, true);
            self.mark_seen(pane);
        }
    }
}

fn bounded(area: Size) -> Size {
    Size { cols: area.cols.clamp(1, MAX_SIZE.cols), rows: area.rows.clamp(1, MAX_SIZE.rows) }
}
