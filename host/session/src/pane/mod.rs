//! One pane: an emulator, and whatever writes to it.

mod empty_box;
pub mod folder;
pub mod input;
pub mod input_box;
pub mod job;
pub mod journal;
mod named_commands;
pub mod output;
pub(crate) mod own_lines;
mod panes;
mod prompt_line;
pub mod secrets;
pub mod tap;
pub mod typed_ahead;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use lockpane_system::os;
use lockpane_system::shell::is_shell;
use lockpane_term::{Size, Terminal};
use rustix::termios::{LocalModes, tcgetattr};

use self::folder::{Folders, ReportedFolder};
use self::job::JobWatch;
use self::output::{OutputWatch, RecentOsc};
pub use self::panes::Panes;
pub(crate) use self::panes::{HUNG_UP, MAX_PANES};
use crate::confine::Bounds;
use crate::pane::journal::Recorder;
use crate::persist::restore::PendingResume;
use crate::process::program::Program;
use crate::{InputBox, Job, Launch, Opener, PaneFacts, PaneId, Status, TabId, TypedLine};

/// The session lends panes only by shared reference, so the public fields are read-only outside it.
pub struct Pane {
    pub id: PaneId,
    pub tab: TabId,
    pub name: Option<String>,
    pub terminal: Terminal,
    pub status: Status,
    /// How it was started, with the command and folder filled in.
    pub launch: Launch,
    /// The pane keeps this size whatever the layout does.
    pub pinned: Option<Size>,
    pub line: TypedLine,
    /// The pane rang the bell or sent a notification while it was out of sight.
    pub rang: bool,
    pub recent_osc: VecDeque<RecentOsc>,
    pub(crate) body: Body,
    pub(crate) runs_default_shell: bool,
    pub(crate) job: JobWatch,
    pub(crate) output: OutputWatch,
    /// Where its foreground job was last seen, for when there is no process left to ask.
    pub(crate) folder: Option<PathBuf>,
    reported_folder: ReportedFolder,
    /// It has been told that it has the focus.
    has_focus: bool,
    pub(crate) recorder: Recorder,
    pub(crate) pending_resume: Option<PendingResume>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every pane is running, so a box would save nothing")]
pub(crate) enum Body {
    Running(Program),
    Exited(i32),
    /// It has not run since the session came back from a reboot.
    Waiting,
    /// The plugin that opened the pane writes to it.
    Panel,
}

impl Pane {
    pub(crate) fn new(id: PaneId, tab: TabId, launch: Launch, terminal: Terminal, body: Body) -> Self {
        Self {
            id,
            tab,
            name: None,
            terminal,
            status: Default::default(),
            launch,
            pinned: None,
            line: Default::default(),
            rang: false,
            recent_osc: Default::default(),
            body,
            runs_default_shell: false,
            job: JobWatch::new(),
            output: Default::default(),
            folder: None,
            reported_folder: Default::default(),
            has_focus: false,
            recorder: Default::default(),
            pending_resume: None,
        }
    }

    pub fn pid(&self) -> Option<u32> {
        self.program().map(|program| program.pid)
    }

    pub fn bounds(&self) -> Option<&Bounds> {
        self.launch.confine.bounds()
    }

    pub fn folders(&self) -> Folders<'_> {
        Folders(self)
    }

    /// The folder to show, which may be on another machine.
    pub fn cwd(&self) -> String {
        self.folders().shown()
    }

    pub fn is_alive(&self) -> bool {
        matches!(self.body, Body::Running(_) | Body::Panel)
    }

    /// The exit status, or 128 plus the signal.
    pub fn exit_code(&self) -> Option<i32> {
        match self.body {
            Body::Exited(code) => Some(code),
            _ => None,
        }
    }

    /// The plugin that draws this pane, if no program does.
    pub fn panel_of(&self) -> Option<&str> {
        match (&self.body, &self.launch.opener) {
            (Body::Panel, Opener::Plugin(plugin)) => Some(plugin),
            _ => None,
        }
    }

    /// Whether the terminal is reading a line without echoing it, as it does for `sudo` and `ssh`.
    pub fn is_reading_password(&self) -> bool {
        let modes = self.program().and_then(|program| tcgetattr(&*program.pty).ok()).map(|found| found.local_modes);
        modes.is_some_and(|modes| modes.contains(LocalModes::ICANON) && !modes.contains(LocalModes::ECHO))
    }

    /// The foreground job as it was last seen.
    pub fn job(&self) -> &Job {
        &self.job.current
    }

    /// What has been typed to the foreground job.
    pub fn input_box(&self) -> &InputBox {
        &self.job.input_box
    }

    /// Whether closing it would interrupt something other than a shell at its prompt.
    pub fn is_busy(&self) -> bool {
        let Some(program) = self.program() else { return false };
        let runs_shell = self.runs_default_shell || matches!(&self.launch.command[..], [only] if is_shell(only));
        // In a confined pane, the program that was started is only a wrapper around the shell.
        let leader = program.pty.session_leader().unwrap_or(program.pid);
        // A shell can `exec` something else.
        let name = |argv: &[String]| Some(Path::new(argv.first()?.trim_start_matches('-')).file_name()?.to_owned());
        let replaced = os::arguments(leader).and_then(|argv| name(&argv)) != name(&self.launch.command);
        // Suspended and background jobs would end with it.
        let has_jobs = os::family(leader, 2, |entry| entry.group != leader).len() > 1;
        self.status.agent().is_some()
            || !runs_shell
            || replaced
            || has_jobs
            || program.pty.foreground_group() != Some(leader)
    }

    /// Returns a word or two for the pane: its name, its agent, or the program in the foreground.
    pub fn label(&self) -> String {
        let program = || {
            let leader = self.job().processes.first().and_then(|process| process.argv.first());
            let path = Path::new(leader.or(self.launch.command.first())?);
            Some(lockpane_base::text::label(path.file_name()?.to_str()?.trim_start_matches('-'), 30))
        };
        let agent = || self.status.agent().map(|agent| agent.name.clone());
        self.name.clone().or_else(agent).or_else(program).unwrap_or_else(|| format!("pane {}", self.id))
    }

    pub fn facts(&self) -> PaneFacts {
        PaneFacts {
            id: self.id,
            tab: self.tab,
            opener: self.launch.opener.clone(),
            occupant: self.job().occupant,
            holds_agent: self.status.agent().is_some(),
        }
    }

    pub(crate) fn program(&self) -> Option<&Program> {
        match &self.body {
            Body::Running(program) => Some(program),
            _ => None,
        }
    }

    pub(crate) fn program_mut(&mut self) -> Option<&mut Program> {
        match &mut self.body {
            Body::Running(program) => Some(program),
            _ => None,
        }
    }

    /// Passes on what the emulator has to say to the program.
    pub(crate) fn flush_replies(&mut self) {
        let replies = self.terminal.take_replies();
        if let Some(program) = self.program_mut().filter(|_| !replies.is_empty()) {
            program.reply(&replies);
        }
    }
}
