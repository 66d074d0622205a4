//! The lock file: a set of plugins and their grants, exact enough to have the same set on another machine.
//!
//! Restoring one is no way round any check. It comes down to the changes that the person could make one by one.

use std::collections::BTreeMap;
use std::path::Path;

use semver::Version;
use serde::{Deserialize, Serialize};

use super::change::{Change, GrantSpec, rights};
use super::install::InstallRequest;
use crate::plugins::access::grants::Grants;
use crate::plugins::access::{implied, privileges};
use crate::plugins::contract;
use crate::plugins::installed::library::{self, Entry, Index};
use crate::plugins::installed::source::Source;
use crate::plugins::manifest::{Manifest, Name};
use crate::plugins::resolver::{Choice, Proposal, Resolver, Spec, releases};
use crate::registry::{Address, Fingerprint, Registries, Registry, STARTER};
use lockpane_base::error::{Error, Result};
use lockpane_gate::{Capability, Grant, Mode, PaneScope, Scope};
use lockpane_system::config::{FormatVersion, MachinePolicy, Paths, parse_toml, read_text};

const LOCK_FORMAT: u32 = 1;

/// What `from` is for a plugin that no registry gave. No registry can have these names.
const BUNDLED: &str = "(bundled)";
const FILE: &str = "(file)";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LockFile {
    #[serde(rename = "version", skip_serializing)]
    _version: FormatVersion<LOCK_FORMAT>,
    registries: BTreeMap<String, LockedRegistry>,
    plugins: BTreeMap<Name, Locked>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LockedRegistry {
    address: Address,
    fingerprint: Fingerprint,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Locked {
    from: String,
    version: Version,
    /// A bundled or starter plugin has none: it is whichever the binary holds.
    digest: Option<Fingerprint>,
    publisher: Option<Fingerprint>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    disabled: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pinned: bool,
    #[serde(default)]
    grants: BTreeMap<Capability, LockedGrant>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LockedGrant {
    mode: Mode,
    scope: Option<PaneScope>,
    /// If this is empty, the names are those that the plugin asks for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    names: Vec<String>,
    /// The names imply no others; see [`implied`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    exact: bool,
}

/// The changes that would make this machine match a lock file, with every download fetched and verified.
#[derive(Default)]
pub struct RestorePlan {
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
    /// The plugins that were built on another contract. A note says more of each.
    pub left_out: Vec<String>,
    /// Those of them that would judge what runs, so that the machine is left less guarded than the file says.
    pub missing_policies: Vec<String>,
    /// These keep the downloaded files alive until the changes have been made.
    proposals: Vec<Proposal>,
}

impl LockFile {
    pub fn of(paths: &Paths) -> Result<Self> {
        let (index, grants, known) = (Index::load(paths)?, Grants::load(paths)?, Registries::load(paths)?);
        let mut lock = Self::default();
        for entry in index.entries(paths)? {
            let digest = entry.digest.parse().ok();
            let (from, digest, publisher) = match &entry.source {
                None if entry.file.is_none() => (BUNDLED.into(), None, None),
                None => (FILE.into(), digest, None),
                Some(Source::Starter) => (STARTER.into(), None, None),
                Some(Source::Registry { registry, publisher }) => {
                    let Registry { name, address, fingerprint } =
                        known.pinned_to(&registry.fingerprint).unwrap_or(registry).clone();
                    lock.registries.insert(name.clone(), LockedRegistry { address, fingerprint });
                    (name, digest, Some(publisher.clone()))
                }
            };
            let lines = grants.of(&entry).into_iter().map(|Grant { capability, scope, mode }| match mode {
                Mode::Never if scope == entry.manifest.requests[&capability].scope => {
                    (capability, LockedGrant { mode, scope: None, names: Vec::new(), exact: false })
                }
                // A bundled plugin's names are left out, because its next version may need others.
                _ if entry.file.is_none() && scope.names == entry.manifest.requests[&capability].scope.names => {
                    (capability, LockedGrant { mode, scope: scope.panes, names: Vec::new(), exact: false })
                }
                _ => {
                    let asked = &entry.manifest.requests[&capability].scope;
                    let exact = implied::for_bundled(capability, &scope.names, asked) != scope.names;
                    let names = privileges::spelled(scope.names, &asked.names);
                    (capability, LockedGrant { mode, scope: scope.panes, names, exact })
                }
            });
            let name = Name(entry.name().into());
            let pinned = entry.source.is_some() && index.installed.get(&name).is_some_and(|it| it.pinned);
            let (grants, version, disabled) = (lines.collect(), entry.manifest.version, !entry.enabled);
            lock.plugins.insert(name, Locked { from, version, digest, publisher, disabled, pinned, grants });
        }
        Ok(lock)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let missing = || Error::not_found(format!("there is no {}; `lockpane plugin lock` writes one", path.display()));
        Ok(parse_toml(&read_text(path)?.ok_or_else(missing)?, path.display())?)
    }

    pub fn text(&self) -> Result<String> {
        let body = toml::to_string(self).map_err(|error| Error::failed(error.to_string()))?;
        let about = "# Written by `lockpane plugin lock`. `lockpane plugin restore` installs and grants what is here.";
        Ok(format!("{about}\nversion = {LOCK_FORMAT}\n\n{body}"))
    }

    pub fn plugin_count(&self) -> usize {
        self.plugins.len()
    }

    /// Returns the lock file's registries that this machine does not have under any name.
    pub fn missing_registries(&self, paths: &Paths) -> Result<Vec<Registry>> {
        let known = Registries::load(paths)?;
        let missing = self.registries.iter().filter(|(_, it)| known.pinned_to(&it.fingerprint).is_none());
        let registry = |(name, locked): (&String, &LockedRegistry)| Registry {
            name: name.clone(),
            address: locked.address.clone(),
            fingerprint: locked.fingerprint.clone(),
        };
        Ok(missing.map(registry).collect())
    }

    /// Works out the changes without making them. The missing registries must be added before they are made.
    pub fn plan(&self, paths: &Paths, policy: MachinePolicy, progress: &dyn Fn(u64, u64)) -> Result<RestorePlan> {
        if self.plugins.is_empty() && self.registries.is_empty() {
            return Err(Error::failed("the lock file lists no plugin; write it again with `lockpane plugin lock`"));
        }
        let mut registries = Registries::load(paths)?;
        registries.0.extend(self.missing_registries(paths)?);
        let mut resolver = Resolver::of(paths, policy, registries);
        resolver.verify(None)?;
        let (index, grants, mut plan) = (Index::load(paths)?, Grants::load(paths)?, RestorePlan::default());
        let entries = index.entries(paths)?;
        for (key @ Name(name), locked) in &self.plugins {
            let here = entries.iter().find(|entry| entry.name() == name);
            let registry = match &*locked.from {
                BUNDLED | FILE => None,
                STARTER => Some(STARTER),
                from => {
                    let unlisted =
                        || Error::failed(format!("{name} is from `{from}`, which is not under [registries]"));
                    let fingerprint = &self.registries.get(from).ok_or_else(unlisted)?.fingerprint;
                    resolver.registries.pinned_to(fingerprint).map(|registry| &*registry.name)
                }
            };
            match (here.filter(|entry| locked.is(entry)), registry) {
                (Some(entry), _) => {
                    plan.notes.extend(contract::why_not_run(entry).map(|why| format!("{name} does not run: {why}")));
                    plan.changes.extend(locked.regrant(entry, &grants)?);
                }
                (None, Some(registry)) => {
                    let choice = locked.choose(&resolver, registry, name)?;
                    if let Some(why) = releases::why_not_run(&choice.release) {
                        plan.notes.push(why);
                        plan.left_out.push(name.clone());
                        let judges = locked.grants.get(&Capability::Policy).is_some_and(|it| it.mode != Mode::Never);
                        plan.missing_policies.extend((judges && !locked.disabled).then(|| name.clone()));
                        continue;
                    }
                    let proposal = resolver.fetch(&choice, progress)?;
                    let specs = proposal.inspection.capabilities.iter();
                    let specs = specs.map(|offered| {
                        let asked = &proposal.manifest.requests[&offered.capability].scope;
                        locked.spec(offered.capability, asked, &offered.names)
                    });
                    let specs = specs.collect();
                    plan.changes.push(Change::InstallRelease { order: proposal.order(specs, false) });
                    plan.proposals.push(proposal);
                }
                (None, None) => {
                    plan.notes.push(match &*locked.from {
                        FILE => format!("{name} {} came from a file; install that, and restore again", locked.version),
                        _ if library::is_bundled(name) => format!("{name} here is not the bundled one, and is left so"),
                        _ => format!("{name} is not bundled with this lockpane"),
                    });
                    continue;
                }
            }
            let name = || name.clone();
            if here.is_some_and(|entry| !entry.enabled) != locked.disabled {
                let name = name();
                plan.changes.push(if locked.disabled { Change::Disable { name } } else { Change::Enable { name } });
            }
            if registry.is_some() && index.installed.get(key).is_some_and(|it| it.pinned) != locked.pinned {
                plan.changes.push(Change::Pin { name: name(), pinned: locked.pinned });
            }
        }
        let extra =
            entries.iter().filter(|it| it.file.is_some() && !self.plugins.contains_key(&Name(it.name().into())));
        plan.notes.extend(extra.map(|entry| format!("{} is not in the lock file, and is left as it is", entry.name())));
        plan.notes.extend(resolver.revoked);
        Ok(plan)
    }
}

impl Locked {
    fn is(&self, entry: &Entry) -> bool {
        match (&*self.from, &entry.source) {
            (BUNDLED, _) => entry.file.is_none(),
            (STARTER, source) => *source == Some(Source::Starter),
            (from, source) => {
                let is_same_file = self.digest == entry.digest.parse().ok() && self.version == entry.manifest.version;
                is_same_file && (from == FILE) == source.is_none()
            }
        }
    }

    fn choose(&self, resolver: &Resolver, registry: &str, name: &str) -> Result<Choice> {
        let version = (registry != STARTER).then(|| self.version.clone());
        let choice = resolver.choose(&Spec { registry: Some(registry.into()), name: name.into(), version })?;
        let found = (choice.release.digest.parse().ok(), Some(choice.release.attestation.publisher()));
        if registry != STARTER && found != (self.digest.clone(), self.publisher.clone()) {
            let why = "has another digest or publisher than the lock file records";
            return Err(Error::failed(format!("{name} {} in the registry {registry} {why}", self.version)));
        }
        Ok(choice)
    }

    /// Returns a change for each grant that differs from the lock file. A bundled plugin keeps a capability that the
    /// file does not mention, since a later version added it.
    fn regrant(&self, entry: &Entry, grants: &Grants) -> Result<Vec<Change>> {
        let (Manifest { name, requests, .. }, mut changes) = (&entry.manifest, Vec::new());
        for held in grants.of(entry) {
            let asked = &requests[&held.capability].scope;
            let spec = self.spec(held.capability, asked, &asked.names);
            let is_same = match spec.mode {
                Mode::Never if spec.scope.is_none() => held.mode == Mode::Never,
                _ => spec.resolve(&entry.manifest, None)? == held,
            };
            if !is_same && (entry.file.is_some() || self.grant(held.capability, asked).is_some()) {
                let spec = self.spec(held.capability, asked, &held.scope.names);
                changes.push(Change::Grant { name: name.clone(), grant: spec });
            }
        }
        Ok(changes)
    }

    /// Returns what the file holds for a capability, with whatever that implies.
    fn grant(&self, capability: Capability, asked: &Scope) -> Option<LockedGrant> {
        let Some(line) = self.grants.get(&capability) else {
            let events = self.grants.get(&Capability::Events);
            let events = events.filter(|_| capability == Capability::Services && self.from == BUNDLED)?;
            let names = Some(&events.names[..]).filter(|names| !names.is_empty());
            let Grant { mode, scope, .. } = implied::services(events.mode, names, asked);
            return Some(LockedGrant { mode, scope: None, names: scope.names, exact: true });
        };
        let names = match &*self.from {
            _ if line.exact || line.names.is_empty() => line.names.clone(),
            BUNDLED => implied::for_bundled(capability, &line.names, asked),
            // Only these two come from the binary, and so may be later than the version that was locked.
            STARTER => implied::with_split_rights(capability, &line.names, asked),
            _ => line.names.clone(),
        };
        Some(LockedGrant { names, ..*line })
    }

    /// Names are spelled only where they differ from `implied`, which is what leaving them out would mean.
    fn spec(&self, capability: Capability, asked: &Scope, implied: &[String]) -> GrantSpec {
        let Some(LockedGrant { mode, scope, names, .. }) = &self.grant(capability, asked) else {
            return GrantSpec { capability, scope: None, mode: Mode::Never };
        };
        if *mode == Mode::Never && scope.is_none() && names.is_empty() {
            return GrantSpec { capability, scope: None, mode: Mode::Never };
        }
        let (scope, names) = (scope.or(asked.panes), if names.is_empty() { &asked.names } else { names });
        let names = names.iter().filter(|_| names != implied).cloned();
        let words: Vec<String> = scope.iter().map(ToString::to_string).chain(names).collect();
        GrantSpec { capability, scope: (!words.is_empty()).then(|| words.join(",")), mode: *mode }
    }
}

impl RestorePlan {
    /// Describes an install. The change cannot describe itself until its registry has been added.
    pub fn describe(&self, InstallRequest { name, registry, grants, .. }: &InstallRequest) -> String {
        let found = self.proposals.iter().find(|proposal| proposal.inspection.name == *name);
        let lines = found.into_iter().flat_map(|Proposal { inspection, manifest, .. }| {
            let grants: Vec<Grant> = grants.iter().filter_map(|spec| spec.resolve(manifest, None).ok()).collect();
            let step = format!("install {name} {} from {registry}, and let it {}", manifest.version, rights(&grants));
            std::iter::once(step).chain(inspection.warnings.iter().map(|warning| format!("  Warning: {warning}")))
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}
