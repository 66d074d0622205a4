//! The first question about any action: do the caller's grants cover it?
//!
//! Invariant: this is asked on every call and at every step of a request, so a revoked grant stops working at once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use lockpane_base::error::{Cause, Error};

use crate::{Action, Actor, Answers, Caller, Capability, Case, Delegate, Enrolled, Enrolment, Facts, Judgement};
use crate::{
    MachinePolicy, Mode, Need, Opener, PaneFacts, PaneId, PaneScope, Privilege, Rule, Scope, Subject, Verdict,
};

/// The variants run from most to least permissive. Each but the first has its reason.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    Allowed,
    Ask(String),
    Denied(String),
}

impl Decision {
    pub fn denial(self) -> Option<String> {
        if let Self::Denied(why) = self { Some(why) } else { None }
    }
}

/// Everything that gives or takes away a right.
#[derive(Default)]
pub struct Rights {
    /// No grant, remembered answer or yes from the person overrides it.
    pub machine_policy: Arc<MachinePolicy>,
    /// What the config lets a pane do beyond itself and the panes that it opened.
    pub panes: BTreeMap<Capability, Mode>,
    /// A request that nobody answers in this time is denied.
    pub time_to_answer: Duration,
    pub answers: Answers,
    pub habits: crate::Habits,
    plugins: BTreeMap<String, Enrolled>,
}

impl Rights {
    pub fn enrol(&mut self, enrolment: Enrolment) {
        self.plugins.insert(enrolment.name.clone(), Enrolled::new(enrolment));
    }

    pub fn dismiss(&mut self, name: &str) {
        self.plugins.remove(name);
    }

    pub fn plugins(&self) -> &BTreeMap<String, Enrolled> {
        &self.plugins
    }

    pub fn plugin_mut(&mut self, name: &str) -> Option<&mut Enrolled> {
        self.plugins.get_mut(name)
    }

    pub fn forget_pane(&mut self, pane: PaneId) {
        self.plugins.values_mut().for_each(|plugin| _ = plugin.invoked.remove(&pane));
    }

    /// The scope of a plugin's grant, if that is set to `always` or `ask`.
    pub fn granted_scope(&self, plugin: &Caller, capability: Capability) -> Option<&Scope> {
        let Subject::Plugin(name) = plugin.subject() else { return None };
        Some(&self.plugins.get(&**name)?.grant(capability)?.scope)
    }

    /// Returns what a plugin holds the capability's privilege for. It counts only while the grant that names it is held.
    pub fn privileged(&self, plugin: &str, capability: Capability) -> impl Iterator<Item = &str> {
        let grant = self.plugins.get(plugin).and_then(|plugin| plugin.grant(capability));
        Privilege::of(capability).zip(grant).into_iter().flat_map(|(privilege, grant)| privilege.targets(&grant.scope))
    }

    /// Returns the starts of the commands that the acting plugin answers for. It cannot answer for what a caller asks
    /// of it, unless it starts a process to which the person has agreed.
    pub fn vouched(&self, actor: &Actor, capability: Capability) -> Vec<String> {
        let has_agreed = |caller: &Caller| capability == Capability::Process && caller.has_persons_agreement();
        let plugin = actor.plugin().filter(|_| actor.for_caller.as_ref().is_none_or(has_agreed));
        plugin.into_iter().flat_map(|plugin| self.privileged(plugin, capability)).map(String::from).collect()
    }

    /// The strictest decision for any party about any of the action's needs.
    pub fn decide(&self, actor: &Actor, action: &impl Action, facts: &dyn Facts) -> Decision {
        self.decide_needs(actor, &action.needs(), facts)
    }

    pub(crate) fn decide_needs(&self, actor: &Actor, needs: &[Need], facts: &dyn Facts) -> Decision {
        let each = needs.iter().map(|need| self.decide_need(actor, need, facts));
        each.max().unwrap_or_else(|| Decision::Denied("the request names nothing that could be allowed".into()))
    }

