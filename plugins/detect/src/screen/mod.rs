//! Turns a series of screens into a steady state.
//!
//! Invariant: the state changes only to what two looks, some time apart, both saw, with no other known state between
//! them. The exception is the start of work, which a half-drawn frame cannot fake and a short turn would hide.

mod judge;
mod layout;
mod motion;

use std::rc::Rc;

use crate::profile::Profile;
use crate::profile::format::Sign;
use crate::report::{Millis, Phase, State};
use judge::{Judge, Verdict};
use motion::Spinner;

/// Outlasts a frame that is drawn in several writes.
const SETTLE: Millis = 70;

/// The end of a turn sends a notice, and agents drop their spinner for a frame or two between steps.
const SETTLE_AT_REST: Millis = 140;

/// A screen that no rule knows is usually on its way to one that a rule does.
const SETTLE_UNKNOWN: Millis = 1_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Screen {
    pub rows: Vec<String>,
    pub title: String,
    pub cols: u16,
    pub cursor_row: u16,
    pub cursor_col: u16,
    pub cursor_visible: bool,
}

/// The settled reading of the screen.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    pub state: State,
    /// When the screen first showed it.
    pub since: Millis,
    verdict: Verdict,
}

impl Reading {
    pub fn is_weak(&self) -> bool {
        self.verdict.weak
    }

    /// Whether this is how a turn that ran to its end leaves the screen.
    pub fn suits_done(&self) -> bool {
        self.verdict.sign == Sign::Idle
    }

    pub fn summary(&self) -> Option<&String> {
        self.verdict.summary.as_ref()
    }

    pub fn evidence(&self) -> String {
        let Verdict { reason, quote, .. } = &self.verdict;
        let quote = quote.as_ref().map(|quote| format!(": “{quote}”")).unwrap_or_default();
        let turn = if self.state == State::Done { ", after a turn" } else { "" };
        format!("{reason}{quote}{turn}")
    }
}

#[derive(Clone, Copy, Debug)]
struct Candidate {
    sign: Sign,
    since: Millis,
    /// `None` once it has passed with no look that saw the sign again.
    due: Option<Millis>,
}

#[derive(Debug)]
pub(crate) struct ScreenReader {
    judge: Judge,
    last: Screen,
    changed_at: Millis,
    reading: Reading,
    candidate: Option<Candidate>,
    /// Since when nothing has been recognised.
    lost_since: Option<Millis>,
    expires: Option<Millis>,
    has_rested: bool,
    in_turn: bool,
}

impl ScreenReader {
    pub fn new(profile: Rc<Profile>) -> Self {
        Self {
            judge: Judge::new(profile),
            last: Screen::default(),
            changed_at: 0,
            reading: Reading {
                state: State::Unknown,
                since: 0,
                verdict: Verdict::unknown("the screen shows nothing yet"),
            },
            candidate: None,
            lost_since: None,
            expires: None,
            has_rested: false,
            in_turn: false,
        }
    }

    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    pub fn has_draft(&self) -> Option<bool> {
        self.judge.has_draft
    }

    pub fn line_break(&self) -> Option<usize> {
        self.judge.line_break
    }

    /// Whether the latest screen still shows the reading.
    pub fn is_steady(&self) -> bool {
        self.candidate.is_none() && self.lost_since.is_none()
    }

    pub fn changed_at(&self) -> Millis {
        self.changed_at
    }

    /// When to look again even if the screen has not changed.
    pub fn deadline(&self) -> Option<Millis> {
        let lost = self.lost_since.filter(|_| self.reading.state != State::Unknown).map(|since| since + SETTLE_UNKNOWN);
        [self.candidate.and_then(|candidate| candidate.due), lost, self.expires].into_iter().flatten().min()
    }

