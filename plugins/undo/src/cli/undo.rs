//! `lockpane undo`.

use std::collections::BTreeSet;

use lockpane_sdk::text::plain;
use lockpane_sdk::{PaneId, Result, commands, task};
use serde_json::{Value, json};

use super::{Run, Subject};
use crate::lasting::Lasting;
use crate::note::Event;
use crate::plan::{Edit, Plan};
use crate::selection::{Purpose, Selection, Target};
use crate::timeline::{Actor, Timeline};
use crate::words::{counted, json_path, named, shown_path};

/// Of each kind of line, a plan shows this many.
const MAX_LISTED: usize = 200;

pub(super) async fn undo(run: &Run) -> Result {
    let (pane, options, json) = (run.pane()?, &run.options, run.invocation.json);
    run.may_look_at(pane).await?;
    let Subject { timeline, target, paths, pane } = run.subject(pane).await?;
    if let Some((id, project)) = pane.and_then(|pane| timeline.interrupted.get(&Actor::in_pane(pane))) {
        let is_the_same = timeline.reversals.iter().any(|reversal| reversal.id == *id) != options.redoes;
        // Whoever runs the command again after a crash does not mean to go one step further.
        if is_the_same && !options.is_dry_run && run.caller.is_person() {
            Event::Told.take(project, pane).await?;
            run.remark("The last one was interrupted, and has now been finished. Nothing more was changed.")?;
            return print_json(run, &Plan::default(), pane, true).await;
        }
    }
    let selection =
        Selection::of(&timeline, &target, &paths, if options.forces { Purpose::Force } else { Purpose::Undo }).await?;
    let title = title(&timeline, &target, &selection);
    let plan = Plan::of(&timeline, selection).await?;
    drop(timeline);
    if !json {
        run.print(&lines(&title, &plan).iter().map(|line| format!("{line}\n")).collect::<String>()).await?;
    }
    if plan.is_empty() || options.is_dry_run {
        return print_json(run, &plan, pane, false).await;
    }
    let names: Vec<String> = plan.edits().take(MAX_LISTED).map(|edit| shown_path(&edit.change.path)).collect();
    if !options.is_sure && !run.invocation.interactive {
        return commands::misused(
            &run.invocation,
            "nothing was changed, since there is no terminal to ask at; add --yes",
        );
    } else if !run.caller.is_person() {
        let warnings: BTreeSet<&str> = plan.edits().filter_map(Edit::warning).collect();
        let warnings: String = warnings.into_iter().map(|warning| format!(" (for some, {warning})")).collect();
        commands::require_person(run.invocation.run, &format!("{title}{warnings}: {}", named(&names))).await?;
    } else if !options.is_sure && !commands::confirm(run.invocation.run, "Go ahead?").await? {
        return run.remark("Nothing was changed.").and_then(|()| commands::exit(run.invocation.run, 1));
    }
    let kept_before: Vec<usize> = plan.projects.iter().map(|plan| plan.kept.len()).collect();
    let tells = pane.filter(|&pane| !options.is_quiet && run.caller.runs_in() != Some(pane));
    let (plan, untold) = finish(plan, pane, tells).await?;
    untold.map(|why| run.remark(&format!("warning: {why}"))).transpose()?;
    let end = || if plan.has_failed() { commands::exit(run.invocation.run, 1) } else { Ok(()) };
    if json {
        return print_json(run, &plan, pane, true).await.and_then(|()| end());
    }
    let late = plan.projects.iter().zip(kept_before).flat_map(|(plan, count)| &plan.kept[count..]).take(MAX_LISTED);
    let late: String =
        late.map(|(path, why)| format!("Kept {}, which {}.\n", shown_path(path), why.in_words())).collect();
    let target = pane.map_or(String::new(), |pane| format!(" -t {pane}"));
    let way_back =
        if plan.redoes.is_some() { String::new() } else { format!(" To reverse that: lockpane undo{target} --redo") };
    run.print(&format!("{late}{}.{way_back}\n", outcome(&plan))).await.and_then(|()| end())
}

