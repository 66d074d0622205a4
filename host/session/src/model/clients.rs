//! What a client does to its own view, and what the session has to tell it.

use lockpane_base::error::Result;
use lockpane_term::input::Mouse;
use lockpane_term::{Appearance, Size};

use super::views::{MAX_DEPARTED_VIEWS, bounded};
use super::{Arranger, Model};
use crate::{EventKind, Message, Notice, PaneId, View, ViewId, check_size};

/// A client that has stopped reading keeps only this many, the oldest going first.
const MAX_INBOX: usize = 32;

/// Getting one of these requires proof that the caller is the person.
pub struct Clients<'a>(pub(crate) &'a mut Model);

impl Clients<'_> {
    /// The new view starts where the one named by `earlier` was, or else where the person last was.
    pub fn attach_view(&mut self, area: Size, single_pane: bool, read_only: bool, earlier: Option<&str>) -> ViewId {
        self.0.issued.view += 1;
        let id = ViewId(self.0.issued.view);
        let was = self.0.views_to_return_to().into_iter().find(|(old, _)| Some(&*self.0.view_name(*old)) == earlier);
        let start = match &was {
            Some((_, was)) => self.0.revive_view(was),
            None => View { recent: self.0.views[&self.0.current_view()].recent.clone(), ..View::new(area) },
        };
        let focus = start.recent.first().copied().filter(|_| was.is_some() && start.has_outer_focus && !read_only);
        self.0.views.insert(id, View { area: bounded(area), single_pane, read_only, ..start });
        // The person has only reconnected, so what they had not seen stays unseen.
        if let Some(pane) = focus.filter(|pane| !self.0.focused.contains(pane)) {
            self.0.focused.push(pane);
            self.0.panes.input().set_focus(pane, true);
        }
        self.0.panes.announce(EventKind::ClientAttached(id));
        Arranger(self.0).rearranged();
        id
    }

    pub fn detach_view(&mut self, id: ViewId) {
        let was_current = self.0.current_view() == id;
        let Some(view) = self.0.views.remove(&id) else { return };
        self.0.departed_views.truncate(MAX_DEPARTED_VIEWS - 1);
        self.0.departed_views.push_front((id, view.saved()));
        if was_current {
            let left = View { recent: view.recent, single_pane: view.single_pane, ..View::new(view.area) };
            self.0.views.insert(ViewId::DETACHED, left);
        }
        self.0.panes.announce(EventKind::ClientDetached(id));
        Arranger(self.0).rearranged();
    }

    pub fn resize_view(&mut self, id: ViewId, area: Size, single_pane: bool) {
        let Some(view) = self.0.views.get_mut(&id) else { return };
        if (view.area, view.single_pane) != (bounded(area), single_pane) {
            (view.area, view.single_pane) = (bounded(area), single_pane);
            Arranger(self.0).rearranged();
        }
    }

    /// Sets the room that tabs have while no client is attached.
    pub fn resize_detached(&mut self, area: Size) -> Result<()> {
        self.resize_view(ViewId::DETACHED, check_size(area)?, false);
        Ok(())
    }

    pub fn set_outer_focus(&mut self, id: ViewId, focused: bool) {
        if let Some(view) = self.0.views.get_mut(&id) {
            view.has_outer_focus = focused;
            Arranger(self.0).refresh_focus();
        }
    }

    pub fn set_peeked(&mut self, id: ViewId, pane: Option<PaneId>) {
        if let Some(view) = self.0.views.get_mut(&id).filter(|view| view.peeked != pane) {
            view.peeked = pane;
            Arranger(self.0).refresh_focus();
        }
    }

    /// The person has just used this view, so its tab is sized for it.
    pub fn touch_view(&mut self, id: ViewId) {
        let was_current = self.0.current_view() == id;
        let Some(view) = self.0.views.get_mut(&id) else { return };
        self.0.issued.activity += 1;
        view.activity = self.0.issued.activity;
        if !was_current {
            Arranger(self.0).rearranged();
        }
    }

    pub fn notify(&mut self, notice: Notice) {
        let is_watching = |id: ViewId| {
            let shows =
                |pane| self.0.arrangement(id).is_some_and(|shown| shown.panes.iter().any(|placed| placed.pane == pane));
            let view = &self.0.views[&id];
            view.has_outer_focus && notice.pane.is_some_and(|pane| view.peeked == Some(pane) || shows(pane))
        };
        let audience: Vec<ViewId> = self.0.attached_views().filter(|&id| !is_watching(id)).collect();
        for view in audience {
            self.tell(view, Message::Notice(notice.clone()));
        }
    }

    pub(crate) fn broadcast(&mut self, message: &Message) {
        for view in self.0.attached_views().collect::<Vec<_>>() {
            self.tell(view, message.clone());
        }
    }

    pub fn tell(&mut self, view: ViewId, message: Message) {
        let Some(view) = self.0.views.get_mut(&view) else { return };
        // Only the last thing copied matters, and each may be large.
        let is_copy = |message: &Message| matches!(message, Message::Clipboard { .. } | Message::Copied { .. });
        view.inbox.retain(|waiting| !(is_copy(waiting) && is_copy(&message)));
        if view.inbox.len() == MAX_INBOX {
            view.inbox.remove(0);
        }
        view.inbox.push(message);
        view.wake();
    }

    pub fn take_messages(&mut self, view: ViewId) -> Vec<Message> {
        self.0.views.get_mut(&view).map(|view| std::mem::take(&mut view.inbox)).unwrap_or_default()
    }

    /// Offers the text to the clients that are showing the pane's tab, or else to the one used last. A read-only client
    /// never has its clipboard set.
    pub(crate) fn offer_clipboard(&mut self, pane: PaneId, selection: String, base64: String) {
        let typists = || self.0.attached_views().filter(|view| !self.0.views[view].read_only);
        let tab = self.0.panes.all().get(&pane).map(|pane| pane.tab);
        let mut audience: Vec<ViewId> = typists().filter(|&view| self.0.shown_tab(view) == tab).collect();
        if audience.is_empty() {
            audience.extend(typists().filter(|&view| view == self.0.current_view()));
        }
        for view in audience {
            self.tell(view, Message::Clipboard { selection: selection.clone(), base64: base64.clone() });
        }
    }

    /// Sets what panes are told of the outer terminal's colours and cell size.
    pub fn set_appearance(&mut self, appearance: Appearance) {
        self.0.panes.set_appearance(appearance);
        self.0.is_rearranged = true;
    }

    /// `mouse` counts from the pane's top left. Returns whether the pane wanted it.
    pub fn send_mouse(&mut self, pane: PaneId, mouse: &Mouse) -> bool {
        self.0.panes.input().send_mouse(pane, mouse)
    }
}
