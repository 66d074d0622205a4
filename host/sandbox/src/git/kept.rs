//! Keeps a confined pane's commits that are on no real branch, and its tags, so that they outlast the pane.

use std::collections::BTreeMap;

use anyhow::Result;

use super::run::Git;
use super::{BRANCHES, DETACHED, Offer, STASH};

const KEPT: &str = "refs/lockpane/confined";

#[derive(Default)]
pub struct Kept {
    /// The refs under [`KEPT`] that this pane has made.
    refs: BTreeMap<String, String>,
    /// The pane made these on no branch. Its reflog, which would keep them, goes when it does.
    detached: Vec<String>,
    stashes: Vec<(String, String)>,
}

impl Kept {
    /// Keeps whatever of the offer no real ref holds, and lets go of the rest.
    pub fn follow(&mut self, git: &Git, offer: &Offer) -> Result<()> {
        let is_alone = |tip: &str| {
            git.run(&["rev-list", "-1", tip, "--not", "HEAD", "--branches", "--tags", "--remotes"])
                .map_or(true, |found| !found.is_empty())
        };
        let (detached, branches): (Vec<_>, Vec<_>) = offer.changes.iter().partition(|change| change.name == DETACHED);
        let detached = detached.first().map(|change| &change.to);
        if let Some(tip) = detached.filter(|_| !offer.is_under_way) {
            self.detached.retain(|earlier| !git.contains(tip, earlier));
            self.detached.push(tip.clone());
        }
        self.detached.retain(|tip| is_alone(tip));
        self.stashes.clone_from(&offer.stashes);
        let on_branches =
            branches.into_iter().map(|change| (change.name.trim_start_matches(BRANCHES).to_owned(), &change.to));
        let others = self.detached.iter().chain(detached).map(|tip| (format!("{tip:.12}"), tip));
        let stashes = self.stashes.iter().map(|(tip, _)| (format!("stash-{tip:.12}"), tip));
        let wanted = on_branches.chain(others).chain(stashes).filter(|(_, tip)| is_alone(tip));
        let wanted = wanted.chain(offer.tags.iter().map(|(name, object)| (name.replacen("refs/", "", 1), object)));
        let earlier = self.refs.clone().into_iter().filter(|_| offer.is_partial);
        let wanted = earlier
            .chain(wanted.map(|(name, tip)| (format!("{KEPT}/{}/{name}", std::process::id()), tip.clone())))
            .collect();
        self.replace(git, wanted)
    }

    pub fn name_of(&self, commit: &str) -> Option<&String> {
        self.refs.iter().find(|(_, tip)| *tip == commit).map(|(name, _)| name)
    }

    /// What the pane has left in its stash goes on top of the person's.
    pub fn store_stashes(&mut self, git: &Git) -> Result<()> {
        for (commit, message) in self.stashes.iter().rev() {
            git.run(&["update-ref", "--create-reflog", "-m", &format!("{message:.200} "), STASH, commit])?;
        }
        let mut rest = self.refs.clone();
        rest.retain(|_, tip| self.stashes.iter().all(|(commit, _)| commit != tip));
        self.replace(git, rest)
    }

    fn replace(&mut self, git: &Git, refs: BTreeMap<String, String>) -> Result<()> {
        let gone = self.refs.keys().filter(|name| !refs.contains_key(*name)).map(|name| format!("delete {name}\n"));
        let new = refs.iter().filter(|(name, tip)| self.refs.get(*name) != Some(tip));
        for commands in [gone.collect::<String>(), new.map(|(name, tip)| format!("update {name} {tip}\n")).collect()] {
            if !commands.is_empty() {
                git.feed(&["update-ref", "--no-deref", "--stdin"], commands.as_bytes())?;
            }
        }
        self.refs = refs;
        Ok(())
    }
}
