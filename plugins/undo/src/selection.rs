//! Picks the changes that a command or the timeline is about.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use lockpane_sdk::snapshots::{self, Change, CheckpointId};
use lockpane_sdk::workspace::PaneInfo;
use lockpane_sdk::{Error, PaneId, Result, task};

use crate::lasting::Lasting;
use crate::note::Event;
use crate::timeline::{Actor, Reversal, Step, Timeline};

/// This many fit in the plugin's memory, with the plan that is made of them.
const MAX_CHANGES: usize = 120_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// The actor's last turns that have something to undo.
    Turns(Actor, usize),
    /// An index into [`Timeline::turns`].
    Turn(usize),
    Call(CheckpointId),
    /// Naming one takes its changes, whoever made them.
    Checkpoint(CheckpointId),
    /// The actor's last undo that still stands.
    Redo(Actor),
}

/// Full paths. A folder stands for all that is in it, and with none, every path is meant.
#[derive(Clone, Default)]
pub struct Paths(pub Vec<Vec<u8>>);

impl Paths {
    /// A relative path that would be in none of the projects is taken from the top of each.
    pub fn resolve(paths: &[String], cwd: &str, projects: &[String]) -> Result<Self> {
        let mut full = Vec::new();
        for path in paths {
            let is_inside = |path: &PathBuf| projects.iter().any(|project| path.starts_with(project));
            let from_here = Some(joined(cwd, path)).filter(is_inside);
            let from_tops = projects.iter().map(|project| joined(project, path)).filter(is_inside);
            let found: Vec<PathBuf> = from_here.map_or_else(|| from_tops.collect(), |path| vec![path]);
            if found.is_empty() && !projects.is_empty() {
                return Err(Error::failed(format!(
                    "{path:?} is outside the project, which is {}",
                    projects.join(" or ")
                )));
            }
            full.extend(found.into_iter().map(|path| path.into_os_string().into_encoded_bytes()));
        }
        Ok(Self(full))
    }

    pub fn of_one(project: &str, path: &[u8]) -> Self {
        Self(vec![[project.as_bytes(), b"/", path].concat()])
    }

    fn covers(&self, project: &str, path: &[u8]) -> bool {
        let covers = |named: &Vec<u8>| match named.strip_prefix(project.as_bytes()) {
            Some([b'/', named @ ..]) => path.strip_prefix(named).is_some_and(|rest| matches!(rest, [] | [b'/', ..])),
            rest => rest.is_some_and(<[u8]>::is_empty),
        };
        self.0.is_empty() || self.0.iter().any(covers)
    }
}

/// `..` is taken by its spelling, since the file that it leads to may be gone.
pub fn joined(folder: &str, path: &str) -> PathBuf {
    Path::new(folder).join(path).components().fold(PathBuf::new(), |mut full, part| {
        if part == Component::ParentDir {
            _ = full.pop()
        } else {
            full.push(part)
        }
        full
    })
}

/// One change, and where it comes from.
pub struct Part {
    pub project: Rc<str>,
    pub step: CheckpointId,
    pub is_shared: bool,
    pub change: Change,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// What has been undone already is included, to be looked at.
    Show,
    Undo,
    /// What an earlier undo has left for a conflict is included.
    Force,
}

#[derive(Default)]
pub struct Selection {
    /// By project, then path, then time.
    pub parts: Vec<Part>,
    /// The steps that were looked at.
    pub steps: Vec<CheckpointId>,
    /// Indices into [`Timeline::turns`], the latest first.
    pub turns: Vec<usize>,
    /// What the calls did that cannot come back, each with its call's text.
    pub lasting: Vec<(Lasting, String)>,
    /// The group of the undo that it reverses.
    pub redoes: Option<CheckpointId>,
    /// Shared changes count too.
    pub is_named: bool,
    /// It is not narrowed to some paths.
    pub is_whole: bool,
    pub forces: bool,
    /// Whose last turns they are. A turn or a call that is chosen by itself is dealt with again.
    actor: Option<Actor>,
}

