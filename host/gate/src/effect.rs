//! The work that the gate's decisions leave for others.

use std::sync::Arc;

use lockpane_base::error::Error;

use crate::{Case, Clearance, Judgement, Record};

#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Write this to the audit log, in order, and report back with [`crate::Gate::recorded`].
    Record { number: u64, record: Record },
    /// The request's turn has come. Work out what it would run, and report back with [`crate::Queue::prepared`].
    Prepare { request: u64, attempt: u64 },
    /// Put a case to a policy plugin, which answers through [`crate::Queue::hear`].
    Judge { plugin: String, number: u64, case: Arc<Case> },
    /// Have a plugin save the project before an agent's call. It answers through [`crate::Queue::release`].
    Save { plugin: String, number: u64, request: u64 },
    /// The request is now before the person.
    Asked { request: u64 },
    /// The request is no longer before the person.
    QuestionClosed { request: u64 },
    /// Carry the request out. `warning` is a policy's doubt about a suggestion, which the person has yet to see.
    CarryOut { clearance: Clearance, warning: Option<String> },
    /// A dry run has ended with this judgement.
    Judged { request: u64, judgement: Judgement, is_recoverable: bool },
    /// The request has ended, and nothing is to be done.
    Refused { request: u64, error: Error },
}
