//! Reads `git status`, however long it is.

use lockpane_sdk::Result;

use crate::git::Git;

/// Git would run a submodule's own filters to see whether it is dirty, so each submodule is looked at apart.
pub const NOT_INTO_SUBMODULES: &str = "--ignore-submodules=dirty";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    pub branch: String,
    pub commit: String,
}

/// Why no commit holds a path as it is now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Edited,
    Conflicted,
    Untracked,
    /// An untracked folder with a `.git` of its own.
    Repository,
}

/// Hands over each uncommitted path of one checkout.
pub async fn each(git: &Git<'_>, mut take: impl FnMut(&[u8], Kind)) -> Result<Head> {
    let args = [
        "status",
        "--porcelain=v2",
        "-z",
        "--branch",
        "--no-ahead-behind",
        "--no-renames",
        "-uall",
        NOT_INTO_SUBMODULES,
    ];
    let mut head = Head::default();
    let read = |entry: &[u8]| {
        let after = |fields: usize| entry.splitn(fields + 1, |&byte| byte == b' ').last().unwrap_or_default();
        match entry {
            [b'?', .., b'/'] => take(after(1), Kind::Repository),
            [b'?', ..] => take(after(1), Kind::Untracked),
            [b'1', ..] => take(after(8), Kind::Edited),
            [b'u', ..] => take(after(10), Kind::Conflicted),
            _ if entry.starts_with(b"# branch.head ") => head.branch = String::from_utf8_lossy(after(2)).into(),
            _ if entry.starts_with(b"# branch.oid ") => head.commit = String::from_utf8_lossy(after(2)).into(),
            _ => {}
        }
    };
    git.each(&args, read).await?;
    Ok(head)
}
