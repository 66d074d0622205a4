//! Puts whatever would run to every policy plugin. The strictest verdict wins, and silence counts as `ask`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::access::Access;
use super::place::Place;
use super::requests::{Draft, Stage};
use super::{Actor, Caller, Capability, Gate, Mail, Need, Refusal, Standing, Subject, Ticket};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_session::PaneId;

/// Leaves a policy time to ask a decision point over the network.
const PATIENCE: Duration = Duration::from_secs(5);

/// A plugin's very first start includes compiling it.
const PATIENCE_AT_START: Duration = Duration::from_secs(30);

/// However a policy extends it. A model can take this long, and an agent's hook waits far longer.
const LONGEST_PATIENCE: Duration = Duration::from_secs(60);

/// Nothing longer is sent to a policy: no real command comes near it, and it counts as `ask`.
const MAX_JUDGED_BYTES: usize = 256 << 10;

pub(super) const MAX_REASON_CHARS: usize = 600;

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
    pub(super) fn cwd(&self) -> &str {
        self.context.get("cwd").and_then(Value::as_str).unwrap_or_default()
    }

    /// It is a typed line that holds more than the gate could follow.
    pub(super) fn is_uncertain(&self) -> bool {
        self.context.get("uncertain") == Some(&Value::Bool(true))
    }

    /// The repositories whose rules apply to it.
    pub(super) fn repositories(&self) -> impl Iterator<Item = &Path> {
        ["project", "repository"].into_iter().filter_map(|key| self.context.get(key)?.as_str()).map(Path::new)
    }
}

/// From mildest to strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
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
    /// Filled in by the gate.
    pub plugin: Option<String>,
}

impl Judgement {
    fn ask(plugin: &str, trouble: &str) -> Self {
        let reason = format!("{plugin} {trouble}, so this has not been judged");
        Self { verdict: Verdict::Ask, reason, rule: None, plugin: Some(plugin.to_owned()) }
    }
}

/// Something that an agent is about to do by itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Intent {
    pub agent: String,
    pub action: String,
    pub resource: Entity,
    pub cwd: Option<String>,
    pub ask_because: Option<String>,
    /// The agent shows the question in its own pane too.
    pub on_screen: bool,
}

pub(super) struct Hearing {
    began: Instant,
    pub deadline: Instant,
    /// Each case that is out, and the plugin that has it.
    awaited: Vec<(u64, String)>,
    strictest: Option<Judgement>,
}

impl Hearing {
    /// `None` while it is worth waiting.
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

    fn hear(&mut self, judgement: Judgement) {
        if self.strictest.as_ref().is_none_or(|strictest| judgement.verdict > strictest.verdict) {
            self.strictest = Some(judgement);
        }
    }
}

fn not_waiting(case: u64, plugin: &str) -> Error {
    Error::not_found(format!("case {case} is not waiting for {plugin}"))
}

impl Gate {
    /// Judges without running or queueing. The outcome is a [`Judgement`]. What `context` holds is kept, apart from
    /// what the gate knows better.
    pub fn check(&mut self, caller: &Caller, mut case: Case, cwd: &Path) -> Result<Ticket> {
        case.context.extend(Place::at(cwd).context(&self.session, caller.pane()));
        let mut draft = Draft::new(&case.action, "", vec![Need::Any(Capability::Workspace)]);
        (draft.cases, draft.dry_run) = (vec![case], true);
        self.submit(&caller.into(), draft, |_| Ok(Value::Null))
    }

    /// A policy plugin's answer to [`Mail::Judge`].
    pub fn decide(&mut self, plugin: &Caller, case: u64, judgement: Judgement) -> Result<()> {
        let name = &self.admit_judge(plugin)?;
        let judgement = Judgement {
            reason: label(&judgement.reason, MAX_REASON_CHARS),
            rule: judgement.rule.map(|rule| label(&rule, MAX_REASON_CHARS)),
            plugin: Some(name.to_owned()),
            ..judgement
        };
        match self.hear_where(|awaited, holder| awaited == case && holder == name, &judgement) {
            true => Ok(()),
            false => Err(not_waiting(case, name)),
        }
    }

