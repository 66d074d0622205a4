//! Takes a checkpoint whenever an agent's call or turn begins or ends.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::UNIX_EPOCH;

use lockpane_sdk::snapshots::{self, Checkpoint, ToolCall};
use lockpane_sdk::status::{self, State};
use lockpane_sdk::{Identity, PaneId, Result, Ticket, secrets, task};
use serde::Deserialize;

use crate::lasting::Lasting;
use crate::losses::{self, Made};
use crate::note::Event;

/// A call is known by this much of its target, which is all that `undo.follow` needs to be told.
const KEY_BYTES: usize = 1024;

/// This much of a prompt or a call is kept. A secret that starts there is recognised within the longer length.
const SHOWN_CHARS: usize = 300;
const MASKED_BYTES: usize = 8 << 10;

/// An agent that never says that a call has ended would otherwise add to the list for a whole turn.
const MAX_OPEN_CALLS: usize = 256;

/// The request of the service `undo.follow`.
#[derive(Deserialize)]
pub struct News {
    moment: Moment,
    agent: String,
    /// It is `None` for an agent that a plugin runs.
    pane: Option<PaneId>,
    hosted: Option<Hosted>,
    #[serde(default)]
    prompt: String,
    /// The start of each target of the call that has ended, if they are known.
    #[serde(default)]
    targets: Vec<String>,
}

/// One chat of an agent that a plugin runs.
#[derive(Deserialize)]
struct Hosted {
    shown_in: Option<PaneId>,
    /// A pane in its project.
    works_in: Option<PaneId>,
    is_gated: bool,
}

/// What the `agents` plugin says of a call, in its resource's properties.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Hints {
    changes_nothing: bool,
    /// It is the agent's own permission prompt, for a call that has been let through already.
    is_repeat: bool,
    /// It is made by an agent with hooks, which one with none has started.
    is_helpers: bool,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Moment {
    Start,
    Prompt,
    Done,
    Stop,
}

/// An agent that a plugin runs is known by its name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Pane(PaneId),
    Hosted(String),
}

#[derive(Default)]
struct OpenTurn {
    agent: String,
    pane: Option<PaneId>,
    projects: BTreeSet<String>,
    /// The key and project of each call that has not been seen to end.
    calls: Vec<(u32, String)>,
    is_whole: bool,
    /// The panes that show the chats in which a hosted agent is at work. Its calls do not say which they are for.
    chats: BTreeSet<Option<PaneId>>,
    made: Rc<Made>,
}

impl OpenTurn {
    fn is_acting_in(&self, project: &str) -> bool {
        self.is_whole && self.projects.contains(project) || self.calls.iter().any(|(_, its)| its == project)
    }
}

#[derive(Default)]
pub struct Recorder {
    instance: OnceCell<u64>,
    turns: RefCell<BTreeMap<Source, OpenTurn>>,
    /// The panes that hold an agent, and whether it has hooks.
    agents: RefCell<BTreeMap<PaneId, bool>>,
}

impl Recorder {
    pub fn instance(&self) -> u64 {
        *self.instance.get_or_init(|| UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64)
    }

    pub async fn before_call(&self, call: ToolCall) -> Result {
        let ToolCall { agent, source, pane, action, target, properties, project } = call;
        let hints: Hints = serde_json::from_str(&properties).unwrap_or_default();
        let (source, pane) = match source {
            _ if hints.changes_nothing => return Ok(()),
            Identity::Pane(pane) => (Source::Pane(pane), Some(pane)),
            _ => (Source::Hosted(agent.clone()), pane),
        };
        let is_own = matches!(source, Source::Pane(_)) && !hints.is_helpers;
        self.agents.borrow_mut().extend(pane.filter(|_| is_own).map(|pane| (pane, true)));
        let (pane, is_in_whole, is_unsure) = {
            let mut turns = self.turns.borrow_mut();
            let turn = turns.entry(source.clone()).or_insert_with(|| OpenTurn {
                agent: agent.clone(),
                pane,
                ..OpenTurn::default()
            });
            turn.is_whole &= !is_own;
            (turn.pane, turn.is_whole && turn.projects.contains(&project), turn.chats.len() > 1)
        };
        let (key, lasting) = (key_of(&target), Lasting::of(&action, &target, &project));
        let shown = target.strip_prefix(&format!("{project}/")).filter(|_| action == "write").unwrap_or(&target);
        let event = match (is_in_whole, hints.is_repeat) {
            (true, _) => Event::Look,
            (_, true) => Event::Again { agent },
            _ => Event::Call { agent, text: start_of(shown), action, key, lasting, is_unsure },
        };
        let (is_call, taken) = (matches!(event, Event::Call { .. }), self.take(event, &project, pane));
        if let Some(turn) = self.turns.borrow_mut().get_mut(&source).filter(|_| is_call) {
            turn.projects.insert(project.clone());
            turn.calls.truncate(MAX_OPEN_CALLS - 1);
            turn.calls.insert(0, (key, project));
        }
        taken.await
    }

