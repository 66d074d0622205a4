//! A request is an action that may have to wait: for its turn, for the policies, for the person or for the audit log.

use std::sync::Arc;
use std::time::Instant;

use lockpane_base::error::Error;

use crate::agreement::Agreement;
use crate::review::Review;
use crate::saving::Saving;
use crate::{
    Actor, Caller, Case, Judged, Judgement, Need, Objected, Outcome, PaneId, Question, Record, Subject, Verdict,
};

/// How an action is put to the policies, the person and the audit log.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub kind: Kind,
    pub action: String,
    /// This says exactly what would be done, uncut.
    pub resource: Arc<str>,
    pub logged: Option<Logged>,
    /// The pane that it is aimed at, or comes from. The request ends when that pane's occupant does.
    pub pane: Option<PaneId>,
    /// A plugin's own request is shown at once to a person who has this pane focused.
    pub beside: Option<PaneId>,
    /// It would run something, so the gate will ask for its cases when its turn comes.
    pub has_cases: bool,
    /// The person is asked for this reason, whatever the policies say.
    pub ask_because: Option<String>,
}

impl Request {
    pub fn new(kind: Kind, action: impl Into<String>, resource: impl Into<Arc<str>>) -> Self {
        Self { kind, action: action.into(), resource: resource.into(), ..Self::default() }
    }

    /// A question about a grant that is set to `ask`.
    pub fn for_grant(need: &Need) -> Self {
        Self::new(Kind::Grant, need.action(), need.resource()).on(need.pane())
    }

    pub fn on(self, pane: Option<PaneId>) -> Self {
        Self { pane, ..self }
    }

    pub fn logged_resource(&self) -> &str {
        self.logged.as_ref().map_or(&self.resource, |logged| &logged.resource)
    }

