//! Plugins: what is installed and granted, and running each one in its sandbox.
//!
//! Invariant: a guest reaches nothing but the functions in `host`, and each of those that touches the session or the
//! machine asks the gate. The gate's lock is held inside such a function, and never while guest code runs.
//!
//! On disk: `package`, `manifest`, `library`, `grants`, `change`. In a session: `supervisor` keeps one `worker`
//! thread for each enabled plugin, which runs one `instance` at a time.

mod cache;
mod change;
mod deadline;
mod engine;
mod fault;
mod files;
mod grants;
mod host;
mod http;
mod inbox;
mod instance;
mod library;
mod listing;
mod log;
mod machine;
mod manifest;
mod package;
mod process;
mod scope;
mod settings;
mod store;
mod supervisor;
mod templates;
mod worker;

use std::io;
use std::path::Path;

pub use cache::{COMPILE_COMMAND, compile_from_stdin, forget_compiled};
pub use change::{Change, Wish};
pub use library::{index_folder, is_bundled};
pub use listing::{Asked, Inspection, Listed, ListedGrant, Listing, Status, Wanted, read_log};
pub use log::{DENIED_NOTE, NOTICE_NOTE, log_folder};
pub use manifest::{Manifest, Name};
pub use package::{CONTRACT_VERSION, FREE_IMPORTS, HANDLERS, MANIFEST_SECTION, Package, digest, read_component};
pub use supervisor::Plugins;

use crate::error::Error;

fn cannot(verb: &str, path: &Path, error: io::Error) -> Error {
    Error::failed(format!("cannot {verb} {}: {error}", path.display()))
}
