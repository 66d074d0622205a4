//! The kept events' journal, by which a listener carries on across servers with nothing missed or doubled.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Published, State};
use crate::journal::{read_checkpoint, write_checkpoint};
use lockpane_gate::{Gate, Subject};
use lockpane_session::keeper::Journal;
use lockpane_session::{EventKind, PaneFacts};

/// An event as a listener on the socket sees it.
#[derive(Serialize, Deserialize)]
struct Kept {
    seq: u64,
    pane: Option<PaneFacts>,
    name: String,
    data: Value,
    holds_pane_text: bool,
    sender: Option<String>,
}

impl From<&Published> for Kept {
    fn from(event: &Published) -> Self {
        Self {
            seq: event.seq,
            pane: event.pane.clone(),
            name: event.kind.name().into_owned(),
            data: event.kind.data(),
            holds_pane_text: event.kind.holds_pane_text(),
            sender: event.sender.as_ref().map(|sender| sender.subject().to_string()),
        }
    }
}

impl Kept {
    fn into_event(self, gate: &Gate) -> Published {
        let Self { seq, pane, name, data, holds_pane_text, sender } = self;
        let kind = match name.strip_prefix("osc.").and_then(|code| code.parse().ok()) {
            Some(code) => EventKind::Osc { code, payload: data["payload"].as_str().unwrap_or_default().into() },
            None if name == "agent.state" => EventKind::AgentChanged {
                agent: data["agent"].as_str().map(Into::into),
                state: data["state"].as_str().and_then(|state| state.parse().ok()),
            },
            // A listener needs no right to read the pane in order to receive a custom event.
            None => EventKind::Custom { name, data: if holds_pane_text { Value::Null } else { data } },
        };
        let subject = |sender: String| match sender.split_once(':') {
            Some(("pane", id)) => id.parse().map_or(Subject::Stranger, Subject::Pane),
            Some(("plugin", name)) => Subject::Plugin(name.into()),
            _ if sender == Subject::Person.kind() => Subject::Person,
            _ => Subject::Stranger,
        };
        Published { seq, pane, kind, sender: sender.map(|sender| gate.caller(subject(sender), None)) }
    }
}

impl State {
    /// If the journal stops short of `least_seq`, listeners are told of a gap.
    pub fn take_over(&mut self, journal: &Journal, least_seq: u64, gate: &Gate) {
        let earlier: Vec<Kept> = read_checkpoint(journal).ok().flatten().unwrap_or_default();
        let later = journal.records().map_while(|(_, bytes)| rmp_serde::from_slice::<Kept>(&bytes).ok());
        for event in earlier.into_iter().chain(later) {
            self.last_seq = event.seq;
            self.keep(Arc::new(event.into_event(gate)));
        }
        if self.last_seq < least_seq {
            self.last_seq = least_seq;
            self.kept.clear();
        }
    }

    pub fn keep_in(&mut self, journal: Journal) {
        self.journal = Some(journal);
        self.checkpoint();
    }

    /// Journals the event that was kept last.
    pub fn record_latest(&mut self) {
        let Some((journal, event)) = self.journal.as_mut().zip(self.kept.back()) else { return };
        journal.append(0, &rmp_serde::to_vec_named(&Kept::from(&**event)).expect("an event is plain data"));
        if journal.is_overgrown() {
            self.checkpoint();
        }
    }

    fn checkpoint(&mut self) {
        let Some(journal) = &mut self.journal else { return };
        let _ = write_checkpoint(journal, &self.kept.iter().map(|event| Kept::from(&**event)).collect::<Vec<_>>());
        journal.trim();
    }
}