    pub(crate) fn decide_need(&self, actor: &Actor, need: &Need, facts: &dyn Facts) -> Decision {
        let target = need.pane().and_then(|pane| facts.pane_facts(pane));
        // What lies outside the session depends on the plugin's grants alone, whoever it works for.
        let counts = |party: &&Caller| {
            need.capability().is_none_or(Capability::is_scoped_by_pane) || **party == actor.caller || party.is_gone()
        };
        let is_cleared = actor.for_caller.as_ref().is_some_and(|handle| handle.is_cleared_for(need));
        let each =
            actor.parties().filter(counts).map(|party| match self.decide_for(party, need, target.as_ref(), facts) {
                Decision::Ask(_) if is_cleared && *party != actor.caller => Decision::Allowed,
                decision => decision,
            });
        each.max().unwrap_or_else(|| Decision::Denied("nobody is asking".into()))
    }

    /// The error for needs that have been denied, with what stands behind the denial.
    pub fn refusal(&self, actor: &Actor, needs: &[Need], why: String) -> Error {
        let is_forbidden =
            |party: &Caller| needs.iter().any(|need| self.machine_denies(party.subject(), need).is_some());
        Error::denied(why).because(match () {
            () if actor.parties().any(is_forbidden) => Cause::Policy,
            () if actor.parties().any(Caller::is_gone) => Cause::Withdrawn,
            () => Cause::NotGranted,
        })
    }

    /// Decides for one party. `target` describes the pane in `need`, if that exists.
    pub fn decide_for(&self, party: &Caller, need: &Need, target: Option<&PaneFacts>, facts: &dyn Facts) -> Decision {
        if let Some(why) = self.machine_denies(party.subject(), need) {
            return Decision::Denied(why);
        }
        let decision = match party.subject() {
            _ if party.is_gone() => Decision::Denied(format!("{} has gone", party.name())),
            Subject::Person if *need == Need::PersonAtPrompt && party.is_typed() => Decision::Ask(
                "it widens trust, answers a request or ends the session, which takes a key that no pane can press"
                    .into(),
            ),
            Subject::Person => Decision::Allowed,
            Subject::Pane(pane) => self.for_pane(*pane, party.sandbox(), need, target, facts),
            Subject::Plugin(name) => self.for_plugin(name, need, target, facts),
            Subject::Program(holder) => self.for_program(holder, need, target, facts),
            Subject::Stranger => Decision::Denied(
                "this process was started inside a lockpane session but is in none of this session's panes; \
                 run the command from one of them, or from a terminal outside lockpane"
                    .into(),
            ),
        };
        let is_remembered =
            || need.capability().is_some() && self.answers.covers(&self.grant_rule(party.subject(), need), facts);
        match decision {
            Decision::Ask(_) if is_remembered() => Decision::Allowed,
            decision => decision,
        }
    }

    /// This is false if any party that `caller` stands for is refused the capability, whatever it is aimed at.
    pub fn may_use(&self, caller: &Caller, capability: Capability, facts: &dyn Facts) -> bool {
        let may = |party: &Caller| self.decide_for(party, &Need::Any(capability), None, facts).denial().is_none();
        caller.with_those_behind().all(|party| match party.subject() {
            Subject::Program(holder) => holder
                .rights()
                .is_some_and(|rights| rights.capabilities.contains(&capability) && may(&holder.lender) && may(party)),
            _ => may(party),
        })
    }

