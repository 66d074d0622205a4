//! The paths that `pane-folder/` and `project/` never cover.
//!
//! These two grants follow the panes, and the person agreed to them with projects in mind. A shell can also be in the
//! home folder, in `~/.ssh` or among lockpane's own files, and that must not open those to a plugin.

use std::path::{Path, PathBuf};

use crate::GrantedPath;
use lockpane_system::config::{Paths, project_of};

/// Whether a path that lies under a pane's folder is kept from the plugin all the same.
pub(super) fn hides_from_pane_folder(path: &GrantedPath, paths: &Paths) -> bool {
    let (root, home) = (real(&path.root), home());
    let in_home = home.as_ref().and_then(|home| root.strip_prefix(home).ok()?.iter().next());
    let is_in_dot_folder = in_home.is_some_and(|first| first.as_encoded_bytes().starts_with(b"."));
    // A worktree, or an editor's settings under version control, is a project wherever it is kept.
    let is_in_project = || project_of(&root).is_some_and(|project| !holds_home(&project));
    holds_home(&root) || is_in_dot_folder && !is_in_project() || is_lockpanes(path, paths)
}

/// Whether a path in a repository is kept from the plugin all the same. The home folder can be a repository, for its
/// dotfiles. A single file that the grant names is then still covered, so that a policy plugin does not lose the
/// project's rules.
pub(super) fn hides_from_project(path: &GrantedPath, paths: &Paths) -> bool {
    let is_named_file =
        || path.rest.as_os_str().is_empty() && path.granted.iter().count() > 1 && !path.whole().is_dir();
    holds_home(&real(&path.root)) && !is_named_file() || is_lockpanes(path, paths)
}

/// Whether the path is among lockpane's own files, and not in a repository that merely lives there.
fn is_lockpanes(path: &GrantedPath, paths: &Paths) -> bool {
    let whole = real(&real(&path.root).join(&path.granted).join(&path.rest));
    let project = project_of(&real(&path.root));
    let is_kept_in = |folder: &Path| project.as_ref().is_some_and(|it| it.starts_with(folder) && it != folder);
    paths.all().map(real).iter().any(|folder| whole.starts_with(folder) && !is_kept_in(folder))
}

fn holds_home(folder: &Path) -> bool {
    folder.parent().is_none() || home().is_some_and(|home| home.starts_with(folder))
}

fn home() -> Option<PathBuf> {
    std::env::home_dir().map(|home| real(&home))
}

/// Resolves the path's links, as far as the path exists.
fn real(path: &Path) -> PathBuf {
    let resolved =
        path.ancestors().find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    resolved.map_or_else(|| path.to_owned(), |path| path.components().collect())
}
