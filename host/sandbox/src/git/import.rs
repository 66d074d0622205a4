//! Takes a confined pane's commits into the real repository, from outside.
//!
//! Invariant: once its objects have been taken, each commit that is offered is on a branch or is kept, whatever fails.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread::JoinHandle;

use anyhow::Result;
use lockpane_session::confine::GitFolders;
use lockpane_session::confine::ports::{receive, send};

use super::branches::{Branches, LOGGED};
use super::kept::Kept;
use super::run::{Git, Refs};
use super::{BRANCHES, Change, DETACHED, Message, Offer, Receipt, objects};
use crate::restrictions::write_only_beneath;

pub struct Importer {
    git: Git,
    folders: GitFolders,
    /// The branch that was checked out when this last looked.
    head: Option<String>,
    /// The branches that the pane may move.
    own: BTreeSet<String>,
    kept: Kept,
}

impl Importer {
    /// Reads the refs while the sandbox is being made. It then answers on the link that it is sent, until that closes.
    pub fn start(folders: GitFolders) -> (mpsc::Sender<UnixStream>, JoinHandle<Result<()>>) {
        let ((sender, links), (head, own, kept)) = (mpsc::channel(), Default::default());
        let mut importer = Self { git: Git::of(&folders, folders.own.clone()), folders, head, own, kept };
        let serve = move || {
            write_only_beneath(&importer.folders.common)?;
            let (refs, link) = (importer.git.refs().map_err(in_words), links.recv()?);
            send(&link, &refs, &[])?;
            while importer.answer(&link).is_ok() {}
            importer.kept.store_stashes(&importer.git)
        };
        (sender, std::thread::spawn(serve))
    }

    fn answer(&mut self, link: &UnixStream) -> io::Result<()> {
        let (message, mut files) = receive::<Message>(link)?;
        let file = File::from(files.pop().ok_or(io::ErrorKind::InvalidData)?);
        match message {
            Message::Commits(offer) => send(link, &self.import(offer, file).map_err(in_words), &[]),
            Message::LargeFile => {
                send(link, &objects::store_large_file(&self.folders.common, file).map_err(in_words), &[])
            }
        }
    }

    fn import(&mut self, mut offer: Offer, pack: File) -> Result<Receipt> {
        objects::take(&self.git, &offer, pack)?;
        let mut refusals = Vec::new();
        let moved = self.move_branches(&offer, &mut refusals);
        offer.changes.retain(|change| !moved.as_ref().is_ok_and(|taken| taken.contains(&change.name)));
        let new_tag = offer.tags.iter().find(|(_, object)| self.kept.name_of(object).is_none()).cloned();
        self.kept.follow(&self.git, &offer)?;
        let mut receipt = Receipt { taken: moved?, head: self.head.clone(), remarks: Vec::new() };
        let short = |name: &str| name.trim_start_matches(BRANCHES).to_owned();
        for (Change { name, from, to }, why) in refusals {
            let kept_as = self.kept.name_of(&to).map(|place| format!(" Its commits are kept as {place}."));
            // A branch that only marks a place may never be used, and a rebase ends on its branch again.
            let is_in_use = offer.head.as_deref().unwrap_or(DETACHED) == name;
            let matters =
                if name == DETACHED { kept_as.is_some() && !offer.is_under_way } else { is_in_use || from.is_some() };
            let remark =
                format!("{} has changed only inside the sandbox: {why}.{}", short(&name), kept_as.unwrap_or_default());
            receipt.remarks.extend(matters.then_some(remark));
        }
        if let Some(branch) = offer.head.filter(|it| Some(it) != self.head.as_ref() && receipt.remarks.is_empty()) {
            let (inside, outside) = (short(&branch), short(self.head.as_deref().unwrap_or(DETACHED)));
            receipt.remarks.push(format!("{inside} is checked out only inside the sandbox, so outside its files look like changes to {outside}. Switch back, or to a new branch."));
        }
        let kept_as = new_tag.and_then(|(_, object)| self.kept.name_of(&object));
        receipt.remarks.extend(kept_as.map(|place| format!("tags from the sandbox are kept aside, as in {place}.")));
        Ok(receipt)
    }

    /// Returns the names of the changes that the real repository now has.
    fn move_branches(&mut self, offer: &Offer, refusals: &mut Vec<(Change, String)>) -> Result<Vec<String>> {
        let real = self.git.refs()?;
        if self.head != real.head {
            (self.head, self.own) = (real.head.clone(), real.head.iter().cloned().collect());
        }
        let branches = Branches { git: &self.git, real: &real, own: &self.own };
        let (mut next, mut taken, mut moves) = (real.clone(), Vec::new(), Vec::new());
        for change in &offer.changes {
            if real.tips.get(&change.name) != Some(&change.to) {
                match branches.judge(change, offer) {
                    Ok(floor) => moves.push((change, floor)),
                    Err(why) => {
                        refusals.push((change.clone(), why));
                        continue;
                    }
                }
            }
            next.tips.insert(change.name.clone(), change.to.clone());
            taken.push(change.name.clone());
        }
        let moved = Vec::from_iter(moves.iter().map(|(change, _)| change.name.clone()).filter(|name| name != DETACHED));
        if offer.head != real.head && offer.head.as_ref().is_some_and(|it| moved.contains(it) || branches.is_free(it)) {
            next.head.clone_from(&offer.head);
        }
        // The index goes first, so that whoever sees the branch move finds nothing staged.
        self.git.move_index(real.checked_out(), next.checked_out())?;
        if let Err(error) = self.move_refs(&moves, &real, &next) {
            self.git.move_index(next.checked_out(), self.git.refs()?.checked_out())?;
            return Err(error);
        }
        self.own.extend(moved);
        self.head = next.head;
        Ok(taken)
    }

    fn move_refs(&self, moves: &[(&Change, Option<String>)], real: &Refs, next: &Refs) -> Result<()> {
        for (Change { name, to, .. }, floor) in moves {
            let (why, old) = (format!("{LOGGED} {}", floor.as_deref().unwrap_or("nothing")), real.tips.get(name));
            self.git.run(&[
                "update-ref",
                "--create-reflog",
                "--no-deref",
                "-m",
                &why,
                name,
                to,
                old.map_or("", |it| it),
            ])?;
        }
        if let Some(branch) = next.head.as_ref().filter(|_| next.head != real.head) {
            self.git.run(&["symbolic-ref", "-m", "confined pane: switched branch", "HEAD", branch])?;
        }
        // The pane has concluded a merge that was begun outside.
        if next.checked_out() != real.checked_out() && self.folders.own.join("MERGE_HEAD").exists() {
            self.git.run(&["read-tree", "HEAD"])?;
            self.git.run(&["merge", "--quit"])?;
        }
        Ok(())
    }
}

fn in_words(error: anyhow::Error) -> String {
    format!("{error:#}")
}
