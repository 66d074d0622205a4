//! The changes that the person can make to plugins and their grants, applied to the files that hold them.
//!
//! Nothing here checks who is asking: a server puts each change to the gate first. Running sessions read the files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::grants::GrantsEditor;
use super::library::{self, Entry, Index, Installed};
use super::manifest::{Manifest, Name, Request};
use super::package::{self, Package};
use super::{cannot, engine, log, machine, scope};
use crate::config::{MachinePolicy, Paths, create_private_folder, write_atomically};
use crate::error::{Error, Result};
use crate::gate::{Capability, Grant, Mode};

#[derive(Clone, Debug, Serialize, Deserialize, strum::IntoStaticStr, schemars::JsonSchema)]
#[serde(tag = "change", rename_all = "kebab-case", deny_unknown_fields)]
#[strum(serialize_all = "kebab-case", prefix = "plugin-")]
pub enum Change {
    /// `digest` is that of the file which the person was shown.
    Install {
        file: PathBuf,
        digest: String,
        grants: Vec<Wish>,
    },
    Grant {
        name: String,
        wish: Wish,
    },
    Revoke {
        name: String,
        capability: Capability,
        scope: Option<String>,
    },
    Enable {
        name: String,
    },
    Disable {
        name: String,
    },
    Remove {
        name: String,
    },
}

/// A grant as it is typed, before it has been held against a manifest.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wish {
    pub capability: Capability,
    pub scope: Option<String>,
    pub mode: Mode,
}

/// A change that has been checked against the files as they are now.
struct Plan {
    entry: Entry,
    step: Step,
}

enum Step {
    Install { component: Vec<u8>, manifest_text: String, grants: Vec<Grant> },
    SetGrant(Grant),
    SetEnabled(bool),
    Remove,
}

impl Change {
    /// Says exactly what `apply` would do, as an order, or why it would fail.
    pub fn describe(&self, paths: &Paths, policy: &MachinePolicy) -> Result<String> {
        Ok(self.plan(paths, &Index::load(paths)?)?.within(policy)?.in_plain_words())
    }

