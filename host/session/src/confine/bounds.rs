//! Where a confined pane may write.
//!
//! Invariant: every writable path is real, and none is the home folder, a folder that all programs share, or above
//! one of those.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::git::Repository;
use super::links::{Trail, real};
use super::{Setting, refuse, shown};
use lockpane_base::error::{Error, Result};
use lockpane_system::config::project_of;

/// Each writable path adds a mount, and a line to the question that the person is asked.
const MAX_WRITABLE: usize = 64;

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
}

impl Bounds {
    /// Works out the bounds without changing anything on disk. `programs` are the launch's program and the folders of
    /// its `PATH`.
    pub fn around(cwd: &Path, asked: &[PathBuf], programs: Vec<PathBuf>, setting: &Setting) -> Result<Self> {
        if asked.len() > MAX_WRITABLE {
            return Err(Error::limit(format!(
                "at most {MAX_WRITABLE} paths can be writable; name a folder above them"
            )));
        }
        let folder = cwd.canonicalize().map_err(|_| Error::not_found(format!("there is no folder {}", shown(cwd))))?;
        let project = project_of(&folder).unwrap_or(folder);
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
        let mut repository = Repository::of(&project);
        repository.shared.take_if(|shared| too_wide(shared, setting).is_some());

        let trails = asked.iter().map(|path| Ok(Trail::of(&full_path(path)?))).collect::<Result<Vec<_>>>()?;
        let bounds =
            Self { project, writable: trails.iter().map(|trail| trail.real.clone()).collect(), repository, programs };
        for Trail { real, links } in &trails {
            if let Some(what) = too_wide(real, setting) {
                return Err(refuse(format!("{} {what}, so it cannot be writable; name something in it", shown(real))));
            }
            if let Some((link, _)) =
                links.iter().find(|(link, _)| bounds.holds(link) && !bounds.is_within_project(real))
            {
                return Err(untrusted_link_error(link, real));
            }
        }
        Ok(bounds)
    }

    /// Refuses the paths that a confined pane asks for on behalf of a new pane, unless it can write to them already.
    pub fn check_no_wider(&self, asked: &[PathBuf]) -> Result<(), String> {
        let is_held = |path: &PathBuf| full_path(path).is_ok_and(|path| self.holds(&real(&path)));
        match asked.iter().find(|path| !is_held(path)) {
            Some(path) => {
                Err(format!("a confined pane cannot make {} writable, since it cannot write there itself", shown(path)))
            }
            None => Ok(()),
        }
    }

    /// Every place that can be written, the project first.
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.project).chain(&self.repository.shared).chain(&self.writable)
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
        Some("is your home folder")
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

fn full_path(path: &Path) -> Result<PathBuf> {
    match path.strip_prefix("~").ok().zip(std::env::home_dir()) {
        Some((rest, home)) => Ok(home.join(rest)),
        None if path.is_absolute() => Ok(path.to_owned()),
        None => Err(Error::invalid(format!("a writable path must start with `/` or `~/`, not {}", shown(path)))),
    }
}
