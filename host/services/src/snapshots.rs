//! The `snapshots` capability. Each project's work is done in order, on a thread of its own.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_gate::{Caller, Subject, Use};
use lockpane_session::{PaneId, Session};
use lockpane_snapshots::{Change, Checkpoint, Label, Project, Settings, Store, is_project, root_among};
use lockpane_system::background::Workers;
use lockpane_system::config::{Paths, project_of};
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::oneshot;

use crate::background::Lane;
use crate::{Core, Mail, Refusal, Shared};

/// Past this, the project that was used longest ago is no longer watched, and its next checkpoint takes a walk.
const MAX_WATCHED_PROJECTS: usize = 24;

const MAX_NOTE_BYTES: usize = 256 << 10;

/// An agent's call that waits for a plugin to save its project.
#[derive(Clone, Debug)]
pub struct ToolCall {
    pub agent: String,
    pub source: Subject,
    pub pane: Option<PaneId>,
    pub action: String,
    pub target: String,
    pub properties: Map<String, Value>,
    pub project: String,
}

pub(crate) struct State {
    pub store: Arc<Store>,
    open: Mutex<HashMap<PathBuf, OpenProject>>,
    /// The host has told a plugin of these, so it may take their first checkpoints.
    named: Mutex<BTreeSet<PathBuf>>,
}

struct OpenProject {
    workers: Workers,
    project: Arc<Mutex<Project>>,
    used: Instant,
}

impl State {
    pub fn new(session: &Session) -> Self {
        let store = Store::new(session.paths().state.join("snapshots")).into();
        Self { store, open: Mutex::default(), named: Mutex::default() }
    }
}

/// Its folders have yet to have their links resolved, which takes the disk.
pub(crate) fn settings_of(session: &Session) -> impl FnOnce() -> Settings + Send + use<> {
    let (limits, hidden) = (session.config().snapshots.clone(), session.paths().all().map(Path::to_owned));
    || Settings { limits, hidden: hidden.map(|folder| folder.canonicalize().unwrap_or(folder)).into() }
}

/// Answers [`lockpane_gate::Effect::Save`]. Returns false if the plugin has no room for it.
pub(crate) fn ask_to_save(core: &Core, plugin: &str, number: u64, request: u64) -> bool {
    let found = core.broker.gate.request(request).and_then(|open| Some((open, open.cases.first()?)));
    let Some(((open, case), root)) = found.and_then(|found| Some((found, found.1.saved_root()?))) else { return false };
    core.snapshots.named.lock().insert(root.to_owned());
    let call = ToolCall {
        agent: case.subject.id.clone(),
        source: open.actor.principal().subject().clone(),
        pane: open.request.pane.or(open.request.beside),
        action: case.action.clone(),
        target: case.resource.id.clone(),
        properties: case.resource.properties.clone(),
        project: root.to_string_lossy().into_owned(),
    };
    core.broker.post(plugin, Mail::Save { case: number, call })
}

/// Finishes what a crash has left half restored, and drops what has grown too old meanwhile.
pub fn tidy_snapshots(shared: &Shared) {
    shared.0.background.run(Lane::Pool, |shared| {
        let (store, settings, is_closed) = shared.with(|core| {
            (core.snapshots.store.clone(), settings_of(core.session()), core.session().config().is_closed)
        });
        let tidied = store.finish_restores().and_then(|()| if is_closed { Ok(()) } else { store.prune(&settings()) });
        tidied.err().inspect(|error| tracing::warn!("{}", error.message));
    });
}

/// Proof that a plugin may use snapshots, for one call.
pub struct Snapshots {
    state: Arc<State>,
    shared: Shared,
    plugin: Caller,
    /// It tells this session from an earlier one of the same name, whose panes had the same numbers.
    pub session: String,
    paths: Paths,
    /// What has been found out about other sessions.
    ended: Mutex<HashMap<String, bool>>,
}

impl Snapshots {
    pub fn admit(shared: &Shared, plugin: &Caller) -> Result<Self, Refusal> {
        shared.recorded(|core| {
            let _ = core.broker.admit(&plugin.into(), Use::Snapshots)?;
            let session = format!("{}@{}", core.session().name(), core.session().began);
            let (state, paths) = (core.snapshots.clone(), core.session().paths().clone());
            Ok(Self { state, shared: shared.clone(), plugin: plugin.clone(), session, paths, ended: Mutex::default() })
        })
    }

