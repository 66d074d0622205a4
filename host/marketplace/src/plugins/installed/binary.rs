//! What the running binary brings to the package manager. It is handed in at start-up, so that this crate depends on
//! neither the plugins' builds nor the WebAssembly engine.

use std::sync::OnceLock;

use lockpane_base::error::Result;
use lockpane_system::config::Paths;

static BINARY: OnceLock<Binary> = OnceLock::new();

/// A component that is embedded in the binary.
pub struct Bundled {
    pub name: &'static str,
    pub digest: &'static str,
    pub component: &'static [u8],
}

pub struct Binary {
    pub bundled: &'static [Bundled],
    /// The starter catalogue. These are only offered: one runs once it has been installed, like any other.
    pub starter: &'static [Bundled],
    /// Compiles a component, given its digest, and fails if it could not be run.
    pub compile: fn(&Paths, &str, &[u8]) -> Result<()>,
}

impl Binary {
    pub fn register(self) {
        BINARY.get_or_init(|| self);
    }

    pub(crate) fn get() -> &'static Self {
        BINARY.get().expect("`main` registers the binary first")
    }
}