    /// Gives a policy plugin longer to answer.
    pub fn extend_hearing(&mut self, plugin: &Caller, case: u64, patience: Duration) -> Result<()> {
        let awaited = (case, self.admit_judge(plugin)?);
        let hearing = self.requests.open.values_mut().find_map(|request| match &mut request.stage {
            Stage::Judging(hearing) if hearing.awaited.contains(&awaited) => Some(hearing),
            _ => None,
        });
        let hearing = hearing.ok_or_else(|| not_waiting(case, &awaited.1))?;
        hearing.deadline = hearing.deadline.max((Instant::now() + patience).min(hearing.began + LONGEST_PATIENCE));
        self.requests.stirred = true;
        Ok(())
    }

    /// The plugin's name.
    fn admit_judge(&mut self, plugin: &Caller) -> Result<String> {
        let (actor, need) = (Actor::from(plugin), Need::Any(Capability::Policy));
        match self.access(&actor, &need) {
            Access::Denied(why) | Access::Ask(why) => Err(self.refuse(&actor, need.action(), &need.resource(), why)),
            _ => Ok(actor.plugin().unwrap_or_default().to_owned()),
        }
    }

    /// Has the policies, and if need be the person, decide on what an agent means to do. Nothing is carried out.
    pub fn submit_intent(&mut self, actor: &Actor, intent: Intent) -> Result<Ticket> {
        let near = actor.for_caller.as_ref().filter(|caller| caller.as_person().is_none()).and_then(Caller::pane);
        let here = near.and_then(|pane| self.session.pane(pane).ok()).map(|pane| pane.working_folder());
        // A plugin's program works for a pane, but is not its occupant.
        let pane = near.filter(|_| matches!(actor.principal().subject(), Subject::Pane(_)));
        let cwd = here.unwrap_or_else(|| "/".into()).join(intent.cwd.unwrap_or_default());
        // The agent may have started since the pane was last looked at. Once it is gated, it has been seen.
        if let Some(pane) = pane.filter(|&pane| self.session.pane(pane).is_ok_and(|it| !it.status.is_gated())) {
            self.look_at_job(pane);
        }
        let place = Place::of(&self.session, actor, Some(&intent.agent), &cwd.components().collect::<PathBuf>());
        let mut subject = Entity::new("agent", intent.agent);
        subject.properties.extend(pane.map(|pane| ("pane".to_owned(), json!(pane.to_string()))));

        let needs = vec![Need::Named(Capability::Policy, intent.action.clone())];
        // A caller that may do nothing at all may not be told yes either.
        if let Some(Access::Denied(why)) =
            actor.for_caller.as_ref().map(|caller| self.access_of(caller, &Need::Any(Capability::Workspace), None))
        {
            return Err(self.refuse(actor, &intent.action, &intent.resource.id, why));
        }
        let mut draft = Draft::new(&intent.action, &intent.resource.id, needs);
        (draft.pane, draft.holds_agent) = (pane, !intent.on_screen);
        draft.beside = self.focused_panel_over(actor.principal().subject());
        draft.ask_because = intent.ask_because.map(|why| label(&why, MAX_REASON_CHARS));
        let context = place.context(&self.session, pane);
        draft.cases.push(Case { subject, action: intent.action, resource: intent.resource, context });
        let ticket = self.submit(actor, draft, |_| Ok(Value::Null))?;
        if let Some((pane, plugin)) = pane.zip(actor.plugin()) {
            self.session.mark_gated(pane, plugin);
        }
        Ok(ticket)
    }

