//! The package manager: which plugins are installed, and what each has been granted.
//!
//! `resolver` chooses and fetches a release, `access` works out what it may do, `changes` puts it in place, and
//! `installed` reads what is there.

mod access;
mod changes;
pub mod contract;
mod installed;
mod manifest;
mod package;
mod resolver;

use std::io;
use std::path::Path;

pub use access::grants::Grants;
pub use access::{listed, machine, scope};
pub use changes::change::{Change, GrantSpec};
pub use changes::install::{InstallRequest, move_starter_up, widenings_of_rebuild};
pub use changes::lock_file::{LockFile, RestorePlan};
pub use installed::binary::{Binary, Bundled};
pub use installed::library::{Entry, Index, folder as plugin_folder, index_folder, is_bundled};
pub use installed::listing::{
    CapabilityState, Health, Inspection, Listed, ListedGrant, Listing, RequestedCapability, Status, read_log,
};
pub use installed::log_files::{log_file, log_folder, read as read_log_files};
pub use installed::secrets::{DeclaredSecret, MAX_SECRET_BYTES, Secret, Secrets};
pub use installed::settings::{Settings, folder as settings_folder, misspelt_table, renamed_table};
pub use installed::subcommands::served_commands;
pub use manifest::{About, Manifest, Name, Readme};
pub use package::{
    CONTRACT_VERSION, FREE_IMPORTS, HANDLERS, MANIFEST_SECTION, Package, README_SECTION, digest, interfaces_of,
    read_component,
};
pub use resolver::releases::release_of_file;
pub use resolver::search::{Details, Published, SearchResult, UpdateStatus};
pub use resolver::{Choice, Proposal, Resolver, Spec};

use lockpane_base::error::Error;

pub fn cannot(verb: &str, path: &Path, error: io::Error) -> Error {
    Error::failed(format!("cannot {verb} {}: {error}", path.display()))
}
