//! What destroying something outside the project would lose. No snapshot is taken there.

use lockpane_sdk::inspect::{EntryKind, UnsavedKind};

use super::{Change, Loss};
use crate::line::Line;
use crate::place::file_name;
use crate::rules::Reach;
use crate::scratch::is_scratch;

pub fn loss(line: &Line, change: Change, path: &str, kind: EntryKind) -> Loss {
    let files = &line.facts.files;
    if kind == EntryKind::Link
        || is_scratch(line, path)
        || line.scratch.owns(line.disk, path)
        || files.disposable_files.has(file_name(path))
        || files.replaceable.iter().any(|pattern| pattern.matches(path, &line.place, Reach::Surely))
    {
        return Loss::Minor;
    }
    let lost = Loss::Lost { path: path.to_owned(), why: "it is outside the project" };
    if change == Change::Delete {
        return lost;
    }
    match line.disk.unsaved(path, path).as_deref() {
        Some([]) => Loss::Nothing,
        // The second edit of a file in another repository is as ordinary as the first.
        Some([(_, unsaved)])
            if change == Change::Rewrite && !matches!(unsaved, UnsavedKind::Untracked | UnsavedKind::Ignored) =>
        {
            Loss::Minor
        }
        _ => lost,
    }
}
