//! `clipboard`: copying for the person.

use super::wit::clipboard as wit;
use super::{Host, Result};

impl wit::Host for Host {
    fn write(&mut self, text: String) -> Result {
        self.shared().copy(&self.caller, &text)
    }
}
