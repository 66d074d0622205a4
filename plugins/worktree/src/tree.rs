//! The worktrees that this plugin has made, as its store remembers them.

use std::path::Path;

use lockpane_sdk::workspace::{self, PaneInfo};
use lockpane_sdk::{Caller, Error, Result, store};
use serde::{Deserialize, Serialize};

use crate::git::Git;

const KEY: &str = "worktrees";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    pub branch: String,
    /// The branch that it started from, and is merged into.
    pub base: String,
    pub path: String,
    /// The git folder that it shares with the repository's other worktrees.
    pub repository: String,
    /// Its own git folder.
    pub git_folder: String,
    /// A crash came before its pane was opened, so `worktree new` may take it up again.
    #[serde(default)]
    pub is_unfinished: bool,
    /// What the last `worktree commit` left out.
    #[serde(default)]
    pub left_out: Vec<String>,
    /// When `worktree remove` last told the person of files that git does not keep, and their names.
    #[serde(default)]
    pub warned_of: (u64, Vec<String>),
}

impl Tree {
    pub fn all() -> Result<Vec<Self>> {
        Ok(store::get(KEY)?.unwrap_or_default())
    }

    pub fn around(folder: &str) -> Result<Option<Self>> {
        Ok(Self::all()?.into_iter().find(|tree| tree.holds(folder)))
    }

    /// Those of the repository around `folder`, or all if there is none.
    pub async fn near(folder: &str) -> Result<Vec<Self>> {
        let mut trees = Self::all()?;
        if trees.is_empty() || folder.is_empty() {
            return Ok(trees);
        }
        if let Some(repository) = Git::looking(folder).repository().await? {
            trees.retain(|tree| tree.repository == repository);
        }
        Ok(trees)
    }

    /// With no branch, the one that holds `folder`.
    pub async fn find(branch: Option<&str>, folder: &str) -> Result<Self> {
        let Some(branch) = branch else {
            let advice = "this folder is in no worktree of lockpane's; name a branch from `lockpane worktree list`";
            return Self::around(folder)?.ok_or_else(|| Error::NotFound(advice.into()));
        };
        let mut found = Self::near(folder).await?.into_iter().filter(|tree| tree.branch == branch);
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            (Some(_), Some(_)) => {
                Err(Error::Failed(format!("several repositories have a worktree for `{branch}`; run this in one")))
            }
            (None, _) => Err(Error::NotFound(format!("`{branch}` has no worktree here; see `lockpane worktree list`"))),
        }
    }

    pub fn remember(&self) -> Result {
        let others = Self::all()?.into_iter().filter(|tree| tree.path != self.path);
        store::set(KEY, &others.chain([self.clone()]).collect::<Vec<_>>())
    }

    /// Changes what is stored, which may be newer than `self`.
    pub fn update(&self, change: impl FnOnce(&mut Self)) -> Result {
        let mut trees = Self::all()?;
        trees.iter_mut().find(|tree| tree.path == self.path).map(change);
        store::set(KEY, &trees)
    }

    pub fn forget(&self) -> Result {
        store::set(KEY, &Self::all()?.into_iter().filter(|tree| tree.path != self.path).collect::<Vec<_>>())
    }

    /// For a command in the shared git folder that can run a hook or a filter.
    pub async fn changing_repository<'a>(&self, caller: Option<&'a Caller>) -> Result<Git<'a>> {
        Git::changing(&self.repository, caller).confining(&self.path).await
    }

    pub fn holds(&self, folder: &str) -> bool {
        Path::new(folder).starts_with(&self.path)
    }

    pub fn panes(&self) -> Result<Vec<PaneInfo>> {
        Ok(workspace::list_panes()?.into_iter().filter(|pane| self.holds(&pane.cwd)).collect())
    }

    pub fn agents(&self) -> Result<Vec<PaneInfo>> {
        Ok(self.panes()?.into_iter().filter(|pane| pane.agent.is_some()).collect())
    }
}
