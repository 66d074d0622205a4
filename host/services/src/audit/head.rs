//! Where the log's files are, and the head: a note of where the log ends, which is also the lock on it.
//!
//! The head is kept apart from the log, so that cutting the log short or deleting its folder shows. It is written
//! after the record that it names, so a crash can leave it behind the log but never ahead.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::entry::FORMAT;
use lockpane_system::config::{Paths, create_private_folder};

/// The head is always this long, and lies within one disk sector, so that one write replaces all of it or none.
const HEAD_BYTES: usize = 256;

/// A holder keeps the lock for about this long.
const LOCK_RETRY: Duration = Duration::from_micros(50);

#[derive(Clone, Debug)]
pub struct Files {
    pub folder: PathBuf,
    pub head: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub version: u32,
    /// The oldest record that rotation has kept.
    pub first: u64,
    /// The newest record, and its hash.
    pub seq: u64,
    pub hash: String,
    /// The file that the next record goes in, and how long that is. An empty one need not exist.
    pub file: u64,
    pub bytes: u64,
    /// A writer has found damage, and the log has not been set aside since.
    pub damaged: bool,
}

pub enum Found {
    Nothing,
    Unreadable,
    Head(Head),
}

pub struct Locked(File);

impl Files {
    pub fn new(paths: &Paths) -> Self {
        Self { folder: paths.state.join("audit"), head: paths.data.join("audit.head") }
    }

    /// A file is named after its first record, so rotating renames nothing.
    pub fn path(&self, first: u64) -> PathBuf {
        self.folder.join(format!("audit-{first:010}.jsonl"))
    }

    /// Each file's first record, oldest first.
    pub fn list(&self) -> io::Result<Vec<u64>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let number = |name: &str| name.strip_prefix("audit-")?.strip_suffix(".jsonl")?.parse().ok();
        let mut firsts: Vec<u64> = entries.flatten().filter_map(|entry| number(entry.file_name().to_str()?)).collect();
        firsts.sort_unstable();
        Ok(firsts)
    }

    pub fn lock_to_write(&self, patience: Duration) -> io::Result<Locked> {
        Locked::take(open_private(&self.head)?, patience)
    }

    /// Returns `None` if there is no head.
    pub fn lock_to_read(&self, patience: Duration) -> io::Result<Option<Locked>> {
        match File::open(&self.head) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => Locked::take(file?, patience).map(Some),
        }
    }
}

impl Head {
    pub fn new() -> Self {
        Self { version: FORMAT, first: 1, seq: 0, hash: String::new(), file: 1, bytes: 0, damaged: false }
    }
}

impl Locked {
    /// This never waits for long, because the lock's holder may be a stopped process.
    fn take(file: File, patience: Duration) -> io::Result<Self> {
        let deadline = Instant::now() + patience;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(LOCK_RETRY),
                Err(TryLockError::WouldBlock) => {
                    let why = "another lockpane process holds its lock, and may be stopped";
                    return Err(io::Error::new(io::ErrorKind::TimedOut, why));
                }
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }

    pub fn read(&self) -> io::Result<Found> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let mut buffer = [0; 4 * HEAD_BYTES];
        let length = self.0.read_at(&mut buffer, 0)?;
        let text = &buffer[..length];
        if let Some(Versioned { version }) =
            serde_json::from_slice(text).ok().filter(|it: &Versioned| it.version > FORMAT)
        {
            return Err(io::Error::other(format!(
                "it is in format {version}, from a newer lockpane; upgrade this one"
            )));
        }
        // No count comes near this, and below it nothing that is added can overflow.
        let is_sane = |head: &Head| head.first > 0 && (head.first | head.seq | head.file | head.bytes) < 1 << 60;
        Ok(match serde_json::from_slice(text).ok().filter(is_sane) {
            Some(head) => Found::Head(head),
            None if length == 0 => Found::Nothing,
            None => Found::Unreadable,
        })
    }

    pub fn write(&self, head: &Head) -> io::Result<()> {
        let mut text = serde_json::to_vec(head)?;
        text.resize(HEAD_BYTES - 1, b' ');
        text.push(b'\n');
        self.0.write_all_at(&text, 0)
    }

    /// Drops whatever a damaged head has beyond a head's length.
    pub fn trim(&self) -> io::Result<()> {
        self.0.set_len(HEAD_BYTES as u64)
    }
}

impl Drop for Locked {
    /// Closing is not enough if another thread is just starting a child, which shares the descriptor for a moment.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Makes the file and its folder if need be.
pub fn open_private(path: &std::path::Path) -> io::Result<File> {
    let open = || File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path);
    match (open(), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            create_private_folder(folder).and_then(|()| open())
        }
        (opened, _) => opened,
    }
}
