//! The `policy` capability: judgements, and what agents mean to do by themselves.

pub mod checks;
mod connections;
pub mod inspect;
pub(crate) mod needed_folders;
pub mod place;

use std::path::{Path, PathBuf};
use std::time::Duration;

use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_gate::{Actor, Caller, Case, Entity, Judgement, Kind, MAX_REASON_CHARS, Request, Subject, Use};
use lockpane_session::PaneId;
use serde_json::json;

use self::place::{Origin, about_pane};
use crate::approvals::past_answers;
use crate::broker::{Broker, Job, Payload};
use crate::panes::panels::Panels;
use crate::{Refusal, Ticket};

/// Linux takes no longer path, and the cost of finding a folder's project grows with the square of its length.
const MAX_FOLDER_BYTES: usize = 4 << 10;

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

pub struct Policy<'a>(pub(crate) &'a mut Broker);

impl Policy<'_> {
    /// Judges without running or queueing. The outcome is a [`Judgement`]. What `context` holds is kept, apart from
    /// what the gate knows better.
    pub fn check(&mut self, caller: &Caller, mut case: Case, cwd: PathBuf) -> Result<Ticket> {
        check_folder(&cwd)?;
        case.context.extend(about_pane(caller.pane()));
        let request = Request::new(Kind::DryRun, &case.action, "");
        let started_in = case.context.get("started_in").and_then(|folder| folder.as_str()).map(PathBuf::from);
        started_in.as_deref().map(check_folder).transpose()?;
        let origin = started_in.filter(|folder| folder.is_absolute()).map_or(Origin::Chosen, Origin::Named);
        let payload = Payload::agent_call(&self.0.session, origin, case, cwd);
        self.0.submit(&caller.into(), Use::Session, request, payload, |_| Job::Nothing)
    }

    /// Takes a policy plugin's answer to [`crate::Mail::Judge`].
    pub fn decide(&mut self, plugin: &Caller, case: u64, judgement: Judgement) -> Result<()> {
        self.0.require_standing(&plugin.into(), &Use::Policy)?;
        self.0.queue().hear(&plugin.subject().id(), case, judgement)
    }

    pub fn mark_recoverable(&mut self, plugin: &Caller, case: u64, is_recoverable: bool) -> Result<()> {
        self.0.require_standing(&plugin.into(), &Use::Policy)?;
        self.0.queue().mark_recoverable(&plugin.subject().id(), case, is_recoverable)
    }

    /// Takes a plugin's answer to [`crate::Mail::Save`].
    pub fn release(&mut self, plugin: &Caller, case: u64, trouble: Option<&str>) -> Result<()> {
        self.0.require_standing(&plugin.into(), &Use::Snapshots)?;
        self.0.queue().release(&plugin.subject().id(), case, trouble)
    }

    /// Gives a policy plugin longer to answer.
    pub fn extend(&mut self, plugin: &Caller, case: u64, patience: Duration) -> Result<()> {
        self.0.require_standing(&plugin.into(), &Use::Policy)?;
        self.0.queue().extend(&plugin.subject().id(), case, patience)
    }

    /// Has the policies, and if need be the person, decide on what an agent means to do. Nothing is carried out.
    pub fn submit(&mut self, actor: &Actor, intent: Intent) -> Result<Ticket> {
        // A caller that is barred from everything must not get a yes here either.
        if let Some(why) =
            actor.for_caller.as_ref().and_then(|caller| self.0.decide(&caller.into(), &Use::Session).denial())
        {
            return Err(self.0.refuse(actor, &intent.action, &intent.resource.id, why));
        }
        let near = actor.for_caller.as_ref().filter(|caller| caller.as_person().is_none()).and_then(Caller::pane);
        let here = near.and_then(|pane| self.0.session.pane(pane).ok()).map(|pane| pane.folders().working());
        // A plugin's program works for a pane, but is not its occupant.
        let pane = near.filter(|_| matches!(actor.principal().subject(), Subject::Pane(_)));
        // The agent may have started since the pane was last looked at. Once it is gated, it has been seen.
        if let Some(pane) = pane.filter(|&pane| self.0.session.pane(pane).is_ok_and(|it| !it.status.is_gated())) {
            self.look_at_job(pane);
        }
        past_answers::recall(self.0);
        let origin = Origin::of(&self.0.session, actor, Some(&intent.agent));
        let beside = self.focused_panel_over(actor.principal().subject());
        let ticket = self.submit_from(actor, intent, (origin, &here.unwrap_or_else(|| "/".into())), pane, beside)?;
        if let Some((pane, plugin)) = pane.zip(actor.plugin()) {
            self.0.session.reports().mark_gated(pane, plugin);
        }
        Ok(ticket)
    }

    /// Does the same for an agent that a plugin runs itself. It acts in the plugin's name, and `beside` only says where
    /// to show a question.
    pub fn submit_hosted(
        &mut self,
        plugin: &Caller,
        intent: Intent,
        beside: Option<PaneId>,
    ) -> Result<Ticket, Refusal> {
        let actor = Actor::from(plugin);
        beside.map(|pane| self.0.admit(&actor, Use::Describe(pane))).transpose()?;
        let origin = Origin::of(&self.0.session, &actor, None);
        Ok(self.submit_from(&actor, intent, (origin, Path::new("/")), None, beside)?)
    }

    /// Lets a call that the plugin has submitted stay in the queue when its caller has gone.
    pub fn keep(&mut self, plugin: &Caller, request: u64) -> Result<()> {
        self.0.require_standing(&plugin.into(), &Use::Policy)?;
        self.0.queue().keep(plugin, request)
    }

    /// Shows whether the occupant of the pane that `actor` acts for sends its actions to the gate.
    pub fn mark_gated(&mut self, actor: &Actor, gated: bool) -> Result<(), Refusal> {
        let _ = self.0.admit(actor, Use::Policy)?;
        past_answers::recall(self.0);
        match (actor.principal().subject(), actor.plugin()) {
            (Subject::Pane(pane), Some(plugin)) => {
                self.look_at_job(*pane);
                match gated {
                    true => self.0.session.reports().mark_gated(*pane, plugin),
                    false => self.0.session.reports().mark_ungated(*pane),
                }
                Ok(())
            }
            (Subject::Program(_), _) => Ok(()),
            _ => Err(Error::invalid("the caller is not in a pane").into()),
        }
    }

    pub fn mark_hosted_gated(&mut self, plugin: &Caller, pane: PaneId, gated: bool) -> Result<(), Refusal> {
        let _ = self.0.admit(&plugin.into(), Use::Policy)?;
        Panels(self.0).admit_own(plugin, pane)?;
        match gated {
            true => self.0.session.reports().mark_gated(pane, &plugin.subject().id()),
            false => self.0.session.reports().mark_ungated(pane),
        }
        Ok(())
    }

    fn submit_from(
        &mut self,
        actor: &Actor,
        Intent { agent, action, resource, cwd, ask_because, on_screen }: Intent,
        (origin, here): (Origin, &Path),
        pane: Option<PaneId>,
        beside: Option<PaneId>,
    ) -> Result<Ticket> {
        let cwd = here.join(cwd.unwrap_or_default());
        check_folder(&cwd).map_err(|error| self.0.refuse_past_limit(actor, &action, error))?;
        let ask_because = ask_because.map(|why| label(&why, MAX_REASON_CHARS));
        let request = Request {
            pane,
            beside,
            ask_because,
            ..Request::new(Kind::AgentCall { on_screen }, &action, &*resource.id)
        };
        let mut subject = Entity::new("agent", agent);
        subject.properties.extend(pane.map(|pane| ("pane".to_owned(), json!(pane.to_string()))));
        let mut case = Case { subject, action: action.clone(), resource, context: about_pane(pane) };
        case.context.extend(self.sandbox_of(actor).map(|sandbox| ("sandbox".to_owned(), sandbox)));
        let payload = Payload::agent_call(&self.0.session, origin, case, cwd.components().collect());
        self.0.submit(actor, Use::Judge(action), request, payload, |_| Job::Nothing)
    }

    /// Describes the sandbox of an unattended caller. What a container command contains is not known.
    fn sandbox_of(&self, actor: &Actor) -> Option<serde_json::Value> {
        let gate = &self.0.session.config().gate;
        let bounds =
            self.0.bounds_of(actor).filter(|bounds| bounds.is_unattended && gate.confine_command.is_empty())?;
        let home = std::env::home_dir().unwrap_or_default();
        let configured = gate.confine_readable.iter().map(|path| home.join(path.strip_prefix("~").unwrap_or(path)));
        let given = bounds.readable.iter().chain(&bounds.state.kept).chain(bounds.state.shown()).cloned();
        let readable: Vec<_> = given.chain(configured).map(|path| path.to_string_lossy().into_owned()).collect();
        let read_only: Vec<_> = bounds.guarded_settings().map(|path| path.to_string_lossy()).collect();
        let writable: Vec<_> = bounds.roots().map(|root| root.to_string_lossy()).collect();
        Some(
            json!({ "writable": writable, "readable": readable, "read_only": read_only, "has_own_git_folder": bounds.has_own_git_folder() }),
        )
    }

    fn look_at_job(&mut self, pane: PaneId) {
        self.0.session.panes_mut().refresh_occupant(pane);
        self.0.session.panes_mut().scan_job(pane, false);
    }

    /// For a plugin's program, returns the pane of that plugin's in which the person is watching it.
    fn focused_panel_over(&self, subject: &Subject) -> Option<PaneId> {
        let Subject::Program(holder) = subject else { return None };
        let focus = self.0.session.current_focus()?;
        (self.0.session.pane(focus).ok()?.panel_of() == Some(&holder.plugin)).then_some(focus)
    }
}

pub(crate) fn check_folder(folder: &Path) -> Result<()> {
    match folder.as_os_str().len() <= MAX_FOLDER_BYTES {
        true => Ok(()),
        false => Err(Error::limit(format!(
            "a folder's path is limited to {} KiB; work from a shorter one",
            MAX_FOLDER_BYTES >> 10
        ))),
    }
}
