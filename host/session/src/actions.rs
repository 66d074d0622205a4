//! Everything that a caller can ask to have done to a session, and what the gate requires for each.

use std::path::PathBuf;
use std::sync::Arc;

use lockpane_base::error::Result;
use lockpane_gate::{Action, Capability, Need};
use lockpane_term::input::Chord;

use crate::{Badge, Destination, Direction, Input, Launch, LayoutFile, Model, PaneId, Placement, PluginAction, Preset};
use crate::{Binding, DirectKey, Position, Segment};
use crate::{Report, Resize, Source, TabId, WorkspaceId};

/// A change to the layout. [`Self::aimed_at`] makes it an action.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Focus(PaneId),
    Close(PaneId),
    Rename(PaneId, String),
    Resize(PaneId, Resize),
    ToggleZoom(PaneId),
    ClearHistory(PaneId),
    Swap(PaneId, PaneId),
    Move(PaneId, Destination),
    FocusTab(TabId),
    CloseTab(TabId),
    RenameTab(TabId, String),
    ApplyPreset(TabId, Preset),
    MoveTab(TabId, WorkspaceId, usize),
    Synchronize(TabId, bool),
    /// Drags one of the dividers that the view shows to a column or row.
    MoveDivider(TabId, usize, u16),
    FocusWorkspace(WorkspaceId),
    CloseWorkspace(WorkspaceId),
    RenameWorkspace(WorkspaceId, String),
}

impl Change {
    /// Returns the action's name, and exactly what it would do.
    pub fn describe(&self) -> (&'static str, String) {
        match self {
            Self::Focus(pane) => ("focus-pane", format!("pane {pane}")),
            Self::Close(pane) => ("kill-pane", format!("pane {pane}")),
            Self::Rename(pane, name) => ("rename-pane", format!("pane {pane} to {name}")),
            Self::Resize(pane, _) | Self::ToggleZoom(pane) => ("resize-pane", format!("pane {pane}")),
            Self::ClearHistory(pane) => ("clear-history", format!("pane {pane}")),
            Self::Swap(first, second) => ("swap-pane", format!("panes {first} and {second}")),
            Self::Move(pane, _) => ("move-pane", format!("pane {pane}")),
            Self::FocusTab(tab) => ("focus-tab", format!("tab {tab}")),
            Self::CloseTab(tab) => ("kill-tab", format!("tab {tab}")),
            Self::RenameTab(tab, name) => ("rename-tab", format!("tab {tab} to {name}")),
            Self::ApplyPreset(tab, preset) => ("select-layout", format!("{preset} for tab {tab}")),
            Self::MoveTab(tab, workspace, _) => ("move-tab", format!("tab {tab} to workspace {workspace}")),
            Self::Synchronize(tab, _) => ("synchronize", format!("tab {tab}")),
            Self::MoveDivider(tab, ..) => ("resize-pane", format!("tab {tab}")),
            Self::FocusWorkspace(workspace) => ("focus-workspace", format!("workspace {workspace}")),
            Self::CloseWorkspace(workspace) => ("kill-workspace", format!("workspace {workspace}")),
            Self::RenameWorkspace(workspace, name) => ("rename-workspace", format!("workspace {workspace} to {name}")),
        }
    }

    /// Whether it would send the person's keys to another pane.
    pub fn moves_focus(&self, model: &Model) -> bool {
        let view = model.current_view();
        let (focus, shown) = (model.focus(view), model.shown_tab(view));
        match *self {
            Self::Focus(pane) => focus != Some(pane),
            Self::ToggleZoom(pane) => focus != Some(pane) && model.pane(pane).is_ok_and(|it| Some(it.tab) == shown),
            Self::FocusTab(_) | Self::FocusWorkspace(_) => {
                !self.panes(model).is_ok_and(|panes| focus.is_some_and(|focus| panes.contains(&focus)))
            }
            _ => false,
        }
    }

