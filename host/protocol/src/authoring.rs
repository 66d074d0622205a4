//! The parameters of the methods that record a pane and drive a plugin under test.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::OnPane;
use super::watching::parse_seconds;

#[derive(Debug, Default, Args, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recording {
    #[command(flatten)]
    #[serde(flatten)]
    pub on: OnPane,
    /// Stop after this long
    #[arg(long, alias = "timeout", value_name = "SECONDS", value_parser = parse_seconds)]
    pub duration: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunAction {
    pub plugin: String,
    pub id: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OnPlugin {
    pub plugin: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AdvanceClock {
    pub plugin: String,
    pub milliseconds: u64,
}
