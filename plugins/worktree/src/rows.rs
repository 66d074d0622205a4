//! Keeps the badge of each agent in a worktree up to date.
//!
//! Invariant: a worktree is looked at only while an agent is in it, and on a timer only while that agent works or
//! its branch has been pushed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use lockpane_sdk::status::Tone;
use lockpane_sdk::{PaneId, Result, status, workspace};

use crate::changes::Changes;
use crate::forge::{self, Pull};
use crate::task;
use crate::tree::Tree;

/// An agent edits files without any event to say so.
const WHILE_WORKING: Duration = Duration::from_secs(15);

/// Events come in bursts, and each look runs git several times.
const REST: Duration = Duration::from_secs(1);

type Badge = Vec<(String, Tone)>;

#[derive(Default)]
struct Watch {
    is_stale: bool,
    badged: Vec<PaneId>,
}

thread_local! {
    /// By the worktree's path, for as long as its task runs.
    static WATCHES: RefCell<BTreeMap<String, Watch>> = RefCell::default();
}

pub fn refresh_all() -> Result {
    Tree::all()?.iter().try_for_each(refresh)
}

pub fn refresh_around(pane: PaneId) -> Result {
    let trees = Tree::all()?;
    if trees.is_empty() {
        return Ok(());
    }
    let Ok(pane) = workspace::get_pane(pane) else { return Ok(()) };
    // Its agent may have left the worktree.
    note_closed(pane.id);
    match trees.iter().find(|tree| tree.holds(&pane.cwd)) {
        Some(tree) => refresh(tree),
        // A badge outlasts an agent, and is out of the grant's reach until the pane holds another.
        None if pane.agent.is_some() => status::set_badge(pane.id, None),
        None => Ok(()),
    }
}

pub fn note_closed(pane: PaneId) {
    WATCHES.with_borrow_mut(|watches| {
        watches.values_mut().for_each(|watch| watch.is_stale |= watch.badged.contains(&pane))
    });
}

pub fn refresh(tree: &Tree) -> Result {
    let is_watched = WATCHES.with_borrow_mut(|watches| watches.get_mut(&tree.path).map(|watch| watch.is_stale = true));
    if is_watched.is_none() && !tree.agents()?.is_empty() {
        WATCHES.with_borrow_mut(|watches| watches.insert(tree.path.clone(), Watch::default()));
        let path = tree.path.clone();
        task::spawn(async move {
            let ending = watch(&path).await;
            show(&path, &[], &[]);
            WATCHES.with_borrow_mut(|watches| watches.remove(&path));
            ending
        });
    }
    Ok(())
}

async fn watch(path: &str) -> Result {
    let take_stale = || {
        let is_stale = WATCHES.with_borrow_mut(|watches| Some(std::mem::take(&mut watches.get_mut(path)?.is_stale)));
        (is_stale == Some(true)).then_some(())
    };
    while let Some(tree) = Tree::around(path)? {
        let agents = tree.agents()?;
        if agents.is_empty() {
            break;
        }
        let panes: Vec<PaneId> = agents.iter().map(|pane| pane.id).collect();
        let looked = async {
            let changes = Changes::of(&tree).await?;
            // The forge can be slow, and the lines need not wait for it.
            show(path, &panes, &badge(&tree, &changes, &forge::last_known(&tree)));
            Ok(badge(&tree, &changes, &forge::pull_of(&tree, false).await?))
        };
        let looked: Result<Badge> = looked.await;
        let is_working = agents.iter().any(|pane| pane.state.as_deref() == Some("working"));
        let wait = [is_working.then_some(WHILE_WORKING), forge::time_to_next(&tree)].into_iter().flatten().min();
        // What failed, or was refused, is tried again at the next event and not before.
        let wait = wait.filter(|_| looked.is_ok());
        let badge = looked.unwrap_or_else(|error| {
            lockpane_sdk::warn!("{}: {error}", tree.branch);
            vec![("! git failed".into(), Tone::Warning), (format!("· {}", tree.branch), Tone::Plain)]
        });
        show(path, &panes, &badge);
        task::sleep(REST).await?;
        match wait {
            Some(wait) => drop(task::until_or(wait, take_stale).await?),
            None => task::until(take_stale).await,
        }
    }
    Ok(())
}

/// The branch comes last, since a narrow sidebar cuts the end and the workspace has the same name.
fn badge(tree: &Tree, changes: &Changes, pull: &Pull) -> Badge {
    vec![(changes.lines(), Tone::Plain), (pull.in_brief(), pull.tone()), (format!("· {}", tree.branch), Tone::Plain)]
}

fn show(path: &str, panes: &[PaneId], badge: &[(String, Tone)]) {
    let before =
        WATCHES.with_borrow_mut(|watches| Some(std::mem::replace(&mut watches.get_mut(path)?.badged, panes.into())));
    // A pane may have closed meanwhile.
    for pane in before.into_iter().flatten().filter(|pane| !panes.contains(pane)) {
        status::set_badge(pane, None).ok();
    }
    for &pane in panes {
        status::set_badge_parts(pane, badge).ok();
    }
}
