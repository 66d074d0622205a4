//! The record of what was decided.
//!
//! Invariant: what cannot be recorded is not done, unless the person does it; and no text reaches the log unmasked.

mod entry;
mod head;
mod query;
mod reader;
mod repeats;
mod typed;
mod writer;

use std::time::Instant;

use serde::{Deserialize, Serialize};

pub use entry::Entry;
pub use query::Query;
pub use reader::{AuditLog, Damage, Survey};
pub use writer::AuditWriter;

use super::{Actor, Caller, Gate, Need, Subject};
use lockpane_base::error::{Error, Result};
use lockpane_system::config::Paths;

/// The subject of what lockpane itself notices.
const HOST: &str = "lockpane";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[derive(Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Outcome {
    Allowed,
    Denied,
    /// Put to the person. A later record with the same `request` says how it ended.
    Asked,
    Approved,
    TimedOut,
    /// Its caller, grant or pane went before it was decided.
    Withdrawn,
    /// Not a decision, but something that lockpane noticed.
    Noted,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Record {
    pub subject: String,
    /// The plugin that acted for the subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    pub action: String,
    pub resource: String,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pane: Option<u32>,
    /// The approval's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<u64>,
    /// For input that ends a line begun by earlier input: the whole line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
    /// How often this has happened, once not every time is recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub times: Option<u64>,
}

impl Record {
    pub fn new(actor: &Actor, action: &str, resource: &str, outcome: Outcome) -> Self {
        let principal = actor.principal();
        Self {
            subject: principal.subject().to_string(),
            via: (*principal != actor.caller).then(|| actor.caller.subject().to_string()),
            action: action.to_owned(),
            resource: resource.to_owned(),
            outcome,
            reason: None,
            pane: None,
            request: None,
            line: None,
            times: None,
        }
    }

    pub fn by_person(action: &str, resource: &str, outcome: Outcome) -> Self {
        Self::new(&(&Caller::new(Subject::Person, None)).into(), action, resource, outcome)
    }

    pub fn noted(action: &str, resource: &str) -> Self {
        Self { subject: HOST.into(), ..Self::by_person(action, resource, Outcome::Noted) }
    }

    pub(super) fn of(actor: &Actor, need: &Need, outcome: Outcome) -> Self {
        Self { pane: need.pane().map(|pane| pane.0), ..Self::new(actor, need.action(), &need.resource(), outcome) }
    }

    pub fn because(self, reason: &str) -> Self {
        Self { reason: Some(reason.to_owned()).filter(|reason| !reason.is_empty()), ..self }
    }
}

/// What the log holds in place of a request's own resource.
#[derive(Clone, Debug, Default)]
pub(super) struct Logged {
    pub resource: String,
    pub line: Option<String>,
}

pub(super) struct Audit {
    writer: AuditWriter,
    repeats: repeats::Repeats,
    trails: typed::Trails,
}

impl Audit {
    pub fn new(paths: &Paths, session: &str) -> Self {
        let writer = AuditWriter::new(paths, session);
        Self { writer, repeats: Default::default(), trails: Default::default() }
    }

    /// After a grant changes, the next call of each kind is news again.
    pub fn forget_routine(&mut self) {
        self.repeats.forget();
    }
}

impl Gate {
    /// A right that was changed in a file. Who edited it cannot be known from here.
    pub fn audit_edit(&mut self, file: &str, change: &str) {
        let _ =
            self.audit(Record { subject: file.into(), ..Record::by_person("grant-changed", change, Outcome::Allowed) });
    }

    /// What cannot be recorded must not be done.
    pub fn audit(&mut self, record: Record) -> Result<()> {
        let request = record.request.map(|id| format!(", as request {id}")).unwrap_or_default();
        tracing::debug!("{} by {}: {}{request}", record.action, record.subject, record.outcome);
        let written = self.audit.writer.append(record).map_err(|error| {
            Error::denied(format!("{error}; until it can be written, plugins and panes are allowed nothing new"))
        });
        self.session.set_problem("audit", written.as_ref().err().map(|error| error.message.as_str()));
        self.show_audit_damage();
        written
    }

    /// Looks at the end of the log without writing to it.
    pub fn check_audit_log(&mut self) {
        self.audit.writer.look();
        self.show_audit_damage();
    }

    /// For calls that a subject repeats many times a second, such as reading a screen.
    pub(super) fn audit_once(&mut self, record: Record) -> Result<()> {
        let key = self.audit.repeats.key(&record);
        if let Some(record) = self.audit.repeats.worth_writing(key, record, Instant::now()) {
            self.audit(record)?;
        }
        self.audit.repeats.count(key);
        Ok(())
    }

    fn show_audit_damage(&mut self) {
        let problem = "the audit log is damaged; see `lockpane audit verify`";
        self.session.set_problem("audit-damage", self.audit.writer.is_damaged().then_some(problem));
    }
}

#[cfg(test)]
mod tests;
