//! Deletes the lock files that a killed git has left, and no others.

use std::ops::RangeInclusive;
use std::time::Duration;

use lockpane_sdk::process::Program;
use lockpane_sdk::{Result, task};

use crate::git::{Git, full_name};
use crate::program;

/// What making or deleting a branch locks, beside the branch.
pub const OF_A_BRANCH: &[&str] = &["packed-refs", "config", "reftable/tables.list"];

/// What a commit or a merge locks, beside the branch.
pub const OF_A_COMMIT: &[&str] = &["index", "HEAD", "ORIG_HEAD", "AUTO_MERGE", "packed-refs", "reftable/tables.list"];

/// The host gives a program two seconds to end, so a lock that outlasts this is not being given back.
const TIME_TO_LET_GO: Duration = Duration::from_secs(3);

const TIME_TO_ANSWER: Duration = Duration::from_secs(60);

/// Deletes those of one checkout that were made in `period`, in seconds since the epoch, and that nobody lets go of.
pub async fn clear(folder: &str, branch: &str, locked: &[&str], period: RangeInclusive<u64>) -> Result {
    let branch = full_name(branch);
    let mut args = vec!["rev-parse", "--path-format=absolute", "--git-path", &branch];
    args.extend(locked.iter().flat_map(|name| ["--git-path", name]));
    let mut held = Vec::new();
    for locked in Git::looking(folder).ask(&args).await?.unwrap_or_default().lines() {
        let path = format!("{locked}.lock");
        held.extend(written_at(&path).await?.filter(|time| period.contains(time)).map(|time| (path, time)));
    }
    if !held.is_empty() {
        task::sleep(TIME_TO_LET_GO).await?;
    }
    for (path, time) in held {
        if written_at(&path).await? == Some(time) {
            delete(&path).await?;
        }
    }
    Ok(())
}

/// Whatever needs the lock next says so if this fails.
pub async fn delete(path: &str) -> Result {
    program::run(&Program::new(["rm", "-f", "--", path]), b"", None, TIME_TO_ANSWER).await.map(drop)
}

/// `None` if there is no such file.
async fn written_at(path: &str) -> Result<Option<u64>> {
    Ok(program::run(&Program::new(["date", "-r", path, "+%s"]), b"", None, TIME_TO_ANSWER).await?.text().parse().ok())
}
