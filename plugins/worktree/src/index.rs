//! Compares working files with any content, through an index that is not the checkout's own.

use std::collections::BTreeMap;

use lockpane_sdk::Result;

use crate::git::{self, Git};
use crate::lock_files;

/// Given to one run of git, well under the host's limit on unread input.
const BATCH_BYTES: usize = 2 << 20;

const SUBMODULE_MODE: &[u8] = b"160000";
const LINK_MODE: &[u8] = b"120000";

/// A path with the content that a tree or an index gives it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry<'a> {
    /// All zeros if the path is absent.
    pub mode: &'a [u8],
    pub object: &'a [u8],
    pub path: &'a [u8],
}

impl<'a> Entry<'a> {
    /// From a record of `git ls-files --stage`.
    pub fn parse(record: &'a [u8]) -> Option<Self> {
        let tab = record.iter().position(|&byte| byte == b'\t')?;
        let mut fields = record[..tab].split(|&byte| byte == b' ');
        Some(Self { mode: fields.next()?, object: fields.next()?, path: &record[tab + 1..] })
    }

    /// The old and the new side, from the two records that a raw diff gives for a path.
    pub fn parse_change(header: &'a [u8], path: &'a [u8]) -> Option<[Self; 2]> {
        let mut fields = header.strip_prefix(b":")?.split(|&byte| byte == b' ');
        let (old, new) = (fields.next()?, fields.next()?);
        Some([Self { mode: old, object: fields.next()?, path }, Self { mode: new, object: fields.next()?, path }])
    }

    pub fn is_absent(&self) -> bool {
        self.mode.iter().all(|&digit| digit == b'0')
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE_MODE
    }

    pub fn is_link(&self) -> bool {
        self.mode == LINK_MODE
    }
}

/// How a working file compares with an entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Same,
    Different,
    Missing,
}

/// Points git at the index that this session keeps in `git_folder` for one purpose.
pub async fn spare<'a>(git: &Git<'a>, git_folder: &str, purpose: &str) -> Result<Git<'a>> {
    Ok(git.clone().env("GIT_INDEX_FILE", &spare_path(git_folder, purpose).await?))
}

/// The same, emptied. Only one task at a time may use an index.
pub async fn empty_spare<'a>(git: &Git<'a>, git_folder: &str, purpose: &str) -> Result<Git<'a>> {
    let git = spare(git, git_folder, purpose).await?;
    if git.ask(&["read-tree", "--empty"]).await?.is_none() {
        // Nobody else uses this index, so a lock on it is that of a git that was killed.
        lock_files::delete(&format!("{}.lock", spare_path(git_folder, purpose).await?)).await?;
        git.ok(&["read-tree", "--empty"]).await?;
    }
    Ok(git)
}

async fn spare_path(git_folder: &str, purpose: &str) -> Result<String> {
    Ok(format!("{git_folder}/lockpane-{purpose}.{}", git::session().await?))
}

/// Puts the entries in git's index, or takes out those that are absent.
pub async fn enter(git: &Git<'_>, entries: impl IntoIterator<Item = Entry<'_>>) -> Result {
    let (mut entries, mut batch) = (entries.into_iter().peekable(), Vec::new());
    while let Some(Entry { mode, object, path }) = entries.next() {
        batch.extend([mode, b" ", object, b"\t", path, b"\0"].concat());
        if batch.len() > BATCH_BYTES || entries.peek().is_none() {
            git.ok_on(&["update-index", "-z", "--index-info"], &batch).await?;
            batch.clear();
        }
    }
    Ok(())
}

/// What the checkout that `git` runs in holds for each entry. One that is absent counts as the same.
pub async fn compare(git: &Git<'_>, git_folder: &str, purpose: &str, entries: &[Entry<'_>]) -> Result<Vec<Found>> {
    let mut found = vec![Found::Same; entries.len()];
    if entries.is_empty() {
        return Ok(found);
    }
    // With this setting git would take every file to be unchanged.
    let git = empty_spare(git, git_folder, purpose).await?.config("core.ignoreStat", "false");
    enter(&git, entries.iter().copied().filter(|entry| !entry.is_absent())).await?;
    git.ok(&["update-index", "-q", "--refresh"]).await?;
    let places: BTreeMap<&[u8], usize> = entries.iter().enumerate().map(|(place, entry)| (entry.path, place)).collect();
    let mut letter = None;
    let note = |record: &[u8]| match (letter.take(), places.get(record)) {
        (None, _) => letter = record.first().copied(),
        (Some(b'D'), Some(&place)) => found[place] = Found::Missing,
        (Some(_), Some(&place)) => found[place] = Found::Different,
        (Some(_), None) => {}
    };
    git.each(&["diff-files", "-z", "--name-status"], note).await?;
    Ok(found)
}
