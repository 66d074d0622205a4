//! The command that resumes an agent's conversation after a reboot.
//!
//! Invariant: the host takes the command's program from a process that holds the pane, and a plugin only picks which
//! process. The command starts without a key press only if it adds nothing to that process's arguments but the
//! conversation's id.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::outbox::Signal;
use crate::process::confined_job::{MUST_CONFINE, job_in_front};
use crate::process::runnable::locate;
use crate::{Launch, PaneId, Process, ResumeRequest, Session};
use lockpane_base::error::{Error, Result};
use lockpane_base::mask::mask;
use lockpane_base::text::label;
use lockpane_gate::Permit;
use lockpane_system::os;
use lockpane_system::shell::{ADDED_VARIABLES, LAUNCH_COMMAND, without_wrappers};

/// This leaves room for settings that are passed as an argument.
const MAX_COMMAND_BYTES: usize = 64 << 10;

/// With this as a `resume:` privilege, a program that has no conversation yet can start again as it was.
const NOTHING_ADDED: &str = "afresh";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resume {
    pub plugin: String,
    pub command: Vec<String>,
    pub cwd: PathBuf,
    /// The person had set these variables for the agent at the prompt.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The command may start without a key press, if the policies allow it.
    pub is_plain: bool,
    /// The program was started from the pane's shell, and not as the pane's own.
    pub was_typed: bool,
    /// The agent is working or blocked, so a reboot would break its turn.
    #[serde(default)]
    pub is_mid_turn: bool,
    /// How many of the command's words name the program.
    #[serde(default)]
    program_words: usize,
}

impl Resume {
    /// A version manager's folder may not last through a reboot. The program is then looked for by its name.
    pub(crate) fn forget_missing_program(&mut self) {
        let Some((program, rest)) = self.command.split_at_checked(self.program_words) else { return };
        let has_gone = program.iter().any(|word| word.starts_with('/') && !Path::new(word).exists());
        if let Some(name) = program.last().and_then(|word| word.rsplit('/').next()).filter(|_| has_gone) {
            (self.command, self.program_words) = ([&[name.to_owned()], rest].concat(), 1);
        }
    }
}

/// A plugin's request, with a copy of all that is needed to tie it to a program outside the lock.
pub struct ResumeDraft {
    request: ResumeRequest,
    launch: Launch,
    processes: Vec<Process>,
    /// The foreground job is the pane's own program, and was not typed.
    is_own: bool,
    runs_default_shell: bool,
    here: PathBuf,
    /// The `PATH` that the pane would start with again.
    path: String,
    commands: Vec<String>,
    /// The job is confined, though its pane is not, and was started in this folder.
    confined_in: Option<PathBuf>,
}

/// A resume that is ready for [`Session::set_resume`].
pub struct TiedResume {
    pane: PaneId,
    occupant: u64,
    resume: Option<Resume>,
}

impl Session {
    pub fn draft_resume(&mut self, permit: Permit<ResumeRequest>) -> Result<ResumeDraft> {
        let request = permit.into_action();
        self.check_resumable(request.pane, request.occupant)?;
        self.model.panes.scan_job(request.pane, false);
        let pane = self.pane(request.pane)?;
        let leader = pane.program().map(|program| program.pty.session_leader().unwrap_or(program.pid));
        Ok(ResumeDraft {
            request,
            launch: pane.launch.clone(),
            processes: pane.job().processes.clone(),
            is_own: pane.job().processes.first().map(|process| process.pid) == leader,
            runs_default_shell: pane.runs_default_shell,
            here: pane.folders().working(),
            path: self.launcher().search_path(pane),
            commands: pane.terminal.commands().map(|block| block.command).collect(),
            confined_in: job_in_front(pane).map(|job| job.cwd.clone()),
        })
    }

    pub fn set_resume(&mut self, TiedResume { pane, occupant, resume }: TiedResume) -> Result<()> {
        self.check_resumable(pane, occupant)?;
        let status = &mut self.model.panes.edit(pane)?.status;
        status.resume = resume;
        status.note_turn_in_resume();
        self.model.panes.signals.push(Signal::ChangedOnPurpose);
        Ok(())
    }