    fn for_pane(
        &self,
        caller: PaneId,
        sandbox: Option<&(dyn std::any::Any + Send + Sync)>,
        need: &Need,
        target: Option<&PaneFacts>,
        facts: &dyn Facts,
    ) -> Decision {
        use Capability::*;
        if !facts.is_open(caller) {
            return Decision::Denied(format!("pane {caller} has closed"));
        }
        let Some(capability) = need.capability() else {
            return Decision::Ask("only you can do this, and the request came from inside a pane".into());
        };
        // A confined job has no part in what its pane has opened, or has shown, outside the sandbox.
        let is_own = target.is_some_and(|it| {
            it.opener == Opener::Pane(caller) && sandbox.is_none_or(|sandbox| facts.is_confined_like(it.id, sandbox))
        });
        let is_itself = need.pane() == Some(caller);
        let by_default = match (capability, need) {
            (Workspace | Events, _) | (PaneControl, Need::Any(_)) => true,
            // A card is itself a question to the person, and what an agent is told of a pane takes `pane-read`.
            (PaneSuggest | Assistant, _) => true,
            // It is better to report that a pane does not exist than to ask about it.
            (_, Need::Pane(..)) if target.is_none() => true,
            (PaneRead, Need::Pane(..)) if sandbox.is_some() => is_own,
            (PaneRead | Status, Need::Pane(..)) => is_itself || is_own,
            // Typing into itself would let an agent answer its own dialog.
            (PaneInput | PaneControl, Need::Pane(..)) => is_own,
            _ => false,
        };
        let verb = capability.done_to_a_pane();
        match self.panes.get(&capability) {
            Some(Mode::Never) => Decision::Denied(format!("config.toml sets `{capability}` to `never` for panes")),
            // Another pane's shell is a way out of confinement, so no blanket yes covers it.
            Some(Mode::Always) if sandbox.is_none() && !facts.is_confined(caller) => Decision::Allowed,
            _ if by_default => Decision::Allowed,
            _ if is_itself => Decision::Ask(format!("a program may {verb} its own pane only if you say so")),
            _ => Decision::Ask(format!("it would {verb} a pane that it did not open")),
        }
    }

    fn for_plugin(&self, name: &str, need: &Need, target: Option<&PaneFacts>, facts: &dyn Facts) -> Decision {
        let Some(capability) = need.capability() else {
            return Decision::Denied("only the person can do this".into());
        };
        let Some((plugin, grant)) = self.plugins.get(name).and_then(|plugin| Some((plugin, plugin.grant(capability)?)))
        else {
            return Decision::Denied(format!(
                "{name} has no {capability} grant; give it with `lockpane plugin grant {name} {capability}`"
            ));
        };
        let outside = |what: &dyn std::fmt::Display, covered: &str| {
            Decision::Denied(format!("{what} is outside {name}'s {capability} grant, which covers {covered}"))
        };
        match (need, grant.scope.panes) {
            (Need::Pane(_, pane), scope) if !scope.is_some_and(|scope| covers(plugin, scope, target, facts)) => {
                outside(&format_args!("pane {pane}"), scope.map_or("no panes", PaneScope::in_plain_words))
            }
            (Need::Named(_, wanted), _) if grant.scope.names.is_empty() => {
                outside(&format_args!("`{wanted}`"), "no names")
            }
            (Need::Named(_, wanted), _) if !grant.scope.covers(capability, wanted) => {
                outside(&format_args!("`{wanted}`"), &grant.scope.names.join(", "))
            }
            _ if grant.mode == Mode::Always || plugin.approved.contains(&capability) => Decision::Allowed,
            _ => Decision::Ask(format!("you chose to be asked before {name} can {}", capability.in_plain_words())),
        }
    }

    /// A program never has more than the plugin that lent it rights has at this moment.
    fn for_program(&self, holder: &Delegate, need: &Need, target: Option<&PaneFacts>, facts: &dyn Facts) -> Decision {
        let (who, plugin) = (&holder.label, &holder.plugin);
        let Some(rights) = holder.rights() else {
            return Decision::Denied(format!("the rights that {plugin} gave to {who} have ended"));
        };
        let capability = match need {
            // Any known caller may list panes, because each pane is checked again before it is returned.
            Need::Any(Capability::Workspace) => return Decision::Allowed,
            _ => need.capability().filter(|capability| rights.capabilities.contains(capability)),
        };
        let own_tab = rights.pane.filter(|&pane| facts.is_open(pane)).and_then(|pane| facts.pane_facts(pane));
        let own = match (capability, target) {
            (None, _) => Decision::Denied(format!("{plugin} has not given {who} the right to {}", need.action())),
            (Some(Capability::PaneControl), _) => Decision::Ask(format!("{who} would open or change a pane")),
            (Some(Capability::Workspace), _) | (_, None) => Decision::Allowed,
            (_, Some(target)) if own_tab.is_some_and(|own| own.tab == target.tab) => Decision::Allowed,
            (Some(capability), _) => {
                Decision::Ask(format!("{who} would {} a pane outside its own tab", capability.done_to_a_pane()))
            }
        };
        own.max(self.decide_for(&holder.lender, need, target, facts))
    }

