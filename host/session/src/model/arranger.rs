//! Puts panes into tabs and takes them out, and keeps the sizes and the focus in step.

use std::ops::{Deref, DerefMut};

use lockpane_base::error::Result;

use super::{Model, no_such_tab};
use crate::outbox::Signal;
use crate::{
    EventKind, PaneId, PanelInput, Reports, Tab, TabChange, TabId, ViewId, Workspace, WorkspaceChange, WorkspaceId,
    tidy_name,
};

/// It is private to this crate, so from outside a layout changes only through a permit.
pub(crate) struct Arranger<'a>(pub &'a mut Model);

impl Deref for Arranger<'_> {
    type Target = Model;

    fn deref(&self) -> &Model {
        self.0
    }
}

impl DerefMut for Arranger<'_> {
    fn deref_mut(&mut self) -> &mut Model {
        self.0
    }
}

impl Arranger<'_> {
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
            Reports(&mut self.panes).mark_seen(pane);
        }
        if moved && is_current {
            self.panes.emit(pane, EventKind::PaneFocused);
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

    /// Takes a pane out of every view. A view that had it focused moves to one of `nearest`.
    pub(crate) fn forget_in_views(&mut self, pane: PaneId, nearest: Option<&[PaneId]>) {
        for id in self.views.keys().copied().collect::<Vec<_>>() {
            let next = nearest.filter(|_| self.focus(id) == Some(pane)).map(|panes| self.latest_of(id, panes));
            if let Some(view) = self.views.get_mut(&id) {
                view.recent.retain(|&other| other != pane);
                next.inspect(|&next| view.promote(next));
            }
            if let Some(next) = next.filter(|_| id == self.current_view()) {
                self.panes.emit(next, EventKind::PaneFocused);
            }
        }
    }

    /// Brings sizes, focus reports and chrome up to date. Every change to the layout or to a view ends with this.
    pub(crate) fn rearranged(&mut self) {
        if let Some(&first) = self.panes.all().keys().next() {
            self.views.values_mut().filter(|view| view.recent.is_empty()).for_each(|view| view.promote(first));
        }
        let shown: Vec<TabId> = self.views.keys().filter_map(|&view| self.shown_tab(view)).collect();
        for tab in shown {
            self.fit(tab);
        }
        self.refresh_focus();
        self.is_rearranged = true;
        self.panes.chrome_revision += 1;
    }

    /// Sizes a tab's panes for the view that decides the tab's size, or else for the area that the tab last had.
    pub(crate) fn fit(&mut self, id: TabId) {
        let Some(tab) = self.tabs.get(&id) else { return };
        let detached = self.current_view() == ViewId::DETACHED;
        let sizer = self.latest_view(|view| (view == ViewId::DETACHED) == detached && self.shown_tab(view) == Some(id));
        let (area, alone) =
            sizer.map_or((tab.area, tab.zoomed), |view| (self.views[&view].area, self.alone_in(view, tab)));
        let arrangement = tab.arrange(area, alone, &tab.floating);
        if tab.area != area {
            self.tabs.get_mut(id).into_iter().for_each(|tab| tab.area = area);
        }
        arrangement.panes.iter().for_each(|placed| self.panes.resize(placed.pane, placed.size()));
    }

    pub(crate) fn refresh_focus(&mut self) {
        let attentive = self.attached_views().filter(|id| self.views[id].has_outer_focus && !self.views[id].read_only);
        let mut now: Vec<PaneId> = attentive.filter_map(|view| self.views[&view].peeked.or(self.focus(view))).collect();
        now.sort();
        now.dedup();
        let before = std::mem::replace(&mut self.focused, now.clone());
        for &pane in before.iter().filter(|pane| !now.contains(pane)) {
            self.panes.input().set_focus(pane, false);
        }
        for &pane in now.iter().filter(|pane| !before.contains(pane)) {
            self.panes.input().set_focus(pane, true);
            Reports(&mut self.panes).mark_seen(pane);
        }
    }

    /// Hangs up on whatever runs there, and removes the pane.
    pub fn close_pane(&mut self, id: PaneId) -> Result<()> {
        let tab = self.tab(self.pane(id)?.tab)?;
        let under = tab.covered_by(id).filter(|under| tab.panes().contains(under));
        // If this is the tab's last tiled pane, a cover that stayed would take its place.
        for cover in tab.covers().filter(|&(_, under)| under == id).map(|(cover, _)| cover).collect::<Vec<_>>() {
            self.close_pane(cover)?;
        }
        self.panes.signals.push(Signal::ChangedOnPurpose);
        self.panes.send_to_panel(id, PanelInput::Closed);
        self.panes.emit(id, EventKind::PaneClosed);
        let (tab, nearest) = self.lift_out(id)?;
        self.forget_in_views(id, under.map(|under| vec![under]).or(nearest).as_deref());
        self.panes.remove(id);
        self.fit(tab);
        self.rearranged();
        Ok(())
    }

    /// Closes a plugin's pane without telling the plugin, which either knows already or has gone.
    pub fn close_panel(&mut self, id: PaneId) {
        let _ = self.close_pane(id);
        self.panes.outbox.panel_input.retain(|(_, pane, _)| *pane != id);
    }

    pub fn close_tab(&mut self, id: TabId) -> Result<()> {
        self.tab(id)?.panes().into_iter().try_for_each(|pane| self.close_pane(pane))
    }

    pub fn close_workspace(&mut self, id: WorkspaceId) -> Result<()> {
        self.workspace(id)?.tabs.clone().into_iter().try_for_each(|tab| self.close_tab(tab))
    }

    /// Adds a drafted tab, and its workspace if that is new too, or replaces the tab with the same id.
    pub(crate) fn install_tab(&mut self, tab: Tab, workspace_name: Option<&str>) {
        let (id, workspace) = (tab.id, tab.workspace);
        if self.tabs.insert(id, tab).is_some() {
            return;
        }
        self.issued.tab = id.0;
        match self.workspaces.iter_mut().find(|found| found.id == workspace) {
            Some(found) => found.tabs.push(id),
            None => {
                self.issued.workspace = self.issued.workspace.max(workspace.0);
                let name = workspace_name.and_then(tidy_name).unwrap_or_else(|| "workspace".into());
                self.panes.announce(EventKind::Workspace(workspace, WorkspaceChange::Opened));
                self.workspaces.push(Workspace { id: workspace, name, tabs: vec![id] });
            }
        }
        self.panes.announce(EventKind::Tab(id, TabChange::Opened));
    }

    /// Takes a pane out of its tab, dropping the tab and workspace if that empties them. Returns the tab and, if
    /// any view had the pane focused, the nearest panes that are left.
    pub(crate) fn lift_out(&mut self, id: PaneId) -> Result<(TabId, Option<Vec<PaneId>>)> {
        let tab = self.tab_mut(self.pane(id)?.tab)?;
        let (tab_id, workspace) = (tab.id, tab.workspace);
        if !tab.remove(id) {
            self.tabs.remove(tab_id);
            self.workspaces.iter_mut().for_each(|workspace| workspace.tabs.retain(|&other| other != tab_id));
            self.panes.announce(EventKind::Tab(tab_id, TabChange::Closed));
            self.drop_workspace_if_empty(workspace);
        }
        let tiled_in =
            |counts: &dyn Fn(&Tab) -> bool| self.tabs().filter(|tab| counts(tab)).flat_map(Tab::tiled).collect();
        let circles: [&dyn Fn(&Tab) -> bool; 3] =
            [&|tab| tab.id == tab_id, &|tab| tab.workspace == workspace, &|_| true];
        let is_focused = self.views.keys().any(|&view| self.focus(view) == Some(id));
        let nearest =
            circles.into_iter().filter(|_| is_focused).map(tiled_in).find(|panes: &Vec<PaneId>| !panes.is_empty());
        Ok((tab_id, nearest))
    }

    pub(super) fn tab_mut(&mut self, id: TabId) -> Result<&mut Tab> {
        self.tabs.get_mut(id).ok_or_else(|| no_such_tab(id))
    }
}
