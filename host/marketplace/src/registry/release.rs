//! One version of a plugin, as a registry's index describes it.
//!
//! Invariant: a `Release` read from an index has a name and version that are safe in a path. Its other text is the
//! registry's, and must be made printable where it is shown.

use std::collections::{BTreeMap, HashMap};

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tough::TargetName;
use tough::schema::decoded::{Decode, Encode, Hex};
use tough::schema::{Hashes, Target};

use super::Attestation;
use lockpane_base::error::{Error, Result};
use lockpane_base::text::{is_plain_name, label};

/// A version and its plugin's name must together fit in an OCI tag.
const MAX_VERSION_BYTES: usize = 64;

/// Fields that a later lockpane adds are ignored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub name: String,
    pub version: Version,
    pub description: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub license: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readme: Option<String>,
    /// Capabilities are keyed by name, because a later lockpane may have some that this one lacks.
    pub capabilities: BTreeMap<String, Requested>,
    /// The version of the WIT package that it was built on.
    pub contract: String,
    #[serde(flatten)]
    pub attestation: Attestation,
    /// The reason why it is no longer offered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub yanked: Option<String>,
    /// The reason why it must not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revoked: Option<String>,
    /// This and `bytes` are TUF's own fields in the index.
    #[serde(default)]
    pub digest: String,
    #[serde(default)]
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Requested {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    pub reason: String,
}

impl Release {
    /// The error says what is wrong with the entry.
    pub(super) fn from_target(name: &TargetName, target: &Target) -> Result<Self, String> {
        let flaw = |why: &str| format!("the entry `{}` {why}", label(name.raw(), 120));
        let escapes = "has an unsafe name, which could escape the folder; it is refused";
        if name.raw().contains(['/', '\\']) {
            return Err(flaw(escapes));
        }
        let custom = Value::Object(target.custom.clone().into_iter().collect());
        let release: Self = serde_json::from_value(custom)
            .map_err(|error| flaw(&format!("is not a plugin's ({})", label(&error.to_string(), 120))))?;
        if !is_plain_name(&release.name) {
            return Err(flaw(escapes));
        }
        if name.raw() != release.file_name() {
            return Err(flaw("describes a plugin of another name or version; it is refused"));
        }
        Ok(Self { digest: Hex::encode(&target.hashes.sha256), bytes: target.length, ..release })
    }

    pub(super) fn to_target(&self) -> Result<(TargetName, Target)> {
        let failed = |error: &dyn std::fmt::Display| Error::failed(format!("cannot index {}: {error}", self.name));
        if self.version.to_string().len() > MAX_VERSION_BYTES {
            return Err(failed(&format_args!("its version is over the limit of {MAX_VERSION_BYTES} characters")));
        }
        let custom = serde_json::to_value(self).and_then(serde_json::from_value);
        let mut custom: HashMap<String, Value> = custom.map_err(|error| failed(&error))?;
        custom.retain(|key, _| key != "digest" && key != "bytes");
        let sha256 = Hex::decode(&self.digest).map_err(|error| failed(&error))?.into();
        let hashes = Hashes { sha256, _extra: HashMap::new() };
        Ok((self.target_name()?, Target { length: self.bytes, hashes, custom, _extra: HashMap::new() }))
    }

    pub(super) fn target_name(&self) -> Result<TargetName> {
        TargetName::new(self.file_name()).map_err(|error| Error::failed(error.to_string()))
    }

    pub(super) fn file_name(&self) -> String {
        format!("{}-{}.wasm", self.name, self.version)
    }

    pub(crate) fn is_offered(&self) -> bool {
        self.yanked.is_none() && self.revoked.is_none()
    }
}

/// Returns the release to install when no version is named. A pre-release is chosen only if there is nothing else.
pub fn newest<'a>(releases: impl IntoIterator<Item = &'a Release>) -> Option<&'a Release> {
    let offered = releases.into_iter().filter(|release| release.is_offered());
    offered.max_by_key(|release| (release.version.pre.is_empty(), &release.version))
}
