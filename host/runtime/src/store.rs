//! A plugin's private key-value store: one file for each key, so that every session sees the same values.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;

use lockpane_base::error::{Error, Result};
use lockpane_marketplace::plugins::{cannot, plugin_folder};
use lockpane_system::config::{Paths, create_private_folder, write_atomically};

/// A key is written in hex, and must then fit in a file name.
const MAX_KEY_BYTES: usize = 120;

/// Each `set` adds up the sizes of the other keys, so this bounds its cost.
const MAX_KEYS: usize = 1000;

const QUOTA_BYTES: u64 = 8 << 20;

pub struct Store {
    folder: PathBuf,
}

impl Store {
    pub fn new(paths: &Paths, name: &str) -> Self {
        Self { folder: plugin_folder(paths, name).join("store-1") }
    }

    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let path = self.path(key)?;
        match fs::read(&path) {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(cannot("read", &path, error)),
        }
    }

    pub fn set(&self, key: &str, value: &[u8]) -> Result<()> {
        let path = self.path(key)?;
        // The lock keeps out another session that is filling the same quota.
        let lock = create_private_folder(&self.folder).and_then(|()| File::open(&self.folder));
        let _lock =
            lock.and_then(|file| file.lock().map(|()| file)).map_err(|error| cannot("lock", &self.folder, error))?;
        let others: Vec<u64> =
            self.sizes()?.into_iter().filter(|(other, _)| other != key).map(|(_, size)| size).collect();
        if others.len() >= MAX_KEYS {
            return Err(Error::limit(format!("the store is at its limit of {MAX_KEYS} keys; delete some")));
        }
        if others.iter().sum::<u64>() + value.len() as u64 > QUOTA_BYTES {
            return Err(Error::limit(format!(
                "the store would pass its quota of {} MiB; delete something",
                QUOTA_BYTES >> 20
            )));
        }
        write_atomically(&path, value).map_err(|error| cannot("write", &path, error))
    }

    pub fn delete(&self, key: &str) -> Result<()> {
        let path = self.path(key)?;
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(cannot("remove", &path, error)),
            _ => Ok(()),
        }
    }

    pub fn keys(&self) -> Result<Vec<String>> {
        let mut keys: Vec<String> = self.sizes()?.into_iter().map(|(key, _)| key).collect();
        keys.sort();
        Ok(keys)
    }

    /// The key is written in hex, because it may hold `/`, and some file systems ignore letter case.
    fn path(&self, key: &str) -> Result<PathBuf> {
        match key.len() {
            1..=MAX_KEY_BYTES => {
                Ok(self.folder.join(key.bytes().map(|byte| format!("{byte:02x}")).collect::<String>()))
            }
            0 => Err(Error::invalid("a key in the store cannot be empty")),
            _ => Err(Error::limit(format!("a key in the store is at most {MAX_KEY_BYTES} bytes"))),
        }
    }

    fn sizes(&self) -> Result<Vec<(String, u64)>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|error| cannot("read", &self.folder, error))?,
        };
        let sized = |entry: fs::DirEntry| Some((key_of(entry.file_name().to_str()?)?, entry.metadata().ok()?.len()));
        Ok(entries.flatten().filter_map(sized).collect())
    }
}

fn key_of(hex: &str) -> Option<String> {
    let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
    String::from_utf8(bytes.collect::<Option<_>>()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use lockpane_base::error::Code;

    #[test]
    fn any_text_is_a_key_and_stays_inside_the_store() {
        let home = tempfile::tempdir().unwrap();
        let (mine, other) = (Store::new(&Paths::under(home.path()), "a"), Store::new(&Paths::under(home.path()), "b"));
        let keys = ["../../b/store-1/6b", "K", "k", "é\0"];
        keys.iter().for_each(|key| mine.set(key, key.as_bytes()).unwrap());
        assert_eq!(mine.keys().unwrap(), keys);
        assert_eq!(mine.get("K").unwrap().unwrap(), b"K");
        assert_eq!((other.keys().unwrap().len(), other.get("k").unwrap()), (0, None));
    }

    #[test]
    fn a_value_past_the_quota_is_refused_and_the_old_one_kept() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::new(&Paths::under(home.path()), "a");
        store.set("big", &vec![0; QUOTA_BYTES as usize - 3]).unwrap();
        store.set("small", b"old").unwrap();
        assert_eq!(store.set("small", b"more").unwrap_err().code, Code::Limit);
        assert_eq!(store.get("small").unwrap().unwrap(), b"old");
        store.delete("big").unwrap();
        store.set("small", b"more").unwrap();
    }
}
