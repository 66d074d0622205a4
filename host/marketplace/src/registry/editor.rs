//! Changes a registry's folder, and signs it.
//!
//! Invariants: a version is never replaced. Only an index that the registry's own key has signed is signed again.
//! `timestamp.json` is written last, so a reader finds the registry as it was or as it is.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::num::NonZeroU64;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use semver::Version;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tough::schema::{
    Hashes, Metafile, Role, RoleKeys, RoleType, Root, Signature, Signed, Snapshot, Targets, Timestamp,
};
use tough::sign::Sign;

use super::keys::Key;
use super::roots::Roots;
use super::transport::{TIMESTAMP, Transport, too_large};
use super::{Fingerprint, Keyring, MAX_FILE_BYTES, Release, cannot, lock, to_json};
use lockpane_base::error::{Error, Result};
use lockpane_base::text::label;

const SPEC_VERSION: &str = "1.0.0";

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// How long a signature is valid. It is long so that a registry that one person keeps needs no scheduled job.
const DEFAULT_LIFETIME: Duration = YEAR;

/// The root and the index are valid for longer, because their keys may be kept offline.
const LONG_LIFETIME: Duration = Duration::from_secs(10 * YEAR.as_secs());

/// The timestamp file records the lifetime in this field, so that the next signing can reuse it.
const LIFETIME_FIELD: &str = "x-lockpane-lifetime-seconds";

/// Earlier indexes stay for readers who are part of the way through a refresh.
const VERSIONS_KEPT: u64 = 4;

const MAX_REASON_CHARS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum KeyRole {
    /// Says which keys count
    Root,
    /// Signs the index of plugins
    Targets,
    /// Signs the snapshot and the timestamp, to say that the index is current
    Online,
}

/// How many root keys there are, and how many of them must sign.
#[derive(Clone, Copy, Debug)]
pub struct Quorum {
    pub keys: u64,
    pub threshold: NonZeroU64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    Yanked,
    Revoked,
}

#[derive(Debug, Serialize)]
pub struct Expiries {
    pub timestamp: String,
    pub targets: String,
    pub root: String,
}

/// Edits a registry's folder while holding its lock. Readers see no change until [`Editor::commit`].
pub struct Editor {
    pub fingerprint: Fingerprint,
    pub lifetime: Duration,
    folder: PathBuf,
    keyring: Keyring,
    root: Root,
    /// The signed root, if it has changed and must be written.
    new_root: Option<Signed<Root>>,
    targets: Targets,
    /// The index as it is in the folder, until it is changed.
    unchanged: Option<Metafile>,
    releases: HashMap<String, Vec<Release>>,
    components: Vec<(String, Vec<u8>)>,
    /// The version to write, which is higher than that of any metadata in the folder.
    version: NonZeroU64,
    _lock: File,
}

impl Editor {
    pub fn create(folder: &Path, keyring: Keyring, quorum: Quorum) -> Result<Self> {
        keyring.check_is_outside(folder)?;
        fs::create_dir_all(folder).map_err(|error| cannot("make", folder, error))?;
        let _lock = lock(folder)?;
        if fs::read_dir(folder.join("metadata")).is_ok_and(|mut entries| entries.next().is_some()) {
            let advice = "publish to it with `lockpane plugin publish FILE --registry DIR`, or choose another folder";
            return Err(Error::failed(format!("{} is already a registry; {advice}", folder.display())));
        }
        let (version, expires) = (NonZeroU64::MIN, after(LONG_LIFETIME)?);
        let (spec_version, keys, roles) = (SPEC_VERSION.into(), HashMap::new(), HashMap::new());
        let mut root =
            Root { spec_version, consistent_snapshot: true, version, expires, keys, roles, _extra: HashMap::new() };
        for role in [KeyRole::Root, KeyRole::Targets, KeyRole::Online] {
            replace_keys(&mut root, &keyring, role, quorum)?;
        }
        let signed = sign(root.clone(), &keyring.signers(&root, RoleType::Root)?)?;
        Ok(Self {
            fingerprint: Fingerprint::of_root(&signed)?,
            lifetime: DEFAULT_LIFETIME,
            folder: folder.into(),
            keyring,
            root,
            new_root: Some(signed),
            targets: Targets { delegations: None, ..Targets::new(SPEC_VERSION.into(), version, expires) },
            unchanged: None,
            releases: HashMap::new(),
            components: Vec::new(),
            version,
            _lock,
        })
    }

