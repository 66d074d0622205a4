//! Keeps a confined pane's git folder and the real one in step, from inside.
//!
//! Invariant: a ref that the pane has changed is never overwritten. It is offered to the relay until that takes it.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::Result;
use lockpane_session::confine::ports::{receive, send};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::private::PrivateFolder;
use super::run::{Refs, holding};
use super::watch::Watch;
use super::{BRANCHES, Change, DETACHED, Message, Offer, Receipt, STASH, TAGS};

/// This abstract name exists only in the pane's own network.
const ADDRESS: &str = "lockpane-commits";

/// After a failure it tries again in so many seconds, then in twice as many. With no watch it looks at the first rate.
const FIRST_RETRY: i64 = 1;
const LAST_RETRY: i64 = 60;

/// The pane's end waits no longer than this for its last commits.
const LAST_PATIENCE: Duration = Duration::from_secs(20);

/// Asks the pane's first process to hand over what has been committed, and prints what it has to say.
pub fn hand_over() -> ExitCode {
    // If it cannot be asked, it notices the commit by itself a moment later.
    let _ = ask(None);
    ExitCode::SUCCESS
}

fn ask(patience: Option<Duration>) -> io::Result<()> {
    let mut answer = UnixStream::connect_addr(&SocketAddr::from_abstract_name(ADDRESS)?)?;
    answer.set_read_timeout(patience)?;
    io::copy(&mut answer, &mut io::stderr()).map(drop)
}

pub struct Following;

impl Following {
    pub fn finish(self) {
        let _ = ask(Some(LAST_PATIENCE));
    }
}

impl PrivateFolder {
    pub fn follow(self, relay: UnixStream) -> io::Result<Following> {
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(ADDRESS)?)?;
        listener.set_nonblocking(true)?;
        let (offered, told, stored, unread) = Default::default();
        std::thread::spawn(move || Follower { folder: self, relay, offered, told, stored, unread }.run(&listener));
        Ok(Following)
    }
}

struct Follower {
    folder: PrivateFolder,
    relay: UnixStream,
    offered: Option<Offer>,
    /// The person has been given these remarks.
    told: HashSet<String>,
    /// These large files have been handed over.
    stored: HashSet<PathBuf>,
    /// No hook has printed these remarks yet.
    unread: Vec<String>,
}

impl Follower {
    fn run(mut self, listener: &UnixListener) {
        let PrivateFolder { own, folders, .. } = &self.folder;
        let watch =
            Watch::of(BTreeSet::from([&own.folder, &folders.own, &folders.common]).into_iter().cloned().collect());
        // Something may have changed before the watch began.
        let mut retry = Some(FIRST_RETRY);
        loop {
            let mut sources: Vec<_> = watch.iter().map(|watch| PollFd::new(watch, PollFlags::IN)).collect();
            sources.push(PollFd::new(listener, PollFlags::IN));
            let seconds = if watch.is_some() { retry } else { Some(FIRST_RETRY) };
            let _ = poll(&mut sources, seconds.map(|tv_sec| Timespec { tv_sec, tv_nsec: 0 }).as_ref());
            let has_changed = watch.as_ref().is_none_or(Watch::has_changed);
            // The git that asks may still hold the index, so nothing is changed inside until it has been answered.
            while let Ok((mut asker, _)) = listener.accept() {
                let handed = self.folder.own.refs().and_then(|own| self.hand_over(&own));
                let trouble = handed.err().map(|error| format!("this commit has not left the sandbox: {error:#}"));
                self.unread.drain(..).chain(trouble).for_each(|remark| drop(writeln!(asker, "lockpane: {remark}")));
            }
            if has_changed || retry.is_some() {
                let own = self.folder.mend().and_then(|()| self.folder.own.refs());
                let followed = own.and_then(|own| self.hand_over(&own).and(self.catch_up(&own)));
                retry = followed.err().map(|_| retry.map_or(FIRST_RETRY, |last| (last * 2).min(LAST_RETRY)));
                watch.iter().for_each(Watch::add_folders);
            }
        }
    }

    fn hand_over(&mut self, own: &Refs) -> Result<()> {
        let seen = &self.folder.seen;
        let changed = own.tips.iter().filter(|(name, tip)| seen.tips.get(*name) != Some(tip));
        let tags = changed.clone().filter(|(name, _)| name.starts_with(TAGS));
        let tags = tags.map(|(name, object)| (name.clone(), object.clone())).collect();
        let changes = changed.filter(|(name, _)| name.starts_with(BRANCHES) || *name == DETACHED);
        let changes =
            changes.map(|(name, to)| Change { name: name.clone(), from: seen.tips.get(name).cloned(), to: to.clone() });
        let has = |name: &&str| self.folder.own.folder.join(name).exists();
        let is_under_way = own.head.is_none() && ["BISECT_LOG", "rebase-apply", "rebase-merge"].iter().any(has);
        let mut offer =
            Offer { head: own.head.clone(), is_under_way, changes: changes.collect(), tags, ..Offer::default() };
        if own.tips.get(STASH).is_some_and(|tip| seen.tips.get(STASH) != Some(tip)) {
            let listed =
                self.folder.own.run(&["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", STASH])?;
            let entries = listed.lines().filter_map(|line| line.split_once(' '));
            let entries = entries.filter(|(commit, _)| !self.folder.persons_stashes.contains(commit));
            offer.stashes.extend(entries.map(|(commit, message)| (commit.into(), message.into())));
        }
        let settled = Offer { head: seen.head.clone(), ..Offer::default() };
        if offer == *self.offered.as_ref().unwrap_or(&settled) {
            return Ok(());
        }
        // A branch or a tag that was fetched without its history must not hold back the branch that is being worked on.
        let mut checked_out = Offer { is_partial: true, tags: Vec::new(), ..offer.clone() };
        checked_out.changes.retain(|change| own.head.as_ref() == Some(&change.name));
        let receipt = self.send(&offer).or_else(|error| {
            if offer.tags.is_empty() && [0, offer.changes.len()].contains(&checked_out.changes.len()) {
                Err(error)
            } else {
                self.send(&checked_out)
            }
        });
        let Receipt { taken, head, remarks } =
            receipt.inspect_err(|why| self.tell(format!("commits could not leave the sandbox: {why:#}")))?;
        let seen = &mut self.folder.seen;
        seen.tips
            .extend(offer.changes.extract_if(.., |change| taken.contains(&change.name)).map(|it| (it.name, it.to)));
        if head == own.head {
            seen.tips.retain(|name, _| head.is_none() || name != DETACHED);
            seen.head = head;
        }
        let is_settled = offer == Offer { head: seen.head.clone(), ..Offer::default() };
        self.offered = (!is_settled).then_some(offer);
        remarks.iter().for_each(|remark| self.tell(remark.clone()));
        self.unread = remarks;
        Ok(())
    }

