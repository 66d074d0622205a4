//! The secrets that the person has given to a plugin: a private file for each, beside the plugin's store.
//!
//! Invariant: a value is known to masking before anything in this process has it, so no log or listing can show it.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};

use super::library::{self, Index};
use crate::plugins::cannot;
use lockpane_base::error::{Error, Result};
use lockpane_base::mask::{self, MASK};
use lockpane_base::text::{is_plain_name, label};
use lockpane_gate::Capability;
use lockpane_system::config::{Paths, read_limited, write_atomically};

/// The number is that of the format: each file holds its value as UTF-8, and nothing else.
const FOLDER: &str = "secrets-1";

/// A value is masked wherever it appears, so a shorter one would appear by chance, and another plugin could find it
/// by seeing which of its guesses is masked.
const MIN_SECRET_CHARS: usize = 8;

/// This fits a private key in PEM.
pub const MAX_SECRET_BYTES: usize = 8 << 10;

/// A secret's value. It is serialised only to cross the session's socket.
#[derive(Clone, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
pub struct Secret(String);

impl Secret {
    pub fn expose(self) -> String {
        self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(MASK)
    }
}

impl TryFrom<String> for Secret {
    type Error = String;

    /// What a file or a paste adds around a value is left out.
    fn try_from(text: String) -> Result<Self, String> {
        let value = text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
        match () {
            () if value.len() > MAX_SECRET_BYTES => {
                Err(format!("a secret is limited to {} KiB", MAX_SECRET_BYTES >> 10))
            }
            () if value.chars().count() < MIN_SECRET_CHARS => {
                Err(format!("a secret has at least {MIN_SECRET_CHARS} characters"))
            }
            () if value.contains(|c: char| c.is_control() && c != '\n' && c != '\t') => {
                Err("a secret is text, with no control characters".into())
            }
            () => Ok(Self(value)),
        }
    }
}

/// A secret that a plugin declares, as `plugin secret list` shows it.
#[derive(Debug, Serialize)]
pub struct DeclaredSecret {
    pub plugin: String,
    pub name: String,
    pub set: bool,
    pub reason: String,
}

pub struct Secrets {
    folder: PathBuf,
}

impl Secrets {
    pub fn of(paths: &Paths, plugin: &str) -> Self {
        Self { folder: library::folder(paths, plugin).join(FOLDER) }
    }

    pub fn declared(paths: &Paths) -> Result<Vec<DeclaredSecret>> {
        let mut all = Vec::new();
        for entry in Index::load(paths)?.entries(paths)? {
            let Some(request) = entry.manifest.requests.get(&Capability::Secrets) else { continue };
            let folder = Self::of(paths, entry.name()).folder;
            all.extend(request.scope.names.iter().map(|name| DeclaredSecret {
                plugin: entry.name().into(),
                name: name.clone(),
                set: folder.join(name).is_file(),
                reason: request.reason.clone(),
            }));
        }
        Ok(all)
    }

    /// Makes every plugin's secrets known to masking. It needs no index, since a report is often about a broken one.
    pub fn learn_all(paths: &Paths) {
        let within = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let plugins = within(&library::index_folder(paths));
        plugins.flat_map(|plugin| within(&plugin.join(FOLDER))).for_each(|file| drop(read(&file)));
    }

    pub fn get(&self, name: &str) -> Result<Option<Secret>> {
        read(&self.path(name)?)
    }

    pub(crate) fn set(&self, name: &str, Secret(value): &Secret) -> Result<()> {
        let path = self.path(name)?;
        mask::learn_stored(value);
        write_atomically(&path, value.as_bytes()).map_err(|error| cannot("write", &path, error))
    }

    pub fn forget(&self, name: &str) -> Result<()> {
        let path = self.path(name)?;
        removed(&path, fs::remove_file(&path))
    }

    pub(crate) fn forget_all(&self) -> Result<()> {
        removed(&self.folder, fs::remove_dir_all(&self.folder))
    }

    fn path(&self, name: &str) -> Result<PathBuf> {
        let invalid =
            || Error::invalid(format!("`{}` is not a secret's name, which is a lower-case word", label(name, 60)));
        is_plain_name(name).then(|| self.folder.join(name)).ok_or_else(invalid)
    }
}

fn read(path: &Path) -> Result<Option<Secret>> {
    // A pipe in the file's place would block.
    if !path.is_file() {
        return Ok(None);
    }
    let bytes = read_limited(path, 2 * MAX_SECRET_BYTES as u64).map_err(|error| cannot("read", path, error))?;
    let secret = String::from_utf8(bytes).ok().and_then(|text| Secret::try_from(text).ok());
    let damaged = || Error::failed(format!("{} is damaged; set the secret again", path.display()));
    Ok(Some(secret.inspect(|Secret(value)| mask::learn_stored(value)).ok_or_else(damaged)?))
}

fn removed(path: &Path, outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cannot("remove", path, error)),
        _ => Ok(()),
    }
}