    /// The person's own rights are not capabilities, so they are never capped.
    pub fn machine_denies(&self, subject: &Subject, need: &Need) -> Option<String> {
        let policy = &self.machine_policy;
        let as_holder = |name: &str| policy.why_not_holder(need.capability()?, name, self.origin_of(name));
        match subject {
            Subject::Plugin(name) => policy.why_not_plugin(name, self.origin_of(name)).or_else(|| as_holder(name)),
            Subject::Program(holder) => as_holder(&holder.plugin),
            Subject::Pane(_) => policy.why_not_capability(need.capability()?),
            Subject::Person | Subject::Stranger => None,
        }
    }

    /// A required plugin that has been removed or stripped denies, since asking would let the person do without it.
    pub(crate) fn machine_judges(&self, case: &Case, facts: &dyn Facts) -> Option<Judgement> {
        let policy = &self.machine_policy;
        let unmet = |(name, why): (&str, String)| match self.plugins.get(name) {
            None => Some(format!("{why}, which is missing or forbidden")),
            Some(plugin) if plugin.judges(&case.action) && !self.may_judge(plugin, case, facts) => {
                Some(format!("{why}, which lacks its policy grant"))
            }
            Some(_) => None,
        };
        let as_agent = || policy.why_not_agent(&case.subject.id).filter(|_| case.subject.kind == "agent");
        let as_host = || if case.action == crate::CONNECT { policy.why_not_host(&case.resource.id) } else { None };
        let reason = policy
            .why_closed()
            .or_else(as_agent)
            .or_else(as_host)
            .or_else(|| policy.required_plugins().find_map(unmet))?;
        Some(Judgement { verdict: Verdict::Deny, reason, rule: Some("machine-policy".into()), plugin: None })
    }

    pub(crate) fn may_judge(&self, plugin: &Enrolled, case: &Case, facts: &dyn Facts) -> bool {
        let need = Need::Named(Capability::Policy, case.action.clone());
        self.decide_for(&plugin.caller, &need, None, facts) == Decision::Allowed
    }

    pub(crate) fn grant_rule(&self, subject: &Subject, need: &Need) -> Rule {
        let (action, resource) = (need.action().into(), Some(need.resource()));
        Rule { subject: self.lasting_name(subject), action, resource, cwd: None }
    }

    pub(crate) fn case_rule(&self, subject: &Subject, case: &Case) -> Rule {
        let (resource, cwd) = (Some(case.resource.id.clone()), Some(case.cwd().to_owned()));
        Rule { subject: self.lasting_name(subject), action: case.action.clone(), resource, cwd }
    }

    /// A plugin's name is followed by its origin, so that no plugin inherits an answer by taking a name.
    fn lasting_name(&self, subject: &Subject) -> String {
        match subject {
            Subject::Plugin(name) => format!("{subject}@{}", self.origin_of(name)),
            Subject::Program(holder) => format!("{subject}@{}", self.origin_of(&holder.plugin)),
            _ => subject.to_string(),
        }
    }

    fn origin_of(&self, plugin: &str) -> &str {
        self.plugins.get(plugin).map_or("", |plugin| &plugin.origin)
    }
}

/// A plugin's own panes are in every scope.
fn covers(plugin: &Enrolled, scope: PaneScope, target: Option<&PaneFacts>, facts: &dyn Facts) -> bool {
    let Some(pane) = target else { return scope == PaneScope::All };
    let working_workspace = || facts.workspace_of(facts.working_tab()?);
    pane.opener == plugin.caller.subject().as_opener()
        || match scope {
            PaneScope::Own => false,
            PaneScope::Invoked => plugin.invoked.get(&pane.id) == Some(&pane.occupant),
            PaneScope::Agents => pane.holds_agent,
            PaneScope::Tab => facts.working_tab() == Some(pane.tab),
            PaneScope::Workspace => facts.workspace_of(pane.tab).is_some_and(|its| working_workspace() == Some(its)),
            PaneScope::All => true,
        }
}
