//! What destroying something in the project would lose: what git could not give back, less what a snapshot holds.

use std::collections::BTreeMap;

use lockpane_sdk::inspect::{EntryKind, GapKind, UnsavedKind};

use super::{Change, Loss};
use crate::disk::{matches_glob, touching};
use crate::line::Line;
use crate::place::{below, file_name, join};
use crate::targets::{Extent, Target};

type Work = Vec<(String, UnsavedKind)>;

/// `root` is the checkout that holds the target, and `kind` is what is at its path.
pub fn loss(line: &Line, change: Change, target: &Target, kind: EntryKind, root: &str) -> Loss {
    let path = &target.path;
    // The rules say which of git's own files matter.
    if path[root.len()..].contains("/.git/") {
        return Loss::Unknown;
    }
    let Some(unsaved) = line.disk.unsaved(path, root) else { return Loss::Unknown };
    let within = |(found, kind): (String, _)| (if found.len() < path.len() { path.clone() } else { found }, kind);
    let work: Work = unsaved.into_iter().map(within).collect();
    // Where it is not known which files go, none can be named as lost.
    let of_some = |work: &Work| match weigh(line, change, work, path, root) {
        Loss::Lost { .. } => Loss::Unknown,
        loss => loss,
    };
    match &target.extent {
        Extent::Whole if kind == EntryKind::Folder => {
            let of_work = weigh(line, change, &work, path, root);
            nested_repository(line, path, root).unwrap_or(of_work)
        }
        Extent::Whole => weigh(line, change, &work, path, root),
        Extent::Named(glob) => match named(line, &work, path, glob) {
            Some(work) => weigh(line, change, &work, path, root),
            None => of_some(&work),
        },
        Extent::Some => of_some(&work),
    }
}

/// Weighs unsaved work, all of which is at or under `path`, against what the snapshot would lack.
pub fn weigh(line: &Line, change: Change, work: &[(String, UnsavedKind)], path: &str, root: &str) -> Loss {
    if work.is_empty() {
        return Loss::Nothing;
    }
    let seen = line.disk.gaps(path, root);
    let is_seen = seen.is_some();
    let gaps: BTreeMap<_, _> = seen.unwrap_or_else(|| vec![(path.to_owned(), GapKind::NotTaken)]).into_iter().collect();
    let of_one = |(path, kind): &(String, UnsavedKind)| {
        let mut loss = Loss::Saved;
        for (gap, why) in touching(&gaps, path) {
            let (is_around, lacking) = if gap.len() <= path.len() { (true, path.as_str()) } else { (false, gap) };
            loss = match why {
                GapKind::Remade if is_untracked(*kind) && is_around => return Loss::Nothing,
                GapKind::Remade if !is_around => continue,
                _ if is_minor(line, change, lacking, *kind, why, root) => Loss::Minor,
                _ if !is_seen => return Loss::Lost { path: lacking.into(), why: "undo could not be asked about it" },
                _ => return Loss::Lost { path: lacking.into(), why: reason(line, why, root) },
            };
        }
        loss
    };
    let mut worst = Loss::Nothing;
    for loss in work.iter().map(of_one) {
        if matches!(loss, Loss::Lost { .. }) {
            return loss;
        }
        worst = worst.max(loss);
    }
    worst
}

/// A repository in a folder holds commits, however clean its files are. A submodule keeps its own elsewhere.
fn nested_repository(line: &Line, folder: &str, root: &str) -> Option<Loss> {
    let gaps = line.disk.gaps(folder, root).unwrap_or_default();
    let found = gaps.into_iter().filter(|(_, kind)| *kind == GapKind::Repository).map(|(path, _)| path);
    // With no snapshot there are no gaps to go by.
    let nearest = if file_name(folder) == ".git" { folder.to_owned() } else { join(folder, ".git") };
    let holds_commits = |path: &String| {
        below(path, folder).is_some()
            && !is_disposable(line, path, root)
            && line.disk.kind(path) == Some(EntryKind::Folder)
    };
    let path = found.chain([nearest]).find(holds_commits)?;
    Some(Loss::Lost { path, why: reason(line, GapKind::Repository, root) })
}

/// The work under `folder` that a search for a name would find. It is `None` if there is too much to go through.
fn named(line: &Line, work: &Work, folder: &str, glob: &str) -> Option<Work> {
    let (mut pending, mut found) = (work.clone(), Vec::new());
    let glob = glob.to_lowercase();
    while let Some((path, kind)) = pending.pop() {
        if below(&path, folder)?.split('/').any(|name| matches_glob(&glob, &name.to_lowercase())) {
            found.push((path, kind));
        } else if is_untracked(kind)
            && !line.facts.files.disposable_folders.has(below(&path, folder)?.rsplit('/').next()?)
            && line.disk.stat(&path)?.is_some_and(|entry| entry.kind == EntryKind::Folder)
        {
            pending.extend(line.disk.list(&path)?.iter().map(|name| (join(&path, name), kind)));
        }
    }
    Some(found)
}

/// Whether a loss is too ordinary to ask about. Without that, every edit would be a question while undo is off.
fn is_minor(line: &Line, change: Change, path: &str, kind: UnsavedKind, gap: GapKind, root: &str) -> bool {
    if is_untracked(kind) && is_disposable(line, path, root) {
        return true;
    }
    if change == Change::Discard {
        return false;
    }
    let is_own_file = || line.scratch.has_made(line.disk, path) && line.disk.kind(path) == Some(EntryKind::File);
    if gap != GapKind::NotTaken {
        return is_own_file();
    }
    let is_edit = match change {
        Change::Rewrite => true,
        Change::Overwrite | Change::Replace => line.is_in_script() || line.written.read.contains(path),
        _ => false,
    };
    let is_precious = || below(path, root).unwrap_or(path).split('/').any(|name| line.facts.files.precious.has(name));
    let is_empty = || match line.disk.stat(path).flatten() {
        Some(entry) if entry.kind == EntryKind::Folder => line.disk.list(path).is_some_and(|names| names.is_empty()),
        Some(entry) => entry.kind == EntryKind::Link || entry.size == 0,
        None => false,
    };
    // The index still has what is staged.
    is_edit
        || kind == UnsavedKind::Staged
        || kind == UnsavedKind::Ignored && !is_precious()
        || is_own_file()
        || is_empty()
}

fn is_disposable(line: &Line, path: &str, root: &str) -> bool {
    let files = &line.facts.files;
    files.disposable_files.has(file_name(path)) && line.disk.kind(path) != Some(EntryKind::Folder)
        || below(path, root).is_some_and(|rest| rest.split('/').any(|name| files.disposable_folders.has(name)))
}

fn is_untracked(kind: UnsavedKind) -> bool {
    matches!(kind, UnsavedKind::Untracked | UnsavedKind::Ignored)
}

fn reason(line: &Line, gap: GapKind, root: &str) -> &'static str {
    match gap {
        GapKind::NotTaken if !line.place.is_in_project(root) => "it is outside the project",
        GapKind::NotTaken if line.place.is_typed => "no snapshot is taken before a typed line",
        GapKind::NotTaken if line.place.checkout_of(&line.place.asked_in) != line.place.checkout_of(root) => {
            "it is in another worktree, or the call runs outside the project"
        }
        GapKind::NotTaken => "undo is off here",
        GapKind::Remade => "it is in a folder that snapshots leave to the build",
        GapKind::TooLarge => "it is too large for a snapshot",
        GapKind::Repository => "it is a repository of its own",
        GapKind::Other => "snapshots leave it out",
    }
}
