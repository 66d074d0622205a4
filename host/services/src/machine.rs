//! Holds requests against the machine's policy. No grant, remembered answer or yes from the person overrides it.

use std::sync::Arc;

use super::access::Access;
use super::{Actor, Capability, Case, Gate, Judgement, Need, Record, Subject, Verdict};
use lockpane_base::error::Result;
use lockpane_session::Launch;
use lockpane_system::config::MachinePolicy;

impl Gate {
    pub fn machine_policy(&self) -> &Arc<MachinePolicy> {
        self.session.machine_policy()
    }

    pub fn set_machine_policy(&mut self, policy: MachinePolicy) {
        if policy == **self.machine_policy() {
            return;
        }
        if self.session.has_begun() {
            let summary = Some(policy.summary().join("; ")).filter(|summary| !summary.is_empty());
            let _ = self.audit(Record::noted("machine-policy", summary.as_deref().unwrap_or("no restrictions")));
        }
        self.session.set_problem("machine-policy", policy.why_closed().as_deref());
        self.session.set_machine_policy(policy);
        self.audit.forget_routine();
        self.requests.stirred = true;
        self.show_forbidden_agents();
    }

    /// The person's own rights are not capabilities, so they are never capped.
    pub(super) fn machine_denies(&self, subject: &Subject, need: &Need) -> Option<String> {
        let policy = self.machine_policy();
        let by_capability = || policy.why_not_capability(need.capability()?);
        match subject {
            Subject::Plugin(name) => policy
                .why_not_plugin(name, self.plugins.get(&**name).map_or("", |it| &it.origin))
                .or_else(by_capability),
            Subject::Pane(_) | Subject::Program(_) => by_capability(),
            Subject::Person | Subject::Stranger => None,
        }
    }

    /// A required plugin that has been removed or stripped denies, since asking would let the person do without it.
    pub(super) fn machine_judges(&self, case: &Case) -> Option<Judgement> {
        let policy = self.machine_policy();
        let need = Need::Named(Capability::Policy, case.action.clone());
        let unmet = |(name, why): (&str, String)| match self.plugins.get(name) {
            None => Some(format!("{why}, which is missing or forbidden")),
            Some(plugin)
                if plugin.judges(&case.action) && self.access_of(&plugin.caller, &need, None) != Access::Allowed =>
            {
                Some(format!("{why}, which lacks its policy grant"))
            }
            Some(_) => None,
        };
        let as_agent = || policy.why_not_agent(&case.subject.id).filter(|_| case.subject.kind == "agent");
        let reason = policy.why_closed().or_else(as_agent).or_else(|| policy.required_plugins().find_map(unmet))?;
        Some(Judgement { verdict: Verdict::Deny, reason, rule: Some("machine-policy".into()), plugin: None })
    }

    /// The session would refuse it too, but only after the person had been asked, and with no record.
    pub(super) fn admit_launch(&mut self, actor: &Actor, launch: &Launch) -> Result<()> {
        match self.machine_policy().why_not_launch(&launch.command) {
            Some(why) => Err(self.refuse(actor, "open-pane", &shell_words::join(&launch.command), why)),
            None => Ok(()),
        }
    }

    /// One that was typed into a shell cannot be stopped, only pointed out.
    pub(super) fn show_forbidden_agents(&mut self) {
        let policy = self.machine_policy();
        let found = self.session.panes().filter(|_| policy.why_closed().is_none()).find_map(|pane| {
            let why = pane.status.reports().iter().find_map(|filed| policy.why_not_agent(&filed.report.agent))?;
            Some(format!("pane {} runs a forbidden agent: {why}", pane.id))
        });
        if let Some(problem) = found.as_ref().filter(|problem| self.session.problems().all(|shown| shown != *problem)) {
            let _ = self.audit_once(Record::noted("forbidden-agent", problem));
        }
        self.session.set_problem("machine-agent", found.as_deref());
    }
}
