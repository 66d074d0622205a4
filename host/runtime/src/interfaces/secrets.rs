//! `secrets`: the tokens that the person gives to a plugin.

use wasmtime::component::Resource;

use super::types::TextTicket;
use super::wit::secrets as wit;
use super::{Host, Result};

impl wit::Host for Host {
    fn get(&mut self, _: String) -> Result<Resource<TextTicket>> {
        super::not_built()
    }

    fn forget(&mut self, _: String) -> Result {
        super::not_built()
    }
}
