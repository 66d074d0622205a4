//! Finishes or undoes the commands that a crash or a restart cut short.
//!
//! Invariant: this runs when the plugin starts and before every command, and each of its steps can be cut short and
//! taken again.

use lockpane_sdk::{Error, Result, status, task};

use crate::journal::{self, HEARTBEAT, Operation, Record, SILENCE};
use crate::lock_files::{self, OF_A_BRANCH, OF_A_COMMIT};
use crate::{commit, create, git, merge, remove, rows, turns};

/// A record that cannot be dealt with would otherwise block its worktree for ever.
const MAX_FAILURES: u32 = 10;

pub async fn at_start() -> Result {
    // What cannot be dealt with yet is tried again: a git may still be running, or another session may have just died.
    while !Record::unheld()?.is_empty() {
        and_notify().await?;
        task::sleep(HEARTBEAT).await?;
    }
    Ok(())
}

/// For when there is no caller to tell.
pub async fn and_notify() -> Result {
    for note in all().await? {
        lockpane_sdk::warn!("{note}");
        status::notify(None, &note).ok();
    }
    Ok(())
}

/// Returns what to tell the person.
pub async fn all() -> Result<Vec<String>> {
    let _one_at_a_time = turns::take("recovery").await;
    let mut notes = Vec::new();
    for record in Record::unheld()? {
        let session = git::session().await?;
        if record.session != session && !has_lost_its_holder(&record).await? {
            continue;
        }
        if record.has_survivor().await {
            // One that the keeper has told to end does so within this time.
            task::sleep(HEARTBEAT).await?;
            if record.has_survivor().await {
                continue;
            }
        }
        let mut record = record.take_over(session)?;
        let outcome = recover(&record).await;
        record.failures += 1;
        let is_last = outcome.is_ok() || record.failures >= MAX_FAILURES || matches!(outcome, Err(Error::Denied(_)));
        if is_last { record.delete() } else { record.save() }?;
        if !is_last && record.failures > 1 {
            continue;
        }
        let outcome = outcome.unwrap_or_else(|error| format!("could be neither finished nor undone: {error}"));
        notes.push(format!(
            "`worktree {} {}` was cut short, and {outcome}",
            record.operation.name(),
            record.tree.branch
        ));
        rows::refresh(&record.tree)?;
    }
    Ok(notes)
}

async fn has_lost_its_holder(record: &Record) -> Result<bool> {
    if journal::now().abs_diff(record.last_heard) < SILENCE {
        return Ok(false);
    }
    // The machine may only have been asleep.
    task::sleep(HEARTBEAT * 2).await?;
    Ok(Record::unheld()?.contains(record))
}

/// Returns how the sentence about it ends.
async fn recover(record: &Record) -> Result<String> {
    let tree = &record.tree;
    if !git::is_folder(&tree.repository).await? {
        return Ok("its repository has gone".into());
    }
    clear_locks(record).await?;
    match &record.operation {
        Operation::New(progress) => create::recover(tree, progress, record.is_recent()).await,
        Operation::Commit(progress) => commit::recover(progress, record.is_recent()).await,
        Operation::Merge(progress) => merge::recover(tree, progress).await,
        Operation::Remove(progress) => remove::recover(tree, progress, record.is_recent()).await,
    }
}

pub async fn clear_locks(record: &Record) -> Result {
    let tree = &record.tree;
    let (folders, branch, locked) = match &record.operation {
        // The worktree's own lock files go with it.
        Operation::New(_) | Operation::Remove(_) => (vec![&tree.repository], &tree.branch, OF_A_BRANCH),
        Operation::Commit(progress) => (progress.folders().collect(), &tree.branch, OF_A_COMMIT),
        Operation::Merge(progress) => (vec![&progress.home], &tree.base, OF_A_COMMIT),
    };
    for folder in folders {
        if git::is_folder(folder).await? {
            lock_files::clear(folder, branch, locked, record.period()).await?;
        }
    }
    Ok(())
}
