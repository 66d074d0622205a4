//! Finds the commit that holds all of a worktree's work, and takes it to a pull request.
//!
//! Invariant: what is merged or pushed is the commit that `ready` saw, whatever the agent does after that.

use lockpane_sdk::{Caller, Error, Result};

use crate::forge::{self, Pull};
use crate::git::{Git, full_name};
use crate::names::{Names, counted, joined};
use crate::status::{self, Head, Kind};
use crate::tree::Tree;
use crate::{remotes, rows, secrets, submodules};

/// All of a worktree's work, committed.
pub struct Ready {
    pub commit: String,
    count: u64,
    /// What `worktree commit` leaves out.
    pub left_out: Names,
}

impl Ready {
    /// For the person to say yes to.
    pub fn in_words(&self, tree: &Tree) -> String {
        let without = if self.left_out.count() > 0 { format!(", without {}", self.left_out) } else { String::new() };
        format!("{} ({}, up to {:.10}{without})", tree.branch, counted(self.count, "commit"), self.commit)
    }
}

pub async fn ready(tree: &Tree) -> Result<Ready> {
    let (Tree { branch, base, .. }, stored) = (tree, Tree::around(&tree.path)?.unwrap_or_default());
    let (mut uncommitted, mut left_out, mut commit) = (Names::default(), Names::default(), String::new());
    for part in submodules::parts(tree).await? {
        let sort = |path: &[u8], kind| match joined(&part.prefix, path) {
            name if kind == Kind::Repository || stored.left_out.contains(&name) => left_out.add(&name),
            name if kind == Kind::Untracked && secrets::is_named_for_secrets(&name) => left_out.add(&name),
            name => uncommitted.add(&name),
        };
        let head = status::each(&Git::looking_at_files(&part.folder).await?, sort).await?;
        if part.prefix.is_empty() {
            check_branch(tree, &head)?;
            commit = head.commit;
        }
    }
    if uncommitted.count() > 0 {
        let files = counted(uncommitted.count(), "uncommitted file");
        return Err(Error::Failed(format!("{branch} has {files}; commit first\n  {uncommitted}")));
    }
    match Git::looking(&tree.path).count_commits(&[&commit, &format!("^{}", full_name(base))]).await? {
        0 => Err(Error::Failed(format!("{branch} has no commit that {base} lacks"))),
        count => Ok(Ready { commit, count, left_out }),
    }
}

pub fn check_branch(Tree { path, branch, .. }: &Tree, head: &Head) -> Result {
    match head.branch == *branch {
        true => Ok(()),
        false => Err(Error::Failed(format!("{path} is on {}; switch it back to {branch}", head.branch))),
    }
}

pub async fn remote_of(tree: &Tree) -> Result<String> {
    let none = || Error::Failed("the repository has no remote; add one with `git remote add`".into());
    remotes::for_push(tree).await?.ok_or_else(none)
}

/// Pushes, opens a pull request unless one is open, and returns its address. Each step can be taken again.
pub async fn propose(
    tree: &Tree,
    ready: &Ready,
    remote: &str,
    (title, draft): (Option<&str>, bool),
    caller: &Caller,
) -> Result<String> {
    crate::git::check_nested(&tree.path).await?;
    let git = Git::changing(&tree.path, Some(caller)).confining(&tree.path).await?;
    let refspec = format!("{}:{}", ready.commit, full_name(&tree.branch));
    // Nobody else could check out a branch that names a submodule's commit which only this machine has.
    let check = Git::looking(&tree.path)
        .setting("push.recurseSubmodules")
        .await?
        .is_none()
        .then_some("--recurse-submodules=check");
    let push: Vec<&str> = ["push", "--quiet"].into_iter().chain(check).chain(["--", remote, &refspec]).collect();
    git.ok(&push).await?;
    if !remotes::is_tracked(tree, remote).await? {
        git.ok(&["update-ref", &remotes::tracking_name(remote, &tree.branch), &ready.commit]).await?;
    }
    let url = match forge::pull_of(tree, true).await? {
        Pull::Open { url, .. } => Ok(url),
        _ => forge::create(tree, remote, title, draft, caller).await.inspect(|_| forge::forget(tree)),
    };
    rows::refresh(tree).and(url)
}
