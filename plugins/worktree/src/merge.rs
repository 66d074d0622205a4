//! Merges a worktree's branch where its base is checked out.
//!
//! Invariant: git is started only when no path that the merge writes holds anything but what the base has committed.
//! So wherever it is stopped, each of those paths can be put back, and no other has been touched.

use std::collections::BTreeSet;

use lockpane_sdk::{Caller, Error, Result};
use serde::{Deserialize, Serialize};

use crate::finish::Ready;
use crate::git::{self, Git};
use crate::index::{self, Entry, Found};
use crate::journal::{Journal, Operation};
use crate::names::{Names, joined};
use crate::tree::Tree;
use crate::{rows, submodules, turns};

/// The list of the paths that a merge writes is held whole. This is room for about 100,000.
const MAX_LIST_BYTES: usize = 16 << 20;

/// Git writes only a few files at once, so no more than these can be half written.
const MAX_HALF_WRITTEN: usize = 32;

const INDEX: &str = "merge";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Where the base is checked out.
    pub home: String,
    /// The base's commit, the commit that is merged into it, and the tree that this gives.
    before: String,
    theirs: String,
    result: String,
}

/// Returns the base's new commit.
pub async fn merge(tree: &Tree, ready: &Ready, caller: &Caller) -> Result<String> {
    let Tree { branch, base, .. } = tree;
    let _turns = (turns::take(&tree.path).await, turns::take(&tree.repository).await);
    let refusal = |why: Error| match why {
        Error::Denied(_) => why,
        why => Error::Failed(format!("{branch} was not merged, and {base} is as it was: {why}")),
    };
    let progress = plan(tree, &ready.commit).await.map_err(refusal)?;
    // The base is about to name these commits, so they must outlast the worktree.
    submodules::keep_commits(tree).await.map_err(refusal)?;
    let git = Git::changing(&progress.home, Some(caller)).confining(&tree.path).await.map_err(refusal)?;
    let journal = Journal::begin(tree, Operation::Merge(progress.clone())).await?;
    let message = format!("--message=Merge branch '{branch}'");
    let options = ["--quiet", "--commit", "--no-squash", "--no-edit", "--no-autostash", "--no-overwrite-ignore"];
    let args = [&["merge"], &options[..], &[&message, &ready.commit]].concat();
    if let Err(error) = journal.mark(git).ok(&args).await {
        let undone = journal.clear_locks().await.and(progress.undo(tree).await);
        match undone.map_err(|trouble| Error::Failed(format!("{error}\nthe merge could not be undone: {trouble}")))? {
            Ending::Merged => {}
            Ending::Undone(edited) if edited.count() == 0 => return journal.end().and(Err(refusal(error))),
            ending => {
                return journal.end().and(Err(Error::Failed(format!("{error}\nthe merge {}", ending.in_words()))));
            }
        }
    }
    journal.end()?;
    rows::refresh_all()?;
    Git::looking(&progress.home).ok(&["rev-parse", "HEAD"]).await
}

pub async fn recover(tree: &Tree, progress: &Progress) -> Result<String> {
    let _turn = turns::take(&tree.repository).await;
    Ok(progress.undo(tree).await?.in_words())
}

/// Works the merge out without touching the checkout, and refuses one that could not go through.
async fn plan(tree: &Tree, theirs: &str) -> Result<Progress> {
    let Tree { branch, base, .. } = tree;
    let checkouts = Git::looking(&tree.path).checkouts().await?;
    let home = checkouts.into_iter().find(|checkout| checkout.branch.as_ref() == Some(base));
    let home =
        home.ok_or_else(|| Error::Failed(format!("{base} is not checked out anywhere; switch to it first")))?.path;
    crate::git::check_nested(&tree.path).await.and(crate::git::check_nested(&home).await)?;
    let git = Git::changing(&home, None).confining(&tree.path).await?;
    for (head, what) in [("MERGE_HEAD", "another merge"), ("CHERRY_PICK_HEAD", "a cherry-pick")] {
        if git.resolve(head).await?.is_some() {
            return Err(Error::Failed(format!("{what} is under way in {home}; finish or abort it first")));
        }
    }
    // This fails if the index has conflicts, or another git holds it.
    git.ok(&["write-tree"]).await?;
    let before = git.ok(&["rev-parse", "HEAD"]).await?;
    let merged = git.run(&["merge-tree", "--write-tree", "--name-only", &before, theirs]).await?;
    let said = merged.text();
    let conflicts: Vec<&str> = said.lines().filter(|line| line.starts_with("CONFLICT")).collect();
    match merged.status {
        0 => {}
        129 => return Err(Error::Failed("merging needs git 2.38 or newer".into())),
        _ if conflicts.is_empty() => return Err(Error::Failed(merged.complaint())),
        _ => {
            let conflicts = conflicts.join("\n");
            return Err(Error::Failed(format!("{conflicts}\nmerge {base} into {branch} and resolve that there first")));
        }
    }
    let result = said.lines().next().unwrap_or_default().to_owned();
    let progress = Progress { home, before, theirs: theirs.into(), result };
    match progress.in_the_way().await? {
        names if names.count() == 0 => Ok(progress),
        names => Err(Error::Failed(format!(
            "it would overwrite what is not committed in {}: {names}; commit, stash or move that first",
            progress.home
        ))),
    }
}

