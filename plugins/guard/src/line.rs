//! The judgement of one request while it is being formed.
//!
//! Invariant: the strictest finding stands. An allow rule only holds back the floor, and only from the one command
//! or path that it names. Whatever a limit keeps the guard from seeing counts as `ask`.

use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;

use brush_parser::ast::FunctionBody;

use crate::intent::Command;
use crate::place::{Place, below, file_name, is_everything, resolve};
use crate::programs::Programs;
use crate::rules::{Access, Act, Rule, Verdict};
use crate::shell::{Fault, MAX_SCRIPT_BYTES, Scope};
use crate::unknown::{self, ANYTHING, FOUND, FRESH};

/// Roughly in bytes handled. Loops, functions and variables can multiply a short line without end.
const BUDGET: usize = 1 << 20;

/// Of scripts, launchers and calls inside each other. Keeps the stack small.
const MAX_NESTING: usize = 16;

/// Keeps the reason to a line or two. The person is shown the whole command beside it.
const MAX_DETAIL_CHARS: usize = 160;

/// No system opens a longer one.
const MAX_PATH_BYTES: usize = 4096;

/// A verdict and its grounds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub verdict: Verdict,
    pub rule: String,
    pub reason: String,
}

pub struct Line<'a> {
    floor: &'a [Rule],
    /// The person's and the repository's.
    added: &'a [&'a Rule],
    pub programs: &'a Programs,
    pub place: Place,
    pub scope: Scope,
    finding: Option<Finding>,
    /// An allow rule names the command in hand.
    pub is_excused: bool,
    /// The text may not be shell at all, so a syntax error is no finding.
    pub is_guessing: bool,
    /// The shell may have left its folder before the line runs.
    pub is_adrift: bool,
    /// A command has been met that may take the shell to another folder.
    pub may_have_moved: bool,
    /// The programs that are known to exist. A command of another name may be an alias or a function.
    pub installed: &'a [String],
    budget: usize,
    nesting: usize,
    /// What the line has put in files so far.
    written: BTreeMap<String, String>,
    pub traps: Vec<String>,
    pub uncalled: Vec<(String, Rc<FunctionBody>)>,
    /// The functions being run, each with the value of `forks` when it was called.
    pub calls: Vec<(String, usize)>,
    /// How many pipelines and background jobs the command in hand is inside.
    pub forks: usize,
}

impl<'a> Line<'a> {
    /// What handling a word costs beyond its length.
    pub const WORD_COST: usize = 16;
    /// What putting an act to every rule costs.
    const ACT_COST: usize = 400;

    pub fn new(floor: &'a [Rule], added: &'a [&'a Rule], programs: &'a Programs, place: Place, cwd: &str) -> Self {
        Self {
            floor,
            added,
            programs,
            place,
            scope: Scope::new(resolve("/", cwd)),
            finding: None,
            is_excused: false,
            is_guessing: false,
            is_adrift: false,
            may_have_moved: false,
            installed: &[],
            budget: BUDGET,
            nesting: 0,
            written: BTreeMap::new(),
            traps: Vec::new(),
            uncalled: Vec::new(),
            calls: Vec::new(),
            forks: 0,
        }
    }

    pub fn finish(self) -> Option<Finding> {
        self.finding
    }

    /// Whether there is budget left for this much work.
    pub fn spend(&mut self, cost: usize) -> bool {
        let had_some = self.budget > 0;
        self.budget = self.budget.saturating_sub(cost);
        if had_some && self.budget == 0 {
            self.may_have_moved = true;
            self.note(self.built_in("too-complex"), "it expands to too much");
        }
        self.budget > 0
    }

    /// Goes into a script or command within the present one, which an allow rule for the outer one does not cover.
    pub fn nested(&mut self, cost: usize, inside: impl FnOnce(&mut Self) -> String) -> String {
        if self.nesting == MAX_NESTING {
            self.fault(Fault::TooDeep);
        }
        if self.nesting == MAX_NESTING || !self.spend(cost + Self::WORD_COST) {
            return String::new();
        }
        let was_excused = mem::take(&mut self.is_excused);
        self.nesting += 1;
        let output = inside(self);
        self.nesting -= 1;
        self.is_excused = was_excused;
        output
    }

    pub fn fault(&mut self, fault: Fault) {
        self.may_have_moved |= !self.is_guessing;
        let (id, detail) = match fault {
            Fault::TooLong => {
                ("too-complex", format!("it is over {} KiB, or has too many words", MAX_SCRIPT_BYTES >> 10))
            }
            Fault::TooDeep => ("too-complex", "it is nested too deeply".into()),
            _ if self.is_guessing => return,
            Fault::Unclosed(what) => ("unparseable", format!("{what} is left open")),
            Fault::Syntax(message) => ("unparseable", message),
        };
        self.note(self.built_in(id), &detail);
    }

    /// Raises one of the floor's rules that has no pattern.
    pub fn raise(&mut self, id: &str, detail: &str) {
        if !self.is_excused {
            self.note(self.built_in(id), detail);
        }
    }

    /// Puts an act to the added rules, and then to the floor unless one allows it. Returns whether one does.
    pub fn consider(&mut self, act: Act, detail: &str) -> bool {
        self.consider_as(act, detail, None)
    }

    /// If the floor objects, `instead` names the rule to give.
    fn consider_as(&mut self, act: Act, detail: &str, instead: Option<&str>) -> bool {
        if !self.spend(Self::ACT_COST + detail.len()) {
            return false;
        }
        let mut is_allowed = false;
        for rule in self.added {
            if rule.covers(act, &self.place) {
                is_allowed |= rule.verdict == Verdict::Allow;
                self.note(rule, detail);
            }
        }
        if !is_allowed
            && !self.is_excused
            && let Some(rule) =
                self.floor.iter().find(|rule| rule.covers(act, &self.place)).or_else(|| self.built_in_for(act))
            && !self.is_harmless(act)
        {
            self.note(instead.map_or(rule, |id| self.built_in(id)), detail);
        }
        is_allowed
    }

    /// The floor's rule for a command that none of its patterns names.
    fn built_in_for(&self, act: Act) -> Option<&'a Rule> {
        let Act::Command { program, arguments } = act else { return None };
        let command = Command { program, arguments, place: &self.place };
        self.programs.intent.rule_for(command, self.programs, self.is_guessing).map(|id| self.built_in(id))
    }

