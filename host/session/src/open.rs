//! A pane's life: opened, started, ended, started again, closed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::comeback::TOLD_TO_END;
use super::layout::{Axis, Layout};
use super::pane::Body;
use super::program::Program;
use super::runnable::{check_passable, check_runnable, is_missing};
use super::{Direction, EventKind, Notice, Opener, Pane, PaneId, PanelInput, Pty, Session, Tab, TabId, ViewId};
use super::{Workspace, WorkspaceId, check_size, environment, terminal_options, tidy_name};
use crate::confine::{self, Confine, Kit};
use crate::keeper::Spawn;
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_term::{Options, Size, Terminal};

/// Ten times what a busy person has, and within the usual limit of 1,024 open files.
pub(super) const MAX_PANES: usize = 900;

/// How many closed panes are remembered, and how much of each one's history.
const MAX_DEPARTED: usize = 32;
const DEPARTED_HISTORY: usize = 200;

/// The status of a program that was running when its pane closed: 128 plus SIGHUP.
pub(super) const HUNG_UP: i32 = 129;

/// 128 plus SIGTERM.
const TERMINATED: i32 = 143;

/// What to run in a pane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    /// Empty for the person's shell.
    pub command: Vec<String>,
    /// By default, the folder of the pane that it is opened from.
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub name: Option<String>,
    /// Pins the size.
    pub size: Option<Size>,
    /// Stay open even if the command succeeds.
    pub keep: bool,
    pub opener: Opener,
    /// If that is a plugin: where it came from, since another can take its name.
    pub opener_origin: Option<String>,
    /// A plugin formed the command, or an agent has been seen in the pane.
    pub may_hold_prompt: bool,
    /// Run nothing: the plugin that opens it writes to it.
    pub panel: bool,
    pub confine: Confine,
    /// A program that is not on `PATH` is left to the person's shell to find, once its start-up files have run.
    pub falls_back_on_shell: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    /// Last in the workspace that the view is in.
    NewTab,
    /// Named after its folder, unless a name is given.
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

impl Session {
    /// Opens a pane without focusing it. If its program cannot start, nothing changes.
    pub fn open(&mut self, view: ViewId, placement: &Placement, mut launch: Launch) -> Result<PaneId> {
        launch.cwd = Some(self.folder_for(view, placement, &launch));
        let id = self.next_pane_id(0);
        let (tab, workspace_name) = match placement {
            Placement::NewTab => (self.draft_tab(view, Layout::Pane(id), false), None),
            Placement::NewWorkspace(name) => (self.draft_tab(view, Layout::Pane(id), true), name.as_deref()),
            &Placement::Split { of, side, share } => (self.with_split(of, side, id, share)?, None),
            &Placement::Floating { over } => {
                let mut tab = self.tab(self.pane(over)?.tab)?.clone();
                tab.floating.push(id);
                (tab, None)
            }
        };
        self.populate(tab, workspace_name, vec![(id, launch)])?;
        Ok(id)
    }

    /// The folder in which a launch would start.
    pub fn folder_for(&self, view: ViewId, placement: &Placement, launch: &Launch) -> PathBuf {
        let from = placement.anchor().or(self.focus(view)).and_then(|pane| self.panes.get(&pane));
        // A confined pane's folder sets its bounds, which must not come from what another pane printed.
        let folder_of = if launch.confine == Confine::No { Pane::inherited_folder } else { Pane::trusted_folder };
        let inherited = || from.map(folder_of).filter(|folder| folder.is_dir());
        launch.cwd.clone().or_else(inherited).or_else(std::env::home_dir).unwrap_or_else(|| "/".into())
    }

    /// Runs a pane's command again, below what it printed last time. One that is still running is hung up on.
    pub fn respawn(&mut self, id: PaneId) -> Result<()> {
        let pane = self.pane(id)?;
        if pane.launch.panel {
            return Err(Error::invalid(format!("pane {id} belongs to a plugin, and has no command to run again")));
        }
        let program = self.start_program(id, &pane.launch.clone(), pane.terminal.size())?;
        self.outbox.terminals.push((id, program.pty.clone()));
        self.make_fresh_start(id);
        let pane = self.pane_mut(id)?;
        pane.set_line(Default::default());
        pane.status.resume = None;
        pane.job.forget_group();
        if let Body::Running(old) = std::mem::replace(&mut pane.body, Body::Running(program)) {
            self.keeper.release(old.pid);
        }
        self.panes.entry(id).and_modify(Pane::forget_typed_resume);
        self.refresh_occupant(id);
        self.continue_comeback(id);
        Ok(())
    }

