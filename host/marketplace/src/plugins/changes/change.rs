//! The changes that the person can make to plugins and their grants, applied to the files that hold them.
//!
//! Nothing here checks who is asking: a server puts each change to the gate first. Running sessions read the files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::install::{InstallRequest, Installation};
use crate::plugins::access::grants::GrantsEditor;
use crate::plugins::access::{machine, privileges, scope};
use crate::plugins::cannot;
use crate::plugins::installed::library::{self, Entry, Index, Installed};
use crate::plugins::installed::secrets::{Secret, Secrets};
use crate::plugins::manifest::{Manifest, Name, Request};
use lockpane_base::error::{Error, Result};
use lockpane_gate::{Capability, Grant, Mode, Privilege};
use lockpane_system::config::{MachinePolicy, Paths, create_private_folder};

#[derive(Clone, Debug, Serialize, Deserialize, strum::IntoStaticStr, schemars::JsonSchema)]
#[serde(tag = "change", rename_all = "kebab-case", deny_unknown_fields)]
#[strum(serialize_all = "kebab-case", prefix = "plugin-")]
pub enum Change {
    /// `digest` is that of the file which the person was shown.
    Install {
        file: PathBuf,
        digest: String,
        grants: Vec<GrantSpec>,
        /// It is a version of the installed plugin of its name, and keeps that one's grants and secrets.
        #[serde(default)]
        keep_grants: bool,
    },
    /// From a registry or the starter catalogue.
    #[strum(serialize = "install")]
    InstallRelease {
        order: InstallRequest,
    },
    Rollback {
        name: String,
    },
    Pin {
        name: String,
        pinned: bool,
    },
    Grant {
        name: String,
        #[serde(rename = "wish")]
        grant: GrantSpec,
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
    SetSecret {
        name: String,
        secret: String,
        value: Secret,
    },
    ForgetSecret {
        name: String,
        secret: String,
    },
}

/// A grant as it is typed, before it has been checked against a manifest.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Wish")]
pub struct GrantSpec {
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
    Install(Box<Installation>),
    SetPinned(bool),
    SetGrant(Grant),
    SetEnabled(bool),
    /// With no value, it is forgotten.
    SetSecret(String, Option<Secret>),
    Remove,
    /// Removes what replaced a bundled plugin, which is `Plan::entry`.
    RestoreBundled,
}

impl Change {
    /// Says in an imperative sentence exactly what `apply` would do, or why it would fail.
    pub fn describe(&self, paths: &Paths, policy: &MachinePolicy) -> Result<String> {
        Ok(self.plan(paths, &Index::load(paths)?, policy)?.within(policy)?.in_plain_words())
    }

    /// Returns the change's name in the audit log and the approval queue.
    pub fn action(&self) -> &'static str {
        self.into()
    }

