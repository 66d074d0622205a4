//! Tracks the lines that a shell has been given and may not have finished. Until it has, nobody knows where the next
//! line will run.
//!
//! Invariant: only the kernel can show that a shell is waiting for a line. What the pane prints can only show that it
//! is not.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::termios::{LocalModes, tcgetattr};

use super::input::InputWriter;
use crate::process::runnable::locate;
use crate::{Launcher, Pane, PaneId};
use lockpane_system::os;
use lockpane_system::shell::is_shell;

/// Past this size the earlier lines are dropped, and only the fact that there were some is kept.
const MAX_SCRIPT_BYTES: usize = 64 << 10;

/// Each word costs a search of the `PATH`. Any further word is taken not to name a program.
const MAX_WORDS_LOOKED_UP: usize = 64;

/// A shell that has not reached a prompt in this time has handed its terminal to some other program.
const START_UP: Duration = Duration::from_secs(10);

/// These leave the terminal in its line mode at a prompt too, so the mode says nothing about them.
const SHELLS_WITH_NO_EDITOR: [&str; 4] = ["sh", "dash", "ash", "csh"];

/// What has been entered since the shell was last seen waiting.
pub(crate) struct Entered {
    script: String,
    /// Some of it was entered by the person, whose keys are not recorded, or under an earlier server.
    pub has_unseen: bool,
    /// The time at which the program started. It is cleared once the shell has been seen waiting.
    started: Option<Instant>,
    /// A job that is not a shell, with the offset in `script` of the first line that was entered while it had the
    /// terminal.
    for_job: Option<(u32, usize)>,
}

impl Entered {
    pub fn new() -> Self {
        Self { script: String::new(), has_unseen: false, started: Some(Instant::now()), for_job: None }
    }
}

/// What will run before a line that is typed now.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunsFirst {
    pub script: String,
    /// The foreground job has read these later lines, so they will never reach this shell.
    pub read_by_job: String,
    /// Something besides `script` will run first, or the line will be read in another folder than the foreground job's.
    pub has_unseen: bool,
    /// The shell is still reading its start-up files.
    pub is_starting: bool,
}

impl Pane {
    /// Returns `None` if the line would be read at once, or if nothing has come before it.
    pub fn runs_first(&self) -> Option<RunsFirst> {
        let program = self.program().filter(|_| !self.is_waiting_for_line())?;
        let Entered { script, has_unseen, started, for_job } = &program.entered;
        let is_all_read = || program.backlog.is_empty() && !program.pty.has_unread_input();
        let taken = for_job.filter(|&(job, _)| is_all_read() && program.pty.foreground_group() == Some(job));
        let (script, read_by_job) = script.split_at(taken.map_or(script.len(), |(_, start)| start));
        let is_interactive = self.runs_default_shell || matches!(&self.launch.command[..], [only] if is_shell(only));
        let is_starting =
            is_interactive && self.bounds().is_none() && started.is_some_and(|at| at.elapsed() < START_UP);
        // What the job leaves unread goes to the shell that started it.
        let job = program.pty.foreground_group().filter(|&leader| Some(leader) != program.pty.session_leader());
        let shells_folder = job.and_then(os::process_entry).and_then(|leader| os::working_folder(leader.parent));
        let is_elsewhere = shells_folder.is_some_and(|folder| folder != self.folders().working());
        let first = RunsFirst {
            script: script.into(),
            read_by_job: read_by_job.into(),
            has_unseen: *has_unseen || is_starting || is_elsewhere,
            is_starting,
        };
        (first != RunsFirst::default()).then_some(first)
    }

    pub(super) fn is_waiting_for_line(&self) -> bool {
        let Some(program) = self.program().filter(|program| program.backlog.is_empty()) else { return false };
        let Some(leader) = program.pty.foreground_group() else { return false };
        let Some(shell) = os::executable(leader).filter(|path| is_shell(&path.to_string_lossy())) else { return false };
        // The order of these checks matters, because a shell reads a line first and leaves its editing mode afterwards.
        if program.pty.has_unread_input() || self.terminal.is_running_command() && self.prompt_state().is_none() {
            return false;
        }
        let is_editing = tcgetattr(&*program.pty).is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON));
        let has_no_editor = |shell: &Path| SHELLS_WITH_NO_EDITOR.iter().any(|name| shell.ends_with(name));
        is_editing || has_no_editor(&shell) && os::family(leader, 2, |entry| entry.group == leader).len() == 1
    }
}

/// Returns the words of `script` that name a program. A command of any other name may be an alias or a function, which
/// can move the shell that runs it. `job` is a process that has the `PATH` which the shell's start-up files have made.
pub fn programs_named_in(script: &str, job: Option<u32>, cwd: &Path, launcher: &Launcher) -> Vec<String> {
    let environment = job.map(os::environment).unwrap_or_default();
    let path = os::variable(&environment, "PATH").map_or_else(|| launcher.default_path(), String::from);
    let words = script.split(|c: char| c.is_whitespace() || ";&|()<>`'\"".contains(c));
    let names = words.filter(|word| word.starts_with(char::is_alphanumeric) && !word.contains(['/', '=']));
    let mut seen = BTreeSet::new();
    let names = names.filter(|name| seen.insert(*name)).take(MAX_WORDS_LOOKED_UP);
    names.filter(|name| locate(name, &path, cwd).is_some()).map(String::from).collect()
}

impl InputWriter<'_> {
    /// Call before typing lines that the gate has judged.
    pub(crate) fn note_entered(&mut self, id: PaneId, lines: &str, is_uncertain: bool) {
        let Some(pane) = self.0.open.untracked().get_mut(&id) else { return };
        let is_waiting = pane.is_waiting_for_line();
        let is_other = |&leader: &u32| os::executable(leader).is_some_and(|path| !is_shell(&path.to_string_lossy()));
        let job = pane.program().and_then(|program| program.pty.foreground_group()).filter(is_other);
        let Some(entered) = pane.program_mut().map(|program| &mut program.entered) else { return };
        if is_waiting {
            *entered = Entered { started: None, ..Entered::new() };
        }
        if entered.for_job.map(|(earlier, _)| earlier) != job {
            entered.for_job = job.map(|job| (job, entered.script.len()));
        }
        let fits = entered.script.len() + lines.len() < MAX_SCRIPT_BYTES;
        entered.has_unseen |= is_uncertain || !fits;
        if fits {
            entered.script.extend([lines, "\n"]);
        }
    }
}
