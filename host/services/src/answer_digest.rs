//! Lets `answers.toml` remember a command with a secret in it, without holding the secret.
//!
//! That file is kept among dotfiles, which get published. A plain hash beside the masked text would let anyone try
//! passwords against it, so the digest is keyed, and the key stays in the data folder.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use aws_lc_rs::hmac;

use lockpane_base::error::{Error, Result};
use lockpane_system::config::{Paths, create_private_folder};

/// The number is the format's version.
const KEY_FILE: &str = "answers-1.key";
const KEY_BYTES: usize = 32;

pub(super) struct DigestKey {
    file: PathBuf,
    key: Option<Vec<u8>>,
}

impl DigestKey {
    pub fn new(paths: &Paths) -> Self {
        Self { file: paths.data.join(KEY_FILE), key: None }
    }

    /// With no key, no digest matches, and the person is asked again.
    pub fn load(&mut self) {
        self.key = fs::read(&self.file).ok().filter(|key| key.len() == KEY_BYTES);
    }

    pub fn digest(&self, text: &str) -> Option<String> {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.key.as_ref()?), text.as_bytes());
        Some(tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// The same, but makes the key if there is none.
    pub fn new_digest(&mut self, text: &str) -> Result<String> {
        self.load();
        let shown = self.file.display().to_string();
        if self.key.is_none() {
            self.create().map_err(|error| Error::failed(format!("cannot write {shown}: {error}")))?;
            self.load();
        }
        self.digest(text).ok_or_else(|| Error::failed(format!("{shown} is damaged; remove it, and answer again")))
    }

    /// Another session may be making one too, and the first wins.
    fn create(&self) -> io::Result<()> {
        let folder = self.file.parent().ok_or(ErrorKind::InvalidInput)?;
        let mut key = [0; KEY_BYTES];
        getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
        create_private_folder(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&key)?;
        file.as_file().sync_data()?;
        match file.persist_noclobber(&self.file) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
            _ => Ok(()),
        }
    }
}
