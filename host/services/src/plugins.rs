//! What the gate knows of each enabled plugin: its grants, its mailbox and whether it is running.
//!
//! Invariant: what a plugin has put in the session lasts no longer than its instance or the grant that allowed it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::access::Access;
use super::requests::Draft;
use super::{Actor, Caller, Capability, Filter, Gate, Grant, Mail, Mailbox, Mode, Need, Scope, Subject};
use lockpane_session::{Opener, PaneId};

/// These are used by the host calling the plugin, so under `ask` the person is asked once, when it starts.
const STANDING_CAPABILITIES: [Capability; 4] =
    [Capability::Events, Capability::Ui, Capability::Commands, Capability::Policy];

/// A plugin as it is known before it is compiled.
#[derive(Clone, Debug)]
pub struct Enrolment {
    pub name: String,
    /// `bundled`, or the file's digest.
    pub origin: String,
    pub grants: Vec<Grant>,
    /// If it is a policy plugin: the actions that its manifest asks to judge, granted or not.
    pub judges: Option<Scope>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// An instance is on its way, and mail waits for it.
    Starting,
    Running,
    /// Missing, unloadable or backing off after a trap.
    Failed,
}

pub(super) struct Enrolled {
    pub origin: String,
    pub standing: Standing,
    /// The present instance, or the next one.
    pub caller: Caller,
    pub mailbox: Arc<Mailbox>,
    pub filter: Filter,
    /// The panes that the person ran it in, and their occupants at the time.
    pub invoked: HashMap<PaneId, u64>,
    /// Standing capabilities set to `ask` that the person has allowed until the grants next change.
    pub approved: BTreeSet<Capability>,
    /// Some of its config files have never been read, so its `allow` counts as `ask`.
    pub lacks_rules: bool,
    grants: Vec<Grant>,
    judges: Option<Scope>,
}

impl Enrolled {
    pub fn grant(&self, capability: Capability) -> Option<&Grant> {
        self.grants.iter().find(|grant| grant.capability == capability && grant.mode != Mode::Never)
    }

    pub fn judges(&self, action: &str) -> bool {
        self.judges.as_ref().is_some_and(|scope| scope.covers_name(action))
    }

    pub fn is_reachable(&self) -> bool {
        self.standing != Standing::Failed
    }
}

impl Gate {
    /// Registers an enabled plugin as starting, in place of any other of its name.
    pub fn enrol(&mut self, Enrolment { name, origin, grants, judges }: Enrolment) -> Arc<Mailbox> {
        self.dismiss(&name);
        let mailbox = Arc::new(Mailbox::default());
        let enrolled = Enrolled {
            origin,
            standing: Standing::Starting,
            caller: Caller::new(Subject::Plugin(name.as_str().into()), None),
            mailbox: mailbox.clone(),
            filter: Filter::everything(),
            invoked: HashMap::new(),
            approved: BTreeSet::new(),
            lacks_rules: false,
            grants,
            judges,
        };
        self.plugins.insert(name, enrolled);
        self.update_osc_codes();
        mailbox
    }

    /// `origins` has every installed plugin by name, enabled or not. Call it before enrolling any of them.
    pub fn note_installed(&mut self, origins: &BTreeMap<&str, String>) {
        self.session.disown_strays(origins);
    }

    pub(super) fn origin_of(&self, opener: &Opener) -> Option<String> {
        let Opener::Plugin(name) = opener else { return None };
        self.plugins.get(&**name).map(|plugin| plugin.origin.clone())
    }

    /// The person has disabled or removed it.
    pub fn dismiss(&mut self, name: &str) {
        self.instance_ended(name, Standing::Failed);
        self.plugins.remove(name);
        self.update_osc_codes();
    }

    /// Call before the instance's first export. Every call that it makes to the gate passes the returned caller.
    pub fn instance_started(&mut self, name: &str) -> Option<Caller> {
        let plugin = self.plugins.get_mut(name)?;
        plugin.standing = Standing::Running;
        let caller = plugin.caller.clone();
        self.ask_for_standing_capabilities(&caller);
        self.session.redraw_chrome();
        Some(caller)
    }

    /// Also for a plugin that failed to load, and to say that a failed one is `Starting` again.
    pub fn instance_ended(&mut self, name: &str, standing: Standing) {
        let Some(plugin) = self.plugins.get_mut(name) else { return };
        let fresh = Caller::new(plugin.caller.subject().clone(), None);
        let old = std::mem::replace(&mut plugin.caller, fresh);
        (plugin.standing, plugin.filter) = (standing, Filter::everything());
        plugin.mailbox.retain(|_| false);
        self.hang_up(&old);
        self.give_up_on(name, "stopped before it answered");
        self.abandon_runs_by(name, "stopped before it finished");
        self.withdraw_status(name);
        self.withdraw_ui(name);
        self.session.unmark_gated(name);
    }

