//! Registries: TUF repositories of plugins, in a folder, on a web host or in an OCI registry.
//!
//! Invariant: what a registry says is used only once it has been verified from the root that the person pinned.
//! Nothing here looks inside a component or installs one; `plugins` does both. Every function blocks.
//!
//! Reading: `registries` lists them, `client` verifies one through `transport`, and `catalogue` keeps the result.
//! Running one: `editor` changes its folder with `keys`, and `oci` pushes it. `publisher` signs a `release`.

mod address;
mod catalogue;
mod client;
mod editor;
mod keys;
mod login;
mod oci;
mod publisher;
mod registries;
mod release;
mod roots;
mod transport;
mod web;

use std::fs::File;
use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};

pub use address::Address;
pub use catalogue::Catalogue;
pub(crate) use catalogue::Summary;
pub use client::Candidate;
pub(crate) use client::Verified;
pub use editor::{Editor, KeyRole, Mark, Quorum};
pub use keys::Keyring;
pub(crate) use oci::Interfaces;
pub use oci::push;
pub use publisher::{Attestation, Publisher};
pub use registries::{Registries, Registry, RegistryChange, STARTER};
pub(crate) use release::Requested;
pub use release::{Release, newest};
pub use roots::Fingerprint;

use lockpane_base::error::{Error, Result};

/// The size limit for any one file. It equals a component's limit, and fits an index of some 70,000 versions.
const MAX_FILE_BYTES: u64 = 64 << 20;

fn cannot(verb: &str, path: &Path, error: io::Error) -> Error {
    Error::failed(format!("cannot {verb} {}: {error}", path.display()))
}

fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Locks the folder until the returned file is dropped.
fn lock(folder: &Path) -> Result<File> {
    File::open(folder).and_then(|file| file.lock().map(|()| file)).map_err(|error| cannot("lock", folder, error))
}

fn to_json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::failed(format!("cannot write JSON: {error}")))
}
