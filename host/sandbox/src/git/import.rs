//! Takes a confined pane's commits into the real repository, from outside.
//!
//! Invariant: the only branches that move are the one that the person has checked out and those that the pane has made,
//! and no commit that came from outside a sandbox is dropped from one. Objects are checked, and only ever added.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::thread::JoinHandle;

use anyhow::{Result, ensure};
use lockpane_session::confine::GitFolders;
use lockpane_session::confine::ports::{receive, send};
use sha2::{Digest, Sha256};

use super::run::{Git, Refs};
use super::{BRANCHES, Change, DETACHED, Message, Offer, Receipt, STASH};
use crate::restrictions::write_only_beneath;

/// Commits that can go on no branch are kept under this, so that they outlast the pane.
const KEPT: &str = "refs/lockpane/confined";

/// A branch's reflog says this, and then names the last commit on it that came from outside, if there is one.
const LOGGED: &str = "confined pane: on top of";

/// The real folder holds one of these while the person is in the middle of something.
const UNFINISHED: [&str; 4] = ["CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply", "rebase-merge"];

/// Each costs a few runs of git.
const MAX_OFFERED_REFS: usize = 1000;

pub struct Importer {
    git: Git,
    folders: GitFolders,
    /// The branch that was checked out when this last looked.
    head: Option<Option<String>>,
    own: BTreeSet<String>,
    /// The refs under [`KEPT`] that this pane has made.
    kept: BTreeMap<String, String>,
    stashes: Vec<(String, String)>,
}

impl Importer {
    /// Answers on the link until it closes.
    pub fn serve(folders: GitFolders, link: UnixStream) -> JoinHandle<()> {
        let git = Git { tool: folders.tool.clone(), folder: folders.own.clone() };
        let (head, own, kept, stashes) = Default::default();
        let mut importer = Self { git, folders, head, own, kept, stashes };
        std::thread::spawn(move || {
            if write_only_beneath(&importer.folders.common).is_ok() {
                while importer.answer(&link).is_ok() {}
                let _ = importer.store_stashes();
            }
        })
    }

    fn answer(&mut self, link: &UnixStream) -> io::Result<()> {
        let (message, mut files) = receive::<Message>(link)?;
        let (file, in_words) = (File::from(files.pop().ok_or(io::ErrorKind::InvalidData)?), |why| format!("{why:#}"));
        match message {
            Message::Commits(offer) => send(link, &self.import(offer, file).map_err(in_words), &[]),
            Message::LargeFile => send(link, &self.store_large_file(file).map_err(in_words), &[]),
        }
    }

    fn import(&mut self, offer: Offer, pack: File) -> Result<Receipt> {
        self.take_objects(&offer, pack)?;
        let real = self.git.refs()?;
        if self.head.replace(real.head.clone()).is_none_or(|last| last != real.head) {
            self.own = real.head.iter().cloned().collect();
        }
        let (mut next, mut receipt, mut moves, mut kept) =
            (real.clone(), Receipt::default(), Vec::new(), BTreeMap::new());
        for change @ Change { name, to, .. } in &offer.changes {
            let short = name.strip_prefix(BRANCHES).unwrap_or(name);
            match self.judge(change, &offer, &real) {
                _ if real.tips.get(name) == Some(to) => receipt.taken.push(name.clone()),
                Ok(floor) => {
                    next.tips.insert(name.clone(), to.clone());
                    moves.push((change, floor));
                }
                Err(why) => {
                    let has_work = !self
                        .git
                        .run(&["rev-list", "-1", to, "--not", "--branches", "--tags", "--remotes"])?
                        .is_empty();
                    let place = has_work.then(|| format!("{KEPT}/{}/{short}", std::process::id()));
                    let kept_as = place.iter().map(|place| format!(" Its commits are kept as {place}."));
                    // A rebase detaches HEAD on its way, and a branch that only marks a place may never be used.
                    if name != DETACHED && (has_work || change.from.is_some()) {
                        receipt.remarks.push(
                            format!("{short} has changed only inside the sandbox: {why}.")
                                + &String::from_iter(kept_as),
                        );
                    }
                    kept.extend(place.map(|place| (place, to.clone())));
                }
            }
        }
        let is_moved = |branch: &String| moves.iter().any(|(change, _)| change.name == *branch);
        if let Some(branch) =
            offer.head.as_ref().filter(|it| offer.head != real.head && (is_moved(it) || self.is_free(it, &real)))
        {
            next.head = Some(branch.clone());
        }
        kept.extend(
            offer
                .stashes
                .iter()
                .map(|(commit, _)| (format!("{KEPT}/{}/stash-{commit}", std::process::id()), commit.clone())),
        );

        // The index goes first, so that whoever sees the branch move finds nothing staged.
        self.git.move_index(real.checked_out(), next.checked_out())?;
        if let Err(error) = self.move_refs(&moves, &real, &next) {
            self.git.move_index(next.checked_out(), self.git.refs()?.checked_out())?;
            return Err(error);
        }
        receipt.taken.extend(moves.iter().map(|(change, _)| change.name.clone()));
        self.own.extend(moves.iter().map(|(change, _)| change.name.clone()).filter(|name| name != DETACHED));
        (self.head, receipt.head, self.stashes) = (Some(next.head.clone()), next.head, offer.stashes.clone());
        self.keep(kept).map(|()| receipt)
    }

