//! Adds a confined pane's objects to the real repository.
//!
//! Invariant: objects are checked, and only ever added.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

use super::run::Git;
use super::{BRANCHES, DETACHED, Offer, TAGS};

/// Each costs a few runs of git.
const MAX_OFFERED_REFS: usize = 1000;

/// Once this has succeeded, the offer's names are those of branches, and its commits are whole.
pub fn take(git: &Git, Offer { head, changes, stashes, tags, .. }: &Offer, mut pack: File) -> Result<()> {
    ensure!(
        changes.len() + stashes.len() + tags.len() <= MAX_OFFERED_REFS,
        "more than {MAX_OFFERED_REFS} branches and tags have changed"
    );
    let is_name =
        |name: &String| name.starts_with(BRANCHES) && !name.contains(|c: char| c.is_ascii_whitespace() || c == '\0');
    let mut names = changes.iter().map(|change| &change.name).filter(|name| *name != DETACHED).chain(head);
    let tips = Vec::from_iter(changes.iter().map(|it| &*it.to).chain(stashes.iter().map(|(commit, _)| &**commit)));
    let is_id =
        |id: &&str| [40, 64].contains(&id.len()) && id.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
    ensure!(names.all(is_name) && tips.iter().all(is_id), "that is no branch, or no commit");
    let is_tag = |(name, object): &(String, String)| {
        name.strip_prefix(TAGS).is_some_and(|short| is_name(&format!("{BRANCHES}{short}"))) && is_id(&&**object)
    };
    ensure!(tags.iter().all(is_tag), "that is no tag");
    if !tips.is_empty() || !tags.is_empty() {
        let unpacked = git.run_with(&["unpack-objects", "-q", "--strict"], pack.try_clone()?, Stdio::null());
        // In a partial clone, what the pane has fetched refers to files that nobody here has.
        if unpacked.is_err() && git.run(&["config", "--get-regexp", r"^remote\..*\.promisor$", "true"]).is_ok() {
            pack.rewind()?;
            git.run_with(&["index-pack", "--stdin", "--promisor", "--fsck-objects"], pack, Stdio::null())?;
        } else {
            unpacked?;
        }
        let list: String = tips
            .iter()
            .map(|tip| format!("{tip}^{{commit}}\n"))
            .chain(tags.iter().map(|(_, object)| format!("{object}\n")))
            .collect();
        let whole = ["rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin", "--not", "--all"];
        git.feed(&whole, list.as_bytes())?;
    }
    Ok(())
}

/// The file is named by its digest, so it can take the place of no other.
pub fn store_large_file(common: &Path, mut file: File) -> Result<()> {
    let store = common.join("lfs");
    fs::create_dir_all(store.join("tmp"))?;
    let (mut copy, mut digest) = (tempfile::NamedTempFile::new_in(store.join("tmp"))?, Sha256::new());
    io::copy(&mut file, &mut copy).and_then(|_| copy.rewind()).and_then(|()| io::copy(&mut copy, &mut digest))?;
    let name = format!("{:x}", digest.finalize());
    let folder = store.join("objects").join(&name[..2]).join(&name[2..4]);
    fs::create_dir_all(&folder)?;
    if !folder.join(&name).exists() {
        copy.persist(folder.join(name))?;
    }
    Ok(())
}
