//! `services`: calls between plugins.

use wasmtime::component::Resource;

use super::handles::parsed;
use super::types::TextTicket;
use super::wit::{services as wit, types};
use super::{Host, Result};
use lockpane_services::Caller;

impl wit::Host for Host {
    fn call(
        &mut self,
        service: String,
        request: String,
        for_caller: Option<Resource<Caller>>,
    ) -> Result<Resource<TextTicket>> {
        self.request(for_caller, parsed, |shared, actor| {
            shared.recorded(|core| core.calls().call(actor, &service, &request))
        })
    }

    fn reply(&mut self, call: u64, outcome: std::result::Result<String, types::Error>) -> Result {
        Ok(self.core(|core, plugin| core.calls().reply(plugin, call, outcome.map_err(Into::into)))?)
    }
}
