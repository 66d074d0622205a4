//! A registry's roots: the lists of its keys, each signed by the one before. The first names the registry for good.

use std::fmt;

use serde::{Deserialize, Serialize};
use tough::schema::{Role, Root, Signed};

use super::sha256;
use super::transport::Transport;
use lockpane_base::error::{Code, Error, Result};
use lockpane_base::text::label;

/// This matches the number of root rotations that `tough` follows.
const MAX_ROOTS: u64 = 1024;

/// The SHA-256 of a root or of a publisher's key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Fingerprint(String);

impl Fingerprint {
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self(sha256(bytes))
    }

    /// Hashes the signed content, so that the fingerprint does not change with the file's layout.
    pub(super) fn of_root(root: &Signed<Root>) -> Result<Self> {
        root.signed.canonical_form().map(|form| Self::of(&form)).map_err(|error| Error::failed(error.to_string()))
    }

    /// Returns the first 128 bits, which are used in folder names and origins.
    pub(crate) fn short(&self) -> &str {
        &self.0[..32]
    }
}

impl std::str::FromStr for Fingerprint {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let lower = written.trim().to_ascii_lowercase();
        let hex = lower.strip_prefix("sha256:").unwrap_or(&lower);
        match hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            true => Ok(Self(hex.into())),
            false => Err(format!("`{}` is no fingerprint; one is `sha256:` and 64 hex digits", label(written, 80))),
        }
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        written.parse()
    }
}

impl From<Fingerprint> for String {
    fn from(fingerprint: Fingerprint) -> Self {
        fingerprint.to_string()
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

/// A registry's roots, oldest first. There is always at least one.
pub struct Roots(Vec<Signed<Root>>);

impl Roots {
    /// Fetches every root and checks that each is signed by the one before. The caller decides whether to trust the
    /// first.
    pub fn fetch(transport: &Transport) -> Result<Self> {
        let mut roots: Vec<Signed<Root>> = Vec::new();
        for version in 1..=MAX_ROOTS {
            let file = format!("metadata/{version}.root.json");
            let bytes = match transport.read_small(&file) {
                Ok(bytes) => bytes,
                // Some hosts say "forbidden" of a file that is not there.
                Err(_) if version > 1 => break,
                Err(error) if error.code == Code::NotFound => {
                    let advice = "check the address, or make one with `lockpane registry init DIR`";
                    return Err(Error::not_found(format!("there is no registry there, for {error}; {advice}")));
                }
                Err(error) => return Err(error),
            };
            let root: Signed<Root> = serde_json::from_slice(&bytes)
                .map_err(|error| Error::failed(format!("{file} is damaged: {}", label(&error.to_string(), 200))))?;
            let is_signed = roots.last().into_iter().chain([&root]).all(|by| by.signed.verify_role(&root).is_ok());
            if !is_signed || root.signed.version.get() != version {
                return Err(Error::failed(format!("the signature on {file} does not hold, so it has been changed")));
            }
            roots.push(root);
        }
        Ok(Self(roots))
    }

    pub(crate) fn latest(&self) -> &Signed<Root> {
        &self.0[self.0.len() - 1]
    }

    pub fn fingerprint(&self) -> Result<Fingerprint> {
        Fingerprint::of_root(&self.0[0])
    }

    /// Fails unless some root in the chain has this fingerprint. A later root counts too, so that a registry whose
    /// first keys were stolen can publish a new fingerprint.
    pub(crate) fn insist_on(&self, wanted: &Fingerprint) -> Result<()> {
        if self.0.iter().any(|root| Fingerprint::of_root(root).is_ok_and(|found| found == *wanted)) {
            return Ok(());
        }
        let found = self.fingerprint()?;
        Err(Error::failed(format!(
            "its root's fingerprint is {found}, which does not match {wanted}; ask whoever runs the registry"
        )))
    }
}
