//! `market`: looking in catalogues, each time on a thread of its own, and suggesting a plugin to the person.

use std::thread;

use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::wit::market as wit;
use super::{Host, Result};
use crate::http::MAX_IN_FLIGHT;
use lockpane_base::error::{self, Error};
use lockpane_base::text::label;
use lockpane_gate::Capability;
use lockpane_marketplace::plugins::{Resolver, Spec};
use lockpane_services::Use;
use lockpane_session::PaneId;

/// An index could claim any length, and an outcome is copied into the plugin's memory whole.
const MAX_CHARS: usize = 1000;
const MAX_ITEMS: usize = 200;

impl wit::Host for Host {
    fn search(&mut self, text: String) -> Result<u64> {
        self.with_resolver(move |resolver| {
            let offers = resolver.search(&label(&text, MAX_CHARS), None)?;
            Ok(json!({ "total": offers.len(), "offers": offers[..offers.len().min(MAX_ITEMS)] }))
        })
    }

    fn describe(&mut self, registry: String, name: String) -> Result<u64> {
        self.with_resolver(move |resolver| Ok(json!(resolver.details(&Spec::newest(&registry, &name)?)?)))
    }

    fn refresh(&mut self) -> Result<u64> {
        self.with_resolver(|resolver| {
            resolver.refresh(None).map(|()| json!([resolver.revoked.clone(), resolver.notes()].concat()))
        })
    }

    fn offer(&mut self, pane: u32, registry: String, name: String) -> Result<u64> {
        self.limited(self.tickets.check_room())?;
        let outcome =
            self.admitted(|core, plugin| core.suggestions().suggest(plugin, PaneId(pane), &registry, &name))?;
        let id = self.core(|core, _| core.checks().next_ticket_id());
        Ok(self.tickets.hold(id, async { Ok(outcome.await.is_ok().into()) }))
    }
}

impl Host {
    fn with_resolver(
        &mut self,
        look: impl FnOnce(&mut Resolver) -> error::Result<Value> + Send + 'static,
    ) -> Result<u64> {
        self.limited(self.tickets.check_room())?;
        let (id, policy) = self.admitted(|core, plugin| {
            let _ = core.checks().admit(&plugin.into(), Use::Market)?;
            Ok((core.checks().next_ticket_id(), core.settings().machine_policy().as_ref().clone()))
        })?;
        let slot = self.worker.http_slots.clone().try_acquire_owned();
        let full = |_| Error::limit(format!("a plugin may have at most {MAX_IN_FLIGHT} requests under way"));
        let (slot, paths) = (self.limited(slot.map_err(full))?, self.worker.paths.clone());

        let (sender, answer) = oneshot::channel();
        let spawned = thread::Builder::new().name("plugin-market".into()).spawn(move || {
            let found = Resolver::open(&paths, policy).and_then(|mut resolver| look(&mut resolver));
            drop(slot);
            let sanitize_error = |error: Error| Error { message: label(&error.message, MAX_CHARS), ..error };
            sender.send(found.map(sanitized).map_err(sanitize_error)).ok();
        });
        spawned.map_err(|error| Error::failed(format!("cannot start the request: {error}")))?;

        let (shared, plugin) = (self.worker.shared.clone(), self.caller.clone());
        Ok(self.tickets.hold(id, async move {
            let found = answer.await.unwrap_or_else(|_| Err(Error::failed("the request was abandoned")));
            let is_granted = shared.with(|core| core.checks().granted_scope(&plugin, Capability::Market).is_some());
            if is_granted { found } else { Err(Error::denied("the market grant was revoked before the answer came")) }
        }))
    }
}

/// Makes the value safe to draw, and bounds its size.
fn sanitized(value: Value) -> Value {
    match value {
        Value::String(text) => label(&text, MAX_CHARS).into(),
        Value::Array(items) => items.into_iter().take(MAX_ITEMS).map(sanitized).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, sanitized(value))).collect(),
        other => other,
    }
}