/// Carries the plan out and tells the agent in `tells`, even if whoever asked has gone. Returns why it was not told.
pub async fn finish(mut plan: Plan, pane: Option<PaneId>, tells: Option<PaneId>) -> Result<(Plan, Option<String>)> {
    task::uncancelled(async move {
        plan.carry_out(pane).await?;
        let holds_agent =
            |pane: &PaneId| lockpane_sdk::workspace::get_pane(*pane).is_ok_and(|it| it.alive && it.agent.is_some());
        let untold = match tells.filter(holds_agent) {
            Some(pane) => plan.tell(pane).await.err().map(|error| format!("the agent was not told: {error}")),
            None => None,
        };
        Ok((plan, untold))
    })
    .await
}

pub fn outcome(plan: &Plan) -> String {
    format!("{} {}", if plan.redoes.is_some() { "Redid" } else { "Undid" }, counted(plan.edits().count(), "change"))
}

pub fn title(timeline: &Timeline, target: &Target, selection: &Selection) -> String {
    let numbers: Vec<String> =
        selection.turns.iter().rev().map(|&turn| timeline.turns[turn].number.to_string()).collect();
    let whose = selection.turns.first().map(|&turn| &timeline.turns[turn]);
    let whose = whose.map_or(String::new(), |turn| format!(" of {} in {}", plain(&turn.agent), turn.actor.in_words()));
    match target {
        Target::Redo(_) => "Reverse the last undo".into(),
        Target::Checkpoint(id) => format!("Undo the changes of checkpoint {id}"),
        Target::Call(id) => format!("Undo call {id}{whose}"),
        _ => format!("Undo turn{} {}{whose}", if numbers.len() == 1 { "" } else { "s" }, named(&numbers)),
    }
}

/// What the person is shown before they say yes.
pub fn lines(title: &str, plan: &Plan) -> Vec<String> {
    fn list(lines: &mut Vec<String>, items: impl ExactSizeIterator<Item = String>) {
        let rest = items.len().saturating_sub(MAX_LISTED);
        lines.extend(items.take(MAX_LISTED).chain((rest > 0).then(|| format!("  and {rest} more"))));
    }
    let mut lines = Vec::new();
    if plan.is_empty() {
        lines.push(if title.starts_with("Reverse") { "Nothing to redo." } else { "Nothing to undo." }.into());
    }
    for in_project in &plan.projects {
        lines.push(format!("{title}, in {}:", plain(&in_project.project)));
        let name =
            |edit: &Edit| shown_path(&[&edit.change.path[..], if edit.is_folder() { b"/" } else { b"" }].concat());
        list(
            &mut lines,
            in_project.edits.iter().map(|edit| {
                format!(
                    "  {:<10}  {}{}",
                    edit.verb(),
                    name(edit),
                    edit.warning().map_or(String::new(), |it| format!(": {it}"))
                )
            }),
        );
        let kept = in_project.kept.iter();
        list(&mut lines, kept.map(|(path, why)| format!("  {:<10}  {}: {}", "keep", shown_path(path), why.in_words())));
    }
    if !plan.lasting.is_empty() {
        lines.push("What these calls did cannot be undone:".into());
        list(&mut lines, plan.lasting.iter().map(|(kind, text)| format!("  {}: {}", kind.in_words(), plain(text))));
    }
    lines
}

pub(super) fn lasting_json(lasting: &[(Lasting, String)]) -> Value {
    lasting.iter().map(|(kind, text)| json!({ "kind": kind, "call": text })).collect()
}

async fn print_json(run: &Run, plan: &Plan, pane: Option<PaneId>, is_done: bool) -> Result {
    if !run.invocation.json {
        return Ok(());
    }
    let edits = plan.projects.iter().flat_map(|plan| {
        let edit = |edit: &Edit| json!({ "project": &*plan.project, "path": json_path(&edit.change.path), "action": edit.verb(), "warning": edit.warning() });
        plan.edits.iter().map(edit)
    });
    let kept = plan.projects.iter().flat_map(|plan| {
        plan.kept.iter().map(|(path, why)| json!({ "project": &*plan.project, "path": json_path(path), "reason": why }))
    });
    let (pane, lasting) = (json!(pane), lasting_json(&plan.lasting));
    run.print(&format!(r#"{{"pane":{pane},"done":{is_done},"cannot_undo":{lasting},"files":"#)).await?;
    run.print_list(edits).await?;
    run.print(r#","kept":"#).await?;
    run.print_list(kept).await?;
    run.print("}\n").await
}
