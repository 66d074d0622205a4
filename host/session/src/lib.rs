//! A session's state: workspaces that hold tabs that hold panes, and each client's view of them.
//!
//! Nothing here asks who wants a change. The gate owns the session and is the only way to it.
//! Invariant: every workspace has a tab, every tab has a tiled pane, and a pane's id is never reused.

mod buffers;
mod comeback;
pub mod confine;
mod confinement;
mod empty_box;
mod environment;
mod events;
mod folder;
mod input;
mod input_box;
mod job;
pub mod keeper;
mod layout;
mod layout_file;
mod liveness;
mod notices;
mod open;
mod output;
mod ownership;
mod pane;
mod panels;
mod piped;
mod program;
mod prompt_line;
mod rearrange;
mod record;
mod reports;
mod resume;
mod runnable;
mod saved;
mod secrets;
mod status;
mod store;
mod tab;
mod takeover;
mod tap;
mod typed_ahead;
mod view;
mod wall_clock;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

pub use environment::REFRESHED_ON_ATTACH;
pub use events::{Event, EventKind, PaneFacts};
pub use input::{Input, TypedLine};
pub use input_box::{Editing, InputBox, SHELL_ESCAPE};
pub use job::{Job, Process};
pub use layout::{Axis, Direction, Divider, Preset};
pub use layout_file::LayoutFile;
pub use liveness::{Liveness, SILENCE};
pub use notices::{Message, Notice};
pub use open::{Launch, Placement};
pub use output::{RecentOsc, SCREEN_EVENT_SPACING};
pub use pane::{Opener, Pane};
pub use panels::{ActionText, PanelInput, PluginAction};
pub use piped::{Group, Piped};
pub use program::Pty;
pub use rearrange::{Destination, Resize};
pub use record::LAST_GOOD_SLOT;
pub use resume::Resume;
pub use saved::{Reader, Saved};
pub use status::{Agent, Badge, Filed, Report, Source, State, Status, Tone};
pub use store::Store;
pub use tab::{Arrangement, Placed, Tab, Workspace};
pub use tap::{Piece, Tap};
pub use typed_ahead::RunsFirst;
pub use view::View;

use crate::keeper::Keeper;
use lockpane_base::error::{Error, Result};
use lockpane_system::config::{Config, MachinePolicy, Paths};
use lockpane_term::{Appearance, Options, Size};

/// What a session's tabs measure until a client attaches.
pub const DETACHED_SIZE: Size = Size { cols: 120, rows: 40 };

/// Several times the largest screen; a pane's grid grows with the product of the two.
pub const MAX_SIZE: Size = Size { cols: 2000, rows: 1000 };

/// Names are labels in the chrome, so longer ones are cut.
const MAX_NAME_CHARS: usize = 200;

macro_rules! numbered {
    ($($name:ident),+) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
        pub struct $name(pub u32);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        /// Also takes the signs that tmux puts before its ids.
        impl std::str::FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.trim().trim_start_matches(['%', '@']).parse().map(Self).map_err(|_| "an id is a whole number")
            }
        }
    )+};
}
numbered!(PaneId, TabId, WorkspaceId, ViewId);

pub struct Session {
    name: String,
    paths: Paths,
    config: Arc<Config>,
    machine_policy: Arc<MachinePolicy>,
    keeper: Keeper,
    environment: BTreeMap<String, String>,
    appearance: Appearance,
    /// The OSC codes that some plugin listens for.
    osc_codes: Vec<u32>,

    panes: BTreeMap<PaneId, Pane>,
    tabs: BTreeMap<TabId, Tab>,
    workspaces: Vec<Workspace>,
    views: BTreeMap<ViewId, View>,
    issued: Issued,
    /// The panes that closed last, for a `wait` that has yet to see how they ended.
    departed: VecDeque<Pane>,
    /// The views of the clients that left last, latest first, in case they return.
    departed_views: VecDeque<(ViewId, view::SavedView)>,
    /// The panes that have been told that they have the focus.
    focused: Vec<PaneId>,

    actions: Vec<PluginAction>,
    buffers: VecDeque<Arc<str>>,
    problems: BTreeMap<String, String>,
    chrome_revision: u64,
    /// When each pane next needs looking at. Empty when nothing is happening.
    due: BTreeSet<(Instant, PaneId)>,
    screen_beat: output::Beat,

    /// What stays saved until then, because the machine may be shutting down.
    frozen: Option<(Saved, Instant)>,
    /// The session as it was just before a program ended that seemed to have been told to, and when that was.
    before_last_end: Option<(Saved, Instant)>,
    /// Notified when something that goes to the disk may have changed.
    pub unsaved: Arc<Notify>,

    outbox: Outbox,
}

/// The last number given out of each kind.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
struct Issued {
    pane: u32,
    tab: u32,
    workspace: u32,
    view: u32,
    occupant: u64,
    activity: u64,
}

/// What has happened since the gate last looked.
#[derive(Default)]
pub struct Outbox {
    pub events: Vec<Event>,
    /// By the name of the plugin that owns the pane.
    pub panel_input: Vec<(String, PaneId, PanelInput)>,
    /// Terminals that somebody must now read.
    pub terminals: Vec<(PaneId, Arc<Pty>)>,
}

