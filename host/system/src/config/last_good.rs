//! The last good text of each file that holds rules, so that no passing state of one loosens or destroys anything.
//!
//! A file that is broken or cannot be read keeps its last good text. One that is missing, empty or cut short looks
//! just like one that was edited on purpose, so a change that loses something counts only once it has lasted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::file::{FileError, read_through_links};

const FORMAT: u32 = 1;

/// How long an edit that loses something must last. A script can write a file in several steps, and an editor can
/// save after each key.
const LOSS_SETTLES: Duration = Duration::from_secs(3);

/// A file that is missing, empty or cut off in mid-line must stay so for this long, since that is seldom meant.
const ABSENCE_SETTLES: Duration = Duration::from_secs(10);

/// An unreadable file is retried this often, because nothing announces that a disk or a link's target has come back.
const UNREADABLE_RETRY: Duration = Duration::from_secs(1);

/// When a change that loses something takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    OnceSettled,
    /// The person has said that the files are as they want them.
    Now,
}

pub struct Reading<T> {
    /// What is in force. `None` if the file has never been good.
    pub good: Option<T>,
    pub mistake: Option<FileError>,
}

type Keep = dyn Fn(&[u8]) + Send + Sync;

pub struct LastGood {
    state: Mutex<State>,
    /// This is called with [`Self::to_bytes`] before a new text is used.
    keep: Box<Keep>,
}

#[derive(Default)]
struct State {
    copies: Copies,
    /// The files that this server has read.
    seen: BTreeSet<String>,
    settling: BTreeMap<String, Settling>,
    read_again_at: Option<Instant>,
}

#[derive(Serialize, Deserialize)]
struct Copies {
    version: u32,
    /// The texts are keyed by path. `None` means that there is no such file.
    texts: BTreeMap<String, Option<String>>,
}

struct Settling {
    text: Option<String>,
    until: Instant,
    /// How the file looks, if that is odd enough to tell the person.
    oddity: Option<&'static str>,
}

impl Default for Copies {
    fn default() -> Self {
        Self { version: FORMAT, texts: BTreeMap::new() }
    }
}

impl LastGood {
    /// `earlier` is from [`Self::to_bytes`]. If it cannot be understood, no file has a last good text.
    pub fn new(earlier: &[u8], keep: impl Fn(&[u8]) + Send + Sync + 'static) -> Self {
        let copies = serde_json::from_slice(earlier).ok().filter(|copies: &Copies| copies.version <= FORMAT);
        Self {
            state: Mutex::new(State { copies: copies.unwrap_or_default(), ..State::default() }),
            keep: Box::new(keep),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.state.lock().copies.to_bytes()
    }

    /// `parse` is given `None` for a file that does not exist. `loses` is given the old value and the new one.
    pub fn read<T>(
        &self,
        path: &Path,
        timing: Timing,
        parse: impl Fn(Option<&str>) -> Result<T, FileError>,
        loses: impl Fn(&T, &T) -> bool,
    ) -> Reading<T> {
        let (found, key, now) = (read_through_links(path), path.to_string_lossy().into_owned(), Instant::now());
        let state = &mut *self.state.lock();
        let (is_first, earlier) = (state.seen.insert(key.clone()), state.settling.remove(&key));
        if found.is_err() {
            state.read_again_by(now + UNREADABLE_RETRY);
        }
        let old_text = state.copies.texts.get(&key).cloned();
        let old = || parse(old_text.as_ref()?.as_deref()).ok();
        let (new, text) = match found.and_then(|text| Ok((parse(text.as_deref())?, text))) {
            Ok((new, text)) if old_text.as_ref() == Some(&text) => return Reading { good: Some(new), mistake: None },
            Ok(read) => read,
            Err(mistake) => return Reading { good: old(), mistake: Some(mistake) },
        };
        if let (Timing::OnceSettled, Some(Some(old_text)), Some(old)) = (timing, &old_text, old()) {
            let (wait, oddity) = wait_for(old_text, text.as_deref(), loses(&old, &new), is_first);
            let until = earlier.filter(|earlier| earlier.text == text).map_or(now + wait, |earlier| earlier.until);
            if now < until {
                state.read_again_by(until);
                state.settling.insert(key, Settling { text, until, oddity });
                return Reading { good: Some(old), mistake: None };
            }
        }
        state.copies.texts.insert(key, text);
        (self.keep)(&state.copies.to_bytes());
        Reading { good: Some(new), mistake: None }
    }

    pub fn text_of(&self, path: &Path) -> Option<String> {
        self.state.lock().copies.texts.get(&*path.to_string_lossy()).cloned().flatten()
    }

    /// The files directly in `folder` that have a last good text, whether or not they are still there.
    pub fn files_in(&self, folder: &Path) -> Vec<PathBuf> {
        let state = self.state.lock();
        let paths = state.copies.texts.iter().filter(|(_, text)| text.is_some()).map(|(path, _)| PathBuf::from(path));
        paths.filter(|path| path.parent() == Some(folder)).collect()
    }

    /// When the files must be read again, even if nothing happens to them.
    pub fn take_next_reading(&self) -> Option<Instant> {
        self.state.lock().read_again_at.take()
    }

    /// What to tell the person of a file that is missing, empty or cut short.
    pub fn remark(&self) -> Option<String> {
        let state = self.state.lock();
        let mut settling = state.settling.iter().filter(|(_, settling)| Instant::now() < settling.until);
        let (path, oddity) = settling.find_map(|(path, settling)| Some((path, settling.oddity?)))?;
        let seconds = ABSENCE_SETTLES.as_secs();
        Some(format!("{path} {oddity}; what it held stays in force for {seconds} s, or until `lockpane reload-config`"))
    }
}

impl State {
    fn read_again_by(&mut self, at: Instant) {
        self.read_again_at = Some(self.read_again_at.map_or(at, |earlier| earlier.min(at)));
    }
}

impl Copies {
    fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("texts are plain data")
    }
}

/// How long a new text must last before it replaces the old one, and what is odd about it.
fn wait_for(old: &str, new: Option<&str>, loses: bool, is_first: bool) -> (Duration, Option<&'static str>) {
    let Some(new) = new else { return (ABSENCE_SETTLES, Some("is missing")) };
    match old.strip_prefix(new) {
        _ if new.trim().is_empty() && !old.trim().is_empty() => (ABSENCE_SETTLES, Some("is empty")),
        _ if !loses => (Duration::ZERO, None),
        Some(rest) if !new.ends_with('\n') && !rest.starts_with(['\r', '\n']) => {
            (ABSENCE_SETTLES, Some("is cut short"))
        }
        // Whoever edits a file and then starts a server has finished with it.
        None if is_first => (Duration::ZERO, None),
        _ => (LOSS_SETTLES, None),
    }
}

/// Whether `new` is without some key or list item that `old` has.
pub fn lacks_some_of(old: &toml::Table, new: &toml::Table) -> bool {
    fn lacks(old: &toml::Value, new: &toml::Value) -> bool {
        match (old, new) {
            (toml::Value::Table(old), toml::Value::Table(new)) => lacks_some_of(old, new),
            (toml::Value::Array(old), toml::Value::Array(new)) => {
                new.len() < old.len() || old.iter().zip(new).any(|(old, new)| lacks(old, new))
            }
            _ => false,
        }
    }
    old.iter().any(|(key, old)| new.get(key).is_none_or(|new| lacks(old, new)))
}
