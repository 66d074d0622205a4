//! One enabled plugin in one session: a thread that loads it, runs it, and starts it again after a fault.
//!
//! Invariant: once a worker is retired it tells the gate nothing more, for its name may be another's by then.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use super::engine::Prepared;
use super::fault::Fault;
use super::instance::Instance;
use super::interfaces::Host;
use super::log::Log;
use super::{engine, http};
use lockpane_base::error::{Error, Result};
use lockpane_base::mask::mask;
use lockpane_gate::{Capability, Grant};
use lockpane_marketplace::plugins::Entry;
use lockpane_marketplace::plugins::Settings;
use lockpane_marketplace::plugins::{Health, Status};
use lockpane_services::{Core, Enrolment, Mailbox, Shared, Standing};
use lockpane_system::config::Paths;

/// The wait before a new instance doubles from the first to the longest.
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// An instance that lasts this long was not crash-looping, so the wait starts again from the first.
const STEADY: Duration = Duration::from_secs(60);

/// A problem raises a notice and needs no grant, so past this many in the window one shows only in `plugin list`.
const MAX_PROBLEMS_SHOWN: usize = 6;
const PROBLEM_WINDOW: Duration = Duration::from_secs(60);

pub struct Worker {
    pub entry: Entry,
    pub shared: Shared,
    pub paths: Paths,
    pub log: Log,
    pub mailbox: Arc<Mailbox>,
    /// The slots are kept here and not in the instance, because a request outlives an instance that traps.
    pub http_slots: Arc<Semaphore>,
    pub settings: watch::Sender<Settings>,
    problems_raised: Mutex<Vec<Instant>>,
    health: watch::Sender<Health>,
    retired: watch::Sender<bool>,
}

impl Worker {
    /// Takes the place of `old` in one step, so that a policy plugin is never absent in between.
    pub fn enrol(
        shared: &Shared,
        entry: &Entry,
        grants: Vec<Grant>,
        settings: Settings,
        old: Option<&Self>,
    ) -> Arc<Self> {
        let asked = entry.manifest.requests.get(&Capability::Policy).filter(|_| entry.judges);
        let judges = asked.map(|request| request.scope.clone());
        let enrolment =
            Enrolment { name: entry.name().into(), origin: entry.origin(), grants, judges, saves: entry.saves };
        let (mailbox, paths) = shared.with(|core| {
            old.inspect(|old| old.mark_retired());
            let mailbox = core.plugins().enrol(enrolment);
            core.plugins().set_lacks_rules(entry.name(), settings.is_incomplete);
            (mailbox, core.settings().paths().clone())
        });
        let worker = Self {
            entry: entry.clone(),
            shared: shared.clone(),
            log: Log::new(&paths, entry.name()),
            paths,
            mailbox,
            http_slots: Arc::new(Semaphore::new(http::MAX_IN_FLIGHT)),
            settings: watch::Sender::default(),
            problems_raised: Mutex::default(),
            health: watch::Sender::new(Status::Starting.into()),
            retired: watch::Sender::new(false),
        };
        worker.set_settings(settings);
        Arc::new(worker)
    }

