//! Finds the session of a command whose environment has been emptied, as an agent empties it for the tools it starts.
//!
//! Invariant: this only says where to call. The server decides for itself who is calling.

use std::env;

use lockpane_session::confine;
use lockpane_system::config::Paths;
use lockpane_system::os;

/// What decides where lockpane's files are.
const FOLDER_VARIABLES: [&str; 7] = [
    "HOME",
    "LOCKPANE_HOME",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
];

/// Gives this process back the variables that name the session which it runs inside, and that session's folders.
///
/// # Safety
///
/// The process must have no other thread.
pub unsafe fn restore_variables() {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    if is_set("LOCKPANE_SOCKET") && is_set("LOCKPANE_SESSION") || confine::own_socket().is_some() {
        return;
    }
    let chosen = is_set("LOCKPANE_HOME").then(Paths::from_env).and_then(Result::ok);
    let mut keepers = lockpane_services::enclosing_keepers().into_iter();
    let Some(keeper) = keepers.find(|keeper| chosen.as_ref().is_none_or(|paths| keeper.uses(paths))) else { return };
    let theirs = os::environment(keeper.pid);
    // If the keeper's environment cannot be read, this process's own folders are still the best guess.
    for name in FOLDER_VARIABLES.into_iter().filter(|_| !theirs.is_empty()) {
        match os::variable(&theirs, name) {
            // SAFETY: the caller has promised that no other thread reads the environment.
            Some(value) => unsafe { env::set_var(name, value) },
            // SAFETY: likewise.
            None => unsafe { env::remove_var(name) },
        }
    }
    // SAFETY: likewise.
    unsafe {
        env::set_var("LOCKPANE_SOCKET", &keeper.socket);
        env::set_var("LOCKPANE_SESSION", &keeper.session);
    }
}
