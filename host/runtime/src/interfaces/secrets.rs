//! `secrets`: the tokens that the person gives to a plugin.

use wasmtime::component::Resource;

use super::types::TextTicket;
use super::wit::secrets as wit;
use super::{Host, Result};
use lockpane_gate::Capability;
use lockpane_marketplace::plugins::Secrets;
use lockpane_services::Use;

impl Host {
    fn admit_secret(&self, name: &str) -> Result<Secrets> {
        self.admitted(|core, plugin| core.secrets().admit(plugin, name))?;
        Ok(Secrets::of(&self.worker.paths, self.worker.entry.name()))
    }
}

impl wit::Host for Host {
    fn get(&mut self, name: String) -> Result<Resource<TextTicket>> {
        self.check_room()?;
        let (secrets, shared, plugin) = (self.admit_secret(&name)?, self.shared().clone(), self.caller.clone());
        let request = self.worker.entry.manifest.requests.get(&Capability::Secrets);
        let reason = request.map(|request| request.reason.clone()).unwrap_or_default();
        let needs = Use::Secret(name.as_str().into());
        self.hold_ticket(self.next_ticket_id(), Some(needs), async move {
            // It is read again after each answer, because it may have been removed since.
            loop {
                if let Some(secret) = secrets.get(&name)? {
                    return Ok(secret.expose());
                }
                let question = shared.with(|core| core.secrets().ask(&plugin, &name, &reason))?;
                // It may have been given from the command line just before the question opened.
                if secrets.get(&name)?.is_some() {
                    shared.with(|core| core.secrets().given(&plugin.subject().id(), &name));
                }
                question.settled().await?;
            }
        })
    }

    fn forget(&mut self, name: String) -> Result {
        Ok(self.admit_secret(&name)?.forget(&name)?)
    }
}
