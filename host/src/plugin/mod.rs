//! Plugins: what is installed and granted, and running each one in its sandbox.
//!
//! Invariant: a guest reaches nothing but the functions in `host`, and each of those that touches the session or the
//! machine asks the gate. The gate's lock is held inside such a function, and never while guest code runs.
//!
//! On disk: `package`, `manifest`, `library`, `grants`, `change`. In a session: `supervisor` keeps one `worker`
//! thread for each enabled plugin, which runs one `instance` at a time. From a registry: `shop` chooses and fetches,
//! `widening` compares with the version before, and `install` puts it in place.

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
mod install;
mod instance;
mod library;
mod listing;
mod lock_file;
mod log;
mod machine;
mod manifest;
mod offers;
mod package;
mod process;
mod releases;
mod scope;
mod served;
mod settings;
mod shop;
mod source;
mod store;
mod supervisor;
mod templates;
mod widening;
mod worker;

use std::io;
use std::path::Path;

pub use cache::{COMPILE_COMMAND, compile_from_stdin, forget_compiled};
pub use change::{Change, Wish};
pub use install::Order;
pub use library::{index_folder, is_bundled};
pub use listing::{Asked, Inspection, Listed, ListedGrant, Listing, Status, Wanted, read_log};
pub use lock_file::{LockFile, Restoration};
pub use log::{DENIED_NOTE, NOTICE_NOTE, log_folder};
pub use manifest::{Manifest, Name};
pub use offers::{Details, Offer, Outlook, Published};
pub use package::{
    CONTRACT_VERSION, FREE_IMPORTS, HANDLERS, MANIFEST_SECTION, Package, digest, interfaces_of, read_component,
};
pub use releases::release_of_file;
pub use served::served_commands;
pub use settings::renamed_table;
pub use shop::{Choice, Proposal, Shop, Spec};
pub use supervisor::Plugins;

use crate::error::Error;

fn cannot(verb: &str, path: &Path, error: io::Error) -> Error {
    Error::failed(format!("cannot {verb} {}: {error}", path.display()))
}
