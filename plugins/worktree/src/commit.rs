//! Commits all of a worktree's work but its secrets, in its submodules first.
//!
//! Invariant: until the worktree's own branch has moved, a failure or a crash puts every index and submodule back.
//! Only `git add` and `git commit`, which the gate judges for the caller, run anything that the repository names.

use std::collections::{BTreeMap, BTreeSet};

use lockpane_sdk::{Caller, Error, Result};
use serde::{Deserialize, Serialize};

use crate::git::{self, Git};
use crate::index::{self, Entry};
use crate::journal::{Journal, Operation};
use crate::names::{Names, joined};
use crate::review::plain;
use crate::secrets::{self, Sign};
use crate::status::{self, Kind};
use crate::submodules::{self, Part};
use crate::tree::Tree;
use crate::{finish, rows, turns};

/// How much of a file's new lines is searched at once.
const PIECE_BYTES: usize = 32 << 10;

/// The worktree comes first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress(Vec<Before>);

/// One checkout as the command found it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Before {
    folder: String,
    head: String,
    /// The tree that its index held.
    index: String,
    /// The tree that the command has staged since.
    staged: Option<String>,
}

impl Progress {
    pub fn folders(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|before| &before.folder)
    }
}

pub struct Committed {
    pub commit: String,
    pub left_out: Vec<String>,
}

/// `None` if nothing was left out.
pub fn in_words(left_out: &[String]) -> Option<String> {
    let (repositories, files): (Vec<_>, Vec<_>) = left_out.iter().partition(|path| path.ends_with('/'));
    let sentences = [
        (files, "what looks secret", "`lockpane worktree commit --include PATH` commits one"),
        (repositories, "nested repositories", "`git submodule add` makes one part of the project"),
    ];
    let sentences = sentences.iter().filter(|(paths, ..)| !paths.is_empty());
    let sentences =
        sentences.map(|(paths, what, cure)| format!("left out {what}: {}; {cure}", Names::from_iter(paths)));
    sentences.reduce(|first, second| format!("{first}\n{second}"))
}

/// `included` are paths in the worktree to commit even if they look secret.
pub async fn commit(tree: &Tree, message: &str, included: &[String], caller: &Caller) -> Result<Committed> {
    let _turn = turns::take(&tree.path).await;
    git::check_nested(&tree.path).await?;
    let (mut commit, mut progress, mut parts) =
        (Commit { included, caller, left_out: Vec::new() }, Vec::new(), Vec::new());
    for part in submodules::parts(tree).await? {
        let (before, unwanted) = commit.survey(tree, &part).await?;
        progress.push(before);
        parts.push((part, unwanted));
    }
    let mut progress = Progress(progress);
    let journal = Journal::begin(tree, Operation::Commit(progress.clone())).await?;
    let committed = async {
        for (place, (part, unwanted)) in parts.iter().enumerate().rev() {
            let staged = commit.stage(tree, part, unwanted).await?;
            progress.0[place].staged = Some(staged.clone());
            journal.note(tree, Operation::Commit(progress.clone()))?;
            let git = Git::looking(&part.folder);
            if git.resolve("HEAD^{tree}").await? != Some(staged) || git.resolve("MERGE_HEAD").await?.is_some() {
                let git = journal.mark(Git::changing(&part.folder, Some(caller)).confining(&tree.path).await?);
                git.ok_on(&["commit", "--quiet", "--file=-"], message.as_bytes()).await?;
            } else if place == 0 {
                let besides = in_words(&commit.left_out).map(|words| format!("\n{words}")).unwrap_or_default();
                return Err(Error::Failed(format!("{} has nothing to commit{besides}", tree.branch)));
            }
        }
        Ok(())
    };
    let committed = committed.await;
    let mut left_out = commit.left_out;
    left_out.sort();
    // Those that their names give away need not be remembered.
    let remembered = left_out.iter().filter(|path| !secrets::is_named_for_secrets(path)).cloned().collect();
    tree.update(|tree| tree.left_out = remembered)?;
    if let Err(error) = &committed {
        let undone = journal.clear_locks().await.and(recover(&progress, true).await);
        undone.map_err(|trouble| Error::Failed(format!("{error}\nwhat was staged is still staged: {trouble}")))?;
    }
    journal.end().and(committed)?;
    rows::refresh(tree)?;
    Ok(Committed { commit: Git::looking(&tree.path).ok(&["rev-parse", "HEAD"]).await?, left_out })
}

