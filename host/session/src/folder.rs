//! Which folder a pane is in.
//!
//! Invariant: what a pane prints can only choose the folder that is shown, or in which an ordinary pane opens. A
//! judgement uses the folder that the kernel gives, and a boundary uses one that a confined pane cannot choose.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Pane;
use lockpane_system::config::project_of;
use lockpane_system::os;
use lockpane_term::Cwd;

impl Pane {
    /// Where the foreground job really is. The pane cannot forge this, so the gate can judge a line there.
    pub fn working_folder(&self) -> PathBuf {
        self.live_folder().unwrap_or_else(|| self.launch_folder())
    }

    /// The working folder, for what gives access to it. A confined program can move to any folder that it can read,
    /// so outside its own repository it counts as being where it was started.
    pub fn trusted_folder(&self) -> PathBuf {
        self.within_bounds(self.working_folder())
    }

    /// Where the program in the foreground was started, however it has moved since. `agent` picks it out from
    /// among the wrappers around it.
    pub fn start_folder(&self, agent: Option<&str>) -> PathBuf {
        let processes = &self.job().processes;
        let agent = agent.or(self.status.agent().map(|agent| &*agent.name));
        let named = agent.and_then(|agent| processes.iter().find(|process| process.is_named(agent)));
        let started = named.or(processes.first()).and_then(|process| process.started_in.clone());
        self.within_bounds(started.unwrap_or_else(|| self.working_folder()))
    }

    /// The folder to show, which may be on another machine.
    pub fn cwd(&self) -> String {
        match self.terminal.cwd().filter(|reported| !is_on_this_machine(reported)) {
            Some(remote) => remote.path.clone(),
            None => self.local_folder().to_string_lossy().into_owned(),
        }
    }

    /// Where an ordinary pane that is opened from this one starts.
    pub fn inherited_folder(&self) -> PathBuf {
        let folder = self.local_folder();
        if folder.is_absolute() && folder.is_dir() { folder } else { self.working_folder() }
    }

    pub(super) fn live_folder(&self) -> Option<PathBuf> {
        let live = self.program().and_then(|program| {
            program.pty.foreground_group().and_then(os::working_folder).or_else(|| os::working_folder(program.pid))
        });
        // A confined pane's wrapper stays in `/`, and under a container engine it is all that can be seen.
        live.filter(|folder| self.bounds().is_none() || folder.parent().is_some() || !self.shows_wrapper())
    }

    /// A shell reports its folder only at a prompt, so its word holds until a command starts or the job moves. After
    /// that it only gives the spelling, which keeps the links that the person came through.
    fn local_folder(&self) -> PathBuf {
        let live = self.live_folder();
        let reported = self.terminal.cwd().filter(|reported| is_on_this_machine(reported));
        let is_current = self.terminal.is_cwd_fresh() && self.folder_at_report == live;
        let holds = |reported: &PathBuf| is_current || live.as_ref().is_none_or(|live| is_same_folder(reported, live));
        let reported = reported.map(|reported| PathBuf::from(&reported.path)).filter(holds);
        reported.or(live).unwrap_or_else(|| self.launch_folder())
    }

    fn within_bounds(&self, folder: PathBuf) -> PathBuf {
        match self.bounds() {
            Some(bounds) if project_of(&folder).as_ref().unwrap_or(&folder) != &bounds.project => {
                let launched = self.launch_folder();
                if launched.starts_with(&bounds.project) { launched } else { bounds.project.clone() }
            }
            _ => folder,
        }
    }

    fn launch_folder(&self) -> PathBuf {
        self.launch.cwd.clone().unwrap_or_default()
    }

    fn shows_wrapper(&self) -> bool {
        self.program().is_some_and(|program| program.pty.foreground_group().is_none_or(|group| group == program.pid))
    }
}

fn is_on_this_machine(reported: &Cwd) -> bool {
    let short = |host: &str| host.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let here = || short(&rustix::system::uname().nodename().to_string_lossy());
    reported.host.as_ref().is_none_or(|host| host == "localhost" || short(host) == here())
}

fn is_same_folder(first: &Path, second: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    first == second || identity(first).is_some_and(|first| Some(first) == identity(second))
}
