//! What the agent in a pane is doing: the reports that have come in, and the host's pick among them.
//!
//! The host does not know how any agent shows its state. It only ranks what it is told.

pub mod liveness;
pub mod reports;
pub mod resume;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::Resume;
use lockpane_base::deserialize_by_name;

/// A plugin's new instance gets this long to repeat a report of the last server's before other reports outrank it.
const INHERITED_FRESHNESS: Duration = Duration::from_secs(10);

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Display, EnumString, IntoStaticStr, VariantNames, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum State {
    NeedsApproval,
    NeedsInput,
    Error,
    Done,
    Working,
    Idle,
    Unknown,
}

impl State {
    pub fn is_blocked(self) -> bool {
        matches!(self, Self::NeedsApproval | Self::NeedsInput)
    }
}

deserialize_by_name!(State);

/// Strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Source {
    Declared,
    Transcript,
    Screen,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub agent: String,
    pub state: State,
    pub source: Source,
    pub summary: Option<String>,
    pub evidence: String,
    /// After this long it ranks below every fresh report.
    pub fresh_for: Option<Duration>,
}

/// A report as the host holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Filed {
    /// The plugin that made it, or `None` for a report over the socket.
    pub plugin: Option<String>,
    pub report: Report,
    #[serde(with = "crate::persist::wall_clock")]
    pub at: Instant,
}

impl Filed {
    pub fn is_stale(&self, now: Instant) -> bool {
        self.stale_at().is_some_and(|stale_at| stale_at <= now)
    }

    fn stale_at(&self) -> Option<Instant> {
        self.at.checked_add(self.report.fresh_for?)
    }
}

/// The agent's state, as the host has picked it from the reports.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    pub name: String,
    pub state: State,
    pub source: Source,
    pub summary: Option<String>,
    /// When `state` began.
    pub since: SystemTime,
}

/// How a part of a badge is coloured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tone {
    Plain,
    Good,
    Busy,
    Warning,
    Bad,
}

pub type Badge = Vec<(String, Tone)>;

/// Makes the parts safe to draw, leaves out the empty ones, and cuts the whole after `room` characters.
pub(crate) fn fit_badge(parts: Badge, mut room: usize) -> Badge {
    let fitted = parts.into_iter().map_while(|(text, tone)| {
        let text = (room > 0).then(|| lockpane_base::text::label(&text, room))?;
        room = room.saturating_sub(text.chars().count());
        Some((text, tone))
    });
    fitted.filter(|(text, _)| !text.is_empty()).collect()
}

/// A plugin's own wording for the agent's row, which applies to one state only.
#[derive(Debug, Clone)]
struct Rewording {
    plugin: String,
    state: State,
    text: String,
}

impl Rewording {
    fn holds_for(&self, state: State) -> bool {
        !state.is_blocked() && (self.state == state || (self.state, state) == (State::Done, State::Idle))
    }
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    reports: Vec<Filed>,
    agent: Option<Agent>,
    /// The last known state of a winning report, before `done` is held or cleared. It outlasts a plugin's restart.
    reported: Option<State>,
    /// The last pick that had a known state.
    known: Option<Agent>,
    /// Every report has been withdrawn since that pick.
    has_lapsed: bool,
    /// A prompt has been entered, and the state has not moved since.
    awaits_turn: bool,
    /// The name of this occupant's agent, and that of the previous occupant's.
    names: [Option<String>; 2],
    #[serde(skip)]
    pub(crate) drew_at: Option<Instant>,
    /// When its process was last found not to be stopped.
    #[serde(skip)]
    pub(crate) unstopped_at: std::cell::Cell<Option<Instant>>,
    /// A turn has finished, and the person has not been to the pane since.
    unseen: bool,
    /// The badges are keyed by plugin name.
    #[serde(rename = "badges_in_parts")]
    pub(crate) badges: BTreeMap<String, Badge>,
    /// The plugin through which the occupant sends its actions to the gate.
    pub(crate) gated_by: Option<String>,
    /// This action of the occupant's is waiting in the gate's queue.
    #[serde(skip)]
    pub(crate) held_for: Option<String>,
    #[serde(skip)]
    rewording: Option<Rewording>,
    pub(crate) resume: Option<Resume>,
    /// Something went wrong for the agent, and the person has not been to the pane since.
    pub(crate) alert: Option<String>,
    /// Agents that have left the terminal and not ended, as after Ctrl-Z. The latest is last.
    stopped: Vec<Stopped>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Stopped {
    group: u32,
    resume: Option<Resume>,
    gated_by: Option<String>,
}

impl Status {
    pub fn agent(&self) -> Option<&Agent> {
        self.agent.as_ref()
    }

