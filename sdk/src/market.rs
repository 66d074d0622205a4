//! Look through the starter catalogue and the person's registries. Needs the `market` capability.
//!
//! ```no_run
//! use lockpane_sdk::market::{self, Found};
//!
//! let ticket = market::search("ports")?;
//! # let outcome = "";
//! // Later, in `Plugin::on_outcome`:
//! let names: Vec<String> = Found::parse(outcome)?.offers.into_iter().map(|offer| offer.name).collect();
//! # lockpane_sdk::Result::<()>::Ok(())
//! ```
//!
//! All text is safe to draw. [`offer`] hands over to the host, which asks the person.

use serde::Deserialize;

use crate::Result;

pub use crate::bindings::host::market::{describe, offer, refresh, search};

/// The outcome of [`search`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Found {
    /// How many match, which may be more than there are `offers`.
    pub total: usize,
    pub offers: Vec<Offer>,
}

/// A plugin's newest version in one registry.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Offer {
    pub registry: String,
    pub name: String,
    pub version: String,
    pub description: String,
    /// Only if it is installed from this registry.
    pub installed_version: Option<String>,
}

/// The outcome of [`describe`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Details {
    #[serde(flatten)]
    pub offer: Offer,
    /// The fingerprint of their key. The starter catalogue has none.
    pub publisher: Option<String>,
    pub bytes: u64,
    pub pinned: bool,
    pub capabilities: Vec<Asked>,
    /// What its capabilities allow together.
    pub warnings: Vec<String>,
}

/// A capability that a plugin asks for.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Asked {
    pub capability: String,
    /// Completes "It can ...".
    pub can: String,
    /// The scope in plain words; empty if it has none.
    pub reach: String,
    /// Its author's.
    pub reason: String,
}

impl Found {
    pub fn parse(outcome: &str) -> Result<Self> {
        Ok(serde_json::from_str(outcome)?)
    }
}

impl Details {
    pub fn parse(outcome: &str) -> Result<Self> {
        Ok(serde_json::from_str(outcome)?)
    }
}

/// Reads the outcome of [`refresh`].
pub fn parse_notes(outcome: &str) -> Result<Vec<String>> {
    Ok(serde_json::from_str(outcome)?)
}
