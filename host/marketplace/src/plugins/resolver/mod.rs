//! Finds and downloads a release from the starter catalogue or the person's registries, ready for their consent.
//!
//! It runs in whichever process asks, on a thread that may block. It installs and grants nothing: the one thing that
//! it writes to the library is which installed versions their registry has revoked.

pub mod releases;
pub mod search;

use std::collections::BTreeMap;
use std::io::Write;
use std::str::FromStr;
use std::time::Duration;
use std::{fs, thread};

use semver::Version;
use tempfile::NamedTempFile;

use super::access::grants::Grants;
use super::access::widening::{Widening, offered, widenings};
use super::cannot;
use super::changes::change::{self, GrantSpec};
use super::changes::install::{Existing, InstallRequest, revocation};
use super::installed::library::{self, Index, Installed};
use super::installed::listing::{Inspection, RequestedCapability};
use super::installed::source::{Source, place};
use super::manifest::{Manifest, Name};
use crate::registry::{Catalogue, Registries, Registry, Release, STARTER, Verified, newest};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_system::config::{MachinePolicy, Paths, create_private_folder};

/// A download older than this was left by a command that was killed, and is deleted.
const DOWNLOAD_LIFE: Duration = Duration::from_secs(24 * 3600);

/// `[REGISTRY/]NAME[@VERSION]`.
#[derive(Clone, Debug)]
pub struct Spec {
    pub registry: Option<String>,
    pub name: String,
    pub version: Option<Version>,
}

impl Spec {
    pub fn newest(registry: &str, name: &str) -> Result<Self> {
        let Name(name) = name.to_owned().try_into().map_err(Error::invalid)?;
        Ok(Self { registry: Some(registry.into()), name, version: None })
    }
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (registry, rest) = text.split_once('/').map_or((None, text), |(registry, rest)| (Some(registry), rest));
        let (name, version) = rest.split_once('@').map_or((rest, None), |(name, version)| (name, Some(version)));
        let version = version.map(Version::parse).transpose().map_err(|_| "a version is written as in NAME@1.2.3")?;
        let checked = |name: &str| if name == STARTER { Ok(name.into()) } else { Registry::check_name(name) };
        let (registry, Name(name)) = (registry.map(checked).transpose()?, name.to_ascii_lowercase().try_into()?);
        Ok(Self { registry, name, version })
    }
}

/// A release, and its registry unless it is in the starter catalogue.
#[derive(Clone, Debug)]
pub struct Choice {
    pub registry: Option<Registry>,
    pub release: Release,
}

/// A release that has been fetched and verified, and what the person needs to know to decide on it.
pub struct Proposal {
    pub inspection: Inspection,
    /// Its registry and publisher, in words.
    pub from: String,
    /// The version that it would take the place of, and keep the grants of.
    pub over: Option<Version>,
    pub replaces_bundled: bool,
    pub widenings: Vec<Widening>,
    pub yanked: Option<String>,
    pub(crate) manifest: Manifest,
    registry: String,
    download: Option<NamedTempFile>,
}

impl Proposal {
    /// Returns the capabilities to ask the person about. For an update, those are only the new or wider ones.
    pub fn questions(&self) -> impl Iterator<Item = &RequestedCapability> {
        let is_update = self.over.is_some() && !self.replaces_bundled;
        let is_wider = |asked: &RequestedCapability| self.widenings.iter().any(|it| it.capability == asked.capability);
        self.inspection.capabilities.iter().filter(move |asked| !is_update || is_wider(asked))
    }

    /// Printable lines on how it differs from what it would replace.
    pub fn news(&self) -> String {
        let name = &self.inspection.name;
        match &self.over {
            Some(old) if self.replaces_bundled => {
                format!("Warning: It takes the place of the bundled {name} {old}, and has only what you grant now.\n")
            }
            Some(old) if !self.widenings.is_empty() => {
                format!("It asks for more than {old} did:\n{}", self.difference())
            }
            _ => String::new(),
        }
    }

    /// Printable lines for each widening.
    pub fn difference(&self) -> String {
        self.widenings.iter().map(Widening::in_plain_words).collect()
    }

    /// Returns the request to install this release. It names the download, so it is valid only while the proposal
    /// lives.
    pub fn order(&self, grants: Vec<GrantSpec>, keep_grants: bool) -> InstallRequest {
        let (name, digest) = (self.inspection.name.clone(), self.inspection.digest.clone());
        let file = self.download.as_ref().map(|download| download.path().into());
        InstallRequest { registry: self.registry.clone(), name, digest, file, grants, keep_grants }
    }
}

