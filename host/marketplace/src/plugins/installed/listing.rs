//! What `plugin list`, `inspect` and `logs` show, as data.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::library::{Entry, Index};
use crate::plugins::access::grants::Grants;
use crate::plugins::access::{machine, scope};
use crate::plugins::contract;
use crate::plugins::manifest::About;
use crate::plugins::package::{self, Package};
use lockpane_base::error::{Error, Result};
use lockpane_gate::{Capability, Grant, Mode, Scope};
use lockpane_system::config::{Paths, machine_policy};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Starting,
    Running,
    /// Waiting out its back-off after a fault.
    Restarting,
    /// It cannot be loaded.
    Failed,
    Disabled,
    /// The session is not running.
    Stopped,
}

/// How a plugin is doing in one session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Health {
    pub status: Status,
    pub restarts: u32,
    /// Why it failed, or the last fault or limit that it met.
    pub fault: Option<String>,
    /// What the plugin says the person must mend.
    pub problem: Option<String>,
    /// The last call that was refused since its grants changed.
    pub denial: Option<String>,
}

impl From<Status> for Health {
    fn from(status: Status) -> Self {
        Self { status, restarts: 0, fault: None, problem: None, denial: None }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub plugins: Vec<Listed>,
    /// What is wrong with the files, or has no effect.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub version: String,
    pub description: String,
    pub origin: String,
    #[serde(flatten)]
    pub health: Health,
    /// The grants whose mode is `always` or `ask`.
    pub grants: Vec<ListedGrant>,
    /// The capabilities that it asks for and has not been granted.
    pub withheld: Vec<Capability>,
    /// Every capability that it asks for, as the grants screen shows them.
    #[serde(skip)]
    pub wanted: Vec<CapabilityState>,
}

/// A capability that a plugin asks for, with the present state of its grant.
#[derive(Debug)]
pub struct CapabilityState {
    pub capability: Capability,
    pub mode: Mode,
    pub scope: Scope,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListedGrant {
    pub capability: Capability,
    /// The pane scope or, for a capability that has none, its names.
    pub scope: String,
    pub names: Vec<String>,
    pub mode: Mode,
}

impl From<Grant> for ListedGrant {
    fn from(Grant { capability, scope, mode }: Grant) -> Self {
        Self { capability, scope: scope.to_string(), names: scope.names, mode }
    }
}

impl Listed {
    pub fn new(entry: &Entry, grants: Vec<Grant>, health: Health) -> Self {
        let wanted = grants.iter().filter_map(|&Grant { capability, ref scope, mode }| {
            let reason = entry.manifest.requests.get(&capability)?.reason.clone();
            Some(CapabilityState { capability, mode, scope: scope.clone(), reason })
        });
        let wanted = wanted.collect();
        // A session reports this as the reason that it failed.
        let cannot_run = contract::why_not_run(entry).filter(|_| health.fault.is_none());
        let health = Health { problem: machine::why_revoked(entry).or(cannot_run).or(health.problem), ..health };
        let (withheld, held): (Vec<_>, Vec<_>) = grants.into_iter().partition(|grant| grant.mode == Mode::Never);
        Self {
            name: entry.name().into(),
            version: entry.manifest.version.to_string(),
            description: entry.manifest.description.clone(),
            origin: entry.origin(),
            health,
            wanted,
            grants: held.into_iter().map(Into::into).collect(),
            withheld: withheld.into_iter().map(|grant| grant.capability).collect(),
        }
    }
}

impl Listing {
    /// Builds the listing from the files alone, for when the session is not running.
    pub fn read(paths: &Paths) -> Result<Self> {
        let (policy, grants) = (machine_policy::load(), Grants::load(paths)?);
        let entries = machine::bound(&policy, Index::load(paths)?.entries(paths)?);
        let held = |entry| machine::capped(&policy, entry, grants.of(entry));
        let status = |entry: &Entry| if entry.enabled { Status::Stopped } else { Status::Disabled };
        let plugins = entries.iter().map(|entry| Listed::new(entry, held(entry), status(entry).into())).collect();
        Ok(Self { plugins, notes: [machine::notes(&policy, &entries), grants.unused(&entries)].concat() })
    }
}

/// What a component is and asks for, read without running it.
#[derive(Debug, Serialize)]
pub struct Inspection {
    pub name: String,
    pub version: String,
    pub description: String,
    #[serde(flatten)]
    pub about: About,
    pub origin: String,
    pub digest: String,
    pub bytes: usize,
    pub capabilities: Vec<RequestedCapability>,
    pub imports: Vec<String>,
    pub exports: Vec<String>,
    pub wasi: Vec<String>,
    /// Risks to point out, such as what its capabilities allow together that none does alone.
    pub warnings: Vec<&'static str>,
}

#[derive(Debug, Serialize)]
pub struct RequestedCapability {
    pub capability: Capability,
    pub scope: String,
    pub names: Vec<String>,
    pub can: &'static str,
    /// The scope in plain words.
    pub reach: String,
    pub reason: String,
    /// What it holds, if it is installed and holds anything.
    pub granted: Option<ListedGrant>,
}

impl RequestedCapability {
    pub(crate) fn set_scope(&mut self, scope: &Scope) {
        (self.scope, self.names) = (scope.to_string(), scope.names.clone());
        (self.can, self.reach) = in_words(self.capability, scope);
    }

