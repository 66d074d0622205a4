//! Joins the parts of a session, and is the only way to reach them.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use lockpane_base::error::{Error, Result};
use lockpane_gate::{MachinePolicy, Permit, Person, Use};
use lockpane_system::config::{Config, Paths};
use tokio::sync::Notify;

use crate::additions::Additions;
use crate::additions::panels::{self, BEGIN_UPDATE, END_UPDATE, Invitation};
use crate::confine::Confine;
use crate::model::Arranger;
use crate::outbox::Signal;
use crate::pane::{Body, HUNG_UP};
use crate::persist::restore::leave_waiting;
use crate::persist::shutdown::{ShutdownWatch, TOLD_TO_END};
use crate::process::program::Program;
use crate::{
    AimedChange, Change, Clients, EventKind, Folder, Keyboard, Launch, Launcher, Message, Model, Notice, Opener,
};
use crate::{Copying, DirectKey, PanelOutcome, PluginSegment, Position, Reports, Saved, Tap, View, ViewId};
use crate::{Outbox, PaneId, PanelChange, PanelEdit, Panes, PasteBuffers, Placement, PluginAction, Problems, Reader};

/// This is 128 plus SIGTERM.
const TERMINATED: i32 = 143;

/// It dereferences to its [`Model`], which is how it is read.
pub struct Session {
    pub paste_buffers: PasteBuffers,
    pub(crate) model: Model,
    pub(crate) launcher: Arc<Launcher>,
    additions: Additions,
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
        let (paste_buffers, additions, problems, shutdown) = Default::default();
        Self { paste_buffers, model, launcher: launcher.into(), additions, problems, shutdown, woken_for: 0 }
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

    /// New panes get a wrapper for each of these programs.
    pub fn set_wrapped(&mut self, programs: Vec<String>) {
        if self.launcher.wrapped != programs {
            Arc::make_mut(&mut self.launcher).wrapped = programs;
        }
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
        &self.additions.actions.0
    }

    /// Of two entries for one key, the earlier counts.
    pub fn direct_keys(&self) -> &[DirectKey] {
        &self.additions.direct_keys.0
    }

    /// The segments come in the order in which they are drawn.
    pub fn segments(&self) -> &[PluginSegment] {
        &self.additions.segments.0
    }

    /// The person has run one of the plugin's actions or keys, so a pane that it opens now takes the focus.
    pub fn invite(&mut self, _: &Person, view: ViewId, plugin: &str) {
        self.additions.invitation = Some(Invitation { plugin: plugin.into(), view, at: Instant::now() });
    }

    /// The person has gone on to something else.
    pub fn end_invitation(&mut self) {
        self.additions.invitation = None;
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
        let AimedChange { change, panes, .. } = permit.into_action();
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

    pub fn change_panel(&mut self, permit: Permit<PanelChange>) -> Result<PanelOutcome> {
        let PanelChange { plugin, edit } = permit.into_action();
        if let Some(pane) = edit.pane().filter(|&pane| !self.pane(pane).is_ok_and(|it| it.panel_of() == Some(&plugin)))
        {
            return Err(Error::denied(format!("pane {pane} is not one that {plugin} draws")));
        }
        let (additions, keys, mut outcome) = (&mut self.additions, &self.launcher.config.keys, PanelOutcome::Done);
        match edit {
            PanelEdit::OfferForAgents(id) => additions.actions.offer_for_agents(&plugin, &id)?,
            PanelEdit::AddAction(action) => {
                outcome = PanelOutcome::Key(additions.actions.add(PluginAction { plugin, ..action }, keys)?);
            }
            PanelEdit::RemoveAction(id) => additions.actions.remove(&plugin, Some(&id)),
            PanelEdit::BindKey(key) => {
                outcome = PanelOutcome::Key(additions.direct_keys.bind(DirectKey { plugin, ..key }, keys));
            }
            PanelEdit::UnbindKey(key) => additions.direct_keys.retain(&plugin, |bound| bound.key != key),
            PanelEdit::SetSegment { id, segment } => {
                if !additions.segments.set(plugin, id, segment)? {
                    return Ok(outcome);
                }
            }
            PanelEdit::Open { title, position } => {
                let is_invited = additions.invitation.as_ref().is_some_and(|it| it.is_for(&plugin, &self.model));
                let pane = panels::open(&mut self.model, plugin, &title, position, is_invited)?;
                if position == Position::Cover {
                    // Clients wait a moment for its first drawing, so that the pane under it does not blink.
                    self.feed_all(pane, BEGIN_UPDATE);
                }
                outcome = PanelOutcome::Opened(pane);
            }
            PanelEdit::Dock { pane, side, share } => Arranger(&mut self.model).dock_pane(pane, side, share)?,
            PanelEdit::Write { pane, bytes } => {
                if self.pane(pane).is_ok_and(|it| panels::awaits_first_drawing(self, it)) {
                    self.feed_all(pane, END_UPDATE);
                }
                self.feed_all(pane, &bytes);
                return Ok(outcome);
            }
            PanelEdit::Close { pane } => Arranger(&mut self.model).close_panel(pane),
        }
        self.redraw_chrome();
        Ok(outcome)
    }

    /// Keeps the text as a paste buffer, and has the client that the person is using copy it.
    pub fn copy(&mut self, permit: Permit<Copying>) -> Result<()> {
        let (Copying { plugin, text, .. }, view) = (permit.into_action(), self.current_view());
        if view == ViewId::DETACHED {
            return Err(Error::not_found("no client is attached, so there is no clipboard to copy to"));
        }
        self.paste_buffers.add_from_plugin(text.clone());
        Clients(&mut self.model).tell(view, Message::Copied { plugin, text });
        Ok(())
    }

    /// Takes away those of a plugin's direct keys that its grant no longer names.
    pub fn withdraw_direct_keys(&mut self, plugin: &str, granted: &[String]) {
        self.additions.direct_keys.retain(plugin, |bound| granted.contains(&bound.granted_as));
    }

    /// Takes away all that a plugin has added to the interface, because its instance or its grant has gone.
    pub fn withdraw_panels(&mut self, plugin: &str) {
        self.additions.withdraw(plugin);
        let panels: Vec<PaneId> = self.panes().filter(|pane| pane.panel_of() == Some(plugin)).map(|it| it.id).collect();
        panels.into_iter().for_each(|pane| Arranger(&mut self.model).close_panel(pane));
        self.redraw_chrome();
    }

    /// Starts copying a pane's output. Whoever passes it on must be allowed to read the pane each time.
    pub fn tap(&mut self, permit: Permit<Use>) -> Result<Arc<Tap>> {
        let Use::Read(pane) = permit.into_action() else { return Err(Error::denied("recording a pane is reading it")) };
        self.model.panes.live(pane).ok_or_else(|| pane.not_found())?.output.taps.add(pane)
    }

    /// Has whoever holds a tap check again that they may read its pane.
    pub fn wake_taps(&self) {
        self.panes().for_each(|pane| pane.output.taps.wake());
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
        if self.woken_for != self.chrome_revision() {
            panels::close_stale_covers(&mut self.model);
        }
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