    /// The winning report comes first.
    pub fn reports(&self) -> &[Filed] {
        &self.reports
    }

    /// The texts are keyed by plugin name.
    pub fn badge_texts(&self) -> BTreeMap<&str, String> {
        let text = |badge: &Badge| badge.iter().map(|(text, _)| text.as_str()).collect::<Vec<_>>().join(" ");
        self.badges.iter().map(|(plugin, badge)| (plugin.as_str(), text(badge))).collect()
    }

    pub fn badges(&self) -> impl Iterator<Item = &Badge> {
        self.badges.values()
    }

    pub(crate) fn former_agent(&self) -> Option<&str> {
        self.names[1].as_deref()
    }

    pub fn resume(&self) -> Option<&Resume> {
        self.resume.as_ref()
    }

    pub fn alert(&self) -> Option<&str> {
        self.alert.as_deref()
    }

    pub(crate) fn stopped_resume(&self) -> Option<&Resume> {
        self.stopped.iter().rev().find_map(|job| job.resume.as_ref())
    }

    /// Keeps what is known of the job that is leaving, in case it is continued.
    pub(crate) fn set_aside(&mut self, group: u32) {
        if self.resume.is_some() || self.is_gated() {
            self.stopped.push(Stopped { group, resume: self.resume.take(), gated_by: self.gated_by.take() });
        }
    }

    pub(crate) fn take_up(&mut self, group: Option<u32>) {
        if let Some(job) = self.stopped.extract_if(.., |job| Some(job.group) == group).last() {
            (self.resume, self.gated_by) = (job.resume, job.gated_by);
        }
    }

    /// Returns whether any had ended.
    pub(crate) fn forget_ended(&mut self, has_ended: impl Fn(u32) -> bool) -> bool {
        self.stopped.extract_if(.., |job| has_ended(job.group)).count() > 0
    }