    /// The file that it would have the server read.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Install { file, .. } => Some(file),
            Self::InstallRelease { order } => order.file.as_deref(),
            _ => None,
        }
    }

    /// Does the slow part of `apply`, which changes nothing.
    pub fn prepare(&self, paths: &Paths, policy: &MachinePolicy) -> Result<()> {
        match self.plan(paths, &Index::load(paths)?, policy)?.step {
            Step::Install(installation) => installation.compile(paths),
            _ => Ok(()),
        }
    }

    /// Makes the change, if it still matches `allowed`, the description that the gate approved. Returns the plugin that
    /// it affects.
    pub fn apply(&self, paths: &Paths, policy: &MachinePolicy, allowed: &str) -> Result<Entry> {
        let _one_at_a_time = lock(paths)?;
        let mut index = Index::load(paths)?;
        let plan = self.plan(paths, &index, policy)?.within(policy)?;
        if plan.in_plain_words() != allowed {
            return Err(Error::failed("the plugin or its grants changed while this was waiting; try again"));
        }
        let Plan { entry, step } = plan;
        let name = entry.name();
        match step {
            Step::Install(installation) => {
                installation.compile(paths)?;
                installation.carry_out(paths, index)?;
            }
            Step::SetPinned(pinned) => {
                index.installed.entry(Name(name.into())).and_modify(|installed| installed.pinned = pinned);
                index.save(paths)?;
            }
            Step::RestoreBundled => {
                let mut editor = GrantsEditor::open(paths)?;
                let removed = index.installed.remove(&Name(name.into()));
                index.save(paths)?;
                editor.hand_over(&entry);
                editor.save(paths)?;
                for digest in removed.iter().flat_map(Installed::digests) {
                    fs::remove_file(library::component_file(paths, name, digest)).ok();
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
            Step::SetSecret(secret, Some(value)) => Secrets::of(paths, name).set(&secret, &value)?,
            Step::SetSecret(secret, None) => Secrets::of(paths, name).forget(&secret)?,
            Step::Remove => {
                let mut editor = GrantsEditor::open(paths)?;
                editor.forget(name);
                editor.save(paths)?;
                index.installed.remove(&Name(name.into()));
                index.disabled.remove(name);
                index.save(paths)?;
                crate::plugins::installed::log_files::remove(paths, name);
                let folder = library::folder(paths, name);
                if folder.exists() {
                    fs::remove_dir_all(&folder).map_err(|error| cannot("remove", &folder, error))?;
                }
            }
        }
        Ok(entry)
    }

    fn plan(&self, paths: &Paths, index: &Index, policy: &MachinePolicy) -> Result<Plan> {
        let install = |it: Installation| Plan { entry: it.entry.clone(), step: Step::Install(Box::new(it)) };
        let held = |entry: &Entry, capability| {
            request(&entry.manifest, capability)?;
            let grants = GrantsEditor::open(paths)?.current.of(entry);
            Result::<_>::Ok(grants.into_iter().find(|grant| grant.capability == capability))
        };
        let entry = match self {
            Self::Install { file, digest, grants, keep_grants } => {
                return Installation::of_file(paths, index, (file, digest), grants, *keep_grants).map(install);
            }
            Self::InstallRelease { order } => return Installation::of_order(paths, index, policy, order).map(install),
            Self::Rollback { name } => return Installation::of_previous(paths, index, name).map(install),
            Self::Pin { name, .. } => index.sourced(paths, name)?.entry(paths, name, true)?,
            Self::Grant { name, .. } | Self::Revoke { name, .. } => index.find(paths, name)?,
            Self::SetSecret { name, .. } | Self::ForgetSecret { name, .. } => index.find(paths, name)?,
            Self::Enable { name } | Self::Disable { name } | Self::Remove { name } => index.find(paths, name)?,
        };
        let is_replaced = index.installed.get(&Name(entry.name().into())).is_some_and(|it| it.replaces_bundled);
        if let (Self::Remove { name }, true) = (self, is_replaced)
            && let Some(entry) = library::bundled_entry(name)
        {
            return Ok(Plan { entry, step: Step::RestoreBundled });
        }
        let step = match self {
            Self::Pin { pinned, .. } => Step::SetPinned(*pinned),
            Self::Grant { grant: spec, .. } => {
                Step::SetGrant(spec.resolve(&entry.manifest, held(&entry, spec.capability)?)?)
            }
            Self::Revoke { capability, scope, .. } => {
                Step::SetGrant(revoked(&entry.manifest, *capability, scope.as_deref(), held(&entry, *capability)?)?)
            }
            Self::SetSecret { secret, value, .. } => {
                Step::SetSecret(declared_secret(&entry.manifest, secret)?, Some(value.clone()))
            }
            // An earlier version may have declared it.
            Self::ForgetSecret { name, secret }
                if Secrets::of(paths, name).get(secret).is_ok_and(|it| it.is_some()) =>
            {
                Step::SetSecret(secret.clone(), None)
            }
            Self::ForgetSecret { secret, .. } => Step::SetSecret(declared_secret(&entry.manifest, secret)?, None),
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

impl GrantSpec {
    /// Turns this into a grant. If it gives no scope, it takes that of `held`, even a revoked one, or else the
    /// manifest's.
    pub(crate) fn resolve(&self, manifest: &Manifest, held: Option<Grant>) -> Result<Grant> {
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
            Step::Install(installation) => {
                machine::why_forbidden(policy, &self.entry).or_else(|| installation.grants.iter().find_map(refuses))
            }
            Step::SetPinned(_) | Step::RestoreBundled => policy.why_closed(),
            Step::SetGrant(grant) => refuses(grant),
            Step::SetSecret(..) => None,
            Step::SetEnabled(true) => machine::why_forbidden(policy, &self.entry),
            Step::SetEnabled(false) | Step::Remove => policy.why_required(self.entry.name()).or(policy.why_closed()),
        };
        why.map_or(Ok(self), |why| Err(Error::denied(format!("{why}; nothing was changed"))))
    }

    fn in_plain_words(&self) -> String {
        let Manifest { name, version, .. } = &self.entry.manifest;
        match &self.step {
            Step::Install(installation) => {
                format!("{}, and let it {}", installation.words, rights(&installation.grants))
            }
            Step::SetPinned(true) => format!("pin the plugin {name} at {version}"),
            Step::SetPinned(false) => format!("let the plugin {name} be updated"),
            Step::RestoreBundled => {
                format!("go back to the bundled plugin {name} {version}, with the grants as they are")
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
            Step::SetSecret(secret, Some(_)) => format!("give the plugin {name} a value for `{secret}`"),
            Step::SetSecret(secret, None) => format!("forget the value that the plugin {name} has for `{secret}`"),
            Step::Remove => format!("remove the plugin {name}, with its grants and stored data"),
        }
    }
}

/// Describes the grants, in words that complete the sentence "Let it ...".
pub(crate) fn rights(grants: &[Grant]) -> String {
    let grants: Vec<_> = grants.iter().filter(|grant| grant.mode != Mode::Never).map(grant_in_words).collect();
    if grants.is_empty() { "do nothing".into() } else { grants.join("; and ") }
}

fn grant_in_words(grant: &Grant) -> String {
    let scope = scope::in_plain_words(grant.capability, &grant.scope);
    let scope = if scope.is_empty() { scope } else { format!(" ({scope})") };
    let asking = if grant.mode == Mode::Ask { ", asking you first" } else { "" };
    format!("{}{scope}{asking}", scope::what_it_can(grant.capability, &grant.scope))
}

/// Returns what is left of a grant after a revocation. Names can be revoked one by one, but a pane scope only as a
/// whole.
fn revoked(manifest: &Manifest, capability: Capability, words: Option<&str>, held: Option<Grant>) -> Result<Grant> {
    let scope = held.as_ref().map_or(request(manifest, capability)?.scope.clone(), |held| held.scope.clone());
    let nothing = Grant { capability, scope, mode: Mode::Never };
    let (Some(words), Some(mut grant)) = (words, held.filter(|held| held.mode != Mode::Never)) else {
        return Ok(nothing);
    };
    let only_privileges = privileges::are_only_names(capability);
    let gone = scope::parse(capability, words, &grant.scope).map_err(Error::invalid)?;
    if only_privileges && words.split(',').any(|word| privileges::split(capability, word.trim()).is_none()) {
        return Ok(nothing);
    }
    // A subcommand is revoked by its own name, with or without its privilege.
    let is_named = |held: &str, name: &str| held == name || Privilege::Unasked.target(held) == Some(name);
    if let Some(name) = gone.names.iter().find(|name| !grant.scope.names.iter().any(|held| is_named(held, name))) {
        let held = grant.scope.names.join(", ");
        return Err(Error::not_found(format!("`{name}` is not among the names granted, which are: {held}")));
    }
    grant.scope.names.retain(|held| !gone.names.iter().any(|name| is_named(held, name)));
    Ok(if grant.scope.names.is_empty() && !only_privileges { nothing } else { grant })
}

fn declared_secret(manifest: &Manifest, secret: &str) -> Result<String> {
    let names = &request(manifest, Capability::Secrets)?.scope.names;
    // What was typed is not repeated, since it may be the value in the name's place.
    let unknown = || Error::not_found(format!("{} has no such secret; it has: {}", manifest.name, names.join(", ")));
    names.iter().find(|name| name.eq_ignore_ascii_case(secret.trim())).cloned().ok_or_else(unknown)
}

fn request(manifest: &Manifest, capability: Capability) -> Result<&Request> {
    let name = &manifest.name;
    manifest.requests.get(&capability).ok_or_else(|| {
        Error::invalid(format!("{name} does not ask for `{capability}`; `lockpane plugin inspect` shows what it does"))
    })
}

/// Locks the plugin index, which all sessions and commands share.
pub(crate) fn lock(paths: &Paths) -> Result<File> {
    let folder = library::index_folder(paths);
    let locked =
        create_private_folder(&folder).and_then(|()| File::open(&folder)).and_then(|file| file.lock().map(|()| file));
    locked.map_err(|error| cannot("lock", &folder, error))
}
