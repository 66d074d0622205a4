//! Notices that the person keeps saying yes to much the same thing, and works out the narrowest rule that covers it.
//!
//! Invariant: such a rule answers only the objection that was answered, in the same folder, and its blanks stand for
//! one plain name or number: never an option, a folder above, or anything that a shell would act on.

use std::collections::VecDeque;

use lockpane_base::mask::mask;

use crate::{Case, Judgement, Record, Rule};

/// A rule is offered once the person has said yes this many times.
const YESES: usize = 3;

const MAX_REMEMBERED: usize = 500;

/// Nobody reads a longer rule through.
const MAX_RESOURCE_BYTES: usize = 400;

const MAX_BLANKS: usize = 2;

/// A name's blank needs this many letters or digits before it, or the rule would cover any name at all.
const MIN_FIXED_CHARS: usize = 2;

const NAME: &str = "<name>";
const NUMBER: &str = "<number>";

/// This comes between a rule's action and the objection that it answers. An earlier lockpane matches nothing to it.
pub(crate) const LIKE_MARK: &str = " despite:";

/// One thing that a policy objected to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objected {
    /// The action, with the objection after [`LIKE_MARK`].
    action: String,
    resource: String,
    /// Relative paths mean the same only in the same folder.
    cwd: String,
}

impl Objected {
    pub(crate) fn of(case: &Case, objection: &Judgement) -> Option<Self> {
        Self::new(&case.action, &objection.name()?, &case.resource.id, case.cwd())
    }

    pub fn in_record(record: &Record) -> Option<Self> {
        let judged = record.judged.as_ref()?;
        Self::new(&record.action, judged.objection.as_ref()?, &record.resource, &judged.cwd)
    }

    fn new(action: &str, objection: &str, resource: &str, cwd: &str) -> Option<Self> {
        let is_plain =
            resource.len() <= MAX_RESOURCE_BYTES && ![NAME, NUMBER, "[masked]"].iter().any(|it| resource.contains(it));
        let action = format!("{action}{LIKE_MARK}{objection}");
        (is_plain && mask(resource) == resource).then(|| Self { action, resource: resource.into(), cwd: cwd.into() })
    }

    pub(crate) fn is_covered_by(&self, rule: &Rule) -> bool {
        let pattern = rule.resource.as_deref().unwrap_or_default();
        let (patterns, words) = (pattern.split(' '), self.resource.split(' '));
        (&rule.action, rule.cwd.as_ref()) == (&self.action, Some(&self.cwd))
            && patterns.clone().count() == words.clone().count()
            && patterns.zip(words).all(|(pattern, word)| fits(pattern, word))
    }

    /// The narrowest pattern for this and the others, if they are alike enough to have one.
    fn pattern_with(&self, others: &[&Self]) -> Option<String> {
        let all: Vec<Vec<&str>> =
            others.iter().copied().chain([self]).map(|it| it.resource.split(' ').collect()).collect();
        let is_alike = others.iter().all(|other| (&other.action, &other.cwd) == (&self.action, &self.cwd));
        let length = Some(all[0].len()).filter(|&length| is_alike && all.iter().all(|words| words.len() == length))?;
        let column = |at: usize| blanked(&all.iter().map(|words| words[at]).collect::<Vec<_>>());
        let pattern = (0..length).map(column).collect::<Option<Vec<String>>>()?;
        let is_other_program = self.action.starts_with("execute ") && pattern[0] != all[0][0];
        let blanks = pattern.iter().zip(&all[0]).filter(|(pattern, word)| pattern != *word).count();
        (blanks <= MAX_BLANKS && !is_other_program).then(|| pattern.join(" "))
    }
}

fn fits(pattern: &str, word: &str) -> bool {
    let Some((blank, (start, end))) = [NAME, NUMBER].into_iter().find_map(|it| Some((it, pattern.split_once(it)?)))
    else {
        return pattern == word;
    };
    let Some(middle) = word.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) else { return false };
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let is_plain =
        if blank == NUMBER { middle.chars().all(|c| c.is_ascii_digit()) } else { middle.chars().all(is_name) };
    is_plain && middle.starts_with(|c: char| c.is_ascii_alphanumeric())
}

/// The words as one: the word itself if they are the same, or else with a blank where they differ.
fn blanked(words: &[&str]) -> Option<String> {
    let first = words[0];
    if words.iter().all(|word| *word == first) {
        return Some(first.into());
    }
    let shared = |is_shared: &dyn Fn(&str, usize) -> bool, most: usize| {
        (0..=most).rev().find(|&bytes| words.iter().all(|word| is_shared(word, bytes))).unwrap_or(0)
    };
    let shortest = words.iter().map(|word| word.len()).min()?;
    let start = &first[..shared(&|word, bytes| first.get(..bytes).is_some_and(|it| word.starts_with(it)), shortest)];
    let ending = |bytes| first.get(first.len() - bytes..);
    let end =
        ending(shared(&|word, bytes| ending(bytes).is_some_and(|it| word.ends_with(it)), shortest - start.len()))?;
    // A blank is a whole number, or else runs from one mark to the next.
    let with = |blank, is_inside: fn(char) -> bool| {
        (start.trim_end_matches(is_inside), blank, end.trim_start_matches(is_inside))
    };
    let candidates = [with(NUMBER, |c| c.is_ascii_digit()), with(NAME, |c| c.is_ascii_alphanumeric())];
    candidates.into_iter().find_map(|(start, blank, end)| {
        let is_in_name = |c: &char| c.is_ascii_alphanumeric() || "._-".contains(*c);
        let beside = start.chars().rev().take_while(is_in_name);
        let is_anchored = blank == NUMBER || beside.filter(char::is_ascii_alphanumeric).count() >= MIN_FIXED_CHARS;
        let is_option = start.starts_with('-') && !start.contains('=');
        let pattern = format!("{start}{blank}{end}");
        (is_anchored && !is_option && words.iter().all(|word| fits(&pattern, word))).then_some(pattern)
    })
}

