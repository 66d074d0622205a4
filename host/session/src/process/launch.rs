//! What to run in a new pane, and where to put it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lockpane_term::Size;
use serde::{Deserialize, Serialize};

use crate::confine::Confine;
use crate::{Direction, Opener, PaneId};

/// What to run in a pane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    /// An empty command means the person's shell.
    pub command: Vec<String>,
    /// By default this is the folder of the pane that it is opened from.
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub name: Option<String>,
    /// A size given here is pinned.
    pub size: Option<Size>,
    /// The pane stays open even if the command succeeds.
    pub keep: bool,
    pub opener: Opener,
    /// An opening plugin's origin is kept too, since another plugin can take its name.
    pub opener_origin: Option<String>,
    /// A plugin formed the command, or an agent has been seen in the pane.
    pub may_hold_prompt: bool,
    /// Nothing runs, and the plugin that opens it writes to it.
    pub panel: bool,
    pub confine: Confine,
    /// A program that is not on `PATH` is left to the person's shell to find, once its start-up files have run.
    pub falls_back_on_shell: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    /// The tab goes last in the workspace that the view is in.
    NewTab,
    /// The workspace is named after its folder, unless a name is given.
    NewWorkspace(Option<String>),
    /// With no side, the pane is cut across its longer dimension. `share` is the new pane's, from 0 to 1.
    Split {
        of: PaneId,
        side: Option<Direction>,
        share: f64,
    },
    Floating {
        over: PaneId,
    },
}

impl Launch {
    /// Whether its command is a shell with nothing to run.
    pub(crate) fn is_interactive_shell(&self) -> bool {
        let is_flag = |word: &String| word.starts_with("--") || word.starts_with('-') && !word.contains('c');
        let is_shell = lockpane_system::shell::is_shell;
        matches!(&self.command[..], [program, rest @ ..] if is_shell(program) && rest.iter().all(is_flag))
    }
}

impl Placement {
    pub fn split(of: PaneId, side: Direction) -> Self {
        Self::Split { of, side: Some(side), share: 0.5 }
    }

    /// The pane whose tab it changes.
    pub fn anchor(&self) -> Option<PaneId> {
        match *self {
            Self::Split { of: pane, .. } | Self::Floating { over: pane } => Some(pane),
            Self::NewTab | Self::NewWorkspace(_) => None,
        }
    }
}
