//! Finds all that would go with a worktree, and that exists nowhere else.
//!
//! Invariant: what cannot be looked at counts as a loss.

use lockpane_sdk::{Error, Result};

use crate::git::{self, Git};
use crate::index::{self, Entry, Found};
use crate::names::{Names, counted, joined};
use crate::status::{self, Kind, NOT_INTO_SUBMODULES};
use crate::submodules::{self, Part};
use crate::tree::Tree;
use crate::{disposable, secrets, turns};

/// What git keeps in a git folder, as a folder or as a ref, while it is in the middle of something.
const UNFINISHED_FOLDERS: [(&str, &str); 3] =
    [("rebase-merge", "rebase"), ("rebase-apply", "rebase"), ("sequencer", "cherry-pick")];
const UNFINISHED_REFS: [(&str, &str); 3] =
    [("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick"), ("refs/bisect/bad", "bisect")];

#[derive(Debug, Default)]
pub struct Losses {
    /// Files that committing would not save: ignored ones, secrets and nested repositories.
    pub outside_git: Names,
    uncommitted: Names,
    /// Those that the base lacks.
    commits: u64,
    unfinished: Vec<String>,
    /// The agents that are in the middle of a turn, in words.
    pub agents: Vec<String>,
}

impl Losses {
    pub async fn of(tree: &Tree, keep_branch: bool) -> Result<Self> {
        let _one_at_a_time = turns::take(&tree.git_folder).await;
        let mut losses = Self::default();
        if git::is_folder(&tree.path).await? {
            match losses.add_files(tree).await {
                Err(Error::Failed(why)) => losses.outside_git.add(&format!("whatever is in the folder ({why})")),
                added => added?,
            }
        }
        losses.commits = unmerged_commits(tree, keep_branch).await?;
        Ok(losses)
    }

    async fn add_files(&mut self, tree: &Tree) -> Result {
        // Without its `.git` file, git would answer for any repository that lies around the folder.
        if Git::looking(&tree.path).ok(&["rev-parse", "--absolute-git-dir"]).await? != tree.git_folder {
            return Err(Error::Failed("it is no longer the worktree that lockpane made".into()));
        }
        let (main, parts) = (main_checkout(tree).await?, submodules::parts(tree).await?);
        for part in &parts {
            if !part.git_folder.starts_with(&tree.git_folder) {
                // Its history is in the folder too, where `submodules::keep_commits` does not look.
                self.outside_git.add(&part.prefix);
                continue;
            }
            let git = Git::looking_at_files(&part.folder).await?;
            let note = |path: &[u8], kind| match joined(&part.prefix, path) {
                name if kind == Kind::Repository => self.outside_git.add(&name),
                name if kind == Kind::Untracked && secrets::is_named_for_secrets(&name) => self.outside_git.add(&name),
                name => self.uncommitted.add(&name),
            };
            status::each(&git, note).await?;
            disposable::add_unique(&mut self.outside_git, &git, part, &main, true).await?;
            self.add_hidden(&git, part, &parts).await?;
            self.add_unfinished(&git, part).await?;
        }
        Ok(())
    }

    /// What `git status` does not show: edits that it was told to overlook, and files where a submodule should be.
    async fn add_hidden(&mut self, git: &Git<'_>, part: &Part, parts: &[Part]) -> Result {
        // In a sparse checkout git takes the mark off each file that is there, and the others can be very many.
        let is_sparse = git.ask(&["config", "--bool", "core.sparseCheckout"]).await?.as_deref() == Some("true");
        let mut records = Vec::new();
        let keep = |record: &[u8]| {
            let [tag, _, record @ ..] = record else { return };
            let is_submodule = Entry::parse(record).is_some_and(|entry| entry.is_submodule());
            if is_submodule || tag.is_ascii_lowercase() || *tag == b'S' && !is_sparse {
                records.push(record.to_vec());
            }
        };
        git.each(&["ls-files", "-z", "-v", "--stage"], keep).await?;
        let (submodules, overlooked): (Vec<Entry>, Vec<Entry>) =
            records.iter().filter_map(|record| Entry::parse(record)).partition(Entry::is_submodule);
        let found = index::compare(git, &part.git_folder, "losses", &overlooked).await?;
        for (entry, _) in overlooked.iter().zip(found).filter(|(_, found)| *found == Found::Different) {
            self.outside_git.add(&joined(&part.prefix, entry.path));
        }
        for entry in submodules {
            let prefix = joined(&part.prefix, entry.path) + "/";
            if parts.iter().all(|part| part.prefix != prefix) {
                // With no index, this lists whatever is in the folder.
                let git = git.clone().env("GIT_INDEX_FILE", &format!("{}/lockpane-none", part.git_folder));
                let list = ["ls-files", "-z", "--others", "--", &String::from_utf8_lossy(entry.path)];
                git.each(&list, |path| self.outside_git.add(&joined(&part.prefix, path))).await?;
            }
        }
        Ok(())
    }

