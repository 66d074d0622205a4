//! Keeps a shutdown from spoiling the saved session.
//!
//! A machine that shuts down ends the programs a moment before the server. So when programs end without being told to,
//! the saved session stays as it was until it is clear that the server is not ending too.

use std::time::{Duration, Instant};

use super::restore::PendingResume;
use crate::{Pane, PaneId, Resume, Saved};

/// A program that ends this soon after being typed into is taken to have been told to end.
pub(crate) const TOLD_TO_END: Duration = Duration::from_secs(10);

/// A shutdown signals the server within this time of the agents.
const SHUTDOWN_SPREAD: Duration = Duration::from_secs(3);

/// A program that ends this soon after a key seems to have been ended by it.
const ENDED_BY_KEY: Duration = Duration::from_secs(1);

/// Programs that end within this time of each other were ended together, whatever had been typed into them.
const ENDED_TOGETHER: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct ShutdownWatch {
    /// What stays saved, and until when.
    frozen: Option<(Saved, Instant)>,
    /// The session as it was just before a program ended that seemed to have been told to, and when that was.
    before_last_end: Option<(Saved, Instant)>,
}

impl ShutdownWatch {
    pub fn frozen(&self) -> Option<&(Saved, Instant)> {
        self.frozen.as_ref().filter(|(_, until)| Instant::now() < *until)
    }

    pub fn thaw(&mut self) {
        *self = Self::default();
    }

    /// `saved` is the session without the agent, which is put back in it.
    pub fn agent_lost(&mut self, mut saved: Saved, pane: PaneId, resume: Resume) {
        if let Some(pane) = saved.panes.iter_mut().find(|it| it.id == pane) {
            pane.resume = Some(resume);
        }
        self.frozen = Some((saved, Instant::now() + SHUTDOWN_SPREAD));
    }

    /// Call this when a pane is about to close because its program has exited successfully, which a program may do when
    /// a shutdown signals it. Returns the watch as it must be afterwards.
    pub fn pane_ends(
        &mut self,
        pane: &Pane,
        typed_at: Option<Instant>,
        is_last: bool,
        save: impl FnOnce() -> Saved,
    ) -> Self {
        let now = Instant::now();
        // If the shell showed its prompt again after a line, that line did not end the shell.
        let is_the_cause = |at| now < at + ENDED_BY_KEY && pane.output.command_finished.is_none_or(|done| done < at);
        // A wrong guess about the last pane would cost the whole session, so there only a shell is believed.
        let was_told = typed_at.is_some_and(is_the_cause) && (pane.runs_default_shell || !is_last);
        let frozen = self.frozen.take().filter(|(_, until)| now < *until);
        let together = self.before_last_end.take().filter(|(_, at)| now < *at + ENDED_TOGETHER);
        match together.or(frozen).map(|(saved, _)| saved) {
            None if was_told => Self { frozen: None, before_last_end: Some((save(), now)) },
            earlier => {
                Self { frozen: Some((earlier.unwrap_or_else(save), now + SHUTDOWN_SPREAD)), before_last_end: None }
            }
        }
    }

    /// The pane's program was ended by a signal, so its agent is still one to resume.
    pub fn note_cut_off(&self, pane: &mut Pane) {
        let just_lost =
            self.frozen().and_then(|(saved, _)| saved.panes.iter().find(|it| it.id == pane.id)?.resume.clone());
        let resume = pane.status.resume().cloned().or(just_lost).or(pane.pending_resume.take().map(|it| it.resume));
        pane.pending_resume = resume.map(PendingResume::cut_off);
    }
}
