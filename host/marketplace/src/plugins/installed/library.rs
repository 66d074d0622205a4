//! Which plugins there are, bundled or installed, and which of them are disabled.
//!
//! The index repeats each installed plugin's manifest. So a session starts without reading any component, and a
//! policy plugin whose file has gone is still known to be one.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::binary::{Binary, Bundled};
use super::source::Source;
use crate::plugins::contract;
use crate::plugins::manifest::{Manifest, Name};
use crate::plugins::package::{self, CONTRACT_VERSION, Package};
use crate::registry::Registry;
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_system::config::{FileError, FormatVersion, Paths, parse_toml, read_text, write_atomically};

const INDEX_FORMAT: u32 = 1;

/// Each manifest has a size limit, but their number has none, so the index needs a limit of its own.
const MAX_INDEX_BYTES: usize = 1 << 20;

impl Bundled {
    fn entry(&self, enabled: bool) -> Result<Entry> {
        let package = Package::parse(self.component, &format!("the bundled plugin {}", self.name))?;
        let (judges, saves, manifest, digest) =
            (package.judges(), package.saves(), package.manifest, self.digest.into());
        let contract = CONTRACT_VERSION.into();
        Ok(Entry { manifest, digest, contract, file: None, enabled, judges, saves, source: None, revoked: None })
    }
}

/// A plugin that can be run.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub manifest: Manifest,
    pub digest: String,
    /// The version of the WIT package that it was built on.
    pub contract: String,
    /// `None` if it is bundled.
    pub file: Option<PathBuf>,
    pub enabled: bool,
    /// See [`Package::judges`].
    pub judges: bool,
    /// See [`Package::saves`].
    pub saves: bool,
    pub source: Option<Source>,
    /// The reason that its registry gave, if this version has been revoked.
    pub revoked: Option<String>,
}

impl Entry {
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// Whether it was built on a contract that this lockpane has left behind.
    pub fn is_outdated(&self) -> bool {
        contract::is_older(&self.contract)
    }

    /// Whether the next file of its name is taken for its rebuild, and so gets its grants.
    pub fn awaits_rebuild(&self) -> bool {
        self.is_outdated() && self.source.is_none()
    }

    /// Returns where the plugin came from. Grants are keyed by this and the plugin's name.
    pub fn origin(&self) -> String {
        match (&self.source, &self.file) {
            (Some(source), _) => source.origin(),
            (None, Some(_)) => format!("sha256:{}", self.digest),
            (None, None) => "bundled".into(),
        }
    }

    /// Reads the component, and fails if it has changed since it was installed.
    pub fn component(&self) -> Result<Cow<'static, [u8]>> {
        let Some(file) = &self.file else {
            let bundled = Binary::get().bundled.iter().find(|bundled| bundled.name == self.name());
            return bundled.map(|bundled| bundled.component.into()).ok_or_else(|| no_such_plugin(self.name()));
        };
        let mend = format!("install it again, or run `lockpane plugin remove {}`", self.name());
        let bytes = package::read_component(file).map_err(|error| Error::failed(format!("{error}; {mend}")))?;
        if package::digest(&bytes) != self.digest {
            return Err(Error::failed(format!("{} has changed since it was installed; {mend}", file.display())));
        }
        Ok(bytes.into())
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Index {
    #[serde(rename = "version", skip_serializing)]
    _version: FormatVersion<INDEX_FORMAT>,
    pub disabled: BTreeSet<String>,
    pub installed: BTreeMap<Name, Installed>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Installed {
    pub digest: String,
    #[serde(default = "contract::first")]
    pub contract: String,
    pub judges: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub saves: bool,
    pub manifest: String,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub pinned: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub replaces_bundled: bool,
    pub revoked: Option<String>,
    /// This is `None` for a plugin that was installed from a file.
    pub source: Option<Source>,
    /// The version that it took the place of, whose file is kept.
    pub previous: Option<Box<Installed>>,
}

impl Installed {
    pub fn new(package: &Package, digest: &str) -> Self {
        let (pinned, replaces_bundled, revoked, source, previous) = Default::default();
        let (digest, judges, manifest) = (digest.into(), package.judges(), package.manifest_text.clone());
        Self {
            digest,
            contract: CONTRACT_VERSION.into(),
            judges,
            saves: package.saves(),
            manifest,
            pinned,
            replaces_bundled,
            revoked,
            source,
            previous,
        }
    }

    pub fn entry(&self, paths: &Paths, name: &str, enabled: bool) -> Result<Entry> {
        let place = format!("the manifest of {name} in {}", Index::path(paths).display());
        Ok(Entry {
            manifest: Manifest { name: name.into(), ..Manifest::parse(&self.manifest, &place)? },
            digest: self.digest.clone(),
            contract: self.contract.clone(),
            file: Some(component_file(paths, name, &self.digest)),
            enabled,
            judges: self.judges,
            saves: self.saves,
            source: self.source.clone(),
            revoked: self.revoked.clone(),
        })
    }

    /// A `registry` of `None` stands for the starter catalogue.
    pub(crate) fn is_from(&self, registry: Option<&Registry>) -> bool {
        self.source.as_ref().is_some_and(|source| source.is_at(registry))
    }

    /// Returns the digests of this version and of the previous one, whose files are both kept.
    pub(crate) fn digests(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self).chain(self.previous.as_deref()).map(|installed| &*installed.digest)
    }
}

impl Index {
    pub fn path(paths: &Paths) -> PathBuf {
        index_folder(paths).join("index.toml")
    }

