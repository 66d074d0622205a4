//! Where each plugin's log is kept.

use std::fs;
use std::path::PathBuf;

use lockpane_system::config::Paths;

/// The file that is being added to.
pub fn log_file(paths: &Paths, name: &str) -> PathBuf {
    let [_, newest] = files(paths, name);
    newest
}

/// Returns the rotated log file, and then the current one.
fn files(paths: &Paths, name: &str) -> [PathBuf; 2] {
    ["log.1", "log"].map(|extension| log_folder(paths).join(format!("{name}.{extension}")))
}

pub fn log_folder(paths: &Paths) -> PathBuf {
    paths.state.join("logs/plugins")
}

/// Returns the lines of the plugin's log, oldest first.
pub fn read(paths: &Paths, name: &str) -> lockpane_base::error::Result<Vec<String>> {
    let mut lines = Vec::new();
    for path in files(paths, name).iter().filter(|path| path.exists()) {
        let bytes = fs::read(path).map_err(|error| crate::plugins::cannot("read", path, error))?;
        lines.extend(String::from_utf8_lossy(&bytes).lines().map(String::from));
    }
    Ok(lines)
}

pub fn remove(paths: &Paths, name: &str) {
    files(paths, name).iter().for_each(|path| drop(fs::remove_file(path)));
}