struct Commit<'a> {
    included: &'a [String],
    caller: &'a Caller,
    left_out: Vec<String>,
}

impl Commit<'_> {
    /// Changes nothing. With how the checkout stands come the untracked paths that must not even be staged.
    async fn survey(&mut self, tree: &Tree, part: &Part) -> Result<(Before, Vec<Vec<u8>>)> {
        let (mut has_conflicts, mut unwanted) = (false, Vec::new());
        let note = |path: &[u8], kind| {
            has_conflicts |= kind == Kind::Conflicted;
            let name = joined(&part.prefix, path);
            let is_secret = kind == Kind::Untracked && secrets::is_named_for_secrets(&name) && !self.includes(&name);
            if is_secret || kind == Kind::Repository {
                unwanted.push(path.to_vec());
                self.left_out.push(name);
            }
        };
        let git = Git::looking_at_files(&part.folder).await?;
        let head = status::each(&git, note).await?;
        if part.prefix.is_empty() {
            finish::check_branch(tree, &head)?;
        }
        if has_conflicts {
            let advice = "resolve them and `git add` the files first";
            return Err(Error::Failed(format!("{} has conflicts; {advice}", plain(&part.folder))));
        }
        let index = git.ok(&["write-tree"]).await?;
        Ok((Before { folder: part.folder.clone(), head: head.commit, index, staged: None }, unwanted))
    }

    fn includes(&self, path: &str) -> bool {
        let names = |given: &str| given == path || given == plain(path) || path.starts_with(&format!("{given}/"));
        self.included.iter().any(|given| names(given.trim_start_matches("./").trim_end_matches('/')))
    }

    /// Returns the tree that is to be committed.
    async fn stage(&mut self, tree: &Tree, part: &Part, unwanted: &[Vec<u8>]) -> Result<String> {
        let mut pathspecs = b".".to_vec();
        unwanted.iter().for_each(|path| pathspecs.extend([b"\0:(exclude,literal)", &path[..]].concat()));
        let add = ["add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul"];
        Git::changing(&part.folder, Some(self.caller)).confining(&tree.path).await?.ok_on(&add, &pathspecs).await?;
        let mut secret = staged_secrets(&Git::looking(&part.folder)).await?;
        secret.retain(|path, _| !self.includes(&joined(&part.prefix, path)));
        self.left_out.extend(secret.keys().map(|path| joined(&part.prefix, path)));
        let git = Git::looking_at_files(&part.folder).await?;
        let committed = secret.iter().filter_map(|(path, header)| Some(Entry::parse_change(header, path)?[0]));
        index::enter(&git, committed).await?;
        git.ok(&["write-tree"]).await
    }
}

