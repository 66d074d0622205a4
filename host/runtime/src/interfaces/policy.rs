//! `policy`: judgements, and agents' intended actions.

use std::time::Duration;

use serde_json::{Value, json};
use wasmtime::component::Resource;

use super::wit::policy as wit;
use super::{Host, Result, parse_json};
use lockpane_services::{Actor, Caller, Core, Entity, Intent, Judgement, Ticket, Verdict};
use lockpane_session::PaneId;

impl Host {
    fn put_to_gate(
        &mut self,
        intent: wit::Intent,
        for_caller: Option<Resource<Caller>>,
        mut submit: impl FnMut(&mut Core, &Actor, Intent) -> Result<Ticket>,
    ) -> Result<u64> {
        let wit::Intent { agent, action, resource, cwd, ask_because, on_screen } = intent;
        let wit::Entity { kind, id, properties } = resource;
        let resource = Entity { kind, id, properties: parse_json("`properties`", &properties)? };
        let intent = Intent { agent, action, resource, cwd, ask_because, on_screen };
        self.limited(self.tickets.check_room())?;
        let ticket = self.acting(for_caller, |core, actor| submit(core, actor, intent.clone()))?;
        let asking = ticket.asking.clone();
        Ok(self.tickets.hold(ticket.id, async move { ticket.await.map(|_| json!({ "asked": *asking.borrow() })) }))
    }
}

impl wit::Host for Host {
    fn decide(&mut self, case: u64, wit::Judgement { verdict, reason, rule }: wit::Judgement) -> Result {
        let verdict = match verdict {
            wit::Verdict::Allow => Verdict::Allow,
            wit::Verdict::Ask => Verdict::Ask,
            wit::Verdict::Deny => Verdict::Deny,
        };
        Ok(self.core(|core, plugin| {
            core.policy().decide(plugin, case, Judgement { verdict, reason, rule, plugin: None })
        })?)
    }

    fn extend(&mut self, case: u64, milliseconds: u32) -> Result {
        Ok(self.core(|core, plugin| core.policy().extend(plugin, case, Duration::from_millis(milliseconds.into())))?)
    }

    fn submit(&mut self, intent: wit::Intent, for_caller: Resource<Caller>) -> Result<u64> {
        self.put_to_gate(intent, Some(for_caller), |core, actor, intent| Ok(core.policy().submit(actor, intent)?))
    }

    fn submit_hosted(&mut self, intent: wit::Intent, beside: Option<u32>) -> Result<u64> {
        self.put_to_gate(intent, None, |core, actor, intent| {
            core.policy().submit_hosted(&actor.caller, intent, beside.map(PaneId))
        })
    }

    fn mark_hosted_gated(&mut self, pane: u32, gated: bool) -> Result {
        self.admitted(|core, plugin| core.policy().mark_hosted_gated(plugin, PaneId(pane), gated))
    }

    fn mark_gated(&mut self, for_caller: Resource<Caller>) -> Result {
        self.acting(Some(for_caller), |core, actor| core.policy().mark_gated(actor))
    }
}

impl From<Entity> for wit::Entity {
    fn from(Entity { kind, id, properties }: Entity) -> Self {
        Self { kind, id, properties: Value::Object(properties).to_string() }
    }
}
