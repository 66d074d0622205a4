//! The publisher's signature: "this file is my NAME at VERSION". The registry's says only that it is current.
//!
//! A publisher who changes keys signs the new one with the old, and each release carries that line of succession.

use std::path::PathBuf;

use aws_lc_rs::signature::{ED25519, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};
use tough::schema::decoded::{Decode, Encode, Hex};

use super::keys::{Key, read_private};
use super::{Fingerprint, Keyring, Release, cannot, lock, to_json};
use lockpane_base::error::{Error, Result};
use lockpane_system::config::{create_private_folder, write_atomically};

const KEY_FORMAT: u32 = 1;

/// The chain of earlier keys is limited, because each one costs a signature check.
const MAX_PREDECESSORS: usize = 64;

/// Keys and signatures are in hex.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attestation {
    publisher: String,
    signature: String,
    /// The publisher's earlier keys, oldest first. Each has signed the next, and the last has signed `publisher`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    predecessors: Vec<Predecessor>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Predecessor {
    key: String,
    signature: String,
}

impl Attestation {
    pub fn publisher(&self) -> Fingerprint {
        Fingerprint::of(self.publisher.as_bytes())
    }

    /// Whether the publisher's key is `pinned`, or replaced it through a chain of signed keys.
    pub(crate) fn descends_from(&self, pinned: &Fingerprint) -> bool {
        let mut successor = self.publisher.as_str();
        let signed = self.predecessors.iter().rev().take(MAX_PREDECESSORS).take_while(|earlier| {
            holds(&earlier.key, &succession(std::mem::replace(&mut successor, &earlier.key)), &earlier.signature)
        });
        let mut line = std::iter::once(&self.publisher).chain(signed.map(|earlier| &earlier.key));
        line.any(|key| Fingerprint::of(key.as_bytes()) == *pinned)
    }
}

impl Release {
    pub(crate) fn check_signature(&self) -> Result<()> {
        if holds(&self.attestation.publisher, &claim(self), &self.attestation.signature) {
            return Ok(());
        }
        let Self { name, version, .. } = self;
        Err(Error::failed(format!("the publisher's signature on {name} {version} does not hold for this file")))
    }
}

pub struct Publisher {
    pub file: PathBuf,
    /// The key was made just now.
    pub is_new: bool,
    key: Key,
    predecessors: Vec<Predecessor>,
}

#[derive(Serialize, Deserialize)]
struct KeyFile {
    version: u32,
    secret: String,
    predecessors: Vec<Predecessor>,
}

impl Publisher {
    /// Makes the key if there is none.
    pub fn open(keyring: &Keyring) -> Result<Self> {
        create_private_folder(&keyring.folder).map_err(|error| cannot("make", &keyring.folder, error))?;
        let (_one_maker, file) = (lock(&keyring.folder)?, keyring.folder.join("publisher.key"));
        let Some(bytes) = read_private(&file)? else { return Self::generate(file, None) };
        let saved = serde_json::from_slice(&bytes).ok().filter(|saved: &KeyFile| saved.version == KEY_FORMAT);
        let Some((Ok(secret), predecessors)) = saved.map(|saved| (Hex::decode(&saved.secret), saved.predecessors))
        else {
            let advice = "restore it from a backup, or upgrade lockpane";
            return Err(Error::failed(format!("{} is no publisher's key that can be read; {advice}", file.display())));
        };
        Ok(Self { key: Key::parse(&secret, &file)?, file, is_new: false, predecessors })
    }

    pub fn rotate(self) -> Result<Self> {
        Self::generate(self.file.clone(), Some(self))
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(public(&self.key).as_bytes())
    }

    pub fn attest(&self, release: &Release) -> Attestation {
        let signature = Hex::encode(&self.key.sign(claim(release).as_bytes()));
        Attestation { publisher: public(&self.key), signature, predecessors: self.predecessors.clone() }
    }

    fn generate(file: PathBuf, old: Option<Self>) -> Result<Self> {
        let (key, secret) = Key::generate()?;
        let predecessors = old.map_or(Vec::new(), |Self { key: old, mut predecessors, .. }| {
            let signature = Hex::encode(&old.sign(succession(&public(&key)).as_bytes()));
            predecessors.push(Predecessor { key: public(&old), signature });
            predecessors
        });
        let saved = KeyFile { version: KEY_FORMAT, secret: Hex::encode(&secret), predecessors };
        write_atomically(&file, &to_json(&saved)?).map_err(|error| cannot("write", &file, error))?;
        Ok(Self { file, is_new: true, key, predecessors: saved.predecessors })
    }
}

fn public(key: &Key) -> String {
    Hex::encode(key.pair.public_key().as_ref())
}

/// Returns the text that is signed for a release. Its first line keeps this signature from passing for one on a new
/// key.
fn claim(Release { name, version, digest, .. }: &Release) -> String {
    format!("lockpane release 1\n{name}\n{version}\nsha256:{digest}\n")
}

fn succession(new_key: &str) -> String {
    format!("lockpane successor 1\n{new_key}\n")
}

fn holds(key: &str, message: &str, signature: &str) -> bool {
    let (Ok(key), Ok(signature)) = (Hex::decode(key), Hex::decode(signature)) else { return false };
    UnparsedPublicKey::new(&ED25519, key).verify(message.as_bytes(), &signature).is_ok()
}