pub struct Resolver {
    pub(crate) paths: Paths,
    pub(crate) policy: MachinePolicy,
    pub(crate) registries: Registries,
    verified: BTreeMap<String, Verified>,
    /// The error for each registry that could not be refreshed.
    pub failures: BTreeMap<String, Error>,
    /// The installed versions that the refresh found to be revoked, in words.
    pub revoked: Vec<String>,
}

impl Resolver {
    pub fn open(paths: &Paths, policy: MachinePolicy) -> Result<Self> {
        Ok(Self::of(paths, policy, Registries::load(paths)?))
    }

    pub(crate) fn of(paths: &Paths, policy: MachinePolicy, registries: Registries) -> Self {
        let (verified, failures, revoked) = Default::default();
        Self { paths: paths.clone(), policy, registries, verified, failures, revoked }
    }

    /// Updates the catalogues for a search. A registry that fails keeps the catalogue that was last verified.
    pub fn refresh(&mut self, only: Option<&str>) -> Result<()> {
        self.visit(only, |registry, paths| registry.refresh(paths).map(|()| None))
    }

    /// Verifies the registries afresh. A download needs this, because it never relies on a cached catalogue.
    pub fn verify(&mut self, only: Option<&str>) -> Result<()> {
        self.visit(only, |registry, paths| registry.verify(paths).map(Some))
    }

    /// What went wrong in the registries, for the person to read.
    pub fn notes(&self) -> Vec<String> {
        let flaws = self.allowed().flat_map(|registry| {
            let flaws = Catalogue::open(&self.paths, registry).map(|found| found.heading.flaws).unwrap_or_default();
            flaws.into_iter().map(|flaw| format!("in the registry {}, {flaw}", registry.name))
        });
        self.failures.values().map(ToString::to_string).chain(flaws).collect()
    }

    pub fn choose(&self, spec: &Spec) -> Result<Choice> {
        let (registry, releases) = self.find(spec)?;
        self.check_is_verified(registry)?;
        let (name, index) = (&spec.name, Index::load(&self.paths)?);
        let release = match &spec.version {
            Some(version) => releases.iter().find(|release| release.version == *version).ok_or_else(|| {
                let why = format!("{} has no {name} {version}; see `lockpane plugin info {name}`", place(registry));
                Error::not_found(why)
            })?,
            None => best(&releases)?,
        };
        let installed = index.installed.get(&Name(name.clone())).filter(|it| it.is_from(registry));
        if let Some(installed) = installed.filter(|_| spec.version.is_none()) {
            let (held, offered) = (installed.entry(&self.paths, name, true)?.manifest.version, &release.version);
            let way = format!("to change it all the same, run `lockpane plugin install {name}@{offered}`");
            if installed.pinned && held != *offered {
                return Err(Error::failed(format!("{name} is pinned at {held}; {way}")));
            }
            if held > *offered {
                return Err(Error::failed(format!("{name} {held} is installed, and what is offered is older; {way}")));
            }
        }
        Ok(Choice { registry: registry.cloned(), release: release.clone() })
    }

    /// Downloads and checks a release. `progress` is called with the bytes received and the total.
    pub fn fetch(&self, Choice { registry, release }: &Choice, progress: &dyn Fn(u64, u64)) -> Result<Proposal> {
        let (paths, registry) = (&self.paths, registry.as_ref());
        let existing = Existing::of(paths, &Index::load(paths)?, &self.policy, registry, release)?;
        let component = match self.check_is_verified(registry)? {
            Some(verified) => verified.download(release, progress)?,
            None => library::starter_component(&release.name)?.to_vec(),
        };
        let package = releases::check(release, &component)?;
        let source = Source::of(registry, release);
        let (old, held) = match &existing {
            Existing::None => None,
            Existing::Earlier(old) | Existing::Bundled(old) => {
                Some(Grants::load(paths)?.before(old, &package.manifest))
            }
        }
        .unzip();
        let held = held.unwrap_or_default();
        let widenings = old.iter().flat_map(|old| widenings(old, &held, &package.manifest)).collect();
        let replaces_bundled = matches!(existing, Existing::Bundled(_));
        let kept = if replaces_bundled { &[][..] } else { &held };
        let mut inspection = Inspection::new(&component, &release.name, Some(source.origin()), kept)?;
        // The person is asked about what a yes would give.
        if let Some(old) = &old {
            for asked in &mut inspection.capabilities {
                let request = &package.manifest.requests[&asked.capability];
                asked.set_scope(&offered(old, &held, asked.capability, &request.scope));
            }
        }
        Ok(Proposal {
            inspection,
            from: match source {
                Source::Starter => format!("{}, which ships with lockpane", place(None)),
                Source::Registry { registry: Registry { name, address, .. }, publisher } => {
                    format!("the registry {name} ({address}), signed by the publisher {publisher}")
                }
            },
            over: old.map(|old| old.version),
            replaces_bundled,
            widenings,
            yanked: release.yanked.clone(),
            manifest: package.manifest,
            registry: registry.map_or(STARTER, |registry| &registry.name).into(),
            download: registry.map(|_| self.save_download(&component)).transpose()?,
        })
    }

