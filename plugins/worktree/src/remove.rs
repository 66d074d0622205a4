//! Removes a worktree, with its workspace and its branch.
//!
//! Invariant: whatever could refuse it is asked before the first pane is closed, and once the first file has been
//! deleted it is carried through, after a crash too.

use lockpane_sdk::status::State;
use lockpane_sdk::{Caller, Capability, Error, PaneId, Result, workspace};
use serde::{Deserialize, Serialize};

use crate::git::{self, Git, full_name};
use crate::journal::{self, Journal, Operation};
use crate::losses::{self, Losses};
use crate::tree::Tree;
use crate::{forge, program, rows, submodules, turns};

/// For how many seconds `--force` is a yes to the files that a refusal has named.
const WARNING_LIFE: u64 = 60 * 60;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Force {
    No,
    /// Discards work, but of the files that git does not keep only those that the person has been told of.
    Named,
    All,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    is_forced: bool,
    /// Where the branch was, if it is to go.
    branch_tip: Option<String>,
}

pub struct Removal<'a> {
    pub tree: &'a Tree,
    pub force: Force,
    pub keep_branch: bool,
    pub caller: &'a Caller,
}

pub struct Removed {
    /// To be closed once the caller has been answered: with the session's last pane, the session would end.
    pub panes: Vec<PaneId>,
    pub notes: Vec<String>,
}

