//! Joins the parts of a session, and is the only way to reach them.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use lockpane_base::error::{Error, Result};
use lockpane_gate::{MachinePolicy, Permit, Person, Use};
use lockpane_system::config::{Config, Paths};
use tokio::sync::Notify;

use crate::confine::Confine;
use crate::model::Arranger;
use crate::model::plugin_actions::PluginActions;
use crate::outbox::Signal;
use crate::pane::{Body, HUNG_UP};
use crate::persist::restore::leave_waiting;
use crate::persist::shutdown::{ShutdownWatch, TOLD_TO_END};
use crate::process::open::open_panel;
use crate::process::program::Program;
use crate::{
    AimedChange, Change, Clients, EventKind, Folder, Keyboard, Launch, Launcher, Message, Model, Notice, Opener,
};
use crate::{Outbox, PaneId, PanelChange, PanelEdit, Panes, PasteBuffers, Placement, PluginAction, Problems, Reader};
use crate::{Reports, Saved, Tap, View, ViewId};

/// This is 128 plus SIGTERM.
const TERMINATED: i32 = 143;

/// It dereferences to its [`Model`], which is how it is read.
pub struct Session {
    pub paste_buffers: PasteBuffers,
    pub(crate) model: Model,
    pub(crate) launcher: Arc<Launcher>,
    actions: PluginActions,
    problems: Problems,
    shutdown: ShutdownWatch,
    /// The chrome revision for which the clients were last woken.
    woken_for: u64,
}

impl Deref for Session {
    type Target = Model;

    fn deref(&self) -> &Model {
        &self.model
    }
}

impl Session {
    pub fn new(launcher: Launcher) -> Self {
        let panes = Panes::new(launcher.config.clone(), launcher.keeper.memory.clone());
        let model = Model::new(panes, launcher.keeper_pid());
        let (paste_buffers, actions, problems, shutdown) = Default::default();
        Self { paste_buffers, model, launcher: launcher.into(), actions, problems, shutdown, woken_for: 0 }
    }

    pub fn launcher(&self) -> &Arc<Launcher> {
        &self.launcher
    }

    pub fn name(&self) -> &str {
        &self.launcher.name
    }

    pub fn paths(&self) -> &Paths {
        &self.launcher.paths
    }

    pub fn config(&self) -> &Arc<Config> {
        &self.launcher.config
    }

    pub fn set_config(&mut self, config: Arc<Config>) {
        Arc::make_mut(&mut self.launcher).config = config.clone();
        self.model.panes.set_config(config);
        self.model.panes.unsaved.notify_one();
        self.redraw_chrome();
    }

    pub fn set_machine_policy(&mut self, policy: Arc<MachinePolicy>) {
        Arc::make_mut(&mut self.launcher).machine_policy = policy;
    }

    /// New panes take a login's variables from the client that attached last.
    pub fn refresh_environment(&mut self, _: &Person, client: &BTreeMap<String, String>) {
        Arc::make_mut(&mut self.launcher).refresh_environment(client);
        self.model.is_rearranged = true;
    }

    pub fn actions(&self) -> &[PluginAction] {
        &self.actions.0
    }

    pub fn problems(&self) -> &Problems {
        &self.problems
    }

    /// Raises, replaces or withdraws a problem, which the status line shows until it is fixed.
    pub fn set_problem(&mut self, key: &str, problem: Option<&str>) {
        if self.problems.set(key, problem) {
            problem.inspect(|text| self.notify(Notice::new(text)));
            self.redraw_chrome();
        }
    }

    pub fn notify(&mut self, notice: Notice) {
        Clients(&mut self.model).notify(notice);
    }

    /// Emits an event that is about no one pane.
    pub fn announce(&mut self, kind: EventKind) {
        self.model.panes.announce(kind);
    }

    pub fn redraw_chrome(&mut self) {
        self.model.panes.chrome_revision += 1;
    }

    pub fn panes_mut(&mut self) -> &mut Panes {
        &mut self.model.panes
    }