    pub async fn follow(&self, News { moment, agent, pane, hosted, prompt, targets }: News) -> Result {
        let source = pane.map_or_else(|| Source::Hosted(agent.clone()), Source::Pane);
        let was_whole = self.turns.borrow().get(&source).is_some_and(|turn| turn.is_whole);
        let was_known = pane.is_none_or(|pane| self.agents.borrow_mut().insert(pane, true).is_some());
        match (moment, pane, hosted) {
            (Moment::Done, ..) => self.finish_call(&source, agent, targets.iter().map(|it| key_of(it)).collect()).await,
            (Moment::Stop, Some(_), _) => self.end(&source, Some(agent)).await,
            (Moment::Start, Some(pane), _) if !was_whole => warm_up(pane, was_known),
            (_, Some(pane), _) => {
                // Its first call waits for this checkpoint, so its prompt need not.
                let turn = Event::Turn { agent, prompt: start_of(&prompt), is_whole: false };
                self.begin(&source, (Some(pane), pane), turn)?.map_or(Ok(()), Ticket::detach)
            }
            (Moment::Stop, _, Some(chat)) => self.leave_chat(&source, chat.shown_in).await,
            (_, _, Some(chat)) => self.join_chat(&source, chat, (agent, start_of(&prompt))).await,
            _ => Ok(()),
        }
    }

    async fn join_chat(&self, source: &Source, chat: Hosted, (agent, prompt): (String, String)) -> Result {
        let is_alone = {
            let mut turns = self.turns.borrow_mut();
            let turn = turns.entry(source.clone()).or_insert_with(|| OpenTurn {
                agent: agent.clone(),
                pane: chat.shown_in,
                ..OpenTurn::default()
            });
            turn.chats.insert(chat.shown_in);
            turn.chats.len() == 1
        };
        let Some(works_in) = chat.works_in.filter(|_| is_alone) else { return Ok(()) };
        match self.begin(source, (chat.shown_in, works_in), Event::Turn { agent, prompt, is_whole: !chat.is_gated })? {
            Some(taking) if !chat.is_gated => taking.await.map(drop),
            taking => taking.map_or(Ok(()), Ticket::detach),
        }
    }

    async fn leave_chat(&self, source: &Source, chat: Option<PaneId>) -> Result {
        let last = self
            .turns
            .borrow_mut()
            .get_mut(source)
            .and_then(|turn| (turn.chats.remove(&chat) && turn.chats.is_empty()).then(|| turn.agent.clone()));
        if last.is_some() { self.end(source, last).await } else { Ok(()) }
    }

    /// The plugin that ran a chat there may have stopped without saying that its turn had.
    pub async fn forget_pane(&self, pane: PaneId) -> Result {
        let sources: Vec<Source> = self.turns.borrow().keys().cloned().collect();
        for source in &sources {
            self.leave_chat(source, Some(pane)).await?;
        }
        self.follow_state(pane, None).await
    }

    pub async fn follow_state(&self, pane: PaneId, agent: Option<(&str, State)>) -> Result {
        let source = Source::Pane(pane);
        let Some((agent, state)) = agent else {
            self.agents.borrow_mut().remove(&pane);
            return self.end(&source, None).await;
        };
        let was_known = self.agents.borrow().contains_key(&pane);
        let has_hooks = *self.agents.borrow_mut().entry(pane).or_default();
        match state {
            State::Working if !has_hooks && !self.turns.borrow().contains_key(&source) => {
                let turn = Event::Turn { agent: agent.into(), prompt: String::new(), is_whole: true };
                let Some(taking) = self.begin(&source, (Some(pane), pane), turn)? else { return Ok(()) };
                // Nothing holds this agent back, so all that can be done is to say so.
                taking.await.map(drop).or_else(|error| status::alert(pane, &format!("this turn is not saved: {error}")))
            }
            State::Done | State::Idle | State::Error if self.turns.borrow().contains_key(&source) => {
                self.end(&source, None).await
            }
            _ => warm_up(pane, was_known),
        }
    }

