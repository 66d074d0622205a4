//! The one queue of requests that are waiting for the person.

use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::audit::Logged;
use super::requests::{Draft, Request, Stage};
use super::{Caller, Case, Gate, Need, Outcome, Person, Refusal, Subject, Ticket};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_session::PaneId;

/// No person can answer more than this from one subject; the rest are refused.
const MAX_WAITING_PER_SUBJECT: usize = 32;

const MAX_REASON_CHARS: usize = 1000;
const MAX_ACTION_CHARS: usize = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, strum::EnumString, strum::VariantNames, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Choice {
    #[default]
    Once,
    /// Until the pane's foreground job ends.
    Pane,
    Always,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Yes(Choice),
    /// The reason goes back to whoever asked.
    No(Option<String>),
}

/// A waiting request. `resource` and `enters` are exact and uncut, so make them printable before showing them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]

pub struct Approval {
    pub id: u64,
    pub subject: String,
    /// The subject in words, with the program in its pane and the plugin acting for it.
    pub who: String,
    pub action: String,
    pub resource: String,
    /// For typed input: the whole of what it would enter, with what was typed before it.
    pub enters: Option<String>,
    /// For the person only, where `enters` is not the whole line: what the pane shows of that line.
    #[serde(default)]
    pub shows: Option<String>,
    pub reason: String,
    /// The pane that it is aimed at.
    pub pane: Option<PaneId>,
    /// The pane that it came from.
    pub from_pane: Option<PaneId>,
    pub cwd: Option<String>,
    /// In seconds since the Unix epoch.
    pub since: u64,
    /// Each way of saying yes that this request has, with what it would mean.
    pub choices: Vec<(Choice, String)>,
}

impl Approval {
    /// All that a yes to it would be a yes to, for a request that quotes this one.
    fn in_full(&self) -> String {
        let pane = self.pane.map(|pane| pane.to_string());
        let details = [("enters", &self.enters), ("shows", &self.shows), ("pane", &pane), ("folder", &self.cwd)];
        let given = details.into_iter().filter_map(|(name, value)| Some(format!("\n{name}: {}", value.as_ref()?)));
        format!("{}{}\nwhy: {}", self.resource, given.collect::<String>(), self.reason)
    }
}

/// Enough to list a waiting request without copying what it holds. Its text is safe to draw.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub id: u64,
    pub who: String,
    pub action: String,
    pub from_pane: Option<PaneId>,
    pub since: SystemTime,
    asked: Instant,
}

impl Waiting {
    /// A request keeps its id when what it would enter changes and it is asked about again.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.id, self.asked) == (other.id, other.asked)
    }
}

/// How a request is put to the person, after the name of whoever made it.
pub fn asks_for(action: &str) -> String {
    match action {
        "execute" => "asks to run a command".into(),
        "read" | "write" => format!("asks to {action} a file"),
        _ => format!("asks for {action}"),
    }
}

pub(super) struct Asking {
    pub deadline: Instant,
    /// A grant is set to ask.
    pub about_grant: bool,
    /// A policy, or the agent itself, has doubts about what would run.
    pub about_cases: bool,
    reason: String,
    since: SystemTime,
    asked: Instant,
}

impl Gate {
    /// Oldest first.
    pub fn waiting_requests(&self, _: &Person) -> Vec<Waiting> {
        let each = self.requests.open.iter().filter_map(|(&id, request)| {
            let Stage::Asking(Asking { asked, since, .. }) = request.stage else { return None };
            let (principal, action) = (request.actor.principal(), label(&request.draft.action, MAX_ACTION_CHARS));
            Some(Waiting {
                id,
                who: principal.name(),
                action,
                from_pane: principal.pane().or(request.draft.beside),
                since,
                asked,
            })
        });
        each.collect()
    }

    pub fn approval(&self, _: &Person, id: u64) -> Result<Approval> {
        self.waiting(id)
    }

    /// Requests hold what would be typed and run, so anyone but the person sees only their own.
    pub fn approvals_for(&mut self, caller: &Caller) -> Result<Vec<Approval>, Refusal> {
        self.admit(&caller.into(), Need::Any(super::Capability::Workspace))?;
        // A request to answer another quotes it.
        let is_theirs = |request: &Request| {
            request.actor.principal().subject() == caller.subject() && !request.draft.needs.contains(&Need::Person)
        };
        let may_see = |request: &Request| *caller.subject() == Subject::Person || is_theirs(request);
        let seen = self.requests.open.iter().filter(|(_, request)| may_see(request));
        let described = seen.filter_map(|(&id, request)| self.describe(id, request));
        let is_person = *caller.subject() == Subject::Person;
        Ok(described.map(|it| Approval { shows: it.shows.filter(|_| is_person), ..it }).collect())
    }

    pub fn answer(&mut self, _: &Person, id: u64, answer: Answer) -> Result<()> {
        self.apply_answer(id, answer)
    }

