//! Looks at the machine through the host.

use std::time::{SystemTime, UNIX_EPOCH};

use lockpane_sdk::inspect::{self, Entry, Gap, UnsavedPath};
use lockpane_sdk::policy::CaseId;

use super::Inspect;

pub struct Host(pub CaseId);

impl Inspect for Host {
    fn stat(&self, path: &str) -> Option<Option<Entry>> {
        inspect::stat(self.0, path).ok()
    }

    fn resolve(&self, path: &str) -> Option<String> {
        inspect::resolve(self.0, path).ok()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        inspect::read(self.0, path).ok()
    }

    fn list(&self, path: &str) -> Option<Vec<String>> {
        inspect::list(self.0, path).ok()
    }

    fn variables(&self) -> Option<Vec<(String, String)>> {
        inspect::variables(self.0).ok()
    }

    fn unsaved(&self, path: &str) -> Option<Vec<UnsavedPath>> {
        inspect::unsaved(self.0, path).ok()
    }

    fn gaps(&self, path: &str) -> Option<Vec<Gap>> {
        inspect::gaps(self.0, path).ok()
    }

    fn find_secrets(&self, text: &str) -> Vec<(u32, u32)> {
        lockpane_sdk::raw::runtime::find_secrets(text)
    }

    fn now(&self) -> u64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
    }
}