    /// Returns `can` and `reach` for a scope typed in place of the one asked for, or why it is not a scope.
    pub fn narrowed_to(&self, words: &str) -> Result<(&'static str, String), String> {
        let asked = Scope {
            panes: self.scope.parse().ok().filter(|_| self.capability.is_scoped_by_pane()),
            names: self.names.clone(),
        };
        scope::parse(self.capability, words, &asked).map(|scope| in_words(self.capability, &scope))
    }
}

fn in_words(capability: Capability, scope: &Scope) -> (&'static str, String) {
    (scope::what_it_can(capability, scope), scope::in_plain_words(capability, scope))
}

impl Inspection {
    pub fn of_file(file: &Path) -> Result<Self> {
        Self::new(&package::read_component(file)?, &file.display().to_string(), None, &[])
    }

    pub fn of_plugin(paths: &Paths, name: &str) -> Result<Self> {
        let entry = Index::load(paths)?.find(paths, name)?;
        if let Some(why) = contract::why_not_run(&entry) {
            return Err(Error::failed(format!("{name} cannot be inspected: {why}")));
        }
        Self::new(&entry.component()?, name, Some(entry.origin()), &Grants::load(paths)?.of(&entry))
    }

    pub(crate) fn new(component: &[u8], file: &str, origin: Option<String>, grants: &[Grant]) -> Result<Self> {
        let (package, digest) = (Package::parse(component, file)?, package::digest(component));
        let held = |capability| grants.iter().find(|grant| grant.capability == capability && grant.mode != Mode::Never);
        let capabilities = package.manifest.requests.iter().map(|(&capability, request)| RequestedCapability {
            capability,
            scope: request.scope.to_string(),
            names: request.scope.names.clone(),
            can: scope::what_it_can(capability, &request.scope),
            reach: scope::in_plain_words(capability, &request.scope),
            reason: request.reason.clone(),
            granted: held(capability).cloned().map(Into::into),
        });
        let capabilities: Vec<RequestedCapability> = capabilities.collect();
        Ok(Self {
            warnings: warnings(&capabilities, package.judges()),
            capabilities,
            name: package.manifest.name,
            version: package.manifest.version.to_string(),
            description: package.manifest.description,
            about: package.about,
            origin: origin.unwrap_or_else(|| format!("sha256:{digest}")),
            digest,
            bytes: component.len(),
            imports: package.imports,
            exports: package.exports,
            wasi: package.wasi,
        })
    }
}

pub(crate) fn warnings(capabilities: &[RequestedCapability], judges: bool) -> Vec<&'static str> {
    use Capability::*;
    let asks = |capability| capabilities.iter().any(|asked| asked.capability == capability);
    let writes =
        capabilities.iter().any(|it| it.capability == Files && it.names.iter().any(|it| it.starts_with("write:")));
    let runs_anything =
        capabilities.iter().any(|it| it.capability == Process && !scope::has_only_exact_commands(&it.names));
    let all = [
        (asks(Http) && asks(PaneRead), "With pane-read and http, it can send what is on a screen to another machine."),
        (asks(Http) && asks(Files), "With files and http, it can send those files to another machine."),
        (
            asks(Http) && (asks(Inspect) || asks(Snapshots)),
            "With http, it can send the files that it inspects or saves to another machine.",
        ),
        (asks(Snapshots), "With snapshots, it can change a project's files, which you or an agent may then run."),
        (
            asks(Http) && asks(Policy),
            "With policy and http, it can send the commands that it judges to another machine.",
        ),
        (
            asks(Assistant) && asks(PaneRead),
            "With pane-read and assistant, it can send a screen to your agent's model.",
        ),
        (
            asks(PaneInput) || asks(PaneControl) || asks(Launchers),
            "What it types or starts runs with your rights, outside its sandbox.",
        ),
        (runs_anything, "With process, what it starts runs with your rights, and can read and send whatever you can."),
        (
            asks(Process) && !runs_anything && writes,
            "With process and files, it can write what those commands read, and so may run anything as you.",
        ),
        (asks(PaneRead) && writes, "With pane-read and files, it can copy what is on a screen into those files."),
        (
            asks(Http) && asks(Workspace),
            "With workspace and http, it can send the titles, folders and programs of panes to another machine.",
        ),
        (judges, "It is a policy plugin: while it lacks its policy grant, what it would judge waits for you."),
    ];
    all.into_iter().filter_map(|(applies, warning)| applies.then_some(warning)).collect()
}

/// Returns the lines of the plugin's log, oldest first.
pub fn read_log(paths: &Paths, name: &str) -> Result<Vec<String>> {
    super::log_files::read(paths, Index::load(paths)?.find(paths, name)?.name())
}
