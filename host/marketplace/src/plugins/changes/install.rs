//! Puts a version of a plugin in place: from a file, from a registry or the starter catalogue, or the one before.
//!
//! Invariant: until the index is written, the plugin that was there is whole and is the one that runs. Whoever sends
//! an [`InstallRequest`] is not believed: its file is held against the registry's verified index and both signatures here.

use std::fs;
use std::path::{Path, PathBuf};

use semver::Version;
use serde::{Deserialize, Serialize};

use super::change::{self, GrantSpec};
use crate::plugins::access::grants::GrantsEditor;
use crate::plugins::access::widening;
use crate::plugins::installed::library::{self, Entry, Index, Installed};
use crate::plugins::installed::secrets::Secrets;
use crate::plugins::installed::source::{Source, place};
use crate::plugins::manifest::{Manifest, Name};
use crate::plugins::package::{self, Package};
use crate::plugins::resolver::releases;
use crate::plugins::{cannot, contract};
use crate::registry::{Catalogue, Registries, Registry, Release, STARTER};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_gate::{Capability, Grant, Mode};
use lockpane_system::config::{MachinePolicy, Paths, write_atomically};

/// A release that has been fetched, to be installed.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Order")]
pub struct InstallRequest {
    /// Its name, or `starter`.
    pub registry: String,
    pub name: String,
    /// That of the release which the person was shown.
    pub digest: String,
    /// The download. The starter catalogue needs none.
    pub file: Option<PathBuf>,
    /// These take the place of what it would keep from the version that is installed.
    pub grants: Vec<GrantSpec>,
    /// In place of a bundled plugin, it keeps what that holds.
    #[serde(default)]
    pub keep_grants: bool,
}

/// An installation that has been checked against the files as they are now.
pub struct Installation {
    pub entry: Entry,
    pub grants: Vec<Grant>,
    /// The description of the install, without the part about grants.
    pub words: String,
    installed: Installed,
    component: Vec<u8>,
    /// It is a version of the plugin that is there, and so keeps its comments in `grants.toml` and its being disabled.
    continues: bool,
    /// What the person entrusted to one plugin does not pass to another that takes its name.
    keeps_secrets: bool,
}

/// What a release would take the place of.
pub enum Existing {
    /// Nothing, or a file.
    None,
    Earlier(Entry),
    Bundled(Entry),
}

impl Existing {
    /// Finds what the release would replace. It makes every check that needs only the registry's index, so that a
    /// refusal comes before the download.
    pub fn of(
        paths: &Paths,
        index: &Index,
        policy: &MachinePolicy,
        registry: Option<&Registry>,
        release: &Release,
    ) -> Result<Self> {
        let Release { name, version, digest, .. } = release;
        if let Some(why) = registry.and_then(|registry| registry.why_forbidden(policy)) {
            return Err(Error::denied(why));
        }
        if let Some(reason) = &release.revoked {
            return Err(Error::failed(revocation(name, version, reason)));
        }
        releases::why_not_run(release).map_or(Ok(()), |why| Err(Error::failed(why)))?;
        registry.map_or(Ok(()), |_| release.check_signature())?;
        let bundled = library::bundled_entry(name);
        if let Some(bundled) = &bundled {
            if let Some(why) = policy.why_required(name) {
                return Err(Error::denied(format!("{why}, so only the one in lockpane itself is used")));
            }
            if *version <= bundled.manifest.version {
                let ours = &bundled.manifest.version;
                return Err(Error::failed(format!("{name} {version} is no newer than the bundled {name} {ours}")));
            }
        }
        let installed = index.installed.get(&Name(name.clone()));
        let Some((installed, source)) = installed.and_then(|it| Some((it, it.source.as_ref()?))) else {
            return Ok(bundled.map_or(Self::None, Self::Bundled));
        };
        source.check_successor(registry, release)?;
        let earlier = installed.entry(paths, name, true)?;
        if registry.is_some() && earlier.manifest.version == *version && earlier.digest != *digest {
            let why = "is not the file that was installed under that number, and a version is never replaced";
            return Err(Error::failed(format!("{name} {version} in {} {why}", place(registry))));
        }
        Ok(Self::Earlier(earlier))
    }
}

pub fn revocation(name: &str, version: &Version, reason: &str) -> String {
    format!("{name} {version} has been revoked by its registry ({})", label(reason, 300))
}

