//! Judge requests. Needs the `policy` capability.
//!
//! To put an agent's intended action to the gate, see [`Caller::submit`](crate::Caller::submit).
//!
//! ```no_run
//! use lockpane_sdk::PolicyHandler;
//! use lockpane_sdk::policy::{CaseId, Judgement, Request};
//! # struct NoDeploys;
//! # impl lockpane_sdk::Plugin for NoDeploys { fn start() -> Self { NoDeploys } }
//!
//! impl PolicyHandler for NoDeploys {
//!     fn judge(&mut self, _: CaseId, request: Request) -> Option<Judgement> {
//!         let deploys = request.resource.id.contains("deploy");
//!         Some(if deploys { Judgement::ask("This may deploy").with_rule("deploys") } else { Judgement::allow() })
//!     }
//! }
//! ```

use crate::Plugin;
use crate::bindings::host::policy as host;
use crate::bindings::policy_handler::exports::lockpane::plugin::policy_handler::Guest;
use crate::plugin::Exported;

pub use host::{CaseId, Entity, Intent, Judgement, Request, Verdict, decide, mark_hosted_gated, submit_hosted};

/// Has the gate wait this long from now for [`decide`], in place of 5 seconds, but never past a minute in all.
pub fn extend(case: CaseId, patience: std::time::Duration) -> crate::Result {
    host::extend(case, patience.as_millis().try_into().unwrap_or(u32::MAX))
}

impl Entity {
    /// One with no properties.
    pub fn new(kind: impl Into<String>, id: impl Into<String>) -> Self {
        Self { kind: kind.into(), id: id.into(), properties: "{}".into() }
    }
}

impl Judgement {
    /// No objection.
    pub fn allow() -> Self {
        Self { verdict: Verdict::Allow, reason: String::new(), rule: None }
    }

    /// The person decides, and is shown the reason.
    pub fn ask(reason: impl Into<String>) -> Self {
        Self { verdict: Verdict::Ask, reason: reason.into(), rule: None }
    }

    /// It does not run, and whoever asked is given the reason.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self { verdict: Verdict::Deny, reason: reason.into(), rule: None }
    }

    /// Names the rule, for `lockpane policy check`.
    pub fn with_rule(self, rule: impl Into<String>) -> Self {
        Self { rule: Some(rule.into()), ..self }
    }
}

/// While a policy plugin is enabled, nothing in its scope runs unless it, or the person, allows it.
pub trait PolicyHandler: Plugin {
    /// `None` puts the answer off until [`decide`]. A panic or a late answer counts as `ask`.
    fn judge(&mut self, case: CaseId, request: Request) -> Option<Judgement>;
}

impl<P: PolicyHandler> Guest for Exported<P> {
    fn judge(case: CaseId, request: Request) -> Option<Judgement> {
        Self::with(|plugin| plugin.judge(case, request))
    }
}
