//! Ties an agent to its conversation, and follows that conversation's transcript.
//!
//! Invariant: a conversation that the agent has not named is taken for its own only if it is the one, in its folder,
//! whose latest prompt is on its screen. Files are read only after the agent has drawn something.

use std::time::{SystemTime, UNIX_EPOCH};

use lockpane_catalog::{Agent, CommandLine};
use lockpane_sdk::{Error, Result};
use lockpane_transcripts::{Transcript, latest_files, opencode};

use crate::report::{Millis, Phase};
use crate::{Screen, Watch};

/// Between two reads while the agent keeps drawing. They fall on its multiples, so one timer serves every pane.
const READ_SPACING: Millis = 250;

/// Agents write a turn's last lines a little after they have drawn them.
const LAST_READ_DELAY: Millis = 1_000;

/// A search lists all of an agent's transcripts, so one that finds nothing doubles the wait for the next.
const SEARCH_SPACING: [Millis; 2] = [1_000, 60_000];

/// Of the transcripts that have changed since the agent started, the latest.
const MAX_CANDIDATES: usize = 8;

/// Enough to tell prompts apart, and little enough to fit a title or a narrow pane's row.
const MATCHED_CHARS: usize = 24;

/// An agent can be noticed this long after its first write.
const START_SLACK_MILLISECONDS: u64 = 2_000;

pub struct Trail {
    pub agent: &'static Agent,
    /// The word that it was run by, and what followed.
    pub launch: Option<(String, CommandLine)>,
    arguments: Vec<String>,
    pub id: Option<String>,
    /// Something has been said in that conversation. An agent cannot take up one in which nothing has.
    has_begun: bool,
    /// The agent has left the conversation that it started with.
    has_moved_on: bool,
    /// What the agent itself last called its conversation.
    declared: Option<String>,
    transcript: Option<Transcript>,
    began_milliseconds: u64,
    phase: Option<Phase>,
    /// What a transcript holds from before the first turn is history.
    is_current: bool,
    /// A turn has begun, and the transcript has not shown it: the agent may have moved to another conversation.
    is_in_doubt: bool,
    is_refused: bool,
    read_at: Option<Millis>,
    last_read_at: Option<Millis>,
    search_at: Millis,
    search_spacing: Millis,
}

/// What a guess goes by.
pub struct Clues {
    pub cwd: String,
    pub screen: Screen,
    /// Other panes' conversations.
    pub taken: Vec<String>,
}