/// The latest things that the person has said yes to, once each time. The newest comes first.
#[derive(Default)]
pub struct Habits(VecDeque<Objected>);

impl Habits {
    /// A no starts the count again for whatever is like it.
    pub fn note(&mut self, objected: Objected, is_yes: bool) {
        if is_yes {
            self.0.truncate(MAX_REMEMBERED - 1);
            self.0.push_front(objected);
        } else {
            self.0.retain(|earlier| objected.pattern_with(&[earlier]).is_none());
        }
    }

    /// Takes the answers that were given before this server started.
    pub fn begin_with(&mut self, earlier: Self) {
        self.0.extend(earlier.0);
        self.0.truncate(MAX_REMEMBERED);
    }

    pub(crate) fn rule_for(&self, objected: &Objected) -> Option<Rule> {
        let same = self.0.iter().filter(|earlier| *earlier == objected).take(YESES).collect::<Vec<_>>();
        let mut alike = if same.len() == YESES { same } else { Vec::new() };
        for earlier in &self.0 {
            if alike.len() < YESES {
                alike.push(earlier);
                alike.truncate(alike.len() - usize::from(objected.pattern_with(&alike).is_none()));
            }
        }
        let resource = Some(objected.pattern_with(&alike).filter(|_| alike.len() == YESES)?);
        Some(Rule {
            subject: "panes".into(),
            action: objected.action.clone(),
            resource,
            cwd: Some(objected.cwd.clone()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn objected(command: &str) -> Objected {
        Objected::new("execute", "policy/rule", command, "/shop").unwrap()
    }

    /// The words in braces are put in, one for each time. The last is the one being asked about, and `!` marks a no.
    fn offer(template: &str) -> Option<Rule> {
        let (start, rest) = template.split_once('{').unwrap();
        let (words, end) = rest.split_once('}').unwrap();
        let mut answers: Vec<_> =
            words.split(',').map(|word| (word.trim_start_matches('!'), !word.starts_with('!'))).collect();
        let (asked, mut habits) = (answers.pop().unwrap().0, Habits::default());
        answers.into_iter().for_each(|(word, is_yes)| habits.note(objected(&format!("{start}{word}{end}")), is_yes));
        habits.rule_for(&objected(&format!("{start}{asked}{end}")))
    }

    #[test]
    fn three_yeses_that_are_alike_give_the_narrowest_rule() {
        let cases = [
            ("git push -f origin {main,main,main,main}", Some("git push -f origin main")),
            ("git push -f origin {pr-11,pr-12,pr-13,pr-14}", Some("git push -f origin pr-<number>")),
            ("git push -f origin {fix-a,main,fix-tab,fix-cab,fix-b}", Some("git push -f origin fix-<name>")),
            ("rm ~/logs/run-{a,b,c,d}.log", Some("rm ~/logs/run-<name>.log")),
            ("python {a,b,c,d}.py", None),
            ("gh issue delete {7,81,9,10}", Some("gh issue delete <number>")),
            ("git push -f origin {pr-1,pr-2,pr-3}", None),
            ("git push -f origin {pr-1,pr-2,!pr-3,pr-4,pr-5}", None),
            ("rm -r ~/{Documents,Downloads,Desktop,Dropbox}", None),
            ("rm -r ~/old/{a/x,b/y,c/z,d/w}", None),
            ("kill -{1,2,3,9} 7", None),
            ("{job-a,job-b,job-c,job-d} now", None),
        ];
        for (template, expected) in cases {
            assert_eq!(offer(template).and_then(|rule| rule.resource).as_deref(), expected, "{template}");
        }
    }

    #[test]
    fn a_blank_takes_nothing_that_would_change_what_the_command_does() {
        let rule = offer("rm -r ~/tmp/run-{a,b,c,d}").unwrap();
        assert!(objected("rm -r ~/tmp/run-next_2").is_covered_by(&rule));
        for middle in ["", "a/../..", "a ~", "a;reboot", "$(x)", "*", "a.example.net", "a\nb"] {
            assert!(!objected(&format!("rm -r ~/tmp/run-{middle}")).is_covered_by(&rule), "{middle}");
        }
        let elsewhere = Objected { cwd: "/other".into(), ..objected("rm -r ~/tmp/run-e") };
        let other_harm = Objected::new("execute", "policy/other", "rm -r ~/tmp/run-e", "/shop").unwrap();
        assert!(!elsewhere.is_covered_by(&rule) && !other_harm.is_covered_by(&rule));
    }
}
