//! The `workspace` capability: what can be learnt about panes without reading them.

use std::time::{Instant, SystemTime};

use lockpane_base::error::{Error, Result};
use lockpane_base::mask;
use lockpane_gate::{Actor, Caller, Facts as _, Subject, Use};
use lockpane_session::{
    Direction, Folder, Job, Liveness, Opener, Pane, PaneId, Source, State, TabId, WorkspaceId, bounds_in_front,
};
use serde::Serialize;

use crate::broker::Broker;
use crate::{Refusal, Shared};

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct PaneInfo {
    pub id: PaneId,
    pub tab: TabId,
    pub workspace: WorkspaceId,
    pub name: Option<String>,
    pub cols: u16,
    pub rows: u16,
    pub pid: Option<u32>,
    pub cwd: String,
    pub title: String,
    /// What it was started with, quoted as for a shell.
    pub command: String,
    pub argv: Vec<String>,
    /// It holds or held an agent, or a plugin opened it, so any of its arguments may be a prompt.
    pub may_hold_prompt: bool,
    /// A word for what is in the foreground.
    pub label: String,
    pub occupant: u64,
    pub alive: bool,
    pub exit_code: Option<i32>,
    pub focused: bool,
    pub floating: bool,
    pub confined: bool,
    pub unattended: bool,
    /// Where it can write, if it is confined: its project first.
    pub writable: Vec<String>,
    pub shell: Option<String>,
    pub agent: Option<String>,
    pub state: Option<State>,
}

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct TabInfo {
    pub id: TabId,
    pub name: String,
    pub workspace: WorkspaceId,
    pub workspace_name: String,
    pub active: bool,
    pub zoomed: bool,
    /// Only those in scope.
    pub panes: Vec<PaneId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct WorkspaceInfo {
    pub id: WorkspaceId,
    pub name: String,
    pub active: bool,
    pub tabs: Vec<TabId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct AgentInfo {
    pub pane: PaneId,
    pub agent: String,
    pub state: State,
    pub source: Source,
    /// In seconds since the Unix epoch.
    pub since: u64,
    pub summary: Option<String>,
    pub gated: bool,
    /// A refusal, a time-out or a broken turn that the person has not seen.
    pub alert: Option<String>,
    pub liveness: Liveness,
    /// How long it has drawn nothing.
    pub silent_seconds: u64,
}

/// Where a pane's cells are in its tab, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub col: u16,
    pub row: u16,
    pub cols: u16,
    pub rows: u16,
}

/// A listing holds panes' commands, which can be very long. So they are masked only after the lock has been let go.
pub struct Unmasked<T> {
    value: T,
    /// Panes and plugins' programs list all panes unasked, so they get no secrets.
    sees_secrets: bool,
}

impl<T> Unmasked<T> {
    fn for_actor(actor: &Actor, value: T) -> Self {
        Self {
            value,
            sees_secrets: actor.parties().all(|party| matches!(party.subject(), Subject::Person | Subject::Plugin(_))),
        }
    }

    fn words(&self, words: &[String], may_hold_prompt: bool) -> Vec<String> {
        match self.sees_secrets {
            true => words.to_vec(),
            false if may_hold_prompt => mask::options_only(words),
            false => mask::mask_words(words),
        }
    }

    fn pane(&self, pane: &PaneInfo) -> PaneInfo {
        let argv = self.words(&pane.argv, pane.may_hold_prompt);
        PaneInfo { command: shell_words::join(&argv), argv, ..pane.clone() }
    }
}

impl Unmasked<PaneInfo> {
    pub fn masked(&self) -> PaneInfo {
        self.pane(&self.value)
    }

    /// Leaves out the command, for a caller that has no use for it.
    pub fn without_command(self) -> PaneInfo {
        PaneInfo { argv: Vec::new(), ..self.value }
    }
}

impl Unmasked<Vec<PaneInfo>> {
    pub fn masked(&self) -> Vec<PaneInfo> {
        self.value.iter().map(|pane| self.pane(pane)).collect()
    }

    pub fn first_id(&self) -> Option<PaneId> {
        self.value.first().map(|pane| pane.id)
    }
}

impl Unmasked<(Job, bool)> {
    pub fn masked(&self) -> Job {
        let (mut job, may_hold_prompt) = self.value.clone();
        job.processes.iter_mut().for_each(|process| process.argv = self.words(&process.argv, may_hold_prompt));
        job
    }
}

pub struct Listing<'a>(pub(crate) &'a mut Broker);

