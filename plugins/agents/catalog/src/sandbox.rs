//! What an agent needs in order to reach its model when it is confined.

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
}

/// Where the person's own settings name the model's address.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddressSetting {
    pub path: Paths,
    /// They are dotted, and `*` stands for every key or item at its level.
    pub keys: Vec<String>,
}