impl Removal<'_> {
    /// Returns what it would discard, or refuses.
    pub async fn check(&self) -> Result<Losses> {
        let Tree { path, repository, .. } = self.tree;
        let checkouts = Git::looking(repository).checkouts().await?;
        if checkouts.iter().any(|checkout| checkout.path == *path && checkout.is_locked) {
            return Err(Error::Failed(format!("{path} is locked; `git worktree unlock` it first")));
        }
        let losses = self.losses().await?;
        let ((warned_at, warned_of), names) = (&self.tree.warned_of, losses.outside_git.labels());
        let is_warned = |name| journal::now().abs_diff(*warned_at) < WARNING_LIFE && warned_of.contains(name);
        let advice = match self.force {
            Force::No if !losses.is_empty() => {
                "Save what you need, keep the commits with --keep-branch, or discard it all with --force"
            }
            // For anyone else, the question to the person names them.
            Force::Named if self.caller.is_person() && !names.iter().all(is_warned) => {
                "Save what you need, or run this again to discard it all"
            }
            _ => return Ok(losses),
        };
        if self.caller.is_person() {
            self.tree.update(|tree| tree.warned_of = (journal::now(), names))?;
        }
        Err(self.refusal("has", &losses, advice))
    }

    async fn losses(&self) -> Result<Losses> {
        let (mut losses, closing) = (Losses::of(self.tree, self.keep_branch).await?, self.panes()?);
        for pane in self.tree.agents()?.into_iter().filter(|pane| closing.contains(&pane.id)) {
            if matches!(pane.state, Some(State::Working | State::NeedsApproval | State::NeedsInput)) {
                losses.agents.push(format!("{} in mid-turn in pane {}", pane.agent.unwrap_or_default(), pane.id));
            }
        }
        Ok(losses)
    }

    fn refusal(&self, verb: &str, losses: &Losses, advice: &str) -> Error {
        let (branch, words) = (&self.tree.branch, losses.in_words(self.tree));
        let lists: String = losses.lists().iter().map(|list| format!("\n  {list}")).collect();
        Error::Failed(format!("{branch} {verb} {words}, so it was not removed{lists}\n{advice}"))
    }

    async fn check_nothing_is_new(&self, agreed: &Losses) -> Result {
        match self.losses().await? {
            now if agreed.cover(&now) => Ok(()),
            now => Err(self.refusal("has changed meanwhile, and now has", &now, "Look, and run this again")),
        }
    }

    /// `agreed` is what `check` found.
    pub async fn carry_out(&self, agreed: &Losses) -> Result<Removed> {
        let Self { tree, caller, .. } = *self;
        let _turn = turns::take(&tree.path).await;
        journal::check_none_for(tree)?;
        let (looking, mut notes) = (Git::looking(&tree.repository), Vec::new());
        let mut branch_tip = looking.tip(&tree.branch).await?.filter(|_| !self.keep_branch);
        let mut others = looking.checkouts().await?.into_iter().filter(|checkout| checkout.path != tree.path);
        if let Some(other) = others.find(|checkout| checkout.branch.as_ref() == Some(&tree.branch)) {
            notes.extend(branch_tip.take().map(|_| format!("The branch is kept, since {} has it", other.path)));
        }
        let mut progress = Progress { is_forced: self.force != Force::No, branch_tip };
        // Git will not remove a worktree that has submodules unless it is forced to.
        let must_force = progress.is_forced || git::is_folder(&format!("{}/modules", tree.git_folder)).await?;

        // The plugin, which has checked, answers for force that only git insists on.
        let caller_or_none = Some(caller).filter(|caller| progress.is_forced || !must_force || caller.is_person());
        self.check_allowed(Some(caller), &progress, progress.is_forced).await?;
        if must_force && !progress.is_forced {
            self.check_allowed(caller_or_none, &progress, true).await?;
        }
        notes.extend(keep_commits(tree).await?);
        self.check_nothing_is_new(agreed).await?;

        let mut panes = self.panes()?;
        if !panes.is_empty() && panes.len() < workspace::list_panes()?.len() {
            for pane in panes.drain(..) {
                caller.close_pane(pane).await?;
            }
            // The agent may have been writing until now.
            self.check_nothing_is_new(agreed).await?;
            notes.extend(keep_commits(tree).await?);
        }
        if progress.branch_tip.is_some() {
            progress.branch_tip = looking.tip(&tree.branch).await?;
        }
        let (journal, kills) = (Journal::begin(tree, Operation::Remove(progress.clone())).await?, program::kills());
        let mut finished = finish(tree, &progress, must_force, caller_or_none).await;
        // Once it has begun it goes on, even if git is killed or the caller leaves.
        if finished.is_err() && (program::kills() > kills || !caller.may_use(Capability::Workspace)) {
            finished = journal.clear_locks().await.and(finish(tree, &progress, true, None).await);
        }
        journal.end().and(finished)?;
        Ok(Removed { panes, notes })
    }

    /// Puts the two deletions to the gate in forms that git turns down, so that a refusal comes before any change.
    async fn check_allowed(&self, caller: Option<&Caller>, progress: &Progress, force: bool) -> Result {
        let (tree, git) = (self.tree, Git::changing(&self.tree.repository, caller));
        // With a second operand, git only prints its usage.
        git.run(&[folder_deletion(tree, force), vec![""]].concat()).await?;
        // It never deletes a branch that is checked out.
        let checkouts = Git::looking(&tree.repository).checkouts().await?;
        if progress.branch_tip.is_some() && checkouts.iter().any(|it| it.branch.as_ref() == Some(&tree.branch)) {
            git.run(&["branch", if progress.is_forced { "-D" } else { "-d" }, "--", &tree.branch]).await?;
        }
        Ok(())
    }

    /// Its agents and its workspace. A shell elsewhere that has only gone into the folder stays, as does the caller's.
    fn panes(&self) -> Result<Vec<PaneId>> {
        let (Self { tree, caller, .. }, tabs) = (self, workspace::list_tabs()?);
        let is_in_workspace =
            |pane| tabs.iter().any(|tab| tab.workspace_name == tree.branch && tab.panes.contains(&pane));
        let panes = tree.panes()?.into_iter().filter(|pane| pane.agent.is_some() || is_in_workspace(pane.id));
        Ok(panes.map(|pane| pane.id).filter(|&pane| caller.runs_in() != Some(pane)).collect())
    }
}

/// Carries a removal through, unless somebody has worked in the folder since.
pub async fn recover(tree: &Tree, progress: &Progress, is_recent: bool) -> Result<String> {
    if !(progress.is_forced && is_recent) && is_usable(tree).await? {
        let work = losses::work_in_remains(tree).await?;
        if work.count() > 0 {
            // This writes only the files that are missing.
            Git::changing(&tree.path, None)
                .confining(&tree.path)
                .await?
                .run(&["checkout-index", "--all", "--quiet", "--index"])
                .await?;
            return Ok(format!("has been undone, since the folder holds work: {work}"));
        }
        keep_commits(tree).await?;
    }
    finish(tree, progress, true, None).await.map(|()| "has been finished".into())
}

