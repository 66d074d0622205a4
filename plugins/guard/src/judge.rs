//! Puts acts to the rules, and keeps what they find.
//!
//! Invariants: the strictest finding stands. An allow rule only holds back the floor, and only from the one command
//! or path that it names. Of a file on disk, a reason gives the name and the path at fault, and nothing else.

use crate::facts::Facts;
use crate::place::Place;
use crate::rules::{Access, Act, Rule, Verdict};
use crate::unknown;

/// Keeps the reason to a line or two. The person is shown the whole command beside it.
const MAX_DETAIL_CHARS: usize = 160;

/// This rule only guesses from a verb, so any other that is as strict gives the better reason.
const GUESSING_RULE: &str = "deleting-subcommand";

/// This rule goes by a file's name alone, so it gives way when the file's values are seen not to be shown.
pub const KEY_FILE_RULE: &str = "read-key-file";

/// A verdict and its grounds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub verdict: Verdict,
    pub rule: String,
    pub reason: String,
    /// Whether undo could take back the harm. It is `None` if there is no harm, or if that is not known.
    pub recoverable: Option<bool>,
}

/// What a reason says after the rule's own words.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    /// Words of a command or a statement.
    Words(&'a str),
    Path(&'a str),
    /// A path that is lost, and why undo could not bring it back.
    Lost(&'a str, &'a str),
}

pub struct Judge<'a> {
    floor: &'a [Rule],
    /// The person's and the repository's.
    added: &'a [&'a Rule],
    facts: &'a Facts,
    finding: Option<Finding>,
    /// The floor has found harm that no snapshot covers.
    has_lasting_harm: bool,
    /// An allow rule names the command in hand.
    pub is_excused: bool,
    /// The file on disk that the command in hand was read from.
    pub script: Option<String>,
    /// The command in hand reads a key file without showing its values.
    pub is_key_unshown: bool,
    /// The command in hand runs in an unattended agent's sandbox. This says whether that has a git folder of its own.
    pub in_sandbox: Option<bool>,
    /// What `finding` and `has_lasting_harm` were before the last objection, while that can still be withdrawn.
    before_last: Option<(Option<Finding>, bool)>,
}

impl<'a> Judge<'a> {
    pub fn new(floor: &'a [Rule], added: &'a [&'a Rule], facts: &'a Facts) -> Self {
        Self {
            floor,
            added,
            facts,
            finding: None,
            has_lasting_harm: false,
            is_excused: false,
            script: None,
            is_key_unshown: false,
            in_sandbox: None,
            before_last: None,
        }
    }

    pub fn finding(&self) -> Option<Finding> {
        self.finding.clone().map(|finding| Finding { recoverable: self.has_lasting_harm.then_some(false), ..finding })
    }

    /// Puts an act to the added rules, and returns whether one allows it.
    pub fn ask_added(&mut self, act: Act, place: &Place, detail: Detail) -> bool {
        let mut is_allowed = false;
        for rule in self.added.iter().filter(|rule| rule.covers(act, place)) {
            is_allowed |= rule.verdict == Verdict::Allow;
            self.note(rule, detail);
        }
        is_allowed
    }

    /// The first of the floor's rules that objects, other than those that a look at the disk has answered.
    pub fn objection(&self, act: Act, place: &Place, answered: &[&str]) -> Option<&'a Rule> {
        let applies = |rule: &Rule| !answered.contains(&rule.id.as_str()) && !self.is_left_out(&rule.id);
        self.floor.iter().find(|rule| rule.covers(act, place) && applies(rule))
    }

    /// Records the floor's objection to an act.
    pub fn object(&mut self, rule: &Rule, act: Act, place: &Place, detail: Detail) {
        if self.in_sandbox.is_some() && self.is_left_out(&rule.id) {
            return;
        }
        let is_in_snapshot = matches!(act, Act::File(Access::Write, path)
            if place.is_in_project(path) && !path.contains("/.git/"));
        self.has_lasting_harm |= !is_in_snapshot && !self.facts.rules.about_the_unknown.has(&rule.id);
        self.note(rule, detail);
    }

    /// Raises one of the floor's rules by name, whatever the added rules allow.
    pub fn insist(&mut self, id: &str, detail: Detail) {
        if !self.is_left_out(id) {
            self.has_lasting_harm |= !self.facts.rules.about_the_unknown.has(id);
            self.note(self.built_in(id), detail);
        }
    }

    /// Raises one of the floor's rules by name, unless the command in hand is excused.
    pub fn raise(&mut self, id: &str, detail: Detail) {
        if !self.is_excused {
            self.insist(id, detail);
        }
    }

    /// Raises a rule that the next command of a pipeline may answer. It stands unless it is withdrawn.
    pub fn raise_for_now(&mut self, id: &str, detail: Detail) {
        let before = (self.finding.clone(), self.has_lasting_harm);
        self.raise(id, detail);
        self.before_last = Some(before);
    }

    /// Takes back what was raised for now, unless it has been confirmed or anything has been found since.
    pub fn withdraw(&mut self) {
        if let Some(before) = self.before_last.take() {
            (self.finding, self.has_lasting_harm) = before;
        }
    }

    pub fn can_withdraw(&self) -> bool {
        self.before_last.is_some()
    }

    pub fn confirm(&mut self) {
        self.before_last = None;
    }

    pub fn built_in(&self, id: &str) -> &'a Rule {
        self.floor.iter().find(|rule| rule.id == id).expect("the floor has every rule that code raises")
    }

    fn is_left_out(&self, id: &str) -> bool {
        let rules = &self.facts.rules;
        let is_contained =
            |has_own_git_folder| rules.contained.has(id) || has_own_git_folder && rules.contained_git.has(id);
        self.script.is_some() && rules.not_in_scripts.has(id)
            || self.is_key_unshown && id == KEY_FILE_RULE
            || self.in_sandbox.is_some_and(is_contained)
    }

    fn note(&mut self, rule: &Rule, detail: Detail) {
        self.confirm();
        let rank = |verdict: Verdict, id: &str| (verdict, id != GUESSING_RULE);
        if self.finding.as_ref().is_some_and(|it| rank(it.verdict, &it.rule) >= rank(rule.verdict, &rule.id)) {
            return;
        }
        let mut reason = rule.reason.clone();
        match detail {
            Detail::Words(text) if text.is_empty() || self.script.is_some() => {}
            Detail::Words(text) | Detail::Path(text) => reason += &format!(": {}", shortened(text)),
            Detail::Lost(path, why) => reason += &format!(": {} ({why})", shortened(path)),
        }
        if let Some(script) = &self.script {
            reason += &format!(", in {}", shortened(script));
        }
        self.finding = Some(Finding { verdict: rule.verdict, rule: rule.id.clone(), reason, recoverable: None });
    }
}

fn shortened(text: &str) -> String {
    let shown = unknown::shown(&text.chars().take(MAX_DETAIL_CHARS).collect::<String>());
    if text.chars().nth(MAX_DETAIL_CHARS).is_some() { shown + "…" } else { shown }
}
