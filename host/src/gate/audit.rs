//! The record of what was decided.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Actor, Caller, Gate, Need, Subject};
use crate::error::Result;

/// How many distinct routine calls are remembered, to record each only once.
const MAX_REMEMBERED: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Allowed,
    Denied,
    /// Put to the person. A later record with the same `request` says how it ended.
    Asked,
    Approved,
    TimedOut,
    /// Its caller, grant or pane went before it was decided.
    Withdrawn,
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
        }
    }

    pub fn by_person(action: &str, resource: &str, outcome: Outcome) -> Self {
        Self::new(&(&Caller::new(Subject::Person, None)).into(), action, resource, outcome)
    }

    pub(super) fn of(actor: &Actor, need: &Need, outcome: Outcome) -> Self {
        Self { pane: need.pane().map(|pane| pane.0), ..Self::new(actor, need.action(), &need.resource(), outcome) }
    }

    pub fn because(self, reason: &str) -> Self {
        Self { reason: Some(reason.to_owned()).filter(|reason| !reason.is_empty()), ..self }
    }
}

#[derive(Default)]
pub(super) struct Audit {
    routine: HashSet<Record>,
}

impl Audit {
    /// After a grant changes, the next call of each kind is news again.
    pub fn forget_routine(&mut self) {
        self.routine.clear();
    }
}

impl Gate {
    /// What cannot be recorded must not be done.
    pub fn audit(&mut self, record: Record) -> Result<()> {
        tracing::info!(record.subject, record.action, outcome = ?record.outcome, record.request, "decided");
        Ok(())
    }

    /// For calls that a subject repeats many times a second, such as reading a screen.
    pub(super) fn audit_once(&mut self, record: Record) -> Result<()> {
        if self.audit.routine.contains(&record) {
            return Ok(());
        }
        self.audit(record.clone())?;
        if self.audit.routine.len() == MAX_REMEMBERED {
            self.audit.forget_routine();
        }
        self.audit.routine.insert(record);
        Ok(())
    }
}
