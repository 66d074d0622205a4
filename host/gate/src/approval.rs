//! Puts a request to the person, and takes their answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lockpane_base::error::{Cause, Error, Result};
use lockpane_base::text::label;
use serde::{Deserialize, Serialize};

use crate::request::{Next, Stage};
use crate::{Decision, Kind, Lifetime, Open, Outcome, Permit, Queue, Rule, Subject, Use};

/// No person can answer more than this from one subject, so the rest are refused.
const MAX_WAITING_PER_SUBJECT: usize = 32;

const MAX_REASON_CHARS: usize = 1000;

/// A plugin that was told no cannot ask for the same grant again for this long, nor a program for the same host.
const COOLING_OFF: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, strum::EnumString, strum::VariantNames, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Choice {
    #[default]
    Once,
    /// Until the pane's foreground job ends.
    Pane,
    /// Always, for a host and the panes of one project.
    Project,
    Always,
    /// Always, for this and whatever the offered rule covers.
    Rule,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Yes(Choice),
    /// The reason goes back to whoever asked.
    No(Option<String>),
}

#[derive(Clone, Debug)]
pub struct Question {
    pub reason: String,
    /// A request keeps its id when what it would enter changes and it is asked about again. This tells the two apart.
    pub asked: Instant,
    pub(crate) deadline: Instant,
    /// A grant is set to ask.
    about_grant: bool,
    /// A policy, or the agent itself, has doubts about what would run.
    about_cases: bool,
    /// It covers this and the like things that the person has lately said yes to.
    offered: Option<Rule>,
}

/// Programs try again by themselves, and must not bring the question back each time.
pub(crate) struct RefusedHost {
    occupant: Option<u64>,
    host: Arc<str>,
    until: Instant,
    error: Error,
}

/// The rules that a yes adds. They are recorded and stored before [`Queue::remembered`] lets the request go on.
#[derive(Debug, PartialEq)]
pub struct NewRules {
    pub rules: Vec<Rule>,
    pub lifetime: Lifetime,
}

impl Question {
    /// The person's time to answer starts when they are shown it.
    pub(crate) fn asked_at(self, now: Instant) -> Self {
        Self { asked: now, deadline: now + (self.deadline - self.asked), ..self }
    }
}

impl Open {
    /// Each way of saying yes to it, with what that would mean.
    pub fn choices(&self) -> Vec<(Choice, String)> {
        let Some(question) = self.question() else { return Vec::new() };
        if self.request.kind == Kind::Connection {
            let choices = [
                (Choice::Once, "this once, until the program ends"),
                (Choice::Project, "always, in this project"),
                (Choice::Always, "always, in every project"),
            ];
            return choices.map(|(choice, meaning)| (choice, meaning.to_owned())).into();
        }
        let mut choices = vec![(Choice::Once, "this once".to_owned())];
        if self.is_personal() || self.is_unsaved || question.about_cases && !self.can_remember_cases() {
            return choices;
        }
        let principal = self.actor.principal();
        if let Some(pane) = principal.pane().or(self.request.pane) {
            choices.push((Choice::Pane, format!("until the program in pane {pane} ends")));
        }
        let always = match principal.subject() {
            Subject::Pane(pane) if question.about_grant => format!("for as long as pane {pane} is open"),
            _ if question.about_grant => format!("always let {} do this", principal.name()),
            _ => "always, for exactly this in this folder".to_owned(),
        };
        choices.push((Choice::Always, always));
        let offered = question.offered.as_ref().and_then(|rule| rule.resource.as_ref());
        choices.extend(
            offered
                .map(|it| (Choice::Rule, format!("and since you have three times, add a rule for this folder: {it}"))),
        );
        choices
    }
}

