//! Takes over a running session from the server before: its programs from the keeper, its screens from the journals.
//!
//! Invariant: no program is ended, and none is written to, whatever can or cannot be read. One that no pane claims
//! gets a tab of its own.

use std::io::ErrorKind;

use super::job::JobWatch;
use super::layout::Layout;
use super::open::HUNG_UP;
use super::pane::Body;
use super::program::Program;
use super::record::Replayed;
use super::saved::{FORMAT, LivePane, SavedBody, SavedPane};
use super::{EventKind, Launch, Pane, PaneId, REFRESHED_ON_ATTACH, Saved, Session, ViewId};
use crate::confine::Kit;
use crate::keeper::{Caution, Greeting, Memory};
use lockpane_base::error::{Error, Result};
use lockpane_system::os;

impl Session {
    pub fn greeting(&self) -> &Greeting {
        &self.keeper.greeting
    }

    pub fn memory(&self) -> &Memory {
        &self.keeper.memory
    }

    /// If this fails, the session is as the last server left it, for another to try.
    pub fn take_over(&mut self, mut saved: Saved) -> Result<()> {
        if saved.version > FORMAT {
            return Err(Error::failed("the session is in a newer lockpane's format"));
        }
        saved.check().map_err(|fault| Error::failed(format!("the session's state is damaged: {fault}")))?;
        let live = saved.live.take().ok_or_else(|| Error::failed("the session's state has no programs"))?;
        self.appearance = live.appearance;
        self.environment.retain(|name, _| !REFRESHED_ON_ATTACH.contains(&name.as_str()));
        self.environment.extend(live.login);
        self.departed_views = live.views.into();

        let (mut panes, mut kits) = (Vec::new(), Vec::new());
        for mut pane in std::mem::take(&mut saved.panes) {
            let live = pane.live.take().ok_or_else(|| Error::failed("the session's state lacks a pane's program"))?;
            if let SavedBody::Running { kit: Some(folder), .. } = &live.body {
                kits.push((pane.id, folder.clone()));
            }
            panes.push(self.take_over_pane(&pane, live)?);
        }
        self.install(saved, panes);
        // Last, because dropping a kit removes its folder.
        for (id, folder) in kits {
            if let Some(program) = self.pane_mut(id)?.program_mut() {
                program.kit =
                    Kit::open(folder).inspect_err(|error| tracing::error!("pane {id}'s socket: {error}")).ok();
            }
        }
        for id in self.panes.keys().copied().collect::<Vec<_>>() {
            self.outbox.terminals.extend(self.panes[&id].program().map(|program| (id, program.pty.clone())));
            self.repick_agent(id);
            self.refresh_occupant(id);
            self.schedule(id);
        }
        self.finish_install();
        Ok(())
    }

    fn take_over_pane(&mut self, saved: &SavedPane, live: LivePane) -> Result<Pane> {
        let journal = live.slot.map(|slot| self.keeper.memory.journal(slot));
        let records = match self.keeper.greeting.caution {
            Caution::None => Some(usize::MAX),
            Caution::SkipRecentOutput => Some(0),
            Caution::SkipScreens => None,
        };
        let replayed = match journal.as_ref().zip(records).map(|(journal, records)| Replayed::of(journal, records)) {
            Some(Err(error)) if error.kind() == ErrorKind::Unsupported => {
                return Err(Error::failed(format!("cannot read pane {}: {error}", saved.id)));
            }
            read => read.and_then(|read| read.inspect_err(|error| tracing::error!("pane {}: {error}", saved.id)).ok()),
        };
        let is_exact = replayed.is_some() && self.keeper.greeting.caution == Caution::None;
        let (terminal, rest) = replayed.map(|it| (it.terminal, (it.recent_osc, it.line))).unzip();
        let body = match live.body {
            SavedBody::Running { pid, backlog, .. } => match self.inherit_program(pid)? {
                Some(mut program) => {
                    program.queue(backlog);
                    Body::Running(program)
                }
                // The last server was closing it.
                None => Body::Exited(HUNG_UP),
            },
            SavedBody::Exited(code) => Body::Exited(code),
            SavedBody::Waiting => Body::Waiting,
            SavedBody::Panel => Body::Panel,
        };
        let mut pane = self.revive_pane(saved, terminal, body);
        (pane.recent_osc, pane.line) = rest.unwrap_or_default();
        pane.line.uncertain |= !is_exact;
        (pane.rang, pane.comeback, pane.recorder.journal) = (live.rang, live.comeback, journal);
        pane.status = live.status.inherited();
        pane.job = JobWatch::inherited(live.job, pane.pid());
        // The last server may have died between resizing the emulator and the terminal.
        pane.program().inspect(|program| program.resize(pane.terminal.size(), self.appearance.cell_pixels));
        pane.watch_open_update();
        Ok(pane)
    }

