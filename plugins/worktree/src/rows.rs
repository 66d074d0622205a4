//! Keeps the badge of each agent in a worktree up to date.
//!
//! Invariant: a worktree is looked at only while an agent is in it, and on a timer only while that agent works or
//! its branch has been pushed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use lockpane_sdk::status::State;
use lockpane_sdk::{AsyncPlugin, PaneId, Part, Result, Tone, status, task, workspace};

use crate::Worktrees;
use crate::changes::Changes;
use crate::forge::{self, Pull};
use crate::tree::Tree;

/// An agent edits files without any event to say so.
const WHILE_WORKING: Duration = Duration::from_secs(15);

/// Events come in bursts, and each look runs git several times.
const REST: Duration = Duration::from_secs(1);

/// By the worktree's path, for as long as its task runs.
pub type Watches = RefCell<BTreeMap<String, Rc<Watch>>>;

#[derive(Default)]
pub struct Watch {
    is_stale: Cell<bool>,
    badged: RefCell<Vec<PaneId>>,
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
    for watch in Worktrees::get().watches.borrow().values().filter(|watch| watch.badged.borrow().contains(&pane)) {
        watch.is_stale.set(true);
    }
}

pub fn refresh(tree: &Tree) -> Result {
    let (watches, path) = (&Worktrees::get().watches, tree.path.clone());
    if let Some(watch) = watches.borrow().get(&path) {
        watch.is_stale.set(true);
    } else if !tree.agents()?.is_empty() {
        let watch = watches.borrow_mut().entry(path.clone()).or_default().clone();
        task::spawn(async move {
            let ending = follow(&watch, &path).await;
            show(&watch, &[], &[]);
            watches.borrow_mut().remove(&path);
            ending
        });
    }
    Ok(())
}

async fn follow(watch: &Watch, path: &str) -> Result {
    let take_stale = || watch.is_stale.take().then_some(());
    while let Some(tree) = Tree::around(path)? {
        let agents = tree.agents()?;
        if agents.is_empty() {
            break;
        }
        let panes: Vec<PaneId> = agents.iter().map(|pane| pane.id).collect();
        let looked = async {
            let changes = Changes::of(&tree).await?;
            // The forge can be slow, and the lines need not wait for it.
            show(watch, &panes, &badge(&tree, &changes, &forge::last_known(&tree)));
            Ok(badge(&tree, &changes, &forge::pull_of(&tree, false).await?))
        };
        let looked: Result<_> = looked.await;
        let is_working = agents.iter().any(|pane| pane.state == Some(State::Working));
        let wait = [is_working.then_some(WHILE_WORKING), forge::time_to_next(&tree)].into_iter().flatten().min();
        // What failed, or was refused, is tried again at the next event and not before.
        let wait = wait.filter(|_| looked.is_ok());
        let badge = looked.unwrap_or_else(|error| {
            lockpane_sdk::warn!("{}: {error}", tree.branch);
            vec![Part::new("! git failed", Tone::Warning), Part::plain(format!("· {}", tree.branch))]
        });
        show(watch, &panes, &badge);
        task::sleep(REST).await?;
        match wait {
            Some(wait) => drop(task::until_or(wait, take_stale).await?),
            None => task::until(take_stale).await,
        }
    }
    Ok(())
}

/// The branch comes last, since a narrow sidebar cuts the end and the workspace has the same name.
fn badge(tree: &Tree, changes: &Changes, pull: &Pull) -> Vec<Part> {
    vec![
        Part::plain(changes.lines()),
        Part::new(pull.in_brief(), pull.tone()),
        Part::plain(format!("· {}", tree.branch)),
    ]
}

fn show(watch: &Watch, panes: &[PaneId], badge: &[Part]) {
    // A pane may have closed meanwhile.
    for pane in watch.badged.replace(panes.into()).into_iter().filter(|pane| !panes.contains(pane)) {
        status::set_badge(pane, None).ok();
    }
    for &pane in panes {
        status::set_badge_parts(pane, badge).ok();
    }
}