    pub fn open(folder: &Path, keyring: Keyring) -> Result<Self> {
        keyring.check_is_outside(folder)?;
        let in_folder = |error: Error| Error { message: format!("{}: {error}", folder.display()), ..error };
        let _lock = lock(folder);
        let roots = Roots::fetch(&Transport::Folder(folder.into())).map_err(in_folder)?;
        let (_lock, root) = (_lock?, roots.latest().signed.clone());

        // A signing that was cut short leaves files ahead of the timestamp. They count if their signature holds.
        let (timestamp, _) = read::<Timestamp>(&folder.join(TIMESTAMP))?;
        let snapshot = timestamp.signed.meta.get("snapshot.json").map_or(1, |meta| meta.version.get());
        let (snapshot, _) = read::<Snapshot>(&folder.join(format!("metadata/{snapshot}.snapshot.json")))?;
        let served = snapshot.signed.meta.get("targets.json").map_or(1, |meta| meta.version.get());
        let files = numbered_files(folder);
        let mut indexes = files.iter().rev().filter(|(version, name)| *version >= served && name == "targets.json");
        let found = indexes.find_map(|(version, name)| {
            let (targets, bytes) = read::<Targets>(&folder.join(format!("metadata/{version}.{name}"))).ok()?;
            (targets.signed.version.get() == *version && root.verify_role(&targets).is_ok()).then_some((targets, bytes))
        });
        let Some((Signed { signed: targets, .. }, bytes)) = found else {
            let why =
                format!("the signature on metadata/{served}.targets.json does not hold; restore it from a backup");
            return Err(in_folder(Error::failed(why)));
        };

        let mut releases: HashMap<String, Vec<Release>> = HashMap::new();
        for release in targets.targets.iter().filter_map(|(name, target)| Release::from_target(name, target).ok()) {
            releases.entry(release.name.clone()).or_default().push(release);
        }
        let lifetime = timestamp.signed._extra.get(LIFETIME_FIELD).and_then(|seconds| seconds.as_u64());
        let highest = files.last().map_or(0, |(version, _)| *version).max(timestamp.signed.version.get());
        Ok(Self {
            fingerprint: roots.fingerprint()?,
            lifetime: lifetime.map_or(DEFAULT_LIFETIME, Duration::from_secs),
            folder: folder.into(),
            keyring,
            root,
            new_root: None,
            unchanged: Some(metafile(targets.version, &bytes)),
            targets,
            releases,
            components: Vec::new(),
            version: NonZeroU64::MIN.saturating_add(highest),
            _lock,
        })
    }

    /// Fails if the keys that publishing needs are missing. Call it first, so that no work is done for a release that
    /// cannot be signed.
    pub fn check_can_publish(&self) -> Result<()> {
        self.keyring.signers(&self.root, RoleType::Targets).map(drop)
    }

    pub fn holds(&self, release: &Release) -> bool {
        self.releases.get(&release.name).into_iter().flatten().any(|held| held.digest == release.digest)
    }

    /// Adds a release. Only the publisher who last published under its name may do so, unless `handed_over` is set.
    pub fn add(&mut self, release: Release, component: Vec<u8>, handed_over: bool) -> Result<()> {
        release.check_signature()?;
        let Release { name, version, attestation, .. } = &release;
        let earlier = self.releases.entry(name.clone()).or_default();
        if earlier.iter().any(|earlier| earlier.version.cmp_precedence(version).is_eq()) {
            return Err(Error::failed(format!(
                "{name} {version} is already published, and a version is never replaced; raise `version` in plugin.toml"
            )));
        }
        let owner = earlier.iter().max_by_key(|it| (it.revoked.is_none(), &it.version));
        let owner = owner.map(|latest| latest.attestation.publisher());
        if let Some(owner) = owner.filter(|owner| !handed_over && !attestation.descends_from(owner)) {
            return Err(Error::failed(format!(
                "{name} belongs to the publisher key {owner}, and this is signed by another, {}. Copy publisher.key \
                 from where it was published before, or hand the name over with --new-publisher, which those who \
                 have it installed will refuse",
                attestation.publisher()
            )));
        }
        let (target_name, target) = release.to_target()?;
        if self.targets.targets.insert(target_name, target).is_some() {
            return Err(Error::failed(format!("another plugin already has the file name {}", release.file_name())));
        }
        self.components.push((format!("targets/{}.{}", release.digest, release.file_name()), component));
        earlier.push(release);
        self.unchanged = None;
        Ok(())
    }