impl Listing<'_> {
    /// The pane that a socket caller means when it names none: its own, or else the focused one.
    pub fn default_pane(&self, actor: &Actor) -> Result<PaneId> {
        let pane = actor.caller.pane().or(self.0.session.current_focus());
        pane.ok_or_else(|| Error::not_found("the session has no panes; open one with `lockpane new-tab`"))
    }

    pub fn list_panes(&mut self, actor: &Actor) -> Result<Unmasked<Vec<PaneInfo>>, Refusal> {
        let visible = self.visible_panes(actor)?;
        Ok(Unmasked::for_actor(actor, visible.into_iter().map(|pane| self.info(actor, pane)).collect::<Result<_>>()?))
    }

    pub fn pane_info(&mut self, actor: &Actor, pane: PaneId) -> Result<Unmasked<PaneInfo>, Refusal> {
        let _ = self.0.admit(actor, Use::Describe(pane))?;
        Ok(Unmasked::for_actor(actor, self.info(actor, pane)?))
    }

    /// The pane's exit status, if its program has ended. It answers for a pane that has just closed too.
    pub fn exit_code(&mut self, actor: &Actor, pane: PaneId) -> Result<Option<i32>, Refusal> {
        let _ = self.0.admit(actor, Use::Describe(pane))?;
        Ok(self.0.session.pane_or_remains(pane)?.exit_code())
    }

    pub fn working_folder(&mut self, actor: &Actor, pane: PaneId) -> Result<Folder, Refusal> {
        let _ = self.0.admit(actor, Use::Describe(pane))?;
        Ok(self.0.session.pane(pane)?.folders().trusted())
    }

    pub fn foreground(&mut self, actor: &Actor, pane: PaneId) -> Result<Unmasked<(Job, bool)>, Refusal> {
        let _ = self.0.admit(actor, Use::Describe(pane))?;
        self.0.session.panes_mut().refresh_occupant(pane);
        let pane = self.0.session.pane(pane)?;
        let mut job = pane.job().clone();
        if !self.shows_commands(actor, pane) {
            job.processes.clear();
        }
        Ok(Unmasked::for_actor(actor, (job, may_hold_prompt(pane))))
    }

    /// Returns `None` while another pane has the tab to itself.
    pub fn geometry(&mut self, actor: &Actor, pane: PaneId) -> Result<Option<Geometry>, Refusal> {
        let _ = self.0.admit(actor, Use::Describe(pane))?;
        let session = &self.0.session;
        let area = session.geometry(session.current_view(), session.pane(pane)?.id);
        Ok(area.map(|area| Geometry { col: area.x, row: area.y, cols: area.width, rows: area.height }))
    }

    /// A neighbour that is out of scope counts as none.
    pub fn neighbour(&mut self, actor: &Actor, pane: PaneId, side: Direction) -> Result<Option<PaneId>, Refusal> {
        let _ = self.0.admit(actor, Use::Describe(pane))?;
        let session = &self.0.session;
        let found = session.adjacent(session.current_view(), session.pane(pane)?.id, side);
        Ok(found.filter(|&found| self.0.decide(actor, &Use::Describe(found)).denial().is_none()))
    }

    pub fn list_tabs(&mut self, actor: &Actor) -> Result<Vec<TabInfo>, Refusal> {
        let (visible, view) = (self.visible_panes(actor)?, self.0.session.current_view());
        let mut listed = Vec::new();
        for tab in self.0.session.tabs() {
            let panes: Vec<PaneId> =
                tab.panes().into_iter().filter(|pane| visible.binary_search(pane).is_ok()).collect();
            let Some(&first) = panes.first() else { continue };
            // An unnamed tab is labelled after one of its panes, which must not be a pane that is out of scope.
            let sees_all = panes.len() == tab.panes().len() || tab.name.is_some();
            listed.push(TabInfo {
                id: tab.id,
                name: if sees_all { self.0.session.tab_label(view, tab) } else { self.0.session.pane(first)?.label() },
                workspace: tab.workspace,
                workspace_name: self.0.session.workspace(tab.workspace)?.name.clone(),
                active: self.0.session.shown_tab(view) == Some(tab.id),
                zoomed: tab.zoomed.is_some(),
                panes,
            });
        }
        Ok(listed)
    }

    pub fn list_workspaces(&mut self, actor: &Actor) -> Result<Vec<WorkspaceInfo>, Refusal> {
        let tabs = self.list_tabs(actor)?;
        let describe = |tabs: &[TabInfo]| WorkspaceInfo {
            id: tabs[0].workspace,
            name: tabs[0].workspace_name.clone(),
            active: tabs.iter().any(|tab| tab.active),
            tabs: tabs.iter().map(|tab| tab.id).collect(),
        };
        Ok(tabs.chunk_by(|a, b| a.workspace == b.workspace).map(describe).collect())
    }

    /// The most urgent come first, and then those that have been longest in their state.
    pub fn list_agents(&mut self, actor: &Actor) -> Result<Vec<AgentInfo>, Refusal> {
        let visible = self.visible_panes(actor)?;
        let panes = visible.into_iter().filter_map(|pane| self.0.session.pane(pane).ok());
        let mut agents: Vec<_> = panes.filter_map(|pane| Some((pane, pane.status.agent()?))).collect();
        agents.sort_by_key(|(_, agent)| {
            (if agent.state.is_blocked() { State::NeedsApproval } else { agent.state }, agent.since)
        });
        let listed = agents.into_iter().map(|(pane, agent)| AgentInfo {
            pane: pane.id,
            agent: agent.name.clone(),
            state: agent.state,
            source: agent.source,
            since: unix_seconds(agent.since),
            summary: agent.summary.clone().filter(|_| self.shows_commands(actor, pane)),
            gated: pane.status.is_gated(),
            alert: pane.status.alert().filter(|_| self.shows_commands(actor, pane)).map(String::from),
            liveness: pane.liveness(Instant::now()),
            silent_seconds: pane.silent_for(Instant::now()).as_secs(),
        });
        Ok(listed.collect())
    }

    /// The panes come in order of their ids.
    fn visible_panes(&mut self, actor: &Actor) -> Result<Vec<PaneId>, Refusal> {
        let _ = self.0.admit(actor, Use::Session)?;
        let in_scope = |pane: &PaneId| self.0.decide(actor, &Use::Describe(*pane)).denial().is_none();
        Ok(self.0.session.panes().map(|pane| pane.id).filter(in_scope).collect())
    }

    /// A confined pane learns what runs only in itself and in the panes that it opened. Titles and summaries tell that too.
    fn shows_commands(&self, actor: &Actor, pane: &Pane) -> bool {
        let is_own = |party: &Caller| match party.subject() {
            Subject::Pane(caller) => {
                let is_alike = party.sandbox().is_none_or(|sandbox| self.0.session.is_confined_like(pane.id, sandbox));
                *caller == pane.id || pane.launch.opener == Opener::Pane(*caller) && is_alike
            }
            _ => false,
        };
        self.0.bounds_of(actor).is_none() || actor.parties().any(is_own)
    }

    fn info(&mut self, actor: &Actor, id: PaneId) -> Result<PaneInfo> {
        self.0.session.panes_mut().refresh_occupant(id);
        let pane = self.0.session.pane(id)?;
        let (tab, size, agent) = (self.0.session.tab(pane.tab)?, pane.terminal.size(), pane.status.agent());
        let is_shown = self.shows_commands(actor, pane);
        Ok(PaneInfo {
            id,
            tab: tab.id,
            workspace: tab.workspace,
            name: pane.name.clone(),
            cols: size.cols,
            rows: size.rows,
            pid: pane.pid(),
            cwd: pane.cwd(),
            title: Some(pane.terminal.title().to_owned())
                .filter(|title| !title.is_empty() && is_shown)
                .or(pane.name.clone())
                .unwrap_or_default(),
            command: String::new(),
            argv: if is_shown { pane.launch.command.clone() } else { Vec::new() },
            may_hold_prompt: may_hold_prompt(pane),
            label: pane.label(),
            occupant: pane.job().occupant,
            alive: pane.is_alive(),
            exit_code: pane.exit_code(),
            focused: self.0.session.current_focus() == Some(id),
            floating: tab.floating.contains(&id),
            confined: bounds_in_front(pane).is_some(),
            unattended: bounds_in_front(pane).is_some_and(|bounds| bounds.is_unattended),
            writable: bounds_in_front(pane)
                .iter()
                .flat_map(|bounds| bounds.roots())
                .map(|root| root.display().to_string())
                .collect(),
            shell: pane.terminal.shell().map(str::to_owned),
            agent: agent.map(|agent| agent.name.clone()),
            state: agent.map(|agent| agent.state),
        })
    }
}

impl Shared {
    /// This reads the disk.
    pub fn list_layouts(&self, actor: &Actor) -> Result<Vec<String>, Refusal> {
        let paths =
            self.recorded(|core| core.broker.admit(actor, Use::Session).map(|_| core.session().paths().clone()))?;
        Ok(lockpane_session::LayoutFile::names(&paths))
    }
}

fn may_hold_prompt(pane: &Pane) -> bool {
    pane.launch.may_hold_prompt || pane.status.agent().is_some() || matches!(pane.launch.opener, Opener::Plugin(_))
}

pub(crate) fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
