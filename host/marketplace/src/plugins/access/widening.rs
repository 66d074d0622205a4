//! Compares what two versions of a plugin ask for, and works out which grants the later one keeps.
//!
//! Invariant: a grant that is carried over reaches nothing that the one held did not; and what the person has taken
//! out of a grant comes back only when they name it.

use std::path::Path;

use serde::Serialize;
use wildmatch::WildMatch;

use super::{privileges, scope};
use crate::plugins::manifest::Manifest;
use lockpane_base::text::printable;
use lockpane_gate::{Capability, ENV_PREFIX, EXACT_PREFIX, Grant, Mode, PaneScope, Privilege, SEND_PREFIX, Scope};

/// Something that the new version asks for, and that the old one did not.
#[derive(Clone, Debug, Serialize)]
pub struct Widening {
    pub capability: Capability,
    /// Completes "It can ...", for what is asked for.
    pub can: &'static str,
    /// What is held, in plain words. `None` if nothing is.
    pub before: Option<String>,
    /// What is asked for.
    pub after: String,
    /// What a yes would give, if that is less because the person has narrowed the grant.
    pub narrowed: Option<String>,
    pub reason: String,
}

impl Widening {
    pub(crate) fn in_plain_words(&self) -> String {
        let Self { capability, can, before, after, narrowed, reason } = self;
        let change = match before {
            None if after.is_empty() => format!("new: {capability}, to {can}"),
            None => format!("new: {capability}, to {can} ({after})"),
            Some(before) => format!("wider: {capability}, to {can} ({after}); it was ({before})"),
        };
        let narrowed = narrowed
            .as_ref()
            .map(|reach| format!("    you have narrowed it, so a yes gives only: {}\n", printable(reach)));
        format!("  {}\n    its reason: {}\n{}", printable(&change), printable(reason), narrowed.unwrap_or_default())
    }
}

/// Returns what `new` asks for beyond both `old` and `held`, the grants that `old` has.
pub fn widenings(old: &Manifest, held: &[Grant], new: &Manifest) -> Vec<Widening> {
    let each = new.requests.iter().filter_map(|(&capability, request)| {
        let before = old.requests.get(&capability).map(|request| &request.scope);
        let granted = held.iter().find(|grant| grant.capability == capability && grant.mode != Mode::Never);
        let mut known = before.into_iter().chain(granted.map(|grant| &grant.scope));
        (!known.any(|known| is_within(capability, &request.scope, known))).then(|| Widening {
            capability,
            can: scope::what_it_can(capability, &request.scope),
            before: granted.map(|grant| scope::in_plain_words(capability, &grant.scope)),
            narrowed: Some(offered(old, held, capability, &request.scope))
                .filter(|offered| !is_within(capability, &request.scope, offered))
                .map(|offered| scope::in_plain_words(capability, &offered)),
            after: scope::in_plain_words(capability, &request.scope),
            reason: request.reason.clone(),
        })
    });
    each.collect()
}

/// Returns a grant for each capability of `new`. Each stays as the person left it, unless the plugin now asks for less.
pub fn carried(old: &Manifest, held: &[Grant], new: &Manifest) -> Vec<Grant> {
    let each = new.requests.iter().map(|(&capability, request)| {
        let nothing = Grant { capability, scope: request.scope.clone(), mode: Mode::Never };
        let held = held.iter().find(|grant| grant.capability == capability);
        let Some((held, before)) = held.zip(old.requests.get(&capability)) else { return nothing };
        let is_narrowed = !is_within(capability, &before.scope, &held.scope);
        let scope = shared(capability, &held.scope, &request.scope);
        match () {
            () if held.mode == Mode::Never && !is_narrowed => nothing,
            () if is_within(capability, &before.scope, &request.scope) => held.clone(),
            () if scope::check(capability, &scope).is_ok() => Grant { capability, scope, mode: held.mode },
            () if is_narrowed => Grant { mode: Mode::Never, ..held.clone() },
            () => nothing,
        }
    });
    each.collect()
}

/// What a yes to the new version's request gives: all that is `asked`, less what the person had taken out.
pub fn offered(old: &Manifest, held: &[Grant], capability: Capability, asked: &Scope) -> Scope {
    let held = held.iter().find(|grant| grant.capability == capability).map(|grant| &grant.scope);
    let Some((held, before)) = held.zip(old.requests.get(&capability).map(|request| &request.scope)) else {
        return asked.clone();
    };
    let kept = shared(capability, held, asked);
    let has_fewer_panes = before.panes.zip(held.panes).is_some_and(|(before, held)| !are_panes_within(before, held));
    let taken_out = before.names.iter().filter(|name| !is_covered(capability, name, held));
    let taken_out = Scope { panes: None, names: taken_out.cloned().collect() };
    let is_untouched = |name: &&String| {
        !is_covered(capability, name, &taken_out) && !taken_out.names.iter().any(|it| is_narrower(capability, it, name))
    };
    let whole = Scope { panes: None, names: asked.names.iter().filter(is_untouched).cloned().collect() };
    let parts = kept.names.iter().filter(|name| !is_covered(capability, name, &whole));
    let names: Vec<String> = parts.chain(&whole.names).cloned().collect();
    Scope {
        panes: if has_fewer_panes { kept.panes } else { asked.panes },
        names: if names.is_empty() { held.names.clone() } else { names },
    }
}