    /// Marks a version, or every version if none is given, and returns those affected. With no `reason`, it removes the
    /// mark.
    pub fn mark(
        &mut self,
        name: &str,
        version: Option<&Version>,
        mark: Mark,
        reason: Option<&str>,
    ) -> Result<Vec<Version>> {
        let mut versions = Vec::new();
        let releases = self.releases.get(name).into_iter().flatten();
        for release in releases.filter(|release| version.is_none_or(|version| *version == release.version)) {
            let Some(target) = self.targets.targets.get_mut(&release.target_name()?) else { continue };
            match reason {
                Some(reason) => target.custom.insert(mark.to_string(), label(reason, MAX_REASON_CHARS).into()),
                None => target.custom.remove(&mark.to_string()),
            };
            versions.push(release.version.clone());
        }
        if versions.is_empty() {
            let version = version.map_or(String::new(), |version| format!(" {version}"));
            return Err(Error::not_found(format!("{} does not hold {name}{version}", self.folder.display())));
        }
        versions.sort();
        self.unchanged = None;
        Ok(versions)
    }

    /// Replaces the keys of `roles`, and returns the new root's fingerprint. It needs only the root keys, so it can
    /// replace a key that was lost.
    pub fn rotate(&mut self, roles: &[KeyRole]) -> Result<Fingerprint> {
        let mut signers = self.keyring.signers(&self.root, RoleType::Root)?;
        let held = &self.root.roles[&RoleType::Root];
        let quorum = Quorum { keys: held.keyids.len() as u64, threshold: held.threshold };
        for &role in roles {
            replace_keys(&mut self.root, &self.keyring, role, quorum)?;
        }
        if roles.contains(&KeyRole::Root) {
            signers.extend(self.keyring.signers(&self.root, RoleType::Root)?);
        }
        if roles.contains(&KeyRole::Targets) {
            self.unchanged = None;
        }
        (self.root.version, self.root.expires) = (self.root.version.saturating_add(1), after(LONG_LIFETIME)?);
        Fingerprint::of_root(self.new_root.insert(sign(self.root.clone(), &signers)?))
    }

    /// Where the keys of a role are, or would be.
    pub fn key_files(&self, role: KeyRole) -> Vec<PathBuf> {
        let ids = self.root.roles.get(&role.signs()[0]).into_iter().flat_map(|keys| &keys.keyids);
        ids.map(|id| self.keyring.path_of(id)).collect()
    }

    /// Signs and writes the changes. If the index is unchanged, this needs only the online key.
    pub fn commit(mut self) -> Result<Expiries> {
        let (version, expires) = (self.version, after(self.lifetime)?);
        let signers = |role| self.keyring.signers(&self.root, role);
        let mut files = std::mem::take(&mut self.components);
        let is_due = self.targets.expires < after(YEAR)? && signers(RoleType::Targets).is_ok();
        let mut targets_expire = self.targets.expires;
        let index = match self.unchanged.filter(|_| !is_due) {
            Some(unchanged) => unchanged,
            None => {
                targets_expire = after(LONG_LIFETIME)?;
                let targets = Targets { version, expires: targets_expire, ..self.targets };
                let bytes = to_json(&sign(targets, &signers(RoleType::Targets)?)?)?;
                if bytes.len() as u64 > MAX_FILE_BYTES {
                    return Err(too_large("the registry's index", MAX_FILE_BYTES));
                }
                let meta = metafile(version, &bytes);
                files.push((format!("metadata/{version}.targets.json"), bytes));
                meta
            }
        };
        let index_version = index.version.get();
        let mut snapshot = Snapshot::new(SPEC_VERSION.into(), version, expires);
        snapshot.meta.insert("targets.json".into(), index);
        let snapshot = to_json(&sign(snapshot, &signers(RoleType::Snapshot)?)?)?;
        let mut timestamp = Timestamp::new(SPEC_VERSION.into(), version, expires);
        timestamp.meta.insert("snapshot.json".into(), metafile(version, &snapshot));
        timestamp._extra.insert(LIFETIME_FIELD.into(), self.lifetime.as_secs().into());
        files.push((format!("metadata/{version}.snapshot.json"), snapshot));
        if let Some(root) = &self.new_root {
            files.push((format!("metadata/{}.root.json", root.signed.version), to_json(root)?));
        }
        files.push((TIMESTAMP.into(), to_json(&sign(timestamp, &signers(RoleType::Timestamp)?)?)?));

        for part in ["targets", "metadata"].map(|part| self.folder.join(part)) {
            fs::create_dir_all(&part).map_err(|error| cannot("make", &part, error))?;
        }
        for (file, bytes) in files {
            let path = self.folder.join(file);
            write_public(&path, &bytes).map_err(|error| cannot("write", &path, error))?;
        }
        for (old, name) in numbered_files(&self.folder) {
            let is_needed = name == "root.json" || name == "targets.json" && old == index_version;
            if !is_needed && old.saturating_add(VERSIONS_KEPT) <= version.get() {
                fs::remove_file(self.folder.join(format!("metadata/{old}.{name}"))).ok();
            }
        }
        let [timestamp, targets, root] = [expires, targets_expire, self.root.expires].map(|time| time.to_string());
        Ok(Expiries { timestamp, targets, root })
    }
}

