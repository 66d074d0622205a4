//! Everything that a socket caller or a plugin can do to a session, each put to the gate first.
//!
//! [`Shared`] is the lock around the [`Core`]. The core is a `Broker`, which holds the gate and the session, and a
//! number of services. Each service owns its state and can reach the broker, but not another service.
//!
//! Invariant: nothing under the lock uses a disk or waits for another process. A method of [`Shared`] may, between
//! its holds of the lock, so the server calls those from another thread. What cannot be decided at once is a [`Ticket`].

mod approvals;
mod audit;
mod background;
mod broker;
mod calls;
mod cards;
mod commands;
mod core;
mod effects;
mod events;
mod identity;
mod input;
mod journal;
mod launchers;
mod mailbox;
mod panes;
mod plugins;
mod policy;
mod questions;
mod settings;
mod shared;
mod snapshots;
mod ticket;

pub use lockpane_gate::{
    Actor, Answer, Caller, Case, Choice, Enrolment, Entity, Judgement, LentRights, Outcome, Permit, Person,
};
pub use lockpane_gate::{Record, Remembered, Reversible, Standing, Subject, Use, Verdict};

pub use self::approvals::{Approval, Waiting};
pub use self::audit::{AuditLog, AuditWriter, Damage, Entry, Query, Survey};
pub use self::background::Receipt;
pub use self::cards::{Card, CardChoice, CardEnding, Content, Indicator};
pub use self::commands::{Invocation, Run, RunOutput, Start};
pub use self::core::Core;
pub use self::events::{CustomEvent, Filter, Published};
pub use self::identity::{enclosing_keepers, enclosing_session, enclosing_socket};
pub use self::input::prompt_turn::PromptTurn;
pub use self::input::prompts::{EARLIER_TURN_PATIENCE, Entered};
pub use self::mailbox::{Mail, Mailbox};
pub use self::panes::follow::{Following, Output};
pub use self::panes::listing::{AgentInfo, Geometry, PaneInfo, TabInfo, WorkspaceInfo};
pub use self::panes::read::{CommandOutput, Page, Readable, Screen};
pub use self::panes::styled::{Span, StyledRow};
pub use self::panes::terminals::TerminalState;
pub use self::plugins::outside::{GrantedPath, follows_panes};
pub use self::plugins::processes::ProcessStart;
pub use self::plugins::secrets::SecretQuestion;
pub use self::plugins::suggestions::Suggestion;
pub use self::plugins::tokens::{TOKEN_VARIABLE, Token};
pub use self::policy::Intent;
pub use self::policy::inspect::Inspection;
pub use self::policy::needed_folders::{require_folder, watch_inherited_folders};
pub use self::questions::{Asked, Question};
pub use self::shared::{DueWork, Shared};
pub use self::snapshots::{Snapshots, ToolCall, tidy_snapshots};
pub use self::ticket::{Refusal, Ticket};