    /// Returns the registry that has the plugin, and its releases there. It fails if several have it and none was
    /// named.
    pub(crate) fn find(&self, Spec { registry, name, .. }: &Spec) -> Result<(Option<&Registry>, Vec<Release>)> {
        let mut found = Vec::new();
        for place in self.places(registry.as_deref())? {
            found.extend(Some((place, releases::of(&self.paths, place, name)?)).filter(|(_, all)| !all.is_empty()));
        }
        let spelled = |place: &Option<&Registry>| format!("{}/{name}", place.map_or(STARTER, |it| &it.name));
        let choices = found.iter().map(|(place, _)| spelled(place)).collect::<Vec<_>>().join(" or ");
        let index = Index::load(&self.paths)?;
        let source = index.installed.get(&Name(name.clone())).and_then(|installed| installed.source.as_ref());
        if library::is_bundled(name) && registry.is_none() && source.is_none() {
            let way = format!("; to put a registry's in its place, name the registry: {choices}");
            let way = if found.is_empty() { "" } else { &way };
            return Err(Error::failed(format!("{name} is a bundled plugin, and is there already{way}")));
        }
        if found.len() > 1 {
            let tied = source.map(|source| format!("{name} was installed from {}, and ", place(source.registry())));
            let why = format!("more than one registry has a plugin named {name}; say which: {choices}");
            return Err(Error::failed(tied.unwrap_or_default() + &why));
        }
        if found.is_empty() && registry.is_none() && library::starter_component(name).is_ok() {
            self.places(Some(STARTER))?;
        }
        found.pop().ok_or_else(|| {
            let none = format!("no registry offers a plugin named `{name}`; see `lockpane plugin search`");
            let code =
                self.failures.values().next().map_or(lockpane_base::error::Code::NotFound, |failure| failure.code);
            Error::new(code, [vec![none], self.notes()].concat().join("\n"))
        })
    }

    /// Returns the registry named by `only`, or else all that are allowed. `None` stands for the starter catalogue.
    pub(crate) fn places(&self, only: Option<&str>) -> Result<Vec<Option<&Registry>>> {
        // A policy that cannot be read is left to refuse the install, so that a search still shows what there is.
        let no_starter = self.policy.why_not_origin(STARTER).filter(|_| self.policy.why_closed().is_none());
        Ok(match only {
            None => no_starter.is_none().then_some(None).into_iter().chain(self.allowed().map(Some)).collect(),
            Some(STARTER) => no_starter.map_or(Ok(vec![None]), |why| Err(Error::denied(why)))?,
            Some(name) => {
                let registry = self.registries.find(name)?;
                registry.why_forbidden(&self.policy).map_or(Ok(vec![Some(registry)]), |why| Err(Error::denied(why)))?
            }
        })
    }

    pub(crate) fn check_is_verified(&self, registry: Option<&Registry>) -> Result<Option<&Verified>> {
        let Some(Registry { name, .. }) = registry else { return Ok(None) };
        let unvisited = || Error::failed(format!("the registry {name} has not been verified"));
        self.verified.get(name).map(Some).ok_or_else(|| self.failures.get(name).cloned().unwrap_or_else(unvisited))
    }

    fn allowed(&self) -> impl Iterator<Item = &Registry> {
        self.registries.0.iter().filter(|registry| registry.why_forbidden(&self.policy).is_none())
    }

