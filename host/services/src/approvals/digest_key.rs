//! The key that lets `answers.toml` recognise a command with a secret in it. It stays in the data folder.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use lockpane_base::error::{Error, Result};
use lockpane_system::config::{Paths, create_private_folder};

/// The number is the format's version.
const KEY_FILE: &str = "answers-1.key";
const KEY_BYTES: usize = 32;

pub(super) struct DigestKey {
    file: PathBuf,
}

impl DigestKey {
    pub fn new(paths: &Paths) -> Self {
        Self { file: paths.data.join(KEY_FILE) }
    }

    pub fn load(&self) -> Option<Vec<u8>> {
        fs::read(&self.file).ok().filter(|key| key.len() == KEY_BYTES)
    }

    pub fn load_or_create(&self) -> Result<Vec<u8>> {
        let shown = self.file.display();
        if self.load().is_none() {
            self.create().map_err(|error| Error::failed(format!("cannot write {shown}: {error}")))?;
        }
        self.load().ok_or_else(|| Error::failed(format!("{shown} is damaged; remove it, and answer again")))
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