    fn is_harmless(&self, act: Act) -> bool {
        match act {
            Act::Command { program, arguments } => {
                self.programs.intent.rehearsals.covers(Command { program, arguments, place: &self.place })
            }
            Act::File(_, path) => path.contains(FRESH),
            Act::Statement(_) | Act::Tool { .. } => false,
        }
    }

    /// Judges something done to the path that `word` spells.
    pub fn access(&mut self, access: Access, word: &str) {
        if word.is_empty() {
            return;
        }
        self.access_here(access, word);
        // A path under the folder may have been spelled from it, as with `$PWD`.
        let relative = if word.starts_with('/') { below(word, &self.scope.cwd) } else { Some(word) };
        match relative.filter(|_| self.is_adrift) {
            // What must not be read is known by its name, or by its place in the home folder.
            Some(path) if access == Access::Read => self.access_here(access, &resolve(&self.place.home, path)),
            Some(_) => self.raise("unknown-folder", word),
            None => {}
        }
    }

    fn access_here(&mut self, access: Access, word: &str) {
        let access = if access == Access::Chmod && word.contains(FOUND) { Access::RecursiveChmod } else { access };
        let path = resolve(&self.scope.cwd, word);
        if path.len() > MAX_PATH_BYTES || !self.spend(path.matches('/').count() * Self::WORD_COST) {
            return;
        }
        // `for f in *; do mv ...` renames what is in the project, and does not move the project.
        let is_renaming = access == Access::Move && self.place.is_in_project(&path);
        if is_renaming || matches!(access, Access::Read | Access::Write | Access::Chmod) {
            self.consider(Act::File(access, &path), &path);
            return;
        }
        let is_unsure = access == Access::Delete && path.contains(ANYTHING);
        let instead = is_unsure.then_some("delete-unknown-path");
        let is_allowed = self.consider_as(Act::File(access, whole_folder(&path)), &path, instead);
        if is_unsure && !is_allowed {
            let emptied = resolve("/", &path.replace(ANYTHING, ""));
            self.consider_as(Act::File(access, whole_folder(&emptied)), &path, instead);
        }
        if let Some(cwd) = self.scope.cwd_if_cd_failed.clone().filter(|_| access == Access::Delete && !is_allowed)
            && whole_folder(&path) == self.scope.cwd
        {
            let path = resolve(&cwd, word);
            self.consider_as(Act::File(access, whole_folder(&path)), &path, Some("delete-after-unchecked-cd"));
        }
    }

    /// Judges the removal of what `word` names, but not of folders. Enough such files are a folder all the same.
    pub fn remove(&mut self, word: &str) {
        let is_many = word.contains(FOUND) || is_everything(file_name(word));
        self.access(if is_many { Access::Delete } else { Access::Write }, word);
    }

    pub fn remember(&mut self, word: &str, content: String) {
        if self.spend(content.len()) {
            self.written.insert(resolve(&self.scope.cwd, word), content);
        }
    }

    /// What the line itself has put in a file.
    pub fn content_of(&mut self, word: &str) -> Option<String> {
        let content = self.written.get(&resolve(&self.scope.cwd, word)).cloned()?;
        self.spend(content.len()).then_some(content)
    }

    /// The path that a process substitution stands for.
    pub fn pipe_holding(&mut self, content: String) -> String {
        let path = format!("/dev/fd/{}", self.written.len());
        self.remember(&path, content);
        path
    }

    fn built_in(&self, id: &str) -> &'a Rule {
        self.floor.iter().find(|rule| rule.id == id).expect("the floor has every rule that code raises")
    }

    fn note(&mut self, rule: &Rule, detail: &str) {
        if self.finding.as_ref().is_some_and(|finding| finding.verdict >= rule.verdict) {
            return;
        }
        let mut shown = unknown::shown(&detail.chars().take(MAX_DETAIL_CHARS).collect::<String>());
        if detail.chars().nth(MAX_DETAIL_CHARS).is_some() {
            shown.push('…');
        }
        let reason = if shown.is_empty() { rule.reason.clone() } else { format!("{}: {shown}", rule.reason) };
        self.finding = Some(Finding { verdict: rule.verdict, rule: rule.id.clone(), reason });
    }
}

/// All that is in a folder counts as the folder.
fn whole_folder(mut path: &str) -> &str {
    while let Some((folder, name)) = path.rsplit_once('/')
        && (is_everything(name) || name.strip_prefix(FOUND) == Some(""))
    {
        path = folder;
    }
    if path.is_empty() { "/" } else { path }
}
