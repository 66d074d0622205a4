//! Says which of the real branches a confined pane may move.
//!
//! Invariant: those are the one that the person has checked out and the ones that the pane has made, and no commit that
//! came from outside a sandbox is dropped from one.

use std::collections::BTreeSet;
use std::fs;

use super::run::{Git, Refs};
use super::{BRANCHES, Change, DETACHED, Offer};

/// A branch's reflog says this, and then names the last commit on it that came from outside, if there is one.
pub const LOGGED: &str = "confined pane: on top of";

/// The real folder holds one of these while the person is in the middle of something.
const UNFINISHED: [&str; 4] = ["CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply", "rebase-merge"];

pub struct Branches<'a> {
    pub git: &'a Git,
    pub real: &'a Refs,
    pub own: &'a BTreeSet<String>,
}

impl Branches<'_> {
    /// Returns the last commit from outside that the branch will hold, or why it may not move.
    pub fn judge(&self, Change { name, from, to }: &Change, offer: &Offer) -> Result<Option<String>, String> {
        let real = self.real;
        let Some(tip) = real.tips.get(name) else { return self.judge_new(name, to, offer).map(|()| None) };
        let is_checked_out = real.head.as_deref().unwrap_or(DETACHED) == name;
        if !is_checked_out && !self.is_free(name) {
            return Err("a confined pane commits only on the branch that it was given, or on a new one".into());
        } else if from.as_ref() != Some(tip) && !self.git.contains(to, tip) {
            return Err(format!("it has moved outside meanwhile. Run `git rebase {tip:.12}`"));
        }
        self.check_nothing_is_unfinished(to)?;
        let logged =
            self.git.run(&["log", "-1", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", name, "--"]);
        let floor = match logged.as_deref().ok().and_then(|entry| entry.strip_prefix(&format!("{tip} {LOGGED} "))) {
            Some("nothing") => return Ok(None),
            floor => floor.unwrap_or(tip).to_owned(),
        };
        match self.git.contains(to, &floor) {
            true => Ok(Some(floor)),
            false => Err(format!(
                "that would drop {floor:.12}, which no confined pane made. Run `git reset --soft {tip:.12}`, and commit on top"
            )),
        }
    }

    fn judge_new(&self, name: &String, commit: &str, offer: &Offer) -> Result<(), String> {
        let short = name.strip_prefix(BRANCHES).ok_or("it is on no branch")?;
        let same = ["refs/", "refs/tags/", "refs/remotes/"].map(|kind| format!("{kind}{short}"));
        let is_beneath = |inner: &str, outer: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'));
        let clashes = |other: &String| {
            other == name
                || same.contains(other)
                || is_beneath(other, &same[2])
                || is_beneath(other, name)
                || is_beneath(name, other)
        };
        let mut names = self.real.tips.keys().chain(self.real.aliases.iter().map(|(alias, _)| alias));
        if self.real.head.as_ref() == Some(name) {
            Ok(())
        } else if short.starts_with("refs/") || names.any(clashes) {
            Err("that name clashes with another outside. Give it a different one".into())
        } else if offer.head.as_ref() != Some(name) {
            Err("it is not checked out".into())
        } else {
            self.check_nothing_is_unfinished(commit)
        }
    }

    fn check_nothing_is_unfinished(&self, commit: &str) -> Result<(), String> {
        let merging = fs::read_to_string(self.git.folder.join("MERGE_HEAD")).unwrap_or_default();
        let is_concluded = merging.lines().all(|other| !other.starts_with('-') && self.git.contains(commit, other));
        match is_concluded && !UNFINISHED.iter().any(|name| self.git.folder.join(name).exists()) {
            true => Ok(()),
            false => Err("a merge or a rebase is under way outside".into()),
        }
    }

    /// Whether it is one of the pane's own branches, and no worktree has checked it out since.
    pub fn is_free(&self, branch: &String) -> bool {
        let holder = || self.git.run(&["for-each-ref", "--format=%(worktreepath)", branch]);
        self.own.contains(branch)
            && self.real.tips.contains_key(branch)
            && holder().is_ok_and(|holder| holder.is_empty())
    }
}
