//! `store`: the plugin's private keys and values.

use super::wit::store as wit;
use super::{Host, Result};
use crate::store::Store;

impl Host {
    fn store(&self) -> Store {
        Store::new(&self.worker.paths, self.worker.entry.name())
    }
}

impl wit::Host for Host {
    fn get(&mut self, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.store().get(&key)?)
    }

    fn set(&mut self, key: String, value: Vec<u8>) -> Result {
        self.limited(self.store().set(&key, &value))
    }

    fn delete(&mut self, key: String) -> Result {
        Ok(self.store().delete(&key)?)
    }

    fn keys(&mut self) -> Result<Vec<String>> {
        Ok(self.store().keys()?)
    }
}
