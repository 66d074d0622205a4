//! Finds lockpane's files wherever links have put them, and refuses bounds within which they could not be hidden.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use super::links::Trail;
use super::{Bounds, refuse, shown};
use lockpane_base::error::Result;
use lockpane_system::config::{Paths, create_private_folder};

/// A dotfile manager links a folder, a file, or at the deepest a plugin's own file: `plugins/NAME/FILE`.
const LINK_DEPTH: usize = 3;

/// Returns the real paths that must be hidden.
pub fn find(paths: &Paths, bounds: &Bounds) -> Result<Vec<PathBuf>> {
    // A missing folder cannot be covered by a mount, and the pane might then create it first.
    for folder in paths.all() {
        create_private_folder(folder).map_err(|error| refuse(format!("cannot make {}: {error}", shown(folder))))?;
    }
    let mut trails: Vec<Trail> = paths.all().map(Trail::of).into();
    trails.push(Trail::of(&paths.spare_runtime()));
    let mut unread: VecDeque<(PathBuf, usize)> =
        [&paths.config, &paths.data, &paths.state].map(|folder| (folder.clone(), 1)).into();
    while let Some((folder, depth)) = unread.pop_front() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if paths.all().contains(&path.as_path()) {
                continue;
            }
            if path.is_symlink() {
                trails.push(Trail::of(&path));
            }
            if depth < LINK_DEPTH && path.is_dir() {
                unread.push_back((path, depth + 1));
            }
        }
    }
    let hidden: Vec<PathBuf> = trails.iter().filter_map(|trail| cover_for(&trail.real, bounds)).collect();

    let advice = "move one of them, or set LOCKPANE_HOME to another folder";
    if let Some(root) = bounds.roots().find(|root| hidden.iter().any(|own| root.starts_with(own))) {
        return Err(refuse(format!("lockpane's own files cannot be kept apart from {}; {advice}", shown(root))));
    }
    let is_exposed = |path: &&PathBuf| bounds.holds(path) && !hidden.iter().any(|own| path.starts_with(own));
    let steps = trails.iter().flat_map(|trail| trail.links.iter().map(|(link, _)| link).chain([&trail.real]));
    match steps.into_iter().find(is_exposed) {
        Some(path) => Err(refuse(format!(
            "lockpane finds its own files through {}, which the pane could replace; {advice}",
            shown(path)
        ))),
        None => Ok(hidden),
    }
}

/// Saving a file replaces it, which removes any mount that covers it. So where the pane can write, the file's whole
/// folder is covered.
fn cover_for(path: &Path, bounds: &Bounds) -> Option<PathBuf> {
    let cover = match path.parent() {
        Some(folder) if !path.is_dir() && bounds.holds(folder) => folder,
        _ => path,
    };
    (cover.is_dir() || cover.is_file()).then(|| cover.to_owned())
}