impl Session {
    pub fn new(name: String, paths: Paths, config: Config, keeper: Keeper) -> Self {
        Self {
            environment: environment::for_panes(&name, &paths),
            name,
            paths,
            config: Arc::new(config),
            machine_policy: Arc::default(),
            keeper,
            appearance: Appearance::default(),
            osc_codes: Vec::new(),
            panes: BTreeMap::new(),
            tabs: BTreeMap::new(),
            workspaces: Vec::new(),
            views: BTreeMap::from([(ViewId::DETACHED, View::new(DETACHED_SIZE))]),
            issued: Issued::default(),
            departed: VecDeque::new(),
            departed_views: VecDeque::new(),
            focused: Vec::new(),
            actions: Vec::new(),
            buffers: VecDeque::new(),
            problems: BTreeMap::new(),
            chrome_revision: 0,
            due: BTreeSet::new(),
            screen_beat: output::Beat::default(),
            frozen: None,
            before_last_end: None,
            unsaved: Arc::default(),
            outbox: Outbox::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    pub fn keeper_pid(&self) -> u32 {
        self.keeper.pid()
    }

    /// A reload makes a new `Arc`, so comparing pointers tells whether it changed.
    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    pub fn machine_policy(&self) -> &Arc<MachinePolicy> {
        &self.machine_policy
    }

    pub fn set_machine_policy(&mut self, policy: MachinePolicy) {
        self.machine_policy = Arc::new(policy);
    }

    pub fn set_config(&mut self, config: Config) {
        self.config = Arc::new(config);
        for pane in self.panes.values_mut() {
            pane.take_step(record::Step::SetOptions(terminal_options(&self.config)));
        }
        self.redraw_chrome();
    }

    /// By number.
    pub fn panes(&self) -> impl Iterator<Item = &Pane> {
        self.panes.values()
    }

    pub fn pane(&self, id: PaneId) -> Result<&Pane> {
        self.panes.get(&id).ok_or_else(|| no_such_pane(id))
    }

    fn pane_mut(&mut self, id: PaneId) -> Result<&mut Pane> {
        self.panes.get_mut(&id).ok_or_else(|| no_such_pane(id))
    }

    /// In the order shown.
    pub fn workspaces(&self) -> &[Workspace] {
        &self.workspaces
    }

    pub fn workspace(&self, id: WorkspaceId) -> Result<&Workspace> {
        let missing = || Error::not_found(format!("there is no workspace {id}; see `lockpane list-workspaces`"));
        self.workspaces.iter().find(|workspace| workspace.id == id).ok_or_else(missing)
    }

    /// In the order shown.
    pub fn tabs(&self) -> impl Iterator<Item = &Tab> {
        self.workspaces.iter().flat_map(|workspace| &workspace.tabs).map(|id| &self.tabs[id])
    }

    pub fn tab(&self, id: TabId) -> Result<&Tab> {
        self.tabs.get(&id).ok_or_else(|| no_such_tab(id))
    }

    fn tab_mut(&mut self, id: TabId) -> Result<&mut Tab> {
        self.tabs.get_mut(&id).ok_or_else(|| no_such_tab(id))
    }

    pub fn is_empty(&self) -> bool {
        self.panes.is_empty()
    }

    /// Whether a pane has ever been opened.
    pub fn has_begun(&self) -> bool {
        self.issued.pane > 0
    }

    /// A pane, or what is left of one that has just closed.
    pub fn pane_or_remains(&self, id: PaneId) -> Result<&Pane> {
        self.pane(id).or_else(|missing| self.departed.iter().find(|pane| pane.id == id).ok_or(missing))
    }

    /// Grows whenever anything but the contents of panes needs drawing again.
    pub fn chrome_revision(&self) -> u64 {
        self.chrome_revision
    }

    pub fn redraw_chrome(&mut self) {
        self.chrome_revision += 1;
        self.views.values().for_each(View::wake);
    }

    pub fn take_outbox(&mut self) -> Outbox {
        std::mem::take(&mut self.outbox)
    }
}

fn terminal_options(config: &Config) -> Options {
    Options { scrollback: config.terminal.scrollback as usize, checksum_reports: config.terminal.checksum_reports }
}

/// An empty name means none.
fn tidy_name(name: &str) -> Option<String> {
    Some(lockpane_base::text::label(name, MAX_NAME_CHARS)).filter(|name| !name.is_empty())
}

fn check_size(size: Size) -> Result<Size> {
    if (1..=MAX_SIZE.cols).contains(&size.cols) && (1..=MAX_SIZE.rows).contains(&size.rows) {
        return Ok(size);
    }
    Err(Error::limit(format!("a pane's size must be from 1x1 to {}x{}", MAX_SIZE.cols, MAX_SIZE.rows)))
}

fn no_such_pane(id: PaneId) -> Error {
    Error::not_found(format!("there is no pane {id}; see `lockpane list-panes`"))
}

fn no_such_tab(id: TabId) -> Error {
    Error::not_found(format!("there is no tab {id}; see `lockpane list-tabs`"))
}
