//! All of a session's panes, and the clock that says when each next needs looking at.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use lockpane_base::error::{Error, Result};
use lockpane_system::config::Config;
use lockpane_term::{Appearance, Options, Size, Terminal};
use tokio::sync::Notify;

use super::output::ScreenEventClock;
use super::{Body, Pane};
use crate::confine::PaneSocket;
use crate::keeper::Memory;
use crate::outbox::Signal;
use crate::pane::journal::Step;
use crate::process::program::Program;
use crate::tracked::Tracked;
use crate::{Event, EventKind, Opener, Outbox, PaneId, PanelInput, Pty, Released};

/// This is ten times what a busy person has, and is within the usual limit of 1,024 open files.
pub(crate) const MAX_PANES: usize = 900;

/// How many closed panes are remembered, and how much of each one's history.
const MAX_DEPARTED: usize = 32;
const DEPARTED_HISTORY: usize = 200;

/// The status of a program that was running when its pane closed: 128 plus SIGHUP.
pub(crate) const HUNG_UP: i32 = 129;

/// The public methods carry the programs' own input and output. None of them does anything that a caller could ask for.
pub struct Panes {
    pub(super) open: Tracked<PaneId, Pane>,
    /// The panes that closed last are kept for a `wait` that has yet to see how they ended.
    closed: VecDeque<Pane>,
    pub(crate) last_id: u32,
    pub(crate) last_occupant: u64,
    starting: Option<Starting>,
    /// This is empty when nothing is happening.
    pub(super) due: BTreeSet<(Instant, PaneId)>,
    pub(super) screen_event_clock: ScreenEventClock,
    pub(crate) config: Arc<Config>,
    pub(crate) appearance: Appearance,
    /// The OSC codes that some plugin listens for.
    pub(super) osc_codes: Vec<u32>,
    pub(crate) memory: Memory,
    pub(crate) outbox: Outbox,
    pub(crate) signals: Vec<Signal>,
    pub(crate) chrome_revision: u64,
    /// This is notified when something that goes to the disk may have changed.
    pub(crate) unsaved: Arc<Notify>,
}

/// Programs are being started outside the lock, and are in no pane yet.
struct Starting {
    last_reserved_id: u32,
    /// A program can end before its pane has opened.
    exits: Vec<(u32, i32)>,
}

impl Panes {
    pub(crate) fn new(config: Arc<Config>, memory: Memory) -> Self {
        Self {
            open: Tracked::default(),
            closed: VecDeque::new(),
            last_id: 0,
            last_occupant: 0,
            starting: None,
            due: BTreeSet::new(),
            screen_event_clock: ScreenEventClock::default(),
            config,
            appearance: Appearance::default(),
            osc_codes: Vec::new(),
            memory,
            outbox: Outbox::default(),
            signals: Vec::new(),
            chrome_revision: 0,
            unsaved: Arc::default(),
        }
    }

    pub(crate) fn all(&self) -> &BTreeMap<PaneId, Pane> {
        &self.open
    }

    pub(crate) fn get(&self, id: PaneId) -> Result<&Pane> {
        self.open.get(&id).ok_or_else(|| id.not_found())
    }

    pub(crate) fn get_or_closed(&self, id: PaneId) -> Result<&Pane> {
        self.open.get(&id).or_else(|| self.closed.iter().find(|pane| pane.id == id)).ok_or_else(|| id.not_found())
    }

    /// Lends a pane to be changed, and marks it to be journaled afterwards.
    pub(crate) fn edit(&mut self, id: PaneId) -> Result<&mut Pane> {
        self.open.get_mut(id).ok_or_else(|| id.not_found())
    }

    /// This is for output, keys and timers, which come too often to journal the pane after each.
    pub(crate) fn live(&mut self, id: PaneId) -> Option<&mut Pane> {
        self.open.untracked().get_mut(&id)
    }

    /// The pane must be journaled, and the chrome drawn again.
    pub(crate) fn changed(&mut self, id: PaneId) {
        self.open.mark(id);
        self.chrome_revision += 1;
    }

    pub(crate) fn take_changes<T>(&mut self, save: impl Fn(&Pane) -> T) -> Vec<(PaneId, Option<T>)> {
        self.open.take_changes(save)
    }

    pub(crate) fn next_id(&self) -> PaneId {
        PaneId(self.last_id.max(self.starting.as_ref().map_or(0, |starting| starting.last_reserved_id)) + 1)
    }

    pub(crate) fn check_room(&self, more: usize) -> Result<()> {
        if self.open.len() + more > MAX_PANES {
            return Err(Error::limit(format!("a session holds at most {MAX_PANES} panes; close some first")));
        }
        Ok(())
    }

    /// Reserves the next `count` ids until [`Self::end_start`]. Only one start is under way at a time.
    pub(crate) fn begin_start(&mut self, count: usize) {
        self.starting = Some(Starting { last_reserved_id: self.last_id + count as u32, exits: Vec::new() });
    }

    pub(crate) fn end_start(&mut self) {
        for (pid, code) in self.starting.take().map(|starting| starting.exits).unwrap_or_default() {
            self.note_exit(pid, code);
        }
    }

    /// Puts a pane in place as it is, for a session that is being taken over or restored.
    pub(crate) fn insert(&mut self, pane: Pane) {
        self.last_id = self.last_id.max(pane.id.0);
        self.outbox.terminals.extend(pane.program().map(|program| (pane.id, program.pty.clone())));
        self.open.insert(pane.id, pane);
    }

    pub(crate) fn open(&mut self, pane: Pane) {
        let id = pane.id;
        self.insert(pane);
        self.begin_journal(id);
        self.emit(id, EventKind::PaneOpened);
        self.refresh_occupant(id);
    }