impl Installation {
    /// With `keep_grants`, the file counts as a version of the plugin of its name that is installed.
    pub fn of_file(
        paths: &Paths,
        index: &Index,
        (file, digest): (&Path, &str),
        specs: &[GrantSpec],
        keep_grants: bool,
    ) -> Result<Self> {
        let component = package::read_component(file)?;
        if package::digest(&component) != digest {
            return Err(Error::failed(format!("{} changed while it was being installed; try again", file.display())));
        }
        let package = Package::parse(&component, &file.display().to_string())?;
        let Manifest { name, version, .. } = &package.manifest;
        if library::is_bundled(name) {
            let why = format!("`{name}` is the name of a bundled plugin; its author must choose another");
            return Err(Error::failed(why));
        }
        if let Some(reason) = why_revoked(paths, index, digest)? {
            return Err(Error::failed(format!("{}, and this is that file", revocation(name, version, &reason))));
        }
        let installed = Installed::new(&package, digest);
        let entry = installed.entry(paths, name, true)?;
        let words = format!("install the plugin {name} {version} ({})", entry.origin());
        let earlier = index.installed.get(&Name(name.clone())).map(|it| it.entry(paths, name, true)).transpose()?;
        if let Some(old) = earlier.filter(|old| keep_grants || old.awaits_rebuild()) {
            let (asked, held) = GrantsEditor::open(paths)?.current.before(&old, &package.manifest);
            let kept = widening::carried(&asked, &held, &package.manifest);
            let grants = with_specs(kept, specs, &package.manifest, Some((&asked, &held)))?;
            // Nothing shows that an unsigned file is from the publisher who was trusted with them.
            let keeps_secrets = old.source.is_none();
            let names_secrets = keeps_secrets && old.manifest.requests.contains_key(&Capability::Secrets);
            let secrets = if names_secrets { ", with the secrets that you gave that" } else { "" };
            let words = format!("{words} over {}{secrets}", old.manifest.version);
            return Ok(Self { entry, grants, words, installed, component, continues: true, keeps_secrets });
        }
        // The same file may be there already, with grants that the person has narrowed.
        let held = GrantsEditor::open(paths)?.current.of(&entry);
        let off = held.iter().filter(|grant| grant.scope != entry.manifest.requests[&grant.capability].scope);
        let off = off.map(|grant| Grant { mode: Mode::Never, ..grant.clone() }).collect();
        let grants = with_specs(off, specs, &package.manifest, Some((&entry.manifest, &held)))?;
        Ok(Self { entry, grants, words, installed, component, continues: false, keeps_secrets: false })
    }

    pub fn of_order(paths: &Paths, index: &Index, policy: &MachinePolicy, order: &InstallRequest) -> Result<Self> {
        let registries = Registries::load(paths)?;
        let registry = (order.registry != STARTER).then(|| registries.find(&order.registry)).transpose()?;
        let release = releases::of(paths, registry, &order.name)?.into_iter().find(|it| it.digest == order.digest);
        let gone = || Error::not_found(format!("{} no longer offers that file; try again", place(registry)));
        let release = release.ok_or_else(gone)?;
        let existing = Existing::of(paths, index, policy, registry, &release)?;
        let component = match &order.file {
            Some(file) => package::read_component(file)?,
            None => library::starter_component(&release.name)?.to_vec(),
        };
        let package = releases::check(&release, &component)?;

        let Release { name, version, digest, .. } = &release;
        let source = Source::of(registry, &release);
        let from = match &source {
            Source::Starter => place(None),
            Source::Registry { publisher, .. } => format!("{} (publisher {publisher})", place(registry)),
        };
        let mut installed = Installed { source: Some(source), ..Installed::new(&package, digest) };
        installed.replaces_bundled = library::is_bundled(name);
        let (words, keeps_from) = match &existing {
            Existing::None => (format!("install the plugin {name} {version} from {from}"), None),
            Existing::Bundled(bundled) => (
                format!("replace the bundled plugin {name} with version {version} from {from}"),
                Some(bundled).filter(|_| order.keep_grants),
            ),
            Existing::Earlier(earlier) => {
                let mut replaced = index.installed[&Name(name.clone())].clone();
                let before_that = replaced.previous.take();
                installed.pinned = replaced.pinned;
                let is_same = replaced.digest == *digest;
                installed.previous = if is_same { before_that } else { Some(Box::new(replaced)) };
                installed.previous.take_if(|previous| !contract::is_current(&previous.contract));
                let over = if is_same { "again".into() } else { format!("over {}", earlier.manifest.version) };
                (format!("install the plugin {name} {version} {over}, from {from}"), Some(earlier))
            }
        };
        let kept = keeps_from.map(|old| carried(paths, old, &package.manifest)).transpose()?;
        let kept = kept.unwrap_or_else(|| nothing(&package.manifest));
        let grants = match &existing {
            Existing::None => with_specs(kept, &order.grants, &package.manifest, None)?,
            Existing::Earlier(old) | Existing::Bundled(old) => {
                let (asked, held) = GrantsEditor::open(paths)?.current.before(old, &package.manifest);
                with_specs(kept, &order.grants, &package.manifest, Some((&asked, &held)))?
            }
        };
        let (entry, continues) = (installed.entry(paths, name, true)?, !matches!(existing, Existing::None));
        Ok(Self { entry, grants, words, installed, component, continues, keeps_secrets: continues })
    }

