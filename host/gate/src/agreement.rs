//! What the person has said yes to, for a request that is judged again and for a call that is made again.
//!
//! Invariant: a yes covers only what would run, where, and the objection, all as they were shown.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lockpane_base::error::{Error, Result};

use crate::{Caller, Case, Judgement, Kind, Open, Queue, Subject};

/// A yes that came after its caller had gone lets the same call through for this long.
const LATE_YES_LIFE: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub(crate) struct Agreement {
    cases: Vec<Arc<Case>>,
    objection: Option<Judgement>,
    /// The same rule has since given this other reason.
    reworded: Option<String>,
    /// The person was told that the project could not be saved first.
    pub is_unsaved: bool,
}

pub(crate) enum Fit {
    Holds,
    /// It takes one more judgement to tell.
    Unclear,
    Broken,
}

impl Agreement {
    pub fn to(open: &Open) -> Self {
        Self {
            cases: open.cases.clone(),
            objection: open.objection.clone(),
            reworded: None,
            is_unsaved: open.is_unsaved,
        }
    }

    /// `objection` is what a policy has against the cases now.
    pub fn fit(&mut self, cases: &[Arc<Case>], objection: Option<&Judgement>) -> Fit {
        match (objection, &self.objection) {
            _ if !self.is_about(cases) => Fit::Broken,
            (None, _) => Fit::Holds,
            (Some(new), Some(old)) if new == old => Fit::Holds,
            // A policy that asks a model words its reason anew each time, which would bring the question back for ever.
            (Some(new), Some(old)) if (&new.plugin, &new.rule) == (&old.plugin, &old.rule) => {
                match self.reworded.replace(new.reason.clone()) {
                    None => Fit::Unclear,
                    Some(last) if last == new.reason => Fit::Broken,
                    Some(_) => Fit::Holds,
                }
            }
            _ => Fit::Broken,
        }
    }

    fn is_about(&self, cases: &[Arc<Case>]) -> bool {
        fn deed(case: &Arc<Case>) -> (&str, &str, &str) {
            (&case.action, &case.resource.id, case.cwd())
        }
        self.cases.iter().map(deed).eq(cases.iter().map(deed))
    }
}

impl Open {
    /// Whether it has stayed in the queue after its caller has gone.
    pub fn is_kept(&self) -> bool {
        self.kept_for.as_ref().is_some_and(Caller::is_gone)
    }
}

#[derive(Default)]
pub(crate) struct LateYeses(Vec<LateYes>);

struct LateYes {
    asker: (Subject, Option<u64>),
    agreement: Agreement,
    expires: Instant,
}

fn asker(open: &Open) -> (Subject, Option<u64>) {
    (open.actor.principal().subject().clone(), open.occupant)
}

impl LateYeses {
    /// Call this for each request that is about to be carried out.
    pub fn note(&mut self, open: &Open, now: Instant) {
        if open.was_asked && open.is_kept() {
            self.0.push(LateYes { asker: asker(open), agreement: Agreement::to(open), expires: now + LATE_YES_LIFE });
        }
    }

    pub fn take(&mut self, open: &Open, now: Instant) -> Option<Agreement> {
        self.0.retain(|yes| now < yes.expires);
        let is_call = matches!(open.request.kind, Kind::AgentCall { .. });
        let is_for_it = |yes: &LateYes| is_call && yes.asker == asker(open) && yes.agreement.is_about(&open.cases);
        Some(self.0.remove(self.0.iter().position(is_for_it)?).agreement)
    }
}

impl Queue<'_> {
    /// Lets an agent's call stay in the queue when the caller that `plugin` made it for has gone.
    pub fn keep(&mut self, plugin: &Caller, id: u64) -> Result<()> {
        let is_its_call = |open: &&mut Open| {
            let is_from_pane = matches!(open.actor.principal().subject(), Subject::Pane(_));
            open.actor.caller == *plugin && is_from_pane && matches!(open.request.kind, Kind::AgentCall { .. })
        };
        let open = self.requests.open.get_mut(&id).filter(is_its_call);
        let open = open.ok_or_else(|| Error::not_found(format!("request {id} is no open call of a pane's agent")))?;
        if open.kept_for.is_none() {
            let twin = open.actor.principal().twin(None);
            open.kept_for = open.actor.for_caller.replace(twin);
        }
        Ok(())
    }
}