    /// Runs `work` on the registries in parallel, so that the timeouts of unreachable hosts overlap.
    fn visit(&mut self, only: Option<&str>, work: fn(&Registry, &Paths) -> Result<Option<Verified>>) -> Result<()> {
        let (paths, named) = (&self.paths, self.places(only)?);
        let registries = self.registries.0.iter().filter(|it| only.is_none() || named.contains(&Some(it)));
        let outcomes: Vec<_> = thread::scope(|scope| {
            let visit = |registry: &Registry| match registry.why_forbidden(&self.policy) {
                Some(why) => Err(Error::denied(why)),
                None => work(registry, paths),
            };
            let visits: Vec<_> = registries.map(|it| (it.name.clone(), scope.spawn(move || visit(it)))).collect();
            let rethrow = |panic| std::panic::resume_unwind(panic);
            visits.into_iter().map(|(name, visit)| (name, visit.join().unwrap_or_else(rethrow))).collect()
        });
        for (name, outcome) in outcomes {
            match outcome {
                Ok(verified) => self.verified.extend(verified.map(|verified| (name, verified))),
                Err(error) => drop(self.failures.insert(name, error)),
            }
        }
        // The first check is made without the lock, so that a search does not wait for an install.
        if self.mark_revoked(&mut Index::load(&self.paths)?)?.is_some() {
            let _one_at_a_time = change::lock(&self.paths)?;
            let mut index = Index::load(&self.paths)?;
            self.revoked = self.mark_revoked(&mut index)?.unwrap_or_default();
            index.save(&self.paths)?;
        }
        Ok(())
    }

    /// Records revocations in the index. Returns a sentence for each plugin that this stops, or `None` if nothing
    /// changed.
    fn mark_revoked(&self, index: &mut Index) -> Result<Option<Vec<String>>> {
        let (mut changed, mut stopped) = (false, Vec::new());
        let catalogues = self.registries.0.iter().filter_map(|registry| Catalogue::open(&self.paths, registry));
        let anywhere: BTreeMap<String, String> = catalogues.flat_map(|catalogue| catalogue.heading.revoked).collect();
        for registry in &self.registries.0 {
            let Some(Catalogue { heading, .. }) = Catalogue::open(&self.paths, registry) else { continue };
            let mut mark = |installed: &mut Installed| {
                // Several registries can have one file, and any of them may have revoked it.
                let said = heading.revoked.get(&installed.digest);
                let said = said.or(anywhere.get(&installed.digest).filter(|_| installed.source.is_none()));
                let reason = said.map(|reason| label(reason, 300));
                let is_news = std::mem::replace(&mut installed.revoked, reason) != installed.revoked;
                changed |= is_news;
                installed.revoked.clone().filter(|_| is_news)
            };
            for (Name(name), installed) in &mut index.installed {
                // A registry can revoke a plugin that was installed from a file only if it offers that same file.
                let has_file = || {
                    let releases = releases::of(&self.paths, Some(registry), name).unwrap_or_default();
                    releases.iter().any(|release| release.digest == installed.digest)
                };
                if !(installed.is_from(Some(registry)) || installed.source.is_none() && has_file()) {
                    continue;
                }
                installed.previous.as_deref_mut().map(&mut mark);
                let Some(reason) = mark(installed) else { continue };
                let why = revocation(name, &installed.entry(&self.paths, name, true)?.manifest.version, &reason);
                let now =
                    if installed.replaces_bundled { "the bundled one runs in its place" } else { "it is disabled" };
                stopped.push(format!("{why}, so {now}"));
            }
        }
        Ok(changed.then_some(stopped))
    }

    /// Saves a download in the cache, where a server can read it.
    fn save_download(&self, component: &[u8]) -> Result<NamedTempFile> {
        let folder = self.paths.cache.join("downloads");
        for left in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let modified = left.metadata().and_then(|found| found.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > DOWNLOAD_LIFE)) {
                fs::remove_file(left.path()).ok();
            }
        }
        let file = create_private_folder(&folder).and_then(|()| NamedTempFile::new_in(&folder));
        let written = file.and_then(|mut file| file.write_all(component).map(|()| file));
        written.map_err(|error| cannot("write in", &folder, error))
    }
}

/// Returns the newest release that this lockpane can run, or why there is none. `releases` must not be empty.
pub(crate) fn best(releases: &[Release]) -> Result<&Release> {
    newest(releases.iter().filter(|release| releases::can_run(release))).ok_or_else(|| {
        let last = newest(releases).unwrap_or(&releases[releases.len() - 1]);
        let Release { name, version, .. } = last;
        Error::failed(match (&last.revoked, &last.yanked) {
            (Some(reason), _) => revocation(name, version, reason) + ", and no other version is offered",
            (_, Some(reason)) => format!(
                "{name} {version} has been yanked ({}), and no other version is offered; \
                 to install it all the same, write {name}@{version}",
                label(reason, 300)
            ),
            _ if let Some(why) = releases::why_not_run(last) => why,
            _ => format!("{name} {version} needs a newer lockpane than this one; upgrade lockpane"),
        })
    })
}
