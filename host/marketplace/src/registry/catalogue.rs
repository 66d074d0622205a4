//! What a registry offered when it was last verified, kept so that searching needs no network and no signature check.
//!
//! The file is a line of heading, then a line for each plugin, in order: its name, summary and releases, with tabs
//! between. So a search parses only summaries, and a look-up only one plugin's line. It is replaced in one step.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use semver::Version;
use serde::{Deserialize, Serialize};

use super::{Registry, Release, cannot, newest, to_json};
use lockpane_base::error::{Error, Result};
use lockpane_system::config::{Paths, write_atomically};

/// A catalogue in any other format is rebuilt by the next refresh. Until then the first, which lacks some fields, is
/// still read.
pub(super) const CATALOGUE_FORMAT: u32 = 2;

pub(super) const FILE_NAME: &str = "catalogue";

/// Only this many bad entries are reported, so that they do not bury other messages.
const MAX_FLAWS: usize = 10;

#[derive(Debug, Serialize, Deserialize)]
pub struct Heading {
    pub(super) version: u32,
    /// The digest of `timestamp.json`, which changes whenever anything in the registry does.
    pub(super) timestamp_digest: String,
    pub(super) root_version: u64,
    /// When the first of the registry's metadata files expires, in seconds since the Unix epoch.
    pub expires: i64,
    pub plugins: usize,
    /// Entries that were left out, and why.
    pub flaws: Vec<String>,
    /// The reason for each digest that is revoked.
    pub revoked: BTreeMap<String, String>,
}

/// A plugin's newest version, as a search shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub name: String,
    pub version: Version,
    pub description: String,
    pub capabilities: Vec<String>,
    #[serde(default = "crate::plugins::contract::first")]
    pub contract: String,
}

impl From<&Release> for Summary {
    fn from(Release { name, version, description, capabilities, contract, .. }: &Release) -> Self {
        let capabilities = capabilities.keys().cloned().collect();
        Self {
            name: name.clone(),
            version: version.clone(),
            description: description.clone(),
            capabilities,
            contract: contract.clone(),
        }
    }
}

pub struct Catalogue {
    pub heading: Heading,
    path: PathBuf,
    rest: BufReader<File>,
}

impl Catalogue {
    /// Returns `None` if the registry has never been verified.
    pub fn open(paths: &Paths, registry: &Registry) -> Option<Self> {
        Self::open_in(&registry.folder(paths))
    }

    pub(super) fn open_in(folder: &Path) -> Option<Self> {
        let (path, mut line) = (folder.join(FILE_NAME), String::new());
        let mut rest = BufReader::with_capacity(64 << 10, File::open(&path).ok()?);
        rest.read_line(&mut line).ok()?;
        let heading = serde_json::from_str(&line).ok().filter(|found: &Heading| found.version <= CATALOGUE_FORMAT)?;
        Some(Self { heading, path, rest })
    }

    /// Returns a summary of each plugin that has a version on offer.
    pub(crate) fn summaries(mut self) -> Result<Vec<Summary>> {
        let (mut summaries, mut line) = (Vec::new(), String::new());
        while let Some([_, summary, _]) = self.next(&mut line)? {
            summaries.extend(self.parse::<Option<Summary>>(summary)?);
        }
        Ok(summaries)
    }

    /// Returns the plugin's releases, oldest first. The list is empty if there is no such plugin.
    pub(crate) fn releases(mut self, name: &str) -> Result<Vec<Release>> {
        let mut line = String::new();
        while let Some([found, _, releases]) = self.next(&mut line)? {
            if found == name {
                return self.parse(releases);
            }
        }
        Ok(Vec::new())
    }

    pub(super) fn write(
        folder: &Path,
        (timestamp_digest, root_version, expires): (String, u64, i64),
        entries: impl Iterator<Item = Result<Release, String>>,
    ) -> Result<()> {
        let (mut plugins, mut flaws) = (BTreeMap::<String, Vec<Release>>::new(), Vec::new());
        for entry in entries {
            match entry {
                Ok(release) => plugins.entry(release.name.clone()).or_default().push(release),
                Err(flaw) => flaws.push(flaw),
            }
        }
        flaws.sort();
        flaws.truncate(MAX_FLAWS);
        let revoked = plugins.values().flatten().filter_map(|it| Some((it.digest.clone(), it.revoked.clone()?)));
        let (version, revoked) = (CATALOGUE_FORMAT, revoked.collect());
        let offered = plugins.values().filter(|releases| newest(*releases).is_some()).count();
        let heading = Heading { version, timestamp_digest, root_version, expires, plugins: offered, flaws, revoked };
        let mut bytes = to_json(&heading)?;
        bytes.push(b'\n');
        for (name, mut releases) in plugins {
            releases.sort_by(|a, b| a.version.cmp(&b.version));
            let summary = to_json(&newest(&releases).map(Summary::from))?;
            bytes.extend([name.into_bytes(), summary, to_json(&releases)?].join(&b'\t'));
            bytes.push(b'\n');
        }
        let path = folder.join(FILE_NAME);
        write_atomically(&path, &bytes).map_err(|error| cannot("write", &path, error))
    }

    fn next<'a>(&mut self, line: &'a mut String) -> Result<Option<[&'a str; 3]>> {
        line.clear();
        self.rest.read_line(line).map_err(|error| cannot("read", &self.path, error))?;
        let mut fields = line.splitn(3, '\t');
        Ok((!line.is_empty()).then(|| std::array::from_fn(|_| fields.next().unwrap_or_default())))
    }

    fn parse<T: serde::de::DeserializeOwned>(&self, field: &str) -> Result<T> {
        let shown = self.path.display();
        serde_json::from_str(field)
            .map_err(|_| Error::failed(format!("{shown} is damaged; run `lockpane registry refresh`")))
    }
}
