//! Brings a saved session back after a reboot.
//!
//! Invariant: only shells start here. Every other pane waits until the gate, or the person, runs it.

use std::cell::RefCell;
use std::path::Path;
use std::time::{Duration, Instant};

use lockpane_base::text::{label, printable};
use lockpane_system::shell::Shell;
use lockpane_term::Terminal;
use serde::{Deserialize, Serialize};

use super::saved::{finish_install, install, revive_pane};
use crate::pane::Body;
use crate::pane::journal::Step;
use crate::process::open::run_again;
use crate::{Input, Launch, Pane, PaneId, Panes, Resume, Saved, Session};

/// A shell gets this long to show a prompt before a command is typed anyway. The first limit is for a shell that marks
/// its prompts, and the second for one that does not.
const MARKED_PROMPT_PATIENCE: Duration = Duration::from_secs(10);
const UNMARKED_PROMPT_PATIENCE: Duration = Duration::from_millis(500);

const BROKEN_TURN: &str = "interrupted mid-turn by a reboot";

/// A command to resume an agent, kept while no occupant of the pane owns it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PendingResume {
    pub resume: Resume,
    stage: Stage,
    #[serde(skip)]
    pub type_by: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Stage {
    /// Its program was ended by a signal, as at a shutdown.
    CutOff,
    /// The pane is waiting to be run.
    Held,
    AwaitingPrompt,
    Typed,
}

impl PendingResume {
    pub(super) fn cut_off(resume: Resume) -> Self {
        Self { resume, stage: Stage::CutOff, type_by: None }
    }
}

impl Pane {
    /// It has not run since the session came back.
    pub fn is_waiting(&self) -> bool {
        matches!(self.body, Body::Waiting)
    }

    /// Returns the agent that running this waiting pane would resume, and the launch that would resume it.
    pub fn held_resume(&self) -> Option<(&Resume, Launch)> {
        let resume = &self.pending_resume.as_ref().filter(|pending| pending.stage == Stage::Held)?.resume;
        let mut launch = Launch { command: resume.command.clone(), ..self.launch.clone() };
        launch.env.extend(resume.env.clone());
        Some((resume, launch))
    }

    /// Hands the pending resume to the job that has just taken the terminal, which is the command that was typed.
    pub(crate) fn pass_on_resume(&mut self) {
        self.status.resume = self.pending_resume.take_if(|pending| pending.stage == Stage::Typed).map(|it| it.resume);
    }

    /// Forgets a typed command that finished without ever being seen to hold the terminal. Returns whether there was
    /// one.
    pub(crate) fn forget_typed_resume(&mut self) -> bool {
        self.pending_resume.take_if(|pending| pending.stage == Stage::Typed).is_some()
    }
}

/// `saved` must have been checked. `history` gives a pane's old screen, if that was saved.
pub fn restore(session: &mut Session, mut saved: Saved, mut history: impl FnMut(PaneId) -> Option<Terminal>) {
    let (mut panes, mut shells) = (Vec::new(), Vec::new());
    for mut was in std::mem::take(&mut saved.panes) {
        let (is_shell, mut resume) = (was.runs_default_shell || was.launch.is_interactive_shell(), was.resume.take());
        if was.runs_default_shell {
            was.launch.command = session.launcher().default_shell();
        }
        if let Some(resume) = &mut resume {
            resume.was_typed &= is_shell;
            if was.launch.confine.bounds().is_none() {
                resume.forget_missing_program();
            }
            was.launch.cwd = Some(resume.cwd.clone());
            if !resume.was_typed {
                was.launch.command = resume.command.clone();
                was.launch.env.extend(resume.env.clone());
            }
        } else if is_shell {
            was.launch.cwd = was.folder.clone().or(was.launch.cwd);
            shells.push(was.id);
        }
        let body = if was.launch.panel { Body::Panel } else { Body::Waiting };
        let mut pane = revive_pane(&session.model.panes, &was, history(was.id), body);
        pane.status.alert = resume.as_ref().filter(|resume| resume.is_mid_turn).map(|_| BROKEN_TURN.to_owned());
        pane.pending_resume = resume.map(|resume| PendingResume { resume, stage: Stage::Held, type_by: None });
        panes.push(pane);
    }
    install(&mut session.model, saved, panes);
    finish_install(&mut session.model);
    for id in session.panes().map(|pane| pane.id).collect::<Vec<_>>() {
        session.model.panes.begin_journal(id);
        make_fresh_start(&mut session.model.panes, id);
        if shells.contains(&id) {
            start_shell_again(session, id);
        } else if session.model.panes.all()[&id].pending_resume.is_none() {
            leave_waiting(&mut session.model.panes, id, None);
        }
    }
}