    /// Hangs up on whatever runs there, and removes the pane.
    pub fn close_pane(&mut self, id: PaneId) -> Result<()> {
        self.pane(id)?;
        self.thaw();
        self.send_to_panel(id, PanelInput::Closed);
        self.emit(id, EventKind::PaneClosed);
        let (tab, fallbacks) = self.lift_out(id)?;
        self.forget_in_views(id, &fallbacks);
        if let Some(mut pane) = self.panes.remove(&id) {
            self.due.retain(|&(_, pane)| pane != id);
            if let Some(pid) = pane.pid() {
                pane.body = Body::Exited(HUNG_UP);
                self.keeper.release(pid);
            }
            pane.terminal.set_options(Options { scrollback: DEPARTED_HISTORY, ..Options::default() });
            pane.end_journal();
            self.departed.truncate(MAX_DEPARTED - 1);
            self.departed.push_front(pane);
        }
        self.fit(tab);
        self.rearranged();
        Ok(())
    }

    pub fn close_tab(&mut self, id: TabId) -> Result<()> {
        self.tab(id)?.panes().into_iter().try_for_each(|pane| self.close_pane(pane))
    }

    pub fn close_workspace(&mut self, id: WorkspaceId) -> Result<()> {
        self.workspace(id)?.tabs.clone().into_iter().try_for_each(|tab| self.close_tab(tab))
    }

    /// The keeper has reaped a program. Its pane ends once the last output has been read.
    pub fn note_exit(&mut self, pid: u32, code: i32) {
        if let Some(program) = self.panes.values_mut().filter_map(Pane::program_mut).find(|program| program.pid == pid)
        {
            program.ending = Some(code);
            program.pty.attention.notify_one();
        }
    }

    /// `None` if the pane has let go of this terminal; else whether its program has ended.
    pub fn is_ending(&self, id: PaneId, pty: &Arc<Pty>) -> Option<bool> {
        let program = self.panes.get(&id)?.program().filter(|program| Arc::ptr_eq(&program.pty, pty))?;
        Some(program.ending.is_some())
    }

    pub fn finish_exit(&mut self, id: PaneId) {
        self.before_occupant_leaves(id);
        let Some(pane) = self.panes.get_mut(&id) else { return };
        let Some(&Program { pid, typed_at, ending: Some(exit_code), .. }) = pane.program() else { return };
        pane.body = Body::Exited(exit_code);
        // A shell passes on the status of the last command typed into it, which is no failure of its own.
        let was_told = pane.runs_default_shell && typed_at.is_some_and(|at| at.elapsed() < TOLD_TO_END);
        let stays = pane.launch.keep || exit_code == HUNG_UP || exit_code != 0 && !was_told;
        let notice = Notice::about(id, &format!("{} ended with status {exit_code}", pane.label()));
        let is_watched = pane.launch.keep && matches!(pane.launch.opener, Opener::Plugin(_));
        self.keeper.release(pid);
        self.emit(id, EventKind::ScreenChanged);
        self.emit(id, EventKind::PaneExited { exit_code });
        if stays {
            if matches!(exit_code, HUNG_UP | TERMINATED) {
                self.note_cut_off(id);
            }
            self.refresh_occupant(id);
            if !is_watched {
                self.notify(notice);
            }
        } else {
            self.close_ended_pane(id, typed_at);
        }
    }

    pub(super) fn next_pane_id(&self, skipping: usize) -> PaneId {
        PaneId(self.issued.pane + 1 + skipping as u32)
    }

    /// A tab that is not yet part of the session.
    pub(super) fn draft_tab(&self, view: ViewId, layout: Layout, in_new_workspace: bool) -> Tab {
        let present = self.shown_tab(view).map(|tab| self.tabs[&tab].workspace).filter(|_| !in_new_workspace);
        let workspace = present.unwrap_or(WorkspaceId(self.issued.workspace + 1));
        let area = self.views.get(&view).unwrap_or(&self.views[&ViewId::DETACHED]).area;
        Tab::new(TabId(self.issued.tab + 1), workspace, layout, area)
    }

    /// A copy of `of`'s tab, with `new` beside it.
    pub(super) fn with_split(&self, of: PaneId, side: Option<Direction>, new: PaneId, share: f64) -> Result<Tab> {
        let mut tab = self.tab(self.pane(of)?.tab)?.clone();
        let placed = tab.arrange(tab.area, None, &[]).panes;
        let floats = || Error::invalid(format!("pane {of} is floating and cannot be split; name a tiled pane"));
        let frame = placed.iter().find(|placed| placed.pane == of).ok_or_else(floats)?.frame;
        // A cell is about twice as tall as it is wide.
        let side = side.unwrap_or(if frame.width >= frame.height * 5 / 2 { Direction::Right } else { Direction::Down });
        tab.layout.split(of, side, new, share.clamp(0.0, 1.0));
        tab.zoomed = None;
        let room = if side.axis() == Axis::Columns { tab.area.cols } else { tab.area.rows };
        if tab.layout.least(side.axis()) > room {
            return Err(Error::limit("there is no room for another pane in this tab; open a new tab instead"));
        }
        Ok(tab)
    }

