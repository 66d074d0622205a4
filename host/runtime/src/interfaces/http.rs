//! `http`: requests, each on a thread of its own.

use std::thread;
use std::time::Duration;

use tokio::sync::oneshot;

use super::wit::http as wit;
use super::{Host, Result};
use crate::http::{MAX_IN_FLIGHT, Prepared};
use lockpane_base::error::Error;
use lockpane_gate::Capability;

impl wit::Host for Host {
    fn send(&mut self, wit::Request { method, url, headers, body, timeout_milliseconds }: wit::Request) -> Result<u64> {
        let request = Prepared::new(&method, &url, headers, body)?;
        self.limited(self.tickets.check_room())?;
        self.shared().admit_host(&self.caller, &request.host, request.port)?;
        let id = self.core(|core, _| core.checks().next_ticket_id());
        let slot = self.worker.http_slots.clone().try_acquire_owned();
        let full = |_| Error::limit(format!("a plugin may have at most {MAX_IN_FLIGHT} requests under way"));
        let slot = self.limited(slot.map_err(full))?;

        let (sender, answer) = oneshot::channel();
        let spawned = thread::Builder::new().name("plugin-http".into()).spawn(move || {
            let response = request.send(Duration::from_millis(timeout_milliseconds.into()));
            drop(slot);
            sender.send(response).ok();
        });
        spawned.map_err(|error| Error::failed(format!("cannot start the request: {error}")))?;

        let (shared, plugin) = (self.worker.shared.clone(), self.caller.clone());
        Ok(self.tickets.hold(id, async move {
            let response = answer.await.unwrap_or_else(|_| Err(Error::failed("the request was abandoned")));
            let is_granted = shared.with(|core| core.checks().granted_scope(&plugin, Capability::Http).is_some());
            if is_granted { response } else { Err(Error::denied("the http grant was revoked before the answer came")) }
        }))
    }
}
