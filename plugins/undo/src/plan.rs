//! Works out what an undo would do to each path as it is now, and has it done.
//!
//! Invariant: a path is changed only to take back the selected changes. What anyone did to it afterwards is merged, or
//! else the path is kept as it is and named, unless the person has asked for force.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use lockpane_sdk::snapshots::{self, Change, CheckpointId, Version, VersionKind};
use lockpane_sdk::{PaneId, Result, task};
use serde::Serialize;

use crate::lasting::Lasting;
use crate::note::{Event, Undone};
use crate::selection::{Part, Selection, each_change};
use crate::timeline::Timeline;
use crate::words::{counted, shown_path};

/// This many paths are looked up at a time.
const PAGE: usize = 200;

/// An agent is told the names of this many files.
const MAX_TOLD_FILES: usize = 20;

/// An agent that is in a turn takes no prompt until that ends, and the person is not kept waiting for it.
const TELLING_PATIENCE: Duration = Duration::from_millis(500);

pub struct Edit {
    pub change: Change,
    /// It keeps what somebody did later.
    pub is_merged: bool,
    /// It may take another's work with it.
    is_shared: bool,
    /// It takes a later change with it.
    is_forced: bool,
}

impl Edit {
    pub fn is_folder(&self) -> bool {
        [self.change.before, self.change.after].into_iter().flatten().all(|it| it.kind == VersionKind::Folder)
    }

    /// What the person must know of it before they say yes.
    pub fn warning(&self) -> Option<&'static str> {
        match self.change.before {
            Some(it) if it.kind == VersionKind::Unsaved => Some("what is there now was not saved, and is moved aside"),
            _ if self.is_forced => Some("a later change goes too"),
            _ => self.is_shared.then_some("shared: another's change may go too"),
        }
    }

    pub fn verb(&self) -> &'static str {
        match (self.change.before, self.change.after) {
            _ if self.is_merged => "merge",
            (_, None) => "remove",
            (None, _) => "bring back",
            _ => "restore",
        }
    }
}

/// Why a path is left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kept {
    Conflict,
    Shared,
    NotSaved,
    InTheWay,
    Remade,
    NotEmpty,
    NotWritten,
}

impl Kept {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Conflict => "conflicts with a later change; --force goes back all the same",
            Self::Shared => "shared, since another may have changed it meanwhile; name it to undo it",
            Self::NotSaved => "was not saved: it is too large, unreadable or a repository's own",
            Self::InTheWay => "could not be saved as it is now; --force moves it aside and goes back",
            Self::Remade => "is not saved, since a build makes it again",
            Self::NotEmpty => "holds other files now",
            Self::NotWritten => "has just changed, or cannot be written",
        }
    }
}

/// One project's part of a plan.
#[derive(Default)]
pub struct InProject {
    pub project: Rc<str>,
    pub edits: Vec<Edit>,
    pub kept: Vec<(Vec<u8>, Kept)>,
    steps: BTreeSet<CheckpointId>,
    settled: Vec<CheckpointId>,
}

#[derive(Default)]
pub struct Plan {
    pub projects: Vec<InProject>,
    pub lasting: Vec<(Lasting, String)>,
    pub redoes: Option<CheckpointId>,
    /// It is the same for the checkpoints in each project, and for no other undo.
    group: CheckpointId,
}