    async fn add_unfinished(&mut self, git: &Git<'_>, part: &Part) -> Result {
        let mut found = None;
        for (folder, what) in UNFINISHED_FOLDERS {
            found = found.or(git::is_folder(&format!("{}/{folder}", part.git_folder)).await?.then_some(what));
        }
        for (name, what) in UNFINISHED_REFS {
            found = found.or(git.resolve(name).await?.map(|_| what));
        }
        let place = if part.prefix.is_empty() { String::new() } else { format!(" in {}", part.prefix) };
        self.unfinished.extend(found.map(|what| format!("an unfinished {what}{place}")));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.outside_git.count() + self.uncommitted.count() == 0
            && self.commits == 0
            && self.unfinished.is_empty()
            && self.agents.is_empty()
    }

    /// Whether a yes to these is a yes to `later` too.
    pub fn cover(&self, later: &Self) -> bool {
        let within = |shown: &Names, now: &Names| {
            let shown = shown.labels();
            now.labels().iter().all(|label| shown.contains(label))
        };
        let is_same_work = within(&self.uncommitted, &later.uncommitted) && later.commits <= self.commits;
        // A yes to ending an agent's turn is a yes to losing what it does until then.
        within(&self.outside_git, &later.outside_git)
            && later.agents.iter().all(|agent| self.agents.contains(agent))
            && (is_same_work || !self.agents.is_empty())
    }

    /// What they amount to.
    pub fn in_words(&self, tree: &Tree) -> String {
        let files = |names: &Names, noun: &str| (names.count() > 0).then(|| counted(names.count(), noun));
        let counts = [
            files(&self.outside_git, "file").map(|files| format!("{files} that git does not keep")),
            files(&self.uncommitted, "uncommitted file"),
            (self.commits > 0).then(|| format!("{} that {} lacks", counted(self.commits, "commit"), tree.base)),
        ];
        let others = self.unfinished.iter().chain(&self.agents).cloned();
        counts.into_iter().flatten().chain(others).collect::<Vec<_>>().join(" and ")
    }

    /// The files by name, one kind to a line.
    pub fn lists(&self) -> Vec<String> {
        let lists = [("not kept by git", &self.outside_git), ("uncommitted", &self.uncommitted)];
        lists.iter().filter(|(_, names)| names.count() > 0).map(|(kind, names)| format!("{kind}: {names}")).collect()
    }
}

/// The files that hold somebody's work in a folder that may be half made or half deleted, where a missing file means
/// nothing and the ignore rules may have gone.
pub async fn work_in_remains(tree: &Tree) -> Result<Names> {
    let _one_at_a_time = turns::take(&tree.git_folder).await;
    let (main, mut names) = (main_checkout(tree).await?, Names::default());
    for part in submodules::parts(tree).await? {
        let git = Git::looking_at_files(&part.folder).await?;
        disposable::add_unique(&mut names, &git, &part, &main, false).await?;
        // Unlike a list of names, a count of lines leaves out a file that has only been touched.
        let edited = ["diff-index", "HEAD", "-z", "--numstat", "--diff-filter=d", NOT_INTO_SUBMODULES, "--"];
        let note = |record: &[u8]| {
            names.add(&joined(&part.prefix, record.splitn(3, |&byte| byte == b'\t').last().unwrap_or_default()));
        };
        git.each(&edited, note).await?;
    }
    Ok(names)
}

async fn main_checkout(tree: &Tree) -> Result<String> {
    let checkouts = Git::looking(&tree.repository).checkouts().await?;
    Ok(checkouts.into_iter().next().map_or_else(|| tree.repository.clone(), |main| main.path))
}

/// Those of the branch, of a detached head and of the worktree's private refs.
async fn unmerged_commits(tree: &Tree, keep_branch: bool) -> Result<u64> {
    let (git, mut tips) = (Git::looking(&tree.repository), Vec::new());
    if git::is_folder(&tree.git_folder).await? {
        let own = Git::looking(&tree.git_folder);
        tips.extend(own.resolve("HEAD").await?);
        let private = own.ask(&["for-each-ref", "--format=%(objectname)", "refs/worktree"]).await?;
        tips.extend(private.unwrap_or_default().lines().map(String::from));
    }
    tips.extend(git.tip(&tree.branch).await?.map(|tip| if keep_branch { format!("^{tip}") } else { tip }));
    tips.extend(git.tip(&tree.base).await?.map(|tip| format!("^{tip}")));
    match tips.iter().any(|tip| !tip.starts_with('^')) {
        true => git.count_commits(&tips.iter().map(String::as_str).collect::<Vec<_>>()).await,
        false => Ok(0),
    }
}
