//! Works out, from checkpoints and their notes, each agent's turns and calls, and whose each change was.
//!
//! A change belongs to the calls that were running in its project between its checkpoint and the one before.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use lockpane_sdk::snapshots::{self, Checkpoint, CheckpointId};
use lockpane_sdk::{PaneId, Result, task};

use crate::lasting::Lasting;
use crate::note::{Event, Note, Undone};

/// A project's older checkpoints are not read. This is some thousands of calls, and fits in the plugin's memory.
const MAX_CHECKPOINTS: usize = 20_000;

/// Whose turns they are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Actor {
    /// It is `None` for this session.
    pub session: Option<String>,
    pub pane: Option<PaneId>,
    /// It tells apart the agents that have no pane, and is otherwise empty.
    name: String,
}

impl Actor {
    pub fn in_pane(pane: PaneId) -> Self {
        Self { session: None, pane: Some(pane), name: String::new() }
    }

    pub fn in_words(&self) -> String {
        let pane = self.pane.map_or("no pane".into(), |pane| format!("pane {pane}"));
        self.session_name().map_or(pane.clone(), |session| format!("{pane} of session {session}"))
    }

    pub fn session_name(&self) -> Option<&str> {
        self.session.as_deref().and_then(|session| session.split('@').next())
    }
}

pub struct Turn {
    pub actor: Actor,
    /// It counts the actor's turns that are still kept, from 1.
    pub number: usize,
    pub agent: String,
    pub prompt: String,
    pub at: u64,
    /// A hook told of its start, so only a hook or a prompt ends it.
    was_prompted: bool,
}

pub struct Call {
    /// The checkpoint that was taken before it.
    pub id: CheckpointId,
    /// An index into [`Timeline::turns`].
    pub turn: usize,
    /// It is empty for the whole turn of an agent that has no hooks.
    pub action: String,
    pub text: String,
    pub lasting: Vec<Lasting>,
    pub at: u64,
    project: Rc<str>,
    key: u32,
    is_unsure: bool,
    /// The checkpoint after which it was running.
    from: CheckpointId,
    end: End,
}

impl Call {
    /// Otherwise it is taken to have lasted until the agent's next call, or the end of its turn.
    pub fn end_was_told(&self) -> bool {
        matches!(self.end, End::Told(_))
    }

    pub fn in_words(&self) -> String {
        match self.action.as_str() {
            "" => "the whole turn, since its calls are not gated".into(),
            "write" => format!("write {}", self.text),
            _ => self.text.clone(),
        }
    }
}

/// The checkpoint after which a call was no longer running.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Open,
    Told(CheckpointId),
    /// Its turn seemed to end, though the agent may yet tell of a later end.
    Assumed(CheckpointId),
    /// Nobody was watching from some time before this, so others may have been at work too.
    Unseen(CheckpointId),
}

