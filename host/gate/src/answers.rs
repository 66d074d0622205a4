//! The answers that the person asked to have remembered.
//!
//! A yes is remembered no wider than it was given: a command for that exact text in that folder, and a grant for
//! that subject, unless the person takes a rule that `habits` offers. A policy's `deny` is never overridden, because these are consulted only in place of asking.

use std::cell::LazyCell;
use std::fmt;

use hmac::{Hmac, Mac};
use lockpane_base::mask::mask;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::{Facts, Objected, PaneId};

/// This comes between the action and the digest of a masked resource. An earlier lockpane refuses a file with a new key
/// or version, and would take the masked text for a command, but it matches nothing to an action that it does not know.
const DIGEST_MARK: &str = " hmac-sha256:";

/// One remembered yes, as `answers.toml` holds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A subject as the audit log writes it, with a plugin's origin after `@`. The word `panes` means any pane.
    pub subject: String,
    pub action: String,
    /// A rule with no resource covers every one.
    pub resource: Option<String>,
    pub cwd: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lifetime {
    /// It lasts while this occupant holds the pane.
    Job(PaneId, u64),
    Pane(PaneId),
    Stored,
}

/// One remembered answer, as it is listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Remembered {
    pub id: u64,
    pub subject: String,
    pub action: String,
    pub resource: Option<String>,
    pub cwd: Option<String>,
    /// In words.
    pub lasts: String,
}

/// The answers that are in no file, for the next server.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Transient(Vec<(Rule, Lifetime)>);

#[derive(Default)]
pub struct Answers {
    /// With no key, no digest matches, and the person is asked again.
    key: Option<Vec<u8>>,
    kept: Vec<(u64, Rule, Lifetime)>,
    last_id: u64,
}

impl Answers {
    /// Takes what the file now holds, and returns the rules that are new.
    pub fn set_stored(&mut self, stored: Vec<Rule>, key: Option<Vec<u8>>) -> Vec<Rule> {
        self.key = key;
        self.kept.retain(|(_, rule, lifetime)| *lifetime != Lifetime::Stored || stored.contains(rule));
        stored.into_iter().filter(|rule| self.keep(rule.clone(), Lifetime::Stored)).collect()
    }

    /// Returns whether the rule is new.
    pub fn keep(&mut self, rule: Rule, lifetime: Lifetime) -> bool {
        let is_new = !self.kept.iter().any(|(_, kept, its_lifetime)| (kept, *its_lifetime) == (&rule, lifetime));
        if is_new {
            self.last_id += 1;
            self.kept.push((self.last_id, rule, lifetime));
        }
        is_new
    }

    pub fn get(&self, id: u64) -> Option<(&Rule, Lifetime)> {
        self.kept.iter().find(|(kept, ..)| *kept == id).map(|(_, rule, lifetime)| (rule, *lifetime))
    }

    pub fn forget(&mut self, id: u64) {
        self.kept.retain(|(kept, ..)| *kept != id);
    }

    /// Drops the answers whose pane or job has gone.
    pub fn prune(&mut self, facts: &dyn Facts) {
        self.kept.retain(|(_, _, lifetime)| lifetime.is_current(facts));
    }

    pub fn list(&self) -> Vec<Remembered> {
        let listed = self.kept.iter().cloned().map(|(id, rule, lifetime)| {
            let (action, resource) = (rule.bare_action().to_owned(), rule.masked_resource());
            let lasts = match lifetime {
                Lifetime::Job(pane, _) => format!("until the program in pane {pane} ends"),
                Lifetime::Pane(pane) => format!("until pane {pane} closes"),
                Lifetime::Stored => "always".to_owned(),
            };
            Remembered { id, subject: rule.subject, action, resource, cwd: rule.cwd, lasts }
        });
        listed.collect()
    }

    pub fn transient(&self) -> Transient {
        let each = self.kept.iter().filter(|(.., lifetime)| *lifetime != Lifetime::Stored);
        Transient(each.map(|(_, rule, lifetime)| (rule.clone(), *lifetime)).collect())
    }

    pub fn restore(&mut self, Transient(answers): Transient) {
        answers.into_iter().for_each(|(rule, lifetime)| _ = self.keep(rule, lifetime));
    }

    pub(crate) fn has_rule_for(&self, objected: &Objected) -> bool {
        self.kept.iter().any(|(_, rule, _)| rule.subject == "panes" && objected.is_covered_by(rule))
    }

    pub(crate) fn covers(&self, wanted: &Rule, facts: &dyn Facts) -> bool {
        let digest = LazyCell::new(|| Some(keyed_digest(self.key.as_ref()?, wanted.resource.as_ref()?)));
        self.kept.iter().any(|(_, rule, lifetime)| {
            (&rule.subject, rule.bare_action(), &rule.cwd) == (&wanted.subject, &*wanted.action, &wanted.cwd)
                && match rule.digest() {
                    Some(kept) => digest.as_deref() == Some(kept),
                    None => rule.resource.is_none() || rule.resource == wanted.resource,
                }
                && lifetime.is_current(facts)
        })
    }
}

impl Lifetime {
    fn is_current(self, facts: &dyn Facts) -> bool {
        match self {
            Self::Job(pane, occupant) => facts.still_holds(pane, occupant),
            Self::Pane(pane) => facts.is_open(pane),
            Self::Stored => true,
        }
    }
}

impl Rule {
    /// The same rule with `shown` in place of its resource, which is then recognised by its digest.
    pub fn concealed(self, shown: Option<String>, key: &[u8]) -> Self {
        let digest = keyed_digest(key, self.resource.as_deref().unwrap_or_default());
        Self { action: format!("{}{DIGEST_MARK}{digest}", self.action), resource: shown, ..self }
    }

    pub fn digest(&self) -> Option<&str> {
        self.action.split_once(DIGEST_MARK).map(|(_, digest)| digest)
    }

    pub fn masked_resource(&self) -> Option<String> {
        self.resource.as_deref().map(|resource| mask(resource).into_owned())
    }

    pub fn has_secret_in_clear(&self) -> bool {
        self.digest().is_none() && self.masked_resource() != self.resource
    }

    fn bare_action(&self) -> &str {
        self.action.split_once(DIGEST_MARK).map_or(&self.action, |(action, _)| action)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} {}", self.subject, self.bare_action(), self.resource.as_deref().unwrap_or("anything"))?;
        self.cwd.iter().try_for_each(|cwd| write!(f, " in {cwd}"))
    }
}

/// The file is kept among dotfiles, which get published. A plain hash beside the masked text would let anyone try
/// passwords against it, so the digest is keyed, and the key is kept elsewhere.
fn keyed_digest(key: &[u8], text: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    format!("{:x}", mac.chain_update(text).finalize().into_bytes())
}
