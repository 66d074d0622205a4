//! The record of each command of several steps, from before its first change until after its last.
//!
//! Invariant: a record that no running command holds is of a command that was cut short. Sessions share the store, so
//! a record names its session, and is written again every few seconds to show the others that it is still held.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use lockpane_sdk::process::Program;
use lockpane_sdk::task::{self, Task};
use lockpane_sdk::{AsyncPlugin, Error, Result, store};
use serde::{Deserialize, Serialize};

use crate::git::{self, Git};
use crate::tree::Tree;
use crate::{Worktrees, commit, create, merge, program, remove};

const KEY_PREFIX: &str = "unfinished-";
const VERSION: u32 = 1;

/// A setting that means nothing to git, by which its command line can be told from any other.
const MARK: &str = "lockpane.record";

const TIME_TO_SEARCH: Duration = Duration::from_secs(10);

pub const HEARTBEAT: Duration = Duration::from_secs(2);

/// Another session's record that has not been written for this many seconds may have lost its holder.
pub const SILENCE: u64 = 10;

/// After this many seconds, the person may have gone on working in what a command left.
const STILL_UNTOUCHED: u64 = 30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    New(create::Progress),
    Commit(commit::Progress),
    Merge(merge::Progress),
    Remove(remove::Progress),
}

impl Operation {
    pub fn name(&self) -> &'static str {
        match self {
            Self::New(_) => "new",
            Self::Commit(_) => "commit",
            Self::Merge(_) => "merge",
            Self::Remove(_) => "remove",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub session: String,
    /// Both are seconds since the Unix epoch.
    began: u64,
    pub last_heard: u64,
    /// How often finishing or undoing it has failed.
    pub failures: u32,
    pub tree: Tree,
    pub operation: Operation,
}

impl Record {
    /// Those that no task of this instance holds. One that a later version wrote is left to that version.
    pub fn unheld() -> Result<Vec<Self>> {
        let keys = store::keys()?.into_iter().filter(|key| key.starts_with(KEY_PREFIX));
        let keys = keys.filter(|key| !Worktrees::get().held_records.borrow().contains(key));
        Ok(keys.filter_map(|key| store::get::<Self>(&key).ok()?).filter(|record| record.version == VERSION).collect())
    }

    /// When the command's programs may have been running.
    pub fn period(&self) -> RangeInclusive<u64> {
        // A file's time comes from a coarser clock, and a program has two seconds to end.
        self.began.saturating_sub(1)..=self.last_heard + HEARTBEAT.as_secs() + 3
    }

    pub fn is_recent(&self) -> bool {
        now().saturating_sub(self.last_heard) < STILL_UNTOUCHED
    }

    /// Whether a git that [`Journal::mark`] marked is still running, as it can be if the keeper was killed too.
    pub async fn has_survivor(&self) -> bool {
        // Where there is no `pgrep`, none can be found.
        let search = Program::new(["pgrep", "-f", &format!("^git -c {MARK}={} ", key_for(&self.tree))]);
        program::run(&search, b"", None, TIME_TO_SEARCH).await.is_ok_and(|output| output.status == 0)
    }

    /// Makes it this session's, as it stands. Its times stay, since they tell which lock files are its own.
    pub fn take_over(mut self, session: String) -> Result<Self> {
        self.session = session;
        self.save().map(|()| self)
    }

    /// Saves it, as a sign that it is still held.
    fn renew(&mut self) -> Result {
        self.last_heard = now();
        self.save()
    }

    pub fn save(&self) -> Result {
        store::set(&key_for(&self.tree), self)
    }

    pub fn delete(&self) -> Result {
        store::delete(&key_for(&self.tree))
    }
}

/// A running command's hold on its record. If it is dropped before `end`, the command counts as cut short.
pub struct Journal {
    key: String,
    record: Rc<RefCell<Record>>,
    kills_before: u64,
    _heartbeat: Task,
}

impl Journal {
    pub async fn begin(tree: &Tree, operation: Operation) -> Result<Self> {
        let (key, session, now) = (key_for(tree), git::session().await?, now());
        check_none_for(tree)?;
        let tree = tree.clone();
        let record = Record { version: VERSION, session, began: now, last_heard: now, failures: 0, tree, operation };
        record.save()?;
        Worktrees::get().held_records.borrow_mut().insert(key.clone());
        let record = Rc::new(RefCell::new(record));
        let beating = record.clone();
        let heartbeat = Task::spawn(async move {
            loop {
                task::sleep(HEARTBEAT).await?;
                beating.borrow_mut().renew()?;
            }
        });
        Ok(Self { key, record, kills_before: program::kills(), _heartbeat: heartbeat })
    }

    /// For a git that may wait long in a hook, and must not be undone while it does.
    pub fn mark<'a>(&self, git: Git<'a>) -> Git<'a> {
        git.option(&["-c", &format!("{MARK}={}", self.key)])
    }

    /// Records how far the command has come.
    pub fn note(&self, tree: &Tree, operation: Operation) -> Result {
        let mut record = self.record.borrow_mut();
        (record.tree, record.operation) = (tree.clone(), operation);
        record.renew()
    }

    /// For a command that has failed: deletes the lock files of any of its programs that was killed.
    pub async fn clear_locks(&self) -> Result {
        let record = self.record.borrow().clone();
        if program::kills() > self.kills_before { crate::recover::clear_locks(&record).await } else { Ok(()) }
    }

    pub fn end(self) -> Result {
        store::delete(&self.key)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        Worktrees::get().held_records.borrow_mut().remove(&self.key);
    }
}

/// Refuses while any session has a command under way for the worktree.
pub fn check_none_for(tree: &Tree) -> Result {
    let Some(Record { operation, session, .. }) = store::get(&key_for(tree))? else { return Ok(()) };
    let (name, branch) = (operation.name(), &tree.branch);
    Err(Error::Failed(format!(
        "`worktree {name} {branch}` has not ended in the session {session}; try again when it has"
    )))
}

/// Seconds since the Unix epoch.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// A path can be longer than a key may be. This is FNV-1a, which stays the same from one build to the next.
fn key_for(tree: &Tree) -> String {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{KEY_PREFIX}{:016x}", tree.path.bytes().fold(0xcbf2_9ce4_8422_2325, mix))
}
