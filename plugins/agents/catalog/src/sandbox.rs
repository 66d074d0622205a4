//! What an agent needs when it is confined, and what it must not be able to change.

use serde::Deserialize;

use crate::Paths;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Sandbox {
    /// Its maker's hosts for the model and for signing in.
    pub hosts: Vec<String>,
    /// The variables that hold its own secrets. `*` stands for any text.
    pub secrets: Vec<String>,
    /// The variables in which the person can name another address for the model.
    pub address_variables: Vec<String>,
    pub address: Option<AddressSetting>,
    /// The paths in a project from which it takes hooks and other programs to run. A folder's ends with `/`.
    pub settings: Vec<String>,
    pub state: Vec<StateFolder>,
}

/// One of the agent's own folders. The lists are as in the `state-folder` of `wit/types.wit`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct StateFolder {
    pub path: Paths,
    /// What the agent writes there outlasts its pane.
    #[serde(default)]
    pub kept: bool,
    #[serde(default)]
    pub settings: Vec<String>,
    #[serde(default)]
    pub copied: Vec<String>,
    #[serde(default)]
    pub sign_in: Vec<String>,
    #[serde(default)]
    pub shared: Vec<String>,
}

/// How far an agent is left to itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    #[serde(skip)]
    Plain,
    Confined,
    /// It is confined, and nobody answers its own prompts.
    Unattended,
}

/// Where the person's own settings name the model's address.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddressSetting {
    pub path: Paths,
    /// They are dotted, and `*` stands for every key or item at its level.
    pub keys: Vec<String>,
}
