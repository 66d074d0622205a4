//! Follows which job holds each pane's terminal.
//!
//! The kernel does not announce a change, and nothing here polls. A pane is scanned when it has had input or output,
//! and a few times while a job is new.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::empty_box::EmptyBox;
use crate::outbox::Signal;
use crate::persist::shutdown::TOLD_TO_END;
use crate::{EventKind, InputBox, Pane, PaneId, Panes, Reports, TypedLine};
use lockpane_system::os;

/// Wrappers nest a few deep; a parallel build can put thousands of processes in one job.
const MAX_PROCESSES: usize = 24;

/// A job's processes are listed again after half its age, within these bounds.
const SOONEST_RESCAN: Duration = Duration::from_millis(40);
const LATEST_RESCAN: Duration = Duration::from_secs(1);

/// A launcher usually starts the real program within this time, and may print nothing while it does.
const SETTLING: Duration = Duration::from_millis(300);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Job {
    /// This number is different for every job that any pane has had.
    pub occupant: u64,
    /// The leader comes first, and parents come before their children.
    pub processes: Vec<Process>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    pub argv: Vec<String>,
    pub executable: String,
    /// Its folder when it was first seen.
    pub started_in: Option<PathBuf>,
}

impl Process {
    /// Returns `None` if it has ended.
    pub fn of(pid: u32) -> Option<Self> {
        let executable = os::executable(pid).unwrap_or_default().to_string_lossy().into_owned();
        Some(Self { pid, argv: os::arguments(pid)?, executable, started_in: None })
    }

    /// Whether it is the program of that name, or an interpreter that is running it.
    pub fn is_named(&self, name: &str) -> bool {
        let mut words = self.argv.iter().filter(|word| !word.starts_with('-')).take(2);
        words.any(|word| !word.contains(' ') && Path::new(word).file_stem().is_some_and(|stem| stem == name))
    }
}

pub(crate) struct JobWatch {
    pub current: Job,
    pub input_box: InputBox,
    /// The plugin that has read the box off the screen, and whether it holds a draft.
    pub draft_on_screen: Option<(String, bool)>,
    /// When a plugin last reported on the box, and whether it reported a draft that it had reported already.
    pub draft_reported: Option<(Instant, bool)>,
    pub empty_box: Option<EmptyBox>,
    group: Option<u32>,
    pub began: Instant,
    scanned: Instant,
    /// There has been input or output since the last scan.
    pub has_activity: bool,
    /// The pane is confined, and its wrapper has yet to start anything.
    awaits_program: bool,
    /// The command lines of processes that may write a title over their own, by process id. It outlasts a stop.
    started_as: Vec<(u32, Vec<String>)>,
    pub needed_folder: Option<NeededFolder>,
}

/// A folder without which the job's hooks cannot start.
#[derive(Clone, Serialize, Deserialize)]
pub struct NeededFolder {
    pub folder: PathBuf,
    pub group: u32,
    /// The job's processes above the hook, nearest first.
    pub processes: Vec<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedJob {
    occupant: u64,
    group: Option<u32>,
    awaits_program: bool,
    /// The folder in which each process was first seen, by process id.
    #[serde(default)]
    started_in: Vec<(u32, PathBuf)>,
    #[serde(default)]
    input_box: InputBox,
    #[serde(default)]
    started_as: Vec<(u32, Vec<String>)>,
    #[serde(default)]
    needed_folder: Option<NeededFolder>,
}

impl JobWatch {
    pub fn saved(&self) -> SavedJob {
        let each = self.current.processes.iter();
        SavedJob {
            occupant: self.current.occupant,
            group: self.group,
            awaits_program: self.awaits_program,
            started_in: each.filter_map(|process| Some((process.pid, process.started_in.clone()?))).collect(),
            input_box: self.input_box.saved(),
            started_as: self.started_as.clone(),
            needed_folder: self.needed_folder.clone(),
        }
    }

