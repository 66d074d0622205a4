//! Where a confined pane may write, and what else it has been given.
//!
//! Invariant: every writable path is real, and none is the home folder, a folder that all programs share, or above
//! one of those.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wildmatch::WildMatch;

use super::git::Repository;
use super::links::{Trail, real};
use super::state::State;
use super::{Env, Network, Setting, Wishes, find_tool, refuse, shown};
use lockpane_base::error::{Error, Result};
use lockpane_base::mask::holds_secret;
use lockpane_system::config::project_of;

/// Each writable path adds a mount, and a line to the question that the person is asked.
const MAX_WRITABLE: usize = 64;

const IS_HOME: &str = "is your home folder";

/// The kernel's own files: writing to them is not writing to a project.
const KERNEL_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    pub project: PathBuf,
    /// These paths were asked for in addition to the project.
    pub writable: Vec<PathBuf>,
    pub(super) repository: Repository,
    /// The first launch relied on these programs, so they stay visible even under `/tmp` or `/run`.
    pub(super) programs: Vec<PathBuf>,
    /// These real paths are in sight even if they are in the home folder.
    #[serde(default)]
    pub readable: Vec<PathBuf>,
    /// The paths were named through these links, each with its target. They are made again where a folder is emptied.
    #[serde(default)]
    pub(super) links: Vec<(PathBuf, PathBuf)>,
    #[serde(default)]
    pub network: Network,
    /// The session's variables that match one of these are passed on, even if they hold secrets.
    #[serde(default)]
    pub variables: Vec<String>,
    #[serde(default)]
    pub state: State,
    /// Nobody watches the pane, so the policies are told what its sandbox contains.
    #[serde(default)]
    pub is_unattended: bool,
}

impl Bounds {
    /// Works out the bounds without changing anything on disk. `programs` are the launch's program and the folders of
    /// its `PATH`, and `env` holds the launch's own variables.
    pub fn around(cwd: &Path, wishes: &Wishes, programs: Vec<PathBuf>, env: &Env, setting: &Setting) -> Result<Self> {
        if wishes.writable.len().max(wishes.readable.len()) > MAX_WRITABLE {
            return Err(Error::limit(format!(
                "at most {MAX_WRITABLE} paths can be writable, or readable; name a folder above them"
            )));
        }
        let folder = cwd.canonicalize().map_err(|_| Error::not_found(format!("there is no folder {}", shown(cwd))))?;
        let project = project_of(&folder).unwrap_or_else(|| folder.clone());
        let leads_out = |link: &Path| {
            let holder = link.parent().and_then(project_of).filter(|holder| too_wide(holder, setting).is_none());
            holder.is_some_and(|holder| !project.starts_with(holder))
        };
        if let Some((link, _)) = Trail::of(cwd).links.iter().find(|(link, _)| leads_out(link)) {
            return Err(untrusted_link_error(link, &project));
        }
        if let Some(what) = too_wide(&project, setting) {
            let advice = "start it in a project's own folder, or name one with `--cwd`";
            return Err(refuse(format!("its project would be {}, which {what}; {advice}", shown(&project))));
        }

        let follow =
            |paths: &[PathBuf]| paths.iter().map(|path| Ok(Trail::of(&full_path(path)?))).collect::<Result<Vec<_>>>();
        let ends = |trails: &[Trail]| trails.iter().map(|trail| trail.real.clone()).collect();
        let (trails, readable) = (follow(&wishes.writable)?, follow(&wishes.readable)?);
        let (network, variables) = (Network::of(wishes)?, wishes.variables.clone());
        network.check_ports_are_free()?;
        let links =
            [&Trail::of(cwd)].into_iter().chain(&trails).chain(&readable).flat_map(|it| it.links.clone()).collect();
        let bounds = Self {
            project,
            links,
            writable: ends(&trails),
            repository: Repository::default(),
            programs,
            readable: ends(&readable),
            network,
            variables,
            state: State::default(),
            is_unattended: wishes.is_unattended,
        };
        let mut bounds = bounds.with_current_repository(setting);
        bounds.add_state(&wishes.state, &folder, |name| env.get(name).or(setting.environment.get(name)).cloned())?;
        bounds.add_project_settings(&wishes.settings, &wishes.other_settings, &folder)?;
        if let Some((kept, what)) = bounds.state.kept.iter().find_map(|it| Some((it, too_wide(it, setting)?))) {
            return Err(refuse(format!("its state would be kept in {}, which {what}", shown(kept))));
        }
        if !setting.command.is_empty() {
            // A container command mounts each path at its own place, so it can be given only the real folders.
            let State { kept, copied, .. } = &bounds.state;
            bounds.writable.extend(kept.iter().chain(copied).filter(|path| !is_missing_file(path)).cloned());
        }
        for Trail { real, .. } in &readable {
            if let Some(what) = too_wide(real, setting).filter(|what| *what != IS_HOME) {
                return Err(refuse(format!("{} {what}, so it cannot be readable; name something in it", shown(real))));
            } else if !real.exists() {
                return Err(Error::not_found(format!("there is no {} to make readable", shown(real))));
            }
        }
        for Trail { real, .. } in &trails {
            if let Some(what) = too_wide(real, setting) {
                return Err(refuse(format!("{} {what}, so it cannot be writable; name something in it", shown(real))));
            }
        }
        for Trail { real, links } in trails.iter().chain(&readable) {
            if let Some((link, _)) =
                links.iter().find(|(link, _)| bounds.holds(link) && !bounds.is_within_project(real))
            {
                return Err(untrusted_link_error(link, real));
            }
        }
        Ok(bounds)
    }