fn is_within(capability: Capability, inner: &Scope, outer: &Scope) -> bool {
    inner.panes.zip(outer.panes).is_none_or(|(inner, outer)| are_panes_within(inner, outer))
        && inner.names.iter().all(|name| is_covered(capability, name, outer))
}

fn shared(capability: Capability, a: &Scope, b: &Scope) -> Scope {
    let panes = a.panes.zip(b.panes).map(|(a, b)| match () {
        () if are_panes_within(a, b) => a,
        () if are_panes_within(b, a) => b,
        () => PaneScope::Own,
    });
    let from_a = a.names.iter().filter(|name| is_covered(capability, name, b));
    let mut both = Scope { panes, names: from_a.cloned().collect() };
    for name in b.names.iter().filter(|name| is_covered(capability, name, a)) {
        if !is_covered(capability, name, &both) {
            both.names.push(name.clone());
        }
    }
    both
}

fn are_panes_within(inner: PaneScope, outer: PaneScope) -> bool {
    use PaneScope::*;
    inner == outer || matches!((inner, outer), (Own, _) | (_, All) | (Tab, Workspace))
}

fn is_covered(capability: Capability, name: &str, scope: &Scope) -> bool {
    scope.names.iter().any(|outer| name == outer || is_narrower(capability, name, outer))
}

