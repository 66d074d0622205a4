//! Follows the files that the person edits. A bad edit keeps what was last good, and says what is wrong.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Server, sleep_until};
use lockpane_marketplace::plugins::{index_folder, renamed_table};
use lockpane_services::Shared;
use lockpane_system::config::{Config, FileError, LastGood, Paths, Reading, Timing, machine_policy};
use lockpane_system::config::{create_private_folder, parse_toml};

/// An editor saves in several steps, and the file can be empty or missing between them.
const SAVE_SETTLES: Duration = Duration::from_millis(60);

/// This reads the disk.
pub fn apply(shared: &Shared, paths: &Paths, files: &LastGood, timing: Timing) -> Result<(), FileError> {
    // Without this lock, an earlier reading could be applied after a later one.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let Reading { good, mistake } = read_config(&paths.config_file(), files, timing);
    let policy = machine_policy::follow(files, timing);
    let outcome = if good.is_some() { "" } else { "; until it is mended, panes may do nothing and no plugin runs" };
    let config = good.unwrap_or_else(Config::closed);
    lockpane_system::log::configure(&config.log);
    let changed = (config != *shared.with(|core| core.settings().config().clone())).then(|| Arc::new(config));
    shared.with(|core| {
        let mut settings = core.settings();
        settings.set_machine_policy(policy);
        settings.set_problem("config", mistake.as_ref().map(|mistake| format!("{mistake}{outcome}")).as_deref());
        changed.into_iter().for_each(|config| settings.set_config(config));
    });
    shared.reload_answers();
    shared.inspect_audit_log();
    mistake.map_or(Ok(()), Err)
}

fn read_config(path: &Path, files: &LastGood, timing: Timing) -> Reading<Config> {
    let parse = |text: Option<&str>| parse_toml::<Config>(text.unwrap_or_default(), path.display());
    let before = files.text_of(path).and_then(|text| parse(Some(&text)).ok()).unwrap_or_default();
    let parse_and_check = |text: Option<&str>| {
        let config = parse(text)?;
        renamed_table(&before, &config).map_or(Ok(config), |why| Err(FileError::new(path.display(), why)))
    };
    files.read(path, timing, parse_and_check, Config::is_lost_in)
}

/// This serves `reload-config`, by which the person says that the files are as they are meant to be.
pub async fn everything(server: &Server) -> Result<(), FileError> {
    read_all(server, Timing::Now).await
}

/// The config is read first, since it holds each plugin's table.
async fn read_all(server: &Server, timing: Timing) -> Result<(), FileError> {
    let (paths, files) = (server.paths.clone(), server.files.clone());
    let applied = server.shared.off_thread(move |shared| apply(shared, &paths, &files, timing)).await;
    server.plugins.reload(timing).await;
    let remark = server.files.remark();
    server.shared.with(|core| core.settings().set_problem("config-unsettled", remark.as_deref()));
    applied
}

pub async fn follow(server: Arc<Server>) {
    let edited = Arc::new(Notify::new());
    let signal = edited.clone();
    let paths = server.paths.clone();
    let socket = paths.socket(&server.session);
    let on_event = move |event: notify::Result<notify::Event>| {
        if !event.is_ok_and(|event| is_unrelated(&event.paths, &paths, &socket)) {
            signal.notify_one();
        }
    };
    // Reads are ignored, because every program that starts on the machine reads something in `/etc`.
    let changes_only = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(on_event, changes_only);
    if let Err(error) = &watcher {
        let problem =
            format!("cannot follow the config file ({error}); after editing it, run `lockpane reload-config`");
        server.shared.with(|core| core.settings().set_problem("config-watch", Some(&problem)));
    }
    let (paths, files) = (server.paths.clone(), server.files.clone());
    server.shared.off_thread(move |_| create_folders(&paths, &files)).await;
    loop {
        server.listeners.mend();
        let paths = server.paths.clone();
        // Folders and links come and go, so what to watch is worked out afresh each time.
        let watch = move |_: &Shared| {
            if let Ok(watcher) = &mut watcher {
                folders_to_watch(&paths)
                    .iter()
                    .for_each(|folder| _ = watcher.watch(folder, RecursiveMode::NonRecursive));
            }
            watcher
        };
        watcher = server.shared.off_thread(watch).await;
        let _ = read_all(&server, Timing::OnceSettled).await;
        tokio::select! {
            () = edited.notified() => {}
            () = sleep_until(server.files.take_next_reading()) => {}
        }
        while tokio::time::timeout(SAVE_SETTLES, edited.notified()).await.is_ok() {}
    }
}

fn create_folders(paths: &Paths, files: &LastGood) {
    // A folder that has been moved away for a moment could not be moved back if another took its place.
    if files.files_in(&paths.config).is_empty() {
        let _ = create_private_folder(&paths.config);
    }
    if paths.config.is_dir() {
        let _ = create_private_folder(&index_folder(paths));
    }
}

/// Lists the config folder, each plugin's folder in it, the folders that their TOML files link to, the installed
/// plugins and the socket's folder. While the config folder is missing, the nearest folder above it is watched instead.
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
    folders.extend(paths.config.ancestors().find(|folder| folder.is_dir()).map(Path::to_owned));
    [folders, targets, vec![index_folder(paths), paths.runtime.clone()], policy_folders()].concat()
}

/// Lists the nearest existing folder of each policy file, and of any file that it links to.
fn policy_folders() -> Vec<PathBuf> {
    let files = machine_policy::paths().into_iter().flat_map(|file| [file.canonicalize().ok(), Some(file)]).flatten();
    files.filter_map(|file| Some(file.ancestors().skip(1).find(|folder| folder.is_dir())?.to_owned())).collect()
}

/// A policy file's folder can be a busy one, such as `/etc`, and the socket's holds other sessions' files too.
fn is_unrelated(changed: &[PathBuf], paths: &Paths, socket: &Path) -> bool {
    let policies = machine_policy::paths();
    let is_bystander = |path: &PathBuf| {
        if path.parent() == socket.parent() {
            return path != socket;
        }
        let is_beside = policies.iter().any(|file| path.parent().is_some_and(|folder| file.starts_with(folder)));
        let is_ours =
            policies.iter().any(|file| file.starts_with(path)) || paths.all().iter().any(|ours| path.starts_with(ours));
        is_beside && !is_ours && path.extension().is_none_or(|ending| ending != "toml")
    };
    !changed.is_empty() && changed.iter().all(is_bystander)
}
