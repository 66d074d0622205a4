//! Confines one job of a pane that is not confined itself. The job's wrapper becomes the sandbox, in the same terminal.
//!
//! Invariant: whoever calls on the job's socket has the job's bounds, whichever server is listening.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use lockpane_base::error::{Error, Result};
use lockpane_system::os;
use serde::{Deserialize, Serialize};

use crate::confine::{Bounds, Confine, Kit, Role, Wishes, kit_folders};
use crate::keeper::Spawn;
use crate::{DETACHED_SIZE, Launch, Launcher, Pane, PaneId, Panes};

/// The job's kit holds its [`JobRecord`] under this name.
const RECORD: &str = "job.json";

/// The wrapper writes this script in the kit, since only it has the program's arguments whole.
const SCRIPT: &str = "command.sh";

/// Inside, the wrapper's own script is what runs first.
const RUN_SCRIPT: &str = r#". "${LOCKPANE_SOCKET%/*}/command.sh""#;

/// With this set, a wrapper starts its program confined or not at all.
pub const MUST_CONFINE: &str = "LOCKPANE_MUST_CONFINE";

const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct JobRecord {
    version: u32,
    pub pane: PaneId,
    /// The job lasts as long as this process.
    pub wrapper: u32,
    /// The person started it here, wherever it has moved since.
    pub cwd: PathBuf,
    pub bounds: Arc<Bounds>,
}

pub struct ConfinedJob {
    pub record: JobRecord,
    pub kit: Kit,
}

impl ConfinedJob {
    /// Returns the job, and what its wrapper is to become. `env` is the wrapper's whole environment.
    pub fn prepare(
        launcher: &Launcher,
        (pane, wrapper): (PaneId, u32),
        cwd: PathBuf,
        env: BTreeMap<String, String>,
        wishes: Wishes,
    ) -> Result<(Self, Spawn)> {
        let command = ["/bin/sh", "-c", RUN_SCRIPT].map(String::from).into();
        let mut launch = Launch {
            command,
            cwd: Some(cwd.clone()),
            env,
            confine: Confine::Asked(wishes.into()),
            ..Launch::default()
        };
        launcher.settle_bounds(&mut launch)?;
        let bounds = Arc::new(launch.confine.bounds().expect("they have been settled").clone());
        launch.env.retain(|name, value| launcher.is_passed_inside(&bounds, name, value));
        let (spawn, kit) = launcher.prepare_program(pane, &launch, DETACHED_SIZE, true, Role::Job)?;
        let (kit, record) = (kit.expect("it is confined"), JobRecord { version: VERSION, pane, wrapper, cwd, bounds });
        kit.write(RECORD, &serde_json::to_vec(&record).map_err(|error| Error::failed(error.to_string()))?)?;
        Ok((Self { record, kit }, spawn))
    }

    /// The jobs that an earlier server began.
    pub fn take_over(launcher: &Launcher) -> Vec<Self> {
        let each = kit_folders(&launcher.paths, launcher.keeper_pid()).into_iter().filter_map(|folder| {
            let record: JobRecord = serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?).ok()?;
            Some(Self { kit: Kit::open(folder).ok()?, record }).filter(|job| job.record.version == VERSION)
        });
        each.collect()
    }

    pub fn script(&self) -> PathBuf {
        self.kit.folder().join(SCRIPT)
    }
}

impl JobRecord {
    pub fn is_running(&self) -> bool {
        os::executable(self.wrapper).is_some()
    }
}

/// Notes that a job of the pane is confined, or is over.
pub fn note_confined_job(panes: &mut Panes, record: &JobRecord, is_running: bool) {
    if let Some(program) = panes.live(record.pane).and_then(Pane::program_mut) {
        program.confined_jobs.retain(|job| job.wrapper != record.wrapper);
        program.confined_jobs.extend(is_running.then(|| record.clone()));
        panes.chrome_revision += 1;
    }
}

/// The confined job that holds the pane's terminal. Its program may have taken that for a process group of its own.
pub(crate) fn job_in_front(pane: &Pane) -> Option<&JobRecord> {
    let (jobs, processes) = (&pane.program()?.confined_jobs, &pane.job().processes);
    let among = |pids: Vec<u32>| jobs.iter().find(|job| pids.contains(&job.wrapper));
    let above = || os::ancestry(processes.first()?.pid).map(|it| it.chain.iter().map(|entry| entry.pid).collect());
    jobs.first().and_then(|_| among(processes.iter().map(|process| process.pid).collect()).or_else(|| among(above()?)))
}

/// Whether a job that is confined, in front or not, can write to the pane's terminal.
pub fn has_confined_job(pane: &Pane) -> bool {
    pane.program().is_some_and(|program| !program.confined_jobs.is_empty())
}

/// The bounds of whatever holds the pane's terminal. They give nobody any rights.
pub fn bounds_in_front(pane: &Pane) -> Option<&Bounds> {
    pane.bounds().or_else(|| Some(&*job_in_front(pane)?.bounds))
}
