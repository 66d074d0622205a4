//! Follows the files and folders that an instance has been allowed to watch.
//!
//! One watcher serves them all, because the system gives each user only about a hundred.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::stream::{self, Stream};
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;

use lockpane_base::error::{Error, Result};

const MAX_WATCHES: usize = 64;

/// Past this, only the watched path itself is reported.
const MAX_CHANGED_PATHS: usize = 1000;

#[derive(Default)]
pub struct Watches {
    watcher: Option<RecommendedWatcher>,
    watches: Arc<Mutex<BTreeMap<u64, Arc<Watch>>>>,
}

struct Watch {
    /// The path as the plugin knows it, and with its links resolved.
    named: PathBuf,
    real: PathBuf,
    /// A file is watched through the folder above it, since saving often replaces it.
    folder: PathBuf,
    changed: Mutex<BTreeSet<PathBuf>>,
    has_changed: Notify,
}

impl Watch {
    fn note(&self, path: &Path) {
        let Some(rest) = path.strip_prefix(&self.real).ok().filter(|rest| rest.iter().count() <= 1) else { return };
        let mut changed = self.changed.lock();
        if changed.len() <= MAX_CHANGED_PATHS {
            changed.insert(self.named.components().chain(rest.components()).collect());
        }
        self.has_changed.notify_one();
    }

    async fn next(&self) -> Vec<String> {
        loop {
            self.has_changed.notified().await;
            let changed = match std::mem::take(&mut *self.changed.lock()) {
                many if many.len() > MAX_CHANGED_PATHS => [self.named.clone()].into(),
                few => few,
            };
            if !changed.is_empty() {
                return changed.iter().map(|path| path.to_string_lossy().into_owned()).collect();
            }
        }
    }
}

impl Watches {
    pub fn add(
        &mut self,
        id: u64,
        named: PathBuf,
        real: PathBuf,
    ) -> Result<impl Stream<Item = Result<Vec<String>>> + use<>> {
        if self.watches.lock().len() >= MAX_WATCHES {
            return Err(Error::limit(format!("a plugin may watch at most {MAX_WATCHES} paths at once")));
        }
        let folder = real.parent().filter(|_| !real.is_dir()).unwrap_or(&real).to_owned();
        self.watcher()
            .and_then(|watcher| watcher.watch(&folder, RecursiveMode::NonRecursive))
            .map_err(|error| Error::failed(format!("cannot watch {}: {error}", named.display())))?;
        let watch = Arc::new(Watch { named, real, folder, changed: Mutex::default(), has_changed: Notify::new() });
        self.watches.lock().insert(id, watch.clone());
        Ok(stream::unfold(watch, async |watch| Some((Ok(watch.next().await), watch))))
    }

    pub fn remove(&mut self, id: u64) {
        let Some(gone) = self.watches.lock().remove(&id) else { return };
        let is_shared = self.watches.lock().values().any(|watch| watch.folder == gone.folder);
        if let Some(watcher) = self.watcher.as_mut().filter(|_| !is_shared) {
            // The folder may have gone, and its watch with it.
            watcher.unwatch(&gone.folder).ok();
        }
    }

    fn watcher(&mut self) -> notify::Result<&mut RecommendedWatcher> {
        let watches = self.watches.clone();
        let on_event = move |event: notify::Result<Event>| {
            for watch in watches.lock().values() {
                match event.as_ref().ok().filter(|event| !event.need_rescan()) {
                    Some(event) => event.paths.iter().for_each(|path| watch.note(path)),
                    // Changes have been lost, so anything may have changed.
                    None => watch.note(&watch.real),
                }
            }
        };
        let made = || RecommendedWatcher::new(on_event, Config::default().with_event_kinds(EventKindMask::CORE));
        let watcher = self.watcher.take().map_or_else(made, Ok)?;
        Ok(self.watcher.insert(watcher))
    }
}
