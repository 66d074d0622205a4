//! Where an installed plugin came from, if not from a file. Its updates come only from the same place.

use serde::{Deserialize, Serialize};

use crate::registry::{Fingerprint, Registry, Release, STARTER};
use lockpane_base::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Source {
    /// The catalogue in the binary.
    Starter,
    /// `registry` is as it was at the time; only its fingerprint identifies it.
    Registry { publisher: Fingerprint, registry: Registry },
}

impl Source {
    /// A `registry` of `None` stands for the starter catalogue.
    pub fn of(registry: Option<&Registry>, release: &Release) -> Self {
        let signed = |registry| Self::Registry { publisher: release.attestation.publisher(), registry };
        registry.cloned().map_or(Self::Starter, signed)
    }

    pub fn origin(&self) -> String {
        match self {
            Self::Starter => STARTER.into(),
            Self::Registry { registry, publisher } => {
                format!("registry:{}/{}", registry.fingerprint.short(), publisher.short())
            }
        }
    }

    pub fn registry(&self) -> Option<&Registry> {
        match self {
            Self::Starter => None,
            Self::Registry { registry, .. } => Some(registry),
        }
    }

    pub(crate) fn is_at(&self, registry: Option<&Registry>) -> bool {
        self.registry().map(|ours| &ours.fingerprint) == registry.map(|theirs| &theirs.fingerprint)
    }

    /// Refuses a release that only shares a name with what was installed from here.
    pub(crate) fn check_successor(&self, registry: Option<&Registry>, release: &Release) -> Result<()> {
        let Release { name, version, attestation, .. } = release;
        let why = match self {
            _ if !self.is_at(registry) => format!(
                "{name} was installed from {}, and this is a plugin of the same name from another registry, {}",
                place(self.registry()),
                registry.map_or(STARTER, |registry| &registry.name)
            ),
            Self::Registry { publisher, .. } if !attestation.descends_from(publisher) => format!(
                "the publisher key of {name} has changed: {version} is signed by {}, and the key that is pinned, \
                 {publisher}, has not vouched for it",
                attestation.publisher()
            ),
            _ => return Ok(()),
        };
        Err(Error::failed(format!(
            "{why}. To trust it afresh, with no grants or data, run `lockpane plugin remove {name}` and install it again"
        )))
    }
}

/// Names the registry, or the starter catalogue, for use in a sentence.
pub fn place(registry: Option<&Registry>) -> String {
    registry.map_or("the starter catalogue".into(), |registry| format!("the registry {}", registry.name))
}