impl Trail {
    /// With `is_late`, the agent has been running for nobody knows how long.
    pub fn new(agent: &'static Agent, is_late: bool) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        Self {
            agent,
            launch: None,
            arguments: Vec::new(),
            id: None,
            has_begun: is_late,
            has_moved_on: false,
            declared: None,
            transcript: None,
            began_milliseconds: if is_late { 0 } else { now.saturating_sub(START_SLACK_MILLISECONDS) },
            phase: None,
            is_current: false,
            is_in_doubt: false,
            is_refused: false,
            read_at: None,
            last_read_at: None,
            search_at: 0,
            search_spacing: SEARCH_SPACING[0],
        }
    }

    /// A program can blank its own arguments, so the first sight of any is the one that is kept.
    pub fn note_launch(&mut self, program: &str, arguments: &[String]) {
        // What was seen may have been a wrapper, which has since become the program and put the hooks first.
        let is_same_launch = arguments.ends_with(&self.arguments);
        if is_same_launch || self.launch.as_ref().is_none_or(|(_, line)| *line == CommandLine::default()) {
            self.arguments = arguments.to_vec();
            let line = CommandLine::parse(self.agent, arguments);
            self.id = self.id.take().or(line.id.clone());
            self.has_begun |= line.id.is_some();
            self.launch = Some((program.to_owned(), line));
        }
    }

    /// The agent has drawn or declared something.
    pub fn stir(&mut self, watch: &Watch, now: Millis) {
        let (declared, phase) = (watch.conversation(), watch.phase());
        let is_renamed = declared.is_some() && declared != self.declared.as_deref();
        if is_renamed {
            self.declared = declared.map(String::from);
            if self.id != self.declared {
                self.has_moved_on |= self.id.is_some();
                self.has_begun = self.has_begun && self.id.is_none() || !watch.began_blank();
                (self.id, self.transcript) = (self.declared.clone(), None);
            } else if watch.began_blank() && !self.is_current && self.agent.records.is_some() {
                // The command line only chose the id.
                self.has_begun = false;
            }
        }
        let earlier = phase.map_or(phase, |phase| self.phase.replace(phase));
        if is_renamed || phase != earlier {
            (self.search_at, self.search_spacing) = (now, SEARCH_SPACING[0]);
        }
        self.is_in_doubt |= phase == Some(Phase::Busy) && earlier == Some(Phase::Resting) && self.declared.is_none();
        self.is_current |= phase == Some(Phase::Busy);
        self.has_begun |= watch.has_turn();
        if !self.is_refused {
            // With no transcript to read on in, there is nothing to do before the next search.
            let idle_until = if self.transcript.is_none() { self.search_at } else { 0 };
            let next = (now + READ_SPACING / 2).next_multiple_of(READ_SPACING);
            let due = next.max(idle_until.next_multiple_of(READ_SPACING));
            self.read_at = Some(self.read_at.map_or(due, |earlier| earlier.min(due)));
            self.last_read_at = Some(next + LAST_READ_DELAY);
        }
    }

    /// The conversation that it has open, if that could be taken up again.
    pub fn conversation(&self) -> Option<&str> {
        let is_written = || self.transcript.as_ref().is_some_and(|it| it.conversation().is_some());
        self.id.as_deref().filter(|_| self.has_begun || is_written())
    }

    /// The command that would bring it back after a reboot. It is empty if none would.
    pub fn comeback(&self) -> Option<Vec<String>> {
        let (program, line) = self.launch.as_ref().filter(|(_, line)| !line.is_headless && !line.is_serving)?;
        let arguments = match self.conversation() {
            Some(id) => self.agent.resuming(id, &line.flags),
            // The host may still have what an earlier instance found out.
            None if self.began_milliseconds == 0 => return None,
            // It is still starting, and may be about to name one.
            None if self.phase.is_none() && self.id.is_none() => return None,
            None if self.has_begun
                || line.subcommand.as_ref().is_some_and(|it| self.agent.command.manages.contains(it)) =>
            {
                None
            }
            None => line.continuing.clone().filter(|_| !self.has_moved_on).or(Some(line.flags.clone())),
        };
        Some(arguments.map_or_else(Vec::new, |arguments| [vec![program.clone()], arguments].concat()))
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.read_at.into_iter().chain(self.last_read_at).min()
    }

    /// Call it at the [`deadline`](Self::deadline).
    pub fn read(&mut self, watch: &mut Watch, now: Millis, clues: impl FnOnce() -> Result<Clues>) {
        self.read_at = None;
        let is_last = self.last_read_at.take_if(|at| *at <= now).is_some();
        if let Err(error) = self.follow(watch, now, is_last, clues) {
            // Asking again would only fill the log, or the person's queue.
            crate::plugin::await_consent(&error);
            self.is_refused = matches!(error, Error::Denied(_) | Error::Pending(_));
            self.last_read_at.take_if(|_| self.is_refused);
            self.transcript = None;
            if self.id.is_some() {
                watch.lose_transcript(&format!("its transcript cannot be read: {error}"));
            }
        }
    }

    fn follow(
        &mut self,
        watch: &mut Watch,
        now: Millis,
        is_last: bool,
        clues: impl FnOnce() -> Result<Clues>,
    ) -> Result {
        let mut has_moved = false;
        if let Some(transcript) = &mut self.transcript {
            let steps = transcript.digest.steps;
            transcript.catch_up()?;
            has_moved = transcript.digest.steps != steps;
            self.is_current |= has_moved;
            self.is_in_doubt &= !has_moved;
        }
        let lacks_one = if opencode::is_used_by(self.agent) { self.id.is_none() } else { self.transcript.is_none() };
        if (lacks_one || self.is_in_doubt) && (now >= self.search_at || is_last) {
            self.search_at = now + self.search_spacing;
            self.search_spacing = (self.search_spacing * 2).min(SEARCH_SPACING[1]);
            has_moved |= self.search(clues)?;
        }
        match (&self.transcript, &self.id) {
            (Some(Transcript { file, digest, .. }), _) if has_moved => match &digest.turn {
                Some(turn) if self.is_current => watch.hear_transcript(turn, &file.path, now),
                Some(_) => watch.lose_transcript(&format!("{} holds only earlier turns", file.path)),
                None => watch.lose_transcript(&format!("{} holds no turn in a format that is known", file.path)),
            },
            (None, Some(id)) if self.agent.records.is_some() && !opencode::is_used_by(self.agent) => {
                watch.lose_transcript(&format!("there is no transcript of conversation {id}"));
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns whether it has taken up a transcript.
    fn search(&mut self, clues: impl FnOnce() -> Result<Clues>) -> Result<bool> {
        let files = latest_files(self.agent)?;
        let open = |file| Transcript::open(file).and_then(|mut it| it.catch_up().map(|()| it));
        if let (None, Some(id)) = (&self.transcript, &self.id) {
            self.transcript = files.iter().find(|file| file.may_hold(id)).cloned().map(open).transpose()?;
            if self.transcript.is_some() {
                return Ok(true);
            }
            // If one appears, it will hold nothing from before.
            self.is_current = true;
        }
        if self.declared.is_some() {
            return Ok(false);
        }
        let fresh = files.into_iter().take_while(|file| file.modified_milliseconds >= self.began_milliseconds);
        let mut candidates = Vec::new();
        for transcript in fresh.take(MAX_CANDIDATES).filter_map(|file| open(file).ok()) {
            let prompt = transcript.digest.last_prompt.clone();
            candidates.extend(transcript.conversation().map(|conversation| (conversation, prompt, Some(transcript))));
        }
        if opencode::is_used_by(self.agent) {
            let fresh = opencode::conversations(self.agent)?
                .0
                .into_iter()
                .filter(|it| it.updated_milliseconds >= self.began_milliseconds);
            candidates.extend(fresh.map(|conversation| (conversation.clone(), conversation.title, None)));
        }
        if candidates.is_empty() {
            return Ok(false);
        }
        let Clues { cwd, screen, taken } = clues()?;
        let shown: String = squeezed(&(screen.rows.concat() + &screen.title)).collect();
        let is_shown = |prompt: &String| shown.contains(&squeezed(prompt).take(MATCHED_CHARS).collect::<String>());
        candidates.retain(|(it, prompt, _)| {
            it.cwd.as_ref() == Some(&cwd) && !taken.contains(&it.id) && prompt.as_ref().is_some_and(is_shown)
        });
        let Some((conversation, _, transcript)) = candidates.pop().filter(|_| candidates.is_empty()) else {
            return Ok(false);
        };
        self.is_in_doubt = false;
        if self.id.as_ref() == Some(&conversation.id) {
            return Ok(false);
        }
        (self.id, self.transcript, self.has_begun) = (Some(conversation.id), transcript, true);
        Ok(true)
    }
}

/// Agents wrap and indent a prompt when they show it.
fn squeezed(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace())
}