    pub fn load(paths: &Paths) -> Result<Self, FileError> {
        let path = Self::path(paths);
        parse_toml(&read_text(&path)?.unwrap_or_default(), path.display())
    }

    pub(crate) fn save(&self, paths: &Paths) -> Result<()> {
        let body = toml::to_string(self).map_err(|error| Error::failed(error.to_string()))?;
        let text = format!("# Written by `lockpane plugin`.\nversion = {INDEX_FORMAT}\n{body}");
        if text.len() > MAX_INDEX_BYTES {
            return Err(Error::limit("the installed plugins' manifests would pass 1 MiB in all; remove some plugins"));
        }
        let path = Self::path(paths);
        write_atomically(&path, text.as_bytes()).map_err(|error| crate::plugins::cannot("write", &path, error))
    }

    /// Sorted by name.
    pub fn entries(&self, paths: &Paths) -> Result<Vec<Entry>> {
        let mut entries = BTreeMap::new();
        for bundled in Binary::get().bundled {
            entries.insert(bundled.name, bundled.entry(!self.disabled.contains(bundled.name))?);
        }
        for (Name(name), installed) in &self.installed {
            let entry = installed.entry(paths, name, !self.disabled.contains(name))?;
            // A bundled plugin comes back when what replaced it is revoked or cannot run, or a newer binary has caught up.
            let is_back = |bundled: &Entry| {
                entry.revoked.is_some() || entry.is_outdated() || bundled.manifest.version >= entry.manifest.version
            };
            if !(installed.replaces_bundled && entries.get(&**name).is_some_and(is_back)) {
                entries.insert(name, entry);
            }
        }
        Ok(entries.into_values().collect())
    }

    pub fn find(&self, paths: &Paths, name: &str) -> Result<Entry> {
        self.entries(paths)?.into_iter().find(|entry| entry.name() == name).ok_or_else(|| no_such_plugin(name))
    }

    /// Returns an installed plugin, and fails unless it came from a registry or the starter catalogue.
    pub(crate) fn sourced(&self, paths: &Paths, name: &str) -> Result<&Installed> {
        let way = match self.find(paths, name)?.file {
            Some(_) => "it was installed from a file, so install another file to change it".into(),
            None => format!("it is bundled, and changes with lockpane or by `lockpane plugin install REGISTRY/{name}`"),
        };
        let installed = self.installed.get(&Name(name.into())).filter(|installed| installed.source.is_some());
        installed.ok_or_else(|| Error::failed(format!("{name} is not from a registry: {way}")))
    }
}

/// Returns a bundled plugin as it is in this binary, even if an installed one has replaced it.
pub fn bundled_entry(name: &str) -> Option<Entry> {
    Binary::get().bundled.iter().find(|bundled| bundled.name == name)?.entry(true).ok()
}

/// Returns the name, digest and component of each plugin in the starter catalogue.
pub fn starter_components() -> impl Iterator<Item = (&'static str, &'static str, &'static [u8])> {
    Binary::get().starter.iter().map(|starter| (starter.name, starter.digest, starter.component))
}

pub fn starter_component(name: &str) -> Result<&'static [u8]> {
    let found = Binary::get().starter.iter().find(|starter| starter.name == name).map(|starter| starter.component);
    found.ok_or_else(|| Error::not_found(format!("the starter catalogue has no `{}`", label(name, 60))))
}

pub fn is_bundled(name: &str) -> bool {
    Binary::get().bundled.iter().any(|bundled| bundled.name == name)
}

/// A change to what is installed or enabled shows as a change in this folder.
pub fn index_folder(paths: &Paths) -> PathBuf {
    paths.data.join("plugins")
}

/// Holds a plugin's component and its store.
pub fn folder(paths: &Paths, name: &str) -> PathBuf {
    index_folder(paths).join(name)
}

/// The file is named by its digest, so that an upgrade leaves the old one intact until the index has been written.
pub fn component_file(paths: &Paths, name: &str, digest: &str) -> PathBuf {
    folder(paths, name).join(format!("{digest}.wasm"))
}

fn no_such_plugin(name: &str) -> Error {
    Error::not_found(format!("there is no plugin named `{}`; see `lockpane plugin list`", label(name, 60)))
}
