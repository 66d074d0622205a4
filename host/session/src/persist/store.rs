//! A saved session's files, in `sessions/NAME` in the state folder.
//!
//! Invariant: a file is replaced whole or not at all, and one that cannot be read is set aside, never overwritten.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Deserialize;

use super::saved::FORMAT;
use crate::{PaneId, Saved};
use lockpane_system::config::{Paths, write_atomically};
use lockpane_term::Terminal;

const SESSION: &str = "session.json";
/// This second copy of the session is read if the first has been damaged.
const SPARE: &str = "session.spare";

/// The last good text of each config file.
const LAST_GOOD: &str = "last-good.json";

/// A history file holds this heading, a checksum of the rest, and an emulator's checkpoint.
const HISTORY_HEADING: &[u8] = b"lockpane history 1\n";

/// This is enough for the largest number of panes, each with a long command.
const MAX_SESSION_BYTES: u64 = 256 << 20;

enum Fault {
    Damaged(String),
    Newer,
}

pub struct Store {
    folder: PathBuf,
    /// The checksum and length of what the files are known to hold.
    written: Option<(u32, usize)>,
    /// The checksum and length of the config files' texts, as they were last written.
    last_good_written: Option<(u32, usize)>,
    /// An unreadable file is in the way, and could not be moved.
    is_blocked: bool,
    /// Each file that could not be read, and what to tell the person while it exists.
    pub set_aside: Vec<(PathBuf, String)>,
}

impl Store {
    pub fn new(paths: &Paths, session: &str) -> Self {
        let folder = paths.state.join("sessions").join(session);
        Self { folder, written: None, last_good_written: None, is_blocked: false, set_aside: Vec::new() }
    }

    pub fn exists(&self) -> bool {
        self.folder.join(SESSION).exists()
    }

    pub fn load(&mut self) -> Option<Saved> {
        // Remove the temporary files of any write that was cut short.
        let _ = self.remove_where(|name| name.starts_with(".tmp"));
        let fault = match read_session(&self.folder.join(SESSION)) {
            Ok(saved) => return saved,
            Err(fault) => fault,
        };
        let spare = read_session(&self.folder.join(SPARE));
        let (saved, outcome) = match spare {
            Ok(Some(saved)) if matches!(fault, Fault::Damaged(_)) => (Some(saved), "its spare copy was used"),
            _ => {
                // The spare copy and the histories belong with the session's file.
                let names =
                    self.names().filter(|name| name == SPARE || name == LAST_GOOD || history_id(name).is_some());
                for name in names.collect::<Vec<_>>() {
                    self.move_aside(&name);
                }
                (None, "the session starts afresh")
            }
        };
        self.report(SESSION, "the saved session", &fault, outcome);
        saved
    }

    /// The result is empty if no texts have been saved.
    pub fn load_last_good(&self) -> Vec<u8> {
        let bytes = read(&self.folder.join(LAST_GOOD), MAX_SESSION_BYTES).ok().flatten();
        bytes.filter(|_| self.exists()).unwrap_or_default()
    }

    pub fn save_last_good(&mut self, bytes: &[u8]) -> io::Result<()> {
        let digest = Some((crc32fast::hash(bytes), bytes.len()));
        if self.last_good_written != digest {
            write_atomically(&self.folder.join(LAST_GOOD), bytes)?;
            self.last_good_written = digest;
        }
        Ok(())
    }

    pub fn load_history(&mut self, pane: PaneId) -> Option<Terminal> {
        let name = history_name(pane);
        let read = read_history(&self.folder.join(&name));
        read.inspect_err(|fault| self.report(&name, &format!("pane {pane}'s saved history"), fault, "it starts empty"))
            .ok()?
    }

    /// Keeps the histories of `saved`'s panes only if `keeps_history`, and no others.
    pub fn save(&mut self, saved: &Saved, keeps_history: bool) -> io::Result<()> {
        if self.is_blocked {
            return Err(io::Error::other("a file that cannot be read or moved is in the way"));
        }
        let bytes = serde_json::to_vec_pretty(saved)?;
        let digest = Some((crc32fast::hash(&bytes), bytes.len()));
        if self.written != digest {
            self.written = None;
            [SESSION, SPARE].iter().try_for_each(|name| write_atomically(&self.folder.join(name), &bytes))?;
            File::open(&self.folder)?.sync_all()?;
            self.written = digest;
        }
        let is_kept = |pane| keeps_history && saved.pane_ids().any(|id| id == pane);
        self.remove_where(|name| history_id(name).is_some_and(|pane| !is_kept(pane)))
    }