    fn check_resumable(&mut self, id: PaneId, occupant: u64) -> Result<()> {
        if self.model.panes.refresh_occupant(id) != Some(occupant) || self.pane(id)?.pid().is_none() {
            return Err(Error::not_found(format!("the program that this would resume has left pane {id}")));
        }
        Ok(())
    }
}

impl ResumeDraft {
    /// `resume_words` are the options and subcommands that the plugin may add. This looks at the disk.
    pub fn tie(&self, resume_words: &[String]) -> Result<TiedResume> {
        let ResumeRequest { pane, occupant, ref command, ref cwd, .. } = self.request;
        if command.iter().map(|word| word.len() + 1).sum::<usize>() > MAX_COMMAND_BYTES {
            return Err(Error::limit(format!("a resume command is limited to {} KiB", MAX_COMMAND_BYTES >> 10)));
        }
        if command.iter().any(|word| word.contains('\0')) || cwd.as_ref().is_some_and(|cwd| cwd.is_relative()) {
            return Err(Error::invalid("a resume command holds no NUL, and its folder is a full path"));
        }
        let resume = command.split_first().map(|(name, rest)| self.tie_to(name, rest, resume_words)).transpose()?;
        Ok(TiedResume { pane, occupant, resume })
    }

    fn tie_to(&self, name: &str, rest: &[String], resume_words: &[String]) -> Result<Resume> {
        let (ResumeRequest { plugin, cwd, .. }, here, path, is_own) =
            (&self.request, &self.here, &self.path, self.is_own);
        // A program can overwrite its own arguments, so those that it was launched with come first.
        let launched = is_own.then(|| (&self.launch.command, self.launch.cwd.clone(), None));
        let running =
            self.processes.iter().map(|process| (&process.argv, os::working_folder(process.pid), Some(process.pid)));
        let found = launched.into_iter().chain(running).filter_map(|(argv, folder, pid)| {
            let (program, words) = argv.split_at(program_length(argv, name)?);
            let folder = folder.unwrap_or_else(|| here.clone());
            let is_in_place = cwd.as_ref().is_none_or(|cwd| *cwd == folder || cwd == here);
            let mut command = [program, rest].concat();
            // A confined program must not be able to have the server look for files outside.
            if let Some(file) =
                pid.filter(|_| self.launch.confine.bounds().is_none()).and_then(|pid| found_apart(argv, pid, path))
            {
                command[0] = file;
            }
            Some(Resume {
                plugin: plugin.to_owned(),
                command,
                program_words: program.len(),
                cwd: cwd.clone().or(Some(folder)).filter(|cwd| cwd.to_str().is_some())?,
                env: pid.map(|pid| self.typed_variables(pid)).unwrap_or_default(),
                is_plain: is_in_place && only_resumes(words, rest, resume_words),
                is_mid_turn: false,
                was_typed: !is_own || self.runs_default_shell,
            })
        });
        let found = found.min_by_key(|resume| !resume.is_plain);
        // Its program, folder and variables are then its own claims, and its options may be safe only in a sandbox.
        let found = found.map(|resume| match &self.confined_in {
            Some(cwd) => Resume {
                command: [
                    &["lockpane", LAUNCH_COMMAND, name.rsplit('/').next().unwrap_or(name)].map(String::from),
                    rest,
                ]
                .concat(),
                program_words: 3,
                cwd: cwd.clone(),
                env: [(MUST_CONFINE.into(), "1".into())].into(),
                ..resume
            },
            None => resume,
        });
        found.ok_or_else(|| {
            let (name, id) = (label(name, 100), self.request.pane);
            Error::denied(format!("`{name}` is not running in pane {id}; a resume command starts with what is"))
        })
    }

