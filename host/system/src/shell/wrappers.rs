//! The scripts that stand in for programs on a pane's `PATH`, so that a plugin can add to how those start.
//!
//! Invariant: each wrapper is alone in its folder, so that a `PATH` can hold those of the installed programs only.

use std::io;
use std::path::Path;

use super::inject::install;

/// This lists every wrapper's folder, as `PATH` would. Shell integration reads it at each prompt.
pub const WRAPPERS_VARIABLE: &str = "LOCKPANE_LAUNCHERS";

/// This names the variables that a wrapper has set, so that they are kept when the program is resumed by its full path.
pub const ADDED_VARIABLES: &str = "LOCKPANE_LAUNCH_ADDED";

pub const LAUNCH_COMMAND: &str = "__launch";

/// A wrapper's folder is known by this parent, whichever session made it.
const FOLDER: &str = "lockpane-launchers";

/// Makes sure that there is a wrapper for `program` beneath `root`, and returns its folder.
pub fn install_wrapper(root: &Path, program: &str) -> io::Result<String> {
    let script = format!(
        "#!/bin/sh\nlp=$LOCKPANE_BIN; [ -x \"$lp\" ] || lp=lockpane\nexec \"$lp\" {LAUNCH_COMMAND} {} \"$@\"\n",
        shell_words::quote(program)
    );
    let file = install(&root.join(FOLDER).join(program), program, &script)?;
    match file.rsplit_once('/').filter(|_| !file.contains(':')) {
        Some((folder, _)) => Ok(folder.to_owned()),
        None => Err(io::Error::other(format!("a PATH cannot hold {file}, because of its colon"))),
    }
}

/// The folder that holds all the wrappers which have been installed under `root`.
pub fn wrappers_in(root: &Path) -> std::path::PathBuf {
    root.join(FOLDER)
}

pub fn is_wrapper_folder(folder: &Path) -> bool {
    folder.parent().and_then(Path::file_name).is_some_and(|parent| parent == FOLDER)
}

/// Returns the `PATH` on which the real programs are found.
pub fn without_wrappers(path: &str) -> String {
    path.split(':').filter(|folder| !is_wrapper_folder(Path::new(folder))).collect::<Vec<_>>().join(":")
}
