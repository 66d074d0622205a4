//! The package manager: which plugins are installed, and what each has been granted.
//!
//! `shop` chooses and fetches a release, `widening` compares it with the version before, and `install` puts it in place.

mod binary;
mod change;
mod grants;
mod install;
mod library;
mod listing;
mod lock_file;
mod log_files;
pub mod machine;
mod manifest;
mod offers;
mod package;
mod privileges;
mod releases;
pub mod scope;
mod served;
mod settings;
mod shop;
mod source;
mod widening;

use std::io;
use std::path::Path;

pub use binary::{Binary, Bundled};
pub use change::{Change, Wish};
pub use grants::Grants;
pub use install::Order;
pub use library::{Entry, Index, folder as plugin_folder};
pub use library::{index_folder, is_bundled};
pub use listing::Health;
pub use listing::{Asked, Inspection, Listed, ListedGrant, Listing, Status, Wanted, read_log};
pub use lock_file::{LockFile, Restoration};
pub use log_files::{log_file, log_folder, read as read_log_files};
pub use manifest::{Manifest, Name};
pub use offers::{Details, Offer, Outlook, Published};
pub use package::{
    CONTRACT_VERSION, FREE_IMPORTS, HANDLERS, MANIFEST_SECTION, Package, digest, interfaces_of, read_component,
};
pub use releases::release_of_file;
pub use served::served_commands;
pub use settings::renamed_table;
pub use settings::{Settings, folder as settings_folder, misspelt_table};
pub use shop::{Choice, Proposal, Shop, Spec};

use lockpane_base::error::Error;

pub fn cannot(verb: &str, path: &Path, error: io::Error) -> Error {
    Error::failed(format!("cannot {verb} {}: {error}", path.display()))
}
