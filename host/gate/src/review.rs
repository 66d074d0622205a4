//! Puts whatever would run to every policy plugin. The strictest verdict wins, and silence counts as `ask`.

use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Enrolled, Standing, Subject};

/// This leaves a policy time to ask a decision point over the network.
const PATIENCE: Duration = Duration::from_secs(5);

/// A plugin's very first start includes compiling it.
const PATIENCE_AT_START: Duration = Duration::from_secs(30);

/// A policy cannot extend its time past this. A model can take this long, and an agent's hook waits far longer.
const LONGEST_PATIENCE: Duration = Duration::from_secs(60);

/// Nothing longer is sent to a policy: no real command comes near it, and it counts as `ask`.
const MAX_JUDGED_BYTES: usize = 256 << 10;

pub const MAX_REASON_CHARS: usize = 600;

/// An AuthZEN subject or resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]

pub struct Entity {
    #[serde(rename = "type")]
    pub kind: String,
    pub id: String,
    #[serde(default)]
    pub properties: Map<String, Value>,
}

impl Entity {
    pub fn new(kind: &str, id: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), id: id.into(), properties: Map::new() }
    }
}

impl From<&Subject> for Entity {
    fn from(subject: &Subject) -> Self {
        Self::new(subject.kind(), subject.id())
    }
}

/// One thing for the policies to judge, in the shape of an AuthZEN request.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub subject: Entity,
    pub action: String,
    pub resource: Entity,
    pub context: Map<String, Value>,
}

impl Case {
    pub fn cwd(&self) -> &str {
        self.context.get("cwd").and_then(Value::as_str).unwrap_or_default()
    }

    /// It is a typed line that holds more than the gate could follow.
    pub fn is_uncertain(&self) -> bool {
        self.context.get("uncertain") == Some(&Value::Bool(true))
    }

    /// The project of which a snapshot is taken before it, if any plugin takes snapshots.
    pub fn saved_root(&self) -> Option<&Path> {
        self.context.get("saved_root").and_then(Value::as_str).map(Path::new)
    }

    /// The repositories whose rules apply to it.
    pub fn repositories(&self) -> impl Iterator<Item = &Path> {
        ["project", "repository"].into_iter().filter_map(|key| self.context.get(key)?.as_str()).map(Path::new)
    }
}

/// The variants run from mildest to strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    pub rule: Option<String>,
    /// The gate fills this in.
    pub plugin: Option<String>,
}

impl Judgement {
    /// Its plugin and its rule, if it names one.
    pub(crate) fn name(&self) -> Option<String> {
        Some(format!("{}/{}", self.plugin.as_ref()?, self.rule.as_ref()?))
    }

    pub(crate) fn ask(plugin: &str, trouble: &str) -> Self {
        let reason = format!("{plugin} {trouble}, so this has not been judged");
        Self { verdict: Verdict::Ask, reason, rule: None, plugin: Some(plugin.to_owned()) }
    }
}

pub(crate) struct Review {
    began: Instant,
    pub deadline: Instant,
    /// Each case that awaits an answer, and the plugin that it was sent to.
    awaited: Vec<(u64, String)>,
    strictest: Option<Judgement>,
    /// The doubts that policies have given themselves. A policy that fails says nothing new about a case.
    doubts: Vec<(u64, Judgement)>,
    /// How many answers were not `allow`, with those that stand for a policy that failed.
    objections: usize,
    /// Whether the harm that it would do can be undone, if a policy has said.
    pub is_recoverable: Option<bool>,
}

impl Review {
    pub fn new(now: Instant) -> Self {
        let (awaited, strictest, doubts, objections, is_recoverable) = Default::default();
        Self { began: now, deadline: now + PATIENCE, awaited, strictest, doubts, objections, is_recoverable }
    }

    pub fn awaits(&self, plugin: &str, case: u64) -> bool {
        self.awaited.iter().any(|(number, holder)| (*number, &**holder) == (case, plugin))
    }

