//! Works out where `cp`, `mv` and `ln` put each source, and so which files they replace.

use lockpane_sdk::inspect::EntryKind;

use super::{Call, is_any, publishing};
use crate::disk::expand_glob;
use crate::line::Line;
use crate::loss::Change;
use crate::place::{file_name, join, parent, resolve};
use crate::scratch::is_scratch;
use crate::{paths, targets};

/// Of the files that one command puts in place, this many are followed.
const MAX_FILES: usize = 200;

pub(super) fn copy(line: &mut Line, call: Call, sources: &[String], destination: &str) {
    let files = &line.facts.files;
    let change = match () {
        () if is_any(line, &files.copiers, call) => Some(Change::Overwrite),
        () if is_any(line, &files.replacers, call) => Some(Change::Replace),
        () => None,
    };
    let is_remote = |word: &str| word.split('/').next().is_some_and(|first| first.contains(':'));
    if is_remote(destination) {
        return;
    }
    let has_letter = |letter| {
        call.arguments.iter().any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letter))
    };
    let is_moving = matches!(call.program, "mv" | "gmv");
    let to = resolve(&line.scope.cwd, destination);
    let names_itself = has_letter('T') || call.program == "ln" && has_letter('n');
    let is_into = !names_itself
        && (sources.len() > 1 || destination.ends_with('/') || line.is_in_sight() && line.disk.is_folder(&to));
    let mut pairs = Vec::new();
    for source in sources {
        if call.program == "ln" {
            let link = if is_into { join(&to, file_name(source)) } else { to.clone() };
            pairs.push((resolve(parent(&link), source), link));
            continue;
        }
        let is_contents = file_name(source) == "." || call.program == "rsync" && source.ends_with('/');
        for (name, from) in expanded(line, source) {
            pairs.push((from, if is_into && !is_contents { join(&to, &name) } else { to.clone() }));
        }
    }
    if pairs.len() > MAX_FILES {
        line.tally.doubt();
    }
    for (from, to) in pairs.into_iter().take(MAX_FILES) {
        change.into_iter().for_each(|change| replace(line, change, &from, &to));
        if call.program == "ln" {
            line.written.links.extend(has_letter('s').then_some((to, from)));
        } else if is_moving {
            if !is_scratch(line, &from) && !line.scratch.owns(line.disk, &from) {
                let real = targets::find(line, &to, false).and_then(|mut found| found.pop());
                line.scratch.note_filled(line.disk, real.as_ref().map_or(&to, |real| &real.path));
            }
            line.written.moved.insert(to, from);
        } else {
            publishing::check_copy(line, &from, &to);
            line.written.copied.insert(to, from);
        }
    }
}

/// The name and the path of each file that a source stands for.
fn expanded(line: &Line, source: &str) -> Vec<(String, String)> {
    let path = resolve(&line.scope.cwd, source);
    let found = line.is_in_sight().then(|| expand_glob(line.disk, &path, false)).flatten();
    found.unwrap_or_else(|| vec![path]).into_iter().map(|path| (file_name(&path).to_owned(), path)).collect()
}

/// A folder that is copied onto another replaces the files that both have.
fn replace(line: &mut Line, change: Change, from: &str, to: &str) {
    let is_merge = |line: &Line, from: &str, to: &str| {
        line.is_in_sight() && line.disk.kind(from) == Some(EntryKind::Folder) && line.disk.is_folder(to)
    };
    let mut pending = vec![(from.to_owned(), to.to_owned())];
    for _ in 0..MAX_FILES {
        let Some((from, to)) = pending.pop() else { return };
        if !is_merge(line, &from, &to) {
            paths::destroy(line, change, &to);
            continue;
        }
        let Some((new, old)) = line.disk.list(&from).zip(line.disk.list(&to)) else { break };
        let shared = new.iter().filter(|name| *name != ".git" && old.binary_search(name).is_ok());
        pending.extend(shared.map(|name| (join(&from, name), join(&to, name))));
    }
    line.tally.doubt();
}
