//! `registries.toml`: the registries that the person has added, each with the fingerprint that it is pinned to.
//!
//! Nothing here checks who is asking: a server puts each change to the gate first.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Item, Table, value};

use super::{Address, Fingerprint, cannot, lock};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::{is_plain_name, label};
use lockpane_system::config::{FormatVersion, MachinePolicy, Paths, create_private_folder};
use lockpane_system::config::{parse_toml, read_text, write_atomically};

/// The name of the catalogue that ships in the binary.
pub const STARTER: &str = "starter";

const REGISTRIES_FORMAT: u32 = 1;

const NEW_FILE: &str = "# Where plugins come from. `lockpane registry add` and `remove` write here.\nversion = 1\n";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    /// The person's own name for it.
    pub name: String,
    #[schemars(with = "String")]
    pub address: Address,
    /// The fingerprint of the registry's first root.
    pub fingerprint: Fingerprint,
}

/// Sorted by name.
#[derive(Clone, Debug, Default)]
pub struct Registries(pub Vec<Registry>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenFile {
    #[serde(default, rename = "version")]
    _version: FormatVersion<REGISTRIES_FORMAT>,
    #[serde(default)]
    registries: BTreeMap<Name, Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    address: Address,
    fingerprint: Fingerprint,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
struct Name(String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match &*name {
            STARTER => Err(format!("`{STARTER}` is the catalogue that ships with lockpane; choose another name")),
            _ if is_plain_name(&name.replace(['_', '.'], "-")) => Ok(Self(name)),
            _ => Err("a registry's name is up to 40 lower-case letters, digits and `-_.`, a letter first".into()),
        }
    }
}

impl Registry {
    pub fn check_name(name: &str) -> Result<String, String> {
        Name::try_from(name.to_owned()).map(|Name(name)| name)
    }

    pub fn why_forbidden(&self, policy: &MachinePolicy) -> Option<String> {
        policy.why_not_registry(&self.name, &self.address.spellings(), Some(&self.fingerprint.to_string()))
    }

    /// Says why the machine's policy forbids the address. It can be checked before anything has been fetched.
    pub fn why_not_at(policy: &MachinePolicy, name: &str, address: &Address) -> Option<String> {
        policy.why_not_registry(name, &address.spellings(), None)
    }

    /// Returns the folder for the registry's verified metadata. It is named by fingerprint, so it stays valid when the
    /// registry is moved or renamed.
    pub(super) fn folder(&self, paths: &Paths) -> PathBuf {
        Registries::folder(paths).join(self.fingerprint.short())
    }
}

impl Registries {
    pub fn load(paths: &Paths) -> Result<Self> {
        let path = Self::path(paths);
        let written: WrittenFile = parse_toml(&read_text(&path)?.unwrap_or_default(), path.display())?;
        let registries = written.registries.into_iter();
        let registry = |(Name(name), Written { address, fingerprint })| Registry { name, address, fingerprint };
        Ok(Self(registries.map(registry).collect()))
    }

    pub fn find(&self, name: &str) -> Result<&Registry> {
        self.0.iter().find(|registry| registry.name == name).ok_or_else(|| {
            Error::not_found(format!("there is no registry named `{}`; see `lockpane registry list`", label(name, 60)))
        })
    }

    pub(crate) fn pinned_to(&self, fingerprint: &Fingerprint) -> Option<&Registry> {
        self.0.iter().find(|registry| registry.fingerprint == *fingerprint)
    }

    fn path(paths: &Paths) -> PathBuf {
        paths.config.join("registries.toml")
    }

    pub(super) fn folder(paths: &Paths) -> PathBuf {
        paths.data.join("registries")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, strum::IntoStaticStr, schemars::JsonSchema)]
#[serde(tag = "change", rename_all = "kebab-case", deny_unknown_fields)]
#[strum(serialize_all = "kebab-case", prefix = "registry-")]
pub enum RegistryChange {
    Add { registry: Registry },
    Remove { name: String },
}

impl RegistryChange {
    /// Returns the change's name in the audit log and the approval queue.
    pub fn action(&self) -> &'static str {
        self.into()
    }

    /// Says in an imperative sentence exactly what `apply` would do, or why it would fail.
    pub fn describe(&self, paths: &Paths, policy: &MachinePolicy) -> Result<String> {
        let registries = Registries::load(paths)?;
        let registry = match self {
            Self::Remove { name } => {
                return Ok(format!("remove the registry {name} at {}", registries.find(name)?.address));
            }
            Self::Add { registry } => registry,
        };
        let Registry { name, address, fingerprint } = registry;
        Registry::check_name(name).map_err(Error::invalid)?;
        if let Some(why) = registry.why_forbidden(policy) {
            return Err(Error::denied(format!("{why}; nothing was changed")));
        }
        if let Some(held) = registries.find(name).ok().filter(|held| held.fingerprint != *fingerprint) {
            return Err(Error::failed(format!(
                "{name} is pinned to the root {}, and this is another registry, with the root {fingerprint}; \
                 choose another name, or run `lockpane registry remove {name}` first",
                held.fingerprint
            )));
        }
        if let Some(Registry { name: other, .. }) = registries.pinned_to(fingerprint).filter(|held| held.name != *name)
        {
            let advice = format!("to fetch it from here, run `lockpane registry add {other} {address}`");
            return Err(Error::failed(format!("you already have this registry, as {other}; {advice}")));
        }
        Ok(format!("add the registry {name} at {address}, and trust its root {fingerprint}"))
    }

    /// Makes the change, if it still matches `allowed`, the description that the gate approved. The file keeps its
    /// comments.
    pub fn apply(&self, paths: &Paths, policy: &MachinePolicy, allowed: &str) -> Result<()> {
        let (folder, path) = (Registries::folder(paths), Registries::path(paths));
        create_private_folder(&folder).map_err(|error| cannot("make", &folder, error))?;
        let _one_at_a_time = lock(&folder)?;
        if self.describe(paths, policy)? != allowed {
            return Err(Error::failed("the registries changed while this was waiting; try again"));
        }
        let document = read_text(&path)?.unwrap_or_else(|| NEW_FILE.into()).parse::<DocumentMut>();
        let mut document = document.map_err(|error| Error::failed(format!("{}: {error}", path.display())))?;
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let all = document.entry("registries").or_insert(Item::Table(implicit));
        let mut forgotten = None;
        match self {
            Self::Add { registry: Registry { name, address, fingerprint } } => {
                if all.is_table() && all.get(name).is_none() {
                    all[name] = toml_edit::table();
                }
                all[name]["address"] = value(String::from(address.clone()));
                all[name]["fingerprint"] = value(fingerprint.to_string());
            }
            Self::Remove { name } => {
                forgotten = Some(Registries::load(paths)?.find(name)?.folder(paths));
                all.as_table_like_mut().and_then(|all| all.remove(name));
            }
        }
        write_atomically(&path, document.to_string().as_bytes()).map_err(|error| cannot("write", &path, error))?;
        forgotten.map(fs::remove_dir_all);
        Ok(())
    }
}
