//! Brings a saved session back after a reboot, and keeps a shutdown from spoiling what is saved.
//!
//! Invariant: only shells start here. Every other pane waits until the gate, or the person, runs it.

use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::pane::Body;
use super::record::Step;
use super::saved::SavedPane;
use super::{Input, Launch, Pane, PaneId, Reader, Resume, Saved, Session};
use lockpane_base::text::{label, printable};
use lockpane_system::shell::{Shell, is_shell};
use lockpane_term::Terminal;
use lockpane_term::input::{Key, KeyCode, Modifiers};

/// How long a shell gets to show a prompt before a command is typed anyway: one that marks its prompts, and one not.
const MARKED_PROMPT_PATIENCE: Duration = Duration::from_secs(10);
const UNMARKED_PROMPT_PATIENCE: Duration = Duration::from_millis(500);

/// A program that ends this soon after being typed into was told to.
pub(super) const TOLD_TO_END: Duration = Duration::from_secs(10);

/// A shutdown signals the server within this time of the agents.
const SHUTDOWN_SPREAD: Duration = Duration::from_secs(3);

/// A program that ends this soon after a key seems to have been ended by it.
const ENDED_BY_KEY: Duration = Duration::from_secs(1);

/// Programs that end within this time of each other were ended together, whatever had been typed into them.
const ENDED_TOGETHER: Duration = Duration::from_millis(250);

/// A resume that has no occupant to belong to yet, or any more.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Comeback {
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

impl Pane {
    /// It has not run since the session came back.
    pub fn is_waiting(&self) -> bool {
        matches!(self.body, Body::Waiting)
    }

    /// The agent that running this waiting pane would resume, and the launch that that amounts to.
    pub fn held_resume(&self) -> Option<(&Resume, Launch)> {
        let resume = &self.comeback.as_ref().filter(|comeback| comeback.stage == Stage::Held)?.resume;
        let mut launch = Launch { command: resume.command.clone(), ..self.launch.clone() };
        launch.env.extend(resume.env.clone());
        Some((resume, launch))
    }

    /// The job that has just taken the terminal is the one that was typed.
    pub(super) fn pass_on_resume(&mut self) {
        self.status.resume = self.comeback.take_if(|comeback| comeback.stage == Stage::Typed).map(|it| it.resume);
    }

    /// What was typed has finished without ever being seen to hold the terminal.
    pub(super) fn forget_typed_resume(&mut self) {
        self.comeback.take_if(|comeback| comeback.stage == Stage::Typed);
    }
}

impl SavedPane {
    fn is_shell(&self) -> bool {
        let is_flag = |word: &String| word.starts_with("--") || word.starts_with('-') && !word.contains('c');
        self.runs_default_shell
            || matches!(&self.launch.command[..], [program, rest @ ..] if is_shell(program) && rest.iter().all(is_flag))
    }
}

impl Session {
    /// `saved` must have been checked. `history` gives a pane's old screen, if that was saved.
    pub fn bring_back(&mut self, mut saved: Saved, mut history: impl FnMut(PaneId) -> Option<Terminal>) {
        let (mut panes, mut shells) = (Vec::new(), Vec::new());
        for mut was in std::mem::take(&mut saved.panes) {
            let (is_shell, mut resume) = (was.is_shell(), was.resume.take());
            if was.runs_default_shell {
                was.launch.command = self.default_shell();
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
            let mut pane = self.revive_pane(&was, history(was.id), body);
            pane.comeback = resume.map(|resume| Comeback { resume, stage: Stage::Held, type_by: None });
            panes.push(pane);
        }
        self.install(saved, panes);
        self.finish_install();
        for id in self.panes.keys().copied().collect::<Vec<_>>() {
            self.begin_journal(id);
            self.make_fresh_start(id);
            if shells.contains(&id) {
                self.start_shell_again(id);
            } else if self.panes[&id].comeback.is_none() {
                self.leave_waiting(id, None);
            }
        }
    }

    fn start_shell_again(&mut self, id: PaneId) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        let nearest = pane.launch.cwd.as_deref().and_then(|cwd| cwd.ancestors().find(|folder| folder.is_dir()));
        // A confined pane's folder is part of its bounds.
        if let Some(nearest) = nearest.map(Path::to_owned).filter(|_| pane.bounds().is_none())
            && let Some(gone) = pane.launch.cwd.replace(nearest).filter(|old| pane.launch.cwd.as_ref() != Some(old))
        {
            self.write_remark(id, &format!("{} has gone, so this shell starts above it.", gone.display()));
        }
        if let Err(error) = self.respawn(id) {
            self.leave_waiting(id, Some(&error.message));
        }
    }

