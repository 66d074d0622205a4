//! Rights that a stored grant gives without naming them, because they had no names of their own when it was written.
//!
//! Hearing an event used to include sending it, a command could be started with any variable, and plugins called each
//! other through events. Invariant: nothing is implied that the grant did not allow then, or that is not asked for now.

use super::privileges;
use lockpane_gate::{Capability, ENV_PREFIX, Grant, Mode, SEND_PREFIX, SERVE_PREFIX, Scope};

/// Adds to `granted` each `send:` and `env:` name in `asked` that it used to include.
pub fn with_split_rights(capability: Capability, granted: &[String], asked: &Scope) -> Vec<String> {
    let held = Scope { panes: None, names: granted.to_vec() };
    let was_included = |name: &&String| match capability {
        Capability::Events => name.strip_prefix(SEND_PREFIX).is_some_and(|event| held.covers_name(event)),
        Capability::Process => name.starts_with(ENV_PREFIX) && !granted.is_empty(),
        _ => false,
    };
    granted
        .iter()
        .chain(asked.names.iter().filter(was_included).filter(|name| !granted.contains(name)))
        .cloned()
        .collect()
}

/// Returns what a list of names stands for in a bundled plugin's grant, unless the list is said to be exact.
pub fn for_bundled(capability: Capability, granted: &[String], asked: &Scope) -> Vec<String> {
    let mut names = with_split_rights(capability, &privileges::with_implied(capability, granted, asked), asked);
    // git used to run its hooks itself. These commands only confine those.
    if capability == Capability::Process && granted.iter().any(|name| name == "git") {
        names.extend(
            asked
                .names
                .iter()
                .filter(|name| name.starts_with("lockpane __git-hooks ") && !granted.contains(name))
                .cloned(),
        );
    }
    names
}

/// Returns the `services` grant of a bundled plugin for which only an `events` grant is written down. A service takes
/// the place of the event of its name, so it is withheld if that was. `names` is `None` if they were not narrowed.
pub fn services(mode: Mode, names: Option<&[String]>, asked: &Scope) -> Grant {
    let events = names.map(|names| Scope { panes: None, names: names.to_vec() });
    let was_allowed = |name: &&String| {
        events.as_ref().is_none_or(|events| events.covers_name(name.strip_prefix(SERVE_PREFIX).unwrap_or(name)))
    };
    let kept: Vec<String> = asked.names.iter().filter(was_allowed).cloned().collect();
    let (mode, names) = if kept.is_empty() { (Mode::Never, asked.names.clone()) } else { (mode, kept) };
    Grant { capability: Capability::Services, scope: Scope { panes: None, names }, mode }
}