impl KeyRole {
    fn signs(self) -> &'static [RoleType] {
        match self {
            Self::Root => &[RoleType::Root],
            Self::Targets => &[RoleType::Targets],
            Self::Online => &[RoleType::Snapshot, RoleType::Timestamp],
        }
    }
}

fn replace_keys(root: &mut Root, keyring: &Keyring, role: KeyRole, quorum: Quorum) -> Result<()> {
    let quorum = if role == KeyRole::Root { quorum } else { Quorum { keys: 1, threshold: NonZeroU64::MIN } };
    let keys = (0..quorum.keys).map(|_| keyring.generate()).collect::<Result<Vec<_>>>()?;
    root.keys.extend(keys.iter().map(|key| (key.id.clone(), key.pair.tuf_key())));
    let keyids = keys.into_iter().map(|key| key.id).collect();
    let listed = RoleKeys { keyids, threshold: quorum.threshold, _extra: HashMap::new() };
    root.roles.extend(role.signs().iter().map(|&signed| (signed, listed.clone())));
    root.keys.retain(|id, _| root.roles.values().any(|role| role.keyids.contains(id)));
    Ok(())
}

fn sign<T: Role>(signed: T, keys: &[Key]) -> Result<Signed<T>> {
    let form = signed.canonical_form().map_err(|error| Error::failed(error.to_string()))?;
    let signatures = keys.iter().map(|key| Signature { keyid: key.id.clone(), sig: key.sign(&form).into() });
    Ok(Signed { signatures: signatures.collect(), signed })
}

fn metafile(version: NonZeroU64, bytes: &[u8]) -> Metafile {
    let hashes = Hashes { sha256: Sha256::digest(bytes).to_vec().into(), _extra: HashMap::new() };
    Metafile { length: Some(bytes.len() as u64), hashes: Some(hashes), version, _extra: HashMap::new() }
}

/// Returns the time at which `lifetime` ends, in whole seconds as TUF requires.
fn after(lifetime: Duration) -> Result<jiff::Timestamp> {
    let second = jiff::Timestamp::now().as_second().saturating_add_unsigned(lifetime.as_secs());
    jiff::Timestamp::from_second(second).map_err(|_| Error::invalid("that lifetime is too long"))
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<(Signed<T>, Vec<u8>)> {
    let bytes = lockpane_system::config::read_limited(path, super::MAX_FILE_BYTES)
        .map_err(|error| cannot("read", path, error))?;
    let damaged = |error| Error::failed(format!("{} is damaged ({error}); restore it from a backup", path.display()));
    Ok((serde_json::from_slice(&bytes).map_err(damaged)?, bytes))
}

/// Lists the versioned metadata files in order. `3.targets.json` is returned as `(3, "targets.json")`.
fn numbered_files(folder: &Path) -> Vec<(u64, String)> {
    let names = fs::read_dir(folder.join("metadata")).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let split = |name: std::ffi::OsString| {
        let (version, rest) = name.to_str()?.split_once('.')?;
        Some((version.parse().ok()?, rest.to_owned()))
    };
    let mut files: Vec<_> = names.filter_map(split).collect();
    files.sort();
    files
}

/// Writes a file atomically. It is as readable as the umask allows, because a web server runs as another user.
fn write_public(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}
