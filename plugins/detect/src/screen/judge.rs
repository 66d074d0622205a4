//! Applies an agent's rules to one screen. The first rule that matches decides, and no match is `unknown`.

use std::rc::Rc;

use super::Screen;
use super::layout::Layout;
use super::motion::{Animation, Spin, Spinner};
use crate::profile::Profile;
use crate::profile::format::{Region, Rule, Sign};
use crate::report::{Millis, one_line};

/// A dialog's question is above its options, which is further up than the rule's own rows.
const SUMMARY_ROWS: usize = 40;

/// What one screen shows.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub sign: Sign,
    pub weak: bool,
    pub summary: Option<String>,
    /// Names the rule. Unlike `quote`, it stays the same while a spinner turns.
    pub reason: String,
    pub quote: Option<String>,
    /// When to judge again even if the screen has not changed.
    pub expires: Option<Millis>,
}

impl Verdict {
    pub fn unknown(reason: &str) -> Self {
        Self { sign: Sign::Unknown, weak: false, summary: None, reason: reason.to_owned(), quote: None, expires: None }
    }
}

#[derive(Debug)]
pub struct Judge {
    profile: Rc<Profile>,
    /// One for each rule.
    memories: Vec<Memory>,
    spinner: Spinner,
    /// Whether the latest screen shows a draft, if that can be told.
    pub has_draft: Option<bool>,
    /// See [`Layout::line_break`].
    pub line_break: Option<usize>,
}

/// What one rule has seen. From one frame to the next, most regions stay as they were.
#[derive(Debug, Default)]
struct Memory {
    animation: Animation,
    matched: Remembered,
    summary: Remembered,
}

/// The latest text, and what was found in it.
#[derive(Debug, Default)]
struct Remembered(Option<(String, Option<String>)>);

impl Remembered {
    fn or_find(&mut self, rows: Option<Vec<&str>>, find: impl FnOnce(&str) -> Option<String>) -> Option<String> {
        let text = rows?.join("\n");
        self.0.take_if(|(seen, _)| *seen != text);
        let (_, found) = self.0.get_or_insert_with(|| {
            let found = find(&text);
            (text, found)
        });
        found.clone()
    }
}

impl Judge {
    pub fn new(profile: Rc<Profile>) -> Self {
        let memories = profile.rules().rules.iter().map(|_| Memory::default()).collect();
        Self { profile, memories, spinner: Spinner::default(), has_draft: None, line_break: None }
    }

    /// `None` for a blank screen, which is a moment between two frames.
    pub fn judge(&mut self, screen: &Screen, now: Millis) -> Option<Verdict> {
        let rules = self.profile.rules();
        let layout = Layout::of(screen, rules);
        self.line_break = layout.line_break(screen, rules);
        self.has_draft = self.line_break.map(|_| true).or_else(|| layout.has_draft(screen));
        let mut winner = None;
        for ((origin, rule), memory) in rules.rules.iter().zip(&mut self.memories) {
            // A moving rule is followed even while it loses, so that it knows at once when it is needed.
            if (winner.is_some() && !rule.moving) || (layout.is_blank() && rule.region != Region::Title) {
                continue;
            }
            let matched = memory.matched.or_find(layout.rows(rule.region, rule.rows), |text| matched_text(rule, text));
            let expires = rule.moving.then(|| memory.animation.see(matched.as_deref(), now)).flatten();
            if let Some(matched) = matched.filter(|_| winner.is_none() && rule.moving == expires.is_some()) {
                winner = Some(Verdict {
                    sign: rule.state,
                    weak: rule.weak,
                    summary: memory.summary.or_find(layout.rows(rule.region, SUMMARY_ROWS), |text| summary(rule, text)),
                    reason: format!("{origin} rule `{}` matched {}", rule.id, rule.region.place()),
                    quote: one_line(&matched),
                    expires,
                });
            }
        }
        if layout.is_blank() {
            return winner;
        }
        let sign = winner.as_ref().map(|verdict| verdict.sign);
        if sign == Some(Sign::Working) {
            // What moved while a rule had the answer, such as a tool's timer, must not outlast that rule.
            self.spinner = Spinner::default();
        }
        let verdict = winner.unwrap_or_else(|| Verdict::unknown("no rule matches the screen"));
        let (None | Some(Sign::Idle), Some(status_rows)) = (sign, layout.rows(Region::AboveInput, Spinner::ROWS))
        else {
            return Some(verdict);
        };
        let spin = self.spinner.see(&status_rows, now);
        let moving = |sign, row: &str, expires| Verdict {
            sign,
            weak: true,
            quote: one_line(row),
            expires: Some(expires),
            ..Verdict::unknown("a row above the input box is moving")
        };
        Some(match (verdict.sign, spin) {
            (_, Spin::Confirmed { row, until }) => moving(Sign::Working, row, until),
            (Sign::Idle, Spin::Suspected { row }) => moving(Sign::Unknown, row, now + Spinner::DOUBT),
            _ => verdict,
        })
    }
}

/// The text that the rule's first pattern matched, if the whole rule does.
fn matched_text(rule: &Rule, text: &str) -> Option<String> {
    let (found, others) = match rule.all.0.split_first() {
        Some((first, others)) => (first.find(text)?, others),
        None => (text, &[][..]),
    };
    let holds = others.iter().all(|pattern| pattern.find(text).is_some());
    (holds && !rule.unless.0.iter().any(|pattern| pattern.find(text).is_some())).then(|| found.to_owned())
}

/// The groups of the lowest match of the first pattern that has one.
fn summary(rule: &Rule, text: &str) -> Option<String> {
    rule.summary.0.iter().find_map(|pattern| {
        let groups = pattern.last_captures(text)?;
        let parts: Vec<_> =
            groups.iter().skip(usize::from(groups.len() > 1)).flatten().map(|part| part.as_str()).collect();
        one_line(&parts.join(": "))
    })
}
