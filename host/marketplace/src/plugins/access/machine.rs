//! What the machine's policy means for installed plugins. The user's files are left as they are, so lifting a
//! restriction brings back what they had chosen.

use crate::plugins::changes::install::revocation;
use crate::plugins::installed::library::{self, Entry};
use lockpane_gate::{Capability, Grant, Mode};
use lockpane_system::config::MachinePolicy;

/// Says why the plugin may not run: the machine's policy forbids it, or its registry has revoked this version.
pub fn why_forbidden(policy: &MachinePolicy, entry: &Entry) -> Option<String> {
    let name = entry.name();
    // The digest is checked too, so that `sha256:*` covers every plugin that is not bundled.
    let by_digest =
        || entry.file.as_ref().and_then(|_| policy.why_not_listed(name, &format!("sha256:{}", entry.digest)));
    let by_registry =
        || entry.source.as_ref()?.registry()?.why_forbidden(policy).map(|why| format!("{why}, which {name} is from"));
    policy.why_not_plugin(name, &entry.origin()).or_else(by_digest).or_else(by_registry).or_else(|| why_revoked(entry))
}

pub fn why_revoked(entry: &Entry) -> Option<String> {
    let why = revocation(entry.name(), &entry.manifest.version, entry.revoked.as_ref()?);
    Some(format!("{why}; `lockpane plugin info {}` lists its other versions", entry.name()))
}

/// A forbidden policy plugin stays enabled and does not start, so that forbidding it never lets more through.
pub fn bound(policy: &MachinePolicy, entries: Vec<Entry>) -> Vec<Entry> {
    let bind = |entry: Entry| {
        // What the policy requires or leaves is the bundled plugin, not one that has taken its name.
        let is_overruled = policy.why_required(entry.name()).is_some() || why_forbidden(policy, &entry).is_some();
        let bundled = (entry.source.is_some() && is_overruled).then(|| library::bundled_entry(entry.name())).flatten();
        let entry = bundled.map(|bundled| Entry { enabled: entry.enabled, ..bundled }).unwrap_or(entry);
        let is_wanted = entry.enabled || policy.why_required(entry.name()).is_some();
        Entry { enabled: is_wanted && (entry.judges || why_forbidden(policy, &entry).is_none()), ..entry }
    };
    entries.into_iter().map(bind).collect()
}

pub fn capped(policy: &MachinePolicy, entry: &Entry, mut grants: Vec<Grant>) -> Vec<Grant> {
    let is_forbidden = why_forbidden(policy, entry).is_some();
    for grant in grants.iter_mut().filter(|it| is_forbidden || why_not_holder(policy, entry, it.capability).is_some()) {
        grant.mode = Mode::Never;
    }
    grants
}

fn why_not_holder(policy: &MachinePolicy, entry: &Entry, capability: Capability) -> Option<String> {
    policy.why_not_holder(capability, entry.name(), &entry.origin())
}

/// A required plugin must judge all that it asks to.
pub(crate) fn why_not_grant(policy: &MachinePolicy, entry: &Entry, grant: &Grant) -> Option<String> {
    let Grant { capability, mode, ref scope } = *grant;
    let is_whole =
        mode == Mode::Always && entry.manifest.requests.get(&capability).is_some_and(|it| it.scope == *scope);
    let forbidden = why_forbidden(policy, entry).or_else(|| why_not_holder(policy, entry, capability));
    let required = policy.why_required(entry.name()).filter(|_| capability == Capability::Policy);
    forbidden.filter(|_| mode != Mode::Never).or(required.filter(|_| !is_whole))
}

/// Describes each way in which the machine's policy overrides the user's choices.
pub fn notes(policy: &MachinePolicy, entries: &[Entry]) -> Vec<String> {
    if let Some(why) = policy.why_closed() {
        return vec![why];
    }
    let mut notes: Vec<String> = policy
        .required_plugins()
        .map(
            |(name, why)| {
                if entries.iter().any(|entry| entry.name() == name) { why } else { why + ", which is not installed" }
            },
        )
        .collect();
    for entry in entries {
        let lacks = entry.manifest.requests.keys().filter_map(|&capability| why_not_holder(policy, entry, capability));
        match why_forbidden(policy, entry) {
            Some(why) => notes.push(why),
            None => notes.extend(lacks.map(|why| format!("{why}, which {} asks for", entry.name()))),
        }
    }
    notes
}

/// Reports a plugin that the policy requires and that is missing or forbidden.
pub fn problem(policy: &MachinePolicy, entries: &[Entry]) -> Option<String> {
    let is_there = |name: &str| entries.iter().any(|entry| entry.name() == name && entry.enabled);
    let (_, why) = policy.required_plugins().find(|(name, _)| !is_there(name) && policy.why_closed().is_none())?;
    Some(format!("{why}, which is missing or forbidden; until it is there, agents, panes and plugins can run nothing"))
}
