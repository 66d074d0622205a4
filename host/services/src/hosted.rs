//! Agents that a plugin runs itself, outside any pane: whether one may start, and what it means to do.
//!
//! Invariant: such an agent acts in its plugin's name. The pane that is named only says where to show a question.

use std::path::PathBuf;

use serde_json::Value;

use super::place::Place;
use super::requests::Draft;
use super::{Actor, Caller, Capability, Case, Entity, Gate, Intent, Need, Outcome, Refusal, Subject, Ticket};
use lockpane_base::error::Error;
use lockpane_base::text::label;
use lockpane_session::{PaneId, Piped};

impl Gate {
    /// Has the policies, and if need be the person, decide. Nothing is carried out.
    pub fn submit_hosted(
        &mut self,
        plugin: &Caller,
        intent: Intent,
        beside: Option<PaneId>,
    ) -> Result<Ticket, Refusal> {
        let actor = Actor::from(plugin);
        beside.map(|pane| self.admit(&actor, Need::Pane(Capability::Workspace, pane))).transpose()?;
        let Intent { agent, action, resource, cwd, ask_because, .. } = intent;
        let cwd: PathBuf = PathBuf::from("/").join(cwd.unwrap_or_default()).components().collect();
        let mut draft = Draft::new(&action, &resource.id, vec![Need::Named(Capability::Policy, action.clone())]);
        draft.beside = beside;
        draft.ask_because = ask_because.map(|why| label(&why, super::policy::MAX_REASON_CHARS));
        let context = Place::of(&self.session, &actor, None, &cwd).context(&self.session, None);
        draft.cases.push(Case { subject: Entity::new("agent", agent), action, resource, context });
        Ok(self.submit(&actor, draft, |_| Ok(Value::Null))?)
    }

    pub fn mark_hosted_gated(&mut self, plugin: &Caller, pane: PaneId, gated: bool) -> Result<(), Refusal> {
        self.admit(&plugin.into(), Need::Any(Capability::Policy))?;
        self.admit_panel(plugin, pane)?;
        match gated {
            true => self.session.mark_gated(pane, &plugin.subject().id()),
            false => self.session.mark_ungated(pane),
        }
        Ok(())
    }

    /// For a plugin's program, the pane of that plugin's in which the person is watching it.
    pub(super) fn focused_panel_over(&self, subject: &Subject) -> Option<PaneId> {
        let Subject::Program(holder) = subject else { return None };
        let view = self.session.current_view();
        let focus = self.session.focus(view)?;
        (self.session.pane(focus).ok()?.panel_of() == Some(&holder.plugin)).then_some(focus)
    }

    /// Another caller's request is left alone.
    pub fn take_back(&mut self, plugin: &Caller, id: u64) {
        if self.requests.open.get(&id).is_some_and(|request| request.actor.caller == *plugin) {
            self.end(id, Outcome::Withdrawn, Error::denied("it was no longer wanted"));
        }
    }

    /// What [`Self::start_process`] would refuse at once. It is a question, so a no is not logged.
    pub fn check_process(&mut self, plugin: &Caller, command: Vec<String>, agent: Option<&str>) -> Result<(), Refusal> {
        self.admit_any_process(plugin)?;
        let policy = self.machine_policy();
        let why = match self.name_covering(plugin, &command) {
            Some(_) => policy.why_not_launch(&command).or_else(|| policy.why_not_agent(agent?)),
            None => Some(self.why_uncovered(plugin, &command)),
        };
        match why {
            Some(why) => Err(Error::denied(why).into()),
            None => {
                let cwd = std::env::home_dir().filter(|home| home.is_dir()).unwrap_or_else(|| "/".into());
                Ok(self.session.prepare_piped(&Piped { command, cwd, env: Vec::new() }).map(drop)?)
            }
        }
    }
}
