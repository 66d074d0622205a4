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

use crate::bindings::host::policy as host;
use crate::bindings::policy_handler::exports::lockpane::plugin::policy_handler::Guest;
use crate::plugin::{AsyncExported, Exported};
use crate::ticket::ticket;
use crate::{AsyncPlugin, Caller, PaneId, Plugin, Result, Ticket, executor, task};

pub use host::{
    AllowedBy, CaseId, Context, Entity, Intent, Judgement, Place, Request, RunsFirst, Sandbox, Starter, Typing,
    Verdict, decide, keep, mark_recoverable,
};

impl Caller {
    /// Has the policies, and if need be the person, decide on what the caller's agent is about to do.
    pub fn submit(&self, intent: &Intent) -> Ticket<AllowedBy> {
        ticket!(host::submit(intent, &host::Source::Caller(self)))
    }

    /// Shows that the agent in the caller's pane sends its actions to the gate.
    pub fn mark_gated(&self) -> Result {
        host::mark_gated(&host::Source::Caller(self), true)
    }

    /// Has the host pause the caller's agent whenever this folder, in which its hooks start, is missing.
    pub fn require_folder(&self, folder: &str) -> Result {
        host::require_folder(self, folder)
    }

    /// Takes that mark away, as when only a helper of the pane's agent has hooks.
    pub fn mark_ungated(&self) -> Result {
        host::mark_gated(&host::Source::Caller(self), false)
    }
}

/// [`Caller::submit`], for an agent that the plugin runs itself. A question shows at once while `beside` has the focus.
pub async fn submit_hosted(intent: &Intent, beside: Option<PaneId>) -> Result<AllowedBy> {
    ticket!(task::once_allowed(|| host::submit(intent, &host::Source::Hosted(beside))).await).await
}

/// [`Caller::mark_gated`], for such an agent that is shown in one of the plugin's own panes.
pub fn mark_hosted_gated(pane: PaneId, gated: bool) -> Result {
    host::mark_gated(&host::Source::Hosted(Some(pane)), gated)
}

/// Has the gate wait this long from now for [`decide`], in place of 5 seconds, but never past a minute in all.
pub fn extend(case: CaseId, patience: std::time::Duration) -> Result {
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

/// While a policy plugin is enabled, nothing in its scope runs unless it, or the person, allows it.
#[allow(async_fn_in_trait)]
pub trait AsyncPolicyHandler: AsyncPlugin {
    /// An error, a panic or an answer that takes over 5 seconds counts as `ask`. See [`extend`].
    async fn judge(&'static self, case: CaseId, request: Request) -> Result<Judgement>;
}

impl<P: PolicyHandler> Guest for Exported<P> {
    fn judge(case: CaseId, request: Request) -> Option<Judgement> {
        let judgement = P::with(|plugin| plugin.judge(case, request));
        executor::drive();
        judgement
    }
}

impl<P: AsyncPolicyHandler> Guest for AsyncExported<P> {
    fn judge(case: CaseId, request: Request) -> Option<Judgement> {
        crate::plugin::handle("judge", async move {
            let judged = P::get().judge(case, request).await;
            let failed = |error| Judgement::ask(format!("It could not be judged: {error}"));
            // The case may have been withdrawn meanwhile.
            decide(case, &judged.clone().unwrap_or_else(failed)).ok();
            judged.map(drop)
        });
        None
    }
}
