//! Appends to the log that every session shares.
//!
//! Invariant: under the lock, the end of the log is compared with the head before each record. What a crash left is
//! recovered. Any other difference is left as it is, and the log goes on in a new file whose first record says what was
//! found. Files are opened afresh each time, so a record never goes to one that has been deleted or replaced.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::Record;
use super::entry::Entry;
use super::head::{Files, Found, Head, Locked, open_private};
use super::reader::read_line;
use lockpane_base::error::{Error, Result};
use lockpane_system::config::{BORROWED, Paths};

/// A file of this size can be read through in a moment.
const FILE_BYTES: u64 = 16 << 20;

/// The files take half a gibibyte in all, which is over a million ordinary records.
const MAX_FILES: usize = 32;

/// Every request waits while the writer waits for the lock. So after one timeout the writer only tries the lock, until
/// it has got it again.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// The action of the record that says what damage a writer found.
pub const DAMAGE_FOUND: &str = "audit-damaged";

pub struct AuditWriter {
    files: Files,
    session: String,
    file_bytes: u64,
    max_files: usize,
    patience: Duration,
    /// The newest record that this writer knows of. A log that ends before it has been rolled back.
    written: u64,
    is_damaged: bool,
}

impl AuditWriter {
    pub fn new(paths: &Paths, session: &str) -> Self {
        Self {
            files: Files::new(paths),
            session: if session.starts_with(BORROWED) { "-" } else { session }.to_owned(),
            file_bytes: FILE_BYTES,
            max_files: MAX_FILES,
            patience: LOCK_PATIENCE,
            written: 0,
            is_damaged: false,
        }
    }

    pub fn rotating_at(self, file_bytes: u64, max_files: usize) -> Self {
        Self { file_bytes, max_files, ..self }
    }

    /// The answer dates from the last record that was written, or the last call of [`Self::look`].
    pub fn is_damaged(&self) -> bool {
        self.is_damaged
    }

    pub fn append(&mut self, record: Record) -> Result<()> {
        let entry = Entry::new(&self.session, record);
        self.at_end(|writer, lock, head| writer.put(lock, head, entry))
    }

    /// Finds out whether the log is damaged at its end, or known to be elsewhere.
    pub(super) fn look(&mut self) {
        if self.files.head.exists() || self.files.folder.exists() {
            let _ = self.at_end(|_, _, _| Ok(()));
        }
    }

    /// Moves the log's files to a new folder, which it returns, and begins again with a record that says so.
    pub fn set_aside(&mut self, reason: &str) -> Result<PathBuf> {
        let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace(':', "");
        let aside = self.files.folder.with_file_name(format!("audit-until-{now}"));
        let record = Record::noted("audit-set-aside", &aside.to_string_lossy()).because(reason);
        self.at_end(|writer, lock, head| {
            lockpane_system::config::create_private_folder(&writer.files.folder)?;
            fs::rename(&writer.files.folder, &aside)?;
            *head = Head { first: head.seq + 1, file: head.seq + 1, bytes: 0, damaged: false, ..head.clone() };
            lock.write(head)?;
            writer.put(lock, head, Entry::new(&writer.session, record))
        })?;
        Ok(aside)
    }

    fn at_end(&mut self, act: impl FnOnce(&Self, &Locked, &mut Head) -> io::Result<()>) -> Result<()> {
        lockpane_system::background::may_block();
        let cannot =
            |path: &PathBuf, error| Error::failed(format!("cannot write the audit log, {}: {error}", path.display()));
        let lock = self.files.lock_to_write(self.patience);
        self.patience = if lock.is_ok() { LOCK_PATIENCE } else { Duration::ZERO };
        let lock = lock.map_err(|error| cannot(&self.files.head, error))?;
        let head = self.find_end(&lock).and_then(|mut head| act(self, &lock, &mut head).map(|()| head));
        let head = head.map_err(|error| cannot(&self.files.folder, error))?;
        (self.written, self.is_damaged) = (head.seq, head.damaged);
        Ok(())
    }

