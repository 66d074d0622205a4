//! Follows one agent: screens, declarations, transcript entries and the time go in, and a report for each source comes out.
//!
//! The host believes a declared state before the screen. So a declaration that the screen has overtaken is reported
//! as `unknown`, with the reason, until the program declares again. A transcript is written late, so it gives way
//! whenever the screen disagrees. No I/O happens here and no clock is read.

use std::rc::Rc;

use lockpane_transcripts::{Stage, Turn};

use crate::declared::Declarations;
use crate::declared::hooks::Hook;
use crate::profile::{Catalog, Profile};
use crate::report::{Millis, Phase, Report, Source, State};
use crate::screen::{Reading, Screen, ScreenReader};

/// Once the screen has moved on from a declared state, how long the program has to say so itself.
const GRACE: Millis = 200;

/// How long a declaration holds against a screen that never showed it, or that shows only a weak sign.
const PATIENCE: Millis = 3_000;

/// For a program that declares a state and no name.
const UNNAMED: &str = "agent";

/// A report to send, or with `None`, to withdraw.
pub type Update = (Source, Option<Report>);

#[derive(Debug)]
pub struct Watch {
    /// Found among the processes, or else named by a declaration, as over ssh.
    profile: Option<Rc<Profile>>,
    by_process: bool,
    reader: Option<ScreenReader>,
    declarations: Declarations,
    standing: Standing,
    /// What the transcript says, before the screen has had its say.
    written: Option<(Report, Standing)>,
    /// By source.
    sent: [Option<Report>; 3],
}

/// How the latest declaration, or entry in the transcript, has fared against the screen.
#[derive(Clone, Copy, Debug, Default)]
struct Standing {
    at: Millis,
    was_shown: bool,
    overtaken_by: Option<State>,
    /// Two short turns can send `done` twice with nothing between, and the second is news.
    is_unsent: bool,
}

impl Watch {
    /// Takes the agent that was found among the pane's processes, if one was.
    pub fn new(profile: Option<Rc<Profile>>) -> Self {
        Self {
            by_process: profile.is_some(),
            reader: profile.clone().map(ScreenReader::new),
            profile,
            declarations: Declarations::default(),
            standing: Standing::default(),
            written: None,
            sent: Default::default(),
        }
    }

    /// The agent that was found among the pane's processes.
    pub fn process(&self) -> Option<&Profile> {
        self.profile.as_deref().filter(|_| self.by_process)
    }

    /// Whether there is an agent to report on.
    pub fn has_agent(&self) -> bool {
        self.by_process || self.declarations.has_spoken() && self.declarations.claim().is_some()
    }

    pub fn reads_screen(&self) -> bool {
        self.reader.is_some()
    }

    /// Moves to the agent as `catalog` describes it. Unless its rules have changed, nothing is forgotten.
    pub fn reidentify(&mut self, catalog: &Catalog, process: Option<Rc<Profile>>) {
        self.by_process = process.is_some();
        let profile = process.or_else(|| catalog.named(self.declarations.claim()?.app.as_ref()?));
        if !matches!((&profile, &self.profile), (Some(new), Some(old)) if new.reads_like(old)) {
            self.reader = profile.clone().map(ScreenReader::new);
            self.profile = profile;
        }
    }

    pub fn hear(&mut self, catalog: &Catalog, code: u32, payload: &str, at: Millis) {
        if self.declarations.hear(code, payload) {
            self.renew_standing(at);
            if !self.by_process {
                self.reidentify(catalog, None);
            }
        }
    }

    /// One from an agent that this one has started is not about this one.
    pub(crate) fn hear_hook(&mut self, hook: &Hook, at: Millis) {
        if hook.agent == self.agent() && self.declarations.hear_hook(hook) {
            self.renew_standing(at);
        }
    }

    fn renew_standing(&mut self, at: Millis) {
        let is_unsent = self.declarations.claim().is_some_and(|claim| claim.state == State::Done);
        self.standing = Standing { at, is_unsent, ..Standing::default() };
    }

    /// The transcript at `path` has a new entry.
    pub(crate) fn hear_transcript(&mut self, Turn { stage, text }: &Turn, path: &str, at: Millis) {
        let (state, what) = match stage {
            Stage::Prompted => (State::Working, "a prompt"),
            Stage::Working => (State::Working, "a step of a turn"),
            Stage::AsksPermission => (State::NeedsApproval, "a request for permission"),
            Stage::Finished => (State::Done, "an answer"),
            Stage::Interrupted => (State::Idle, "an interruption"),
            Stage::Failed => (State::Error, "an error"),
        };
        let report =
            Report { agent: self.agent(), state, summary: text.clone(), evidence: format!("{path} ends in {what}") };
        self.written = Some((report, Standing { at, ..Standing::default() }));
    }