    /// Returns every pane that it touches.
    pub(crate) fn panes(&self, model: &Model) -> Result<Vec<PaneId>> {
        use Change::*;
        let panes_of = |workspace| -> Result<Vec<PaneId>> {
            let workspace = model.workspace(workspace)?.id;
            Ok(model.tabs().filter(|tab| tab.workspace == workspace).flat_map(|tab| tab.panes()).collect())
        };
        Ok(match *self {
            Swap(first, second) | Move(first, Destination::Beside(second, _)) => vec![first, second],
            Focus(pane) | Close(pane) | Rename(pane, _) | Resize(pane, _) | ToggleZoom(pane) => {
                vec![pane]
            }
            ClearHistory(pane) | Move(pane, _) => vec![pane],
            FocusTab(tab)
            | CloseTab(tab)
            | RenameTab(tab, _)
            | ApplyPreset(tab, _)
            | Synchronize(tab, _)
            | MoveDivider(tab, ..) => model.tab(tab)?.panes(),
            MoveTab(tab, workspace, _) if model.tab(tab)?.workspace == workspace => model.tab(tab)?.panes(),
            // The scope `workspace` follows the tab that is shown, so a move could bring these panes into it.
            MoveTab(tab, workspace, _) => [model.tab(tab)?.panes(), panes_of(workspace)?].concat(),
            FocusWorkspace(workspace) | CloseWorkspace(workspace) | RenameWorkspace(workspace, _) => {
                panes_of(workspace)?
            }
        })
    }

    pub fn aimed_at(self, model: &Model) -> Result<AimedChange> {
        Ok(AimedChange { panes: self.panes(model)?, change: self, is_own_name: false })
    }
}

/// A change, with the panes that it touched when it was asked for. It is refused if it would touch any others.
#[derive(Clone, Debug)]
pub struct AimedChange {
    pub change: Change,
    pub panes: Vec<PaneId>,
    /// A pane is renaming itself or its tab, which is no more than it can do with a title.
    pub is_own_name: bool,
}

impl AimedChange {
    pub fn asked_by(self, pane: PaneId) -> Self {
        let renames = matches!(self.change, Change::Rename(..) | Change::RenameTab(..));
        Self { is_own_name: renames && self.panes.contains(&pane), ..self }
    }
}

