//! Makes a branch, its worktree and its workspace in one step.
//!
//! Invariant: if any part fails or is cut short, what this made is taken away again, and nothing else is.

use std::path::Path;

use lockpane_sdk::pane_control::{self, Allowances, Launch};
use lockpane_sdk::{Caller, Denial, Error, PaneId, Result};
use serde::{Deserialize, Serialize};

use crate::git::{self, Git, full_name};
use crate::journal::{self, Journal, Operation};
use crate::launch::{self, Plan, SETTINGS_FILE};
use crate::remotes::{self, Upstream};
use crate::tree::Tree;
use crate::{losses, remove, submodules, turns};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The branch's commit.
    start: String,
    /// The ref that the branch is made from. `None` if the branch was there before.
    made_from: Option<String>,
    /// All of its files have been written, so somebody could have begun to work in it.
    is_checked_out: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Wish {
    pub branch: String,
    pub base: Option<String>,
    pub agent: Option<String>,
    pub prompt: Option<String>,
    pub agent_args: Vec<String>,
    /// Where the repository is, if not in the caller's folder.
    pub cwd: Option<String>,
    pub name: Option<String>,
    pub confine: bool,
    pub allowances: Allowances,
    pub no_focus: bool,
}

pub struct Made {
    pub tree: Tree,
    pub pane: PaneId,
    pub agent: Option<String>,
    pub has_hooks: bool,
    pub warnings: Vec<String>,
}

