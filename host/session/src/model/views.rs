//! Each client's own place in the session, and the sizes that follow from it.
//!
//! A view is the order in which it last focused panes: the first is its focus, and that pane's tab is the one it
//! shows. A tab's panes are sized for whoever last typed in it, so a client that only looks resizes nothing.

use std::sync::Arc;

use lockpane_term::Size;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::{MAX_SIZE, Message, PaneId, ViewId};

/// It is unlikely that more clients than this lose their connections at once.
pub(super) const MAX_DEPARTED_VIEWS: usize = 64;

impl ViewId {
    /// This view stands in for the person while no client that can type is attached.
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
    /// This is notified when there may be something new to draw, or a message.
    pub changed: Arc<Notify>,
    /// The client shows this pane over the others and sends its keys to it, without moving the focus there.
    pub peeked: Option<PaneId>,
    /// This grows whenever the peeked pane draws.
    pub peeked_frames: u64,
    pub(crate) inbox: Vec<Message>,
    /// The panes that the view has focused, latest first.
    pub(super) recent: Vec<PaneId>,
    /// The more recently a view was used, the higher this is.
    pub(super) activity: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedView {
    pub area: Size,
    pub single_pane: bool,
    pub has_outer_focus: bool,
    pub recent: Vec<PaneId>,
    pub activity: u64,
}

impl View {
    pub(crate) fn saved(&self) -> SavedView {
        let &Self { area, single_pane, has_outer_focus, activity, .. } = self;
        SavedView { area, single_pane, has_outer_focus, recent: self.recent.clone(), activity }
    }

    pub(crate) fn new(area: Size) -> Self {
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

    pub(crate) fn wake(&self) {
        self.changed.notify_one();
    }

    pub(super) fn promote(&mut self, pane: PaneId) {
        self.recent.retain(|&other| other != pane);
        self.recent.insert(0, pane);
    }
}

pub(super) fn bounded(area: Size) -> Size {
    Size { cols: area.cols.clamp(1, MAX_SIZE.cols), rows: area.rows.clamp(1, MAX_SIZE.rows) }
}