    pub fn reports(&mut self) -> Reports<'_> {
        Reports(&mut self.model.panes)
    }

    pub fn keyboard(&mut self) -> Keyboard<'_> {
        Keyboard(&mut self.model)
    }

    pub fn clients(&mut self, _: &Person) -> Clients<'_> {
        Clients(&mut self.model)
    }

    /// Sets the room that tabs have until a client attaches. Only a session with no panes yet takes it.
    pub fn size_if_new(&mut self, area: lockpane_term::Size) -> Result<()> {
        if self.is_empty() { Clients(&mut self.model).resize_detached(area) } else { Ok(()) }
    }

    /// Returns the candidates for the folder in which a launch that names none would start.
    pub fn folders_for(&self, view: ViewId, placement: &Placement, launch: &Launch) -> Vec<Folder> {
        let from = placement.anchor().or(self.focus(view)).and_then(|pane| self.pane(pane).ok());
        from.map(|pane| pane.folders().to_inherit(launch.confine != Confine::No)).unwrap_or_default()
    }

    pub fn change(&mut self, view: ViewId, permit: Permit<AimedChange>) -> Result<()> {
        let AimedChange { change, panes } = permit.into_action();
        if change.panes(self)?.iter().any(|pane| !panes.contains(pane)) {
            return Err(Error::denied("other panes have come into it since this was asked, so nothing was done"));
        }
        let mut layout = Arranger(&mut self.model);
        match change {
            Change::Focus(pane) => layout.focus_pane(view, pane),
            Change::Close(pane) => layout.close_pane(pane),
            Change::Rename(pane, name) => layout.rename_pane(pane, &name),
            Change::Resize(pane, resize) => layout.resize_pane(pane, resize),
            Change::ToggleZoom(pane) => layout.toggle_zoom(view, pane),
            Change::ClearHistory(pane) => layout.panes.clear_history(pane),
            Change::Swap(first, second) => layout.swap_panes(first, second),
            Change::Move(pane, destination) => layout.move_pane(view, pane, destination),
            Change::FocusTab(tab) => layout.focus_tab(view, tab),
            Change::CloseTab(tab) => layout.close_tab(tab),
            Change::RenameTab(tab, name) => layout.rename_tab(tab, &name),
            Change::ApplyPreset(tab, preset) => layout.apply_preset(tab, preset),
            Change::MoveTab(tab, workspace, position) => layout.move_tab(tab, workspace, position),
            Change::Synchronize(tab, synchronized) => layout.set_synchronized(tab, synchronized),
            Change::MoveDivider(tab, divider, position) => layout.move_divider(view, tab, divider, position),
            Change::FocusWorkspace(workspace) => layout.focus_workspace(view, workspace),
            Change::CloseWorkspace(workspace) => layout.close_workspace(workspace),
            Change::RenameWorkspace(workspace, name) => layout.rename_workspace(workspace, &name),
        }
    }

    /// Returns the pane that it has opened, if it opened one.
    pub fn change_panel(&mut self, permit: Permit<PanelChange>) -> Result<Option<PaneId>> {
        let PanelChange { plugin, edit } = permit.into_action();
        if let Some(pane) = edit.pane().filter(|&pane| !self.pane(pane).is_ok_and(|it| it.panel_of() == Some(&plugin)))
        {
            return Err(Error::denied(format!("pane {pane} is not one that {plugin} draws")));
        }
        match edit {
            PanelEdit::AddAction(action) => self.actions.add(PluginAction { plugin, ..action })?,
            PanelEdit::RemoveAction(id) => self.actions.remove(&plugin, Some(&id)),
            PanelEdit::Open { title, placement, takes_focus } => {
                // The plugin's name leads, so that its pane cannot pass for another.
                let name = Some(if title.is_empty() || title == plugin {
                    plugin.clone()
                } else {
                    format!("{plugin}: {title}")
                });
                let beside = placement.anchor().or(self.current_focus()).and_then(|pane| self.pane(pane).ok());
                let (cwd, opener) = (beside.map(|pane| pane.folders().local()), Opener::Plugin(plugin.into()));
                let launch = Launch { name, cwd, opener, panel: true, ..Launch::default() };
                let (pane, view) = (open_panel(&mut self.model, &placement, launch)?, self.current_view());
                if takes_focus {
                    Arranger(&mut self.model).focus_pane(view, pane)?;
                }
                return Ok(Some(pane));
            }
            PanelEdit::Dock { pane, side, share } => Arranger(&mut self.model).dock_pane(pane, side, share)?,
            PanelEdit::Write { pane, bytes } => return Ok(None).inspect(|_| self.feed_all(pane, &bytes)),
            PanelEdit::Close { pane } => Arranger(&mut self.model).close_panel(pane),
        }
        self.redraw_chrome();
        Ok(None)
    }

    /// Takes away a plugin's panes and palette entries, because its instance or its grant has gone.
    pub fn withdraw_panels(&mut self, plugin: &str) {
        self.actions.remove(plugin, None);
        let panels: Vec<PaneId> = self.panes().filter(|pane| pane.panel_of() == Some(plugin)).map(|it| it.id).collect();
        panels.into_iter().for_each(|pane| Arranger(&mut self.model).close_panel(pane));
        self.redraw_chrome();
    }

    /// Starts copying a pane's output. Whoever passes it on must be allowed to read the pane each time.
    pub fn tap(&mut self, permit: Permit<Use>) -> Result<Arc<Tap>> {
        let Use::Read(pane) = permit.into_action() else { return Err(Error::denied("recording a pane is reading it")) };
        self.model.panes.live(pane).ok_or_else(|| pane.not_found())?.output.taps.add(pane)
    }

    /// Says in a waiting pane why its agent was not resumed, and what Enter would run.
    pub fn leave_waiting(&mut self, pane: PaneId, why: &str) {
        leave_waiting(&mut self.model.panes, pane, Some(why));
        self.redraw_chrome();
    }

    /// Takes a program's output, and returns how much. That is less than all only to stop at the end of a synchronized
    /// update for which a client is waiting. Let the clients paint, then feed the rest.
    pub fn feed(&mut self, id: PaneId, bytes: &[u8]) -> usize {
        let taken = self.model.panes.feed(id, bytes);
        self.wake_viewers(id);
        taken
    }

    fn wake_viewers(&self, pane: PaneId) {
        self.viewers(pane).for_each(|view| self.model.views[&view].wake());
    }

    /// Feeds each pane the output that has been read for it but not yet fed.
    pub fn feed_what_was_read(&mut self) {
        let each =
            self.panes().filter_map(|pane| Some((pane.id, std::mem::take(&mut *pane.program()?.pty.unfed.lock()))));
        each.collect::<Vec<_>>().into_iter().for_each(|(id, bytes)| self.feed_all(id, &bytes));
    }

    fn feed_all(&mut self, id: PaneId, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            bytes = &bytes[self.feed(id, bytes)..];
        }
    }

    /// Call this once the last output of a program that has ended has been read.
    pub fn finish_exit(&mut self, id: PaneId) {
        self.model.panes.before_occupant_leaves(id);
        self.follow_signals();
        let Ok(pane) = self.pane(id) else { return };
        let Some(&Program { typed_at, ending: Some(exit_code), .. }) = pane.program() else { return };
        // A shell passes on the status of the last command typed into it, which is no failure of its own.
        let was_told = pane.runs_default_shell && typed_at.is_some_and(|at| at.elapsed() < TOLD_TO_END);
        let stays = pane.launch.keep || exit_code == HUNG_UP || exit_code != 0 && !was_told;
        let is_watched = pane.launch.keep && matches!(pane.launch.opener, Opener::Plugin(_));
        let notice = Notice::about(id, &format!("{} ended with status {exit_code}", pane.label()));
        let panes = &mut self.model.panes;
        let _ = panes.replace_body(id, Body::Exited(exit_code));
        panes.emit(id, EventKind::ScreenChanged);
        panes.emit(id, EventKind::PaneExited { exit_code });
        if !stays {
            return self.close_ended_pane(id, typed_at);
        }
        if let (HUNG_UP | TERMINATED, Ok(pane)) = (exit_code, panes.edit(id)) {
            self.shutdown.note_cut_off(pane);
        }
        panes.refresh_occupant(id);
        if !is_watched {
            self.notify(notice);
        }
    }

    fn close_ended_pane(&mut self, id: PaneId, typed_at: Option<Instant>) {
        let mut watch = std::mem::take(&mut self.shutdown);
        let Ok(pane) = self.pane(id) else { return };
        let afterwards = watch.pane_ends(pane, typed_at, self.panes().len() == 1, || self.saved(Reader::AfterReboot));
        let _ = Arranger(&mut self.model).close_pane(id);
        self.follow_signals();
        self.shutdown = afterwards;
    }

    /// Returns what should be on the disk and, if that will change by itself, when.
    pub fn saved_for_reboot(&self) -> (Saved, Option<Instant>) {
        let frozen = self.shutdown.frozen().map(|(saved, until)| (saved.clone(), Some(*until)));
        frozen.unwrap_or_else(|| (self.saved(Reader::AfterReboot), None))
    }

    /// Until the time that this returns, panes that have closed may turn out to have been ended by a shutdown.
    pub fn frozen_until(&self) -> Option<Instant> {
        self.shutdown.frozen().map(|(_, until)| *until)
    }

    /// This is notified when something that goes to the disk may have changed.
    pub fn unsaved(&self) -> Arc<Notify> {
        self.model.panes.unsaved.clone()
    }

    pub fn take_outbox(&mut self) -> Outbox {
        self.follow_signals();
        if std::mem::replace(&mut self.woken_for, self.model.chrome_revision()) != self.chrome_revision() {
            self.model.views.values().for_each(View::wake);
        }
        std::mem::take(&mut self.model.panes.outbox)
    }

    fn follow_signals(&mut self) {
        for signal in std::mem::take(&mut self.model.panes.signals) {
            match signal {
                Signal::Notice(notice) => self.notify(notice),
                Signal::Bell => Clients(&mut self.model).broadcast(&Message::Bell),
                Signal::Clipboard { pane, selection, base64 } => {
                    Clients(&mut self.model).offer_clipboard(pane, selection, base64);
                }
                Signal::Retitled(pane) if self.viewers(pane).next().is_some() => self.redraw_chrome(),
                Signal::Rewrapped(pane) => self.wake_viewers(pane),
                Signal::Drew(pane) => {
                    for view in self.model.views.values_mut().filter(|view| view.peeked == Some(pane)) {
                        view.peeked_frames += 1;
                        view.wake();
                    }
                }
                Signal::AgentLost(pane, resume) if self.shutdown.frozen().is_none() => {
                    let saved = self.saved(Reader::AfterReboot);
                    self.shutdown.agent_lost(saved, pane, *resume);
                }
                Signal::JournalProblem(problem) => self.set_problem("journal", problem.as_deref()),
                Signal::ChangedOnPurpose => self.shutdown.thaw(),
                Signal::Retitled(_) | Signal::AgentLost(..) => {}
            }
        }
    }
}