    /// An answer from anyone but the person is itself a request, which waits for the person.
    pub fn relay_answer(&mut self, caller: &Caller, id: u64, answer: Answer) -> Result<Ticket> {
        let waiting = self.waiting(id)?;
        let action = match &answer {
            Answer::Yes(Choice::Once) => "approve",
            Answer::Yes(Choice::Pane) => "approve-for-pane",
            Answer::Yes(Choice::Always) => "approve-always",
            Answer::No(_) => "deny",
        };
        let about = |resource: &str| format!("request {id} from {}: {} {resource}", waiting.who, waiting.action);
        let mut draft = Draft::new(action, about(&waiting.in_full()), vec![Need::Person]);
        draft.logged = Some(Logged { resource: about(self.requests.open[&id].draft.logged_resource()), line: None });
        let asked = self.asked_at(id);
        self.submit(&caller.into(), draft, move |gate| {
            // A request keeps its id when it is asked about again, and the yes was to the earlier text.
            if gate.asked_at(id).is_some_and(|again| Some(again) != asked) {
                return Err(Error::denied(format!("request {id} has changed since; see `lockpane approvals`")));
            }
            gate.apply_answer(id, answer).map(Value::from)
        })
    }

    fn asked_at(&self, id: u64) -> Option<Instant> {
        if let Stage::Asking(asking) = &self.requests.open.get(&id)?.stage { Some(asking.asked) } else { None }
    }

    pub(super) fn begin_asking(&mut self, id: u64, grant: Option<String>, doubts: Vec<String>, now: Instant) {
        let request = &self.requests.open[&id];
        let subject = request.actor.principal().subject();
        let is_theirs =
            |other: &&Request| matches!(other.stage, Stage::Asking(_)) && other.actor.principal().subject() == subject;
        if self.requests.open.values().filter(is_theirs).count() >= MAX_WAITING_PER_SUBJECT {
            let why = format!("{MAX_WAITING_PER_SUBJECT} of its requests are already waiting for the person");
            self.end(id, Outcome::Denied, Error::denied(why));
            return;
        }
        if self.answers.was_just_refused(request, now) {
            self.end(id, Outcome::Withdrawn, Error::denied("the person has just said no to this"));
            return;
        }
        let asking = Asking {
            deadline: now + Duration::from_secs(self.session.config().gate.approval_seconds),
            about_grant: grant.is_some(),
            about_cases: !doubts.is_empty(),
            reason: doubts.into_iter().chain(grant).collect::<Vec<_>>().join("; "),
            since: SystemTime::now(),
            asked: now,
        };
        request.asking.send_replace(true);
        if let Err(error) = self.audit(request.record(id, Outcome::Asked).because(&asking.reason)) {
            self.end(id, Outcome::Denied, error);
            return;
        }
        self.set_stage(id, Stage::Asking(asking));
        self.session.announce("approval.requested", json!({ "id": id }));
        self.session.redraw_chrome();
    }

    fn apply_answer(&mut self, id: u64, answer: Answer) -> Result<()> {
        let waiting = self.waiting(id)?;
        match answer {
            Answer::Yes(choice) if !waiting.choices.iter().any(|(offered, _)| *offered == choice) => {
                return Err(Error::invalid(format!("request {id} cannot be remembered that way; approve it once")));
            }
            Answer::Yes(choice) => {
                self.remember(id, choice)?;
                self.set_stage(id, Stage::Approved);
            }
            Answer::No(reason) => {
                let reason = reason.map(|text| label(&text, MAX_REASON_CHARS)).filter(|text| !text.is_empty());
                let why = format!("the person said no{}", reason.map(|text| format!(": {text}")).unwrap_or_default());
                self.answers.note_refusal(&self.requests.open[&id]);
                self.end(id, Outcome::Denied, Error::denied(why));
            }
        }
        Ok(())
    }

    fn waiting(&self, id: u64) -> Result<Approval> {
        let found = self.requests.open.get(&id).and_then(|request| self.describe(id, request));
        found.ok_or_else(|| Error::not_found(format!("no request {id} is waiting; see `lockpane approvals`")))
    }

    fn describe(&self, id: u64, request: &Request) -> Option<Approval> {
        let Stage::Asking(asking) = &request.stage else { return None };
        let (draft, principal) = (&request.draft, request.actor.principal());
        let mut who = principal.name();
        if let Some(pane) = principal.pane().and_then(|pane| self.session.pane(pane).ok()) {
            who += &format!(" ({})", pane.label());
        }
        if *principal != request.actor.caller {
            who += &format!(" through {}", request.actor.caller.name());
        }
        let typed = draft.cases.first().filter(|_| draft.typing.is_some());
        let is_uncertain = typed.is_some_and(Case::is_uncertain);
        let target = draft.pane.filter(|_| is_uncertain).and_then(|pane| self.session.pane(pane).ok());
        Some(Approval {
            id,
            subject: principal.subject().to_string(),
            who,
            action: draft.action.clone(),
            resource: draft.resource.clone(),
            enters: typed.map(|case| case.resource.id.clone()),
            shows: target.map(|pane| pane.line_in_view()).filter(|line| !line.is_empty()),
            reason: asking.reason.clone(),
            pane: draft.pane,
            from_pane: principal.pane().or(draft.beside),
            cwd: draft.cases.first().map(|case| case.cwd().to_owned()),
            since: super::read::unix_seconds(asking.since),
            choices: self.choices(request, asking),
        })
    }
}