    /// Says in the pane exactly what Enter would run, and why it has not.
    pub fn leave_waiting(&mut self, id: PaneId, why: Option<&str>) {
        let Some(pane) = self.panes.get(&id).filter(|pane| pane.is_waiting()) else { return };
        let line = pane.held_resume().map_or_else(|| shell_line(&pane.launch.command), |(resume, _)| resume.line());
        let folder = pane.launch.cwd.clone().unwrap_or_default();
        if let Some(why) = why {
            self.write_remark(id, &format!("Not started: {}", label(why, 600)));
        }
        self.write_remark(id, &format!("Press Enter to run this again, in {}:", folder.display()));
        self.write_remark(id, &format!("  {line}"));
    }

    fn write_remark(&mut self, id: PaneId, text: &str) {
        self.feed(id, format!("\x1b[2m{}\x1b[m\r\n", printable(text)).as_bytes());
    }

    /// The pane's program has just been started again.
    pub(super) fn continue_comeback(&mut self, id: PaneId) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        let Some(mut comeback) = pane.comeback.take().filter(|comeback| comeback.stage == Stage::Held) else { return };
        if comeback.resume.was_typed {
            let marks = self.config.terminal.shell_integration && Shell::of_program(&pane.launch.command[0]).is_some();
            let patience = if marks { MARKED_PROMPT_PATIENCE } else { UNMARKED_PROMPT_PATIENCE };
            (comeback.stage, comeback.type_by) = (Stage::AwaitingPrompt, Some(Instant::now() + patience));
            pane.comeback = Some(comeback);
        } else {
            pane.status.resume = Some(comeback.resume);
        }
        self.schedule(id);
    }

    /// Typing it gives the agent what the shell's own files set up, and leaves the shell when the agent ends.
    pub(super) fn type_resume_if_due(&mut self, id: PaneId, now: Instant) {
        let Some(pane) = self.panes.get_mut(&id) else { return };
        let Some(comeback) = pane.comeback.as_mut().filter(|it| it.stage == Stage::AwaitingPrompt) else { return };
        if pane.terminal.prompt_input().is_some() || comeback.type_by.is_none_or(|at| at <= now) {
            (comeback.stage, comeback.type_by) = (Stage::Typed, None);
            let line = Input::Paste(comeback.resume.line().into_bytes());
            let _ = self.type_leaving(
                id,
                &[line, Input::Key(Key::new(KeyCode::Enter, Modifiers::empty()))],
                Default::default(),
            );
            self.redraw_chrome();
        }
    }

    /// Call before a pane loses its occupant. An agent that ends unbidden may be the first sign of a shutdown, so for
    /// a moment what is saved stays as it was.
    pub(super) fn before_occupant_leaves(&mut self, id: PaneId) {
        let Some(pane) = self.panes.get(&id).filter(|pane| pane.status.resume().is_some()) else { return };
        let typed_at = pane.program().and_then(|program| program.typed_at);
        let was_told = typed_at.is_some_and(|at| at > pane.job.began && at.elapsed() < TOLD_TO_END);
        if !was_told && self.frozen().is_none() {
            self.frozen = Some((self.saved(Reader::AfterReboot), Instant::now() + SHUTDOWN_SPREAD));
        }
    }

    /// Closes a pane whose program has ended well. A program may exit with status 0 when a shutdown signals it, so for
    /// a moment what is saved stays as it was, unless the person seems to have ended it.
    pub(super) fn close_ended_pane(&mut self, id: PaneId, typed_at: Option<Instant>) {
        let (Some(pane), now) = (self.panes.get(&id), Instant::now()) else { return };
        // A line after which the shell showed its prompt again did not end it.
        let is_the_cause = |at| now < at + ENDED_BY_KEY && pane.output.command_finished.is_none_or(|done| done < at);
        // A wrong guess about the last pane would cost the whole session, so there only a shell is believed.
        let was_told = typed_at.is_some_and(is_the_cause) && (pane.runs_default_shell || self.panes.len() > 1);
        let frozen = self.frozen.take().filter(|(_, until)| now < *until);
        let together = self.before_last_end.take().filter(|(_, at)| now < *at + ENDED_TOGETHER);
        let earlier = together.or(frozen).map(|(saved, _)| saved);
        let is_suspect = earlier.is_some() || !was_told;
        let saved = earlier.unwrap_or_else(|| self.saved(Reader::AfterReboot));
        let _ = self.close_pane(id);
        match is_suspect {
            true => self.frozen = Some((saved, now + SHUTDOWN_SPREAD)),
            false => self.before_last_end = Some((saved, now)),
        }
    }

    /// Someone has changed the session on purpose, which shows that this is no shutdown.
    pub(super) fn thaw(&mut self) {
        (self.frozen, self.before_last_end) = (None, None);
    }

    /// The pane's program was ended by a signal, so its agent is still one to resume.
    pub(super) fn note_cut_off(&mut self, id: PaneId) {
        let just_lost = self.frozen().and_then(|(saved, _)| saved.panes.iter().find(|it| it.id == id)?.resume.clone());
        if let Some(pane) = self.panes.get_mut(&id) {
            let resume = pane.status.resume().cloned().or(just_lost).or(pane.comeback.take().map(|it| it.resume));
            pane.comeback = resume.map(|resume| Comeback { resume, stage: Stage::CutOff, type_by: None });
        }
    }

    /// What should be on the disk and, if that will change by itself, when.
    pub fn saved_for_reboot(&self) -> (Saved, Option<Instant>) {
        self.frozen()
            .map_or_else(|| (self.saved(Reader::AfterReboot), None), |(saved, until)| (saved.clone(), Some(*until)))
    }

    pub fn frozen_until(&self) -> Option<Instant> {
        self.frozen().map(|(_, until)| *until)
    }

    fn frozen(&self) -> Option<&(Saved, Instant)> {
        self.frozen.as_ref().filter(|(_, until)| Instant::now() < *until)
    }

    /// Undoes the modes that an earlier program left on, and moves below its last words.
    pub(super) fn make_fresh_start(&mut self, id: PaneId) {
        const RESET: &str =
            "\x18\x1b[?1047l\x1b[!p\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?2004l\x1b[<99u\x1b[>4m";
        let Some(pane) = self.panes.get_mut(&id) else { return };
        pane.take_step(Step::ForgetShells);
        let is_at_fresh_line = pane.is_waiting() && pane.terminal.cursor().col == 0;
        self.feed(id, [RESET, if is_at_fresh_line { "" } else { "\r\n" }].concat().as_bytes());
    }
}

impl Resume {
    /// As it is typed.
    fn line(&self) -> String {
        let assignments = self.env.iter().map(|(name, value)| format!("{name}={value}"));
        let env = (!self.env.is_empty()).then(|| "env".to_owned());
        shell_line(&env.into_iter().chain(assignments).chain(self.command.clone()).collect::<Vec<_>>())
    }
}

/// Quoted so that fish, and shells with history expansion, read the same words as `sh`.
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
