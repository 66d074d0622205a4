//! Works out what destroying a path would lose: nothing, work that a snapshot holds, or something for good.
//!
//! Invariant: a line is recoverable only if everything that it destroys has been seen to be in git, in the snapshot,
//! or in a folder that a build remakes.

mod outside;
mod project;

use lockpane_sdk::inspect::{EntryKind, GapKind};

pub use project::weigh;

use crate::budget::WORD_COST;
use crate::judge::Detail;
use crate::line::Line;
use crate::rules::Access;
use crate::targets::{self, Extent, Target};
use crate::unknown::{FRESH, NAME};

/// How a path is destroyed.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// The file gets new content, which is probably the old with changes.
    Rewrite,
    /// The file is opened and emptied.
    Overwrite,
    /// Another file takes its name.
    Replace,
    Remove,
    /// It is removed with all that is under it.
    Delete,
    /// Git puts back what it has, or removes what it does not have.
    Discard,
}

impl Change {
    fn removes(self) -> bool {
        matches!(self, Self::Remove | Self::Delete)
    }

    pub fn follows_link(self) -> bool {
        matches!(self, Self::Rewrite | Self::Overwrite)
    }
}

/// From mildest to worst.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Nothing,
    /// Work is destroyed, and the snapshot holds it.
    Saved,
    /// Something is gone for good that is not worth a question, such as a log.
    Minor,
    /// The guard could not see, so only the rules apply.
    Unknown,
    Lost {
        path: String,
        why: &'static str,
    },
}

impl Loss {
    /// The loss as it counts when a rule allows it.
    pub fn allowed(self) -> Self {
        self.min(Self::Unknown)
    }
}

/// The losses of a whole line.
#[derive(Default)]
pub struct Tally {
    has_saved: bool,
    has_doubt: bool,
}

impl Tally {
    /// Notes that the line may destroy something that no snapshot holds.
    pub fn doubt(&mut self) {
        self.has_doubt = true;
    }

    pub fn is_recoverable(&self) -> bool {
        self.has_saved && !self.has_doubt
    }
}

/// Counts a loss, and asks about a lasting one by `rule`, or else by the rule for where the path is.
pub fn report(line: &mut Line, loss: Loss, rule: Option<&str>) {
    match &loss {
        Loss::Nothing => {}
        Loss::Saved => line.tally.has_saved = true,
        Loss::Minor | Loss::Unknown => line.tally.doubt(),
        Loss::Lost { path, .. } if line.place.is_out_of_reach(Access::Delete, path) => {}
        Loss::Lost { path, why } => {
            let by_place = if line.place.is_in_project(path) { "unsaved-work" } else { "outside-file" };
            line.tally.doubt();
            line.judge.raise(rule.unwrap_or(by_place), Detail::Lost(path, why));
        }
    }
}

/// `path` is as the line spells it, and `targets` is what that names on the disk.
pub fn of_path(line: &mut Line, change: Change, path: &str, targets: Option<&[Target]>) -> Loss {
    line.spend(line.written.moved.len() * WORD_COST);
    let line = &*line;
    let of_all = |targets: &[Target]| targets.iter().map(|target| of_target(line, change, target)).max();
    let here = match targets {
        _ if path.contains(FRESH) || path.starts_with("/dev/") || line.written.has_moved_away(path) => Loss::Nothing,
        // A name with a date or a process id in it is most likely a new one.
        Some(_) if path.contains(NAME) && !change.removes() => Loss::Unknown,
        Some(targets) => of_all(targets).unwrap_or(Loss::Nothing),
        None => Loss::Unknown,
    };
    let moved_here = line.written.origins(path).into_iter().filter(|_| change.removes());
    let of_origin = |origin: String| targets::find(line, &origin, false).and_then(|found| of_all(&found));
    moved_here.map(|origin| of_origin(origin).unwrap_or(Loss::Unknown)).fold(here, Loss::max)
}

fn of_target(line: &Line, change: Change, target: &Target) -> Loss {
    let Some(entry) = line.disk.stat(&target.path) else { return Loss::Unknown };
    let Some(entry) = entry else { return Loss::Nothing };
    match entry.kind {
        _ if target.extent != Extent::Whole && !change.removes() => Loss::Unknown,
        EntryKind::Other => Loss::Nothing,
        EntryKind::File if entry.size == 0 => Loss::Nothing,
        EntryKind::Folder if change != Change::Delete && target.extent == Extent::Whole => Loss::Nothing,
        kind => match line.place.checkout_of(&target.path) {
            Some(root) => project::loss(line, change, target, kind, root),
            None if target.extent != Extent::Whole && change != Change::Delete => Loss::Unknown,
            None => outside::loss(line, change, &target.path, kind),
        },
    }
}

/// Whether a snapshot of the checkout `root` is taken before this request.
pub fn is_snapshot_taken(line: &Line, root: &str) -> bool {
    line.disk.gaps(root, root).is_some_and(|gaps| gaps.iter().all(|(_, kind)| *kind != GapKind::NotTaken))
}