    fn find_end(&self, lock: &Locked) -> io::Result<Head> {
        let (mut head, damage) = match lock.read()? {
            Found::Head(head) if head.seq < self.written => (head, "it had been put back to an earlier state"),
            Found::Head(mut head) => match self.catch_up(lock, &mut head)? {
                None => return Ok(head),
                Some(damage) => (head, damage),
            },
            Found::Nothing if self.files.list()?.is_empty() && self.written == 0 => {
                return lock.write(&Head::new()).map(|()| Head::new());
            }
            Found::Nothing | Found::Unreadable => (self.rebuild_head()?, "its head was missing or unreadable"),
        };
        // The new file is numbered after every existing one, so that none of the evidence is overwritten.
        let newest_file = self.files.list()?.last().copied().unwrap_or(0);
        head.seq = head.seq.max(self.written).max(newest_file);
        (head.file, head.bytes, head.damaged) = (head.seq + 1, 0, true);
        let record = Record::noted(DAMAGE_FOUND, "the audit log").because(damage);
        self.put(lock, &mut head, Entry::new(&self.session, record))?;
        lock.trim()?;
        Ok(head)
    }

    /// Recovers what a writer left when it died before moving the head. Returns any other damage that it finds.
    fn catch_up(&self, lock: &Locked, head: &mut Head) -> io::Result<Option<&'static str>> {
        let path = self.files.path(head.file);
        let length = match fs::metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => 0,
            found => found?.len(),
        };
        if length <= head.bytes {
            return Ok((length < head.bytes).then_some("its newest file had been cut short or removed"));
        }
        let mut file = open_private(&path)?;
        // Reading starts one byte early, to check that a line ends where the head says.
        file.seek(SeekFrom::Start(head.bytes.saturating_sub(1)))?;
        let (mut lines, mut line) = (BufReader::new(&file), Vec::new());
        if head.bytes > 0 && !(read_line(&mut lines, &mut line)? && line == b"\n") {
            return Ok(Some("its newest file had been changed"));
        }
        while read_line(&mut lines, &mut line)? && line.ends_with(b"\n") {
            match Entry::unseal(&line) {
                Some((entry, Some(hash))) if entry.seq == head.seq + 1 && entry.prev == head.hash => {
                    (head.seq, head.hash, head.bytes) = (entry.seq, hash, head.bytes + line.len() as u64);
                }
                _ => return Ok(Some("something had been added to its newest file")),
            }
        }
        if lines.read(&mut [0])? > 0 {
            return Ok(Some("something had been added to its newest file"));
        }
        // A half-written record can be dropped, because it was never acted on.
        file.set_len(head.bytes)?;
        lock.write(head).map(|()| None)
    }

    fn rebuild_head(&self) -> io::Result<Head> {
        let firsts = self.files.list()?;
        let mut head = Head { first: firsts.first().copied().unwrap_or(1).max(1), ..Head::new() };
        if let Some(&newest) = firsts.last() {
            let (mut lines, mut line) = (BufReader::new(File::open(self.files.path(newest))?), Vec::new());
            while read_line(&mut lines, &mut line)? {
                if let Some((entry, Some(hash))) = Entry::unseal(&line) {
                    (head.seq, head.hash) = (entry.seq, hash);
                }
            }
        }
        Ok(head)
    }

    fn put(&self, lock: &Locked, head: &mut Head, entry: Entry) -> io::Result<()> {
        let (line, hash) = Entry { seq: head.seq + 1, prev: head.hash.clone(), ..entry }.seal()?;
        let (file, start) = (open_private(&self.files.path(head.file))?, head.bytes);
        (head.seq, head.hash, head.bytes) = (head.seq + 1, hash, start + line.len() as u64);
        let mut expired = Vec::new();
        if head.bytes >= self.file_bytes {
            (head.file, head.bytes) = (head.seq + 1, 0);
            expired = self.files.list()?;
            let kept = expired.split_off(expired.len().saturating_sub(self.max_files.max(2) - 1));
            // Only the files that are dropped here move the start, so a file that someone else removed still shows as
            // missing.
            head.first =
                kept.first().filter(|_| !expired.is_empty()).map_or(head.first, |&first| first.max(head.first));
        }
        // If the write fails the action will be refused, so the log must not go on saying that it was allowed.
        let written = file.write_all_at(line.as_bytes(), start).and_then(|()| lock.write(head));
        written.inspect_err(|_| drop(file.set_len(start)))?;
        expired.into_iter().for_each(|first| drop(fs::remove_file(self.files.path(first))));
        Ok(())
    }
}