impl Selection {
    pub async fn of(timeline: &Timeline, target: &Target, paths: &Paths, purpose: Purpose) -> Result<Self> {
        let (is_whole, shows_undone, forces) =
            (paths.0.is_empty(), purpose == Purpose::Show, purpose == Purpose::Force);
        let mut selection = Self { is_whole, is_named: !is_whole, forces, ..Self::default() };
        let of_calls = |is_it: &dyn Fn(usize) -> bool| -> Vec<&Step> {
            timeline.steps.iter().filter(|step| step.calls.iter().any(|&call| is_it(call))).collect()
        };
        let mut calls = Vec::new();
        match target {
            Target::Turns(actor, count) => {
                selection.actor = Some(actor.clone());
                let turns = timeline.turns.iter().enumerate().rev().filter(|(_, turn)| turn.actor == *actor);
                for (turn, _) in turns {
                    let steps = of_calls(&|call| timeline.calls[call].turn == turn);
                    let was_dealt_with =
                        !steps.is_empty() && steps.iter().all(|step| timeline.is_settled(step.id, actor, forces));
                    calls.extend(timeline.calls.iter().filter(|call| call.turn == turn && !was_dealt_with));
                    if selection.add(timeline, &steps, paths, shows_undone).await? {
                        selection.turns.push(turn);
                    }
                    if selection.turns.len() == *count {
                        break;
                    }
                    task::sleep(Duration::ZERO).await?;
                }
            }
            Target::Turn(turn) => {
                calls.extend(timeline.calls.iter().filter(|call| call.turn == *turn));
                selection.turns.push(*turn);
                selection
                    .add(timeline, &of_calls(&|call| timeline.calls[call].turn == *turn), paths, shows_undone)
                    .await?;
            }
            Target::Call(id) => {
                let call = timeline.calls.iter().find(|call| call.id == *id).ok_or_else(|| missing("call", *id))?;
                calls.push(call);
                selection.turns.push(call.turn);
                selection.add(timeline, &of_calls(&|call| timeline.calls[call].id == *id), paths, shows_undone).await?;
            }
            Target::Checkpoint(id) => {
                selection.is_named = true;
                let step = timeline.step(*id).ok_or_else(|| missing("checkpoint with changes", *id))?;
                selection.add(timeline, &[step], paths, true).await?;
            }
            Target::Redo(actor) => {
                let has_changed = |it: &&Reversal| timeline.step(it.id).is_some();
                let standing =
                    || timeline.reversals.iter().filter(has_changed).filter(|it| it.actor == *actor && !it.is_redone);
                selection.redoes = standing().next_back().map(|it| it.undone.group);
                let group = standing().filter(|it| Some(it.undone.group) == selection.redoes);
                let steps: Vec<&Step> = group.filter_map(|it| timeline.step(it.id)).collect();
                selection.add(timeline, &steps, paths, true).await?;
            }
        }
        calls.sort_by_key(|call| call.id);
        selection.lasting =
            calls.iter().flat_map(|call| call.lasting.iter().map(|it| (*it, call.text.clone()))).collect();
        selection.lasting.dedup();
        selection
            .parts
            .sort_unstable_by(|a, b| (&a.project, &a.change.path, a.step).cmp(&(&b.project, &b.change.path, b.step)));
        Ok(selection)
    }

    /// The parts of each path in turn.
    pub fn by_path(&self) -> impl Iterator<Item = &[Part]> {
        self.parts.chunk_by(|a, b| (&a.project, &a.change.path) == (&b.project, &b.change.path))
    }

    /// Returns whether there was anything to add.
    async fn add(&mut self, timeline: &Timeline, steps: &[&Step], paths: &Paths, shows_undone: bool) -> Result<bool> {
        let count = self.parts.len();
        for &Step { id, ref project, is_shared, .. } in steps.iter().copied() {
            if !shows_undone
                && self.is_whole
                && self.actor.as_ref().is_some_and(|actor| timeline.is_settled(id, actor, self.forces))
            {
                continue;
            }
            let mut undone = BTreeSet::new();
            for reversal in timeline.reversals_of(id).filter(|it| !shows_undone && it.undone.steps.contains(&id)) {
                each_change(reversal.id, |change| Ok(_ = undone.insert(change.path))).await?;
            }
            self.steps.push(id);
            each_change(id, |change| {
                if paths.covers(project, &change.path) && !undone.contains(&change.path) {
                    self.parts.push(Part { project: project.clone(), step: id, is_shared, change });
                }
                let too_many =
                    || Error::Limit("that is over 120,000 changes; name a folder at a time after `--`".into());
                if self.parts.len() > MAX_CHANGES { Err(too_many()) } else { Ok(()) }
            })
            .await?;
        }
        Ok(self.parts.len() > count)
    }
}

fn missing(what: &str, id: CheckpointId) -> Error {
    Error::NotFound(format!("there is no {what} numbered {id} here; see `lockpane checkpoints`"))
}

/// Goes through a checkpoint's changes a page at a time, since agents' calls are waiting on the same thread.
pub async fn each_change(checkpoint: CheckpointId, mut take: impl FnMut(Change) -> Result) -> Result {
    let mut after = Vec::new();
    loop {
        let page = snapshots::changes(checkpoint, &after)?;
        let Some(last) = page.last() else { return Ok(()) };
        after.clone_from(&last.path);
        page.into_iter().try_for_each(&mut take)?;
        task::sleep(Duration::ZERO).await?;
    }
}

/// Brings the projects' checkpoints up to date, and reads them. Returns why any could not be brought up to date too.
pub async fn look_at(projects: &[String]) -> Result<(Timeline, Vec<String>)> {
    let mut troubles = Vec::new();
    for project in projects {
        // An undo may be just what would make room, and no file is replaced unless it is as it was last seen.
        let failure = Event::Look.take(project, None).await.err();
        troubles.extend(failure.map(|error| format!("the latest changes in {project} are not known: {error}")));
    }
    Ok((Timeline::load(projects).await?, troubles))
}

/// The projects that a pane's agents have worked in, or with no pane, the innermost around a folder.
pub fn projects_for(pane: Option<PaneId>, folder: &str) -> Result<Vec<String>> {
    let mut projects = snapshots::projects(pane)?;
    if pane.is_none() {
        projects.retain(|project| Path::new(folder).starts_with(project));
        return Ok(projects.into_iter().max_by_key(String::len).into_iter().collect());
    }
    Ok(projects)
}

/// The pane's projects, if it holds an agent or is still in one of them. Otherwise the person has moved on.
pub fn own_projects(pane: &PaneInfo, folder: &str) -> Result<Option<Vec<String>>> {
    let is_in_one = |projects: &Vec<String>| projects.iter().any(|project| Path::new(folder).starts_with(project));
    Ok(Some(snapshots::projects(Some(pane.id))?).filter(|projects| pane.agent.is_some() || is_in_one(projects)))
}
