//! One request while it is being judged: the state that the steps in `shell`, `effects` and `paths` share.
//!
//! Invariant: whatever a limit keeps the guard from seeing of the line itself counts as `ask`.

use std::mem;

use crate::budget::{ACT_COST, Budget, WORD_COST};
use crate::container::Host;
use crate::disk::Disk;
use crate::facts::Facts;
use crate::intent::Command;
use crate::judge::{Detail, Judge};
use crate::loss::Tally;
use crate::place::{Place, resolve};
use crate::programs::Programs;
use crate::rules::{Act, Rule};
use crate::scratch::Scratch;
use crate::scripts::Reading;
use crate::shell::{Fault, Frames, MAX_SCRIPT_BYTES, Scope};
use crate::unknown::FRESH;
use crate::written::Written;

/// Of scripts, launchers and calls inside each other. Keeps the stack small.
const MAX_NESTING: usize = 16;

pub struct Line<'a> {
    pub programs: &'a Programs,
    pub facts: &'a Facts,
    pub disk: &'a Disk<'a>,
    pub place: Place,
    /// It is set while the command in hand runs in a container or on another machine.
    pub host: Option<Host>,
    pub judge: Judge<'a>,
    pub budget: Budget,
    pub scope: Scope,
    pub frames: Frames,
    pub written: Written,
    pub reading: Reading,
    pub scratch: Scratch,
    pub tally: Tally,
    /// The text may not be shell at all, so a syntax error is no finding.
    pub is_guessing: bool,
    /// The shell may have left its folder before the line runs.
    pub is_adrift: bool,
    /// A command has been met that may take the shell to another folder.
    pub may_have_moved: bool,
    /// The programs that are known to exist. A command of another name may be an alias or a function.
    pub installed: &'a [String],
    nesting: usize,
}

impl<'a> Line<'a> {
    pub fn new(
        judge: Judge<'a>,
        programs: &'a Programs,
        facts: &'a Facts,
        disk: &'a Disk<'a>,
        place: Place,
        cwd: &str,
    ) -> Self {
        Self {
            programs,
            facts,
            disk,
            place,
            host: None,
            judge,
            budget: Budget::default(),
            scope: Scope::new(resolve("/", cwd)),
            frames: Frames::default(),
            written: Written::default(),
            reading: Reading::default(),
            scratch: Scratch::default(),
            tally: Tally::default(),
            is_guessing: false,
            is_adrift: false,
            may_have_moved: false,
            installed: &[],
            nesting: 0,
        }
    }

    /// Whether the paths of the command in hand are those that `disk` shows.
    pub fn is_in_sight(&self) -> bool {
        self.place.is_here && !self.is_adrift
    }

    /// Whether the command in hand was read from a file on disk.
    pub fn is_in_script(&self) -> bool {
        self.judge.script.is_some()
    }

    /// Whether there is budget left for this much work.
    pub fn spend(&mut self, cost: usize) -> bool {
        let had_some = !self.budget.is_spent();
        self.budget.spend(cost);
        if had_some && self.budget.is_spent() {
            self.may_have_moved = true;
            self.tally.doubt();
            self.judge.insist("too-complex", Detail::Words("it expands to too much"));
        }
        !self.budget.is_spent()
    }

    /// Goes into a script or command within the present one, which an allow rule for the outer one does not cover.
    pub fn nested(&mut self, cost: usize, inside: impl FnOnce(&mut Self) -> String) -> String {
        if self.nesting == MAX_NESTING {
            self.fault(Fault::TooDeep);
        }
        if self.nesting == MAX_NESTING || !self.spend(cost + WORD_COST) {
            return String::new();
        }
        let was_excused = mem::take(&mut self.judge.is_excused);
        self.nesting += 1;
        let output = inside(self);
        self.nesting -= 1;
        self.judge.is_excused = was_excused;
        output
    }

    pub fn fault(&mut self, fault: Fault) {
        self.may_have_moved |= !self.is_guessing;
        self.tally.doubt();
        let (id, detail) = match fault {
            Fault::TooLong => {
                ("too-complex", format!("it is over {} KiB, or has too many words", MAX_SCRIPT_BYTES >> 10))
            }
            Fault::TooDeep => ("too-complex", "it is nested too deeply".into()),
            _ if self.is_guessing => return,
            Fault::Unclosed(what) => ("unparseable", format!("{what} is left open")),
            Fault::Syntax(message) => ("unparseable", message),
        };
        self.judge.insist(id, Detail::Words(&detail));
    }

    /// Raises one of the floor's rules that has no pattern.
    pub fn raise(&mut self, id: &str, detail: &str) {
        self.judge.raise(id, Detail::Words(detail));
    }

    /// Puts an act to the added rules, and then to the floor unless one allows it. Returns whether one does.
    pub fn consider(&mut self, act: Act, detail: &str) -> bool {
        self.consider_as(act, detail, None, &[])
    }

    /// If the floor objects, `instead` names the rule to give. Its rules in `answered` are passed over.
    pub fn consider_as(&mut self, act: Act, detail: &str, instead: Option<&str>, answered: &[&str]) -> bool {
        if !self.spend(ACT_COST + detail.len()) {
            return false;
        }
        let detail = if matches!(act, Act::File(..)) { Detail::Path(detail) } else { Detail::Words(detail) };
        let is_allowed = self.judge.ask_added(act, &self.place, detail);
        // A command that needs a rule to allow it may do harm that no snapshot covers.
        if is_allowed && !matches!(act, Act::File(..)) {
            self.tally.doubt();
        }
        if !is_allowed
            && !self.judge.is_excused
            && let Some(rule) = self.judge.objection(act, &self.place, answered).or_else(|| self.built_in_for(act))
            && !self.is_harmless(act)
        {
            let rule = instead.map_or(rule, |id| self.judge.built_in(id));
            self.judge.object(rule, act, &self.place, detail);
        }
        is_allowed
    }

    /// The floor's rule for a command that none of its patterns names.
    fn built_in_for(&self, act: Act) -> Option<&'a Rule> {
        let Act::Command { program, arguments } = act else { return None };
        let command = Command { program, arguments, place: &self.place };
        self.programs.intent.rule_for(command, self.programs, self.is_guessing).map(|id| self.judge.built_in(id))
    }

    /// Whether a command only shows what it would do, or a path is one that `mktemp` made up or a sandbox protects.
    pub fn is_harmless(&self, act: Act) -> bool {
        match act {
            Act::Command { program, arguments } => {
                self.programs.intent.rehearsals.covers(Command { program, arguments, place: &self.place })
            }
            Act::File(access, path) => path.contains(FRESH) || self.place.is_out_of_reach(access, path),
            Act::Statement(_) | Act::Tool { .. } => false,
        }
    }
}
