//! Which folder a pane is in.
//!
//! Invariant: what a pane prints can only choose the folder that is shown, or in which an ordinary pane opens. A
//! judgement uses the folder that the kernel gives, and a boundary uses one that a confined pane cannot choose.

use std::path::PathBuf;

use lockpane_system::config::project_of;
use lockpane_system::os;
use lockpane_term::Cwd;

use crate::process::confined_job::job_in_front;
use crate::{Pane, PaneId, Panes};

/// A folder that a pane is in. Checking it against a confined pane's bounds uses the disk, so that is done outside the
/// lock.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Folder {
    path: PathBuf,
    /// A confined pane's project, and the folder that stands in for any outside it.
    bounds: Option<(PathBuf, PathBuf)>,
}

impl Folder {
    /// A confined program can move to any folder that it can read, so outside its own repository it counts as being
    /// where it was started.
    pub fn resolve(self) -> PathBuf {
        match self.bounds {
            Some((project, start)) if project_of(&self.path).as_ref().unwrap_or(&self.path) != &project => start,
            _ => self.path,
        }
    }

    /// Returns the first that is a folder, or else the home folder.
    pub fn first_of(candidates: Vec<Self>) -> PathBuf {
        let found = candidates.into_iter().map(Self::resolve).find(|folder| folder.is_absolute() && folder.is_dir());
        found.or_else(std::env::home_dir).unwrap_or_else(|| "/".into())
    }
}

/// What is known of the folder that the pane last reported.
#[derive(Default)]
pub(super) struct ReportedFolder {
    /// Where the foreground job was at the time.
    live_then: Option<PathBuf>,
    /// The reported path, and the same with its links resolved.
    resolved: Option<(PathBuf, PathBuf)>,
    is_being_resolved: bool,
}

pub struct Folders<'a>(pub(super) &'a Pane);

impl Folders<'_> {
    /// Where the foreground job really is. The pane cannot forge this, so the gate can judge a line there.
    pub fn working(&self) -> PathBuf {
        self.live().unwrap_or_else(|| self.launched_in())
    }

    /// Returns the working folder, in the form to use wherever access to it is granted.
    pub fn trusted(&self) -> Folder {
        self.within_bounds(self.working())
    }

    /// Where the program in the foreground was started, however it has moved since. `agent` picks it out from
    /// among the wrappers around it.
    pub fn started_in(&self, agent: Option<&str>) -> Folder {
        let processes = &self.0.job().processes;
        let agent = agent.or(self.0.status.agent().map(|agent| &*agent.name));
        let named = agent.and_then(|agent| processes.iter().find(|process| process.is_named(agent)));
        let started = named.or(processes.first()).and_then(|process| process.started_in.clone());
        self.within_bounds(started.unwrap_or_else(|| self.working()))
    }

    /// The candidates for where a pane that is opened from this one starts. A confined pane's folder sets its bounds,
    /// which must not come from what this pane printed.
    pub fn to_inherit(&self, will_be_confined: bool) -> Vec<Folder> {
        match will_be_confined {
            true => vec![self.trusted()],
            false => [self.local(), self.working()].map(|path| Folder { path, bounds: None }).into(),
        }
    }

    pub(super) fn shown(&self) -> String {
        match self.0.terminal.cwd().filter(|reported| !is_on_this_machine(reported)) {
            Some(remote) => remote.path.clone(),
            None => self.local().to_string_lossy().into_owned(),
        }
    }

    /// A shell reports its folder only at a prompt, so the report holds until a command starts or the job changes
    /// folder. After that the report only supplies the spelling, which keeps the links that the person came through.
    pub(crate) fn local(&self) -> PathBuf {
        let (live, ReportedFolder { live_then, resolved, .. }) = (self.live(), &self.0.reported_folder);
        let is_current = self.0.terminal.is_cwd_fresh() && *live_then == live;
        let holds = |reported: &PathBuf| {
            let real = resolved.as_ref().filter(|(path, _)| path == reported).map_or(reported, |(_, real)| real);
            is_current || live.as_ref().is_none_or(|live| live == real)
        };
        self.reported().filter(holds).or(live).unwrap_or_else(|| self.launched_in())
    }

    fn reported(&self) -> Option<PathBuf> {
        self.0.terminal.cwd().filter(|reported| is_on_this_machine(reported)).map(|reported| (&reported.path).into())
    }

    fn live(&self) -> Option<PathBuf> {
        let program = self.0.program()?;
        let job = program.pty.foreground_group();
        let live = job.and_then(os::working_folder).or_else(|| os::working_folder(program.pid));
        // A confined pane's wrapper stays in `/`, and under a container engine it is all that can be seen.
        let shows_wrapper = self.0.bounds().is_some() && job.is_none_or(|group| group == program.pid);
        live.filter(|folder| folder.parent().is_some() || !shows_wrapper)
    }

    fn within_bounds(&self, path: PathBuf) -> Folder {
        let job = job_in_front(self.0);
        let bounds = self.0.bounds().or(job.map(|job| &*job.bounds)).map(|bounds| {
            let start = Some(job.map_or_else(|| self.launched_in(), |job| job.cwd.clone()))
                .filter(|start| start.starts_with(&bounds.project));
            (bounds.project.clone(), start.unwrap_or_else(|| bounds.project.clone()))
        });
        Folder { path, bounds }
    }

    fn launched_in(&self) -> PathBuf {
        self.0.launch.cwd.clone().unwrap_or_default()
    }
}

impl Panes {
    /// Answers an entry in [`crate::Outbox::folders`].
    pub fn folder_resolved(&mut self, id: PaneId, reported: PathBuf, real: PathBuf) {
        let Some(pane) = self.live(id) else { return };
        (pane.reported_folder.resolved, pane.reported_folder.is_being_resolved) = (Some((reported, real)), false);
        if pane.folders().reported().as_ref() != pane.reported_folder.resolved.as_ref().map(|(path, _)| path) {
            self.resolve_reported_folder(id);
        }
    }

    pub(super) fn note_reported_folder(&mut self, id: PaneId) {
        self.live(id).into_iter().for_each(|pane| pane.reported_folder.live_then = pane.folders().live());
        self.resolve_reported_folder(id);
    }

    pub(crate) fn resolve_reported_folder(&mut self, id: PaneId) {
        let Some(pane) = self.live(id).filter(|pane| !pane.reported_folder.is_being_resolved) else { return };
        let is_spelled_apart = |reported: &PathBuf| pane.reported_folder.live_then.as_ref() != Some(reported);
        if let Some(reported) = pane.folders().reported().filter(is_spelled_apart) {
            pane.reported_folder.is_being_resolved = true;
            self.outbox.folders.push((id, reported));
        }
    }

    pub(super) fn note_folder(&mut self, id: PaneId) {
        let Some(pane) = self.live(id) else { return };
        let folder = pane.folders().live().filter(|folder| folder.to_str().is_some());
        if folder.is_some() && folder != pane.folder {
            pane.folder = folder;
            self.open.mark(id);
        }
    }
}

fn is_on_this_machine(reported: &Cwd) -> bool {
    let short = |host: &str| host.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let here = || short(&rustix::system::uname().nodename().to_string_lossy());
    reported.host.as_ref().is_none_or(|host| host == "localhost" || short(host) == here())
}
