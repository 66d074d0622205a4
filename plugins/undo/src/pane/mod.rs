//! The timeline: one agent's turns and calls, the diff of each, and undo of a turn, a call or a file.
//!
//! Invariant: what is done is the plan that the question showed, and keys typed earlier never answer it.

mod draw;

use std::collections::BTreeMap;

use lockpane_sdk::text::plain;
use lockpane_sdk::tui::{self, Inboxes, Input};
use lockpane_sdk::ui::{self, Action, Position};
use lockpane_sdk::{Caller, PaneId, Result, status, workspace};

use crate::cli::undo;
use crate::diff::file_changes;
use crate::plan::Plan;
use crate::selection::{self, Paths, Purpose, Selection, Target};
use crate::timeline::{Actor, Step, Timeline};

const ACTION: &str = "timeline";

/// Nobody reads further in a pane, and each line costs memory.
const MAX_LINES: usize = 20_000;

/// A turn, or one of its calls that changed something.
struct Row {
    target: Target,
    /// For a turn, its number.
    turn: Option<usize>,
    text: String,
    at: u64,
    is_shared: bool,
    is_undone: bool,
}

#[derive(Default)]
struct View {
    heading: String,
    rows: Vec<Row>,
    row: usize,
    /// The chosen row's changes, and the names of its files.
    selection: Selection,
    files: Vec<String>,
    file: usize,
    /// The chosen file's diff or, while there is a question, its plan.
    lines: Vec<String>,
    /// The first line shown, and how many are.
    top: usize,
    page: usize,
    question: Option<Plan>,
    message: String,
}

struct Screen {
    pane: PaneId,
    inboxes: &'static Inboxes,
    terminal: tui::Terminal,
    actor: Actor,
    projects: Vec<String>,
    timeline: Timeline,
    view: View,
}

pub fn offer() {
    Action::new(ACTION, "Timeline: see and undo what an agent changed").with_key("U").offer();
    // This fails only if the action could not be added, which has been logged.
    ui::offer_for_agents(ACTION).ok();
}

/// For the focused pane's agent, or else the last to change the project there. This returns when its pane has closed.
pub async fn open(person: Caller, inboxes: &'static Inboxes) -> Result {
    let focused = person.pane().map(workspace::get_pane).transpose()?;
    let own = focused.as_ref().map(|pane| selection::own_projects(pane, &pane.cwd)).transpose()?.flatten();
    let (actor, projects) = match (focused, own) {
        (Some(pane), Some(own)) => (Some(Actor::in_pane(pane.id)), own),
        (pane, _) => {
            let projects = selection::projects_for(None, &pane.map(|pane| pane.cwd).unwrap_or_default())?;
            (selection::look_at(&projects).await?.0.latest_actor(false), projects)
        }
    };
    let Some(actor) = actor else { return status::notify(None, "no agent has changed anything here yet") };
    let pane = ui::open_pane("timeline", Position::NewTab)?;
    inboxes.open(pane);
    let (terminal, (timeline, view)) = (tui::terminal(pane)?, Default::default());
    Screen { pane, inboxes, terminal, actor, projects, timeline, view }.run().await
}

impl Screen {
    async fn run(mut self) -> Result {
        let mut outcome = self.reload().await;
        while self.inboxes.is_open(self.pane) {
            if let Err(error) = outcome {
                self.view.message = format!("✗ {error}");
            }
            self.terminal.draw(|frame| draw::draw(frame, &mut self.view))?;
            outcome = match self.inboxes.next(self.pane).await {
                Some(Input::Key { name, text }) => {
                    self.press(text.filter(|it| !it.trim().is_empty()).unwrap_or(name)).await
                }
                _ => Ok(()),
            };
        }
        Ok(())
    }

    async fn press(&mut self, key: String) -> Result {
        let view = &mut self.view;
        match key.as_str() {
            "Space" | "PageDown" | "NPage" | "C-d" => view.top += view.page,
            "b" | "PageUp" | "PPage" | "C-u" => view.top = view.top.saturating_sub(view.page),
            "J" => view.top += 1,
            "K" => view.top = view.top.saturating_sub(1),
            _ => {
                view.message.clear();
                return match view.question.take() {
                    Some(plan) if key == "y" => self.carry_out(plan).await,
                    Some(_) => self.load_row().await,
                    None => self.command(&key).await,
                };
            }
        }
        Ok(())
    }

    async fn command(&mut self, key: &str) -> Result {
        let view = &mut self.view;
        let (last, files) = (view.rows.len().saturating_sub(1), view.files.len().max(1));
        let target = view.rows.get(view.row).map(|row| row.target.clone());
        match (key, target) {
            ("j" | "Down", _) => view.row = last.min(view.row + 1),
            ("k" | "Up", _) => view.row = view.row.saturating_sub(1),
            ("g" | "Home", _) => view.row = 0,
            ("G" | "End", _) => view.row = last,
            ("n" | "Tab" | "Right" | "p" | "BTab" | "Left", _) => {
                view.file = (view.file + if matches!(key, "n" | "Tab" | "Right") { 1 } else { files - 1 }) % files;
                return self.load_file().await;
            }
            ("u", Some(target)) => return self.ask(target, Paths::default()).await,
            ("f", Some(target)) => {
                let paths = file_changes(&view.selection).get(view.file).map(|it| Paths::of_one(it.project, it.path));
                return if let Some(paths) = paths { self.ask(target, paths).await } else { Ok(()) };
            }
            ("U", _) => return self.ask(Target::Redo(self.actor.clone()), Paths::default()).await,
            ("r", _) => return self.reload().await,
            ("q" | "Escape" | "C-c", _) => {
                self.inboxes.close(self.pane);
                return ui::close_pane(self.pane);
            }
            _ => return Ok(()),
        }
        self.load_row().await
    }

