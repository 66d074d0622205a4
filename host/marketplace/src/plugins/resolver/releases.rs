//! Makes a registry's entry for a component, and checks a download against its entry.

use std::collections::BTreeMap;
use std::path::Path;

use crate::plugins::contract;
use crate::plugins::installed::library;
use crate::plugins::manifest::{About, Manifest, Readme};
use crate::plugins::package::{self, CONTRACT_VERSION, Package};
use crate::registry::{Attestation, Catalogue, Registry, Release, Requested};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_gate::Capability;
use lockpane_system::config::Paths;

/// The entry for a file, not yet signed, and the file's bytes.
pub fn release_of_file(file: &Path) -> Result<(Release, Vec<u8>)> {
    let component = package::read_component(file)?;
    let package = Package::parse(&component, &file.display().to_string())?;
    if let (Some(Readme::File(name)), None) = (&package.manifest.readme, &package.about.readme) {
        let (file, name) = (file.display(), label(name, 60));
        return Err(Error::failed(format!(
            "{file} lacks the {name} that it names; build it with `lockpane plugin build`"
        )));
    }
    Ok((describe(&package, package::digest(&component), component.len()), component))
}

/// Returns a plugin's releases as last verified, oldest first. A `registry` of `None` is the starter catalogue.
pub fn of(paths: &Paths, registry: Option<&Registry>, name: &str) -> Result<Vec<Release>> {
    match registry {
        Some(registry) => Catalogue::open(paths, registry).map_or(Ok(Vec::new()), |found| found.releases(name)),
        None => Ok(starter()?.into_iter().filter(|release| release.name == name).collect()),
    }
}

pub fn starter() -> Result<Vec<Release>> {
    let each = library::starter_components().map(|(name, digest, component)| {
        let package = Package::parse(component, &format!("the starter plugin {name}"))?;
        Ok(describe(&package, digest.into(), component.len()))
    });
    each.collect()
}

/// Whether this lockpane has what it was built on and asks for.
pub fn can_run(release: &Release) -> bool {
    contract::is_current(&release.contract)
        && release.capabilities.keys().all(|name| name.parse::<Capability>().is_ok())
}

/// Says why the release does not run here, if that is because of the contract that it was built on.
pub fn why_not_run(Release { name, version, contract, .. }: &Release) -> Option<String> {
    let advice = format!("`lockpane plugin info {name}` lists its other versions, and its author can rebuild it");
    (!contract::is_current(contract)).then(|| format!("{name} {version} {}", contract::mismatch(contract, &advice)))
}

/// The index is what people choose by, so it must say just what the file does. That the file's manifest covers its
/// imports is [`Package`]'s own invariant.
pub fn check(release: &Release, component: &[u8]) -> Result<Package> {
    let Release { name, version, .. } = release;
    if package::digest(component) != release.digest {
        return Err(Error::failed(format!(
            "the file of {name} {version} has changed: its digest is not the one signed"
        )));
    }
    let package = Package::parse(component, &format!("{name} {version}"))?;
    let (manifest, asked) = (&package.manifest, requests(&package.manifest));
    let refuse =
        |why: String| Err(Error::failed(format!("the registry's index {why}; tell whoever runs the registry")));
    if (&manifest.name, &manifest.version) != (name, version) {
        return refuse(format!("calls a file {name} {version} that is {} {}", manifest.name, manifest.version));
    }
    if about(release) != package.about {
        return refuse(format!("gives another licence, source or README than {name} {version} has"));
    }
    if library::bundled_entry(name).is_some_and(|bundled| bundled.judges && !package.judges()) {
        return Err(Error::failed(format!("the bundled {name} judges what runs, and this one would not")));
    }
    let is_listed = |capability: &String, asked: &Requested| {
        release.capabilities.get(capability).is_some_and(|it| it.scope == asked.scope && it.names == asked.names)
    };
    let unlisted: Vec<&str> =
        asked.iter().filter(|(key, asked)| !is_listed(key, asked)).map(|(key, _)| &**key).collect();
    if !unlisted.is_empty() {
        return refuse(format!("understates what {name} {version} imports and asks for: {}", unlisted.join(", ")));
    }
    match release.capabilities.keys().find(|listed| !asked.contains_key(*listed)) {
        Some(extra) => refuse(format!("lists `{}`, which {name} {version} does not ask for", label(extra, 40))),
        None => Ok(package),
    }
}

pub fn about(Release { license, source, readme, .. }: &Release) -> About {
    About { license: license.clone(), source: source.clone(), readme: readme.clone() }
}

fn describe(Package { manifest, about, .. }: &Package, digest: String, bytes: usize) -> Release {
    let About { license, source, readme } = about.clone();
    Release {
        license,
        source,
        readme,
        name: manifest.name.clone(),
        version: manifest.version.clone(),
        description: manifest.description.clone(),
        capabilities: requests(manifest),
        contract: CONTRACT_VERSION.into(),
        attestation: Attestation::default(),
        yanked: None,
        revoked: None,
        digest,
        bytes: bytes as u64,
    }
}

fn requests(manifest: &Manifest) -> BTreeMap<String, Requested> {
    let each = manifest.requests.iter().map(|(capability, request)| {
        let (scope, names) = (request.scope.panes.map(|panes| panes.to_string()), request.scope.names.clone());
        (capability.to_string(), Requested { scope, names, reason: request.reason.clone() })
    });
    each.collect()
}
