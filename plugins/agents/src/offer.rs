//! Offers to install the hooks when an agent is first seen to run with none, and no launch could give it any.
//!
//! Invariant: the agent never waits for the offer, and its files change only on the person's own yes.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use lockpane_catalog::shared;
use lockpane_sdk::policy::{self, AllowedBy, Entity, Intent};
use lockpane_sdk::{Capability, Cause, PaneId, Result, is_granted, store, task, workspace};

use crate::integrate::{Places, Standing};
use crate::launch::is_ours;
use crate::wiring::Hooked;

/// An agent that was started by its full path has this long to show that it has hooks.
const TIME_TO_CALL: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Offers {
    /// The panes in which an agent has been seen.
    seen: RefCell<BTreeSet<PaneId>>,
    /// The panes in which a launch or a hook has been served since the last agent left.
    served: RefCell<BTreeSet<PaneId>>,
    /// The agents that are on offer, and where. One that is taken out of here is withdrawn.
    open: RefCell<BTreeSet<(&'static str, PaneId)>>,
}

impl Offers {
    /// `lacking` is where the hooks would have to be installed, if the launch has none.
    pub fn note_launch(&'static self, pane: PaneId, lacking: Option<Places>) {
        self.served.borrow_mut().insert(pane);
        lacking.into_iter().for_each(|places| task::spawn(self.make(pane, places)));
    }

    pub fn note_hook(&self, pane: PaneId) {
        self.served.borrow_mut().insert(pane);
        self.open.borrow_mut().retain(|(_, its)| *its != pane);
    }

    pub fn note_agent(&'static self, pane: PaneId, agent: Hooked) {
        // Whoever has revoked this wants agents to start as they are.
        if self.seen.borrow_mut().insert(pane) && is_granted(Capability::Launchers) {
            task::spawn(self.look_into(pane, agent));
        }
    }

    /// The person has dealt with this agent's hooks themselves.
    pub fn withdraw(&self, agent: &str) {
        self.open.borrow_mut().retain(|(its, _)| *its != agent);
    }

    /// The pane's agent has gone. An offer stays, since it is for the next start.
    pub fn forget(&self, pane: PaneId) {
        self.seen.borrow_mut().remove(&pane);
        self.served.borrow_mut().remove(&pane);
    }

    async fn look_into(&self, pane: PaneId, agent: Hooked) -> Result {
        let is_served = || self.served.borrow().contains(&pane).then_some(());
        let was_served = task::until_or(TIME_TO_CALL, is_served).await?.is_some();
        let Some(job) = (!was_served).then(|| workspace::foreground(pane).ok()).flatten() else { return Ok(()) };
        let is_here = shared::current().identify(job.processes.iter().map(Into::into)) == Some(agent.agent);
        let is_wired = job.processes.iter().flat_map(|process| &process.argv).any(|arg| is_ours(agent, arg));
        if is_here && !is_wired { self.make(pane, Places::of(agent, None)?).await } else { Ok(()) }
    }

    async fn make(&self, pane: PaneId, places: Places) -> Result {
        let Hooked { name, title, hooks, .. } = places.agent;
        let (declined, is_open) = (format!("declined {name}"), self.open.borrow().iter().any(|(its, _)| *its == name));
        let would_help =
            !places.paths().is_empty() && places.standing() == Standing::Missing && places.silenced(false).is_none();
        if is_open || !would_help || store::get::<bool>(&declined)?.is_some() {
            return Ok(());
        }
        self.open.borrow_mut().insert((name, pane));
        let _closed = task::on_drop(|| _ = self.open.borrow_mut().remove(&(name, pane)));
        let next_step = hooks.next_step.as_ref().map(|step| format!(" {step}.")).unwrap_or_default();
        let intent = Intent {
            agent: name.into(),
            action: "install-hooks".into(),
            resource: Entity::new("file", places.paths().join(" and ")),
            cwd: Some(workspace::working_folder(pane)?),
            ask_because: Some(format!(
                "{title} runs its tools unchecked. A yes adds lockpane's hooks there, and it is gated from its next \
                 start. `lockpane integrate {name} --undo` takes them out.{next_step}"
            )),
            on_screen: false,
        };
        let withdrawn = task::until(|| (!self.open.borrow().contains(&(name, pane))).then_some(None));
        match task::race(withdrawn, async { Some(policy::submit_hosted(&intent, Some(pane)).await) }).await {
            Some(Ok(AllowedBy::Person)) => {
                places.apply(&places.plan(false)?, false)?;
                let news = format!("the hooks are installed. Quit {title} and start it again to have it gated");
                lockpane_sdk::status::notify(None, &news)
            }
            Some(Err(error)) if error.cause() == Some(Cause::Person) => store::set(&declined, &true),
            _ => Ok(()),
        }
    }
}
