//! Keeps a session's running plugins, their grants and their settings in step with the files.
//!
//! Invariant: a file that cannot be read changes nothing. Until the index has been read once no plugin runs, and
//! until the grants have been, none has any; either way every known policy plugin counts as `ask`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use super::worker::Worker;
use lockpane_base::error::{Error, Result};
use lockpane_gate::{Capability, Grant, Mode, Use};
use lockpane_marketplace::plugins::Change;
use lockpane_marketplace::plugins::Grants;
use lockpane_marketplace::plugins::{Entry, Index};
use lockpane_marketplace::plugins::{Health, Listed, Listing, Status};
use lockpane_marketplace::plugins::{Secrets, contract, listed, machine, move_starter_up, scope};
use lockpane_marketplace::plugins::{Settings, misspelt_table};
use lockpane_services::{Core, Person, Shared};
use lockpane_system::config::{BORROWED, FileError, LastGood, MachinePolicy, Paths, Timing, parse_toml};

/// A session's plugins.
#[derive(Clone)]
pub struct Plugins(Arc<Inner>);

struct Inner {
    shared: Shared,
    paths: Paths,
    files: Arc<LastGood>,
    /// Why the server does without third-party plugins, if it does.
    crash_loop: Option<String>,
    /// This is also true for a borrowed session, in which there is no first pane to wait for.
    has_panes: watch::Sender<bool>,
    /// This lock is taken before the gate's, and never after it.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each of these holds what its file said when it was last good.
    entries: Option<Vec<Entry>>,
    grants: Option<Grants>,
    index_written: Option<SystemTime>,
    index_problem: Option<String>,
    grants_problem: Option<String>,
    policy: Arc<MachinePolicy>,
    is_config_closed: bool,
    workers: BTreeMap<String, Arc<Worker>>,
}

impl Plugins {
    /// Enrols every enabled plugin with the gate, and returns without waiting for any to load.
    pub fn start(shared: &Shared, files: Arc<LastGood>, crash_loop: Option<String>) -> Self {
        let (paths, is_borrowed) =
            shared.with(|core| (core.settings().paths().clone(), core.settings().session_name().starts_with(BORROWED)));
        let has_panes = watch::Sender::new(is_borrowed);
        let inner = Inner { shared: shared.clone(), paths, files, crash_loop, has_panes, state: Mutex::default() };
        inner.reload(Timing::OnceSettled);
        Self(Arc::new(inner))
    }

    /// Lets the plugins that draw panes start.
    pub fn pane_opened(&self) {
        self.0.has_panes.send_replace(true);
    }

    /// Resolves once no plugin is still starting.
    pub async fn ready(&self) {
        for worker in self.off_thread(|inner| inner.state.lock().workers.clone()).await.into_values() {
            worker.started().await;
        }
    }

    /// Reads the files again, and takes the plugins' tables from the gate's config.
    pub async fn reload(&self, timing: Timing) {
        self.off_thread(move |inner| inner.reload(timing)).await;
    }

    pub async fn list(&self) -> Listing {
        self.off_thread(Inner::list).await
    }

    /// See [`Change::describe`].
    pub async fn describe(&self, change: Change) -> Result<String> {
        self.off_thread(move |inner| change.describe(&inner.paths, &inner.policy())).await
    }

    /// Taking something from a plugin widens trust if the plugin has a part in judging what runs.
    pub async fn may_widen_trust(&self, change: Change) -> bool {
        match change {
            Change::Pin { .. } => false,
            Change::Revoke { name, .. }
            | Change::Disable { name }
            | Change::Remove { name }
            | Change::ForgetSecret { name, .. } => {
                let known = self.off_thread(|inner| inner.state.lock().known(&inner.paths)).await;
                known.iter().any(|it| it.name() == name && it.manifest.requests.contains_key(&Capability::Policy))
            }
            _ => true,
        }
    }

