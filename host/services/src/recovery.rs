//! Keeps the session where the next server will find it, and takes it over from the last.
//!
//! Invariant: whatever a caller has been told is in the journals before the gate's lock is released. Requests are
//! not: one that was undecided dies with its server, and its number is never given out again.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Notify;

use super::access::Access;
use super::answers::Transient;
use super::requests::{Draft, Request, Stage};
use super::{Actor, Capability, Gate, Judgement, Need, Outcome, Record, Ticket, Verdict};
use lockpane_base::error::{Error, Result};
use lockpane_session::keeper::{Caution, Greeting, Journal};
use lockpane_session::{PaneId, Reader, Saved};
use lockpane_term::Terminal;

const STATE_SLOT: u32 = 0;
const EVENTS_SLOT: u32 = 1;
const BUFFERS_SLOT: u32 = 2;

const FORMAT: u8 = 1;

const UNANSWERED: &str = "lockpane's server was replaced before anyone answered";

#[derive(Serialize, Deserialize)]
struct State {
    session: Saved,
    last_ticket: u64,
    last_seq: u64,
    answers: Transient,
    /// For each request that is before the person, the record that closes it if this server goes.
    #[serde(default)]
    unanswered: Vec<Record>,
}

/// Exists once the server is ready. Until then, another may have to start from the same journals.
pub(super) struct Keeping {
    state: Journal,
    /// The session's chrome revision when `state` was written.
    revision: Option<u64>,
    buffers: Journal,
    latest_buffer: Option<Arc<str>>,
}

pub(super) fn write_checkpoint(journal: &mut Journal, value: &impl Serialize) -> io::Result<()> {
    journal.checkpoint(FORMAT, |out| rmp_serde::encode::write_named(out, value).map_err(io::Error::other))
}

pub(super) fn read_checkpoint<T: DeserializeOwned>(journal: &Journal) -> Result<Option<T>> {
    let read = journal.read_checkpoint().map(|(format, bytes)| match format {
        ..=FORMAT => rmp_serde::from_read(bytes).map_err(|error| error.to_string()),
        _ => Err("a newer lockpane wrote it".to_owned()),
    });
    read.transpose().map_err(|why| Error::failed(format!("cannot read the session's state: {why}")))
}

impl Gate {
    pub fn greeting(&self) -> &Greeting {
        self.session.greeting()
    }

    /// The memory that the journals take. No process maps it, so it is in no process's figures.
    pub fn journal_bytes(&self) -> u64 {
        self.session.memory().bytes()
    }

    /// Notified when what [`Self::saved_for_reboot`] gives, or a history that is to be saved, may have changed.
    pub fn unsaved(&self) -> Arc<Notify> {
        self.session.unsaved.clone()
    }

    pub fn saved_for_reboot(&self) -> (Saved, Option<std::time::Instant>) {
        self.session.saved_for_reboot()
    }

    /// For saving only: a copy of a pane's emulator, unless it is still at `revision`.
    pub fn history_to_save(&self, pane: PaneId, revision: Option<u64>) -> Option<Terminal> {
        let terminal = &self.session.pane(pane).ok()?.terminal;
        (Some(terminal.revision()) != revision).then(|| terminal.clone())
    }

    pub fn problems_under(&self, prefix: &str) -> Vec<String> {
        self.session.problems_under(prefix).map(str::to_owned).collect()
    }

    pub fn take_over(&mut self) -> Result<()> {
        match self.take_over_state() {
            // With nothing else left to try, the programs matter more than their layout.
            Err(error) if self.greeting().caution == Caution::SkipScreens => tracing::error!("{error}"),
            taken => taken?,
        }
        let problem = self.greeting().crash_loop.as_ref().map(|why| {
            let log = self.paths().server_log(self.session_name());
            format!("{why}, so only bundled plugins run until `lockpane restart-server`; see {}", log.display())
        });
        self.session.set_problem("crash-loop", problem.as_deref());
        self.session.adopt_strays()
    }

