//! Finds what version control must write outside a project, and which of its files name programs that would later run
//! unconfined.
//!
//! An earlier confined pane may have written any of these files, so one that points at a folder is believed only if
//! that folder points back.

use std::fs;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::links::{is_direct, real};

/// These are the settings in a project that must stay read-only.
const SETTINGS: [&str; 3] = [".lockpane", ".hg/hgrc", ".jj/repo/config.toml"];

/// These entries of a git folder name programs to run, or say where to look for such names.
const GIT_SETTINGS: [&str; 5] = ["config", "config.worktree", "hooks", "commondir", "gitdir"];

/// The pane cannot see the other worktrees, so `git worktree prune` would take them for gone and delete their records.
pub const MADE_IF_MISSING: [&str; 2] = ["hooks", "worktrees"];

/// Each submodule and worktree costs a few mounts, and each mount makes the next one slower.
const MAX_GIT_FOLDERS: usize = 100;

const MAX_POINTER_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    /// The git folder of a linked worktree or a submodule, which lies outside the project.
    pub shared: Option<PathBuf>,
    /// Real paths to keep read-only. One of [`MADE_IF_MISSING`] among them may not exist.
    pub guarded: Vec<PathBuf>,
    /// A linked worktree's own folder in `shared`, which stays writable among those of the others.
    #[serde(default)]
    pub own: Option<PathBuf>,
    /// The pane has a git folder of its own in place of these, none of which it can write to.
    #[serde(default)]
    pub borrowed: Option<GitFolders>,
}

/// Where a checkout's repository is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GitFolders {
    /// The `git` program.
    pub tool: PathBuf,
    pub checkout: PathBuf,
    /// This holds the objects, the branches and the config.
    pub common: PathBuf,
    /// This holds `HEAD` and the index. It differs from `common` only for a linked worktree.
    pub own: PathBuf,
}

impl Repository {
    /// Returns nothing for a git folder that could lead anywhere, as one that a confined pane has made could.
    pub fn folders(&self, project: &Path, tool: PathBuf) -> Option<GitFolders> {
        let common = self.shared.clone().unwrap_or_else(|| project.join(".git"));
        let is_plain = ["objects", "refs", "HEAD"].iter().all(|name| is_direct(&common.join(name)))
            && !common.join("commondir").exists();
        let own = self.own.clone().unwrap_or_else(|| common.clone());
        is_plain.then(|| GitFolders { tool, checkout: project.to_owned(), common, own })
    }

    pub fn of(project: &Path) -> Self {
        let dot_git = project.join(".git");
        let mut guarded: Vec<PathBuf> = SETTINGS.iter().map(|name| project.join(name)).collect();
        let (mut shared, mut own_folder) = (None, None);
        if dot_git.is_dir() {
            guard_git_folder(&dot_git, &mut guarded);
        } else if let Some(own) = pointer(&dot_git, "gitdir:") {
            guarded.push(dot_git.clone());
            if own.starts_with(project) {
                guard_git_folder(&own, &mut guarded);
            } else if let Some(common) = common_folder(&own, &dot_git) {
                // A worktree must not change the main checkout's branch or staged changes.
                guarded.extend(["HEAD", "index"].map(|name| common.join(name)));
                guarded.extend(GIT_SETTINGS.map(|name| own.join(name)));
                guard_git_folder(&common, &mut guarded);
                (shared, own_folder) = (Some(common), Some(own));
            } else if pointer(&own.join("config"), "worktree =").as_deref() == Some(project) {
                guard_git_folder(&own, &mut guarded);
                shared = Some(own);
            }
        }
        // git would follow the pointer of a submodule or a worktree to any folder that the pane had prepared.
        let modules = guarded.iter().filter(|path| path.ends_with("config")).filter_map(|it| pointer(it, "worktree ="));
        let nested: Vec<PathBuf> = modules.chain(checkouts_of(project)).filter(|it| it.starts_with(project)).collect();
        guarded.extend(nested.into_iter().map(|it| it.join(".git")).filter(|it| it.is_file() && *it != dot_git));
        let is_made = |path: &Path| MADE_IF_MISSING.iter().any(|name| path.ends_with(name));
        guarded.retain(|path| path.exists() || is_made(path) && path.with_file_name("objects").is_dir());
        Self {
            shared: shared.filter(|folder| folder.join("objects").is_dir()),
            guarded: guarded.iter().map(|path| real(path)).collect(),
            own: own_folder,
            borrowed: None,
        }
    }
}

/// The project itself, and then every other checkout of its repository.
pub fn checkouts_of(project: &Path) -> Vec<PathBuf> {
    let dot_git = project.join(".git");
    let common = match dot_git.is_dir() {
        true => Some(dot_git),
        false => pointer(&dot_git, "gitdir:").and_then(|own| common_folder(&own, &dot_git)),
    };
    let listed = common.iter().flat_map(|common| fs::read_dir(common.join("worktrees"))).flatten().flatten();
    let linked = listed.take(MAX_GIT_FOLDERS).filter_map(|own| {
        let dot_git = pointer(&own.path().join("gitdir"), "")?;
        (pointer(&dot_git, "gitdir:")? == own.path()).then_some(dot_git)
    });
    let others = common.clone().filter(|common| common.ends_with(".git")).into_iter().chain(linked);
    let others = others.filter_map(|dot_git| dot_git.parent().map(Path::to_owned)).filter(|other| other != project);
    std::iter::once(project.to_owned()).chain(others).collect()
}

/// The repository that `own` belongs to, if that lists `dot_git` as one of its worktrees.
fn common_folder(own: &Path, dot_git: &Path) -> Option<PathBuf> {
    let list = own.parent().filter(|list| list.ends_with("worktrees"))?;
    (pointer(&own.join("gitdir"), "")? == dot_git).then(|| list.parent().map(Path::to_owned))?
}

/// Adds the git folder's own settings to `guarded`, along with those of its worktrees and submodules.
fn guard_git_folder(top: &Path, guarded: &mut Vec<PathBuf>) {
    guarded.push(top.join("worktrees"));
    let mut found = vec![top.to_owned()];
    let mut next = 0;
    while let Some(folder) = found.get(next).cloned() {
        next += 1;
        // A submodule's name can have several parts.
        let lists = match folder.join("HEAD").exists() {
            true => {
                guarded.extend(GIT_SETTINGS.map(|name| folder.join(name)));
                vec![folder.join("worktrees"), folder.join("modules")]
            }
            false => vec![folder],
        };
        let entries = lists.into_iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let room = MAX_GIT_FOLDERS - found.len();
        found.extend(entries.take(room).filter(|path| path.is_dir() && is_direct(path)));
    }
}

/// The real path that a file gives after `key`, which may be relative to the file's folder.
fn pointer(file: &Path, key: &str) -> Option<PathBuf> {
    // The file is opened without blocking, in case it is a pipe.
    let opened = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(file).ok()?;
    let mut text = String::new();
    opened.take(MAX_POINTER_BYTES).read_to_string(&mut text).ok()?;
    let path = text.lines().find_map(|line| line.trim().strip_prefix(key))?;
    file.parent()?.join(path.trim()).canonicalize().ok()
}