    /// Lists the plugins that have put something in this status.
    pub fn plugins(&self) -> impl Iterator<Item = &str> {
        let reporters = self.reports.iter().filter_map(|filed| filed.plugin.as_ref());
        reporters.chain(self.badges.keys()).chain(&self.gated_by).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// Prepares the status for a new server. The plugin instances that would have withdrawn its reports have gone.
    pub(crate) fn inherited(mut self) -> Self {
        for filed in self.reports.iter_mut().filter(|filed| filed.plugin.is_some()) {
            filed.report.fresh_for.get_or_insert(filed.at.elapsed() + INHERITED_FRESHNESS);
        }
        self.drew_at = Some(Instant::now());
        self
    }

    pub fn is_gated(&self) -> bool {
        self.gated_by.is_some()
    }

    /// After this call, a turn that is too short to show as `working` is taken to end when `done` is reported again.
    pub(crate) fn await_turn(&mut self) {
        self.awaits_turn = true;
    }

    pub(crate) fn file(&mut self, filed: Filed) {
        let is_declared = self.agent.as_ref().is_some_and(|agent| agent.source == Source::Declared);
        if is_declared
            && (filed.report.source, filed.report.state) == (Source::Declared, State::Done)
            && std::mem::take(&mut self.awaits_turn)
        {
            self.unseen = true;
        }
        self.reports.retain(|old| old.plugin != filed.plugin || old.report.source != filed.report.source);
        self.reports.push(filed);
    }

    pub(crate) fn reword(&mut self, plugin: &str, text: Option<String>) {
        match self.agent.as_ref().zip(text) {
            Some((agent, text)) => self.rewording = Some(Rewording { plugin: plugin.into(), state: agent.state, text }),
            None => drop(self.rewording.take_if(|words| words.plugin == plugin)),
        }
    }

    pub(crate) fn withdraw(&mut self, plugin: Option<&str>, source: Option<Source>) {
        if let (Some(plugin), None) = (plugin, source) {
            self.reword(plugin, None);
        }
        self.reports.retain(|old| old.plugin.as_deref() != plugin || source.is_some_and(|s| s != old.report.source));
        if plugin.is_none() && self.reports.is_empty() {
            self.forget_turn();
        }
    }

    /// Reports are about one occupant. Badges are about the pane, and stay.
    pub(crate) fn forget_occupant(&mut self) {
        self.reports.clear();
        self.forget_turn();
        self.names = [None, self.names[0].take()];
        self.drew_at = Some(Instant::now());
        (self.gated_by, self.resume, self.rewording) = (None, None, None);
    }

    fn forget_turn(&mut self) {
        (self.reported, self.known, self.unseen, self.awaits_turn) = (None, None, false, false);
    }

    pub(crate) fn is_unseen(&self) -> bool {
        self.unseen || self.alert.is_some()
    }

    pub(crate) fn mark_seen(&mut self) {
        self.unseen = false;
    }

    /// When a report next goes stale, which may change the pick.
    pub(crate) fn next_expiry(&self, now: Instant) -> Option<Instant> {
        self.reports.iter().filter_map(Filed::stale_at).filter(|&at| at > now).min()
    }

    pub(crate) fn pick(&mut self, now: Instant) {
        self.reports.sort_by_key(|filed| {
            (filed.report.state == State::Unknown, filed.is_stale(now), filed.report.source, Reverse(filed.at))
        });
        let winner = self.reports.first().map(|filed| filed.report.clone());
        self.has_lapsed |= winner.is_none();
        self.agent = winner.map(|report| {
            self.follow_turn(&report);
            let state = match report.state {
                _ if self.held_for.is_some() => State::NeedsApproval,
                State::Done | State::Idle if self.unseen => State::Done,
                State::Done => State::Idle,
                state => state,
            };
            let unchanged = self.agent.iter().chain(&self.known).find(|agent| agent.state == state);
            let since = unchanged.map_or_else(SystemTime::now, |agent| agent.since);
            self.rewording.take_if(|words| !words.holds_for(state));
            let reworded = self.rewording.as_ref().map(|words| words.text.clone());
            let alert = self.alert.clone().filter(|_| matches!(state, State::Done | State::Idle));
            let summary = self.held_for.clone().or(alert).or(reworded).or(report.summary);
            Agent { name: report.agent, state, source: report.source, summary, since }
        });
        if let Some(agent) = &self.agent {
            self.names[0] = Some(agent.name.clone());
            self.known = Some(agent).filter(|agent| agent.state != State::Unknown).cloned().or(self.known.take());
        }
        self.note_turn_in_resume();
    }

    pub(crate) fn note_turn_in_resume(&mut self) {
        if let Some((resume, known)) = self.resume.as_mut().zip(self.known.as_ref()) {
            resume.is_mid_turn = known.state == State::Working || known.state.is_blocked();
        }
    }

    /// Decides whether the winning report is news of a finished turn.
    fn follow_turn(&mut self, winner: &Report) {
        if winner.state == State::Unknown {
            return;
        }
        if self.known.as_ref().is_some_and(|known| known.name != winner.agent) {
            self.forget_turn();
        }
        let has_lapsed = std::mem::take(&mut self.has_lapsed);
        match (self.reported.replace(winner.state), winner.state) {
            // The turn was too short to show as `working`, unless a weaker source or a new instance has merely taken
            // over.
            (Some(State::Idle), State::Done) => {
                self.unseen |= !has_lapsed && self.known.as_ref().is_some_and(|known| known.source >= winner.source);
            }
            (Some(State::Done), State::Done) | (_, State::Idle) => {}
            (_, state) => (self.unseen, self.awaits_turn) = (state == State::Done, false),
        }
        self.awaits_turn &= !self.unseen;
    }
}

#[cfg(test)]
mod tests {
    use super::Source::*;
    use super::State::*;
    use super::*;