pub async fn create(wish: Wish, cwd: &str, caller: &Caller) -> Result<Made> {
    let cwd = Path::new(cwd).join(wish.cwd.as_deref().unwrap_or_default()).to_string_lossy().into_owned();
    let (git, branch) = (Git::looking(&cwd), wish.branch.as_str());
    let repository = repository_of(&cwd).await?;
    let is_plain = !branch.starts_with('-') && !["HEAD", "@"].contains(&branch);
    if !is_plain || git.ask(&["check-ref-format", &full_name(branch)]).await?.is_none() {
        return Err(Error::Invalid(format!("{branch:?} cannot be a branch's name; use letters, digits, `-` and `/`")));
    }
    let upstream = if git.tip(branch).await?.is_none() { Upstream::named(&git, branch).await? } else { None };
    let branch = upstream.as_ref().map_or(branch, |upstream| &upstream.branch);
    let base = match &wish.base {
        Some(base) => base.clone(),
        None => {
            Some(git.ok(&["branch", "--show-current"]).await?).filter(|base| !base.is_empty()).ok_or_else(|| {
                Error::Failed("no branch is checked out here; say which to start from with --base".into())
            })?
        }
    };
    let unborn = || Error::Failed(format!("there is no branch `{base}` with a commit to start from"));
    let base_tip = git.tip(&base).await?.ok_or_else(unborn)?;
    let mut plan = launch::plan(&wish, &cwd).await?;
    let agent = plan.agent.take();
    let has_hooks = agent.is_some() && plan.caveat.is_none();
    let mut warnings = Vec::from_iter(plan.caveat.take());

    let turn = turns::take(&repository).await;
    let is_unfinished = |tree: &Tree| tree.is_unfinished && tree.repository == repository && tree.branch == branch;
    let unfinished = Tree::all()?.into_iter().find(is_unfinished).filter(|tree| journal::check_none_for(tree).is_ok());
    let (start, made_from) = match (git.tip(branch).await?, &upstream) {
        (Some(tip), _) => (tip, None),
        (None, Some(Upstream { remote, commit, .. })) => (commit.clone(), Some(remotes::tracking_name(remote, branch))),
        (None, None) => (base_tip, Some(full_name(&base))),
    };
    let mut set_up = launch::set_up_command(&git, &start).await?;
    if let Some(command) = set_up.take_if(|command| launch::is_trusted(&repository, command) != Ok(true)) {
        warnings.push(format!(
            "the set-up command in {SETTINGS_FILE} was not run, because you have not trusted it. To run it from now on:\n  \
             lockpane worktree trust '{}'",
            command.replace('\'', r"'\''")
        ));
    }
    // A setting can confine every agent.
    let confine = wish.confine || plan.allowances.is_some();
    let open = async |tree: &Tree| {
        let there = Launch { cwd: Some(tree.path.clone()), confine, ..Launch::default() };
        if let Some(command) = set_up {
            let allowances = confine.then(|| Allowances { publish: Vec::new(), ..wish.allowances.clone() });
            launch::set_up(branch, command, there.clone(), allowances, caller).await?;
        }
        // What a confined agent is told can depend on its folder, which is known only now.
        let Plan { command, env, writable, allowances, .. } =
            if confine { launch::plan(&wish, &tree.path).await? } else { plan };
        let (needs, Allowances { readable, allow, publish, is_unattended, .. }) =
            (allowances.unwrap_or_default(), wish.allowances.clone());
        let allow = [needs.allow.clone(), allow].concat();
        let allowances = confine.then_some(Allowances { readable, allow, publish, is_unattended, ..needs });
        let launch = Launch { command, env, writable, name: wish.name.clone(), focus: !wish.no_focus, ..there };
        let pane = launch::open(Some(caller), branch, &launch, allowances.as_ref()).await?;
        tree.update(|tree| tree.is_unfinished = false).map(|()| pane)
    };
    if let Some(tree) = unfinished {
        drop(turn);
        close_set_up(&tree).await?;
        return Ok(Made { pane: open(&tree).await?, tree, agent, has_hooks, warnings });
    }

    let path = place_for(&git, branch, &base).await?;
    let mut tree = Tree { branch: branch.into(), base, path, repository, is_unfinished: true, ..Tree::default() };
    let mut progress = Progress { start, made_from, is_checked_out: false };
    let journal = Journal::begin(&tree, Operation::New(progress.clone())).await?;
    let opened = async {
        add(&tree, &progress, upstream.as_ref(), Git::changing(&cwd, Some(caller)).confining(&cwd).await?).await?;
        tree.git_folder = Git::looking(&tree.path).ok(&["rev-parse", "--absolute-git-dir"]).await?;
        // Its files may be what a confined pane has committed in the base's worktree.
        let checkouts = git.checkouts().await?;
        let of_base = checkouts.iter().skip(1).find(|it| it.branch.as_ref() == Some(&tree.base)).map(|it| &*it.path);
        if confine || of_base.is_some() {
            crate::git::confine_hooks_of(&tree.path, of_base.filter(|_| !confine)).await?;
        }
        // These are the steps of `git worktree add`. If it is killed in them, it leaves a folder that git disowns.
        let git = Git::changing(&tree.path, None).confining(&tree.path).await?;
        git.ok(&["read-tree", "-m", "-u", "--no-recurse-submodules", "HEAD"]).await?;
        warnings.extend(submodules::fill(&tree).await?);
        progress.is_checked_out = true;
        journal.note(&tree, Operation::New(progress.clone()))?;
        let nothing = "0".repeat(progress.start.len());
        git.ok(&["hook", "run", "--ignore-missing", "post-checkout", "--", &nothing, &progress.start, "1"]).await?;
        tree.remember()?;
        drop(turn);
        open(&tree).await
    };
    let error = match opened.await {
        Ok(pane) => return journal.end().map(|()| Made { tree, pane, agent, has_hooks, warnings }),
        Err(error) => error,
    };
    let aftermath = match journal.clear_locks().await.and(undo(&tree, &progress).await) {
        Ok(()) => "nothing was left behind".into(),
        Err(trouble) => format!("{} could not be taken away again: {trouble}", tree.path),
    };
    journal.end()?;
    let message = format!("{error}\n{aftermath}");
    Err(if let Some(cause) = error.cause() { Error::Denied(Denial { cause, message }) } else { Error::Failed(message) })
}

/// Makes the branch, and a worktree for it with no files yet.
async fn add(tree: &Tree, progress: &Progress, upstream: Option<&Upstream>, git: Git<'_>) -> Result {
    if progress.made_from.is_some() {
        git.ok(&["branch", "--no-track", "--", &tree.branch, &progress.start]).await?;
        if let Some(upstream) = upstream {
            upstream.track(&git).await?;
        }
    }
    git.ok(&["worktree", "add", "--quiet", "--no-checkout", "--", &tree.path, &tree.branch]).await.map(drop)
}