    /// Makes a change for the person at the interface, where there is nobody else to ask.
    pub async fn change_as(&self, person: &Person, change: Change) -> Result<()> {
        let description = self.describe(change.clone()).await?;
        self.0
            .shared
            .with(|core| core.checks().ask_person(person.caller(), Use::Administer, change.action(), &description))?
            .await?;
        self.apply(change, description).await
    }

    /// The gate must have allowed it. Returns once it has taken effect and the plugin, if it is starting, has started.
    pub async fn apply(&self, change: Change, allowed: String) -> Result<()> {
        let installs =
            matches!(change, Change::Install { .. } | Change::InstallRelease { .. } | Change::Rollback { .. });
        let starts = installs || matches!(change, Change::Enable { .. });
        if installs {
            // This is a step of its own, so that a caller who gives up during it has changed nothing.
            let change = change.clone();
            self.off_thread(move |inner| change.prepare(&inner.paths, &inner.policy())).await?;
        }
        let applied = self.off_thread(move |inner| {
            let entry = change.apply(&inner.paths, &inner.policy(), &allowed)?;
            inner.reload(Timing::Now);
            Result::<_>::Ok(inner.state.lock().workers.get(entry.name()).cloned())
        });
        let Some(worker) = applied.await?.filter(|_| starts) else { return Ok(()) };
        match worker.started().await {
            health if health.status == Status::Running => Ok(()),
            health => {
                let (name, fault) = (worker.entry.name(), health.fault.unwrap_or_default());
                Err(Error::failed(format!("{name} is enabled, but not running: {fault}")))
            }
        }
    }

