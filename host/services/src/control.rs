//! The `pane-control` capability: opening, closing and rearranging.

use serde_json::{Value, json};

use super::access::Access;
use super::confinement::remark;
use super::place::Place;
use super::requests::Draft;
use super::{Actor, Capability, Case, Gate, Need, Subject, Ticket, search_path};
use lockpane_base::error::{Error, Result};
use lockpane_session::{
    Destination, Launch, LayoutFile, Opener, PaneId, Placement, Preset, Resize, Session, TabId, WorkspaceId,
};
use lockpane_term::Size;

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Focus(PaneId),
    Close(PaneId),
    Respawn(PaneId),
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
    FocusWorkspace(WorkspaceId),
    CloseWorkspace(WorkspaceId),
    RenameWorkspace(WorkspaceId, String),
}

impl Change {
    /// The action's name, and exactly what it would do.
    fn describe(&self) -> (&'static str, String) {
        match self {
            Self::Focus(pane) => ("focus-pane", format!("pane {pane}")),
            Self::Close(pane) => ("kill-pane", format!("pane {pane}")),
            Self::Respawn(pane) => ("respawn-pane", format!("pane {pane}")),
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
            Self::FocusWorkspace(workspace) => ("focus-workspace", format!("workspace {workspace}")),
            Self::CloseWorkspace(workspace) => ("kill-workspace", format!("workspace {workspace}")),
            Self::RenameWorkspace(workspace, name) => ("rename-workspace", format!("workspace {workspace} to {name}")),
        }
    }

    /// Whether it would send the person's keys to another pane.
    fn moves_focus(&self, session: &Session) -> bool {
        let view = session.current_view();
        let (focus, shown) = (session.focus(view), session.shown_tab(view));
        match *self {
            Self::Focus(pane) => focus != Some(pane),
            Self::ToggleZoom(pane) => focus != Some(pane) && session.pane(pane).is_ok_and(|it| Some(it.tab) == shown),
            Self::FocusTab(_) | Self::FocusWorkspace(_) => {
                !self.panes(session).is_ok_and(|panes| focus.is_some_and(|focus| panes.contains(&focus)))
            }
            _ => false,
        }
    }

    /// Every pane that it touches.
    fn panes(&self, session: &Session) -> Result<Vec<PaneId>> {
        use Change::*;
        Ok(match *self {
            Swap(first, second) | Move(first, Destination::Beside(second, _)) => vec![first, second],
            Focus(pane) | Close(pane) | Respawn(pane) | Rename(pane, _) | Resize(pane, _) | ToggleZoom(pane) => {
                vec![pane]
            }
            ClearHistory(pane) | Move(pane, _) => vec![pane],
            FocusTab(tab) | CloseTab(tab) | RenameTab(tab, _) | ApplyPreset(tab, _) | MoveTab(tab, ..) => {
                session.tab(tab)?.panes()
            }
            FocusWorkspace(workspace) | CloseWorkspace(workspace) | RenameWorkspace(workspace, _) => {
                let workspace = session.workspace(workspace)?.id;
                session.tabs().filter(|tab| tab.workspace == workspace).flat_map(|tab| tab.panes()).collect()
            }
        })
    }

    fn apply(self, session: &mut Session) -> Result<()> {
        let view = session.current_view();
        match self {
            Self::Focus(pane) => session.focus_pane(view, pane),
            Self::Close(pane) => session.close_pane(pane),
            Self::Respawn(pane) => session.respawn(pane),
            Self::Rename(pane, name) => session.rename_pane(pane, &name),
            Self::Resize(pane, resize) => session.resize_pane(pane, resize),
            Self::ToggleZoom(pane) => session.toggle_zoom(view, pane),
            Self::ClearHistory(pane) => session.clear_history(pane),
            Self::Swap(first, second) => session.swap_panes(first, second),
            Self::Move(pane, destination) => session.move_pane(view, pane, destination),
            Self::FocusTab(tab) => session.focus_tab(view, tab),
            Self::CloseTab(tab) => session.close_tab(tab),
            Self::RenameTab(tab, name) => session.rename_tab(tab, &name),
            Self::ApplyPreset(tab, preset) => session.apply_preset(tab, preset),
            Self::MoveTab(tab, workspace, position) => session.move_tab(tab, workspace, position),
            Self::FocusWorkspace(workspace) => session.focus_workspace(view, workspace),
            Self::CloseWorkspace(workspace) => session.close_workspace(workspace),
            Self::RenameWorkspace(workspace, name) => session.rename_workspace(workspace, &name),
        }
    }
}

impl Gate {
    pub fn change(&mut self, actor: &Actor, change: Change) -> Result<Ticket> {
        let (action, resource) = change.describe();
        let panes = change.panes(&self.session)?;
        if let Change::Respawn(pane) = change {
            self.check_respawn(actor, pane)?;
        }
        let needs = panes.iter().map(|&pane| Need::Pane(Capability::PaneControl, pane)).collect();
        let mut draft = Draft::new(action, resource, needs);
        draft.in_order = !actor.is_person();
        // A change that has to wait for the person's yes is theirs to have wanted.
        let unasked = (!matches!(self.access_to_all(actor, &draft.needs), Access::Ask(_))).then(|| actor.clone());
        if let Some(pane) = self.session.pane(panes[0]).ok().filter(|_| matches!(change, Change::Respawn(_))) {
            draft.cases.extend(self.launch_case(actor, &pane.launch));
            draft.cases.extend(pane.held_resume().and_then(|(_, launch)| self.launch_case(actor, &launch)));
        }
        self.submit(actor, draft, move |gate| {
            if change.panes(&gate.session)?.iter().any(|pane| !panes.contains(pane)) {
                return Err(Error::denied("other panes have come into it since this was asked, so nothing was done"));
            }
            if let Some(actor) = unasked.filter(|it| change.moves_focus(&gate.session) && !may_move_focus(gate, it)) {
                let who = actor.principal().name();
                return Err(Error::denied(format!(
                    "{who} does not have the focus, so it cannot move it; to call the person, use `lockpane notify`"
                )));
            }
            change.apply(&mut gate.session).map(Value::from)
        })
    }