    pub(crate) fn remove(&mut self, id: PaneId) {
        if self.get(id).is_ok_and(|pane| pane.pid().is_some()) {
            let _ = self.replace_body(id, Body::Exited(HUNG_UP));
        }
        let Some(mut pane) = self.open.remove(id) else { return };
        self.due.retain(|&(_, pane)| pane != id);
        pane.end_journal();
        pane.output.taps.wake();
        pane.terminal.set_options(Options { scrollback: DEPARTED_HISTORY, ..Options::default() });
        self.closed.truncate(MAX_DEPARTED - 1);
        self.closed.push_front(pane);
    }

    /// Lets go of the program that was running there, if any.
    pub(crate) fn replace_body(&mut self, id: PaneId, body: Body) -> Result<()> {
        if let Body::Running(program) = &body {
            self.outbox.terminals.push((id, program.pty.clone()));
        }
        if let Body::Running(mut old) = std::mem::replace(&mut self.edit(id)?.body, body) {
            self.outbox.released.push(Released { pid: old.pid, kit: old.kit.take() });
        }
        Ok(())
    }

    /// The keeper has reaped a program. Its pane ends once the last output has been read.
    pub fn note_exit(&mut self, pid: u32, code: i32) {
        let is_it = |program: &&mut Program| program.pid == pid;
        match self.open.untracked().values_mut().filter_map(Pane::program_mut).find(is_it) {
            Some(program) => {
                program.ending = Some(code);
                program.pty.attention.notify_one();
            }
            None => self.starting.iter_mut().for_each(|starting| starting.exits.push((pid, code))),
        }
    }

    /// Returns whether the pane's program has ended, or `None` if the pane has let go of this terminal.
    pub fn is_ending(&self, id: PaneId, pty: &Arc<Pty>) -> Option<bool> {
        let program = self.open.get(&id)?.program().filter(|program| Arc::ptr_eq(&program.pty, pty))?;
        Some(program.ending.is_some())
    }

    pub fn reads_from(&self, id: PaneId, pty: &Arc<Pty>) -> bool {
        self.is_ending(id, pty).is_some()
    }

    /// Returns a confined program's socket, the first time that it is asked for.
    pub fn take_pane_socket(&mut self, id: PaneId) -> Option<PaneSocket> {
        self.live(id)?.program_mut()?.kit.as_mut()?.take_socket()
    }

    /// Keeps a plugin's `own` panes from passing to another plugin that takes its name. `origins` has each installed
    /// plugin by name, and a pane whose opener is not among them becomes the person's.
    pub fn disown_strays(&mut self, origins: &BTreeMap<&str, String>) {
        let mut changed = Vec::new();
        for Pane { id, launch, .. } in self.open.untracked().values_mut().chain(&mut self.closed) {
            let Opener::Plugin(name) = &launch.opener else { continue };
            let origin = origins.get(&**name);
            // A pane that was saved before origins were recorded has none.
            let is_same = origin.is_some() && launch.opener_origin.as_ref().is_none_or(|kept| Some(kept) == origin);
            let kept = origin.filter(|_| is_same).cloned();
            changed.extend((!is_same || kept != launch.opener_origin).then_some(*id));
            launch.opener_origin = kept;
            if !is_same && !launch.panel {
                launch.opener = Opener::Person;
            }
        }
        changed.into_iter().for_each(|id| self.changed(id));
    }

    pub(crate) fn set_config(&mut self, config: Arc<Config>) {
        self.config = config;
        let options = self.terminal_options();
        for id in self.open.keys().copied().collect::<Vec<_>>() {
            self.live(id).into_iter().for_each(|pane| pane.take_step(Step::SetOptions(options)));
            self.schedule(id);
        }
    }

    /// Gives the session's settings to an earlier emulator, or else to a new one of this size.
    pub(crate) fn emulator(&self, earlier: Option<Terminal>, size: Size) -> Terminal {
        let mut terminal = earlier.unwrap_or_else(|| Terminal::new(size, Options::default()));
        terminal.set_options(self.terminal_options());
        terminal.resize(size);
        terminal.set_appearance(self.appearance);
        terminal.listen_osc(&self.osc_codes);
        terminal.allow_block_queries(false);
        drop(terminal.take_replies());
        terminal
    }

    pub(crate) fn resize(&mut self, id: PaneId, room: Size) {
        let cell_pixels = self.appearance.cell_pixels;
        let Some(pane) = self.live(id) else { return };
        let size = pane.pinned.unwrap_or(room);
        if size != pane.terminal.size() {
            pane.take_step(Step::Resize(size));
            pane.flush_replies();
            pane.program().inspect(|program| program.resize(size, cell_pixels));
            self.open.mark(id);
            self.send_to_panel(id, PanelInput::Resized(size));
            self.emit(id, EventKind::ScreenChanged);
            self.schedule(id);
        }
    }

    pub(crate) fn emit(&mut self, pane: PaneId, kind: EventKind) {
        if let Some(pane) = self.open.get(&pane) {
            self.outbox.events.push(Event { pane: Some(pane.facts()), kind });
        }
    }

    /// Emits an event that is about no one pane.
    pub(crate) fn announce(&mut self, kind: EventKind) {
        self.outbox.events.push(Event { pane: None, kind });
    }

    pub(crate) fn send_to_panel(&mut self, id: PaneId, input: PanelInput) {
        if let Some(plugin) = self.open.get(&id).and_then(|pane| pane.panel_of()) {
            self.outbox.panel_input.push((plugin.to_owned(), id, input));
        }
    }

    fn terminal_options(&self) -> Options {
        let terminal = &self.config.terminal;
        Options { scrollback: terminal.scrollback as usize, checksum_reports: terminal.checksum_reports }
    }
}
