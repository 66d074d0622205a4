//! What a worktree holds that its base does not: commits, edits and new files alike.
//!
//! Invariant: looking changes nothing that the agent can see, and never takes the lock on its index.

use lockpane_sdk::Result;
use serde::Serialize;

use crate::git::{Git, full_name};
use crate::task;
use crate::tree::Tree;

/// New files whose lines are counted. More than this is a build folder that nobody has ignored yet.
const MAX_NEW_FILES: usize = 1000;

const PLAIN: [&str; 4] = ["--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty"];

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct File {
    pub path: String,
    /// `None` for a binary file.
    pub added: Option<u64>,
    pub removed: Option<u64>,
    pub untracked: bool,
}

impl File {
    pub fn lines(&self) -> String {
        self.added.zip(self.removed).map_or("binary".into(), |(added, removed)| format!("+{added} -{removed}"))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    pub files: Vec<File>,
    pub status: Status,
    /// New files and nested repositories that `files` leaves out.
    pub unlisted: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// The branch that is checked out.
    pub head: String,
    pub commit: String,
    /// Tracked files that differ from the last commit.
    pub edited: usize,
    untracked: Vec<Vec<u8>>,
}

impl Status {
    pub async fn of(git: &Git<'_>) -> Result<Self> {
        let args =
            ["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall", PLAIN[3]];
        let mut status = Self::default();
        for entry in git.ok_on(&args, b"").await?.stdout.split(|&byte| byte == 0) {
            let header =
                |name: &str| entry.strip_prefix(name.as_bytes()).map(|value| String::from_utf8_lossy(value).into());
            match entry {
                [b'?', b' ', path @ ..] => status.untracked.push(path.to_vec()),
                [b'1' | b'2' | b'u', ..] => status.edited += 1,
                _ => {
                    status.head = header("# branch.head ").unwrap_or(status.head);
                    status.commit = header("# branch.oid ").unwrap_or(status.commit);
                }
            }
        }
        Ok(status)
    }

    /// Files that no commit holds as they are now.
    pub fn uncommitted(&self) -> usize {
        self.edited + self.untracked.len()
    }
}

impl Changes {
    pub async fn of(tree: &Tree) -> Result<Self> {
        let _one_at_a_time = task::lock(&tree.git_folder).await;
        let git = Git::looking_at_files(&tree.path).await?;
        let status = Status::of(&git).await?;
        let mut files = parse_counts(&compare_tracked(&git, tree, &["--numstat", "-z"]).await?, false);
        let new = status.untracked.iter().filter(|path| !path.ends_with(b"/")).take(MAX_NEW_FILES);
        let new: Vec<&[u8]> = new.map(Vec::as_slice).collect();
        if !new.is_empty() {
            let git = with_spare_index(git, tree);
            git.ok(&["read-tree", "--empty"]).await?;
            let add = ["add", "--intent-to-add", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"];
            git.ok_on(&add, &new.join(&0)).await?;
            files.extend(parse_counts(&compare_untracked(&git, &["--numstat", "-z"]).await?, true));
        }
        files.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(Self { files, unlisted: status.untracked.len() - new.len(), status })
    }

    pub fn added(&self) -> u64 {
        self.files.iter().filter_map(|file| file.added).sum()
    }

    pub fn removed(&self) -> u64 {
        self.files.iter().filter_map(|file| file.removed).sum()
    }

    /// Of one file, or of all.
    pub async fn patch(&self, tree: &Tree, only: Option<&File>) -> Result<Vec<u8>> {
        let _one_at_a_time = task::lock(&tree.git_folder).await;
        let git = Git::looking_at_files(&tree.path).await?;
        let args: Vec<&str> = ["--patch", "--"].into_iter().chain(only.map(|file| file.path.as_str())).collect();
        let files = only.map_or(&self.files[..], std::slice::from_ref);
        let mut patch = Vec::new();
        if files.iter().any(|file| !file.untracked) {
            patch = compare_tracked(&git, tree, &args).await?;
        }
        if files.iter().any(|file| file.untracked) {
            patch.extend(compare_untracked(&with_spare_index(git, tree), &args).await?);
        }
        Ok(patch)
    }
}

/// Git compares only files that are in an index, so the untracked ones are entered in one of their own.
fn with_spare_index<'a>(git: Git<'a>, tree: &Tree) -> Git<'a> {
    git.env("GIT_INDEX_FILE", &format!("{}/lockpane-index", tree.git_folder))
}

async fn compare_tracked(git: &Git<'_>, tree: &Tree, args: &[&str]) -> Result<Vec<u8>> {
    let base = full_name(&tree.base);
    Ok(git.ok_on(&[&["diff-index", "--merge-base", &base][..], &PLAIN, args].concat(), b"").await?.stdout)
}

async fn compare_untracked(git: &Git<'_>, args: &[&str]) -> Result<Vec<u8>> {
    Ok(git.ok_on(&[&["diff-files"][..], &PLAIN, args].concat(), b"").await?.stdout)
}

fn parse_counts(listed: &[u8], untracked: bool) -> Vec<File> {
    let file = |entry: &str| {
        let mut fields = entry.splitn(3, '\t');
        let (added, removed) = (fields.next()?.parse().ok(), fields.next()?.parse().ok());
        Some(File { path: fields.next()?.into(), added, removed, untracked })
    };
    String::from_utf8_lossy(listed).split('\0').filter_map(file).collect()
}

/// `1 file`, `2 files`.
pub fn counted(count: impl TryInto<u64> + Copy + std::fmt::Display, noun: &str) -> String {
    format!("{count} {noun}{}", if matches!(count.try_into(), Ok(1)) { "" } else { "s" })
}
