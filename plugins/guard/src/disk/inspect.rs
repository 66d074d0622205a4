//! What the guard can learn of the machine while it judges one request.

use lockpane_sdk::inspect::{Entry, Gap, UnsavedPath};

/// The functions of the host's `inspect` interface, and two more. Each gives `None` if it fails, as it does by default.
pub trait Inspect {
    /// The inner `None` says that nothing is there.
    fn stat(&self, _path: &str) -> Option<Option<Entry>> {
        None
    }

    fn resolve(&self, _path: &str) -> Option<String> {
        None
    }

    fn read(&self, _path: &str) -> Option<Vec<u8>> {
        None
    }

    fn list(&self, _path: &str) -> Option<Vec<String>> {
        None
    }

    fn variables(&self) -> Option<Vec<(String, String)>> {
        None
    }

    fn unsaved(&self, _path: &str) -> Option<Vec<UnsavedPath>> {
        None
    }

    fn gaps(&self, _path: &str) -> Option<Vec<Gap>> {
        None
    }

    /// The ranges of bytes that hold a key, a token or a password.
    fn find_secrets(&self, _text: &str) -> Vec<(u32, u32)> {
        Vec::new()
    }

    /// Milliseconds since the Unix epoch.
    fn now(&self) -> u64 {
        0
    }
}

/// Sees nothing, so a request is judged by its text alone.
pub struct Blind;

impl Inspect for Blind {}