    fn send(&mut self, offer: &Offer) -> Result<Receipt> {
        let pack = self.pack(offer)?;
        self.hand_over_large_files()?;
        send(&self.relay, &Message::Commits(offer.clone()), &[pack.as_fd()])?;
        receive::<Result<Receipt, String>>(&self.relay)?.0.map_err(anyhow::Error::msg)
    }

    fn pack(&self, Offer { changes, stashes, tags, .. }: &Offer) -> Result<File> {
        let wanted = changes.iter().map(|change| &change.to).chain(stashes.iter().map(|(commit, _)| commit));
        let wanted = wanted.chain(tags.iter().map(|(_, object)| object));
        let seen = &self.folder.seen;
        // Borrowed objects are left out in any case. These only spare a walk through all of the history.
        let known = changes.iter().filter_map(|change| change.from.as_ref()).chain(seen.checked_out());
        let list: String = wanted.map(|it| format!("{it}\n")).chain(known.map(|it| format!("^{it}\n"))).collect();
        let mut pack = holding(b"")?;
        let arguments = ["pack-objects", "--revs", "--local", "--stdout", "--quiet", "--missing=allow-promisor"];
        self.folder.own.run_with(&arguments, holding(list.as_bytes())?, pack.try_clone()?)?;
        pack.rewind()?;
        Ok(pack)
    }

    fn hand_over_large_files(&mut self) -> Result<()> {
        let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in list(self.folder.own.folder.join("lfs/objects")).flat_map(list).flat_map(list) {
            if !self.stored.contains(&path) {
                send(&self.relay, &Message::LargeFile, &[File::open(&path)?.as_fd()])?;
                receive::<Result<(), String>>(&self.relay)?.0.map_err(anyhow::Error::msg)?;
                self.stored.insert(path);
            }
        }
        Ok(())
    }

    /// The program may print nothing of a hook's, and the person may be away.
    fn tell(&mut self, remark: String) {
        if let Some(binary) = self.told.insert(remark.clone()).then(std::env::current_exe).and_then(Result::ok) {
            let mut notify = Command::new(binary);
            notify
                .args(["notify", "--", &remark])
                .env("HOME", "/")
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            std::thread::spawn(move || notify.status());
        }
    }

    /// Brings in what has changed outside, wherever the pane has not changed the same.
    fn catch_up(&mut self, own: &Refs) -> Result<()> {
        let PrivateFolder { own: git, real, seen, .. } = &mut self.folder;
        let (real, mut next, mut now_seen, mut commands) = (real.refs()?, own.clone(), seen.clone(), String::new());
        if real.head != seen.head && (own.head == seen.head || own.head == real.head) {
            (next.head, now_seen.head) = (real.head.clone(), real.head.clone());
        }
        for name in BTreeSet::from_iter(real.tips.keys().chain(seen.tips.keys())) {
            let (theirs, ours, was) = (real.tips.get(name), own.tips.get(name), seen.tips.get(name));
            let is_ours = ours != was && ours != theirs && !name.starts_with("refs/remotes/");
            if theirs == was || is_ours || name == STASH || name == DETACHED && next.head != real.head {
                continue;
            }
            for refs in [&mut next, &mut now_seen] {
                match theirs {
                    Some(tip) => refs.tips.insert(name.clone(), tip.clone()),
                    None => refs.tips.remove(name),
                };
            }
            commands += &match (ours, theirs) {
                (_, Some(tip)) if name == DETACHED => format!("update HEAD {tip}\n"),
                _ if ours == theirs || name == DETACHED => String::new(),
                (Some(old), Some(new)) => format!("update {name} {new} {old}\n"),
                (None, new) => format!("create {name} {}\n", new.map_or("", String::as_str)),
                (Some(old), None) => format!("delete {name} {old}\n"),
            };
        }
        git.move_index(own.checked_out(), next.checked_out())?;
        let moved = (|| {
            // git takes no deletion and creation at once where one name is a folder of the other.
            for is_deletion in [true, false] {
                let part: String =
                    commands.split_inclusive('\n').filter(|it| it.starts_with("delete") == is_deletion).collect();
                if !part.is_empty() {
                    git.feed(&["update-ref", "-m", "outside the sandbox", "--no-deref", "--stdin"], part.as_bytes())?;
                }
            }
            next.head
                .iter()
                .filter(|_| next.head != own.head)
                .try_for_each(|it| git.run(&["symbolic-ref", "HEAD", it]).map(drop))
        })();
        if moved.is_err() {
            git.move_index(next.checked_out(), own.checked_out())?;
        }
        moved.map(|()| *seen = now_seen)
    }
}
