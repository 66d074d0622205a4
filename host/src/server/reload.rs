//! Follows the files that the person edits. A bad edit keeps what was last good, and says what is wrong.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use super::Server;
use crate::config::{Config, FileError, MachinePolicy, Paths, create_private_folder};
use crate::gate::Shared;
use crate::plugin::index_folder;

/// An editor saves in several steps, and the file can be empty or missing between them.
const SAVE_SETTLES: Duration = Duration::from_millis(60);

pub fn apply(shared: &Shared, paths: &Paths) -> Result<(), FileError> {
    let loaded = Config::load(&paths.config_file());
    let policy = MachinePolicy::load();
    shared.with(|gate| {
        gate.set_machine_policy(policy);
        gate.reload_answers();
        gate.check_audit_log();
        gate.set_problem("config", loaded.as_ref().err().map(FileError::to_string).as_deref());
        let config = loaded?;
        crate::log::configure(&config.log);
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
    let paths = server.paths.clone();
    let on_event = move |event: notify::Result<notify::Event>| {
        if !event.is_ok_and(|event| is_unrelated(&event.paths, &paths)) {
            signal.notify_one();
        }
    };
    // Reading is no change, and every program that starts on the machine reads something in `/etc`.
    let changes_only = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = match RecommendedWatcher::new(on_event, changes_only) {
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
    [folders, targets, vec![index_folder(paths)], policy_folders()].concat()
}

/// For each policy file, and wherever it is a link to, the nearest folder that exists.
fn policy_folders() -> Vec<PathBuf> {
    let files = MachinePolicy::paths().into_iter().flat_map(|file| [file.canonicalize().ok(), Some(file)]).flatten();
    files.filter_map(|file| Some(file.ancestors().skip(1).find(|folder| folder.is_dir())?.to_owned())).collect()
}

/// A policy file's folder can be a busy one, such as `/etc`.
fn is_unrelated(changed: &[PathBuf], paths: &Paths) -> bool {
    let policies = MachinePolicy::paths();
    let is_bystander = |path: &PathBuf| {
        let is_beside = policies.iter().any(|file| path.parent().is_some_and(|folder| file.starts_with(folder)));
        let is_ours =
            policies.iter().any(|file| file.starts_with(path)) || paths.all().iter().any(|ours| path.starts_with(ours));
        is_beside && !is_ours && path.extension().is_none_or(|ending| ending != "toml")
    };
    !changed.is_empty() && changed.iter().all(is_bystander)
}
