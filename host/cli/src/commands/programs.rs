//! Finds real programs on this process's `PATH`, passing over lockpane's wrappers.

use std::env;
use std::path::PathBuf;

use rustix::fs::Access;

use lockpane_system::shell::is_wrapper_folder;

/// Returns every program of this name, in the order of `PATH`. A name with a slash is a path.
pub fn programs_named(name: &str) -> Vec<PathBuf> {
    let path = if name.contains('/') { Some(".".into()) } else { env::var_os("PATH") };
    let folders = path.iter().flat_map(env::split_paths).filter(|folder| !is_wrapper_folder(folder));
    let files = folders.map(|folder| folder.join(name));
    files.filter(|file| file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok()).collect()
}