impl Plan {
    pub async fn of(timeline: &Timeline, selection: Selection) -> Result<Self> {
        let mut projects = Vec::new();
        let paths: Vec<&[Part]> = selection.by_path().collect();
        for paths in paths.chunk_by(|a, b| a[0].project == b[0].project) {
            let mut plan = InProject { project: paths[0][0].project.clone(), ..InProject::default() };
            for page in paths.chunks(PAGE) {
                let names: Vec<Vec<u8>> = page.iter().map(|parts| parts[0].change.path.clone()).collect();
                for ((current, path), parts) in
                    snapshots::latest(&plan.project, &names)?.into_iter().zip(names).zip(page)
                {
                    plan.add(path, current, parts, (selection.is_named, selection.forces)).await?;
                }
                task::sleep(Duration::ZERO).await?;
            }
            let is_here = |id: &&CheckpointId| timeline.step(**id).is_some_and(|step| step.project == plan.project);
            plan.settled = selection.steps.iter().filter(is_here).filter(|_| selection.is_whole).copied().collect();
            projects.push(plan);
        }
        let (lasting, redoes) = (selection.lasting, selection.redoes);
        Ok(Self { projects, lasting, redoes, group: timeline.latest })
    }

    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.projects.iter().flat_map(|plan| &plan.edits)
    }

    /// Whether nothing was selected at all.
    pub fn is_empty(&self) -> bool {
        self.projects.is_empty()
    }

    pub fn has_failed(&self) -> bool {
        self.projects.iter().flat_map(|plan| &plan.kept).any(|(_, why)| *why == Kept::NotWritten)
    }

    /// Afterwards the plan says what was really done.
    pub async fn carry_out(&mut self, pane: Option<PaneId>) -> Result {
        for plan in &mut self.projects {
            let (steps, settled) = (plan.steps.iter().copied().collect(), plan.settled.clone());
            let has_conflicts = plan.kept.iter().any(|(_, why)| matches!(why, Kept::Conflict | Kept::InTheWay));
            let event = match self.redoes {
                Some(group) => Event::Redo { group, is_partial: has_conflicts },
                None => Event::Undo(Undone { group: self.group, steps, settled, has_conflicts }),
            };
            let changes = plan.edits.iter().map(|edit| edit.change.clone());
            let checkpoint = snapshots::restore(&plan.project, changes, pane, &event.written()).await?;
            let mut was_made = vec![false; plan.edits.len()];
            each_change(checkpoint.id, |made| {
                let found = plan.edits.binary_search_by(|edit| edit.change.path.cmp(&made.path));
                found.into_iter().for_each(|index| was_made[index] = plan.edits[index].change.after == made.after);
                Ok(())
            })
            .await?;
            let mut was_made = was_made.into_iter();
            for Edit { change, .. } in plan.edits.extract_if(.., |_| was_made.next() == Some(false)) {
                let is_folder = change.before.is_some_and(|version| version.kind == VersionKind::Folder);
                plan.kept.push((change.path, if is_folder { Kept::NotEmpty } else { Kept::NotWritten }));
            }
        }
        // Running it again must try these again, and not go further back.
        if let Some(plan) = self.projects.last().filter(|_| self.has_failed()) {
            Event::Failed.take(&plan.project, pane).await.ok();
        }
        Ok(())
    }

    /// Otherwise the agent would go on as if its changes were there, or make them again.
    pub async fn tell(&self, pane: PaneId) -> Result {
        let files = || self.edits().filter(|edit| !edit.is_folder());
        // Some agents take a word after `@` for a file to read in.
        let name =
            |edit: &Edit| format!("\"{}\"", shown_path(&edit.change.path).trim_matches('"').replace('@', "\\100"));
        let mut names: Vec<String> = files().take(MAX_TOLD_FILES).map(name).collect();
        let rest = files().count() - names.len();
        names.extend((rest > 0).then(|| format!("and {}", counted(rest, "other file"))));
        let what = match self.redoes {
            None => "has undone your changes to these files, and they should stay undone",
            Some(_) => "has put back your changes to these files, which had been undone",
        };
        if names.is_empty() {
            return Ok(());
        }
        let text = format!(
            "Note from lockpane: the person {what}: {}. Read a file again before you edit it. Nothing is asked of you now.",
            names.join(", ")
        );
        let telling = task::uncancelled(lockpane_sdk::pane_input::prompt(pane, &text));
        task::within(TELLING_PATIENCE, telling).await?.unwrap_or(Ok(()))
    }
}

impl InProject {
    async fn add(&mut self, path: Vec<u8>, current: Option<Version>, parts: &[Part], how: (bool, bool)) -> Result {
        let ((is_named, forces), mut wanted, mut is_merged, mut is_forced) = (how, current, false, false);
        if !is_named && parts.iter().any(|part| part.is_shared) {
            self.kept.push((path.clone(), Kept::Shared));
        }
        let own: Vec<&Part> = parts.iter().filter(|part| is_named || !part.is_shared).collect();
        // Edits that follow one another are taken back as one, so that what they did to each other does not matter.
        for run in own.chunk_by(|earlier, later| earlier.change.after == later.change.before).rev() {
            let (before, after) = (run[0].change.before, run[run.len() - 1].change.after);
            match reverse(wanted, before, after).await? {
                Ok(version) => (is_merged, wanted) = (version != before, version),
                Err(Kept::Conflict | Kept::InTheWay) if forces => {
                    (is_merged, is_forced, wanted) = (false, true, before)
                }
                Err(why) => {
                    self.kept.pop_if(|(last, _)| *last == path);
                    self.kept.push((path, why));
                    return Ok(());
                }
            }
        }
        self.steps.extend(own.iter().map(|part| part.step));
        let (change, is_shared) =
            (Change { path, before: current, after: wanted }, own.iter().any(|part| part.is_shared));
        self.edits.extend((wanted != current).then_some(Edit { change, is_merged, is_shared, is_forced }));
        Ok(())
    }
}

/// What `current` becomes when the change from `before` to `after` is taken out of it.
async fn reverse(
    current: Option<Version>,
    before: Option<Version>,
    after: Option<Version>,
) -> Result<Result<Option<Version>, Kept>> {
    let has = |kind| [current, before].into_iter().flatten().any(|version| version.kind == kind);
    let is = |version: Option<Version>, kind| version.is_some_and(|version| version.kind == kind);
    if is(current, VersionKind::Unsaved) && current.is_some_and(|it| it.size > 0) && is(before, VersionKind::File) {
        return Ok(Err(Kept::InTheWay));
    } else if has(VersionKind::Unsaved) || has(VersionKind::Remade) {
        return Ok(Err(if has(VersionKind::Unsaved) { Kept::NotSaved } else { Kept::Remade }));
    } else if current == after || current == before {
        return Ok(Ok(before));
    } else if before == after {
        return Ok(Ok(current));
    }
    let merged = match (after, current, before) {
        (Some(after), Some(current), Some(before)) => snapshots::merge(after, current, before).await?,
        _ => None,
    };
    Ok(merged.map(Some).ok_or(Kept::Conflict))
}
