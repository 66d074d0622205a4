//! Keeps the saved session on the disk up to date, from another thread, and loads it when a session starts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Server, sleep_until};
use lockpane_services::Shared;
use lockpane_session::{PaneId, Store};
use lockpane_system::config::{BORROWED, LastGood, Paths};

/// A change is saved at once, and those that follow it wait this long.
const SAVE_SPACING: Duration = Duration::from_millis(200);

/// Histories are large, and a busy pane's is never up to date.
const HISTORY_SPACING: Duration = Duration::from_secs(5);

/// A failed save is retried this often, because nothing announces that a full disk has room again.
const RETRY: Duration = Duration::from_secs(10);

/// The key of each problem about an unreadable file starts with this.
pub const SET_ASIDE: &str = "set-aside:";

/// Its lock is held for a whole save, and taken before the session's.
pub struct Saver(Mutex<Option<Disk>>);

struct Disk {
    store: Store,
    files: Arc<LastGood>,
    /// The revision of each emulator whose history is on the disk.
    revisions: BTreeMap<PaneId, u64>,
}

impl Saver {
    pub fn new(paths: &Paths, session: &str, files: Arc<LastGood>) -> Self {
        let disk = Disk { store: Store::new(paths, session), files, revisions: BTreeMap::new() };
        Self(Mutex::new((!session.starts_with(BORROWED)).then_some(disk)))
    }

    pub fn load(&self, shared: &Shared) {
        let mut disk = self.0.lock();
        let config = shared.with(|core| core.settings().config().recovery);
        let Some(Disk { store, .. }) = disk.as_mut() else { return };
        // The file is loaded even if it is not wanted, so that an unreadable one is set aside and not removed.
        if let Some(saved) = store.load().filter(|_| config.restore) {
            let history = |pane| config.save_history.then(|| store.load_history(pane))?;
            shared.before_serving(|core| core.journal().restore(saved, history));
        }
        show_set_aside(shared, store);
    }

    /// Saves for the last time.
    pub fn finish(&self, shared: &Shared) {
        if let Some(mut disk) = self.0.lock().take() {
            disk.save(shared, true);
        }
    }

    pub fn discard(&self) {
        if let Some(Err(error)) = self.0.lock().take().map(|mut disk| disk.store.discard()) {
            tracing::error!("cannot discard the saved session: {error}");
        }
    }
}

impl Disk {
    /// Returns when to save again, if nothing changes before.
    fn save(&mut self, shared: &Shared, with_histories: bool) -> Option<Instant> {
        let ((saved, changes_at), config) = shared.with(|core| {
            core.settings().has_begun().then(|| (core.journal().saved_for_reboot(), core.settings().config().clone()))
        })?;
        // A config that has never been read may forbid saving, or may ask for more to be kept.
        if config.is_closed && saved.pane_ids().next().is_some() {
            return changes_at;
        }
        let config = config.recovery;
        self.revisions.retain(|pane, _| config.save_history && saved.pane_ids().any(|id| id == *pane));
        let written = if config.restore && saved.pane_ids().next().is_some() {
            let texts_saved = self.store.save_last_good(&self.files.to_bytes());
            self.store.save(&saved, config.save_history).and(texts_saved).and_then(|()| {
                saved.pane_ids().filter(|_| config.save_history && with_histories).try_for_each(|pane| {
                    // Histories are saved one at a time, so that the lock is held only to make a copy, and only one
                    // copy exists at once.
                    let known = self.revisions.get(&pane).copied();
                    let Some(terminal) = shared.with(|core| core.journal().history_to_save(pane, known)) else {
                        return Ok(());
                    };
                    self.store.save_history(pane, &terminal)?;
                    self.revisions.insert(pane, terminal.revision());
                    Ok(())
                })
            })
        } else {
            self.store.discard()
        };
        let problem = written.as_ref().err().map(|error| {
            let folder = self.store.folder().display();
            format!("cannot save the session in {folder}: {error}; what was saved before is intact, but out of date")
        });
        shared.with(|core| core.settings().set_problem("saving", problem.as_deref()));
        show_set_aside(shared, &mut self.store);
        changes_at.or(written.is_err().then(|| Instant::now() + RETRY))
    }
}

fn show_set_aside(shared: &Shared, store: &mut Store) {
    store.set_aside.retain(|(path, text)| {
        let is_there = path.exists();
        shared.with(|core| {
            core.settings().set_problem(&format!("{SET_ASIDE}{}", path.display()), is_there.then_some(text))
        });
        is_there
    });
}

pub async fn follow(server: Arc<Server>) {
    let unsaved = server.shared.with(|core| core.journal().unsaved());
    let (mut again_at, mut next_histories) = (None, Instant::now());
    loop {
        tokio::select! {
            () = unsaved.notified() => {}
            () = sleep_until(again_at) => {}
        }
        let (saving, with_histories) = (server.clone(), next_histories <= Instant::now());
        let save = move || saving.saver.0.lock().as_mut()?.save(&saving.shared, with_histories);
        again_at = tokio::task::spawn_blocking(save).await.ok().flatten();
        if server.shared.with(|core| core.settings().config().recovery.save_history) {
            match with_histories {
                true => next_histories = Instant::now() + HISTORY_SPACING,
                false => again_at = again_at.into_iter().chain([next_histories]).min(),
            }
        }
        tokio::time::sleep(SAVE_SPACING).await;
    }
}