    /// Starts the new panes of `tab` and puts it in the session, or changes nothing.
    pub(super) fn populate(
        &mut self,
        tab: Tab,
        workspace_name: Option<&str>,
        new: Vec<(PaneId, Launch)>,
    ) -> Result<()> {
        self.check_pane_count(new.len())?;
        let placed = tab.arrange(tab.area, None, &tab.floating).panes;
        let mut started: Vec<Pane> = Vec::new();
        for (id, launch) in new {
            let size = placed.iter().find(|placed| placed.pane == id).map_or(tab.area, |placed| placed.size());
            match self.start_pane(id, tab.id, launch, size) {
                Ok(pane) => started.push(pane),
                Err(error) => {
                    started.iter().filter_map(Pane::pid).for_each(|pid| self.keeper.release(pid));
                    return Err(error);
                }
            }
        }
        let folder = started.first().and_then(|pane| pane.launch.cwd.as_deref()?.file_name()?.to_str());
        let (tab_id, name) = (tab.id, workspace_name.or(folder).map(str::to_owned));
        self.install_tab(tab, name.as_deref());
        self.thaw();
        for pane in started {
            let id = pane.id;
            self.issued.pane = self.issued.pane.max(id.0);
            self.outbox.terminals.extend(pane.program().map(|program| (id, program.pty.clone())));
            self.panes.insert(id, pane);
            self.begin_journal(id);
            self.emit(id, EventKind::PaneOpened);
            self.refresh_occupant(id);
        }
        self.fit(tab_id);
        self.rearranged();
        Ok(())
    }

    /// Fails if any of these could not start. It starts none.
    pub(super) fn check_launches(&self, launches: Vec<Launch>) -> Result<()> {
        self.check_pane_count(launches.len())?;
        self.keeper.check_room(launches.len())?;
        launches.into_iter().try_for_each(|mut launch| {
            if launch.command.is_empty() {
                launch.command = self.default_shell();
            }
            self.settle_bounds(&mut launch)?;
            self.prepare_program(self.next_pane_id(0), &launch, super::DETACHED_SIZE).map(drop)
        })
    }

    fn check_pane_count(&self, more: usize) -> Result<()> {
        if self.panes.len() + more > MAX_PANES {
            return Err(Error::limit(format!("a session holds at most {MAX_PANES} panes; close some first")));
        }
        Ok(())
    }

    /// Adds a drafted tab, and its workspace if that is new too, or replaces the tab with the same id.
    pub(super) fn install_tab(&mut self, tab: Tab, workspace_name: Option<&str>) {
        let (id, workspace) = (tab.id, tab.workspace);
        if self.tabs.insert(id, tab).is_some() {
            return;
        }
        self.issued.tab = id.0;
        match self.workspaces.iter_mut().find(|found| found.id == workspace) {
            Some(found) => found.tabs.push(id),
            None => {
                self.issued.workspace = workspace.0;
                let name = workspace_name.and_then(tidy_name).unwrap_or_else(|| "workspace".into());
                self.announce("workspace.opened", json!({ "workspace": workspace }));
                self.workspaces.push(Workspace { id: workspace, name, tabs: vec![id] });
            }
        }
        self.announce("tab.opened", json!({ "tab": id }));
    }

    /// Takes a pane out of its tab, dropping the tab and workspace if that empties them. Returns the tab, and the
    /// panes left in that tab, in its workspace and in the session.
    pub(super) fn lift_out(&mut self, id: PaneId) -> Result<(TabId, [Vec<PaneId>; 3])> {
        let tab = self.tab_mut(self.pane(id)?.tab)?;
        let (tab_id, workspace) = (tab.id, tab.workspace);
        if !tab.remove(id) {
            self.tabs.remove(&tab_id);
            self.workspaces.iter_mut().for_each(|workspace| workspace.tabs.retain(|&other| other != tab_id));
            self.announce("tab.closed", json!({ "tab": tab_id }));
            self.drop_workspace_if_empty(workspace);
        }
        let tiled_in =
            |counts: &dyn Fn(&Tab) -> bool| self.tabs().filter(|tab| counts(tab)).flat_map(Tab::tiled).collect();
        Ok((
            tab_id,
            [tiled_in(&|tab| tab.id == tab_id), tiled_in(&|tab| tab.workspace == workspace), tiled_in(&|_| true)],
        ))
    }

