//! Takes a worktree's work further: a commit, a merge or a pull request.
//!
//! Invariant: what is merged or pushed is the commit that `ready` saw, whatever the agent does after that.

use lockpane_sdk::{Caller, Error, Result};

use crate::changes::{Status, counted};
use crate::forge::{self, Pull};
use crate::git::{Git, full_name};
use crate::tree::Tree;
use crate::{rows, task};

/// All of a worktree's work, committed.
pub struct Ready {
    pub commit: String,
    count: u64,
}

impl Ready {
    /// For the person to say yes to.
    pub fn in_words(&self, tree: &Tree) -> String {
        format!("{} ({}, up to {:.10})", tree.branch, counted(self.count, "commit"), self.commit)
    }
}

pub async fn ready(tree: &Tree) -> Result<Ready> {
    let (status, Tree { branch, base, .. }) = (status_on_branch(tree).await?, tree);
    if status.uncommitted() > 0 {
        let files = counted(status.uncommitted(), "uncommitted file");
        return Err(Error::Failed(format!("{branch} has {files}; commit first")));
    }
    match Git::looking(&tree.path).count_commits(&[&status.commit, &format!("^{}", full_name(base))]).await? {
        0 => Err(Error::Failed(format!("{branch} has no commit that {base} lacks"))),
        count => Ok(Ready { commit: status.commit, count }),
    }
}

/// Commits everything, new files included, and returns the commit.
pub async fn commit(tree: &Tree, message: &str, caller: &Caller) -> Result<String> {
    if status_on_branch(tree).await?.uncommitted() == 0 {
        return Err(Error::Failed(format!("{} has nothing to commit", tree.branch)));
    }
    if !Git::looking(&tree.path).ok(&["ls-files", "--unmerged"]).await?.is_empty() {
        return Err(Error::Failed(format!(
            "{} has conflicts; resolve them and `git add` the files first",
            tree.branch
        )));
    }
    let git = Git::changing(&tree.path, Some(caller));
    git.ok(&["add", "--all"]).await?;
    git.ok_on(&["commit", "--quiet", "--file=-"], message.as_bytes()).await?;
    rows::refresh(tree)?;
    Git::looking(&tree.path).ok(&["rev-parse", "HEAD"]).await
}

/// Merges where the base is checked out, and returns the base's new commit. A conflict is undone.
pub async fn merge(tree: &Tree, ready: &Ready, caller: &Caller) -> Result<String> {
    let Tree { branch, base, .. } = tree;
    let _turn = task::lock(&tree.repository).await;
    let checkouts = Git::looking(&tree.path).checkouts().await?;
    let home = checkouts.into_iter().find(|checkout| checkout.branch.as_ref() == Some(base));
    let home =
        home.ok_or_else(|| Error::Failed(format!("{base} is not checked out anywhere; switch to it first")))?.path;
    let looking = Git::looking(&home);
    let is_merging =
        async || Ok::<_, Error>(looking.ask(&["rev-parse", "--quiet", "--verify", "MERGE_HEAD"]).await?.is_some());
    if is_merging().await? {
        return Err(Error::Failed(format!("another merge is under way in {home}; finish or abort it first")));
    }
    let message = format!("--message=Merge branch '{branch}'");
    let args = ["merge", "--no-edit", "--no-autostash", "--no-overwrite-ignore", &message, &ready.commit];
    let merged = Git::changing(&home, Some(caller)).run(&args).await?;
    if merged.status != 0 {
        let mut why = merged.complaint();
        if is_merging().await? {
            Git::changing(&home, None).ok(&["merge", "--abort"]).await?;
            let said = merged.text();
            let conflicts: Vec<&str> = said.lines().filter(|line| line.starts_with("CONFLICT")).collect();
            if !conflicts.is_empty() {
                why = format!("{}\nmerge {base} into {branch} and resolve that there first", conflicts.join("\n"));
            }
        }
        return Err(Error::Failed(format!("{branch} was not merged, and {base} is as it was: {why}")));
    }
    rows::refresh_all()?;
    looking.ok(&["rev-parse", "HEAD"]).await
}

/// The remote that git would push the branch to.
pub async fn remote_of(tree: &Tree) -> Result<String> {
    let git = Git::looking(&tree.path);
    let remotes = git.ok(&["remote"]).await?;
    let mut wanted = Vec::new();
    for key in
        [&format!("branch.{}.pushRemote", tree.branch), "remote.pushDefault", &format!("branch.{}.remote", tree.base)]
    {
        wanted.extend(git.ask(&["config", "--get", key]).await?);
    }
    let mut choices = wanted.iter().map(String::as_str).chain(["origin"]).chain(remotes.lines());
    let found = choices.find(|wanted| remotes.lines().any(|remote| remote == *wanted));
    found
        .map(String::from)
        .ok_or_else(|| Error::Failed("the repository has no remote; add one with `git remote add`".into()))
}

/// Pushes, opens a pull request unless one is open, and returns its address.
pub async fn propose(
    tree: &Tree,
    ready: &Ready,
    remote: &str,
    (title, draft): (Option<&str>, bool),
    caller: &Caller,
) -> Result<String> {
    let refspec = format!("{}:{}", ready.commit, full_name(&tree.branch));
    Git::changing(&tree.path, Some(caller)).ok(&["push", "--quiet", "--", remote, &refspec]).await?;
    let url = match forge::pull_of(tree, true).await? {
        Pull::Open { url, .. } => Ok(url),
        _ => forge::create(tree, title, draft, caller).await.inspect(|_| forge::forget(tree)),
    };
    rows::refresh(tree).and(url)
}

async fn status_on_branch(tree: &Tree) -> Result<Status> {
    let status = Status::of(&Git::looking_at_files(&tree.path).await?).await?;
    match status.head == tree.branch {
        true => Ok(status),
        false => Err(Error::Failed(format!("{} is on {}; switch it back to {}", tree.path, status.head, tree.branch))),
    }
}
