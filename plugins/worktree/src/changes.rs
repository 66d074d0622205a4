//! What a worktree holds that its base does not: commits, edits and new files alike, its submodules' included.
//!
//! Invariant: looking changes nothing that the agent can see, and never takes the lock on its index.

use lockpane_sdk::{Error, Result};
use serde::Serialize;

use crate::git::{Git, full_name};
use crate::status::{self, Kind, NOT_INTO_SUBMODULES};
use crate::submodules::{self, Part};
use crate::tree::Tree;
use crate::{index, turns};

/// New files whose lines are counted. More than this is a build folder that nobody has ignored yet.
const MAX_NEW_FILES: usize = 1000;

/// Tracked files that are listed. Each takes memory in every open review.
const MAX_TRACKED_FILES: usize = 20_000;

const PLAIN: [&str; 4] = ["--no-ext-diff", "--no-textconv", "--no-color", NOT_INTO_SUBMODULES];

/// Git compares only files that are in an index, so the untracked ones are entered in one of their own.
const INDEX: &str = "untracked";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct File {
    pub path: String,
    /// `None` for a binary file.
    pub added: Option<u64>,
    pub removed: Option<u64>,
    pub untracked: bool,
    /// Its place in `Changes::parts`.
    #[serde(skip)]
    part: usize,
}

impl File {
    pub fn lines(&self) -> String {
        self.added.zip(self.removed).map_or("binary".into(), |(added, removed)| format!("+{added} -{removed}"))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    pub files: Vec<File>,
    /// The commit that is checked out.
    pub commit: String,
    /// Files that no commit holds as they are now.
    pub uncommitted: usize,
    /// Files and nested repositories that `files` leaves out.
    pub uncounted: usize,
    /// Each with the commit that it is compared with.
    parts: Vec<(Part, String)>,
}

impl Changes {
    pub async fn of(tree: &Tree) -> Result<Self> {
        let _one_at_a_time = turns::take(&tree.git_folder).await;
        let mut changes = Self::default();
        for part in submodules::parts(tree).await? {
            let start = changes.start_of(tree, &part).await?;
            changes.add(&part, &start).await?;
            changes.parts.push((part, start));
        }
        changes.files.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(changes)
    }

    /// Where the branch left its base or, for a submodule, the commit that it was at there.
    async fn start_of(&self, tree: &Tree, part: &Part) -> Result<String> {
        let git = Git::looking(&part.folder);
        let Some((outer, start)) = self.parts.iter().rfind(|(outer, _)| part.prefix.starts_with(&outer.prefix)) else {
            let found = git.run(&["merge-base", &full_name(&tree.base), "HEAD"]).await?;
            return match found.status {
                0 => Ok(found.text()),
                1 => Err(Error::Failed(format!("{} and {} have no commit in common", tree.branch, tree.base))),
                _ => Err(Error::Failed(format!("git merge-base failed: {}", found.complaint()))),
            };
        };
        let path = part.prefix[outer.prefix.len()..].trim_end_matches('/');
        let recorded = match Git::looking(&outer.folder).resolve(&format!("{start}:{path}")).await? {
            Some(commit) => git.resolve(&format!("{commit}^{{commit}}")).await?,
            None => None,
        };
        Ok(recorded.unwrap_or_else(|| "HEAD".into()))
    }

    async fn add(&mut self, part: &Part, start: &str) -> Result {
        let git = Git::looking_at_files(&part.folder).await?;
        let room = MAX_NEW_FILES.saturating_sub(self.files.iter().filter(|file| file.untracked).count());
        let mut new = Vec::new();
        let note = |path: &[u8], kind| {
            self.uncommitted += 1;
            match kind {
                Kind::Untracked if new.len() < room => new.push(path.to_vec()),
                Kind::Untracked | Kind::Repository => self.uncounted += 1,
                Kind::Edited | Kind::Conflicted => {}
            }
        };
        let head = status::each(&git, note).await?;
        if part.prefix.is_empty() {
            self.commit = head.commit;
        }
        let count = [&["diff-index", start, "--numstat", "-z"][..], &PLAIN, &["--"]].concat();
        git.each(&count, |record| self.note_count(part, record, false)).await?;
        if !new.is_empty() {
            let git = index::empty_spare(&git, &part.git_folder, INDEX).await?;
            let add = ["add", "--intent-to-add", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"];
            git.ok_on(&add, &new.join(&0)).await?;
            let count = [&["diff-files", "--numstat", "-z"][..], &PLAIN].concat();
            git.each(&count, |record| self.note_count(part, record, true)).await?;
        }
        Ok(())
    }

    fn note_count(&mut self, part: &Part, record: &[u8], untracked: bool) {
        let record = String::from_utf8_lossy(record);
        let mut fields = record.splitn(3, '\t');
        let [added, removed, path] = [(); 3].map(|()| fields.next().unwrap_or_default());
        if !untracked && self.files.len() >= MAX_TRACKED_FILES {
            self.uncounted += 1;
        } else {
            let (added, removed, path) = (added.parse().ok(), removed.parse().ok(), format!("{}{path}", part.prefix));
            self.files.push(File { path, added, removed, untracked, part: self.parts.len() });
        }
    }

    pub fn added(&self) -> u64 {
        self.files.iter().filter_map(|file| file.added).sum()
    }

    pub fn removed(&self) -> u64 {
        self.files.iter().filter_map(|file| file.removed).sum()
    }

    /// `+12 -3`, and whether that is all.
    pub fn lines(&self) -> String {
        format!("+{} -{}{}", self.added(), self.removed(), if self.uncounted > 0 { " (partial)" } else { "" })
    }

    /// Of one file, or of all.
    pub async fn patch(&self, tree: &Tree, only: Option<&File>) -> Result<Vec<u8>> {
        let _one_at_a_time = turns::take(&tree.git_folder).await;
        let (files, mut patch) = (only.map_or(&self.files[..], std::slice::from_ref), Vec::new());
        for (place, (Part { prefix, folder, git_folder }, start)) in self.parts.iter().enumerate() {
            for untracked in [false, true] {
                if !files.iter().any(|file| file.part == place && file.untracked == untracked) {
                    continue;
                }
                let git = Git::looking_at_files(folder).await?;
                let (git, command) = match untracked {
                    true => (index::spare(&git, git_folder, INDEX).await?, vec!["diff-files"]),
                    false => (git, vec!["diff-index", start]),
                };
                let (old, new) = (format!("--src-prefix=a/{prefix}"), format!("--dst-prefix=b/{prefix}"));
                let pathspec = only.map(|file| pathspec(&file.path[prefix.len()..]));
                let mut args = [&["--no-literal-pathspecs"], &command[..], &PLAIN, &[&old, &new, "-p", "--"]].concat();
                args.extend(pathspec.as_deref());
                patch.extend(git.ok_on(&args, b"").await?.stdout);
            }
        }
        Ok(patch)
    }
}

/// An argument must be UTF-8, so a wildcard stands for those bytes of a name that are not.
fn pathspec(path: &str) -> String {
    if !path.contains(char::REPLACEMENT_CHARACTER) {
        return format!(":(literal){path}");
    }
    let escaped = path.chars().map(|c| match c {
        char::REPLACEMENT_CHARACTER => "*".into(),
        '*' | '?' | '[' | '\\' => format!("\\{c}"),
        c => c.to_string(),
    });
    format!(":(glob){}", escaped.collect::<String>())
}