fn is_narrower(capability: Capability, name: &str, outer: &str) -> bool {
    match capability {
        Capability::Files => match (name.strip_prefix("write:"), outer.strip_prefix("write:")) {
            (Some(_), None) => false,
            (path, folder) => Path::new(path.unwrap_or(name)).starts_with(folder.unwrap_or(outer)),
        },
        Capability::Events if name.starts_with(SEND_PREFIX) != outer.starts_with(SEND_PREFIX) => false,
        Capability::Process if name.starts_with(ENV_PREFIX) || outer.starts_with(ENV_PREFIX) => {
            outer.starts_with(ENV_PREFIX) && WildMatch::new(outer).matches(name)
        }
        Capability::Process if outer.starts_with(EXACT_PREFIX) => false,
        Capability::Process if let Some(command) = name.strip_prefix(EXACT_PREFIX) => {
            scope::is_open_command(command) && (command == outer || is_narrower(capability, command, outer))
        }
        // A config key could stand for anything, and no pattern covers an OSC code.
        _ if name.starts_with("config:") || name.contains("listed:") => false,
        _ if capability == Capability::Events && name.starts_with("osc.") => false,
        Capability::Status => false,
        Capability::Commands if Privilege::Unasked.target(outer) == Some(name) => true,
        Capability::Process | Capability::Commands | Capability::PaneControl => {
            match [name, outer].map(|name| privileges::split(capability, name)) {
                [Some((_, name)), Some((_, outer))] => privileges::starts_with_words(name, outer),
                [None, None] => !outer.starts_with("config:") && privileges::starts_with_words(name, outer),
                _ => false,
            }
        }
        _ => WildMatch::new(outer).matches(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest(capabilities: &str) -> Manifest {
        let line = |spelled: &str| {
            let (capability, scope) = spelled.split_once('=').unwrap();
            let (panes, names): (Vec<_>, Vec<_>) = scope.split(',').partition(|it| it.parse::<PaneScope>().is_ok());
            let panes = panes.first().map_or(String::new(), |panes| format!("scope = '{panes}',"));
            format!("{capability} = {{ {panes} names = {names:?}, reason = 'r' }}\n")
        };
        let lines: String = capabilities.split("; ").map(line).collect();
        Manifest::parse(&format!("name = 'p'\nversion = '1.0.0'\ndescription = 'd'\n[capabilities]\n{lines}"), "")
            .unwrap()
    }

    fn grants(capabilities: &str) -> Vec<Grant> {
        let requests = manifest(capabilities).requests.into_iter();
        requests.map(|(capability, request)| Grant { capability, scope: request.scope, mode: Mode::Always }).collect()
    }

    #[test]
    fn an_update_needs_consent_only_when_access_widens() {
        let cases = [
            ("pane-read=own", "pane-read=own", false),
            ("pane-read=all", "pane-read=agents", false),
            ("pane-read=workspace", "pane-read=tab", false),
            ("pane-read=own", "pane-read=all", true),
            ("pane-read=agents", "pane-read=invoked", true),
            ("pane-read=all", "pane-input=own", true),
            ("events=all,pane.*", "events=all,pane.opened", false),
            ("events=all,pane.*", "events=own,*", true),
            ("events=all,*", "events=all,osc.52", true),
            ("http=*.a.test", "http=b.a.test", false),
            ("http=a.test", "http=a.test:81", true),
            ("http=c*", "http=config:url", true),
            ("files=write:~/a", "files=~/a/b", false),
            ("files=~/a", "files=write:~/a", true),
            ("files=~/a", "files=~/ab", true),
            ("process=git", "process=git status", false),
            ("process=git status", "process=git", true),
            ("process=git", "process=gitk", true),
            ("process=git status", "process=exact:git status -s", false),
            ("process=config:run", "process=exact:config:run", false),
            ("process=exact:git status", "process=git status", true),
            ("process=exact:git status", "process=exact:git status -s", true),
            ("process=git,vouched:rm", "process=exact:vouched:rm", true),
            ("process=git", "process=git,env:GIT_DIR", true),
            ("process=git,env:GIT_*", "process=git,env:GIT_DIR", false),
            ("process=git,env:*", "process=git,gh", true),
            ("events=all,*", "events=all,send:a.b", true),
            ("events=all,send:*", "events=all,a.b", true),
            ("events=all,send:a.*", "events=all,send:a.b", false),
            ("commands=spawn --far", "commands=spawn", true),
            ("commands=relay", "commands=unasked:relay", true),
            ("commands=unasked:relay", "commands=relay", false),
            ("status=all", "status=all,resume:--again", true),
            ("status=all,resume:--again", "status=all,resume:--again,resume:--yes", true),
            ("status=all,resume:--again", "status=all", false),
            ("process=git", "process=git,vouched:git gc", true),
            ("process=git,vouched:git gc", "process=git,vouched:git", true),
            ("process=git,vouched:git", "process=git,vouched:git gc", false),
            ("process=git,vouched:rm", "process=git,rm", true),
            ("process='vouched:rm'", "process=vouched:rm", true),
            ("ui=key:C-h", "ui=key:C-h,key:C-c", true),
            ("ui=key:C-h,key:C-l", "ui=key:C-l", false),
            ("pane-control=all", "pane-control=own,vouched:sh -c", true),
        ];
        for (old, new, expected) in cases {
            let found = widenings(&manifest(old), &grants(old), &manifest(new));
            assert_eq!(!found.is_empty(), expected, "{old} to {new}: {found:?}");
        }
    }

    #[test]
    fn a_yes_to_an_update_gives_what_is_new_and_nothing_that_was_taken_out() {
        let cases = [
            // (asked before, held, asked now, given)
            ("pane-read=own", "pane-read=own", "pane-read=all", "pane-read=all"),
            ("pane-read=workspace", "pane-read=tab", "pane-read=all", "pane-read=tab"),
            ("events=all,a.x", "events=tab,a.x", "events=all,a.x,a.y", "events=tab,a.x,a.y"),
            ("process=git,gh", "process=git status", "process=git,gh,make", "process=git status,make"),
            ("process=git log,git push", "process=git log", "process=git", "process=git log"),
            ("process=git log", "process=git log", "process=git", "process=git"),
            ("http=*", "http=a.test", "http=*,config:url", "http=a.test,config:url"),
        ];
        for (old, held, new, expected) in cases {
            let [asked] = &grants(new)[..] else { unreachable!() };
            let given = offered(&manifest(old), &grants(held), asked.capability, &asked.scope);
            assert_eq!(given, grants(expected)[0].scope, "{held} to {new}");
        }
    }

    #[test]
    fn a_grant_is_carried_no_wider_than_it_was_held() {
        let cases = [
            // (asked before, held, asked now, carried)
            ("pane-read=all", "pane-read=own", "pane-read=all", "pane-read=own"),
            ("pane-read=own", "pane-read=own", "pane-read=all; status=all", "pane-read=own"),
            ("pane-read=all", "pane-read=all", "pane-read=tab", "pane-read=tab"),
            ("pane-read=agents", "pane-read=agents", "pane-read=tab", "pane-read=own"),
            ("pane-read=all; status=all", "status=all", "pane-read=all; status=all", "status=all"),
            ("status=all", "status=all", "status=all,resume:--again", "status=all"),
            ("commands=relay", "commands=relay", "commands=unasked:relay", "commands=relay"),
            ("files=~/a", "files=~/mine", "files=~/a", "files=~/mine"),
            ("http=*.a.test,b.test", "http=*.a.test,b.test", "http=x.a.test,c.test", "http=x.a.test"),
            ("http=a.test; status=own", "http=a.test; status=own", "http=b.test; status=own", "status=own"),
        ];
        for (old, held, new, expected) in cases {
            let mut found = carried(&manifest(old), &grants(held), &manifest(new));
            found.retain(|grant| grant.mode != Mode::Never);
            assert_eq!(found, grants(expected), "{held} to {new}");
        }
    }
}