fn start_shell_again(session: &mut Session, id: PaneId) {
    let Ok(pane) = session.model.panes.edit(id) else { return };
    let nearest = pane.launch.cwd.as_deref().and_then(|cwd| cwd.ancestors().find(|folder| folder.is_dir()));
    // A confined pane's folder is part of its bounds.
    if let Some(nearest) = nearest.map(Path::to_owned).filter(|_| pane.bounds().is_none())
        && let Some(gone) = pane.launch.cwd.replace(nearest).filter(|old| pane.launch.cwd.as_ref() != Some(old))
    {
        write_remark(
            &mut session.model.panes,
            id,
            &format!("{} has gone, so this shell starts above it.", gone.display()),
        );
    }
    if let Err(error) = run_again(&RefCell::new(&mut *session), id) {
        leave_waiting(&mut session.model.panes, id, Some(&error.message));
    }
}

/// Says in the pane exactly what Enter would run, and why it has not.
pub(crate) fn leave_waiting(panes: &mut Panes, id: PaneId, why: Option<&str>) {
    let Some(pane) = panes.all().get(&id).filter(|pane| pane.is_waiting()) else { return };
    let line = pane.held_resume().map_or_else(|| shell_line(&pane.launch.command), |(resume, _)| resume.line());
    let folder = pane.launch.cwd.clone().unwrap_or_default();
    if let Some(why) = why {
        write_remark(panes, id, &format!("Not started: {}", label(why, 600)));
    }
    write_remark(panes, id, &format!("Press Enter to run this again, in {}:", folder.display()));
    write_remark(panes, id, &format!("  {line}"));
}

fn write_remark(panes: &mut Panes, id: PaneId, text: &str) {
    panes.feed(id, format!("\x1b[2m{}\x1b[m\r\n", printable(text)).as_bytes());
}

/// Call this when the pane's program has just been started again.
pub(crate) fn continue_resume(panes: &mut Panes, id: PaneId) {
    let has_integration = panes.config.terminal.shell_integration;
    let Ok(pane) = panes.edit(id) else { return };
    let Some(mut pending) = pane.pending_resume.take().filter(|pending| pending.stage == Stage::Held) else { return };
    if pending.resume.was_typed {
        let marks = has_integration && Shell::of_program(&pane.launch.command[0]).is_some();
        let patience = if marks { MARKED_PROMPT_PATIENCE } else { UNMARKED_PROMPT_PATIENCE };
        (pending.stage, pending.type_by) = (Stage::AwaitingPrompt, Some(Instant::now() + patience));
        pane.pending_resume = Some(pending);
    } else {
        pane.status.resume = Some(pending.resume);
    }
    panes.schedule(id);
}

/// Typing the command gives the agent the environment that the shell's start-up files set up, and leaves a shell in the
/// pane when the agent ends.
pub(crate) fn type_resume_if_due(panes: &mut Panes, id: PaneId, now: Instant) {
    let Some(pane) = panes.live(id) else { return };
    let Some(pending) = pane.pending_resume.as_mut().filter(|it| it.stage == Stage::AwaitingPrompt) else { return };
    if pane.terminal.prompt_input().is_some() || pending.type_by.is_none_or(|at| at <= now) {
        (pending.stage, pending.type_by) = (Stage::Typed, None);
        let line = Input::Paste(pending.resume.line().into_bytes());
        let _ = panes.input().type_leaving(id, &[line, Input::enter()], Default::default());
        panes.changed(id);
    }
}

/// Resets the modes that an earlier program left on, and moves the cursor below its last output.
pub(crate) fn make_fresh_start(panes: &mut Panes, id: PaneId) {
    const RESET: &str =
        "\x18\x1b[?1047l\x1b[!p\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?2004l\x1b[<99u\x1b[>4m";
    let Ok(pane) = panes.edit(id) else { return };
    pane.take_step(Step::ForgetShells);
    let is_at_fresh_line = pane.is_waiting() && pane.terminal.cursor().col == 0;
    panes.feed(id, [RESET, if is_at_fresh_line { "" } else { "\r\n" }].concat().as_bytes());
}

impl Resume {
    /// Returns the command as it is typed into the shell.
    fn line(&self) -> String {
        let assignments = self.env.iter().map(|(name, value)| format!("{name}={value}"));
        let env = (!self.env.is_empty()).then(|| "env".to_owned());
        shell_line(&env.into_iter().chain(assignments).chain(self.command.clone()).collect::<Vec<_>>())
    }
}

/// Quotes the words so that fish, and shells with history expansion, read them as `sh` does.
fn shell_line(words: &[String]) -> String {
    let is_plain = |word: &str| {
        word.starts_with(|c: char| c != '=')
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:=,+@".contains(c))
    };
    let quote = |word: &String| match is_plain(word) {
        true => word.clone(),
        false => {
            format!("'{}'", word.split('\'').map(|part| part.replace('\\', r"'\\'")).collect::<Vec<_>>().join(r"'\''"))
        }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_typed_line_gives_back_its_words() {
        let words =
            ["a", "", "b c", "it's", r#"{"x":"\"$y\\"}"#, "!!", "=z", "end\\", "*", "two\nlines"].map(String::from);
        assert_eq!(shell_words::split(&super::shell_line(&words)).unwrap(), words);
    }
}
