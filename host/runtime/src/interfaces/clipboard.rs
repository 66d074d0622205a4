//! `clipboard`: copying for the person.

use super::wit::clipboard as wit;
use super::{Host, Result};

impl wit::Host for Host {
    fn write(&mut self, _: String) -> Result {
        super::not_built()
    }
}
