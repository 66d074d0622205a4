//! What `plugin search`, `info` and `update` show of a [`Resolver`], as data. A registry's text is not yet printable.

use semver::Version;
use serde::Serialize;

use super::releases;
use super::{Choice, Resolver, Spec, best};
use crate::plugins::access::scope;
use crate::plugins::contract;
use crate::plugins::installed::library::{self, Entry, Index};
use crate::plugins::installed::listing::{RequestedCapability, warnings};
use crate::plugins::installed::source::place;
use crate::plugins::manifest::{About, Name};
use crate::registry::{Catalogue, Fingerprint, Registry, Release, STARTER, Summary, newest};
use lockpane_base::error::{Error, Result};
use lockpane_gate::{Capability, Scope};

#[derive(Debug, Serialize)]
pub struct SearchResult {
    #[serde(flatten)]
    pub summary: Summary,
    pub registry: String,
    /// Whether it is installed from this registry, and at which version.
    pub installed: bool,
    pub installed_version: Option<Version>,
}

#[derive(Debug, Serialize)]
pub struct Details {
    pub name: String,
    pub version: Version,
    pub description: String,
    pub registry: String,
    pub publisher: Option<Fingerprint>,
    #[serde(flatten)]
    pub about: About,
    pub digest: String,
    pub bytes: u64,
    pub installed_version: Option<Version>,
    pub pinned: bool,
    pub capabilities: Vec<RequestedCapability>,
    /// Capabilities that only a later lockpane has.
    pub unknown_capabilities: Vec<String>,
    pub warnings: Vec<&'static str>,
    /// Newest first.
    pub versions: Vec<Published>,
}

#[derive(Debug, Serialize)]
pub struct Published {
    pub version: Version,
    /// The version of the WIT package that it was built on.
    pub contract: String,
    pub yanked: Option<String>,
    pub revoked: Option<String>,
}

/// Whether an installed plugin has an update in the registry that it came from.
pub struct UpdateStatus {
    pub name: String,
    pub version: Version,
    pub pinned: bool,
    /// A newer version, if there is one.
    pub newer: Result<Option<Choice>>,
}

impl Resolver {
    /// Returns the plugins that have every word of `text` in their name or description, best match first.
    pub fn search(&self, text: &str, only: Option<&str>) -> Result<Vec<SearchResult>> {
        let (text, index) = (text.trim().to_lowercase(), Index::load(&self.paths)?);
        let matches = |summary: &Summary| {
            let has = |word| summary.name.contains(word) || summary.description.to_lowercase().contains(word);
            text.split_whitespace().all(has)
        };
        let mut offers = Vec::new();
        for registry in self.places(only)? {
            let summaries = match registry {
                Some(registry) => {
                    Catalogue::open(&self.paths, registry).map_or(Ok(Vec::new()), Catalogue::summaries)?
                }
                None => releases::starter()?.iter().map(Summary::from).collect(),
            };
            for summary in summaries.into_iter().filter(matches) {
                let installed_version = self.installed(&index, registry, &summary.name)?.map(|it| it.manifest.version);
                let registry = registry.map_or(STARTER, |registry| &registry.name).into();
                offers.push(SearchResult {
                    summary,
                    registry,
                    installed: installed_version.is_some(),
                    installed_version,
                });
            }
        }
        let rank = |name: &str| (name != text, !name.starts_with(&text), !name.contains(&text));
        offers.sort_by_cached_key(|offer| rank(&offer.summary.name));
        Ok(offers)
    }

    pub fn details(&self, spec: &Spec) -> Result<Details> {
        let index = Index::load(&self.paths)?;
        let installed = index.installed.get(&Name(spec.name.clone()));
        // If several registries have the name, the one that it was installed from is used.
        let home = installed.and_then(|it| it.source.as_ref()).and_then(|source| match source.registry() {
            Some(registry) => self.registries.pinned_to(&registry.fingerprint).map(|known| known.name.clone()),
            None => Some(STARTER.into()),
        });
        let (registry, releases) = self.find(&Spec { registry: spec.registry.clone().or(home), ..spec.clone() })?;
        let release = match &spec.version {
            Some(version) => releases.iter().find(|release| release.version == *version),
            None => {
                newest(releases.iter().filter(|it| releases::can_run(it))).or(newest(&releases)).or(releases.last())
            }
        };
        let no_version = || Error::not_found(format!("{} has no such version of {}", place(registry), spec.name));
        let release = release.ok_or_else(no_version)?;
        let (mut capabilities, mut unknown_capabilities) = (Vec::new(), Vec::new());
        for (name, requested) in &release.capabilities {
            let Ok(capability) = name.parse::<Capability>() else {
                unknown_capabilities.push(name.clone());
                continue;
            };
            let panes = requested.scope.as_ref().and_then(|panes| panes.parse().ok());
            let scope = Scope { panes, names: requested.names.clone() };
            capabilities.push(RequestedCapability {
                capability,
                scope: scope.to_string(),
                can: scope::what_it_can(capability, &scope),
                reach: scope::in_plain_words(capability, &scope),
                names: scope.names,
                reason: requested.reason.clone(),
                granted: None,
            });
        }
        capabilities.sort_by_key(|asked| asked.capability);
        let published = |Release { version, contract, yanked, revoked, .. }: &Release| Published {
            version: version.clone(),
            contract: contract.clone(),
            yanked: yanked.clone(),
            revoked: revoked.clone(),
        };
        let cannot_run =
            (!contract::is_current(&release.contract)).then(|| match contract::is_older(&release.contract) {
                true => "It was built for an older lockpane, and cannot be installed until its author rebuilds it.",
                false => "It was built for a newer lockpane, and cannot be installed until you upgrade.",
            });
        Ok(Details {
            name: release.name.clone(),
            version: release.version.clone(),
            description: release.description.clone(),
            registry: registry.map_or(STARTER, |registry| &registry.name).into(),
            publisher: registry.map(|_| release.attestation.publisher()),
            about: releases::about(release),
            digest: release.digest.clone(),
            bytes: release.bytes,
            installed_version: self.installed(&index, registry, &spec.name)?.map(|entry| entry.manifest.version),
            pinned: installed.is_some_and(|installed| installed.pinned && installed.is_from(registry)),
            warnings: cannot_run.into_iter().chain(warnings(&capabilities, false)).collect(),
            capabilities,
            unknown_capabilities,
            versions: releases.iter().rev().map(published).collect(),
        })
    }

