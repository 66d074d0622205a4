//! Removes a worktree, with its workspace and its branch.
//!
//! Invariant: without `force`, every file that git does not ignore and every commit can still be found afterwards.

use lockpane_sdk::{Caller, Error, PaneId, Result, workspace};

use crate::changes::{Status, counted};
use crate::git::{Git, full_name};
use crate::tree::Tree;
use crate::{forge, rows, task};

/// What removing it would lose, in words.
pub async fn losses(tree: &Tree, keep_branch: bool) -> Result<Vec<String>> {
    let (mut losses, mut tips) = (Vec::new(), Vec::new());
    match Git::looking_at_files(&tree.path).await {
        // Its folder has been deleted by hand.
        Err(Error::NotFound(_)) => {}
        git => {
            let status = Status::of(&git?).await?;
            losses.extend((status.uncommitted() > 0).then(|| counted(status.uncommitted(), "uncommitted file")));
            tips.push(status.commit);
        }
    }
    let git = Git::looking(&tree.repository);
    let branch = git.tip(&tree.branch).await?;
    tips.extend(branch.map(|tip| if keep_branch { format!("^{tip}") } else { tip }));
    tips.extend(git.tip(&tree.base).await?.map(|tip| format!("^{tip}")));
    if tips.iter().any(|tip| !tip.starts_with('^')) {
        let unmerged = git.count_commits(&tips.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        losses.extend((unmerged > 0).then(|| format!("{} that {} lacks", counted(unmerged, "commit"), tree.base)));
    }
    Ok(losses)
}

/// Returns the panes to close once the caller has been answered: with the session's last, the session would end.
pub async fn remove(tree: &Tree, force: bool, keep_branch: bool, caller: &Caller) -> Result<Vec<PaneId>> {
    let check = async || match if force { Vec::new() } else { losses(tree, keep_branch).await? } {
        losses if losses.is_empty() => Ok(()),
        losses => Err(Error::Failed(format!(
            "{} has {}, so it was not removed. Commit and merge the work, keep the commits with --keep-branch, or \
             discard it all with --force",
            tree.branch,
            losses.join(" and ")
        ))),
    };
    check().await?;
    let mut panes = panes_of(tree, caller)?;
    if panes.len() < workspace::list_panes()?.len() {
        for pane in panes.drain(..) {
            task::outcome(caller.close_pane(pane)?).await?;
        }
        // The agent may have been writing until now.
        check().await?;
    }
    let (looking, git) = (Git::looking(&tree.repository), Git::changing(&tree.repository, Some(caller)));
    let turn = task::lock(&tree.git_folder).await;
    if looking.checkouts().await?.iter().any(|checkout| checkout.path == tree.path) {
        let options: &[&str] = if force { &["--force"] } else { &[] };
        git.ok(&[&["worktree", "remove"], options, &["--", &tree.path]].concat()).await?;
    }
    drop(turn);
    forget(tree)?;
    if !keep_branch && looking.tip(&tree.branch).await?.is_some() {
        let deleted = match force {
            true => git.ok(&["branch", "-D", "--", &tree.branch]).await.map(drop),
            false => delete_branch(tree, Some(caller)).await,
        };
        deleted.map_err(|error| Error::Failed(format!("the worktree is gone, but its branch was kept: {error}")))?;
    }
    Ok(panes)
}

pub fn forget(tree: &Tree) -> Result {
    tree.forget()?;
    forge::forget(tree);
    rows::refresh(tree)
}

/// Git refuses unless the base has all of its commits.
pub async fn delete_branch(tree: &Tree, caller: Option<&Caller>) -> Result {
    // `git branch -d` compares with the upstream if there is one, and otherwise with whatever is checked out.
    let git = Git::changing(&tree.repository, caller);
    git.run(&["branch", "--unset-upstream", "--", &tree.branch]).await?;
    let git = [("remote", ".".to_owned()), ("merge", full_name(&tree.base))].iter().enumerate().fold(
        git.env("GIT_CONFIG_COUNT", "2"),
        |git, (index, (key, value))| {
            let key = format!("branch.{}.{key}", tree.branch);
            git.env(&format!("GIT_CONFIG_KEY_{index}"), &key).env(&format!("GIT_CONFIG_VALUE_{index}"), value)
        },
    );
    git.ok(&["branch", "-d", "--", &tree.branch]).await.map(drop)
}

/// Its agents and its workspace. A shell elsewhere that has only gone into the folder stays, as does the caller's.
fn panes_of(tree: &Tree, caller: &Caller) -> Result<Vec<PaneId>> {
    let tabs = workspace::list_tabs()?;
    let is_in_workspace = |pane| tabs.iter().any(|tab| tab.workspace == tree.branch && tab.panes.contains(&pane));
    let panes = tree.panes()?.into_iter().filter(|pane| pane.agent.is_some() || is_in_workspace(pane.id));
    Ok(panes.map(|pane| pane.id).filter(|&pane| caller.is_person() || caller.pane() != Some(pane)).collect())
}
