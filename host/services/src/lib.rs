//! The gate: the only way to the session, for socket callers and plugins alike.
//!
//! Invariant: a side effect happens after the decision that allows it, and whatever goes wrong on the way there
//! denies or asks. Grants come first, then the policy plugins for anything that would run, then the person.
//! Nothing here blocks: what cannot be decided at once becomes a [`Ticket`].

mod access;
mod answer_digest;
mod answers;
mod approvals;
mod audit;
mod caller;
mod cards;
mod confinement;
mod control;
mod event_journal;
mod events;
mod hosted;
mod identity;
mod machine;
mod mailbox;
mod outside;
mod panels;
mod place;
mod plugins;
mod policy;
mod privileges;
mod processes;
mod prompt_pace;
mod prompt_turn;
mod prompts;
mod questions;
mod read;
mod recovery;
mod reports;
mod requests;
mod roaming_grants;
mod runs;
mod search_path;
mod shared;
mod suggestions;
mod tokens;
mod turns;
mod typing;

use std::collections::BTreeMap;

pub use access::{Need, Refusal};
pub use answers::Remembered;
pub use approvals::{Answer, Approval, Choice, Waiting, asks_for};
pub use audit::{AuditLog, AuditWriter, Damage, Entry, Outcome, Query, Record, Survey};
pub use caller::{Actor, Caller, Person, Subject};
pub use cards::{Card, CardChoice, Content, Indicator};
pub use control::Change;
pub use events::{Filter, Published};
pub use identity::{Lineage, enclosing_keepers, enclosing_session, enclosing_socket};
pub use mailbox::{Mail, Mailbox};
pub use outside::GrantedPath;
pub use plugins::{Enrolment, Standing};
pub use policy::{Case, Entity, Intent, Judgement, Verdict};
pub use processes::ProcessPermit;
pub use prompt_pace::{EARLIER_TURN_PATIENCE, Submitted};
pub use prompt_turn::PromptTurn;
pub use questions::{ASK, Question, SERVE};
pub use read::{AgentInfo, CommandOutput, Page, PaneInfo, Readable, Screen, TabInfo, WorkspaceInfo};
pub use requests::Ticket;
pub use runs::{Invocation, Run, RunOutput};
pub use shared::{Chores, Shared};
pub use suggestions::Suggestion;
pub use tokens::{Delegate, Rights, TOKEN_VARIABLE, Token};

pub use lockpane_gate::{Capability, Grant, Mode, PaneScope, Scope};
use lockpane_session::Session;

pub struct Gate {
    session: Session,
    plugins: BTreeMap<String, plugins::Enrolled>,
    /// The installed plugins, enabled or not, whose manifests say that they detect agents.
    detectors: Vec<String>,
    requests: requests::Requests,
    passes: Vec<access::Pass>,
    pasted: Vec<prompts::Pasted>,
    prompt_queues: prompt_pace::PromptQueues,
    prompt_places: prompt_turn::Places,
    /// Who raised each recent notice, and when.
    notices: Vec<(Subject, std::time::Instant)>,
    answers: answers::Answers,
    events: events::Stream,
    runs: runs::Runs,
    processes: processes::Processes,
    questions: questions::Questions,
    cards: cards::Cards,
    audit: audit::Audit,
    turns: turns::Turns,
    chores: shared::Pending,
    keeping: Option<recovery::Keeping>,
    /// The latest, until the client that it is for takes it.
    suggestion: Option<(lockpane_session::ViewId, Suggestion)>,
}

impl Gate {
    pub fn new(session: Session) -> Self {
        let mut gate = Self {
            answers: answers::Answers::new(session.paths()),
            audit: audit::Audit::new(session.paths(), session.name()),
            session,
            plugins: BTreeMap::new(),
            detectors: Vec::new(),
            requests: Default::default(),
            passes: Vec::new(),
            pasted: Vec::new(),
            prompt_queues: Default::default(),
            prompt_places: Default::default(),
            notices: Vec::new(),
            events: Default::default(),
            runs: Default::default(),
            processes: Default::default(),
            questions: Default::default(),
            cards: Default::default(),
            chores: Default::default(),
            keeping: None,
            suggestion: None,
            turns: Default::default(),
        };
        gate.reload_answers();
        gate
    }

    /// The person's own actions are never judged, so the interface works on the session directly.
    pub fn lend(&mut self, _: &Person) -> &mut Session {
        &mut self.session
    }
}
