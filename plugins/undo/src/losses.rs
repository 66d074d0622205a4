//! Warns on an agent's row when it has removed work that existed nowhere else.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use lockpane_sdk::snapshots::{self, Change, Checkpoint, ContentId, Version, VersionKind};
use lockpane_sdk::{PaneId, Result, status};

use crate::selection::each_change;
use crate::words::{named, shown_path};

/// Git is asked about this many. If it has them all, the rest are unlikely to be different.
const MAX_CHECKED: usize = 2000;

const MAX_REMEMBERED: usize = 20_000;

/// What an agent has written in this turn, and so is free to throw away.
#[derive(Default)]
pub struct Made(RefCell<BTreeSet<ContentId>>);

/// Whether the file is gone, or so little of it is left that this was no edit.
fn is_removal(Change { before, after, .. }: &Change) -> bool {
    let is_gutted = |old: Version| after.is_none_or(|new| new.kind != old.kind || new.size < old.size.div_ceil(2));
    before.is_some_and(|old| old.kind == VersionKind::File && old.size > 0 && is_gutted(old))
}

pub async fn report(checkpoint: Checkpoint, acting: Vec<(PaneId, Rc<Made>)>) -> Result {
    let (mut removed, mut unsaved) = (Vec::new(), Vec::new());
    each_change(checkpoint.id, |change| {
        for mut made in acting.iter().map(|(_, made)| made.0.borrow_mut()).filter(|made| made.len() < MAX_REMEMBERED) {
            made.extend(change.after.map(|version| version.content));
        }
        match change.before {
            Some(old) if old.kind == VersionKind::Unsaved && change.after.is_none() && unsaved.len() < MAX_CHECKED => {
                unsaved.push(shown_path(&change.path));
            }
            Some(old) if is_removal(&change) && removed.len() < MAX_CHECKED => removed.push((old.content, change.path)),
            _ => {}
        }
        Ok(())
    })
    .await?;
    // This also leaves out what has only been moved.
    removed.retain(|(content, _)| !acting.iter().any(|(_, made)| made.0.borrow().contains(content)));
    let contents: Vec<ContentId> = removed.iter().map(|(content, _)| *content).collect();
    let mut committed = match contents.is_empty() {
        true => Vec::new(),
        false => snapshots::committed(&checkpoint.project, &contents).await.unwrap_or_default(),
    }
    .into_iter();
    removed.retain(|_| !committed.next().unwrap_or(false));
    let removed: Vec<String> = removed.iter().map(|(_, path)| shown_path(path)).collect();
    for (pane, _) in acting {
        let words = match (&unsaved[..], &removed[..]) {
            ([], []) => return Ok(()),
            ([], _) => {
                format!("removed work that existed nowhere else: {}; see `lockpane undo -t {pane}`", named(&removed))
            }
            _ => format!("removed what was not saved, and cannot come back: {}", named(&unsaved)),
        };
        // The agent may have ended meanwhile.
        status::alert(pane, &words).ok();
    }
    Ok(())
}
