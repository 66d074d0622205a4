//! Which plugins there are, bundled or installed, and which of them are disabled.
//!
//! The index repeats each installed plugin's manifest. So a session starts without reading any component, and a
//! policy plugin whose file has gone is still known to be one.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::manifest::{Manifest, Name};
use super::package::{self, Package};
use crate::config::{FileError, FormatVersion, Paths, parse_toml, read_text, write_atomically};
use crate::error::{Error, Result};
use crate::text::label;

const INDEX_FORMAT: u32 = 1;

/// With the limit on a manifest this is not a bound on the index, so its size is checked too.
const MAX_INDEX_BYTES: usize = 1 << 20;

struct Bundled {
    name: &'static str,
    digest: &'static str,
    component: &'static [u8],
}

static BUNDLED: &[Bundled] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// A plugin that can be run.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub manifest: Manifest,
    pub digest: String,
    /// `None` if it is bundled.
    pub file: Option<PathBuf>,
    pub enabled: bool,
    /// See [`Package::judges`].
    pub judges: bool,
}

impl Entry {
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// With the name, what its grants are keyed by.
    pub fn origin(&self) -> String {
        if self.file.is_some() { format!("sha256:{}", self.digest) } else { "bundled".into() }
    }

    /// Only ever the bytes that were installed.
    pub fn component(&self) -> Result<Cow<'static, [u8]>> {
        let Some(file) = &self.file else {
            let bundled = BUNDLED.iter().find(|bundled| bundled.name == self.name());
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
    pub judges: bool,
    pub manifest: String,
}

impl Index {
    pub fn path(paths: &Paths) -> PathBuf {
        index_folder(paths).join("index.toml")
    }

    pub fn load(paths: &Paths) -> Result<Self, FileError> {
        let path = Self::path(paths);
        parse_toml(&read_text(&path)?.unwrap_or_default(), path.display())
    }

    pub fn save(&self, paths: &Paths) -> Result<()> {
        let body = toml::to_string(self).map_err(|error| Error::failed(error.to_string()))?;
        let text = format!("# Written by `lockpane plugin`.\nversion = {INDEX_FORMAT}\n{body}");
        if text.len() > MAX_INDEX_BYTES {
            return Err(Error::limit("the installed plugins' manifests would pass 1 MiB in all; remove some plugins"));
        }
        let path = Self::path(paths);
        write_atomically(&path, text.as_bytes()).map_err(|error| super::cannot("write", &path, error))
    }

    /// Sorted by name.
    pub fn entries(&self, paths: &Paths) -> Result<Vec<Entry>> {
        let mut entries = BTreeMap::new();
        for Bundled { name, digest, component } in BUNDLED {
            let package = Package::parse(component, &format!("the bundled plugin {name}"))?;
            let (judges, enabled) = (package.judges(), !self.disabled.contains(*name));
            entries.insert(
                *name,
                Entry { manifest: package.manifest, digest: (*digest).into(), file: None, enabled, judges },
            );
        }
        for (Name(name), installed) in &self.installed {
            let place = format!("the manifest of {name} in {}", Self::path(paths).display());
            let entry = Entry {
                manifest: Manifest { name: name.clone(), ..Manifest::parse(&installed.manifest, &place)? },
                digest: installed.digest.clone(),
                file: Some(component_file(paths, name, &installed.digest)),
                enabled: !self.disabled.contains(name),
                judges: installed.judges,
            };
            entries.insert(name, entry);
        }
        Ok(entries.into_values().collect())
    }

    pub fn find(&self, paths: &Paths, name: &str) -> Result<Entry> {
        self.entries(paths)?.into_iter().find(|entry| entry.name() == name).ok_or_else(|| no_such_plugin(name))
    }
}

pub fn is_bundled(name: &str) -> bool {
    BUNDLED.iter().any(|bundled| bundled.name == name)
}

/// A change to what is installed or enabled shows as a change in this folder.
pub fn index_folder(paths: &Paths) -> PathBuf {
    paths.data.join("plugins")
}

/// Holds a plugin's component and its store.
pub fn folder(paths: &Paths, name: &str) -> PathBuf {
    index_folder(paths).join(name)
}

/// Named by digest, so that an upgrade leaves the old file whole until the index has moved on.
pub fn component_file(paths: &Paths, name: &str, digest: &str) -> PathBuf {
    folder(paths, name).join(format!("{digest}.wasm"))
}

fn no_such_plugin(name: &str) -> Error {
    Error::not_found(format!("there is no plugin named `{}`; see `lockpane plugin list`", label(name, 60)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bundled_plugin_declares_what_it_uses_and_is_named_after_its_folder() {
        for bundled in BUNDLED {
            assert_eq!(Package::parse(bundled.component, bundled.name).unwrap().manifest.name, bundled.name);
            assert_eq!(package::digest(bundled.component), bundled.digest);
        }
    }
}