enum Ending {
    Merged,
    /// Somebody has taken the checkout further since.
    Overtaken,
    /// But for the files that somebody has edited since.
    Undone(Names),
}

impl Ending {
    fn in_words(&self) -> String {
        match self {
            Self::Merged => "the merge was made".into(),
            Self::Overtaken => "has been left as it is, since its base has moved on".into(),
            Self::Undone(edited) if edited.count() == 0 => "has been undone; run it again".into(),
            Self::Undone(edited) => format!("has been undone, but for files that were edited since: {edited}"),
        }
    }
}

impl Progress {
    /// The raw diff from the base to the result.
    async fn list(&self) -> Result<Vec<u8>> {
        let (mut list, mut is_whole) = (Vec::new(), true);
        let keep = |record: &[u8]| {
            is_whole &= list.len() + record.len() < MAX_LIST_BYTES;
            if is_whole {
                list.reserve_exact(if list.capacity() - list.len() > record.len() { 0 } else { 1 << 20 });
                list.extend(record.iter().chain(&[0]));
            }
        };
        Git::looking(&self.home).each(&["diff-tree", "-r", "-z", &self.before, &self.result], keep).await?;
        let limit = "it changes more than the limit of about 100,000 files; use `git merge`";
        if is_whole { Ok(list) } else { Err(Error::Limit(limit.into())) }
    }

    /// Git checks most of this too, but it overwrites ignored files, and it clears staged changes away to try.
    async fn in_the_way(&self) -> Result<Names> {
        let (git, list) = (Git::changing(&self.home, None).confining(&self.home).await?, self.list().await?);
        let written: BTreeSet<&[u8]> = changes(&list).map(|[_, new]| new.path).collect();
        let files: BTreeSet<&[u8]> =
            changes(&list).filter(|[_, new]| !new.is_absent()).map(|[_, new]| new.path).collect();
        let holds_written = |path: &[u8]| {
            let folder = [path.strip_suffix(b"/").unwrap_or(path), b"/"].concat();
            files.range(&folder[..]..).next().is_some_and(|next| next.starts_with(&folder))
        };
        let is_in_written = |path: &[u8]| (0..path.len()).any(|end| path[end] == b'/' && files.contains(&path[..end]));

        let mut found = BTreeSet::new();
        let is_forward = git.ask(&["merge-base", "--is-ancestor", &self.before, &self.theirs]).await?.is_some();
        let note = |path: &[u8]| found.extend((!is_forward || written.contains(path)).then(|| joined("", path)));
        git.each(&["diff-index", "--cached", "-z", "--name-only", "HEAD", "--"], note).await?;
        // Untracked folders can be huge, so they are opened only if the merge writes into one.
        for options in [&["--directory", "--no-empty-directory"][..], &[]] {
            let mut must_open = false;
            let note = |path: &[u8]| {
                if path.ends_with(b"/") && !options.is_empty() && holds_written(path) {
                    must_open = true;
                } else if written.contains(path) || is_in_written(path) || holds_written(path) {
                    found.insert(joined("", path));
                }
            };
            git.each(&[&["ls-files", "-z", "--modified", "--others"], options].concat(), note).await?;
            if !must_open {
                break;
            }
        }
        Ok(found.into_iter().collect())
    }