    /// Call this only after [`Self::save`] has succeeded.
    pub fn save_history(&self, pane: PaneId, terminal: &Terminal) -> io::Result<()> {
        let mut bytes = [HISTORY_HEADING, &[0; 4]].concat();
        let start = bytes.len();
        terminal.write_checkpoint(&mut bytes).map_err(io::Error::other)?;
        let checksum = crc32fast::hash(&bytes[start..]);
        bytes[start - 4..start].copy_from_slice(&checksum.to_le_bytes());
        write_atomically(&self.folder.join(history_name(pane)), &bytes)
    }

    /// Removes the saved session, but leaves the files that have been set aside.
    pub fn discard(&mut self) -> io::Result<()> {
        (self.written, self.last_good_written) = (None, None);
        if !self.is_blocked {
            self.remove_where(|name| [SESSION, SPARE, LAST_GOOD].contains(&name) || history_id(name).is_some())?;
            let _ = fs::remove_dir(&self.folder);
        }
        Ok(())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn report(&mut self, name: &str, what: &str, fault: &Fault, outcome: &str) {
        let why = match fault {
            Fault::Damaged(why) => format!("is damaged ({})", lockpane_base::text::label(why, 100)),
            Fault::Newer => "was written by a newer lockpane".into(),
        };
        let path = self.move_aside(name);
        let text = format!("{what} {why}, so {outcome}; the file is kept at {}, until you remove it", path.display());
        self.set_aside.push((path, text));
    }

    /// Returns where the file now is.
    fn move_aside(&mut self, name: &str) -> PathBuf {
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let free = (seconds..).map(|stamp| self.folder.join(format!("{name}.{stamp}.bak"))).find(|path| !path.exists());
        let moved = free.filter(|free| fs::rename(self.folder.join(name), free).is_ok());
        self.is_blocked |= moved.is_none();
        moved.unwrap_or_else(|| self.folder.join(name))
    }

    fn names(&self) -> impl Iterator<Item = String> + use<> {
        fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|file| file.file_name().into_string().ok())
    }

    fn remove_where(&self, is_doomed: impl Fn(&str) -> bool) -> io::Result<()> {
        self.names().filter(|name| is_doomed(name)).try_for_each(|name| fs::remove_file(self.folder.join(name)))
    }
}

fn history_name(pane: PaneId) -> String {
    format!("history-{pane}")
}

fn history_id(name: &str) -> Option<PaneId> {
    name.strip_prefix("history-")?.parse().ok()
}

fn damaged(why: impl ToString) -> Fault {
    Fault::Damaged(why.to_string())
}

fn read(path: &Path, limit: u64) -> Result<Option<Vec<u8>>, Fault> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        read => read.map(|_| Some(bytes)).map_err(damaged),
    }
}

fn read_session(path: &Path) -> Result<Option<Saved>, Fault> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let Some(bytes) = read(path, MAX_SESSION_BYTES)? else { return Ok(None) };
    let text = lockpane_system::config::decode_text(&bytes, SESSION).map_err(|error| damaged(error.message))?;
    if serde_json::from_str::<Versioned>(&text).map_err(damaged)?.version > FORMAT.into() {
        return Err(Fault::Newer);
    }
    let saved: Saved = serde_json::from_str(&text).map_err(damaged)?;
    saved.check().map_err(damaged)?;
    Ok(Some(saved))
}

fn read_history(path: &Path) -> Result<Option<Terminal>, Fault> {
    let Some(bytes) = read(path, u32::MAX.into())? else { return Ok(None) };
    let Some((checksum, checkpoint)) = bytes.strip_prefix(HISTORY_HEADING).and_then(<[u8]>::split_first_chunk) else {
        let is_ours = bytes.len() > HISTORY_HEADING.len() + 4 && bytes.starts_with(b"lockpane history ");
        return Err(if is_ours { Fault::Newer } else { damaged("it has no heading") });
    };
    if crc32fast::hash(checkpoint) != u32::from_le_bytes(*checksum) {
        return Err(damaged("its checksum is wrong"));
    }
    Terminal::read_checkpoint(checkpoint).map(Some).map_err(damaged)
}