    fn take_over_state(&mut self) -> Result<()> {
        let memory = self.session.memory().clone();
        let Some(state) = read_checkpoint::<State>(&memory.journal(STATE_SLOT))? else { return Ok(()) };
        self.requests.last_id = state.last_ticket;
        self.events.take_over(&memory.journal(EVENTS_SLOT), state.last_seq);
        self.answers.take_over(state.answers);
        let buffers: Vec<Arc<str>> = read_checkpoint(&memory.journal(BUFFERS_SLOT)).ok().flatten().unwrap_or_default();
        buffers.into_iter().rev().for_each(|text| self.session.add_paste_buffer(text));
        self.session.take_over(state.session)?;
        self.requests.orphaned = state.unanswered;
        Ok(())
    }

    /// For the first server of a keeper.
    pub fn bring_back(&mut self, saved: Option<Saved>, history: impl FnMut(PaneId) -> Option<Terminal>) {
        self.session.release_strays();
        if let Some(saved) = saved.filter(|saved| saved.pane_ids().next().is_some()) {
            self.session.bring_back(saved, history);
        }
    }

    /// The plugins must have been enrolled.
    pub fn declare_ready(&mut self) -> Result<()> {
        self.session.panes().for_each(|pane| pane.note_secrets());
        let reporters = self.session.panes().flat_map(|pane| pane.status.plugins()).map(str::to_owned);
        for gone in reporters.filter(|name| !self.plugins.contains_key(name)).collect::<Vec<_>>() {
            self.withdraw_status(&gone);
            self.session.unmark_gated(&gone);
        }
        // A binary on trial must leave the state as the one before can read it. The first has no such duty, and must
        // not be ready with no state.
        if !self.greeting().has_served {
            self.begin_keeping();
        }
        self.session.declare_ready()?;
        for record in std::mem::take(&mut self.requests.orphaned) {
            self.session.announce("approval.settled", serde_json::json!({ "id": record.request }));
            let _ = self.audit(record);
        }
        self.begin_keeping();
        Ok(())
    }

    fn begin_keeping(&mut self) {
        let memory = self.session.memory();
        let [state, events, buffers] = [STATE_SLOT, EVENTS_SLOT, BUFFERS_SLOT].map(|slot| memory.journal(slot));
        self.events.keep_in(events);
        self.keeping = Some(Keeping { state, revision: None, buffers, latest_buffer: None });
        self.keep();
    }

    /// Writes the session's state if it has changed. Whatever is worth keeping also redraws the chrome.
    pub(super) fn keep(&mut self) {
        let Some(keeping) = self.keeping.as_mut().filter(|_| !std::thread::panicking()) else { return };
        let latest = self.session.paste_buffers().next();
        if latest.map(Arc::as_ptr) != keeping.latest_buffer.as_ref().map(Arc::as_ptr) {
            keeping.latest_buffer = latest.cloned();
            let _ = write_checkpoint(&mut keeping.buffers, &self.session.paste_buffers().collect::<Vec<_>>());
            keeping.buffers.trim();
        }
        if keeping.revision.replace(self.session.chrome_revision()) != Some(self.session.chrome_revision()) {
            let problem = self.write_state(Reader::AfterCrash).err();
            self.session.set_problem("state", problem.as_ref().map(|error| error.message.as_str()));
            self.session.unsaved.notify_one();
        }
    }

    fn write_state(&mut self, reader: Reader) -> Result<()> {
        let state = State {
            session: self.session.saved(reader),
            last_ticket: self.requests.last_id,
            last_seq: self.last_seq(),
            answers: self.answers.transient(),
            unanswered: self.asking().map(|(id, it)| it.record(id, Outcome::Withdrawn).because(UNANSWERED)).collect(),
        };
        let written = self.keeping.as_mut().map_or(Ok(()), |keeping| write_checkpoint(&mut keeping.state, &state));
        written.map_err(|error| {
            Error::failed(format!(
                "the layout would not survive this server: cannot copy it ({error}); see `ulimit -f`"
            ))
        })
    }