    fn start_pane(&mut self, id: PaneId, tab: TabId, mut launch: Launch, room: Size) -> Result<Pane> {
        let pinned = launch.size.map(check_size).transpose()?;
        let size = pinned.unwrap_or(room);
        let runs_default_shell = launch.command.is_empty() && !launch.panel;
        if runs_default_shell {
            launch.command = self.default_shell();
        }
        self.settle_bounds(&mut launch)?;
        let body = if launch.panel { Body::Panel } else { Body::Running(self.start_program(id, &launch, size)?) };
        let name = launch.name.as_deref().and_then(tidy_name);
        let pane =
            Pane { name, pinned, runs_default_shell, ..Pane::new(id, tab, launch, self.fit_out(None, size), body) };
        pane.note_secrets();
        Ok(pane)
    }

    /// An emulator with the session's settings: an earlier one, or else a new one of this size.
    pub(super) fn fit_out(&self, earlier: Option<Terminal>, size: Size) -> Terminal {
        let mut terminal = earlier.unwrap_or_else(|| Terminal::new(size, Options::default()));
        terminal.set_options(terminal_options(&self.config));
        terminal.resize(size);
        terminal.set_appearance(self.appearance);
        terminal.listen_osc(&self.osc_codes);
        terminal.allow_block_queries(false);
        drop(terminal.take_replies());
        terminal
    }

    pub(super) fn default_shell(&self) -> Vec<String> {
        match (&self.config.terminal.shell[..], self.environment.get("SHELL")) {
            ([], Some(shell)) if !shell.is_empty() => vec![shell.clone()],
            ([], _) => vec![portable_pty::CommandBuilder::new_default_prog().get_shell()],
            (configured, _) => configured.to_vec(),
        }
    }

    fn start_program(&mut self, id: PaneId, launch: &Launch, size: Size) -> Result<Program> {
        let (spawn, kit) = self.prepare_program(id, launch, size)?;
        let (pid, fd) = self.keeper.spawn(spawn)?;
        let mut program =
            Program::new(pid, fd).map_err(|error| Error::failed(format!("cannot use the new terminal: {error}")))?;
        program.kit = kit;
        Ok(program)
    }

    /// Everything that can be known to go wrong does so here, before anything runs.
    fn prepare_program(&self, id: PaneId, launch: &Launch, size: Size) -> Result<(Spawn, Option<Kit>)> {
        // A policy that cannot be read must not keep the person from their shell.
        let is_exempt = self.machine_policy.why_closed().is_some() && launch.command == self.default_shell();
        if let Some(why) = self.machine_policy.why_not_launch(&launch.command).filter(|_| !is_exempt) {
            return Err(Error::denied(why));
        }
        let cwd = launch.cwd.clone().unwrap_or_else(|| "/".into());
        let may_look = !self.comes_from_confinement(launch);
        if may_look && !cwd.is_dir() {
            return Err(Error::not_found(format!("there is no folder {}", label(&cwd.to_string_lossy(), 300))));
        }
        let (mut argv, mut env) = (launch.command.clone(), self.environment.clone());
        env.insert("TERM".into(), self.config.terminal.term.clone());
        env.extend(launch.env.clone());
        let path = launch.env.get("PATH").map_or_else(|| self.default_path(), |it| environment::with_own_folder(it));
        if may_look {
            if launch.falls_back_on_shell && argv.first().is_some_and(|name| is_missing(name, &path, &cwd)) {
                argv = lockpane_system::shell::after_start_up_files(self.default_shell(), &argv).unwrap_or(argv);
            }
            check_runnable(&argv, &path, &cwd)?;
        }
        check_passable(&argv, &env)?;
        let kit = launch.confine.bounds().map(|_| Kit::new(&self.paths, self.keeper.pid())).transpose()?;
        env.extend([("PATH".into(), path), ("LOCKPANE_PANE".into(), id.to_string())]);
        // A shell would keep a `..` in its idea of the folder. Without the variable, it asks the system.
        match cwd.components().any(|part| part == std::path::Component::ParentDir) {
            true => env.remove("PWD"),
            false => env.insert("PWD".into(), cwd.to_string_lossy().into_owned()),
        };
        if self.config.terminal.shell_integration {
            let scripts = kit.as_ref().map_or(&*self.paths.cache, Kit::folder).join("shell");
            // A shell without marks is better than no shell.
            let _ = lockpane_system::shell::inject(&mut argv, &mut env, &scripts)
                .inspect_err(|error| tracing::warn!("no shell integration in pane {id}: {error}"));
        }
        let mut spawn = Spawn { argv, cwd, env, size, leaves_terminal_unclaimed: false };
        if let Some((bounds, kit)) = launch.confine.bounds().zip(kit.as_ref()) {
            spawn = confine::wrap(spawn, bounds, kit, &self.setting())?;
        }
        Ok((spawn, kit))
    }
}
