//! Pauses an agent for as long as a folder that its hooks start in is missing.
//!
//! Some agents run a tool when its hook cannot be started, so without the folder nothing would judge their calls.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lockpane_base::error::{Error, Result};
use lockpane_gate::{Caller, Use};
use lockpane_session::{NeededFolder, Notice, PaneId, needed_folder, note_needed_folder};
use lockpane_system::os::{self, ProcessEntry};
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use crate::background::{Background, Lane};
use crate::{Refusal, Shared};

/// While an agent is paused, this is how often it is seen whether the folder is back, or a shell has continued it.
const PAUSED_POLL_SPACING: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(crate) struct NeededFolders {
    /// It has a lock of its own, because changing a watch waits for the thread that reads `needs`.
    watching: Mutex<Option<(RecommendedWatcher, BTreeSet<PathBuf>)>>,
    needs: Mutex<BTreeMap<PaneId, NeededFolder>>,
    paused: Mutex<BTreeSet<PaneId>>,
}

/// A launcher is left running, so that its shell does not take the terminal back from under the agent's screen.
fn agent(need: &NeededFolder) -> Vec<ProcessEntry> {
    let living = need.processes.iter().filter_map(|&pid| os::process_entry(pid));
    let mut living: Vec<_> = living.filter(|entry| entry.group == need.group).collect();
    living.truncate(living.len().saturating_sub(1).max(1));
    living
}

fn signal(need: &NeededFolder, signal: Signal) {
    let pids = agent(need).into_iter().filter_map(|entry| Pid::from_raw(entry.pid.cast_signed()));
    pids.for_each(|pid| _ = kill_process(pid, signal));
}

/// Takes up what the last server was watching.
pub fn watch_inherited_folders(shared: &Shared) {
    let (folders, needs) = shared.with(|core| {
        let needs = core.session().panes().filter_map(|pane| Some((pane.id, needed_folder(pane)?.clone())));
        (core.needed_folders.clone(), needs.collect::<Vec<_>>())
    });
    if !needs.is_empty() {
        folders.needs.lock().extend(needs);
        folders.watch(&shared.0.background).ok();
    }
}

/// From now on, the job that started `hook` runs only while `folder` exists.
pub fn require_folder(shared: &Shared, plugin: &Caller, hook: &Caller, folder: PathBuf) -> Result<(), Refusal> {
    super::check_folder(&folder)?;
    let (folders, group) = shared.recorded(|core| {
        let _ = core.broker.admit(&plugin.into(), Use::Policy)?;
        let pane = hook.runs_in().and_then(|pane| core.session().pane(pane).ok());
        Ok((core.needed_folders.clone(), pane.and_then(|pane| pane.foreground_group())))
    })?;
    let (pane, group) = hook.runs_in().zip(group).ok_or_else(|| Error::invalid("the caller is not in a pane"))?;
    let chain = hook.process().and_then(os::ancestry).unwrap_or_default().chain;
    let processes = chain.iter().skip(1).filter(|entry| entry.group == group).map(|entry| entry.pid).collect();
    let need = NeededFolder { folder, group, processes };
    shared.with(|core| note_needed_folder(core.broker.session.panes_mut(), pane, need.clone()));
    folders.needs.lock().insert(pane, need);
    Ok(folders.watch(&shared.0.background)?)
}

impl NeededFolders {
    /// A folder goes when it, or any folder above it, is taken out of its parent.
    fn watch(self: &Arc<Self>, background: &Background) -> Result<()> {
        let failed = |error: notify::Error| Error::failed(format!("cannot watch an agent's folder: {error}"));
        let mut watching = self.watching.lock();
        let parents: BTreeSet<PathBuf> = {
            let mut needs = self.needs.lock();
            needs.retain(|_, need| !agent(need).is_empty());
            needs.values().flat_map(|need| need.folder.ancestors().skip(1)).map(Path::to_owned).collect()
        };
        let (watcher, watched) = match &mut *watching {
            Some(watching) => watching,
            none => {
                let (folders, background) = (Arc::downgrade(self), background.clone());
                let on_event = move |_| _ = folders.upgrade().inspect(|folders| folders.pause_lost(&background));
                let config = Config::default().with_event_kinds(EventKindMask::REMOVE | EventKindMask::MODIFY_NAME);
                none.insert((RecommendedWatcher::new(on_event, config).map_err(failed)?, BTreeSet::new()))
            }
        };
        watched.difference(&parents).for_each(|gone| _ = watcher.unwatch(gone));
        // A folder that the person may not list is not theirs to empty either.
        parents.difference(watched).for_each(|parent| _ = watcher.watch(parent, RecursiveMode::NonRecursive));
        *watched = parents;
        self.pause_lost(background);
        Ok(())
    }

    fn pause_lost(self: &Arc<Self>, background: &Background) {
        for (&pane, need) in self.needs.lock().iter() {
            if need.folder.is_dir() || !self.paused.lock().insert(pane) {
                continue;
            }
            signal(need, Signal::STOP);
            let (folders, need) = (self.clone(), need.clone());
            background.run(Lane::Pool, move |shared| folders.hold(shared, pane, &need));
        }
    }

    fn hold(self: &Arc<Self>, shared: &Shared, pane: PaneId, need: &NeededFolder) {
        if agent(need).is_empty() {
            self.needs.lock().remove(&pane);
            self.paused.lock().remove(&pane);
            return;
        }
        let words = format!("paused until its folder is back, since its hooks start there: {}", need.folder.display());
        shared.with(|core| {
            core.broker.session.reports().alert(pane, &words);
            core.broker.session.notify(Notice::new(&format!("The agent in pane {pane} is {words}")));
        });
        let group = || shared.with(|core| core.session().pane(pane).ok().map(|pane| pane.foreground_group()));
        while !need.folder.is_dir() && !agent(need).is_empty() && group().is_some() {
            if group() == Some(Some(need.group)) {
                signal(need, Signal::STOP);
            }
            std::thread::sleep(PAUSED_POLL_SPACING);
        }
        // A job that its shell has taken the terminal from is the person's to continue.
        if group().is_none_or(|group| group == Some(need.group)) {
            signal(need, Signal::CONT);
        }
        if group().is_none() {
            self.needs.lock().remove(&pane);
        }
        self.paused.lock().remove(&pane);
        // The folders above it may be new ones, which have no watch yet.
        self.watching.lock().take();
        self.watch(&shared.0.background).ok();
    }
}
