//! Keeps the session where the next server will find it, and takes it over from the last.
//!
//! The state's journal is a checkpoint of the whole, followed by a record of what changed in each hold of the lock.
//!
//! Invariant: whatever a caller has been told is in the journals before the lock is let go. Requests are not. One that
//! was undecided dies with its server, and its number is never given out again.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Kind, Open, Outcome, Record, Transient};
use lockpane_session::keeper::{self, Keeper, RecoveryMode};
use lockpane_session::{Changes, EventKind, PaneId, Reader, Saved};
use lockpane_term::Terminal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::broker::Broker;
use crate::{Core, events};

const STATE_SLOT: u32 = 0;
const EVENTS_SLOT: u32 = 1;
const BUFFERS_SLOT: u32 = 2;

/// The format of the events and the paste buffers, and of a state that is a checkpoint alone.
const FORMAT: u8 = 1;

/// The same checkpoint, followed by records. An earlier server would overlook those, so it must refuse this.
const FORMAT_WITH_RECORDS: u8 = 2;

const UNANSWERED: &str = "lockpane's server was replaced before anyone answered";

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    session: Saved,
    last_ticket: u64,
    last_seq: u64,
    answers: Transient,
    /// Each request that is before the person has a record here, which closes it if this server goes.
    #[serde(default)]
    unanswered: Vec<Record>,
}

#[derive(Serialize, Deserialize)]
struct Update {
    session: Option<Changes>,
    last_ticket: u64,
    last_seq: u64,
    /// The checkpoint's `answers` and `unanswered`, if either has changed.
    questions: Option<(Transient, Vec<Record>)>,
}

#[derive(Default)]
pub(crate) struct State {
    /// These are opened once the server is ready. Until then, another may have to start from the same journals.
    journals: Option<Journals>,
    have_questions_changed: bool,
    /// The closing records of the requests that the last server left before the person.
    orphaned: Vec<Record>,
}

struct Journals {
    state: keeper::Journal,
    buffers: keeper::Journal,
    latest_buffer: Option<Arc<str>>,
}

pub struct Journal<'a> {
    pub(crate) broker: &'a mut Broker,
    pub(crate) state: &'a mut State,
    pub(crate) events: &'a mut events::State,
}

pub(crate) fn write_checkpoint(journal: &mut keeper::Journal, value: &impl Serialize) -> io::Result<()> {
    write_in_format(journal, FORMAT, value)
}

fn write_in_format(journal: &mut keeper::Journal, format: u8, value: &impl Serialize) -> io::Result<()> {
    journal.checkpoint(format, |out| rmp_serde::encode::write_named(out, value).map_err(io::Error::other))
}

pub(crate) fn read_checkpoint<T: DeserializeOwned>(journal: &keeper::Journal) -> Result<Option<T>> {
    let read = journal.read_checkpoint().map(|(format, bytes)| match format {
        ..=FORMAT_WITH_RECORDS => rmp_serde::from_read(bytes).map_err(|error| error.to_string()),
        _ => Err("a newer lockpane wrote it".to_owned()),
    });
    read.transpose().map_err(unreadable)
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot read the session's state: {why}"))
}

