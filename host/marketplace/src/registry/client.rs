//! Verifies a registry with `tough`, and downloads from it.
//!
//! Invariant: the newest root and metadata that have been verified are kept between runs, so that neither older
//! metadata nor a retired key is ever accepted again.

use std::fs;
use std::path::Path;

use futures_util::StreamExt;
use tempfile::TempDir;
use tough::error::Error as Tuf;
use tough::schema::{Root, Signed};
use tough::{Limits, Repository, RepositoryLoader};

use super::catalogue::{self, Catalogue};
use super::roots::Roots;
use super::transport::{TIMESTAMP, Transport, too_large};
use super::{Address, Fingerprint, MAX_FILE_BYTES, Registries, Registry, Release, cannot, lock, sha256, to_json};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;
use lockpane_system::config::{Paths, create_private_folder, write_atomically};

/// The trusted root is kept in a file of our own, because `tough` does not replace its `root.json` atomically.
const TRUSTED_ROOT: &str = "trusted-root.json";

/// A registry whose metadata has just been verified.
pub struct Verified(Repository);

/// A registry that has been verified, and that the person has yet to add.
pub struct Candidate {
    pub registry: Registry,
    /// A temporary folder that holds the verified metadata, or `None` if the registry was already known.
    trial: Option<TempDir>,
}

impl Candidate {
    pub fn new(paths: &Paths, name: &str, address: Address, wanted: Option<&Fingerprint>) -> Result<Self> {
        let at = |error: Error| Error { message: format!("cannot add {address}: {error}"), ..error };
        let roots = Roots::fetch(&Transport::new(&address)).map_err(at)?;
        wanted.map_or(Ok(()), |wanted| roots.insist_on(wanted)).map_err(at)?;
        let registry = Registry { name: name.into(), address: address.clone(), fingerprint: roots.fingerprint()? };
        if registry.folder(paths).join(TRUSTED_ROOT).exists() {
            return registry.verify(paths).map(|_| Self { registry, trial: None });
        }
        let parent = Registries::folder(paths);
        let trial = create_private_folder(&parent).and_then(|()| TempDir::new_in(&parent));
        let trial = trial.map_err(|error| cannot("write in", &parent, error))?;
        trust(trial.path(), roots.latest())?;
        registry.verify_in(trial.path()).map_err(at)?;
        Ok(Self { registry, trial: Some(trial) })
    }

    /// Keeps the verified metadata. Call it after the registry has been added. If it fails, the next refresh starts
    /// again from the fingerprint.
    pub fn keep(self, paths: &Paths) -> Registry {
        self.trial.inspect(|trial| drop(fs::rename(trial.path(), self.registry.folder(paths))));
        self.registry
    }
}

impl Registry {
    /// Fetches and checks all of its metadata, and writes its catalogue.
    pub fn verify(&self, paths: &Paths) -> Result<Verified> {
        self.verify_in(&self.folder(paths)).map_err(|error| self.blame(error))
    }

    /// Verifies the registry unless its catalogue is current, which takes two small requests to find out.
    pub fn refresh(&self, paths: &Paths) -> Result<()> {
        if let Some(Catalogue { heading, .. }) = Catalogue::open(paths, self) {
            let transport = Transport::new(&self.address);
            let timestamp = transport.read_small(TIMESTAMP).map_err(|error| self.blame(error))?;
            if heading.version == catalogue::CATALOGUE_FORMAT
                && sha256(&timestamp) == heading.timestamp_digest
                && jiff::Timestamp::now().as_second() < heading.expires
                && transport.read_small(&format!("metadata/{}.root.json", heading.root_version + 1)).is_err()
            {
                return Ok(());
            }
        }
        self.verify(paths).map(drop)
    }

    fn blame(&self, error: Error) -> Error {
        Error { message: format!("the registry {} ({}): {error}", self.name, self.address), ..error }
    }