    /// The outcome is the new pane's id.
    pub fn open(&mut self, actor: &Actor, placement: Placement, mut launch: Launch, focus: bool) -> Result<Ticket> {
        launch.opener = actor.principal().subject().as_opener();
        search_path::take_from_caller(actor, &self.session.default_path(), [&mut launch]);
        (launch.panel, launch.may_hold_prompt) = (false, actor.plugin().is_some());
        launch.opener_origin = self.origin_of(&launch.opener);
        self.admit_launch(actor, &launch)?;
        launch.cwd = Some(self.session.folder_for(self.session.current_view(), &placement, &launch));
        self.bound_launch(actor, &mut launch)?;
        // A pane may always make room beside itself.
        let anchor = placement.anchor().filter(|&pane| *actor.principal().subject() != Subject::Pane(pane));
        let needs =
            vec![anchor.map_or(Need::Any(Capability::PaneControl), |pane| Need::Pane(Capability::PaneControl, pane))];
        let case = self.launch_case(actor, &launch);
        let mut draft = Draft::new("open-pane", case.as_ref().map_or("a shell", |case| &case.resource.id), needs);
        // Where it goes does not depend on what is running beside it.
        (draft.pane, draft.cases) = (None, Vec::from_iter(case));
        let actor_then = actor.clone();
        self.submit(actor, draft, move |gate| {
            let pane = gate.session.open(gate.session.current_view(), &placement, launch)?;
            gate.focus_opened(&actor_then, pane, focus)
        })
    }

    /// The outcome is the id of the pane that the layout focuses.
    pub fn open_layout(&mut self, actor: &Actor, mut file: LayoutFile, focus: bool) -> Result<Ticket> {
        search_path::take_from_caller(actor, &self.session.default_path(), file.launches_mut());
        file.launches_mut().try_for_each(|launch| self.bound_launch(actor, launch))?;
        file.launches().try_for_each(|launch| self.admit_launch(actor, launch))?;
        let cases: Vec<Case> = file.launches().filter_map(|launch| self.launch_case(actor, launch)).collect();
        let commands: Vec<&str> = cases.iter().map(|case| case.resource.id.as_str()).collect();
        let mut draft = Draft::new("open-layout", commands.join("\n"), vec![Need::Any(Capability::PaneControl)]);
        draft.cases = cases;
        let actor_then = actor.clone();
        self.submit(actor, draft, move |gate| {
            let opener = actor_then.principal().subject().as_opener();
            let panes = gate.session.open_layout(gate.session.current_view(), &file, &opener)?;
            gate.focus_opened(&actor_then, panes[0], focus)
        })
    }

    /// Sets the room that tabs have until a client attaches. Only a session with no panes yet takes it.
    pub fn size_new_session(&mut self, size: Size) -> Result<()> {
        if self.session.is_empty() { self.session.resize_detached(size) } else { Ok(()) }
    }

    fn focus_opened(&mut self, actor: &Actor, pane: PaneId, wanted: bool) -> Result<Value> {
        if wanted && may_move_focus(self, actor) {
            self.session.focus_pane(self.session.current_view(), pane)?;
        }
        Ok(json!(pane))
    }

    /// The launch as a shell would spell it. The person's own shell, unchanged, runs nothing yet.
    pub(super) fn launch_case(&self, actor: &Actor, launch: &Launch) -> Option<Case> {
        let added = launch.env.iter().filter(|(name, value)| !self.session.passes_on(name, value));
        let spell = |name: &str, value: &str| search_path::spell(name, value, &self.session.default_path());
        let assignments = added.map(|(name, value)| format!("{}={}", shell_words::quote(name), spell(name, value)));
        let command = launch.command.iter().map(|word| shell_words::quote(word).into_owned());
        let bounds = launch.confine.bounds();
        let words: Vec<String> = assignments.chain(command).chain(bounds.map(remark)).collect();
        let cwd = launch.cwd.clone().unwrap_or_default();
        let place = (!words.is_empty()).then(|| Place::of(&self.session, actor, None, &cwd))?;
        let mut case = self.command_case(actor, words.join(" "), &place, None);
        if let Some(bounds) = bounds {
            let writable: Vec<_> = bounds.roots().map(|root| root.to_string_lossy()).collect();
            case.context.extend([("confined".to_owned(), json!(true)), ("writable".to_owned(), json!(writable))]);
        }
        if self.is_vouched(actor, Capability::PaneControl, &launch.command) {
            case.context.insert("vouched".into(), true.into());
        }
        Some(case)
    }
}

/// A pane in the background must not pull the person's keys away from where they are typing. It is in the foreground
/// while it has the focus, or is in view beside a pane of its own that has.
fn may_move_focus(gate: &Gate, actor: &Actor) -> bool {
    let Subject::Pane(from) = *actor.principal().subject() else { return true };
    let (session, view) = (&gate.session, gate.session.current_view());
    let Some(focus) = session.focus(view).and_then(|focus| session.pane(focus).ok()) else { return true };
    let is_beside = || session.pane(from).is_ok_and(|from| from.tab == focus.tab);
    focus.id == from || focus.launch.opener == Opener::Pane(from) && is_beside()
}