    /// Runs work on the files, such as a change to the registries.
    pub async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Paths, &MachinePolicy) -> T + Send + 'static,
    ) -> T {
        self.off_thread(|inner| work(&inner.paths, &inner.policy())).await
    }

    /// The work runs on another thread, so that no pane waits for a disk.
    async fn off_thread<T: Send + 'static>(&self, work: impl FnOnce(&Inner) -> T + Send + 'static) -> T {
        let inner = self.0.clone();
        match spawn_blocking(move || work(&inner)).await.map_err(|error| error.try_into_panic()) {
            Ok(done) => done,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and will drop this task.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}

impl Inner {
    fn policy(&self) -> Arc<MachinePolicy> {
        self.shared.with(|core| core.settings().machine_policy().clone())
    }

    fn reload(&self, timing: Timing) {
        let state = &mut *self.state.lock();
        let before = state.entries.clone().unwrap_or_default();
        // `enable` and `install` write the index, in whichever session they are run.
        let written = Index::path(&self.paths).metadata().and_then(|found| found.modified()).ok();
        let retry = std::mem::replace(&mut state.index_written, written) != written;
        let policy = self.policy();
        let retry = std::mem::replace(&mut state.policy, policy) != state.policy || retry;
        let is_closed = self.shared.with(|core| core.settings().config().is_closed);
        let retry = std::mem::replace(&mut state.is_config_closed, is_closed) != is_closed || retry;
        let grants_before = state.grants.clone();
        state.read(&self.paths, &self.files, timing);
        if self.move_starters_up(state) {
            state.read(&self.paths, &self.files, Timing::Now);
        }
        let entries = state.known(&self.paths);
        entries.iter().for_each(|entry| self.note_secrets(entry));
        let config = self.shared.with(|core| {
            if state.entries.is_some() {
                core.plugins().note_installed(&entries.iter().map(|entry| (entry.name(), entry.origin())).collect());
            }
            let detectors = entries.iter().filter(|entry| entry.manifest.detects_agents);
            core.status().set_detectors(detectors.map(|entry| entry.name().into()).collect());
            core.settings().config().clone()
        });
        config.plugins.values().for_each(lockpane_base::mask::learn_settings);

        for (name, worker) in
            state.workers.extract_if(.., |name, _| !entries.iter().any(|e| e.enabled && e.name() == name))
        {
            worker.retire(|core| core.plugins().dismiss(&name));
        }
        for entry in entries.iter().filter(|entry| entry.enabled) {
            self.keep_running(state, entry, retry, timing);
        }
        self.shared.with(|core| {
            if let Some((old, new)) = grants_before.zip(state.grants.as_ref()) {
                entries.iter().for_each(|entry| audit_changes(core, entry, old.of(entry), new.of(entry)));
            }
            core.settings().set_problem("plugin-required", machine::problem(&state.policy, &entries).as_deref());
            core.settings().set_problem("plugin-tables", misspelt_table(&config, &entries).as_deref());
            core.settings().set_problem("plugin-index", state.index_problem.as_deref());
            core.settings().set_problem("plugin-grants", state.grants_problem.as_deref());
            for name in before.iter().chain(&entries).map(Entry::name) {
                let is_off = entries.iter().any(|entry| entry.name() == name && entry.judges && !entry.enabled);
                let warning = is_off.then(|| format!("{name} is disabled, so it does not judge what runs"));
                core.settings().set_problem(&format!("plugin-disabled:{name}"), warning.as_deref());
                let revoked = entries.iter().find(|entry| entry.name() == name).and_then(machine::why_revoked);
                let is_dismissed = state.entries.iter().flatten().any(|entry| entry.name() == name && !entry.enabled);
                core.settings()
                    .set_problem(&format!("plugin-revoked:{name}"), revoked.as_deref().filter(|_| !is_dismissed));
            }
        });
    }

    /// Returns whether any has been replaced. One that cannot be is reported like any other outdated plugin.
    fn move_starters_up(&self, state: &State) -> bool {
        let moved = state.entries.iter().flatten().filter(|entry| {
            let moved = move_starter_up(&self.paths, &state.policy, entry);
            moved.inspect_err(|error| tracing::warn!("cannot update {}: {error}", entry.name())).unwrap_or(false)
        });
        moved.count() > 0
    }

    /// Reading the secrets makes them known to masking. The person may have given one that is being waited for.
    fn note_secrets(&self, entry: &Entry) {
        let secrets = Secrets::of(&self.paths, entry.name());
        let asked = entry.manifest.requests.get(&Capability::Secrets).into_iter().flat_map(|it| &it.scope.names);
        for name in asked.filter(|name| matches!(secrets.get(name), Ok(Some(_)))) {
            self.shared.with(|core| core.secrets().given(entry.name(), name));
        }
    }

    fn keep_running(&self, state: &mut State, entry: &Entry, retry: bool, timing: Timing) {
        let (name, config) = (entry.name(), self.shared.with(|core| core.settings().config().clone()));
        let files_of = |plugin: &str| Settings::read(&self.paths, &config, plugin, &self.files, Timing::Now).files;
        let (grants, old) = (listed::expand(state.grants_of(entry), files_of), state.workers.get(name));
        // Only a policy's files hold rules.
        let timing = if entry.judges { timing } else { Timing::Now };
        let settings = Settings::read(&self.paths, &config, name, &self.files, timing);
        let unconfigured = || config.is_closed.then(|| "config.toml cannot be read; see `lockpane info`".to_owned());
        let forbidden =
            machine::why_forbidden(&state.policy, entry).or_else(|| contract::why_not_run(entry)).or_else(unconfigured);
        let tries_again = |old: &Worker| match old.health().status {
            Status::Failed => retry || old.settings() != settings,
            _ => forbidden.is_some(),
        };
        if let Some(worker) = old.filter(|old| old.entry == *entry && !tries_again(old)) {
            self.shared.with(|core| core.plugins().set_grants(name, grants));
            return worker.set_settings(settings);
        }
        let obstacle = state.index_problem.clone().filter(|_| state.entries.is_none());
        let worker = Worker::enrol(&self.shared, entry, grants, settings, old.map(Arc::as_ref));
        let crash_loop = self.crash_loop.as_ref().filter(|_| entry.file.is_some());
        let left_out = crash_loop.map(|why| {
            format!("{why}, so third-party plugins are left out; `lockpane restart-server` brings them back")
        });
        match forbidden.or(obstacle).or(left_out) {
            Some(why) => {
                worker.fail(&why);
                self.shared.with(|core| core.plugins().note_obstacle(name, &why));
            }
            None => worker.spawn(self.has_panes.subscribe()),
        }
        state.workers.insert(name.into(), worker);
    }

    fn list(&self) -> Listing {
        let state = self.state.lock();
        let entries = state.known(&self.paths);
        let health = |name| {
            let health = state.workers.get(name).map_or(Status::Disabled.into(), |worker| worker.health());
            let awaited = self.shared.with(|core| core.secrets().awaited_by(name));
            let advice = |it| format!("it waits for a secret; give it with `lockpane plugin secret set {name} {it}`");
            Health { problem: awaited.map(advice).or(health.problem), ..health }
        };
        let plugins = entries.iter().map(|entry| Listed::new(entry, state.grants_of(entry), health(entry.name())));
        let unused = state.grants.iter().flat_map(|grants| grants.unused(&entries));
        let problems = [&state.index_problem, &state.grants_problem].into_iter().flatten().cloned();
        Listing {
            plugins: plugins.collect(),
            notes: problems.chain(machine::notes(&state.policy, &entries)).chain(unused).collect(),
        }
    }
}

fn audit_changes(core: &mut Core, entry: &Entry, old: Vec<Grant>, new: Vec<Grant>) {
    for Grant { capability, scope, mode } in new.into_iter().filter(|grant| !old.contains(grant)) {
        let reach = scope::in_plain_words(capability, &scope);
        let resource = format!("{}: {capability} is {mode} ({reach})", entry.name());
        core.settings().record_edit("grants.toml", &resource);
    }
}

/// Whether a grant that was narrowed or revoked is back at what it would be with no line in the file.
fn regains(entry: &Entry, old: &Grants, new: &Grants) -> bool {
    let (old, unlisted) = (old.of(entry), Grants::default().of(entry));
    new.of(entry).iter().any(|grant| grant.mode != Mode::Never && unlisted.contains(grant) && !old.contains(grant))
}

impl State {
    fn read(&mut self, paths: &Paths, files: &LastGood, timing: Timing) {
        fn keep<T>(last: &mut Option<T>, good: Option<T>, why: Option<String>, outcomes: [&str; 2]) -> Option<String> {
            *last = good.or(last.take());
            Some(format!("{}; {} until it is mended", why?, outcomes[usize::from(last.is_none())]))
        }
        let words = |mistake: Option<FileError>| mistake.map(|mistake| mistake.to_string());

        let path = Index::path(paths);
        let parse = |text: Option<&str>| {
            let index: Index = parse_toml(text.unwrap_or_default(), path.display())?;
            index.entries(paths).map_err(|error| FileError::new(path.display(), error))
        };
        // Only lockpane writes the index, and always whole.
        let index = files.read(&path, timing, parse, |_, _| false);
        let outcomes = ["plugins stay as they are", "no plugin runs"];
        self.index_problem = keep(&mut self.entries, index.good, words(index.mistake), outcomes);

        let path = Grants::path(paths);
        let parse = |text: Option<&str>| Grants::parse(text.unwrap_or_default(), &path.display().to_string());
        let entries = self.entries.as_deref().unwrap_or_default();
        let grants = files.read(&path, timing, parse, |old, new| entries.iter().any(|it| regains(it, old, new)));
        let outcomes = ["the last good grants stay", "no plugin has any grant"];
        self.grants_problem = keep(&mut self.grants, grants.good, words(grants.mistake), outcomes);
    }

    /// With no index, only the bundled plugins are known.
    fn known(&self, paths: &Paths) -> Vec<Entry> {
        let entries = self.entries.clone().or_else(|| Index::default().entries(paths).ok());
        machine::bound(&self.policy, entries.unwrap_or_default())
    }

    fn grants_of(&self, entry: &Entry) -> Vec<Grant> {
        match &self.grants {
            Some(grants) => machine::capped(&self.policy, entry, grants.of(entry)),
            None => Grants::default().of(entry).into_iter().map(|grant| Grant { mode: Mode::Never, ..grant }).collect(),
        }
    }
}