    /// `root` is the pane's own program.
    pub fn inherited(saved: SavedJob, root: Option<u32>) -> Self {
        let SavedJob { occupant, group, awaits_program, started_in, input_box, started_as, needed_folder } = saved;
        let known = group.zip(root).filter(|_| !awaits_program);
        let earlier = |pid, _: &[String]| started_in.iter().find(|(it, _)| *it == pid).map(|(_, from)| from.clone());
        let mut processes = known.map_or_else(Vec::new, |(group, root)| processes_in(group, root, earlier));
        let mut watch = Self { input_box, group, awaits_program, started_as, needed_folder, ..Self::new() };
        processes.iter_mut().for_each(|process| watch.restore_arguments(process));
        Self { current: Job { occupant, processes }, ..watch }
    }

    /// A program that has written a one-word title over its arguments could not be started again from that.
    fn restore_arguments(&mut self, process: &mut Process) {
        if process.argv.iter().skip(1).any(|word| !word.is_empty()) {
            return;
        }
        let noted = self.started_as.iter().find(|(pid, _)| *pid == process.pid).map(|(_, argv)| argv);
        let is_it = |old: &&Process| (old.pid, &old.executable) == (process.pid, &process.executable);
        let seen = self.current.processes.iter().find(is_it).map(|old| &old.argv);
        if let Some(argv) = noted.or(seen).filter(|argv| **argv != process.argv && os::has_title(process.pid)) {
            process.argv.clone_from(argv);
            self.note_start(process.pid, process.argv.clone());
        }
    }

    fn note_start(&mut self, pid: u32, argv: Vec<String>) {
        self.started_as.retain(|(other, _)| *other != pid && os::process_entry(*other).is_some());
        if self.started_as.len() < MAX_PROCESSES {
            self.started_as.push((pid, argv));
        }
    }

    pub fn new() -> Self {
        let (now, (current, input_box, draft_on_screen)) = (Instant::now(), Default::default());
        Self {
            current,
            input_box,
            draft_on_screen,
            draft_reported: None,
            empty_box: None,
            group: None,
            began: now,
            scanned: now,
            has_activity: false,
            awaits_program: false,
            started_as: Vec::new(),
            needed_folder: None,
        }
    }

    /// Makes whoever holds the terminal next a new occupant.
    pub fn forget_group(&mut self) {
        (self.group, self.awaits_program) = (None, false);
    }

    pub fn next_scan(&self) -> Option<Instant> {
        let age = self.scanned - self.began;
        let wanted = self.group.is_some() && (self.has_activity || self.awaits_program || age < SETTLING);
        wanted.then(|| self.scanned + (age / 2).clamp(SOONEST_RESCAN, LATEST_RESCAN))
    }
}

impl Pane {
    /// Whether that occupant holds the terminal at this very moment.
    pub fn still_holds(&self, occupant: u64) -> bool {
        self.job.current.occupant == occupant && (self.job.awaits_program || self.foreground_group() == self.job.group)
    }

    pub fn foreground_group(&self) -> Option<u32> {
        // Between one job and the next, a terminal can be left with no foreground group for a moment.
        self.program().map(|program| program.pty.foreground_group().or(self.job.group).unwrap_or(program.pid))
    }
}

/// A wrapper in the pane is about to become this command.
pub fn note_start(panes: &mut Panes, id: PaneId, pid: u32, argv: Vec<String>) {
    panes.open.untracked().get_mut(&id).into_iter().for_each(|pane| pane.job.note_start(pid, argv.clone()));
}

/// Keeps it for the next server.
pub fn note_needed_folder(panes: &mut Panes, id: PaneId, needed: NeededFolder) {
    panes.open.untracked().get_mut(&id).into_iter().for_each(|pane| pane.job.needed_folder = Some(needed.clone()));
    panes.open.mark(id);
}

pub fn needed_folder(pane: &Pane) -> Option<&NeededFolder> {
    pane.job.needed_folder.as_ref()
}

impl Panes {
    /// Asks the kernel who holds the terminal now, and returns the occupant.
    pub fn refresh_occupant(&mut self, id: PaneId) -> Option<u64> {
        let pane = self.open.untracked().get_mut(&id)?;
        let group = pane.foreground_group();
        if group == pane.job.group {
            return Some(pane.job.current.occupant);
        }
        if group.is_some() && std::mem::take(&mut pane.job.awaits_program) {
            // The wrapper has now started the real program, which counts as the same occupant.
            pane.job = JobWatch { current: pane.job.current.clone(), group, ..JobWatch::new() };
            let occupant = pane.job.current.occupant;
            self.scan_job(id, true);
            return Some(occupant);
        }
        self.before_occupant_leaves(id);
        let pane = self.open.untracked().get_mut(&id)?;
        self.last_occupant += 1;
        if let Some(leaving) = pane.job.group.filter(|&leader| Some(leader) != pane.pid()) {
            pane.status.set_aside(leaving);
        }
        let current = Job { occupant: self.last_occupant, processes: Vec::new() };
        let awaits_program =
            pane.program().is_some_and(|program| program.kit.is_some() && program.pty.session_leader().is_none());
        let (started_as, needed_folder) = (std::mem::take(&mut pane.job.started_as), pane.job.needed_folder.take());
        pane.job = JobWatch { current, group, awaits_program, started_as, needed_folder, ..JobWatch::new() };
        pane.forget_osc();
        // The job that left may have read some of the typed line, as a pager reads `q`.
        pane.set_line(TypedLine { uncertain: pane.line.uncertain || !pane.line.text.is_empty(), ..pane.line.clone() });
        pane.status.forget_occupant();
        pane.pass_on_resume();
        pane.status.take_up(group);
        Reports(self).pick(id);
        self.scan_job(id, true);
        Some(self.last_occupant)
    }

