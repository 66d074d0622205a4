//! What the audit log is told about a decision.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Actor, Caller, Need, Subject, Verdict};

/// The subject of what lockpane itself notices.
const HOST: &str = "lockpane";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[derive(Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Outcome {
    Allowed,
    Denied,
    /// It was put to the person. A later record with the same `request` says how it ended.
    Asked,
    Approved,
    TimedOut,
    /// Its caller, grant or pane went before it was decided.
    Withdrawn,
    /// This is no decision, but something that lockpane noticed.
    Noted,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Record {
    pub subject: String,
    /// The plugin that acted for the subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    pub action: String,
    pub resource: Arc<str>,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pane: Option<u32>,
    /// The approval's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<u64>,
    /// The whole line, if this input ends one that earlier input began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
    /// How often this has happened, once not every time is recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub times: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judged: Option<Box<Judged>>,
}

/// What it takes to put an agent's call to the policies again, and what they said of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Judged {
    pub agent: String,
    pub cwd: String,
    /// Where the agent was started, if not there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_in: Option<String>,
    pub verdict: Verdict,
    /// The plugin and rule that asked, as `PLUGIN/RULE`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub objection: Option<String>,
}

impl Record {
    pub fn new(actor: &Actor, action: &str, resource: &str, outcome: Outcome) -> Self {
        let principal = actor.principal();
        Self {
            subject: principal.subject().to_string(),
            via: (*principal != actor.caller).then(|| actor.caller.subject().to_string()),
            action: action.to_owned(),
            resource: resource.into(),
            outcome,
            reason: None,
            pane: None,
            request: None,
            line: None,
            times: None,
            judged: None,
        }
    }

    pub fn by_person(action: &str, resource: &str, outcome: Outcome) -> Self {
        Self::new(&(&Caller::new(Subject::Person, None)).into(), action, resource, outcome)
    }

    pub fn noted(action: &str, resource: &str) -> Self {
        Self { subject: HOST.into(), ..Self::by_person(action, resource, Outcome::Noted) }
    }

    pub(crate) fn of(actor: &Actor, need: &Need, outcome: Outcome) -> Self {
        Self { pane: need.pane().map(|pane| pane.0), ..Self::new(actor, need.action(), &need.resource(), outcome) }
    }

    pub fn because(self, reason: &str) -> Self {
        Self { reason: Some(reason.to_owned()).filter(|reason| !reason.is_empty()), ..self }
    }

    /// Whether lockpane itself noticed it.
    pub fn is_hosts_own(&self) -> bool {
        self.subject == HOST
    }

    /// Nothing was done, and nobody was asked.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self.outcome, Outcome::Denied | Outcome::Withdrawn) && self.request.is_none()
    }
}