    /// Plans a rollback. The earlier version is pinned, because the next update would otherwise undo it.
    pub fn of_previous(paths: &Paths, index: &Index, name: &str) -> Result<Self> {
        let mut current = index.sourced(paths, name)?.clone();
        let Some(previous) = current.previous.take().filter(|previous| contract::is_current(&previous.contract)) else {
            let way = match current.replaces_bundled {
                true => format!("go back to the bundled one with `lockpane plugin remove {name}`"),
                false => format!("choose one with `lockpane plugin install {name}@VERSION`"),
            };
            return Err(Error::not_found(format!(
                "no earlier version of {name} that this lockpane runs was installed here; {way}"
            )));
        };
        let (from, entry) = (current.entry(paths, name, true)?, previous.entry(paths, name, true)?);
        let (old, new) = (&entry.manifest.version, &from.manifest.version);
        Ok(Self {
            words: format!("take the plugin {name} back from {new} to {old}, pin it there"),
            grants: carried(paths, &from, &entry.manifest)?,
            installed: Installed { pinned: true, previous: Some(Box::new(current)), ..*previous },
            component: entry.component()?.into_owned(),
            continues: true,
            keeps_secrets: true,
            entry,
        })
    }

    /// Compiles the component before it is installed, so that a broken file never replaces a working one and the first
    /// start is quick.
    pub fn compile(&self, paths: &Paths) -> Result<()> {
        let prepared = (crate::plugins::Binary::get().compile)(paths, &self.entry.digest, &self.component);
        prepared.map_err(|error| Error::failed(format!("{} was not installed: {error}", self.entry.name())))
    }

    pub fn carry_out(self, paths: &Paths, mut index: Index) -> Result<()> {
        let (before, mut editor) = (GrantsEditor::open(paths)?, GrantsEditor::open(paths)?);
        let name = self.entry.name();
        let file = library::component_file(paths, name, &self.entry.digest);
        write_atomically(&file, &self.component).map_err(|error| cannot("write", &file, error))?;
        if self.continues {
            editor.hand_over(&self.entry);
        } else {
            editor.forget(name);
            index.disabled.remove(name);
        }
        let is_same = index.installed.get(&Name(name.into())).is_some_and(|old| old.digest == self.entry.digest);
        if !self.keeps_secrets && !is_same {
            Secrets::of(paths, name).forget_all()?;
        }
        // A line that was kept for a bundled plugin must not grant this one what the person was not asked about.
        let mut withheld = nothing(&self.entry.manifest);
        withheld.retain(|never| self.grants.iter().all(|grant| grant.capability != never.capability));
        self.grants.iter().chain(&withheld).for_each(|grant| editor.set(&self.entry, grant));
        editor.save(paths)?;
        let kept: Vec<String> = self.installed.digests().map(String::from).collect();
        let replaced = index.installed.insert(Name(name.into()), self.installed);
        index.save(paths).inspect_err(|_| drop(before.save(paths)))?;
        for digest in replaced.iter().flat_map(Installed::digests).filter(|old| !kept.iter().any(|it| it == old)) {
            fs::remove_file(library::component_file(paths, name, digest)).ok();
        }
        Ok(())
    }
}