    pub fn spawn(self: &Arc<Self>, has_panes: watch::Receiver<bool>) {
        let worker = self.clone();
        let spawned = thread::Builder::new().name(format!("plugin-{}", self.entry.name())).spawn(move || {
            match catch_unwind(AssertUnwindSafe(|| worker.work(has_panes))) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => worker.fail(&error.message),
                Err(_) => worker.fail("lockpane met a bug of its own while running it; see the server's log"),
            }
        });
        if let Err(error) = spawned {
            self.fail(&format!("cannot start a thread for it: {error}"));
        }
    }

    /// Stops it, and runs `then` in the same hold of the gate.
    pub fn retire(&self, then: impl FnOnce(&mut Core)) {
        self.shared.with(|core| {
            self.mark_retired();
            ["failed", "problem", "settings"]
                .iter()
                .for_each(|kind| core.settings().set_problem(&self.problem_key(kind), None));
            then(core);
        });
    }

    pub fn health(&self) -> Health {
        self.health.borrow().clone()
    }

    /// Resolves once it is no longer starting.
    pub async fn started(&self) -> Health {
        self.health.subscribe().wait_for(|health| health.status != Status::Starting).await.ok();
        self.health()
    }

    pub fn settings(&self) -> Settings {
        self.settings.borrow().clone()
    }

    pub fn set_settings(&self, settings: Settings) {
        self.tell_core(|core, name| core.plugins().set_lacks_rules(name, settings.is_incomplete));
        self.show_problem("settings", settings.problem.as_deref());
        self.settings.send_if_modified(|old| std::mem::replace(old, settings) != *old);
    }

    /// The plugin stays enrolled, so that a failed policy plugin counts as `ask`.
    pub fn fail(&self, why: &str) {
        self.tell_core(|core, name| core.plugins().instance_ended(name, Standing::Failed));
        self.log.note(&format!("cannot start: {why}"));
        self.show_problem("failed", Some(&format!("cannot start: {why}")));
        self.update(|health| (health.status, health.fault) = (Status::Failed, Some(why.into())));
    }

    /// Tells the person, once, that something has gone wrong.
    pub fn report(&self, fault: &str) {
        let fault = &*mask(fault);
        self.log.note(fault);
        if self.health.borrow().fault.as_deref() != Some(fault) {
            self.tell_core(|core, name| core.settings().tell_person(&format!("plugin {name}: {fault}")));
            self.update(|health| health.fault = Some(fault.into()));
        }
    }

    pub fn set_denial(&self, denial: Option<&str>) {
        self.update(|health| health.denial = denial.map(|denial| mask(denial).into_owned()));
    }

    /// Shows or withdraws the problem that the plugin itself says the person must fix.
    pub fn set_problem(&self, problem: Option<String>) {
        if self.health.borrow().problem == problem {
            return;
        }
        let mut raised = self.problems_raised.lock();
        raised.retain(|at| at.elapsed() < PROBLEM_WINDOW);
        let shown = problem.as_deref().filter(|_| raised.len() < MAX_PROBLEMS_SHOWN);
        raised.extend(shown.map(|_| Instant::now()));
        self.show_problem("problem", shown);
        self.update(|health| health.problem = problem);
    }

    fn work(self: &Arc<Self>, has_panes: watch::Receiver<bool>) -> Result<()> {
        let prepared = engine::prepare(&self.paths, &self.entry.digest, &self.entry.component()?)?;
        self.show_problem("failed", None);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let mut retired = self.retired.subscribe();
        runtime.map_err(|error| Error::failed(format!("cannot start its runtime: {error}")))?.block_on(async {
            tokio::select! {
                biased;
                _ = retired.wait_for(|retired| *retired) => {}
                () = self.keep_alive(&prepared, has_panes) => {}
            }
        });
        Ok(())
    }

    async fn keep_alive(self: &Arc<Self>, prepared: &Prepared, mut has_panes: watch::Receiver<bool>) {
        // A plugin may open a pane as it starts, and that pane needs another to be placed beside.
        if self.entry.manifest.requests.contains_key(&Capability::Ui) {
            has_panes.wait_for(|has_panes| *has_panes).await.ok();
        }
        let mut backoff = FIRST_BACKOFF;
        loop {
            let began = Instant::now();
            let Err(fault) = self.live(prepared).await else { return };
            if began.elapsed() >= STEADY {
                backoff = FIRST_BACKOFF;
                self.update(|health| health.fault = None);
            }
            self.report(&format!("stopped, because {fault}"));
            // A caller may have brought the fault about, and must not keep the plugin from everyone else.
            let is_callers = self.tell_core(|core, name| core.commands().is_serving_others(name)).unwrap_or_default();
            let (wait, standing) =
                if is_callers { (FIRST_BACKOFF, Standing::Starting) } else { (backoff, Standing::Failed) };
            self.log.note(&format!("starting again in {}", humantime::format_duration(wait)));
            self.update(|health| (health.status, health.restarts) = (Status::Restarting, health.restarts + 1));
            self.tell_core(|core, name| core.plugins().instance_ended(name, standing));
            tokio::time::sleep(wait).await;
            backoff = backoff.max(LONGEST_BACKOFF.min(wait * 2));
        }
    }

    /// Runs one instance until it faults. `Ok` means that the worker has been retired.
    async fn live(self: &Arc<Self>, prepared: &Prepared) -> Result<(), Fault> {
        let Some(caller) = self.tell_core(|core, name| core.plugins().instance_started(name)).flatten() else {
            return Ok(());
        };
        self.set_problem(None);
        let mut instance = Instance::start(&prepared.linked, Host::new(self.clone(), caller)).await?;
        prepared.code.shed_start_up_pages();
        tracing::info!("{} {} is running", self.entry.name(), self.entry.manifest.version);
        self.update(|health| health.status = Status::Running);
        loop {
            instance.handle_next().await?;
            // An instance that always has mail would otherwise never learn that it has been retired.
            tokio::task::yield_now().await;
        }
    }

    fn mark_retired(&self) {
        self.health.send_modify(|health| health.status = Status::Disabled);
        self.retired.send_replace(true);
    }

    fn update(&self, change: impl FnOnce(&mut Health)) {
        self.health.send_modify(|health| {
            if health.status != Status::Disabled {
                change(health);
            }
        });
    }

    fn tell_core<T>(&self, tell: impl FnOnce(&mut Core, &str) -> T) -> Option<T> {
        self.shared.with(|core| {
            let is_retired = *self.retired.borrow();
            (!is_retired).then(|| tell(core, self.entry.name()))
        })
    }

    fn show_problem(&self, kind: &str, problem: Option<&str>) {
        let problem = problem.map(|problem| format!("plugin {}: {problem}", self.entry.name()));
        self.tell_core(|core, _| core.settings().set_problem(&self.problem_key(kind), problem.as_deref()));
    }

    fn problem_key(&self, kind: &str) -> String {
        format!("plugin-{kind}:{}", self.entry.name())
    }
}
