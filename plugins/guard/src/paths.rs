//! Judges something done to a path: by the rules, for the path as it is spelled and for where its links lead, and
//! then by what would be lost.

use crate::budget::WORD_COST;
use crate::container;
use crate::line::Line;
use crate::loss::{self, Change, Loss};
use crate::place::{below, file_name, is_everything, join, resolve};
use crate::rules::{Access, Act, PathPattern, Reach};
use crate::scratch::is_scratch;
use crate::targets::{self, Extent, Target};
use crate::unknown::{ANYTHING, FOUND, NAME, UNSET};

/// No system opens a longer one.
pub const MAX_PATH_BYTES: usize = 4096;

/// Judges something done to the path that `word` spells. A write is taken to be an edit, which loses nothing.
pub fn access(line: &mut Line, access: Access, word: &str) {
    touch(line, access, (access == Access::Delete).then_some(Change::Delete), word);
}

/// Judges the loss of what the file that `word` names holds.
pub fn destroy(line: &mut Line, change: Change, word: &str) {
    touch(line, Access::Write, Some(change), word);
}

/// Judges the removal of what `word` names, but not of folders. Enough such files are a folder all the same.
pub fn remove(line: &mut Line, change: Change, word: &str) {
    if word.contains(FOUND) || is_everything(file_name(word)) {
        access(line, Access::Delete, word);
    } else {
        destroy(line, change, word);
    }
}

fn touch(line: &mut Line, access: Access, change: Option<Change>, word: &str) {
    if word.is_empty() {
        return;
    }
    if let Some(host) = &line.host {
        if let Some(path) = host.mounts.on_host(access, &resolve(&line.scope.cwd, word)) {
            return container::on_host(line, |line| touch(line, access, change, &path));
        }
        // An image can hold keys, so what is read from it is still judged.
        if host.mounts.is_sealed && access != Access::Read {
            return;
        }
    }
    touch_here(line, access, change, word);
    // A path under the folder may have been spelled from it, as with `$PWD`.
    let relative = if word.starts_with('/') { below(word, &line.scope.cwd) } else { Some(word) };
    match relative.filter(|_| line.is_adrift) {
        // What must not be read is known by its name, or by its place in the home folder.
        Some(path) if access == Access::Read => touch_here(line, access, None, &resolve(&line.place.home, path)),
        Some(_) => line.raise("unknown-folder", word),
        None => {}
    }
}

fn touch_here(line: &mut Line, access: Access, change: Option<Change>, word: &str) {
    let access = if access == Access::Chmod && word.contains(FOUND) { Access::RecursiveChmod } else { access };
    let path = resolve(&line.scope.cwd, word);
    if path.len() > MAX_PATH_BYTES || !line.spend(path.matches('/').count() * WORD_COST) {
        return;
    }
    // A script is full of paths that only it can work out. The accident is a variable that nothing has set.
    if line.is_in_script() && path.contains(ANYTHING) && !is_emptied_by_unset(word) {
        return change.into_iter().for_each(|_| line.tally.doubt());
    }
    let follows_last = change.map_or(access != Access::Move, Change::follows_link);
    let targets = targets::find(line, word, follows_last);
    let mut loss = change.map_or(Loss::Nothing, |change| loss::of_path(line, change, &path, targets.as_deref()));
    let targets = targets.unwrap_or_default();
    if let Some((change, path)) = change.zip(after_failed_cd(line, word)) {
        let targets = targets::find(line, &path, follows_last);
        loss = loss.max(loss::of_path(line, change, &path, targets.as_deref()));
    }

    let mut answered = Vec::new();
    let is_delete = access == Access::Delete && !targets.is_empty();
    if is_delete && targets.iter().all(|target| is_scratch(line, &target.path)) {
        answered.extend(["delete-outside-project", "git-hooks-and-config"]);
    }
    if is_delete && targets.iter().all(|target| is_cache(line, &target.path)) {
        answered.push("delete-outside-project");
    }
    let empties_project = is_delete && empties_saved_project(line, &path, &targets, &loss);
    if empties_project {
        // These rules go by what the project's root could hold. What it does hold is put to them below.
        answered.extend(["delete-project", "delete-history"]);
        loss = Loss::Saved;
    }
    let mut is_allowed = consider(line, access, &path, &answered);
    if access == Access::Delete && !is_allowed {
        consider_failed_cd(line, word, &path);
    }
    for target in targets.iter().filter(|target| target.is_linked) {
        let path = match &target.extent {
            Extent::Whole => target.path.clone(),
            Extent::Named(name) => join(&target.path, &format!("{FOUND}/{name}")),
            Extent::Some => join(&target.path, &NAME.to_string()),
        };
        is_allowed &= consider(line, access, &path, &answered);
    }
    loss::report(line, if is_allowed { loss.allowed() } else { loss }, None);
    note(line, access, change, &targets);
}

