//! `policy`: judgements, and agents' intended actions.

use std::time::Duration;

use serde_json::Value;
use wasmtime::component::Resource;

use super::handles::{Handle, handle};
use super::wit::policy as wit;
use super::{Host, Result, parse_json};
use lockpane_base::error::Error;
use lockpane_services::{Caller, Entity, Intent, Judgement, Verdict, require_folder};
use lockpane_session::PaneId;

pub type PermissionTicket = Handle<wit::AllowedBy>;

handle!(ticket wit::HostPermissionTicket, wit::AllowedBy);

super::types::same_names!(wit::Verdict => Verdict: Allow, Ask, Deny);

impl wit::Host for Host {
    fn decide(&mut self, case: u64, wit::Judgement { verdict, reason, rule }: wit::Judgement) -> Result {
        Ok(self.core(|core, plugin| {
            core.policy().decide(plugin, case, Judgement { verdict: verdict.into(), reason, rule, plugin: None })
        })?)
    }

    fn mark_recoverable(&mut self, case: u64, is_recoverable: bool) -> Result {
        Ok(self.core(|core, plugin| core.policy().mark_recoverable(plugin, case, is_recoverable))?)
    }

    fn extend(&mut self, case: u64, milliseconds: u32) -> Result {
        Ok(self.core(|core, plugin| core.policy().extend(plugin, case, Duration::from_millis(milliseconds.into())))?)
    }

    fn submit(&mut self, intent: wit::Intent, source: wit::Source) -> Result<Resource<PermissionTicket>> {
        let wit::Intent { agent, action, resource, cwd, ask_because, on_screen } = intent;
        let wit::Entity { kind, id, properties } = resource;
        let resource = Entity { kind, id, properties: parse_json("`properties`", &properties)? };
        let intent = Intent { agent, action, resource, cwd, ask_because, on_screen };
        self.check_room()?;
        let ticket = match source {
            wit::Source::Caller(caller) => {
                self.acting(Some(caller), |core, actor| Ok(core.policy().submit(actor, intent.clone())?))
            }
            wit::Source::Hosted(beside) => {
                self.admitted(|core, plugin| core.policy().submit_hosted(plugin, intent.clone(), beside.map(PaneId)))
            }
        }?;
        let was_asked = ticket.asking.clone();
        self.hold_ticket(ticket.id, None, async move {
            ticket.await.map(|_| if *was_asked.borrow() { wit::AllowedBy::Person } else { wit::AllowedBy::Policy })
        })
    }

    fn keep(&mut self, request: u64) -> Result {
        Ok(self.core(|core, plugin| core.policy().keep(plugin, request))?)
    }

    fn require_folder(&mut self, hook: Resource<Caller>, folder: String) -> Result {
        let actor = self.actor(Some(hook))?;
        require_folder(self.shared(), &actor.caller, actor.principal(), folder.into())
    }

    fn mark_gated(&mut self, source: wit::Source, gated: bool) -> Result {
        match source {
            wit::Source::Caller(caller) => {
                self.acting(Some(caller), |core, actor| core.policy().mark_gated(actor, gated))
            }
            wit::Source::Hosted(Some(pane)) => {
                self.admitted(|core, plugin| core.policy().mark_hosted_gated(plugin, PaneId(pane), gated))
            }
            wit::Source::Hosted(None) => Err(Error::invalid("name the pane that shows the agent").into()),
        }
    }
}

impl From<Entity> for wit::Entity {
    fn from(Entity { kind, id, properties }: Entity) -> Self {
        Self { kind, id, properties: Value::Object(properties).to_string() }
    }
}