    pub(super) fn with_current_repository(&self, setting: &Setting) -> Self {
        let mut repository = Repository::of(&self.project);
        repository.shared.take_if(|shared| too_wide(shared, setting).is_some());
        let git = find_tool("git", self, setting).filter(|_| setting.command.is_empty());
        // Whoever makes a part of the git folder writable means the real one.
        let is_given = |common: &Path| self.writable.iter().any(|path| path.starts_with(common));
        repository.borrowed =
            git.and_then(|git| repository.folders(&self.project, git)).filter(|it| !is_given(&it.common));
        Self { repository, ..self.clone() }
    }

    /// Refuses what a confined pane asks for on behalf of a new pane, unless it has that already.
    pub fn check_no_wider(&self, wishes: &Wishes) -> Result<(), String> {
        let is_in = |path: &Path, more: &[PathBuf]| {
            let path = full_path(path).map(|path| real(&path));
            path.is_ok_and(|path| self.holds(&path) || more.iter().any(|root| path.starts_with(root)))
        };
        let network = Network::of(wishes).map_err(|error| error.message)?;
        let lacking = if let Some(path) = wishes.writable.iter().find(|path| !is_in(path, &[])) {
            format!("make {} writable, since it cannot write there itself", shown(path))
        } else if let Some(path) = wishes.readable.iter().find(|path| !is_in(path, &self.readable)) {
            format!("make {} readable, since it has not been given that itself", shown(path))
        } else if let Some(host) = network.allowed.iter().find(|it| !self.network.hosts().any(|own| own.includes(it))) {
            format!("allow {host}, since it may not reach that itself")
        } else if let Some(port) = network.published.first() {
            format!("publish port {port}")
        } else {
            return Ok(());
        };
        Err(format!("a confined pane cannot {lacking}"))
    }

    /// The bounds of the panes that it opens. A port can be published for only one pane.
    pub fn handed_down(&self) -> Self {
        Self { network: Network { published: Vec::new(), ..self.network.clone() }, ..self.clone() }
    }

    /// Whether the pane gets this variable of the session's.
    pub fn passes_on(&self, name: &str, value: &str) -> bool {
        !holds_secret(name, value) || self.variables.iter().any(|pattern| WildMatch::new(pattern).matches(name))
    }