    /// Drops the reading at once, because the screen can no longer be followed.
    pub fn go_blind(&mut self, reason: &str) {
        self.reading = Reading { state: State::Unknown, since: self.changed_at, verdict: Verdict::unknown(reason) };
        (self.candidate, self.lost_since, self.expires) = (None, None, None);
        (self.last, self.judge.has_draft, self.judge.line_break) = Default::default();
    }

    /// Looks that keep step with a program's redrawing can all fall between its frames, and find the screen blank.
    pub fn note_drawing(&mut self, now: Millis) {
        if self.lost_since.is_some() && self.last.rows.iter().all(String::is_empty) {
            self.lost_since = Some(now);
        }
    }

    pub fn look(&mut self, mut screen: Screen, now: Millis) {
        for row in screen.rows.iter_mut().filter(|row| row.contains('\u{a0}')) {
            *row = row.replace('\u{a0}', " ");
        }
        let changed = screen != self.last;
        if !changed && self.deadline().is_none_or(|deadline| now < deadline) {
            return;
        }
        let verdict = self.judge.judge(&screen, now);
        if changed {
            (self.last, self.changed_at) = (screen, now);
        }
        self.expires = verdict.as_ref().and_then(|verdict| verdict.expires);
        match verdict {
            Some(verdict) if verdict.sign != Sign::Unknown => self.recognised(verdict, now),
            Some(verdict) => self.lost(verdict, now),
            None => self.lost(Verdict::unknown("the screen is blank"), now),
        }
    }

    fn lost(&mut self, verdict: Verdict, now: Millis) {
        let since = *self.lost_since.get_or_insert(now);
        if let Some(candidate) = &mut self.candidate {
            candidate.due.take_if(|due| now >= *due);
        }
        if self.reading.state == State::Unknown || now >= since + SETTLE_UNKNOWN {
            self.reading = Reading { state: State::Unknown, since, verdict };
        }
        if now >= since + SETTLE_UNKNOWN {
            self.candidate = None;
        }
    }

    fn recognised(&mut self, verdict: Verdict, now: Millis) {
        self.lost_since = None;
        let (sign, shown) = (verdict.sign, &mut self.reading.verdict);
        if sign == shown.sign {
            self.candidate = None;
            if verdict.reason != shown.reason || (verdict.summary.is_some() && verdict.summary != shown.summary) {
                *shown = verdict;
            }
            return;
        }
        let since = self.candidate.filter(|candidate| candidate.sign == sign).map_or(now, |candidate| candidate.since);
        let due = since
            + match sign {
                Sign::Working if self.reading.state.phase() != Some(Phase::Blocked) => 0,
                Sign::Working | Sign::NeedsApproval | Sign::NeedsInput | Sign::Menu => SETTLE,
                Sign::Idle if self.reading.state == State::Unknown => Spinner::DOUBT,
                Sign::Idle | Sign::Interrupted | Sign::Error | Sign::Unknown => SETTLE_AT_REST,
            };
        self.candidate = (now < due).then_some(Candidate { sign, since, due: Some(due) });
        if self.candidate.is_none() {
            self.reading = Reading { state: self.follow_turn(sign), since, verdict };
        }
    }

    fn follow_turn(&mut self, sign: Sign) -> State {
        let (state, in_turn) = match sign {
            Sign::Working => (State::Working, true),
            // A turn can reach its first dialog between two looks. One before the first prompt is start-up.
            Sign::NeedsApproval => (State::NeedsApproval, self.in_turn || self.has_rested),
            Sign::NeedsInput => (State::NeedsInput, self.in_turn || self.has_rested),
            Sign::Menu => (State::NeedsInput, self.in_turn),
            Sign::Unknown => (State::Unknown, self.in_turn),
            Sign::Idle if self.in_turn => (State::Done, false),
            Sign::Idle | Sign::Interrupted => (State::Idle, false),
            Sign::Error => (State::Error, false),
        };
        self.in_turn = in_turn;
        self.has_rested |= state.phase() == Some(Phase::Resting);
        state
    }
}