    /// Returns whether the case is to be sent. A plugin that cannot take it counts as `ask`.
    pub fn call_on(&mut self, (name, plugin): (&str, &Enrolled), is_granted: bool, number: u64, case: &Case) -> bool {
        if plugin.lacks_rules {
            self.hear(Judgement::ask(name, "has a config file that cannot be read"));
        }
        let patience = match plugin.standing {
            Standing::Failed => Err("is not running"),
            _ if !is_granted => Err("lacks its policy grant"),
            _ if case.resource.id.len() > MAX_JUDGED_BYTES => Err("is never sent anything over 256 KiB"),
            Standing::Starting => Ok(PATIENCE_AT_START),
            Standing::Running => Ok(PATIENCE),
        };
        match patience {
            Ok(patience) => {
                self.deadline = self.deadline.max(self.began + patience);
                self.awaited.push((number, name.to_owned()));
            }
            Err(trouble) => {
                let mut judgement = Judgement::ask(name, trouble);
                judgement.reason.extend(plugin.obstacle.as_ref().map(|why| format!(": {why}")));
                self.hear(judgement);
            }
        }
        patience.is_ok()
    }

    /// Takes `judgement` as the answer to that case of the plugin's, or to all of them. Returns whether any was out.
    pub fn answer(&mut self, plugin: &str, case: Option<u64>, judgement: &Judgement) -> bool {
        let is_answered =
            |(number, holder): &mut (u64, String)| holder == plugin && case.is_none_or(|it| it == *number);
        let was_out = self.awaited.extract_if(.., is_answered).count() > 0;
        if was_out {
            self.hear(judgement.clone());
        }
        was_out
    }

    /// Does the same for a judgement that the plugin itself has given.
    pub fn answer_itself(&mut self, plugin: &str, case: u64, judgement: &Judgement) -> bool {
        let was_out = self.answer(plugin, Some(case), judgement);
        self.doubts.extend((was_out && judgement.verdict == Verdict::Ask).then(|| (case, judgement.clone())));
        was_out
    }

    /// It is the same for the same answers, in whatever order they came.
    pub fn objection(&self) -> Option<Judgement> {
        self.doubts.iter().min_by_key(|(case, _)| *case).map(|(_, doubt)| doubt.clone())
    }

    /// Returns whether the plugin has that case.
    pub fn extend(&mut self, plugin: &str, case: u64, until: Instant) -> bool {
        let is_out = self.awaits(plugin, case);
        if is_out {
            self.deadline = self.deadline.max(until.min(self.began + LONGEST_PATIENCE));
        }
        is_out
    }

    /// Returns `None` while it is still worth waiting for more answers.
    pub fn conclusion(&self, now: Instant) -> Option<Judgement> {
        let so_far = self.strictest.clone().unwrap_or_else(|| Judgement {
            verdict: Verdict::Allow,
            reason: "no policy plugin judges this".into(),
            rule: None,
            plugin: None,
        });
        match self.awaited.first() {
            None => Some(so_far),
            Some(_) if so_far.verdict == Verdict::Deny => Some(so_far),
            Some(_) if now < self.deadline => None,
            Some(_) if so_far.verdict == Verdict::Ask => Some(so_far),
            Some((_, plugin)) => Some(Judgement::ask(plugin, "did not answer in time")),
        }
    }

    /// Whether just one policy has doubts, and all the others have answered that they have none.
    pub fn has_sole_doubt(&self) -> bool {
        self.awaited.is_empty() && self.doubts.len() == 1 && self.objections == 1
    }

    pub fn hear(&mut self, judgement: Judgement) {
        self.objections += usize::from(judgement.verdict != Verdict::Allow);
        if self.strictest.as_ref().is_none_or(|strictest| judgement.verdict > strictest.verdict) {
            self.strictest = Some(judgement);
        }
    }
}