    /// The transcript says nothing, for this reason.
    pub(crate) fn lose_transcript(&mut self, reason: &str) {
        self.written = Some((self.unknown(reason.to_owned()), Standing::default()));
    }

    /// The id that the agent last gave its conversation.
    pub(crate) fn conversation(&self) -> Option<&str> {
        self.declarations.conversation()
    }

    /// Whether the conversation held nothing when it was named.
    pub(crate) fn began_blank(&self) -> bool {
        self.conversation().is_some_and(|id| self.declarations.was_announced_as_new(id))
    }

    /// Of the reports that have been sent, the one that the host picks.
    pub fn winner(&self) -> Option<(Source, &Report)> {
        let sent = Source::ALL.into_iter().filter_map(|source| Some((source, self.sent[source as usize].as_ref()?)));
        sent.min_by_key(|(_, report)| report.state == State::Unknown)
    }

    /// Whether a turn is under way, or has just ended. A dialog may be one from start-up, so it does not count.
    pub(crate) fn has_turn(&self) -> bool {
        self.winner().is_some_and(|(_, report)| matches!(report.state, State::Working | State::Done))
    }

    pub(crate) fn phase(&self) -> Option<Phase> {
        self.winner()?.1.state.phase()
    }

    /// Hears the sequences that were sent while nobody listened, oldest first, each with its time. Those that have
    /// been heard already change nothing.
    pub fn catch_up<'a>(&mut self, catalog: &Catalog, sequences: impl IntoIterator<Item = (u32, &'a str, Millis)>) {
        let before = (self.declarations.claim().cloned(), self.standing);
        for (code, payload, at) in sequences {
            self.hear(catalog, code, payload, at);
        }
        if self.declarations.claim() == before.0.as_ref() && self.standing.at <= before.1.at + GRACE {
            self.standing = before.1;
        }
    }

    /// The terminal was reset, which ends everything that was declared on it.
    pub fn forget_declarations(&mut self) {
        self.declarations = Declarations::default();
    }

    /// Call it when the screen changes, and at the [`deadline`](Self::deadline).
    pub fn look(&mut self, screen: Screen, now: Millis) {
        if let Some(reader) = &mut self.reader {
            reader.look(screen, now);
        }
    }

    /// Whether the screen shows unsent text in the input box, if that can be told.
    pub fn has_draft(&self) -> Option<bool> {
        self.reader.as_ref()?.has_draft()
    }

    /// The draft's length in rows, if it ends in a line break.
    pub fn line_break(&self) -> Option<usize> {
        self.reader.as_ref()?.line_break()
    }

    /// The program has drawn since the last look, even if the screen is now as it was.
    pub fn note_drawing(&mut self, now: Millis) {
        if let Some(reader) = &mut self.reader {
            reader.note_drawing(now);
        }
    }

    /// The screen cannot be followed, for this reason.
    pub fn go_blind(&mut self, reason: &str) {
        if let Some(reader) = &mut self.reader {
            reader.go_blind(reason);
        }
    }

    /// When time alone could change a report. `None` for an agent at rest.
    pub fn deadline(&self) -> Option<Millis> {
        [self.reader.as_ref()?.deadline(), self.overtaken_at(), self.ending_shown_by()].into_iter().flatten().min()
    }

    /// What has changed since the last call.
    pub fn updates(&mut self, now: Millis) -> Vec<Update> {
        if let (Some(reader), Some(claim)) = (&self.reader, self.declarations.claim()) {
            let shown = reader.reading().state;
            self.standing.was_shown |= reader.is_steady() && shown.phase() == claim.state.phase();
            if self.overtaken_at().is_some_and(|at| now >= at) {
                self.standing.overtaken_by = Some(shown);
            }
        }
        let shown = self.known_reading().map(|reading| reading.state);
        if let (Some(shown), Some((report, standing))) = (shown, &mut self.written) {
            match shown.phase() == report.state.phase() {
                true => standing.was_shown = true,
                false if standing.was_shown => standing.overtaken_by = Some(shown),
                false => {}
            }
        }
        let is_unsent = std::mem::take(&mut self.standing.is_unsent);
        // The weakest goes first, so that it is there to take over from one that has lapsed.
        let reports = [
            (Source::Screen, self.screen_report()),
            (Source::Transcript, self.transcript_report()),
            (Source::Declared, self.declared_report(now)),
        ];
        let is_news = |(source, report): &Update| {
            let sent = std::mem::replace(&mut self.sent[*source as usize], report.clone());
            sent != *report || is_unsent && *source == Source::Declared
        };
        reports.into_iter().filter(is_news).collect()
    }

    /// When the screen, if it stays as it is, overtakes the declaration.
    fn overtaken_at(&self) -> Option<Millis> {
        let (reader, claim, standing) = (self.reader.as_ref()?, self.declarations.claim()?, &self.standing);
        let reading = reader.reading();
        let (shown, declared) = (reading.state.phase()?, claim.state.phase()?);
        if shown == declared
            || standing.overtaken_by.is_some()
            || !reader.is_steady()
            || reader.changed_at() < standing.at
        {
            return None;
        }
        let since = reading.since.max(standing.at);
        Some(match (reading.is_weak() && declared != Phase::Blocked, standing.was_shown) {
            (true, _) => reader.changed_at() + PATIENCE,
            (false, true) => since + GRACE,
            (false, false) => since + PATIENCE,
        })
    }

    /// Whether it has declared `idle`, as it does however a turn ends.
    fn is_vague(&self) -> bool {
        self.declarations.claim().is_some_and(|claim| claim.state == State::Idle)
            && self.profile.as_ref().is_some_and(|it| it.rules().declares_done == Some(false))
    }

    /// When the screen has had time to show how such a turn ended. Until then it may still show what came before.
    fn ending_shown_by(&self) -> Option<Millis> {
        let was_working = self.sent[Source::Declared as usize].as_ref()?.state == State::Working;
        (was_working && self.is_vague()).then(|| self.standing.at + GRACE)
    }

    fn agent(&self) -> String {
        let declared = || self.declarations.claim()?.app.as_deref();
        self.profile.as_ref().map(|profile| profile.name.as_str()).or_else(declared).unwrap_or(UNNAMED).to_owned()
    }

    fn known_reading(&self) -> Option<&Reading> {
        self.reader.as_ref().map(ScreenReader::reading).filter(|reading| reading.state != State::Unknown)
    }

    fn unknown(&self, evidence: String) -> Report {
        Report { agent: self.agent(), state: State::Unknown, summary: None, evidence }
    }

    fn stale(&self, evidence: &str, shown: State) -> Report {
        self.unknown(format!("{evidence}, which is stale: the screen went on to {}", shown.name()))
    }

    fn declared_report(&self, now: Millis) -> Option<Report> {
        if self.ending_shown_by().is_some_and(|at| now < at) {
            return self.sent[Source::Declared as usize].clone();
        }
        let (claim, reading) = (self.declarations.claim()?, self.known_reading());
        // An agent says that a turn is over however it ended, and its hook says so before the answer is drawn.
        let knows_better = |reading: &Reading| {
            claim.state == State::Done
                && (reading.state == State::Error || self.declarations.is_from_hook() && !reading.suits_done())
        };
        Some(match (self.standing.overtaken_by, reading) {
            (Some(shown), _) => self.stale(&claim.evidence, shown),
            (None, Some(reading)) if claim.tentative || self.is_vague() || knows_better(reading) => {
                self.unknown(format!("{}, and the screen says more", claim.evidence))
            }
            _ => {
                // Some agents declare that they are blocked and leave the question to the screen.
                let shown =
                    reading.filter(|reading| reading.state == claim.state).and_then(|reading| reading.summary());
                let says_less = self.profile.as_ref().is_some_and(|it| it.rules().declares_summary == Some(false));
                let summary = shown.filter(|_| says_less).or(claim.summary.as_ref()).or(shown);
                let (mut summary, mut evidence) = (summary.cloned(), claim.evidence.clone());
                // To the host, `done` sent again is another turn, so nothing that comes later is added to it.
                if claim.state != State::Done {
                    summary =
                        summary.or_else(|| self.transcript_report().filter(|it| it.state == claim.state)?.summary);
                    evidence.extend(self.declarations.outranked_hook().map(|hook| format!("; {}", hook.evidence)));
                }
                Report { agent: self.agent(), state: claim.state, summary, evidence }
            }
        })
    }

    fn transcript_report(&self) -> Option<Report> {
        let (report, standing) = self.written.as_ref()?;
        let agrees = |reading: &Reading| match report.state {
            State::Unknown => true,
            State::Done => reading.suits_done(),
            State::Idle => matches!(reading.state, State::Idle | State::Done),
            State::Error => reading.state.phase() == Some(Phase::Resting),
            state => state == reading.state,
        };
        Some(match (standing.overtaken_by, self.known_reading()) {
            (Some(shown), _) => self.stale(&report.evidence, shown),
            (None, Some(reading)) if !agrees(reading) => {
                self.unknown(format!("{}, but the screen shows {}", report.evidence, reading.state.name()))
            }
            (None, reading) => {
                let shown = reading.filter(|reading| reading.state == report.state).and_then(Reading::summary);
                Report { summary: shown.or(report.summary.as_ref()).cloned(), ..report.clone() }
            }
        })
    }

    fn screen_report(&self) -> Option<Report> {
        let reading = self.reader.as_ref()?.reading();
        let mut evidence = reading.evidence();
        if self.profile.as_ref()?.is_untested() {
            evidence.push_str(" (untested agent: generic rules only)");
        }
        Some(Report { agent: self.agent(), state: reading.state, summary: reading.summary().cloned(), evidence })
    }
}

#[cfg(test)]
mod tests;