/// The staged files that would bring a secret into the repository, each with its header in a raw diff.
async fn staged_secrets(git: &Git<'_>) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let diff = ["diff-index", "--cached", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules"];
    let signs = signs_in_patch(git, &[&diff[..], &["--no-color", "--unified=0", "HEAD", "--"]].concat()).await?;
    let (mut found, mut deleted, mut place) = (BTreeMap::new(), BTreeSet::new(), 0);
    let judge = |header: &[u8], [old, new]: [Entry; 2]| {
        place += 1;
        let name = String::from_utf8_lossy(new.path);
        if new.is_absent() {
            deleted.insert(old.object.to_vec());
        } else if old.is_absent() && !new.is_link() && secrets::is_named_for_secrets(&name)
            || signs.get(&place).is_some_and(|sign| sign.counts_in(&name))
        {
            found.insert(new.path.to_vec(), header.to_vec());
        }
    };
    each_change(git, &[&diff[..], &["-z", "HEAD", "--"]].concat(), judge).await?;
    // A file that has only been moved is in the repository already.
    found
        .retain(|path, header| Entry::parse_change(header, path).is_some_and(|[_, new]| !deleted.contains(new.object)));
    // So is whatever a merge brings in, and leaving that out would undo it on the other branch.
    if git.resolve("MERGE_HEAD").await?.is_some() {
        let mut ours = BTreeMap::new();
        let note = |_: &[u8], [theirs, _]: [Entry; 2]| {
            ours.extend(theirs.is_absent().then(|| found.remove_entry(theirs.path)).flatten());
        };
        each_change(git, &[&diff[..], &["-z", "MERGE_HEAD", "--"]].concat(), note).await?;
        found = ours;
    }
    Ok(found)
}

async fn each_change(git: &Git<'_>, args: &[&str], mut take: impl FnMut(&[u8], [Entry; 2])) -> Result {
    let mut pending: Option<Vec<u8>> = None;
    let pair = |record: &[u8]| match pending.take() {
        None => pending = Some(record.to_vec()),
        Some(header) => Entry::parse_change(&header, record).into_iter().for_each(|sides| take(&header, sides)),
    };
    git.each(args, pair).await
}

/// What the added lines of each file show, by the file's place in the patch, counted from 1.
async fn signs_in_patch(git: &Git<'_>, args: &[&str]) -> Result<BTreeMap<usize, Sign>> {
    let (mut signs, mut place, mut header, mut added) = (BTreeMap::new(), 0, Vec::new(), String::new());
    let mut search = |place: usize, added: &mut String| {
        let sign = if added.is_empty() { Sign::None } else { Sign::of(&std::mem::take(added)) };
        if sign > signs.get(&place).copied().unwrap_or(Sign::None) {
            signs.insert(place, sign);
        }
    };
    let mut is_in_hunk = false;
    let read = |line: &[u8]| {
        if line.starts_with(b"diff --git ") {
            search(place, &mut added);
            // A file that has become a link is given twice.
            place += usize::from(line != header);
            (header, is_in_hunk) = (line.to_vec(), false);
        } else if line.starts_with(b"@@ ") {
            is_in_hunk = true;
        } else if is_in_hunk && !line.starts_with(b"-") {
            added.extend([&String::from_utf8_lossy(line.strip_prefix(b"+").unwrap_or(line)), "\n"]);
            if added.len() > PIECE_BYTES {
                search(place, &mut added);
            }
        }
    };
    git.each_ended_by(b'\n', args, read).await?;
    search(place, &mut added);
    Ok(signs)
}

/// Puts everything back, unless the commit was made. If this is not recent, what has been staged since is left alone.
pub async fn recover(Progress(checkouts): &Progress, is_recent: bool) -> Result<String> {
    for (place, before) in checkouts.iter().enumerate() {
        if !git::is_folder(&before.folder).await? {
            continue;
        }
        let git = Git::looking_at_files(&before.folder).await?;
        let head = git.ok(&["rev-parse", "HEAD"]).await?;
        if head != before.head && place == 0 {
            return Ok("the commit was made".into());
        }
        let index = git.ok(&["write-tree"]).await?;
        if !is_recent && before.staged.as_ref().is_some_and(|staged| *staged != index) {
            continue;
        }
        if head != before.head {
            if before.staged.is_none() || git.resolve("HEAD^").await?.as_ref() != Some(&before.head) {
                continue;
            }
            git.ok(&["update-ref", "HEAD", &before.head, &head]).await?;
        }
        if index != before.index {
            git.ok(&["read-tree", "-m", "-i", "--no-recurse-submodules", &before.index]).await?;
        }
    }
    Ok("has been undone; run it again".into())
}