    pub fn record(&self, actor: &Actor, outcome: Outcome) -> Record {
        let line = self.logged.as_ref().and_then(|logged| logged.line.clone());
        let resource = self.logged.as_ref().map_or(&self.resource, |logged| &logged.resource).clone();
        Record { pane: self.pane.map(|pane| pane.0), line, resource, ..Record::new(actor, &self.action, "", outcome) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Plain,
    /// It waits for the same subject's earlier requests on that pane.
    Ordered,
    /// It is ordered, and the person will see it before anything runs. So a policy's `ask` is only a warning.
    Suggestion,
    /// An agent is waiting for it. Unless the agent shows the question `on_screen`, its pane gives no sign of that.
    AgentCall { on_screen: bool },
    /// Its outcome is the policies' judgement. Nobody is asked, and nothing is done or recorded.
    DryRun,
    /// It asks for the use of a grant, so an identical request that is already waiting serves for it too.
    Grant,
    /// Nobody is there to ask, so a policy's doubt denies it.
    Unattended,
    /// It may be polling. Unless the person is asked, the same ending in the same folder is recorded once.
    Repeating,
    /// A confined pane's program would reach a host. It makes many connections, so an answer holds while it runs.
    Connection,
}

impl Kind {
    pub(crate) fn is_ordered(self) -> bool {
        matches!(self, Self::Ordered | Self::Suggestion)
    }
}

/// What the audit log holds in place of a request's own resource, such as input with its secrets masked.
#[derive(Clone, Debug, Default)]
pub struct Logged {
    pub resource: Arc<str>,
    pub line: Option<String>,
}

/// A request that has not ended.
pub struct Open {
    pub actor: Actor,
    pub request: Request,
    pub needs: Vec<Need>,
    /// What it would run, as the policies were last told.
    pub cases: Vec<Arc<Case>>,
    pub(crate) stage: Stage,
    pub(crate) occupant: Option<u64>,
    /// When it was allowed, if it now only waits for its record.
    pub(crate) decided: Option<Instant>,
    /// Rights have changed since then.
    pub(crate) is_outdated: bool,
    /// When the request before it in its lane was carried out.
    pub(crate) lane_moved: Option<Instant>,
    pub(crate) warning: Option<String>,
    /// What a policy had against it when the person was last asked.
    pub(crate) objection: Option<Judgement>,
    /// The person has said yes, and it is being judged again.
    pub(crate) agreement: Option<Agreement>,
    /// It outlasts this caller, for whom it was made.
    pub(crate) kept_for: Option<Caller>,
    pub was_asked: bool,
    pub(crate) verdict: Option<Verdict>,
    /// `objection` is all that any policy has against it.
    pub(crate) has_sole_objection: bool,
    /// What the policies last said of whether its harm can be undone.
    pub(crate) is_recoverable: Option<bool>,
    /// Its snapshot has failed, and the person has been asked about that.
    pub(crate) is_unsaved: bool,
    /// How many callers are waiting for it.
    pub(crate) holders: usize,
}

pub(crate) enum Stage {
    Queued,
    Preparing {
        attempt: u64,
    },
    Prepared,
    Judging(Review),
    Saving(Saving),
    /// A record must reach the audit log first. `until` bounds the wait where nothing is at stake.
    Recording {
        number: u64,
        until: Option<Instant>,
        then: Next,
    },
    Recorded(Next),
    Asking(Question),
    /// The person has said yes, and the answer is being remembered.
    Remembering(Question),
    Approved,
}

/// What follows a record.
pub(crate) enum Next {
    Ask(Question),
    CarryOut,
    Refuse(Error),
}

impl Open {
    /// The question, while it is before the person.
    pub fn question(&self) -> Option<&Question> {
        if let Stage::Asking(question) = &self.stage { Some(question) } else { None }
    }

    /// Whether it is for something that only the person may do.
    pub fn is_personal(&self) -> bool {
        self.needs.iter().any(Need::is_personal)
    }

    /// Whether it has yet to reach the front of its lane.
    pub fn is_queued(&self) -> bool {
        matches!(self.stage, Stage::Queued)
    }

    pub fn record(&self, id: u64, outcome: Outcome) -> Record {
        let judged = self.agents_call().zip(self.verdict).map(|(case, verdict)| Judged {
            agent: case.subject.id.clone(),
            cwd: case.cwd().into(),
            started_in: case
                .context
                .get("started_in")
                .and_then(|it| it.as_str())
                .filter(|it| *it != case.cwd())
                .map(Into::into),
            verdict,
            objection: self.objection.as_ref().and_then(Judgement::name),
        });
        let (request, judged) = (self.was_asked.then_some(id), judged.map(Box::new));
        Record { request, judged, ..self.request.record(&self.actor, outcome) }
    }

    fn agents_call(&self) -> Option<&Case> {
        self.cases.first().filter(|_| matches!(self.request.kind, Kind::AgentCall { .. })).map(Arc::as_ref)
    }

    /// What a policy has objected to, if it is a call of a pane's agent.
    pub(crate) fn objected(&self) -> Option<Objected> {
        let is_from_pane = matches!(self.actor.principal().subject(), Subject::Pane(_));
        Objected::of(self.agents_call().filter(|_| is_from_pane && self.has_sole_objection)?, self.objection.as_ref()?)
    }

    /// One subject's ordered requests on one pane form a lane, and are decided one after another.
    pub(crate) fn shares_lane_with(&self, other: &Self) -> bool {
        [self, other].iter().all(|open| open.request.kind.is_ordered())
            && (self.request.pane, self.actor.caller.subject()) == (other.request.pane, other.actor.caller.subject())
    }

    /// It has been refused, and only waits for that to be recorded.
    pub(crate) fn is_ending(&self) -> bool {
        matches!(self.stage, Stage::Recording { then: Next::Refuse(_), .. } | Stage::Recorded(Next::Refuse(_)))
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        match &self.stage {
            Stage::Judging(review) => Some(review.deadline),
            Stage::Saving(saving) => Some(saving.deadline),
            Stage::Asking(question) => {
                self.actor.parties().filter_map(Caller::deadline).chain([question.deadline]).min()
            }
            Stage::Recording { until, .. } => *until,
            _ => None,
        }
    }

    /// The text of an uncertain line does not say what would run, nor does that of one typed ahead say where.
    pub(crate) fn can_remember_cases(&self) -> bool {
        let is_exact = |case: &Arc<Case>| !case.is_uncertain() && !case.context.contains_key("runs_first");
        !self.cases.is_empty() && self.cases.iter().all(is_exact)
    }
}