impl Action for AimedChange {
    fn needs(&self) -> Vec<Need> {
        if self.is_own_name {
            return vec![Need::Any(Capability::PaneControl)];
        }
        self.panes.iter().map(|&pane| Need::Pane(Capability::PaneControl, pane)).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Opening {
    pub target: Target,
    /// The pane that asked for the change. It may always open a pane beside itself, but it may move the focus only
    /// while it is in the foreground.
    pub from: Option<PaneId>,
    pub takes_focus: bool,
}

#[derive(Clone, Debug)]
pub enum Target {
    Pane(Placement, Box<Launch>),
    Layout(LayoutFile),
}

impl Action for Opening {
    fn needs(&self) -> Vec<Need> {
        let anchor = if let Target::Pane(placement, _) = &self.target { placement.anchor() } else { None };
        let other = anchor.filter(|&pane| Some(pane) != self.from);
        vec![other.map_or(Need::Any(Capability::PaneControl), |pane| Need::Pane(Capability::PaneControl, pane))]
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Restart {
    /// Runs the pane's command again, ending it first if it is still running.
    Command(PaneId),
    /// Runs a pane that has waited since a reboot, unless it has been run meanwhile.
    Waiting(PaneId),
    /// Runs a waiting pane on behalf of the plugin that gave the command which resumes the pane's agent.
    Agent(PaneId),
}

impl Action for Restart {
    fn needs(&self) -> Vec<Need> {
        vec![match *self {
            Self::Command(pane) | Self::Waiting(pane) => Need::Pane(Capability::PaneControl, pane),
            Self::Agent(_) => Need::Any(Capability::Status),
        }]
    }
}

#[derive(Clone, Debug)]
pub struct Typing {
    pub pane: PaneId,
    pub inputs: Arc<[Input]>,
}

impl Action for Typing {
    fn needs(&self) -> Vec<Need> {
        vec![Need::Pane(Capability::PaneInput, self.pane)]
    }
}

/// A prompt for an agent is one decision, carried out as a paste and, a moment later, Enter.
#[derive(Clone, Debug)]
pub struct Prompting {
    pub pane: PaneId,
    pub text: Arc<str>,
}

impl Action for Prompting {
    fn needs(&self) -> Vec<Need> {
        vec![Need::Pane(Capability::PaneInput, self.pane)]
    }
}

#[derive(Clone, Debug)]
pub struct StatusChange {
    pub pane: PaneId,
    /// This is `None` for a report over the socket.
    pub plugin: Option<String>,
    pub edit: StatusEdit,
}

/// Where an `occupant` is given, it must still hold the pane.
#[derive(Clone, Debug)]
pub enum StatusEdit {
    Report {
        occupant: Option<u64>,
        report: Report,
    },
    Withdraw(Option<Source>),
    Summary {
        occupant: u64,
        text: Option<String>,
    },
    Draft {
        occupant: u64,
        is_shown: Option<bool>,
    },
    /// An empty badge removes the badge that the plugin has set.
    Badge(Badge),
    Alert(String),
}

impl Action for StatusChange {
    fn needs(&self) -> Vec<Need> {
        vec![Need::Pane(Capability::Status, self.pane)]
    }
}

/// Says how to take up the conversation of a pane's agent after a reboot. An empty command withdraws that.
#[derive(Clone, Debug)]
pub struct ResumeRequest {
    pub pane: PaneId,
    pub occupant: u64,
    pub plugin: String,
    pub command: Vec<String>,
    pub cwd: Option<PathBuf>,
}

impl Action for ResumeRequest {
    fn needs(&self) -> Vec<Need> {
        vec![Need::Pane(Capability::Status, self.pane)]
    }
}

/// A change to what one plugin adds to the interface.
#[derive(Clone, Debug)]
pub struct PanelChange {
    pub plugin: String,
    pub edit: PanelEdit,
}

#[derive(Clone, Debug)]
pub enum PanelEdit {
    AddAction(PluginAction),
    OfferForAgents(String),
    RemoveAction(String),
    BindKey(DirectKey),
    UnbindKey(Chord),
    SetSegment { id: String, segment: Option<Segment> },
    Open { title: String, position: Position },
    Dock { pane: PaneId, side: Direction, share: f64 },
    Write { pane: PaneId, bytes: Arc<[u8]> },
    Close { pane: PaneId },
}

/// What a [`PanelEdit`] has made, if anything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PanelOutcome {
    Done,
    Opened(PaneId),
    Key(Binding),
}

impl PanelEdit {
    /// Returns the pane that the change is aimed at, which must be one of the plugin's own.
    pub fn pane(&self) -> Option<PaneId> {
        match *self {
            Self::Dock { pane, .. } | Self::Write { pane, .. } | Self::Close { pane } => Some(pane),
            Self::AddAction(_) | Self::OfferForAgents(_) | Self::RemoveAction(_) | Self::Open { .. } => None,
            Self::BindKey(_) | Self::UnbindKey(_) | Self::SetSegment { .. } => None,
        }
    }
}

impl Action for PanelChange {
    fn needs(&self) -> Vec<Need> {
        vec![match &self.edit {
            PanelEdit::BindKey(key) => Need::Named(Capability::Ui, key.granted_as.clone()),
            _ => Need::Any(Capability::Ui),
        }]
    }
}

/// A plugin puts text on the clipboard, while the person is working in `focus`.
#[derive(Clone, Debug)]
pub struct Copying {
    pub plugin: String,
    pub focus: PaneId,
    pub text: Arc<str>,
}

impl Action for Copying {
    fn needs(&self) -> Vec<Need> {
        vec![Need::Pane(Capability::Clipboard, self.focus)]
    }
}