    fn file(status: &mut Status, at: Instant, source: Source, state: State, fresh_ms: Option<u64>) -> State {
        let fresh_for = fresh_ms.map(Duration::from_millis);
        let report = Report { agent: "a".into(), state, source, summary: None, evidence: String::new(), fresh_for };
        status.file(Filed { plugin: Some("p".into()), report, at });
        shown(status, at)
    }

    fn shown(status: &mut Status, now: Instant) -> State {
        status.pick(now);
        status.agent().unwrap().state
    }

    #[test]
    fn a_declared_state_beats_the_screen_until_it_goes_stale() {
        let (mut status, now) = (Status::default(), Instant::now());
        file(&mut status, now, Declared, Working, Some(500));
        assert_eq!(file(&mut status, now, Screen, Idle, None), Working);
        let expiry = status.next_expiry(now).unwrap();
        assert_eq!(shown(&mut status, expiry), Idle);
        assert_eq!(file(&mut status, expiry, Screen, Unknown, None), Working, "stale still beats unknown");
    }

    #[test]
    fn done_stays_until_it_is_seen() {
        let (mut status, now) = (Status::default(), Instant::now());
        file(&mut status, now, Declared, Working, None);
        assert_eq!(file(&mut status, now, Declared, Done, None), Done);
        assert_eq!(file(&mut status, now, Declared, Idle, None), Done);
        status.mark_seen();
        assert_eq!(shown(&mut status, now), Idle);
        assert_eq!(file(&mut status, now, Declared, Done, None), Done, "a turn too short to show as working");
        status.mark_seen();
        assert_eq!(file(&mut status, now, Declared, Done, None), Idle, "the same report again");
    }

    #[test]
    fn a_plugins_restart_neither_brings_back_a_done_that_was_seen_nor_loses_one_that_was_not() {
        for (is_seen, after, expected) in [(true, Done, Idle), (false, Done, Done), (false, Idle, Done)] {
            let (mut status, now) = (Status::default(), Instant::now());
            file(&mut status, now, Declared, Done, None);
            if is_seen {
                status.mark_seen();
            }
            status.withdraw(Some("p"), None);
            status.pick(now);
            file(&mut status, now, Screen, Unknown, None);
            assert_eq!(file(&mut status, now, Declared, after, None), expected);
        }
    }

    #[test]
    fn a_plugins_words_last_for_one_state_and_never_hide_a_question() {
        let (mut status, now) = (Status::default(), Instant::now());
        let mut shown_after = |before, after| {
            file(&mut status, now, Declared, before, None);
            status.reword("other", Some("words".into()));
            status.mark_seen();
            file(&mut status, now, Declared, after, None);
            status.agent().unwrap().summary.is_some()
        };
        assert!(shown_after(Working, Working) && shown_after(Done, Idle));
        assert!(!shown_after(Working, Done) && !shown_after(NeedsApproval, NeedsApproval));
    }

    #[test]
    fn a_weaker_source_taking_over_does_not_finish_the_turn_again() {
        let (mut status, now) = (Status::default(), Instant::now());
        file(&mut status, now, Declared, Idle, None);
        file(&mut status, now, Screen, Done, None);
        status.withdraw(Some("p"), Some(Declared));
        assert_eq!(shown(&mut status, now), Idle);
    }
}