    /// Puts the checkout back as it was, unless the merge was made.
    async fn undo(&self, tree: &Tree) -> Result<Ending> {
        if !git::is_folder(&self.home).await? {
            return Ok(Ending::Overtaken);
        }
        let git = Git::changing(&self.home, None).confining(&tree.path).await?;
        let merging = git.resolve("MERGE_HEAD").await?;
        if merging.as_ref().is_some_and(|other| *other != self.theirs) {
            return Ok(Ending::Overtaken);
        }
        let ending = if git.ok(&["rev-parse", "HEAD"]).await? == self.before {
            // The repository's settings can make git merge otherwise than was worked out.
            if merging.is_some() && !git.ok(&["ls-files", "--unmerged"]).await?.is_empty() {
                git.ok(&["merge", "--abort"]).await?;
            }
            Ending::Undone(self.put_files_back(&git, &tree.repository).await?)
        } else if git.ask(&["merge-base", "--is-ancestor", &self.theirs, "HEAD"]).await?.is_some() {
            Ending::Merged
        } else {
            Ending::Overtaken
        };
        git.ok(&["merge", "--quit"]).await?;
        Ok(ending)
    }

    /// Returns the files that it left, since they hold what neither the base nor the merge wrote.
    async fn put_files_back(&self, git: &Git<'_>, git_folder: &str) -> Result<Names> {
        let list = self.list().await?;
        let (old, new): (Vec<Entry>, Vec<Entry>) = changes(&list).map(|[old, new]| (old, new)).unzip();
        let as_old = index::compare(git, git_folder, INDEX, &old).await?;
        let as_new = index::compare(git, git_folder, INDEX, &new).await?;
        // The places of the paths to put back, and of those among them that may be only half written.
        let (mut back, mut unknown) = (Vec::new(), Vec::new());
        for place in 0..old.len() {
            match (
                (!old[place].is_absent()).then_some(as_old[place]),
                (!new[place].is_absent()).then_some(as_new[place]),
            ) {
                (Some(Found::Same), _) | (None, Some(Found::Missing)) => {}
                (Some(Found::Missing), _) | (_, Some(Found::Same)) => back.push(place),
                _ => unknown.push(place),
            }
        }
        let spare = index::empty_spare(git, git_folder, INDEX).await?;
        index::enter(&spare, back.iter().filter(|&&place| as_new[place] == Found::Same).map(|&place| new[place]))
            .await?;
        let mut edited = Names::default();
        for (tried, place) in unknown.into_iter().enumerate() {
            if tried < MAX_HALF_WRITTEN && enter_if_half_written(&spare, new[place]).await? {
                back.push(place);
            } else {
                edited.add(&joined("", old[place].path));
            }
        }
        let now = spare.ok(&["write-tree"]).await?;
        let wanted = index::empty_spare(git, git_folder, "merge-base").await?;
        index::enter(&wanted, back.iter().map(|&place| old[place])).await?;
        let wanted = wanted.ok(&["write-tree"]).await?;
        // Going from the one tree to the other, git checks again that it overwrites nothing else.
        spare.ok(&["update-index", "-q", "--refresh"]).await?;
        spare.ok(&["read-tree", "-m", "-u", "--no-recurse-submodules", &now, &wanted]).await?;

        let is_staged = git.ask(&["diff-index", "--cached", "--quiet", &self.before, "--"]).await?.is_none();
        let unstage = ["read-tree", "-m", "-i", "--no-recurse-submodules", &self.result, &self.before];
        if is_staged && git.ask(&unstage).await?.is_none() {
            // A hook has staged something else for one of these paths.
            index::enter(git, old).await?;
        }
        Ok(edited)
    }
}

/// The old and new entry of each path that the merge writes. It leaves the files of a submodule alone.
fn changes(list: &[u8]) -> impl Iterator<Item = [Entry<'_>; 2]> {
    let mut records = list.split(|&byte| byte == 0);
    let all = std::iter::from_fn(move || Entry::parse_change(records.next()?, records.next()?));
    all.filter(|sides| !sides.iter().all(|side| side.is_submodule() || side.is_absent()))
}

/// Puts the working file in the spare index if it is only the start of `whole`.
async fn enter_if_half_written(spare: &Git<'_>, whole: Entry<'_>) -> Result<bool> {
    let Some(path) = str::from_utf8(whole.path).ok().filter(|_| !whole.is_absent()) else { return Ok(false) };
    let Some(object) = spare.ask(&["hash-object", "-w", "--", path]).await? else { return Ok(false) };
    let part = spare.digest(&["cat-file", "blob", &object], u64::MAX).await?;
    let is_start = spare.digest(&["cat-file", "blob", &String::from_utf8_lossy(whole.object)], part.0).await? == part;
    if is_start {
        spare.ok(&["update-index", "--add", "--", path]).await?;
    }
    Ok(is_start)
}
