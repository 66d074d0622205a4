//! What the guard knows of files, variables and its own rules. The facts are in `rules/disk.toml`, which also explains
//! each field.

use serde::Deserialize;

use crate::programs::Words;
use crate::rules::{CommandPattern, PathPattern};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Facts {
    pub files: Files,
    pub secrets: Secrets,
    pub databases: Databases,
    pub rules: Rules,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Files {
    pub overwriters: Vec<CommandPattern>,
    pub copiers: Vec<CommandPattern>,
    pub replacers: Vec<CommandPattern>,
    pub editors: Vec<CommandPattern>,
    pub lookers: Words,
    pub disposable_folders: Words,
    pub disposable_files: Words,
    pub precious: Words,
    pub replaceable: Vec<PathPattern>,
    pub caches: Vec<PathPattern>,
    pub costly_caches: Vec<PathPattern>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Secrets {
    variables: Words,
    plain_variables: Words,
    pub reformatters: Words,
    pub settings_printers: Vec<CommandPattern>,
    pub printing_calls: Words,
    pub placeholders: Words,
    pub exempt: Vec<PathPattern>,
    pub shared_names: Words,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Databases {
    pub dropping_calls: Words,
    pub key_clients: Words,
    pub key_commands: Words,
    pub rehearsing_clients: Words,
    pub migrators: Vec<CommandPattern>,
    pub variables: Words,
    pub production: Words,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Rules {
    pub about_the_unknown: Words,
    pub not_in_scripts: Words,
    pub contained: Words,
    pub contained_git: Words,
}

impl Facts {
    pub fn built_in() -> Self {
        let text = include_str!("../rules/disk.toml");
        lockpane_sdk::config::parse_toml("disk.toml", text).expect("the built-in table is tested")
    }
}

impl Secrets {
    pub fn is_secret_name(&self, variable: &str) -> bool {
        self.variables.has(variable) && !self.plain_variables.has(variable)
    }
}