    fn verify_in(&self, folder: &Path) -> Result<Verified> {
        create_private_folder(folder).map_err(|error| cannot("make", folder, error))?;
        let (_one_at_a_time, transport) = (lock(folder)?, Transport::new(&self.address));
        // The timestamp is read first, so that the catalogue is never older than the digest that is stored with it.
        let timestamp_digest = sha256(&transport.read_small(TIMESTAMP)?);
        let trusted = folder.join(TRUSTED_ROOT);
        if !trusted.exists() {
            let roots = Roots::fetch(&transport)?;
            roots.insist_on(&self.fingerprint)?;
            trust(folder, roots.latest())?;
        }
        let root = fs::read(&trusted).map_err(|error| cannot("read", &trusted, error))?;
        let loader = RepositoryLoader::new(&root, Transport::base_url("metadata"), Transport::base_url("targets"))
            .transport(transport)
            .limits(Limits { max_targets_size: MAX_FILE_BYTES, ..Limits::default() })
            .datastore(folder);
        let loaded = block_on(loader.load())?;
        // A new root counts even if what came after it was refused.
        if let Some(reached) = fs::read(folder.join("root.json")).ok().and_then(|it| serde_json::from_slice(&it).ok()) {
            trust(folder, &reached)?;
        }
        let repository = loaded.map_err(|error| explain(&error, "its metadata"))?;

        let (root, targets) = (&repository.root().signed, &repository.targets().signed);
        let short_lived = repository.snapshot().signed.expires.min(repository.timestamp().signed.expires);
        let expires = short_lived.min(root.expires).min(targets.expires).as_second();
        let entries = targets.targets.iter().map(|(name, target)| Release::from_target(name, target));
        Catalogue::write(folder, (timestamp_digest, root.version.get(), expires), entries)?;
        Ok(Verified(repository))
    }
}

impl Verified {
    /// Returns only bytes whose length and digest are those signed. `progress` is given bytes so far and in all.
    pub(crate) fn download(&self, release: &Release, progress: &dyn Fn(u64, u64)) -> Result<Vec<u8>> {
        let (what, name) = (format!("the file of {} {}", release.name, release.version), release.target_name()?);
        if release.bytes > MAX_FILE_BYTES {
            return Err(too_large(&what, MAX_FILE_BYTES));
        }
        block_on(async {
            let stream = self.0.read_target(&name).await.map_err(|error| explain(&error, &what))?;
            let stream = stream.ok_or_else(|| Error::not_found(format!("{what} is no longer in the index")))?;
            let (mut stream, mut bytes) = (std::pin::pin!(stream), Vec::new());
            while let Some(chunk) = stream.next().await {
                bytes.extend_from_slice(&chunk.map_err(|error| explain(&error, &what))?);
                progress(bytes.len() as u64, release.bytes);
            }
            Ok(bytes)
        })?
    }
}

fn trust(folder: &Path, root: &Signed<Root>) -> Result<()> {
    let path = folder.join(TRUSTED_ROOT);
    let held = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Signed<Root>>(&bytes).ok());
    if held.is_some_and(|held| held.signed.version >= root.signed.version) {
        return Ok(());
    }
    write_atomically(&path, &to_json(root)?).map_err(|error| cannot("write", &path, error))
}

fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    Ok(runtime.map_err(|error| Error::failed(format!("cannot start a runtime: {error}")))?.block_on(work))
}

/// Names the cause in the person's terms. `what` is what was being fetched.
fn explain(error: &Tuf, what: &str) -> Error {
    let causes = || std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
    if let Some(ours) = causes().find_map(|cause| cause.downcast_ref::<Error>()) {
        return ours.clone();
    }
    let tell = "tell whoever runs the registry";
    Error::failed(match causes().filter_map(|cause| cause.downcast_ref::<Tuf>()).last().unwrap_or(error) {
        Tuf::HashMismatch { .. } => {
            format!("{what} has been changed or damaged: its SHA-256 hash does not match the signed digest; {tell}")
        }
        Tuf::MaxSizeExceeded { max_size, .. } => format!(
            "{what} is too large: it is over its size limit, the signed length of {max_size} bytes, \
             so the download was stopped; {tell}"
        ),
        Tuf::ExpiredMetadata { role, .. } => format!(
            "its {role} metadata has expired; check this machine's clock, or ask whoever runs the registry \
             to run `lockpane registry {}`",
            if *role == tough::schema::RoleType::Root { "rotate" } else { "resign" }
        ),
        Tuf::OlderMetadata { current_version: seen, new_version: found, .. }
        | Tuf::OlderSnapshotInTimestamp { snapshot_old: seen, snapshot_new: found, .. }
        | Tuf::SnapshotRoleRollback { old_role_version: seen, new_role_version: found, .. } => format!(
            "its metadata has been rolled back: version {found} is older than version {seen}, which was seen \
             before, and a rollback could hide a revocation; {tell}"
        ),
        Tuf::VerifyMetadata { role, .. } => format!(
            "the signature on its {role} metadata does not hold under the pinned root: it has been changed, \
             was signed with a retired key, or is another registry's; {tell}"
        ),
        Tuf::ParseMetadata { role, source, .. } => {
            format!("its {role} metadata is damaged or invalid ({}); {tell}", label(&source.to_string(), 200))
        }
        Tuf::SystemTimeSteppedBackward { latest_known_time, .. } => format!(
            "this machine's clock is behind the last refresh, at {latest_known_time:.0}; correct the clock, \
             or remove the registry and add it again"
        ),
        other => format!("{what} cannot be verified: {}", label(&other.to_string(), 300)),
    })
}
