//! Each enabled plugin's standing with the gate, and the capabilities that reach outside the session.
//!
//! Invariant: what a plugin has put in the session lasts no longer than its instance or the grant that allowed it.

mod moved_folders;
pub mod outside;
pub mod processes;
mod roaming_grants;
pub mod secrets;
pub mod suggestions;
pub mod tokens;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lockpane_gate::{
    Actor, Caller, Capability, Decision, Enrolment, Grant, Need, Permit, Person, Request, SERVE, SERVE_PREFIX,
    Standing, Use,
};
use tokio::sync::mpsc;

use crate::broker::{Job, Payload};
use crate::events::may_hear;
use crate::launchers::update_wrappers;
use crate::{Core, Mail, Mailbox};

/// These are used by the host calling the plugin, so under `ask` the person is asked once, when it starts.
const STANDING_CAPABILITIES: [Capability; 5] =
    [Capability::Events, Capability::Ui, Capability::Commands, Capability::Policy, Capability::Launchers];

/// Starting or stopping a plugin concerns several services, so this borrows the whole core.
pub struct Plugins<'a>(pub(crate) &'a mut Core);

impl Plugins<'_> {
    /// Takes back whichever of the plugin's requests, cards, questions and calls has this number.
    pub fn withdraw(&mut self, plugin: &Caller, id: u64) {
        self.0.cards().withdraw(plugin, id);
        self.0.questions().withdraw(plugin, id);
        self.0.calls().withdraw(plugin, id);
        self.0.checks().withdraw(plugin, id);
    }

    /// Registers an enabled plugin as starting, in place of any other of its name.
    pub fn enrol(&mut self, enrolment: Enrolment) -> Arc<Mailbox> {
        self.dismiss(&enrolment.name);
        let mailbox = self.0.broker.mailboxes.entry(enrolment.name.clone()).or_default().clone();
        self.0.broker.gate.rights.enrol(enrolment);
        self.follow_grants();
        mailbox
    }

    /// `origins` has every installed plugin by name, enabled or not. Call this before enrolling any of them.
    pub fn note_installed(&mut self, origins: &BTreeMap<&str, String>) {
        self.0.broker.session.panes_mut().disown_strays(origins);
    }

    /// Call this when the person has disabled or removed the plugin.
    pub fn dismiss(&mut self, name: &str) {
        self.instance_ended(name, Standing::Failed);
        self.0.broker.gate.rights.dismiss(name);
        self.0.broker.gate.rights_withdrawn();
        self.0.broker.mailboxes.remove(name);
        self.follow_grants();
    }

    /// Call this before the instance's first export. Every call that it makes passes the returned caller.
    pub fn instance_started(&mut self, name: &str) -> Option<Caller> {
        let plugin = self.0.broker.gate.rights.plugin_mut(name)?;
        plugin.standing = Standing::Running;
        let caller = plugin.caller.clone();
        self.ask_for_standing_capabilities(&caller);
        self.0.broker.session.redraw_chrome();
        Some(caller)
    }

    /// This is also for a plugin that failed to load, and to say that a failed one is `Starting` again.
    pub fn instance_ended(&mut self, name: &str, standing: Standing) {
        let Some(old) = self.0.broker.gate.rights.plugin_mut(name).map(|plugin| plugin.end_instance(standing)) else {
            return;
        };
        self.0.broker.mailboxes[name].retain(|_| false);
        self.0.hang_up(&old);
        self.0.commands().abandon_runs_by(name, "stopped before it finished");
        self.stop_judging(name, "stopped before it answered");
        self.0.broker.session.reports().withdraw_all(name);
        self.0.broker.session.withdraw_panels(name);
        self.0.direct_keys().abandon(name);
    }

    /// Whoever is asked in a policy plugin's stead is told `why`. It holds until the plugin is enrolled again.
    pub fn note_obstacle(&mut self, name: &str, why: &str) {
        if let Some(plugin) = self.0.broker.gate.rights.plugin_mut(name) {
            plugin.obstacle = Some(why.into());
        }
    }

    /// Takes effect at once, and tells the plugin.
    pub fn set_grants(&mut self, name: &str, grants: Vec<Grant>) {
        let Some(plugin) = self.0.broker.gate.rights.plugin_mut(name) else { return };
        let Some(lost) = plugin.set_grants(grants) else { return };
        let (caller, is_running) = (plugin.caller.clone(), plugin.standing == Standing::Running);
        // A report depends on what its plugin could see, so losing any access to panes withdraws it. The plugin can
        // make it again.
        if lost.iter().any(|capability| capability.is_scoped_by_pane()) {
            self.0.broker.session.reports().withdraw_all(name);
        }
        if !self.0.broker.allows(&caller, &Need::Any(Capability::Ui)) {
            self.0.broker.session.withdraw_panels(name);
        }
        if lost.contains(&Capability::Ui) {
            let granted = self.0.broker.gate.rights.granted_scope(&caller, Capability::Ui);
            self.0.broker.session.withdraw_direct_keys(name, granted.map_or(&[], |scope| &scope.names));
            self.0.direct_keys().abandon(name);
        }
        if lost.contains(&Capability::PaneRead) {
            self.0.broker.session.wake_taps();
        }
        if lost.contains(&Capability::Commands) {
            self.0.commands().abandon_runs_by(name, "lost its commands grant");
        }
        if lost.contains(&Capability::Policy) {
            self.stop_judging(name, "lost its policy grant");
        }
        if lost.contains(&Capability::Snapshots) {
            self.0.broker.queue().give_up_on(name, None, "lost its snapshots grant");
        }
        let broker = &mut self.0.broker;
        broker.mailboxes[name].retain(|mail| match mail {
            Mail::Event(event) => may_hear(broker, &caller, event),
            Mail::Save { .. } => !lost.contains(&Capability::Snapshots),
            Mail::Judge { .. } => !lost.contains(&Capability::Policy),
            Mail::Run { .. } => !lost.contains(&Capability::Commands),
            Mail::Call { service, .. } => broker.allows(&caller, &Use::ServeCalls(service.clone())),
            Mail::Ask { .. } => broker.allows(&caller, &Need::Any(Capability::Assistant)),
            Mail::GrantsChanged => false,
            _ => true,
        });
        broker.gate.rights_changed();
        self.follow_grants();
        if is_running {
            self.0.broker.post(name, Mail::GrantsChanged);
            self.ask_for_standing_capabilities(&caller);
        }
    }

    pub fn set_lacks_rules(&mut self, name: &str, lacks_rules: bool) {
        if let Some(plugin) = self.0.broker.gate.rights.plugin_mut(name) {
            plugin.lacks_rules = lacks_rules;
        }
    }

    /// The channel closes once the plugin has handled all that has fallen due, or has stopped.
    pub fn post_marker(&mut self, _: &Person, name: &str) -> mpsc::Receiver<()> {
        self.0.tick();
        let (marker, passed) = mpsc::channel(1);
        if self.0.broker.gate.rights.plugins().get(name).is_some_and(|plugin| plugin.is_reachable()) {
            self.0.broker.post(name, Mail::Marker(marker));
        }
        passed
    }

    pub(crate) fn approve(&mut self, name: &str, permit: Permit<Need>) {
        if let Some(plugin) = self.0.broker.gate.rights.plugin_mut(name) {
            plugin.approved.extend(permit.into_action().capability());
            self.0.broker.post(name, Mail::GrantsChanged);
        }
    }

    fn stop_judging(&mut self, name: &str, trouble: &str) {
        self.0.broker.queue().give_up_on(name, None, trouble);
        self.0.broker.session.reports().unmark_gated(name);
    }

    fn ask_for_standing_capabilities(&mut self, caller: &Caller) {
        let (actor, broker) = (Actor::from(caller), &mut self.0.broker);
        let scope = |capability| broker.gate.rights.granted_scope(caller, capability);
        let served = [
            scope(Capability::Assistant).filter(|it| it.covers_name(SERVE)).map(|_| Capability::Assistant),
            scope(Capability::Services).and_then(|it| it.after(SERVE_PREFIX).next()).map(|_| Capability::Services),
        ];
        for need in STANDING_CAPABILITIES.into_iter().chain(served.into_iter().flatten()).map(Need::Any) {
            if let Decision::Ask(_) = broker.decide(&actor, &need) {
                let (request, approve) = (Request::for_grant(&need), |need| Job::Approve(caller.subject().id(), need));
                let _ = broker.submit(&actor, need, request, Payload::Nothing, approve);
            }
        }
    }

    /// Tells the session which programs to wrap, and which OSC codes to keep.
    fn follow_grants(&mut self) {
        update_wrappers(&mut self.0.broker);
        let grants = self.0.broker.gate.rights.plugins().values().filter_map(|plugin| plugin.grant(Capability::Events));
        let names = grants.flat_map(|grant| &grant.scope.names);
        let codes: BTreeSet<u32> = names.filter_map(|name| name.strip_prefix("osc.")?.parse().ok()).collect();
        self.0.broker.session.panes_mut().listen_for_osc(codes.into_iter().collect());
    }
}