    pub fn scan_job(&mut self, id: PaneId, is_new: bool) {
        let Some(pane) = self.open.untracked().get_mut(&id) else { return };
        let group = pane.job.group.filter(|_| !pane.job.awaits_program);
        // A wrapper can change folder and then exec the real program. An agent that is at work has already started.
        let earlier = |pid, argv: &[String]| {
            let is_it = |old: &&Process| old.pid == pid && (old.argv == argv || pane.status.is_gated());
            pane.job.current.processes.iter().find(is_it)?.started_in.clone()
        };
        let mut processes =
            group.zip(pane.pid()).map_or_else(Vec::new, |(group, root)| processes_in(group, root, earlier));
        processes.iter_mut().for_each(|process| pane.job.restore_arguments(process));
        (pane.job.scanned, pane.job.has_activity) = (Instant::now(), false);
        if pane.status.forget_ended(|leader| os::process_entry(leader).is_none()) {
            self.open.mark(id);
        }
        let Some(pane) = self.open.untracked().get_mut(&id) else { return };
        if is_new || processes != pane.job.current.processes {
            let label = pane.label();
            pane.job.current.processes = processes;
            let (occupant, relabelled) = (pane.job.current.occupant, pane.label() != label);
            self.emit(id, EventKind::ProgramChanged { occupant });
            self.open.mark(id);
            self.chrome_revision += u64::from(is_new || relabelled);
        }
        self.note_folder(id);
        self.schedule(id);
    }

    /// Call this before a pane loses its occupant.
    pub(crate) fn before_occupant_leaves(&mut self, id: PaneId) {
        let Some((pane, resume)) = self.open.get(&id).and_then(|pane| Some((pane, pane.status.resume()?))) else {
            return;
        };
        if !pane.typed_at().is_some_and(|at| at > pane.job.began && at.elapsed() < TOLD_TO_END) {
            self.signals.push(Signal::AgentLost(id, Box::new(resume.clone())));
        }
    }
}

/// The members of a pipeline are the shell's children, not the leader's, so both families are searched.
/// `started_in` gives the folder of a process that has been seen before.
fn processes_in(group: u32, root: u32, started_in: impl Fn(u32, &[String]) -> Option<PathBuf>) -> Vec<Process> {
    let mut pids = os::family(group, MAX_PROCESSES, |entry| entry.group == group);
    let shell = os::process_entry(group).map_or(root, |leader| leader.parent);
    if group != root {
        let others = os::family(shell, MAX_PROCESSES, |entry| entry.group == group && entry.pid != group);
        pids.extend(others.into_iter().skip(1));
    }
    let describe = |pid| {
        let process = Process::of(pid)?;
        let first_seen = || os::working_folder(pid).filter(|folder| folder.to_str().is_some());
        Some(Process { started_in: started_in(pid, &process.argv).or_else(first_seen), ..process })
    };
    pids.into_iter().filter_map(describe).take(MAX_PROCESSES).collect()
}
