//! Makes a branch, its worktree and its workspace in one step.
//!
//! Invariant: if any part fails, what this made is taken away again, and nothing else is.

use std::path::Path;

use lockpane_sdk::pane_control::Launch;
use lockpane_sdk::{Caller, Error, PaneId, Result};

use crate::git::{Git, full_name};
use crate::launch::{self, Plan, SETTINGS_FILE};
use crate::task;
use crate::tree::Tree;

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
    let base = match &wish.base {
        Some(base) => base.clone(),
        None => {
            Some(git.ok(&["branch", "--show-current"]).await?).filter(|base| !base.is_empty()).ok_or_else(|| {
                Error::Failed("no branch is checked out here; say which to start from with --base".into())
            })?
        }
    };
    let unborn = || Error::Failed(format!("there is no branch `{base}` with a commit to start from"));
    let start = git.tip(&base).await?.ok_or_else(unborn)?;
    let mut plan = match &wish.agent {
        Some(agent) => launch::plan(agent, wish.prompt.as_deref(), &wish.agent_args, wish.confine).await?,
        None => Plan::default(),
    };
    let agent = plan.agent.take();
    let has_hooks = agent.is_some() && plan.caveat.is_none();
    let mut warnings = Vec::from_iter(plan.caveat.take());

    let turn = task::lock(&repository).await;
    let path = place_for(&git, branch, &base).await?;
    let existing = git.tip(branch).await?;
    let mut set_up = launch::set_up_command(&git, existing.as_ref().unwrap_or(&start)).await?;
    if let Some(command) = set_up.take_if(|command| launch::is_trusted(&repository, command) != Ok(true)) {
        warnings.push(format!(
            "the set-up command in {SETTINGS_FILE} was not run, because you have not trusted it. To run it from now on:\n  \
             lockpane worktree trust '{}'",
            command.replace('\'', r"'\''")
        ));
    }
    let changing = Git::changing(&cwd, Some(caller));
    if existing.is_none() {
        changing.ok(&["branch", "--no-track", "--", branch, &start]).await?;
    }
    let mut tree = Tree { branch: branch.into(), base, path, repository, git_folder: String::new() };
    let opened = async {
        changing.ok(&["worktree", "add", "--quiet", "--", &tree.path, branch]).await?;
        tree.git_folder = Git::looking(&tree.path).ok(&["rev-parse", "--absolute-git-dir"]).await?;
        tree.remember()?;
        drop(turn);
        let there = Launch { cwd: Some(tree.path.clone()), confine: wish.confine, ..Launch::default() };
        if let Some(command) = set_up {
            let command = vec!["sh".into(), "-c".into(), command];
            launch::set_up(branch, &Launch { command, name: Some("set-up".into()), ..there.clone() }, caller).await?;
        }
        let Plan { command, env, writable, .. } = plan;
        let launch = Launch { command, env, writable, name: wish.name.clone(), focus: !wish.no_focus, ..there };
        launch::open(branch, &launch, caller).await
    };
    match opened.await {
        Ok(pane) => Ok(Made { tree, pane, agent, has_hooks, warnings }),
        Err(error) => {
            let aftermath = match undo(&tree, existing.is_none(), &cwd).await {
                Ok(()) => "nothing was left behind".into(),
                Err(trouble) => format!("{} could not be taken away again: {trouble}", tree.path),
            };
            let message = format!("{error}\n{aftermath}");
            Err(if matches!(error, Error::Denied(_)) { Error::Denied(message) } else { Error::Failed(message) })
        }
    }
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

/// In the plugin's own name, since the failure may be that the caller has gone.
async fn undo(tree: &Tree, made_branch: bool, cwd: &str) -> Result {
    let git = Git::changing(cwd, None);
    if Git::looking(cwd).checkouts().await?.iter().any(|checkout| checkout.branch.as_ref() == Some(&tree.branch)) {
        // A policy may ask the person about force, which only a set-up command's leavings need.
        if git.ask(&["worktree", "remove", "--", &tree.path]).await?.is_none() {
            git.ok(&["worktree", "remove", "--force", "--", &tree.path]).await?;
        }
    }
    tree.forget()?;
    if made_branch { crate::remove::delete_branch(tree, None).await } else { Ok(()) }
}
