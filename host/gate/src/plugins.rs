//! What the gate knows of each enabled plugin.

use std::collections::{BTreeSet, HashMap};

use crate::{Caller, Capability, Grant, Mode, PaneId, Scope, Subject};

/// A plugin as it is known before it is compiled.
#[derive(Clone, Debug)]
pub struct Enrolment {
    pub name: String,
    /// This is `bundled`, or the file's digest.
    pub origin: String,
    pub grants: Vec<Grant>,
    /// A policy plugin has the actions here that its manifest asks to judge, whether or not they are granted.
    pub judges: Option<Scope>,
    /// It takes a snapshot before each of an agent's calls, for as long as it is granted to.
    pub saves: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// An instance is on its way, and mail waits for it.
    Starting,
    Running,
    /// It is missing, cannot be loaded, or is waiting to be started again after a trap.
    Failed,
}

pub struct Enrolled {
    pub origin: String,
    pub standing: Standing,
    /// The present instance, or the next one.
    pub caller: Caller,
    /// The panes that the person ran it in, with their occupants at the time.
    pub invoked: HashMap<PaneId, u64>,
    /// The capabilities set to `ask` that the person has allowed until the grants next change.
    pub approved: BTreeSet<Capability>,
    /// Some of its config files have never been read, so its `allow` counts as `ask`.
    pub lacks_rules: bool,
    /// Why it cannot start, and how to mend that.
    pub obstacle: Option<String>,
    /// The variables that it has had expanded in its `files` grant, each with its value, the latest first.
    pub expanded: Vec<(String, String)>,
    pub(crate) saves: bool,
    grants: Vec<Grant>,
    judges: Option<Scope>,
}

impl Enrolled {
    pub(crate) fn new(Enrolment { name, origin, grants, judges, saves }: Enrolment) -> Self {
        let (caller, standing) = (Caller::new(Subject::Plugin(name.into()), None), Standing::Starting);
        let (invoked, approved, lacks_rules, obstacle, expanded) = Default::default();
        Self { origin, standing, caller, invoked, approved, lacks_rules, obstacle, expanded, saves, grants, judges }
    }

    /// A grant that is set to `never` counts as none.
    pub fn grant(&self, capability: Capability) -> Option<&Grant> {
        self.grants.iter().find(|grant| grant.capability == capability && grant.mode != Mode::Never)
    }

    pub fn judges(&self, action: &str) -> bool {
        self.judges.as_ref().is_some_and(|scope| scope.covers_name(action))
    }

    pub fn is_reachable(&self) -> bool {
        self.standing != Standing::Failed
    }

    /// Returns the capabilities that it has lost some of, or `None` if nothing has changed.
    pub fn set_grants(&mut self, grants: Vec<Grant>) -> Option<BTreeSet<Capability>> {
        let old = (self.grants != grants).then(|| std::mem::replace(&mut self.grants, grants))?;
        let is_lost = |grant: &&Grant| grant.mode != Mode::Never && !self.grants.contains(grant);
        let lost: BTreeSet<Capability> = old.iter().filter(is_lost).map(|grant| grant.capability).collect();
        self.approved.retain(|capability| !lost.contains(capability));
        Some(lost)
    }

    /// Gives the next instance a caller of its own, and returns the one that has ended.
    pub fn end_instance(&mut self, standing: Standing) -> Caller {
        self.standing = standing;
        let next = Caller::new(self.caller.subject().clone(), None);
        std::mem::replace(&mut self.caller, next)
    }
}
