//! `files`: folders outside the sandbox. The disk is used after the gate's lock has been let go.

use std::time::UNIX_EPOCH;

use cap_std::fs::Metadata;

use super::wit::files as wit;
use super::{Host, Result};
use crate::files;
use lockpane_services::GrantedPath;

impl Host {
    fn readable_path(&self, path: &str) -> Result<GrantedPath> {
        self.shared().admit_path(&self.caller, path, false)
    }

    fn writable_path(&self, path: &str) -> Result<GrantedPath> {
        self.shared().admit_path(&self.caller, path, true)
    }
}

impl wit::Host for Host {
    fn read(&mut self, path: String, offset: u64, length: u32) -> Result<Vec<u8>> {
        Ok(files::read(&self.readable_path(&path)?, offset, length)?)
    }

    fn stat(&mut self, path: String) -> Result<wit::Entry> {
        Ok(entry(files::stat(&self.readable_path(&path)?)?))
    }

    fn full_path(&mut self, path: String) -> Result<String> {
        Ok(self.readable_path(&path)?.whole().to_string_lossy().into_owned())
    }

    fn list(&mut self, path: String) -> Result<Vec<wit::Entry>> {
        Ok(files::list(&self.readable_path(&path)?)?.into_iter().map(entry).collect())
    }

    fn write(&mut self, path: String, bytes: Vec<u8>) -> Result {
        Ok(files::write(&self.writable_path(&path)?, &bytes)?)
    }

    fn remove(&mut self, path: String) -> Result {
        Ok(files::remove(&self.writable_path(&path)?)?)
    }
}

fn entry((name, found): (String, Metadata)) -> wit::Entry {
    let modified = found.modified().ok().and_then(|time| time.into_std().duration_since(UNIX_EPOCH).ok());
    let modified_milliseconds = modified.unwrap_or_default().as_millis() as u64;
    wit::Entry { name, is_folder: found.is_dir(), size: found.len(), modified_milliseconds }
}
