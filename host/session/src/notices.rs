//! What the session has to tell the people attached to it.

use super::{PaneId, Session, ViewId};
use lockpane_base::text::label;

/// A few lines on a narrow screen.
const MAX_NOTICE_CHARS: usize = 400;

/// A client that has stopped reading keeps only this many, the oldest going first.
const MAX_INBOX: usize = 32;

/// Something for one client to pass on or act upon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    Notice(Notice),
    Bell,
    /// A pane's OSC 52 write.
    Clipboard {
        selection: String,
        base64: String,
    },
    Detach,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// Already safe to draw.
    pub text: String,
    /// It is not shown to someone who is looking at this pane.
    pub pane: Option<PaneId>,
}

impl Notice {
    pub fn new(text: &str) -> Self {
        Self { text: label(text, MAX_NOTICE_CHARS), pane: None }
    }

    pub fn about(pane: PaneId, text: &str) -> Self {
        Self { pane: Some(pane), ..Self::new(text) }
    }
}

impl Session {
    pub fn notify(&mut self, notice: Notice) {
        let is_watching = |id: ViewId| {
            let shows =
                |pane| self.arrangement(id).is_some_and(|shown| shown.panes.iter().any(|placed| placed.pane == pane));
            let view = &self.views[&id];
            view.has_outer_focus && notice.pane.is_some_and(|pane| view.peeked == Some(pane) || shows(pane))
        };
        let audience: Vec<ViewId> = self.attached_views().filter(|&id| !is_watching(id)).collect();
        for view in audience {
            self.tell(view, Message::Notice(notice.clone()));
        }
    }

    pub fn broadcast(&mut self, message: &Message) {
        for view in self.attached_views().collect::<Vec<_>>() {
            self.tell(view, message.clone());
        }
    }

    pub fn tell(&mut self, view: ViewId, message: Message) {
        let Some(view) = self.views.get_mut(&view) else { return };
        // Only the last thing copied matters, and each may be large.
        let is_copy = |message: &Message| matches!(message, Message::Clipboard { .. });
        view.inbox.retain(|waiting| !(is_copy(waiting) && is_copy(&message)));
        if view.inbox.len() == MAX_INBOX {
            view.inbox.remove(0);
        }
        view.inbox.push(message);
        view.wake();
    }

    pub fn take_messages(&mut self, view: ViewId) -> Vec<Message> {
        self.views.get_mut(&view).map(|view| std::mem::take(&mut view.inbox)).unwrap_or_default()
    }

    /// Things that stay wrong until the person mends them, such as a mistake in the config file.
    pub fn problems(&self) -> impl Iterator<Item = &str> {
        self.problems.values().map(String::as_str)
    }

    /// Those whose keys start with `prefix`.
    pub fn problems_under(&self, prefix: &str) -> impl Iterator<Item = &str> {
        self.problems.iter().filter(move |(key, _)| key.starts_with(prefix)).map(|(_, text)| text.as_str())
    }

    /// Raises, replaces or withdraws the problem filed under `key`.
    pub fn set_problem(&mut self, key: &str, problem: Option<&str>) {
        let problem = problem.map(|text| label(text, MAX_NOTICE_CHARS));
        if self.problems.get(key) == problem.as_ref() {
            return;
        }
        match problem {
            Some(text) => {
                self.notify(Notice::new(&text));
                self.problems.insert(key.to_owned(), text);
            }
            None => drop(self.problems.remove(key)),
        }
        self.redraw_chrome();
    }

    /// Only a person who can type gets their clipboard set: those looking at the pane, or else the latest.
    pub(super) fn offer_clipboard(&mut self, pane: PaneId, selection: String, base64: String) {
        let typists = || self.attached_views().filter(|view| !self.views[view].read_only);
        let tab = self.panes.get(&pane).map(|pane| pane.tab);
        let mut audience: Vec<ViewId> = typists().filter(|&view| self.shown_tab(view) == tab).collect();
        if audience.is_empty() {
            audience.extend(typists().filter(|&view| view == self.current_view()));
        }
        for view in audience {
            self.tell(view, Message::Clipboard { selection: selection.clone(), base64: base64.clone() });
        }
    }
}