    /// Its name in the audit log and the queue.
    pub fn action(&self) -> &'static str {
        self.into()
    }

    /// `allowed` is the description that the gate saw. Returns the plugin as it was found, or as it is installed.
    pub fn apply(&self, paths: &Paths, policy: &MachinePolicy, allowed: &str) -> Result<Entry> {
        let _one_at_a_time = lock(paths)?;
        let mut index = Index::load(paths)?;
        let plan = self.plan(paths, &index)?.within(policy)?;
        if plan.in_plain_words() != allowed {
            return Err(Error::failed("the plugin or its grants changed while this was waiting; try again"));
        }
        let Plan { entry, step } = plan;
        let name = entry.name();
        match step {
            Step::Install { component, manifest_text, grants } => {
                let mut editor = GrantsEditor::open(paths)?;
                // So that a broken file never replaces a working one, and the first start is quick.
                engine::prepare(paths, &entry.digest, &component)
                    .map_err(|error| Error::failed(format!("{name} was not installed: {error}")))?;
                let file = library::component_file(paths, name, &entry.digest);
                write_atomically(&file, &component).map_err(|error| cannot("write", &file, error))?;
                editor.forget(name);
                grants.iter().for_each(|grant| editor.set(&entry, grant));
                editor.save(paths)?;
                let installed =
                    Installed { digest: entry.digest.clone(), judges: entry.judges, manifest: manifest_text };
                let replaced = index.installed.insert(Name(name.into()), installed);
                index.disabled.remove(name);
                index.save(paths)?;
                if let Some(old) = replaced.filter(|old| old.digest != entry.digest) {
                    fs::remove_file(library::component_file(paths, name, &old.digest)).ok();
                }
            }
            Step::SetGrant(grant) => {
                let mut editor = GrantsEditor::open(paths)?;
                editor.set(&entry, &grant);
                editor.save(paths)?;
            }
            Step::SetEnabled(enabled) => {
                index.disabled.retain(|disabled| disabled != name);
                index.disabled.extend((!enabled).then(|| name.to_owned()));
                index.save(paths)?;
            }
            Step::Remove => {
                let mut editor = GrantsEditor::open(paths)?;
                editor.forget(name);
                editor.save(paths)?;
                index.installed.remove(&Name(name.into()));
                index.disabled.remove(name);
                index.save(paths)?;
                log::remove(paths, name);
                let folder = library::folder(paths, name);
                if folder.exists() {
                    fs::remove_dir_all(&folder).map_err(|error| cannot("remove", &folder, error))?;
                }
            }
        }
        Ok(entry)
    }

    fn plan(&self, paths: &Paths, index: &Index) -> Result<Plan> {
        let held = |entry: &Entry, capability| {
            request(&entry.manifest, capability)?;
            let grants = GrantsEditor::open(paths)?.current.of(entry);
            Result::<_>::Ok(
                grants.into_iter().find(|grant| grant.capability == capability && grant.mode != Mode::Never),
            )
        };
        let entry = match self {
            Self::Install { file, digest, grants } => return plan_install(paths, file, digest, grants),
            Self::Grant { name, .. } | Self::Revoke { name, .. } => index.find(paths, name)?,
            Self::Enable { name } | Self::Disable { name } | Self::Remove { name } => index.find(paths, name)?,
        };
        let step = match self {
            Self::Grant { wish, .. } => Step::SetGrant(wish.resolve(&entry.manifest, held(&entry, wish.capability)?)?),
            Self::Revoke { capability, scope, .. } => {
                Step::SetGrant(revoked(&entry.manifest, *capability, scope.as_deref(), held(&entry, *capability)?)?)
            }
            Self::Remove { name } if entry.file.is_none() => {
                let message = format!("{name} is part of lockpane; turn it off with `lockpane plugin disable {name}`");
                return Err(Error::invalid(message));
            }
            Self::Remove { .. } => Step::Remove,
            _ => Step::SetEnabled(matches!(self, Self::Enable { .. })),
        };
        Ok(Plan { entry, step })
    }
}

impl Wish {
    /// A scope left out stays as it is `held`, or else is what the manifest asks for.
    pub fn resolve(&self, manifest: &Manifest, held: Option<Grant>) -> Result<Grant> {
        let Self { capability, mode, .. } = *self;
        let base = held.map_or(request(manifest, capability)?.scope.clone(), |grant| grant.scope);
        let scope = match &self.scope {
            Some(words) => scope::parse(capability, words, &base).map_err(Error::invalid)?,
            None => base,
        };
        Ok(Grant { capability, scope, mode })
    }
}

impl Plan {
    fn within(self, policy: &MachinePolicy) -> Result<Self> {
        let refuses = |grant: &Grant| machine::why_not_grant(policy, &self.entry, grant);
        let why = match &self.step {
            Step::Install { grants, .. } => {
                machine::why_forbidden(policy, &self.entry).or_else(|| grants.iter().find_map(refuses))
            }
            Step::SetGrant(grant) => refuses(grant),
            Step::SetEnabled(true) => machine::why_forbidden(policy, &self.entry),
            Step::SetEnabled(false) | Step::Remove => policy.why_required(self.entry.name()).or(policy.why_closed()),
        };
        why.map_or(Ok(self), |why| Err(Error::denied(format!("{why}; nothing was changed"))))
    }