    /// Checks for updates to `names` or, if that is empty, to every plugin that is not from a file. Each is looked up
    /// only in the registry that it came from.
    pub fn updates(&self, names: &[String]) -> Result<Vec<UpdateStatus>> {
        let index = Index::load(&self.paths)?;
        names.iter().try_for_each(|name| index.sourced(&self.paths, name).map(drop))?;
        let mut updates = Vec::new();
        for (Name(name), installed) in
            index.installed.iter().filter(|(it, _)| names.is_empty() || names.contains(&it.0))
        {
            let Some(source) = &installed.source else { continue };
            // A bundled plugin may have overtaken the one that replaced it.
            let (entry, bundled) = (installed.entry(&self.paths, name, true)?, library::bundled_entry(name));
            let version = entry.manifest.version.clone();
            let version = bundled.into_iter().map(|bundled| bundled.manifest.version).fold(version, Ord::max);
            let newer = self.newer(source.registry(), &entry, &version);
            updates.push(UpdateStatus { name: name.clone(), version, pinned: installed.pinned, newer });
        }
        Ok(updates)
    }

    /// Newer versions that are not taken, because they are not from where the plugin came from.
    pub fn passed_over(&self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for entry in Index::load(&self.paths)?.entries(&self.paths)? {
            let (name, source) = (entry.name(), entry.source.as_ref());
            for registry in self.places(None)?.into_iter().flatten() {
                if source.map_or(entry.file.is_some(), |source| source.is_at(Some(registry))) {
                    continue;
                }
                let releases = releases::of(&self.paths, Some(registry), name)?;
                let Some(Release { version, .. }) = newest(&releases).filter(|it| it.version > entry.manifest.version)
                else {
                    continue;
                };
                let other = &registry.name;
                notes.push(match source {
                    Some(source) => format!(
                        "{name} {version} in {other} is refused: it is the same name from another registry, \
                         and yours is from {}",
                        place(source.registry())
                    ),
                    None => format!(
                        "{other} offers {version} of the bundled plugin {name}; if you trust it with that, \
                         run `lockpane plugin install {other}/{name}`"
                    ),
                });
            }
        }
        Ok(notes)
    }

    fn newer(&self, registry: Option<&Registry>, entry: &Entry, than: &Version) -> Result<Option<Choice>> {
        let known = registry.map(|Registry { name, address, fingerprint }| {
            self.registries.pinned_to(fingerprint).ok_or_else(|| {
                let way = format!("lockpane registry add {name} {address} --root {fingerprint}");
                Error::not_found(format!("its registry has been removed; to update it, run `{way}`"))
            })
        });
        let registry = known.transpose()?;
        self.check_is_verified(registry)?;
        let releases = releases::of(&self.paths, registry, entry.name())?;
        let offered = (!releases.is_empty()).then(|| best(&releases).ok()).flatten();
        // The starter catalogue changes with the binary, whether or not its numbers do.
        let is_newer = |it: &&Release| it.version > *than || registry.is_none() && it.version == *than;
        let release = offered.filter(is_newer).filter(|release| release.digest != entry.digest);
        if release.is_none() && entry.is_outdated() && !library::is_bundled(entry.name()) {
            let (place, name) = (place(registry), entry.name());
            let advice = format!(
                "{place} has no newer version that runs here, so ask its author for one, or turn it off with \
                 `lockpane plugin disable {name}`"
            );
            return Err(Error::failed(format!("it {}", contract::mismatch(&entry.contract, &advice))));
        }
        Ok(release.map(|release| Choice { registry: registry.cloned(), release: release.clone() }))
    }

    fn installed(&self, index: &Index, registry: Option<&Registry>, name: &str) -> Result<Option<Entry>> {
        let installed = index.installed.get(&Name(name.into())).filter(|installed| installed.is_from(registry));
        installed.map(|installed| installed.entry(&self.paths, name, true)).transpose()
    }
}
