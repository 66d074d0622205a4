//! Has the project saved once an agent's call has been allowed, and before it is let through.
//!
//! Invariant: a call whose snapshot fails goes ahead only when the person has been told so, and has said yes.

use std::time::{Duration, Instant};

use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use serde::{Deserialize, Serialize};

use crate::request::Stage;
use crate::{Decision, Effect, Facts, Kind, MAX_REASON_CHARS, Observation, Open, Outcome, Queue, Rights, Use};

/// The first snapshot of a large project takes some seconds, and the plugin's first start includes compiling it.
const PATIENCE: Duration = Duration::from_secs(60);

/// What the person is told of whether a request can be taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reversible {
    Yes,
    /// The project is saved first, and nothing is known of what else it would do.
    InProject,
    No,
}

impl Reversible {
    pub fn in_plain_words(self) -> &'static str {
        match self {
            Self::Yes => "This can be undone",
            Self::InProject => "Only what it does to the project's files can be undone",
            Self::No => "This cannot be undone",
        }
    }
}

pub(crate) struct Saving {
    pub deadline: Instant,
    /// How the call was allowed.
    outcome: Outcome,
    /// Each number that awaits an answer, and the plugin that it was sent to.
    awaited: Vec<(u64, String)>,
    trouble: Option<String>,
}

impl Saving {
    /// Returns whether that number of the plugin's, or any of them, was awaited.
    pub fn hear(&mut self, plugin: &str, number: Option<u64>, trouble: Option<&str>) -> bool {
        let is_answered =
            |(it, holder): &mut (u64, String)| holder == plugin && number.is_none_or(|given| given == *it);
        let was_awaited = self.awaited.extract_if(.., is_answered).count() > 0;
        if let Some(trouble) = trouble.filter(|_| was_awaited) {
            self.trouble.get_or_insert_with(|| label(trouble, MAX_REASON_CHARS));
        }
        was_awaited
    }
}

/// The plugins that would be asked to save the project before this request.
fn savers<'a>(rights: &'a Rights, open: &Open, facts: &'a dyn Facts) -> impl Iterator<Item = &'a String> + use<'a> {
    let has_root = open.cases.first().is_some_and(|case| case.saved_root().is_some());
    let is_granted =
        move |caller: &crate::Caller| rights.decide(&caller.into(), &Use::Snapshots, facts) == Decision::Allowed;
    rights.plugins().iter().filter(move |(_, it)| has_root && it.saves && is_granted(&it.caller)).map(|(name, _)| name)
}

impl Open {
    /// Whether the project would be saved before it.
    pub fn is_saved_first(&self, rights: &Rights, facts: &dyn Facts) -> bool {
        !self.is_unsaved && savers(rights, self, facts).next().is_some()
    }

    /// It is `None` where that says nothing, as for a request that runs nothing.
    pub fn reversible(&self, rights: &Rights, facts: &dyn Facts) -> Option<Reversible> {
        match (self.is_recoverable, self.is_saved_first(rights, facts)) {
            (Some(true), true) => Some(Reversible::Yes),
            // The prompt lies over the agent's own dialog, and a line that says so little must not cover its question.
            (None, true) if self.request.kind == (crate::Kind::AgentCall { on_screen: true }) => None,
            (None, true) => Some(Reversible::InProject),
            (None, false) if !self.is_unsaved => None,
            _ => Some(Reversible::No),
        }
    }
}

impl Queue<'_> {
    /// Takes a plugin's answer to [`Effect::Save`].
    pub fn release(&mut self, plugin: &str, number: u64, trouble: Option<&str>) -> Result<()> {
        let was_awaited = self.tell_savings(plugin, Some(number), trouble);
        was_awaited.then_some(()).ok_or_else(|| Error::not_found(format!("call {number} is not waiting for {plugin}")))
    }

    pub(crate) fn tell_savings(&mut self, plugin: &str, number: Option<u64>, trouble: Option<&str>) -> bool {
        let mut was_awaited = false;
        for open in self.requests.open.values_mut() {
            if let Stage::Saving(saving) = &mut open.stage {
                was_awaited |= saving.hear(plugin, number, trouble);
            }
        }
        self.requests.needs_advance |= was_awaited;
        was_awaited
    }

    /// Returns false if nothing is to be saved.
    pub(crate) fn begin_saving(&mut self, id: u64, outcome: Outcome) -> bool {
        let open = &self.requests.open[&id];
        // A kept call is not made now. Its agent is told to make it again.
        let is_call = matches!(open.request.kind, Kind::AgentCall { .. }) && !open.is_kept();
        let plugins: Vec<String> = savers(self.rights, open, self.facts).filter(|_| is_call).cloned().collect();
        let mut saving = Saving { deadline: self.now + PATIENCE, outcome, awaited: Vec::new(), trouble: None };
        for plugin in plugins {
            let number = self.requests.next_id();
            match self.rights.plugins()[&plugin].is_reachable() {
                true => self.recorder.effects.push(Effect::Save { plugin: plugin.clone(), number, request: id }),
                false => saving.trouble = Some(format!("{plugin} is not running; see `lockpane plugin logs {plugin}`")),
            }
            saving.awaited.push((number, plugin));
        }
        !saving.awaited.is_empty() && self.set_stage(id, Stage::Saving(saving))
    }

    pub(crate) fn follow_saving(&mut self, id: u64, seen: Observation) -> bool {
        let Some(open) = self.requests.open.get_mut(&id) else { return false };
        let Stage::Saving(Saving { deadline, outcome, awaited, trouble }) = &open.stage else { return false };
        let (outcome, trouble) = match (awaited.first(), trouble) {
            (Some(_), None) if self.now < *deadline => return false,
            (Some((_, plugin)), None) => (*outcome, Some(format!("{plugin} did not answer in time"))),
            _ => (*outcome, trouble.clone()),
        };
        match trouble.filter(|_| !open.is_unsaved) {
            Some(trouble) => {
                open.is_unsaved = true;
                self.ask(id, None, vec![format!("The project could not be saved first: {trouble}")])
            }
            None => self.let_through(id, outcome, seen),
        }
    }
}
