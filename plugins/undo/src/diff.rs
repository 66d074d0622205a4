//! Shows changes as git would.

use lockpane_sdk::snapshots::{self, Change, Version, VersionKind};
use lockpane_sdk::{Error, Result};

use crate::selection::{Part, Selection};
use crate::words::shown_path;

/// What an agent did to one path, with nobody else's change in between.
pub struct FileChange<'a> {
    pub project: &'a str,
    pub path: &'a [u8],
    pub before: Option<Version>,
    pub after: Option<Version>,
    pub is_shared: bool,
}

/// A change as text.
pub struct Patch {
    pub header: String,
    /// It is empty if there are no lines to show.
    pub hunks: String,
}

impl Patch {
    /// How many lines are added, and how many removed.
    pub fn counts(&self) -> (usize, usize) {
        let count = |sign| self.hunks.lines().filter(|line| line.starts_with(sign)).count();
        (count('+'), count('-'))
    }
}

fn kind(version: Option<Version>) -> Option<VersionKind> {
    version.map(|version| version.kind)
}

/// A folder that came or went with files in it is left out, as git leaves it out.
pub fn file_changes(selection: &Selection) -> Vec<FileChange<'_>> {
    let follows = |a: &Part, b: &Part| a.change.after == b.change.before && a.is_shared == b.is_shared;
    let changes = selection.by_path().flat_map(|parts| parts.chunk_by(follows)).map(|run| {
        let Part { project, is_shared, change: Change { path, before, .. }, .. } = &run[0];
        FileChange { project, path, before: *before, after: run[run.len() - 1].change.after, is_shared: *is_shared }
    });
    let has_parts_under = |change: &FileChange| {
        let folder = [change.path, b"/"].concat();
        let first = selection.parts.partition_point(|it| (&*it.project, &it.change.path) < (change.project, &folder));
        selection
            .parts
            .get(first)
            .is_some_and(|it| &*it.project == change.project && it.change.path.starts_with(&folder))
    };
    let is_implied =
        |it: &FileChange| it.is_folder() && it.before.is_some() != it.after.is_some() && has_parts_under(it);
    changes
        .filter(|it| (it.before != it.after || kind(it.after) == Some(VersionKind::Unsaved)) && !is_implied(it))
        .collect()
}

impl FileChange<'_> {
    pub fn is_folder(&self) -> bool {
        [self.before, self.after]
            .into_iter()
            .flatten()
            .all(|it| matches!(it.kind, VersionKind::Folder | VersionKind::Remade))
    }

    pub fn is_saved(&self) -> bool {
        [self.before, self.after]
            .into_iter()
            .flatten()
            .all(|it| !matches!(it.kind, VersionKind::Unsaved | VersionKind::Remade))
    }

    pub fn status(&self) -> &'static str {
        match (self.before, self.after) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "modified",
        }
    }

    pub fn name(&self) -> String {
        shown_path(&[self.path, if self.is_folder() { b"/" } else { b"" }].concat())
    }

    pub async fn patch(&self) -> Result<Patch> {
        let [old, new] = [b"a/", b"b/"].map(|side| shown_path(&[side, self.path].concat()));
        let shared = if self.is_shared { "# shared: another may have changed this meanwhile\n" } else { "" };
        if !self.is_saved() || self.is_folder() {
            let about = match (self.before, self.after) {
                _ if !self.is_saved() => ", and not saved".into(),
                (Some(before), Some(after)) => format!(": mode {:o} to {:o}", before.mode, after.mode),
                _ => String::new(),
            };
            return Ok(Patch {
                header: format!("{shared}# {} {}{about}\n", self.name(), self.status()),
                hunks: String::new(),
            });
        }
        let [before, after] = [self.before, self.after].map(|it| it.filter(|it| it.kind != VersionKind::Folder));
        let mode = |it: Version| {
            if it.kind == VersionKind::Link { "120000".into() } else { format!("{:o}", 0o100_000 | it.mode) }
        };
        let mut header = format!("{shared}diff --git {old} {new}\n");
        match (before.map(mode), after.map(mode)) {
            (None, Some(mode)) => header += &format!("new file mode {mode}\n"),
            (Some(mode), None) => header += &format!("deleted file mode {mode}\n"),
            (Some(old), Some(new)) if old != new => header += &format!("old mode {old}\nnew mode {new}\n"),
            _ => {}
        }
        let [from, to] = [before, after].map(|version| version.map_or(0, |it| it.content));
        let [old, new] = [(before, old), (after, new)].map(|(it, name)| it.map_or("/dev/null".into(), |_| name));
        let hunks = match if from == to { Ok(String::new()) } else { snapshots::diff(from, to).await } {
            Ok(hunks) => hunks,
            Err(Error::Invalid(_)) => {
                return Ok(Patch {
                    header: format!("{header}Binary files {old} and {new} differ\n"),
                    hunks: String::new(),
                });
            }
            Err(Error::Limit(why)) => {
                return Ok(Patch { header: format!("{header}# not shown: {why}\n"), hunks: String::new() });
            }
            Err(error) => return Err(error),
        };
        if !hunks.is_empty() {
            header += &format!("--- {old}\n+++ {new}\n");
        }
        Ok(Patch { header, hunks })
    }
}
