//! The `[log]` table: how much each layer writes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::deserialize_by_name;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogConfig {
    level: Level,
    layers: BTreeMap<Layer, Level>,
}

impl LogConfig {
    pub fn level_of(&self, layer: Layer) -> Level {
        self.layers.get(&layer).copied().unwrap_or(self.level)
    }
}

/// Each writes all that the one before it does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Level {
    Off,
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, strum::Display, strum::EnumString, strum::VariantNames, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Layer {
    Server,
    Client,
    Gate,
    Plugin,
    Agent,
    Workspace,
}

deserialize_by_name!(Level, Layer);