/// Whether git can still work in the folder, once it has been given back a `.git` file that was deleted.
pub async fn is_usable(tree: &Tree) -> Result<bool> {
    if !git::is_folder(&tree.path).await? {
        return Ok(false);
    }
    let is_linked = async || {
        let git_folder = Git::looking(&tree.path).ask(&["rev-parse", "--absolute-git-dir"]).await?;
        Ok::<_, Error>(git_folder.is_some_and(|found| found.starts_with(&format!("{}/worktrees/", tree.repository))))
    };
    if !is_linked().await? {
        Git::changing(&tree.repository, None).run(&["worktree", "repair"]).await?;
    }
    is_linked().await
}

async fn finish(tree: &Tree, progress: &Progress, force: bool, caller: Option<&Caller>) -> Result {
    delete_folder(tree, force, caller).await?;
    forget(tree)?;
    if progress.branch_tip.is_some() && Git::looking(&tree.repository).tip(&tree.branch).await? == progress.branch_tip {
        let deleted = match progress.is_forced {
            true => tree.changing_repository(caller).await?.ok(&["branch", "-D", "--", &tree.branch]).await.map(drop),
            false => delete_branch(tree, &full_name(&tree.base)).await,
        };
        deleted.map_err(|error| Error::Failed(format!("the worktree is gone, but its branch was kept: {error}")))?;
    }
    match git::is_folder(&tree.path).await? {
        true => Err(Error::Failed(format!("git no longer knows {}, so delete the folder yourself", tree.path))),
        false => Ok(()),
    }
}

fn folder_deletion(tree: &Tree, force: bool) -> Vec<&str> {
    ["worktree", "remove"].into_iter().chain(force.then_some("--force")).chain(["--", &tree.path]).collect()
}

pub async fn delete_folder(tree: &Tree, force: bool, caller: Option<&Caller>) -> Result {
    let _turn = turns::take(&tree.git_folder).await;
    let git = tree.changing_repository(caller).await?;
    let checkouts = Git::looking(&tree.repository).checkouts().await?;
    if checkouts.iter().any(|checkout| checkout.path == tree.path) {
        is_usable(tree).await?;
        git.ok(&folder_deletion(tree, force)).await?;
    } else if checkouts.iter().all(|checkout| !checkout.is_prunable) {
        // Half of its git folder may be left. This would also forget other worktrees, such as one on an absent disk.
        git.ok(&["worktree", "prune"]).await?;
    }
    Ok(())
}

pub fn forget(tree: &Tree) -> Result {
    tree.forget()?;
    forge::forget(tree);
    rows::refresh(tree)
}

/// Git refuses unless the ref `holder` has all of its commits.
pub async fn delete_branch(tree: &Tree, holder: &str) -> Result {
    // `git branch -d` compares with the upstream if there is one, and otherwise with whatever is checked out.
    let (git, branch) = (tree.changing_repository(None).await?, &tree.branch);
    git.run(&["branch", "--unset-upstream", "--", branch]).await?;
    let git = git.config(&format!("branch.{branch}.remote"), ".").config(&format!("branch.{branch}.merge"), holder);
    git.ok(&["branch", "-d", "--", branch]).await.map(drop)
}

/// Saves the commits of its submodules, and those that were made on no branch, which only its reflog still names.
async fn keep_commits(tree: &Tree) -> Result<Vec<String>> {
    let mut notes = submodules::keep_commits(tree).await?;
    if !git::is_folder(&tree.git_folder).await? {
        return Ok(notes);
    }
    let git = Git::looking(&tree.git_folder);
    let reflog = async |name: &str| {
        let entries = git.ask(&["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", name, "--"]).await?;
        Ok::<_, Error>(entries.unwrap_or_default())
    };
    let (of_head, of_branch) = (reflog("HEAD").await?, reflog(&full_name(&tree.branch)).await?);
    for (commit, action) in of_head.lines().filter_map(|entry| entry.split_once(' ')) {
        if action.starts_with("commit")
            && !of_branch.contains(commit)
            && git.ok(&["for-each-ref", "--count=1", "--contains", commit]).await?.is_empty()
        {
            let name = submodules::ref_to_keep(&tree.repository, commit).await?;
            tree.changing_repository(None).await?.ok(&["update-ref", &name, commit]).await?;
            notes.push(format!("A commit that was on no branch is kept as {name}"));
        }
    }
    Ok(notes)
}