    /// The variables of a process that a wrapper or some command in this pane assigned, apart from any that looks like a
    /// secret. The commands are the pane's own claim, so they give only names.
    fn typed_variables(&self, pid: u32) -> BTreeMap<String, String> {
        let words = self.commands.iter().flat_map(|command| command.split([' ', '\n', ';']));
        let environment = os::environment(pid);
        let added = os::variable(&environment, ADDED_VARIABLES).into_iter().flat_map(|names| names.split(' '));
        let names: BTreeSet<&str> = words.filter_map(|word| Some(word.split_once('=')?.0)).chain(added).collect();
        let is_wanted = |entry: &&String| mask(entry) == **entry && !entry.contains(char::is_control);
        let set = environment.iter().filter_map(|entry| Some((entry, entry.split_once('=')?)));
        set.filter(|(entry, (name, _))| names.contains(name) && is_wanted(entry))
            .map(|(_, (name, value))| (name.to_owned(), value.to_owned()))
            .collect()
    }
}

/// Returns the full path of a process's program if its own `PATH` finds a different file than `path` does, as happens
/// after `nvm use`.
fn found_apart(argv: &[String], pid: u32, path: &str) -> Option<String> {
    let (program, cwd) = (argv.first().filter(|word| !word.contains('/'))?, os::working_folder(pid)?);
    let file = locate(program, &without_wrappers(os::variable(&os::environment(pid), "PATH")?), &cwd)?;
    Some(file).filter(|file| locate(program, path, &cwd).as_ref() != Some(file))?.into_os_string().into_string().ok()
}

/// How many of `argv`'s words name the program: more than one if it is a script, behind its interpreter.
fn program_length(argv: &[String], name: &str) -> Option<usize> {
    let is_named = |word: &String| {
        let path = Path::new(word);
        word == name || [path.file_name(), path.file_stem()].contains(&Some(name.as_ref()))
    };
    argv.iter().position(is_named).map(|index| index + 1)
}

/// Whether `new` is a subsequence of `old`, with one of `resume_words` and its id inserted.
fn only_resumes(old: &[String], new: &[String], resume_words: &[String]) -> bool {
    let is_id = |id: &str| {
        id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
    };
    let is_old_without = |at: usize, count: usize| {
        let mut old = old.iter();
        new[..at].iter().chain(&new[at + count..]).all(|word| old.any(|other| other == word))
    };
    let may_add_nothing = resume_words.iter().any(|word| word == NOTHING_ADDED);
    may_add_nothing && is_old_without(0, 0)
        || new.iter().enumerate().any(|(at, word)| {
            let (option, id) = word.split_once('=').map_or((&**word, None), |(option, id)| (option, Some(id)));
            let has_id_after = id.is_none() && new.get(at + 1).is_some_and(|id| is_id(id));
            resume_words.iter().any(|word| word == option)
                && id.is_none_or(is_id)
                && (is_old_without(at, 1) || has_id_after && is_old_without(at, 2))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_plain_only_if_it_adds_no_more_than_a_conversation() {
        let cases = [
            ("--model x", "--model x --resume s1", true),
            ("--model x hello", "--model x --resume=s1", true),
            ("-c a=b", "resume 0199-ab -c a=b", true),
            ("--resume s1 --model x", "--model x --resume s2", true),
            ("", "--continue", true),
            ("", "--session s1", false),
            ("deploy", "deploy", false),
            ("", "-c reboot", false),
            ("", "--resume s1 --yes-to-all", false),
            ("", "--resume --yes-to-all", false),
            ("", "--resume=/tmp/script", false),
            ("--model x", "--model y --resume s1", false),
        ];
        let granted = ["--resume", "resume", "--continue"].map(String::from);
        for (old, new, expected) in cases {
            let [old_words, new_words] = [old, new].map(|line| shell_words::split(line).unwrap());
            assert_eq!(only_resumes(&old_words, &new_words, &granted), expected, "{old} to {new}");
        }
        let (old, afresh) = (["--model", "x"].map(String::from), [NOTHING_ADDED.to_owned()]);
        assert!(only_resumes(&old, &old, &afresh) && !only_resumes(&old, &["--yes".into()], &afresh));
    }
}