    pub fn store(&self) -> &Store {
        &self.state.store
    }

    pub fn owner(&self) -> String {
        self.plugin.subject().id()
    }

    /// Whether the session that a checkpoint was taken in has ended, or a later one has taken its name.
    pub fn has_ended(&self, session: &str) -> bool {
        let [theirs, ours] = [session, &self.session].map(|it| it.rsplit_once('@').map_or(it, |(name, _)| name));
        let is_gone = || theirs == ours || !self.paths.socket(theirs).exists();
        session != self.session && *self.ended.lock().entry(session.into()).or_insert_with(is_gone)
    }

    pub fn project_of(&self, pane: PaneId) -> Result<Option<PathBuf>> {
        let started_in = self.shared.with(|core| {
            let pane = core.session().pane(pane)?;
            Ok::<_, Error>(pane.panel_of().is_none().then(|| pane.folders().started_in(None)))
        })?;
        let root = started_in.map(|folder| folder.resolve()).filter(|folder| folder.is_dir());
        let root = root.and_then(|folder| root_among(project_of(&folder).into_iter().chain([folder.clone()]), &folder));
        self.state.named.lock().extend(root.clone());
        Ok(root)
    }

    /// Refuses a folder that the plugin has thought of by itself.
    pub fn known(&self, root: &str) -> Result<PathBuf> {
        let root = PathBuf::from(root);
        let is_named = self.state.named.lock().contains(&root);
        match is_named || self.store().history().projects(None)?.contains(&root) && is_project(&root) {
            true => Ok(root),
            false => Err(Error::not_found(format!("no agent has worked in {}", label(&root.to_string_lossy(), 300)))),
        }
    }

    /// With `changes` it restores those, and otherwise records what has changed.
    pub fn checkpoint(
        &self,
        root: &str,
        changes: Option<Vec<Change>>,
        (pane, note): (Option<u32>, String),
    ) -> Result<impl Future<Output = Result<Checkpoint>> + use<>> {
        if note.len() > MAX_NOTE_BYTES {
            return Err(Error::limit(format!("a checkpoint's note is limited to {} KiB", MAX_NOTE_BYTES >> 10)));
        }
        let (root, label) =
            (self.known(root)?, Label { session: self.session.clone(), pane, owner: self.owner(), note });
        let (settings, store) = (self.shared.with(|core| settings_of(core.session())), self.state.store.clone());
        let (done, outcome) = oneshot::channel();
        self.in_turn(root, move |project| {
            let settings = settings();
            done.send(match changes {
                Some(changes) => project.restore(changes, &label),
                None => project.take(&settings, &label),
            })
            .ok();
            store.prune(&settings).err().inspect(|error| tracing::warn!("{}", error.message));
        });
        Ok(async { outcome.await.unwrap_or_else(|_| Err(Error::failed("the session is ending"))) })
    }

    /// Runs work whose cost follows the size of what is stored, so that the plugin can go on serving calls.
    pub fn read<T: Send + 'static, W: FnOnce(&Store) -> Result<T> + Send + 'static>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T>> + use<T, W> {
        let (shared, store) = (self.shared.clone(), self.state.store.clone());
        async move { shared.off_thread(move |_| work(&store)).await }
    }

    fn in_turn(&self, root: PathBuf, work: impl FnOnce(&mut Project) + Send + 'static) {
        let mut open = self.state.open.lock();
        if open.len() >= MAX_WATCHED_PROJECTS && !open.contains_key(&root) {
            let idle = open.iter().filter(|(_, it)| it.workers.is_idle()).min_by_key(|(_, it)| it.used);
            idle.map(|(root, _)| root.clone()).map(|root| open.remove(&root));
        }
        let OpenProject { workers, project, used } = open.entry(root).or_insert_with_key(|root| OpenProject {
            workers: Workers::new("snapshots", 1),
            project: Mutex::new(Project::new(self.state.store.clone(), root.clone())).into(),
            used: Instant::now(),
        });
        *used = Instant::now();
        let project = project.clone();
        workers.run(move || work(&mut project.lock()));
    }
}
