//! Follows the files that the person edits. A bad edit keeps what was last good, and says what is wrong.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use notify::{RecursiveMode, Watcher};
use tokio::sync::Notify;

use super::Server;
use crate::config::{Config, FileError, Paths, create_private_folder};
use crate::gate::Shared;
use crate::plugin::index_folder;

/// An editor saves in several steps, and the file can be empty or missing between them.
const SAVE_SETTLES: Duration = Duration::from_millis(60);

pub fn apply(shared: &Shared, paths: &Paths) -> Result<(), FileError> {
    let loaded = Config::load(&paths.config_file());
    shared.with(|gate| {
        gate.reload_answers();
        gate.check_audit_log();
        gate.set_problem("config", loaded.as_ref().err().map(FileError::to_string).as_deref());
        let config = loaded?;
        if config != **gate.config() {
            gate.set_config(config);
        }
        Ok(())
    })
}

/// The config first, since it holds each plugin's table.
pub async fn everything(server: &Server) -> Result<(), FileError> {
    let applied = apply(&server.shared, &server.paths);
    server.plugins.reload().await;
    applied
}

pub async fn follow(server: Arc<Server>) {
    let edited = Arc::new(Notify::new());
    let signal = edited.clone();
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Reading the files again must not count as a change to them.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            signal.notify_one();
        }
    });
    let mut watcher = match watcher {
        Ok(watcher) => watcher,
        Err(error) => {
            let problem =
                format!("cannot follow the config file ({error}); after editing it, run `lockpane reload-config`");
            return server.shared.with(|gate| gate.set_problem("config-watch", Some(&problem)));
        }
    };
    let _ = create_private_folder(&server.paths.config);
    let _ = create_private_folder(&index_folder(&server.paths));
    loop {
        // Folders and links come and go, so what to watch is worked out afresh each time.
        for folder in folders_to_watch(&server.paths) {
            let _ = watcher.watch(&folder, RecursiveMode::NonRecursive);
        }
        let _ = everything(&server).await;
        edited.notified().await;
        while tokio::time::timeout(SAVE_SETTLES, edited.notified()).await.is_ok() {}
    }
}

/// The config folder, each plugin's folder in it, wherever their TOML files are links to, and the installed plugins.
fn folders_to_watch(paths: &Paths) -> Vec<PathBuf> {
    let entries =
        |folder: &PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let plugins = paths.config.join("plugins");
    let mut folders: Vec<PathBuf> = entries(&plugins).filter(|path| path.is_dir()).collect();
    folders.extend([paths.config.clone(), plugins]);
    let links = folders
        .iter()
        .flat_map(entries)
        .filter(|path| path.extension().is_some_and(|ending| ending == "toml") && path.is_symlink());
    let targets: Vec<PathBuf> = links.filter_map(|link| Some(link.canonicalize().ok()?.parent()?.to_owned())).collect();
    [folders, targets, vec![index_folder(paths)]].concat()
}