pub async fn repository_of(folder: &str) -> Result<String> {
    let outside = || Error::Failed(format!("{folder} is not in a git repository; run this in one"));
    Git::looking(folder).repository().await?.ok_or_else(outside)
}

/// Beside the main checkout: inside it, every tool that walks the project would find a second copy.
async fn place_for(git: &Git<'_>, branch: &str, base: &str) -> Result<String> {
    let checkouts = git.checkouts().await?;
    let main = checkouts.first().map_or("", |main| main.path.trim_end_matches(".git").trim_end_matches('/'));
    let plain = |c: char| if c.is_alphanumeric() || "._".contains(c) { c } else { '-' };
    let path = format!("{main}.{}", branch.chars().map(plain).collect::<String>());
    match checkouts.iter().find(|checkout| checkout.path == path || checkout.branch.as_deref() == Some(branch)) {
        Some(taken) => Err(Error::Failed(format!(
            "{} is checked out at {} already; choose another name",
            taken.branch.as_deref().unwrap_or("a commit"),
            taken.path
        ))),
        None if branch == base => Err(Error::Failed(format!("{branch} cannot be its own base; choose another name"))),
        None => Ok(path),
    }
}

/// Takes away what a command that was cut short had made, unless that would lose something.
pub async fn recover(tree: &Tree, progress: &Progress, is_recent: bool) -> Result<String> {
    let _turn = turns::take(&tree.repository).await;
    close_set_up(tree).await?;
    let git = Git::looking(&tree.path);
    // Given time, the person may have checked it out themselves. Git writes the index last.
    if remove::is_usable(tree).await? && (progress.is_checked_out || !is_recent && has_index(&git).await?) {
        let tree = &Tree { git_folder: git.ok(&["rev-parse", "--absolute-git-dir"]).await?, ..tree.clone() };
        let has_commits = git.resolve("HEAD").await?.as_ref() != Some(&progress.start);
        let is_open = !tree.panes()?.is_empty() || Tree::around(&tree.path)?.is_some_and(|tree| !tree.is_unfinished);
        if is_open || has_commits || losses::work_in_remains(tree).await?.count() > 0 {
            Tree { is_unfinished: !is_open, ..tree.clone() }.remember()?;
            let kept = "its folder has been kept for the files in it; run it again to go on there";
            return Ok(if is_open { "the worktree was made" } else { kept }.into());
        }
    }
    undo(tree, progress).await.map(|()| "has been undone; run it again".into())
}

async fn has_index(git: &Git<'_>) -> Result<bool> {
    let mut has_entries = false;
    git.each(&["ls-files", "-z"], |_| has_entries = true).await.map(|()| has_entries)
}

/// A set-up command's pane outlives the server that opened it.
async fn close_set_up(tree: &Tree) -> Result {
    for pane in tree.panes()?.into_iter().filter(launch::is_set_up) {
        pane_control::close(pane.id).await?;
    }
    Ok(())
}

/// In the plugin's own name, since the failure may be that the caller has gone.
async fn undo(tree: &Tree, progress: &Progress) -> Result {
    let git = Git::looking(&tree.repository);
    if let Some(made) = git.checkouts().await?.into_iter().find(|checkout| checkout.path == tree.path) {
        // Git keeps a worktree locked while it makes it.
        if made.is_locked {
            Git::changing(&tree.repository, None).ok(&["worktree", "unlock", "--", &tree.path]).await?;
        }
        // A policy may object to force, which a folder that is whole and untouched does not need.
        if remove::delete_folder(tree, false, None).await.is_err() {
            remove::delete_folder(tree, true, None).await?;
        }
    } else if !tree.git_folder.is_empty() && git::is_folder(&tree.git_folder).await? {
        remove::delete_folder(tree, false, None).await?;
    }
    tree.forget()?;
    match &progress.made_from {
        Some(holder) if git.tip(&tree.branch).await?.is_some() => remove::delete_branch(tree, holder).await,
        _ => Ok(()),
    }
}