fn is_cache(line: &Line, path: &str) -> bool {
    let is_in = |patterns: &[PathPattern]| patterns.iter().any(|it| it.matches(path, &line.place, Reach::Surely));
    is_in(&line.facts.files.caches) && !is_in(&line.facts.files.costly_caches)
}

/// Returns whether an added rule allows it.
fn consider(line: &mut Line, access: Access, path: &str, answered: &[&str]) -> bool {
    // `for f in *; do mv ...` renames what is in the project, and does not move the project.
    let is_renaming = access == Access::Move && line.place.is_in_project(path);
    if is_renaming || matches!(access, Access::Read | Access::Write | Access::Chmod) {
        return line.consider(Act::File(access, path), path);
    }
    let is_unsure = access == Access::Delete && path.contains(ANYTHING);
    let instead = is_unsure.then_some("delete-unknown-path");
    let is_allowed = line.consider_as(Act::File(access, whole_folder(path)), path, instead, answered);
    if is_unsure && !is_allowed {
        let emptied = resolve("/", &path.replace(ANYTHING, ""));
        line.consider_as(Act::File(access, whole_folder(&emptied)), path, instead, answered);
    }
    is_allowed
}

/// What a relative path names if the folder that the shell was last sent to is not there.
fn after_failed_cd(line: &Line, word: &str) -> Option<String> {
    let cwd = line.scope.cwd_if_cd_failed.as_ref().filter(|_| !word.starts_with('/') && line.is_in_sight())?;
    let fails = line.disk.is_missing(&line.scope.cwd) && !line.scratch.owns(line.disk, &line.scope.cwd);
    fails.then(|| resolve(cwd, word))
}

fn consider_failed_cd(line: &mut Line, word: &str, path: &str) {
    let Some(cwd) = line.scope.cwd_if_cd_failed.clone() else { return };
    let could_not_fail = line.is_in_sight()
        && (line.disk.is_folder(&line.scope.cwd)
            || line.is_in_script() && line.scratch.has_made(line.disk, &line.scope.cwd));
    if whole_folder(path) == line.scope.cwd && !could_not_fail {
        let path = resolve(&cwd, word);
        let act = Act::File(Access::Delete, whole_folder(&path));
        line.consider_as(act, &path, Some("delete-after-unchecked-cd"), &[]);
    }
}

/// Whether a path becomes another for want of a variable, as `$DIR/*` does. `$DIR` alone becomes no path at all.
fn is_emptied_by_unset(word: &str) -> bool {
    let rest = word.replace(UNSET, "");
    !rest.is_empty() && !rest.contains(ANYTHING)
}

/// Whether a glob takes all that is in the project's root but its history and settings, and a snapshot would hold it.
fn empties_saved_project(line: &Line, path: &str, targets: &[Target], loss: &Loss) -> bool {
    let root = whole_folder(path);
    let is_unguarded = |target: &Target| {
        below(&target.path, root).is_some_and(|name| !name.is_empty())
            && line.judge.objection(Act::File(Access::Delete, &target.path), &line.place, &[]).is_none()
    };
    line.place.projects.iter().any(|project| project == root)
        && matches!(loss, Loss::Nothing | Loss::Saved)
        && targets.iter().all(is_unguarded)
        && loss::is_snapshot_taken(line, root)
}

/// Keeps what a later command needs to know of this one.
fn note(line: &mut Line, access: Access, change: Option<Change>, targets: &[Target]) {
    for target in targets.iter().filter(|target| target.extent == Extent::Whole) {
        match access {
            Access::Read => drop(line.written.read.insert(target.path.clone())),
            Access::Write if change != Some(Change::Remove) => line.scratch.note_made(line.disk, &target.path),
            _ => {}
        }
    }
}

/// All that is in a folder counts as the folder.
fn whole_folder(mut path: &str) -> &str {
    while let Some((folder, name)) = path.rsplit_once('/')
        && (is_everything(name) || name.strip_prefix(FOUND) == Some(""))
    {
        path = folder;
    }
    if path.is_empty() { "/" } else { path }
}