    fn asking(&self) -> impl Iterator<Item = (u64, &Request)> {
        let asking = self.requests.open.iter().filter(|(_, request)| matches!(request.stage, Stage::Asking(_)));
        asking.map(|(&id, request)| (id, request))
    }

    /// The person must have allowed it. Nobody can answer a request across the gap, so those that wait are denied,
    /// apart from agents' calls, whose hooks put them to the next server.
    pub fn prepare_restart(&mut self, binary: PathBuf) -> Result<()> {
        self.write_state(Reader::AfterCrash)?;
        self.session.name_next_server(binary)?;
        let is_intent = |request: &Request| matches!(request.draft.needs[..], [Need::Named(Capability::Policy, _)]);
        for id in self.asking().filter(|(_, request)| !is_intent(request)).map(|(id, _)| id).collect::<Vec<_>>() {
            self.end(id, Outcome::Withdrawn, Error::denied(format!("{UNANSWERED}, so nothing was done; try again")));
        }
        Ok(())
    }

    /// The process must end before the lock is released.
    pub fn hand_over(&mut self) {
        self.session.feed_what_was_read();
        self.settle();
        if let Err(error) = self.write_state(Reader::AfterRestart) {
            tracing::error!("{error}");
        }
    }

    /// Puts each waiting agent's command to the policies. [`Self::resume`] takes each outcome.
    pub fn judge_resumes(&mut self) -> Vec<(PaneId, Result<Ticket>)> {
        let held = self.session.panes().filter(|pane| pane.held_resume().is_some()).map(|pane| pane.id);
        let held: Vec<PaneId> = held.collect();
        let judge = |pane| {
            let ticket =
                self.resume_draft(pane).and_then(|(actor, draft)| self.submit(&actor, draft, |_| Ok(Value::Null)));
            (pane, ticket)
        };
        held.into_iter().map(judge).collect()
    }

    /// Starts the agent if it was allowed and that can be audited, and otherwise leaves it waiting for a key.
    pub fn resume(&mut self, pane: PaneId, judged: Result<Value>) {
        let start = || {
            let judgement: Judgement = serde_json::from_value(judged?).map_err(|it| Error::failed(it.to_string()))?;
            let (actor, draft) = self.resume_draft(pane)?;
            let record = |outcome| Record { pane: Some(pane.0), ..draft.record(&actor, outcome) };
            if judgement.verdict != Verdict::Allow {
                let _ = self.audit(record(Outcome::Denied).because(&judgement.reason));
                return Err(Error::denied(judgement.reason));
            }
            self.audit(record(Outcome::Allowed))?;
            self.session.respawn(pane)
        };
        if let Err(error) = start() {
            self.session.leave_waiting(pane, Some(&error.message));
        }
    }

    fn resume_draft(&self, pane: PaneId) -> Result<(Actor, Draft)> {
        let held = self.session.pane(pane)?.held_resume();
        let (resume, launch) = held.ok_or_else(|| Error::not_found("it has been started already"))?;
        let (name, need) = (&resume.plugin, Need::Any(Capability::Status));
        let actor = self.plugins.get(name).map(|plugin| Actor::from(&plugin.caller));
        let actor = actor.filter(|actor| self.access(actor, &need) == Access::Allowed).ok_or_else(|| {
            Error::denied(format!("{name}, which gave this command, is no longer enabled with the status grant"))
        })?;
        if !resume.is_plain {
            return Err(Error::denied(format!("{name} gave a command that differs from what was running")));
        }
        let cases = Vec::from_iter(self.launch_case(&actor, &launch));
        let line = cases.first().map(|case| case.resource.id.clone()).unwrap_or_default();
        Ok((actor, Draft { cases, dry_run: true, ..Draft::new("resume-agent", line, vec![need]) }))
    }
}
