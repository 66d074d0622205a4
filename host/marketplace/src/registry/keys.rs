//! Private keys, in a folder of their own: Ed25519 in PKCS #8, a file each, named by the key's id.
//!
//! Invariant: a key is written for its owner alone, and one that others can read is not used.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use aws_lc_rs::signature::Ed25519KeyPair;
use tough::schema::decoded::{Decoded, Encode, Hex};
use tough::schema::{RoleType, Root};
use tough::sign::Sign;

use super::cannot;
use lockpane_base::error::{Error, Result};
use lockpane_system::config::{Paths, write_atomically};

const VARIABLE: &str = "LOCKPANE_KEYS";

#[derive(Clone, Debug)]
pub struct Keyring {
    pub folder: PathBuf,
}

pub struct Key {
    pub id: Decoded<Hex>,
    pub pair: Ed25519KeyPair,
}

impl Keyring {
    pub fn find(paths: &Paths, chosen: Option<PathBuf>) -> Result<Self> {
        let chosen = chosen.or_else(|| std::env::var_os(VARIABLE).filter(|it| !it.is_empty()).map(PathBuf::from));
        let folder = chosen.unwrap_or_else(|| paths.data.join("keys"));
        Ok(Self { folder: std::path::absolute(&folder).map_err(|error| cannot("find", &folder, error))? })
    }

    /// Refuses a key folder inside the registry's folder, because everything there is served to the public.
    pub(super) fn check_is_outside(&self, registry: &Path) -> Result<()> {
        if !real(&self.folder).starts_with(real(registry)) {
            return Ok(());
        }
        Err(Error::failed(format!(
            "the private keys in {} would be served with the registry in {}; \
             use another folder for the registry, or keep the keys elsewhere with --keys DIR",
            self.folder.display(),
            registry.display()
        )))
    }

    pub(super) fn generate(&self) -> Result<Key> {
        let (key, secret) = Key::generate()?;
        let path = self.path_of(&key.id);
        write_atomically(&path, &secret).map_err(|error| cannot("write", &path, error))?;
        Ok(key)
    }

    pub(super) fn path_of(&self, id: &[u8]) -> PathBuf {
        self.folder.join(format!("{}.key", Hex::encode(id)))
    }

    /// Returns enough keys to sign as `role`.
    pub(super) fn signers(&self, root: &Root, role: RoleType) -> Result<Vec<Key>> {
        let wanted = root.roles.get(&role).ok_or_else(|| Error::failed(format!("the root names no {role} key")))?;
        let (mut keys, mut lacking) = (Vec::new(), Vec::new());
        for id in &wanted.keyids {
            let path = self.path_of(id);
            match read_private(&path)? {
                Some(secret) => keys.push(Key::parse(&secret, &path)?),
                None => lacking.push(format!("{}.key", Hex::encode(id))),
            }
        }
        keys.retain(|key| wanted.keyids.contains(&key.id));
        if keys.len() as u64 >= wanted.threshold.get() {
            return Ok(keys);
        }
        Err(Error::not_found(format!(
            "the registry's {role} key ({}) is not in {}; it is where `registry init` was run. \
             Name that folder with --keys DIR or {VARIABLE}, or copy the key here. To publish to someone else's \
             registry, send them your plugin with the file that `lockpane plugin sign FILE` writes",
            lacking.join(", "),
            self.folder.display()
        )))
    }
}

impl Key {
    /// Makes a key, and also returns its secret bytes for the caller to save.
    pub fn generate() -> Result<(Self, Vec<u8>)> {
        let secret = Ed25519KeyPair::generate().and_then(|pair| pair.to_pkcs8v1());
        let secret = secret.map_err(|_| Error::failed("cannot make a key"))?.as_ref().to_vec();
        Ok((Self::parse(&secret, Path::new("the new key"))?, secret))
    }

    pub fn parse(secret: &[u8], file: &Path) -> Result<Self> {
        let damaged = || Error::failed(format!("{} is not an Ed25519 key; restore it from a backup", file.display()));
        let pair = Ed25519KeyPair::from_pkcs8(secret).map_err(|_| damaged())?;
        Ok(Self { id: pair.tuf_key().key_id().map_err(|_| damaged())?, pair })
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.pair.sign(message).as_ref().to_vec()
    }
}

/// `None` if there is no such file.
pub fn read_private(path: &Path) -> Result<Option<Vec<u8>>> {
    let shown = path.display();
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(found) if found.mode() & 0o077 != 0 => {
            Err(Error::failed(format!("others can read the private key {shown}; run `chmod 600` on it")))
        }
        _ => lockpane_system::config::read_limited(path, lockpane_system::config::MAX_FILE_BYTES)
            .map(Some)
            .map_err(|error| cannot("read", path, error)),
    }
}

/// Resolves the links in as much of the path as exists.
fn real(path: &Path) -> PathBuf {
    let resolve = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.into())
}
