//! Tells the files and folders that a pane has made for itself from those that were there before.
//!
//! The guard only sees what a line would do, and not whether it ran. So it notes the paths that a line would make, and
//! later believes that the pane made one only if the file system says that it appeared then.

use std::collections::VecDeque;

use lockpane_sdk::inspect::EntryKind;

use crate::disk::Disk;
use crate::line::Line;
use crate::place::{ancestors, below, file_name, parent};
use crate::rules::wildcard;

/// Of each list. The oldest note goes first.
const MAX_NOTES: usize = 256;
const MAX_NOTED_BYTES: usize = 512;

/// File systems round times down.
const CLOCK_SLACK_MILLISECONDS: u64 = 2000;

/// How long after it was judged a line may make a folder that it names. It can wait for a person, or build first.
const NAMED_WITHIN_MILLISECONDS: u64 = 15 * 60_000;

/// The same for `mktemp`. It is shorter, because other programs make names of the same shape.
const MKTEMP_WITHIN_MILLISECONDS: u64 = 60_000;

/// How long a file that the pane has made may go on being saved anew and still count as its own.
const SAVED_WITHIN_MILLISECONDS: u64 = 12 * 60 * 60_000;

const TEMPORARY_FOLDERS: [&str; 4] = ["/tmp", "/var/tmp", "/private/tmp", "/private/var/tmp"];

/// What one pane's lines would have made. It is kept from one request to the next.
#[derive(Default)]
pub struct Scratch {
    /// Paths that did not exist, each with the time at which a line would have made it.
    made: VecDeque<(String, u64)>,
    /// Patterns for the names that `mktemp` would have made up, likewise.
    made_up: VecDeque<(String, u64)>,
    /// Paths to which something was moved from elsewhere, and which may so hold its only copy.
    filled: VecDeque<(String, u64)>,
}

impl Scratch {
    /// Notes a path that the line would make, with the first folder on the way to it that is missing too.
    pub fn note_made(&mut self, disk: &Disk, path: &str) {
        let first = ancestors(path).take_while(|folder| disk.is_missing(folder)).last();
        // What is removed and made again gets a new time.
        let is_own_again = first.is_none() && self.has_made(disk, path);
        for path in first.into_iter().chain((first.is_some() || is_own_again).then_some(path)) {
            note(&mut self.made, path, disk.now());
        }
    }

    pub fn note_mktemp(&mut self, disk: &Disk, pattern: &str) {
        note(&mut self.made_up, pattern, disk.now());
    }

    pub fn note_filled(&mut self, disk: &Disk, path: &str) {
        note(&mut self.filled, path, disk.now());
    }

    /// Whether the pane made this very path, or is about to.
    pub fn has_made(&self, disk: &Disk, path: &str) -> bool {
        let named = || self.made.iter().filter(|(made, _)| made == path).map(|(_, at)| *at);
        let made_up = || self.made_up.iter().filter(|(name, _)| wildcard::matches(name, file_name(path)));
        if named().next().is_none() && made_up().next().is_none() || self.is_filled(path) {
            return false;
        }
        let Some(entry) = disk.stat(path) else { return false };
        let Some(entry) = entry else { return named().next().is_some() };
        let Some(born) = entry.made_milliseconds else { return false };
        let is_within = |at: u64, most: u64| born + CLOCK_SLACK_MILLISECONDS >= at && born <= at.saturating_add(most);
        // An editor saves a file by making a new one, so a file may be much younger than its note.
        let most = if entry.kind == EntryKind::File { SAVED_WITHIN_MILLISECONDS } else { NAMED_WITHIN_MILLISECONDS };
        named().any(|at| is_within(at, most)) || made_up().any(|(_, at)| is_within(*at, MKTEMP_WITHIN_MILLISECONDS))
    }

    /// Whether the pane made this path or a folder around it.
    pub fn owns(&self, disk: &Disk, path: &str) -> bool {
        !self.is_filled(path) && ancestors(path).any(|folder| self.has_made(disk, folder))
    }

    fn is_filled(&self, path: &str) -> bool {
        self.filled.iter().any(|(filled, _)| below(filled, path).or(below(path, filled)).is_some())
    }
}

fn note(notes: &mut VecDeque<(String, u64)>, text: &str, now: u64) {
    let is_repeated = notes.back().is_some_and(|(last, at)| last == text && *at == now);
    if text.len() <= MAX_NOTED_BYTES && !is_repeated {
        if notes.len() == MAX_NOTES {
            notes.pop_front();
        }
        notes.push_back((text.to_owned(), now));
    }
}

/// The path's ancestor that lies directly in a temporary folder. The home folder and the project have none.
pub fn temporary_top<'p>(line: &Line, path: &'p str) -> Option<&'p str> {
    let place = &line.place;
    let holds_ours =
        |folder: &str| place.projects.iter().chain([&place.home]).any(|ours| below(ours, folder).is_some());
    let chosen = line.disk.variables().get("TMPDIR").filter(|folder| folder.starts_with('/'));
    let chosen = chosen.and_then(|folder| line.disk.resolve(folder)).filter(|folder| !holds_ours(folder));
    let is_temporary = |folder: &str| TEMPORARY_FOLDERS.contains(&folder) || chosen.as_deref() == Some(folder);
    let top = ancestors(path).find(|folder| is_temporary(parent(folder)))?;
    let is_in_home = below(path, &place.home).is_some() && below(parent(top), &place.home).is_none();
    (!is_in_home && !holds_ours(path) && !place.is_in_project(path) && !is_temporary(path)).then_some(top)
}

/// Whether a path in a temporary folder can be deleted with nothing of anyone else's lost.
pub fn is_scratch(line: &Line, path: &str) -> bool {
    let Some(top) = temporary_top(line, path) else { return false };
    let is_beside_project = line.place.projects.iter().any(|project| parent(project) == parent(top));
    let is_nobodys = match line.disk.stat(top) {
        Some(None) => !is_beside_project,
        Some(Some(entry)) => entry.kind == EntryKind::File,
        None => false,
    };
    is_nobodys && !line.scratch.is_filled(path) || line.scratch.owns(line.disk, path)
}