    /// Shows that the occupant of the pane that `actor` acts for sends its actions to the gate.
    pub fn mark_gated(&mut self, actor: &Actor) -> Result<(), Refusal> {
        self.admit(actor, Need::Any(Capability::Policy))?;
        match (actor.principal().subject(), actor.plugin()) {
            (Subject::Pane(pane), Some(plugin)) => {
                self.look_at_job(*pane);
                self.session.mark_gated(*pane, plugin);
                Ok(())
            }
            (Subject::Program(_), _) => Ok(()),
            _ => Err(Error::invalid("the caller is not in a pane").into()),
        }
    }

    fn look_at_job(&mut self, pane: PaneId) {
        self.session.refresh_occupant(pane);
        self.session.scan_job(pane, false);
    }

    /// A command line that `actor` would have run.
    pub(super) fn command_case(&self, actor: &Actor, line: String, place: &Place, pane: Option<PaneId>) -> Case {
        Case {
            subject: actor.principal().subject().into(),
            action: "execute".into(),
            resource: Entity::new("command", line),
            context: place.context(&self.session, pane),
        }
    }

    pub(super) fn begin_hearing(&mut self, id: u64, now: Instant) {
        self.form_line(id, now);
        let request = &self.requests.open[&id];
        let exempt = request.actor.is_person() && !request.draft.dry_run;
        let cases: Vec<Arc<Case>> = request.draft.cases.iter().filter(|_| !exempt).cloned().map(Arc::new).collect();
        let mut hearing = Hearing { began: now, deadline: now + PATIENCE, awaited: Vec::new(), strictest: None };
        for case in cases {
            if let Some(refusal) = self.machine_judges(&case) {
                hearing.hear(refusal);
                break;
            }
            let judges = self.plugins.iter().filter(|(_, plugin)| plugin.judges(&case.action));
            for name in judges.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
                if self.plugins[&name].lacks_rules {
                    hearing.hear(Judgement::ask(&name, "has a config file that cannot be read"));
                }
                let number = self.next_ticket_id();
                match self.send_case(&name, number, &case) {
                    Ok(patience) => {
                        hearing.deadline = hearing.deadline.max(now + patience);
                        hearing.awaited.push((number, name));
                    }
                    Err(trouble) => hearing.hear(Judgement::ask(&name, trouble)),
                }
            }
        }
        self.set_stage(id, Stage::Judging(hearing));
    }

    /// The cases that a plugin has not answered never will be.
    pub(super) fn give_up_on(&mut self, plugin: &str, trouble: &str) {
        self.hear_where(|_, holder| holder == plugin, &Judgement::ask(plugin, trouble));
    }

    /// How long to wait for the answer, or why there will be none.
    fn send_case(&self, name: &str, number: u64, case: &Arc<Case>) -> Result<Duration, &'static str> {
        let plugin = &self.plugins[name];
        let need = Need::Named(Capability::Policy, case.action.clone());
        match plugin.standing {
            Standing::Failed => Err("is not running"),
            _ if self.access_of(&plugin.caller, &need, None) != Access::Allowed => Err("lacks its policy grant"),
            _ if case.resource.id.len() > MAX_JUDGED_BYTES => Err("is never sent anything over 256 KiB"),
            _ if !plugin.mailbox.post(Mail::Judge { case: number, request: case.clone() }) => Err("has fallen behind"),
            Standing::Starting => Ok(PATIENCE_AT_START),
            Standing::Running => Ok(PATIENCE),
        }
    }

    fn hear_where(&mut self, answers: impl Fn(u64, &str) -> bool, judgement: &Judgement) -> bool {
        let mut heard = false;
        for request in self.requests.open.values_mut() {
            let Stage::Judging(hearing) = &mut request.stage else { continue };
            if hearing.awaited.extract_if(.., |(case, holder)| answers(*case, holder)).count() > 0 {
                hearing.hear(judgement.clone());
                heard = true;
            }
        }
        self.requests.stirred |= heard;
        heard
    }
}