    /// Takes effect at once, and tells the plugin.
    pub fn set_grants(&mut self, name: &str, grants: Vec<Grant>) {
        let Some(plugin) = self.plugins.get_mut(name).filter(|plugin| plugin.grants != grants) else { return };
        let old = std::mem::replace(&mut plugin.grants, grants);
        let is_lost = |grant: &&Grant| grant.mode != Mode::Never && !plugin.grants.contains(grant);
        let lost: BTreeSet<Capability> = old.iter().filter(is_lost).map(|grant| grant.capability).collect();
        plugin.approved.retain(|capability| !lost.contains(capability));
        let (caller, mailbox, is_running) =
            (plugin.caller.clone(), plugin.mailbox.clone(), plugin.standing == Standing::Running);
        let lacks = |gate: &Self, capability| gate.access_of(&caller, &Need::Any(capability), None) != Access::Allowed;

        // A report rests on what its plugin could see, so any loss ends it. The plugin can make it again.
        if lost.iter().any(|capability| capability.is_scoped_by_pane()) {
            self.withdraw_status(name);
        }
        if lacks(self, Capability::Ui) {
            self.withdraw_ui(name);
        }
        if lost.contains(&Capability::Commands) {
            self.abandon_runs_by(name, "lost its commands grant");
        }
        if lost.contains(&Capability::Policy) {
            self.give_up_on(name, "lost its policy grant");
            self.session.unmark_gated(name);
        }
        mailbox.retain(|mail| match mail {
            Mail::Event(event) => self.may_hear(&caller, event),
            Mail::Judge { .. } => !lost.contains(&Capability::Policy),
            Mail::Run { .. } | Mail::Stdin { .. } => !lost.contains(&Capability::Commands),
            Mail::Ask { .. } | Mail::Reply { .. } => !lacks(self, Capability::Assistant),
            Mail::GrantsChanged => false,
            _ => true,
        });
        self.audit.forget_routine();
        self.answers.forget_refusals();
        self.requests.stirred = true;
        self.update_osc_codes();
        if is_running {
            mailbox.post(Mail::GrantsChanged);
            self.ask_for_standing_capabilities(&caller);
        }
    }

    pub fn set_lacks_rules(&mut self, name: &str, lacks_rules: bool) {
        if let Some(plugin) = self.plugins.get_mut(name) {
            plugin.lacks_rules = lacks_rules;
        }
    }

    /// The channel closes once the plugin has handled all that has fallen due, or has stopped.
    pub fn post_marker(&mut self, _: &super::Person, name: &str) -> tokio::sync::mpsc::Receiver<()> {
        self.session.tick(std::time::Instant::now());
        self.settle();
        let (marker, passed) = tokio::sync::mpsc::channel(1);
        if let Some(plugin) = self.plugins.get(name).filter(|plugin| plugin.is_reachable()) {
            plugin.mailbox.post(Mail::Marker(marker));
        }
        passed
    }

    /// The scope of a plugin's grant, if it is `always` or `ask`.
    pub fn granted_scope(&self, plugin: &Caller, capability: Capability) -> Option<&Scope> {
        Some(&self.plugins.get(Actor::from(plugin).plugin()?)?.grant(capability)?.scope)
    }

    fn ask_for_standing_capabilities(&mut self, caller: &Caller) {
        let actor = Actor::from(caller);
        let serves = self.granted_scope(caller, Capability::Assistant).is_some_and(|it| it.covers_name(super::SERVE));
        for capability in STANDING_CAPABILITIES.into_iter().chain(serves.then_some(Capability::Assistant)) {
            let need = Need::Any(capability);
            if matches!(self.access(&actor, &need), Access::Ask(_)) {
                let name = caller.subject().id();
                let draft = Draft::new(need.action(), need.resource(), vec![need]).shared();
                let _ = self.submit(&actor, draft, move |gate| {
                    if let Some(plugin) = gate.plugins.get_mut(&name) {
                        plugin.approved.insert(capability);
                        plugin.mailbox.post(Mail::GrantsChanged);
                    }
                    Ok(Value::Null)
                });
            }
        }
    }

    fn update_osc_codes(&mut self) {
        let names = self
            .plugins
            .values()
            .filter_map(|plugin| plugin.grant(Capability::Events))
            .flat_map(|grant| &grant.scope.names);
        let codes: BTreeSet<u32> = names.filter_map(|name| name.strip_prefix("osc.")?.parse().ok()).collect();
        self.session.listen_for_osc(codes.into_iter().collect());
    }
}