    /// `panes` are the one that the turn belongs with, and one in its project.
    fn begin(
        &self,
        source: &Source,
        panes: (Option<PaneId>, PaneId),
        event: Event,
    ) -> Result<Option<Ticket<Checkpoint>>> {
        let (Some(project), Event::Turn { agent, is_whole, .. }) = (snapshots::project_of(panes.1)?, &event) else {
            return Ok(None);
        };
        let mut turns = self.turns.borrow_mut();
        // A prompt can be queued while a call of the last turn is still running.
        let turn = turns.entry(source.clone()).or_default();
        (turn.agent, turn.pane, turn.is_whole, turn.made) = (agent.clone(), panes.0, *is_whole, Rc::default());
        turn.projects.insert(project.clone());
        Ok(Some(event.take(&project, panes.0)))
    }

    async fn finish_call(&self, source: &Source, agent: String, keys: Vec<u32>) -> Result {
        let is_it = |(key, _): &(u32, String)| keys.is_empty() || keys.contains(key);
        let known = self.turns.borrow().get(source).map(|turn| {
            (turn.pane, turn.calls.iter().filter(|call| is_it(call)).map(|(_, project)| project.clone()).collect())
        });
        let (pane, projects): (_, BTreeSet<String>) =
            match (known.filter(|(_, it): &(_, BTreeSet<_>)| !it.is_empty()), source) {
                (Some(known), _) => known,
                // The call began under an earlier instance, or its turn was taken to have ended.
                (None, Source::Pane(pane)) => (Some(*pane), projects_of(*pane)?),
                (None, Source::Hosted(_)) => return Ok(()),
            };
        let taken = self.take_each(&Event::Done { agent, keys: keys.clone() }, &projects, pane);
        if let Some(OpenTurn { calls, .. }) = self.turns.borrow_mut().get_mut(source) {
            calls.retain(|_| !keys.is_empty());
            keys.iter()
                .for_each(|key| _ = calls.iter().rposition(|(its, _)| its == key).map(|index| calls.remove(index)));
        }
        taken.await
    }

    /// `told_by` is the agent, if its own hook says so.
    async fn end(&self, source: &Source, told_by: Option<String>) -> Result {
        let is_certain = told_by.is_some();
        let known = self.turns.borrow().get(source).map(|it| (it.agent.clone(), it.pane, it.projects.clone()));
        let (agent, pane, projects) = match (known, told_by, source) {
            (Some(known), ..) => known,
            (None, Some(agent), Source::Pane(pane)) => (agent, Some(*pane), projects_of(*pane)?),
            _ => return Ok(()),
        };
        let taken = self.take_each(&Event::End { agent, is_certain }, &projects, pane);
        self.turns.borrow_mut().remove(source);
        taken.await
    }

    fn take_each(
        &self,
        event: &Event,
        projects: &BTreeSet<String>,
        pane: Option<PaneId>,
    ) -> impl Future<Output = Result> + use<> {
        let taken: Vec<_> = projects.iter().map(|project| self.take(event.clone(), project, pane)).collect();
        async {
            for taken in taken {
                taken.await?;
            }
            Ok(())
        }
    }

    /// The checkpoint is asked for at once. Whoever is acting in the project now is warned of what it finds lost.
    fn take(&self, event: Event, project: &str, pane: Option<PaneId>) -> impl Future<Output = Result> + use<> {
        let turns = self.turns.borrow();
        let acting = turns.values().filter(|turn| turn.is_acting_in(project));
        let acting: Vec<_> = acting.filter_map(|turn| Some((turn.pane?, turn.made.clone()))).collect();
        let taking = event.take(project, pane);
        async move {
            let checkpoint = taking.await?;
            if checkpoint.changed > 0 && !acting.is_empty() {
                task::spawn(losses::report(checkpoint, acting));
            }
            Ok(())
        }
    }
}

/// A project's first checkpoint reads all of it, which is best done before the first call has to wait for that.
fn warm_up(pane: PaneId, is_done: bool) -> Result {
    match (!is_done).then(|| snapshots::project_of(pane).ok()).flatten().flatten() {
        Some(project) => Event::Look.take(&project, None).detach(),
        None => Ok(()),
    }
}

/// The projects in which a pane's agent may have a call open.
fn projects_of(pane: PaneId) -> Result<BTreeSet<String>> {
    let (worked_in, present) = (snapshots::projects(Some(pane))?, snapshots::project_of(pane)?);
    Ok(present.filter(|project| worked_in.contains(project)).into_iter().collect())
}

/// This is FNV-1a, since a key must mean the same to a later version.
fn key_of(target: &str) -> u32 {
    let start = &target[..target.floor_char_boundary(KEY_BYTES)];
    start.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

fn start_of(text: &str) -> String {
    let masked = secrets::mask(&text[..text.floor_char_boundary(MASKED_BYTES)]);
    let mut words = masked.split_whitespace().flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let start: String = words.by_ref().take(SHOWN_CHARS).collect();
    if words.next().is_some() { start + "…" } else { start }
}