impl Journal<'_> {
    /// This is notified when what [`Self::saved_for_reboot`] gives, or a history that is to be saved, may have changed.
    pub fn unsaved(&self) -> Arc<Notify> {
        self.broker.session.unsaved()
    }

    pub fn saved_for_reboot(&self) -> (Saved, Option<Instant>) {
        self.broker.session.saved_for_reboot()
    }

    /// Returns a copy of a pane's emulator, unless it is still at `revision`. It is for saving only.
    pub fn history_to_save(&self, pane: PaneId, revision: Option<u64>) -> Option<Terminal> {
        let terminal = &self.broker.session.pane(pane).ok()?.terminal;
        (Some(terminal.revision()) != revision).then(|| terminal.clone())
    }

    /// This waits for the keeper, so it is for a server that is not serving yet.
    pub fn take_over(&mut self, keeper: &Keeper) -> Result<()> {
        match self.take_over_state(keeper) {
            // With nothing else left to try, the programs matter more than their layout.
            Err(error) if keeper.handshake.caution == RecoveryMode::SkipScreens => tracing::error!("{error}"),
            taken => taken?,
        }
        let session = &mut self.broker.session;
        let problem = keeper.handshake.crash_loop.as_ref().map(|why| {
            let log = session.paths().server_log(session.name());
            format!("{why}, so only bundled plugins run until `lockpane restart-server`; see {}", log.display())
        });
        session.set_problem("crash-loop", problem.as_deref());
        lockpane_session::adopt_strays(session)
    }

    fn take_over_state(&mut self, keeper: &Keeper) -> Result<()> {
        let journal = keeper.memory.journal(STATE_SLOT);
        let Some(mut state) = read_checkpoint::<Checkpoint>(&journal)? else { return Ok(()) };
        for (_, bytes) in journal.records() {
            let update: Update = rmp_serde::from_slice(&bytes).map_err(unreadable)?;
            (state.last_ticket, state.last_seq) = (update.last_ticket, update.last_seq);
            update.session.into_iter().for_each(|changes| state.session.apply(changes));
            if let Some(questions) = update.questions {
                (state.answers, state.unanswered) = questions;
            }
        }
        let Broker { gate, session, .. } = self.broker;
        gate.skip_ids_to(state.last_ticket);
        gate.rights.answers.restore(state.answers);
        self.events.take_over(&keeper.memory.journal(EVENTS_SLOT), state.last_seq, gate);
        let buffers: Vec<Arc<str>> =
            read_checkpoint(&keeper.memory.journal(BUFFERS_SLOT)).ok().flatten().unwrap_or_default();
        buffers.into_iter().rev().for_each(|text| session.paste_buffers.add(text));
        lockpane_session::take_over(session, state.session)?;
        self.state.orphaned = state.unanswered;
        Ok(())
    }

    /// Brings back a saved session. This starts programs, so it is for a keeper's first server, before that serves.
    pub fn restore(&mut self, saved: Saved, history: impl FnMut(PaneId) -> Option<Terminal>) {
        if saved.pane_ids().next().is_some() {
            lockpane_session::restore(&mut self.broker.session, saved, history);
        }
    }

    /// Tells the keeper that this server has the session. The plugins must have been enrolled.
    pub fn declare_ready(&mut self, keeper: &Keeper) -> Result<()> {
        let Broker { gate, session, .. } = self.broker;
        let reporters = session.panes().flat_map(|pane| pane.status.plugins()).map(str::to_owned);
        for gone in reporters.filter(|name| !gate.rights.plugins().contains_key(name)).collect::<Vec<_>>() {
            session.reports().withdraw_all(&gone);
            session.reports().unmark_gated(&gone);
        }
        // A binary on trial must leave the state in a form that the previous binary can read. The first server has no
        // predecessor, and must not be ready before it has written a state.
        if !keeper.handshake.has_served {
            self.begin_keeping(keeper);
        }
        keeper.ready()?;
        lockpane_session::declare_ready(&mut self.broker.session);
        for record in std::mem::take(&mut self.state.orphaned) {
            self.broker.session.announce(EventKind::ApprovalSettled(record.request.unwrap_or_default()));
            self.broker.gate.record(record);
        }
        self.begin_keeping(keeper);
        Ok(())
    }

    fn begin_keeping(&mut self, keeper: &Keeper) {
        let [state, events, buffers] = [STATE_SLOT, EVENTS_SLOT, BUFFERS_SLOT].map(|slot| keeper.memory.journal(slot));
        self.events.keep_in(events);
        self.state.journals = Some(Journals { state, buffers, latest_buffer: None });
        self.checkpoint_or_say_why_not();
    }

    pub(crate) fn is_keeping(&self) -> bool {
        self.state.journals.is_some()
    }

    pub(crate) fn note_questions_changed(&mut self) {
        self.state.have_questions_changed = true;
    }

    /// Journals whatever has changed.
    pub(crate) fn keep(&mut self) {
        let Some(journals) = self.state.journals.as_mut().filter(|_| !std::thread::panicking()) else { return };
        let buffers = &self.broker.session.paste_buffers;
        if buffers.iter().next().map(Arc::as_ptr) != journals.latest_buffer.as_ref().map(Arc::as_ptr) {
            journals.latest_buffer = buffers.iter().next().cloned();
            let _ = write_checkpoint(&mut journals.buffers, &buffers.iter().collect::<Vec<_>>());
            journals.buffers.trim();
        }
        let session = self.broker.session.take_changes();
        let questions = std::mem::take(&mut self.state.have_questions_changed).then(|| questions(self.broker));
        if session.is_none() && questions.is_none() {
            return;
        }
        let update =
            Update { session, questions, last_ticket: self.broker.gate.last_id(), last_seq: self.events.last_seq };
        let appended = rmp_serde::to_vec_named(&update).map(|bytes| journals.state.append(0, &bytes));
        if appended.is_err() || !journals.state.is_whole() || journals.state.is_overgrown() {
            self.checkpoint_or_say_why_not();
        }
    }

    fn checkpoint_or_say_why_not(&mut self) {
        let problem = self.checkpoint(Reader::AfterCrash, FORMAT_WITH_RECORDS).err();
        self.broker.session.set_problem("state", problem.as_ref().map(|error| error.message.as_str()));
    }

    fn checkpoint(&mut self, reader: Reader, format: u8) -> Result<()> {
        let Some(Journals { state: journal, .. }) = &mut self.state.journals else { return Ok(()) };
        let ((answers, unanswered), session) = (questions(self.broker), self.broker.session.saved(reader));
        let (last_ticket, last_seq) = (self.broker.gate.last_id(), self.events.last_seq);
        let written =
            write_in_format(journal, format, &Checkpoint { session, last_ticket, last_seq, answers, unanswered });
        journal.trim();
        written.map_err(|error| {
            Error::failed(format!(
                "the layout would not survive this server: cannot copy it ({error}); see `ulimit -f`"
            ))
        })
    }

    /// Fails if the next server would not find the session.
    pub fn check_can_hand_over(&mut self) -> Result<()> {
        self.checkpoint(Reader::AfterCrash, FORMAT_WITH_RECORDS)
    }

    /// Nobody can answer a request across a restart, so those that wait are denied. Agents' calls are spared, because
    /// their hooks put them to the next server, unless the hook has gone.
    pub fn withdraw_questions(&mut self) {
        let is_spared = |open: &Open| matches!(open.request.kind, Kind::AgentCall { .. }) && !open.is_kept();
        let doomed = self.broker.gate.requests().filter(|(_, open)| open.question().is_some() && !is_spared(open));
        let doomed = doomed.map(|(id, open)| (id, open.actor.principal().runs_in().filter(|_| open.is_kept())));
        for (id, kept_in) in doomed.collect::<Vec<_>>() {
            self.broker.queue().withdraw(id, Error::denied(format!("{UNANSWERED}, so nothing was done; try again")));
            if let Some(pane) = kept_in {
                self.broker.session.reports().alert(pane, "a request lapsed when the server was restarted");
            }
        }
    }
}

impl Core {
    /// The process must end before the lock is let go.
    pub fn hand_over(&mut self) {
        self.broker.session.feed_what_was_read();
        self.settle();
        // No record will follow, so an earlier version can take the session back.
        if let Err(error) = self.journal().checkpoint(Reader::AfterRestart, FORMAT) {
            tracing::error!("{error}");
        }
    }
}

fn questions(broker: &Broker) -> (Transient, Vec<Record>) {
    let asking = broker.gate.requests().filter(|(_, open)| open.was_asked);
    let closing = asking.map(|(id, open)| open.record(id, Outcome::Withdrawn).because(UNANSWERED));
    (broker.gate.rights.answers.transient(), closing.collect())
}