    fn take_objects(&self, Offer { head, changes, stashes }: &Offer, pack: File) -> Result<()> {
        ensure!(
            changes.len() + stashes.len() <= MAX_OFFERED_REFS,
            "more than {MAX_OFFERED_REFS} branches have changed"
        );
        let is_name = |name: &String| {
            name.starts_with(BRANCHES) && !name.contains(|c: char| c.is_ascii_whitespace() || c == '\0')
        };
        let mut names = changes.iter().map(|change| &change.name).filter(|name| *name != DETACHED).chain(head);
        let tips = Vec::from_iter(changes.iter().map(|it| &*it.to).chain(stashes.iter().map(|(commit, _)| &**commit)));
        let is_id =
            |id: &&str| [40, 64].contains(&id.len()) && id.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
        ensure!(names.all(is_name) && tips.iter().all(is_id), "that is no branch, or no commit");
        if !tips.is_empty() {
            self.git.run_with(&["unpack-objects", "-q", "--strict"], pack, Stdio::null())?;
            let list: String = tips.iter().map(|tip| format!("{tip}^{{commit}}\n")).collect();
            let whole = ["rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin", "--not", "--all"];
            self.git.feed(&whole, list.as_bytes())?;
        }
        Ok(())
    }

    /// Returns the last commit from outside that the branch will hold, or why it may not move.
    fn judge(&self, Change { name, from, to }: &Change, offer: &Offer, real: &Refs) -> Result<Option<String>, String> {
        let Some(tip) = real.tips.get(name) else {
            let short = name.strip_prefix(BRANCHES).ok_or("it is on no branch")?;
            let is_alias = |other: &String| real.aliases.iter().any(|(alias, _)| alias == other);
            let others = ["refs/", "refs/tags/", "refs/remotes/"].map(|kind| format!("{kind}{short}"));
            return if real.head.as_ref() == Some(name) {
                Ok(None)
            } else if is_alias(name)
                || others.iter().any(|it| real.tips.contains_key(it) || is_alias(it))
                || short.starts_with("refs/")
            {
                Err("that name already stands for something else".into())
            } else if offer.head.as_ref() != Some(name) {
                Err("it is not checked out".into())
            } else {
                self.check_nothing_is_unfinished(to).map(|()| None)
            };
        };
        let is_checked_out = real.head.as_deref().unwrap_or(DETACHED) == name;
        if !is_checked_out && !self.is_free(name, real) {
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

    fn check_nothing_is_unfinished(&self, commit: &str) -> Result<(), String> {
        let merging = fs::read_to_string(self.folders.own.join("MERGE_HEAD")).unwrap_or_default();
        let is_concluded = merging.lines().all(|other| !other.starts_with('-') && self.git.contains(commit, other));
        match is_concluded && !UNFINISHED.iter().any(|name| self.folders.own.join(name).exists()) {
            true => Ok(()),
            false => Err("a merge or a rebase is under way outside".into()),
        }
    }

    /// Whether it is one of the pane's own branches, and no worktree has checked it out since.
    fn is_free(&self, branch: &String, real: &Refs) -> bool {
        let holder = || self.git.run(&["for-each-ref", "--format=%(worktreepath)", branch]);
        self.own.contains(branch) && real.tips.contains_key(branch) && holder().is_ok_and(|holder| holder.is_empty())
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

    fn keep(&mut self, kept: BTreeMap<String, String>) -> Result<()> {
        let gone = self.kept.keys().filter(|name| !kept.contains_key(*name)).map(|name| format!("delete {name}\n"));
        let new = kept.iter().filter(|(name, tip)| self.kept.get(*name) != Some(tip));
        for commands in [gone.collect::<String>(), new.map(|(name, tip)| format!("update {name} {tip}\n")).collect()] {
            if !commands.is_empty() {
                self.git.feed(&["update-ref", "--no-deref", "--stdin"], commands.as_bytes())?;
            }
        }
        self.kept = kept;
        Ok(())
    }

    /// What the pane has left in its stash goes on top of the person's.
    fn store_stashes(&mut self) -> Result<()> {
        if self.stashes.is_empty() {
            return Ok(());
        }
        let stored = self.git.run(&["rev-list", "--walk-reflogs", STASH]).unwrap_or_default();
        for (commit, message) in self.stashes.iter().rev().filter(|(commit, _)| !stored.contains(commit)) {
            self.git.run(&["update-ref", "--create-reflog", "-m", &format!("{message:.200} "), STASH, commit])?;
        }
        let mut kept = self.kept.clone();
        kept.retain(|name, commit| !name.ends_with(&format!("/stash-{commit}")));
        self.keep(kept)
    }

    /// The file is named by its digest, so it can take the place of no other.
    fn store_large_file(&self, mut file: File) -> Result<()> {
        let store = self.folders.common.join("lfs");
        fs::create_dir_all(store.join("tmp"))?;
        let (mut copy, mut digest) = (tempfile::NamedTempFile::new_in(store.join("tmp"))?, Sha256::new());
        io::copy(&mut file, &mut copy).and_then(|_| copy.rewind()).and_then(|()| io::copy(&mut copy, &mut digest))?;
        let name = format!("{:x}", digest.finalize());
        let folder = store.join("objects").join(&name[..2]).join(&name[2..4]);
        fs::create_dir_all(&folder)?;
        if !folder.join(&name).exists() {
            copy.persist(folder.join(name))?;
        }
        Ok(())
    }
}