    fn inherit_program(&mut self, pid: u32) -> Result<Option<Program>> {
        let program = self.keeper.terminal(pid)?.map(|terminal| Program::new(pid, terminal)).transpose();
        let mut program =
            program.map_err(|error| Error::failed(format!("cannot use the terminal of process {pid}: {error}")))?;
        program.iter_mut().for_each(|program| program.entered.has_unseen = true);
        Ok(program)
    }

    /// Gives a tab to each of the keeper's programs that is in no pane: the last server died as it was opening one.
    pub fn adopt_strays(&mut self) -> Result<()> {
        for pid in self.strays() {
            let Some(program) = self.inherit_program(pid)? else { continue };
            let id = self.next_pane_id(0);
            let tab = self.draft_tab(ViewId::DETACHED, Layout::Pane(id), false);
            // How it was confined is not known, so running the pane again must not repeat its command.
            let cwd = os::working_folder(pid).filter(|folder| folder.to_str().is_some());
            let launch = Launch { command: self.default_shell(), cwd, ..Launch::default() };
            program.resize(tab.area, self.appearance.cell_pixels);
            self.outbox.terminals.push((id, program.pty.clone()));
            let mut pane = Pane::new(id, tab.id, launch, self.fit_out(None, tab.area), Body::Running(program));
            pane.line.uncertain = true;
            self.install_tab(tab, None);
            self.issued.pane = id.0;
            self.panes.insert(id, pane);
            self.begin_journal(id);
            self.emit(id, EventKind::PaneOpened);
            self.refresh_occupant(id);
            self.rearranged();
        }
        Ok(())
    }

    /// For when no server has been ready yet, so that nobody has seen these programs.
    pub fn release_strays(&mut self) {
        self.strays().into_iter().for_each(|pid| self.keeper.release(pid));
    }

    fn strays(&self) -> Vec<u32> {
        let is_stray = |pid: &u32| !self.panes.values().any(|pane| pane.pid() == Some(*pid));
        self.keeper.greeting.programs.iter().copied().filter(is_stray).collect()
    }

    /// Tells the keeper that this server has the session, and writes the journals afresh in this version's form.
    pub fn declare_ready(&mut self) -> Result<()> {
        self.keeper.ready()?;
        if self.keeper.greeting.has_served {
            self.panes.values_mut().for_each(Pane::renew_journal);
            self.panes.keys().copied().collect::<Vec<PaneId>>().into_iter().for_each(|id| self.schedule(id));
        }
        Ok(())
    }

    pub fn name_next_server(&mut self, binary: std::path::PathBuf) -> Result<()> {
        self.keeper.replace(binary)
    }

    /// Feeds each pane what has been read for it and put by.
    pub fn feed_what_was_read(&mut self) {
        let each = self
            .panes
            .values()
            .filter_map(|pane| Some((pane.id, std::mem::take(&mut *pane.program()?.pty.unfed.lock()))));
        for (id, bytes) in each.collect::<Vec<_>>() {
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                rest = &rest[self.feed(id, rest)..];
            }
        }
    }
}