    /// All the worktrees of a repository count as one project for remembered hosts and for caches.
    pub fn main_checkout(&self) -> &Path {
        let git_folder = self.repository.shared.as_ref().filter(|folder| folder.ends_with(".git"));
        git_folder.and_then(|folder| folder.parent()).unwrap_or(&self.project)
    }

    /// The paths in the project that it can neither change nor make.
    pub fn guarded_settings(&self) -> impl Iterator<Item = &PathBuf> {
        self.state.project_settings.iter().map(|entry| &entry.path).filter(|path| !self.writable.contains(path))
    }

    pub fn has_own_git_folder(&self) -> bool {
        self.repository.borrowed.is_some()
    }

    pub(super) fn project_digest(&self) -> String {
        format!("{:.32x}", Sha256::digest(self.main_checkout().as_os_str().as_encoded_bytes()))
    }

    /// Every place that can be written, the project first.
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        let git_folder = self.repository.shared.iter().filter(|_| self.repository.borrowed.is_none());
        std::iter::once(&self.project).chain(git_folder).chain(&self.writable)
    }

    /// Whether `path` is within the bounds. Its links must have been resolved.
    pub(super) fn holds(&self, path: &Path) -> bool {
        self.roots().any(|root| path.starts_with(root))
    }

    /// Whether the pane could change what `path` leads to.
    pub(super) fn can_change(&self, path: &Path) -> bool {
        let trail = Trail::of(path);
        self.holds(&trail.real) || trail.links.iter().any(|(link, _)| self.holds(link))
    }

    fn is_within_project(&self, path: &Path) -> bool {
        path.starts_with(&self.project)
    }
}

fn untrusted_link_error(link: &Path, real: &Path) -> Error {
    let (link, real) = (shown(link), shown(real));
    refuse(format!("{link} is a link that a confined pane could have made; if you mean {real}, name that"))
}

/// The folders where programs leave their sockets and scratch files. A confined pane gets empty ones of its own.
pub(super) fn shared_folders(setting: &Setting) -> Vec<PathBuf> {
    let chosen = ["XDG_RUNTIME_DIR", "TMPDIR"].into_iter().filter_map(|name| setting.environment.get(name));
    let all = ["/tmp", "/var/tmp", "/run", "/var/run"].into_iter().chain(chosen.map(String::as_str));
    all.map(PathBuf::from)
        .filter(|folder| folder.is_absolute() && folder.is_dir() && folder.parent().is_some())
        .collect()
}

/// Returns why a resolved path is too broad to be made writable, if it is.
fn too_wide(path: &Path, setting: &Setting) -> Option<&'static str> {
    let home = std::env::home_dir().map(|home| real(&home));
    if path.parent().is_none() {
        Some("is the whole file system")
    } else if home.as_deref() == Some(path) {
        Some(IS_HOME)
    } else if home.is_some_and(|home| home.starts_with(path)) {
        Some("holds your home folder")
    } else if shared_folders(setting).iter().any(|folder| real(folder) == path) || path == Path::new("/var") {
        Some("is shared by all your programs")
    } else {
        KERNEL_FOLDERS.iter().any(|folder| path.starts_with(folder)).then_some("is the kernel's")
    }
}

/// Whether a path to be made writable is missing and, going by its name, not a folder that could be made for it.
pub fn is_missing_file(path: &Path) -> bool {
    path.extension().is_some() && full_path(path).is_ok_and(|path| !path.exists())
}

pub(super) fn full_path(path: &Path) -> Result<PathBuf> {
    match path.strip_prefix("~").ok().zip(std::env::home_dir()) {
        Some((rest, home)) => Ok(home.join(rest)),
        None if path.is_absolute() => Ok(path.to_owned()),
        None => {
            Err(Error::invalid(format!("a path for a confined pane must start with `/` or `~/`, not {}", shown(path))))
        }
    }
}
