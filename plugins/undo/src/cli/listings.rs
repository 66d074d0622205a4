//! `lockpane checkpoints` and `lockpane blame`.

use std::path::Path;

use lockpane_sdk::snapshots;
use lockpane_sdk::text::plain;
use lockpane_sdk::{Error, Result};
use serde_json::{Value, json};

use super::Run;
use crate::diff::FileChange;
use crate::selection::{self, joined};
use crate::timeline::{Actor, Author, Call, Step, Timeline, Turn};
use crate::words::{ago, counted, table};

/// This many are listed unless all are asked for.
const USUAL_ROWS: usize = 50;

/// A step, as one of the calls that may have made it, or as no call's.
struct Row<'a> {
    step: &'a Step,
    by: Option<(&'a Turn, &'a Call)>,
    is_undone: bool,
}

impl<'a> Row<'a> {
    fn all(timeline: &'a Timeline, step: &'a Step) -> impl Iterator<Item = Self> {
        let calls = step.calls.iter().map(|&call| &timeline.calls[call]);
        let by =
            calls.map(|call| Some((&timeline.turns[call.turn], call))).chain(step.calls.is_empty().then_some(None));
        let is_undone = timeline.is_undone(step.id);
        by.map(move |by| Self { step, by, is_undone })
    }

    fn what(&self) -> String {
        match (self.by, self.step.author) {
            (Some((_, call)), _) => call.in_words(),
            (_, Author::Undo) => "an undo".into(),
            (_, Author::Redo) => "a redo".into(),
            _ => "you, or a program outside any agent's call".into(),
        }
    }

    fn cells(&self, about: String) -> [String; 7] {
        let marks = [(self.step.is_shared, " (shared)"), (self.is_undone, " (undone)")];
        let marks: String = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
        let [who, turn, call] = self.by.map_or(["-", "-", "-"].map(String::from), |(turn, call)| {
            [
                format!("{} in {}", plain(&turn.agent), turn.actor.in_words()),
                turn.number.to_string(),
                call.id.to_string(),
            ]
        });
        [self.step.id.to_string(), ago(self.step.at), who, turn, call, about + &marks, plain(&self.what())]
    }

    fn json(&self) -> Value {
        let (Self { step, is_undone, .. }, (turn, call)) = (self, self.by.unzip());
        let by = [(Author::Agents, "agent"), (Author::Undo, "undo"), (Author::Redo, "redo")];
        json!({
            "id": step.id, "at": step.at / 1000, "project": &*step.project, "files": step.changed,
            "by": by.into_iter().find(|(author, _)| *author == step.author).map_or("other", |(_, name)| name),
            "session": turn.and_then(|turn| turn.actor.session_name()), "pane": turn.and_then(|turn| turn.actor.pane),
            "agent": turn.map(|turn| &turn.agent), "turn": turn.map(|turn| turn.number),
            "prompt": turn.map(|turn| &turn.prompt), "call": call.map(|call| call.id), "what": self.what(),
            "shared": step.is_shared, "undone": is_undone, "end_was_told": call.map(Call::end_was_told),
        })
    }
}

fn heading(about: &str) -> [String; 7] {
    ["ID", "WHEN", "WHO", "TURN", "CALL", about, "WHAT"].map(String::from)
}

pub(super) async fn checkpoints(run: &Run) -> Result {
    let pane = run.options.pane.and(run.pane()?);
    run.may_look_at(pane).await?;
    let (timeline, _) = run.look(pane).await?;
    let is_wanted =
        |row: &Row| pane.is_none_or(|pane| row.by.is_some_and(|(turn, _)| turn.actor == Actor::in_pane(pane)));
    let mut rows = timeline.steps.iter().rev().flat_map(|step| Row::all(&timeline, step)).filter(is_wanted);
    if run.invocation.json {
        run.print_list(rows.map(|row| row.json())).await?;
        return run.print("\n").await;
    }
    let shown = rows.by_ref().take(if run.options.lists_all { usize::MAX } else { USUAL_ROWS });
    let lines: Vec<_> =
        [heading("FILES")].into_iter().chain(shown.map(|row| row.cells(row.step.changed.to_string()))).collect();
    match rows.count() {
        _ if lines.len() == 1 => run.print("No agent has changed anything here yet.\n").await,
        0 => run.print(&table(&lines)).await,
        rest => run.print(&format!("{}{}; --all lists them.\n", table(&lines), counted(rest, "earlier one"))).await,
    }
}

pub(super) async fn blame(run: &Run) -> Result {
    run.may_look_at(None).await?;
    let file = joined(&run.invocation.cwd, &run.options.paths[0]).to_string_lossy().into_owned();
    let projects = selection::projects_for(None, &file)?;
    let outside = || Error::NotFound(format!("no agent has worked in a project that holds {}", plain(&file)));
    let project = projects.first().ok_or_else(outside)?;
    let path = Path::new(&file).strip_prefix(project).map_err(|_| outside())?.as_os_str().as_encoded_bytes();
    let (timeline, _) = selection::look_at(&projects).await?;
    let history = snapshots::history(project, path)?;
    if history.is_empty() && snapshots::latest(project, &[path.into()])?[0].is_none() {
        return Err(Error::NotFound(format!("no checkpoint holds {}; check its name", plain(&file))));
    }
    let rows =
        history.iter().filter_map(|(id, change)| Some((timeline.step(*id)?, change))).flat_map(|(step, change)| {
            let status =
                FileChange { project, path, before: change.before, after: change.after, is_shared: false }.status();
            Row::all(&timeline, step).map(move |row| (row, status))
        });
    if run.invocation.json {
        let with_status = |(row, status): (Row, &str)| {
            let mut json = row.json();
            json["status"] = status.into();
            json
        };
        run.print_list(rows.map(with_status)).await?;
        return run.print("\n").await;
    }
    let lines: Vec<_> =
        [heading("CHANGE")].into_iter().chain(rows.map(|(row, status)| row.cells(status.into()))).collect();
    run.print(&if lines.len() == 1 { "It has not changed since the first checkpoint.\n".into() } else { table(&lines) })
        .await
}
