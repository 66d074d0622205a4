//! The gate decides who may do what, and does nothing else.
//!
//! An [`Action`] says what it needs. The gate holds that against the caller's rights, then puts anything that would run
//! to the policy plugins, and asks the person if either has doubts. Its yes is a [`Permit`], which holds the action.
//!
//! Invariants: whatever goes wrong on the way denies or asks, and a permit is given only once its record is in the
//! audit log. No I/O happens here and no clock is read. Facts come in as arguments, and work goes out as [`Effect`]s.

mod action;
mod agreement;
mod answers;
mod approval;
mod caller;
mod capability;
mod effect;
mod facts;
mod gate;
mod habits;
mod machine_policy;
mod permit;
mod plugins;
mod privilege;
mod queue;
mod record;
mod recorder;
mod repeats;
mod request;
mod review;
mod rights;
mod saving;
#[cfg(test)]
mod tests;

pub use action::{ASK, Action, CONNECT, Need, SERVE, Use};
pub use answers::{Answers, Lifetime, Remembered, Rule, Transient};
pub use approval::{Answer, Choice, NewRules, Question, not_waiting};
pub use caller::{Actor, Caller, Delegate, LentRights, Person, Subject};
pub use capability::{Capability, Grant, Mode, PaneScope, SERVE_PREFIX, Scope};
pub use capability::{ENV_PREFIX, EXACT_PREFIX, SEND_PREFIX};
pub use effect::Effect;
pub use facts::{Facts, Opener, PaneFacts, PaneId, TabId, WorkspaceId};
pub use gate::{Admission, Gate};
pub use habits::{Habits, Objected};
pub use machine_policy::{MachinePolicy, PolicyFile};
pub use permit::{Clearance, Permit, Submitted};
pub use plugins::{Enrolled, Enrolment, Standing};
pub use privilege::Privilege;
pub use queue::{Line, Observation, Queue};
pub use record::{Judged, Outcome, Record};
pub use request::{Kind, Logged, Open, Request};
pub use review::{Case, Entity, Judgement, MAX_REASON_CHARS, Verdict};
pub use rights::{Decision, Rights};
pub use saving::Reversible;