    fn in_plain_words(&self) -> String {
        let Manifest { name, version, .. } = &self.entry.manifest;
        match &self.step {
            Step::Install { grants, .. } => {
                let grants: Vec<_> =
                    grants.iter().filter(|grant| grant.mode != Mode::Never).map(grant_in_words).collect();
                let rights = if grants.is_empty() { "do nothing".into() } else { grants.join("; and ") };
                format!("install the plugin {name} {version} ({}), and let it {rights}", self.entry.origin())
            }
            Step::SetGrant(grant) if grant.mode == Mode::Never => {
                format!("revoke `{}` from the plugin {name}", grant.capability)
            }
            Step::SetGrant(grant) => format!("let the plugin {name} {}", grant_in_words(grant)),
            Step::SetEnabled(true) => format!("enable the plugin {name}"),
            Step::SetEnabled(false) if self.entry.judges => {
                format!("disable the plugin {name}, so that it no longer judges what runs")
            }
            Step::SetEnabled(false) => format!("disable the plugin {name}"),
            Step::Remove => format!("remove the plugin {name}, with its grants and stored data"),
        }
    }
}

fn grant_in_words(grant: &Grant) -> String {
    let scope = scope::in_plain_words(grant.capability, &grant.scope);
    let scope = if scope.is_empty() { scope } else { format!(" ({scope})") };
    let asking = if grant.mode == Mode::Ask { ", asking you first" } else { "" };
    format!("{}{scope}{asking}", grant.capability.in_plain_words())
}

fn plan_install(paths: &Paths, file: &Path, digest: &str, wishes: &[Wish]) -> Result<Plan> {
    let component = package::read_component(file)?;
    if package::digest(&component) != digest {
        return Err(Error::failed(format!("{} changed while it was being installed; try again", file.display())));
    }
    let package = Package::parse(&component, &file.display().to_string())?;
    let (judges, name) = (package.judges(), package.manifest.name.clone());
    if library::is_bundled(&name) {
        return Err(Error::failed(format!("`{name}` is the name of a bundled plugin; its author must choose another")));
    }
    let mut grants: Vec<Grant> = Vec::new();
    for wish in wishes {
        if grants.iter().any(|grant| grant.capability == wish.capability) {
            let message = format!("`{}` is granted twice; give it once, with commas between names", wish.capability);
            return Err(Error::invalid(message));
        }
        grants.push(wish.resolve(&package.manifest, None)?);
    }
    let file = Some(library::component_file(paths, &name, digest));
    let entry = Entry { manifest: package.manifest, digest: digest.into(), file, enabled: true, judges };
    Ok(Plan { entry, step: Step::Install { component, manifest_text: package.manifest_text, grants } })
}

/// What is left of a grant. Names can be taken away one by one; a pane scope goes whole.
fn revoked(manifest: &Manifest, capability: Capability, words: Option<&str>, held: Option<Grant>) -> Result<Grant> {
    let nothing = Grant { capability, scope: request(manifest, capability)?.scope.clone(), mode: Mode::Never };
    let (Some(words), Some(mut grant)) = (words, held) else { return Ok(nothing) };
    let gone = scope::parse(capability, words, &grant.scope).map_err(Error::invalid)?;
    if let Some(name) = gone.names.iter().find(|name| !grant.scope.names.contains(name)) {
        let held = grant.scope.names.join(", ");
        return Err(Error::not_found(format!("`{name}` is not among the names granted, which are: {held}")));
    }
    grant.scope.names.retain(|name| !gone.names.contains(name));
    Ok(if grant.scope.names.is_empty() { nothing } else { grant })
}

fn request(manifest: &Manifest, capability: Capability) -> Result<&Request> {
    let name = &manifest.name;
    manifest.requests.get(&capability).ok_or_else(|| {
        Error::invalid(format!("{name} does not ask for `{capability}`; `lockpane plugin inspect` shows what it does"))
    })
}

/// Every session and every command line changes the same files.
fn lock(paths: &Paths) -> Result<File> {
    let folder = library::index_folder(paths);
    let locked =
        create_private_folder(&folder).and_then(|()| File::open(&folder)).and_then(|file| file.lock().map(|()| file));
    locked.map_err(|error| cannot("lock", &folder, error))
}
