//! Lets tasks take turns at a repository, a worktree or anything else that has a name.

use lockpane_sdk::{AsyncPlugin, task};

use crate::Worktrees;

/// Held by one task at a time, until it is dropped.
pub struct Turn(String);

pub async fn take(name: &str) -> Turn {
    task::until(|| Worktrees::get().turns.borrow_mut().insert(name.into()).then(|| Turn(name.into()))).await
}

impl Drop for Turn {
    fn drop(&mut self) {
        Worktrees::get().turns.borrow_mut().remove(&self.0);
    }
}
