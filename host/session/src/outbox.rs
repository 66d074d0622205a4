//! What a change to the session leaves for others to do.

use std::path::PathBuf;
use std::sync::Arc;

use lockpane_term::Size;
use lockpane_term::input::Mouse;

use crate::{Event, Notice, PaneId, Pty, Released, Resume};

#[derive(Default)]
pub struct Outbox {
    pub events: Vec<Event>,
    /// Each comes with the name of the plugin that owns the pane.
    pub panel_input: Vec<(String, PaneId, PanelInput)>,
    /// Somebody must now read these terminals.
    pub terminals: Vec<(PaneId, Arc<Pty>)>,
    /// The keeper must be told to let go of these programs.
    pub released: Vec<Released>,
    /// These reported folders must have their links resolved, for [`crate::Panes::folder_resolved`].
    pub folders: Vec<(PaneId, PathBuf)>,
}

/// What happens to a plugin's pane.
#[derive(Clone, Debug, PartialEq)]
pub enum PanelInput {
    Typed(crate::Input),
    Mouse(Mouse),
    Resized(Size),
    Closed,
}

/// What a pane has to tell the rest of its session, which it cannot see.
pub(crate) enum Signal {
    Notice(Notice),
    Bell,
    Clipboard {
        pane: PaneId,
        selection: String,
        base64: String,
    },
    Retitled(PaneId),
    Drew(PaneId),
    Rewrapped(PaneId),
    /// Why a pane could not be journaled, or `None` once one has been.
    JournalProblem(Option<String>),
    /// An agent has ended without being told to, which may be the first sign of a shutdown.
    AgentLost(PaneId, Box<Resume>),
    /// Someone has changed the session on purpose, which shows that this is no shutdown.
    ChangedOnPurpose,
}