impl Queue<'_> {
    /// A yes that is to be remembered returns the rules that it adds, and the request waits for [`Self::remembered`].
    pub fn answer(&mut self, permit: Permit<Use>, id: u64, answer: Answer) -> Result<Option<NewRules>> {
        if *permit.action() != Use::Administer {
            return Err(Error::denied("only the person can answer a request"));
        }
        let waiting = self.requests.open.get(&id).and_then(|open| Some((open, open.question()?.clone())));
        let (open, question) = waiting.ok_or_else(|| not_waiting(id))?;
        let is_offered = |choice| {
            open.choices().iter().any(|(offered, _)| *offered == choice)
                || (open.request.kind, choice) == (Kind::Connection, Choice::Pane)
        };
        if let Some(objected) = open.objected().filter(|_| !open.is_unsaved) {
            match answer {
                Answer::Yes(choice) if !is_offered(choice) => {}
                _ => self.rights.habits.note(objected, matches!(answer, Answer::Yes(_))),
            }
        }
        match answer {
            Answer::Yes(choice) if !is_offered(choice) => {
                Err(Error::invalid(format!("request {id} cannot be remembered that way; approve it once")))
            }
            Answer::Yes(choice) => {
                let new_rules = self.new_rules(open, &question, choice);
                self.set_stage(id, if new_rules.is_some() { Stage::Remembering(question) } else { Stage::Approved });
                Ok(new_rules)
            }
            Answer::No(reason) => {
                if open.request.kind == Kind::Grant && open.actor.plugin().is_some() && open.actor.for_caller.is_none()
                {
                    let refusal = (open.actor.caller.subject().clone(), open.needs.clone(), self.now + COOLING_OFF);
                    self.requests.refused.push(refusal);
                }
                let reason = reason.map(|text| label(&text, MAX_REASON_CHARS)).filter(|text| !text.is_empty());
                let why = format!("the person said no{}", reason.map(|text| format!(": {text}")).unwrap_or_default());
                let error = Error::denied(why).because(Cause::Person);
                if open.request.kind == Kind::Connection {
                    let (occupant, host, until) =
                        (open.occupant, open.request.resource.clone(), self.now + COOLING_OFF);
                    self.requests.refused_hosts.push(RefusedHost { occupant, host, until, error: error.clone() });
                }
                self.end(id, Outcome::Denied, error);
                Ok(None)
            }
        }
    }

    /// If the new rules could not be stored, the request is put to the person again.
    pub fn remembered(&mut self, id: u64, is_kept: bool) {
        if let Some(Stage::Remembering(question)) = self.requests.open.get(&id).map(|open| &open.stage) {
            self.set_stage(id, if is_kept { Stage::Approved } else { Stage::Asking(question.clone()) });
        }
    }

    /// `grant` is why a grant needs a yes, and `doubts` are about what would run.
    pub(crate) fn ask(&mut self, id: u64, grant: Option<String>, doubts: Vec<String>) -> bool {
        let open = &self.requests.open[&id];
        let is_theirs = |other: &&Open| {
            let is_waiting = matches!(
                other.stage,
                Stage::Asking(_) | Stage::Recording { then: Next::Ask(_), .. } | Stage::Recorded(Next::Ask(_))
            );
            is_waiting && other.actor.principal().subject() == open.actor.principal().subject()
        };
        if self.requests.open.values().filter(is_theirs).count() >= MAX_WAITING_PER_SUBJECT {
            let why = format!("{MAX_WAITING_PER_SUBJECT} of its requests are already waiting for the person");
            return self.end(id, Outcome::Denied, Error::denied(why));
        }
        self.requests.refused.retain(|(.., until)| self.now < *until);
        let is_same = |(subject, needs, _): &_| (subject, needs) == (open.actor.caller.subject(), &open.needs);
        if open.request.kind == Kind::Grant && self.requests.refused.iter().any(is_same) {
            let error = Error::denied("the person has just said no to this").because(Cause::Person);
            return self.end(id, Outcome::Withdrawn, error);
        }
        self.requests.refused_hosts.retain(|refused| self.now < refused.until);
        let is_same = |it: &&RefusedHost| (it.occupant, &it.host) == (open.occupant, &open.request.resource);
        if let Some(refused) = self.requests.refused_hosts.iter().find(is_same) {
            return self.end(id, Outcome::Denied, refused.error.clone());
        }
        let objected = open.objected().filter(|_| grant.is_none() && open.request.ask_because.is_none());
        let question = Question {
            offered: objected.and_then(|objected| self.rights.habits.rule_for(&objected)),
            deadline: self.now + self.rights.time_to_answer,
            about_grant: grant.is_some(),
            about_cases: !doubts.is_empty(),
            reason: doubts.into_iter().chain(grant).collect::<Vec<_>>().join("; "),
            asked: self.now,
        };
        let Some(open) = self.requests.open.get_mut(&id) else { return false };
        open.was_asked = true;
        let number = self.recorder.record(open.record(id, Outcome::Asked).because(&question.reason));
        self.after_record(id, Some(number), false, Next::Ask(question))
    }

    /// Whether the person has already said yes to all that the request would run.
    pub(crate) fn remembers_cases(&self, open: &Open) -> bool {
        let (subject, answers) = (open.actor.principal().subject(), &self.rights.answers);
        let is_remembered = |rule: Rule| {
            answers.covers(&rule, self.facts)
                || matches!(subject, Subject::Pane(_)) && answers.covers(&for_any_pane(rule.clone()), self.facts)
                || open.request.kind == Kind::Connection && answers.covers(&for_any_project(rule), self.facts)
        };
        open.can_remember_cases()
            && (open.cases.iter().map(|case| self.rights.case_rule(subject, case)).all(is_remembered)
                || open.request.ask_because.is_none() && open.objected().is_some_and(|it| answers.has_rule_for(&it)))
    }

    fn new_rules(&self, open: &Open, question: &Question, choice: Choice) -> Option<NewRules> {
        let principal = open.actor.principal();
        let is_connection = open.request.kind == Kind::Connection;
        let lifetime = match (choice, principal.subject()) {
            (Choice::Once, _) if !is_connection => return None,
            (Choice::Rule, _) => {
                return Some(NewRules { rules: vec![question.offered.clone()?], lifetime: Lifetime::Stored });
            }
            (Choice::Once | Choice::Pane, _) => {
                let pane = principal.pane().or(open.request.pane).filter(|&pane| self.facts.is_open(pane))?;
                Lifetime::Job(pane, self.facts.pane_facts(pane)?.occupant)
            }
            // A pane's number means nothing in a later session.
            (Choice::Always, Subject::Pane(pane)) if question.about_grant => Lifetime::Pane(*pane),
            (Choice::Project | Choice::Always, _) => Lifetime::Stored,
        };
        let (is_stored, mut rules) = (lifetime == Lifetime::Stored, Vec::new());
        for party in open.actor.parties().filter(|_| question.about_grant) {
            for need in &open.needs {
                if let Decision::Ask(_) = self.rights.decide_need(&party.into(), need, self.facts) {
                    let rule = self.rights.grant_rule(party.subject(), need);
                    rules
                        .push(Rule { resource: rule.resource.filter(|_| !is_stored || need.pane().is_none()), ..rule });
                }
            }
        }
        for case in open.cases.iter().filter(|_| question.about_cases) {
            let rule = self.rights.case_rule(principal.subject(), case);
            rules.push(match principal.subject() {
                _ if is_connection && choice == Choice::Always => for_any_project(rule),
                Subject::Pane(_) if is_stored => for_any_pane(rule),
                _ => rule,
            });
        }
        Some(NewRules { rules, lifetime })
    }
}

fn for_any_pane(rule: Rule) -> Rule {
    Rule { subject: "panes".into(), ..rule }
}

fn for_any_project(rule: Rule) -> Rule {
    Rule { cwd: None, ..for_any_pane(rule) }
}

pub fn not_waiting(id: u64) -> Error {
    Error::not_found(format!("no request {id} is waiting; see `lockpane approvals`"))
}