impl End {
    fn at(self) -> CheckpointId {
        if let Self::Told(id) | Self::Assumed(id) | Self::Unseen(id) = self { id } else { CheckpointId::MAX }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Author {
    /// No agent's call was running, so it was the person, or a program in the background.
    Nobody,
    Agents,
    Undo,
    Redo,
}

/// A checkpoint that found changes.
pub struct Step {
    pub id: CheckpointId,
    pub project: Rc<str>,
    pub at: u64,
    pub changed: usize,
    pub author: Author,
    /// The latest running call of each actor, as an index into [`Timeline::calls`].
    pub calls: Vec<usize>,
    /// It cannot be told whose the changes were.
    pub is_shared: bool,
}

/// One project's part of an undo.
pub struct Reversal {
    pub id: CheckpointId,
    pub actor: Actor,
    pub undone: Undone,
    pub is_redone: bool,
}

#[derive(Default)]
pub struct Timeline {
    pub turns: Vec<Turn>,
    pub calls: Vec<Call>,
    pub steps: Vec<Step>,
    pub reversals: Vec<Reversal>,
    /// The undos and redos that were finished after a crash, and that the person has yet to hear of.
    pub interrupted: BTreeMap<Actor, (CheckpointId, Rc<str>)>,
    /// The last checkpoint of all.
    pub latest: CheckpointId,
}

/// A checkpoint with its note read.
struct Entry {
    id: CheckpointId,
    project: Rc<str>,
    at: u64,
    changed: usize,
    commit: Option<String>,
    was_interrupted: bool,
    actor: Actor,
    session_has_ended: bool,
    note: Option<Note>,
}

impl Entry {
    fn of(checkpoint: Checkpoint, project: &Rc<str>) -> Self {
        let Checkpoint { id, at_milliseconds: at, pane, other_session, session_has_ended, commit, .. } = checkpoint;
        let note = Note::parse(&checkpoint.note);
        let name = match note.as_ref().map(|note| &note.event).filter(|_| pane.is_none()) {
            Some(
                Event::Turn { agent, .. }
                | Event::Call { agent, .. }
                | Event::Again { agent }
                | Event::Done { agent, .. }
                | Event::End { agent, .. },
            ) => agent.clone(),
            _ => String::new(),
        };
        let (actor, project) = (Actor { session: other_session, pane, name }, project.clone());
        let (changed, was_interrupted) = (checkpoint.changed as usize, checkpoint.was_interrupted);
        Self { id, project, at, changed, commit, was_interrupted, actor, session_has_ended, note }
    }
}

impl Timeline {
    pub async fn load(projects: &[String]) -> Result<Self> {
        let mut entries = Vec::new();
        for project in projects {
            let (name, mut before, first) = (Rc::from(project.as_str()), None, entries.len());
            while entries.len() - first < MAX_CHECKPOINTS / projects.len().min(4) {
                let page = snapshots::checkpoints(project, before)?;
                let Some(last) = page.last() else { break };
                before = Some(last.id);
                entries.extend(page.into_iter().map(|checkpoint| Entry::of(checkpoint, &name)));
                // Agents' calls are waiting on the same thread.
                task::sleep(Duration::ZERO).await?;
            }
        }
        Ok(Self::of(entries))
    }

    fn of(mut entries: Vec<Entry>) -> Self {
        entries.sort_by_key(|entry| entry.id);
        let ended = entries.iter().filter(|entry| entry.session_has_ended).map(|it| (it.actor.session.clone(), it.id));
        let mut builder = Builder { last_of_ended: ended.collect(), ..Builder::default() };
        entries.iter().for_each(|entry| builder.read(entry));
        let mut timeline = Self { latest: entries.last().map_or(0, |entry| entry.id), ..builder.timeline };
        timeline.find_steps(&entries);
        timeline
    }

    pub fn actor_of(&self, call: usize) -> &Actor {
        &self.turns[self.calls[call].turn].actor
    }

    /// Who in this session last changed something or, with `was_undone`, last had something undone.
    pub fn latest_actor(&self, was_undone: bool) -> Option<Actor> {
        let undone = self.reversals.iter().rev().filter(|it| !it.is_redone).map(|it| &it.actor);
        let acted = self.steps.iter().rev().flat_map(|step| &step.calls).map(|&call| self.actor_of(call));
        undone.filter(|_| was_undone).chain(acted).find(|actor| actor.session.is_none()).cloned()
    }

    pub fn step(&self, id: CheckpointId) -> Option<&Step> {
        self.steps.binary_search_by_key(&id, |step| step.id).ok().map(|index| &self.steps[index])
    }

    /// The reversals that still stand, and that took this step back, or had the chance to.
    pub fn reversals_of(&self, step: CheckpointId) -> impl Iterator<Item = &Reversal> {
        let covers = move |it: &&Reversal| it.undone.steps.contains(&step) || it.undone.settled.contains(&step);
        self.reversals.iter().filter(|it| !it.is_redone).filter(covers)
    }

    /// Whether an undo that still stands has taken back all that it could of the step.
    pub fn is_undone(&self, step: CheckpointId) -> bool {
        self.reversals_of(step).any(|it| it.undone.steps.contains(&step) && it.undone.settled.contains(&step))
    }

    /// Whether an undo has dealt with the step. One that left a shared step alone speaks only for its own actor.
    pub fn is_settled(&self, step: CheckpointId, actor: &Actor, forces: bool) -> bool {
        let is_theirs = |it: &Reversal| it.undone.steps.contains(&step) || *actor == it.actor;
        let counts = |it: &Reversal| is_theirs(it) && !(forces && it.undone.has_conflicts);
        self.reversals_of(step).any(|it| it.undone.settled.contains(&step) && counts(it))
    }

    fn reversals_in(&mut self, group: CheckpointId) -> impl Iterator<Item = &mut Reversal> {
        self.reversals.iter_mut().filter(move |it| it.undone.group == group)
    }

    fn find_steps(&mut self, entries: &[Entry]) {
        let (mut running, mut next, mut commits) = (Vec::new(), 0, BTreeMap::new());
        for entry in entries {
            running.extend((next..self.calls.len()).take_while(|&call| self.calls[call].id < entry.id));
            next = running.last().map_or(next, |&last| next.max(last + 1));
            running.retain(|&call: &usize| self.calls[call].end.at() >= entry.id || self.is_unrecorded(call, &commits));
            let here = running
                .iter()
                .copied()
                .filter(|&call| self.calls[call].project == entry.project && self.calls[call].from < entry.id);
            let mut latest: BTreeMap<&Actor, usize> = BTreeMap::new();
            here.for_each(|call| _ = latest.insert(self.actor_of(call), call));
            let mut calls: Vec<usize> = latest.into_values().collect();
            let author = match entry.note.as_ref().map(|note| &note.event) {
                Some(Event::Undo(_)) => Author::Undo,
                Some(Event::Redo { .. }) => Author::Redo,
                _ if calls.is_empty() => Author::Nobody,
                _ => Author::Agents,
            };
            calls.retain(|_| author == Author::Agents);
            let last = commits.insert(entry.project.clone(), (entry.id, &entry.commit));
            if last.is_some_and(|(_, commit)| *commit != entry.commit) {
                for &call in &calls {
                    let lasting = &mut self.calls[call].lasting;
                    lasting.extend((!lasting.contains(&Lasting::Commits)).then_some(Lasting::Commits));
                }
            }
            let is_unseen = |&call: &usize| matches!(self.calls[call].end, End::Unseen(id) if id <= entry.id);
            let is_shared = calls.len() > 1 || calls.iter().any(|call| is_unseen(call) || self.calls[*call].is_unsure);
            if entry.changed > 0 {
                let Entry { id, at, changed, .. } = *entry;
                self.steps.push(Step { id, project: entry.project.clone(), at, changed, author, calls, is_shared });
            }
        }
    }

    /// Whether the call ended at a checkpoint of another project, and its own has had none since.
    fn is_unrecorded<T>(&self, call: usize, latest: &BTreeMap<Rc<str>, (CheckpointId, T)>) -> bool {
        let Call { project, end, .. } = &self.calls[call];
        latest.get(project).is_some_and(|(id, _)| *id < end.at())
    }
}

/// Finds the turns, and where each call begins and ends.
#[derive(Default)]
struct Builder {
    timeline: Timeline,
    actors: BTreeMap<Actor, Progress>,
    /// The last checkpoint of each session that has ended.
    last_of_ended: BTreeMap<Option<String>, CheckpointId>,
}

#[derive(Default)]
struct Progress {
    turns: usize,
    /// The turn to which its next call belongs.
    turn: Option<usize>,
    /// Its calls whose end it has not told of.
    untold: Vec<usize>,
    instance: u64,
    /// The group of its last undo or redo, and whether that was a redo.
    last_reversed: Option<(CheckpointId, bool)>,
}

impl Builder {
    fn read(&mut self, entry: &Entry) {
        let Some(Note { instance, event, .. }) = &entry.note else { return };
        self.end_the_unwatched(entry, *instance);
        let Self { timeline, actors, .. } = self;
        let progress = actors.entry(entry.actor.clone()).or_default();
        progress.instance = *instance;
        if entry.was_interrupted {
            timeline.interrupted.insert(entry.actor.clone(), (entry.id, entry.project.clone()));
        } else if matches!(event, Event::Turn { .. } | Event::Call { .. } | Event::Told) {
            timeline.interrupted.remove(&entry.actor);
        }
        match event {
            Event::Turn { agent, prompt, is_whole } => {
                progress.begin_turn(timeline, entry, (agent, prompt), !is_whole);
                if *is_whole {
                    progress.begin_call(timeline, entry, ("", "", 0, false), Vec::new());
                }
            }
            Event::Call { agent, action, text, key, lasting, is_unsure } => {
                progress.forget_whole_call(timeline);
                if progress.turn.is_none() {
                    progress.begin_turn(timeline, entry, (agent, ""), false);
                }
                progress.begin_call(timeline, entry, (action, text, *key, *is_unsure), lasting.clone());
            }
            Event::Again { .. } => progress.restart_call(timeline, entry),
            Event::Done { keys, .. } => progress.end_calls(timeline, entry, keys),
            Event::End { is_certain, .. } => {
                progress.assume_ends(timeline, End::Assumed(entry.id), Some(&entry.project));
                progress.turn.take_if(|&mut turn| *is_certain || !timeline.turns[turn].was_prompted);
            }
            Event::Undo(undone) => {
                progress.last_reversed = Some((undone.group, false));
                let (actor, undone) = (entry.actor.clone(), undone.clone());
                timeline.reversals.push(Reversal { id: entry.id, actor, undone, is_redone: false });
            }
            Event::Redo { group, is_partial } => {
                progress.last_reversed = Some((*group, true));
                timeline.reversals_in(*group).for_each(|it| it.is_redone = !is_partial);
            }
            Event::Failed => match progress.last_reversed {
                Some((group, true)) => timeline.reversals_in(group).for_each(|it| it.is_redone = false),
                Some((group, false)) => timeline.reversals_in(group).for_each(|it| it.undone.settled.clear()),
                None => {}
            },
            Event::Told | Event::Look => {}
        }
    }

    /// Ends the calls that nobody is following any more: the plugin has been restarted, or their session has ended.
    fn end_the_unwatched(&mut self, entry: &Entry, instance: u64) {
        for (actor, progress) in &mut self.actors {
            let is_unwatched = match actor.session == entry.actor.session {
                true => progress.instance != instance,
                false => self.last_of_ended.get(&actor.session).is_some_and(|last| *last < entry.id),
            };
            if is_unwatched {
                progress.assume_ends(&mut self.timeline, End::Unseen(entry.id), None);
            }
        }
    }
}

impl Progress {
    fn begin_turn(
        &mut self,
        timeline: &mut Timeline,
        entry: &Entry,
        (agent, prompt): (&str, &str),
        was_prompted: bool,
    ) {
        // The screen can say that a turn has begun just before its hook does.
        let was_early = was_prompted && self.forget_whole_call(timeline);
        self.assume_ends(timeline, End::Assumed(entry.id), None);
        self.turns += usize::from(!was_early);
        self.turn = Some(timeline.turns.len());
        let (actor, agent, prompt) = (entry.actor.clone(), agent.into(), prompt.into());
        timeline.turns.push(Turn { actor, number: self.turns, agent, prompt, at: entry.at, was_prompted });
    }

    fn begin_call(
        &mut self,
        timeline: &mut Timeline,
        entry: &Entry,
        what: (&str, &str, u32, bool),
        lasting: Vec<Lasting>,
    ) {
        let (Some(turn), (action, text, key, is_unsure)) = (self.turn, what) else { return };
        let (action, text, project) = (action.into(), text.into(), entry.project.clone());
        self.untold.push(timeline.calls.len());
        timeline.calls.push(Call {
            id: entry.id,
            turn,
            action,
            text,
            lasting,
            at: entry.at,
            project,
            key,
            is_unsure,
            from: entry.id,
            end: End::Open,
        });
    }

    /// The agent has turned out to have hooks, so it has done nothing that they did not tell of.
    fn forget_whole_call(&mut self, timeline: &mut Timeline) -> bool {
        let is_whole =
            |call: &mut usize| timeline.calls[*call].action.is_empty() && timeline.calls[*call].end == End::Open;
        self.untold.pop_if(is_whole).map(|call| timeline.calls[call].end = End::Told(0)).is_some()
    }

    /// What changed while it waited was not its doing. With several calls running, it cannot be told which has waited.
    fn restart_call(&mut self, timeline: &mut Timeline, entry: &Entry) {
        let open: Vec<usize> =
            self.untold.iter().copied().filter(|&call| timeline.calls[call].end == End::Open).collect();
        if let [call] = open[..] {
            timeline.calls[call].from = entry.id;
        }
    }

    /// Each key ends one call, since sub-agents may be running the same one side by side.
    fn end_calls(&mut self, timeline: &mut Timeline, entry: &Entry, keys: &[u32]) {
        let mut end_one = |is_it: &dyn Fn(&Call) -> bool| {
            let found = self
                .untold
                .iter()
                .rposition(|&call| is_it(&timeline.calls[call]) && timeline.calls[call].project == entry.project);
            found.map(|index| timeline.calls[self.untold.remove(index)].end = End::Told(entry.id)).is_some()
        };
        keys.iter().for_each(|key| _ = end_one(&|call| call.key == *key));
        while keys.is_empty() && end_one(&|call| call.end == End::Open) {}
    }

    fn assume_ends(&mut self, timeline: &mut Timeline, end: End, only_in: Option<&Rc<str>>) {
        for &call in &self.untold {
            let call = &mut timeline.calls[call];
            if call.end == End::Open && only_in.is_none_or(|project| *project == call.project) {
                call.end = end;
            }
        }
        // No end is told of for a call that is further back than the last turn.
        let last = self.untold.last().map(|&call| timeline.calls[call].turn);
        self.untold.retain(|&call| timeline.calls[call].end == End::Open || Some(timeline.calls[call].turn) == last);
    }
}

#[cfg(test)]
mod tests;