fn carried(paths: &Paths, old: &Entry, new: &Manifest) -> Result<Vec<Grant>> {
    let (asked, held) = GrantsEditor::open(paths)?.current.before(old, new);
    Ok(widening::carried(&asked, &held, new))
}

/// Returns the capabilities for which the file asks for more than the plugin whose rebuild it is, or `None` if no
/// plugin of its name waits for one.
pub fn widenings_of_rebuild(paths: &Paths, file: &Path) -> Result<Option<Vec<Capability>>> {
    let new = Package::parse(&package::read_component(file)?, &file.display().to_string())?.manifest;
    let Some(old) = Index::load(paths)?.find(paths, &new.name).ok().filter(Entry::awaits_rebuild) else {
        return Ok(None);
    };
    let (asked, held) = GrantsEditor::open(paths)?.current.before(&old, &new);
    Ok(Some(widening::widenings(&asked, &held, &new).iter().map(|wider| wider.capability).collect()))
}

/// If this is an outdated starter plugin, puts the binary's own version in its place, and returns true. Nobody is asked,
/// since it comes from the binary that the person has just installed, and gets no grant that it did not have.
pub fn move_starter_up(paths: &Paths, policy: &MachinePolicy, entry: &Entry) -> Result<bool> {
    let is_due = |entry: &Entry| entry.is_outdated() && entry.source == Some(Source::Starter);
    let successor = library::starter_components().find(|(name, ..)| *name == entry.name());
    let Some((name, digest, _)) = successor.filter(|_| is_due(entry)) else { return Ok(false) };
    let _one_at_a_time = change::lock(paths)?;
    let index = Index::load(paths)?;
    // Another session may have done it meanwhile.
    if is_due(&index.find(paths, name)?) {
        let (registry, name, digest) = (STARTER.into(), name.into(), digest.into());
        let order = InstallRequest { registry, name, digest, file: None, grants: Vec::new(), keep_grants: true };
        Installation::of_order(paths, &index, policy, &order)?.carry_out(paths, index)?;
    }
    Ok(true)
}

/// Returns a `never` grant for each capability. They are written out because a bundled plugin that comes back reads the
/// same lines, and gets whatever is not listed.
fn nothing(manifest: &Manifest) -> Vec<Grant> {
    let requests = manifest.requests.iter().filter(|_| library::is_bundled(&manifest.name));
    requests
        .map(|(&capability, request)| Grant { capability, scope: request.scope.clone(), mode: Mode::Never })
        .collect()
}

/// A registry's reason, if one has revoked the file with this digest.
fn why_revoked(paths: &Paths, index: &Index, digest: &str) -> Result<Option<String>> {
    let registries = Registries::load(paths)?;
    let mut catalogues = registries.0.iter().filter_map(|registry| Catalogue::open(paths, registry));
    // The index is checked too, so that a revocation outlasts the removal of its registry.
    let installed = index.installed.values().flat_map(|it| std::iter::once(it).chain(it.previous.as_deref()));
    let marked = installed.filter(|it| it.digest == digest).find_map(|it| it.revoked.clone());
    Ok(marked.or_else(|| catalogues.find_map(|catalogue| catalogue.heading.revoked.get(digest).cloned())))
}

/// `earlier` is the manifest and the grants of the version that is there.
fn with_specs(
    mut grants: Vec<Grant>,
    specs: &[GrantSpec],
    manifest: &Manifest,
    earlier: Option<(&Manifest, &[Grant])>,
) -> Result<Vec<Grant>> {
    for (place, spec) in specs.iter().enumerate() {
        if specs[..place].iter().any(|earlier| earlier.capability == spec.capability) {
            let message = format!("`{}` is granted twice; give it once, with commas between names", spec.capability);
            return Err(Error::invalid(message));
        }
        grants.retain(|grant| grant.capability != spec.capability);
        let offered = earlier.zip(manifest.requests.get(&spec.capability)).map(|((old, held), request)| {
            let scope = widening::offered(old, held, spec.capability, &request.scope);
            Grant { capability: spec.capability, scope, mode: spec.mode }
        });
        grants.push(spec.resolve(manifest, offered)?);
    }
    grants.sort_by_key(|grant| grant.capability);
    Ok(grants)
}