    /// The chosen row stays chosen. It is known by its time, since turns are numbered afresh as old ones expire.
    async fn reload(&mut self) -> Result {
        let chosen = self.view.rows.get(self.view.row).map(|row| (row.at, row.turn.is_some()));
        if let Some(pane) = self.actor.pane {
            self.projects = selection::projects_for(Some(pane), "")?;
        }
        let troubles;
        (self.timeline, troubles) = selection::look_at(&self.projects).await?;
        let agent =
            self.timeline.turns.iter().rfind(|turn| turn.actor == self.actor).map_or("The agent", |it| &it.agent);
        let view = &mut self.view;
        view.heading = format!(" {agent} in {} · {}", self.actor.in_words(), self.projects.join(", "));
        view.rows = rows(&self.timeline, &self.actor);
        view.row = view.rows.iter().position(|row| Some((row.at, row.turn.is_some())) == chosen).unwrap_or(0);
        view.message.extend(troubles);
        self.load_row().await
    }

    async fn load_row(&mut self) -> Result {
        let view = &mut self.view;
        (view.selection, view.files, view.file, view.lines) = Default::default();
        if let Some(row) = view.rows.get(view.row) {
            view.selection = Selection::of(&self.timeline, &row.target, &Paths::default(), Purpose::Show).await?;
        }
        view.files = file_changes(&view.selection).iter().map(|file| file.name()).collect();
        self.load_file().await
    }

    async fn load_file(&mut self) -> Result {
        let view = &mut self.view;
        (view.top, view.lines) = (0, Vec::new());
        if let Some(file) = file_changes(&view.selection).get(view.file) {
            let patch = file.patch().await?;
            let header =
                patch.header.lines().filter(|line| !["diff ", "--- ", "+++ "].iter().any(|it| line.starts_with(it)));
            view.lines = header.chain(patch.hunks.lines()).take(MAX_LINES).map(plain).collect();
        }
        Ok(())
    }

    async fn ask(&mut self, target: Target, paths: Paths) -> Result {
        let row = self.view.rows.get(self.view.row).map(|row| (row.at, row.turn.is_some()));
        self.reload().await?;
        let chosen = self.view.rows.get(self.view.row).filter(|it| Some((it.at, it.turn.is_some())) == row);
        let target = match (target, chosen) {
            (target @ Target::Redo(_), _) => target,
            (_, Some(row)) => row.target.clone(),
            _ => return Ok(()),
        };
        // Two large selections would not fit in the plugin's memory.
        (self.view.selection, self.view.files) = Default::default();
        let selection = Selection::of(&self.timeline, &target, &paths, Purpose::Undo).await?;
        let title = undo::title(&self.timeline, &target, &selection);
        let plan = Plan::of(&self.timeline, selection).await?;
        let lines = undo::lines(&title, &plan);
        match plan.is_empty() {
            true => self.load_row().await.map(|()| self.view.message = lines[0].clone())?,
            false => (self.view.lines, self.view.top, self.view.question) = (lines, 0, Some(plan)),
        }
        self.inboxes.clear(self.pane);
        Ok(())
    }

    async fn carry_out(&mut self, plan: Plan) -> Result {
        let (plan, untold) = undo::finish(plan, self.actor.pane, self.actor.pane).await?;
        let kept: usize = plan.projects.iter().map(|plan| plan.kept.len()).sum();
        let besides = [(kept > 0).then(|| format!(", and kept {kept}")), untold.map(|why| format!("; {why}"))];
        self.view.message = format!("✓ {}{}", undo::outcome(&plan), besides.into_iter().flatten().collect::<String>());
        self.reload().await
    }
}

/// The latest turn comes first, and within each its calls come in order.
fn rows(timeline: &Timeline, actor: &Actor) -> Vec<Row> {
    let mut turns: BTreeMap<usize, BTreeMap<usize, Vec<&Step>>> = BTreeMap::new();
    for step in &timeline.steps {
        for &call in step.calls.iter().filter(|&&call| timeline.actor_of(call) == actor) {
            turns.entry(timeline.calls[call].turn).or_default().entry(call).or_default().push(step);
        }
    }
    let row = |target, turn, text: &str, at, steps: Vec<&Step>| Row {
        target,
        turn,
        text: plain(text),
        at,
        is_shared: steps.iter().any(|step| step.is_shared),
        is_undone: steps.iter().all(|step| timeline.is_undone(step.id)),
    };
    let mut rows = Vec::new();
    for (index, calls) in turns.into_iter().rev() {
        let (turn, steps) = (&timeline.turns[index], calls.values().flatten().copied().collect());
        rows.push(row(Target::Turn(index), Some(turn.number), &turn.prompt, turn.at, steps));
        for (call, steps) in calls.into_iter().map(|(call, steps)| (&timeline.calls[call], steps)) {
            rows.push(row(Target::Call(call.id), None, &call.in_words(), call.at, steps));
        }
    }
    rows
}
