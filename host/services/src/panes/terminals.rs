//! The programs' own traffic: their output, the input that waits for them, and their exits.

use std::sync::Arc;

use lockpane_gate::{Caller, Subject, Use};
use lockpane_session::confine::PaneSocket;
use lockpane_session::{JobRecord, Launcher, PaneId, Pty};

use crate::broker::Broker;
use crate::{Receipt, Refusal};

pub struct Terminals<'a>(pub(crate) &'a mut Broker);

pub enum TerminalState {
    /// With a backlog, input is waiting for room in the terminal.
    Running { has_backlog: bool },
    /// The program has ended, and its last output has yet to be read.
    Ending,
    /// The pane has let go of this terminal.
    Released,
}

impl Terminals<'_> {
    /// Takes a program's output, and returns how much; see `Session::feed`. With `may_wait`, it takes none if a record
    /// should reach the audit log first, and returns that record's receipt.
    pub fn feed(&mut self, pane: PaneId, pty: &Arc<Pty>, bytes: &[u8], may_wait: bool) -> Result<usize, Receipt> {
        // Holding the terminal is what entitles the reader to speak for the pane.
        if !self.0.session.panes_mut().reads_from(pane, pty) {
            return Ok(bytes.len());
        }
        // With mode 2034 a program reads its own pane. The emulator must answer in order and cannot stop to ask, so
        // while the mode is set the check comes before each piece of output.
        if self.0.session.pane(pane).is_ok_and(|it| it.terminal.expects_block_queries()) {
            let itself = self.0.gate.caller(Subject::Pane(pane), Some(pane));
            match self.0.admit(&(&itself).into(), Use::Read(pane)) {
                Err(Refusal::Recording(receipt)) if may_wait => return Err(receipt),
                admitted => {
                    // The query may be a confined job's, which must not read what ran before it.
                    let is_allowed =
                        admitted.is_ok() && !self.0.session.pane(pane).is_ok_and(lockpane_session::has_confined_job);
                    self.0.session.panes_mut().allow_block_queries(pane, is_allowed);
                }
            }
        }
        Ok(self.0.session.feed(pane, bytes))
    }

    /// Writes input that was waiting, and says what the terminal's reader is to do next.
    pub fn flush_and_check(&mut self, pane: PaneId, pty: &Arc<Pty>) -> TerminalState {
        let panes = self.0.session.panes_mut();
        match panes.is_ending(pane, pty).map(|is_ending| (is_ending, panes.input().flush_input(pane))) {
            None => TerminalState::Released,
            Some((true, _)) => TerminalState::Ending,
            Some((false, has_backlog)) => TerminalState::Running { has_backlog },
        }
    }

    pub fn note_exit(&mut self, pid: u32, code: i32) {
        self.0.session.panes_mut().note_exit(pid, code);
    }

    /// Call this once the last output of a program that has ended has been read.
    pub fn finish_exit(&mut self, pane: PaneId) {
        self.0.session.finish_exit(pane);
    }

    pub fn launcher(&self) -> Arc<Launcher> {
        self.0.session.launcher().clone()
    }

    pub fn launcher_unless_confined(&self, caller: &Caller) -> Option<Arc<Launcher>> {
        self.0.bounds_of(&caller.into()).is_none().then(|| self.launcher())
    }

    pub fn note_confined_job(&mut self, record: &JobRecord, is_running: bool) {
        lockpane_session::note_confined_job(self.0.session.panes_mut(), record, is_running);
    }

    pub fn take_pane_socket(&mut self, pane: PaneId) -> Option<PaneSocket> {
        self.0.session.panes_mut().take_pane_socket(pane)
    }
}
