//! The `[remote]` table: how other machines are reached.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{between, command};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RemoteConfig {
    /// Replaces `ssh`.
    #[serde(deserialize_with = "command")]
    pub command: Vec<String>,
    /// Where lockpane is on the other machine.
    pub program: Option<String>,
    /// A connection that has been silent for this long is taken for lost.
    #[serde(deserialize_with = "between::<_, 1, 3600>")]
    pub patience_seconds: u64,
    pub hosts: BTreeMap<String, HostConfig>,
}

/// What differs for one host.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HostConfig {
    #[serde(deserialize_with = "command")]
    pub command: Vec<String>,
    pub program: Option<String>,
}

impl Default for RemoteConfig {
    fn default() -> Self {
        Self { command: Vec::new(), program: None, patience_seconds: 10, hosts: BTreeMap::new() }
    }
}
